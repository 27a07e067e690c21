//! Builds a request that the strictest servers accept.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::config::Model;
use crate::protocol::{Message, Reply, ToolSpec};

/// Stands for a reply without words, since servers refuse an empty one.
const SILENCE: &str = "…";

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    tools: Vec<Function<'a, &'a ToolSpec>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasoning_details: &'a [Value],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Function<'a, Invocation<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    function: T,
    /// Where Gemini keeps a call's signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

/// With `strict_roles`, a user's message never comes straight after a tool's result.
pub fn encode(
    model: &Model,
    messages: &[Message],
    tools: &[ToolSpec],
    strict_roles: bool,
) -> Vec<u8> {
    let silence = Reply::default();
    let mut wire: Vec<WireMessage<'_>> = Vec::with_capacity(messages.len());
    for message in messages {
        match (message, wire.last_mut()) {
            (Message::System(text), _) => wire.push(plain("system", text)),
            // Some chat templates refuse two user messages in a row.
            (Message::User(text), Some(last)) if last.role == "user" => {
                last.content = format!("{}\n\n{text}", last.content).into();
            }
            (Message::User(text), Some(last)) if strict_roles && last.role == "tool" => {
                wire.extend([assistant(model, &silence), plain("user", text)]);
            }
            (Message::User(text), _) => wire.push(plain("user", text)),
            (Message::Assistant(reply), _) => wire.push(assistant(model, reply)),
            (Message::Tool { call, output }, _) => {
                wire.push(WireMessage { tool_call_id: Some(call), ..plain("tool", output) });
            }
        }
    }
    let tools = tools.iter().map(|function| Function { id: None, function, extra_content: None });
    let request = Request {
        model: &model.id,
        stream: true,
        stream_options: json!({"include_usage": true}),
        reasoning_effort: model.settings.reasoning_effort.as_deref(),
        tools: tools.collect(),
        messages: wire,
    };
    // Strings and JSON values always serialize.
    serde_json::to_vec(&request).unwrap_or_default()
}

fn plain<'a>(role: &'static str, text: &'a str) -> WireMessage<'a> {
    WireMessage { role, content: text.into(), ..WireMessage::default() }
}

fn assistant<'a>(model: &Model, reply: &'a Reply) -> WireMessage<'a> {
    let own = reply.model == model.name;
    let calls = reply.calls.iter().map(|call| {
        // vLLM and llama.cpp refuse every later request if broken arguments stay in the history.
        let is_object = call.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        let arguments = if is_object { &call.arguments } else { "{}" };
        let name = if call.name.is_empty() { "unnamed" } else { &call.name };
        let extra_content = call.signature.as_ref().filter(|_| own);
        Function { id: Some(&call.id), function: Invocation { name, arguments }, extra_content }
    });
    let silent = reply.text.trim().is_empty() && reply.calls.is_empty();
    WireMessage {
        reasoning_content: model.endpoint.requires_reasoning.then_some(&reply.reasoning),
        reasoning_details: if own { &reply.reasoning_blocks } else { &[] },
        tool_calls: calls.collect(),
        ..plain("assistant", if silent { SILENCE } else { &reply.text })
    }
}
