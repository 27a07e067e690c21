//! Finds skills, commands and agents: Markdown files, in Reins' folders and other agents'.
//!
//! Nothing is cached, so a file that was just saved is found by the next search.

mod agents;
mod arguments;
mod front_matter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use agents::AgentProfile;

use self::front_matter::FrontMatter;
use crate::config::Home;
use crate::protocol::{MAX_PROMPT_BYTES, SlashCommand};
use crate::text;
use crate::workspace::{Bounds, Workspace};

const MAX_FILES: usize = 2_000;
const MAX_FILE_BYTES: usize = 500_000;
/// Bounds the search below each root folder, which also ends a symlink loop.
const MAX_DEPTH: usize = 3;
const MAX_DESCRIPTION_COLUMNS: usize = 1_024;
/// The budget of one list in the system prompt. Descriptions are shortened to fit.
const INDEX_BYTES: usize = 12_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DefinitionKind {
    Command,
    Skill,
    Agent,
}

/// For each kind: its folder in Reins, and other agents' folders in a project and at home.
#[rustfmt::skip]
const SEARCH_FOLDERS: [(DefinitionKind, &str, &[&str], &[&str]); 3] = [
    (DefinitionKind::Command, "commands",
        &[".claude/commands", ".opencode/commands", ".opencode/command", ".pi/prompts"],
        &[".claude/commands", ".codex/prompts", ".config/opencode/commands", ".config/opencode/command", ".pi/agent/prompts"]),
    (DefinitionKind::Skill, "skills",
        &[".agents/skills", ".claude/skills", ".codex/skills", ".opencode/skills", ".opencode/skill", ".pi/skills"],
        &[".agents/skills", ".claude/skills", ".codex/skills", ".config/opencode/skills", ".config/opencode/skill", ".pi/agent/skills"]),
    (DefinitionKind::Agent, "agents",
        &[".claude/agents", ".opencode/agents", ".opencode/agent"],
        &[".claude/agents", ".config/opencode/agents", ".config/opencode/agent"]),
];

pub struct Definition {
    pub kind: DefinitionKind,
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    pub is_from_project: bool,
    front_matter: FrontMatter,
    body: String,
}

#[derive(Default)]
pub struct Library {
    /// The first definition of a name wins: the project's before the user's.
    definitions: BTreeMap<(DefinitionKind, String), Definition>,
    pub warnings: Vec<String>,
    files_seen: usize,
}

struct SearchRoot<'a> {
    kind: DefinitionKind,
    folder: PathBuf,
    /// `None` for one of the user's folders.
    project: Option<&'a Workspace>,
}

impl Library {
    /// Searches all the folders. Blocks.
    pub fn find(workspace: &Workspace, home: &Home) -> Self {
        let mut library = Self::default();
        let top = workspace.project();
        for (kind, own, in_project, at_home) in SEARCH_FOLDERS {
            let users = std::env::home_dir().into_iter();
            let users = users.flat_map(|home| at_home.iter().map(move |it| home.join(it)));
            let users: Vec<_> = [home.instructions().join(own)].into_iter().chain(users).collect();
            let projects =
                workspace.root().ancestors().take_while(|it| it.starts_with(top)).flat_map(
                    |folder| {
                        let others = in_project.iter().map(|it| folder.join(it));
                        [folder.join(".reins").join(own)].into_iter().chain(others)
                    },
                );
            let projects =
                projects.filter(|it| !users.contains(it)).map(|it| (it, Some(workspace)));
            for (folder, project) in projects.chain(users.iter().map(|it| (it.clone(), None))) {
                library.search(&SearchRoot { kind, folder: folder.clone(), project }, &folder, 0);
            }
        }
        if library.files_seen > MAX_FILES {
            let warning =
                format!("Only {MAX_FILES} files of skills, commands and agents are read.");
            library.warnings.push(warning);
        }
        library
    }

