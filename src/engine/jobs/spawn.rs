//! `spawn_agent`: sub-agents without a plan. They cannot spawn others.

use std::sync::Arc;

use super::services::Services;
use super::{launcher, roles, tasks};
use crate::engine::agent::{SideEffects, library};
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::engine::state::TaskStatus;
use crate::extensions::{AgentProfile, Definition, DefinitionKind, Library};
use crate::plan::{Task, TaskState};
use crate::protocol::{CallResult, Mode, Problem, Record, Role, SubagentSpec, ToolCall, Topic};
use crate::text;
use crate::tools::Spawn;

const ONLY_EXPLORERS: &str =
    "Refused: plan mode is read-only. Spawn it with read_only, or call propose_plan.";

/// Runs the sub-agents side by side, and gives one result for each call.
pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    calls: Vec<(&ToolCall, Spawn)>,
    effects: &mut SideEffects,
) -> Result<Vec<CallResult>, Halt> {
    let library = if calls.iter().any(|(_, spawn)| agent_name(spawn).is_some()) {
        library::load(exec.users_folder().workspace(), &services.setup.home).await
    } else {
        Library::default()
    };
    // For each call, its refusal or the worker that it resumes. The others get the `new` in order.
    let (mut known, mut new, mut specs) = (Vec::new(), Vec::new(), Vec::new());
    for (call, spawn) in calls {
        let resumed = spawn.resume.clone().filter(|name| !name.is_empty());
        let answer = resumed.as_ref().map(|_| spawn.brief.clone());
        let spec = match resumed {
            Some(name) => resumable(services, &name, &spawn.brief),
            None => spec_of(services, spawn, &library),
        };
        if spec.as_ref().is_ok_and(|spec| !roles::of(spec.role).is_read_only()) {
            effects.begin(call).await?;
        }
        known.push(match (spec, answer) {
            (Err(refusal), _) => Some(Err(*refusal)),
            (Ok(spec), Some(text)) => {
                let answer = Record::Queued { text, review: None, is_from_agent: true };
                tasks::retry(&services.log, &spec.agent, Some(answer), false)?;
                specs.extend((!specs.contains(&spec)).then(|| spec.clone()));
                Some(Ok(spec))
            }
            (Ok(spec), None) => {
                new.push(spec);
                None
            }
        });
    }
    if !new.is_empty() {
        new = tasks::register(exec.log(), new)?;
    }
    specs.extend_from_slice(&new);
    run_agents(services, exec, &specs).await?;
    let mut new = new.into_iter().map(Ok);
    let result =
        |spec: SubagentSpec| result_of(&services.log.state(|it| it.tasks.status(&spec.agent)));
    let all = known.into_iter().filter_map(|it| it.or_else(|| new.next()));
    Ok(all.map(|it| it.map_or_else(|refusal| refusal, result)).collect())
}

/// Runs the workers that the user has answered, and gives the main agent their reports.
pub async fn resume_answered(services: &Arc<Services>, exec: &Executor) -> Result<(), Halt> {
    let specs = tasks::answered_workers(&services.log);
    run_agents(services, exec, &specs).await?;
    let report = |spec: &SubagentSpec| {
        result_of(&services.log.state(|it| it.tasks.status(&spec.agent))).output
    };
    let reports: Vec<_> = specs.iter().map(report).collect();
    let text = format!("The user has answered, and the work went on.\n\n{}", reports.join("\n\n"));
    exec.log().brief(Topic::Reports, text)?;
    exec.interrupt().check()
}

async fn run_agents(
    services: &Arc<Services>,
    exec: &Executor,
    specs: &[SubagentSpec],
) -> Result<(), Problem> {
    // Merged work must be reported even after an interrupt or a limit. The next step meets that again.
    match launcher::run_once(services, exec, specs).await?.halt {
        Some(Halt::Error(problem)) => Err(problem),
        _ => Ok(()),
    }
}

