//! Puts a plan before the user, and makes their answer binding.

use std::sync::Arc;

use super::checks::{self, PlanChecks};
use super::estimate::estimate;
use super::{files, warnings};
use crate::engine::agent::PlanOutcome;
use crate::engine::gates::users_checks;
use crate::engine::halt::Halt;
use crate::engine::jobs::tasks;
use crate::engine::services::git::Repository;
use crate::engine::services::{Executor, ModelPool};
use crate::engine::setup::Setup;
use crate::engine::task::Verdict;
use crate::plan::{Amendments, Plan, Task};
use crate::protocol::{
    Answer, CallOutcome, CallResult, DecidedBy, Mode, PlanAnswer, PlanDecision, Problem, Question,
    Record, Role, Status, SubagentSpec,
};
use crate::runner::Runner;
use crate::text;

const CARRY_OUT: &str = "You may change files: carry it out now.";
const REVISE: &str = "Change the plan to suit, and propose it again. Don't start the work.";
const SHOWN: &str = "The plan was shown to the user, who has not approved it yet.";

/// What came of a review.
pub struct Answered {
    /// `None` if the plan was rejected.
    pub outcome: Option<PlanOutcome>,
    /// What the model is told.
    pub text: String,
    /// The reason and comments of a rejection, which give the model something to act on.
    feedback: String,
}

/// The verdict on a turn that only showed a plan.
pub fn only_shown() -> Verdict {
    Verdict::new(Status::Planned, "nothing was changed")
}

/// Reviews the plan of a `propose_plan` call.
pub async fn review_models(
    exec: &Executor,
    models: &Arc<ModelPool>,
    mut plan: Plan,
) -> Result<(CallResult, Option<PlanOutcome>), Halt> {
    // What a task may cost is not the model's to say.
    plan.tasks.iter_mut().for_each(|task| (task.dial, task.model) = (None, None));
    let faults = [plan.validation_errors(), plan.length_errors()].concat();
    if !faults.is_empty() {
        return Ok((
            CallResult::failed(format!("Correct the plan: {}.", Plan::summarize_errors(&faults))),
            None,
        ));
    }
    let Answered { outcome, text, feedback } =
        PlanReview { exec, models }.run(plan, Vec::new()).await?;
    let result = match outcome {
        Some(PlanOutcome::Shown) => CallResult::done("shown", text),
        Some(PlanOutcome::RunTasks | PlanOutcome::WorkInPlace { .. }) => {
            CallResult::done("approved", text)
        }
        None if feedback.is_empty() => CallResult::rejected("", text),
        None => CallResult {
            feedback: Some(feedback.trim().into()),
            ..CallResult::new(CallOutcome::SentBack, "sent back", text)
        },
    };
    Ok((result, outcome))
}

/// Reviews a plan that the user brings. `None` if that leaves nothing for a model to do.
pub async fn review_users(
    exec: &Executor,
    models: &Arc<ModelPool>,
    plan: &Plan,
    remarks: Vec<String>,
    prompt: &Option<String>,
) -> Result<Option<Answered>, Problem> {
    if let faults @ [_, ..] = &errors_in_users(exec, plan)[..] {
        return Err(Problem::config(
            format!("the plan cannot be used: {}", Plan::summarize_errors(faults)),
            "Correct it.",
        ));
    }
    let fate = match (PlanReview { exec, models }).run(plan.clone(), remarks).await {
        Ok(Answered { outcome: Some(PlanOutcome::Shown), .. }) => {
            return exec.log().record(Record::TurnEnd(only_shown().into())).map(|()| None);
        }
        Ok(answered) if answered.outcome.is_some() || !answered.feedback.is_empty() => {
            return Ok(Some(answered));
        }
        Ok(_) => "was rejected, and nothing was done",
        Err(Halt::Interrupted | Halt::Limit(_)) => "is not answered",
        Err(Halt::Error(problem) | Halt::Held(problem)) => return Err(problem),
    };
    let unsent = prompt.as_ref().map(|text| format!(" Not delivered: {text}")).unwrap_or_default();
    exec.log()
        .notify(format!("The plan {fate}. The Plan view can reopen it.{unsent}"))
        .map(|()| None)
}

/// The errors in a plan that the user wrote, which alone can name models.
fn errors_in_users(exec: &Executor, plan: &Plan) -> Vec<String> {
    let model_error = |task: &Task| {
        let why = match exec.setup().registry.open(Some(task.model.as_ref()?)) {
            Err(problem) => problem.message,
            Ok(_) if !exec.setup().is_for_main_agent(plan) => return None,
            Ok(_) => "the main agent does a plan of one task, so name the model with -m".into(),
        };
        Some(format!("task {} cannot have its model: {why}", task.id))
    };
    plan.validation_errors().into_iter().chain(plan.tasks.iter().filter_map(model_error)).collect()
}

