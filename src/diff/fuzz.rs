//! The hunks of any two files hold all that differs, and a merge loses no side's work.

use super::lines::Lines;
use super::merge::{Merged, merge};
use super::{apply_hunk, compare, report};
use crate::protocol::Hunk;
use crate::workspace::Document;

/// The input is a path on a line, the old file, a line of `--`, and the new file.
pub fn diff(input: &[u8]) {
    let Some((path, files)) = split(input, b"\n") else { return };
    let Some((old, new)) = split(files, b"--\n") else { return };
    let path = String::from_utf8_lossy(path);
    check_merges(old, new);
    let Some([before, after]) = Document::decode_pair([old, new], None) else {
        return;
    };
    let report = report(&path, Some(old), Some(new), input.len() % 9, None);
    let (hunks, lines) = (&report.diff.hunks, [before.text(), after.text()].map(Lines::new));
    assert_eq!(old == new, hunks.is_empty() && report.diff.notes.is_empty(), "a change is hidden");
    hunks.iter().for_each(check_marks);
    for (spans, lines) in report.spans.iter().zip(&lines) {
        for span in spans {
            assert!(lines.text(span.line - 1).get(span.start..span.end).is_some(), "{span:?}");
        }
    }

    let mut reverted = after.text().to_owned();
    for hunk in hunks.iter().rev() {
        let was = &before.text()[lines[0].bytes(hunk.old.clone())];
        reverted.replace_range(lines[1].bytes(hunk.new.clone()), was);
    }
    assert_eq!(reverted, before.text());

    // As in a review, the diff is recomputed after each hunk.
    let (mut now, mut next) = (new.to_vec(), hunks.first().cloned());
    for _ in 0..3 {
        let Some(bytes) = next.and_then(|hunk| apply_hunk(&hunk, old, &now, true, None)) else {
            break;
        };
        assert!(hunks.len() > 1 || bytes == old, "the last hunk restores the bytes");
        next =
            (bytes != old).then(|| compare(&path, Some(old), Some(&bytes)).hunks.pop()).flatten();
        now = bytes;
    }
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes.windows(separator.len()).position(|window| window == separator)?;
    Some((&bytes[..at], &bytes[at + separator.len()..]))
}

/// Front ends slice a line's text at its marks, so they must be valid ranges.
fn check_marks(hunk: &Hunk) {
    for line in &hunk.lines {
        let colours = line.colours.iter().map(|(start, end, _)| *start..*end);
        for range in line.marks.iter().chain(&line.moved).cloned().chain(colours) {
            assert!(line.text.get(range).is_some(), "{line:?}");
        }
    }
}

fn check_merges(base: &[u8], changed: &[u8]) {
    for (ours, theirs) in [(base, changed), (changed, base), (changed, changed)] {
        if let Some(merged) = merge(base, ours, theirs) {
            assert_eq!(merged, Merged::Clean(changed.to_vec()));
        }
    }
    // A competing edit that has dropped the second half.
    let rival = &base[..base.len() / 2];
    if let Some(Merged::Marked(marked)) = merge(base, changed, rival) {
        assert!(changed != base && changed != rival, "{}", marked.escape_ascii());
    }
}
