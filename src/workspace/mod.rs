//! The user's files: where a path leads, who may touch it, how to change a file without harm, and
//! what changed.
//!
//! Nothing here writes to the user's git repository, or runs git.

mod boundary;
mod document;
mod git;
mod lookout;
pub mod nofollow;
mod paths;
pub mod project;
mod save;
mod snapshot;
mod staged;
mod store;
mod temp;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub use boundary::{Bounds, Secrecy, may_exist, trust_planted};
pub use document::Document;
pub use lookout::Lookout;
pub use paths::{Denial, WritablePath, expand_home, in_real_folder, real};
pub use save::{FileChange, SaveError, save_all};
pub use snapshot::Snapshots;
pub use store::{LINK, Store, UNSTORED};
pub use temp::{TMP, Temp};

use self::boundary::Boundary;
use self::git::Repository;
use crate::config::Home;

/// Files above this size are read in pieces, and are neither edited nor stored in snapshots.
pub const LARGEST_FILE: u64 = 16_000_000;

#[derive(Clone)]
pub struct Workspace {
    root: PathBuf,
    /// Reins' own files, which lie inside the workspace when that is the home folder.
    own: Vec<PathBuf>,
    /// `None` without a sandbox.
    temp: Option<Arc<Temp>>,
    boundary: Arc<Mutex<Boundary>>,
}

impl Workspace {
    /// `root` must be canonical.
    pub fn new(root: PathBuf, home: &Home, temp: Option<Temp>, secrecy: &Secrecy) -> Self {
        let boundary = Boundary::new(&root, walk::project(&root), home, secrecy);
        let own = home.private_paths().into_iter().chain([home.config_file()]);
        let own = own.map(|path| real(&path)).collect();
        Self { root, own, temp: temp.map(Arc::new), boundary: Arc::new(Mutex::new(boundary)) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn temp(&self) -> Option<&Temp> {
        self.temp.as_deref()
    }

    /// Blocks while the first survey runs.
    pub fn boundary(&self) -> MutexGuard<'_, Boundary> {
        self.boundary.lock()
    }

    /// Blocks.
    pub fn bounds(&self) -> Bounds {
        self.boundary().bounds(self.temp())
    }

    /// The hooks and settings that commands wrote, and that the user has not trusted since.
    pub fn planted(&self) -> Vec<String> {
        self.boundary().planted().iter().map(|path| self.name(path)).collect()
    }

    /// As the agent would write it: relative to the workspace if it lies inside.
    pub fn name(&self, path: &Path) -> String {
        let temporary = self.temp().and_then(|temp| temp.name(path));
        let name = temporary.as_deref().unwrap_or(path.strip_prefix(&self.root).unwrap_or(path));
        name.to_string_lossy().into_owned()
    }

    pub fn branch(&self) -> Option<String> {
        Repository::around(&self.root)?.branch()
    }
}
