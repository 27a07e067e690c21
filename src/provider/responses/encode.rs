//! Builds a request that holds the whole conversation. Only reasoning items have ids, since the
//! server would look an id up among the responses that it was told not to store.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::patch;
use crate::config::{Feature, Thinking};
use crate::protocol::Message;
use crate::provider::quirks::Extra;
use crate::provider::wire::{self, PartRef, WirePrompt};

/// The Responses API refuses a lower `max_output_tokens`.
const MIN_OUTPUT_TOKENS: u64 = 16;
/// A ChatGPT plan takes tools only inside a namespace.
const NAMESPACE: &str = "reins";

/// The request without its messages.
pub fn envelope(prompt: WirePrompt<'_>) -> Value {
    let tools = prompt.tools.iter().map(|tool| {
        if is_free_form(prompt, &tool.name) {
            return patch::definition(tool);
        }
        // Strict schemas, which are the default, have no optional arguments.
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
    });
    let mut tools = tools.collect::<Value>();
    if is_chatgpt(prompt) {
        let description = "The tools for working on the user's project.";
        tools = json!([{"type": "namespace", "name": NAMESPACE, "description": description, "tools": tools}]);
    }
    let mut request = json!({
        "model": prompt.model.id,
        "stream": true,
        "store": false,
        "instructions": prompt.system(),
        "tools": tools,
    });
    let (facts, quirks) = (&prompt.model.facts, prompt.quirks);
    if quirks.allows(Extra::EncryptedReasoning) && facts.thinking != Some(Thinking::Never) {
        request["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = prompt.effort {
        request["reasoning"]["effort"] = json!(effort);
    }
    if prompt.thinks() && quirks.allows(Extra::Summaries) {
        request["reasoning"]["summary"] = json!("auto");
    }
    if facts.has(Feature::AllTurns) && quirks.allows(Extra::AllTurns) {
        request["reasoning"]["context"] = json!("all_turns");
    }
    if facts.has(Feature::Verbosity) && quirks.allows(Extra::Verbosity) {
        request["text"] = json!({"verbosity": "low"});
    }
    wire::add_cache_key(&mut request, prompt);
    if let Some(limit) = prompt.max_output().filter(|_| !is_chatgpt(prompt)) {
        request["max_output_tokens"] = json!(limit.max(MIN_OUTPUT_TOKENS));
    }
    if !prompt.may_call {
        request["tool_choice"] = json!("none");
    }
    request
}

fn is_chatgpt(prompt: WirePrompt<'_>) -> bool {
    prompt.model.endpoint.account.is_some()
}

fn is_free_form(prompt: WirePrompt<'_>, tool: &str) -> bool {
    tool == patch::TOOL
        && prompt.model.facts.has(Feature::FreeFormPatch)
        && prompt.quirks.allows(Extra::FreeFormPatch)
}

pub fn items(prompt: WirePrompt<'_>, messages: &[Message]) -> Vec<Value> {
    let mut input: Vec<Value> = Vec::new();
    let mut free_form_calls = HashSet::new();
    for message in messages {
        match message {
            Message::System(_) => {}
            Message::User(words) => input.push(text_message("user", "input_text", words)),
            Message::Image(shown) => {
                let image =
                    json!({"type": "input_image", "image_url": shown.data_url(), "detail": "auto"});
                if let Some(last) = input.last_mut()
                    && let Some(Value::Array(content)) = last.get_mut("content")
                {
                    content.push(image);
                }
            }
            Message::Assistant(reply) => {
                let free_form = reply.calls.iter().filter(|call| is_free_form(prompt, &call.name));
                free_form_calls.extend(free_form.map(|call| &call.id));
                input.extend(prompt.parts(reply).into_iter().map(|part| item(prompt, part)));
            }
            Message::Tool { call, output } => {
                let is_free_form = free_form_calls.contains(call);
                let kind =
                    if is_free_form { "custom_tool_call_output" } else { "function_call_output" };
                input
                    .push(json!({"type": kind, "call_id": wire::plain_id(call), "output": output}));
            }
        }
    }
    input
}

fn text_message(role: &str, kind: &str, words: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": kind, "text": words}]})
}

fn item(prompt: WirePrompt<'_>, part: PartRef<'_>) -> Value {
    let mut item = match part {
        PartRef::Sealed(reasoning) => reasoning.clone(),
        PartRef::Text(words, phase) => {
            let mut message = text_message("assistant", "output_text", words);
            if let Some(phase) = phase {
                message["phase"] = json!(phase);
            }
            message
        }
        PartRef::Call(call) if is_free_form(prompt, &call.name) => {
            let (id, input) = (wire::plain_id(&call.id), patch::text(call));
            json!({"type": "custom_tool_call", "call_id": id, "name": call.name, "input": input})
        }
        PartRef::Call(call) => {
            let id = wire::plain_id(&call.id);
            let arguments = Value::from(wire::arguments(call)).to_string();
            json!({"type": "function_call", "call_id": id, "name": wire::call_name(call), "arguments": arguments})
        }
    };
    if is_chatgpt(prompt) && matches!(part, PartRef::Call(_)) {
        item["namespace"] = json!(NAMESPACE);
    }
    item
}
