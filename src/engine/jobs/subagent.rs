//! One sub-agent's run: its worktree, its brief, and its work until the gates accept or fail it.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures_util::future::{BoxFuture, OptionFuture};

use super::remote_task::{Departure, Left, RemoteTask};
use super::report::{self, Ending};
use super::roles::{self, GateParts, Output};
use super::services::Services;
use super::{task_tree, tasks};
use crate::engine::checks::Trials;
use crate::engine::gates::{Opinion, Reviewer};
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::services::{Executor, Mark, MergeTarget, git};
use crate::engine::state::TaskStatus;
use crate::engine::task::{End, Evidence, Verdict, until_accepted};
use crate::plan::{Task, TaskState};
use crate::protocol::{AgentId, ObjectId, Record, Role, Status, SubagentSpec, TreeChange};
use crate::runner::Runner;

pub const STALLED: &str = "The agent's edits no longer change anything, so its turn ends here.";
const GO_ON: &str =
    "Your task is still open, and your work so far is in your files. Go on with it.";

#[derive(Default)]
pub struct Assignment {
    pub spec: SubagentSpec,
    /// A snapshot of the user's folder, for a worktree to be made from.
    pub origin: Option<ObjectId>,
    /// `None` for work on this machine.
    pub runner: Option<Arc<Runner>>,
    /// What the user said as they started the run.
    pub note: Option<String>,
    pub merge_target: MergeTarget,
}

/// The sub-agent starts in its caller's folder, and is interrupted with its caller.
/// The error is one that concerns more than this sub-agent.
pub fn run(
    services: &Arc<Services>,
    caller: &Executor,
    assignment: Assignment,
) -> BoxFuture<'static, Result<(), Halt>> {
    let (whole_run, spec) = (caller.interrupt().clone(), &assignment.spec);
    let interrupt = whole_run.child();
    let jobs = services.running.start(&spec.agent, &interrupt);
    let exec = services.executor(spec, caller.dir().clone(), interrupt, jobs);
    let mut run = Run {
        services: services.clone(),
        assignment,
        caller: caller.log().id().clone(),
        exec,
        start: None,
        evidence: Evidence::default(),
        remote_changes: None,
    };
    Box::pin(async move {
        let began = Instant::now();
        let runner = run.assignment.runner.clone();
        let mut remote = runner
            .map(|it| Box::new(RemoteTask::new(run.services.clone(), &run.exec, it, run.origin())));
        let outcome = match &mut remote {
            Some(task) => Box::pin(run.work_on(task, &whole_run)).await,
            None => run.work_here().await,
        };
        let (verdict, halt) = match outcome {
            Ok(verdict) => (verdict, None),
            Err(Halt::Interrupted) if !whole_run.is_triggered() => {
                (Verdict::new(Status::Interrupted, "stopped by the user"), None)
            }
            Err(halt) => run.verdict_on(halt),
        };
        let Run {
            services,
            assignment: Assignment { spec, .. },
            exec,
            start,
            evidence,
            remote_changes,
            ..
        } = run;
        let can_resume = roles::of(spec.role).is_plan_task;
        let state = match &halt {
            _ if verdict.status.settles_work() => TaskState::Accepted,
            _ if verdict.status == Status::Blocked => TaskState::Blocked,
            Some(Halt::Interrupted | Halt::Limit(_) | Halt::Held(_)) if can_resume => {
                TaskState::Paused
            }
            Some(_) | None => TaskState::Failed,
        };
        let ending =
            Ending { state, verdict, evidence, start, remote_changes, elapsed: began.elapsed() };
        let reported = report::finish(&exec, &spec, ending).await;
        services.running.finish(&spec.agent);
        OptionFuture::from(remote.map(|task| task.end())).await;
        // Taking a sandbox down waits for the kernel.
        tokio::task::spawn_blocking(move || drop(exec));
        reported.map_err(Halt::Error).and(halt.map_or(Ok(()), Err))
    })
}

/// What a run has got to, which its report needs however it ends.
struct Run {
    services: Arc<Services>,
    assignment: Assignment,
    caller: AgentId,
    exec: Executor,
    /// For work in the user's folder: the moment before it.
    start: Option<Mark>,
    evidence: Evidence,
    /// For work on a node: what it had changed when it left there.
    remote_changes: Option<Vec<TreeChange>>,
}

impl Run {
    async fn work_here(&mut self) -> Result<Verdict, Halt> {
        self.exec.approver().wait_for_working_mode().await?;
        let mut is_new_worktree = false;
        if roles::of(self.assignment.spec.role).has_worktree() {
            (self.exec, is_new_worktree) =
                task_tree::enter(&self.services.worktrees, &self.exec, self.origin()).await?;
        }
        self.work(is_new_worktree, &self.services.trials.clone()).await
    }

    /// Works on one node after another, until the work ends for a reason of its own.
    async fn work_on(
        &mut self,
        task: &mut RemoteTask,
        whole_run: &Interrupt,
    ) -> Result<Verdict, Halt> {
        let (services, output) =
            (self.services.clone(), roles::of(self.assignment.spec.role).output);
        loop {
            let trials = Arc::new(Trials::new(services.worktrees.clone(), services.nodes.clone()));
            let outcome = async {
                let is_new_worktree;
                (self.exec, is_new_worktree) = task.enter().await?;
                Box::pin(self.work(is_new_worktree, &trials)).await
            };
            let outcome = outcome.await;
            trials.forget_all().await;
            let is_merged = output == Output::Merged
                && outcome.as_ref().is_ok_and(|it| it.status.settles_work());
            // A verdict that came after the node's loss may only be an effect of that.
            let is_final = is_merged || outcome.is_ok() && !self.exec.interrupt().is_triggered();
            let is_paused =
                whole_run.is_triggered() || matches!(outcome, Err(Halt::Limit(_) | Halt::Held(_)));
            let is_merged_whole = is_merged && self.evidence.left_out.is_empty();
            let is_kept = output == Output::Merged && (is_merged || !is_paused);
            let left = task.leave(Departure { output, is_final, is_merged_whole, is_kept }).await;
            (self.exec, self.remote_changes) = task.at_home();
            if left? == Left::ForGood {
                return outcome;
            }
        }
    }