/// The worker of this name, if `answer` can resume it.
fn resumable(
    services: &Services,
    name: &str,
    answer: &str,
) -> Result<SubagentSpec, Box<CallResult>> {
    let workers = services.log.state(|state| state.tasks.resumable_workers());
    let Some(spec) = workers.iter().find(|spec| spec.task.id == name) else {
        let names: Vec<_> = workers.iter().map(|spec| spec.task.id.clone()).collect();
        let (name, names) = (text::fit(name, 80), text::some_of(&names, 40));
        let others =
            if workers.is_empty() { String::new() } else { format!(", or name one of: {names}") };
        let text = format!(
            "No worker {name:?} is blocked. One that has finished cannot go on. Leave `resume` out to start a new one{others}."
        );
        return Err(CallResult::failed(text).into());
    };
    if answer.trim().is_empty() {
        Err(CallResult::failed("The brief is empty. It is the worker's answer.").into())
    } else if services.permissions.mode() == Mode::Plan {
        Err(CallResult::refused("Refused: plan mode is read-only, and a worker writes.").into())
    } else {
        Ok(spec.clone())
    }
}

/// The name of the user's agent that the call asks for.
fn agent_name(spawn: &Spawn) -> Option<&str> {
    spawn.agent.as_deref().filter(|name| !name.is_empty())
}

fn spec_of(
    services: &Services,
    spawn: Spawn,
    library: &Library,
) -> Result<SubagentSpec, Box<CallResult>> {
    let unknown = |name: &str| {
        let names: Vec<_> =
            library.all(DefinitionKind::Agent).map(|agent| agent.name.clone()).collect();
        let (name, names) = (text::fit(name, 80), text::some_of(&names, 40));
        CallResult::failed(format!(
            "There is no agent {name:?}. Leave `agent` out, or name one of the user's: [{names}]"
        ))
    };
    let named = agent_name(&spawn).map(|name| {
        library.get(DefinitionKind::Agent, name).ok_or_else(|| Box::new(unknown(name)))
    });
    let named = named.transpose()?;
    let AgentProfile { brief, model, tools, only_reads } =
        named.map(Definition::profile).unwrap_or_default();
    if spawn.brief.trim().is_empty() {
        return Err(CallResult::failed("The brief is empty.").into());
    }
    let (role, id) = if spawn.only_reads() || only_reads {
        (Role::Explorer, "explorer")
    } else if services.permissions.mode() == Mode::Plan {
        return Err(CallResult::refused(ONLY_EXPLORERS).into());
    } else {
        (Role::Worker, "worker")
    };
    let task = Task {
        id: named.map_or(id, |agent| &agent.name).to_owned(),
        title: text::fit(spawn.brief.trim().lines().next().unwrap_or_default(), 60),
        brief: if brief.is_empty() {
            spawn.brief
        } else {
            format!("{brief}\n\n# Your task\n{}", spawn.brief)
        },
        ..Task::default()
    };
    let model = named.zip(model).and_then(|(agent, wanted)| model_for(services, agent, &wanted));
    Ok(SubagentSpec { model, tools, ..SubagentSpec::new(role, task) })
}

/// `None` leaves the agent on the session's model. A project's file cannot go beyond the user's list.
fn model_for(services: &Services, agent: &Definition, wanted: &str) -> Option<String> {
    let listed = services.setup.config().routing.models();
    let found = if wanted.contains('/') {
        let is_allowed =
            !agent.is_from_project || listed.is_empty() || listed.iter().any(|it| it == wanted);
        is_allowed.then(|| wanted.to_owned())
    } else {
        // Files that were written for other agents say just `sonnet` or `haiku`.
        listed
            .iter()
            .cloned()
            .chain([services.models.provider().model_name()])
            .find(|it| it.contains(wanted))
    };
    let is_users_word = !agent.is_from_project && wanted.contains('/');
    let why = match found.and_then(|name| services.setup.registry.open(Some(&name)).ok()) {
        None => "is none of your models",
        Some(it) if !is_users_word && services.models.paid_fallback().holds_back(&it) => {
            "would cost money in place of your subscription"
        }
        Some(it) => return Some(it.model_name()),
    };
    let _ = services.log.main().notify(format!(
        "The agent {} asks for {wanted}, which {why}, so it runs on the usual one.",
        agent.name
    ));
    None
}

fn result_of(status: &TaskStatus) -> CallResult {
    let summary = status.report.as_ref().map_or(status.state.to_string(), |it| it.cost_and_time());
    let next_step = (status.state == TaskState::Blocked).then(|| {
        let name = &status.spec.task.id;
        format!("\nIt goes on from its work so far if you call spawn_agent with resume: {name:?}, and the answer as the brief.")
    });
    CallResult::new(
        status.state.into(),
        summary,
        status.report_text() + &next_step.unwrap_or_default(),
    )
}
