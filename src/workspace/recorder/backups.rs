//! Backs an inventory's files up without a trace on them: a hard link would change their times,
//! and programs such as gzip refuse a file that has one.
//!
//! Small files are copied. Larger ones are cloned, or else held open, which outlasts their removal
//! but not a write in place.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;

use super::files::Files;
use super::inventory::Entry;
use crate::protocol::{Node, TreeChange};
use crate::workspace::batch::Batch;
use crate::workspace::pack::Kind;
use crate::workspace::snapshot::Stamp;
use crate::workspace::versions::{self, OpaqueFiles, folder_node, look};
use crate::workspace::{LARGEST_FILE, Versions, nofollow, project};

const MOST_COPIED_BYTES: u64 = 250_000_000;
/// macOS lets a process have 256 files open.
const MOST_HELD: usize = 100;

pub enum Backup {
    None,
    /// With whether another write would change the file's stamp.
    Stored(Node, bool),
    /// A secret reaches the store only once it is lost.
    InMemory(Vec<u8>),
    Held(File),
}

impl Backup {
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Stored(_, false))
    }
}

pub struct Backups {
    versions: Arc<Versions>,
    /// What each file held when it was last stored.
    known: HashMap<PathBuf, (Stamp, Node)>,
}

impl Backups {
    pub fn new(versions: Arc<Versions>) -> Self {
        Self { versions, known: HashMap::new() }
    }

    /// A file that cannot be backed up goes without.
    pub fn make(&mut self, mut entries: Vec<(&Path, &mut Entry)>) {
        entries.retain(|(_, entry)| !entry.found.is_dir());
        entries.sort_by_key(|(_, entry)| entry.found.len());
        let (versions, mut rest) = (self.versions.clone(), Vec::new());
        let (mut batch, mut copied) = (Batch::new(&versions.store), Vec::new());
        let mut room = MOST_COPIED_BYTES.min(versions.opaque.free_bytes() / 4);
        for (path, entry) in entries {
            let (size, name) = (entry.found.len(), path.to_string_lossy());
            let is_large = size > LARGEST_FILE && !name.ends_with("/.git/index");
            let fits = !is_large && size <= room && !project::is_output(&name);
            match fits.then(|| self.copy(path, entry, &mut batch)) {
                Some(Ok(backup)) => {
                    room -= size;
                    copied.push((entry, backup));
                }
                Some(Err(_)) | None => rest.push((path, entry)),
            }
        }
        if batch.finish().is_ok() {
            copied.into_iter().for_each(|(entry, backup)| entry.backup = backup);
        } else {
            self.known.clear();
        }
        for (path, entry) in rest.into_iter().rev().take(MOST_HELD) {
            let held = nofollow::open(path, OFlags::RDONLY).map(|it| versions.opaque.hold(it));
            entry.backup = held.map_or(Backup::None, Backup::Held);
        }
    }

    fn copy(&mut self, path: &Path, entry: &Entry, batch: &mut Batch<'_>) -> io::Result<Backup> {
        let stamp = Stamp::settled(&entry.found);
        if let Some((_, node)) = self.known.get(path).filter(|(then, _)| Some(*then) == stamp) {
            return Ok(Backup::Stored(node.clone(), true));
        }
        let (mode, bytes) = versions::read(path, &entry.found)?;
        if entry.is_secret && entry.found.is_file() {
            return Ok(Backup::InMemory(bytes));
        }
        let node = Node { mode, id: batch.put(Kind::Blob, bytes)? };
        self.known.extend(stamp.map(|stamp| (path.to_owned(), (stamp, node.clone()))));
        Ok(Backup::Stored(node, stamp.is_some()))
    }

    /// The version that the entry had, in the store if its backup allows. The file may have moved
    /// to one of the paths in `others`.
    pub fn restorable(name: &str, entry: &Entry, others: &[TreeChange], files: &mut Files) -> Node {
        let (versions, found) = (files.versions.clone(), &entry.found);
        let node = OpaqueFiles::node(name, found);
        let is_opaque = versions::is_opaque(name, found) || files.noted.contains(&node.id);
        let keep_bytes = |bytes: &[u8]| {
            let mut file = tempfile::tempfile_in(versions.store.root())?;
            file.write_all(bytes)?;
            file.set_modified(found.modified()?)?;
            versions.opaque.keep(&file, &node)
        };
        let is_same = |now: &std::fs::Metadata| OpaqueFiles::node(name, now).id == node.id;
        let is_at = |path: &PathBuf| {
            look(path).ok().flatten().is_some_and(|now| now.ino() == found.ino() && is_same(&now))
        };
        let large = others.iter().filter(|it| it.new.as_ref().is_some_and(Node::is_opaque));
        // An undo says so if this has failed.
        let _ = match &entry.backup {
            _ if found.is_dir() => return folder_node(found),
            Backup::Stored(stored, _) if !is_opaque => return stored.clone(),
            _ if is_at(&versions.path(name)) => Ok(()),
            Backup::Stored(it, _) => versions.store.get(&it.id).and_then(|it| keep_bytes(&it)),
            Backup::InMemory(bytes) => keep_bytes(bytes),
            backup => match (large.map(|it| versions.path(&it.path)).find(is_at), backup) {
                (Some(moved), _) => versions.opaque.link(&moved, &node),
                (None, Backup::Held(file)) if file.metadata().is_ok_and(|now| is_same(&now)) => {
                    versions.opaque.keep(file, &node)
                }
                (None, _) => Ok(()),
            },
        };
        files.noted.insert(node.id.clone());
        node
    }
}
