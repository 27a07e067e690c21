//! Google's Gemini: thought signatures, and a subset of JSON Schema.

mod decode;
mod encode;
mod schema;

use serde_json::{Value, json};
use url::Url;

pub use decode::{read, read_usage};
pub use encode::{envelope, items};

use crate::config::Model;

/// The placeholder signature that Google documents for a call that Gemini did not make.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn url(model: &Model) -> Url {
    let route = format!("models/{}:streamGenerateContent", model.id.trim_start_matches("models/"));
    let mut url = model.endpoint.url(&route);
    url.query_pairs_mut().append_pair("alt", "sse");
    url
}

/// Wraps a signature in its Chat Completions form, which is how calls store it.
pub fn signature(text: &str) -> Value {
    json!({"google": {"thought_signature": text}})
}
