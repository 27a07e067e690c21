//! What differs from git's HEAD, as changes between versions in our own store.

use std::collections::BTreeMap;

use super::versions::unreadable;
use super::{Desk, Refusal};
use crate::engine::blocking;
use crate::protocol::{Node, TreeChange};
use crate::workspace::{LARGEST_FILE, LINK, UNSTORED};

const MOST_SINCE_HEAD: usize = 5_000;
const EXECUTABLE: u32 = 0o100;

impl Desk {
    pub async fn since_head(&mut self) -> Result<Vec<TreeChange>, Refusal> {
        let mut files = BTreeMap::new();
        // A file that left the index is listed twice, first with what was committed.
        for file in self.session.uncommitted().await? {
            files.entry(file.path).or_insert(file.committed);
        }
        if files.len() > MOST_SINCE_HEAD {
            return Err(format!(
                "Over {MOST_SINCE_HEAD} files differ from HEAD. Is a folder missing from .gitignore?"
            ));
        }
        let reader = self.session.clone();
        let present: Vec<_> = blocking(move || {
            let (workspace, bounds) = (&reader.site.workspace, reader.site.workspace.bounds());
            let open = files.into_iter().filter_map(|(path, committed)| {
                let place = workspace.root().join(&path);
                let is_listed = !bounds.layout.access(&place).is_hidden()
                    && (place.is_symlink() || !place.is_dir());
                is_listed.then(|| {
                    Ok(TreeChange {
                        new: reader.store.take_in(&place, &bounds)?,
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
                // Git knows of a mode only whether it is executable.
                let is_alike = |new: &&Node| {
                    [old.mode, new.mode].iter().all(|mode| ![LINK, UNSTORED].contains(mode))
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

    async fn check_out(&mut self, path: &str, committed: &Node) -> Result<Node, Refusal> {
        let key = (path.to_owned(), committed.id.clone());
        if let Some(Node { mode, id }) = self.checked_out.get(&key) {
            return Ok(Node {
                mode: if *mode == UNSTORED { UNSTORED } else { committed.mode },
                id: id.clone(),
            });
        }
        let bytes = self.session.committed(path, &committed.id).await;
        let store = self.session.store.clone();
        let node = match bytes.ok().filter(|bytes| bytes.len() as u64 <= LARGEST_FILE) {
            Some(bytes) => Node {
                mode: committed.mode,
                id: blocking(move || store.put_file(&bytes)).await.map_err(unreadable)?,
            },
            None => Node { mode: UNSTORED, id: committed.id.clone() },
        };
        self.checked_out.insert(key, node.clone());
        Ok(node)
    }
}
