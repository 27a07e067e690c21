//! What has changed where one agent works. In the user's folder the recorder tells; in a worktree,
//! the difference between two snapshots.

use std::sync::Arc;

use super::log::AgentLog;
use super::user_dir::UserDir;
use super::workdir::Workdir;
use crate::engine::blocking::blocking;
use crate::engine::files::NetChanges;
use crate::protocol::{
    EntryId, ObjectId, Problem, Record, SeenFiles, TreeChange, WriteKind, Writes,
};
use crate::workspace::Store;

/// A moment that later changes are counted from.
#[derive(Clone, PartialEq, Eq)]
pub enum Mark {
    /// A journal entry, for the user's folder.
    After(EntryId),
    Snapshot(ObjectId),
}

#[derive(Clone)]
pub struct Tracker {
    log: AgentLog,
    dir: Arc<Workdir>,
    user_dir: Arc<UserDir>,
}

impl Tracker {
    pub fn new(log: AgentLog, dir: Arc<Workdir>, user_dir: Arc<UserDir>) -> Self {
        Self { log, dir, user_dir }
    }

    pub fn log(&self) -> &AgentLog {
        &self.log
    }

    pub fn dir(&self) -> &Arc<Workdir> {
        &self.dir
    }

    pub fn user_dir(&self) -> &Arc<UserDir> {
        &self.user_dir
    }

    pub fn store(&self) -> &Store {
        self.user_dir.store()
    }

    /// The files as the model has seen them so far.
    pub fn seen(&self) -> SeenFiles {
        self.log.state(|state| SeenFiles::clone(&state.seen))
    }

    /// Journals what has changed, and returns whether anything has.
    pub async fn record_changes(&self) -> Result<bool, Problem> {
        if !self.dir.is_users() {
            let before = self.latest_snapshot();
            return Ok(self.snapshot().await? != before);
        }
        let has_merged = self.log.session().state(|state| state.history.has_unmarked_merge);
        if self.user_dir.recorder().is_idle() && !has_merged {
            return Ok(false);
        }
        self.record_writes(|_| {}).await
    }

    /// Journals what checks have written. The ignored files among that are not listed as changes.
    pub async fn record_checks_writes(&self) -> Result<(), Problem> {
        if self.dir.is_users() && !self.user_dir.recorder().is_idle() {
            let unlist = |writes: &mut Writes| {
                let ignored = writes.files.iter_mut().filter(|it| it.kind == WriteKind::Ignored);
                ignored.for_each(|write| write.kind = WriteKind::Unlisted)
            };
            self.record_writes(unlist).await?;
        }
        Ok(())
    }

    pub(super) async fn record_writes(
        &self,
        amend: impl FnOnce(&mut Writes) + Send + 'static,
    ) -> Result<bool, Problem> {
        let user_dir = self.user_dir.clone();
        let by = Some(self.log.id().clone()).filter(|id| !id.is_main());
        blocking(move || {
            user_dir.record_writes(|writes| {
                writes.by = by;
                amend(writes)
            })
        })
        .await
    }

    /// Starts a turn. What jobs have written since the last turn still belongs to that one.
    pub async fn begin_turn(&self) -> Result<(), Problem> {
        self.record_changes().await?;
        let user_dir = self.user_dir.clone();
        blocking(move || {
            user_dir.reserve_store();
            user_dir.recorder().begin_turn()
        })
        .await;
        Ok(())
    }

    /// `None` if no snapshot can be taken. A new snapshot of the agent's own worktree is journaled.
    pub async fn snapshot(&self) -> Result<Option<ObjectId>, Problem> {
        let tree = self.user_dir.snapshot_of(&self.dir, &self.log).await?;
        if let Some((tree, latest)) = tree.clone().zip(self.latest_snapshot())
            && tree != latest
            && !self.dir.is_users()
        {
            self.log.record(Record::Snapshot { tree })?;
        }
        Ok(tree)
    }

    fn latest_snapshot(&self) -> Option<ObjectId> {
        self.log.session().state(|state| state.tasks.latest_snapshot(self.log.id()))
    }

    /// The present moment. `None` in a worktree of which no snapshot can be taken.
    pub async fn mark(&self) -> Result<Option<Mark>, Problem> {
        if !self.dir.is_users() {
            return Ok(self.snapshot().await?.map(Mark::Snapshot));
        }
        self.record_changes().await?;
        Ok(Some(Mark::After(self.log.session().state(|state| state.last))))
    }

    /// `None` if the changes cannot be told.
    pub async fn changes_since(
        &self,
        mark: Option<Mark>,
    ) -> Result<Option<Vec<TreeChange>>, Problem> {
        let user_dir = self.user_dir.clone();
        Ok(match mark {
            None => None,
            Some(Mark::Snapshot(old)) => {
                let new = self.snapshot().await?;
                blocking(move || user_dir.store().compare(&old, &new?).ok()).await
            }
            Some(Mark::After(entry)) => {
                self.record_changes().await?;
                blocking(move || {
                    let net = user_dir.changes_after(entry).ok().filter(|net| !net.is_incomplete);
                    net.map(NetChanges::into_changes)
                })
                .await
            }
        })
    }

    /// A snapshot of the folder without what was written after `mark`.
    pub async fn tree_at(&self, mark: Mark) -> Result<Option<ObjectId>, Problem> {
        if let Mark::Snapshot(tree) = mark {
            return Ok(Some(tree));
        }
        let changes = self.changes_since(Some(mark)).await?.unwrap_or_default();
        let (store, tree) = (self.store().clone(), self.snapshot().await?);
        let undone: Vec<_> = changes.iter().map(TreeChange::inverse).collect();
        Ok(blocking(move || store.amend(&tree?, &undone).ok()).await)
    }
}
