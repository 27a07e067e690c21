//! The bytes of a journal: a header line, then one entry a line.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::migrate;
use crate::protocol::{Entry, Problem};

/// Raise this, with a migration and a sample in `tests/fixtures`, when old entries change meaning.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "session")]
pub struct Header {
    pub version: u32,
    pub id: String,
    pub workspace: PathBuf,
    /// The user's folder, if `workspace` is in a worktree that was made from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<PathBuf>,
    pub at: Timestamp,
}

impl Header {
    pub fn new(id: &str, workspace: &Path) -> Self {
        let (id, workspace) = (id.into(), workspace.into());
        Self { version: VERSION, id, workspace, origin: None, at: Timestamp::now() }
    }

    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
    }
}

pub struct Contents {
    /// The user's folder that the session belongs to.
    pub workspace: PathBuf,
    pub entries: Vec<Entry>,
    /// How many bytes come before a torn last line, or all of them.
    pub whole: usize,
}

pub fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Contents, Problem> {
    let damaged = |number: usize, error: serde_json::Error| {
        let message = format!("{}, line {number}, cannot be read: {error}", path.display());
        let hint = "If a newer Reins wrote it, upgrade. Otherwise repair that line (the file is \
                    JSON Lines in UTF-8), or delete it and all after it.";
        Problem::state(message, hint)
    };
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let Header { version, workspace, origin, .. } =
        Header::parse(first).map_err(|error| damaged(1, error))?;
    let workspace = origin.unwrap_or(workspace);
    if version > VERSION {
        let message =
            format!("{} has format {version}; this Reins reads {VERSION}", path.display());
        return Err(Problem::state(message, "Upgrade Reins to open this session."));
    }
    let mut contents = Contents { workspace, entries: Vec::new(), whole: first.len() };
    for (number, line) in (2..).zip(lines) {
        match serde_json::from_slice(line) {
            Ok(entry) => migrate::add_causes(&mut contents.entries.push_mut(entry).record),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) if !line.ends_with(b"\n") => break,
            Err(error) => return Err(damaged(number, error)),
        }
        contents.whole += line.len();
    }
    Ok(contents)
}
