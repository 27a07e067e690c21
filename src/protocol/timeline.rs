//! The session as a tree: the points that it can go back to, and which entries are on the branch
//! that it is on. `Rewind` is a stored format.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{
    AttemptResult, BestOfN, Entry, EntryId, FileDiff, GitFile, Measure, ObjectId, Record, Status,
    TreeChange,
};
use crate::plan::Change;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RestorePoint {
    pub id: EntryId,
    pub parent: Option<EntryId>,
    pub kind: RestorePointKind,
    pub label: String,
    /// The files before and after the event that this point stands for.
    pub span: Option<(FilesAt, FilesAt)>,
    /// True if the session is at this point, or has passed through it.
    pub is_live: bool,
}

/// The agents' work in the user's folder at one point.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FilesAt {
    pub after: EntryId,
    /// For an attempt: the snapshots before and after its changes, which are applied on top.
    pub patch: Option<(ObjectId, ObjectId)>,
}

impl From<EntryId> for FilesAt {
    fn from(after: EntryId) -> Self {
        Self { after, patch: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestorePointKind {
    /// A prompt. Going there goes to the moment before it was sent.
    Prompt,
    /// A step that changed files.
    Step,
    /// A decision that was taken while the user was away. Going there goes to the moment before it.
    Decision,
    /// The end of a turn, with its cost.
    Verdict(Status, Option<f64>),
    /// A rewind of only the files, or of only the conversation.
    Rewind,
    Attempt(Box<AttemptResult>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindScope {
    Both,
    /// The files, and the notes with them.
    Files,
    Conversation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindTarget {
    /// Goes to a restore point, or adopts an attempt. With `exact`, the user's later edits to the
    /// same files are undone too.
    To {
        #[serde(rename = "waypoint")]
        restore_point: EntryId,
        extent: RewindScope,
        exact: bool,
    },
    /// Goes to before the last prompt that changed files.
    Undo,
    /// Like `Undo`, but also undoes the user's later edits to the same files.
    ForcedUndo,
    Redo,
    /// Goes to where the last rewind of any kind came from.
    Back,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimelineCommand {
    List,
    Show(PreviewRequest),
    Go(RewindTarget),
    /// Adds a note on the branch that the last rewind left.
    CarryLesson,
    Prune(EntryId),
    ShowNotes,
    SetNotes(Vec<String>),
    SetMeasure(Option<Measure>),
    Explore {
        brief: String,
        #[serde(rename = "quest")]
        best_of_n: BestOfN,
    },
}

/// What a preview is of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PreviewRequest {
    Between(FilesAt, FilesAt),
    /// What going to this restore point would do to the files.
    Rewind(EntryId),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// The diffs of the first few of the `files` that differ.
    pub diffs: Vec<FileDiff>,
    pub files: usize,
    pub remarks: Vec<String>,
}

/// A move to another point. The entry's parent is the point that the conversation goes on from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub kind: RewindKind,
    pub extent: RewindScope,
    /// The destination in words, such as `before “Fix the total”`.
    pub to: String,
    /// The last entry of the conversation until now.
    pub left: Option<EntryId>,
    /// The files until now, and from now on. Only the first release wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<(ObjectId, ObjectId)>,
    pub written: Vec<TreeChange>,
    /// Remarks on files that were left as they are.
    pub remarks: Vec<String>,
    /// True if some of the work that was to be undone may remain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// The files that were left only to protect other people's edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<String>,
    /// The notes that go with the files, if the conversation stays.
    pub notes: Option<Vec<String>>,
    /// The prompt that the rewind went to before, for the user to edit.
    pub prompt: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindKind {
    Undo,
    Redo,
    Adoption,
}

impl Rewind {
    /// Whether a forced undo that follows would take back what this one has spared.
    pub fn can_be_finished(&self) -> bool {
        self.kind == RewindKind::Undo && self.extent == RewindScope::Both && !self.spared.is_empty()
    }

    pub fn moves_conversation(&self) -> bool {
        self.extent != RewindScope::Files
    }

    /// The files that the rewind wrote, without folders and git's own files.
    pub fn files(&self) -> impl Iterator<Item = &TreeChange> {
        self.written.iter().filter(|change| change.is_users_file())
    }

    /// The name of each of those files, after the sign of its change.
    pub fn names(&self) -> Vec<String> {
        let name = |file: &TreeChange| {
            let change = Change::between(file.old.is_some(), file.new.is_some());
            format!("{} {}", Change::sign(Some(change)), file.path)
        };
        self.files().map(name).collect()
    }

    pub fn words(&self) -> String {
        let has_git = self.written.iter().any(|change| GitFile::at(&change.path).is_some());
        let git = if has_git { ", and git's state" } else { "" };
        let files = format!("{} changed{git}", crate::text::count(self.files().count(), "file"));
        match (self.kind, self.extent) {
            (RewindKind::Adoption, _) => format!("Adopted {}: {files}.", self.to),
            (_, RewindScope::Both) => format!("Went to {}: {files}.", self.to),
            (_, RewindScope::Files) => format!("The files went to {}: {files}.", self.to),
            (_, RewindScope::Conversation) => format!("The conversation went to {}.", self.to),
        }
    }
}

/// Whether an undo stands that neither a redo nor an adoption has followed.
pub fn has_undo_to_redo(entries: &[Entry]) -> bool {
    let standing = entries.iter().fold(0_usize, |count, entry| match &entry.record {
        Record::Rewind(rewind) => match rewind.kind {
            RewindKind::Undo => count + 1,
            RewindKind::Redo => count.saturating_sub(1),
            RewindKind::Adoption => 0,
        },
        _ => count,
    });
    standing > 0
}

/// For each entry, whether it is part of the present conversation. A sub-agent's entry is if the
/// main agent's next entry is, unless that is a rewind.
pub fn on_live_branch(entries: &[Entry]) -> Vec<bool> {
    let main = || entries.iter().filter(|entry| entry.agent.is_main());
    if !main().any(|entry| matches!(entry.record, Record::Rewind(_))) {
        return vec![true; entries.len()];
    }
    let parents: HashMap<_, _> =
        main().map(|entry| (entry.id, entry.parent.filter(|parent| *parent < entry.id))).collect();
    let head = main().next_back().map(|entry| entry.id);
    let live: HashSet<_> = std::iter::successors(head, |id| *parents.get(id)?).collect();
    let mut marks = vec![true; entries.len()];
    // Whether the conversation goes straight on to the main agent's next entry.
    let mut leads_on = true;
    for (mark, entry) in marks.iter_mut().zip(entries).rev() {
        if entry.agent.is_main() {
            *mark = live.contains(&entry.id);
            let is_rewind = matches!(&entry.record, Record::Rewind(it) if it.moves_conversation());
            leads_on = *mark && !is_rewind;
        } else {
            *mark = leads_on;
        }
    }
    marks
}

/// The entries that follow the one of the id `seen`, or all.
pub fn entries_after(entries: &[Entry], seen: Option<EntryId>) -> &[Entry] {
    &entries[entries.partition_point(|entry| Some(entry.id) <= seen)..]
}

pub fn live_branch(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries
        .iter()
        .zip(on_live_branch(entries))
        .filter_map(|(entry, is_live)| is_live.then_some(entry))
}
