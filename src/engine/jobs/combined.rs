//! Checks the merged work of a plan's tasks in the user's folder, and has it repaired if need be.

use std::sync::Arc;

use super::services::Services;
use super::{briefs, launcher, scheduler, tasks};
use crate::engine::checks::CheckRunner;
use crate::engine::gates::{CheckList, verdict};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Log};
use crate::engine::task::Verdict;
use crate::plan::{Task, TaskState};
use crate::protocol::{EndCause, Role, SubagentSpec};

/// `accepted` are those of the plan's `specs` whose work is merged.
pub async fn judge(
    services: &Arc<Services>,
    exec: &Executor,
    specs: &[SubagentSpec],
    accepted: &[&SubagentSpec],
) -> Result<Verdict, Halt> {
    let (log, is_whole) = (&services.log, accepted.len() == specs.len());
    let resources = accepted.iter().flat_map(|spec| spec.task.resources.clone()).collect();
    let mut task = Task { resources, ..Task::default() };
    let lease = scheduler::wait_for_lease(exec, &task).await?;
    let checks = due_checks(exec, specs, accepted).await?;
    let checked = checks.run(&mut CheckRunner::new(exec, &services.trials)).await?;

    // While a task is missing, the plan's other checks fail for lack of it. A repair would do its work.
    let is_due =
        |check: &String| is_whole || accepted.iter().any(|spec| spec.task.checks.contains(check));
    let mut broken = verdict::own_failures(&checked, &checks);
    broken.retain(|check| is_due(&check.run.command));
    let passed = checked.runs.iter().filter(|check| check.run.ok && is_due(&check.run.command));
    let to_pass: Vec<_> = passed.chain(broken.iter().copied()).map(|it| &it.run.command).collect();
    task.checks = checks.commands.iter().filter(|check| to_pass.contains(check)).cloned().collect();
    let mut brief =
        (!broken.is_empty()).then(|| briefs::repair(&verdict::describe_failures(&broken)));

    let mut verdict = verdict::of(&checked, &checks);
    if is_whole {
        let advice;
        (verdict, advice) = verdict::prove(exec, &services.trials, checked, verdict).await?;
        // If a task has ended in doubt, its own agent has been told already.
        let is_news = accepted.iter().all(|spec| cause_of(log, spec).is_none());
        brief = brief.or(advice.filter(|_| is_news).map(|advice| briefs::short_cut(&advice)));
    }
    drop(lease);

    let has_all_checks = task.checks == checks.commands && !checks.has_withheld;
    let Some(brief) = brief else { return Ok(verdict) };
    match repair(services, exec, Task { brief, ..task }).await? {
        Some(repaired) if has_all_checks || !is_whole => Ok(repaired),
        Some(_) => verdict::verify_user_dir(exec, &services.trials).await,
        None => Ok(verdict),
    }
}

/// The session's checks, without those of tasks that were not accepted.
async fn due_checks(
    exec: &Executor,
    specs: &[SubagentSpec],
    accepted: &[&SubagentSpec],
) -> Result<CheckList, Halt> {
    let (log, mut checks) = (exec.log().session(), CheckList::after_changes(exec).await?);
    checks.commands.retain(|check| {
        let has_it = |spec: &SubagentSpec| spec.task.checks.contains(check);
        accepted.iter().copied().any(has_it) || !specs.iter().any(has_it)
    });
    // A failure that its task could do nothing about is not a repair's to mend either.
    let excused =
        accepted.iter().filter(|spec| cause_of(log, spec) == Some(EndCause::FailedBefore));
    let required = log.state(|state| state.required_checks.clone());
    checks.standing.extend(
        excused.flat_map(|spec| spec.task.checks.clone()).filter(|it| !required.contains(it)),
    );
    Ok(checks)
}

fn verdict_of(log: &Log, spec: &SubagentSpec) -> Option<Verdict> {
    log.state(|state| state.agents.get(&spec.agent)?.verdict.clone()).map(Verdict::from)
}

fn cause_of(log: &Log, spec: &SubagentSpec) -> Option<EndCause> {
    verdict_of(log, spec)?.cause
}

pub fn repairs(log: &Log) -> Vec<SubagentSpec> {
    log.state(|state| {
        let specs = state.tasks.of_plan().map(|status| &status.spec);
        specs.filter(|spec| spec.role == Role::Repair).cloned().collect()
    })
}

/// The verdict, if the checks of `task` pass now. A repair works in the user's folder, since what
/// fails may be a part that no worktree has, such as its installed packages.
async fn repair(
    services: &Arc<Services>,
    exec: &Executor,
    task: Task,
) -> Result<Option<Verdict>, Halt> {
    let (id, title) = ("repair".into(), "Make the checks pass on the combined work".into());
    // A repair that was blocked goes on with its context, once the user has answered it.
    let (log, mut specs) = (&services.log, repairs(&services.log));
    log.state(|it| {
        specs.retain(|spec| {
            matches!(it.tasks.state(&spec.agent), TaskState::Waiting | TaskState::Blocked)
        })
    });
    if specs.is_empty() {
        specs = tasks::register(
            exec.log(),
            [SubagentSpec::new(Role::Repair, Task { id, title, ..task })],
        )?;
    }
    launcher::run_all(services, exec, &specs, None).await?.check()?;
    Ok(log.in_state(&specs, TaskState::Accepted).first().and_then(|spec| verdict_of(log, spec)))
}
