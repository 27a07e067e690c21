//! A turn of the main agent: from the user's prompt to a verdict.

use std::sync::Arc;

use async_trait::async_trait;

use super::plan::{self, Answered};
use super::roles::{self, GateParts};
use super::services::Services;
use super::subagent::{ReviewerAgent, STALLED};
use super::{attempts, graph, scheduler, second_opinion, spawn, turn_end, worktree};
use crate::engine::agent::{Agent, Delegate, PlanOutcome, SideEffects, compaction, prompt_hooks};
use crate::engine::blocking::blocking;
use crate::engine::gates::users_checks;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, MergeTarget};
use crate::engine::task::{End, Gates, Verdict, until_accepted};
use crate::plan::Plan;
use crate::protocol::{
    BestOfN, CallResult, Mode, Problem, Record, Role, Status, SubagentSpec, ToolCall, Topic,
    open_findings_warning,
};
use crate::tools::Spawn;

/// How a prompt is worked on.
pub enum Goal {
    /// The main agent works on it, and starts on this plan if there is one.
    Converse(Option<PlanOutcome>),
    /// Sub-agents run the approved plan's open tasks, and each is given the user's `note`.
    RunTasks {
        note: Option<String>,
    },
    /// The spawned workers that the user has answered go on, and then the main agent does.
    ResumeWorkers,
    BestOfN(BestOfN),
    /// The main agent deals with a pull request's failing CI and review comments.
    Feedback {
        quoted: String,
        rules: String,
    },
}

pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    prompt: String,
    goal: Goal,
) -> Result<(), Problem> {
    let gates = gates(services, exec);
    let mut agent = begin(services, exec).await?;
    work_on(services, exec, &mut agent, gates, prompt, goal).await
}

/// Puts a plan of the user's up for review. No model is asked until there is something for it to do.
pub async fn on_plan(
    services: &Arc<Services>,
    exec: &Executor,
    plan: Plan,
    remarks: Vec<String>,
    prompt: Option<String>,
) -> Result<(), Problem> {
    let gates = gates(services, exec);
    let Some(Answered { outcome, text, .. }) =
        plan::review_users(exec, &services.models, &plan, remarks, &prompt).await?
    else {
        return Ok(());
    };
    if outcome.is_none() {
        services.permissions.set_mode(Mode::Plan)?;
    }
    let mut agent = begin(services, exec).await?;
    exec.log().brief(
        Topic::Plan,
        format!("The user brings this plan:\n{}\n\n{text}", plan.to_compact_json()),
    )?;
    let request = format!(
        "{} the plan: {}",
        if outcome.is_some() { "Carry out" } else { "Revise" },
        plan.goal
    );
    let request = [request].into_iter().chain(prompt.clone()).collect::<Vec<_>>().join("\n\n");
    let goal = match outcome {
        Some(PlanOutcome::RunTasks) => Goal::RunTasks { note: prompt },
        other => Goal::Converse(other),
    };
    work_on(services, exec, &mut agent, gates, request, goal).await
}

/// `/review`. The agent is given the findings, and does nothing about them until it is told to.
pub async fn review(
    services: &Arc<Services>,
    exec: &Executor,
    prompt: String,
    focus: String,
) -> Result<(), Problem> {
    let gates = gates(services, exec);
    let mut agent = begin(services, exec).await?;
    // A command of the user's own that is called `review` takes the place of ours.
    if !agent.context().expand_command(&prompt).await.is_empty() {
        return work_on(services, exec, &mut agent, gates, prompt, Goal::Converse(None)).await;
    }
    exec.log().record(Record::prompt(prompt))?;
    let outcome = second_opinion::run(services, exec, &focus).await;
    turn_end::finish(exec, &services.models, &services.running, outcome).await
}

/// `/compact`, which starts no turn.
pub async fn compact(services: &Arc<Services>, exec: &Executor) -> Result<(), Problem> {
    let log = exec.log();
    if log.state(|state| !state.has_system_prompt() || state.messages.len() < 3) {
        return log.notify("There is nothing to summarise yet.");
    }
    let agent = main_agent(services, exec)?;
    match compaction::summarise_all(agent.model()).await {
        Ok(()) | Err(Halt::Interrupted) => Ok(()),
        Err(Halt::Error(problem) | Halt::Held(problem)) => log.record(Record::Error(problem)),
        Err(Halt::Limit(reason)) => log.notify(reason),
    }
}

fn main_agent(services: &Arc<Services>, exec: &Executor) -> Result<Agent, Problem> {
    let delegate = MainTools { services: services.clone(), exec: exec.clone() };
    services.agent(&SubagentSpec::default(), exec, Some(Box::new(delegate)))
}

