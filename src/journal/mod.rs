//! The record of a session: an append-only JSON Lines file, and the only truth about it.
//!
//! An entry is in the file before anyone acts on it or sees it. One process writes at a time.

mod catalog;
pub mod control_socket;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod migrate;
mod summary;

use std::collections::HashMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use catalog::{find, list, overview, sizes};
pub use summary::summarize;

use crate::clock;
use crate::config::{Home, SessionWorktree, read_regular};
use crate::protocol::{AgentId, Entry, EntryId, IoContext, Problem, Record};

/// A journal is read whole. This size is about three million entries.
const MAX_BYTES: u64 = 4_000_000_000;
/// Long enough for an engine whose front end has just gone to finish closing.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Journal {
    id: String,
    home: Home,
    path: PathBuf,
    /// `None` until there is something worth keeping, so that a mere look leaves no session.
    file: Option<Arc<File>>,
    unwritten: Vec<u8>,
    length: u64,
    last: EntryId,
    heads: HashMap<AgentId, EntryId>,
}

fn path_of(home: &Home, id: &str) -> PathBuf {
    home.sessions().join(id).join("journal.jsonl")
}

/// A session's entries so far, even while another process writes it.
pub fn read(home: &Home, id: &str) -> Result<Vec<Entry>, Problem> {
    Ok(read_with_workspace(home, id)?.1)
}

pub fn read_with_workspace(home: &Home, id: &str) -> Result<(PathBuf, Vec<Entry>), Problem> {
    let path = path_of(home, id);
    let bytes = read_regular(&path, MAX_BYTES).doing("read", &path)?;
    let contents = format::parse(&path, &bytes)?;
    Ok((contents.workspace, contents.entries))
}

impl Journal {
    pub fn create(home: &Home, workspace: &Path) -> Result<Self, Problem> {
        let id = format!("{:010x}", fastrand::u64(..1 << 40));
        let mut journal = Self::empty(home, &id);
        let origin = SessionWorktree::around(home, workspace).map(|it| it.in_origin(workspace));
        let header = format::Header { origin, ..format::Header::new(&id, workspace) };
        journal.unwritten = format::line(&header).doing("begin", &journal.path)?;
        Ok(journal)
    }

    /// Takes over a session for writing, and repairs what a crash left of its last line.
    pub fn open(home: &Home, id: &str) -> Result<(Self, Vec<Entry>), Problem> {
        let mut journal = Self::empty(home, id);
        let path = &journal.path;
        let file = OpenOptions::new().read(true).append(true).open(path).doing("open", path)?;
        journal.lock(&file)?;
        let bytes = read_regular(path, MAX_BYTES).doing("read", path)?;
        let format::Contents { entries, whole, .. } = format::parse(path, &bytes)?;
        if whole < bytes.len() {
            file.set_len(whole as u64).doing("mend", path)?;
        }
        if !bytes[..whole].ends_with(b"\n") {
            journal.unwritten.push(b'\n');
        }
        journal.length = whole as u64;
        journal.file = Some(Arc::new(file));
        entries.iter().for_each(|entry| journal.advance(entry));
        Ok((journal, entries))
    }

    fn empty(home: &Home, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            home: home.clone(),
            path: path_of(home, id),
            file: None,
            unwritten: Vec::new(),
            length: 0,
            last: EntryId(0),
            heads: HashMap::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether the session is on disk.
    pub fn has_begun(&self) -> bool {
        self.file.is_some()
    }

    /// Where long command output is kept.
    pub fn output_folder(&self) -> PathBuf {
        self.path.with_file_name(Home::OUTPUT)
    }

    pub fn write_log(&self) -> PathBuf {
        self.path.with_file_name(Home::WRITE_LOG)
    }

    /// The last entry of this agent's chain.
    pub fn head(&self, agent: &AgentId) -> Option<EntryId> {
        self.heads.get(agent).copied()
    }

    /// On failure the file is as it was, and the entry does not exist.
    pub fn append(
        &mut self,
        agent: &AgentId,
        parent: Option<EntryId>,
        record: Record,
    ) -> Result<Entry, Problem> {
        let entry = Entry {
            id: EntryId(self.last.0.saturating_add(1)),
            parent,
            agent: agent.clone(),
            at: clock::now(),
            record,
        };
        let line = format::line(&entry).doing("write", &self.path)?;
        if self.file.is_none() && entry.record.begins_session() {
            self.file = Some(Arc::new(self.create_file()?));
        }
        match self.file.as_deref() {
            None => self.unwritten.extend(line),
            Some(mut file) => {
                let bytes = [&self.unwritten[..], &line].concat();
                while let Err(error) = file.write_all(&bytes) {
                    let _ = file.set_len(self.length);
                    let is_full = matches!(error.kind(), StorageFull | QuotaExceeded);
                    if !is_full || !self.home.release_disk_space() {
                        return Err(error).doing("write", &self.path);
                    }
                }
                self.length += bytes.len() as u64;
                self.unwritten.clear();
            }
        }
        self.advance(&entry);
        Ok(entry)
    }

    /// A job that makes what was appended survive a power cut. The job blocks.
    pub fn flusher(&self) -> impl FnOnce() -> Result<(), Problem> + use<> {
        let (file, path) = (self.file.clone(), self.path.clone());
        move || file.map_or(Ok(()), |file| file.sync_data()).doing("flush", &path)
    }

    fn advance(&mut self, entry: &Entry) {
        self.last = self.last.max(entry.id);
        self.heads.insert(entry.agent.clone(), entry.id);
    }

    fn create_file(&self) -> Result<File, Problem> {
        let create = || -> io::Result<File> {
            self.path.parent().map_or(Ok(()), Home::create_private)?;
            OpenOptions::new().append(true).create_new(true).mode(0o600).open(&self.path)
        };
        let file = create().doing("create", &self.path)?;
        self.lock(&file)?;
        Ok(file)
    }

    /// The kernel releases the lock however its holder ends, so none is ever stale.
    fn lock(&self, file: &File) -> Result<(), Problem> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &self.path),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => {
                    let message = format!("session {} is open in another Reins process", self.id);
                    let hint =
                        format!("Close it there, or join it with `reins attach {}`.", self.id);
                    return Err(Problem::state(message, hint));
                }
            }
        }
    }
}
