//! Draws a file's diff. Approvals, the transcript and the Changes view all use it.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Row, Styled};
use crate::plan::Change;
use crate::protocol::{DiffLine, FileDiff, FileStat, LineKind};
use crate::syntax::{Highlighter, Tokens};
use crate::tui::theme::Theme;

/// Later lines are shown plain, so that a huge diff opens at once.
const MOST_HIGHLIGHTED: usize = 400;

#[derive(Default)]
pub struct DiffRows {
    pub rows: Vec<Row>,
    /// The row at which each hunk starts.
    pub hunks: Vec<usize>,
}

pub fn lay_out(diff: &FileDiff, columns: usize, theme: &Theme) -> DiffRows {
    let numbers = diff.hunks.iter().flat_map(|hunk| &hunk.lines).map(|line| line.number);
    let digits = numbers.max().unwrap_or(0).to_string().len().max(2);
    let mut laid_out = DiffRows::default();
    let mut highlighted = 0;
    for (index, hunk) in diff.hunks.iter().enumerate() {
        laid_out.hunks.push(laid_out.rows.len());
        if index > 0 {
            laid_out.rows.push(Span::styled(format!("{:>digits$}", "⋯"), theme.muted).into());
        }
        let mut highlighter = Highlighter::for_path(&diff.stat.path);
        for line in &hunk.lines {
            highlighted += 1;
            let in_new_file = line.kind != LineKind::Removed && highlighted <= MOST_HIGHLIGHTED;
            let tokens = if in_new_file { highlighter.line(&line.text) } else { Tokens::new() };
            laid_out.rows.extend(line_rows(line, &tokens, digits, columns, theme));
        }
    }
    let notes = diff.notes.iter().flat_map(|note| Styled::new(note, theme.warning).wrap(columns));
    laid_out.rows.extend(notes);
    laid_out
}

/// Several diffs, each under its file's name if there is more than one.
pub fn lay_out_all(diffs: &[FileDiff], columns: usize, theme: &Theme) -> Vec<Row> {
    let mut rows = Vec::new();
    for diff in diffs {
        if diffs.len() > 1 {
            rows.extend(name(&diff.stat, theme).wrap(columns));
        }
        rows.extend(lay_out(diff, columns, theme).rows);
    }
    rows
}

pub fn name(stat: &FileStat, theme: &Theme) -> Styled {
    let change = Some(stat.change);
    Styled::new(&format!("{} ", Change::sign(change)), theme.change(change))
        .with(&stat.path, Style::new())
}

/// Such as `+22 -2`.
pub fn counts(added: usize, removed: usize, theme: &Theme) -> Styled {
    let count = |sign, number| if number > 0 { format!(" {sign}{number}") } else { String::new() };
    Styled::new(&count('+', added), theme.good).with(&count('-', removed), theme.bad)
}

fn line_rows(
    line: &DiffLine,
    tokens: &Tokens,
    digits: usize,
    columns: usize,
    theme: &Theme,
) -> Vec<Row> {
    let (base, word) = match line.kind {
        LineKind::Same => (Style::new(), Style::new()),
        LineKind::Added => (theme.added, theme.added_word),
        LineKind::Removed => (theme.removed, theme.removed_word),
    };
    let (text, gutter) = match line.kind {
        LineKind::Same => (Styled::highlighted(&line.text, tokens, theme), theme.muted),
        LineKind::Added | LineKind::Removed => (
            Styled::marked(&line.text, base, line.marks.iter().map(|mark| (mark.clone(), word))),
            base,
        ),
    };
    let first = Span::styled(format!("{:>digits$} {} ", line.number, line.kind.sign()), gutter);
    let mut rows = text.hang(&first, &Span::styled(" ".repeat(digits + 3), gutter), columns);
    for row in &mut rows {
        row.push_span(Span::styled(" ".repeat(columns.saturating_sub(row.width())), base));
    }
    rows
}
