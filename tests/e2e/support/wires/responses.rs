//! The rules of OpenAI's Responses, for a client that has the server store nothing.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::chat::{EFFORT, IMAGE_DETAIL, TOOL_CHOICE, check_cache_key};
use super::conversation::Conversation;
use super::shape::Type::*;
use super::shape::{Validity, fields, nested, require};
use super::{items, text, tools};

const ENCRYPTED_REASONING: &str = "reasoning.encrypted_content";

pub fn read(body: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let expected = [
        ("model", NonBlank),
        ("input", NonEmptyList),
        ("instructions?", Either(&NonBlank, &Null)),
        ("stream?", Bool),
        ("store?", Bool),
        ("include?", List),
        ("max_output_tokens?", AtLeast(16)),
        ("reasoning?", Object),
        ("text?", Object),
        ("prompt_cache_key?", NonBlank),
        // OpenRouter.
        ("session_id?", NonBlank),
        ("temperature?", Number),
        ("tools?", NonEmptyList),
        ("tool_choice?", TOOL_CHOICE),
    ];
    fields("the request", body, &expected)?;
    let summary = OneOf(&["auto", "concise", "detailed"]);
    let context = ("context?", OneOf(&["auto", "current_turn", "all_turns"]));
    nested(body, "reasoning", &[("effort?", EFFORT), ("summary?", summary), context])?;
    nested(body, "text", &[("verbosity", OneOf(&["low", "medium", "high"]))])?;
    check_cache_key(body)?;
    check_result_kinds(items(&body["input"]))?;
    require(body["store"] == false, "the server would store the conversation")?;
    let is_known = items(&body["include"]).iter().all(|it| it == ENCRYPTED_REASONING);
    require(is_known, "`include` has an unknown value")?;
    check_tools(body)?;
    if body["instructions"].is_string() {
        conversation.text("system", &body["instructions"])?;
    }
    let mut ids = HashSet::new();
    items(&body["input"]).iter().try_for_each(|item| {
        if let Some(id) = item.get("id") {
            let is_self_contained = item["encrypted_content"].is_string();
            require(is_self_contained, format!("the item {id} is not stored"))?;
            require(ids.insert(text(id)), format!("two items have the id {id}"))?;
        }
        read_item(item, conversation)
    })
}

/// A function's call and a custom tool's each have their own kind of result.
fn check_result_kinds(input: &[Value]) -> Validity {
    input.iter().try_for_each(|result| {
        let Some(kind) = text(&result["type"]).strip_suffix("_output") else { return Ok(()) };
        let call = input.iter().find(|item| item["call_id"] == result["call_id"]);
        let is_other = call.is_some_and(|call| call != result && call["type"] != kind);
        require(!is_other, "a result is not of its call's kind")
    })
}

fn check_tools(body: &Value) -> Validity {
    for tool in items(&body["tools"]) {
        if tool["type"] == "custom" {
            let expected =
                [("type", Text), ("name", Text), ("description?", Text), ("format?", Object)];
            fields("a custom tool", tool, &expected)?;
            let syntax = ("syntax", OneOf(&["lark", "regex"]));
            nested(
                tool,
                "format",
                &[("type", OneOf(&["grammar"])), syntax, ("definition", NonBlank)],
            )?;
            continue;
        }
        let expected = [
            ("type", OneOf(&["function"])),
            ("name", Text),
            ("description?", Text),
            ("parameters", Object),
            ("strict", Bool),
        ];
        fields("a tool", tool, &expected)?;
        tools::check_parameters(&tool["parameters"])?;
    }
    tools::check_names(items(&body["tools"]))
}

fn read_item(item: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let kind = ("type", Text);
    match text(&item["type"]) {
        "reasoning" => {
            let expected = [
                kind,
                ("id", NonBlank),
                ("summary", List),
                ("content?", List),
                ("encrypted_content", NonBlank),
            ];
            fields("reasoning", item, &expected)?;
            conversation.reasoning(&item["encrypted_content"]);
            Ok(())
        }
        "function_call" => {
            fields(
                "a call",
                item,
                &[kind, ("call_id", Text), ("name", Text), ("arguments", Text)],
            )?;
            conversation.call(&item["call_id"], &item["name"], text(&item["arguments"]).to_owned())
        }
        "custom_tool_call" => {
            fields("a call", item, &[kind, ("call_id", Text), ("name", Text), ("input", Text)])?;
            conversation.call(
                &item["call_id"],
                &item["name"],
                json!({"input": item["input"]}).to_string(),
            )
        }
        "function_call_output" | "custom_tool_call_output" => {
            fields("a result", item, &[kind, ("call_id", Text), ("output", Text)])?;
            conversation.result(&item["call_id"], &item["output"]);
            Ok(())
        }
        _ => {
            let expected = [
                ("type?", OneOf(&["message"])),
                ("role", OneOf(&["user", "assistant", "system"])),
                ("content", NonEmptyList),
                ("phase?", OneOf(&["commentary", "final_answer"])),
            ];
            fields("a message", item, &expected)?;
            let role = text(&item["role"]);
            items(&item["content"]).iter().try_for_each(|part| read_part(role, part, conversation))
        }
    }
}

fn read_part(role: &str, part: &Value, conversation: &mut Conversation<'_>) -> Validity {
    if role == "user" && part["type"] == "input_image" {
        fields("an image", part, &[("type", Text), ("image_url", Text), ("detail", IMAGE_DETAIL)])?;
        return conversation.image_url(&part["image_url"]);
    }
    let kind = OneOf(if role == "assistant" { &["output_text"] } else { &["input_text"] });
    fields("a part", part, &[("type", kind), ("text", NonBlank)])?;
    conversation.text(role, &part["text"])
}
