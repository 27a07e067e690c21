//! What runs outside the boundary later: git's hooks and settings, and `.reins`. It is protected
//! where it exists, and a command that brings one into being is noticed.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::policy::{Access, Layout};
use crate::workspace::git::{self, Repository};
use crate::workspace::real;

#[derive(Default)]
pub struct Controls {
    /// Each `.git` and `.reins` that has been found.
    pub roots: BTreeSet<PathBuf>,
    fingerprints: BTreeMap<PathBuf, u64>,
}

impl Controls {
    /// `is_spare` picks the repositories that commands made for themselves, and may delete.
    pub fn protect(&mut self, layout: &mut Layout, is_spare: impl Fn(&Path) -> bool) {
        self.roots.retain(|root| root.symlink_metadata().is_ok());
        for root in self.roots.iter().filter(|root| !is_spare(root)) {
            let top = root.parent().unwrap_or(root);
            for control in controls(root) {
                // A hook is often a link to a script in the project.
                let links = files_in(&control).into_iter().filter(|file| file.is_symlink());
                for path in links.chain([control.clone()]).map(|path| real(&path)).chain([control])
                {
                    let within = if path.starts_with(top) { top } else { Path::new("/") };
                    anchor(layout, &path, within);
                    layout.protect(&path);
                }
            }
        }
    }

    /// What is new or different since the last call. A new repository counts as one thing.
    pub fn changes(&mut self) -> Vec<PathBuf> {
        let earlier = std::mem::take(&mut self.fingerprints);
        let mut changed = Vec::new();
        for root in self.roots.iter().filter(|root| root.symlink_metadata().is_ok()) {
            let is_new = !earlier.contains_key(root);
            changed.extend(is_new.then(|| root.clone()));
            for file in
                controls(root).into_iter().flat_map(|path| [files_in(&path), vec![path]]).flatten()
            {
                let Some(fingerprint) = fingerprint(&file) else { continue };
                if !is_new && earlier.get(&file) != Some(&fingerprint) && !changed.contains(&file) {
                    changed.push(file.clone());
                }
                self.fingerprints.insert(file, fingerprint);
            }
            self.fingerprints.entry(root.clone()).or_default();
        }
        changed
    }
}

/// Keeps the writable folders between `within` and `path` from being renamed, which would free
/// the path for something new. The sandbox mounts each entry of a layout, and a mount stays put.
pub fn anchor(layout: &mut Layout, path: &Path, within: &Path) {
    let between = path.ancestors().skip(1).take_while(|folder| *folder != within);
    for folder in between.filter(|_| path.symlink_metadata().is_ok()) {
        if layout.access(folder) == Access::Write {
            layout.set(folder, Access::Write);
        }
    }
}

fn controls(root: &Path) -> Vec<PathBuf> {
    match root.parent().filter(|_| root.ends_with(".git")) {
        Some(top) => Repository::at(top)
            .controls()
            .into_iter()
            .chain(root.is_symlink().then(|| root.to_owned()))
            .collect(),
        None => vec![root.to_owned()],
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_none_or(|end| end != "sample")).collect()
}

/// `None` for a folder, whose files have their own.
fn fingerprint(path: &Path) -> Option<u64> {
    let found = path.metadata().ok().filter(|found| !found.is_dir())?;
    let mut hasher = DefaultHasher::new();
    if path.ends_with("config") {
        git::what_runs(&real(path)).hash(&mut hasher);
    } else {
        (found.ino(), found.len(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
    }
    Some(hasher.finish())
}
