//! The one rule for which files belong to a project, shared by search, completion and snapshots.
//!
//! The user's global ignore file keeps a file out of searches and lists. It never takes a file's
//! cover, so snapshots and undo go by the project's rules alone.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, IncrementalIgnore, WalkBuilder};

use super::{Bounds, Repository};

pub(super) const SKIPPED: [&str; 5] = [".git", ".hg", ".jj", "node_modules", "__pycache__"];
/// Build tools and virtual environments mark their folders with one of these.
pub(super) const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MAX_RULES_BYTES: u64 = 500_000;

pub(super) struct Walker<'a> {
    root: &'a Path,
    /// Reins' own files, which no walk enters.
    own: &'a [PathBuf],
    /// Git's global ignore file, with the top of the repository that its patterns start from.
    global: Option<(PathBuf, &'a Path)>,
}

impl<'a> Walker<'a> {
    pub fn new(root: &'a Path, own: &'a [PathBuf]) -> Self {
        Self { root, own, global: None }
    }

    /// Also goes by git's global ignore file, unless that would leave out the whole workspace.
    pub fn with_global_rules(self) -> Self {
        let global = own_repository(self.root).and_then(|top| {
            let [file, _] = Repository::at(top).users_files();
            file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_RULES_BYTES)?;
            Some((file, top))
        });
        let with = Self { global, ..self };
        let keeps_root = |top: &Path| top == self.root || reaches(with.rules(top, true), self.root);
        if with.global.as_ref().is_some_and(|(_, top)| keeps_root(top)) { with } else { self }
    }

    fn rules(&self, start: &Path, in_repository: bool) -> WalkBuilder {
        let mut builder = rules(start, in_repository);
        if let Some((file, top)) = &self.global {
            // Git too skips a line that is not a valid pattern.
            let _ = builder.current_dir(*top).add_ignore(file);
        }
        builder
    }

    pub fn files(&self, start: &Path, bounds: &Bounds) -> impl Iterator<Item = DirEntry> + use<> {
        self.entries(start, bounds).filter(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
        })
    }

    /// The folders that a walk of the whole workspace enters.
    pub fn folders(&self, bounds: &Bounds) -> impl Iterator<Item = PathBuf> + use<> {
        let all = self.entries(self.root, bounds);
        all.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
            .map(DirEntry::into_path)
    }

    fn entries(&self, start: &Path, bounds: &Bounds) -> impl Iterator<Item = DirEntry> + use<> {
        let (in_repository, hidden) = (own_repository(self.root).is_some(), self.hidden(bounds));
        let entries = self
            .rules(start, in_repository)
            .parents(in_repository || start != self.root && repository(self.root).is_none())
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !is_entry_left_out(entry) && !hidden.contains(entry.path().as_os_str())
            })
            .build();
        entries.flatten()
    }

    /// The paths that no walk enters, whatever git's rules say.
    pub fn hidden(&self, bounds: &Bounds) -> HashSet<OsString> {
        let hidden = bounds.layout.entries().filter(|(_, access)| access.is_hidden());
        let hidden = hidden.map(|(path, _)| path).chain(self.own.iter().map(PathBuf::as_path));
        hidden.chain([Path::new("/proc")]).map(OsString::from).collect()
    }

    pub fn covers(&self, path: &Path) -> bool {
        reaches(self.rules(self.root, own_repository(self.root).is_some()), path)
    }

    /// A matcher for single paths inside the workspace.
    pub fn ignore_rules(&self) -> Option<IncrementalIgnore> {
        self.rules(self.root, own_repository(self.root).is_some()).build_matchers().pop()
    }
}

/// The top of the workspace's repository, or its own root if it is in none.
pub(super) fn project(root: &Path) -> &Path {
    own_repository(root).unwrap_or(root)
}

fn repository(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(".git").exists())
}

/// The repository around `root`, unless it ignores `root`, as a dotfiles repository in the home
/// folder does.
fn own_repository(root: &Path) -> Option<&Path> {
    repository(root).filter(|top| *top == root || reaches(rules(top, true), root))
}

/// A walker with git's ignore rules. Outside a repository, `.gitignore` files count only from `start` down.
fn rules(start: &Path, in_repository: bool) -> WalkBuilder {
    let mut builder = WalkBuilder::new(start);
    builder.hidden(false).ignore(false).git_global(false);
    builder.require_git(in_repository).parents(in_repository);
    if start.ancestors().any(has_unreadable_rules) {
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

/// Whether walks skip `path` regardless of git's rules. A folder's path must be absolute.
pub(super) fn is_left_out(path: &Path, is_folder: bool) -> bool {
    path.file_name().is_some_and(|own| SKIPPED.iter().any(|name| own == *name))
        || is_folder && is_marked(path)
        || is_folder && has_unreadable_rules(path)
}

/// A folder's entries. Empty if it cannot be listed.
pub(super) fn entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = fs::DirEntry> + use<P> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The symbolic links in a folder.
pub(super) fn links(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    entries(folder)
        .filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|it| it.path())
}

pub(super) fn is_marked(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// Whether an ignore file in `folder` is huge or special. The walker would read it to the end, even
/// a pipe or a link to `/dev/zero`.
pub(super) fn has_unreadable_rules(folder: &Path) -> bool {
    let found = |name: &str| folder.join(name).metadata().ok();
    let is_unreadable =
        |file: &Metadata| !file.is_dir() && (!file.is_file() || file.len() > MAX_RULES_BYTES);
    let git = found(".git");
    let exclusions = git.as_ref().and_then(|_| found(".git/info/exclude"));
    [found(".gitignore"), git, exclusions].iter().flatten().any(is_unreadable)
}