    /// The snapshot that a new worktree is made from.
    fn origin(&self) -> Option<ObjectId> {
        self.assignment.spec.origin.clone().or(self.assignment.origin.clone())
    }

    async fn work(&mut self, is_new_worktree: bool, trials: &Arc<Trials>) -> Result<Verdict, Halt> {
        let role = roles::of(self.assignment.spec.role);
        if role.output == Output::InPlace {
            self.start = self.exec.tracker().mark().await?;
        }
        let (Assignment { spec, note, merge_target, .. }, exec) = (&self.assignment, &self.exec);
        let (log, mut agent) = (exec.log(), self.services.agent(spec, exec, None)?);
        if is_new_worktree {
            agent.prepare_beside_next_request(git::commit_base(exec.clone()));
        }
        log.close_open_calls()?;
        // A sub-agent's checks are in its brief.
        agent.instruct(Vec::new()).await?;
        let (is_new, has_message) =
            log.state(|state| (!state.has_brief(), !state.queue.is_empty()));
        let note: String = note.iter().map(|note| format!("\n\nThe user adds: {note}")).collect();
        if is_new {
            let brief = log.session().state(|it| {
                let brief = (role.brief)(&it.tasks, &spec.task);
                let words = it.user_words_for(log.id(), &self.caller);
                let words = role.hears_user.then(|| words.section(&brief));
                brief + &words.unwrap_or_default()
            });
            log.record(Record::prompt(brief + &note))?;
        } else if !has_message || !note.is_empty() {
            log.record(Record::prompt(format!("{GO_ON}{note}")))?;
        }

        let (worktrees, reviewer) = (
            &self.services.worktrees,
            ReviewerAgent::if_configured(&self.services, exec, self.assignment.note.clone()),
        );
        let mut gates = (role.gates)(GateParts {
            exec,
            worktrees,
            trials,
            reviewer,
            merge_target: merge_target.clone(),
        });
        let end = until_accepted(&mut agent, &mut gates).await;
        self.evidence = gates.into_evidence();
        match end? {
            End::Verdict(verdict) => Ok(verdict),
            End::Stalled(verdict) => Ok(log.notify(STALLED).map(|()| verdict)?),
            End::Plan(_) => {
                Ok(Verdict::failed("it proposed a plan, which only the main agent may"))
            }
        }
    }

    /// The verdict on a run that has halted, and the halt again if it concerns the other tasks too.
    fn verdict_on(&self, halt: Halt) -> (Verdict, Option<Halt>) {
        let (status, reason, concerns_all) = match &halt {
            Halt::Interrupted => (Status::Interrupted, "", true),
            Halt::Held(problem) => (Status::Interrupted, &*problem.message, true),
            Halt::Limit(reason) => {
                let spent = self.services.log.state(|state| state.usage_total);
                (Status::Limit, &**reason, self.services.models.budget().is_spent(spent))
            }
            Halt::Error(problem) => {
                let is_recorded = self.exec.log().record(Record::Error(problem.clone())).is_ok();
                (Status::Error, &*problem.message, !is_recorded || problem.layer.is_provider())
            }
        };
        (Verdict::new(status, reason), concerns_all.then_some(halt))
    }
}

/// Reviews by a sub-agent that reads the folder of `caller`.
pub struct ReviewerAgent {
    services: Arc<Services>,
    caller: Executor,
    /// What the user added when they resumed the caller.
    note: Option<String>,
}

impl ReviewerAgent {
    pub fn new(services: &Arc<Services>, caller: &Executor) -> Self {
        Self { services: services.clone(), caller: caller.clone(), note: None }
    }

    /// Work is reviewed unasked only if the user has named a model for that.
    pub fn if_configured(
        services: &Arc<Services>,
        caller: &Executor,
        note: Option<String>,
    ) -> Option<Box<dyn Reviewer>> {
        services.setup.config().routing.reviewer.as_ref()?;
        Some(Box::new(Self { note, ..Self::new(services, caller) }))
    }
}

#[async_trait]
impl Reviewer for ReviewerAgent {
    async fn review(&self, task: Task) -> Result<Result<Opinion, String>, Halt> {
        let (log, model) =
            (self.caller.log(), self.services.setup.config().routing.reviewer.clone());
        let spec = SubagentSpec { model, ..SubagentSpec::new(Role::Reviewer, task) };
        let spec = tasks::register(log, [spec])?.pop().unwrap_or_default();
        log.set_waiting("being reviewed");
        log.session().set_task_state(&spec, TaskState::Running)?;
        let agent = spec.agent.clone();
        let assignment = Assignment { spec, note: self.note.clone(), ..Assignment::default() };
        let outcome = run(&self.services, &self.caller, assignment).await;
        if let Err(halt @ (Halt::Interrupted | Halt::Limit(_))) = outcome {
            return Err(halt);
        }
        let TaskStatus { state, report, .. } =
            log.session().state(|state| state.tasks.status(&agent));
        let report = report.unwrap_or_default();
        Ok(match state {
            TaskState::Accepted if report.summary.is_empty() && report.review.is_none() => {
                Err("the reviewer said nothing".into())
            }
            TaskState::Accepted => Ok(Opinion { findings: report.review, words: report.summary }),
            _ => Err(report.reason),
        })
    }
}
