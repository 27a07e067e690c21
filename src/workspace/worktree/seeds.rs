//! Seeds: the ignored files and folders that are copied into a worktree, so that its first build is warm.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{Match, WalkBuilder};

use super::Worktree;
use super::copy::Copier;
use crate::config::Home;
use crate::text;
use crate::workspace::walk::SKIPPED;
use crate::workspace::{Bounds, Workspace, project, real};

/// The default seeds, in `.gitignore` syntax. Virtual environments are found by their `pyvenv.cfg`.
#[rustfmt::skip]
const USUAL: [&str; 11] = [
    "target", "node_modules", ".yarn", ".pnp.*", "vendor", "*.egg-info", "_build", "deps", "Pods",
    ".dart_tool", ".bundle",
];
/// The largest ignored file that is copied by default, such as a lock file or a generated header.
const MAX_LOOSE_FILE_BYTES: u64 = 1_000_000;
/// The largest ignored folder that is copied by default, such as `dist` or generated code.
const MAX_LOOSE_FOLDER_BYTES: u64 = 10_000_000;
const MAX_LOOSE_ENTRIES: usize = 2_000;
/// Files in the folders above the workspace that apply to it.
const INHERITED: [&str; 3] = [".gitignore", "AGENTS.md", "CLAUDE.md"];

/// What the seeds are chosen from.
pub struct SeedSources<'a> {
    /// The topmost paths in the workspace that a snapshot leaves out.
    pub left_out: Vec<PathBuf>,
    /// The user's patterns for which of the `left_out` paths to copy.
    pub wanted: Vec<String>,
    /// Where Cargo builds, if not in the workspace.
    pub shared_build: Option<&'a Path>,
}

/// What to copy. Each pair is a source, and its path in the tree.
#[derive(Default)]
pub struct Seeds {
    pub entries: Vec<(PathBuf, PathBuf)>,
    /// The ignored files and folders that are too large to copy by default.
    pub too_large: Vec<String>,
    /// The tops of the project and of the repositories in it.
    pub repositories: Vec<(PathBuf, PathBuf)>,
}

pub fn find(copier: &Copier<'_>, contents: &SeedSources<'_>) -> Seeds {
    let (tree, wanted, patterns) = (copier.tree, &contents.wanted, patterns(&contents.wanted));
    let mut found: BTreeSet<_> = contents.left_out.iter().cloned().collect();
    let mut parts = named_parts(&found, wanted, &patterns);
    parts.retain(|part| tree.original.join(part).exists() && !is_in_environment(tree, part));
    found.retain(|folder| !parts.iter().any(|part| part.starts_with(folder)));
    found.extend(parts);
    let is_partly_refused = |folder: &Path| {
        let mut refused = wanted.iter().filter_map(|pattern| pattern.strip_prefix('!'));
        refused.any(|pattern| Path::new(pattern.trim_start_matches('/')).starts_with(folder))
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
        let is_wanted = match patterns.matched_path_or_any_parents(&path, kind.is_dir()) {
            Match::Whitelist(_) => continue,
            _ if copier.is_hidden(&source) => false,
            Match::Ignore(_) => true,
            Match::None if is_in_environment(tree, &path) => true,
            // Keep a link to a folder as a link: it may lead to sources, and a copy would miss the
            // task's edits.
            Match::None if kind.is_dir() && source.is_symlink() => {
                seeds.entries.push((source, target));
                continue;
            }
            Match::None if kind.is_dir() => {
                !is_partly_refused(&path)
                    && !is_cache(&source)
                    && seeds.admits(
                        &path,
                        has_at_most(&source, MAX_LOOSE_ENTRIES, MAX_LOOSE_FOLDER_BYTES),
                    )
            }
            Match::None => {
                !project::is_output(&path.to_string_lossy())
                    && seeds.admits(&path, kind.len() <= MAX_LOOSE_FILE_BYTES)
            }
        };
        let is_empty = || source.read_dir().is_ok_and(|mut all| all.next().is_none());
        if kind.is_dir() && (is_wanted || is_empty()) {
            // A link to a folder is copied as the folder, or an install would write through it.
            seeds.entries.push((real(&source), target));
        } else if is_wanted {
            seeds.entries.push((source, target));
        }
    }
    let own_build = Path::new("target");
    if let Some(shared) = contents.shared_build
        && patterns.matched(own_build, true).is_ignore()
    {
        seeds.entries.retain(|(_, target)| *target != tree.root.join(own_build));
        seeds.entries.push((real(shared), tree.root.join(own_build)));
    }
    let above = tree.original.ancestors().zip(tree.root.ancestors()).skip(1);
    for (source, target) in above.take_while(|(_, target)| target.starts_with(&tree.top)) {
        seeds.entries.extend(INHERITED.map(|name| (source.join(name), target.join(name))));
    }
    seeds
}

