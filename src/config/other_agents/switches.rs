//! The settings with which another agent turns hooks, servers and instructions off, also those of its other files.

use serde_json::{Map, Value};

use super::OtherAgent::{self, Claude, Codex, Gemini};
use super::{ImportedHook, fields, strings};

/// Where each agent has the switch for all its hooks, and the value that means off.
const ALL_HOOKS: [(OtherAgent, &str, bool); 5] = [
    (Claude, "/disableAllHooks", true),
    (Codex, "/features/hooks", false),
    (Codex, "/features/codex_hooks", false),
    (Gemini, "/hooksConfig/enabled", false),
    (Gemini, "/hooks/enabled", false),
];

/// What one file turns off. That needs trust like the rest, or an agent could write its guards away.
#[derive(Debug, Clone)]
pub struct Switches {
    agent: OtherAgent,
    has_no_hooks: bool,
    /// Each by its [`ImportedHook::id`].
    hooks: Vec<String>,
    /// The servers of `.mcp.json` that the user has turned down in Claude Code.
    pub servers: Vec<String>,
    /// Globs for the absolute paths of instruction files.
    pub instructions: Vec<String>,
}

impl Switches {
    pub fn of(agent: OtherAgent, settings: &Value) -> Self {
        let is_off = |(owner, place, off): &(OtherAgent, &str, bool)| {
            *owner == agent && settings.pointer(place).is_some_and(|it| it == off)
        };
        let by_name = ["hooksConfig", "hooks"].map(|key| &settings[key]["disabled"]);
        let by_place = fields(&settings["hooks"]["state"]).filter(|(_, it)| it["enabled"] == false);
        let hooks = by_place.map(|(id, _)| id.trim_start_matches("file:"));
        Self {
            agent,
            has_no_hooks: ALL_HOOKS.iter().any(is_off),
            hooks: hooks.chain(by_name.into_iter().flat_map(strings)).map(str::to_owned).collect(),
            servers: strings(&settings["disabledMcpjsonServers"]).map(str::to_owned).collect(),
            instructions: strings(&settings["claudeMdExcludes"]).map(str::to_owned).collect(),
        }
    }

    pub fn turns_off(&self, hook: &ImportedHook) -> bool {
        hook.agent == self.agent && (self.has_no_hooks || self.hooks.contains(&hook.id))
    }

    /// What the user reads and trusts. Empty if nothing is turned off.
    pub fn shown(&self) -> Map<String, Value> {
        let lists = [
            ("turns off the hooks", &self.hooks),
            ("turns off the servers", &self.servers),
            ("leaves out the instructions", &self.instructions),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let all = self.has_no_hooks.then(|| ("turns off all hooks".to_owned(), true.into()));
        lists.map(|(what, names)| (what.to_owned(), names.clone().into())).chain(all).collect()
    }
}
