//! Compares two versions of a file: by structure where it has a grammar, and otherwise by word.
//!
//! Hunks ignore encoding and line endings; a change to those is named in a note, never hidden.

mod changes;
mod edit;
mod folding;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hunks;
mod inline_tests;
mod lines;
pub mod merge;
pub mod mutation;
mod nodes;
pub mod renames;
mod storage;
mod structure;
pub mod test_code;
mod words;
pub mod worker;

use std::borrow::Cow;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

pub use edit::Edit;
pub use hunks::CONTEXT_LINES;

use self::changes::TextChanges;
use self::hunks::Hunks;
use self::lines::Lines;
use self::structure::{Language, SyntaxDiff};
use self::worker::{DiffRequest, Request};
use crate::plan::Change;
use crate::protocol::{DiffLine, FileDiff, FoldReason, Hunk, LineKind};
use crate::text::{self, Charset};
use crate::workspace::Document;

/// Everything known about one file's change. Front ends get only `diff`.
#[derive(Serialize, Deserialize)]
pub struct FileComparison {
    pub diff: FileDiff,
    /// The removed spans, then the added ones. Unlike hunks, they are never truncated.
    pub spans: [Vec<ChangedSpan>; 2],
    /// The number and the text of a line with a syntax error that is new.
    pub new_error: Option<(usize, String)>,
}

/// Changed bytes of one line. A line break that matters is an empty span at its end.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangedSpan {
    pub line: usize,
    pub start: usize,
    pub end: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
}

/// `None` stands for a file that does not exist on that side.
pub fn compare(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> FileDiff {
    report(path, old, new, CONTEXT_LINES, None).diff
}

/// Compares with `context` lines around each hunk, and at least [`CONTEXT_LINES`].
pub fn report(
    path: &str,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    context: usize,
    declared: Option<Charset>,
) -> FileComparison {
    let diff = FileDiff::without_hunks(path, Change::between(old.is_some(), new.is_some()));
    let mut report = FileComparison::of(diff);
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    if old == new {
        report.diff.language = Language::of(path, "").map(|language| language.name.to_owned());
        return report;
    }
    let Some([before, after]) = Document::decode_pair([old, new], declared) else {
        let sizes = [old, new].map(|bytes| text::size(bytes.len() as u64));
        report.diff.stat.fold = Some(FoldReason::Binary);
        report.diff.notes.push(format!("binary file: {} → {}", sizes[0], sizes[1]));
        return report;
    };
    let texts = [before.text(), after.text()];
    report = FileComparison::between(report.diff, texts, context.max(CONTEXT_LINES));
    let diff = &mut report.diff;
    let (notes, is_stored_alike) = storage::changes([old, new], [&before, &after]);
    diff.notes.extend(notes);
    if diff.hunks.is_empty() && diff.notes.is_empty() {
        let has_same_text = texts[0] == texts[1] && !texts[0].is_empty();
        let subject = if has_same_text { "line endings" } else { "encoding" };
        diff.notes.push(format!("{subject} changed"));
    }
    let is_unmarked = report.spans.iter().all(Vec::is_empty) && !diff.hunks.is_empty();
    diff.stat.is_format = is_unmarked && diff.stat.change == Change::Modified && is_stored_alike;
    report
}

pub fn has_grammar(path: &str) -> bool {
    Language::of(path, "").is_some()
}

impl FileComparison {
    pub fn of(diff: FileDiff) -> Self {
        Self { diff, spans: Default::default(), new_error: None }
    }

    fn between(mut diff: FileDiff, texts: [&str; 2], context: usize) -> Self {
        diff.stat.fold = folding::of(&diff.stat.path, texts);
        diff.language = language_of(&diff, texts).map(|language| language.name.to_owned());
        if diff.language.is_none() {
            return Self::by_word(diff, texts, context);
        }
        let why = if texts.iter().any(|text| text.len() > structure::MAX_TEXT_BYTES) {
            format!("it is over {}", text::size(structure::MAX_TEXT_BYTES as u64))
        } else {
            let job = DiffRequest { diff: diff.clone(), texts: texts.map(Cow::from), context };
            if let Some(report) = worker::run(&Request::Diff(job)) {
                return report;
            }
            "parsing it failed, or took too much time or memory".to_owned()
        };
        diff.fallback = Some(format!("{why}, so it is compared as text"));
        Self::by_word(diff, texts, context)
    }

    /// `None` if the parser gave up.
    fn by_structure(job: &DiffRequest<'_>) -> Option<Self> {
        let (mut diff, texts) = (job.diff.clone(), job.texts.each_ref().map(|text| &**text));
        let structure = SyntaxDiff::new(texts, language_of(&diff, texts)?)?;
        if structure.gave_up() {
            diff.fallback =
                Some("a part was too large to align, and is marked as changed throughout".into());
        }
        let lines = texts.map(Lines::new);
        diff.symbols = structure.outline(&lines);
        let new_error =
            structure.new_error(&lines).map(|line| (line + 1, lines[1].text(line).to_owned()));
        let changes = structure.changes(&lines);
        let hunks = Hunks { lines: &lines, changes: &changes, structure: Some(&structure) };
        Some(Self { new_error, ..Self::with_hunks(diff, &hunks, job.context) })
    }

    fn by_word(mut diff: FileDiff, texts: [&str; 2], context: usize) -> Self {
        let lines = texts.map(Lines::new);
        let (changes, is_coarse) = words::compare(&lines);
        if is_coarse && diff.fallback.is_none() {
            diff.fallback = Some("a part took too long, and is compared by whole lines".into());
        }
        let hunks = Hunks { lines: &lines, changes: &changes, structure: None };
        Self::with_hunks(diff, &hunks, context)
    }

    fn with_hunks(mut diff: FileDiff, hunks: &Hunks<'_>, context: usize) -> Self {
        let blocks = hunks.blocks();
        [diff.stat.removed, diff.stat.added] =
            [0, 1].map(|side| blocks.iter().map(|block| block[side].len()).sum());
        let omitted;
        (diff.hunks, omitted) = hunks.build(&blocks, context);
        diff.note_omitted(omitted);
        let spans = [0, 1].map(|side| spans(hunks.changes, side, &hunks.lines[side]));
        Self { diff, spans, new_error: None }
    }
}

fn language_of(diff: &FileDiff, [old, new]: [&str; 2]) -> Option<&'static Language> {
    Language::of(&diff.stat.path, if new.is_empty() { old } else { new })
}

