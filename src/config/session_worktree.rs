//! What Reins keeps on a session's own git worktree: where it came from, and what has been merged.
//!
//! Several sessions can follow each other in one worktree, so this is in a file beside it and in no
//! journal. No command can write that file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Home, read_regular, write_atomically};
use crate::protocol::{IoContext, ObjectId, Problem, TreeChange};

const MAX_BYTES: u64 = 500_000_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionWorktree {
    /// Holds the tree, and links to the neighbours of the user's repository.
    pub folder: PathBuf,
    pub top: PathBuf,
    /// The top of the user's repository.
    pub origin_top: PathBuf,
    /// The workspace, relative to either top.
    pub inside: PathBuf,
    /// The branch that was made for the tree, and the commit at which it began.
    pub branch: String,
    pub commit: String,
    /// The branch that the user's folder was on then.
    pub origin_branch: Option<String>,
    /// The submodules that are checked out, each after the one that holds it.
    pub submodules: Vec<PathBuf>,
    /// When the files were checked out.
    pub made: Timestamp,
    /// The first snapshot. `None` if the workspace is too large for one.
    pub start: Option<ObjectId>,
    /// The snapshot that the unmerged work is counted from.
    pub base: Option<ObjectId>,
    /// The snapshot on which the checks last passed.
    pub verified: Option<ObjectId>,
    /// The user's files that came along without git, each with its committed content.
    pub copied: BTreeMap<String, Option<ObjectId>>,
    /// What `git status` first said of the files outside the workspace.
    pub outside: String,
    /// The files that have been given conflict markers since the last merge.
    pub marked: Vec<String>,
    pub merges: Vec<PastMerge>,
    pub is_set_up: bool,
}

/// What it takes to undo a merge.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PastMerge {
    /// What was written in the user's folder.
    pub steps: Vec<TreeChange>,
    /// The worktree's base before.
    pub base: ObjectId,
}

impl SessionWorktree {
    /// The worktree that `path` is in, even if its files are gone.
    pub fn around(home: &Home, path: &Path) -> Option<Self> {
        let all = home.session_worktrees().canonicalize().ok()?;
        let folder = all.join(path.strip_prefix(&all).ok()?.iter().next()?);
        Self::load(&folder.with_extension("json")).filter(|it| path.starts_with(&it.top))
    }

    pub fn all(home: &Home) -> Vec<Self> {
        let entries = home.session_worktrees().read_dir().into_iter().flatten().flatten();
        let files =
            entries.map(|it| it.path()).filter(|it| it.extension() == Some("json".as_ref()));
        files.filter_map(|file| Self::load(&file)).collect()
    }

    fn load(file: &Path) -> Option<Self> {
        serde_json::from_slice(&read_regular(file, MAX_BYTES).ok()?).ok()
    }

    /// The top of each repository in the user's folder and in the tree, the innermost first.
    pub fn repositories(&self) -> Vec<(PathBuf, PathBuf)> {
        let inner = self.submodules.iter().rev();
        let inner = inner.map(|path| (self.origin_top.join(path), self.top.join(path)));
        inner.chain([(self.origin_top.clone(), self.top.clone())]).collect()
    }

    /// The user's own folder that `workspace` stands for. Outside a worktree, that is itself.
    pub fn origin_of(home: &Home, workspace: &Path) -> PathBuf {
        Self::around(home, workspace).map_or_else(|| workspace.into(), |it| it.in_origin(workspace))
    }

    pub fn root(&self) -> PathBuf {
        self.top.join(&self.inside).components().collect()
    }

    pub fn origin(&self) -> PathBuf {
        self.origin_top.join(&self.inside).components().collect()
    }

    /// Maps a path in the tree into the user's repository. Other paths are unchanged.
    pub fn in_origin(&self, path: &Path) -> PathBuf {
        moved(path, &self.top, &self.origin_top)
    }

    /// The reverse of [`Self::in_origin`].
    pub fn in_tree(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.top) {
            path.into()
        } else {
            moved(path, &self.origin_top, &self.top)
        }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.with_extension("json")
    }

    pub fn save(&self) -> Result<(), Problem> {
        let bytes = serde_json::to_vec(self).map_err(std::io::Error::from);
        bytes.and_then(|bytes| write_atomically(&self.file(), &bytes)).doing("write", &self.file())
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from)
        .map_or_else(|_| path.into(), |rest| to.join(rest).components().collect())
}
