//! The four wires of the scripted server. Each request is checked against its own API's rules and
//! then converted to Chat Completions, so that one set of tests serves all four.
//!
//! Field names and types follow the vendors' SDKs. The lists leave out features that Reins does not
//! use, so a request that starts to use one needs a new entry here.

mod anthropic;
mod chat;
mod conversation;
mod gemini;
mod models;
mod responses;
mod shape;
mod streams;
mod tools;
pub mod vendors;

use serde_json::Value;

use self::conversation::Conversation;
use self::shape::require;

pub use streams::stream;

pub const WIRES: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

/// The wire and the key of a request.
#[derive(Clone, PartialEq)]
pub struct Caller {
    pub wire: &'static str,
    pub key: String,
    /// Whether a vendor's own program sent it.
    pub is_vendor: bool,
}

impl Caller {
    /// Returns `None` if the HTTP head is not that of a request for a reply.
    pub fn of(head: &str) -> Option<Self> {
        let path = head.strip_prefix("POST ")?.split([' ', '?']).next()?;
        let is_vendor = path.starts_with(vendors::PATH);
        let (wire, key_header) = match path.trim_start_matches(vendors::PATH) {
            "/v1/chat/completions" => ("chat", "authorization: Bearer "),
            "/v1/responses" => ("responses", "authorization: Bearer "),
            "/v1/messages" => ("anthropic", "x-api-key: "),
            _ if (is_vendor || path.starts_with("/v1/models/"))
                && path.ends_with(":streamGenerateContent") =>
            {
                ("gemini", "x-goog-api-key: ")
            }
            _ => return None,
        };
        let key = head.lines().find_map(|line| line.strip_prefix(key_header)).unwrap_or_default();
        // Call ids have the key in them, and a vendor's login must not show in a conversation.
        let key = if is_vendor { "" } else { key };
        Some(Self { wire, key: key.to_owned(), is_vendor })
    }

    /// The start of the id of every signed call that the server sends to this caller.
    pub fn id_prefix(&self) -> String {
        format!("{}-{}-", self.wire, self.key)
    }

    /// The signature of the reasoning in the reply whose first call has this id.
    pub fn signature(&self, id: &str) -> String {
        format!("sealed for {}: {id}", self.id_prefix())
    }
}

/// Returns the request in the form of Chat Completions, or the reason why the real API would refuse it.
///
/// A converted message may also have `images` and a `signature`. The request's own `images` lists
/// those of all its messages.
pub fn validate(caller: &Caller, head: &str, body: &Value) -> Result<Value, String> {
    require(head.contains("content-type: application/json"), "the content type is not JSON")?;
    let mut conversation = Conversation::new(caller);
    match caller.wire {
        "responses" => responses::read(body, &mut conversation)?,
        "anthropic" => anthropic::read(head, body, &mut conversation)?,
        "gemini" => gemini::read(head, body, &mut conversation)?,
        _ => chat::read(body, &mut conversation)?,
    }
    models::check(caller.wire, head, body)?;
    let messages = conversation.finish()?;
    let mut converted = body.clone();
    converted["images"] = messages.iter().flat_map(|it| items(&it["images"])).cloned().collect();
    converted["messages"] = messages.into();
    Ok(converted)
}

/// The elements of a list, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a string, or "" for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
