//! JSON Schemas in the small subset that every provider accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

const UNLISTED: &str = "x-unlisted";

/// Marks an argument that works, and costs no tokens: models that use it know it from other agents.
pub fn unlisted(schema: &mut Schema) {
    schema.insert(UNLISTED.to_owned(), true.into());
}

/// The part of a schema that the model is shown.
pub fn listed(mut schema: Value) -> Value {
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|_, property| property.get(UNLISTED).is_none());
    }
    schema
}

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Drops what costs tokens and tells the model nothing. Optional means absent, not `null`.
fn simplify(schema: &mut Schema) {
    for key in ["title", "format", "default", "minimum", "additionalProperties"] {
        schema.remove(key);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(first) = types.first()
    {
        schema.insert("type".to_owned(), first.clone());
    }
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
}

/// Such as `{path: string, limit?: integer}`.
pub fn signature(schema: &Value) -> String {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let optional = if required.iter().any(|required| required == name) { "" } else { "?" };
        format!("{name}{optional}: {}", field["type"].as_str().unwrap_or("any"))
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
}
