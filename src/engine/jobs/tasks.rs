//! Changes to the table of tasks: new sub-agents, retries, and what a crash has left running.

use std::collections::HashSet;

use super::roles;
use crate::engine::services::{AgentLog, Log};
use crate::engine::state::TaskStatus;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Layer, Problem, Record, SubagentSpec};

/// Names each sub-agent after its task, and journals that they are to work for the agent of `log`.
pub(super) fn register(
    log: &AgentLog,
    specs: impl IntoIterator<Item = SubagentSpec>,
) -> Result<Vec<SubagentSpec>, Problem> {
    let mut taken: HashSet<_> = log.session().state(|state| state.roles.keys().cloned().collect());
    let name = |mut spec: SubagentSpec| {
        spec.agent = AgentId::new(&spec.task.id, |id| taken.contains(id));
        taken.insert(spec.agent.clone());
        if !roles::of(spec.role).is_plan_task {
            spec.task.id = spec.agent.to_string();
        }
        spec
    };
    let specs: Vec<_> = specs.into_iter().map(name).collect();
    log.record(Record::Subagents { members: specs.clone() }).map(|()| specs)
}

/// Stops the tasks that a crash or a rewind has left as running. Only a plan's tasks can be resumed,
/// since the callers of the others have moved on.
pub fn stop_orphans(log: &Log) -> Result<(), Problem> {
    let specs: Vec<_> = log.state(|state| {
        state
            .tasks
            .agents
            .values()
            .filter(|it| it.state.is_active())
            .map(|it| it.spec.clone())
            .collect()
    });
    specs.iter().try_for_each(|spec| {
        let can_resume = roles::of(spec.role).is_plan_task;
        log.set_task_state(spec, if can_resume { TaskState::Paused } else { TaskState::Failed })
    })
}

/// If the last thing that happened is a plan's run that left tasks open, queues its failed and blocked
/// tasks again and returns true.
pub fn requeue_last_run(log: &Log) -> Result<bool, Problem> {
    let (specs, is_latest) = log.state(|state| (state.tasks.plan_tasks(), state.tasks.is_latest));
    let blocked = awaiting_answer(log);
    let is_done = log.in_state(&specs, TaskState::Accepted).len() == specs.len();
    if !is_latest || is_done && blocked.is_empty() {
        return Ok(false);
    }
    log.move_tasks(&blocked, TaskState::Blocked, TaskState::Waiting)?;
    log.move_tasks(&specs, TaskState::Failed, TaskState::Waiting).map(|()| true)
}

/// The blocked agents that the user's next message answers. There are none once the conversation
/// with the main agent has moved on.
pub fn awaiting_answer(log: &Log) -> Vec<SubagentSpec> {
    log.state(|state| {
        let blocked = state.tasks.blocked().filter(|_| state.tasks.is_latest);
        blocked.map(|status| status.spec.clone()).collect()
    })
}

/// The spawned workers that have their answer, and have not run since.
pub fn answered_workers(log: &Log) -> Vec<SubagentSpec> {
    let workers = log.state(|state| state.tasks.resumable_workers());
    log.in_state(&workers, TaskState::Waiting).into_iter().cloned().collect()
}

/// Fails the agent's task if it is blocked, so that nothing waits for an answer any more.
pub fn give_up(log: &Log, agent: &AgentId) -> Result<(), Problem> {
    let TaskStatus { spec, state, report, .. } = log.state(|state| state.tasks.status(agent));
    if state != TaskState::Blocked {
        return Ok(());
    }
    let (task, report) = (spec.task.id, report.map(Box::new));
    log.record(agent, Record::Task { task, state: TaskState::Failed, report, placement: None })
}

/// Queues one of the plan's tasks or a blocked worker again, with a queued `message` or else from the start.
pub fn retry(
    log: &Log,
    agent: &AgentId,
    message: Option<Record>,
    from_start: bool,
) -> Result<(), Problem> {
    let (mut specs, state) =
        log.state(|state| (state.tasks.plan_tasks(), state.tasks.state(agent)));
    // A repair can be resumed only while it is blocked.
    log.state(|state| specs.extend(state.tasks.blocked().map(|it| it.spec.clone())));
    specs.extend(log.state(|it| it.tasks.resumable_workers()).into_iter().filter(|_| !from_start));
    let refuse = |why: &str| {
        Err(Problem::new(
            Layer::Command,
            format!("{agent} {why}"),
            "Tell the main agent what you want.",
        ))
    };
    let Some(spec) = specs.iter().find(|spec| spec.agent == *agent) else {
        return refuse("is not a task of the current plan");
    };
    let has_stopped = matches!(state, TaskState::Failed | TaskState::Paused | TaskState::Blocked);
    match message {
        _ if state == TaskState::Accepted => return refuse("is accepted already"),
        Some(queued) => log.record(agent, queued)?,
        None if has_stopped && from_start => log.record(agent, Record::Restarted)?,
        None => {}
    }
    if has_stopped { log.set_task_state(spec, TaskState::Waiting) } else { Ok(()) }
}
