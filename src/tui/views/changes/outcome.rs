//! The rows above the changes: the verdict on them, the agent's answer, and the comments without a line.

use ratatui::style::Style;

use crate::protocol::Comment;
use crate::text;
use crate::transcript::Report;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::view_model::Comments;

/// A lower view needs all of its rows for the diff.
const MIN_HEIGHT: usize = 14;
const MAX_GONE_ROWS: usize = 3;
const MORE: &str = "… (esc shows all)";

pub struct Outcome<'a> {
    /// `None` while the agent works, since its verdict is yet to come.
    pub verdict: Option<&'a Report>,
    /// True if the user has taken changes back since the verdict.
    pub is_outdated: bool,
    pub answer: Option<&'a str>,
}

impl Outcome<'_> {
    pub(super) fn rows(&self, columns: usize, height: usize, theme: &Theme) -> Vec<Row> {
        if height < MIN_HEIGHT {
            return Vec::new();
        }
        let verdict = self.verdict.map(|report| {
            let (status, ink) = report.status();
            let (lead, style) = match self.is_outdated {
                true => ("Before you took changes back: ", theme.muted),
                false => ("", theme.ink(ink).bold()),
            };
            // The list below has its own count of files.
            let reason = Some(text::fit(&report.end.reason, columns)).filter(|it| !it.is_empty());
            let details = reason.map(|reason| format!(" · {reason}")).unwrap_or_default();
            Styled::new(lead, theme.warning)
                .with(&status, style)
                .with(&details, theme.muted)
                .row(columns)
        });
        let answer = self.answer.map(|answer| answer_rows(answer, columns, height / 10, theme));
        verdict.into_iter().chain(answer.into_iter().flatten()).collect()
    }
}

fn answer_rows(answer: &str, columns: usize, max_rows: usize, theme: &Theme) -> Vec<Row> {
    let words = text::fit_whole(answer, columns * (max_rows + 1));
    let mut rows = Styled::new("Agent: ", theme.accent).with(&words, Style::new()).wrap(columns);
    if rows.len() > max_rows {
        rows.truncate(max_rows);
        let last = rows.pop().map(|row| crate::tui::text::plain(&row)).unwrap_or_default();
        let kept = text::fit(&last, columns.saturating_sub(text::width(MORE)));
        rows.push(
            Styled::new(kept.trim_end_matches('…'), Style::new())
                .with(MORE, theme.muted)
                .row(columns),
        );
    }
    rows
}

/// The comments that have no line to stand under.
pub fn gone_comments(comments: &Comments, columns: usize, theme: &Theme) -> Vec<Row> {
    let gone: Vec<_> = comments.all().into_iter().filter(|comment| comment.is_gone).collect();
    let row = |Comment { path, number, text, .. }: &&Comment| {
        let place = format!("✎ {}:{number} is gone from this diff. ", text::file_name(path));
        Styled::new(&place, theme.warning).with(&text::fit_whole(text, columns), theme.accent)
    };
    let more = gone.len().checked_sub(MAX_GONE_ROWS).filter(|more| *more > 0);
    let more = more.map(|more| Styled::new(&format!("… and {more} more"), theme.warning));
    gone.iter().take(MAX_GONE_ROWS).map(row).chain(more).map(|it| it.row(columns)).collect()
}
