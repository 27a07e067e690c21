//! Decodes the chunks of a Gemini stream, in which a call always arrives whole.

use serde_json::Value;

use crate::protocol::{Reply, ReplyPart, Usage};
use crate::provider::DeltaSink;
use crate::provider::assembly::{
    FinishReason, ReplyAssembler, StreamError, as_text, items, non_empty, number,
};

#[rustfmt::skip]
const REFUSALS: [&str; 10] = [
    "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "LANGUAGE", "ESCALATION",
    "IMAGE_SAFETY", "PUP_LIMITED_DISABLED",
];
const MALFORMED: [&str; 3] =
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"];

pub fn read(assembler: &mut ReplyAssembler, chunk: &Value, on_delta: DeltaSink<'_>) {
    // A server that does not stream sends all the chunks as one list.
    items(chunk)
        .filter(|chunk| chunk.is_object())
        .for_each(|chunk| read(assembler, chunk, on_delta));
    let candidate = &chunk["candidates"][0];
    items(&candidate["content"]["parts"]).for_each(|part| add(assembler, part, on_delta));
    read_usage(&mut assembler.reply, &chunk["usageMetadata"]);
    let blocked = non_empty(&chunk["promptFeedback"]["blockReason"]);
    let ending = match (blocked, non_empty(&candidate["finishReason"])) {
        (Some(reason), _) => Err(StreamError::Refused(reason.to_lowercase())),
        (None, None) => return,
        (None, Some("STOP")) => Ok(FinishReason::Finished),
        (None, Some("MAX_TOKENS" | "CONTINUATION")) => Ok(FinishReason::Limit),
        (None, Some(reason)) if REFUSALS.contains(&reason) => {
            Err(StreamError::Refused(reason.to_lowercase()))
        }
        (None, Some(reason)) if MALFORMED.contains(&reason) => {
            Err(StreamError::MalformedCall(reason.to_lowercase()))
        }
        (None, Some(reason)) => Err(StreamError::Stopped(reason.to_lowercase())),
    };
    if !matches!(assembler.ending, Some(Err(_))) {
        assembler.ending = Some(ending);
    }
}

fn add(assembler: &mut ReplyAssembler, part: &Value, on_delta: DeltaSink<'_>) {
    let signature = non_empty(&part["thoughtSignature"]);
    let last = assembler.last_item();
    let next = last.map_or(0, |last| last + 1);
    if let call @ Value::Object(_) = &part["functionCall"] {
        assembler.begin_call(next, &call["id"], &call["name"]);
        let arguments =
            if call["args"].is_null() { "{}".to_owned() } else { as_text(&call["args"]) };
        assembler.add_arguments(next, arguments, on_delta);
        if let Some(call) = assembler.call(next) {
            call.signature = signature.map(super::signature);
        }
    } else if part["thought"] == true {
        assembler.add_reasoning(&part["text"], on_delta);
        if signature.is_some() {
            assembler.add_sealed_reasoning(next, part.clone());
        }
    } else {
        // The signature of a text comes with its last chunk, which may have no words.
        let open = last.filter(|last| {
            matches!(assembler.piece(*last), Some(ReplyPart::Text { label: None, .. }))
        });
        assembler.add_text(open.unwrap_or(next), &part["text"], on_delta);
        if let Some(ReplyPart::Text { label, .. }) = assembler.piece(open.unwrap_or(next)) {
            *label = signature.map(str::to_owned);
        }
    }
}

pub fn read_usage(reply: &mut Reply, usage: &Value) {
    if usage["promptTokenCount"].is_number() {
        reply.reasoning_tokens = number(usage, "/thoughtsTokenCount");
        reply.usage = Some(Usage {
            input: number(usage, "/promptTokenCount"),
            cached: number(usage, "/cachedContentTokenCount"),
            output: number(usage, "/candidatesTokenCount")
                .saturating_add(number(usage, "/thoughtsTokenCount")),
        });
    }
}
