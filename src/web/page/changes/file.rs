//! One changed file's diff, with its buttons, its comments and the field for a new one.

use crate::diff::CONTEXT_LINES;
use crate::protocol::{
    ChangedFile, ChangesCommand, Command, Comment, DiffLine, FileDiff, Hunk, HunkRange, Kept,
    Scope, TreeChange,
};
use crate::view_model::Comments;
use crate::web::act::{Action, Fields};
use crate::web::node::{Element, el};
use crate::web::page::controls::{button, radio, send, text_field};
use crate::web::page::diff;

const LINE: &str = "line";

fn form(path: &str) -> String {
    format!("comment on {path}")
}

/// All that a comment needs of its line. A chosen line whose code changes is chosen no longer.
fn name(line: &DiffLine) -> String {
    serde_json::json!((line.kind, line.number, &line.text)).to_string()
}

/// `None` unless the user has chosen a line, and written on it.
pub fn read_comment(shown: &TreeChange, fields: &Fields) -> Option<Comment> {
    let form = form(&shown.path);
    let (kind, number, code): (_, _, String) =
        serde_json::from_str(fields.get(&form, LINE)?).ok()?;
    Some(Comment {
        text: fields.text(&form)?.trim().to_owned(),
        version: shown.new.as_ref().map(|node| node.id.clone()),
        ..Comment::on_line(&shown.path, kind, number, &code, CONTEXT_LINES)
    })
}

/// `versions` are those that `whole` compares. The list may have newer ones already.
pub fn rows(
    file: &ChangedFile,
    versions: &TreeChange,
    whole: &FileDiff,
    comments: &Comments,
) -> Vec<(String, Element)> {
    let (path, diff) = (&versions.path, whole.clone().shortened(diff::MAX_LINES));
    let decisions = |noun: &str, hunk: Option<HunkRange>| {
        let keep =
            ChangesCommand::Keep { scope: Scope::Session, shown: vec![versions.clone()], hunk };
        let revert =
            ChangesCommand::Revert { scope: Scope::Session, shown: versions.clone(), hunk };
        el("div", "buttons")
            .with_all(
                (file.kept != Kept::All)
                    .then(|| button("", &format!("Keep {noun}"), Command::Changes(keep))),
            )
            .with(button("danger", &format!("Revert {noun}"), Command::Changes(revert)))
    };
    let has_parts = whole.hunks.len() > 1 || !whole.notes.is_empty() || file.stat.from.is_some();
    let hunk = |(index, hunk): (usize, &Hunk)| {
        let head =
            diff::heading(hunk).with_all(has_parts.then(|| decisions("hunk", Some(hunk.place()))));
        let lines = hunk.lines.iter().map(|line| {
            let choice = radio(&form(path), LINE, &name(line), false).flag("data-resets", true);
            let written = comments
                .on(path, line)
                .map(|text| el("span", "comment words").with(format!("✎ {text}")));
            diff::line("label", line).with(choice).with_all(written)
        });
        (format!("hunk {index}"), el("div", "diff").with(head).with_all(lines))
    };
    let hint =
        (!diff.hunks.is_empty()).then(|| el("p", "aside").with("Tap a line to comment on it."));
    let head =
        el("div", "").with(decisions("file", None)).with_all(hint).with_all(diff::notes(&diff));
    let rows =
        [("head".to_owned(), head)].into_iter().chain(diff.hunks.iter().enumerate().map(hunk));
    rows.chain([("comment".to_owned(), comment_form(versions))]).collect()
}

/// The style sheet shows it once a line is chosen.
fn comment_form(shown: &TreeChange) -> Element {
    let (path, form) = (&shown.path, form(&shown.path));
    let cancel = el("button", "").with("Cancel").set("data-clears", &form);
    let add = send("primary", "Add comment", Action::Comment { shown: shown.clone() }, &[&form]);
    el("div", "card new-comment")
        .with(text_field(&form, &format!("Comment on {path}")))
        .with(el("div", "buttons").with(add).with(cancel))
}
