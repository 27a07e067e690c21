//! A copy of the user's folder, in which one agent can work without touching the original.
//!
//! A worktree shares nothing writable with the original: no link, no build folder, no part of git.
//! With mounts, commands see it at the original's path, so absolute paths to the project lead to
//! the copy. Without mounts, such paths are rewritten where they can be found.

mod checkout;
mod copy;
mod copy_on_write;
mod factory;
mod neighbours;
mod path_remap;
mod pool;
mod repository;
mod seeds;
mod template;
mod untracked;

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tracing::warn;

pub use copy_on_write::CopyOnWrite;
pub use factory::{WorktreeContents, WorktreeFactory};
pub use path_remap::{PathRemap, path_replacer};
pub(super) use pool::Pool;
pub use seeds::{SeedSources, has_at_most, portable_seeds};
pub use untracked::add_untracked;

use super::boundary::forget;
use super::snapshot::StampCache;
use super::{Workspace, in_real_folder, real};
use crate::config::{Home, SessionWorktree};
use crate::protocol::ObjectId;
use crate::workspace::walk::entries;

const MAX_IDLE_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// The manifest is written last, so it also marks the tree as complete.
const MANIFEST: &str = "manifest.json";

/// A real path, and the second path at which commands see it.
pub type Alias = (PathBuf, PathBuf);

#[derive(Clone)]
pub struct Worktree {
    folder: PathBuf,
    /// The copy of the project's top folder.
    pub(super) top: PathBuf,
    pub root: PathBuf,
    original_top: PathBuf,
    pub original: PathBuf,
    pub is_mounted: bool,
    /// The user's git object stores, which the worktree reads.
    pub borrowed: Vec<Alias>,
    /// `None` if no file is shared.
    pub copy_on_write: Option<Arc<CopyOnWrite>>,
}

/// What a later process needs to reopen a tree.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Manifest {
    borrowed: Vec<Alias>,
    /// The copies of files that are too large to store. Only their metadata says that they are unchanged.
    unstored: StampCache,
    /// The snapshot that the tree was made from.
    origin: Option<ObjectId>,
    template: Option<ObjectId>,
    /// The paths where the tree differs from its template, as bytes relative to its top.
    own: BTreeSet<Vec<u8>>,
}

impl Manifest {
    fn key(path: PathBuf) -> Vec<u8> {
        path.into_os_string().into_vec()
    }

    fn load(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MANIFEST)).ok()?).ok()
    }

    fn save(&self, folder: &Path) -> io::Result<()> {
        crate::config::write_atomically(&folder.join(MANIFEST), &serde_json::to_vec(self)?)
    }
}

/// The result of creating or reopening a worktree.
#[derive(Default)]
pub struct CheckoutInfo {
    pub origin: Option<ObjectId>,
    pub known: StampCache,
    pub remarks: Vec<String>,
    /// The ignored files and folders that were left out for their size.
    pub too_large: Vec<String>,
}

impl Worktree {
    /// Computes a worktree's paths without creating it. `name` must be a valid folder name.
    pub fn at(home: &Home, name: &str, original: &Workspace, can_mount: bool) -> Self {
        let folder = real(&home.worktrees()).join(name);
        let project = original.project();
        // Some tools name a project after its folder.
        let top = folder.join("tree").join(project.file_name().unwrap_or("top".as_ref()));
        let inside = original.root().strip_prefix(project).unwrap_or(Path::new(""));
        Self {
            root: top.join(inside).components().collect(),
            is_mounted: can_mount && !folder.starts_with(original.root()),
            original_top: project.to_owned(),
            original: original.root().to_owned(),
            borrowed: Vec::new(),
            copy_on_write: None,
            folder,
            top,
        }
    }

    /// The paths of a session's git worktree, which is never mounted and shares no file.
    fn of_session(tree: &SessionWorktree) -> Self {
        Self {
            folder: tree.folder.clone(),
            top: tree.top.clone(),
            root: tree.root(),
            original_top: tree.origin_top.clone(),
            original: tree.origin(),
            is_mounted: false,
            borrowed: Vec::new(),
            copy_on_write: None,
        }
    }

