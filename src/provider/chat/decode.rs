//! Decodes Chat Completions chunks, tolerating the ways in which servers depart from the format.

use serde_json::Value;

use super::think::ThinkTags;
use crate::protocol::{Delta, ReasoningField, Reply, ToolCall, Usage};
use crate::provider::DeltaSink;
use crate::provider::assembly::{
    Decode, FinishReason, MAX_CALLS, StreamError, as_text, items, non_empty, number,
    set_stop_reason,
};
use crate::text;

#[derive(Default)]
pub struct Decoder {
    reply: Reply,
    /// The `index` that the server gave each call, if it gave one.
    indexes: Vec<Option<u64>>,
    think: ThinkTags,
    refusal: String,
    finish_reason: Option<String>,
    done: bool,
    broken: Option<StreamError>,
}

impl Decode for Decoder {
    fn is_done(&self) -> bool {
        self.done || self.broken.is_some()
    }

    fn is_complete(&self) -> bool {
        self.done || self.finish_reason.is_some()
    }

    fn push(&mut self, payload: &str, on_delta: DeltaSink<'_>) {
        self.done |= payload == "[DONE]";
        if self.is_done() {
            return;
        }
        let Ok(chunk) = serde_json::from_str::<Value>(payload) else {
            // Garbage after a complete reply loses only the usage.
            self.broken =
                (!self.is_complete()).then(|| StreamError::Garbled(text::clip(payload, 200)));
            return;
        };
        read_usage(&mut self.reply, &chunk["usage"]);
        let choice = &chunk["choices"][0];
        let whole = choice["message"].is_object() && !choice["delta"].is_object();
        self.push_delta(&choice[if whole { "message" } else { "delta" }], on_delta);
        if let Some(reason) = non_empty(&choice["finish_reason"]).or(whole.then_some("stop")) {
            self.finish_reason = Some(reason.to_owned());
        }
        if let Some(error) = [&chunk["error"], &choice["error"]].into_iter().find(|e| !e.is_null())
        {
            self.broken = Some(StreamError::Reported(error.clone()));
        }
    }

    fn finish(mut self: Box<Self>, on_delta: DeltaSink<'_>) -> Result<Reply, StreamError> {
        let held = self.think.finish();
        self.emit(held, on_delta);
        if !self.is_complete() || self.broken.is_some() {
            return Err(self.broken.unwrap_or(StreamError::Cut));
        } else if !self.refusal.is_empty() {
            return Err(StreamError::Refused(self.refusal));
        }
        match &*self.finish_reason.as_deref().unwrap_or("stop").to_lowercase() {
            "length" | "max_tokens" | "model_length" => {
                Ok(set_stop_reason(self.reply, FinishReason::Limit))
            }
            "stop" | "eos" | "end_turn" | "stop_sequence" | "tool_calls" | "tool_use" => {
                Ok(set_stop_reason(self.reply, FinishReason::Finished))
            }
            "pause_turn" => Ok(set_stop_reason(self.reply, FinishReason::Unfinished)),
            reason @ "malformed_function_call" => {
                Err(StreamError::MalformedCall(reason.to_owned()))
            }
            reason @ ("content_filter" | "sensitive" | "refusal") => {
                Err(StreamError::Refused(reason.to_owned()))
            }
            other => Err(StreamError::Stopped(other.to_owned())),
        }
    }
}

impl Decoder {
    fn push_delta(&mut self, delta: &Value, on_delta: DeltaSink<'_>) {
        let fields = [
            ("reasoning_content", ReasoningField::ReasoningContent),
            ("reasoning", ReasoningField::Reasoning),
        ];
        let given = |(name, field)| Some((non_empty(&delta[name])?, field));
        let parts = items(&delta["content"]).flat_map(|part| items(&part["thinking"]));
        let parts =
            parts.filter_map(|it| Some((non_empty(&it["text"])?, ReasoningField::ThinkingPart)));
        for (thought, field) in fields.into_iter().find_map(given).into_iter().chain(parts) {
            self.reply.reasoning_field.get_or_insert(field);
            self.emit(Delta::Reasoning(thought.to_owned()), on_delta);
        }
        let blocks = items(&delta["reasoning_details"]).chain(items(&delta["thinking_blocks"]));
        blocks.for_each(|block| self.push_reasoning_block(block));
        self.refusal += non_empty(&delta["refusal"]).unwrap_or_default();
        let parts = items(&delta["content"]).map(|part| &part["text"]);
        for words in parts.chain([&delta["content"]]).filter_map(non_empty) {
            self.think.push(words).into_iter().for_each(|delta| self.emit(delta, on_delta));
        }
        items(&delta["tool_calls"]).for_each(|piece| self.push_call(piece, on_delta));
    }

