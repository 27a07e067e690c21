//! The rules of Anthropic's Messages.

use serde_json::Value;

use super::conversation::Conversation;
use super::shape::Type::{self, *};
use super::shape::{Validity, fields, is_identifier, nested, require};
use super::streams::THOUGHT;
use super::{items, text, tools};

const MAX_CACHE_MARKERS: usize = 4;
const MIN_THINKING_BUDGET: i64 = 1_024;
pub const CACHE_MARKER: (&str, Type) = ("cache_control?", Object);

pub fn read(head: &str, body: &Value, conversation: &mut Conversation<'_>) -> Validity {
    require(head.contains("anthropic-version: 2023-06-01"), "no known `anthropic-version`")?;
    let expected = [
        ("model", NonBlank),
        ("max_tokens", AtLeast(1)),
        ("messages", NonEmptyList),
        ("system?", NonEmptyList),
        ("stream?", Bool),
        ("thinking?", Object),
        ("output_config?", Object),
        ("tools?", NonEmptyList),
        ("tool_choice?", Object),
    ];
    fields("the request", body, &expected)?;
    let effort = OneOf(&["low", "medium", "high", "xhigh", "max"]);
    nested(body, "output_config", &[("effort?", effort)])?;
    nested(body, "tool_choice", &[("type", OneOf(&["none", "auto", "any"]))])?;
    check_tools(body)?;
    check_thinking(body)?;
    check_cache_markers(body)?;
    items(&body["system"])
        .iter()
        .try_for_each(|block| read_block("system", block, conversation))?;
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        fields("a message", message, &[("role", Text), ("content", NonEmptyList)])?;
        let (role, blocks) = (text(&message["role"]), items(&message["content"]));
        require(role == ["user", "assistant"][index % 2], "the roles do not alternate")?;
        let is_first = |kind: &str| blocks.iter().is_sorted_by_key(|block| block["type"] != kind);
        require(is_first("tool_result"), "a result follows other content")?;
        require(is_first("thinking"), "thinking follows other content")?;
        blocks.iter().try_for_each(|block| read_block(role, block, conversation))?;
    }
    Ok(())
}

fn check_tools(body: &Value) -> Validity {
    for tool in items(&body["tools"]) {
        let expected = [
            ("name", Text),
            ("description?", Text),
            ("input_schema", Object),
            ("eager_input_streaming?", Bool),
            CACHE_MARKER,
        ];
        fields("a tool", tool, &expected)?;
        tools::check_parameters(&tool["input_schema"])?;
        let properties = tool["input_schema"]["properties"].as_object();
        for name in properties.into_iter().flat_map(|all| all.keys()) {
            require(is_identifier(name, "_.-", 64), format!("an invalid parameter name: {name}"))?;
        }
    }
    tools::check_names(items(&body["tools"]))
}

fn check_thinking(body: &Value) -> Validity {
    let display = ("display?", OneOf(&["summarized", "omitted"]));
    match text(&body["thinking"]["type"]) {
        "enabled" => {}
        "disabled" => return nested(body, "thinking", &[("type", Text)]),
        _ => return nested(body, "thinking", &[("type", OneOf(&["adaptive"])), display]),
    }
    let budget = ("budget_tokens", AtLeast(MIN_THINKING_BUDGET));
    nested(body, "thinking", &[("type", Text), budget, display])?;
    let fits = body["thinking"]["budget_tokens"].as_u64() < body["max_tokens"].as_u64();
    require(fits, "the thinking budget is not below `max_tokens`")?;
    // An open turn is all that follows the user's last message without results.
    let first_blocks = items(&body["messages"]).iter().map(|it| (&it["role"], &it["content"][0]));
    let open_turn: Vec<_> = first_blocks
        .rev()
        .take_while(|(role, block)| *role != "user" || block["type"] == "tool_result")
        .collect();
    let has_thinking = open_turn.iter().any(|(_, block)| block["type"] == "thinking");
    require(open_turn.is_empty() || has_thinking, "thinking is turned on in the middle of a turn")
}

pub fn check_cache_markers(body: &Value) -> Validity {
    let blocks = items(&body["messages"]).iter().flat_map(|message| items(&message["content"]));
    let all = blocks.chain(items(&body["system"])).chain(items(&body["tools"]));
    let marked: Vec<_> = all.filter(|block| block.get("cache_control").is_some()).collect();
    require(marked.len() <= MAX_CACHE_MARKERS, "too many cache markers")?;
    let expected = [("type", OneOf(&["ephemeral"])), ("ttl?", OneOf(&["5m", "1h"]))];
    marked.into_iter().try_for_each(|block| nested(block, "cache_control", &expected))
}

fn read_block(role: &str, block: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let kind = ("type", Text);
    match (role, text(&block["type"])) {
        (_, "text") => {
            fields("a text block", block, &[kind, ("text", NonBlank), CACHE_MARKER])?;
            conversation.text(role, &block["text"])
        }
        ("assistant", "thinking") => {
            fields("thinking", block, &[kind, ("thinking", Text), ("signature", NonBlank)])?;
            conversation.reasoning(&block["signature"]);
            require(block["thinking"] == THOUGHT, "signed thinking was altered")
        }
        ("assistant", "tool_use") => {
            let expected = [kind, ("id", Text), ("name", Text), ("input", Object), CACHE_MARKER];
            fields("a call", block, &expected)?;
            conversation.call(&block["id"], &block["name"], block["input"].to_string())
        }
        ("user", "tool_result") => {
            let expected =
                [kind, ("tool_use_id", Text), ("content", Text), ("is_error?", Bool), CACHE_MARKER];
            fields("a result", block, &expected)?;
            conversation.result(&block["tool_use_id"], &block["content"]);
            Ok(())
        }
        ("user", "image") => {
            fields("an image", block, &[kind, ("source", Object), CACHE_MARKER])?;
            let expected = [("type", OneOf(&["base64"])), ("media_type", Text), ("data", Text)];
            nested(block, "source", &expected)?;
            let source = &block["source"];
            conversation.image(text(&source["media_type"]), text(&source["data"]))
        }
        (_, other) => Err(format!("the role {role} cannot have a block of type {other:?}")),
    }
}
