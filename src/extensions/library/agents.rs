//! What an agent's Markdown file says of its brief, model and tools.

use serde_json::Value;

use super::Text;
use crate::protocol::Toolset;

/// Other agents' names for our tools, in lower case.
const ALIASES: [(&str, &[&str]); 9] = [
    ("bash", &["bash", "job"]),
    ("edit", &["edit", "apply_patch"]),
    ("multiedit", &["edit", "apply_patch"]),
    ("patch", &["apply_patch"]),
    ("ls", &["read"]),
    ("list", &["read"]),
    ("find", &["glob"]),
    ("webfetch", &["fetch"]),
    ("askuserquestion", &["ask_user"]),
];
const WRITERS: [&str; 4] = ["write", "edit", "apply_patch", "bash"];

#[derive(Default)]
pub struct Profile {
    pub brief: String,
    /// As the file has it, which may be another agent's short name for one.
    pub model: Option<String>,
    pub tools: Toolset,
    pub only_reads: bool,
}

impl Text {
    pub fn profile(&self) -> Profile {
        let tools = match self.head.get("tools") {
            // OpenCode switches tools off, one by one.
            Some(Value::Object(switches)) => {
                let off = switches.iter().filter(|(_, on)| *on == false).map(|(name, _)| &**name);
                Toolset { only: None, without: off.flat_map(ours).collect() }
            }
            listed => Toolset { only: listed.and_then(names), without: Vec::new() },
        };
        let barred = self.head.get("disallowedTools").and_then(names).unwrap_or_default();
        let tools = Toolset { without: [tools.without, barred].concat(), ..tools };
        let has_servers = tools.only.iter().flatten().any(|name| name.contains("__"));
        let writes = WRITERS.iter().any(|name| tools.has(name));
        Profile {
            brief: self.body.clone(),
            model: self.head.text("model").filter(|name| name != "inherit"),
            only_reads: self.head.is_set("read_only") || !writes && !has_servers,
            tools,
        }
    }
}

fn names(listed: &Value) -> Option<Vec<String>> {
    match listed {
        Value::String(text) => Some(text.split(',').flat_map(ours).collect()),
        Value::Array(items) => {
            Some(items.iter().filter_map(Value::as_str).flat_map(ours).collect())
        }
        _ => None,
    }
}

/// A form that we cannot hold an agent to, such as `Bash(git:*)`, names none of our tools.
fn ours(name: &str) -> Vec<String> {
    let name = name.trim().trim_matches(['[', ']', '"', '\'']);
    let lower = name.to_lowercase();
    match (name.strip_prefix("mcp__"), ALIASES.iter().find(|(alias, _)| *alias == lower)) {
        (Some(tool), _) if tool.contains("__") => vec![tool.to_owned()],
        (Some(server), _) => vec![format!("{server}__*")],
        (None, Some((_, tools))) => tools.iter().map(|tool| (*tool).to_owned()).collect(),
        (None, None) => vec![if name.contains("__") { name.to_owned() } else { lower }],
    }
}
