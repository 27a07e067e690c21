//! Caches a conversation's encoded messages. Each request extends the one before, so only the new
//! messages are encoded, however long the session.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::WirePrompt;
use crate::protocol::Message;
use crate::provider::quirks::Quirks;

/// The last exchanges are encoded each time, since Anthropic's cache markers move through them.
const OPEN_EXCHANGES: usize = 2;

/// Encodes whole exchanges as a wire's items. No item may depend on another exchange.
pub type Encode = fn(WirePrompt<'_>, &[Message]) -> Vec<Value>;

/// Changes the last items of a request, which are not cached here.
pub type Finish = fn(WirePrompt<'_>, &mut [Value]);

/// Valid for one conversation, as long as messages are only appended. Clones share the cache.
#[derive(Clone, Default)]
pub struct EncodedPrefixCache(Arc<Mutex<Encoded>>);

#[derive(Default)]
struct Encoded {
    key: CacheKey,
    /// How many messages `json` holds.
    count: usize,
    /// The encoded items, each followed by a comma.
    json: Vec<u8>,
}

/// Everything besides the messages that the encoding depends on.
#[derive(Default, PartialEq)]
struct CacheKey {
    model: String,
    origin: String,
    quirks: Quirks,
}

impl EncodedPrefixCache {
    /// Appends the conversation to `body`, as a JSON array.
    pub(super) fn write(
        &self,
        body: &mut Vec<u8>,
        prompt: WirePrompt<'_>,
        encode: Encode,
        finish: Finish,
    ) {
        let WirePrompt { model, origin, quirks, messages, .. } = prompt;
        let key = CacheKey { model: model.name.clone(), origin: origin.to_owned(), quirks };
        let stable_count = exchange_starts(messages).nth_back(OPEN_EXCHANGES - 1).unwrap_or(0);
        let mut cached = self.0.lock();
        if cached.key != key || cached.count > stable_count {
            *cached = Encoded { key, ..Encoded::default() };
        }
        let new = encode(prompt, &messages[cached.count..stable_count]);
        append(&mut cached.json, &new);
        cached.count = stable_count;

        let mut open = encode(prompt, &messages[stable_count..]);
        finish(prompt, &mut open);
        let mut rest = Vec::new();
        append(&mut rest, &open);
        // Reserve room for the brackets too, so that the body is copied only once.
        body.reserve(cached.json.len() + rest.len() + 3);
        body.push(b'[');
        body.extend_from_slice(&cached.json);
        body.extend_from_slice(&rest);
        body.pop_if(|last| *last == b',');
        body.push(b']');
    }
}

/// An exchange begins with a reply, unless that follows another: some wires join those.
fn exchange_starts(messages: &[Message]) -> impl DoubleEndedIterator<Item = usize> {
    let is_reply = |at: usize| messages[at].reply().is_some();
    (1..messages.len()).filter(move |&at| is_reply(at) && !is_reply(at - 1))
}

fn append(json: &mut Vec<u8>, items: &[Value]) {
    for item in items {
        // A `Value` always serializes, and a `Vec` takes any write.
        let _ = serde_json::to_writer(&mut *json, item);
        json.push(b',');
    }
}
