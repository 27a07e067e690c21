//! The fields that vendors have added to Chat Completions, for thinking, caching and streaming.

use serde_json::{Value, json};

use crate::config::{Dialect, Feature, Wire};
use crate::provider::quirks::Extra;
use crate::provider::wire::{self, WirePrompt};

pub fn add_fields(request: &mut Value, prompt: WirePrompt<'_>) {
    let (model, dialect) = (prompt.model, prompt.model.endpoint.dialect);
    let takes_key = matches!(
        dialect,
        Dialect::OpenAi
            | Dialect::Azure
            | Dialect::OpenRouter
            | Dialect::Mistral
            | Dialect::Moonshot
    );
    if takes_key || model.facts.wire == Some(Wire::Responses) {
        wire::add_cache_key(request, prompt);
    }
    let has_tools = !prompt.tools.is_empty();
    if dialect == Dialect::Zai && has_tools && prompt.quirks.allows(Extra::EagerArguments) {
        request["tool_stream"] = json!(true);
    }
    let is_off = prompt.effort == Some("none");
    let has_switch =
        matches!(dialect, Dialect::DeepSeek | Dialect::Moonshot | Dialect::Zai | Dialect::Qwen)
            && (model.facts.thinks() || prompt.effort.is_some())
            && prompt.quirks.allows(Extra::ThinkingSwitch);
    if let Some(effort) = prompt.effort.filter(|_| !(has_switch && is_off)) {
        request["reasoning_effort"] = json!(effort);
    }
    match dialect {
        _ if !has_switch => {}
        Dialect::Qwen => {
            request["enable_thinking"] = json!(!is_off);
            request["preserve_thinking"] = json!(!is_off);
        }
        _ if is_off => request["thinking"] = json!({"type": "disabled"}),
        Dialect::Zai => request["thinking"] = json!({"type": "enabled", "clear_thinking": false}),
        Dialect::DeepSeek => request["thinking"] = json!({"type": "enabled"}),
        _ => {}
    }
}

/// Whether the model caches only what is marked. Qwen's own API needs no marks, but OpenRouter's does.
pub fn needs_cache_markers(prompt: WirePrompt<'_>) -> bool {
    let model = prompt.model;
    let is_routed_qwen =
        model.endpoint.dialect == Dialect::OpenRouter && model.id.starts_with("qwen/");
    (model.facts.has(Feature::CacheMarkers) || is_routed_qwen)
        && prompt.quirks.allows(Extra::CacheMarkers)
}

/// Marks where the last two requests end, as on Anthropic's own wire.
pub fn mark_for_cache(prompt: WirePrompt<'_>, messages: &mut [Value]) {
    if needs_cache_markers(prompt) {
        let runs = messages.split_mut(|message| message["role"] == "assistant").rev();
        runs.filter_map(<[Value]>::last_mut).take(2).for_each(add_cache_marker);
    }
}

/// Only a part can be marked, so plain text becomes one.
pub fn add_cache_marker(message: &mut Value) {
    if let Value::String(text) = &message["content"] {
        message["content"] = json!([{"type": "text", "text": wire::or_placeholder(text)}]);
    }
    if let Some(part) = message["content"].as_array_mut().and_then(|parts| parts.last_mut()) {
        wire::add_cache_marker(part);
    }
}
