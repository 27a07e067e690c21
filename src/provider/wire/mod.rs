//! What differs from one wire to the next, and the few rules that all their encoders share.

mod prefix_cache;

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use sha1::{Digest, Sha1};
use url::Url;

pub use prefix_cache::EncodedPrefixCache;

use self::prefix_cache::{Encode, Finish};
use super::assembly::{Decode, ReplyAssembler};
use super::quirks::{Extra, Quirks};
use super::{anthropic, chat, gemini, responses};
use crate::config::{DEFAULT_MAX_OUTPUT, Dialect, Endpoint, Model, Wire};
use crate::protocol::{Message, Reply, ReplyPart, ToolCall, ToolSpec};

/// Replaces an empty message, which servers refuse.
pub const EMPTY_TEXT: &str = "…";

/// One request, before it is encoded for a wire.
#[derive(Clone, Copy)]
pub struct WirePrompt<'a> {
    pub model: &'a Model,
    /// See [`origin`].
    pub origin: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// If false, the tools are still sent, since the calls in the history need them.
    pub may_call: bool,
    pub conversation: &'a str,
    /// A level that the model has, as far as that is known.
    pub effort: Option<&'a str>,
    pub budget_max_output: Option<u64>,
    pub quirks: Quirks,
}

pub fn request(prompt: WirePrompt<'_>, prefix_cache: &EncodedPrefixCache) -> (Url, Vec<u8>) {
    let endpoint = &prompt.model.endpoint;
    let (url, mut envelope, field, encode): (_, _, _, Encode) = match endpoint.wire {
        Wire::Chat => {
            (endpoint.url("chat/completions"), chat::envelope(prompt), "messages", chat::items)
        }
        Wire::Responses => {
            (endpoint.url("responses"), responses::envelope(prompt), "input", responses::items)
        }
        Wire::Anthropic => {
            (endpoint.url("messages"), anthropic::envelope(prompt), "messages", anthropic::items)
        }
        Wire::Gemini => {
            (gemini::url(prompt.model), gemini::envelope(prompt), "contents", gemini::items)
        }
    };
    let finish: Finish = match endpoint.wire {
        Wire::Anthropic => anthropic::mark_for_cache,
        Wire::Chat => chat::mark_for_cache,
        Wire::Responses | Wire::Gemini => |_, _| {},
    };
    if let Some(fields) = envelope.as_object_mut().filter(|_| prompt.tools.is_empty()) {
        fields.shift_remove("tools");
    }
    // Serialize with `null` as the last field, then splice the cached bytes in its place.
    envelope[field] = Value::Null;
    let mut body = serde_json::to_vec(&envelope).unwrap_or_default();
    body.truncate(body.len().saturating_sub("null}".len()));
    prefix_cache.write(&mut body, prompt, encode, finish);
    body.push(b'}');
    (url, body)
}

pub fn decoder(wire: Wire) -> Box<dyn Decode + Send> {
    match wire {
        Wire::Chat => Box::<chat::Decoder>::default(),
        Wire::Responses => Box::new(ReplyAssembler::new(responses::read)),
        Wire::Anthropic => Box::new(ReplyAssembler::new(anthropic::read)),
        Wire::Gemini => Box::new(ReplyAssembler::new(gemini::read)),
    }
}

/// The headers that carry the key, and any that the wire demands.
pub fn headers(endpoint: &Endpoint) -> Vec<(&'static str, String)> {
    let key = endpoint.key.iter().cloned();
    match endpoint.wire {
        Wire::Chat | Wire::Responses => {
            key.map(|key| ("authorization", format!("Bearer {key}"))).collect()
        }
        Wire::Anthropic => key
            .map(|key| ("x-api-key", key))
            .chain([("anthropic-version", anthropic::VERSION.into())])
            .collect(),
        Wire::Gemini => key.map(|key| ("x-goog-api-key", key)).collect(),
    }
}

/// Identifies a server, wire and account. Signed or encrypted reasoning is valid only there.
pub fn origin(endpoint: &Endpoint) -> String {
    // A command's key or a login's token may be new every hour, for the same account.
    let source = endpoint.account.as_ref().map(|it| &it.provider).or(endpoint.key_command.as_ref());
    let key = source.or(endpoint.key.as_ref()).map_or("", String::as_str);
    let url = &endpoint.base_url;
    hex::encode(&Sha1::digest(format!("{} {url} {key}", endpoint.wire))[..4])
}

