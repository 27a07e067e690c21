//! Each case breaks a valid request in one place, and names the reason for the refusal.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{chat, failure_of, user};
use crate::support::wires::{Caller, validate};
use crate::support::*;

const HEAD: &str =
    "?alt=sse\r\ncontent-type: application/json\r\nanthropic-version: 2023-06-01\r\n";

/// A JSON pointer, the JSON to put there or "" to remove what is there, and a part of the reason.
type Case<'a> = (&'a str, &'a str, &'a str);

fn caller(wire: &'static str) -> Caller {
    Caller { wire, key: "key".into(), is_vendor: false }
}

fn changed(request: &Value, pointer: &str, replacement: &str) -> Value {
    let (mut request, (parent, key)) = (request.clone(), pointer.rsplit_once('/').unwrap());
    let value = (!replacement.is_empty()).then(|| replacement.parse::<Value>().unwrap());
    match (request.pointer_mut(parent).expect(pointer), value) {
        (Value::Array(list), value) => {
            let index: usize = key.parse().unwrap();
            list.splice(index..list.len().min(index + 1), value);
        }
        (object, Some(value)) => object[key] = value,
        (object, None) => drop(object.as_object_mut().unwrap().remove(key).expect(pointer)),
    }
    request
}

#[track_caller]
fn assert_refuses(wire: &'static str, valid: &Value, cases: &[Case<'_>]) {
    validate(&caller(wire), HEAD, valid).unwrap();
    let is_wrong = |(pointer, replacement, reason): &Case<'_>| {
        let refusal = validate(&caller(wire), HEAD, &changed(valid, pointer, replacement)).err();
        let is_right = refusal.as_ref().is_some_and(|refusal| refusal.contains(reason));
        (!is_right).then(|| format!("{pointer} = {replacement}: {refusal:?}, not {reason:?}"))
    };
    let wrong: Vec<_> = cases.iter().filter_map(is_wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn schema() -> Value {
    let paths = json!({"type": "array", "items": {"type": "string"}});
    json!({"type": "object", "properties": {"paths": paths}, "required": ["paths"]})
}

fn png(width: u32) -> String {
    BASE64_STANDARD.encode(picture(width, 1, image::ImageFormat::Png))
}

fn chat_request() -> Value {
    let call =
        |id| json!({"type": "function", "id": id, "function": {"name": "read", "arguments": "{}"}});
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", png(1))}});
    json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 99,
        "tools": [{"type": "function", "function": {"name": "read", "parameters": schema()}}],
        "tool_choice": "none",
        "messages": [
            {"role": "system", "content": "rules"},
            {"role": "user", "content": [{"type": "text", "text": "go"}, image]},
            {"role": "assistant", "content": "", "tool_calls": [call("a"), call("b")]},
            {"role": "tool", "tool_call_id": "a", "content": ""},
            {"role": "tool", "tool_call_id": "b", "content": "output"},
            {"role": "assistant", "content": "Done."},
            {"role": "user", "content": "more"},
        ],
    })
}

#[test]
fn a_malformed_request_gets_a_400_and_fails_the_test() {
    let failure = failure_of(|| {
        let model = Model::start();
        assert_has(chat(&model, &[user("")]), "HTTP/1.1 400");
    });
    assert_has(failure, "a real chat server would refuse: `content` of a user message");
}

#[test]
fn missing_headers_are_refused() {
    for (wire, request, part, reason) in [
        ("chat", chat_request(), "content-type", "not JSON"),
        ("anthropic", anthropic_request(), "2023-06-01", "anthropic-version"),
        ("gemini", gemini_request(), "alt=sse", "server-sent events"),
    ] {
        assert_has(validate(&caller(wire), &HEAD.replace(part, ""), &request).unwrap_err(), reason);
    }
}

