//! What an agent has seen of files. The JSON is a stored format.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::ObjectId;

/// Files by absolute path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenFiles {
    /// Each file's content when the agent last saw it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    seen: BTreeMap<String, ObjectId>,
    /// The lines of that content that the agent was never shown, for the files that have any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unread: BTreeMap<String, LineSet>,
}

impl SeenFiles {
    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.seen.keys()
    }

    /// The same, with the files below `from` below `to`.
    pub fn moved(self, from: &Path, to: &Path) -> Self {
        let moved = |path: String| match Path::new(&path).strip_prefix(from) {
            Ok(rest) => to.join(rest).to_string_lossy().into_owned(),
            Err(_) => path,
        };
        Self {
            seen: self.seen.into_iter().map(|(path, content)| (moved(path), content)).collect(),
            unread: self.unread.into_iter().map(|(path, lines)| (moved(path), lines)).collect(),
        }
    }

    /// The file's content as the agent saw it, and the lines that it did not see.
    pub fn get(&self, path: &str) -> Option<(&ObjectId, LineSet)> {
        Some((self.seen.get(path)?, self.unread.get(path).cloned().unwrap_or_default()))
    }

    /// Two looks at the same content add up.
    pub fn insert(&mut self, path: String, content: ObjectId, mut unread: LineSet) {
        if let Some((_, before)) = self.get(&path).filter(|(known, _)| **known == content) {
            unread = unread.intersection(&before);
        }
        if unread.0.is_empty() {
            self.unread.remove(&path);
        } else {
            self.unread.insert(path.clone(), unread);
        }
        self.seen.insert(path, content);
    }

    pub fn extend(&mut self, newer: &Self) {
        for (path, content) in &newer.seen {
            let unread = newer.unread.get(path).cloned().unwrap_or_default();
            self.insert(path.clone(), content.clone(), unread);
        }
    }

    /// Adds the files that are not known yet, with none of their lines.
    pub fn note_versions(&mut self, newer: &Self) {
        for (path, content) in &newer.seen {
            if !self.seen.contains_key(path) {
                self.insert(path.clone(), content.clone(), LineSet::all());
            }
        }
    }

    /// For a result that reaches the model only in part.
    pub fn forget_lines(&mut self) {
        self.unread = self.seen.keys().map(|path| (path.clone(), LineSet::all())).collect();
    }
}

/// Lines, counted from 0, as ranges in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LineSet(Vec<Range<usize>>);

impl LineSet {
    pub fn all() -> Self {
        Self(Vec::from_iter(std::iter::once(0..u32::MAX as usize)))
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.0
    }

    pub fn contains(&self, line: usize) -> bool {
        let next = self.0.partition_point(|range| range.end <= line);
        self.0.get(next).is_some_and(|range| range.start <= line)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let overlap = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let overlaps = self.0.iter().flat_map(|a| other.0.iter().map(move |b| overlap(a, b)));
        Self(overlaps.filter(|range| !range.is_empty()).collect())
    }
}

/// The lines must come in order.
impl FromIterator<usize> for LineSet {
    fn from_iter<I: IntoIterator<Item = usize>>(lines: I) -> Self {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for line in lines {
            match ranges.last_mut().filter(|last| last.end == line) {
                Some(last) => last.end += 1,
                None => ranges.push(line..line + 1),
            }
        }
        Self(ranges)
    }
}