/// The seeds' files that would serve on another machine too, from the workspace's root: all but builds
/// and installed packages. Also returns the remark on what is too large.
pub fn portable_seeds(
    workspace: &Workspace,
    home: &Home,
    bounds: &Bounds,
    left_out: Vec<PathBuf>,
    wanted: Vec<String>,
) -> (Vec<PathBuf>, Option<String>) {
    let (tree, builds) = (Worktree::at(home, "shipment", workspace, false), patterns(&[]));
    let copier = Copier::new(&tree, bounds, SystemTime::now());
    let seeds = find(&copier, &SeedSources { left_out, wanted, shared_build: None });
    let mut files = Vec::new();
    for (source, _) in &seeds.entries {
        let Ok(path) = source.strip_prefix(&tree.original) else { continue };
        let is_build = builds.matched_path_or_any_parents(path, source.is_dir()).is_ignore();
        if is_build || is_in_environment(&tree, path) || source.is_symlink() {
            continue;
        }
        let mut walk = WalkBuilder::new(source);
        let all = walk
            .standard_filters(false)
            .filter_entry(|it| it.file_name() != ".git")
            .build()
            .flatten();
        let all =
            all.filter(|it| it.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
        let open = all.filter(|it| !copier.is_hidden(it.path()));
        files.extend(
            open.filter_map(|it| Some(it.path().strip_prefix(&tree.original).ok()?.to_owned())),
        );
    }
    (files, seeds.remark())
}

/// The paths that the user names inside an ignored folder, whose other contents are then left out.
fn named_parts(
    ignored: &BTreeSet<PathBuf>,
    wanted: &[String],
    patterns: &Gitignore,
) -> Vec<PathBuf> {
    let is_plain = |path: &&Path| path.components().all(|it| matches!(it, Component::Normal(_)));
    let is_left_out = |folder: &Path| {
        folder.ancestors().any(|above| ignored.contains(above)) && !is_copied_with(folder, patterns)
    };
    let named = wanted.iter().map(|path| Path::new(path.trim_matches('/'))).filter(is_plain);
    named.filter(|path| path.parent().is_some_and(is_left_out)).map(PathBuf::from).collect()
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

/// Whether `folder` is a tool's cache or another checkout.
fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') && name.ends_with("cache")
        || SKIPPED.contains(&&*name)
        || ["CACHEDIR.TAG", ".git"].iter().any(|marker| folder.join(marker).exists())
}

/// Whether `folder` is within both limits. Stops walking as soon as it is not.
pub fn has_at_most(folder: &Path, most_entries: usize, most_bytes: u64) -> bool {
    let mut bytes = 0;
    let entries = WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.enumerate().all(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |found| if found.is_file() { found.len() } else { 0 });
        count <= most_entries && bytes <= most_bytes
    })
}

fn is_copied_with(folder: &Path, patterns: &Gitignore) -> bool {
    patterns.matched_path_or_any_parents(folder, true).is_ignore()
}

impl Seeds {
    /// Returns `is_small`, and notes the path if it is not.
    fn admits(&mut self, path: &Path, is_small: bool) -> bool {
        if !is_small {
            self.too_large.push(path.display().to_string());
        }
        is_small
    }

    /// A note on what was too large to copy by default.
    pub fn remark(&self) -> Option<String> {
        (!self.too_large.is_empty()).then(|| {
            format!(
                "This task has no copy of the ignored {}. If its checks need that, add it to worktree.copy.",
                text::some_of(&self.too_large, 5)
            )
        })
    }
}
