//! The two tools by which a model reaches those of MCP servers that are not in its list.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindTools {
    /// A server's or a tool's name, or words for what it does
    pub query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerCall {
    pub name: String,
    /// A JSON object
    // As text, since Gemini takes no object whose properties are unknown.
    #[serde(default, deserialize_with = "object_or_its_text")]
    #[schemars(with = "Option<String>")]
    pub arguments: Map<String, Value>,
}

fn object_or_its_text<'de, D: serde::Deserializer<'de>>(
    source: D,
) -> Result<Map<String, Value>, D::Error> {
    let object = match Value::deserialize(source)? {
        Value::Null => Ok(Map::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    };
    object.map_err(serde::de::Error::custom)
}

/// These two are there only where MCP servers are.
pub const GATEWAY: [&str; 2] = ["find_tools", "use_tool"];
