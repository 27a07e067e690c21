//! What a web search has found, whoever made it. All of it is outside text, and not yet bounded.

use serde_json::Value;

/// The tool's name.
pub const WEB_SEARCH: &str = "web_search";

#[derive(Debug, Default)]
pub struct SearchResults {
    /// What a provider's model has made of the hits. A search service gives none.
    pub summary: String,
    pub hits: Vec<SearchHit>,
}

#[derive(Debug)]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub excerpt: String,
}

impl SearchHit {
    /// Reads an object that has a `title`, and its address and excerpt in the named fields.
    pub fn of(json: &Value, url: &str, excerpt: &str) -> Self {
        let field = |name: &str| json[name].as_str().unwrap_or_default().to_owned();
        Self { url: field(url), title: field("title"), excerpt: field(excerpt) }
    }
}
