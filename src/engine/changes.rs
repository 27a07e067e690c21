//! What an agent has changed: in the user's folder by the recorder's account, and in a worktree by
//! its snapshots.

use std::io;

use super::agent::Agent;
use super::blocking;
use super::history::{NetChanges, OthersEdits};
use super::session::Session;
use crate::protocol::{
    AgentId, EntryId, ObjectId, Problem, Record, TreeChange, TurnEnd, WriteKind, Writes,
};
use crate::workspace::{Versions, project};

/// A moment that later changes are counted from.
#[derive(Clone, PartialEq, Eq)]
pub enum Mark {
    /// In the user's folder.
    After(EntryId),
    Snapshot(ObjectId),
}

impl Session {
    pub fn versions(&self) -> &Versions {
        &self.recorder.versions
    }

    /// Journals the writes that the recorder holds, as `amend` leaves them. Returns whether there
    /// were any. Blocks.
    pub fn record_writes(&self, amend: impl FnOnce(&mut Writes)) -> Result<bool, Problem> {
        self.recorder.collect(|mut writes| {
            amend(&mut writes);
            let is_news = !writes.files.is_empty()
                || writes.is_incomplete
                || self.state(|state| state.history.has_unmarked_merge);
            if is_news {
                self.record(&AgentId::main(), Record::Wrote(writes))?;
            }
            Ok(is_news)
        })
    }

    /// Journals the writes that a crash has left only in the write log. Blocks.
    pub fn recover_writes(&self) -> Result<(), Problem> {
        if self.setup.resume.is_none() {
            return Ok(());
        }
        let (logged, changes) = self.state(|it| (it.history.logged, it.history.all_changes()));
        self.recorder.resume(logged, &changes);
        let was_acting = self.state(|state| {
            let main = state.agents.get(&AgentId::main());
            main.is_some_and(|it| it.in_turn && it.open_calls.iter().any(|call| call.has_started))
        });
        let hears = self.site.sandbox.as_ref().is_some_and(|sandbox| sandbox.reports_writes());
        self.record_writes(|writes| writes.is_incomplete |= was_acting && !hears).map(drop)
    }

    /// What the user is shown of all that was written after `entry`, as the files now stand. Blocks.
    pub fn changes_after(&self, entry: EntryId) -> io::Result<NetChanges<'_>> {
        let steps = self.state(|state| state.history.after(entry));
        Ok(NetChanges::of(self.versions(), OthersEdits::Shown, &steps)?.listed().until_now())
    }
}

impl Agent {
    /// Journals what has changed at its site, and returns whether anything has.
    pub async fn track(&self) -> Result<bool, Problem> {
        if !self.site.is_users() {
            let before = self.latest_snapshot();
            return Ok(self.snapshot().await? != before);
        }
        let has_merged = self.session.state(|state| state.history.has_unmarked_merge);
        if self.session.recorder.is_idle() && !has_merged {
            return Ok(false);
        }
        self.record_writes(|_| {}).await
    }

    pub async fn record_writes(
        &self,
        amend: impl FnOnce(&mut Writes) + Send + 'static,
    ) -> Result<bool, Problem> {
        let (session, by) =
            (self.session.clone(), Some(self.id.clone()).filter(|id| !id.is_main()));
        blocking(move || {
            session.record_writes(|writes| {
                writes.by = by;
                amend(writes)
            })
        })
        .await
    }

    /// The ignored files that checks write are their own business, and are not listed.
    pub async fn track_checks(&self) -> Result<(), Problem> {
        if self.site.is_users() && !self.session.recorder.is_idle() {
            let unlist = |writes: &mut Writes| {
                let ignored = writes.files.iter_mut().filter(|it| it.kind == WriteKind::Ignored);
                ignored.for_each(|write| write.kind = WriteKind::Unlisted)
            };
            self.record_writes(unlist).await?;
        }
        Ok(())
    }

    /// `None` in a worktree of which no snapshot can be taken.
    pub async fn mark(&self) -> Result<Option<Mark>, Problem> {
        if !self.site.is_users() {
            return Ok(self.snapshot().await?.map(Mark::Snapshot));
        }
        self.track().await?;
        Ok(Some(Mark::After(self.session.state(|state| state.last))))
    }

    /// `None` if that cannot be told.
    pub async fn changes_since(
        &self,
        mark: Option<Mark>,
    ) -> Result<Option<Vec<TreeChange>>, Problem> {
        Ok(match mark {
            None => None,
            Some(Mark::Snapshot(tree)) => self.changes(Some(tree), self.snapshot().await?).await,
            Some(Mark::After(entry)) => {
                self.track().await?;
                let session = self.session.clone();
                blocking(move || {
                    let net = session.changes_after(entry).ok().filter(|net| !net.is_incomplete);
                    net.map(NetChanges::into_changes)
                })
                .await
            }
        })
    }

    /// A snapshot of the user's folder without what was written after `mark`.
    pub async fn tree_at(&self, mark: Mark) -> Result<Option<ObjectId>, Problem> {
        if let Mark::Snapshot(tree) = mark {
            return Ok(Some(tree));
        }
        let changes = self.changes_since(Some(mark)).await?.unwrap_or_default();
        let (store, tree) = (self.session.store.clone(), self.snapshot().await?);
        let undone: Vec<_> = changes.iter().map(TreeChange::inverse).collect();
        Ok(blocking(move || store.amend(&tree?, &undone).ok()).await)
    }

    /// Fills in the files that this work changed, and the existing tests among them.
    pub async fn account_for_changes(&self, end: TurnEnd) -> TurnEnd {
        let is_tracked = self.close_jobs_window().await.is_ok() && self.track().await.is_ok();
        let Some(baseline) = self.state(|state| state.baseline) else { return end };
        let session = self.session.clone();
        blocking(move || {
            let Ok(net) = session.changes_after(baseline) else {
                return TurnEnd { changes_unknown: true, ..end };
            };
            let mut end = TurnEnd { changes_unknown: net.is_incomplete || !is_tracked, ..end };
            for (change, file) in net.changes() {
                if file.kind != WriteKind::Ignored && project::alters_tests(&change, &session.store)
                {
                    end.tests_changed.push(change.path.clone());
                }
                let is_doubtful = file.kind == WriteKind::Doubtful;
                (if is_doubtful { &mut end.doubtful } else { &mut end.changed }).push(change.path);
            }
            end
        })
        .await
    }
}
