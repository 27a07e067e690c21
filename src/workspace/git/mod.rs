//! Reads a git repository from its files. Never runs git.

pub mod config;
mod index;
mod reftable;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use index::Index;

use self::config::GitConfig;
use super::snapshot::Stamp;
use super::{nofollow, real};
use crate::protocol::{GitState, ObjectId};
use crate::text;

/// The files of a git folder that say what git runs, or where else it looks for that.
const CONTROLS: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];
/// The file that marks each unfinished git operation, and the operation's name.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_START", "bisect"),
];
/// Generous, because git accepts a padded `.git` file, and skipping one would hide where it points.
const MAX_POINTER_BYTES: u64 = 4_000_000;
const MAX_INDEX_BYTES: u64 = 500_000_000;
/// A command can make submodules without end.
const MAX_GIT_FOLDERS: usize = 1_000;

/// An index, with the metadata that its file had before it was read.
pub type StampedIndex = (Option<Stamp>, Arc<Index>);

pub struct Repository {
    /// The top of its working tree.
    pub top: PathBuf,
    /// The folder with the index and `HEAD`. In a linked worktree or a submodule, `.git` only points to it.
    own: PathBuf,
    /// The folder with the objects, branches, hooks and settings.
    common: PathBuf,
}

impl Repository {
    /// The repository that `path` is in.
    pub fn around(path: &Path) -> Option<Self> {
        Self::top_around(path).map(Self::at)
    }

    /// The top of the repository that `path` is in, found without reading any file.
    pub fn top_around(path: &Path) -> Option<&Path> {
        path.ancestors().find(|folder| folder.join(".git").exists())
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
        let head = self.in_reftable("HEAD").unwrap_or_else(|| read(&self.own.join("HEAD")));
        head.trim().strip_prefix("ref: refs/heads/").or(head.get(..7)).map(str::to_owned)
    }

    /// Calls `on_change` whenever HEAD may have changed, until the watcher is dropped.
    pub fn watch_head(
        &self,
        on_change: impl Fn() + Send + 'static,
    ) -> Option<notify::RecommendedWatcher> {
        use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
        // Reading HEAD must not count as a change.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let on_event = move |_: notify::Result<notify::Event>| on_change();
        let mut watcher = RecommendedWatcher::new(on_event, config).ok()?;
        let _ = watcher.watch(&self.own.join("reftable"), RecursiveMode::NonRecursive);
        watcher.watch(&self.own, RecursiveMode::NonRecursive).ok().map(|()| watcher)
    }

    fn in_reftable(&self, name: &str) -> Option<String> {
        let find = || reftable::root_ref(&self.own, name, self.hash().len_in_bytes());
        self.own.join("reftable").is_dir().then(find)?
    }

    pub fn state(&self) -> GitState {
        let is_there =
            |sign: &str| self.own.join(sign).exists() || self.in_reftable(sign).is_some();
        let operation = OPERATIONS.iter().find(|(sign, _)| is_there(sign));
        GitState { branch: self.branch(), operation: operation.map(|(_, name)| (*name).to_owned()) }
    }

    /// The folder that git writes to for this tree. A folder elsewhere counts only if it points
    /// back here, or a forged `.git` could open anybody's repository.
    pub fn writable_folder(&self) -> Option<&Path> {
        let dot_git = self.top.join(".git");
        let leads_to = |path: &Path, goal: &Path| real(&self.own.join(path)) == goal;
        let tops = GitConfig::of_file(&self.own.join("config")).paths("core.worktree");
        let is_linked = leads_to(read(&self.own.join("gitdir")).trim().as_ref(), &dot_git)
            && self.own.parent() == Some(&self.common.join("worktrees"))
            && !self.own.starts_with(&self.top);
        let is_submodule = tops.iter().any(|top| leads_to(top, &self.top));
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
        let mut configs = Vec::new();
        for folder in self.git_folders() {
            controls.extend(CONTROLS.map(|name| folder.join(name)));
            // A locked folder cannot be inspected, so it is protected whole.
            let holders = [folder.join("modules"), folder.join("worktrees"), folder.clone()];
            controls.extend(holders.into_iter().filter(|holder| is_locked(holder)));
            configs.extend(["config", "config.worktree"].map(|name| folder.join(name)));
        }
        let config = GitConfig::load(configs.iter().cloned());
        controls.extend(config.files.iter().filter(|it| !configs.contains(it)).map(|it| real(it)));
        for hooks in config.paths("core.hooksPath") {
            // Husky's folder only holds stubs, which run the scripts beside it.
            let hooks = hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(&hooks);
            controls
                .extend(Some(real(&self.top.join(hooks))).filter(|it| !self.top.starts_with(it)));
        }
        let dot_git = self.top.join(".git");
        if dot_git.is_file() {
            controls.push(dot_git);
        }
        controls
    }

    pub fn config(&self) -> GitConfig {
        GitConfig::load([self.common.join("config"), self.own.join("config.worktree")])
    }

