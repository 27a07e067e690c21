//! The rows and the keys of the question before a push.

use ratatui::style::Style;
use ratatui::text::Span;

use super::wording::code;
use crate::protocol::{PublishStep, PullRequestDraft};
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::tui::views::Hints;

pub fn hints(draft: &PullRequestDraft) -> Hints {
    let opens = draft.step == PublishStep::Open;
    let keys = [
        Some(("y", if opens { "open it" } else { "push" })),
        Some(("e", "edit")),
        opens.then_some(("d", if draft.is_draft { "ready for review" } else { "draft" })),
        (draft.files.len() > 1).then_some(("s", "squash into one commit")),
        Some(("n", "not now")),
    ];
    keys.into_iter().flatten().collect()
}

/// What would be hardest to take back comes first. The description is shown as it is sent.
pub fn rows(draft: &PullRequestDraft, columns: usize, theme: &Theme) -> Vec<Row> {
    let wrapped = |text: &str, style| Styled::new(text, style).wrap(columns);
    let mut rows = Vec::from_iter(
        draft.warnings.iter().flat_map(|it| wrapped(&format!("! {it}"), theme.warning)),
    );
    if draft.step == PublishStep::Open {
        rows.extend(wrapped(&draft.wording.title, Style::new().bold()));
    }
    rows.extend(
        [draft.route()].into_iter().chain(draft.earlier()).flat_map(|it| wrapped(&it, theme.muted)),
    );
    let (bullet, indent) = (Span::styled("● ", theme.accent), Span::raw("  "));
    for (message, files) in draft.commits() {
        let mut lines = message.lines().filter(|line| !line.is_empty());
        let subject = Styled::new(lines.next().unwrap_or_default(), Style::new());
        rows.extend(
            subject.with(&format!("  {files}"), theme.muted).hang(&bullet, &indent, columns),
        );
        rows.extend(
            lines.flat_map(|line| Styled::new(line, theme.muted).hang(&indent, &indent, columns)),
        );
    }
    if !draft.wording.description.is_empty() {
        rows.push(Row::default());
        rows.extend(code("md", &draft.wording.description, columns, theme));
    }
    rows
}
