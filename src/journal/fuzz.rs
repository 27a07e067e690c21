//! Any file is refused or read. What is read survives a crash at any byte, and being written again.

use std::path::Path;

use super::format::{self, Contents};
use crate::protocol::Entry;

/// Empty if the file is refused.
pub fn entries(file: &[u8]) -> Vec<Entry> {
    let parse = |bytes: &[u8]| format::parse(Path::new("journal.jsonl"), bytes).ok();
    let Some(Contents { entries, whole, .. }) = parse(file) else { return Vec::new() };
    let header = file.iter().take_while(|byte| **byte != b'\n').count();

    // What follows `whole` is torn already, though it may start with what would be an entry.
    let cut = fastrand::Rng::with_seed(file.len() as u64).usize(header..=whole);
    assert!(entries.starts_with(&parse(&file[..cut]).expect("a torn journal opens").entries));

    let mut resumed = [&file[..whole], b"\n"].concat();
    let again: Vec<_> = entries.iter().filter_map(|entry| format::line(entry).ok()).collect();
    resumed.extend(again.concat());
    let read = parse(&resumed).expect("what was written can be read");
    assert_eq!((read.entries.len(), read.whole), (entries.len() + again.len(), resumed.len()));
    entries
}
