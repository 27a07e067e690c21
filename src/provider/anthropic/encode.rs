//! Builds a request in which roles alternate, no block is empty and the prefix is cached.

use serde_json::{Value, json};

use crate::config::{DEFAULT_MAX_OUTPUT, Thinking};
use crate::protocol::Message;
use crate::provider::quirks::Extra;
use crate::provider::wire::{self, PartRef, WirePrompt};

const MIN_THINKING_BUDGET: u64 = 1_024;

/// The request without its messages.
pub fn envelope(prompt: WirePrompt<'_>) -> Value {
    let limit = prompt.max_output().unwrap_or(DEFAULT_MAX_OUTPUT);
    let tools = prompt.tools.iter().map(|tool| {
        let mut tool =
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
        // Otherwise the server holds each argument back until it is whole.
        if prompt.quirks.allows(Extra::EagerArguments) {
            tool["eager_input_streaming"] = json!(true);
        }
        tool
    });
    let mut request = json!({
        "model": prompt.model.id,
        "stream": true,
        "max_tokens": limit,
        "tools": tools.collect::<Value>(),
    });
    if let Some(system) = prompt.system() {
        request["system"] = json!([text(system)]);
        if prompt.quirks.allows(Extra::CacheMarkers) {
            wire::add_cache_marker(&mut request["system"][0]);
        }
    }
    add_thinking(&mut request, prompt, limit);
    if !prompt.may_call {
        request["tool_choice"] = json!({"type": "none"});
    }
    request
}

fn add_thinking(request: &mut Value, prompt: WirePrompt<'_>, limit: u64) {
    match prompt.effort {
        None => {}
        Some("none") => request["thinking"] = json!({"type": "disabled"}),
        Some(effort) if prompt.model.facts.thinking == Some(Thinking::Budget) => {
            let quarters =
                ["minimal", "low", "medium"].iter().position(|level| *level == effort).unwrap_or(3);
            // Another budget loses the cache, so one that --max-cost squeezes shrinks only by halves.
            let usual =
                WirePrompt { budget_max_output: None, ..prompt }.max_output().unwrap_or(limit);
            let mut budget = usual / 4 * quarters as u64;
            while budget > limit / 4 * 3 {
                budget /= 2;
            }
            let budget = budget.max(MIN_THINKING_BUDGET);
            if budget < limit && !has_calls_without_thinking(prompt) {
                request["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        Some(effort) => {
            request["thinking"] = json!({"type": "adaptive"});
            if prompt.quirks.allows(Extra::Summaries) {
                request["thinking"]["display"] = json!("summarized");
            }
            let effort = if effort == "minimal" { "low" } else { effort };
            request["output_config"] = json!({"effort": effort});
        }
    }
}

/// Marks the last two user turns. The last marker writes the cache. The one before it finds the
/// previous request's entry, since the server searches only a few blocks back.
pub fn mark_for_cache(prompt: WirePrompt<'_>, turns: &mut [Value]) {
    if prompt.quirks.allows(Extra::CacheMarkers) {
        let users = turns.iter_mut().rev().filter(|turn| turn["role"] == "user").take(2);
        let last_blocks = users.filter_map(|turn| turn["content"].as_array_mut()?.last_mut());
        last_blocks.for_each(wire::add_cache_marker);
    }
}

/// With a budget, a run of calls must include the thinking that began it, which a summary drops.
fn has_calls_without_thinking(prompt: WirePrompt<'_>) -> bool {
    let replies = prompt.messages.iter().rev().filter_map(Message::reply);
    let mut run = replies.take_while(|reply| !reply.calls.is_empty()).peekable();
    run.peek().is_some() && !run.any(|reply| prompt.is_source_of(reply) && reply.is_sealed())
}

pub fn items(prompt: WirePrompt<'_>, messages: &[Message]) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in messages {
        let (role, blocks) = match message {
            Message::System(_) => continue,
            Message::User(words) => ("user", vec![text(words)]),
            Message::Image(shown) => {
                let source = json!({"type": "base64", "media_type": shown.image.media_type, "data": shown.data()});
                ("user", vec![json!({"type": "image", "source": source})])
            }
            Message::Tool { call, output } => {
                let (id, content) = (wire::plain_id(call), wire::or_placeholder(output));
                (
                    "user",
                    vec![json!({"type": "tool_result", "tool_use_id": id, "content": content})],
                )
            }
            Message::Assistant(reply) => {
                ("assistant", prompt.parts(reply).into_iter().map(block).collect())
            }
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

fn block(part: PartRef<'_>) -> Value {
    match part {
        PartRef::Sealed(thinking) => thinking.clone(),
        PartRef::Text(words, _) => text(words),
        PartRef::Call(call) => {
            let (id, name) = (wire::plain_id(&call.id), wire::call_name(call));
            json!({"type": "tool_use", "id": id, "name": name, "input": wire::arguments(call)})
        }
    }
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": wire::or_placeholder(words)})
}
