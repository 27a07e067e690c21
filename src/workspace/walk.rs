//! The one rule for which files belong to a project, shared by search, completion and snapshots.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, IncrementalIgnore, WalkBuilder};

use super::{Bounds, Workspace};

pub(super) const SKIPPED: [&str; 5] = [".git", ".hg", ".jj", "node_modules", "__pycache__"];
/// Build tools and virtual environments mark their folders with one of these.
pub(super) const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const LARGEST_RULES: u64 = 500_000;

impl Workspace {
    /// The files and links at or below `start`, in order. Dotfiles count; what is ignored or
    /// secret does not.
    pub fn walk(&self, start: &Path, bounds: &Bounds) -> impl Iterator<Item = DirEntry> + use<> {
        self.entries(start, bounds).filter(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
        })
    }

    /// Those that a walk of the whole workspace enters.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let all = self.entries(&self.root, &self.bounds());
        all.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
            .map(DirEntry::into_path)
    }

    fn entries(&self, start: &Path, bounds: &Bounds) -> impl Iterator<Item = DirEntry> + use<> {
        let (in_repository, hidden) = (own_repository(&self.root).is_some(), self.hidden(bounds));
        let entries = rules(start, in_repository)
            .parents(in_repository || start != self.root && repository(&self.root).is_none())
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !is_entry_left_out(entry) && !hidden.contains(entry.path().as_os_str())
            })
            .build();
        entries.flatten()
    }

    /// The paths that no walk comes to, whatever git's rules say.
    pub(super) fn hidden(&self, bounds: &Bounds) -> HashSet<OsString> {
        let hidden = bounds.layout.entries().filter(|(_, access)| access.is_hidden());
        let hidden = hidden.map(|(path, _)| path).chain(self.own.iter().map(PathBuf::as_path));
        hidden.chain([Path::new("/proc")]).map(OsString::from).collect()
    }

    /// Whether a walk of the workspace comes to this file or folder, secrets aside.
    pub fn covers(&self, path: &Path) -> bool {
        reaches(rules(&self.root, own_repository(&self.root).is_some()), path)
    }

    /// For paths inside the workspace, one at a time.
    pub(super) fn ignore_rules(&self) -> Option<IncrementalIgnore> {
        rules(&self.root, own_repository(&self.root).is_some()).build_matchers().pop()
    }

    pub fn project(&self) -> &Path {
        project(&self.root)
    }
}

/// The top of the workspace's repository, or its own root if it is in none.
pub(super) fn project(root: &Path) -> &Path {
    own_repository(root).unwrap_or(root)
}

fn repository(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(".git").exists())
}

/// A repository of dotfiles in the home folder ignores everything, projects below it too.
fn own_repository(root: &Path) -> Option<&Path> {
    repository(root).filter(|top| *top == root || reaches(rules(top, true), root))
}

/// Without a repository a `.gitignore` still counts, but not one above `start`.
fn rules(start: &Path, in_repository: bool) -> WalkBuilder {
    let mut builder = WalkBuilder::new(start);
    builder.hidden(false).ignore(false).git_global(false);
    builder.require_git(in_repository).parents(in_repository);
    if start.ancestors().any(has_unfit_rules) {
        builder.git_ignore(false).git_exclude(false).parents(false);
    }
    builder
}

fn reaches(mut rules: WalkBuilder, path: &Path) -> bool {
    let goal = path.to_owned();
    rules.filter_entry(move |entry| goal.starts_with(entry.path()) && !is_entry_left_out(entry));
    rules.build().flatten().any(|entry| entry.path() == path)
}

fn is_entry_left_out(entry: &DirEntry) -> bool {
    is_left_out(entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()))
}

/// Whatever git's rules say. A folder needs its whole path.
pub(super) fn is_left_out(path: &Path, is_folder: bool) -> bool {
    path.file_name().is_some_and(|own| SKIPPED.iter().any(|name| own == *name))
        || is_folder && is_marked(path)
        || is_folder && has_unfit_rules(path)
}

/// None of a folder that cannot be listed.
pub(super) fn entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = fs::DirEntry> + use<P> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(super) fn is_marked(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// The walker reads these to their end, even if one is a pipe or a link to `/dev/zero`.
pub(super) fn has_unfit_rules(folder: &Path) -> bool {
    let found = |name: &str| folder.join(name).metadata().ok();
    let is_unfit =
        |file: &Metadata| !file.is_dir() && (!file.is_file() || file.len() > LARGEST_RULES);
    let git = found(".git");
    let exclusions = git.as_ref().and_then(|_| found(".git/info/exclude"));
    [found(".gitignore"), git, exclusions].iter().flatten().any(is_unfit)
}
