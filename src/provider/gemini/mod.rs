//! Google's Gemini: thought signatures, and a subset of JSON Schema.

mod decode;
mod encode;

use serde_json::{Value, json};
use url::Url;

pub use decode::read;
pub use encode::{envelope, items};

use crate::config::Model;

/// What Google documents for a call that Gemini did not make, and so did not sign.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn url(model: &Model) -> Url {
    let route = format!("models/{}:streamGenerateContent", model.id.trim_start_matches("models/"));
    let mut url = model.endpoint.url(&route);
    url.query_pairs_mut().append_pair("alt", "sse");
    url
}

/// A call's signature is stored in the form that it has behind Chat Completions.
pub fn signature(text: &str) -> Value {
    json!({"google": {"thought_signature": text}})
}
