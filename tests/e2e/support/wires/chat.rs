//! The rules of OpenAI's Chat Completions, with the fields that other vendors add for reasoning.

use serde_json::Value;

use super::anthropic::{CACHE_MARKER, check_cache_markers};
use super::conversation::Conversation;
use super::shape::Type::{self, *};
use super::shape::{Validity, fields, nested, require};
use super::{items, text, tools};

pub const EFFORT: Type = OneOf(&["none", "minimal", "low", "medium", "high", "xhigh", "max"]);
pub const TOOL_CHOICE: Type = OneOf(&["none", "auto", "required"]);
pub const IMAGE_DETAIL: Type = OneOf(&["auto", "low", "high", "original"]);

const MAX_TOOLS: usize = 128;
const MAX_ID_LENGTH: usize = 40;
const MAX_CACHE_KEY_LENGTH: usize = 64;

/// Fields that only some vendors take, by parts of their models' names. OpenRouter's have a slash.
const VENDOR_FIELDS: [(&[&str], (&str, Type)); 5] = [
    (&["glm", "deepseek", "kimi"], ("thinking?", Object)),
    (&["glm"], ("tool_stream?", Bool)),
    (&["qwen"], ("enable_thinking?", Bool)),
    (&["qwen"], ("preserve_thinking?", Bool)),
    (&["/"], ("session_id?", NonBlank)),
];

pub fn read(body: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let expected = [
        ("model", NonBlank),
        ("messages", NonEmptyList),
        ("stream?", Bool),
        ("stream_options?", Object),
        ("max_tokens?", AtLeast(1)),
        ("max_completion_tokens?", AtLeast(1)),
        ("reasoning_effort?", EFFORT),
        ("temperature?", Number),
        ("tools?", NonEmptyList),
        ("tool_choice?", TOOL_CHOICE),
        ("prompt_cache_key?", NonBlank),
    ];
    let model = text(&body["model"]);
    let own =
        VENDOR_FIELDS.iter().filter(|(parts, _)| parts.iter().any(|part| model.contains(part)));
    let expected: Vec<_> = expected.into_iter().chain(own.map(|(_, field)| *field)).collect();
    fields("the request", body, &expected)?;
    nested(
        body,
        "thinking",
        &[("type", OneOf(&["enabled", "disabled"])), ("clear_thinking?", Bool)],
    )?;
    check_cache_key(body)?;
    check_cache_markers(body)?;
    nested(body, "stream_options", &[("include_usage?", Bool)])?;
    let has = |field: &str| body.get(field).is_some();
    require(body["stream"] == true || !has("stream_options"), "`stream_options` without `stream`")?;
    require(!(has("max_tokens") && has("max_completion_tokens")), "two limits on the reply")?;
    check_tools(body)?;
    items(&body["messages"]).iter().try_for_each(|message| read_message(message, conversation))
}

pub fn check_cache_key(body: &Value) -> Validity {
    require(
        text(&body["prompt_cache_key"]).len() <= MAX_CACHE_KEY_LENGTH,
        "the cache key is too long",
    )
}

fn check_tools(body: &Value) -> Validity {
    let all = items(&body["tools"]);
    require(all.len() <= MAX_TOOLS, "too many tools")?;
    for tool in all {
        fields("a tool", tool, &[("type", OneOf(&["function"])), ("function", Object)])?;
        let expected =
            [("name", Text), ("description?", Text), ("parameters?", Object), ("strict?", Bool)];
        nested(tool, "function", &expected)?;
        tool["function"].get("parameters").map_or(Ok(()), tools::check_parameters)?;
    }
    tools::check_names(all.iter().map(|tool| &tool["function"]))?;
    tools::check_choice(body, "tool_choice")
}

fn read_message(message: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let (role, message) = (("role", Text), &with_plain_content(message)?);
    match text(&message["role"]) {
        "system" => fields("a system message", message, &[role, ("content", NonBlank)])?,
        "user" => {
            let content = ("content", Either(&NonBlank, &NonEmptyList));
            fields("a user message", message, &[role, content])?;
        }
        "assistant" => check_reply(message)?,
        "tool" => {
            fields("a result", message, &[role, ("content", Text), ("tool_call_id", NonBlank)])?;
        }
        _ => return Err(format!("a message has the unknown role {}", message["role"])),
    }
    match items(&message["content"]) {
        [] => conversation.push(message.clone()),
        parts => {
            conversation.push(serde_json::json!({"role": "user", "content": ""}));
            parts.iter().try_for_each(|part| read_part(part, conversation))?;
        }
    }
    Ok(())
}

/// Turns parts that only carry a cache marker, or Mistral's thinking, back into plain text.
fn with_plain_content(message: &Value) -> Result<Value, String> {
    let mut plain = message.clone();
    match (text(&message["role"]), items(&message["content"])) {
        ("assistant", [thought, words @ ..]) if words.len() < 2 => {
            fields(
                "thinking",
                thought,
                &[("type", OneOf(&["thinking"])), ("thinking", NonEmptyList)],
            )?;
            words.iter().try_for_each(check_text)?;
            plain["content"] = words.first().map_or("", |part| text(&part["text"])).into();
        }
        (_, [marked]) if marked.get("cache_control").is_some() => {
            check_text(marked)?;
            plain["content"] = marked["text"].clone();
        }
        _ => {}
    }
    Ok(plain)
}

fn check_text(part: &Value) -> Validity {
    fields("a part", part, &[("type", OneOf(&["text"])), ("text", NonBlank), CACHE_MARKER])
}

fn check_reply(message: &Value) -> Validity {
    let has_calls = message.get("tool_calls").is_some();
    let expected = [
        ("role", Text),
        if has_calls { ("content?", Either(&Text, &Null)) } else { ("content", NonBlank) },
        ("tool_calls?", NonEmptyList),
        // DeepSeek and Moonshot.
        ("reasoning_content?", Text),
        // Groq, Ollama and vLLM.
        ("reasoning?", Text),
        // LiteLLM.
        ("thinking_blocks?", NonEmptyList),
        // OpenRouter.
        ("reasoning_details?", List),
    ];
    fields("an assistant message", message, &expected)?;
    items(&message["tool_calls"]).iter().try_for_each(|call| {
        let expected = [
            ("type", OneOf(&["function"])),
            ("id", NonBlank),
            ("function", Object),
            // Gemini's signature.
            ("extra_content?", Object),
        ];
        fields("a call", call, &expected)?;
        nested(call, "function", &[("name", Text), ("arguments", Text)])?;
        require(text(&call["id"]).len() <= MAX_ID_LENGTH, "a call id is too long")
    })
}

fn read_part(part: &Value, conversation: &mut Conversation<'_>) -> Validity {
    if part["type"] == "image_url" {
        fields("an image", part, &[("type", Text), ("image_url", Object), CACHE_MARKER])?;
        nested(part, "image_url", &[("url", Text), ("detail?", IMAGE_DETAIL)])?;
        return conversation.image_url(&part["image_url"]["url"]);
    }
    check_text(part)?;
    conversation.text("user", &part["text"])
}
