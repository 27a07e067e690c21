//! What an undo covers and a snapshot does not hold: ignored, hidden and large files, and git's own.
//!
//! Before a command that reports no writes, they are listed and backed up. Afterwards the list says
//! which it may have destroyed. What it has added to them does no harm, and is not looked for.

use std::collections::{BTreeMap, VecDeque};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::backups::{Backup, Backups};
use super::coverage::Coverage;
use super::files::Files;
use super::step::writes_between;
use crate::policy::Layout;
use crate::protocol::{FileWrite, GitFile, TreeChange, WriteKind};
use crate::workspace::snapshot::Stamp;
use crate::workspace::versions::look;
use crate::workspace::{Versions, parallel, project};

const MOST_ENTRIES: usize = 100_000;

pub struct Inventory {
    entries: BTreeMap<PathBuf, Entry>,
    /// There are more than [`MOST_ENTRIES`].
    pub is_incomplete: bool,
}

pub struct Entry {
    pub found: Metadata,
    pub is_secret: bool,
    pub backup: Backup,
    kind: WriteKind,
}

impl Inventory {
    /// Of all that is covered at and below `tops`.
    pub fn list(tops: Vec<PathBuf>, coverage: &mut Coverage, layout: &Layout) -> Self {
        let mut pending = VecDeque::from_iter(tops.into_iter().map(|top| (top.is_dir(), top)));
        let mut covered = Vec::new();
        while covered.len() < MOST_ENTRIES
            && let Some((is_folder, path)) = pending.pop_front()
        {
            let is_folder = is_folder && !path.is_symlink();
            let Some(kind) = coverage.kind(&path, is_folder) else { continue };
            let inner = is_folder.then(|| path.read_dir().ok()).flatten().into_iter().flatten();
            let inner = inner.flatten().take(MOST_ENTRIES.saturating_sub(pending.len()) + 1);
            pending.extend(inner.map(|it| (it.file_type().is_ok_and(|it| it.is_dir()), it.path())));
            covered.push((path, kind));
        }
        let entry = |(path, kind): &(PathBuf, WriteKind)| {
            let found = path.symlink_metadata().ok();
            let found = found.filter(|it| it.is_file() || it.is_dir() || it.is_symlink());
            let (is_secret, backup, kind) = (layout.access(path).is_hidden(), Backup::None, *kind);
            Ok(found.map(|found| (path.clone(), Entry { found, is_secret, backup, kind })))
        };
        let entries = parallel::map(&covered, parallel::FILES, entry).unwrap_or_default();
        Self {
            is_incomplete: !pending.is_empty() || entries.len() < covered.len(),
            entries: entries.into_iter().flatten().collect(),
        }
    }

    pub fn back_up(&mut self, backups: &mut Backups) {
        backups.make(self.entries.iter_mut().map(|(path, it)| (path.as_path(), it)).collect());
    }

    /// Where git keeps refs and reflogs. A new one matters, since it hides or follows an old one.
    pub fn ref_folders(&self, versions: &Versions) -> Vec<PathBuf> {
        let is_gits = |path: &&PathBuf| {
            ["refs", "logs", "reftable"].iter().any(|name| path.ends_with(name))
                && GitFile::at(&versions.name(path)).is_some()
        };
        self.entries.keys().filter(is_gits).cloned().collect()
    }

    /// The writes since. `refs` is a new listing of [`Self::ref_folders`], and `others` is what has
    /// changed between the snapshots.
    pub fn writes(&self, refs: Self, others: Vec<TreeChange>, files: &mut Files) -> Vec<FileWrite> {
        let versions = files.versions.clone();
        let all: Vec<_> = self.entries.iter().collect();
        let differs = |(path, entry): &(&PathBuf, &Entry)| Ok(entry.differs(path, &versions));
        let differing = parallel::map(&all, parallel::FILES, differs).unwrap_or_default();
        let mut writes = Vec::new();
        for ((path, entry), _) in all.into_iter().zip(differing).filter(|(_, differs)| *differs) {
            let name = versions.name(path);
            let old = Backups::restorable(&name, entry, &others, files);
            let only_notes = entry.is_secret || old.is_opaque();
            let new =
                look(path).ok().flatten().map(|it| files.version(path, &name, &it, only_notes));
            writes.extend(writes_between(&name, [Some(old), new], entry.kind));
        }
        for (path, entry) in refs.entries.iter().filter(|(it, _)| !self.entries.contains_key(*it)) {
            let name = versions.name(path);
            if entry.found.is_file() && !is_routine(&name) && !self.is_incomplete {
                let new = files.version(path, &name, &entry.found, false);
                writes.extend(writes_between(&name, [None, Some(new)], entry.kind));
            }
        }
        for mut change in others {
            if !self.entries.contains_key(&versions.path(&change.path)) {
                // A snapshot names a large file in its own way.
                if change.new.as_ref().is_some_and(|new| new.is_opaque()) {
                    change.new = versions.present(&change.path, None).unwrap_or(change.new);
                }
                writes.push(FileWrite { change, kind: WriteKind::Work });
            }
        }
        writes
    }
}

impl Entry {
    fn differs(&self, path: &Path, versions: &Versions) -> bool {
        let Ok(now) = path.symlink_metadata() else {
            return path.extension().is_none_or(|end| end != "lock")
                || GitFile::at(&versions.name(path)).is_none();
        };
        let [then, stamp] = [&self.found, &now].map(|found| Stamp::from(found.clone()));
        if self.found.is_dir() || then == stamp && self.backup.is_settled() {
            return self.found.is_dir() != now.is_dir();
        }
        let name = versions.name(path);
        match GitFile::at(&name) {
            // Git sets an object's time whenever it needs that again.
            Some(GitFile::Object) => then.size != stamp.size,
            _ => !is_routine(&name),
        }
    }
}

/// Servers write their logs all the time, and editors fetch.
fn is_routine(name: &str) -> bool {
    match GitFile::at(name) {
        Some(_) => name.contains("/refs/remotes/") || name.ends_with("/FETCH_HEAD"),
        None => project::is_output(name),
    }
}
