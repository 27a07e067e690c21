//! `apply_patch` as a free-form tool. Outside this wire, its call has JSON arguments like any other.

use serde_json::{Value, json};

use crate::protocol::{ToolCall, ToolSpec};
use crate::provider::wire;

pub const TOOL: &str = "apply_patch";
/// What stands before and after the escaped text in the call's arguments.
pub const OPENING: &str = r#"{"patch":""#;
const CLOSING: &str = r#""}"#;

/// The patches that `tools/edit/patch` parses, in Lark's notation.
const GRAMMAR: &str = r#"start: "*** Begin Patch\n" (add | delete | update)+ "*** End Patch" "\n"?
add: "*** Add File: " PATH NEW_LINE*
delete: "*** Delete File: " PATH
update: "*** Update File: " PATH ("*** Move to: " PATH)? (ANCHOR | HUNK_LINE)* "*** End of File\n"?
PATH: /[^\n]+\n/
NEW_LINE: /\+[^\n]*\n/
ANCHOR: /@@[^\n]*\n/
HUNK_LINE: /[-+ ][^\n]*\n/
"#;

pub fn definition(tool: &ToolSpec) -> Value {
    json!({
        "type": "custom",
        "name": TOOL,
        "description": format!("Takes the patch as plain text, not JSON. {}", tool.description),
        "format": {"type": "grammar", "syntax": "lark", "definition": GRAMMAR},
    })
}

/// A piece of the text, as it stands inside the arguments.
pub fn escape(piece: &str) -> String {
    let quoted = Value::from(piece).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The arguments of a call with this text. Those of a call that was cut short stay unclosed.
pub fn arguments(text: &str, is_whole: bool) -> String {
    format!("{OPENING}{}{}", escape(text), if is_whole { CLOSING } else { "" })
}

pub fn text(call: &ToolCall) -> String {
    let arguments = wire::arguments(&call.clone().into_normal());
    arguments.get("patch").and_then(Value::as_str).unwrap_or_default().to_owned()
}
