//! Builds a request that the strictest servers accept.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{dialect, think};
use crate::config::Wire;
use crate::protocol::{Attachment, Message, ReasoningField, Reply, ToolCall};
use crate::provider::gemini;
use crate::provider::quirks::Extra;
use crate::provider::wire::{self, EMPTY_TEXT, WirePrompt};

/// The request without its messages.
pub fn envelope(prompt: WirePrompt<'_>) -> Value {
    let model = prompt.model;
    let mut request =
        json!({"model": model.id, "stream": true, "stream_options": {"include_usage": true}});
    dialect::add_fields(&mut request, prompt);
    if let Some(limit) = prompt.max_output() {
        // OpenAI has its own name for the limit, which not every compatible server knows.
        let is_openai =
            model.endpoint.base_url.domain().is_some_and(|host| host.contains("openai."))
                || model.facts.wire == Some(Wire::Responses);
        request[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = json!(limit);
    }
    if !prompt.may_call {
        request["tool_choice"] = json!("none");
    }
    let tools = prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
    request["tools"] = tools.collect();
    request
}

pub fn items(prompt: WirePrompt<'_>, messages: &[Message]) -> Vec<Value> {
    let mut items = Vec::new();
    // Some chat templates refuse two user messages in a row.
    for run in messages.chunk_by(|a, b| is_from_user(a) && is_from_user(b)) {
        match &run[0] {
            Message::System(text) => {
                let mut system = json!({"role": "system", "content": text});
                if dialect::needs_cache_markers(prompt) {
                    dialect::add_cache_marker(&mut system);
                }
                items.push(system);
            }
            Message::User(_) | Message::Image(_) => {
                let follows_result = items.last().is_some_and(|last| last["role"] == "tool");
                if prompt.quirks.strict_roles && follows_result {
                    items.push(assistant(prompt, &Reply::default()));
                }
                items.push(user(run));
            }
            Message::Assistant(reply) => items.push(assistant(prompt, reply)),
            Message::Tool { call, output } => items
                .push(json!({"role": "tool", "content": output, "tool_call_id": id(prompt, call)})),
        }
    }
    items
}

fn is_from_user(message: &Message) -> bool {
    matches!(message, Message::User(_) | Message::Image(_))
}

/// Content without images stays a string, since a text-only server accepts nothing else.
fn user(messages: &[Message]) -> Value {
    let texts = messages.iter().filter_map(|message| match message {
        Message::User(text) => Some(text.as_str()),
        _ => None,
    });
    let text = texts.collect::<Vec<_>>().join("\n\n");
    let image =
        |shown: &Attachment| json!({"type": "image_url", "image_url": {"url": shown.data_url()}});
    let images: Vec<_> = messages.iter().filter_map(Message::attachment).map(image).collect();
    let mut message = json!({"role": "user"});
    message["content"] = if images.is_empty() {
        text.into()
    } else {
        [json!({"type": "text", "text": text})].into_iter().chain(images).collect()
    };
    message
}

fn assistant(prompt: WirePrompt<'_>, reply: &Reply) -> Value {
    let is_silent = reply.text.trim().is_empty() && reply.calls.is_empty();
    let mut message =
        json!({"role": "assistant", "content": if is_silent { EMPTY_TEXT } else { &reply.text }});
    if let Some(filler) = prompt.quirks.reasoning_filler {
        let reasoning = if reply.reasoning.is_empty() { filler } else { &reply.reasoning };
        message["reasoning_content"] = json!(reasoning);
    }
    let is_own = prompt.is_source_of(reply);
    let has_details = is_own && !reply.reasoning_blocks.is_empty();
    if has_details {
        // LiteLLM passes Claude's own blocks on, where OpenRouter has a form of its own.
        let kind = reply.reasoning_blocks[0]["type"].as_str().unwrap_or_default();
        let field =
            if kind.ends_with("thinking") { "thinking_blocks" } else { "reasoning_details" };
        message[field] = json!(reply.reasoning_blocks);
    } else if is_own && prompt.quirks.allows(Extra::PlainReasoning) {
        add_plain_reasoning(&mut message, reply);
    }
    let needs_signature = !has_details && prompt.model.id.contains("gemini");
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        let unsigned = (needs_signature && index == 0).then(|| gemini::signature(gemini::UNSIGNED));
        tool_call(prompt, call, call.signature.clone().filter(|_| is_own).or(unsigned))
    });
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

/// Puts the reasoning back where the server had it.
fn add_plain_reasoning(message: &mut Value, reply: &Reply) {
    let Reply { reasoning, text, .. } = reply;
    match reply.reasoning_field.filter(|_| !reasoning.trim().is_empty()) {
        Some(ReasoningField::ReasoningContent) => message["reasoning_content"] = json!(reasoning),
        Some(ReasoningField::Reasoning) => message["reasoning"] = json!(reasoning),
        Some(ReasoningField::ThinkingPart) => {
            let part = |text: &str| json!({"type": "text", "text": text});
            let thought = json!({"type": "thinking", "thinking": [part(reasoning)]});
            let words = (!text.trim().is_empty()).then(|| part(text));
            message["content"] = [thought].into_iter().chain(words).collect();
        }
        // Models that use tags are trained to see only the reasoning that led to their calls.
        Some(ReasoningField::ThinkTags) if !reply.calls.is_empty() => {
            message["content"] =
                json!([think::OPEN, reasoning, think::CLOSE, "\n\n", text].concat());
        }
        Some(ReasoningField::ThinkTags) | None => {}
    }
}

fn tool_call(prompt: WirePrompt<'_>, call: &ToolCall, signature: Option<Value>) -> Value {
    // vLLM and llama.cpp refuse every later request if broken arguments stay in the history.
    let is_object = call.arguments.trim_start().starts_with('{')
        && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
    let arguments = if is_object { &call.arguments } else { "{}" };
    let mut sent = json!({
        "type": "function",
        "id": id(prompt, &call.id),
        "function": {"name": wire::call_name(call), "arguments": arguments},
    });
    if let Some(signature) = signature {
        sent["extra_content"] = signature;
    }
    sent
}

fn id<'a>(prompt: WirePrompt<'_>, id: &'a str) -> Cow<'a, str> {
    let suits_mistral = |id: &str| id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric());
    wire::call_id(id, |id| if prompt.quirks.short_ids { suits_mistral(id) } else { id.len() <= 40 })
}
