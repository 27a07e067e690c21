//! Takes snapshots of the workspace. Only files whose metadata changed are read again.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::store::{FOLDER, LINK, Store, UNSTORED};
use super::{Bounds, LARGEST_FILE, Workspace};
use crate::config::write_atomically;
use crate::protocol::{Node, ObjectId};
use crate::text;

const MOST_FILES: usize = 250_000;
const MOST_BYTES: u64 = 4_000_000_000;
/// A file written this recently can be written again without its times changing.
const CLOCK_GRAIN_SECONDS: i64 = 2;

pub struct Snapshots {
    workspace: Workspace,
    store: Store,
    /// What each file held when it last had this metadata. Loaded by the first snapshot.
    known: Option<HashMap<PathBuf, (Stamp, Node)>>,
    /// Remembered so that a huge folder is not counted again at every step.
    too_large: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    mode: u32,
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
                    let node = self.store_file(path, stamp, &bounds)?;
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
        // Sorting whole paths by their bytes gives git's order at every level.
        nodes.sort_by(|a, b| a.0.cmp(b.0));
        self.store_folder(&nodes, 0)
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

    /// A file that is too large or unreadable costs only its own content: a change still shows.
    fn store_file(
        &self,
        path: &std::path::Path,
        stamp: &Stamp,
        bounds: &Bounds,
    ) -> io::Result<Node> {
        Ok(match bounds.load(&self.workspace.root().join(path)) {
            Ok(Some(bytes)) => Node { mode: stamp.mode, id: self.store.put_file(&bytes)? },
            Ok(None) | Err(_) => {
                Node { mode: UNSTORED, id: Store::id_of(format!("{stamp:?}").as_bytes()) }
            }
        })
    }

    /// `files` are sorted, and all lie in the folder that their first `prefix` bytes name.
    fn store_folder(&self, files: &[(&[u8], Node)], prefix: usize) -> io::Result<ObjectId> {
        fn name(path: &[u8], prefix: usize) -> &[u8] {
            path[prefix..].split(|byte| *byte == b'/').next().unwrap_or_default()
        }
        let mut entries = Vec::new();
        for group in files.chunk_by(|a, b| name(a.0, prefix) == name(b.0, prefix)) {
            let (path, file) = &group[0];
            let name = name(path, prefix);
            let node = if prefix + name.len() == path.len() {
                file.clone()
            } else {
                Node { mode: FOLDER, id: self.store_folder(group, prefix + name.len() + 1)? }
            };
            entries.push((name, node));
        }
        self.store.put_tree(&entries)
    }

    /// The index only spares the next session from reading every file, so it may be lost.
    fn index_path(&self) -> PathBuf {
        let name = Store::id_of(self.workspace.root().as_os_str().as_bytes());
        self.store.root().join("indexes").join(name.0)
    }

    fn load_index(&self) -> HashMap<PathBuf, (Stamp, Node)> {
        serde_json::from_slice(&fs::read(self.index_path()).unwrap_or_default()).unwrap_or_default()
    }

    fn save_index(&self, files: &[(PathBuf, Stamp)], known: &HashMap<PathBuf, (Stamp, Node)>) {
        let present = files.iter().filter_map(|(path, _)| Some((path.to_str()?, known.get(path)?)));
        if let Ok(bytes) = serde_json::to_vec(&present.collect::<HashMap<_, _>>()) {
            let _ = write_atomically(&self.index_path(), &bytes);
        }
    }
}
