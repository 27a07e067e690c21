//! The changed files, for the user to keep, revert and comment on. Every button names the versions
//! that it was drawn for, and the engine acts on no others.

mod file;

use std::collections::HashMap;

use super::controls::{button, buttons};
use super::diff;
use super::scene::Scene;
use crate::diff::CONTEXT_LINES;
use crate::protocol::{
    AgentId, ChangedFile, ChangesCommand, Command, Comment, Entry, FileDiff, Kept, ProveReport,
    Record, Scope, TreeChange,
};
use crate::text;
use crate::view_model::Comments;
use crate::web::act::{Action, Fields};
use crate::web::node::{Element, el, slot, span};
use crate::web::slots::{ON_DEMAND, Slots};

const MAX_FILES: usize = 500;
/// The slot above the files, for why they are not listed.
pub const REMARK: &str = "unlisted";

#[derive(Default)]
pub struct ChangesPane {
    /// `None` until the engine has listed them. The error says why it could not.
    files: Option<Result<Vec<ChangedFile>, String>>,
    /// The diffs that a page has opened, by path.
    diffs: HashMap<String, (TreeChange, FileDiff)>,
    /// The versions that were last asked for, by path.
    requested: HashMap<String, TreeChange>,
    comments: Comments,
    /// The comments that are on their way as this message. They go once it is in the journal.
    sent: Option<(String, Vec<Comment>)>,
    proved: ProveReport,
    is_followed: bool,
    is_list_stale: bool,
    are_diffs_stale: bool,
}

fn slot_of(path: &str) -> String {
    format!("{ON_DEMAND} of {path}")
}

impl ChangesPane {
    pub fn new(comments: Vec<Comment>) -> Self {
        Self { comments: Comments::restored(comments), ..Self::default() }
    }

    pub fn invalidate(&mut self) {
        self.is_list_stale = true;
    }

    pub fn record(&mut self, Entry { record, .. }: &Entry) {
        match record {
            Record::Prompt { text, .. } | Record::Queued { text, .. } => {
                if let Some((_, sent)) = self.sent.take_if(|(message, _)| message == text) {
                    self.comments.remove(&sent);
                    self.are_diffs_stale = true;
                }
            }
            Record::Wrote(_) | Record::Merged { .. } | Record::Rewind(_) => self.invalidate(),
            _ => {}
        }
    }

    pub fn set_proved(&mut self, report: ProveReport) {
        self.proved = report;
    }

    pub fn set_files(&mut self, files: Result<Vec<ChangedFile>, String>, slots: &mut Slots) {
        files.iter().for_each(|files| self.comments.set_files(files));
        let is_listed = |path: &String| files.iter().flatten().any(|file| file.shown.path == *path);
        self.requested.retain(|path, _| is_listed(path));
        self.diffs
            .extract_if(|path, _| !is_listed(path))
            .for_each(|(path, _)| slots.remove(&slot_of(&path)));
        (self.files, self.are_diffs_stale) = (Some(files), true);
    }

    pub fn set_diff(&mut self, shown: TreeChange, diff: FileDiff) {
        self.comments.set_diff(&shown, &diff);
        self.diffs.insert(shown.path.clone(), (shown, diff));
        self.are_diffs_stale = true;
    }

    /// Files are watched, and diffs made, only for the slots that are `demanded`.
    pub fn take_queries(&mut self, demanded: &[String]) -> Vec<Command> {
        let is_shown = demanded.iter().any(|slot| slot == ON_DEMAND);
        let has_toggled = std::mem::replace(&mut self.is_followed, is_shown) != is_shown;
        let needs_list = is_shown && (std::mem::take(&mut self.is_list_stale) | has_toggled);
        let mut queries = Vec::from_iter(has_toggled.then_some(ChangesCommand::Follow(is_shown)));
        queries.extend(needs_list.then_some(ChangesCommand::List(Scope::Session)));
        for ChangedFile { shown, .. } in self.files.iter().flatten().flatten().take(MAX_FILES) {
            if demanded.contains(&slot_of(&shown.path))
                && self.requested.insert(shown.path.clone(), shown.clone()).as_ref() != Some(shown)
            {
                queries.push(ChangesCommand::Show { shown: shown.clone(), context: CONTEXT_LINES });
            }
        }
        queries.into_iter().map(Command::Changes).chain(self.comments.take_unsaved()).collect()
    }

    /// The comment may have been written long ago, on the versions `shown`.
    pub fn add_comment(&mut self, shown: &TreeChange, fields: &Fields) -> Result<(), String> {
        self.comments.add(
            file::read_comment(shown, fields).ok_or("Tap the line that the comment is about.")?,
        );
        self.diffs
            .get(&shown.path)
            .inspect(|(versions, diff)| self.comments.set_diff(versions, diff));
        self.are_diffs_stale = true;
        Ok(())
    }

    pub fn remove_comment(&mut self, comment: Comment) {
        self.comments.remove(&[comment]);
        self.are_diffs_stale = true;
    }

