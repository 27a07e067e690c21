//! The workspace's secret files. Once found, one is held open, and so followed wherever its
//! folder is moved.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::policy::{Masks, secrets};
use crate::protocol::ObjectId;
use crate::text;
use crate::workspace::git::Repository;
use crate::workspace::{Store, nofollow};

/// Each costs a file descriptor. Further secrets are hidden by their path alone.
const MOST_HELD: usize = 256;
const LARGEST_LEARNED: u64 = 256_000;

/// A file's device and inode.
pub type Identity = (u64, u64);

#[derive(Default)]
pub struct Hidden {
    files: BTreeMap<PathBuf, Option<File>>,
}

impl Hidden {
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.files.keys().cloned().collect()
    }

    pub fn identities(&self) -> impl Iterator<Item = (&Path, Option<Identity>)> {
        let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
        self.files
            .iter()
            .map(move |(path, file)| (path.as_path(), file.as_ref().and_then(identity)))
    }

    pub fn add(&mut self, path: PathBuf, masks: &Masks) {
        let content = nofollow::small_file(&path, LARGEST_LEARNED).unwrap_or_default();
        masks.learn(secrets::secrets_in(&text::decode_lossy(&content)));
        let handle =
            (self.files.len() < MOST_HELD).then(|| nofollow::open(&path, nofollow::HANDLE));
        self.files.insert(path, handle.and_then(Result::ok));
    }

    /// Hides those that git does not track. A command can make git track anything, so one that
    /// was hidden before comes out only if git holds its very content.
    pub fn add_untracked(
        &mut self,
        suspects: BTreeSet<PathBuf>,
        earlier: &BTreeSet<PathBuf>,
        masks: &Masks,
    ) {
        let mut by_repository: BTreeMap<Option<PathBuf>, Vec<PathBuf>> = BTreeMap::new();
        for path in suspects {
            let top = path.ancestors().find(|folder| folder.join(".git").exists());
            by_repository.entry(top.map(PathBuf::from)).or_default().push(path);
        }
        for (top, paths) in by_repository {
            let tracked = top.map(|top| Repository::at(&top).tracked(&paths)).unwrap_or_default();
            for path in paths {
                let was_hidden = earlier.contains(&path) || self.files.contains_key(&path);
                let content = || {
                    nofollow::small_file(&path, LARGEST_LEARNED).filter(|bytes| !bytes.is_empty())
                };
                let is_held =
                    |id: &ObjectId| content().is_some_and(|bytes| Store::id_of(&bytes) == *id);
                match tracked.get(&path) {
                    Some(id) if !was_hidden || is_held(id) => drop(self.files.remove(&path)),
                    Some(_) | None => self.add(path, masks),
                }
            }
        }
    }

    /// Drops what is gone. A hidden file itself can be renamed only by the user, who may mean it.
    pub fn follow_moves(&mut self) {
        for (path, file) in std::mem::take(&mut self.files) {
            let link = file.as_ref().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
            match link.map(fs::read_link) {
                Some(Ok(now)) if now.file_name() == path.file_name() => {
                    drop(self.files.insert(now, file))
                }
                _ if path.try_exists().unwrap_or(true) && !path.is_symlink() => {
                    let handle = file.and_then(|_| nofollow::open(&path, nofollow::HANDLE).ok());
                    self.files.insert(path, handle);
                }
                _ => {}
            }
        }
    }
}