struct PlanReview<'a> {
    exec: &'a Executor,
    models: &'a Arc<ModelPool>,
}

impl PlanReview<'_> {
    /// Shows the plan until the user approves or rejects it. After an edit, it is shown again.
    async fn run(&self, mut plan: Plan, mut remarks: Vec<String>) -> Result<Answered, Halt> {
        let (exec, has_screen, mut is_edited) = (self.exec, self.exec.setup().attended, false);
        loop {
            plan.make_paths_relative(&exec.users_folder().workspace().root().to_string_lossy());
            let mut checks = checks::judge(exec, &plan, has_screen).await;
            self.show(&plan, [std::mem::take(&mut remarks), checks.warnings.clone()].concat())
                .await?;
            if !has_screen && exec.approver().mode() == Mode::Plan {
                return Ok(Answered {
                    outcome: Some(PlanOutcome::Shown),
                    text: SHOWN.into(),
                    feedback: String::new(),
                });
            }
            let (by, (decision, amendments)) = match exec.approver().ask(Question::Plan).await? {
                Answer::Nobody => (DecidedBy::Default, Answer::Yes.into_plan_decision()),
                answer => (DecidedBy::User, answer.into_plan_decision()),
            };
            // The user may have left, or come back, while the plan was shown.
            if has_screen {
                checks = checks::judge(exec, &plan, by == DecidedBy::User).await;
            }
            let mut lines = amendments.lines(&plan);
            if is_edited {
                let amended = amendments.apply(&plan).to_compact_json();
                lines.push(format!("The user edited the plan. It is now: {amended}"));
            }
            let terms: String = lines.iter().map(|line| format!("\n- {line}")).collect();
            match decision {
                PlanDecision::Edit(edited) => match &errors_in_users(exec, &edited)[..] {
                    [] => (plan, is_edited) = (*edited, true),
                    faults => remarks.push(format!(
                        "Your edit was not taken: {}",
                        Plan::summarize_errors(faults)
                    )),
                },
                PlanDecision::Approve { fresh } => {
                    let plan = self.record_approval(&plan, &amendments, checks, by).await?;
                    return Ok(self.approved(plan, fresh, &terms)?);
                }
                PlanDecision::Reject { reason } => {
                    let answered = rejected(reason.trim(), &amendments, &terms);
                    let reason = Some(reason.trim().to_owned()).filter(|it| !it.is_empty());
                    exec.log().record(Record::PlanAnswered(PlanAnswer {
                        is_sent_back: !answered.feedback.is_empty(),
                        objections: reason.into_iter().chain(amendments.lines(&plan)).collect(),
                        kept: Some(Amendments { comments: Vec::new(), ..amendments }),
                        ..PlanAnswer::default()
                    }))?;
                    return Ok(answered);
                }
            }
        }
    }

    /// Journals the plan, with `warnings` and those that the workspace gives rise to.
    async fn show(&self, plan: &Plan, mut warnings: Vec<String>) -> Result<(), Halt> {
        let (setup, log, user_dir) =
            (self.exec.setup(), self.exec.log(), self.exec.tracker().user_dir());
        let own_checks = users_checks(setup, log.session());
        let repository = Repository::new(user_dir, self.exec.approver().permissions());
        let found = warnings::of(plan, user_dir.workspace(), &repository, &own_checks).await;
        warnings.extend(found.texts);
        let named = |task: &Task| Some(format!("{} on {}", task.id, task.model.as_ref()?));
        if let named @ [_, ..] = &Vec::from_iter(plan.tasks.iter().filter_map(named))[..] {
            warnings.push(format!("It runs {}. The estimate ignores that.", named.join(", ")));
        }
        warnings.extend(describe_runners(setup, plan));
        let estimate =
            self.exec.interrupt().race(estimate(setup, log.session(), self.models, plan)).await?;
        log.record(Record::Plan {
            plan: plan.clone(),
            warnings,
            warned_paths: found.paths,
            own_checks,
            estimate: Some(estimate),
        })?;
        Ok(files::save_as_launched(setup, plan)
            .or_else(|problem| log.record(Record::Error(problem)))?)
    }

    /// Returns the plan as the user has amended it.
    async fn record_approval(
        &self,
        proposed: &Plan,
        amendments: &Amendments,
        mut checks: PlanChecks,
        by: DecidedBy,
    ) -> Result<Plan, Problem> {
        let (setup, log, plan) = (self.exec.setup(), self.exec.log(), amendments.apply(proposed));
        let (before, after) = (proposed.all_checks(), plan.all_checks());
        for commands in [&mut checks.allowed, &mut checks.withheld] {
            commands.retain(|check| after.contains(check) || !before.contains(check));
        }
        self.exec.tracker().record_changes().await?;
        let estimate = estimate(setup, log.session(), self.models, &plan).await;
        log.record(Record::PlanAnswered(PlanAnswer {
            approved: true,
            checks: checks.allowed,
            withheld: checks.withheld,
            may_change: plan
                .paths()
                .into_iter()
                .filter(|_| by == DecidedBy::User)
                .map(str::to_owned)
                .collect(),
            plan: Some(plan.clone().into()),
            estimate: Some(estimate),
            ..PlanAnswer::default()
        }))?;
        let decide = |question: String, answer: &str| {
            log.record(Record::Decision { question, answer: answer.to_owned(), by })
        };
        if by == DecidedBy::Default && setup.attended {
            decide(format!("Carry out the plan “{}”?", plan.goal), "yes")?;
        }
        for decision in &plan.decisions {
            decide(decision.question.clone(), decision.chosen())?;
        }
        // Dropped tasks and comments are journaled as decisions, so that they outlive every summary.
        for task in amendments.dropped_tasks(proposed) {
            decide(format!("Task {}", task.describe()), "dropped, so it is not to be done")?;
        }
        for (item, comment) in &amendments.comments {
            decide(format!("On {}", plan.describe(item)), comment)?;
        }
        Ok(plan)
    }

    /// Leaves plan mode, and says who does the work. `terms` has a line for each of the user's amendments.
    fn approved(
        &self,
        plan: Plan,
        in_fresh_context: bool,
        terms: &str,
    ) -> Result<Answered, Problem> {
        let permissions = self.exec.approver().permissions();
        if permissions.mode() == Mode::Plan {
            permissions.set_mode(permissions.policy(|policy| policy.working_mode()))?;
        }
        let in_place = PlanOutcome::WorkInPlace { in_fresh_context };
        let (outcome, text) = if !self.exec.setup().is_for_main_agent(&plan) {
            tasks::register(
                self.exec.log(),
                plan.tasks.into_iter().map(|task| SubagentSpec {
                    model: task.model.clone(),
                    ..SubagentSpec::new(Role::Task, task)
                }),
            )?;
            (
                PlanOutcome::RunTasks,
                format!("Approved. Reins now runs each task in an agent of its own.{terms}"),
            )
        } else if terms.is_empty() {
            (in_place, format!("Approved, with each decision as you recommended. {CARRY_OUT}"))
        } else {
            (
                in_place,
                format!(
                    "Approved, on these terms, which are binding and outrank the plan:{terms}\n{CARRY_OUT}"
                ),
            )
        };
        Ok(Answered { outcome: Some(outcome), text, feedback: String::new() })
    }
}

