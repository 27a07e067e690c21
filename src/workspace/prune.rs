//! Frees what only older sessions need: their checkpoints, and the long output of their commands.
//! Their conversations stay whole.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tracing::warn;

use super::store::{FOLDER, OPAQUE, Store};
use super::versions::OpaqueFiles;
use super::walk::entries;
use super::worktree::{Pool, remove_folder};
use crate::config::Home;
use crate::protocol::ObjectId;

pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A larger store is pruned to half this size automatically.
const MAX_BYTES: u64 = 10_000_000_000;
const ID_DIGITS: usize = 40;

/// The sessions whose checkpoints stay: the latest, for as long as both limits hold.
pub struct Retention {
    pub since: SystemTime,
    pub bytes: u64,
}

/// The result of pruning, in bytes.
pub struct Pruned {
    pub freed: u64,
    pub left: u64,
}

impl Store {
    /// Takes a shared lock that prevents pruning. Once a day, first prunes a store that is too
    /// large. Blocks.
    pub fn lock_against_pruning(&self, home: &Home) -> io::Result<File> {
        let lock = self.lock_file()?;
        let is_due = lock.metadata()?.modified()?.elapsed().is_ok_and(|age| age > DAY);
        if is_due && lock.set_modified(SystemTime::now()).is_ok() {
            Pool::remove_unused(self);
            if self.bytes(home) > MAX_BYTES {
                let since = SystemTime::UNIX_EPOCH;
                let _ = self
                    .prune(home, &Retention { since, bytes: MAX_BYTES / 2 })
                    .inspect_err(|error| warn!(%error, "cannot prune the store"));
            }
        }
        lock.lock_shared()?;
        Ok(lock)
    }

    /// Deletes what `keep` does not cover. `None` while a session is open. Blocks.
    pub fn prune(&self, home: &Home, keep: &Retention) -> io::Result<Option<Pruned>> {
        let lock = self.lock_file()?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        self.packs().refresh();
        let (needed, spent) = self.needed(home, keep)?;
        // Indexes and pools refer to objects that are about to be deleted.
        let _ = fs::remove_dir_all(self.indexes());
        let _ = remove_folder(&self.pools());
        let (freed, left) = self.packs().retain(|id| needed.contains(id));
        let mut pruned = Pruned { freed, left };
        for (id, path, size) in self.objects() {
            if !needed.contains(&id) && fs::remove_file(path).is_ok() {
                pruned.freed += size;
            } else {
                pruned.left += size;
            }
        }
        for (path, size) in spent.iter().flat_map(|session| extras(session)) {
            pruned.freed += if fs::remove_file(path).is_ok() { size } else { 0 };
        }
        Ok(Some(pruned))
    }

    fn bytes(&self, home: &Home) -> u64 {
        let of_sessions = entries(home.sessions()).flat_map(|session| extras(&session.path()));
        let loose = self.objects().map(|(.., size)| size);
        self.packs().bytes() + loose.chain(of_sessions.map(|(_, size)| size)).sum::<u64>()
    }

    /// Returns the objects to keep, which include all sessions' images, and the expired sessions' folders.
    fn needed(
        &self,
        home: &Home,
        keep: &Retention,
    ) -> io::Result<(HashSet<ObjectId>, Vec<PathBuf>)> {
        let sessions = entries(home.sessions());
        let journals = sessions.map(|session| session.path().join("journal.jsonl"));
        let mut journals: Vec<_> = journals
            .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
            .collect();
        journals.sort();
        let mut needed = HashSet::new();
        let (mut bytes, mut spent) = (0, Vec::new());
        for (used, path) in journals.into_iter().rev() {
            let (mut text, session) = (fs::read(&path)?, path.with_file_name(""));
            let is_kept = used >= keep.since && bytes < keep.bytes;
            if is_kept {
                // After a crash, only the log names what the last step has saved.
                text.extend(fs::read(session.join(Home::WRITE_LOG)).unwrap_or_default());
                bytes += extras(&session).map(|(_, size)| size).sum::<u64>();
            } else {
                spent.push(session);
            }
            // An image is a part of the conversation.
            let lines = text.split(|byte| *byte == b'\n').filter(|line| is_kept || has_image(line));
            bytes += self.mark(lines.flat_map(ids_in).collect(), &mut needed);
        }
        // A session's worktree can be merged for as long as it is there.
        for file in entries(home.session_worktrees()).filter(|it| it.path().is_file()) {
            self.mark(ids_in(&fs::read(file.path())?).collect(), &mut needed);
        }
        Ok((needed, spent))
    }

    /// Adds `roots` and everything in them to `needed`. Returns the size of the added objects.
    fn mark(&self, roots: Vec<ObjectId>, needed: &mut HashSet<ObjectId>) -> u64 {
        let mut pending: Vec<_> = roots.into_iter().map(|id| (id, true)).collect();
        let mut bytes = 0;
        while let Some((id, may_be_folder)) = pending.pop() {
            if !needed.insert(id.clone()) {
                continue;
            }
            let opaque = |_| OpaqueFiles::of(self).folder().join(&id.0).metadata();
            let loose = || self.path(&id).and_then(fs::metadata).or_else(opaque).ok();
            let packed = self.packs().find(&id).map(|(_, at)| at.bytes());
            let Some(own) = packed.or_else(|| loose().as_ref().map(size)) else { continue };
            bytes += own;
            if may_be_folder && self.is_folder(&id) {
                let nodes = self.tree(&id).unwrap_or_default().into_iter().map(|(_, node)| node);
                let stored = nodes.filter(|node| node.mode != OPAQUE);
                pending.extend(stored.map(|node| (node.id, node.mode == FOLDER)));
            }
        }
        bytes
    }

    fn objects(&self) -> impl Iterator<Item = (ObjectId, PathBuf, u64)> {
        let loose = entries(self.root().join("objects"));
        let folders = loose.map(|folder| (folder.file_name(), folder.path()));
        let opaque = (OsString::new(), OpaqueFiles::of(self).folder().to_owned());
        folders.chain([opaque]).flat_map(|(prefix, folder)| {
            entries(folder).filter_map(move |file| {
                let id = format!("{}{}", prefix.to_str()?, file.file_name().to_str()?);
                Some((ObjectId(id), file.path(), size(&file.metadata().ok()?)))
            })
        })
    }

    fn lock_file(&self) -> io::Result<File> {
        Home::create_private(self.root())?;
        // On NFS, only a file that is open for reading takes a shared lock.
        File::options().read(true).create(true).append(true).open(self.root().join("lock"))
    }
}

/// A session's files beside its journal, each with its size.
fn extras(session: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let output = entries(session.join(Home::OUTPUT)).map(|file| file.path());
    let files = output.chain([session.join(Home::WRITE_LOG)]);
    files.filter_map(|path| path.symlink_metadata().ok().map(|found| (path, size(&found))))
}

/// A file's size on disk, without its holes.
fn size(file: &fs::Metadata) -> u64 {
    file.len().min(file.blocks() * 512)
}

fn has_image(line: &[u8]) -> bool {
    const FIELD: &[u8] = b"\"images\":";
    line.windows(FIELD.len()).any(|word| word == FIELD)
}

/// Each string in a line of JSON that has the form of an object's id.
fn ids_in(line: &[u8]) -> impl Iterator<Item = ObjectId> {
    line.split(|byte| *byte == b'"')
        .filter(|word| word.len() == ID_DIGITS && word.iter().all(u8::is_ascii_hexdigit))
        .map(|id| ObjectId(String::from_utf8_lossy(id).into_owned()))
}
