//! The one rule for which files belong to a project, shared by search, completion and snapshots.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use super::Workspace;

const SKIPPED: [&str; 5] = [".git", ".hg", ".jj", "node_modules", "__pycache__"];
/// Build tools and virtual environments mark their folders with one of these.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

impl Workspace {
    /// The files and links at or below `start`, in order. Hidden files count; ignored ones don't.
    pub fn walk(&self, start: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        let in_repository = self.repository().is_some();
        let own = self.own.clone();
        WalkBuilder::new(start)
            .hidden(false)
            .ignore(false)
            .git_global(false)
            // Without a repository a `.gitignore` still counts, but not one above the workspace.
            .require_git(in_repository)
            .parents(in_repository || start != self.root)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !is_generated(entry) && !own.iter().any(|p| p == entry.path())
            })
            .build()
            .flatten()
            .filter(|entry| {
                entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
            })
    }
}

fn is_generated(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    SKIPPED.iter().any(|name| entry.file_name() == *name)
        || is_folder && MARKERS.iter().any(|marker| entry.path().join(marker).exists())
}
