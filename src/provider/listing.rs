//! Asks a server for its models: their names and, where given, their windows and prices.

use serde_json::Value;

use super::assembly::items;
use super::fault::{Fault, FaultBuilder};
use super::http::HttpClient;
use crate::config::known_models::{MAX_PRICE, MIN_WINDOW};
use crate::config::{Endpoint, Model, ModelMetadata, Prices, WindowProbe, Wire};

/// Where vLLM, llama.cpp, OpenRouter, Groq, Mistral, Anthropic and Gemini report the window.
const WINDOW_FIELDS: [&str; 7] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/inputTokenLimit",
];

pub async fn list(
    http: &HttpClient,
    endpoint: &Endpoint,
) -> Result<Vec<(String, ModelMetadata)>, Fault> {
    let mut url = endpoint.url("models");
    let page_size = match endpoint.wire {
        Wire::Anthropic => Some("limit"),
        Wire::Gemini => Some("pageSize"),
        Wire::Chat | Wire::Responses => None,
    };
    if let Some(parameter) = page_size {
        url.query_pairs_mut().append_pair(parameter, "1000");
    }
    let site = FaultBuilder { endpoint, url: &url };
    let json = http.get(&site).await?;
    let models = models(&json).ok_or_else(|| site.nonsense("sent no list of models"))?;
    let mut offers: Vec<_> = models.map(|(id, model)| (id.to_owned(), metadata(model))).collect();
    // A ChatGPT plan's models come in the order in which they are to be offered.
    if endpoint.account.is_none() {
        offers.sort_by(|a, b| a.0.cmp(&b.0));
    }
    Ok(offers)
}

pub fn metadata_of(id: &str, offers: &[(String, ModelMetadata)]) -> ModelMetadata {
    match (offers.iter().find(|(offered, _)| is_named(offered, id)), offers) {
        (Some((_, metadata)), _) => *metadata,
        // llama.cpp answers to any name.
        (None, [(_, only)]) => ModelMetadata { prices: None, ..*only },
        (None, _) => ModelMetadata::default(),
    }
}

pub async fn loaded_window(
    http: &HttpClient,
    model: &Model,
    window_probe: WindowProbe,
) -> Option<u64> {
    let mut url = model.endpoint.url("");
    let base = url.path().trim_end_matches('/').trim_end_matches("/v1");
    url.set_path(&format!("{base}{}", window_probe.route));
    let json = http.get(&FaultBuilder { endpoint: &model.endpoint, url: &url }).await.ok()?;
    let (_, loaded) = models(&json)?.find(|(id, _)| is_named(id, &model.id))?;
    loaded[window_probe.field].as_u64().filter(|window| *window >= MIN_WINDOW)
}

fn is_named(offered: &str, id: &str) -> bool {
    offered == id || offered.strip_suffix(":latest") == Some(id)
}

fn models(json: &Value) -> Option<impl Iterator<Item = (&str, &Value)>> {
    let list = [&json["data"], &json["models"], json].into_iter().find(|list| list.is_array())?;
    Some(items(list).filter_map(|model| {
        // A ChatGPT plan's models have a `slug`, and not all of them are to be offered.
        let id = match model["slug"].as_str().zip(model["visibility"].as_str()) {
            Some((slug, visibility)) => Some(slug).filter(|_| visibility == "list")?,
            None => model["id"].as_str().or(model["name"].as_str())?,
        };
        Some((id.trim_start_matches("models/"), model))
    }))
}

fn metadata(model: &Value) -> ModelMetadata {
    let window = |pointer: &&str| model.pointer(pointer)?.as_u64().filter(|n| *n >= MIN_WINDOW);
    // OpenRouter gives dollars per token, as text, and -1 where the price depends on the route.
    let price = |name: &str| {
        let each: f64 = model["pricing"][name].as_str()?.parse().ok()?;
        Some(each * 1e6).filter(|price| (0.0..MAX_PRICE).contains(price))
    };
    let prices = price("prompt").zip(price("completion")).map(|(input, output)| Prices {
        input,
        cached: price("input_cache_read"),
        cache_write: price("input_cache_write"),
        output,
    });
    ModelMetadata { context: WINDOW_FIELDS.iter().find_map(window), prices }
}
