//! Decodes the events of an Anthropic Messages stream.

use serde_json::{Value, json};

use crate::protocol::{Reply, ReplyPart};
use crate::provider::DeltaSink;
use crate::provider::assembly::{
    FinishReason, ReplyAssembler, StreamError, as_text, items, non_empty, number,
};

pub fn read(assembler: &mut ReplyAssembler, event: &Value, on_delta: DeltaSink<'_>) {
    let item = number(event, "/index");
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => read_usage(&mut assembler.reply, &event["message"]["usage"]),
        "content_block_start" => start_block(assembler, item, &event["content_block"], on_delta),
        "content_block_delta" => extend(assembler, item, &event["delta"], on_delta),
        "content_block_stop" => assembler.thinking = None,
        "message_delta" => {
            read_usage(&mut assembler.reply, &event["usage"]);
            read_stop_reason(assembler, &event["delta"]);
        }
        "message_stop" => assembler.closed = true,
        // A whole reply, from a server that does not stream.
        "message" => {
            for (item, block) in (0..).zip(items(&event["content"])) {
                start_block(assembler, item, block, on_delta);
            }
            read_usage(&mut assembler.reply, &event["usage"]);
            read_stop_reason(assembler, event);
        }
        _ => {}
    }
}

fn start_block(assembler: &mut ReplyAssembler, item: u64, block: &Value, on_delta: DeltaSink<'_>) {
    assembler.thinking = (block["type"] == "thinking").then_some(item);
    match block["type"].as_str().unwrap_or_default() {
        "text" => assembler.add_text(item, &block["text"], on_delta),
        "thinking" => {
            let empty = json!({"type": "thinking", "thinking": "", "signature": ""});
            assembler.add_sealed_reasoning(item, empty);
            extend(assembler, item, block, on_delta);
        }
        "redacted_thinking" => assembler.add_sealed_reasoning(item, block.clone()),
        "tool_use" => {
            assembler.begin_call(item, &block["id"], &block["name"]);
            // In a stream the input starts out empty, and its text follows.
            let given = Some(&block["input"]).filter(|input| **input != json!({}));
            assembler.add_arguments(item, given.map(as_text).unwrap_or_default(), on_delta);
        }
        _ => {}
    }
}

fn extend(assembler: &mut ReplyAssembler, item: u64, delta: &Value, on_delta: DeltaSink<'_>) {
    assembler.add_text(item, &delta["text"], on_delta);
    assembler.add_reasoning(&delta["thinking"], on_delta);
    if let Some(more) = non_empty(&delta["partial_json"]) {
        assembler.add_arguments(item, more.to_owned(), on_delta);
    }
    for field in ["thinking", "signature"] {
        if let (Some(ReplyPart::Sealed(block)), Some(more)) =
            (assembler.piece(item), non_empty(&delta[field]))
            && let Some(Value::String(all)) = block.get_mut(field)
        {
            all.push_str(more);
        }
    }
}

fn read_stop_reason(assembler: &mut ReplyAssembler, message: &Value) {
    let Some(reason) = non_empty(&message["stop_reason"]) else { return };
    assembler.ending = Some(match reason {
        "end_turn" | "tool_use" | "stop_sequence" => Ok(FinishReason::Finished),
        "max_tokens" | "model_context_window_exceeded" => Ok(FinishReason::Limit),
        "pause_turn" => Ok(FinishReason::Unfinished),
        "schema_enforcement_failed" => Err(StreamError::MalformedCall(reason.to_owned())),
        "refusal" => {
            let details = &message["stop_details"];
            let why = non_empty(&details["explanation"]).or(non_empty(&details["category"]));
            Err(StreamError::Refused(why.unwrap_or("it gave no reason").to_owned()))
        }
        other => Err(StreamError::Stopped(other.to_owned())),
    });
}

/// Each figure is a running total, and a later event may omit some. `input_tokens` excludes the
/// tokens that were read from the cache or written to it.
pub fn read_usage(reply: &mut Reply, usage: &Value) {
    if !usage.is_object() {
        return;
    }
    let known = reply.usage.get_or_insert_default();
    let fresh = known.input.saturating_sub(known.cached).saturating_sub(reply.cache_writes);
    let figure = |name: &str, earlier: u64| usage[name].as_u64().unwrap_or(earlier);
    known.cached = figure("cache_read_input_tokens", known.cached);
    reply.cache_writes = figure("cache_creation_input_tokens", reply.cache_writes);
    known.input = figure("input_tokens", fresh)
        .saturating_add(known.cached)
        .saturating_add(reply.cache_writes);
    known.output = figure("output_tokens", known.output);
    let thinking = usage["output_tokens_details"]["thinking_tokens"].as_u64();
    reply.reasoning_tokens = thinking.unwrap_or(reply.reasoning_tokens);
}
