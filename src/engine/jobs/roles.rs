//! The one table of roles: where each kind of agent works, what it is told, and which gates judge it.
//! Each tool's row in `crate::tools` says which roles have that tool.

use std::sync::Arc;

use super::briefs;
use crate::engine::agent::Workload;
use crate::engine::checks::Trials;
use crate::engine::gates::{
    AllOf, Experiments, Lint, Merge, NoChecksInPlanMode, NoWork, NoWorkInTurn, ReadOnly, Review,
    Reviewer, Scope, StopHook, TaskChecks, TurnChecks, WaitForWorkingMode, users_checks,
};
use crate::engine::services::{Approver, Executor, MergeTarget, Worktrees};
use crate::engine::state::TaskTable;
use crate::engine::task::Gates;
use crate::plan::Task;
use crate::protocol::{Mode, Role};

pub struct RoleSpec {
    pub output: Output,
    pub gates: fn(GateParts) -> Gates,
    /// A sub-agent's first prompt.
    pub brief: fn(&TaskTable, &Task) -> String,
    pub workload: fn(&Approver) -> Workload,
    /// A plan's task keeps its id, and can be paused and resumed.
    pub is_plan_task: bool,
    /// True if the user's own words follow the brief.
    pub hears_user: bool,
}

/// Where an agent works, and what becomes of its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// It only reads its caller's folder.
    Findings,
    /// It changes the user's folder itself.
    InPlace,
    /// It works in a worktree, and its accepted work is merged.
    Merged,
    /// It works in a worktree, and its work is stored for the user to adopt.
    Stored,
}

/// What gates are made from.
pub struct GateParts<'a> {
    pub exec: &'a Executor,
    pub worktrees: &'a Arc<Worktrees>,
    pub trials: &'a Arc<Trials>,
    pub reviewer: Option<Box<dyn Reviewer>>,
    pub merge_target: MergeTarget,
}

pub fn of(role: Role) -> RoleSpec {
    use Output::{Findings, InPlace, Merged, Stored};
    let spec =
        |output, gates: fn(GateParts) -> Gates, brief: fn(&TaskTable, &Task) -> String| RoleSpec {
            output,
            gates,
            brief,
            workload: task_workload,
            is_plan_task: false,
            hears_user: true,
        };
    match role {
        Role::Main => {
            RoleSpec { workload: turn_workload, ..spec(InPlace, turn_gates, briefs::plain) }
        }
        Role::Task => {
            RoleSpec { is_plan_task: true, ..spec(Merged, task_gates, briefs::plan_task) }
        }
        Role::Worker => spec(Merged, task_gates, briefs::worker),
        Role::Attempt => spec(Stored, attempt_gates, briefs::with_checks),
        Role::Repair => spec(InPlace, repair_gates, briefs::repair_task),
        Role::Round => spec(InPlace, round_gates, briefs::with_checks),
        Role::Explorer => RoleSpec {
            workload: search_workload,
            hears_user: false,
            ..spec(Findings, reader_gates, briefs::explorer)
        },
        Role::Reviewer => spec(Findings, reader_gates, briefs::plain),
    }
}

impl RoleSpec {
    pub fn is_read_only(&self) -> bool {
        self.output == Output::Findings
    }

    pub fn has_worktree(&self) -> bool {
        matches!(self.output, Output::Merged | Output::Stored)
    }
}

fn turn_gates(GateParts { exec, worktrees, trials, reviewer, .. }: GateParts) -> Gates {
    Gates::default()
        .then(StopHook::new(exec))
        .then(NoChecksInPlanMode(exec.approver().clone()))
        .then(Lint::new(exec, worktrees))
        .then(TurnChecks::new(exec, trials))
        .then(NoWorkInTurn::new(exec))
        .then(Experiments::new(exec, trials))
        .then(Review::new(exec.tracker(), reviewer))
}

fn task_gates(parts: GateParts) -> Gates {
    let no_work = NoWork::new(parts.exec);
    let merge = Merge::new(parts.exec, parts.merge_target.clone());
    worktree_gates(TaskChecks::of_plan(parts.exec, parts.trials), parts).then(no_work).then(merge)
}

fn attempt_gates(parts: GateParts) -> Gates {
    worktree_gates(TaskChecks::approved(parts.exec, parts.trials), parts)
}

fn worktree_gates(
    checks: TaskChecks,
    GateParts { exec, worktrees, trials, reviewer, .. }: GateParts,
) -> Gates {
    subagent_gates(exec)
        .then(AllOf::default().and(Lint::new(exec, worktrees)).and(checks).and(Scope(exec.clone())))
        .then(Experiments::new(exec, trials))
        .then(Review::new(exec.tracker(), reviewer))
}

fn repair_gates(GateParts { exec, trials, .. }: GateParts) -> Gates {
    subagent_gates(exec)
        .then(TaskChecks::approved(exec, trials))
        .then(Experiments::new(exec, trials))
}

/// A loop gives a failure to the next round's fresh context, not back to this one.
fn round_gates(GateParts { exec, trials, .. }: GateParts) -> Gates {
    subagent_gates(exec)
        .then_without_retry(TaskChecks::approved(exec, trials))
        .then(Experiments::new(exec, trials))
}

fn reader_gates(_: GateParts) -> Gates {
    Gates::default().then(ReadOnly)
}

/// The first gates of every sub-agent that may write.
fn subagent_gates(exec: &Executor) -> Gates {
    Gates::default().then(StopHook::new(exec)).then(WaitForWorkingMode(exec.approver().clone()))
}

fn turn_workload(approver: &Approver) -> Workload {
    // No check judges a plan.
    if approver.mode() == Mode::Plan {
        return Workload::default();
    }
    let log = approver.log();
    let (task, plan_checks) =
        log.state(|state| (state.plan.lone_task(), state.plan_checks.clone()));
    let checks = [users_checks(approver.setup(), log.session()), plan_checks].concat();
    Workload { task: task.unwrap_or_default(), checks, ..Workload::default() }
}

fn task_workload(approver: &Approver) -> Workload {
    let id = approver.log().id();
    approver.log().session().state(|state| {
        let others = state.tasks.agents.values().filter(|it| it.spec.agent != *id);
        let open = others.filter(|it| it.state.is_open());
        let (task, others_effort) =
            (state.tasks.task(id), open.map(|it| it.spec.task.effort()).sum());
        Workload { checks: task.checks.clone(), task, others_effort, is_search: false }
    })
}

fn search_workload(approver: &Approver) -> Workload {
    Workload { is_search: true, ..task_workload(approver) }
}
