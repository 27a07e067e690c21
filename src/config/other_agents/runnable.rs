//! Finds what other agents' settings would run: their hooks and MCP servers.
//!
//! Only that part of a file is trusted, since those agents rewrite the rest all day.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::OtherAgent::{self, Claude, Codex, Gemini, OpenCode};
use super::switches::Switches;
use super::{InstructionNames, fields, hooks, json, servers, toml};
use crate::config::{Home, Hook, ServerConfig, SessionWorktree, read_regular};
use crate::policy::secrets;
use crate::text;

/// Claude Code keeps its history of projects in the same file as the user's servers.
const MAX_FILE_BYTES: u64 = 50_000_000;
const HOOKS: &str = "hooks";

/// Each agent's settings files, in its folder in a project and in the user's.
const FILES: [(OtherAgent, &[&str]); 4] = [
    (OpenCode, &["opencode.json", "opencode.jsonc"]),
    (Gemini, &["settings.json"]),
    (Codex, &["config.toml", "hooks.json"]),
    (Claude, &["settings.json", "settings.local.json"]),
];

/// Something that was found and is not used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PassedOver {
    pub subject: String,
    /// A clause to follow "because".
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    /// The user, for this workspace alone.
    UserHere,
    Project,
}

/// The hooks and servers of one settings file.
#[derive(Debug, Clone)]
pub struct Runnable {
    pub path: PathBuf,
    /// The path as the user would write it.
    pub name: String,
    pub owner: Owner,
    pub switches: Switches,
    agent: OtherAgent,
    part: Value,
}

/// What a [`Runnable`] comes to in Reins' terms.
#[derive(Default)]
pub struct Converted {
    pub hooks: Vec<Hook>,
    pub servers: BTreeMap<String, ServerConfig>,
    pub passed_over: Vec<PassedOver>,
    /// What is left out and would be missed, as a guard or a server is.
    pub warnings: Vec<String>,
}

impl Converted {
    pub fn add_server(&mut self, name: &str, file: &str, server: Result<ServerConfig, String>) {
        match server {
            Ok(server) => {
                self.servers
                    .insert(name.into(), ServerConfig { file: Some(file.into()), ..server });
            }
            Err(why) => self
                .warnings
                .push(format!("The server {name} in {file} is left out, because {why}.")),
        }
    }
}

#[derive(Default)]
pub struct Found {
    /// The user's files come first, and a later file's server replaces an earlier one.
    pub files: Vec<Runnable>,
    pub unreadable: Vec<PassedOver>,
    pub instruction_names: InstructionNames,
}

pub fn find(home: &Home, workspace: &Path) -> Found {
    let mut found = Found::default();
    let mut seen = Vec::new();
    let users = FILES.iter().filter_map(|&(agent, names)| {
        Some((agent, home.other_agents().of(agent)?.to_owned(), names, Owner::User))
    });
    let projects = FILES.iter().flat_map(|&(agent, names)| {
        let top = (agent == OpenCode).then(|| workspace.to_owned());
        let folders = top.into_iter().chain([workspace.join(agent.project_folder())]);
        folders.map(move |folder| (agent, folder, names, Owner::Project))
    });
    let state = home.other_agents().claude_state();
    let state = state.and_then(|path| Some((path, found.read(path, workspace)?)));
    if let Some((path, state)) = &state {
        found.add(path, workspace, Claude, Owner::User, state);
    }
    for (agent, folder, names, owner) in users.chain(projects) {
        for path in names.iter().map(|name| folder.join(name)) {
            // In the home folder, the project's files are the user's.
            if !seen.contains(&path)
                && let Some(settings) = found.read(&path, workspace)
            {
                found.add(&path, workspace, agent, owner, &settings);
                seen.push(path);
            }
        }
    }
    if let Some((path, state)) = &state {
        let origin = SessionWorktree::origin_of(home, workspace);
        let top = origin.ancestors().position(|folder| folder.join(".git").exists());
        let mut folders = origin.ancestors().take(top.unwrap_or(0) + 1);
        if let Some(entry) = folders.find_map(|it| state["projects"].get(it.to_str()?)) {
            found.add(path, workspace, Claude, Owner::UserHere, entry);
        }
    }
    found
}

impl Found {
    fn read(&mut self, path: &Path, workspace: &Path) -> Option<Value> {
        let parse = |bytes: Vec<u8>| {
            let source = text::unix_newlines(&text::decode_lossy(&bytes));
            if path.extension().is_some_and(|end| end == "toml") {
                toml(&source)
            } else {
                json(&source)
            }
        };
        let parsed = match read_regular(path, MAX_FILE_BYTES) {
            Err(e)
                if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
            {
                return None;
            }
            read => read.map_err(|error| error.to_string()).and_then(parse),
        };
        let passed_over = |why| PassedOver {
            subject: short_name(path, workspace),
            why: format!("it cannot be read: {why}"),
        };
        parsed.map_err(|why| self.unreadable.push(passed_over(why))).ok()
    }

