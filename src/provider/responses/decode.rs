//! Decodes the events of a Responses stream. An item's final form overrides its deltas.

use serde_json::{Value, json};

use super::patch;
use crate::protocol::{Reply, ReplyPart, Usage};
use crate::provider::DeltaSink;
use crate::provider::assembly::{
    FinishReason, ReplyAssembler, StreamError, as_text, items, non_empty, number,
};

pub fn read(assembler: &mut ReplyAssembler, event: &Value, on_delta: DeltaSink<'_>) {
    let kind = event["type"].as_str().unwrap_or_default();
    let item = item_number(assembler, event);
    if kind.starts_with("response.output_item.") {
        let is_thinking = kind.ends_with("added") && event["item"]["type"] == "reasoning";
        assembler.thinking = is_thinking.then_some(item);
    }
    match kind.trim_start_matches("response.") {
        "output_item.added" if event["item"]["type"] == "function_call" => {
            assembler.begin_call(item, &event["item"]["call_id"], &event["item"]["name"]);
        }
        "output_item.added" if event["item"]["type"] == "custom_tool_call" => {
            assembler.begin_call(item, &event["item"]["call_id"], &event["item"]["name"]);
            assembler.add_arguments(item, patch::OPENING.to_owned(), on_delta);
        }
        "custom_tool_call_input.delta" => {
            assembler.add_arguments(item, patch::escape(&as_text(&event["delta"])), on_delta)
        }
        "output_text.delta" => assembler.add_text(item, &event["delta"], on_delta),
        "reasoning_summary_text.delta" | "reasoning_text.delta" => {
            assembler.add_reasoning(&event["delta"], on_delta)
        }
        "reasoning_summary_part.added" if !assembler.reply.reasoning.is_empty() => {
            assembler.add_reasoning(&json!("\n\n"), on_delta)
        }
        "function_call_arguments.delta" => {
            assembler.add_arguments(item, as_text(&event["delta"]), on_delta)
        }
        "output_item.done" => finish_item(assembler, item, &event["item"], on_delta),
        "completed" | "incomplete" | "failed" => end(assembler, &event["response"], kind, on_delta),
        "error" => assembler.ending = Some(Err(StreamError::Reported(event.clone()))),
        // A whole reply, from a server that does not stream.
        "" if event["output"].is_array() => end(assembler, event, kind, on_delta),
        _ => {}
    }
}

/// The number of the event's item. llama.cpp gives items only names.
fn item_number(assembler: &mut ReplyAssembler, event: &Value) -> u64 {
    let name = [&event["item_id"], &event["item"]["id"], &event["item"]["call_id"]]
        .into_iter()
        .find_map(non_empty);
    event["output_index"].as_u64().unwrap_or_else(|| assembler.item_named(name.unwrap_or_default()))
}

fn finish_item(assembler: &mut ReplyAssembler, item: u64, whole: &Value, on_delta: DeltaSink<'_>) {
    match whole["type"].as_str().unwrap_or_default() {
        // The server refuses a reasoning item that comes back without its encrypted content.
        "reasoning" if non_empty(&whole["encrypted_content"]).is_some() => {
            let summary = items(&whole["summary"]).cloned().collect::<Value>();
            assembler.add_sealed_reasoning(item, json!({"type": "reasoning", "id": whole["id"], "summary": summary, "encrypted_content": whole["encrypted_content"]}));
        }
        "message" => {
            if let Some(why) = items(&whole["content"]).find_map(|part| non_empty(&part["refusal"]))
            {
                assembler.ending = Some(Err(StreamError::Refused(why.to_owned())));
            }
            if assembler.piece(item).is_none() {
                let parts = items(&whole["content"]).map(|part| &part["text"]);
                parts.for_each(|words| assembler.add_text(item, words, on_delta));
            }
            if let Some(ReplyPart::Text { label, .. }) = assembler.piece(item) {
                *label = non_empty(&whole["phase"]).map(str::to_owned);
            }
        }
        kind @ ("function_call" | "custom_tool_call") => {
            let id = non_empty(&whole["call_id"]);
            let is_known = assembler.call(item).is_some()
                || assembler.reply.calls.iter().any(|call| Some(&*call.id) == id);
            if !is_known {
                assembler.begin_call(item, &whole["call_id"], &whole["name"]);
            }
            let arguments = match (kind, whole["input"].as_str()) {
                ("custom_tool_call", text) => {
                    text.map(|text| patch::arguments(text, whole["status"] != "incomplete"))
                }
                _ => (!whole["arguments"].is_null()).then(|| as_text(&whole["arguments"])),
            };
            if let Some((call, arguments)) = assembler.call(item).zip(arguments) {
                call.arguments = arguments;
            }
        }
        _ => {}
    }
}

fn end(assembler: &mut ReplyAssembler, response: &Value, event: &str, on_delta: DeltaSink<'_>) {
    if assembler.last_item().is_none() {
        for (item, whole) in (0..).zip(items(&response["output"])) {
            finish_item(assembler, item, whole, on_delta);
        }
    }
    if assembler.ending.is_some() {
        return;
    }
    read_usage(&mut assembler.reply, &response["usage"]);
    let last = assembler.last_item().and_then(|item| assembler.piece(item));
    let is_commentary =
        matches!(last, Some(ReplyPart::Text { label: Some(phase), .. }) if phase == "commentary");
    let status = non_empty(&response["status"]).unwrap_or(event.trim_start_matches("response."));
    assembler.ending = Some(match (status, non_empty(&response["incomplete_details"]["reason"])) {
        _ if response["error"].is_object() => Err(StreamError::Reported(response["error"].clone())),
        ("completed", _) if response["end_turn"].as_bool().unwrap_or(!is_commentary) => {
            Ok(FinishReason::Finished)
        }
        ("completed", _)
        | (_, Some("max_messages" | "interrupted" | "reasoning_deadline_exceeded")) => {
            Ok(FinishReason::Unfinished)
        }
        (_, Some("max_output_tokens")) => Ok(FinishReason::Limit),
        (_, Some(reason @ "content_filter")) => Err(StreamError::Refused(reason.to_owned())),
        (status, reason) => Err(StreamError::Stopped(reason.unwrap_or(status).to_owned())),
    });
    assembler.closed = true;
}

pub fn read_usage(reply: &mut Reply, usage: &Value) {
    reply.usage = usage.is_object().then(|| Usage {
        input: number(usage, "/input_tokens"),
        cached: number(usage, "/input_tokens_details/cached_tokens"),
        output: number(usage, "/output_tokens"),
    });
    reply.cache_writes = number(usage, "/input_tokens_details/cache_write_tokens");
    reply.reasoning_tokens = number(usage, "/output_tokens_details/reasoning_tokens");
    reply.cost = usage["cost"].as_f64();
}