    /// The command that saves the comments, if they have changed.
    pub fn take_unsaved(&mut self) -> Option<Command> {
        self.comments.take_unsaved()
    }

    /// `message` is the comments as the user saw them.
    pub fn send_comments(&mut self, message: String) -> Result<Command, String> {
        if !self.comments.are_all_in(&message) {
            return Err("The comments have changed in the meantime. Look at them again.".into());
        }
        self.sent = Some((message.clone(), self.comments.all().into_iter().cloned().collect()));
        Ok(Command::from_message(AgentId::main(), message))
    }

    pub fn draw(&mut self, scene: &Scene<'_>, slots: &mut Slots) {
        // A page keeps the files that it had when the engine ended. Their buttons start a new one.
        let open = || button("primary", "Open it, and show its changes", Action::Open);
        let closed = (!scene.is_running)
            .then(|| el("p", "empty").with("This session is not running.").with(open()));
        slots.fill(REMARK, closed);
        let files = match &self.files {
            None => return,
            Some(Err(why)) => return slots.fill(ON_DEMAND, Some(el("p", "empty").with(why))),
            Some(Ok(files)) => files,
        };
        let shown = &files[..files.len().min(MAX_FILES)];
        let rows =
            shown.iter().map(|file| (format!("file {}", file.shown.path), self.file_row(file)));
        let above = [
            ("head".to_owned(), self.head(files, scene)),
            ("comments".to_owned(), self.comment_list(files)),
        ];
        slots.set(ON_DEMAND, above.into_iter().chain(rows));
        if std::mem::take(&mut self.are_diffs_stale) {
            for (path, (versions, diff)) in &self.diffs {
                let listed = shown.iter().find(|file| file.shown.path == *path);
                let rows = listed.map(|listed| file::rows(listed, versions, diff, &self.comments));
                slots.set(&slot_of(path), rows.unwrap_or_default());
            }
        }
    }

    fn head(&self, files: &[ChangedFile], scene: &Scene<'_>) -> Element {
        let verdict = scene.report().filter(|report| report.is_about_work()).map(|report| {
            let (status, colour) = scene.verdict(report);
            el("p", "").with(el("b", colour).with(status)).with(span("muted", &report.details()))
        });
        let remark = match files.len() {
            0 => Some("Nothing has changed in this session.".to_owned()),
            1..=MAX_FILES => None,
            _ => Some(format!("These are the first {MAX_FILES} files.")),
        };
        let unkept = files.iter().take(MAX_FILES).filter(|file| file.kept != Kept::All);
        let unkept = Vec::from_iter(unkept.map(|file| file.shown.clone()));
        let run = |label: &str, command| button("", label, Command::Changes(command));
        let commands = [
            (!unkept.is_empty()).then(|| {
                run(
                    "Keep all",
                    ChangesCommand::Keep { scope: Scope::Session, shown: unkept, hunk: None },
                )
            }),
            scene
                .session
                .taken_back()
                .can_undo()
                .then(|| run("Undo the last decision", ChangesCommand::Undo)),
            files
                .iter()
                .any(|file| file.kept != Kept::Nothing)
                .then(|| run("Commit what is kept", ChangesCommand::Commit(None))),
        ];
        el("div", "")
            .with_all(verdict)
            .with_all(remark.map(|text| el("p", "empty").with(text)))
            .with_all(buttons(commands.into_iter().flatten()))
    }

    fn comment_list(&self, files: &[ChangedFile]) -> Element {
        let Some(message) = self.comments.message(files) else { return el("div", "") };
        let row = |comment: &Comment| {
            let gone = if comment.is_gone { ", which is gone from the diff" } else { "" };
            let words = el("div", "grow")
                .with(el("div", "aside").with(format!("{}:{}{gone}", comment.path, comment.number)))
                .with(el("div", "words").with(&comment.text));
            el("div", "row").with(words).with(button(
                "",
                "Remove",
                Action::RemoveComment { comment: comment.clone() },
            ))
        };
        let label = format!("Send {}", text::count(self.comments.len(), "comment"));
        el("div", "card comments")
            .with_all(buttons([button("primary", &label, Action::SendComments { message })]))
            .with_all(self.comments.all().into_iter().map(row))
    }

    fn file_row(&self, ChangedFile { stat, shown, kept }: &ChangedFile) -> Element {
        let is_tried = self.proved.holds_for(shown);
        let untested = self.proved.untested().filter(|it| is_tried && it.path == shown.path);
        let untested = Vec::from_iter(untested.map(|it| it.symbol.as_str())).join(", ");
        let kept = match kept {
            Kept::Nothing => None,
            Kept::Part => Some(span("aside", "partly kept")),
            Kept::All => Some(span("good", "✓ kept")),
        };
        let summary =
            el("summary", "stack").with(diff::title("div", stat).with_all(kept)).with_all(
                (!untested.is_empty())
                    .then(|| el("div", "warning").with(format!("○ Held by no check: {untested}"))),
            );
        el("details", "file").with(summary).with(slot("", &slot_of(&shown.path)))
    }
}
