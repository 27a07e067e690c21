//! What Reins knows of a git repository, all of it from reading files. It never runs git.

mod index;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use index::Index;

use super::snapshot::Stamp;
use super::{expand_home, nofollow, real};
use crate::protocol::{GitState, ObjectId};
use crate::text;

/// The files of a git folder that say what git runs, or where else it looks for that.
const CONTROLS: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];
/// What is in a git folder while an operation waits for the user.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_START", "bisect"),
];
const LARGEST_CONFIG: u64 = 4_000_000;
const LARGEST_INDEX: u64 = 500_000_000;
/// A command can write settings that include each other, or submodules without end.
const MOST_PARTS: usize = 1_000;

/// An index, with the metadata that its file had before it was read.
pub type StampedIndex = (Option<Stamp>, Arc<Index>);

pub struct Repository {
    /// The top of its working tree.
    pub top: PathBuf,
    /// Has the index and `HEAD`. In a linked worktree or a submodule, `.git` only names it.
    own: PathBuf,
    /// Has the objects, branches, hooks and settings.
    common: PathBuf,
}

impl Repository {
    /// The repository that `path` is in.
    pub fn around(path: &Path) -> Option<Self> {
        path.ancestors().find(|folder| folder.join(".git").exists()).map(Self::at)
    }

    /// `top` must have its links resolved.
    pub fn at(top: &Path) -> Self {
        let dot_git = top.join(".git");
        let own = match read(&dot_git).strip_prefix("gitdir:") {
            Some(pointer) => real(&top.join(pointer.trim())),
            None if dot_git.is_symlink() => real(&dot_git),
            None => dot_git,
        };
        Self { top: top.to_owned(), ..Self::bare(&own) }
    }

    pub fn bare(folder: &Path) -> Self {
        let common = match read(&folder.join("commondir")).trim() {
            "" => folder.to_owned(),
            pointer => real(&folder.join(pointer)),
        };
        Self { top: folder.to_owned(), own: folder.to_owned(), common }
    }

    pub fn own_folder(&self) -> &Path {
        &self.own
    }

    pub fn common_folder(&self) -> &Path {
        &self.common
    }

    pub fn branch(&self) -> Option<String> {
        let head = read(&self.own.join("HEAD"));
        head.trim().strip_prefix("ref: refs/heads/").or(head.get(..7)).map(str::to_owned)
    }

    pub fn state(&self) -> GitState {
        let operation = OPERATIONS.iter().find(|(sign, _)| self.own.join(sign).exists());
        GitState { branch: self.branch(), operation: operation.map(|(_, name)| (*name).to_owned()) }
    }

    /// The folder that git writes to for this tree. One that lies elsewhere counts only if it
    /// points back here, or a planted `.git` could open anybody's repository.
    pub fn writable_folder(&self) -> Option<&Path> {
        let dot_git = self.top.join(".git");
        let leads_to = |path: &str, goal: &Path| real(&self.own.join(path.trim())) == goal;
        let config = read(&self.own.join("config"));
        let is_linked = leads_to(&read(&self.own.join("gitdir")), &dot_git)
            && self.own.parent() == Some(&self.common.join("worktrees"))
            && !self.own.starts_with(&self.top);
        let is_submodule =
            settings(&config, "core", "worktree").any(|top| leads_to(top, &self.top));
        if is_linked {
            Some(&self.common)
        } else if self.own == dot_git || is_submodule {
            Some(&self.own)
        } else {
            None
        }
    }

    /// Everything that decides what git runs here, whether or not it exists yet.
    pub fn controls(&self) -> Vec<PathBuf> {
        let mut controls = Vec::new();
        let mut configs: Vec<_> = ["~/.gitconfig", "~/.config/git/config"].map(expand_home).into();
        for folder in self.git_folders() {
            controls.extend(CONTROLS.map(|name| folder.join(name)));
            // What is in a locked folder cannot be told, so it stays locked.
            let holders = [folder.join("modules"), folder.join("worktrees"), folder.clone()];
            controls.extend(holders.into_iter().filter(|holder| is_locked(holder)));
            configs.extend(["config", "config.worktree"].map(|name| folder.join(name)));
        }
        while let Some(file) = configs.pop().filter(|_| controls.len() < 10 * MOST_PARTS) {
            let config = read(&file);
            let folder = file.parent().unwrap_or(&file);
            for included in settings(&config, "include", "path") {
                let included = real(&folder.join(expand_home(included)));
                if !controls.contains(&included) {
                    configs.push(included.clone());
                }
                controls.push(included);
            }
            for hooks in settings(&config, "core", "hookspath") {
                // Husky's folder only holds stubs, which run the scripts beside it.
                let hooks = real(&self.top.join(expand_home(hooks.trim_end_matches("/_"))));
                if !self.top.starts_with(&hooks) {
                    controls.push(hooks);
                }
            }
        }
        let dot_git = self.top.join(".git");
        if dot_git.is_file() {
            controls.push(dot_git);
        }
        controls
    }