fn spans(changes: &TextChanges, side: usize, lines: &Lines<'_>) -> Vec<ChangedSpan> {
    let mut spans = Vec::new();
    for mark in &changes.marks[side] {
        for line in lines.at(mark.bytes.start)..=lines.at(mark.bytes.end - 1) {
            let (bytes, length) = (lines.range(line), lines.text(line).len());
            let (start, moved) = (mark.bytes.start.saturating_sub(bytes.start), mark.is_moved);
            let end = (mark.bytes.end.min(bytes.end) - bytes.start).min(length);
            spans.push(ChangedSpan { line: line + 1, start, end, moved });
        }
    }
    spans
}

/// Several diffs as plain text, each under its path.
pub fn unified_all(diffs: &[FileDiff]) -> String {
    diffs.iter().map(|it| format!("--- {}\n{}", it.stat.path, unified(it))).collect()
}

/// A diff as plain text, for a model or a log.
pub fn unified(diff: &FileDiff) -> String {
    let mut text = String::new();
    for hunk in &diff.hunks {
        let _ = writeln!(text, "@@ line {}", hunk.lines.first().map_or(1, |line| line.number));
        let is_changed = |line: &DiffLine| line.kind != LineKind::Same || line.was.is_some();
        for run in hunk.lines.chunk_by(|a, b| is_changed(a) && is_changed(b)) {
            let old = run.iter().filter_map(|line| {
                line.was.as_ref().or((line.kind == LineKind::Removed).then_some(&line.text))
            });
            text.extend(old.map(|line| format!("-{line}\n")));
            let new = run.iter().filter(|line| line.kind != LineKind::Removed);
            text.extend(new.map(|line| {
                format!("{}{}\n", if is_changed(line) { '+' } else { ' ' }, line.text)
            }));
        }
    }
    diff.notes.iter().fold(text, |text, note| format!("{text}({note})\n"))
}

/// Copies one hunk's lines from `source` into `target`, the other side of the diff. `None` if the
/// target's encoding cannot hold them.
pub fn apply_hunk(
    hunk: &Hunk,
    source: &[u8],
    target: &[u8],
    is_revert: bool,
    declared: Option<Charset>,
) -> Option<Vec<u8>> {
    let (from, to) = if is_revert { (&hunk.old, &hunk.new) } else { (&hunk.new, &hunk.old) };
    let [donor, base] = Document::decode_pair([source, target], declared)?;
    let (given, place) =
        (Lines::new(donor.text()).bytes(from.clone()), Lines::new(base.text()).bytes(to.clone()));
    let text =
        [&base.text()[..place.start], &donor.text()[given.clone()], &base.text()[place.end..]]
            .concat();
    // The last hunk also brings the source's encoding and line endings.
    if text == donor.text() {
        Some(source.to_vec())
    } else {
        base.splice(&[(place, &donor.text()[given])]).ok()
    }
}

#[cfg(test)]
mod tests;
