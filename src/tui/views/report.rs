//! The rows and the keys of the report that ends a turn. The Session and Agents views both show it.

use crossterm::event::{KeyCode, KeyEvent};

use crate::transcript::{NextStep, Report};
use crate::tui::input::keyboard::typed;
use crate::tui::text::Row;
use crate::tui::theme::Theme;

pub const KEYS: [(&str, &str); 5] = [
    ("y", "After a verdict: accept the changed tests"),
    ("i", "After a verdict: answer a blocked task"),
    ("enter", "After a verdict: read the functions that no check holds"),
    ("t", "After a verdict: ask the agent for the missing tests"),
    ("p", "After a verdict: open a pull request"),
];

pub fn rows(report: &Report, columns: usize, is_unfolded: bool, theme: &Theme) -> Vec<Row> {
    let mut rows: Vec<_> =
        report.lay_out(columns, is_unfolded).iter().map(|line| theme.paint(line)).collect();
    // The first two spans are the status.
    let status = rows.iter_mut().take(1).flat_map(|row| row.spans.iter_mut().take(2));
    status.filter(|span| span.style != theme.muted).for_each(|span| span.style = span.style.bold());
    rows
}

pub fn key_name(step: &NextStep) -> &'static str {
    match step {
        NextStep::AcceptTests => "y",
        NextStep::Answer(_) => "i",
        NextStep::ReadUntested => "enter",
        NextStep::AskForTests => "t",
        NextStep::PullRequest => "p",
    }
}

pub fn is_key_of(step: &NextStep, key: KeyEvent) -> bool {
    match typed(key) {
        Some(letter) => key_name(step) == letter.encode_utf8(&mut [0; 4]),
        None => key_name(step) == "enter" && key.code == KeyCode::Enter && key.modifiers.is_empty(),
    }
}
