//! A copy of the user's folder, in which one agent can work without touching it.
//!
//! It shares nothing writable with the original: no link, no build folder, no part of git. Where
//! the sandbox has mounts, commands see it at the original's path, so every absolute path to the
//! project leads to the copy. Elsewhere such paths are rewritten, as far as they can be found.

mod copy;
mod rehoming;
mod repository;
mod seeds;

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use rehoming::Rehoming;

use self::copy::{Copier, in_parallel};
use super::boundary::forget;
use super::snapshot::Known;
use super::{LINK, Store, UNSTORED, Workspace, real};
use crate::config::{Home, write_atomically};
use crate::protocol::{Node, ObjectId};

/// Sources are dated back by this, so that a write at once changes a file's time on any file system.
const BACKDATING: Duration = Duration::from_secs(3);
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Written last, so it also says that the tree is whole.
const MANIFEST: &str = "manifest.json";

/// Something that commands see at a second path.
pub type Alias = (PathBuf, PathBuf);

#[derive(Debug, Clone)]
pub struct Worktree {
    folder: PathBuf,
    /// Stands for the top of the project.
    pub(super) top: PathBuf,
    pub root: PathBuf,
    original_top: PathBuf,
    pub original: PathBuf,
    pub is_mounted: bool,
    /// The user's stores of git objects, which it reads.
    pub borrowed: Vec<Alias>,
}

/// What a later process needs to take a tree up.
#[derive(Serialize, Deserialize)]
struct Manifest {
    borrowed: Vec<Alias>,
    /// The copies of files that are too large to store. Only their metadata says that they are unchanged.
    unstored: Known,
}

/// What laying a tree out has found.
pub struct LaidOut {
    pub known: Known,
    pub remarks: Vec<String>,
}

impl Worktree {
    /// Only says where it is. `name` must be fit for a folder.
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
            folder,
            top,
        }
    }

    /// Fills it with `snapshot`, and with the ignored things that a build needs. Blocks.
    pub fn lay_out(
        &mut self,
        original: &Workspace,
        store: &Store,
        snapshot: &ObjectId,
        wanted: &[String],
        shared_build: Option<&Path>,
    ) -> io::Result<LaidOut> {
        remove_folder(&self.folder)?;
        Home::create_private(&self.folder)?;
        let files = store.files(snapshot)?;
        let bounds = original.bounds();
        let above = files.iter().flat_map(|(path, _)| path.ancestors().skip(1));
        let folders: BTreeSet<&Path> = above.chain([Path::new("")]).collect();
        folders.iter().try_for_each(|folder| fs::create_dir_all(self.root.join(folder)))?;

        // Build tools go by times, so nothing that was built may look newer than a source.
        let born = SystemTime::now() - BACKDATING;
        let copier = Copier { tree: self, bounds: &bounds, latest: born - BACKDATING };
        let seeds = seeds::find(&copier, original, &folders, &files, wanted, shared_build);
        let remarks = seeds.plant(&copier)?;
        let borrowed = repository::imitate_all(&copier, &seeds.repositories)?;
        let known = in_parallel(&files, |(path, node)| {
            let written = check_out(&copier, store, path, node, born).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            });
            Ok(written?.map(|found| (path.clone(), (found.into(), node.clone()))))
        })?;
        let known: Known = known.into_iter().flatten().collect();
        let unstored = known
            .iter()
            .filter(|(path, (_, node))| node.mode == UNSTORED && path.to_str().is_some());
        let manifest = Manifest {
            borrowed,
            unstored: unstored.map(|(path, it)| (path.clone(), it.clone())).collect(),
        };
        write_atomically(&self.folder.join(MANIFEST), &serde_json::to_vec(&manifest)?)?;
        self.borrowed = manifest.borrowed;
        Ok(LaidOut { known, remarks })
    }

    /// Takes up a tree that was laid out before, if it is still there. Blocks.
    pub fn reopen(&mut self) -> Option<LaidOut> {
        let manifest = fs::read(self.folder.join(MANIFEST)).ok().filter(|_| self.root.is_dir())?;
        let Manifest { borrowed, unstored } = serde_json::from_slice(&manifest).ok()?;
        let _ = File::open(&self.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        self.borrowed = borrowed;
        Some(LaidOut { known: unstored, remarks: Vec::new() })
    }

    /// What takes the original's place for commands, in the order of mounting.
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

    /// The counterpart of a path in the user's folder. Any other is left as it is.
    pub fn counterpart(&self, path: PathBuf) -> PathBuf {
        match path.strip_prefix(&self.original) {
            Ok(rest) if !path.starts_with(&self.folder) => self.root.join(rest),
            Ok(_) | Err(_) => path,
        }
    }

    /// Blocks.
    pub fn remove(&self, home: &Home) {
        forget(home, &self.root);
        let _ = remove_folder(&self.folder);
    }

    /// Removes the trees of any session that nobody has come back to. Blocks.
    pub fn prune(home: &Home) {
        for tree in home.worktrees().read_dir().into_iter().flatten().flatten() {
            let age = tree.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
            if age.is_ok_and(|age| age.is_ok_and(|age| age > KEPT_FOR)) {
                let _ = remove_folder(&tree.path());
            }
        }
    }
}

/// `None` if the snapshot only noted the file, and it cannot be read now either.
fn check_out(
    copier: &Copier<'_>,
    store: &Store,
    path: &Path,
    node: &Node,
    born: SystemTime,
) -> io::Result<Option<fs::Metadata>> {
    let target = copier.tree.root.join(path);
    let file = match node.mode {
        LINK => {
            symlink(std::ffi::OsStr::from_bytes(&store.get(&node.id)?), &target)?;
            return target.symlink_metadata().map(Some);
        }
        UNSTORED => match copier.file(&copier.tree.original.join(path), &target)? {
            Some(file) => file,
            None => return Ok(None),
        },
        mode => {
            let mut file = File::create_new(&target)?;
            file.write_all(&store.get(&node.id)?)?;
            file.set_permissions(Permissions::from_mode(mode))?;
            file
        }
    };
    file.set_modified(born)?;
    file.metadata().map(Some)
}

/// It follows no link. Go, for one, leaves folders that have to be unlocked first.
fn remove_folder(folder: &Path) -> io::Result<()> {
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
