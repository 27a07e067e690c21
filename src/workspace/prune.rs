//! Frees the store of what only older sessions need. Their conversations stay whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::store::{FOLDER, Store, UNSTORED};
use crate::config::Home;
use crate::protocol::ObjectId;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Past this, the store is cut to half of it by itself.
const MOST_BYTES: u64 = 10_000_000_000;
const ID_DIGITS: usize = 40;

/// The sessions whose checkpoints stay: the latest, for as long as both limits hold.
pub struct Keep {
    pub since: SystemTime,
    pub bytes: u64,
}

/// In bytes.
pub struct Pruned {
    pub freed: u64,
    pub left: u64,
}

impl Store {
    /// Nothing is pruned while any process holds one of these. Once a day, it first keeps the
    /// store within its limit. Blocks.
    pub fn reserve(&self, home: &Home) -> io::Result<File> {
        let lock = self.lock_file()?;
        let is_due = lock.metadata()?.modified()?.elapsed().is_ok_and(|age| age > DAY);
        if is_due
            && lock.set_modified(SystemTime::now()).is_ok()
            && self.objects().map(|(.., size)| size).sum::<u64>() > MOST_BYTES
        {
            let _ =
                self.prune(home, &Keep { since: SystemTime::UNIX_EPOCH, bytes: MOST_BYTES / 2 });
        }
        lock.lock_shared()?;
        Ok(lock)
    }

    /// `None` while a session is open. Blocks.
    pub fn prune(&self, home: &Home, keep: &Keep) -> io::Result<Option<Pruned>> {
        let lock = self.lock_file()?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        let needed = self.needed(home, keep)?;
        // They name objects that are about to go.
        let _ = fs::remove_dir_all(self.root().join("indexes"));
        let mut pruned = Pruned { freed: 0, left: 0 };
        for (id, path, size) in self.objects() {
            if !needed.contains(&id) && fs::remove_file(path).is_ok() {
                pruned.freed += size;
            } else {
                pruned.left += size;
            }
        }
        Ok(Some(pruned))
    }

    /// The objects of the sessions that `keep` covers, and the images of all.
    fn needed(&self, home: &Home, keep: &Keep) -> io::Result<HashSet<ObjectId>> {
        let sessions = home.sessions().read_dir().into_iter().flatten().flatten();
        let journals = sessions.map(|session| session.path().join("journal.jsonl"));
        let mut journals: Vec<_> = journals
            .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
            .collect();
        journals.sort();
        let mut needed = HashSet::new();
        let mut bytes = 0;
        for (used, path) in journals.into_iter().rev() {
            let text = fs::read(path)?;
            let is_kept = used >= keep.since && bytes < keep.bytes;
            // An image is a part of the conversation.
            let lines = text.split(|byte| *byte == b'\n').filter(|line| is_kept || has_image(line));
            bytes += self.mark(lines.flat_map(ids_in).collect(), &mut needed);
        }
        Ok(needed)
    }

    /// Adds these and all that is in them. Returns the size of what that added.
    fn mark(&self, roots: Vec<ObjectId>, needed: &mut HashSet<ObjectId>) -> u64 {
        let mut pending: Vec<_> = roots.into_iter().map(|id| (id, true)).collect();
        let mut bytes = 0;
        while let Some((id, may_be_folder)) = pending.pop() {
            if !needed.insert(id.clone()) {
                continue;
            }
            let Ok(object) = self.path(&id).and_then(fs::metadata) else { continue };
            bytes += object.len();
            if may_be_folder && self.is_folder(&id) {
                let nodes = self.tree(&id).unwrap_or_default().into_iter().map(|(_, node)| node);
                let stored = nodes.filter(|node| node.mode != UNSTORED);
                pending.extend(stored.map(|node| (node.id, node.mode == FOLDER)));
            }
        }
        bytes
    }

    fn objects(&self) -> impl Iterator<Item = (ObjectId, PathBuf, u64)> {
        let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
        entries(self.root().join("objects")).flat_map(move |folder| {
            entries(folder.path()).filter_map(move |file| {
                let id = format!("{}{}", folder.file_name().to_str()?, file.file_name().to_str()?);
                Some((ObjectId(id), file.path(), file.metadata().ok()?.len()))
            })
        })
    }

    fn lock_file(&self) -> io::Result<File> {
        Home::create_private(self.root())?;
        File::options().create(true).append(true).open(self.root().join("lock"))
    }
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