/// The user has to know where the project's files will be sent before they approve.
fn describe_runners(setup: &Setup, plan: &Plan) -> Vec<String> {
    let describe = |runner: &Arc<Runner>| {
        let is_its = |task: &&Task| {
            setup.runners.choose(task, None).is_some_and(|it| Arc::ptr_eq(&it, runner))
        };
        let ids: Vec<_> = plan.tasks.iter().filter(is_its).map(|task| task.id.clone()).collect();
        (!ids.is_empty()).then(|| {
            format!("It sends {} to the runner {}.", text::some_of(&ids, 5), runner.name())
        })
    };
    let misses = |runner: &Arc<Runner>| {
        let name = runner.name().to_lowercase();
        let is_unrouted = |task: &&Task| {
            task.resource_names().contains(&name) && setup.runners.choose(task, None).is_none()
        };
        let task = plan.tasks.iter().find(is_unrouted)?;
        Some(format!(
            "{} stays on this machine, since the runner {name} does not list {name} in its `resources`.",
            task.id
        ))
    };
    setup
        .runners
        .all()
        .iter()
        .flat_map(|runner| [describe(runner), misses(runner)])
        .flatten()
        .collect()
}

fn rejected(reason: &str, amendments: &Amendments, terms: &str) -> Answered {
    let text = match (reason, terms) {
        ("", "") => {
            "The user rejected this plan and gave no reason. Stop and ask what they want.".into()
        }
        ("", _) => format!("The user sends this plan back:{terms}\n{REVISE}"),
        _ => format!("The user rejected this plan: {reason}{terms}"),
    };
    let has_feedback = !reason.is_empty() || !amendments.comments.is_empty();
    let feedback = if has_feedback { format!("{reason}{terms}") } else { String::new() };
    Answered { outcome: None, text, feedback }
}