    fn search(&mut self, root: &SearchRoot<'_>, folder: &Path, depth: usize) {
        let skill = folder.join("SKILL.md");
        if root.kind == DefinitionKind::Skill && depth > 0 && skill.exists() {
            return self.add_file(root, &skill);
        }
        let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_FILES + 1);
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|it| {
            it.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
        });
        paths.sort();
        for path in paths {
            self.files_seen += 1;
            if self.files_seen > MAX_FILES {
                return;
            } else if path.is_dir() && depth < MAX_DEPTH {
                self.search(root, &path, depth + 1);
            } else if root.kind != DefinitionKind::Skill
                && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
            {
                self.add_file(root, &path);
            }
        }
    }

    fn add_file(&mut self, root: &SearchRoot<'_>, path: &Path) {
        match Definition::read(root, path) {
            Ok(definition) => {
                self.definitions
                    .entry((definition.kind, definition.name.clone()))
                    .or_insert(definition);
            }
            Err(why) => {
                let name = root.project.map_or(path.display().to_string(), |it| it.name(path));
                self.warnings.push(format!("{name} is left out, because {why}."))
            }
        }
    }

    pub fn all(&self, kind: DefinitionKind) -> impl Iterator<Item = &Definition> {
        self.definitions.values().filter(move |definition| definition.kind == kind)
    }

    pub fn get(&self, kind: DefinitionKind, name: &str) -> Option<&Definition> {
        self.definitions.get(&(kind, name.to_owned()))
    }

    /// Everything that can be typed after a slash.
    pub fn offers(&self) -> Vec<SlashCommand> {
        let offer = |definition: &Definition| SlashCommand {
            name: definition.name.clone(),
            description: text::fit_whole(&definition.description, 200),
            ..SlashCommand::default()
        };
        let reachable = |definition: &&Definition| {
            self.command(&definition.name).is_some_and(|it| it.kind == definition.kind)
        };
        self.definitions.values().filter(reachable).map(offer).collect()
    }

    fn command(&self, name: &str) -> Option<&Definition> {
        [DefinitionKind::Command, DefinitionKind::Skill, DefinitionKind::Agent]
            .into_iter()
            .find_map(|kind| self.get(kind, name))
    }

    pub fn expand(&self, message: &str) -> Option<(&Definition, String)> {
        let message = message.strip_prefix('/')?;
        let (name, words) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
        let definition = self.command(name)?;
        let expansion = match definition.kind {
            DefinitionKind::Command => arguments::substitute(&definition.body, words.trim()),
            // Only `$ARGUMENTS` is substituted: other dollars belong to the scripts in the skill.
            DefinitionKind::Skill => {
                let max_count = MAX_PROMPT_BYTES / words.len().max(1);
                let filled = definition.body.replacen("$ARGUMENTS", words.trim(), max_count);
                let folder = definition.path.parent().unwrap_or(&definition.path).display();
                format!("{filled}\n\nThis skill's other files are in {folder}.")
            }
            DefinitionKind::Agent => format!("Hand this to the agent {name:?}, with spawn_agent."),
        };
        Some((definition, expansion))
    }

    /// The definitions of this kind that the model may choose by itself.
    pub fn for_model(&self, kind: DefinitionKind) -> Vec<&Definition> {
        self.all(kind)
            .filter(|definition| !definition.front_matter.is_set("disable-model-invocation"))
            .collect()
    }
}

impl Definition {
    fn read(root: &SearchRoot<'_>, path: &Path) -> Result<Self, String> {
        let bytes = match root.project {
            Some(workspace) => workspace.load_guidance(path),
            None => {
                Bounds::default().load(&crate::workspace::real(path)).map_err(|it| it.to_string())
            }
        };
        let bytes = bytes?.ok_or("it is a broken link")?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("it is over {}", text::size(MAX_FILE_BYTES as u64)));
        }
        let source = text::unix_newlines(&text::decode_lossy(&bytes));
        let (front_matter, body) = FrontMatter::split(&source)?;
        let place = path.strip_prefix(&root.folder).unwrap_or(path).with_extension("");
        let parts: Vec<_> = place.iter().map(|part| part.to_string_lossy()).collect();
        let name = match (root.kind, &parts[..]) {
            (DefinitionKind::Command, _) => parts.join(":"),
            (DefinitionKind::Skill, [.., own, _]) | (DefinitionKind::Agent, [.., own]) => {
                front_matter.text("name").unwrap_or(own.to_string())
            }
            (DefinitionKind::Skill | DefinitionKind::Agent, _) => String::new(),
        };
        let first_line = || {
            body.trim().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_owned()
        };
        let description = front_matter.text("description").unwrap_or_else(first_line);
        Ok(Self {
            kind: root.kind,
            name: text::fit(&name.split_whitespace().collect::<Vec<_>>().join("-"), 64),
            description: text::fit_whole(&description, MAX_DESCRIPTION_COLUMNS),
            path: path.to_owned(),
            is_from_project: root.project.is_some(),
            body: body.trim().to_owned(),
            front_matter,
        })
    }

    /// Lists definitions for the system prompt, within `INDEX_BYTES`. `label` starts each line.
    pub fn index(definitions: &[&Self], label: impl Fn(&Self) -> String) -> String {
        let labels: Vec<_> = definitions.iter().map(|definition| label(definition)).collect();
        let room = INDEX_BYTES.saturating_sub(labels.iter().map(String::len).sum());
        let room = room / definitions.len().max(1);
        let line = |(label, definition): (&String, &&Self)| {
            format!("\n- {label}: {}", text::head(&definition.description, room))
        };
        text::clip(&labels.iter().zip(definitions).map(line).collect::<String>(), 2 * INDEX_BYTES)
    }
}
