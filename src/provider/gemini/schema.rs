//! Gemini's subset of JSON Schema. It refuses a whole request for one keyword that it does not
//! know, a missing type, or an enum of anything but strings.

use serde_json::{Map, Value, json};

use crate::provider::assembly::items;

pub fn subset(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("type" | "description" | "required", _) => (&**keyword, value.clone()),
            ("items", _) => ("items", subset(value)),
            ("properties", Value::Object(all)) => (
                "properties",
                all.iter().map(|(name, field)| (name.clone(), subset(field))).collect(),
            ),
            ("anyOf" | "oneOf", Value::Array(options)) => (
                "anyOf",
                options.iter().filter(|option| option["type"] != "null").map(subset).collect(),
            ),
            _ => continue,
        };
        kept.insert(keyword.to_owned(), value);
    }
    if kept.get("anyOf").is_none_or(|options| options[0].is_null()) {
        kept.shift_remove("anyOf");
        kept.entry("type").or_insert("string".into());
    }
    let values: Vec<_> = items(&schema["enum"]).chain(schema.get("const")).collect();
    let is_text = kept.get("type").is_some_and(|kind| kind == "string");
    match &values[..] {
        [] => {}
        _ if is_text && values.iter().all(|value| value.is_string()) => {
            kept.insert("enum".into(), json!(values));
        }
        _ => {
            let about = schema["description"].as_str().unwrap_or_default();
            let about = format!("{about} One of {}.", json!(values));
            kept.insert("description".into(), about.trim_start().into());
        }
    }
    kept.into()
}