pub enum PartRef<'a> {
    Sealed(&'a Value),
    /// The text, and the label that its server gave it.
    Text(&'a str, Option<&'a str>),
    Call(&'a ToolCall),
}

impl WirePrompt<'_> {
    pub fn system(&self) -> Option<&str> {
        self.messages.iter().find_map(|message| match message {
            Message::System(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// The output limit, if one is to be sent. Input and output share the window, and a reply gets
    /// at most half of it.
    pub fn max_output(&self) -> Option<u64> {
        let Model { settings, .. } = self.model;
        let half = settings.context.map_or(u64::MAX, |window| window / 2);
        let quarter = settings.context.map_or(u64::MAX, |window| window / 4);
        let limit = self.model.max_output().unwrap_or(DEFAULT_MAX_OUTPUT.min(quarter)).min(half);
        let is_due =
            settings.max_output.or(self.budget_max_output).or(self.quirks.max_output).is_some()
                || self.model.needs_output_limit();
        let caps = self.quirks.max_output.into_iter().chain(self.budget_max_output);
        is_due.then(|| caps.fold(limit, u64::min))
    }

    /// Whether the model is to think, so that its thoughts can be asked for.
    pub fn thinks(&self) -> bool {
        self.effort.map_or(self.model.facts.thinks(), |effort| effort != "none")
    }

    /// Whether this model and origin made `reply`. An empty origin means old Chat Completions.
    pub fn is_source_of(&self, reply: &Reply) -> bool {
        let is_early = reply.origin.is_empty() && self.model.endpoint.wire == Wire::Chat;
        reply.model == self.model.name && (reply.origin == self.origin || is_early)
    }

    /// The reply's parts, in their original order if this server made it. Never empty, and never
    /// ending in reasoning, which servers refuse without what followed it.
    pub fn parts<'r>(&self, reply: &'r Reply) -> Vec<PartRef<'r>> {
        let mut calls = reply.calls.iter().map(PartRef::Call);
        let mut parts: Vec<_> = match &reply.layout[..] {
            layout @ [_, ..] if self.is_source_of(reply) => {
                let part = |piece: &'r ReplyPart| match piece {
                    ReplyPart::Sealed(item) => Some(PartRef::Sealed(item)),
                    ReplyPart::Text { text, label } => Some(PartRef::Text(text, label.as_deref())),
                    ReplyPart::Call => calls.next(),
                };
                layout.iter().filter_map(part).collect()
            }
            _ => vec![PartRef::Text(&reply.text, None)],
        };
        parts.extend(calls);
        parts.retain(|part| !matches!(part, PartRef::Text(text, _) if text.trim().is_empty()));
        while parts.pop_if(|part| matches!(part, PartRef::Sealed(_))).is_some() {}
        if parts.is_empty() {
            parts.push(PartRef::Text(EMPTY_TEXT, None));
        }
        parts
    }
}

/// Adds the key by which a server sends a conversation's requests to the same cache.
pub fn add_cache_key(request: &mut Value, prompt: WirePrompt<'_>) {
    if prompt.quirks.allows(Extra::CacheKey) {
        let key = hex::encode(&Sha1::digest(prompt.conversation)[..16]);
        request["prompt_cache_key"] = json!(key);
        if prompt.model.endpoint.dialect == Dialect::OpenRouter {
            request["session_id"] = json!(key);
        }
    }
}

/// Has Claude cache the request up to the end of this block.
pub fn add_cache_marker(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

/// Returns `id` if the wire accepts it, else a stable replacement of nine letters and digits.
pub fn call_id(id: &str, fits: impl Fn(&str) -> bool) -> Cow<'_, str> {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let digit = |byte: &u8| char::from(DIGITS[usize::from(*byte) % DIGITS.len()]);
    if fits(id) { id.into() } else { Sha1::digest(id)[..9].iter().map(digit).collect() }
}

/// The form of id that Responses, Anthropic and Gemini all take.
pub fn plain_id(id: &str) -> Cow<'_, str> {
    call_id(id, is_plain)
}

/// The call's name, or a placeholder if a server would refuse the whole history for it.
pub fn call_name(call: &ToolCall) -> &str {
    if !call.name.is_empty() && is_plain(&call.name) { &call.name } else { "unnamed" }
}

fn is_plain(word: &str) -> bool {
    word.len() <= 64 && word.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
}

/// The arguments, or none if they are broken: servers refuse any history with broken ones.
pub fn arguments(call: &ToolCall) -> Map<String, Value> {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}

pub fn or_placeholder(text: &str) -> &str {
    if text.trim().is_empty() { EMPTY_TEXT } else { text }
}

#[cfg(test)]
pub mod tests;
