//! The rows and the keys of each kind of question.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Card, pull_request};
use crate::protocol::Question;
use crate::syntax::Highlighter;
use crate::text;
use crate::tui::text::{Row, Styled, diff};
use crate::tui::theme::Theme;
use crate::tui::views::Hints;

impl Card {
    pub fn hints(&self) -> Hints {
        let reject = ("n", "reject and say why");
        match &self.ask.question {
            open if open.is_open() => vec![("enter", "send"), ("esc", "interrupt")],
            Question::Server { .. } if self.field.is_some() => {
                vec![("enter", "send"), ("esc", "more keys")]
            }
            _ if self.field.is_some() => vec![("enter", "send"), ("esc", "back")],
            Question::Edit { draft, .. } => {
                let amend = draft.as_ref().map(|_| ("e", "edit first"));
                [("y", "apply"), ("a", "all edits this session"), reject]
                    .into_iter()
                    .chain(amend)
                    .collect()
            }
            Question::Command { .. } => {
                vec![("y", "run"), ("a", "allow this one until you quit"), reject]
            }
            Question::Tool { .. } => {
                vec![("y", "call"), ("a", "allow this tool until you quit"), reject]
            }
            Question::Host { waiting, .. } => {
                let others = [("a", "this session"), ("p", "always"), ("n", "refuse")];
                waiting.then_some(("y", "once")).into_iter().chain(others).collect()
            }
            Question::Grant { .. } => vec![
                ("y", "allow, this session"),
                ("a", "always, in this project"),
                ("n", "refuse"),
            ],
            Question::Unsaved { .. } => {
                vec![("y", "this file"), ("a", "all of this command's"), ("n", "refuse")]
            }
            Question::Trust { .. } => vec![("y", "trust"), ("n", "ignore for now")],
            Question::Commit { .. } => vec![("y", "commit anyway"), ("n", "not yet")],
            Question::PullRequest(draft) => pull_request::hints(draft),
            Question::Pay { .. } => {
                vec![("y", "pay, this session"), ("a", "always pay"), ("n", "do not pay")]
            }
            Question::Overrule { .. } => vec![("y", "take this"), ("n", "keep mine, and say why")],
            Question::Plan => Vec::new(),
            Question::Choice { .. } => {
                vec![("1-9", "choose"), ("enter", "take the marked one"), ("n", "other answer")]
            }
            Question::Server { options, marked, is_typed, address, .. } => {
                let keys = [
                    is_typed.then_some(("t", "type an answer")),
                    address.as_ref().map(|_| ("c", "copy the address")),
                    (!options.is_empty()).then_some(("1-9", "choose")),
                    marked.map(|_| ("enter", "take the marked one")),
                ];
                keys.into_iter().flatten().chain([("n", "decline")]).collect()
            }
            Question::Check { .. } => {
                vec![
                    ("y", "yes, this session"),
                    ("a", "always, in .reins/config.toml"),
                    ("n", "no"),
                ]
            }
        }
    }

    pub(super) fn rows(&self, columns: usize, theme: &Theme) -> Vec<Row> {
        let subject = |text: &str| Styled::new(text, Style::new().bold()).wrap(columns);
        let note = |prefix: &str, text: &str| {
            Styled::new(prefix, theme.muted)
                .with(&text::fit(text, 2 * columns), theme.muted)
                .row(columns)
        };
        let warning = |why: &String| Styled::new(&format!("! {why}"), theme.warning).wrap(columns);
        match &self.ask.question {
            Question::Edit { diffs, .. } | Question::Overrule { diffs } => {
                diff::lay_out_all(diffs, usize::MAX, columns, theme).0
            }
            Question::Command { command, reason, concern, .. } => {
                let concern = concern.iter().flat_map(warning);
                // The agent's reason gets one row, so it cannot push the command out of view.
                let reason = reason.iter().map(|why| note("The agent says: ", why));
                concern.chain(code("sh", command, columns, theme)).chain(reason).collect()
            }
            Question::Tool { arguments, concern, .. } => concern
                .iter()
                .flat_map(warning)
                .chain(code("json", arguments, columns, theme))
                .collect(),
            Question::Check { command } => code("sh", command, columns, theme),
            Question::Pay { reason, models } => {
                [warning(reason), subject(&format!("Go on with {}", models.join(" or ")))].concat()
            }
            Question::PullRequest(draft) => pull_request::rows(draft, columns, theme),
            Question::Commit { status, reason } => {
                Styled::new(&status.with_reason(reason), theme.status(*status)).wrap(columns)
            }
            Question::Host { host, name, command, .. } => {
                let redirect = name.iter().flat_map(|name| {
                    Styled::new(&format!("! {name} leads to this private address"), theme.warning)
                        .wrap(columns)
                });
                subject(host).into_iter().chain(redirect).chain([note("for: ", command)]).collect()
            }
            Question::Grant { path, command, .. } => {
                [subject(path), vec![note("for: ", command)]].concat()
            }
            Question::Unsaved { path, reason, command } => {
                let why = warning(&format!("It cannot be saved: {reason}"));
                [subject(path), why, vec![note("for: ", command)]].concat()
            }
            Question::Trust { files, planted, notes } => {
                let written = planted.iter().flat_map(|path| {
                    Styled::new(path, Style::new().bold())
                        .with("  was written by a command", theme.warning)
                        .wrap(columns)
                });
                let settings = files.iter().flat_map(|(name, text)| {
                    let language = name.rsplit('.').next().unwrap_or_default();
                    [subject(name), code(language, text, columns, theme)].concat()
                });
                // The notes come last, since the user has to see the last row before they can trust.
                written.chain(settings).chain(notes.iter().flat_map(warning)).collect()
            }
            Question::Plan => Vec::new(),
            Question::Choice { question, .. } => {
                [subject(question), self.option_rows(columns, theme).concat()].concat()
            }
            Question::Server { words, .. } => {
                let words =
                    words.lines().flat_map(|line| Styled::new(line, Style::new()).wrap(columns));
                words.chain(self.option_rows(columns, theme).concat()).collect()
            }
        }
    }

    /// How many rows the selected option and those after it take.
    pub(super) fn rows_from_selected(&self, columns: usize, theme: &Theme) -> usize {
        self.option_rows(columns, theme).iter().skip(self.selected).map(Vec::len).sum()
    }

    fn option_rows(&self, columns: usize, theme: &Theme) -> Vec<Vec<Row>> {
        let (options, recommended, has_numbers) = match &self.ask.question {
            Question::Choice { options, recommended, .. } => (options, *recommended, true),
            // In a server's field, a digit is part of the answer.
            Question::Server { options, .. } => (options, None, !self.has_field()),
            _ => return Vec::new(),
        };
        let rows = options.iter().enumerate().map(|(index, option)| {
            let mark = if index == self.selected { '•' } else { ' ' };
            let number = if has_numbers { format!("{} ", index + 1) } else { String::new() };
            let prefix = Span::styled(format!("{number}({mark}) "), theme.accent);
            let note = if Some(index) == recommended { "  recommended" } else { "" };
            let option = Styled::new(option, Style::new()).with(note, theme.muted);
            option.hang(&prefix, &Span::raw(" ".repeat(prefix.width())), columns)
        });
        rows.collect()
    }
}

pub(super) fn code(language: &str, source: &str, columns: usize, theme: &Theme) -> Vec<Row> {
    let mut highlighter = Highlighter::new(language);
    let lines = source.trim_end_matches('\n').split('\n');
    lines
        .flat_map(|line| Styled::highlighted(line, &highlighter.line(line), theme).wrap(columns))
        .collect()
}