#[test]
fn a_model_refuses_what_only_other_models_take() {
    let named = |request: Value, model: &str| changed(&request, "/model", &format!("{model:?}"));
    let cases = [
        ("/thinking", r#"{"type": "disabled"}"#, "disabled thinking"),
        ("/max_tokens", "128001", "so long a reply"),
    ];
    let claude = changed(&anthropic_request(), "/thinking", r#"{"type": "adaptive"}"#);
    assert_refuses("anthropic", &named(claude.clone(), "claude-sonnet-5-6"), &cases);
    assert_refuses("anthropic", &claude, &[("/model", r#""claude-haiku-4-5""#, "adaptive")]);
    let cases = [
        ("/reasoning_effort", r#""medium""#, "the effort medium"),
        ("/enable_thinking", "true", "unknown field"),
        ("/model", r#""gpt-6.2-sol""#, "`max_tokens`"),
    ];
    assert_refuses("chat", &named(chat_request(), "glm-5.4"), &cases);
}

#[test]
fn chat_refuses_wrong_fields() {
    let long_id = format!("\"{}\"", "a".repeat(41));
    let tool = |number| json!({"type": "function", "function": {"name": format!("t{number}")}});
    let many_tools = (0..129).map(tool).collect::<Value>().to_string();
    let cases = [
        ("/model", "", "lacks `model`"),
        ("/messages", "[]", "`messages` of the request"),
        ("/system", r#""rules""#, "unknown field `system`"),
        ("/max_tokens", "0", "`max_tokens` of"),
        ("/max_tokens", r#""99""#, "`max_tokens` of"),
        ("/max_completion_tokens", "99", "two limits"),
        ("/stream", "false", "without `stream`"),
        ("/reasoning_effort", r#""great""#, "`reasoning_effort` of"),
        ("/tools", "[]", "`tools` of"),
        ("/tools", "", "`tool_choice` without `tools`"),
        ("/tools", &many_tools, "too many tools"),
        ("/tools/0/type", "", "a tool lacks `type`"),
        ("/messages/0/content", r#""""#, "of a system message"),
        ("/messages/1/content/0/type", r#""input_text""#, "`type` of a part"),
        ("/messages/2/role", "", "unknown role null"),
        ("/messages/2/tool_calls", "[]", "`tool_calls` of"),
        ("/messages/2/tool_calls/0/type", "", "a call lacks `type`"),
        ("/messages/2/tool_calls/0/id", &long_id, "too long"),
        ("/messages/2/tool_calls/0/function/arguments", "{}", "`arguments` of"),
        ("/messages/3/content", "null", "`content` of a result"),
        ("/messages/3/tool_call_id", "", "lacks `tool_call_id`"),
        ("/messages/5/content", r#"" ""#, "of an assistant message"),
        ("/messages/6/content", r#""""#, "of a user message"),
    ];
    assert_refuses("chat", &chat_request(), &cases);
}

#[test]
fn wrong_orders_calls_and_images_are_refused() {
    let url = |kind: &str, data: &str| format!("\"data:image/{kind};base64,{data}\"");
    let image = "/messages/1/content/1/image_url/url";
    let cases = [
        ("/messages/1", "", "assistant follows system"),
        ("/messages/5/role", r#""system""#, "system follows tool"),
        ("/messages/5/role", r#""user""#, "user follows user"),
        ("/messages/6/role", r#""assistant""#, "assistant follows assistant"),
        ("/messages/6", "", "the last role is assistant"),
        ("/messages/2", "", "a result without its call: a"),
        ("/messages/3", "", "a result without its call: b"),
        ("/messages/4", "", "calls without results"),
        ("/messages/2/tool_calls/1/id", r#""a""#, "two calls have the id a"),
        ("/messages/2/tool_calls/0/function/name", r#""no such""#, "invalid tool name"),
        ("/messages/2/tool_calls/0/function/arguments", r#""{""#, "not a JSON object"),
        ("/messages/2/tool_calls/0/function/arguments", r#""[]""#, "not a JSON object"),
        (image, r#""a.png""#, "not a data URL"),
        (image, &url("bmp", &png(1)), "unsupported type"),
        (image, &url("png", "!"), "not in base64"),
        (image, &url("jpeg", &png(1)), "cannot be decoded"),
        (image, &url("png", &png(2_001)), "too large"),
    ];
    assert_refuses("chat", &chat_request(), &cases);
}

#[test]
fn wrong_tool_names_and_schemas_are_refused_on_each_wire_that_takes_json_schema() {
    for (wire, request, tool, parameters) in [
        ("chat", chat_request(), "/tools/0/function", "parameters"),
        ("responses", responses_request(), "/tools/0", "parameters"),
        ("anthropic", anthropic_request(), "/tools/0", "input_schema"),
    ] {
        let (name, at) = (format!("{tool}/name"), |rest| format!("{tool}/{parameters}/{rest}"));
        let cases: &[Case<'_>] = &[
            (&name, r#""my.tool""#, "invalid tool name"),
            (&name, &format!("\"{}\"", "a".repeat(65)), "invalid tool name"),
            ("/tools/1", &request["tools"][0].to_string(), "two tools are named"),
            (&at("type"), "", "not of type object"),
            (&at("anyOf"), "[{}]", "a union at the top level"),
            (&at("required"), r#"["paths", "paths"]"#, "distinct names"),
            (&at("properties"), "[]", "`properties` is not an object"),
            (&at("properties/paths"), r#""text""#, "not a schema"),
            (&at("properties/paths/items"), "", "lacks `items`"),
            (&at("properties/paths/items/type"), r#""text""#, "unknown type"),
        ];
        assert_refuses(wire, &request, cases);
    }
}

fn responses_request() -> Value {
    let signature = caller("responses").signature("a");
    let image = json!({"type": "input_image", "image_url": format!("data:image/png;base64,{}", png(1)), "detail": "auto"});
    json!({
        "model": "m", "store": false, "instructions": "rules", "include": ["reasoning.encrypted_content"],
        "tools": [{"type": "function", "name": "read", "parameters": schema(), "strict": false}],
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "go"}, image]},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Well."}]},
            {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": ""},
        ],
    })
}

#[test]
fn responses_refuses_wrong_fields_and_items() {
    let request = responses_request();
    let reasoning = request["input"][1].to_string();
    let cases = [
        ("/input", "", "lacks `input`"),
        ("/max_tokens", "99", "unknown field `max_tokens`"),
        ("/max_output_tokens", "15", "`max_output_tokens` of"),
        ("/reasoning", r#"{"summary": true}"#, "`summary` of"),
        ("/store", "", "would store"),
        ("/include/0", r#""reasoning""#, "unknown value"),
        ("/tools/0/strict", "", "lacks `strict`"),
        ("/input/0/role", r#""tool""#, "`role` of a message"),
        ("/input/0/content", "[]", "`content` of a message"),
        ("/input/0/content/0/text", r#""""#, "`text` of a part"),
        ("/input/0/content/1/detail", "", "lacks `detail`"),
        ("/input/1/summary", "", "lacks `summary`"),
        ("/input/1/encrypted_content", "", "is not stored"),
        ("/input/1/encrypted_content", r#""other""#, "a signature from another"),
        ("/input/2", &reasoning, "two items have the id"),
        ("/input/2/content/0/type", r#""input_text""#, "`type` of a part"),
        ("/input/3", "", "reasoning without the call"),
        ("/input/3/id", r#""fc_1""#, "is not stored"),
        ("/input/3/call_id", r#""""#, "invalid call id"),
        ("/input/4/output", "{}", "`output` of a result"),
        ("/input/4/call_id", r#""b""#, "a result without its call"),
        ("/input/4", "", "calls without results"),
    ];
    assert_refuses("responses", &request, &cases);
}

fn anthropic_request() -> Value {
    let marked = json!({"type": "text", "text": "words", "cache_control": {"type": "ephemeral"}});
    json!({
        "model": "m", "max_tokens": 2_000, "system": [marked, marked],
        "thinking": {"type": "enabled", "budget_tokens": 1_024},
        "tools": [{"name": "read", "input_schema": schema()}],
        "messages": [
            {"role": "user", "content": [marked]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": caller("anthropic").signature("a")},
                {"type": "tool_use", "id": "a", "name": "read", "input": {}},
            ]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "output"}, marked]},
        ],
    })
}

#[test]
fn anthropic_refuses_wrong_fields_and_blocks() {
    let request = anthropic_request();
    let block =
        |message: usize, index: usize| request["messages"][message]["content"][index].to_string();
    let cases = [
        ("/max_tokens", "", "lacks `max_tokens`"),
        ("/max_tokens", "1024", "not below `max_tokens`"),
        ("/stream_options", "{}", "unknown field `stream_options`"),
        ("/tool_choice", r#""none""#, "`tool_choice` of"),
        ("/output_config", r#"{"effort": "minimal"}"#, "`effort` of"),
        ("/thinking/budget_tokens", "1023", "`budget_tokens` of"),
        ("/thinking/type", r#""adaptive""#, "unknown field `budget_tokens`"),
        ("/system/0/text", r#""""#, "`text` of a text block"),
        ("/system/0/cache_control/type", r#""lasting""#, "of `cache_control`"),
        ("/tools/0/cache_control", r#"{"type": "ephemeral"}"#, "too many cache markers"),
        ("/tools/0/input_schema/properties/a b", "{}", "invalid parameter name"),
        ("/messages/0/role", r#""system""#, "do not alternate"),
        ("/messages/0/content", "[]", "`content` of a message"),
        ("/messages/0/content/0", &block(1, 1), "user cannot have a block"),
        ("/messages/1/content/0", "", "in the middle of a turn"),
        ("/messages/1/content/0/thinking", r#""Oh.""#, "was altered"),
        ("/messages/1/content/0/signature", r#""other""#, "a signature from another"),
        ("/messages/1/content/2", &block(1, 0), "thinking follows other content"),
        ("/messages/1/content/1/id", r#""a.b""#, "invalid call id"),
        ("/messages/1/content/1/input", r#""{}""#, "`input` of a call"),
        ("/messages/2/content/2", &block(2, 0), "a result follows other content"),
        ("/messages/2/content/0", "", "calls without results"),
    ];
    assert_refuses("anthropic", &request, &cases);
}

fn gemini_request() -> Value {
    let call = json!({"id": "a", "name": "read", "args": {}});
    json!({
        "systemInstruction": {"parts": [{"text": "rules"}]},
        "generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}},
        "tools": [{"functionDeclarations": [{"name": "read", "parameters": schema()}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "NONE"}},
        "contents": [
            {"role": "user", "parts": [{"text": "go"}]},
            {"role": "model", "parts": [{"functionCall": call, "thoughtSignature": caller("gemini").signature("a")}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "a", "name": "read", "response": {"output": ""}}}]},
        ],
    })
}

#[test]
fn gemini_refuses_wrong_fields_and_parts() {
    let cases = [
        ("/contents", "[]", "`contents` of"),
        ("/stream", "true", "unknown field `stream`"),
        ("/generationConfig/thinkingConfig/thinkingLevel", r#""XHIGH""#, "`thinkingLevel` of"),
        ("/generationConfig/thinkingConfig/thinkingBudget", "0", "both a thinking budget"),
        ("/tools", "", "`toolConfig` without `tools`"),
        ("/tools/0/functionDeclarations", "[]", "`functionDeclarations` of"),
        ("/tools/0/functionDeclarations/0/name", r#""1st""#, "invalid tool name"),
        ("/tools/0/functionDeclarations/1", r#"{"name": "read"}"#, "two tools are named"),
        ("/contents/0", "", "assistant follows system"),
        ("/contents/0/parts", "[]", "`parts` of a turn"),
        ("/contents/0/parts/0/text", r#""""#, "`text` of a part"),
        ("/contents/1/role", r#""assistant""#, "`role` of a turn"),
        ("/contents/1/parts/0/text", r#""and words""#, "unknown field `text`"),
        ("/contents/1/parts/0/thoughtSignature", "", "is not signed"),
        ("/contents/1/parts/0/thoughtSignature", r#""other""#, "a signature from another"),
        ("/contents/1/parts/0/functionCall/args", r#""{}""#, "`args` of a call"),
        ("/contents/2/parts/0/functionResponse/name", r#""write""#, "do not match"),
        ("/contents/2/parts/0/functionResponse/response", r#""""#, "`response` of a result"),
        ("/contents/2", "", "calls without results"),
    ];
    assert_refuses("gemini", &gemini_request(), &cases);
}

#[test]
fn gemini_refuses_schemas_beyond_its_subset() {
    let at = |rest| format!("/tools/0/functionDeclarations/0/parameters/{rest}");
    let item = at("properties/paths/items");
    let cases: &[Case<'_>] = &[
        (&at("additionalProperties"), "false", "unknown field"),
        (&at("required/0"), r#""other""#, "is not defined"),
        (&item, "", "lacks `items`"),
        (&item, "{}", "lacks `type`"),
        (&item, r#"{"type": ["string", "null"]}"#, "`type` of a schema"),
        (&item, r#"{"type": "object"}"#, "has no properties"),
        (&item, r#"{"type": "integer", "enum": [1]}"#, "not of strings"),
    ];
    assert_refuses("gemini", &gemini_request(), cases);
}
