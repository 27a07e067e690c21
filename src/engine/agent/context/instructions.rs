//! Finds and reads the user's and the project's `AGENTS.md` files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::Home;
use crate::protocol::ObjectId;
use crate::text;
use crate::workspace::{self, Bounds, Store, Workspace};

const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_BYTES: usize = 64_000;

pub struct Instructions {
    pub path: String,
    pub content: ObjectId,
    pub text: String,
    /// What kept some or all of the file from the model.
    pub warning: Option<String>,
}

/// The user's own folder of instructions, then the project's from the top of its repository down.
pub fn top_folders(workspace: &Workspace, home: &Home) -> Vec<PathBuf> {
    let project = workspace.root().ancestors().take_while(|it| it.starts_with(workspace.project()));
    let mut folders: Vec<_> = project.chain([home.instructions()]).map(PathBuf::from).collect();
    folders.reverse();
    folders
}

/// The folders between the workspace's root and `paths`.
pub fn folders_above(workspace: &Workspace, paths: &[String]) -> Vec<PathBuf> {
    let is_nested =
        |folder: &&Path| folder.parent().is_some_and(|it| it.starts_with(workspace.root()));
    let mut folders = BTreeSet::new();
    for path in paths.iter().filter_map(|raw| workspace.locate(raw).ok()) {
        let above = path.ancestors().take_while(is_nested).filter(|folder| folder.is_dir());
        folders.extend(above.map(PathBuf::from));
    }
    folders.into_iter().collect()
}

/// The instructions in `folder`, if it has any. `home` is the user's own folder of them. Blocks.
pub fn read(folder: &Path, workspace: &Workspace, home: &Path) -> Option<Instructions> {
    let is_users = folder == home;
    let file = FILE_NAMES
        .iter()
        .map(|name| folder.join(name))
        .find(|file| file.exists() && !file.is_dir())?;
    // A dependency's instructions are not the user's.
    if !is_users && folder.starts_with(workspace.root()) && !workspace.lists(folder) {
        return None;
    }
    let loaded = if is_users {
        Bounds::default().load(&workspace::real(&file)).map_err(|error| error.to_string())
    } else {
        workspace.load_guidance(&file)
    };
    let (body, warning) = match loaded {
        Ok(bytes) => (text::unix_newlines(&text::decode_lossy(&bytes?)), None),
        Err(why) => {
            ("(It could not be read.)".to_owned(), Some(format!("left out, because {why}")))
        }
    };
    let cut = (body.len() > MAX_BYTES)
        .then(|| format!("the model gets only its first {}", text::size(MAX_BYTES as u64)));
    let path = workspace.name(&file);
    let body = text::clip(body.trim(), MAX_BYTES);
    Some(Instructions {
        content: Store::id_of(body.as_bytes()),
        text: format!("Follow these instructions from {path}:\n\n{body}"),
        warning: warning.or(cut),
        path,
    })
}
