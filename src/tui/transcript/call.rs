//! A tool call or a check: live while it streams and runs, folded to a line or two when done.

use ratatui::style::Style;
use ratatui::text::Span;

use super::block::{Look, first_rows, more_lines};
use super::excerpt::{FOLDED_LINES, command_end, command_failure, last_lines, users_words};
use crate::plan;
use crate::protocol::{CallResult, CommandRun, Outcome, ToolCall, preview};
use crate::tui::text::{Row, Styled, diff, indent, spread};
use crate::tui::theme::Theme;

const LIVE_LINES: usize = 5;
const FOLDED_DIFF_ROWS: usize = 10;
/// The user ran the command in order to read its output.
const OWN_COMMAND_LINES: usize = 20;
pub const CHECK: &str = "check";
pub const OWN: &str = "you";

#[derive(Default)]
pub struct Call {
    pub request: ToolCall,
    /// For a check or the user's own command, which have no arguments.
    command: Option<String>,
    pub started: bool,
    pub preview: String,
    pub result: Option<CallResult>,
}

impl Call {
    pub fn requested(request: ToolCall) -> Self {
        Self { request, ..Self::default() }
    }

    /// `name` says whose it is.
    pub fn command(command: String, name: &str) -> Self {
        let request = ToolCall { name: name.into(), ..ToolCall::default() };
        Self { request, command: Some(command), started: true, ..Self::default() }
    }

    pub fn ran(run: CommandRun, name: &str) -> Self {
        let result = Some(CallResult::new(run.outcome(), run.summary, run.output));
        Self { result, ..Self::command(run.command, name) }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let output = self.result.as_ref().map(|result| &*result.output);
        [Some(&*self.request.arguments), self.command.as_deref(), output].into_iter().flatten()
    }

    pub fn rows(&self, look: Look, theme: &Theme) -> Vec<Row> {
        let ToolCall { name, arguments, .. } = &self.request;
        let subject = self.command.clone().unwrap_or_else(|| preview::subject(name, arguments));
        let (glyph, style, summary) = match &self.result {
            // The exit code is only the last program's.
            Some(result) if name == "bash" && result.ok() && plan::cannot_fail(&subject) => {
                ('•', theme.muted, &*result.summary)
            }
            Some(result) => {
                (result.outcome.glyph(), theme.outcome(result.outcome), &*result.summary)
            }
            None if self.started || look.live => ('●', theme.accent, ""),
            None => ('○', theme.muted, ""),
        };
        let name = preview::short_tool_name(name);
        let title = Styled::new(&format!("{glyph} "), style)
            .with(&format!("{name:<5} "), Style::new().bold());
        let title = title.with(&subject, Style::new());
        let summary = Styled::new(summary, theme.muted);
        let room = look.columns.saturating_sub(4);
        let mut body = Vec::new();
        if look.expanded
            && (subject.contains('\n') || title.width() + summary.width() + 2 > look.columns)
        {
            body.extend(Styled::new(&subject, Style::new()).wrap(room));
        }
        body.extend(match &self.result {
            Some(result) => self.result_rows(result, look.expanded, room, theme),
            None if look.live && !self.started => {
                let writing = preview::writing(arguments).unwrap_or_default();
                last_lines(&writing, LIVE_LINES, room, theme)
            }
            None => last_lines(&self.preview, LIVE_LINES, room, theme),
        });
        let bar = Span::styled("  │ ", theme.border);
        [spread(&title, &summary, look.columns)]
            .into_iter()
            .chain(indent(body, &bar, &bar))
            .collect()
    }

    fn result_rows(
        &self,
        result: &CallResult,
        expanded: bool,
        room: usize,
        theme: &Theme,
    ) -> Vec<Row> {
        let limit = |folded| if expanded { usize::MAX } else { folded };
        if !result.diffs.is_empty() {
            let (mut rows, hidden) =
                diff::lay_out_all(&result.diffs, limit(FOLDED_DIFF_ROWS), room, theme);
            let hidden = hidden + rows.drain(limit(FOLDED_DIFF_ROWS).min(rows.len())..).count();
            rows.extend((hidden > 0).then(|| more_lines(hidden, theme)));
            return rows;
        }
        let whole = || Styled::new(result.output.trim_end(), theme.muted).wrap(room);
        // A command's news is at its end; a refusal's is at its start.
        let end = |count| command_end(result, count, room, theme);
        match (&*self.request.name, result.outcome) {
            _ if expanded => whole(),
            (OWN, _) => end(OWN_COMMAND_LINES),
            ("bash" | "job", Outcome::Done) => end(1),
            (name, Outcome::Done) if name.contains("__") || name == "use_tool" => {
                first_rows(whole(), 1, theme)
            }
            ("bash" | "setup" | CHECK, Outcome::Failed) if self.started => {
                command_failure(result, room, theme).unwrap_or_else(|| end(FOLDED_LINES))
            }
            (_, Outcome::Done | Outcome::Cancelled) => Vec::new(),
            (_, Outcome::Rejected) if let Some(words) = users_words(&result.output) => {
                first_rows(Styled::new(&words, theme.muted).wrap(room), FOLDED_LINES, theme)
            }
            (_, Outcome::Failed | Outcome::Rejected | Outcome::Unknown) => {
                first_rows(whole(), FOLDED_LINES, theme)
            }
        }
    }
}
