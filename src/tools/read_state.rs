//! Tracks what the agent has seen of each file, and detects changes made since.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::policy::{Access, Masks};
use crate::protocol::{CallResult, FileDiff, ObjectId};
use crate::workspace::{Document, Recorder, Store, Workspace, declared_charset};
use crate::{diff, text};

const MAX_DRIFT_BYTES: usize = 16_000;

#[derive(Clone)]
pub struct FileContext {
    pub workspace: Workspace,
    pub store: Store,
    /// `None` in a worktree.
    pub recorder: Option<Arc<Recorder>>,
    pub masks: Masks,
    /// Each file's content when this agent last saw it, by absolute path.
    pub seen: Arc<BTreeMap<String, ObjectId>>,
}

pub enum ReadState {
    Unread,
    Current,
    /// The file has changed from `seen`, as `drift` shows.
    Stale {
        seen: String,
        drift: Box<FileDiff>,
    },
}

impl FileContext {
    pub(super) fn read_state(&self, path: &Path, now: &[u8]) -> ReadState {
        match self.seen.get(&*path.to_string_lossy()) {
            None => ReadState::Unread,
            Some(id) if Store::id_of(now) == *id => ReadState::Current,
            Some(id) => {
                // Without the old copy, every line counts as somebody else's.
                let then = self.store.get(id).unwrap_or_default();
                let seen = Document::of_file(path, &then).map(|old| old.text().to_owned());
                let (name, declared) = (self.workspace.name(path), declared_charset(path));
                let drift = diff::report(&name, Some(&then), Some(now), 0, declared).diff;
                ReadState::Stale { seen: seen.unwrap_or_default(), drift: drift.into() }
            }
        }
    }

    /// Records in `result` that the agent has seen this content. A copy is stored, so that a later
    /// change by somebody else can be shown as a diff.
    pub(super) fn remember(&self, result: &mut CallResult, path: &Path, bytes: &[u8]) {
        if path.starts_with(self.workspace.root())
            || self.workspace.bounds().layout.access(path) == Access::Write
        {
            let id = self.store.put_file(bytes).unwrap_or_else(|_| Store::id_of(bytes));
            result.seen.insert(path.to_string_lossy().into_owned(), id);
        }
    }
}

impl ReadState {
    /// Describes for the model what changed since it read the file, and says if that is complete.
    pub fn describe_changes(&self) -> (String, bool) {
        let Self::Stale { drift, .. } = self else { return (String::new(), false) };
        let lines = diff::unified(drift);
        let whole = lines.len() <= MAX_DRIFT_BYTES;
        let rest = if whole { "" } else { "\nRead the file for the rest." };
        let name = &drift.stat.path;
        let lines = text::clip(&lines, MAX_DRIFT_BYTES);
        (format!("\n{name} has changed since you read it:\n{lines}{rest}"), whole)
    }
}
