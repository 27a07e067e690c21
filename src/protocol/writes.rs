//! What agents wrote in the user's folder. Its JSON is a stored format.
//!
//! A path that ends in `/` is a folder, and one that starts with `../` leads into a git folder
//! outside the workspace.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{AgentId, Node, ObjectId, TreeChange};

const TYPE_BITS: u32 = 0o170_000;

/// The writes of one step, in order. A file that somebody else changed in between is in it twice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Writes {
    pub files: Vec<FileWrite>,
    /// The sub-agent that worked in the folder, if it was not the main agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<AgentId>,
    /// How many bytes of the session's write log the journal accounts for with this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logged: Option<u64>,
    /// True if there may have been more writes.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_incomplete: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileWrite {
    #[serde(flatten)]
    pub change: TreeChange,
    pub kind: WriteKind,
}

/// How a write is shown to the user. An undo takes back every kind but `Doubtful`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteKind {
    Work,
    /// Git ignores the file, so it is listed only if it was there before.
    Ignored,
    /// A folder, a file of git's, a log, or an ignored file that a check wrote.
    Unlisted,
    /// The agent or somebody else may have changed the file. It counts as the user's.
    Doubtful,
}

/// What a file in a git folder is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitFile {
    /// An object is named by its content, so it never changes and a spare one does no harm.
    Object,
    /// `HEAD`, a branch, a tag, the stash, or the list of packed ones.
    Ref,
    Reflog,
    Index,
    Other,
}

impl GitFile {
    /// `None` for a path outside any git folder.
    pub fn at(path: &str) -> Option<Self> {
        let inside = &path[Self::folder_of(path)?.len()..];
        let mut parts = inside.split('/');
        let area = parts.find(|part| ["objects", "refs", "reftable", "logs"].contains(part));
        Some(match (area, inside.rsplit('/').next()) {
            (_, Some(name)) if name.is_empty() || name.ends_with(".lock") => Self::Other,
            (Some("objects"), _) if parts.next() == Some("info") => Self::Other,
            (Some("objects"), _) => Self::Object,
            (Some("logs"), _) => Self::Reflog,
            (Some(_), _) | (None, Some("HEAD" | "packed-refs")) => Self::Ref,
            (None, Some("index")) => Self::Index,
            (None, _) => Self::Other,
        })
    }

    /// The start of `path`, up to the end of the git folder that it is in.
    pub fn folder_of(path: &str) -> Option<&str> {
        let end = match path.find("/.git/") {
            _ if path.starts_with(".git/") => ".git/".len(),
            Some(at) => at + "/.git/".len(),
            None => path.len() - path.trim_start_matches("../").len(),
        };
        Some(&path[..end]).filter(|folder| !folder.is_empty())
    }
}

impl TreeChange {
    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    /// True unless the path is a folder or one of git's own files.
    pub fn is_users_file(&self) -> bool {
        !self.is_folder() && GitFile::at(&self.path).is_none()
    }

    pub fn is_users_folder(&self) -> bool {
        self.is_folder() && GitFile::at(&self.path).is_none()
    }

    pub fn inverse(&self) -> Self {
        Self { path: self.path.clone(), old: self.new.clone(), new: self.old.clone() }
    }
}

impl Node {
    pub const FOLDER: u32 = 0o040_000;
    /// Git's mode for an id with no object behind it.
    pub const OPAQUE: u32 = 0o160_000;

    /// A file of the usual mode.
    pub fn plain(id: ObjectId) -> Self {
        Self { mode: 0o100_644, id }
    }

    /// True for a large or secret file, which is known by its metadata and never read for a diff.
    pub fn is_opaque(&self) -> bool {
        self.mode & TYPE_BITS == Self::OPAQUE
    }

    pub fn is_folder(&self) -> bool {
        self.mode & TYPE_BITS == Self::FOLDER
    }

    pub fn permissions(&self) -> u32 {
        self.mode & !TYPE_BITS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gits_files_are_told_by_their_place() {
        for (path, kind) in [
            (".git/objects/ab/cd", Some(GitFile::Object)),
            ("lib/.git/lfs/objects/ab/cd/ef", Some(GitFile::Object)),
            (".git/objects/info/alternates", Some(GitFile::Other)),
            (".git/refs/heads/objects/index", Some(GitFile::Ref)),
            (".git/refs/heads/main.lock", Some(GitFile::Other)),
            ("../logs/.git/worktrees/one/HEAD", Some(GitFile::Ref)),
            ("../../bare.git/logs/refs/stash", Some(GitFile::Reflog)),
            (".git/modules/lib/index", Some(GitFile::Index)),
            (".git/", Some(GitFile::Other)),
            ("lib/.git", None),
            ("a.git/index", None),
        ] {
            assert_eq!(GitFile::at(path), kind, "{path}");
        }
    }
}
