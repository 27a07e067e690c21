//! The ignored things that a worktree gets, so that its first build does not start from nothing.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{Match, WalkBuilder};

use super::Worktree;
use super::copy::Copier;
use crate::protocol::Node;
use crate::text;
use crate::workspace::git::Repository;
use crate::workspace::walk::SKIPPED;
use crate::workspace::{Workspace, project, real};

/// In the form of a `.gitignore`. Virtual environments are told by their `pyvenv.cfg`.
#[rustfmt::skip]
const USUAL: [&str; 11] = [
    "target", "node_modules", ".yarn", ".pnp.*", "vendor", "*.egg-info", "_build", "deps", "Pods",
    ".dart_tool", ".bundle",
];
/// Such as a lock file that git ignores, or a generated header.
const LARGEST_LOOSE_FILE: u64 = 1_000_000;
/// Such as `dist`, or generated code. One that is larger has to be named.
const LARGEST_LOOSE_FOLDER: u64 = 10_000_000;
const MOST_LOOSE_ENTRIES: usize = 2_000;
const LARGEST_FOLDER: u64 = 10_000_000_000;
/// Those of the folders above the workspace that say how to work in it.
const INHERITED: [&str; 3] = [".gitignore", "AGENTS.md", "CLAUDE.md"];

/// Each as its source, and its path in the tree.
#[derive(Default)]
pub struct Seeds {
    folders: Vec<(PathBuf, PathBuf)>,
    files: Vec<(PathBuf, PathBuf)>,
    empty_folders: Vec<PathBuf>,
    /// The ignored folders that are too large to be copied unasked.
    left_out: Vec<String>,
    /// The tops of the project and of the repositories in it.
    pub repositories: Vec<(PathBuf, PathBuf)>,
}

/// `folders` and `files` are those of the snapshot. `wanted` are the user's own patterns.
pub fn find(
    copier: &Copier<'_>,
    original: &Workspace,
    folders: &BTreeSet<&Path>,
    files: &[(PathBuf, Node)],
    wanted: &[String],
    shared_build: Option<&Path>,
) -> Seeds {
    let (tree, patterns) = (copier.tree, patterns(wanted));
    let covered = files.iter().map(|(path, _)| path.as_path()).chain(folders.iter().copied());
    let snapshot = Snapshot { folders, covered: covered.collect() };
    let mut found = snapshot.ignored(original, copier);
    let mut parts = snapshot.named_parts(wanted, &patterns);
    parts.retain(|part| tree.original.join(part).exists() && !is_in_environment(tree, part));
    found.retain(|folder| !parts.iter().any(|part| part.starts_with(folder)));
    found.extend(parts);
    let is_partly_refused = |folder: &Path| {
        let mut refused = wanted.iter().filter_map(|pattern| pattern.strip_prefix('!'));
        refused.any(|pattern| Path::new(pattern.trim_start_matches('/')).starts_with(folder))
    };

    // Git goes on tracking what was added before it was ignored.
    let sources: Vec<_> = found.iter().map(|path| tree.original.join(path)).collect();
    let tracked = Repository::at(&tree.original_top).tracked(&sources);
    let is_tracked = |source: &Path| {
        tracked.contains_key(source) && !source.join(".git").exists() && !original.covers(source)
    };
    let mut seeds = Seeds::default();
    seeds.repositories.push((tree.original_top.clone(), tree.top.clone()));
    for path in found {
        let (source, target) = (tree.original.join(&path), tree.root.join(&path));
        let Ok(kind) = source.metadata() else { continue };
        if path.ends_with(".git") {
            if let Some(at) = path.parent().filter(|folder| tree.root.join(folder) != tree.top) {
                seeds.repositories.push((tree.original.join(at), tree.root.join(at)));
            }
            continue;
        }
        let is_wanted = match patterns.matched(&path, kind.is_dir()) {
            Match::Whitelist(_) => continue,
            _ if copier.is_hidden(&source) => false,
            Match::Ignore(_) => true,
            Match::None if is_tracked(&source) => true,
            Match::None if is_in_environment(tree, &path) => true,
            // It may lead to sources, of which a copy would not follow the task's edits.
            Match::None if kind.is_dir() && source.is_symlink() => {
                seeds.files.push((source, target));
                continue;
            }
            Match::None if kind.is_dir() => {
                !is_partly_refused(&path) && seeds.takes_unasked(&source, &path)
            }
            Match::None => {
                kind.len() <= LARGEST_LOOSE_FILE && !project::is_output(&path.to_string_lossy())
            }
        };
        match (is_wanted, kind.is_dir()) {
            // A link to a folder is copied as the folder, or an install would write through it.
            (true, true) => seeds.folders.push((real(&source), target)),
            (true, false) => seeds.files.push((source, target)),
            (false, true) if source.read_dir().is_ok_and(|mut all| all.next().is_none()) => {
                seeds.empty_folders.push(target)
            }
            (false, _) => {}
        }
    }
    let own_build = Path::new("target");
    if let Some(shared) = shared_build.filter(|_| !snapshot.covered.contains(own_build))
        && patterns.matched(own_build, true).is_ignore()
    {
        seeds.folders.retain(|(_, target)| *target != tree.root.join(own_build));
        seeds.folders.push((real(shared), tree.root.join(own_build)));
    }
    let above = tree.original.ancestors().zip(tree.root.ancestors()).skip(1);
    for (source, target) in above.take_while(|(_, target)| target.starts_with(&tree.top)) {
        seeds.files.extend(INHERITED.map(|name| (source.join(name), target.join(name))));
    }
    seeds
}

