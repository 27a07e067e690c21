//! Builds a request that the strictest servers accept.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::protocol::{Attachment, Message, Reply, ToolSpec};
use crate::provider::gemini;
use crate::provider::wire::{self, Prompt, SILENCE};

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    /// OpenAI's own name for the limit, which not every imitation knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, &'a ToolSpec>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasoning_details: &'a [Value],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Function<'a, Invocation<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
}

/// Words alone stay a string, which is all that a server without images takes.
#[derive(Default)]
struct Content<'a> {
    text: Cow<'a, str>,
    images: Vec<&'a Attachment>,
}

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.images.is_empty() {
            return self.text.serialize(serializer);
        }
        let image = |shown: &&Attachment| json!({"type": "image_url", "image_url": {"url": shown.data_url()}});
        let words = json!({"type": "text", "text": self.text});
        serializer.collect_seq([words].into_iter().chain(self.images.iter().map(image)))
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, str>>,
    function: T,
    /// Where Gemini keeps a call's signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn encode(prompt: Prompt<'_>) -> Vec<u8> {
    let Prompt { model, messages, tools, quirks, .. } = prompt;
    let silence = Reply::default();
    let mut sent: Vec<WireMessage<'_>> = Vec::with_capacity(messages.len());
    for message in messages {
        match (message, sent.last_mut()) {
            (Message::System(text), _) => sent.push(plain("system", text)),
            // Some chat templates refuse two user messages in a row.
            (Message::User(text), Some(last)) if last.role == "user" => {
                last.content.text = format!("{}\n\n{text}", last.content.text).into();
            }
            (Message::User(text), Some(last)) if quirks.strict_roles && last.role == "tool" => {
                sent.extend([assistant(prompt, &silence), plain("user", text)]);
            }
            (Message::User(text), _) => sent.push(plain("user", text)),
            (Message::Image(shown), last) => {
                last.into_iter().for_each(|last| last.content.images.push(shown))
            }
            (Message::Assistant(reply), _) => sent.push(assistant(prompt, reply)),
            (Message::Tool { call, output }, _) => {
                sent.push(WireMessage {
                    tool_call_id: Some(id(prompt, call)),
                    ..plain("tool", output)
                });
            }
        }
    }
    let tools = tools.iter().map(|function| Function { id: None, function, extra_content: None });
    let is_openai = model.endpoint.base_url.domain().is_some_and(|host| host.contains("openai."));
    let request = Request {
        model: &model.id,
        stream: true,
        stream_options: json!({"include_usage": true}),
        reasoning_effort: prompt.effort(),
        max_completion_tokens: prompt.max_output().filter(|_| is_openai),
        max_tokens: prompt.max_output().filter(|_| !is_openai),
        tool_choice: (!prompt.may_call).then_some("none"),
        tools: tools.collect(),
        messages: sent,
    };
    // Strings and JSON values always serialize.
    serde_json::to_vec(&request).unwrap_or_default()
}

fn plain<'a>(role: &'static str, text: &'a str) -> WireMessage<'a> {
    let content = Content { text: text.into(), images: Vec::new() };
    WireMessage { role, content, ..WireMessage::default() }
}

fn id<'a>(prompt: Prompt<'_>, id: &'a str) -> Cow<'a, str> {
    let suits_mistral = |id: &str| id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric());
    wire::call_id(id, |id| if prompt.quirks.short_ids { suits_mistral(id) } else { id.len() <= 40 })
}

fn assistant<'a>(prompt: Prompt<'_>, reply: &'a Reply) -> WireMessage<'a> {
    let (model, own) = (prompt.model, prompt.made(reply));
    let details = if own { &reply.reasoning_blocks[..] } else { &[] };
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        // vLLM and llama.cpp refuse every later request if broken arguments stay in the history.
        let is_object = call.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        let arguments = if is_object { &call.arguments } else { "{}" };
        let unsigned = (details.is_empty() && index == 0 && model.id.contains("gemini"))
            .then(|| gemini::signature(gemini::UNSIGNED));
        let extra_content = call.signature.clone().filter(|_| own).or(unsigned);
        let function = Invocation { name: wire::call_name(call), arguments };
        Function { id: Some(id(prompt, &call.id)), function, extra_content }
    });
    let silent = reply.text.trim().is_empty() && reply.calls.is_empty();
    WireMessage {
        reasoning_content: prompt
            .quirks
            .reasoning_filler
            .map(|filler| if reply.reasoning.is_empty() { filler } else { &reply.reasoning }),
        reasoning_details: details,
        tool_calls: calls.collect(),
        ..plain("assistant", if silent { SILENCE } else { &reply.text })
    }
}
