//! The user's files: where a path leads, how to change a file without harm, and what changed.
//!
//! Nothing here touches the user's git repository, or runs git.

mod document;
pub mod project;
mod save;
mod snapshot;
mod staged;
mod store;
mod walk;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use document::Document;
pub use save::{FileChange, SaveError, load, save_all};
pub use snapshot::Snapshots;
pub use store::{Store, TreeChange};

use crate::config::Home;

/// Files above this size are read in pieces, and are neither edited nor stored in snapshots.
pub const LARGEST_FILE: u64 = 16_000_000;
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
    /// Reins' own files, which lie inside the workspace when that is the home folder.
    own: Vec<PathBuf>,
    keys: PathBuf,
}

/// A path with every link resolved, proven to be one that file tools may change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WritablePath(PathBuf);

impl WritablePath {
    pub fn as_path(&self) -> &Path {
        &self.0
    }
}

impl Workspace {
    /// `root` must be canonical.
    pub fn new(root: PathBuf, home: &Home) -> Self {
        let real = |path: PathBuf| follow(&path, MOST_LINKS).unwrap_or(path);
        Self { root, own: home.own_paths().map(real).into(), keys: real(home.keys_file()) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where `raw` leads, whether or not a file is there. Errors are in words for the model.
    pub fn resolve(&self, raw: &str) -> Result<PathBuf, String> {
        let path = match (raw.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.root.join(raw),
        };
        match follow(&path, MOST_LINKS) {
            Ok(path) if path == self.keys => Err(format!("Refused: {raw} holds the user's keys.")),
            Ok(path) => Ok(path),
            Err(error) => Err(format!("Cannot use the path {raw}: {error}.")),
        }
    }

    pub fn resolve_writable(&self, raw: &str) -> Result<WritablePath, String> {
        self.writable(raw, self.resolve(raw)?)
    }

    /// The link itself, where `raw` names one: deleting a link must not delete what it points to.
    pub fn resolve_removable(&self, raw: &str) -> Result<WritablePath, String> {
        let (folder, name) = raw.rsplit_once('/').unwrap_or((".", raw));
        match self.resolve(&format!("{folder}/"))?.join(name) {
            link if link.is_symlink() => self.writable(raw, link),
            _ => self.resolve_writable(raw),
        }
    }

    fn writable(&self, raw: &str, path: PathBuf) -> Result<WritablePath, String> {
        let Ok(inside) = path.strip_prefix(&self.root) else {
            return Err(format!(
                "Refused: {raw} leads to {}, outside the workspace. File tools write only inside {}.",
                path.display(),
                self.root.display()
            ));
        };
        // Hooks and settings there run later, with nobody asked.
        let guarded = [".git", ".reins"];
        if inside.iter().any(|part| guarded.iter().any(|name| part.eq_ignore_ascii_case(name)))
            || self.own.iter().any(|own| path.starts_with(own))
        {
            return Err(format!("Refused: {raw} belongs to git or Reins. Only the user edits it."));
        }
        Ok(WritablePath(path))
    }

    /// Relative to the workspace if it lies inside.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// The top of the git repository that the workspace is in.
    fn repository(&self) -> Option<&Path> {
        self.root.ancestors().find(|folder| folder.join(".git").exists())
    }

    pub fn branch(&self) -> Option<String> {
        let top = self.repository()?;
        // In a linked worktree or a submodule, `.git` is a file that names the real folder.
        let folder = match fs::read_to_string(top.join(".git")) {
            Ok(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
            Err(_) => top.join(".git"),
        };
        let head = fs::read_to_string(folder.join("HEAD")).ok()?;
        head.trim().strip_prefix("ref: refs/heads/").or(head.get(..7)).map(str::to_owned)
    }
}

/// Like `canonicalize`, but the end of the path need not exist, nor the target of a link.
fn follow(path: &Path, links_left: usize) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    // The kernel's limit on a path's length also bounds this recursion.
    if path.as_os_str().len() > 4096 {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let parent = follow(parent, links_left)?;
    match fs::read_link(parent.join(name)) {
        Ok(_) if links_left == 0 => Err(io::Error::other("too many levels of links")),
        Ok(target) => follow(&parent.join(target), links_left - 1),
        Err(_) => Ok(parent.join(name)),
    }
}