    /// The folder that holds the tree and all that belongs to it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reopens an existing tree, if it is still there. Blocks.
    pub fn reopen(&mut self) -> Option<CheckoutInfo> {
        let Manifest { borrowed, unstored, origin, .. } =
            Manifest::load(&self.folder).filter(|_| self.root.is_dir())?;
        let _ = File::open(&self.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        self.borrowed = borrowed;
        self.copy_on_write = Some(CopyOnWrite::of_used(self).into());
        Some(CheckoutInfo { origin, known: unstored, ..CheckoutInfo::default() })
    }

    /// Moves a finished tree to the pool for reuse, if all of its writes are known. Blocks.
    pub fn recycle(&self) -> Option<()> {
        let (pool, mut written) = self.copy_on_write.as_ref()?.take_written_paths()?;
        let mut manifest = Manifest::load(&self.folder)?;
        let own = std::mem::take(&mut manifest.own);
        written.extend(own.iter().map(|path| std::ffi::OsStr::from_bytes(path).into()));
        let mut topmost = Vec::from_iter(written);
        topmost.dedup_by(|path, above| path.starts_with(above));
        // Delete what the task wrote now, or it would take up space until the tree is reused.
        for place in topmost.iter().map(|path| self.top.join(path)) {
            if in_real_folder(&place) == place {
                remove_entry(&place).ok()?;
            }
        }
        manifest.own = topmost.into_iter().map(Manifest::key).collect();
        manifest.save(&self.folder).ok()?;
        pool.add_spare(&self.folder)
    }

    /// Copies every shared file. Call before running anything whose writes are not reported. Blocks.
    pub fn stop_sharing(&self) -> io::Result<()> {
        self.copy_on_write.as_ref().map_or(Ok(()), |copy_on_write| copy_on_write.end())
    }

    /// The mounts that put the worktree at the original's path, in mounting order.
    pub fn aliases(&self) -> Vec<Alias> {
        let git = self.original_top.join(".git");
        let is_above = self.root != self.top && git.symlink_metadata().is_ok_and(|it| it.is_dir());
        let mut aliases = Vec::new();
        if is_above {
            aliases.push((self.top.join(".git"), git));
        }
        aliases.push((self.root.clone(), self.original.clone()));
        aliases
    }

    /// The number of repositories: the project's own, and those inside it.
    pub fn repositories(&self) -> usize {
        self.borrowed.iter().filter(|(_, place)| place.ends_with(repository::BORROWED)).count()
    }

    /// Maps a path in the user's folder into the worktree. Other paths are unchanged.
    pub fn counterpart(&self, path: PathBuf) -> PathBuf {
        match path.strip_prefix(&self.original) {
            Ok(rest) if !path.starts_with(&self.folder) => self.root.join(rest),
            Ok(_) | Err(_) => path,
        }
    }

    /// The workspace root, relative to the top of the project.
    fn inside(&self) -> &Path {
        self.root.strip_prefix(&self.top).unwrap_or(Path::new(""))
    }

    /// Deletes the tree and its saved state. Blocks.
    pub fn remove(&self, home: &Home) {
        forget(home, &self.root);
        let _ = remove_folder(&self.folder)
            .inspect_err(|error| warn!(folder = ?self.folder, %error, "cannot remove a worktree"));
    }

    /// Removes the trees of all sessions that have been unused for [`MAX_IDLE_AGE`]. Blocks.
    pub fn prune(home: &Home) {
        for tree in entries(home.worktrees()) {
            let age = tree.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
            if age.is_ok_and(|age| age.is_ok_and(|age| age > MAX_IDLE_AGE)) {
                let _ = remove_folder(&tree.path());
            }
        }
    }
}

/// Removes a file, link or folder. A link at `path` is not followed.
pub(super) fn remove_entry(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => remove_folder(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Removes a folder without following links. Unlocks read-only subfolders, such as Go leaves.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let mut pending = vec![folder.to_owned()];
    while let Some(next) = pending.pop() {
        if let Some(found) = next.symlink_metadata().ok().filter(|found| found.is_dir()) {
            fs::set_permissions(&next, Permissions::from_mode(found.mode() | 0o700))?;
            pending.extend(next.read_dir()?.flatten().map(|entry| entry.path()));
        }
    }
    fs::remove_dir_all(folder)
}
