//! Any patch is refused, or changes just the lines that it names.

use super::parse::{HunkLine, Operation, PatchHunk, parse};
use super::place::{Placed, replacements};
use crate::workspace::Document;

const BEGIN: &[u8] = b"*** Begin Patch";

/// The input is a file, and then a patch to it.
pub fn patches(input: &[u8]) {
    let start = input.windows(BEGIN.len()).position(|bytes| bytes == BEGIN);
    let (file, patch) = input.split_at(start.unwrap_or(0));
    let patch = String::from_utf8_lossy(patch);
    let (Ok(sections), Some(document)) = (parse(&patch), Document::decode(file)) else { return };
    assert_eq!(document.splice(&[]).as_deref(), Ok(file));
    for section in sections {
        if let Operation::Update { hunks, .. } = section.operation {
            check_update(&document, &hunks);
        }
    }
}

fn check_update(document: &Document, hunks: &[PatchHunk<'_>]) {
    let text = document.text();
    let Ok(Placed { edits, already }) = replacements(text, hunks) else { return };
    let (mut removed, mut inserted, mut reached) = (Vec::new(), Vec::new(), 0);
    for (range, new) in &edits {
        assert!(reached <= range.start, "{edits:?}");
        assert!(range.start == 0 || text[..range.start].ends_with('\n'), "{edits:?}");
        removed.extend(text[range.clone()].split_terminator('\n').map(str::trim));
        inserted.extend(new.split_terminator('\n'));
        reached = range.end;
    }
    let (mut to_remove, mut to_insert) = (Vec::new(), Vec::new());
    let applied = (1..).zip(hunks).filter(|(number, _)| !already.contains(number));
    for line in applied.flat_map(|(_, hunk)| &hunk.lines) {
        match line {
            HunkLine::Keep(_) => {}
            HunkLine::Remove(old) => to_remove.push(old.trim()),
            HunkLine::Insert(new) => to_insert.push(*new),
        }
    }
    assert_eq!((removed, inserted), (to_remove, to_insert));

    let edits: Vec<_> = edits.iter().map(|(range, new)| (range.clone(), new.as_str())).collect();
    if let Err(missing) = document.splice(&edits) {
        assert!(edits.iter().any(|(_, new)| new.contains(missing)), "{missing:?}");
    }
}
