//! A diff, with what changed in each line marked.

use std::collections::BTreeSet;

use crate::plan::Change;
use crate::protocol::{DiffLine, FileDiff, FileStat, Hunk, LineKind};
use crate::syntax::TokenKind;
use crate::web::node::{Element, Node, el, span};

pub const MAX_LINES: usize = 3_000;

/// A diff that is only to be read, below its file's name.
pub fn with_title(diff: &FileDiff) -> Element {
    let diff = diff.clone().shortened(MAX_LINES);
    let rows = diff.hunks.iter().flat_map(|hunk| {
        [heading(hunk)].into_iter().chain(hunk.lines.iter().map(|it| line("div", it)))
    });
    let lines = el("div", "diff").with_all(rows).with_all(notes(&diff));
    el("div", "").with(title("div", &diff.stat)).with(lines)
}

pub fn heading(hunk: &Hunk) -> Element {
    el("div", "hunk").with(format!("⋯ {}", hunk.heading))
}

pub fn notes(diff: &FileDiff) -> impl Iterator<Item = Element> {
    diff.notes.iter().map(|note| el("div", "hunk").with(note))
}

pub fn change_sign(change: Option<Change>) -> Element {
    let colour = match change {
        Some(Change::Added) => "sign good",
        Some(Change::Modified) => "sign warning",
        Some(Change::Removed) => "sign bad",
        None => "sign",
    };
    span(colour, &Change::sign(change).to_string())
}

pub fn title(tag: &'static str, stat: &FileStat) -> Element {
    let name =
        stat.from.as_ref().map_or(stat.path.clone(), |from| format!("{from} → {}", stat.path));
    let counts = match stat.label() {
        Some(label) => vec![span("muted", label)],
        None => vec![
            span("good", &format!("+{}", stat.added)),
            span("bad", &format!("-{}", stat.removed)),
        ],
    };
    el(tag, "row")
        .with(change_sign(Some(stat.change)))
        .with(span("grow path", &name))
        .with_all(counts)
}

pub fn line(tag: &'static str, line: &DiffLine) -> Element {
    let colours = line.colours.iter().flat_map(|(start, end, _)| [*start, *end]);
    let cuts: BTreeSet<_> = line
        .marks
        .iter()
        .flat_map(|it| [it.start, it.end])
        .chain(colours)
        .chain([0, line.text.len()])
        .collect();
    let pieces = cuts.iter().zip(cuts.iter().skip(1)).filter_map(|(start, end)| {
        let text = line.text.get(*start..*end)?;
        let token =
            line.colours.iter().find(|(from, to, _)| (from..to).contains(&start)).map(|it| it.2);
        let is_marked = line.marks.iter().any(|mark| mark.contains(start));
        Some(match token {
            _ if is_marked => el("mark", "").with(text).into(),
            Some(token) => span(colour(token), text).into(),
            None => Node::from(text),
        })
    });
    let class = match line.kind {
        LineKind::Same => "line",
        LineKind::Added => "line added",
        LineKind::Removed => "line removed",
    };
    el(tag, class)
        .with(span("number", &format!("{}{}", line.number, line.kind.sign())))
        .with(el("code", "").with_all(pieces))
}

fn colour(token: TokenKind) -> &'static str {
    match token {
        TokenKind::Comment => "muted",
        TokenKind::String | TokenKind::Inserted => "good",
        TokenKind::Constant => "warning",
        TokenKind::Keyword => "keyword",
        TokenKind::Function | TokenKind::Type => "accent",
        TokenKind::Deleted => "bad",
    }
}
