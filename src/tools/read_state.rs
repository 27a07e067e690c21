//! Tracks what the agent has seen of each file, and detects changes made since.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::policy::{Access, Masks};
use crate::protocol::{CallResult, FileDiff, LineSet, SeenFiles};
use crate::workspace::{Document, Recorder, Store, Workspace, declared_charset};
use crate::{diff, text};

const MAX_DRIFT_BYTES: usize = 16_000;
const ALIGNMENT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct FileContext {
    pub workspace: Workspace,
    pub store: Store,
    /// `None` in a worktree.
    pub recorder: Option<Arc<Recorder>>,
    pub masks: Masks,
    pub seen: Arc<SeenFiles>,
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
        match self.seen.get(&path.to_string_lossy()).map(|(id, _)| id) {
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

    /// The lines of `now` that the agent has never been shown. `knows_changes` is true if it knows how
    /// `now` differs from the content that it saw last.
    pub(super) fn unread_lines(&self, path: &Path, now: &[u8], knows_changes: bool) -> LineSet {
        let Some((id, unread)) = self.seen.get(&path.to_string_lossy()) else {
            return LineSet::all();
        };
        if knows_changes && unread.ranges().is_empty() || Store::id_of(now) == *id {
            return unread;
        }
        let then = self.store.get(id).ok().and_then(|then| Document::of_file(path, &then));
        let Some((then, now)) = then.zip(Document::of_file(path, now)) else {
            return LineSet::all();
        };
        let [then, now] = [&then, &now].map(|it| it.text().lines().collect::<Vec<_>>());
        let deadline = Some(Instant::now() + ALIGNMENT_TIMEOUT);
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &then, &now, deadline);
        let unread = &unread;
        let lines = steps.iter().map(|step| step.as_tag_tuple()).flat_map(|(tag, from, to)| {
            // A line that was changed in part is no better known than it was.
            let is_new_unread = !knows_changes || from.clone().any(|it| unread.contains(it));
            let is_unread = move |(index, _): &(usize, usize)| match tag {
                DiffTag::Equal => unread.contains(from.start + index),
                DiffTag::Delete | DiffTag::Insert | DiffTag::Replace => is_new_unread,
            };
            to.enumerate().filter(is_unread).map(|(_, line)| line)
        });
        lines.collect()
    }

    /// Records in `result` that the agent has seen this content, but for the `unread` lines. A copy is
    /// stored, so that a later change by somebody else can be shown as a diff.
    pub(super) fn remember(
        &self,
        result: &mut CallResult,
        path: &Path,
        bytes: &[u8],
        unread: LineSet,
    ) {
        if path.starts_with(self.workspace.root())
            || self.workspace.bounds().layout.access(path) == Access::Write
        {
            let id = self.store.put_file(bytes).unwrap_or_else(|_| Store::id_of(bytes));
            result.seen.insert(path.to_string_lossy().into_owned(), id, unread);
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
