//! Builds a request in which each reply's results are one turn, and each step of calls is signed.

use std::collections::HashMap;
use std::mem::discriminant;

use serde_json::{Value, json};

use super::{UNSIGNED, schema};
use crate::config::Thinking;
use crate::protocol::{Message, Reply};
use crate::provider::wire::{self, PartRef, WirePrompt};

/// The request without its messages.
pub fn envelope(prompt: WirePrompt<'_>) -> Value {
    let tools = prompt.tools.iter().map(|tool| {
        let mut declared = json!({"name": tool.name, "description": tool.description});
        // Gemini refuses an object without properties.
        if tool.parameters["properties"].as_object().is_some_and(|fields| !fields.is_empty()) {
            declared["parameters"] = schema::subset(&tool.parameters);
        }
        declared
    });
    let mut request = json!({"tools": [{"functionDeclarations": tools.collect::<Value>()}]});
    if let Some(system) = prompt.system() {
        request["systemInstruction"] = json!({"parts": [{"text": system}]});
    }
    if prompt.effort.is_some() || prompt.thinks() {
        request["generationConfig"]["thinkingConfig"] = thinking(prompt);
    }
    if let Some(limit) = prompt.max_output() {
        request["generationConfig"]["maxOutputTokens"] = json!(limit);
    }
    if !prompt.may_call {
        request["toolConfig"] = json!({"functionCallingConfig": {"mode": "NONE"}});
    }
    request
}

pub fn items(prompt: WirePrompt<'_>, messages: &[Message]) -> Vec<Value> {
    let mut names = HashMap::new();
    let mut turns: Vec<(&Message, Vec<Value>)> = Vec::new();
    for message in messages {
        let parts = match message {
            Message::System(_) => continue,
            Message::User(words) => vec![json!({"text": wire::or_placeholder(words)})],
            Message::Image(shown) => {
                let data = json!({"mimeType": shown.image.media_type, "data": shown.data()});
                vec![json!({"inlineData": data})]
            }
            Message::Assistant(reply) => {
                names.extend(reply.calls.iter().map(|call| (&call.id, wire::call_name(call))));
                parts(prompt, reply)
            }
            Message::Tool { call, output } => {
                let response = json!({
                    "id": wire::plain_id(call),
                    "name": names.get(call),
                    "response": {"output": output},
                });
                vec![json!({"functionResponse": response})]
            }
        };
        match turns.last_mut() {
            Some((last, earlier))
                if discriminant(*last) == discriminant(message)
                    || message.attachment().is_some() =>
            {
                earlier.extend(parts)
            }
            _ => turns.push((message, parts)),
        }
    }
    let role =
        |message: &Message| if let Message::Assistant(_) = message { "model" } else { "user" };
    turns.into_iter().map(|(first, parts)| json!({"role": role(first), "parts": parts})).collect()
}

fn parts(prompt: WirePrompt<'_>, reply: &Reply) -> Vec<Value> {
    let part = |part: PartRef<'_>| {
        let (mut part, signature) = match part {
            PartRef::Sealed(part) => (part.clone(), None),
            PartRef::Text(words, signature) => {
                (json!({"text": words}), signature.map(str::to_owned))
            }
            PartRef::Call(call) => {
                let own = call.signature.as_ref().filter(|_| prompt.is_source_of(reply));
                let own =
                    own.and_then(|signature| signature["google"]["thought_signature"].as_str());
                let is_first = reply.calls.first().is_some_and(|first| first.id == call.id);
                let (id, name) = (wire::plain_id(&call.id), wire::call_name(call));
                let part = json!({"functionCall": {"id": id, "name": name, "args": wire::arguments(call)}});
                (part, own.or(is_first.then_some(UNSIGNED)).map(str::to_owned))
            }
        };
        if let Some(signature) = signature {
            part["thoughtSignature"] = json!(signature);
        }
        part
    };
    prompt.parts(reply).into_iter().map(part).collect()
}

fn thinking(prompt: WirePrompt<'_>) -> Value {
    let facts = &prompt.model.facts;
    let Some(effort) = prompt.effort else { return json!({"includeThoughts": true}) };
    if facts.thinking == Some(Thinking::Budget) {
        let budget = match effort {
            "none" => 0,
            "minimal" => 512,
            "low" => 1_024,
            "medium" => 8_192,
            _ => 24_576,
        };
        return json!({"includeThoughts": budget > 0, "thinkingBudget": budget});
    }
    let level = match effort {
        "none" => "minimal",
        // Few models have a level above `high`.
        "xhigh" | "max" if facts.efforts.is_empty() => "high",
        level => level,
    };
    json!({"includeThoughts": true, "thinkingLevel": level.to_uppercase()})
}