/// What the tree has already, by paths inside it.
struct Snapshot<'a> {
    folders: &'a BTreeSet<&'a Path>,
    /// Those, and its files.
    covered: HashSet<&'a Path>,
}

impl Snapshot<'_> {
    /// What else is in its folders.
    fn ignored(&self, original: &Workspace, copier: &Copier<'_>) -> BTreeSet<PathBuf> {
        let listed = self.folders.iter().flat_map(|folder| {
            let entries = copier.tree.original.join(folder).read_dir().into_iter().flatten();
            entries.flatten().map(|entry| folder.join(entry.file_name()))
        });
        let mut found: BTreeSet<_> = listed.filter(|it| !self.covered.contains(&**it)).collect();
        // What is missing from the snapshot for being newer is not ignored.
        if found.iter().any(|path| !path.ends_with(".git")) {
            for entry in original.walk(original.root(), copier.bounds) {
                if let Ok(path) = entry.path().strip_prefix(original.root()) {
                    path.ancestors().for_each(|newer| _ = found.remove(newer));
                }
            }
        }
        found
    }

    /// What the user names by its path inside an ignored folder, whose rest is then left out.
    fn named_parts(&self, wanted: &[String], patterns: &Gitignore) -> Vec<PathBuf> {
        let is_plain =
            |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let is_file = |path: &Path| self.covered.contains(path) && !self.folders.contains(path);
        let is_left_out =
            |folder: &Path| !self.folders.contains(folder) && !is_copied_with(folder, patterns);
        let is_part =
            |path: &&Path| path.parent().is_some_and(is_left_out) && !path.ancestors().any(is_file);
        let named = wanted.iter().map(|path| Path::new(path.trim_matches('/')));
        named.filter(is_plain).filter(is_part).map(PathBuf::from).collect()
    }
}

fn patterns(wanted: &[String]) -> Gitignore {
    let mut patterns = GitignoreBuilder::new("");
    for line in USUAL.into_iter().chain(wanted.iter().map(String::as_str)) {
        let _ = patterns.add_line(None, line);
    }
    patterns.build().unwrap_or_else(|_| Gitignore::empty())
}

fn is_in_environment(tree: &Worktree, path: &Path) -> bool {
    let mut folders = path.ancestors().filter(|folder| folder.parent().is_some());
    folders.any(|folder| tree.original.join(folder).join("pyvenv.cfg").exists())
}

/// A tool's own, which it makes anew, or another checkout.
fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') && name.ends_with("cache")
        || SKIPPED.contains(&&*name)
        || ["CACHEDIR.TAG", ".git"].iter().any(|marker| folder.join(marker).exists())
}

/// Stops looking as soon as it is not.
fn is_small(folder: &Path) -> bool {
    let mut bytes = 0;
    let entries = WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.enumerate().all(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |found| if found.is_file() { found.len() } else { 0 });
        count <= MOST_LOOSE_ENTRIES && bytes <= LARGEST_LOOSE_FOLDER
    })
}

fn is_copied_with(folder: &Path, patterns: &Gitignore) -> bool {
    patterns.matched_path_or_any_parents(folder, true).is_ignore()
}

impl Seeds {
    /// Whether an ignored folder comes along although no pattern names it.
    fn takes_unasked(&mut self, folder: &Path, name: &Path) -> bool {
        if is_cache(folder) {
            return false;
        }
        let is_small = is_small(folder);
        if !is_small {
            self.left_out.push(format!("{}/", name.display()));
        }
        is_small
    }

    /// Returns remarks on what was too large.
    pub fn plant(&self, copier: &Copier<'_>) -> io::Result<Vec<String>> {
        let mut remarks = Vec::new();
        if !self.left_out.is_empty() {
            remarks.push(format!(
                "This task has no copy of the ignored {}. If its checks need that, add it to worktree.copy.",
                text::some_of(&self.left_out, 5)
            ));
        }
        self.empty_folders.iter().try_for_each(fs::create_dir_all)?;
        for (source, target) in &self.files {
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            copier.entry(source, target)?;
        }
        for (source, target) in
            self.folders.iter().filter(|(from, _)| from.is_dir() && !copier.is_hidden(from))
        {
            // Rust's incremental caches are the larger half, and serve only code that is built anew.
            let is_incremental =
                |path: &Path| path.ends_with("incremental") && path.iter().count() <= 3;
            let listing =
                copier.list(source, |path| !(target.ends_with("target") && is_incremental(path)));
            let disk = rustix::fs::statvfs(&copier.tree.root)?;
            let room = LARGEST_FOLDER.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 4);
            if listing.bytes <= room {
                copier.folder(source, target, &listing)?;
            } else {
                let [size, room] = [listing.bytes, room].map(text::size);
                let name = source.display();
                remarks.push(format!("This task has no copy of {name}: it holds {size}, and there is room for {room}."));
            }
        }
        Ok(remarks)
    }
}
