//! Runs sub-agents under the scheduler: takes the snapshots that their worktrees start from, and
//! removes the worktrees that are no longer needed.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;

use super::plan::update_eta;
use super::roles::{self, Output};
use super::scheduler::{Launcher, RunEnd, Scheduler};
use super::services::Services;
use super::subagent::{self, Assignment};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, MergeTarget};
use crate::plan::{Schedule, TaskState};
use crate::protocol::{Activity, AgentId, ObjectId, Problem, Role, SubagentSpec};
use crate::runner::Runner;
use crate::workspace::Worktree;

/// Runs `specs` for the agent of `exec`, until each has ended or the run has to stop.
/// `note` is what the user said as they started the run.
pub async fn run_all(
    services: &Arc<Services>,
    exec: &Executor,
    specs: &[SubagentSpec],
    note: Option<&str>,
) -> Result<RunEnd, Problem> {
    let is_plan = specs.iter().any(|spec| roles::of(spec.role).is_plan_task);
    let user_dir = &services.user_dir;
    let merge_target =
        if is_plan { MergeTarget::of_plan(user_dir)? } else { MergeTarget::current(user_dir) };
    // A power cut must not leave a worktree that the journal knows nothing of.
    services.log.flush().await?;
    let mut launcher = AgentLauncher {
        services,
        exec,
        specs,
        note,
        is_plan,
        merge_target,
        origin: None,
        removed: HashSet::new(),
        removals: JoinSet::new(),
    };
    let home = services.setup.home.clone();
    launcher.removals.spawn_blocking(move || Worktree::prune(&home));
    let scheduler = Scheduler {
        log: exec.log(),
        interrupt: exec.interrupt(),
        retried: services.running.retried(),
        home: &services.setup.home,
        max_parallel: services.setup.jobs,
        specs,
    };
    let end = scheduler.run(&mut launcher).await;
    let recorded = exec.tracker().record_changes().await;
    while launcher.removals.join_next().await.is_some() {}
    exec.log().set_activity(Activity::Working);
    recorded.map(|_| end)
}

/// Like [`run_all`], for sub-agents that nothing will resume. Those that never started are skipped.
pub async fn run_once(
    services: &Arc<Services>,
    exec: &Executor,
    specs: &[SubagentSpec],
) -> Result<RunEnd, Problem> {
    let end = run_all(services, exec, specs, None).await;
    services.log.move_tasks(specs, TaskState::Waiting, TaskState::Skipped).and(end)
}

struct AgentLauncher<'a> {
    services: &'a Arc<Services>,
    exec: &'a Executor,
    specs: &'a [SubagentSpec],
    note: Option<&'a str>,
    is_plan: bool,
    merge_target: MergeTarget,
    /// The snapshot that tasks which start together share, and how many were accepted before it.
    origin: Option<(Option<ObjectId>, usize)>,
    removed: HashSet<AgentId>,
    /// Removing a build folder takes seconds, which no task has to wait for.
    removals: JoinSet<()>,
}

impl AgentLauncher<'_> {
    fn accepted(&self) -> Vec<&SubagentSpec> {
        self.services.log.in_state(self.specs, TaskState::Accepted)
    }
}

#[async_trait]
impl Launcher for AgentLauncher<'_> {
    fn runner_of(&self, spec: &SubagentSpec) -> Option<Arc<Runner>> {
        let last =
            self.services.log.state(|it| it.tasks.agents.get(&spec.agent)?.placement.clone());
        let runner =
            self.services.setup.runners.choose(&spec.task, last.as_ref().map(|it| &*it.runner));
        runner.filter(|_| matches!(spec.role, Role::Task | Role::Attempt))
    }

    fn is_prepared_for(&self, spec: &SubagentSpec) -> bool {
        let is_current = |(_, accepted): &(_, usize)| *accepted == self.accepted().len();
        !roles::of(spec.role).has_worktree() || self.origin.as_ref().is_some_and(is_current)
    }

    async fn prepare(&mut self) -> Result<(), Halt> {
        let (accepted, tracker) = (self.accepted().len(), self.exec.tracker());
        self.merge_target.wait(self.exec).await?;
        let between_merges = async {
            let _merging = tracker.user_dir().lock_for_merge().await;
            tracker.record_changes().await?;
            tracker.snapshot().await
        };
        self.origin = Some((self.exec.interrupt().race(between_merges).await??, accepted));
        Ok(())
    }

    fn launch(&mut self, spec: &SubagentSpec) -> BoxFuture<'static, Result<(), Halt>> {
        let assignment = Assignment {
            spec: spec.clone(),
            origin: self.origin.clone().and_then(|(tree, _)| tree),
            runner: self.runner_of(spec),
            note: self.note.map(str::to_owned),
            merge_target: self.merge_target.clone(),
        };
        subagent::run(self.services, self.exec, assignment)
    }

    fn note_progress(&mut self, schedule: &Schedule, running: &HashSet<AgentId>) {
        // A task that starts later gets a new snapshot, with the user's edits until then.
        self.origin = None;
        let log = &self.services.log;
        if self.is_plan {
            update_eta(log, self.specs, schedule, self.services.setup.jobs);
        }
        for SubagentSpec { agent, role, .. } in log.in_state(self.specs, TaskState::Accepted) {
            let is_kept = || {
                log.state(|it| {
                    it.tasks.agents.get(agent)?.report.as_ref().map(|it| it.kept.is_some())
                })
            };
            if roles::of(*role).output == Output::Merged
                && !running.contains(agent)
                && is_kept() == Some(false)
                && self.removed.insert(agent.clone())
            {
                let (worktrees, name, flush) =
                    (self.services.worktrees.clone(), agent.to_string(), log.flusher());
                // If a power cut lost the acceptance but not the removal, the task would start over.
                self.removals.spawn_blocking(move || {
                    if flush().is_ok() {
                        worktrees.remove(&name);
                    }
                });
            }
        }
    }
}