    /// Its own, and those of its other worktrees and its submodules.
    fn git_folders(&self) -> Vec<PathBuf> {
        let mut pending = vec![self.own.clone()];
        if self.common != self.own {
            pending.push(self.common.clone());
        }
        let mut found = Vec::new();
        while let Some(folder) = pending.pop().filter(|_| found.len() < MOST_PARTS) {
            // A submodule's name can have slashes.
            let is_git = folder == self.own
                || is_locked(&folder)
                || ["config", "commondir"].iter().any(|name| folder.join(name).is_file());
            let holders = if is_git { &["modules", "worktrees"][..] } else { &["."] };
            let entries = holders.iter().flat_map(|name| folder.join(name).read_dir()).flatten();
            let folders =
                entries.flatten().filter(|entry| entry.file_type().is_ok_and(|t| t.is_dir()));
            pending.extend(folders.map(|entry| entry.path().components().collect::<PathBuf>()));
            if is_git {
                found.push(folder);
            }
        }
        found
    }

    /// The content that git holds for each of these files that it tracks, or for one in such a folder.
    pub fn tracked(&self, files: &[PathBuf]) -> HashMap<PathBuf, ObjectId> {
        let index = self.index();
        let content = |file: &PathBuf| index.find(file.strip_prefix(&self.top).ok()?);
        files.iter().filter_map(|file| Some((file.clone(), content(file)?))).collect()
    }

    /// An empty one if there is none, or it is damaged.
    pub fn index(&self) -> Index {
        let bytes = nofollow::small_file(&self.own.join("index"), LARGEST_INDEX);
        let hash = self.hash();
        bytes.and_then(|bytes| Index::parse(&bytes, hash)).unwrap_or_else(|| Index::empty(hash))
    }

    pub fn stamped_index(&self) -> StampedIndex {
        (self.index_stamp(), self.index().into())
    }

    pub fn index_stamp(&self) -> Option<Stamp> {
        self.own.join("index").metadata().ok().map(Stamp::from)
    }

    /// What its objects are named by.
    pub fn hash(&self) -> gix_hash::Kind {
        let config = read(&self.common.join("config"));
        let is_sha256 =
            settings(&config, "extensions", "objectformat").any(|name| name == "sha256");
        if is_sha256 { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 }
    }
}

/// Whether `path` is Reins' settings, or the hooks or settings of some git folder.
pub fn is_named_like_control(path: &Path) -> bool {
    let in_git = path.iter().skip_while(|part| *part != ".git");
    let mut in_git = in_git.take_while(|part| !["refs", "logs"].iter().any(|area| part == area));
    path.iter().any(|part| part == ".reins")
        || in_git.any(|part| CONTROLS.iter().any(|control| part == *control))
}

/// A settings file without what editors and `git push -u` keep writing, none of which runs anything.
pub fn what_runs(config: &Path) -> String {
    let config = read(config);
    let is_idle =
        |section: &str| ["branch", "user"].contains(&section.split(' ').next().unwrap_or_default());
    lines(&config)
        .filter(|(section, _)| !is_idle(section))
        .flat_map(|(section, line)| [section, line, "\n"])
        .collect()
}

fn is_locked(folder: &Path) -> bool {
    folder
        .join(".")
        .read_dir()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}

fn read(path: &Path) -> String {
    if !path.is_file() {
        return String::new();
    }
    let load = |path: &Path| nofollow::small_file(path, LARGEST_CONFIG);
    text::decode_lossy(&load(path).or_else(|| load(&real(path))).unwrap_or_default())
}

/// `section` also matches those that start with it, as `includeIf` does `include`.
fn settings<'a>(config: &'a str, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    lines(config).filter_map(move |(within, line)| {
        let (name, value) = line.split_once('=')?;
        let is_wanted =
            within.to_lowercase().starts_with(section) && name.trim().eq_ignore_ascii_case(key);
        let value = value.trim();
        let value = match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        value.filter(|value| is_wanted && !value.is_empty())
    })
}

/// Each line with its section. A setting, or another section, may follow a header on its line.
fn lines(config: &str) -> impl Iterator<Item = (&str, &str)> {
    config.lines().scan("", |section, mut line| {
        while let Some((name, rest)) = line.trim().strip_prefix('[').and_then(|l| l.split_once(']'))
        {
            (*section, line) = (name, rest);
        }
        Some((*section, line.trim()))
    })
}