fn gates(services: &Arc<Services>, exec: &Executor) -> Gates {
    let (worktrees, reviewer) =
        (&services.worktrees, ReviewerAgent::if_configured(services, exec, None));
    (roles::of(Role::Main).gates)(GateParts {
        exec,
        worktrees,
        trials: &services.trials,
        reviewer,
        merge_target: MergeTarget::default(),
    })
}

async fn begin(services: &Arc<Services>, exec: &Executor) -> Result<Agent, Problem> {
    exec.log().close_open_calls()?;
    worktree::set_up(exec).await?;
    exec.tracker().begin_turn().await?;
    let mut agent = main_agent(services, exec)?;
    let is_first = !exec.log().state(|state| state.has_system_prompt());
    agent.instruct(users_checks(&services.setup, &services.log)).await?;
    if is_first {
        prompt_hooks::start_session(exec).await?;
    }
    Ok(agent)
}

async fn work_on(
    services: &Arc<Services>,
    exec: &Executor,
    agent: &mut Agent,
    mut gates: Gates,
    prompt: String,
    goal: Goal,
) -> Result<(), Problem> {
    prompt_hooks::deliver(exec, agent.context(), prompt).await?;
    exec.unreported().watch_jobs().await?;
    let neighbours = services.neighbours.clone();
    blocking(move || neighbours.discover()).await?;
    if let Some(sandbox) = exec.users_folder().sandbox() {
        sandbox.refresh_caches();
    }
    let outcome = match goal {
        Goal::Converse(plan) => converse(services, exec, agent, &mut gates, plan).await,
        Goal::Feedback { quoted, rules } => {
            exec.log().brief(Topic::Feedback, quoted)?;
            exec.log().brief(Topic::FeedbackRules, rules)?;
            converse(services, exec, agent, &mut gates, None).await
        }
        Goal::RunTasks { note } => graph::run(services, exec, note).await,
        Goal::ResumeWorkers => match spawn::resume_answered(services, exec).await {
            Ok(()) => converse(services, exec, agent, &mut gates, None).await,
            Err(halt) => Err(halt),
        },
        Goal::BestOfN(request) => attempts::run(services, exec, request).await,
    };
    // A turn that was cut short may have rewritten the code that the reviewer read.
    if outcome.as_ref().is_ok_and(|verdict| verdict.status.settles_work())
        && let Some(findings) = gates.into_evidence().open_findings
    {
        exec.log().notify(open_findings_warning(&findings))?;
    }
    let branch = services.user_dir.workspace().branch();
    if let Some(name) =
        branch.filter(|it| services.log.state(|state| state.branch.as_ref() != Some(it)))
    {
        exec.log().record(Record::Branch { name })?;
    }
    turn_end::finish(exec, &services.models, &services.running, outcome).await
}

/// Has the agent work until it is accepted, and carries out each plan that is approved on the way.
async fn converse(
    services: &Arc<Services>,
    exec: &Executor,
    agent: &mut Agent,
    gates: &mut Gates,
    mut plan: Option<PlanOutcome>,
) -> Result<Verdict, Halt> {
    loop {
        // Plan mode has held the set-up back.
        if plan.is_some() {
            worktree::set_up(exec).await?;
        }
        match plan {
            Some(PlanOutcome::Shown) => return Ok(plan::only_shown()),
            Some(PlanOutcome::RunTasks) => return graph::run(services, exec, None).await,
            Some(PlanOutcome::WorkInPlace { in_fresh_context }) => {
                agent.begin_plan(in_fresh_context)?
            }
            None => {}
        }
        let _resources = match exec.log().state(|state| state.plan.lone_task()) {
            Some(task) => Some(scheduler::wait_for_lease(exec, &task).await?),
            None => None,
        };
        plan = loop {
            match until_accepted(agent, gates).await? {
                End::Verdict(verdict) => return Ok(verdict),
                End::Plan(next) => break Some(next),
                // Without a check, nothing shows that a stalled agent's work is done, so it goes on.
                End::Stalled(Verdict { status: Status::Unverified, cause: None, .. }) => {}
                End::Stalled(verdict) => {
                    return Ok(exec.log().notify(STALLED).map(|()| verdict)?);
                }
            }
        };
    }
}

/// The tools that only the main agent has.
struct MainTools {
    services: Arc<Services>,
    exec: Executor,
}

#[async_trait]
impl Delegate for MainTools {
    async fn propose_plan(&self, plan: Plan) -> Result<(CallResult, Option<PlanOutcome>), Halt> {
        plan::review_models(&self.exec, &self.services.models, plan).await
    }

    async fn spawn(
        &self,
        calls: Vec<(&ToolCall, Spawn)>,
        effects: &mut SideEffects,
    ) -> Result<Vec<CallResult>, Halt> {
        spawn::run(&self.services, &self.exec, calls, effects).await
    }
}
