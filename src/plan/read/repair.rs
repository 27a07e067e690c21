//! Repairs unambiguous mistakes in a plan's JSON, guided by the plan's schema.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::plan::Plan;
use crate::plan::validate::size_errors;
use crate::text;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Plan>().to_value();
    let task = &mut schema["properties"]["tasks"]["items"]["properties"];
    (task["difficulty"], task["resources"]) = (json!({}), task["checks"].clone());
    (task["dial"], task["model"]) = (json!({}), json!({}));
    schema
});

const CHANGES: [(&str, &[&str]); 3] = [
    ("added", &["add", "new", "creat", "+"]),
    ("modified", &["modif", "chang", "updat", "edit", "~"]),
    ("removed", &["remov", "delet", "drop", "-"]),
];
const NO_CHANGE: [&str; 6] = ["", "none", "unchanged", "existing", "same", "null"];
/// Other names for a field, which apply only where that field is expected.
const ALIASES: [(&str, &str); 8] = [
    ("dependson", "after"),
    ("source", "from"),
    ("target", "to"),
    ("reason", "why"),
    ("file", "path"),
    ("check", "checks"),
    ("type", "kind"),
    ("relationships", "relations"),
];

/// Returns the repaired JSON, and a remark on each unknown field.
pub fn repair(mut json: Value) -> (Value, Vec<String>) {
    // Unwrap a plan that was copied from an event of `run --json`.
    if json.get("goal").is_none()
        && let Some(inner) = json.get_mut("plan")
    {
        json = inner.take();
    }
    let mut unknown = Vec::new();
    (conform(json, &SCHEMA, &mut unknown), unknown)
}

/// Coerces `value` to `schema`. What cannot be repaired is left for the parser to report.
fn conform(value: Value, schema: &Value, unknown: &mut Vec<String>) -> Value {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
    match (kind, unquoted(value, kind)) {
        ("object", Value::Object(fields)) => object(fields, &schema["properties"], unknown),
        ("object", bare @ (Value::String(_) | Value::Array(_))) => {
            match shorthand(&bare, &schema["properties"]) {
                Some(whole) => conform(whole, schema, unknown),
                None => bare,
            }
        }
        ("array", Value::Array(items)) => items
            .into_iter()
            .filter(|item| !item.is_null())
            .map(|item| conform(item, &schema["items"], unknown))
            .collect(),
        ("array", single) => json!([conform(single, &schema["items"], unknown)]),
        ("string", Value::String(word)) if schema["enum"].is_array() => change(word),
        ("integer", Value::Number(number)) if number.to_string().ends_with(".0") => {
            number.to_string().trim_end_matches(".0").parse().unwrap_or(number.into())
        }
        ("string", Value::Number(number)) => number.to_string().into(),
        ("string", Value::Array(lines)) if lines.iter().all(Value::is_string) => {
            lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n").into()
        }
        (_, value) => value,
    }
}

/// Decodes a list, an object or a number that was sent as a string.
fn unquoted(value: Value, kind: &str) -> Value {
    match (kind, value.as_str().and_then(|text| serde_json::from_str(text).ok())) {
        ("array" | "object", Some(inner @ (Value::Array(_) | Value::Object(_))))
        | ("integer", Some(inner @ Value::Number(_))) => inner,
        _ => value,
    }
}

fn object(fields: Map<String, Value>, known: &Value, unknown: &mut Vec<String>) -> Value {
    let plain = |name: &str| name.replace(['_', '-', ' '], "").to_lowercase();
    let names = || known.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let recommended = fields
        .iter()
        .find(|(name, _)| plain(name) == "recommended")
        .map(|(_, given)| given.clone());
    let mut mended = Map::new();
    for (given, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        let alias =
            ALIASES.iter().find(|(alias, _)| *alias == plain(&given)).map(|(_, name)| *name);
        let spelled = names().find(|name| plain(name) == plain(&given));
        match spelled.or_else(|| names().find(|name| Some(*name) == alias)) {
            Some(name) if value == "" && known[name]["type"] != "string" => {}
            Some(name) if name == given || !mended.contains_key(name) => {
                mended.insert(name.to_owned(), conform(value, &known[name], unknown));
            }
            Some(_) | None => {
                let guess = text::nearest(&given, names()).map(|name| format!("; is it {name:?}?"));
                let given = text::fit(&given, 40);
                let guess = guess.unwrap_or_default();
                unknown.push(format!("{given:?} is not a field of a plan{guess}"));
            }
        }
    }
    // Accept the recommended option's text in place of its index.
    let options = mended.get("options").and_then(Value::as_array);
    if let Some(index) =
        options.and_then(|all| all.iter().position(|option| Some(option) == recommended.as_ref()))
    {
        mended.insert("recommended".to_owned(), index.into());
    }
    mended.into()
}

/// Expands a shorthand: a file's path, a field's `name: Type`, a node's id, a list of entities.
fn shorthand(bare: &Value, known: &Value) -> Option<Value> {
    let has = |name: &str| known.get(name).is_some();
    let Some(text) = bare.as_str() else {
        return has("entities").then(|| json!({"entities": bare}));
    };
    if has("name") && has("type") {
        let (name, kind) = text.split_once(':').unwrap_or((text, ""));
        return Some(json!({"name": name.trim(), "type": kind.trim()}));
    }
    let key = ["path", "name", "id", "sketch"].into_iter().find(|key| has(key))?;
    Some(json!({key: text}))
}

fn change(word: String) -> Value {
    let lower = word.trim().to_lowercase();
    let meant =
        CHANGES.iter().find(|(_, starts)| starts.iter().any(|start| lower.starts_with(start)));
    match meant {
        Some((name, _)) => json!(name),
        None if NO_CHANGE.contains(&&*lower) => Value::Null,
        None => word.into(),
    }
}

/// Replaces a reference in another letter case, or to a node by its label, with the exact id.
pub fn match_names(plan: &mut Plan) {
    for node in plan.flow.nodes.iter_mut().filter(|node| node.id.is_empty()) {
        node.id.clone_from(&node.label);
    }
    if !size_errors(plan).is_empty() {
        return;
    }
    let tasks: Vec<_> = plan.tasks.iter().map(|task| (task.id.clone(), task.id.clone())).collect();
    resolve(plan.tasks.iter_mut().flat_map(|task| &mut task.after), &tasks);
    let ids = plan.flow.nodes.iter().map(|node| (node.id.clone(), node.id.clone()));
    let nodes: Vec<_> = ids
        .chain(plan.flow.nodes.iter().map(|node| (node.label.clone(), node.id.clone())))
        .collect();
    resolve(plan.flow.edges.iter_mut().flat_map(|edge| [&mut edge.from, &mut edge.to]), &nodes);
    let data = &mut plan.data_model;
    let entities: Vec<_> =
        data.entities.iter().map(|entity| (entity.name.clone(), entity.name.clone())).collect();
    resolve(data.relations.iter_mut().flat_map(|edge| [&mut edge.from, &mut edge.to]), &entities);
    for file in plan.tasks.iter_mut().flat_map(|task| &mut task.files) {
        file.path = file.path.trim().trim_start_matches("./").to_owned();
    }
}

fn resolve<'a>(references: impl Iterator<Item = &'a mut String>, names: &[(String, String)]) {
    for reference in references.filter(|reference| names.iter().all(|(_, id)| id != *reference)) {
        let is_meant = |(name, _): &&(String, String)| name.eq_ignore_ascii_case(reference.trim());
        if let Some((_, id)) = names.iter().find(is_meant) {
            reference.clone_from(id);
        }
    }
}
