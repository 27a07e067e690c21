//! Compares two versions of a file by line, and changed lines by word.
//!
//! Hunks ignore encoding and line endings; a change to those is named in a note, never hidden.

use std::fmt::Write;
use std::io;
use std::time::{Duration, Instant};

use similar::{
    Algorithm, ChangeTag, DiffTag, InlineChange, InlineChangeMode, InlineChangeOptions, TextDiff,
};

use crate::plan::Change;
use crate::protocol::{DiffLine, FileDiff, FileStat, Hunk, LineKind};
use crate::text;
use crate::workspace::{Document, LARGEST_FILE, Store, TreeChange};

const CONTEXT_LINES: usize = 3;
const MOST_LINES: usize = 20_000;
const LONGEST_LINE: usize = 4_000;
/// A larger block of changed lines, in bytes, is not compared by word.
const MOST_WORD_DIFFED: usize = 200_000;
/// Past this the diff stays correct but gets coarser.
const BUDGET: Duration = Duration::from_secs(1);

/// `None` stands for a file that does not exist on that side.
pub fn compare(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> FileDiff {
    let mut diff = without_hunks(path, Change::between(old.is_some(), new.is_some()));
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let (Some(before), Some(after)) = (Document::decode(old), Document::decode(new)) else {
        let sizes = [old, new].map(|bytes| text::size(bytes.len() as u64));
        diff.notes.push(format!("binary file: {} → {}", sizes[0], sizes[1]));
        return diff;
    };
    add_hunks(&mut diff, before.text(), after.text());
    if !old.is_empty() && !new.is_empty() {
        let [before, after] = [&before, &after].map(format_of);
        for ((subject, before), (_, after)) in before.into_iter().zip(after) {
            diff.notes.extend((before != after).then(|| format!("{subject}: {before} → {after}")));
        }
    }
    if old != new && diff.hunks.is_empty() && diff.notes.is_empty() {
        diff.notes.push("line endings changed".to_owned());
    }
    diff
}

/// The diff of a file between two snapshots.
pub fn compare_stored(store: &Store, change: &TreeChange) -> io::Result<FileDiff> {
    let content = |node: &Option<_>| node.as_ref().map(|node| store.content(node)).transpose();
    let (old, new) = (content(&change.old)?, content(&change.new)?);
    if old == Some(None) || new == Some(None) {
        let mut diff = without_hunks(&change.path, change.kind());
        diff.notes.push(format!("not stored: unreadable, or over {}", text::size(LARGEST_FILE)));
        return Ok(diff);
    }
    let mut diff = compare(&change.path, old.flatten().as_deref(), new.flatten().as_deref());
    if let (Some(old), Some(new)) = (&change.old, &change.new)
        && old.mode != new.mode
    {
        diff.notes.push(format!("mode: {:o} → {:o}", old.mode, new.mode));
    }
    Ok(diff)
}

/// A diff as plain text, for a model or a log.
pub fn unified(diff: &FileDiff) -> String {
    let mut text = String::new();
    for hunk in &diff.hunks {
        let _ = writeln!(text, "@@ line {}", hunk.lines.first().map_or(1, |line| line.number));
        for line in &hunk.lines {
            let _ = writeln!(text, "{}{}", line.kind.sign(), line.text);
        }
    }
    diff.notes.iter().fold(text, |text, note| format!("{text}({note})\n"))
}

fn without_hunks(path: &str, change: Change) -> FileDiff {
    let stat = FileStat { path: path.to_owned(), change, added: 0, removed: 0 };
    FileDiff { stat, notes: Vec::new(), hunks: Vec::new() }
}

fn format_of(document: &Document) -> [(&'static str, String); 3] {
    [
        ("encoding", document.charset().name()),
        ("line endings", document.line_endings().to_owned()),
        ("final newline", if document.is_unterminated() { "no" } else { "yes" }.to_owned()),
    ]
}

fn add_hunks(diff: &mut FileDiff, old: &str, new: &str) {
    let deadline = Instant::now() + BUDGET;
    // Split here, because `similar` would also end a line at a lone CR.
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut config = TextDiff::configure();
    let lines = config.algorithm(Algorithm::Patience).deadline(deadline).diff_slices(&old, &new);
    let mut words = InlineChangeOptions::new();
    words.mode(InlineChangeMode::UnicodeWords);
    let (mut room, mut omitted) = (MOST_LINES, 0);
    for group in lines.grouped_ops(CONTEXT_LINES) {
        let mut hunk = Hunk { lines: Vec::new() };
        for op in &group {
            let (before, after) = (&old[op.old_range()], &new[op.new_range()]);
            let changed = op.tag() != DiffTag::Equal;
            if changed {
                diff.stat.removed += before.len();
                diff.stat.added += after.len();
            }
            let length = before.len() + if changed { after.len() } else { 0 };
            let shown = length.min(room);
            (room, omitted) = (room - shown, omitted + length - shown);
            let bytes: usize = before.iter().chain(after).map(|line| line.len()).sum();
            if shown < length || bytes > MOST_WORD_DIFFED {
                hunk.lines
                    .extend(lines.iter_changes(op).take(shown).map(|change| line(&change.into())));
            } else {
                let changes =
                    lines.iter_inline_changes_with_options_deadline(op, words, Some(deadline));
                hunk.lines.extend(changes.map(|change| line(&change)));
            }
        }
        diff.hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    }
    diff.note_omitted(omitted);
}

fn line(change: &InlineChange<'_, str>) -> DiffLine {
    let (mut content, mut marks) = (String::new(), Vec::new());
    for (changed, piece) in change.values() {
        let start = content.len();
        content.push_str(piece.trim_end_matches('\n'));
        if *changed && content.len() > start && content.len() <= LONGEST_LINE {
            marks.push(start..content.len());
        }
    }
    let kind = match change.tag() {
        ChangeTag::Equal => LineKind::Same,
        ChangeTag::Insert => LineKind::Added,
        ChangeTag::Delete => LineKind::Removed,
    };
    let number = change.new_index().or(change.old_index()).unwrap_or(0) + 1;
    DiffLine { kind, number, text: text::clip(&content, LONGEST_LINE), marks }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(old: &str, new: &str, expected: &str) {
        let mut diff = compare("f", Some(old.as_bytes()), Some(new.as_bytes()));
        for line in diff.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
            for mark in line.marks.iter().rev() {
                line.text.insert(mark.end, '»');
                line.text.insert(mark.start, '«');
            }
        }
        assert_eq!(unified(&diff), expected);
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        check("f(len(xs) - 1)\n", "f(len(xs))\n", "@@ line 1\n-f(len(xs)« - 1»)\n+f(len(xs))\n");
    }

    #[test]
    fn changes_that_lines_cannot_show_are_named() {
        check("a\r\n", "a\n", "(line endings: CRLF → LF)\n");
        check(
            "a\n",
            "\u{feff}a",
            "(encoding: UTF-8 → UTF-8 with BOM)\n(final newline: yes → no)\n",
        );
        check("a\r\nb\n", "a\nb\r\n", "(line endings changed)\n");
        check("\0\0\x01", "\0\0", "(binary file: 3 bytes → 2 bytes)\n");
    }
}
