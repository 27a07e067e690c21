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
        let in_repository = self.own_repository().is_some();
        let own = self.own.clone();
        let entries = rules(start, in_repository)
            .parents(in_repository || start != self.root && self.repository().is_none())
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !is_generated(entry) && !own.iter().any(|p| p == entry.path())
            })
            .build();
        entries.flatten().filter(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
        })
    }

    /// Whether a walk of the workspace comes to this file or folder.
    pub fn covers(&self, path: &Path) -> bool {
        reaches(rules(&self.root, self.own_repository().is_some()), path)
    }

    /// The top of the workspace's repository, or its own root if it is in none.
    pub fn project(&self) -> &Path {
        self.own_repository().unwrap_or(&self.root)
    }

    /// A repository of dotfiles in the home folder ignores everything, projects below it too.
    fn own_repository(&self) -> Option<&Path> {
        self.repository().filter(|top| *top == self.root || reaches(rules(top, true), &self.root))
    }
}

/// Without a repository a `.gitignore` still counts, but not one above `start`.
fn rules(start: &Path, in_repository: bool) -> WalkBuilder {
    let mut builder = WalkBuilder::new(start);
    builder.hidden(false).ignore(false).git_global(false);
    builder.require_git(in_repository).parents(in_repository);
    builder
}

fn reaches(mut rules: WalkBuilder, path: &Path) -> bool {
    let goal = path.to_owned();
    rules.filter_entry(move |entry| goal.starts_with(entry.path()) && !is_generated(entry));
    rules.build().flatten().any(|entry| entry.path() == path)
}

fn is_generated(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    SKIPPED.iter().any(|name| entry.file_name() == *name)
        || is_folder && MARKERS.iter().any(|marker| entry.path().join(marker).exists())
}
