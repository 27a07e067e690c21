//! Which covered files one write concerns, and what it does to each.

use std::path::{Path, PathBuf};

use super::coverage::Coverage;
use crate::protocol::WriteKind;
use crate::workspace::Write;
use crate::workspace::walk::entries;
use crate::workspace::walk::is_marked;

/// What happens to the content that is at a path now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stays,
    Overwritten,
    Removed,
    Moved,
}

pub struct Target {
    pub path: PathBuf,
    pub fate: Fate,
    pub kind: WriteKind,
    /// Where the file that arrives there comes from.
    pub from: Option<PathBuf>,
}

/// Tells `coverage` what is coming. Returns whether it concerns any covered file.
pub fn announce(write: &Write, coverage: &mut Coverage) -> bool {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if let Write::Rename { from, to, .. } = write {
        coverage.links.expect_move(from, to);
    }
    let (path, other) = match write {
        Write::Attributes(_) => return false,
        Write::Content(path) | Write::Mode(path)
            if !coverage.links.other_names(path).is_empty() =>
        {
            return true;
        }
        Write::Content(path) => {
            coverage.expect_file(path);
            (path, None)
        }
        Write::Link { from, to: path } => {
            // Git links each new object into place, and never writes to it.
            if coverage.kind(from, false).is_some_and(|kind| kind != WriteKind::Unlisted) {
                coverage.links.expect_link(from, path);
            }
            coverage.expect_file(path);
            (path, None)
        }
        Write::Create(path) if exists(path) => return false,
        Write::Create(path) => {
            coverage.expect_file(path);
            coverage.expect_folder(path);
            return coverage.kind(path, true).is_some();
        }
        Write::Mode(path) => (path, None),
        Write::Remove(path) => {
            coverage.expect_removal(path);
            (path, None)
        }
        Write::Rename { from, to, .. } if is_folder(from) => {
            coverage.expect_move(from, to);
            return [from, to].iter().any(|path| coverage.kind(path, true).is_some());
        }
        Write::Rename { from, to, .. } => {
            coverage.expect_removal(from);
            coverage.expect_file(to);
            (to, Some(from))
        }
    };
    if path.ends_with(".git/index") {
        coverage.expect_change_to_index();
    }
    [path].into_iter().chain(other).any(|path| coverage.kind(path, false).is_some())
}

pub fn of(write: &Write, coverage: &mut Coverage) -> Vec<Target> {
    let mut targets = Vec::new();
    let other_names = match write {
        Write::Content(path) | Write::Mode(path) => coverage.links.other_names(path),
        _ => Vec::new(),
    };
    let mut add_from = |path: &Path, fate, is_folder, from: Option<PathBuf>| {
        let kind = coverage.kind(path, is_folder);
        targets.extend(kind.map(|kind| Target { path: path.to_owned(), fate, kind, from }));
        kind.is_some()
    };
    let mut add = |path: &Path, fate, is_folder| add_from(path, fate, is_folder, None);
    for path in other_names {
        add(&path, Fate::Overwritten, false);
    }
    match write {
        Write::Attributes(_) => {}
        Write::Content(path) => _ = add(path, Fate::Overwritten, false),
        Write::Create(path) | Write::Link { to: path, .. } => _ = add(path, Fate::Stays, false),
        Write::Mode(path) => _ = add(path, Fate::Stays, is_folder(path)),
        Write::Remove(path) => _ = add(path, Fate::Removed, is_folder(path)),
        Write::Rename { from, to, is_exchange } => {
            let mut moves = vec![(from.clone(), to.clone())];
            moves.extend(is_exchange.then(|| (to.clone(), from.clone())));
            let replaced = if *is_exchange { Fate::Moved } else { Fate::Removed };
            while let Some((from, to)) = moves.pop() {
                let is_folder = is_folder(&from);
                let leaves = add_from(&from, Fate::Moved, is_folder, None);
                // A cache that moves with its folder is none of its new place's work.
                let arrives = (leaves || !is_folder || !is_marked(&from))
                    && add_from(&to, replaced, is_folder, Some(from.clone()));
                if is_folder && (leaves || arrives) {
                    let names = entries(from);
                    moves.extend(names.map(|it| (it.path(), to.join(it.file_name()))));
                }
            }
        }
    }
    targets
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
