//! What differs from git's HEAD, as changes between versions in our own store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::git::Repository;
use super::user_dir::UserDir;
use crate::engine::blocking::blocking;
use crate::engine::files::compare::unreadable;
use crate::protocol::{Node, ObjectId, TreeChange};
use crate::workspace::{LINK, MAX_FILE_BYTES, OPAQUE};

const MAX_FILES: usize = 5_000;
const EXECUTABLE: u32 = 0o100;

pub struct HeadChanges {
    user_dir: Arc<UserDir>,
    repository: Repository,
    /// Our own copy of each committed file that was read, by its path and git's id.
    checked_out: HashMap<(String, ObjectId), Node>,
}

impl HeadChanges {
    pub fn new(user_dir: Arc<UserDir>, repository: Repository) -> Self {
        Self { user_dir, repository, checked_out: HashMap::new() }
    }

    /// With a `base`, also what was committed since HEAD left that revision.
    pub async fn list(&mut self, base: Option<&str>) -> Result<Vec<TreeChange>, String> {
        let mut files = BTreeMap::new();
        if let Some(base) = base {
            let committed = self.repository.committed_since(base).await?;
            files.extend(committed.into_iter().map(|file| (file.path, file.committed)));
        }
        // A file that left the index is listed twice, first with what was committed.
        for file in self.repository.uncommitted().await? {
            files.entry(file.path).or_insert(file.committed);
        }
        if files.len() > MAX_FILES {
            return Err(format!(
                "Over {MAX_FILES} files differ from HEAD. Is a folder missing from .gitignore?"
            ));
        }
        let user_dir = self.user_dir.clone();
        let present: Vec<_> = blocking(move || {
            let (workspace, bounds) = (user_dir.workspace(), user_dir.workspace().bounds());
            let open = files.into_iter().filter_map(|(path, committed)| {
                let place = workspace.root().join(&path);
                let is_listed = !bounds.layout.access(&place).is_hidden()
                    && (place.is_symlink() || !place.is_dir());
                is_listed.then(|| {
                    Ok(TreeChange {
                        new: user_dir.store().put_path(&place, &bounds)?,
                        old: committed,
                        path,
                    })
                })
            });
            open.collect::<Result<_, _>>().map_err(unreadable)
        })
        .await?;
        let mut changes = Vec::new();
        for mut change in present {
            if let Some(old) = &mut change.old {
                *old = self.check_out(&change.path, old).await?;
                // Git stores only whether a file is executable, so other bits of the mode are no
                // change.
                let is_alike = |new: &&Node| {
                    [old.mode, new.mode].iter().all(|mode| ![LINK, OPAQUE].contains(mode))
                        && (old.mode ^ new.mode) & EXECUTABLE == 0
                };
                old.mode = change.new.as_ref().filter(is_alike).map_or(old.mode, |new| new.mode);
            }
            if change.old != change.new {
                changes.push(change);
            }
        }
        Ok(changes)
    }

    pub async fn base_branch(&self) -> Result<String, String> {
        self.repository.base_branch().await
    }

    /// What differs between two commits.
    pub async fn between(&mut self, old: &str, new: &str) -> Result<Vec<TreeChange>, String> {
        let files = self.repository.between(old, new).await?;
        if files.len() > MAX_FILES {
            return Err(format!("Over {MAX_FILES} files differ, which is too many to show."));
        }
        let mut changes = Vec::new();
        for [old, new] in files {
            let mut change = TreeChange { path: old.path, old: old.committed, new: new.committed };
            for node in change.old.iter_mut().chain(&mut change.new) {
                *node = self.check_out(&change.path, node).await?;
            }
            changes.push(change);
        }
        Ok(changes)
    }

    async fn check_out(&mut self, path: &str, committed: &Node) -> Result<Node, String> {
        let key = (path.to_owned(), committed.id.clone());
        if let Some(Node { mode, id }) = self.checked_out.get(&key) {
            return Ok(Node {
                mode: if *mode == OPAQUE { OPAQUE } else { committed.mode },
                id: id.clone(),
            });
        }
        let bytes = self.repository.content(path, &committed.id).await;
        let store = self.user_dir.store().clone();
        let node = match bytes.ok().filter(|bytes| bytes.len() as u64 <= MAX_FILE_BYTES) {
            Some(bytes) => Node {
                mode: committed.mode,
                id: blocking(move || store.put_file(&bytes)).await.map_err(unreadable)?,
            },
            None => Node { mode: OPAQUE, id: committed.id.clone() },
        };
        self.checked_out.insert(key, node.clone());
        Ok(node)
    }
}