    /// The user's own `ignore` and `attributes` files, which settings can move.
    pub fn users_files(&self) -> [PathBuf; 2] {
        let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let folder = folder.map_or_else(|| super::expand_home("~/.config"), PathBuf::from);
        let keys = ["core.excludesFile", "core.attributesFile"];
        let [ignore, attributes] = config::effective_paths(&self.own, &self.common, keys);
        [(ignore, "git/ignore"), (attributes, "git/attributes")]
            .map(|(named, usual)| named.map_or_else(|| folder.join(usual), |it| self.top.join(it)))
    }

    /// Where Git LFS keeps the contents of its files, if it has any.
    pub fn large_files(&self) -> Option<PathBuf> {
        Some(self.common.join("lfs/objects"))
            .filter(|folder| folder.is_dir() && real(folder) == *folder)
    }

    /// The `.git` file of each linked worktree.
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let records = super::walk::entries(self.common.join("worktrees"))
            .take(MAX_GIT_FOLDERS)
            .map(|it| it.path());
        let files = records.map(|record| record.join(read(&record.join("gitdir")).trim()));
        files.filter(|file| file.ends_with(".git") && file.is_file()).collect()
    }

    /// The repository's main working tree and each linked one, whether or not its files are there.
    pub fn checkouts(&self) -> Vec<Self> {
        let records = super::walk::entries(self.common.join("worktrees")).take(MAX_GIT_FOLDERS);
        let linked = records.map(|record| Self::of_record(&record.path()));
        [Self::bare(&self.common)].into_iter().chain(linked).collect()
    }

    /// The linked worktree that this folder in `.git/worktrees` says it is for.
    pub fn of_record(record: &Path) -> Self {
        let file = real(&record.join(read(&record.join("gitdir")).trim()));
        Self { top: file.parent().unwrap_or(record).to_owned(), ..Self::bare(record) }
    }

    /// The index that git has written, and is about to put in place or to commit.
    pub fn pending_index(&self) -> Option<Index> {
        Index::parse(
            &nofollow::small_file(&self.own.join("index.lock"), MAX_INDEX_BYTES)?,
            self.hash(),
        )
    }

    /// The other repositories' object stores that this one borrows from.
    pub fn alternates(&self) -> Vec<PathBuf> {
        let objects = self.common.join("objects");
        let list = read(&objects.join("info/alternates"));
        list.lines().map(|line| objects.join(line)).filter(|it| it.join("pack").is_dir()).collect()
    }

    /// The git folders of this repository, its other worktrees and its submodules.
    fn git_folders(&self) -> Vec<PathBuf> {
        let mut pending = vec![self.own.clone()];
        if self.common != self.own {
            pending.push(self.common.clone());
        }
        let mut found = Vec::new();
        while let Some(folder) = pending.pop().filter(|_| found.len() < MAX_GIT_FOLDERS) {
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

    /// The staged id of each tracked file in `files`. A folder gets the id of a file in it.
    pub fn tracked(&self, files: &[PathBuf]) -> HashMap<PathBuf, ObjectId> {
        let index = self.index();
        let content = |file: &PathBuf| index.find(file.strip_prefix(&self.top).ok()?);
        files.iter().filter_map(|file| Some((file.clone(), content(file)?))).collect()
    }

    /// The index, or an empty one if it is missing or damaged.
    pub fn index(&self) -> Index {
        let bytes = nofollow::small_file(&self.own.join("index"), MAX_INDEX_BYTES);
        let hash = self.hash();
        bytes.and_then(|bytes| Index::parse(&bytes, hash)).unwrap_or_else(|| Index::empty(hash))
    }

    pub fn stamped_index(&self) -> StampedIndex {
        (self.index_stamp(), self.index().into())
    }

    pub fn index_stamp(&self) -> Option<Stamp> {
        self.own.join("index").metadata().ok().map(Stamp::from)
    }

    /// The hash function of the repository's object ids.
    pub fn hash(&self) -> gix_hash::Kind {
        let formats =
            GitConfig::of_file(&self.common.join("config")).paths("extensions.objectFormat");
        let is_sha256 = formats.iter().any(|name| name.as_os_str() == "sha256");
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
    let load = |path: &Path| nofollow::small_file(path, MAX_POINTER_BYTES);
    text::decode_lossy(&load(path).or_else(|| load(&real(path))).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_hooks_of_each_of_many_submodules_are_controls() {
        let folder = tempfile::tempdir().unwrap();
        let top = real(folder.path());
        for number in 0..600 {
            let module = top.join(format!(".git/modules/{number}"));
            fs::create_dir_all(&module).unwrap();
            fs::write(module.join("HEAD"), "ref: refs/heads/main\n").unwrap();
            fs::write(module.join("config"), format!("[core]\nhooksPath = ours/{number}\n"))
                .unwrap();
        }
        let controls = Repository::at(&top).controls();
        assert_eq!(controls.iter().filter(|it| it.starts_with(top.join("ours"))).count(), 600);
    }

    #[test]
    fn a_padded_pointer_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let top = real(folder.path());
        fs::write(top.join(".git"), format!("gitdir: elsewhere{}", "\n".repeat(100_000))).unwrap();
        assert!(Repository::at(&top).controls().contains(&top.join("elsewhere/hooks")));
    }
}
