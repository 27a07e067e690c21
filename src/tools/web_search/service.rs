//! Asks a search service. Its key goes only to the configured address, so no redirect is followed.

use std::io;

use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use hyper::http::request::Builder;
use hyper::{Method, Request};
use serde_json::{Value, json};
use url::Url;

use super::MAX_HITS;
use crate::config::{SearchService, ServiceEndpoint};
use crate::protocol::{SearchHit, SearchResults};
use crate::sandbox::{Download, ProxySession};
use crate::tools::html;

/// The error is `PermissionDenied` if the network's rules refuse the service's host. It may hold
/// the whole of a response.
pub async fn ask_service(
    endpoint: &ServiceEndpoint,
    query: &str,
    pass: &ProxySession,
) -> io::Result<SearchResults> {
    let (url, request, body) = request(endpoint, query);
    let Download { status, body, .. } = pass.send(url, request, body).await?;
    let results = match status {
        200..300 => read(endpoint.service, &serde_json::from_slice(&body).unwrap_or_default()),
        _ => Err(format!(
            "answered {status}. {} It said: {}",
            advice(endpoint.service, status),
            String::from_utf8_lossy(&body)
        )),
    };
    let host = endpoint.url.host_str().unwrap_or_default();
    results.map_err(|what| io::Error::other(format!("{host} {what}")))
}

fn request(endpoint: &ServiceEndpoint, query: &str) -> (Url, Builder, String) {
    let ServiceEndpoint { service, url, key } = endpoint;
    let get = |pairs: &[(&str, &str)]| {
        let mut url = url.clone();
        url.query_pairs_mut().append_pair("q", query).extend_pairs(pairs);
        (url, Request::builder(), String::new())
    };
    let (url, request, body) = match service {
        SearchService::Brave => {
            get(&[("count", &MAX_HITS.to_string()), ("text_decorations", "false")])
        }
        SearchService::Tavily => (
            url.clone(),
            Request::builder().method(Method::POST).header(CONTENT_TYPE, "application/json"),
            json!({"query": query, "max_results": MAX_HITS}).to_string(),
        ),
        SearchService::Searxng => get(&[("format", "json")]),
    };
    let request = match (service, key) {
        (SearchService::Brave, Some(key)) => request.header("x-subscription-token", key),
        (_, Some(key)) => request.header(AUTHORIZATION, format!("Bearer {key}")),
        (_, None) => request,
    };
    (url, request.header(ACCEPT, "application/json"), body)
}

fn read(service: SearchService, response: &Value) -> Result<SearchResults, String> {
    let hit = |json: &Value| match service {
        SearchService::Brave => {
            let SearchHit { url, title, excerpt } = SearchHit::of(json, "url", "description");
            SearchHit { url, title, excerpt: html::to_text(&excerpt) }
        }
        SearchService::Searxng | SearchService::Tavily => SearchHit::of(json, "url", "content"),
    };
    let listed = match service {
        // Brave leaves `web` out if it has found nothing.
        SearchService::Brave if response["type"] == "search" && response["web"].is_null() => {
            return Ok(SearchResults::default());
        }
        SearchService::Brave => &response["web"]["results"],
        SearchService::Searxng | SearchService::Tavily => &response["results"],
    };
    let listed =
        listed.as_array().ok_or("sent no list of results. The user should check [search]")?;
    let silent = &response["unresponsive_engines"];
    if listed.is_empty() && !silent[0].is_null() {
        return Err(format!("found nothing, and these of its engines did not answer: {silent}"));
    }
    Ok(SearchResults { summary: String::new(), hits: listed.iter().map(hit).collect() })
}

fn advice(service: SearchService, status: u16) -> &'static str {
    match (service, status) {
        (SearchService::Searxng, 403) => {
            "The user must add json to search.formats in its settings."
        }
        (_, 401 | 403) => "The user should check its key.",
        (_, 429 | 500..) => "Try again later.",
        (_, 300..=399 | 404) => "The user should check url under [search].",
        _ => "Do without the search.",
    }
}