    fn add(&mut self, path: &Path, workspace: &Path, agent: OtherAgent, owner: Owner, all: &Value) {
        self.instruction_names.add(all);
        // Codex keeps its own record of trust among the events.
        let is_event = |(name, list): &(&String, &Value)| {
            *name != "disabled" && list.as_array().is_some_and(|it| !it.is_empty())
        };
        let owned = |(key, value): (&String, &Value)| (key.clone(), value.clone());
        let switches = Switches::of(agent, all);
        let tables: [(_, Map<_, _>); 2] = [
            (HOOKS, fields(&all[HOOKS]).filter(is_event).map(owned).collect()),
            (servers::key(agent), fields(&all[servers::key(agent)]).map(owned).collect()),
        ];
        let tables = tables.into_iter().filter(|(_, table)| !table.is_empty());
        let tables = tables.map(|(key, table)| (key.to_owned(), table.into()));
        let part: Map<_, _> = tables.chain(switches.shown()).collect();
        if !part.is_empty() {
            let here = if owner == Owner::UserHere { " (for this folder)" } else { "" };
            let name = short_name(path, workspace) + here;
            let (path, part) = (path.into(), part.into());
            self.files.push(Runnable { path, name, owner, switches, agent, part });
        }
    }
}

impl Runnable {
    /// What the user reads and trusts. The keys in their own files are not put on the screen.
    pub fn text(&self) -> String {
        let mut part = self.part.clone();
        if self.owner != Owner::Project {
            hide_values(&mut part);
        }
        format!("{part:#}")
    }

    /// The folder in which the scripts of this file's hooks are usually kept, if there is one.
    pub fn scripts(&self) -> Option<PathBuf> {
        self.part.get(HOOKS).map(|_| self.path.with_file_name("hooks")).filter(|it| it.is_dir())
    }

    pub fn convert(&self, workspace: &Path) -> Converted {
        let mut converted = Converted::default();
        let (file, is_from_project) = (&self.name, self.owner == Owner::Project);
        for (event, hook) in hooks::convert(self.agent, &self.part[HOOKS], &self.path, file) {
            match hook {
                Ok(hook) => converted.hooks.push(hook),
                Err(why) if hooks::GUARDS.contains(&&*event) => converted
                    .warnings
                    .push(format!("A {event} hook in {file} is left out, because {why}.")),
                Err(why) => converted
                    .passed_over
                    .push(PassedOver { subject: format!("a {event} hook in {file}"), why }),
            }
        }
        for (name, entry) in fields(&self.part[servers::key(self.agent)]) {
            let server = servers::convert(self.agent, entry, workspace);
            converted.add_server(
                name,
                file,
                server.map(|it| ServerConfig { is_from_project, ..it }),
            );
        }
        converted
    }
}

fn hide_values(settings: &mut Value) {
    for (key, value) in settings.as_object_mut().into_iter().flatten() {
        let holds_keys =
            ["env", "environment", "headers", "http_headers", "oauth"].contains(&&**key);
        match value {
            // A server may have one of those names itself.
            Value::Object(all)
                if holds_keys && !all.contains_key("command") && !all.contains_key("url") =>
            {
                all.values_mut().for_each(|value| *value = "…".into())
            }
            Value::Array(words) => words.iter_mut().for_each(hide_tokens),
            Value::String(_) => hide_tokens(value),
            _ => hide_values(value),
        }
    }
}

/// Hides what looks like a token in an argument or an address.
fn hide_tokens(value: &mut Value) {
    let Value::String(words) = value else { return hide_values(value) };
    let pieces = words.split(['?', '&', ' ']).map(|it| it.split_once('=').unwrap_or(("", it)));
    let tokens = pieces.flat_map(|(name, value)| secrets::secret_values(name, value));
    *words = tokens.fold(words.clone(), |words, token| words.replace(token, "…"));
}

/// `path` from the workspace, or else from `~`.
pub fn short_name(path: &Path, workspace: &Path) -> String {
    let in_home = || Some(Path::new("~").join(path.strip_prefix(std::env::home_dir()?).ok()?));
    let inside = path.strip_prefix(workspace).ok().map(PathBuf::from);
    inside.or_else(in_home).unwrap_or_else(|| path.into()).display().to_string()
}
