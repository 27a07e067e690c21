//! Reads and compares the stored versions of files.

use crate::diff::{self, CONTEXT_LINES};
use crate::plan::Change;
use crate::protocol::{FileDiff, Node, TreeChange};
use crate::text::{self, Charset};
use crate::workspace::{MAX_FILE_BYTES, Store, Workspace};

/// The diffs of those `changes` that can be compared.
pub fn diffs(store: &Store, changes: &[TreeChange]) -> impl Iterator<Item = FileDiff> {
    changes.iter().filter_map(|change| diff(store, change, CONTEXT_LINES, None).ok())
}

pub fn diff(
    store: &Store,
    change: &TreeChange,
    context: usize,
    declared: Option<Charset>,
) -> Result<FileDiff, String> {
    let mut diff = match contents(store, change)? {
        Some([old, new]) => {
            diff::report(&change.path, old.as_deref(), new.as_deref(), context, declared).diff
        }
        None => FileDiff {
            notes: vec![format!(
                "not compared: a secret, one of very many, or over {}",
                text::size(MAX_FILE_BYTES)
            )],
            ..FileDiff::without_hunks(&change.path, kind(change))
        },
    };
    let stored =
        |node: &Option<Node>| node.as_ref().filter(|node| !node.is_opaque()).map(|node| node.mode);
    if let Some((old, new)) = stored(&change.old).zip(stored(&change.new)) {
        diff.note_modes(old, new);
    }
    Ok(diff)
}

pub fn kind(change: &TreeChange) -> Change {
    Change::between(change.old.is_some(), change.new.is_some())
}

pub fn unreadable(error: std::io::Error) -> String {
    format!("The store of snapshots cannot be used: {error}.")
}

/// The bytes of each side that exists. `None` if one was too large to store.
pub fn contents(
    store: &Store,
    change: &TreeChange,
) -> Result<Option<[Option<Vec<u8>>; 2]>, String> {
    let [old, new] = [&change.old, &change.new]
        .map(|node| node.as_ref().map(|node| store.content(node)).transpose().map_err(unreadable));
    let both = [old?, new?];
    Ok((!both.contains(&Some(None))).then(|| both.map(Option::flatten)))
}

/// Drops changes to hidden files. The history can hold a file that has since become a secret.
pub fn leave_out_hidden(workspace: &Workspace, changes: &mut Vec<TreeChange>) {
    let layout = workspace.bounds().layout;
    changes.retain(|change| !layout.access(&workspace.root().join(&change.path)).is_hidden());
}
