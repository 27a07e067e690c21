//! The tools that change files: `write`, `edit` and `apply_patch`.
//!
//! Each first computes a [`ProposedEdit`] without writing, so that the user approves exactly the
//! bytes that are then saved.

mod nearest;
mod patch;
mod replace;
mod target;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(any(test, fuzzing))]
pub use self::patch::fuzz;
pub use self::replace::{Replace, Replacement};
use self::target::EditTarget;
use super::FileContext;
use crate::plan::Change;
use crate::protocol::{CallResult, FileDiff, LineSet};
use crate::workspace::{Denial, Document, FileChange, SaveError, declared_charset};
use crate::{diff, text};

/// How much of each diff the journal keeps for the transcript.
const RECORDED_LINES: usize = 200;
const MAX_DRAFT_BYTES: usize = 1_000_000;

#[derive(Serialize, Deserialize)]
pub enum Edit {
    Write(Write),
    Replace(Replace),
    Patch(Patch),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    path: String,
    content: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    patch: String,
}

pub struct EditRefusal(pub Box<CallResult>);

impl From<String> for EditRefusal {
    fn from(reason: String) -> Self {
        Self(Box::new(CallResult::failed(reason)))
    }
}

impl From<Denial> for EditRefusal {
    fn from(denial: Denial) -> Self {
        Self(Box::new(CallResult::refused(denial)))
    }
}

pub struct ProposedEdit {
    files: Vec<ProposedFile>,
    pub diffs: Vec<FileDiff>,
    /// For each file, a warning for the model if the edit adds a syntax error.
    errors: Vec<String>,
}

struct ProposedFile {
    change: FileChange,
    /// A note for the model once the file is saved.
    remark: String,
    /// The parts of the call that had been made already.
    already: Vec<String>,
    /// The lines that the agent will still not have seen. `None` if it does not know this version.
    unread: Option<LineSet>,
}

impl Edit {
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Write(Write { path, .. }) | Self::Replace(Replace { path, .. }) => vec![path],
            Self::Patch(call) => patch::paths(&call.patch),
        }
    }

    /// Computes the changes without writing them. Blocks.
    pub fn propose(&self, files: &FileContext) -> Result<ProposedEdit, EditRefusal> {
        let proposed = match self {
            Self::Write(call) => {
                vec![EditTarget::open(files, &call.path)?.overwritten(&call.content)?]
            }
            Self::Replace(call) => vec![call.propose(files)?],
            Self::Patch(call) => patch::propose(&call.patch, files)?,
        };
        Ok(ProposedEdit::new(proposed, files))
    }
}

impl ProposedEdit {
    fn new(proposed: Vec<ProposedFile>, files: &FileContext) -> Self {
        let diffs = proposed.iter().map(|ProposedFile { change, .. }| {
            let name = files.workspace.name(change.path.as_path());
            let report = diff::report(
                &name,
                change.before.as_deref(),
                change.after.as_deref(),
                0,
                declared_charset(change.path.as_path()),
            );
            let error = report.new_error.map(|(line, code)| {
                let code = text::clip(code.trim(), 200);
                format!(
                    "\nThe file now seems to have a syntax error, at or near line {line}: {code}"
                )
            });
            (report.diff, error.unwrap_or_default())
        });
        let (diffs, errors) = diffs.unzip();
        Self { diffs, errors, files: proposed }
    }

    pub fn changes_nothing(&self) -> bool {
        self.files.iter().all(|file| file.change.before == file.change.after)
    }

    /// Why an edit that changes nothing does so, for the model.
    pub fn why_unchanged(&self) -> String {
        let already: Vec<_> = self.files.iter().flat_map(|file| file.already.clone()).collect();
        match &already[..] {
            [] => "the file already has this content.".to_owned(),
            parts => parts.join("\n"),
        }
    }

    /// Whether no file has changed since the agent read it, so that the outcome is as it expects.
    pub fn has_no_outside_changes(&self) -> bool {
        self.files.iter().all(|file| file.remark.is_empty())
    }

    /// The new text, if the edit changes one file that is small enough to open in an editor.
    pub fn draft(&self) -> Option<String> {
        let [only] = &self.files[..] else { return None };
        let bytes = only.change.after.as_deref().filter(|bytes| bytes.len() <= MAX_DRAFT_BYTES)?;
        let document = Document::of_file(only.change.path.as_path(), bytes)?;
        let added_newline = usize::from(document.is_unterminated());
        Some(document.text()[..document.text().len() - added_newline].to_owned())
    }

    /// Replaces the proposed text with the user's version of it.
    pub fn amended(mut self, draft: &str, files: &FileContext) -> Result<Self, EditRefusal> {
        if let [only] = &mut self.files[..]
            && let Some(proposed) = only.change.after.take()
            && let Some(document) =
                Document::decode_as(&proposed, declared_charset(only.change.path.as_path()))
        {
            let amended =
                document.rewrite(draft).map_err(|c| target::unencodable(c, document.charset()))?;
            let difference = diff::compare("", Some(&proposed), Some(&amended));
            let difference = diff::unified(&difference.shortened(RECORDED_LINES));
            only.remark +=
                &format!("\nThe user amended your version before saving it:\n{difference}");
            only.change.after = Some(amended);
            // The user's change has moved the lines.
            if let Some(unread) = only.unread.as_mut().filter(|it| !it.ranges().is_empty()) {
                *unread = LineSet::all();
            }
            return Ok(Self::new(self.files, files));
        }
        Err("Only a change to one text file can be amended.".to_owned().into())
    }

    /// Writes all the files, or none. Blocks.
    pub fn save(self, files: &FileContext) -> CallResult {
        let changes: Vec<_> =
            self.files.iter().map(|file| &file.change).filter(|it| it.before != it.after).collect();
        let bounds = files.workspace.bounds();
        let saved = match &files.recorder {
            Some(recorder) => recorder.save_all(&changes, &bounds),
            None => files.workspace.save_all(&changes, &bounds),
        };
        match saved {
            Ok(()) => self.report(files),
            Err(SaveError::Io(path, error)) => {
                let name = files.workspace.name(path.as_path());
                CallResult::failed(format!("Cannot write {name}: {error}. Nothing was changed."))
            }
            Err(SaveError::Stale(path)) => {
                let name = files.workspace.name(path.as_path());
                let reason = format!("{name} changed just before saving, so nothing was changed.");
                match EditTarget::open(files, &name) {
                    Ok(target) => *target.refuse(reason).0,
                    Err(_) => CallResult::failed(reason),
                }
            }
        }
    }

    fn report(self, files: &FileContext) -> CallResult {
        let mut result = CallResult::default();
        let (mut added, mut removed) = (0, 0);
        for ((file, diff), error) in self.files.iter().zip(self.diffs).zip(self.errors) {
            let stat = &diff.stat;
            let verb = match stat.change {
                Change::Added => "Created",
                Change::Modified => "Changed",
                Change::Removed => "Deleted",
            };
            result.output.extend(file.already.iter().map(|part| format!("Skipped: {part}\n")));
            if file.change.before == file.change.after {
                continue;
            }
            result.output += &format!(
                "{verb} {} (+{} -{}).{}{error}\n",
                stat.path, stat.added, stat.removed, file.remark
            );
            (added, removed) = (added + stat.added, removed + stat.removed);
            if let (Some(bytes), Some(unread)) = (&file.change.after, file.unread.clone()) {
                files.remember(&mut result, file.change.path.as_path(), bytes, unread);
            }
            result.diffs.push(diff.shortened(RECORDED_LINES));
        }
        result.summary = format!("+{added} -{removed}");
        result
    }
}
