//! Describes a tool call to another agent's hook, with that agent's names and fields.

use std::path::Path;

use serde_json::{Value, json};

use crate::config::other_agents::{ImportedHook, OtherAgent};
use crate::protocol::{Role, ToolCall};
use crate::{text, tools};

/// What `hook` gets for our `event` about a call: nothing if it is not for that call, and an event
/// for each file of a patch, since guards look at one `file_path`.
pub fn tool_events(hook: &ImportedHook, call: &ToolCall, event: &Value, root: &Path) -> Vec<Value> {
    let tool = event["tool_name"].as_str().unwrap_or_default();
    let is_only_waiting = tool == "job" && event["tool_input"]["command"].is_null();
    let Some(name) = hook.name_for(tool).filter(|_| !is_only_waiting) else { return Vec::new() };
    let mut event = event.clone();
    event["tool_name"] = name.into();
    event["tool_use_id"] = json!(call.id);
    let path = event["tool_input"]["file_path"].clone();
    if let Some(response) = event.get_mut("tool_response") {
        *response = their_response(hook.agent, response.take(), path);
    }
    if hook.agent == OtherAgent::Gemini && tool == "fetch" {
        event["tool_input"]["prompt"] = event["tool_input"]["url"].clone();
    }
    let mut events = match (hook.agent, tool) {
        (OtherAgent::Codex, "write" | "edit" | "apply_patch") => {
            event["tool_input"]["command"] = as_patch(&event["tool_input"]).into();
            vec![event]
        }
        (_, "apply_patch") => for_each_file(call, event, root),
        _ => vec![event],
    };
    events.retain(|event| {
        let input = &event["tool_input"];
        hook.holds_for(tool, input["command"].as_str(), &names(input, root))
    });
    events
}

fn their_response(agent: OtherAgent, mut response: Value, path: Value) -> Value {
    let (ok, output) = (response["ok"].clone(), response["output"].clone());
    match agent {
        OtherAgent::Codex => return output,
        OtherAgent::Gemini => {
            if ok == false {
                response["error"] = json!({"message": output});
            }
            (response["llmContent"], response["returnDisplay"]) = (output.clone(), output);
        }
        OtherAgent::Claude | OtherAgent::OpenCode | OtherAgent::Pi => {
            (response["success"], response["filePath"]) = (ok, path);
            (response["stdout"], response["stderr"]) = (output, "".into());
        }
    }
    response
}

/// Codex changes files only by patches, so its guards look for their paths and lines in one.
fn as_patch(input: &Value) -> String {
    let field = |name: &str| input[name].as_str().unwrap_or_default();
    let marked = |name, sign: char| -> String {
        field(name).lines().map(|line| format!("{sign}{line}\n")).collect()
    };
    let (path, old, new) = (field("path"), marked("old_string", '-'), marked("new_string", '+'));
    let change = match (input["patch"].as_str(), input["content"].is_string()) {
        (Some(patch), _) => return patch.to_owned(),
        (None, true) => format!("Add File: {path}\n{}", marked("content", '+')),
        (None, false) => format!("Update File: {path}\n@@\n{old}{new}"),
    };
    format!("*** Begin Patch\n*** {change}*** End Patch")
}

fn for_each_file(call: &ToolCall, mut event: Value, root: &Path) -> Vec<Value> {
    let input = &mut event["tool_input"];
    let patch = input["patch"].as_str().unwrap_or_default().to_owned();
    for (field, sign) in [("old_string", '-'), ("new_string", '+'), ("content", '+')] {
        let lines: Vec<_> = patch.lines().filter_map(|line| line.strip_prefix(sign)).collect();
        input[field] = lines.join("\n").into();
    }
    let parsed = tools::parse(call, &tools::specs(Role::Main));
    let for_file = |path: &str| {
        let mut event = event.clone();
        event["tool_input"]["file_path"] = json!(root.join(path).to_string_lossy());
        event
    };
    parsed.iter().flat_map(|edit| edit.paths()).map(for_file).collect()
}

/// The ways to name a call's file or address, which an `if` is matched against.
fn names<'a>(input: &'a Value, root: &Path) -> Vec<&'a str> {
    let names = input["file_path"].as_str().into_iter().flat_map(|path| {
        let inside = Path::new(path).strip_prefix(root).ok().and_then(Path::to_str);
        [inside.unwrap_or(path), path.trim_start_matches('/'), text::file_name(path)]
    });
    names.chain(input["url"].as_str()).collect()
}
