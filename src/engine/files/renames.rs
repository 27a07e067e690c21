//! Finds the files that were renamed between two snapshots.

use crate::diff::renames::{self, Fingerprint};
use crate::protocol::TreeChange;
use crate::workspace::Store;

/// Files after this many are not paired as renames, which takes reading each.
const MAX_RENAME_CANDIDATES: usize = 2_000;

/// The removals and additions among `changes` that pair up as renames. Blocks.
pub fn among<'a>(
    store: &Store,
    changes: &'a [TreeChange],
) -> Vec<(&'a TreeChange, &'a TreeChange)> {
    let candidates = || changes.iter().take(MAX_RENAME_CANDIDATES);
    let removed = Vec::from_iter(candidates().filter(|change| change.new.is_none()));
    let added = Vec::from_iter(candidates().filter(|change| change.old.is_none()));
    if removed.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let print = |change: &&TreeChange| {
        let node = change.old.as_ref().or(change.new.as_ref());
        Fingerprint::of(&node.and_then(|node| store.content(node).ok()?).unwrap_or_default())
    };
    let [before, after] =
        [&removed, &added].map(|files| files.iter().map(print).collect::<Vec<_>>());
    renames::pair(&before, &after)
        .into_iter()
        .map(|(old, new)| (removed[old], added[new]))
        .collect()
}
