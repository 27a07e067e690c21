//! Assembles a reply from a stream's numbered items. Each wire only interprets its events.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::DeltaSink;
use crate::protocol::{Delta, Reply, ReplyPart, StopReason, ToolCall};
use crate::text;

pub const MAX_CALLS: usize = 512;

pub trait Decode {
    /// Takes one event's data, or a whole response that was not streamed.
    fn push(&mut self, payload: &str, on_delta: DeltaSink<'_>);
    /// True once the reply has arrived, though its usage may still follow.
    fn is_complete(&self) -> bool;
    /// True once the rest of the stream can be ignored.
    fn is_done(&self) -> bool;
    /// The item that the server has announced as reasoning, until it ends.
    fn thinking(&self) -> Option<u64> {
        None
    }
    fn finish(self: Box<Self>, on_delta: DeltaSink<'_>) -> Result<Reply, StreamError>;
}

#[derive(Debug, PartialEq)]
pub enum StreamError {
    Cut,
    Garbled(String),
    Reported(Value),
    /// The provider withheld the reply, and would do so again.
    Refused(String),
    /// The provider could not make a call of what the model wrote.
    MalformedCall(String),
    /// A stop reason that is not known to mean success.
    Stopped(String),
}

pub fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn number(json: &Value, pointer: &str) -> u64 {
    json.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

/// Arguments as text, whether the server sent them as text or as JSON.
pub fn as_text(arguments: &Value) -> String {
    match arguments {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        parsed => parsed.to_string(),
    }
}

/// Sets the reply's stop reason. Drops a call that the output limit cut short, so it never runs.
pub fn set_stop_reason(mut reply: Reply, reason: FinishReason) -> Reply {
    let is_whole = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).is_ok();
    reply.calls.retain(|call| reason == FinishReason::Finished || is_whole(call));
    reply.stop = match reason {
        FinishReason::Limit => StopReason::Length,
        _ if !reply.calls.is_empty() => StopReason::ToolCalls,
        FinishReason::Unfinished => StopReason::Unfinished,
        FinishReason::Finished => StopReason::End,
    };
    reply
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinishReason {
    Finished,
    /// The server expects another request, in which the model goes on.
    Unfinished,
    Limit,
}

pub struct ReplyAssembler {
    read: fn(&mut ReplyAssembler, &Value, DeltaSink<'_>),
    /// The reply so far. Its text is filled in from `pieces` at the end.
    pub reply: Reply,
    pub ending: Option<Result<FinishReason, StreamError>>,
    /// True once the stream has announced its end.
    pub closed: bool,
    /// See [`Decode::thinking`].
    pub thinking: Option<u64>,
    pieces: BTreeMap<u64, ReplyPart>,
    /// Maps a call's item number to its index in the reply.
    calls: BTreeMap<u64, usize>,
    names: HashMap<String, u64>,
}

impl ReplyAssembler {
    pub fn new(read: fn(&mut Self, &Value, DeltaSink<'_>)) -> Self {
        Self {
            read,
            reply: Reply::default(),
            ending: None,
            closed: false,
            thinking: None,
            pieces: BTreeMap::new(),
            calls: BTreeMap::new(),
            names: HashMap::new(),
        }
    }

    pub fn piece(&mut self, item: u64) -> Option<&mut ReplyPart> {
        self.pieces.get_mut(&item)
    }

    /// Numbers items in the order in which their names first appear.
    pub fn item_named(&mut self, name: &str) -> u64 {
        let next = self.names.len() as u64;
        *self.names.entry(name.to_owned()).or_insert(next)
    }

    pub fn last_item(&self) -> Option<u64> {
        self.pieces.last_key_value().map(|(item, _)| *item)
    }

    pub fn add_sealed_reasoning(&mut self, item: u64, reasoning: Value) {
        self.pieces.insert(item, ReplyPart::Sealed(reasoning));
    }

    pub fn add_text(&mut self, item: u64, more: &Value, on_delta: DeltaSink<'_>) {
        let Some(more) = non_empty(more) else { return };
        let blank = || ReplyPart::Text { text: String::new(), label: None };
        if let ReplyPart::Text { text, .. } = self.pieces.entry(item).or_insert_with(blank) {
            text.push_str(more);
            on_delta(Delta::Text(more.to_owned()));
        }
    }

    pub fn add_reasoning(&mut self, more: &Value, on_delta: DeltaSink<'_>) {
        if let Some(more) = non_empty(more) {
            self.reply.reasoning.push_str(more);
            on_delta(Delta::Reasoning(more.to_owned()));
        }
    }

    pub fn begin_call(&mut self, item: u64, id: &Value, name: &Value) {
        if self.reply.calls.len() == MAX_CALLS {
            self.ending = Some(Err(StreamError::Stopped(format!("over {MAX_CALLS} calls"))));
            return;
        }
        let [id, name] = [id, name].map(|text| non_empty(text).unwrap_or_default().to_owned());
        self.pieces.insert(item, ReplyPart::Call);
        self.calls.insert(item, self.reply.calls.len());
        self.reply.calls.push(ToolCall { id, name, ..ToolCall::default() });
    }

    pub fn call(&mut self, item: u64) -> Option<&mut ToolCall> {
        self.reply.calls.get_mut(*self.calls.get(&item)?)
    }

    pub fn add_arguments(&mut self, item: u64, arguments: String, on_delta: DeltaSink<'_>) {
        if let Some((index, call)) = self.calls.get(&item).copied().zip(self.call(item)) {
            call.arguments.push_str(&arguments);
            on_delta(Delta::Call { index, name: call.name.clone(), arguments });
        }
    }
}

impl Decode for ReplyAssembler {
    fn push(&mut self, payload: &str, on_delta: DeltaSink<'_>) {
        self.closed |= payload == "[DONE]";
        if self.is_done() {
            return;
        }
        match serde_json::from_str::<Value>(payload) {
            Ok(event) if event["error"].is_object() => {
                self.ending = Some(Err(StreamError::Reported(event["error"].clone())))
            }
            Ok(event) => (self.read)(self, &event, on_delta),
            // Garbage after a complete reply loses only the usage.
            Err(_) if self.is_complete() => {}
            Err(_) => self.ending = Some(Err(StreamError::Garbled(text::clip(payload, 200)))),
        }
    }

    fn is_complete(&self) -> bool {
        self.ending.is_some()
    }

    fn is_done(&self) -> bool {
        self.closed || matches!(self.ending, Some(Err(_)))
    }

    fn thinking(&self) -> Option<u64> {
        self.thinking
    }

    fn finish(self: Box<Self>, _on_delta: DeltaSink<'_>) -> Result<Reply, StreamError> {
        let ending = self.ending.unwrap_or(Err(StreamError::Cut))?;
        let mut reply = self.reply;
        let mut is_plain = true;
        for piece in self.pieces.values() {
            is_plain &= matches!(piece, ReplyPart::Call | ReplyPart::Text { label: None, .. });
            if let ReplyPart::Text { text, .. } = piece {
                reply.text.push_str(text);
            }
        }
        if !is_plain {
            reply.layout = self.pieces.into_values().collect();
        }
        Ok(set_stop_reason(reply, ending))
    }
}
