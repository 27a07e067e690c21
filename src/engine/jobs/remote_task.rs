//! A sub-agent's stays on nodes: how its worktree gets there, and what comes back before the job ends.

use std::sync::Arc;

use parking_lot::Mutex;

use super::report;
use super::roles::Output;
use super::services::Services;
use super::task_tree::{self, no_snapshot};
use crate::engine::blocking::blocking;
use crate::engine::folder::jobs::StopJobs;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Tenancy, no_worktree, restore_work};
use crate::engine::state::TaskStatus;
use crate::protocol::{ObjectId, Placement, Problem, TreeChange};
use crate::runner::{Progress, Runner};
use crate::text;

const MAX_NAMED_FILES: usize = 20;

pub struct RemoteTask<'a> {
    services: &'a Services,
    runner: String,
    tenancy: Tenancy,
    origin: Option<ObjectId>,
    /// The agent's executor in the user's folder.
    home: Executor,
    /// The same in its worktree on the node, and the snapshot that the worktree began with.
    stay: Option<(Executor, Option<ObjectId>)>,
    /// The same in the copy that was brought back for the user.
    kept: Option<Executor>,
    changes: Option<Vec<TreeChange>>,
}

/// How the work on a node has ended.
pub struct Departure<'a> {
    pub output: Output,
    pub is_merged: bool,
    /// `Some` if the user is to have a copy of the worktree, with these ignored files in it.
    pub keep: Option<&'a Vec<String>>,
}

#[derive(PartialEq, Eq)]
pub enum Left {
    ForGood,
    /// The node was lost, so the work goes on elsewhere.
    TooEarly,
}

impl<'a> RemoteTask<'a> {
    pub fn new(
        services: &'a Services,
        home: &Executor,
        runner: Arc<Runner>,
        origin: Option<ObjectId>,
    ) -> Self {
        let (name, tenancy) = (runner.name().to_owned(), services.nodes.tenancy(runner, home));
        Self {
            services,
            runner: name,
            tenancy,
            origin,
            home: home.clone(),
            stay: None,
            kept: None,
            changes: None,
        }
    }

    /// Waits for a node. Returns the executor in the worktree there, and whether the work begins in it.
    pub async fn enter(&mut self) -> Result<(Executor, bool), Halt> {
        self.home.approver().wait_for_working_mode().await?;
        self.take_in_worktree_here().await?;
        let (status, log) = (self.status(), self.home.log().session());
        let tree = status
            .merge_base
            .map(|it| it.origin)
            .or(self.origin.clone())
            .ok_or_else(no_snapshot)?;
        let (queued, journaled) = (Placement::queued(&self.runner), Mutex::new(status.placement));
        let place = |placement: Placement| {
            let is_news = journaled.lock().replace(placement.clone()).as_ref() != Some(&placement);
            if is_news { log.place_task(&status.spec, placement) } else { Ok(()) }
        };
        place(queued.clone())?;
        // A failure to journal comes again below.
        let on_progress = |progress| match progress {
            Progress::Queued { reason, .. } => {
                _ = place(Placement { reason: Some(reason), ..queued.clone() })
            }
            Progress::Granted { host } => {
                _ = place(Placement { host: Some(host), ..queued.clone() })
            }
            Progress::SendingBinary => {}
        };
        let mirror = self.tenancy.enter(&tree, &on_progress).await?;
        let (exec, is_new) =
            task_tree::enter(&self.services.worktrees, &mirror, Some(tree)).await?;
        self.services.running.note_node(&exec);
        self.stay = Some((exec.clone(), self.status().latest_snapshot));
        Ok((exec, is_new))
    }

    /// Ends the job. Call this after each [`Self::enter`], also one that has failed.
    pub async fn leave(&mut self, departure: Departure<'_>) -> Result<Left, Halt> {
        let (stay, is_merged) = (self.stay.take(), departure.is_merged);
        (self.kept, self.changes) = (None, None);
        let mut collected = Ok(());
        if let Some((exec, first)) = stay.filter(|_| !is_merged || departure.keep.is_some()) {
            collected = self.collect(&exec, departure).await;
            if self.status().latest_snapshot != first {
                self.tenancy.note_progress();
            }
        }
        if is_merged {
            self.tenancy.end().await;
        } else if self.tenancy.leave().await? {
            return Ok(self.home.log().close_open_calls().map(|()| Left::TooEarly)?);
        }
        if let Err(problem) = collected {
            self.home.log().notify(format!(
                "The task's last files could not be fetched: {}.",
                problem.message
            ))?;
        }
        Ok(Left::ForGood)
    }

    /// The executor that the task's report is made with, and the changes that were found on the node.
    pub fn at_home(&mut self) -> (Executor, Option<Vec<TreeChange>>) {
        (self.kept.take().unwrap_or_else(|| self.home.clone()), self.changes.take())
    }

    fn status(&self) -> TaskStatus {
        self.home.log().session().state(|state| state.tasks.status(self.home.log().id()))
    }

    /// Journals the task's worktree on this machine, which the user may have edited, if the work is there.
    async fn take_in_worktree_here(&self) -> Result<(), Problem> {
        let status = self.status();
        if status.merge_base.is_some()
            && !status.is_work_remote
            && let Some(dir) =
                self.services.worktrees.reopen(self.home.log().id().to_string()).await
        {
            let here = self.home.in_dir(dir.map_err(no_worktree)?);
            here.tracker().snapshot().await?.ok_or_else(no_snapshot)?;
            blocking(move || drop(here)).await;
        }
        Ok(())
    }

    async fn collect(&mut self, exec: &Executor, departure: Departure<'_>) -> Result<(), Problem> {
        exec.perform(StopJobs).await?;
        self.changes = Some(report::worktree_changes(exec, departure.output).await?);
        let Some((left_out, base)) = departure.keep.zip(self.status().merge_base) else {
            return Ok(());
        };
        let (worktrees, log) = (&self.services.worktrees, self.home.log());
        log.set_waiting("fetching its work");
        let here = self
            .home
            .in_dir(worktrees.check_out(&self.home, log.id().to_string(), base.origin).await?.0);
        let mut missing = Vec::new();
        for path in
            restore_work(worktrees, &here).await?.into_iter().chain(left_out.iter().cloned())
        {
            let is_copied = exec.dir().copy_file_to(here.dir(), &path).await?;
            missing.extend((!is_copied).then_some(path));
        }
        self.kept = Some(here);
        if missing.is_empty() {
            return Ok(());
        }
        log.notify(format!(
            "Not fetched from the node, as protected or secret: {}",
            text::some_of(&missing, MAX_NAMED_FILES)
        ))
    }
}
