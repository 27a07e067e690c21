//! Puts a call into our own names, types and units, whichever agent's tools the model knows.
//!
//! This happens once, before the reply is journaled. Rules, hooks and front ends see only the normal
//! form, and the model gets its own words back. An argument that is not understood stays in a call
//! with side effects, which is then refused. A call that only reads runs, and its result says so.

mod aliases;
mod rewrites;
#[cfg(test)]
mod tests;
mod todo;

use std::path::Path;

use jiter::Jiter;
use serde_json::{Map, Value, json};

use self::aliases::Meaning;
use super::{MCP_GATEWAY_TOOLS, TOOLS, ToolDefinition};
use crate::protocol::{NormalForm, ToolCall, is_among, is_same_name, unalias};
use crate::text;

const ONLY_READ: [&str; 6] = ["read", "grep", "glob", "fetch", "web_search", "manual"];

/// A call on its way to the normal form.
struct Draft {
    tool: &'static str,
    fields: Map<String, Value>,
    remarks: Vec<String>,
}

/// The call's normal form, or `None` if it is in that form already. `root` is the workspace's, as
/// the model knows it.
pub fn normalize(call: &ToolCall, root: &Path) -> Option<NormalForm> {
    let name = call.name.strip_prefix("functions.").unwrap_or(&call.name);
    let renamed = |name: &str| {
        let form = || NormalForm::new(name, call.arguments.clone(), Vec::new());
        (name != call.name).then(form)
    };
    if name.contains("__") {
        return renamed(name.strip_prefix("mcp__").filter(|it| it.contains("__")).unwrap_or(name));
    }
    let (tool, implied) = find_tool(name)?;
    // A plan has its own repairs, and an MCP tool's arguments are its server's business.
    if ["propose_plan", MCP_GATEWAY_TOOLS[1]].contains(&tool.name) {
        return renamed(tool.name);
    }
    let written = call.parsed_arguments().ok();
    let Some(fields) = fields_of(tool.name, written.clone(), &call.arguments) else {
        return renamed(tool.name);
    };
    let (mut draft, schema) = (Draft::new(tool.name, fields), (tool.schema)());
    draft.rewrite_before_renaming(tool.name != name);
    draft.rename(&schema);
    for (name, value) in implied {
        draft.fields.entry(name).or_insert(value);
    }
    draft.rewrite(root);
    draft.set_aside_unknown(&schema);

    let Draft { tool, fields, remarks } = draft;
    // A preview takes the first of two equal keys, and the tool the last.
    let has_twin_keys = count_keys(&call.arguments) > fields.len();
    let fields = Value::Object(fields);
    let is_normal = tool == call.name && written.as_ref() == Some(&fields) && !has_twin_keys;
    (!is_normal).then(|| NormalForm::new(tool, fields.to_string(), remarks))
}

/// Our tool for `name`, and the arguments that the name implies.
fn find_tool(name: &str) -> Option<(&'static ToolDefinition, Map<String, Value>)> {
    let (name, implied) = unalias(name);
    let tool = TOOLS.iter().find(|tool| is_same_name(tool.name, name))?;
    Some((tool, serde_json::from_str(implied).unwrap_or_default()))
}

/// The arguments as an object. Some servers encode it twice, and a patch may come bare.
fn fields_of(tool: &str, parsed: Option<Value>, raw: &str) -> Option<Map<String, Value>> {
    let text = match parsed {
        Some(Value::Object(fields)) => return Some(fields),
        Some(Value::String(text)) => text,
        _ => raw.to_owned(),
    };
    if tool == "apply_patch" && text.trim_start().starts_with(rewrites::BEGIN_PATCH) {
        return Some(Map::from_iter([("patch".to_owned(), text.into())]));
    }
    serde_json::from_str(&text).ok()
}

fn count_keys(json: &str) -> usize {
    let (mut parser, mut count) = (Jiter::new(json.as_bytes()), 0);
    let mut has_key = matches!(parser.next_object(), Ok(Some(_)));
    while has_key {
        count += 1;
        has_key = parser.next_skip().is_ok() && matches!(parser.next_key(), Ok(Some(_)));
    }
    count
}

