//! The four wires as vendors' own programs speak them. Their requests are not Reins' to answer for,
//! so they are only read. Their parsers need the parts of a stream that Reins does without.

use serde_json::{Value, json};

use super::{items, text};

/// The start of the paths that such programs are pointed at.
pub const PATH: &str = "/vendor";
/// Marks a scripted call as one of the program's own tools.
pub const OWN: &str = "own:";
const NAMESPACE: &str = "mcp__reins";

/// What the program that speaks this wire puts before the names of Reins' tools.
fn prefix(wire: &str) -> &'static str {
    match wire {
        "anthropic" => "mcp__reins__",
        "responses" => "mcp__reins.",
        "gemini" => "mcp_reins_",
        _ => "reins_",
    }
}

/// The request's texts and tools in the form of Chat Completions. Reins' tools have their plain
/// names, and the program's own start with [`OWN`].
pub fn read(wire: &str, body: &Value) -> Value {
    let mut system =
        words(&json!([body["system"], body["instructions"], body["systemInstruction"]]));
    let (mut messages, mut tools) = (Vec::new(), tool_names(&body["tools"]));
    for message in ["messages", "input", "contents"].iter().flat_map(|it| items(&body[it])) {
        tools.extend(tool_names(&message["tools"]));
        let parts = [&message["content"], &message["parts"]].into_iter().flat_map(items);
        let results = parts.chain([message]).filter_map(|part| match text(&part["type"]) {
            "tool_result" => Some(words(part)),
            "function_call_output" | "custom_tool_call_output" => Some(words(&part["output"])),
            _ => part.pointer("/functionResponse/response").map(Value::to_string),
        });
        messages.extend(results.map(|output| json!({"role": "tool", "content": output})));
        let is_result = items(&message["content"]).iter().any(|it| it["type"] == "tool_result");
        match (text(&message["role"]), words(message)) {
            ("system" | "developer", more) => system += &more,
            (role, said) if !said.is_empty() && !is_result => {
                messages.push(json!({"role": role.replace("model", "assistant"), "content": said}))
            }
            _ => {}
        }
    }
    messages.insert(0, json!({"role": "system", "content": system}));
    let plain = |name: &String| {
        name.strip_prefix(prefix(wire)).map_or_else(|| format!("{OWN}{name}"), str::to_owned)
    };
    let tools: Vec<_> = tools.iter().map(|it| json!({"function": {"name": plain(it)}})).collect();
    json!({"model": body["model"], "messages": messages, "tools": tools})
}

fn words(value: &Value) -> String {
    match value {
        Value::String(words) => words.clone(),
        Value::Array(parts) => parts.iter().map(words).collect(),
        _ => {
            ["text", "content", "parts"].iter().filter_map(|it| value.get(it)).map(words).collect()
        }
    }
}

fn tool_names(tools: &Value) -> Vec<String> {
    let names = |tool: &Value| match text(&tool["type"]) {
        "namespace" => {
            let qualified = |name| format!("{}.{name}", text(&tool["name"]));
            tool_names(&tool["tools"]).into_iter().map(qualified).collect()
        }
        _ if tool["functionDeclarations"].is_array() => tool_names(&tool["functionDeclarations"]),
        _ => vec![text(&tool.get("function").unwrap_or(tool)["name"]).to_owned()],
    };
    items(tools).iter().flat_map(names).collect()
}

/// Completes the events of [`super::stream`], and names each call as the program does.
pub fn complete(wire: &str, [mut content, mut end]: [Vec<Value>; 2]) -> [Vec<Value>; 2] {
    let places = [
        "/content_block",
        "/item",
        "/candidates/0/content/parts/0/functionCall",
        "/choices/0/delta/tool_calls/0/function",
    ];
    for event in &mut content {
        let place = places.iter().find(|it| event.pointer(&format!("{it}/name")).is_some());
        place.and_then(|it| event.pointer_mut(it)).into_iter().for_each(|it| rename(wire, it));
    }
    match wire {
        "anthropic" => content = complete_blocks(content),
        "responses" => {
            end[0]["response"]["id"] = json!("response");
            end[0]["response"]["usage"]["total_tokens"] = json!(1100);
            content = complete_items(content);
        }
        _ => {}
    }
    [content, end]
}

fn rename(wire: &str, call: &mut Value) {
    let name = text(&call["name"]).to_owned();
    match (name.strip_prefix(OWN), wire) {
        // Codex's own tools take free text.
        (Some(own), "responses") => {
            let (id, input) = (&call["call_id"], &call["arguments"]);
            *call = json!({"type": "custom_tool_call", "call_id": id, "name": own, "input": input});
        }
        (Some(own), _) => call["name"] = json!(own),
        (None, "responses") => call["namespace"] = json!(NAMESPACE),
        (None, _) => call["name"] = json!(format!("{}{name}", prefix(wire))),
    }
}

/// Numbers Anthropic's blocks from 0, closes each, and gives each delta its type.
fn complete_blocks(events: Vec<Value>) -> Vec<Value> {
    let stop = |index: i64| json!({"type": "content_block_stop", "index": index});
    let (mut complete, mut index) = (Vec::new(), -1);
    for mut event in events {
        match text(&event["type"]) {
            "message_start" => {
                let (id, usage) =
                    (format!("msg_{}", fastrand::u64(..)), &event["message"]["usage"]);
                event["message"] = json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
            }
            "content_block_start" => {
                complete.extend((index >= 0).then(|| stop(index)));
                index += 1;
                if event["content_block"]["type"] == "thinking" {
                    event["content_block"]["thinking"] = json!("");
                }
            }
            _ => {
                let field = event["delta"].as_object().unwrap().keys().next().unwrap();
                event["delta"]["type"] = json!(field.replace("partial", "input") + "_delta");
            }
        }
        event["index"] = json!(index);
        complete.push(event);
    }
    complete.push(stop(index));
    complete
}

/// Puts the text of a response into an item.
fn complete_items(mut events: Vec<Value>) -> Vec<Value> {
    let is_text = |event: &Value| event["type"] == "response.output_text.delta";
    let (Some(first), Some(last)) =
        (events.iter().position(is_text), events.iter().rposition(is_text))
    else {
        return events;
    };
    let id = format!("msg_{}", fastrand::u64(..));
    let item = |kind: &str, said: &str| {
        let item = json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": said}]});
        json!({"type": format!("response.output_item.{kind}"), "item": item})
    };
    let said: String = events[first..=last].iter().map(|event| text(&event["delta"])).collect();
    events.insert(last + 1, item("done", &said));
    events.insert(first, item("added", ""));
    events
}
