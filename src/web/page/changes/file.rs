//! One changed file's diff, with its buttons, its comments and the field for a new one.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::protocol::{
    ChangedFile, ChangesCommand, Command, DiffLine, FileDiff, Hunk, HunkRange, Kept, Scope,
    TreeChange,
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

/// Names a line by its code too, so that a chosen line which changes is chosen no longer.
fn name(line: &DiffLine) -> String {
    let mut hasher = DefaultHasher::new();
    line.text.hash(&mut hasher);
    format!("{}{} {:x}", line.kind.sign(), line.number, hasher.finish() as u32)
}

/// The line that the user has chosen, and what they have written on it.
pub fn read_comment<'a>(
    diff: &'a FileDiff,
    fields: &'a Fields,
    path: &str,
) -> Result<(&'a DiffLine, &'a str), &'static str> {
    let (chosen, mut lines) =
        (fields.get(&form(path), LINE), diff.hunks.iter().flat_map(|hunk| &hunk.lines));
    let line = lines.find(|line| Some(&*name(line)) == chosen);
    line.zip(fields.text(&form(path)))
        .ok_or("Tap the line that the comment is about. It may have changed.")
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
        let lines = hunk.lines.iter().flat_map(|line| {
            let choice = radio(&form(path), LINE, &name(line), false).flag("data-resets", true);
            let written = comments
                .on(path, line)
                .map(|text| el("p", "comment words").with(format!("✎ {text}")));
            [diff::line("label", line).with(choice)].into_iter().chain(written)
        });
        (format!("hunk {index}"), el("div", "diff").with(head).with_all(lines))
    };
    let hint =
        (!diff.hunks.is_empty()).then(|| el("p", "aside").with("Tap a line to comment on it."));
    let head =
        el("div", "").with(decisions("file", None)).with_all(hint).with_all(diff::notes(&diff));
    let rows =
        [("head".to_owned(), head)].into_iter().chain(diff.hunks.iter().enumerate().map(hunk));
    rows.chain([("comment".to_owned(), comment_form(path))]).collect()
}

/// The style sheet shows it once a line is chosen.
fn comment_form(path: &str) -> Element {
    let form = form(path);
    let cancel = el("button", "").with("Cancel").set("data-clears", &form);
    let add = send("primary", "Add comment", Action::Comment { path: path.to_owned() }, &[&form]);
    el("div", "card new-comment")
        .with(text_field(&form, &format!("Comment on {path}")))
        .with(el("div", "buttons").with(add).with(cancel))
}
