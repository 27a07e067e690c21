//! A node's copy of the user's folder, with the build folders that the set-up command has made.
//!
//! Worktrees on the node are made from it, as they are from the user's folder at home. Every job on
//! the node shares it, under a lock. All methods block.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::AtFlags;
use serde::{Deserialize, Serialize};

use super::walk::entries;
use super::worktree::remove_entry;
use super::{LINK, Shipment, Store, nofollow, parallel, remove_empty_tree};
use crate::config::{Home, write_atomically};
use crate::protocol::{Node, ObjectId, TreeChange};

/// This file is there only while the folder is as it says.
const STATE: &str = "state.json";
const FIRST_COMMIT: &str = "git init -q && git symbolic-ref HEAD refs/heads/main && git add -A && \
    git -c user.name=Reins -c user.email=reins@localhost commit -q --allow-empty -m 'The project, without its history'";

pub struct Mirror {
    folder: PathBuf,
    root: PathBuf,
    state: State,
    lock: File,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    shipment: Option<Shipment>,
    /// The topmost ignored paths, after the set-up command.
    built: Vec<PathBuf>,
    /// What that command changed in the other files. The mirror does not keep these changes.
    prepared: Vec<TreeChange>,
}

impl Mirror {
    /// Opens the mirror of the shipment's project below `projects`, to read it or else `to_change` it.
    pub fn lock(projects: &Path, shipment: &Shipment, to_change: bool) -> io::Result<Self> {
        let folder = projects.join(&shipment.project.0);
        Home::create_private(&folder)?;
        let lock =
            File::options().read(true).create(true).append(true).open(folder.join("lock"))?;
        if to_change { lock.lock() } else { lock.lock_shared() }?;
        let state =
            fs::read(folder.join(STATE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let root = folder.join("files").join(&shipment.name);
        Ok(Self { folder, root, state: state.unwrap_or_default(), lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The shipment that the mirror holds, unless its files or its objects have been cleaned away.
    pub fn shipment(&self, store: &Store) -> Option<&Shipment> {
        self.state.shipment.as_ref().filter(|it| self.root.is_dir() && store.has(&it.contents))
    }

    /// Whether worktrees of `shipment` can be made from the mirror as it is. They take its build folders,
    /// its ignored files and its large ones, and all else from the store.
    pub fn serves(&self, store: &Store, shipment: &Shipment) -> io::Result<bool> {
        let Some(held) = self.shipment(store).filter(|held| held.setup == shipment.setup) else {
            return Ok(false);
        };
        let ignored = |it: &Shipment| store.compare(&it.snapshot, &it.contents);
        let is_large = |change: &TreeChange| change.new.as_ref().is_some_and(Node::is_opaque);
        Ok(held.ignore_rules == shipment.ignore_rules
            && ignored(held)? == ignored(shipment)?
            && !store.compare(&held.contents, &shipment.contents)?.iter().any(is_large))
    }

    /// Writes the files in which `shipment` differs. Returns those that are too large for the store,
    /// which the caller has to fill. Until [`Self::seal`], a crash makes the next job start afresh.
    pub fn update(&mut self, store: &Store, shipment: &Shipment) -> io::Result<Vec<String>> {
        remove_entry(&self.folder.join(STATE))?;
        let old = match self.shipment(store) {
            Some(old) => old.contents.clone(),
            None => {
                self.state = State::default();
                // Other jobs' worktrees borrow git's objects.
                let mut files = entries(&self.root).filter(|entry| entry.file_name() != ".git");
                files.try_for_each(|entry| remove_entry(&entry.path()))?;
                fs::create_dir_all(&self.root)?;
                store.empty_tree()?
            }
        };
        let changes = store.compare(&old, &shipment.contents)?;
        self.write(store, &changes)?;
        let large =
            changes.into_iter().filter(|change| change.new.as_ref().is_some_and(Node::is_opaque));
        Ok(large.map(|change| change.path).collect())
    }

    /// Gives the mirror a repository, so that `git diff` works in its worktrees. Without git it gets
    /// only the rules.
    pub fn start_repository(&self, ignore_rules: &str) -> io::Result<()> {
        let is_new = !self.root.join(".git/index").exists();
        // The set-up command may have left settings there, which git would run outside the sandbox.
        if is_new {
            remove_entry(&self.root.join(".git"))?;
        }
        self.create(".git/info/exclude", 0o644)?.write_all(ignore_rules.as_bytes())?;
        if is_new {
            let mut git = Command::new("sh");
            git.args(["-c", FIRST_COMMIT])
                .current_dir(&self.root)
                .env_clear()
                .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            git.env("GIT_CONFIG_NOSYSTEM", "1")
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()?;
        }
        Ok(())
    }

    /// Whether the set-up command has yet to run for `shipment`.
    pub fn needs_setup(&self, shipment: &Shipment) -> bool {
        shipment.setup.is_some()
            && self.state.shipment.as_ref().is_none_or(|old| old.setup != shipment.setup)
    }

    /// Keeps the ignored paths that the set-up command has `built`, and takes its other changes back.
    pub fn note_setup(
        &mut self,
        store: &Store,
        built: Vec<PathBuf>,
        prepared: Vec<TreeChange>,
    ) -> io::Result<()> {
        self.write(store, &prepared.iter().map(TreeChange::inverse).collect::<Vec<_>>())?;
        (self.state.built, self.state.prepared) = (built, prepared);
        Ok(())
    }

    /// Marks the mirror as holding `shipment`.
    pub fn seal(&mut self, shipment: &Shipment) -> io::Result<()> {
        if shipment.setup.is_none() {
            self.state = State::default();
        }
        self.state.shipment = Some(shipment.clone());
        write_atomically(&self.folder.join(STATE), &serde_json::to_vec(&self.state)?)
    }

    /// The ignored paths that a worktree gets.
    pub fn seeds(&self, store: &Store) -> io::Result<Vec<PathBuf>> {
        let State { shipment: Some(shipment), built, .. } = &self.state else {
            return Ok(Vec::new());
        };
        let sent = store.compare(&shipment.snapshot, &shipment.contents)?.into_iter();
        let sent = sent
            .map(|change| PathBuf::from(change.path))
            .filter(|it| !built.iter().any(|top| it.starts_with(top)));
        Ok(sent.chain(built.iter().cloned()).collect())
    }

    /// `tree` with the set-up command's changes, in each file that is as the command found it.
    pub fn prepared(&self, store: &Store, tree: &ObjectId) -> io::Result<ObjectId> {
        let mut changes = self.state.prepared.clone();
        changes
            .retain(|change| store.find(tree, &change.path).is_ok_and(|found| found == change.old));
        if changes.is_empty() { Ok(tree.clone()) } else { store.amend(tree, &changes) }
    }

    /// Creates an empty file. No link is followed, since the set-up command may have left one.
    pub fn create(&self, path: &str, mode: u32) -> io::Result<File> {
        nofollow::replace(&self.root.join(path), mode)
    }

    fn write(&self, store: &Store, changes: &[TreeChange]) -> io::Result<()> {
        for change in changes.iter().filter(|change| change.old.is_some()) {
            let _ = nofollow::remove(&self.root.join(&change.path), AtFlags::empty());
        }
        let place = |TreeChange { path, new, .. }: &TreeChange| {
            let Some(node) = new.as_ref().filter(|node| !node.is_opaque()) else { return Ok(()) };
            let (whole, bytes) = (self.root.join(path), store.get(&node.id)?);
            remove_empty_tree(&whole);
            if node.mode != LINK {
                return self.create(path, node.mode)?.write_all(&bytes);
            }
            let _ = nofollow::remove(&whole, AtFlags::empty());
            let (folder, name) = nofollow::parent(&whole, true)?;
            Ok(rustix::fs::symlinkat(OsStr::from_bytes(&bytes), folder, name)?)
        };
        parallel::map(changes, parallel::FILES, place).map(drop)
    }
}

impl Drop for Mirror {
    /// Unlocks explicitly, because a child that is just starting may hold a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}
