//! The rules of Google's Gemini.

use serde_json::Value;

use super::conversation::Conversation;
use super::shape::Type::*;
use super::shape::{Validity, fields, nested, require};
use super::{items, text, tools};

/// The signature that Google documents for a call that Gemini did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn read(head: &str, body: &Value, conversation: &mut Conversation<'_>) -> Validity {
    require(head.contains("alt=sse"), "the URL does not ask for server-sent events")?;
    let expected = [
        ("contents", NonEmptyList),
        ("systemInstruction?", Object),
        ("generationConfig?", Object),
        ("tools?", NonEmptyList),
        ("toolConfig?", Object),
    ];
    fields("the request", body, &expected)?;
    check_generation_config(body)?;
    check_tools(body)?;
    nested(body, "systemInstruction", &[("parts", NonEmptyList)])?;
    let instructions = items(&body["systemInstruction"]["parts"]);
    instructions.iter().try_for_each(|part| read_part("system", part, conversation))?;
    let mut called = Vec::new();
    for turn in items(&body["contents"]) {
        fields("a turn", turn, &[("role", OneOf(&["user", "model"])), ("parts", NonEmptyList)])?;
        let parts = items(&turn["parts"]);
        let names = |kind: &str| Vec::from_iter(parts.iter().filter_map(|it| it[kind].get("name")));
        require(
            called == names("functionResponse"),
            "the results do not match the last turn's calls",
        )?;
        called = names("functionCall");
        let first_call = parts.iter().find(|part| part.get("functionCall").is_some());
        let is_signed = first_call.is_none_or(|part| part.get("thoughtSignature").is_some());
        require(is_signed, "a turn's first call is not signed")?;
        let role = if turn["role"] == "model" { "assistant" } else { "user" };
        parts.iter().try_for_each(|part| read_part(role, part, conversation))?;
    }
    Ok(())
}

fn check_generation_config(body: &Value) -> Validity {
    let expected =
        [("maxOutputTokens?", AtLeast(1)), ("temperature?", Number), ("thinkingConfig?", Object)];
    nested(body, "generationConfig", &expected)?;
    let expected = [
        ("includeThoughts?", Bool),
        ("thinkingBudget?", AtLeast(-1)),
        ("thinkingLevel?", OneOf(&["MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"])),
    ];
    nested(&body["generationConfig"], "thinkingConfig", &expected)?;
    let has = |field: &str| body["generationConfig"]["thinkingConfig"].get(field).is_some();
    require(!(has("thinkingBudget") && has("thinkingLevel")), "both a thinking budget and a level")
}

fn check_tools(body: &Value) -> Validity {
    nested(body, "toolConfig", &[("functionCallingConfig", Object)])?;
    let mode = ("mode", OneOf(&["AUTO", "ANY", "NONE", "VALIDATED"]));
    nested(&body["toolConfig"], "functionCallingConfig", &[mode])?;
    tools::check_choice(body, "toolConfig")?;
    let mut functions = Vec::new();
    for tool in items(&body["tools"]) {
        fields("a tool", tool, &[("functionDeclarations", NonEmptyList)])?;
        functions.extend(items(&tool["functionDeclarations"]));
    }
    for function in &functions {
        let expected = [("name", Text), ("description?", Text), ("parameters?", Object)];
        fields("a function", function, &expected)?;
        let starts_well =
            text(&function["name"]).starts_with(|c: char| c.is_alphabetic() || c == '_');
        require(starts_well, format!("an invalid tool name: {}", function["name"]))?;
        function.get("parameters").map_or(Ok(()), check_schema)?;
    }
    tools::check_names(functions)
}

/// Gemini takes a subset of OpenAPI's schemas, in place of JSON Schema.
fn check_schema(schema: &Value) -> Validity {
    let kind = if schema.get("anyOf").is_some() { "type?" } else { "type" };
    let expected = [
        (kind, OneOf(tools::TYPES)),
        ("description?", Text),
        ("nullable?", Bool),
        ("properties?", Object),
        ("required?", List),
        (if schema["type"] == "array" { "items" } else { "items?" }, Object),
        ("enum?", NonEmptyList),
        ("anyOf?", NonEmptyList),
    ];
    fields("a schema", schema, &expected)?;
    let has_properties = schema["properties"].as_object().is_some_and(|all| !all.is_empty());
    require(schema["type"] != "object" || has_properties, "an object schema has no properties")?;
    for name in items(&schema["required"]) {
        let is_defined = schema["properties"].get(text(name)).is_some();
        require(is_defined, format!("the required property {name} is not defined"))?;
    }
    let is_text = |value: &Value| value.is_string() && schema["type"] == "string";
    require(items(&schema["enum"]).iter().all(is_text), "an enum is not of strings")?;
    tools::subschemas(schema).try_for_each(check_schema)
}

fn read_part(role: &str, part: &Value, conversation: &mut Conversation<'_>) -> Validity {
    let signature = ("thoughtSignature?", NonBlank);
    if let ("assistant", Some(call)) = (role, part.get("functionCall")) {
        fields("a part", part, &[("functionCall", Object), signature])?;
        fields("a call", call, &[("id", Text), ("name", Text), ("args", Object)])?;
        if let Some(signature) = part.get("thoughtSignature").filter(|it| *it != UNSIGNED) {
            conversation.reasoning(signature);
        }
        conversation.call(&call["id"], &call["name"], call["args"].to_string())
    } else if let ("user", Some(result)) = (role, part.get("functionResponse")) {
        fields("a part", part, &[("functionResponse", Object)])?;
        fields("a result", result, &[("id", Text), ("name", Text), ("response", Object)])?;
        conversation.result(&result["id"], &result["response"]["output"]);
        Ok(())
    } else if let ("user", Some(image)) = (role, part.get("inlineData")) {
        fields("a part", part, &[("inlineData", Object)])?;
        fields("an image", image, &[("mimeType", Text), ("data", Text)])?;
        conversation.image(text(&image["mimeType"]), text(&image["data"]))
    } else {
        fields("a part", part, &[("text", NonBlank), ("thought?", Bool), signature])?;
        conversation.text(role, &part["text"])
    }
}
