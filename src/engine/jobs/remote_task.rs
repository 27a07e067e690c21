//! A sub-agent's stays on nodes: how its worktree gets there, and what comes back before the job ends.

use std::sync::Arc;

use parking_lot::Mutex;

use super::report;
use super::roles::Output;
use super::services::Services;
use super::task_tree;
use crate::engine::folder::jobs::StopJobs;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::services::{Executor, Tenancy, git, no_snapshot, restore_work, secure_work};
use crate::protocol::{ObjectId, Placement, TreeChange};
use crate::runner::{Progress, Runner};
use crate::text;

const MAX_NAMED_FILES: usize = 20;

pub struct RemoteTask {
    services: Arc<Services>,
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
pub struct Departure {
    pub output: Output,
    /// True if the work has its verdict, which the loss of the node no longer changes.
    pub is_final: bool,
    /// True if nothing in the worktree is needed any more.
    pub is_merged_whole: bool,
    /// True if the user is to have a copy of the worktree.
    pub is_kept: bool,
}

#[derive(PartialEq, Eq)]
pub enum Left {
    ForGood,
    /// The node was lost, so the work goes on elsewhere.
    TooEarly,
}

impl RemoteTask {
    pub fn new(
        services: Arc<Services>,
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
        let (status, log) = (self.home.log().task_status(), self.home.log().session());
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
        self.stay = Some((exec.clone(), self.home.log().task_status().latest_snapshot));
        Ok((exec, is_new))
    }

    /// Fetches what is still needed from the node. Call this after each [`Self::enter`], also one that has failed.
    pub async fn leave(&mut self, departure: Departure) -> Result<Left, Halt> {
        (self.kept, self.changes) = (None, None);
        let mut collected = Ok(());
        if let Some((exec, first)) = self.stay.take().filter(|_| !departure.is_merged_whole) {
            collected = self.collect(&exec, &departure).await;
            if self.home.log().task_status().latest_snapshot != first {
                self.tenancy.note_progress();
            }
        }
        if !departure.is_final && self.tenancy.leave().await? {
            return Ok(self.home.log().close_open_calls().map(|()| Left::TooEarly)?);
        } else if let Err(Halt::Error(problem)) = collected {
            self.home.log().notify(format!(
                "The task's last files could not be fetched: {}.",
                problem.message
            ))?;
        }
        Ok(Left::ForGood)
    }

    /// Ends the last job. That can take seconds, so the task's end is journaled first.
    pub async fn end(mut self) {
        self.tenancy.end().await;
    }

    /// The executor that the task's report is made with, and the changes that were found on the node.
    pub fn at_home(&mut self) -> (Executor, Option<Vec<TreeChange>>) {
        (self.kept.take().unwrap_or_else(|| self.home.clone()), self.changes.take())
    }

    async fn collect(&mut self, exec: &Executor, departure: &Departure) -> Result<(), Halt> {
        // A node that is lost by now still leaves the journal's copy to be kept.
        let last_changes = async {
            exec.perform(StopJobs).await?;
            secure_work(exec, Vec::new()).await?;
            report::worktree_changes(exec, departure.output).await
        };
        self.changes = last_changes.await.ok();
        let goes_on = !departure.is_final
            && exec.interrupt().is_triggered()
            && !self.home.interrupt().is_triggered();
        let Some(base) =
            self.home.log().task_status().merge_base.filter(|_| departure.is_kept && !goes_on)
        else {
            return Ok(());
        };
        let (worktrees, log) = (&self.services.worktrees, self.home.log());
        log.set_waiting("fetching its work");
        // The user may have stopped the task, and its work is to be fetched all the same.
        let is_stopped = self.home.interrupt().is_triggered();
        let home = if is_stopped {
            self.home.with_interrupt(Interrupt::default())
        } else {
            self.home.clone()
        };
        let here = match task_tree::reopen(worktrees, &home).await? {
            Some(earlier) => earlier,
            None => {
                let new = home.in_dir(
                    worktrees.check_out(&home, log.id().to_string(), base.origin.clone()).await?.0,
                );
                git::commit_base(new.clone()).await;
                new
            }
        };
        let mut missing = Vec::new();
        for path in restore_work(&here, base).await?.missing {
            let copied = home.interrupt().race(exec.dir().copy_file_to(here.dir(), &path)).await;
            missing.extend((!matches!(copied, Ok(Ok(true)))).then_some(path));
        }
        self.kept = Some(here);
        if !missing.is_empty() {
            log.notify(format!(
                "These could not be fetched from the node: {}",
                text::some_of(&missing, MAX_NAMED_FILES)
            ))?;
        }
        Ok(())
    }
}
