//! What the mock MCP server offers beside tools: resources, prompts, and requests for input.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{Value, json, picture};

/// The result of a request for resources or prompts, or its error.
pub fn answer(method: &str, asked: &Value) -> Option<Result<Value, Value>> {
    let uri = asked["uri"].as_str().unwrap_or_default();
    Some(Ok(match method {
        "resources/list" if asked["cursor"].is_null() => {
            let guide =
                json!({"uri": "wiki://guide", "name": "Guide", "description": "How to begin"});
            json!({"resources": [guide], "nextCursor": "more"})
        }
        "resources/list" => json!({"resources": [{"uri": "wiki://logo.png", "name": "Logo"}]}),
        "resources/templates/list" => {
            json!({"resourceTemplates": [{"uriTemplate": "wiki://pages/{id}", "name": "Page"}]})
        }
        "resources/read" if uri == "wiki://logo.png" => {
            let blob = BASE64_STANDARD.encode(picture(8, 6, image::ImageFormat::Png));
            json!({"contents": [{"uri": uri, "mimeType": "image/png", "blob": blob}]})
        }
        "resources/read" if uri == "wiki://guide" || uri.starts_with("wiki://pages/") => {
            json!({"contents": [{"uri": uri, "text": format!("The text of <{uri}>")}]})
        }
        "resources/read" => return Some(Err(json!({"code": -32002, "message": "no such page"}))),
        "prompts/list" => {
            let issue = json!({"name": "issue", "description": "Its number", "required": true});
            let arguments = json!([issue, {"name": "note"}]);
            json!({"prompts": [{"name": "fix bug", "description": "Fix one", "arguments": arguments}]})
        }
        "prompts/get" => {
            let text = format!("Fix {}, as in @private.txt", asked["arguments"]);
            json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
        }
        _ => return None,
    }))
}
