//! Takes snapshots of the workspace. Only files whose metadata changed are read again.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::store::{LINK, Store};
use super::{Bounds, LARGEST_FILE, Workspace};
use crate::config::write_atomically;
use crate::protocol::{Node, ObjectId};
use crate::text;

const MOST_FILES: usize = 250_000;
const MOST_BYTES: u64 = 4_000_000_000;
/// A file written this recently can be written again without its times changing.
const CLOCK_GRAIN_SECONDS: i64 = 2;

/// What each file held when it last had this metadata.
pub type Known = HashMap<PathBuf, (Stamp, Node)>;

pub struct Snapshots {
    workspace: Workspace,
    store: Store,
    /// Loaded by the first snapshot.
    known: Option<Known>,
    /// Remembered so that a huge folder is not counted again at every step.
    too_large: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    pub(super) mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            mode: if file.is_symlink() { LINK } else { file.mode() },
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Snapshots {
    pub fn new(workspace: Workspace, store: Store) -> Self {
        Self { workspace, store, known: None, too_large: None }
    }

    /// For a worktree, whose files are known from writing them, and not worth an index.
    pub fn knowing(self, known: Known) -> Self {
        Self { known: Some(known), ..self }
    }

    /// Either every file is covered or there is no snapshot: a partial one would look like deletions.
    pub fn take(&mut self) -> io::Result<ObjectId> {
        let settled_before = jiff::Timestamp::now().as_second() - CLOCK_GRAIN_SECONDS;
        let bounds = self.workspace.bounds();
        let files = self.list(&bounds)?;
        let first = self.known.is_none();
        let mut known = self.known.take().unwrap_or_else(|| self.load_index());
        let mut learned = false;
        let mut nodes = Vec::with_capacity(files.len());
        for (path, stamp) in &files {
            let node = match known.get(path) {
                Some((old, node)) if old == stamp => node.clone(),
                _ => {
                    let node =
                        self.store.put_found(&self.workspace.root().join(path), stamp, &bounds)?;
                    if stamp.changed.0 < settled_before {
                        known.insert(path.clone(), (*stamp, node.clone()));
                        learned = true;
                    }
                    node
                }
            };
            nodes.push((path.as_os_str().as_bytes(), node));
        }
        if first && learned {
            self.save_index(&files, &known);
        }
        self.known = Some(known);
        self.store.put_snapshot(nodes)
    }

    /// The limits are checked before anything is copied.
    fn list(&mut self, bounds: &Bounds) -> io::Result<Vec<(PathBuf, Stamp)>> {
        let root = self.workspace.root();
        let (mut files, mut bytes) = (Vec::new(), 0);
        for entry in self.workspace.walk(root, bounds).take_while(|_| self.too_large.is_none()) {
            let (Ok(path), Ok(metadata)) = (entry.path().strip_prefix(root), entry.metadata())
            else {
                continue;
            };
            bytes += if metadata.len() > LARGEST_FILE { 0 } else { metadata.len() };
            files.push((path.to_owned(), Stamp::from(metadata)));
            if files.len() > MOST_FILES || bytes > MOST_BYTES {
                let limits = format!("{MOST_FILES} files or {}", text::size(MOST_BYTES));
                self.too_large = Some(format!(
                    "the workspace holds more than {limits} that git does not ignore"
                ));
                break;
            }
        }
        self.too_large.clone().map_or(Ok(files), |reason| Err(io::Error::other(reason)))
    }

    /// The index only spares the next session from reading every file, so it may be lost.
    fn index_path(&self) -> PathBuf {
        let name = Store::id_of(self.workspace.root().as_os_str().as_bytes());
        self.store.root().join("indexes").join(name.0)
    }

    fn load_index(&self) -> Known {
        serde_json::from_slice(&fs::read(self.index_path()).unwrap_or_default()).unwrap_or_default()
    }

    fn save_index(&self, files: &[(PathBuf, Stamp)], known: &Known) {
        let present = files.iter().filter_map(|(path, _)| Some((path.to_str()?, known.get(path)?)));
        if let Ok(bytes) = serde_json::to_vec(&present.collect::<HashMap<_, _>>()) {
            let _ = write_atomically(&self.index_path(), &bytes);
        }
    }
}
