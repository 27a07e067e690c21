//! A session's worktree shares its git folder with the user's checkout and with other sessions'.
//! Commands may commit in their own, and change nothing of the others.

use std::path::{Path, PathBuf};

use super::anchor;
use crate::policy::{Access, Layout};
use crate::workspace::git::Repository;

pub struct Checkouts {
    /// The top of the workspace's repository.
    pub top: PathBuf,
    /// The folder of all sessions' worktrees, with its links resolved.
    pub trees: PathBuf,
}

impl Checkouts {
    /// Protects the index, HEAD and branch of each session's worktree but this one. In such a
    /// worktree, protects those of the user's checkouts too.
    pub fn protect(&self, layout: &mut Layout, git_folder: &Path) {
        if !git_folder.join("worktrees").is_dir() {
            return;
        }
        let (own, is_in_tree) = (Repository::at(&self.top), self.top.starts_with(&self.trees));
        for other in own.checkouts() {
            let folder = other.own_folder();
            if folder == own.own_folder() || !is_in_tree && !other.top.starts_with(&self.trees) {
                continue;
            }
            let mut paths = match folder == git_folder {
                true => vec![folder.join("HEAD"), folder.join("index")],
                false => vec![folder.to_owned()],
            };
            let branch = other.branch().filter(|it| Some(it) != own.branch().as_ref());
            let branch = branch.filter(|name| !name.contains("..") && !name.starts_with('/'));
            paths.extend(branch.map(|name| git_folder.join("refs/heads").join(name)));
            for path in paths {
                if layout.access(&path) == Access::Write {
                    anchor(layout, &path, Path::new("/"));
                    layout.protect(&path);
                }
            }
        }
    }

    /// Whether `file` only ties another session's worktree to its repository. Reins may make one
    /// while a command runs here, and no command can write the `.git` file that points back.
    pub fn links_other_tree(&self, file: &Path) -> bool {
        let is_link = file.ends_with("gitdir") || file.ends_with("commondir");
        file.parent().filter(|_| is_link).is_some_and(|record| {
            let top = Repository::of_record(record).top;
            let is_own = self.top.starts_with(&self.trees) && top.starts_with(&self.top);
            let tree = Repository::at(&top);
            top.starts_with(&self.trees)
                && !is_own
                && tree.own_folder() == record
                && tree.writable_folder().is_some()
        })
    }
}
