//! Changes to files, ready to be drawn by a front end that cannot open them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::plan::Change;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStat {
    /// Relative to the workspace.
    pub path: String,
    pub change: Change,
    pub added: usize,
    pub removed: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    #[serde(flatten)]
    pub stat: FileStat,
    /// What hunks cannot show: a new mode, other line endings, a binary file, lines left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub hunks: Vec<Hunk>,
}

impl FileDiff {
    /// Keeps the first `limit` lines, and notes how many are gone.
    pub fn shortened(mut self, limit: usize) -> Self {
        let (mut room, mut omitted) = (limit, 0);
        for hunk in &mut self.hunks {
            omitted += hunk.lines.len().saturating_sub(room);
            hunk.lines.truncate(room);
            room -= hunk.lines.len();
        }
        self.hunks.retain(|hunk| !hunk.lines.is_empty());
        self.note_omitted(omitted);
        self
    }

    pub fn note_omitted(&mut self, lines: usize) {
        self.notes.extend((lines > 0).then(|| format!("{lines} more lines are not shown")));
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffLine {
    pub kind: LineKind,
    /// From 1: in the old file for a removed line, otherwise in the new one.
    pub number: usize,
    pub text: String,
    /// The changed words, as byte ranges of `text`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Range<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Same,
    Added,
    Removed,
}

impl LineKind {
    pub fn sign(self) -> char {
        match self {
            Self::Same => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}
