//! The kinds of thing in a transcript, and how each is drawn.

use ratatui::style::Style;
use ratatui::text::Span;

use super::call::Call;
use crate::plan::{Task, TaskState};
use crate::protocol::{CommandRun, Problem, Report, Status, TurnEnd};
use crate::text;
use crate::tui::text::markdown::Markdown;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

const FOLDED_PROMPT_ROWS: usize = 12;

pub enum Block {
    Prompt(String),
    Reasoning(String),
    Answer(Box<Markdown>),
    Call(Box<Call>),
    /// A quiet line about what Reins did.
    Aside(String),
    Warning(String),
    Error(Problem),
    Verdict(TurnEnd),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Look {
    pub columns: usize,
    pub theme: u32,
    pub expanded: bool,
    pub live: bool,
}

impl Block {
    pub fn answer(source: String) -> Self {
        Self::Answer(Box::new(Markdown::new(source)))
    }

    /// A line for a task that has ended, which unfolds to its report.
    pub fn task(task: &Task, state: TaskState, report: &Report) -> Self {
        let ok = state == TaskState::Accepted;
        let files = ok.then(|| format!("{} · ", text::count(report.files.len(), "file")));
        let run = CommandRun {
            command: format!("{}: {}", task.id, task.title),
            ok,
            summary: files.unwrap_or_default() + &report.cost_and_time(),
            output: report.to_text(task, state).split_once('\n').unwrap_or_default().1.to_owned(),
        };
        Self::Call(Box::new(Call::ran(run, "task")))
    }

    /// Replaces `rows`, which hold this block's last layout.
    pub fn lay_out(&mut self, rows: &mut Vec<Row>, look: Look, theme: &Theme) {
        let marked = |glyph: char, style: Style, text: Styled| {
            text.hang(&Span::styled(format!("{glyph} "), style), &Span::raw("  "), look.columns)
        };
        *rows = match self {
            Self::Answer(markdown) => return markdown.lay_out(rows, look.columns, theme),
            Self::Call(call) => call.rows(look, theme),
            Self::Prompt(text) => {
                let rows = marked('›', theme.accent.bold(), Styled::new(text, Style::new().bold()));
                if look.expanded { rows } else { first_rows(rows, FOLDED_PROMPT_ROWS, theme) }
            }
            Self::Reasoning(text) if look.expanded => {
                marked('▾', theme.muted, Styled::new(text.trim(), theme.muted.italic()))
            }
            Self::Reasoning(text) => {
                let mut lines = text.trim().lines();
                let (title, line) = if look.live {
                    ("▸ thinking  ", lines.next_back())
                } else {
                    ("▸ thought  ", lines.next())
                };
                let line = line.unwrap_or_default();
                let line = if look.live {
                    text::tail(line, look.columns.saturating_sub(12))
                } else {
                    line
                };
                vec![
                    Styled::new(title, theme.muted)
                        .with(line, theme.muted.italic())
                        .row(look.columns),
                ]
            }
            Self::Aside(text) => marked('·', theme.muted, Styled::new(text, theme.muted)),
            Self::Warning(text) => {
                marked('!', theme.warning.bold(), Styled::new(text, theme.warning))
            }
            Self::Error(Problem { layer, message, hint }) => {
                let text = Styled::new(&format!("{layer} error: "), theme.bad.bold())
                    .with(message, theme.bad);
                marked('✗', theme.bad, text.with("\n", Style::new()).with(hint, Style::new()))
            }
            Self::Verdict(end) => {
                // After a mere conversation the verdict is true, but no news.
                let quiet = end.changed.is_empty() && end.status == Status::Unverified;
                let style = if quiet { theme.muted } else { theme.status(end.status).bold() };
                let text =
                    Styled::new(&end.status.to_string(), style).with(&end.details(), theme.muted);
                marked(end.status.glyph(), style, text)
            }
        };
    }

    /// Whether the block holds `needle`, which is in lower case, even where it is folded away.
    pub fn holds(&self, needle: &str) -> bool {
        let holds = |text: &str| text.to_lowercase().contains(needle);
        match self {
            Self::Prompt(text)
            | Self::Reasoning(text)
            | Self::Aside(text)
            | Self::Warning(text) => holds(text),
            Self::Answer(markdown) => holds(&markdown.source),
            Self::Call(call) => call.texts().any(holds),
            Self::Error(problem) => holds(&problem.to_string()),
            Self::Verdict(end) => holds(&format!("{}{}", end.status, end.details())),
        }
    }

    /// Blocks of a kind that is a line or two stand together, without a blank row between them.
    pub fn clings_to(&self, earlier: &Self) -> bool {
        matches!(
            (earlier, self),
            (Self::Call(_) | Self::Aside(_), Self::Call(_) | Self::Aside(_))
                | (Self::Prompt(_), Self::Aside(_))
                | (Self::Reasoning(_), Self::Answer(_) | Self::Call(_))
                | (Self::Warning(_) | Self::Error(_), Self::Verdict(_))
        )
    }
}

pub fn more_lines(count: usize, theme: &Theme) -> Row {
    Span::styled(format!("… {}", text::count(count, "more line")), theme.muted).into()
}

/// Folds away what is past `count`, unless the mark would take the place of a single row.
pub fn first_rows(mut rows: Vec<Row>, count: usize, theme: &Theme) -> Vec<Row> {
    if rows.len() > count.saturating_add(1) {
        let hidden = rows.drain(count..).count();
        rows.push(more_lines(hidden, theme));
    }
    rows
}
