//! Draws a call: live while it streams and runs, and folded to a line or two when done.

use ratatui::style::Style;
use ratatui::text::Span;

use super::block::{LayoutKey, first_rows, more_lines};
use super::excerpt::{FOLDED_LINES, failure_excerpt, last_lines, output_tail};
use crate::protocol::{CallOutcome, CallResult, ToolCall, preview};
use crate::transcript::Call;
use crate::tui::text::{Row, Styled, diff, indent, spread};
use crate::tui::theme::Theme;

const LIVE_LINES: usize = 5;
const FOLDED_DIFF_ROWS: usize = 10;
/// The user ran the command in order to read its output.
const USER_COMMAND_LINES: usize = 20;

pub fn call_rows(call: &Call, layout: LayoutKey, theme: &Theme) -> Vec<Row> {
    let ToolCall { name, arguments, .. } = &*call.request;
    let subject = call.subject();
    let (style, summary) = match &call.result {
        Some(result) if call.is_inconclusive() => (theme.muted, &*result.summary),
        Some(result) => (theme.outcome(result.outcome), &*result.summary),
        None if call.started || layout.is_draft => (theme.accent, ""),
        None => (theme.muted, ""),
    };
    let glyph = call.glyph().unwrap_or(if call.started || layout.is_draft { '●' } else { '○' });
    let name = preview::short_tool_name(name);
    let title =
        Styled::new(&format!("{glyph} "), style).with(&format!("{name:<5} "), Style::new().bold());
    let title = title.with(&subject, Style::new());
    let summary = Styled::new(summary, theme.muted);
    let columns = layout.columns.saturating_sub(4);
    let mut body = Vec::new();
    if layout.expanded
        && (subject.contains('\n') || title.width() + summary.width() + 2 > layout.columns)
    {
        body.extend(Styled::new(&subject, Style::new()).wrap(columns));
    }
    body.extend(match &call.result {
        Some(result) => result_rows(call, result, layout.expanded, columns, theme),
        None if layout.is_draft && !call.started => {
            let written = preview::written_text(arguments).unwrap_or_default();
            last_lines(&written, LIVE_LINES, columns, theme)
        }
        None => last_lines(&call.live_output, LIVE_LINES, columns, theme),
    });
    let bar = Span::styled("  │ ", theme.border);
    [spread(&title, &summary, layout.columns)].into_iter().chain(indent(body, &bar, &bar)).collect()
}

fn result_rows(
    call: &Call,
    result: &CallResult,
    expanded: bool,
    columns: usize,
    theme: &Theme,
) -> Vec<Row> {
    let limit = |folded| if expanded { usize::MAX } else { folded };
    if !result.diffs.is_empty() {
        let (mut rows, hidden) =
            diff::lay_out_all(&result.diffs, limit(FOLDED_DIFF_ROWS), columns, theme);
        let hidden = hidden + rows.drain(limit(FOLDED_DIFF_ROWS).min(rows.len())..).count();
        rows.extend((hidden > 0).then(|| more_lines(hidden, theme)));
        return rows;
    }
    let whole = || Styled::new(result.output.trim_end(), theme.muted).wrap(columns);
    // The end of a command's output matters most, but the start of a refusal does.
    let tail = |count| output_tail(result, count, columns, theme);
    match (&*call.request.name, result.outcome) {
        _ if expanded => whole(),
        (Call::USER | Call::REINS, _) => tail(USER_COMMAND_LINES),
        ("bash", CallOutcome::Done) => tail(1),
        // A job's last line is often only its next prompt.
        ("job", CallOutcome::Done) => tail(LIVE_LINES),
        (name, CallOutcome::Done) if name.contains("__") || name == "use_tool" => {
            first_rows(whole(), 1, theme)
        }
        ("bash" | Call::SETUP | Call::CHECK, CallOutcome::Failed) if call.started => {
            failure_excerpt(result, columns, theme).unwrap_or_else(|| tail(FOLDED_LINES))
        }
        (_, CallOutcome::Done | CallOutcome::Cancelled) => Vec::new(),
        (_, CallOutcome::Rejected | CallOutcome::SentBack)
            if let Some(feedback) = &result.feedback =>
        {
            let reason = format!("You: {}", if feedback.is_empty() { "no" } else { feedback });
            first_rows(Styled::new(&reason, theme.muted).wrap(columns), FOLDED_LINES, theme)
        }
        (
            _,
            CallOutcome::Failed
            | CallOutcome::Rejected
            | CallOutcome::SentBack
            | CallOutcome::Blocked
            | CallOutcome::Unknown,
        ) => first_rows(whole(), FOLDED_LINES, theme),
    }
}
