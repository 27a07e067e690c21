//! Patterns of tools' names, as rules, hooks and agents' files have them.

use serde::{Deserialize, Serialize};

/// Other agents' names for our tools, in lower case. Whoever names one way to edit means the other too.
const ALIASES: [(&str, &[&str]); 11] = [
    ("bash", &["bash", "job"]),
    ("edit", &["edit", "apply_patch"]),
    ("multiedit", &["edit", "apply_patch"]),
    ("patch", &["apply_patch"]),
    ("ls", &["read"]),
    ("list", &["read"]),
    ("find", &["glob"]),
    ("webfetch", &["fetch"]),
    ("websearch", &["web_search"]),
    ("todowrite", &["todo"]),
    ("askuserquestion", &["ask_user"]),
];

/// Limits which of its role's tools a user-defined agent has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toolset {
    pub only: Option<Vec<String>>,
    pub without: Vec<String>,
}

impl Toolset {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    pub fn has(&self, tool: &str) -> bool {
        let is_among = |patterns: &Vec<String>| patterns.iter().any(|it| names_tool(it, tool));
        self.only.as_ref().is_none_or(is_among) && !is_among(&self.without)
    }
}

/// Whether `pattern` matches `tool`. A pattern is a name, or a prefix followed by `*`. It may spell
/// an MCP tool's name as its server does.
pub fn names_tool(pattern: &str, tool: &str) -> bool {
    let plain = |name: &str| plain_name(name).trim_start_matches('_').to_owned();
    let tool = tool.trim_start_matches('_');
    match pattern.strip_suffix('*') {
        Some(start) => tool.starts_with(&plain(start)),
        None => tool == plain(pattern),
    }
}

/// Replaces the characters that some provider refuses in a tool's name.
pub fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Our patterns for a tool's name in another agent's settings. A form that we cannot enforce, such
/// as `Bash(git:*)`, matches none of our tools.
pub fn our_names(name: &str) -> Vec<String> {
    let name = name.trim().trim_matches(['[', ']', '"', '\'']);
    let lower = name.to_lowercase();
    match (name.strip_prefix("mcp__"), ALIASES.iter().find(|(alias, _)| *alias == lower)) {
        (Some(tool), _) if tool.contains("__") => vec![tool.replace(".*", "*")],
        (Some(server), _) => vec![format!("{server}__*")],
        (None, Some((_, tools))) => tools.iter().map(|tool| (*tool).to_owned()).collect(),
        (None, None) => vec![if name.contains("__") { name.to_owned() } else { lower }],
    }
}
