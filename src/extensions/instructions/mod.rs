//! Finds and reads instruction files, the user's and the project's, with what they import.
//!
//! No file of the project brings in a secret, or a file from outside the project.

mod markdown;
mod rules;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::search::{Origin, Search};
use crate::config::other_agents::{OtherAgent, PassedOver};
use crate::config::{Config, Home};
use crate::protocol::ObjectId;
use crate::workspace::Workspace;

const OVERRIDE: &str = "AGENTS.override.md";
const SHARED: &str = "AGENTS.md";
const RULES: &str = ".claude/rules";
const LOCAL: &str = "CLAUDE.local.md";
/// The files of a folder that come after its `AGENTS.md`, and before its rules and its local file.
const OTHERS: [&str; 4] = [".claude/AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"];
const MANAGED: [&str; 2] =
    ["/etc/claude-code/CLAUDE.md", "/Library/Application Support/ClaudeCode/CLAUDE.md"];

pub struct Instructions {
    pub path: String,
    pub content: ObjectId,
    pub text: String,
    /// What kept some or all of the file from the model.
    pub warning: Option<String>,
}

/// Which instructions to look for. Its paths are in the workspace that is searched.
#[derive(Default)]
pub struct Scope {
    /// True for those that apply from the start, too.
    pub has_top: bool,
    /// The files and folders that the agent has just worked on.
    pub touched: Vec<PathBuf>,
    /// The files that the model has been given, with their content. They stay in scope.
    pub known: BTreeMap<String, ObjectId>,
}

#[derive(Default)]
pub struct Found {
    /// What the model has not been given yet, or has been given in another version.
    pub new: Vec<Instructions>,
    /// The known files that no longer apply. Complete only if the scope `has_top`.
    pub gone: Vec<String>,
    /// The rules that wait for a file, each with its globs.
    pub waiting: Vec<(String, String)>,
    pub passed_over: Vec<PassedOver>,
}

/// Blocks.
pub fn find(workspace: &Workspace, home: &Home, config: &Config, scope: &Scope) -> Found {
    let mut search = Search::new(workspace, scope, &config.imported.excluded_instructions);
    let (root, imports) = (workspace.root(), config.imports());
    let folder_of = |agent| home.other_agents().of(agent).filter(|_| imports);
    if scope.has_top {
        let others = [
            (OtherAgent::Claude, &["CLAUDE.md"][..]),
            (OtherAgent::Codex, &[OVERRIDE, SHARED]),
            (OtherAgent::Gemini, &["GEMINI.md"]),
            (OtherAgent::OpenCode, &[SHARED]),
            (OtherAgent::Pi, &[SHARED, "CLAUDE.md"]),
        ];
        MANAGED
            .iter()
            .filter(|_| imports)
            .for_each(|it| search.add_file(it.as_ref(), Origin::User));
        for (agent, names) in others {
            folder_of(agent).inspect(|folder| search.add_first(folder, names, Origin::User));
        }
        search.add_first(home.instructions(), &[SHARED, "CLAUDE.md"], Origin::User);
    }
    if let Some(folder) = folder_of(OtherAgent::Claude) {
        search.add_rules(&folder.join("rules"), root, Origin::User, scope.has_top);
    }
    let top: Vec<_> =
        root.ancestors().take_while(|it| it.starts_with(workspace.project())).collect();
    for folder in top.into_iter().rev() {
        if scope.has_top {
            search.add_folder(folder);
            search.add_named(folder, &config.imported.instruction_names);
            search.add_listed(folder);
        } else {
            search.add_rules(&folder.join(RULES), folder, Origin::Project, false);
        }
    }
    let known = scope.known.keys().filter(|_| scope.has_top).filter_map(|it| folder_with(it));
    let places = scope.touched.iter().cloned().chain(known.map(|folder| root.join(folder)));
    let places: Vec<_> = places.collect();
    let is_nested = |folder: &&Path| folder.parent().is_some_and(|it| it.starts_with(root));
    let nested = places.iter().flat_map(|path| path.ancestors().take_while(is_nested));
    for folder in BTreeSet::from_iter(nested) {
        // A dependency's instructions are not the user's.
        if has_instructions(folder) && workspace.lists(folder) {
            search.add_folder(folder);
        }
    }
    search.finish()
}

/// Whether `folder` has an instruction file or rules, for any agent.
pub fn has_instructions(folder: &Path) -> bool {
    names().chain([RULES]).any(|name| folder.join(name).exists())
}

fn names() -> impl Iterator<Item = &'static str> {
    OTHERS.into_iter().chain([OVERRIDE, SHARED, LOCAL])
}

/// The folder whose instructions the file at `path` is among, unless it is only imported.
fn folder_with(path: &str) -> Option<&str> {
    let by_name = || names().find_map(|name| path.strip_suffix(name)?.strip_suffix('/'));
    path.rsplit_once("/.claude/").map(|(folder, _)| folder).or_else(by_name)
}
