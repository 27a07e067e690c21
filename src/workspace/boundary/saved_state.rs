//! What the boundary has to remember of a workspace from one session to the next.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::config::{Home, SessionWorktree, write_atomically};
use crate::protocol::{IoContext, Problem};
use crate::workspace::Store;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedState {
    /// The hidden files. They stay hidden even if a command adds them to git or moves their folder.
    pub secrets: BTreeSet<PathBuf>,
    /// The globs that `secrets` were found with. Changing the globs resets that list.
    pub globs: Vec<String>,
    /// Hooks and settings that a command wrote, and that the user has not trusted since.
    pub planted: BTreeSet<PathBuf>,
    /// The paths that a manifest or link first named during a session. Only a grant opens them.
    pub named: BTreeSet<PathBuf>,
}

impl SavedState {
    pub fn path(home: &Home, workspace: &Path) -> PathBuf {
        home.sandbox_state()
            .join(Store::id_of(workspace.as_os_str().as_bytes()).0)
            .with_extension("json")
    }

    /// A folder and its sessions' worktrees have the same hooks, and their manifests are merged. So
    /// what a command has planted or named in one counts in all.
    pub fn shared_path(home: &Home, workspace: &Path) -> PathBuf {
        Self::path(home, &SessionWorktree::origin_of(home, workspace))
    }

    pub fn load(path: &Path) -> Self {
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
    }

    /// Applies `change` to a fresh read of the file, which another session or `reins trust` may
    /// have changed.
    pub fn update(path: &Path, change: impl FnOnce(&mut Self)) -> io::Result<()> {
        let before = Self::load(path);
        let mut after = before.clone();
        change(&mut after);
        after.secrets.retain(|path| path.to_str().is_some());
        after.planted.retain(|path| path.to_str().is_some());
        after.named.retain(|path| path.to_str().is_some());
        if after == before {
            return Ok(());
        }
        write_atomically(path, &serde_json::to_vec(&after)?)
            .inspect_err(|error| warn!(?path, %error, "cannot save the boundary state"))
    }
}

/// Marks the hooks and settings that commands wrote as trusted, and returns them.
pub fn trust_planted(home: &Home, workspace: &Path) -> Result<BTreeSet<PathBuf>, Problem> {
    let path = SavedState::shared_path(home, workspace);
    let mut planted = BTreeSet::new();
    SavedState::update(&path, |saved| planted = std::mem::take(&mut saved.planted))
        .doing("write", &path)?;
    Ok(planted)
}

/// Deletes the saved state of a workspace that is gone for good.
pub fn forget(home: &Home, workspace: &Path) {
    let saved = SavedState::path(home, workspace);
    let _ = fs::remove_file(saved.with_extension("baseline"));
    let _ = fs::remove_file(saved);
}
