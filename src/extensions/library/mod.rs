//! Finds skills, commands and agents: Markdown files, in Reins' folders and other agents'.
//!
//! Nothing is cached, so a file that was just saved is found by the next search.

mod agents;
mod arguments;

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

pub use agents::AgentProfile;

use self::arguments::Template;
use super::front_matter::FrontMatter;
use crate::config::Home;
use crate::config::other_agents::{OtherAgent, PassedOver};
use crate::protocol::SlashCommand;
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

/// The folder of skills that several agents share.
const SHARED: &str = ".agents";
const SKILL_FOLDER: [&str; 2] = ["${CLAUDE_SKILL_DIR}", "{baseDir}"];
const RUN_COMMANDS: &str = "Reins has not run the commands that are marked with ! above. Run them \
                            first, and read their output in their place.";

/// Where a command is used.
pub struct Place<'a> {
    pub workspace: &'a Path,
    pub session: &'a str,
}

pub struct Definition {
    pub kind: DefinitionKind,
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    pub is_from_project: bool,
    /// The agent that the file was written for, if that is not Reins.
    agent: Option<OtherAgent>,
    front_matter: FrontMatter,
    body: String,
}

#[derive(Default)]
pub struct Library {
    /// The first definition of a name wins: the project's before the user's.
    definitions: BTreeMap<(DefinitionKind, String), Definition>,
    pub warnings: Vec<String>,
    pub passed_over: Vec<PassedOver>,
    files_seen: usize,
}

struct SearchRoot<'a> {
    kind: DefinitionKind,
    folder: PathBuf,
    agent: Option<OtherAgent>,
    /// `None` for one of the user's folders.
    project: Option<&'a Workspace>,
}

impl SearchRoot<'_> {
    fn has_toml(&self) -> bool {
        self.agent == Some(OtherAgent::Gemini) && self.kind == DefinitionKind::Command
    }
}

/// The folders that `agent`, or else Reins, has for each kind.
fn folders(
    agent: Option<OtherAgent>,
    is_shared: bool,
) -> &'static [(DefinitionKind, &'static str)] {
    use DefinitionKind::{Agent, Command, Skill};
    match agent {
        None if is_shared => &[(Skill, "skills")],
        None | Some(OtherAgent::Claude | OtherAgent::Gemini) => {
            &[(Command, "commands"), (Skill, "skills"), (Agent, "agents")]
        }
        Some(OtherAgent::Codex | OtherAgent::Pi) => &[(Command, "prompts"), (Skill, "skills")],
        Some(OtherAgent::OpenCode) => &[
            (Command, "commands"),
            (Command, "command"),
            (Skill, "skills"),
            (Skill, "skill"),
            (Agent, "agents"),
            (Agent, "agent"),
        ],
    }
}

