//! Backs an inventory's files up without a trace on them: a hard link would change their times,
//! and programs such as gzip refuse a file that has one.
//!
//! Small files are copied. Larger ones are cloned, or else held open, which outlasts their removal
//! but not a write in place.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;

use super::files::Files;
use super::inventory::Entry;
use crate::protocol::Node;
use crate::workspace::batch::Batch;
use crate::workspace::pack::Kind;
use crate::workspace::snapshot::Stamp;
use crate::workspace::versions::{self, OpaqueFiles, folder_node, look};
use crate::workspace::{LARGEST_FILE, Versions, nofollow, project};

const MOST_COPIED_BYTES: u64 = 250_000_000;
/// A log that grows would be copied anew for each command.
const LARGEST_LOG: u64 = 1_000_000;
/// macOS lets a process have 256 files open.
const MOST_HELD: usize = 100;

pub enum Backup {
    None,
    Stored {
        node: Node,
        /// Another write would change the file's stamp.
        is_settled: bool,
    },
    /// A secret reaches the store only once it is lost.
    InMemory(Vec<u8>),
    Held(File),
}

impl Backup {
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Stored { is_settled: false, .. })
    }

    /// The version that the file had when it was `found`, in the store if that can be done. An
    /// undo says so if not. `place` is where the file is now, if it is anywhere.
    pub fn to_version(
        &self,
        name: &str,
        found: &Metadata,
        place: &Path,
        files: &mut Files,
    ) -> Node {
        let node = OpaqueFiles::node(name, found);
        match self {
            _ if found.is_dir() => return folder_node(found),
            Self::Stored { node: stored, .. }
                if !versions::is_opaque(name, found) && !files.noted.contains(&node.id) =>
            {
                return stored.clone();
            }
            _ => _ = self.keep_opaque(name, found, place, &files.versions),
        }
        files.noted.insert(node.id.clone());
        node
    }

    fn keep_opaque(
        &self,
        name: &str,
        found: &Metadata,
        place: &Path,
        into: &Versions,
    ) -> io::Result<()> {
        let (node, opaque) = (OpaqueFiles::node(name, found), &into.opaque);
        let is_same = |now: &Metadata| OpaqueFiles::node(name, now).id == node.id;
        let keep_bytes = |bytes: &[u8]| {
            let mut file = tempfile::tempfile_in(into.store.root())?;
            file.write_all(bytes)?;
            file.set_modified(found.modified()?)?;
            opaque.keep(&file, &node)
        };
        let (now, has_moved) = (look(place)?, place != into.path(name));
        match self {
            _ if !has_moved && now.as_ref().is_some_and(is_same) => Ok(()),
            Self::Stored { node: stored, .. } => keep_bytes(&into.store.get(&stored.id)?),
            Self::InMemory(bytes) => keep_bytes(bytes),
            Self::Held(file)
                if !now.as_ref().is_some_and(is_same) && is_same(&file.metadata()?) =>
            {
                opaque.keep(file, &node)
            }
            // Even if it has changed: by that link an undo knows that it is all that is left.
            Self::Held(_) | Self::None if has_moved => opaque.link(place, &node),
            Self::Held(_) | Self::None => Ok(()),
        }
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
            let largest = if project::is_output(&name) { LARGEST_LOG } else { LARGEST_FILE };
            let fits = size <= room && (size <= largest || name.ends_with("/.git/index"));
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
            return Ok(Backup::Stored { node: node.clone(), is_settled: true });
        }
        let (mode, bytes) = versions::read(path, &entry.found)?;
        if entry.is_secret && entry.found.is_file() {
            return Ok(Backup::InMemory(bytes));
        }
        let node = Node { mode, id: batch.put(Kind::Blob, bytes)? };
        self.known.extend(stamp.map(|stamp| (path.to_owned(), (stamp, node.clone()))));
        Ok(Backup::Stored { node, is_settled: stamp.is_some() })
    }
}