impl Draft {
    fn new(tool: &'static str, fields: Map<String, Value>) -> Self {
        Self { tool, fields, remarks: Vec::new() }
    }

    /// Gives each argument its name and type in `schema`. Of two that disagree about one argument, the
    /// second keeps its own name, so that it is not lost.
    fn rename(&mut self, schema: &Value) {
        let properties = &schema["properties"];
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
                || self.tool == "edit" && name == "new_string"
        };
        let mut fields = Vec::from_iter(std::mem::take(&mut self.fields));
        fields.sort_by_key(|(name, _)| properties.get(name).is_none());
        for (name, value) in fields {
            let mut known = properties.as_object().into_iter().flatten().map(|(name, _)| name);
            let own = known.find(|own| is_same_name(own, &name));
            let alias = aliases::ARGUMENTS
                .iter()
                .find(|(tools, names, _)| tools.contains(&self.tool) && is_among(&name, names));
            let (ours, converted) = match (own, alias.map(|it| it.2)) {
                (Some(own), _) => (own.as_str(), Some(value.clone())),
                (None, Some(Meaning::Same(ours))) => (ours, Some(value.clone())),
                (None, Some(Meaning::Milliseconds(ours))) => {
                    (ours, number(&value).map(|it| json!(it / 1_000.0)))
                }
                (None, Some(Meaning::Opposite(ours))) => (ours, flag(&value).map(|it| json!(!it))),
                (None, Some(Meaning::Comment)) => continue,
                (None, Some(Meaning::Unsupported)) => {
                    self.remarks.extend(not_applied(&name, &value));
                    continue;
                }
                (None, None) => (name.as_str(), Some(value.clone())),
            };
            // Models write `null` or "" for what they mean to leave out.
            if value.is_null() || value == "" && !is_required(ours) {
                continue;
            }
            let converted = converted.map(|it| coerce(it, &properties[ours]["type"]));
            match converted.filter(|new| self.fields.get(ours).is_none_or(|old| old == new)) {
                Some(new) => self.fields.insert(ours.to_owned(), new),
                None => self.fields.insert(name.clone(), value),
            };
        }
    }

    fn set_aside_unknown(&mut self, schema: &Value) {
        let properties = &schema["properties"];
        let mut required = schema["required"].as_array().into_iter().flatten();
        // Where an argument is missing, the error should name the one that may have been meant.
        let is_complete =
            required.all(|it| it.as_str().is_some_and(|it| self.fields.contains_key(it)));
        if ONLY_READ.contains(&self.tool) && is_complete {
            let unknown = self.fields.iter().filter(|(name, _)| properties.get(name).is_none());
            self.remarks.extend(unknown.filter_map(|(name, value)| not_applied(name, value)));
            self.fields.retain(|name, _| properties.get(name).is_some());
        }
    }

    /// Removes the first argument with one of these names, if `read` understands its value.
    fn take<T>(&mut self, names: &[&str], read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let (name, value) = self.fields.iter().find(|(name, _)| is_among(name, names))?;
        let (name, understood) = (name.clone(), read(value)?);
        self.fields.shift_remove(&name);
        Some(understood)
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.insert(name.to_owned(), value.into());
    }
}

fn not_applied(name: &str, value: &Value) -> Option<String> {
    let is_unset = value.is_null() || flag(value) == Some(false) || *value == "";
    (!is_unset).then(|| format!("The argument {} was not applied.", text::clip(name, 80)))
}

/// `value` as the JSON Schema type `wanted`, if it plainly stands for one.
fn coerce(value: Value, wanted: &Value) -> Value {
    let coerced = match (wanted.as_str(), &value) {
        (Some("boolean"), _) => flag(&value).map(Value::from),
        (Some("number"), Value::String(_)) => number(&value).map(Value::from),
        (Some("integer"), _) => {
            number(&value).filter(|it| it.fract() == 0.0).map(|it| Value::from(it as i64))
        }
        (Some("array"), Value::String(text)) => {
            Some(serde_json::from_str(text).map_or_else(|_| json!([text]), Value::Array))
        }
        _ => None,
    };
    coerced.unwrap_or(value)
}

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it| it.is_finite())
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn strings(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(string).collect()
}
