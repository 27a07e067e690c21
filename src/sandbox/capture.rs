//! A command's output in constant memory: its head and tail here, the rest in a file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Home;
use crate::text::{self, Replacer, StreamReplacer};

const HEAD_BYTES: usize = 6_000;
const TAIL_BYTES: usize = 10_000;
const PREVIEW_BYTES: usize = 2_000;
const MAX_READ_BACK_BYTES: u64 = 20_000_000;
const MAX_SPOOL_BYTES: u64 = 100_000_000;

pub struct Capture {
    /// `head` and `tail` are the ends of the output not yet taken, and `unread` is its length.
    head: Vec<u8>,
    tail: Vec<u8>,
    unread: u64,
    total: u64,
    path: PathBuf,
    spool: Spool,
    /// Masking comes first, so that neither a cut nor the file can hold part of a secret.
    masking: StreamReplacer,
}

/// Where the whole output is kept. Most output is short, and stays in memory.
enum Spool {
    Memory(Vec<u8>),
    File(File),
    Failed(io::Error),
}

impl Capture {
    pub fn new(path: PathBuf, masks: Arc<Replacer>) -> Self {
        let spool = Spool::Memory(Vec::new());
        let masking = StreamReplacer::new(masks);
        Self { head: Vec::new(), tail: Vec::new(), unread: 0, total: 0, path, spool, masking }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let masked = self.masking.push(bytes);
        self.keep(&masked);
    }

    /// Releases bytes that were held back as a possible start of a secret. Call when the command has ended.
    pub fn settle(&mut self) {
        let rest = self.masking.finish();
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = MAX_SPOOL_BYTES.saturating_sub(self.total);
        self.spool(&bytes[..bytes.len().min(room as usize)]);
        self.total += bytes.len() as u64;
        self.unread += bytes.len() as u64;
        let (start, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(start);
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn has_unread(&self) -> bool {
        self.unread > 0
    }

    /// The last few lines, for the screen.
    pub fn preview(&self) -> String {
        let ends = [&self.head[..], &self.tail].concat();
        text::plain_output(&ends[ends.len().saturating_sub(PREVIEW_BYTES)..])
    }

    /// What has arrived since the last call, as text for the model.
    pub fn take(&mut self) -> String {
        let (head, tail) = (std::mem::take(&mut self.head), std::mem::take(&mut self.tail));
        let unread = std::mem::take(&mut self.unread);
        let ends = [&head[..], &tail].concat();
        if is_binary(&ends) {
            self.spill();
            return format!("[{} of binary output. {}]", text::size(unread), self.location_note());
        }
        match unread - ends.len() as u64 {
            0 => text::plain_output(&ends),
            omitted => format!(
                "{}\n[… {} left out. {} …]\n{}",
                text::plain_output(&head),
                text::size(omitted),
                self.location_note(),
                text::plain_output(&tail)
            ),
        }
    }

    /// All the output as plain text, whether taken or not. Of a very long one, only its end.
    pub fn whole(&self) -> String {
        let read_back = || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
            let start = file.metadata()?.len().saturating_sub(MAX_READ_BACK_BYTES);
            file.seek(io::SeekFrom::Start(start))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        match &self.spool {
            Spool::Memory(bytes) => text::plain_output(bytes),
            Spool::File(_) | Spool::Failed(_) => {
                text::plain_output(&read_back().unwrap_or_default())
            }
        }
    }

    /// All the output that was kept, if there is more of it than `take` gives.
    pub fn long_output(&self) -> Option<(impl Read + use<>, String)> {
        let Spool::File(_) = self.spool else { return None };
        let file = File::open(&self.path).ok()?;
        Some((file, self.location_note()))
    }

    fn location_note(&self) -> String {
        let path = self.path.display();
        match &self.spool {
            Spool::Failed(error) => format!("It could not be saved: {error}."),
            _ if self.total > MAX_SPOOL_BYTES => {
                format!("Its first {} are in {path}", text::size(MAX_SPOOL_BYTES))
            }
            Spool::Memory(_) | Spool::File(_) => format!("The whole output is in {path}"),
        }
    }

    fn spool(&mut self, bytes: &[u8]) {
        match &mut self.spool {
            Spool::Memory(early) => {
                early.extend(bytes);
                if early.len() > HEAD_BYTES + TAIL_BYTES {
                    self.spill();
                }
            }
            Spool::File(file) => {
                if let Err(error) = file.write_all(bytes) {
                    // The disk may be full, and the journal needs the space more.
                    let _ = std::fs::remove_file(&self.path);
                    self.spool = Spool::Failed(error);
                }
            }
            Spool::Failed(_) => {}
        }
    }

    fn spill(&mut self) {
        if let Spool::Memory(early) = &self.spool {
            self.spool = create(&self.path, early).map_or_else(Spool::Failed, Spool::File);
        }
    }
}

fn create(path: &Path, start: &[u8]) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        Home::create_private(folder)?;
    }
    let mut file = File::create(path)?;
    file.write_all(start)?;
    Ok(file)
}

/// Text has next to no control bytes, though `find -print0` gives a few.
fn is_binary(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|byte| matches!(byte, 0..=6 | 16..=26 | 28..=31)).count();
    controls > 16 && controls * 16 > bytes.len()
}