impl Library {
    /// Searches all the folders. Blocks.
    pub fn find(workspace: &Workspace, home: &Home) -> Self {
        let mut library = Self::default();
        let top = workspace.project();
        let others = OtherAgent::ALL
            .into_iter()
            .filter_map(|agent| Some((home.other_agents().of(agent)?.to_owned(), Some(agent))));
        let shared = std::env::home_dir().map(|user| (user.join(SHARED), None));
        let users =
            [(home.instructions().to_owned(), None)].into_iter().chain(shared).chain(others);
        let users: Vec<_> = users.collect();
        let above = workspace.root().ancestors().take_while(|it| it.starts_with(top));
        let projects = above.flat_map(|folder| {
            let others = OtherAgent::ALL.map(|agent| (agent.project_folder(), Some(agent)));
            let all = [(".reins", None), (SHARED, None)].into_iter().chain(others);
            all.map(|(name, agent)| (folder.join(name), agent))
        });
        let projects = projects.filter(|it| !users.contains(it)).map(|it| (it, Some(workspace)));
        let all = projects.chain(users.iter().map(|it| (it.clone(), None)));
        for ((base, agent), project) in all.filter(|((base, _), _)| base.is_dir()) {
            for &(kind, name) in folders(agent, base.ends_with(SHARED)) {
                let folder = base.join(name);
                library.search(
                    &SearchRoot { kind, folder: folder.clone(), agent, project },
                    &folder,
                    0,
                );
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
                && path.extension().is_some_and(|it| {
                    it.eq_ignore_ascii_case(if root.has_toml() { "toml" } else { "md" })
                })
            {
                self.add_file(root, &path);
            }
        }
    }

    fn add_file(&mut self, root: &SearchRoot<'_>, path: &Path) {
        match Definition::read(root, path) {
            Ok(definition) => {
                let subject = path.display().to_string();
                match self.definitions.entry((definition.kind, definition.name.clone())) {
                    Entry::Occupied(first) => {
                        let first = first.get().path.as_path();
                        let first =
                            root.project.map_or(first.display().to_string(), |it| it.name(first));
                        self.passed_over
                            .push(PassedOver { subject, why: format!("{first} has its name") })
                    }
                    Entry::Vacant(place) => {
                        if definition.front_matter.get("hooks").is_some() {
                            let subject = format!("the `hooks` of {}", definition.name);
                            let why = "Reins takes hooks only from settings".into();
                            self.passed_over.push(PassedOver { subject, why })
                        }
                        place.insert(definition);
                    }
                }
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
            usage: text::fit_whole(&definition.usage(), 60),
            ..SlashCommand::default()
        };
        let reachable = |definition: &&Definition| {
            self.command(&definition.name).is_some_and(|it| it.kind == definition.kind)
                && !definition.front_matter.is_off("user-invocable")
        };
        self.definitions.values().filter(reachable).map(offer).collect()
    }

    fn command(&self, name: &str) -> Option<&Definition> {
        [DefinitionKind::Command, DefinitionKind::Skill, DefinitionKind::Agent]
            .into_iter()
            .find_map(|kind| self.get(kind, name))
    }

    pub fn expand(&self, message: &str, place: &Place<'_>) -> Option<(&Definition, String)> {
        let message = message.strip_prefix('/')?;
        let (name, words) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
        // Codex calls a prompt `/prompts:NAME`.
        let definition =
            self.command(name).or_else(|| self.command(name.strip_prefix("prompts:")?))?;
        let folder = definition.path.parent().unwrap_or(&definition.path).to_string_lossy();
        let filled = || definition.fill(words.trim(), &folder, place);
        let expansion = match definition.kind {
            DefinitionKind::Command => filled(),
            DefinitionKind::Skill => {
                format!("{}\n\nThis skill's other files are in {folder}.", filled())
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
        let (front_matter, body) = if root.has_toml() {
            let fields = FrontMatter::of_toml(&source)?;
            let prompt = fields.text("prompt").ok_or("it has no `prompt`")?;
            (fields, prompt)
        } else {
            FrontMatter::split(&source).map(|(fields, body)| (fields, body.to_owned()))?
        };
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
        let description = [description].into_iter().chain(front_matter.text("when_to_use"));
        let description = description.collect::<Vec<_>>().join(" ");
        Ok(Self {
            kind: root.kind,
            name: text::fit(&name.split_whitespace().collect::<Vec<_>>().join("-"), 64),
            description: text::fit_whole(&description, MAX_DESCRIPTION_COLUMNS),
            path: path.to_owned(),
            is_from_project: root.project.is_some(),
            agent: root.agent,
            body: body.trim().to_owned(),
            front_matter,
        })
    }

    /// YAML reads a hint such as `[issue]` as a list.
    fn usage(&self) -> String {
        let words = self.front_matter.list("argument-hint").join(" ");
        let is_list = self.front_matter.get("argument-hint").is_some_and(|it| it.is_array());
        if is_list && !words.is_empty() { format!("[{words}]") } else { words }
    }

    fn fill(&self, typed: &str, folder: &str, place: &Place<'_>) -> String {
        let root = place.workspace.to_string_lossy();
        let variables = [
            (SKILL_FOLDER[0], folder),
            (SKILL_FOLDER[1], folder),
            ("${CLAUDE_PROJECT_DIR}", &root),
            ("${CLAUDE_SESSION_ID}", place.session),
        ];
        let names = self.front_matter.list("arguments");
        let template = Template {
            text: &self.body,
            agent: self.agent,
            is_skill: self.kind == DefinitionKind::Skill,
            names: names.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect(),
            variables: &variables,
        };
        // The model runs them, so that they meet the rules and the sandbox like any other command.
        let starts = [" !`", "\n!`", "```!", "!{"];
        let has_commands =
            self.body.starts_with("!`") || starts.iter().any(|it| self.body.contains(it));
        let filled = template.fill(typed);
        if has_commands { format!("{filled}\n\n{RUN_COMMANDS}") } else { filled }
    }

    /// The placeholder by which a skill names its own folder, if it does.
    pub fn folder_placeholder(&self) -> Option<&'static str> {
        SKILL_FOLDER.into_iter().find(|it| self.body.contains(it))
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
