//! Finds where each hunk of a patch belongs. Context lines keep the file's own bytes.

use std::ops::Range;

use super::parse::{HunkLine, PatchHunk};
use crate::tools::edit::nearest;

/// Ways to compare lines, strictest first. A looser one is tried only if nothing has matched.
const COMPARISONS: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

/// A byte range of whole lines, and the text that replaces it.
pub type Replacement = (Range<usize>, String);

#[derive(Default)]
pub struct Placed {
    /// In order, and disjoint.
    pub edits: Vec<Replacement>,
    /// The numbers of the hunks whose outcome the text has already.
    pub already: Vec<usize>,
}

/// The error names the hunk that does not fit.
pub fn replacements(text: &str, hunks: &[PatchHunk<'_>]) -> Result<Placed, String> {
    let (mut cursor, mut placed) = (Cursor::new(text), Placed::default());
    for (number, hunk) in (1..).zip(hunks) {
        match cursor.place(hunk).map_err(|why| format!("hunk {number} {why}"))? {
            Some(edits) => placed.edits.extend(edits),
            None => placed.already.push(number),
        }
    }
    Ok(placed)
}

struct Cursor<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    starts: Vec<usize>,
    line: usize,
    /// The line that the last hunk's `@@` named.
    anchor: Option<usize>,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str) -> Self {
        let starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, lines: text.split_terminator('\n').collect(), starts, line: 0, anchor: None }
    }

    /// `None` if the hunk has been applied already.
    fn place(&mut self, hunk: &PatchHunk<'_>) -> Result<Option<Vec<Replacement>>, String> {
        // A blank line between hunks looks like context, and is safe to ignore.
        let blanks =
            hunk.lines.iter().rev().take_while(|line| matches!(line, HunkLine::Keep(""))).count();
        let lines = &hunk.lines[..hunk.lines.len() - blanks];
        if lines.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let anchor = self.find_anchor(&hunk.anchors)?;
        let start = self
            .locate(&hunk.lines, anchor, hunk.at_end)
            .or_else(|_| self.locate(lines, anchor, hunk.at_end));
        let applied_at = match start {
            Ok(start) => self.find_additions(lines, start),
            Err(_) => self.find_outcome(lines, anchor),
        };
        if let Some(at) = applied_at {
            // The cursor moves on here too, or the next hunk could claim the same lines.
            (self.line, self.anchor) = (at + outcome(lines).len(), anchor);
            return Ok(None);
        }
        let start = start?;
        if start < self.line {
            return Err("lies before the hunk above it. Put hunks in the file's order.".to_owned());
        }
        (self.line, self.anchor) = (start, anchor);
        let mut edits = Vec::new();
        for run in
            lines.chunk_by(|a, b| matches!(a, HunkLine::Keep(_)) == matches!(b, HunkLine::Keep(_)))
        {
            let (start, mut new) = (self.starts[self.line], String::new());
            for line in run {
                match line {
                    HunkLine::Keep(_) | HunkLine::Remove(_) => self.line += 1,
                    HunkLine::Insert(line) => new.extend([line, "\n"]),
                }
            }
            if !matches!(run[0], HunkLine::Keep(_)) {
                edits.push((start..self.starts[self.line], new));
            }
        }
        Ok(Some(edits))
    }

    /// Where a hunk that only adds lines has added them, if that is at `start`, where it would match again.
    fn find_additions(&self, lines: &[HunkLine<'_>], start: usize) -> Option<usize> {
        if lines.iter().any(|line| matches!(line, HunkLine::Remove(_))) || !adds_words(lines) {
            return None;
        }
        let ahead = lines.iter().take_while(|line| matches!(line, HunkLine::Insert(_))).count();
        let places = [start.checked_sub(ahead), (ahead == lines.len()).then_some(start)];
        places
            .into_iter()
            .flatten()
            .find(|at| *at >= self.line && self.has_at(*at, &outcome(lines)))
    }

    /// Where the hunk's outcome plainly stands in the place of its old lines, if those are gone.
    fn find_outcome(&self, lines: &[HunkLine<'_>], anchor: Option<usize>) -> Option<usize> {
        let (old, new) = (Vec::from_iter(lines.iter().filter_map(|it| it.old())), outcome(lines));
        let from = anchor.unwrap_or(self.line);
        // What is left after a deletion proves it only if it lies on both sides.
        let mut ends = [lines.first(), lines.last()].into_iter().flatten();
        let is_enclosed = ends.all(|line| matches!(line, HunkLine::Keep(_)));
        let is_telling = adds_words(lines) || is_enclosed && new.iter().any(|it| has_words(it));
        if !is_telling || !self.matches(&old, from).is_empty() {
            return None;
        }
        let likely = nearest::most_similar_range(self.text, &old.join("\n"))?;
        let last = anchor.map_or(self.lines.len(), |line| self.end_of_block(line));
        let mut found = (from.max(self.line)..last).filter(|line| self.has_at(*line, &new));
        found.find(|at| self.starts[*at] < likely.end && likely.start < self.starts[at + new.len()])
    }

    /// The first line after `head` that is indented no further.
    fn end_of_block(&self, head: usize) -> usize {
        let indent = |line: usize| self.lines[line].len() - self.lines[line].trim_start().len();
        let is_outside =
            |line: &usize| has_words(self.lines[*line]) && indent(*line) <= indent(head);
        (head + 1..self.lines.len()).find(is_outside).unwrap_or(self.lines.len())
    }

    fn has_at(&self, line: usize, wanted: &[&str]) -> bool {
        let here = self.lines.get(line..line + wanted.len());
        here.is_some_and(|here| here.iter().zip(wanted).all(|(a, b)| a.trim_end() == b.trim_end()))
    }

    /// The line that the innermost `@@` names, which may be before the cursor.
    fn find_anchor(&self, anchors: &[&str]) -> Result<Option<usize>, String> {
        anchors.iter().try_fold(None, |outer, anchor| {
            let from = outer.unwrap_or(self.line);
            let mut outwards = (from..self.lines.len()).chain((0..from).rev());
            let exact = outwards.clone().find(|line| self.lines[*line].trim() == *anchor);
            let found = exact.or_else(|| outwards.find(|line| self.lines[*line].contains(anchor)));
            found.map(Some).ok_or_else(|| {
                let nearest = nearest::most_similar(self.text, anchor);
                format!("names the line {anchor:?}, which is not there. {nearest}")
            })
        })
    }

    fn locate(
        &self,
        lines: &[HunkLine<'_>],
        anchor: Option<usize>,
        at_end: bool,
    ) -> Result<usize, String> {
        let mut from = anchor.filter(|_| anchor != self.anchor).unwrap_or(self.line);
        let wanted: Vec<&str> = lines.iter().filter_map(|line| line.old()).collect();
        if wanted.is_empty() {
            return Ok(anchor.filter(|_| !at_end).map_or(self.lines.len(), |line| line + 1));
        }
        if at_end {
            from = from.max(self.lines.len().saturating_sub(wanted.len()));
        }
        match self.matches(&wanted, from)[..] {
            [] => Err(format!(
                "does not match. {}",
                nearest::most_similar(self.text, &wanted.join("\n"))
            )),
            [only] => Ok(only),
            [first, ..] if anchor.is_some() => Ok(first),
            ref several => {
                let offsets: Vec<_> = several.iter().map(|line| self.starts[*line]).collect();
                let places = nearest::around(self.text, &offsets);
                let count = several.len();
                Err(format!("matches {count} places. Add context or an @@ line.\n{places}"))
            }
        }
    }

    fn matches(&self, wanted: &[&str], from: usize) -> Vec<usize> {
        let under = |form: fn(&str) -> &str| {
            let windows = self.lines.windows(wanted.len()).enumerate().skip(from);
            let same = windows
                .filter(|(_, here)| here.iter().zip(wanted).all(|(a, b)| form(a) == form(b)));
            same.map(|(line, _)| line).collect::<Vec<_>>()
        };
        COMPARISONS.into_iter().map(under).find(|found| !found.is_empty()).unwrap_or_default()
    }
}

/// The lines that a hunk leaves.
fn outcome<'a>(lines: &[HunkLine<'a>]) -> Vec<&'a str> {
    lines.iter().filter_map(|line| line.kept_or_new()).collect()
}

fn adds_words(lines: &[HunkLine<'_>]) -> bool {
    lines.iter().any(|line| matches!(line, HunkLine::Insert(new) if has_words(new)))
}

/// A blank line or a brace could be anywhere, and so shows nothing.
fn has_words(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}
