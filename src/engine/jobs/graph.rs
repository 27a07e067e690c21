//! Runs a plan's tasks to their end, and gives the verdict on all of their work together. The main
//! agent's model is not asked in between, and hears nothing but the reports.

use std::sync::Arc;

use super::combined::{self, repairs};
use super::services::Services;
use super::{briefs, launcher};
use crate::engine::blocking::blocking;

use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Log};
use crate::engine::state::TaskStatus;
use crate::engine::task::Verdict;
use crate::plan::{Schedule, TaskState};
use crate::protocol::{AgentId, Layer, Problem, Status, SubagentSpec, Topic};
use crate::text;

/// A provider's fault, and the task that it has ended.
type Fault = (AgentId, Problem);

/// `note` is what the user said as they started the run.
pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    note: Option<String>,
) -> Result<Verdict, Halt> {
    let log = &services.log;
    let (specs, mut faults) = (log.state(|state| state.tasks.plan_tasks()), Vec::new());
    log.move_tasks(&specs, TaskState::Paused, TaskState::Waiting)?;
    log.move_tasks(&repairs(log), TaskState::Blocked, TaskState::Waiting)?;
    let outcome = loop {
        let outcome = async {
            let mut end = launcher::run_all(services, exec, &specs, note.as_deref()).await?;
            faults.append(&mut end.faults);
            end.check()?;
            judge_together(services, exec, &specs, &faults).await
        };
        let outcome = outcome.await;
        // The user may have retried a task while the checks ran.
        if outcome.is_err() || !can_start_any(log, &specs).await {
            break outcome;
        }
    };
    // The checks may have come to pass without a repair that was blocked.
    log.move_tasks(&repairs(log), TaskState::Waiting, TaskState::Skipped)?;
    exec.log().brief(Topic::Reports, log.state(|state| briefs::reports(&state.tasks)))?;
    // A provider's fault says nothing against a task's work, so the task can be resumed.
    for spec in log.in_state(&specs, TaskState::Failed) {
        if faults.iter().any(|(agent, _)| *agent == spec.agent) {
            log.set_task_state(spec, TaskState::Paused)?;
        }
    }
    if log.state(|state| state.tasks.blocked().next().is_some()) {
        exec.log().notify(if services.setup.attended {
            "Your next message answers what is blocked. The Agents view can give a task up."
        } else {
            "`reins run --resume last \"ANSWER\"` answers what is blocked."
        })?;
    } else if !log.in_state(&specs, TaskState::Paused).is_empty() {
        let how = if services.setup.attended {
            "The message \"continue\""
        } else {
            "`reins run --resume last`"
        };
        exec.log().notify(format!("{how} resumes the tasks that are left."))?;
    }
    outcome
}

/// A task that waits for a blocked one cannot start.
async fn can_start_any(log: &Log, specs: &[SubagentSpec]) -> bool {
    if log.in_state(specs, TaskState::Waiting).is_empty() {
        return false;
    }
    let tasks: Vec<_> = specs.iter().map(|spec| spec.task.clone()).collect();
    let schedule = blocking(move || Schedule::new(&tasks)).await;
    let states: Vec<_> =
        log.state(|it| specs.iter().map(|spec| it.tasks.state(&spec.agent)).collect());
    !schedule.ready(&states, 1).is_empty()
}

/// The verdict on a run in which a task has failed or an agent is blocked. `count` opens its reason.
fn shortfall(log: &Log, count: &str, specs: &[SubagentSpec]) -> Option<Verdict> {
    let failed = log.in_state(specs, TaskState::Failed);
    let ids: Vec<_> = failed.iter().map(|spec| spec.task.id.clone()).collect();
    let mut reasons =
        Vec::from_iter((!ids.is_empty()).then(|| format!("{} failed", text::some_of(&ids, 3))));
    log.state(|state| reasons.extend(state.tasks.of_plan().filter_map(TaskStatus::blocker)));
    let status = if failed.is_empty() { Status::Blocked } else { Status::Failed };
    (!reasons.is_empty()).then(|| Verdict::new(status, reasons.join("; ")).after(count))
}

async fn judge_together(
    services: &Arc<Services>,
    exec: &Executor,
    specs: &[SubagentSpec],
    faults: &[Fault],
) -> Result<Verdict, Halt> {
    let [accepted, failed] =
        [TaskState::Accepted, TaskState::Failed].map(|it| services.log.in_state(specs, it));
    let count = format!("{} of {} accepted", accepted.len(), text::count(specs.len(), "task"));

    if let Some(problem) = fatal_fault(faults, &accepted, &failed) {
        return Err(problem.clone().into());
    } else if accepted.is_empty() {
        return Ok(
            shortfall(&services.log, &count, specs).unwrap_or_else(|| Verdict::failed(count))
        );
    }

    let verdict = combined::judge(services, exec, specs, &accepted).await?;
    Ok(match shortfall(&services.log, &count, specs) {
        Some(shortfall) => Verdict { proof: verdict.proof, ..shortfall },
        None => verdict.after(&count),
    })
}

/// The fault that ends the whole run: one that no retry would get past, or the only reason why no
/// task was accepted.
fn fatal_fault<'a>(
    faults: &'a [Fault],
    accepted: &[&SubagentSpec],
    failed: &[&SubagentSpec],
) -> Option<&'a Problem> {
    let of_failed = faults.iter().filter(|(agent, _)| failed.iter().any(|it| it.agent == *agent));
    let problems: Vec<_> = of_failed.map(|(_, problem)| problem).collect();
    let is_sole_cause = accepted.is_empty() && problems.len() >= failed.len();
    problems.into_iter().rfind(|it| is_sole_cause || matches!(it.layer, Layer::Auth | Layer::Quota))
}
