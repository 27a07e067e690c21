//! The system prompt, and the `AGENTS.md` files that join it.
//!
//! The prompt never changes once it is sent. A file that is found or edited later arrives as a
//! message, so that providers can go on caching the prefix.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::agent::Agent;
use super::blocking;
use crate::protocol::{ObjectId, Problem, Record, Topic};
use crate::text;
use crate::workspace::{self, Bounds, Store, Workspace};

const SYSTEM_PROMPT: &str = include_str!("system_prompt.md");
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const LONGEST: usize = 64_000;

struct Instructions {
    path: String,
    content: ObjectId,
    text: String,
    /// What kept some or all of the file from the model.
    fault: Option<String>,
}

impl Agent {
    /// The user's instructions, then the project's, from the top of its repository down.
    pub async fn give_instructions(&mut self) -> Result<(), Problem> {
        self.take_up_tools();
        let workspace = &self.site.workspace;
        let top = workspace.project();
        let project = workspace.root().ancestors().take_while(|folder| folder.starts_with(top));
        let mut folders: Vec<PathBuf> = project.map(PathBuf::from).collect();
        folders.push(self.session.setup.home.instructions().to_owned());
        folders.reverse();
        let found = self.find_unknown(folders).await?;
        if !self.state(|state| state.messages.is_empty()) {
            return self.brief_on(found);
        }
        let root = workspace.seen_root().display();
        let system = std::env::consts::OS;
        let prompt = SYSTEM_PROMPT
            .lines()
            .filter(|line| self.id.is_main() || !line.contains("propose_plan"));
        let prompt: String = prompt.flat_map(|line| [line, "\n"]).collect();
        let mut text = format!("{prompt}\nThe workspace is {root}, on {system}.");
        if self.has_tool("manual") {
            let index = self.session.setup.manual.index();
            text += &format!("\nAnswer questions about Reins itself from its manual: {index}.");
        }
        let (tools, servers) = self.meet_servers().await;
        text.extend([servers, self.describe_library().await]);
        let mut sources = BTreeMap::new();
        for instructions in found {
            text.extend(["\n\n", &instructions.text]);
            sources.insert(instructions.path, instructions.content);
        }
        self.record(Record::System { text, sources, tools })?;
        self.take_up_tools();
        Ok(())
    }

    pub fn brief_on_pins(&self) -> Result<(), Problem> {
        let told = self.state(|state| state.essentials.pins.len());
        let new: Vec<_> =
            self.session.state(|state| state.pins.iter().skip(told).cloned().collect());
        new.iter().try_for_each(|pin| {
            self.brief(Topic::Pin, format!("The user's standing instruction: {pin}"))
        })
    }

    /// The instructions of the folders between the workspace's root and these paths.
    pub async fn brief_on_folders(&self, paths: Vec<String>) -> Result<(), Problem> {
        let workspace = &self.site.workspace;
        let mut folders = BTreeSet::new();
        for path in paths.iter().filter_map(|raw| workspace.locate(raw).ok()) {
            let nested =
                |folder: &&Path| folder.parent().is_some_and(|p| p.starts_with(workspace.root()));
            let above = path.ancestors().take_while(nested).filter(|folder| folder.is_dir());
            folders.extend(above.map(PathBuf::from));
        }
        if folders.is_empty() {
            return Ok(());
        }
        self.brief_on(self.find_unknown(folders.into_iter().collect()).await?)
    }

    async fn find_unknown(&self, folders: Vec<PathBuf>) -> Result<Vec<Instructions>, Problem> {
        let workspace = self.site.workspace.clone();
        let home = self.session.setup.home.instructions().to_owned();
        let read_all =
            move || folders.iter().filter_map(|folder| read(folder, &workspace, &home)).collect();
        let mut found: Vec<Instructions> = blocking(read_all).await;
        self.state(|state| {
            found.retain(|new| state.instructions.get(&new.path) != Some(&new.content))
        });
        for instructions in &found {
            if let Some(fault) = &instructions.fault {
                self.notify(format!("{}: {fault}.", instructions.path))?;
            }
        }
        Ok(found)
    }

    fn brief_on(&self, found: Vec<Instructions>) -> Result<(), Problem> {
        found.into_iter().try_for_each(|Instructions { path, content, text, .. }| {
            self.brief(Topic::Instructions { path, content }, text)
        })
    }
}

fn read(folder: &Path, workspace: &Workspace, home: &Path) -> Option<Instructions> {
    let is_users = folder == home;
    let file = FILE_NAMES
        .iter()
        .map(|name| folder.join(name))
        .find(|file| file.exists() && !file.is_dir())?;
    // A dependency's instructions are not the user's.
    if !is_users && folder.starts_with(workspace.root()) && !workspace.covers(folder) {
        return None;
    }
    let loaded = if is_users {
        Bounds::default().load(&workspace::real(&file)).map_err(|error| error.to_string())
    } else {
        workspace.load_guidance(&file)
    };
    let (body, fault) = match loaded {
        Ok(bytes) => (text::unix_newlines(&text::decode_lossy(&bytes?)), None),
        Err(why) => {
            ("(It could not be read.)".to_owned(), Some(format!("left out, because {why}")))
        }
    };
    let cut = (body.len() > LONGEST)
        .then(|| format!("the model gets only its first {}", text::size(LONGEST as u64)));
    let path = workspace.name(&file);
    let body = text::clip(body.trim(), LONGEST);
    Some(Instructions {
        content: Store::id_of(body.as_bytes()),
        text: format!("Follow these instructions from {path}:\n\n{body}"),
        fault: fault.or(cut),
        path,
    })
}
