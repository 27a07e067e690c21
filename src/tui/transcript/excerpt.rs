//! Picks the few lines of a call's output that are worth showing while it is folded.

use ratatui::text::Span;

use super::block::more_lines;
use crate::protocol::{CallResult, preview};
use crate::text;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

pub const FOLDED_LINES: usize = 3;

/// Of a refusal that was worded for the model, what the user said.
pub fn users_words(output: &str) -> Option<String> {
    let told = output.strip_prefix("The user ")?;
    let words = told.split_once(':').map_or("", |(_, words)| words);
    let words = words.trim().trim_end_matches(preview::REVISE).trim_end();
    Some(format!("You: {}", if words.is_empty() { "no" } else { words }))
}

/// The first error and the last words, if a stack or a summary stands between them.
pub fn command_failure(result: &CallResult, room: usize, theme: &Theme) -> Option<Vec<Row>> {
    const SIGNS: [&str; 6] = ["Error:", "error:", "error[", "error TS", "panicked at", "--- FAIL"];
    let says_little = |line: &&str| {
        let line = line.trim_start();
        line.is_empty() || ["at ", "[exit "].iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = result.output.lines().filter(|line| !says_little(line)).collect();
    let first = lines.iter().position(|line| SIGNS.iter().any(|sign| line.contains(sign)))?;
    let total = result.output.lines().filter(|line| !line.starts_with("[exit ")).count();
    if total <= FOLDED_LINES + 1 {
        return None;
    }
    let last = &lines[(first + 1).max(lines.len().saturating_sub(FOLDED_LINES - 1))..];
    let mut rows = last_lines(lines[first].trim_start(), 1, room, theme);
    rows.push(fold_mark(&lines, total - 1 - last.len(), theme));
    rows.extend(last_lines(&last.join("\n"), last.len(), room, theme));
    Some(rows)
}

pub fn command_end(result: &CallResult, count: usize, room: usize, theme: &Theme) -> Vec<Row> {
    // These remarks are for the model. The title already says as much.
    let is_remark = |line: &&str| {
        line.starts_with("[exit ")
            || *line == "[no output]"
            || result.ok() && line.starts_with(preview::SANDBOX_REMARK)
    };
    let lines: Vec<_> = result.output.trim_end().lines().filter(|line| !is_remark(line)).collect();
    let hidden = if lines.len() > count + 1 { lines.len() - count } else { 0 };
    let rows = last_lines(&lines.join("\n"), lines.len() - hidden, room, theme);
    (hidden > 0).then(|| fold_mark(&lines, hidden, theme)).into_iter().chain(rows).collect()
}

/// The output has no count of the lines that its own cut left out.
fn fold_mark(lines: &[&str], hidden: usize, theme: &Theme) -> Row {
    if lines.iter().any(|line| line.starts_with("[… ")) {
        Span::styled("… many more lines", theme.muted).into()
    } else {
        more_lines(hidden, theme)
    }
}

pub fn last_lines(output: &str, count: usize, room: usize, theme: &Theme) -> Vec<Row> {
    let lines: Vec<_> = output.trim_end().lines().rev().take(count).collect();
    lines
        .into_iter()
        .rev()
        .map(|line| Styled::new(text::head(line, 4_000), theme.muted).row(room))
        .collect()
}