    fn emit(&mut self, delta: Delta, on_delta: DeltaSink<'_>) {
        match &delta {
            Delta::Text(more) if !more.is_empty() => self.reply.text.push_str(more),
            Delta::Reasoning(more) if !more.is_empty() => {
                self.reply.reasoning_field.get_or_insert(ReasoningField::ThinkTags);
                self.reply.reasoning.push_str(more);
            }
            _ => return,
        }
        on_delta(delta);
    }

    /// OpenRouter and LiteLLM stream each block in pieces, and want it back whole with its signature.
    fn push_reasoning_block(&mut self, piece: &Value) {
        let continued = self.reply.reasoning_blocks.last_mut().filter(|block| {
            piece["data"].is_null() && ["type", "index"].iter().all(|key| block[key] == piece[key])
        });
        let (Some(Value::Object(block)), Value::Object(fields)) = (continued, piece) else {
            return self.reply.reasoning_blocks.push(piece.clone());
        };
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (&**key, block.get_mut(key), value) {
                (
                    "text" | "thinking" | "summary" | "signature",
                    Some(Value::String(all)),
                    Value::String(more),
                ) => {
                    all.push_str(more);
                }
                _ => {
                    block.insert(key.clone(), value.clone());
                }
            }
        }
    }

    fn push_call(&mut self, piece: &Value, on_delta: DeltaSink<'_>) {
        let (id, name) = (non_empty(&piece["id"]), non_empty(&piece["function"]["name"]));
        let wire_index = piece["index"].as_u64();
        let arguments = as_text(&piece["function"]["arguments"]);
        let calls = &mut self.reply.calls;
        let is_whole = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).is_ok();
        // Some servers repeat a finished call, which must not run twice.
        let restates = |(call, index): (&ToolCall, &Option<u64>)| {
            (id, name, *index) == (Some(&call.id), Some(&call.name), wire_index)
                && (arguments == call.arguments || arguments.is_empty() && wire_index.is_some())
                && is_whole(call)
        };
        if calls.iter().zip(&self.indexes).any(restates) {
            return;
        }
        // Indexes go missing or repeat, so a new id, or a name after whole arguments, starts a call.
        let continued =
            self.indexes.iter().rposition(|own| wire_index.is_none() || *own == wire_index);
        let continued = continued.filter(|index| match (id, name, &calls[*index]) {
            (_, None, _) => true,
            (Some(id), _, call) if !call.id.is_empty() && call.id != id => false,
            (_, Some(_), call) => !is_whole(call),
        });
        if continued.is_none() && calls.len() == MAX_CALLS {
            self.broken = Some(StreamError::Stopped(format!("over {MAX_CALLS} calls")));
            return;
        }
        let index = continued.unwrap_or_else(|| {
            calls.push(ToolCall::default());
            self.indexes.push(wire_index);
            calls.len() - 1
        });
        let call = &mut calls[index];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value.unwrap_or_default());
            }
        }
        if piece["extra_content"].is_object() {
            call.signature = Some(piece["extra_content"].clone());
        }
        call.arguments.push_str(&arguments);
        on_delta(Delta::Call { index, name: call.name.clone(), arguments });
    }
}

pub fn read_usage(reply: &mut Reply, json: &Value) {
    if !json.is_object() {
        return;
    }
    let number = |pointer| number(json, pointer);
    let input = number("/prompt_tokens");
    reply.usage = Some(Usage {
        input,
        cached: number("/prompt_tokens_details/cached_tokens")
            .max(number("/prompt_cache_hit_tokens"))
            .max(number("/cached_tokens")),
        // xAI counts reasoning in the total only.
        output: number("/completion_tokens").max(number("/total_tokens").saturating_sub(input)),
    });
    reply.reasoning_tokens = number("/completion_tokens_details/reasoning_tokens");
    reply.cache_writes = number("/prompt_tokens_details/cache_write_tokens")
        .max(number("/cache_creation_input_tokens"));
    reply.cost = json["cost"].as_f64();
}
