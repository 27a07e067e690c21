//! Puts a plan before the user, and makes their answer binding.

mod checks;
pub mod files;
mod forecast;
pub mod progress;
mod warnings;

use self::checks::Checks;
use super::agent::{Agent, Halt};
use super::crew::Mandate;
use crate::plan::{Amendments, Plan};
use crate::protocol::preview::REVISE;
use crate::protocol::{
    Answer, CallResult, Chooser, Member, Mode, Outcome, PlanAnswer, Problem, Question, Record,
    Role, Ruling, Status, ToolCall, Topic, TurnEnd,
};

const CARRY_OUT: &str = "You may change files: carry it out now.";

/// What the model is told of the answer.
struct Word {
    is_approved: bool,
    /// There is something for it to act on.
    has_remarks: bool,
    text: String,
}

impl Agent {
    pub async fn propose_plan(
        &mut self,
        call: &ToolCall,
        mut plan: Plan,
    ) -> Result<CallResult, Halt> {
        // What a task may cost is not the model's to say.
        plan.tasks.iter_mut().for_each(|task| task.dial = None);
        let faults = [plan.faults(), plan.walls_of_text()].concat();
        if !faults.is_empty() {
            return Ok(CallResult::failed(format!("Correct the plan: {}.", Plan::tell(&faults))));
        }
        match self.review(plan, Vec::new()).await {
            Ok(Word { is_approved: true, text, .. }) => Ok(CallResult::done("approved", text)),
            Ok(Word { text, .. }) => Ok(CallResult::new(Outcome::Rejected, "rejected", text)),
            Err(Halt::Planned) => {
                let shown = "The plan was shown to the user, who has not approved it yet.";
                self.conclude(&call.id, CallResult::done("shown", shown))?;
                Err(Halt::Planned)
            }
            Err(halt) => Err(halt),
        }
    }

    /// For a plan that the user brings. No model is asked until there is something for it to do.
    pub async fn take_up(
        &mut self,
        plan: Plan,
        remarks: Vec<String>,
        prompt: Option<String>,
    ) -> Result<(), Problem> {
        if let faults @ [_, ..] = &plan.faults()[..] {
            return Err(Problem::config(
                format!("the plan cannot be used: {}", Plan::tell(faults)),
                "Correct it.",
            ));
        }
        let word = match self.review(plan.clone(), remarks).await {
            Ok(word) if word.is_approved || word.has_remarks => word,
            Ok(_) => return self.set_aside("was rejected, and nothing was done", prompt),
            Err(Halt::Interrupted | Halt::Limit(_)) => {
                return self.set_aside("is not answered", prompt);
            }
            Err(Halt::Planned) => {
                return self.record(Record::TurnEnd(TurnEnd::new(
                    Status::Planned,
                    "nothing was changed".into(),
                )));
            }
            Err(Halt::Error(problem) | Halt::Held(problem)) => return Err(problem),
        };
        if !word.is_approved {
            self.session.set_mode(Mode::Plan)?;
        }
        self.give_instructions().await?;
        self.brief(
            Topic::Plan,
            format!("The user brings this plan:\n{}\n\n{}", plan.to_compact_json(), word.text),
        )?;
        if let Some(Mandate(words)) = &mut self.mandate {
            words.clone_from(&prompt);
        }
        let request = format!(
            "{} the plan: {}",
            if word.is_approved { "Carry out" } else { "Revise" },
            plan.goal
        );
        self.turn([request].into_iter().chain(prompt).collect::<Vec<_>>().join("\n\n")).await
    }

    fn set_aside(&self, fate: &str, prompt: Option<String>) -> Result<(), Problem> {
        let unsent = prompt.map(|text| format!(" Not delivered: {text}")).unwrap_or_default();
        self.notify(format!("The plan {fate}. In the Plan view, r takes it up again.{unsent}"))
    }

    async fn review(&mut self, mut plan: Plan, mut remarks: Vec<String>) -> Result<Word, Halt> {
        let attended = self.session.setup.attended;
        let mut is_edited = false;
        loop {
            plan.make_paths_relative(&self.session.site.workspace.root().to_string_lossy());
            let mut checks = self.judge_checks(&plan, attended).await;
            let warnings = [std::mem::take(&mut remarks), checks.warnings.clone()].concat();
            self.put_up(&plan, warnings).await?;

            let answer = match (attended, self.session.policy(|policy| policy.mode())) {
                (true, _) => self.ask(Question::Plan).await?,
                (false, Mode::Plan) => return Err(Halt::Planned),
                (false, Mode::Ask | Mode::Auto) => Answer::Nobody,
            };
            let by = if answer == Answer::Nobody { Chooser::Default } else { Chooser::User };
            // They may have left, or come back, while it was up.
            if attended {
                checks = self.judge_checks(&plan, by == Chooser::User).await;
            }
            let (ruling, amendments) = match by {
                Chooser::User => answer.into_ruling(),
                Chooser::Default => Answer::Yes.into_ruling(),
            };
            let mut lines = amendments.lines(&plan);
            if is_edited {
                let amended = amendments.apply(&plan).to_compact_json();
                lines.push(format!("The user edited the plan. It is now: {amended}"));
            }
            let listed: String = lines.iter().map(|line| format!("\n- {line}")).collect();
            match ruling {
                Ruling::Edit(edited) => match &edited.faults()[..] {
                    [] => (plan, is_edited) = (*edited, true),
                    faults => {
                        remarks.push(format!("Your edit was not taken: {}", Plan::tell(faults)))
                    }
                },
                Ruling::Approve { fresh } => {
                    let plan = self.record_approval(&plan, &amendments, checks, by).await?;
                    return Ok(self.begin_work(plan, fresh, &listed)?);
                }
                Ruling::Reject { reason } => {
                    self.record(Record::PlanAnswered(PlanAnswer::default()))?;
                    return Ok(rejection(reason.trim(), &amendments, &listed));
                }
            }
        }
    }

    /// Records it, with `warnings` and those that the workspace gives rise to.
    async fn put_up(&self, plan: &Plan, mut warnings: Vec<String>) -> Result<(), Halt> {
        let own_checks = self.session.own_checks();
        warnings.extend(self.plan_warnings(plan, !own_checks.is_empty()).await);
        let estimate = Some(self.unless_interrupted(self.session.estimate(plan)).await?);
        self.record(Record::Plan { plan: plan.clone(), warnings, own_checks, estimate })?;
        if let Err(problem) = files::save_as_launched(&self.session, plan) {
            self.record(Record::Error(problem))?;
        }
        Ok(())
    }

    /// Returns the plan as the user has amended it.
    async fn record_approval(
        &self,
        proposed: &Plan,
        amendments: &Amendments,
        mut checks: Checks,
        by: Chooser,
    ) -> Result<Plan, Problem> {
        let plan = amendments.apply(proposed);
        let (before, after) = (proposed.all_checks(), plan.all_checks());
        for commands in [&mut checks.allowed, &mut checks.withheld] {
            commands.retain(|check| after.contains(check) || !before.contains(check));
        }
        self.track().await?;
        let estimate = self.session.estimate(&plan).await;
        self.record(Record::PlanAnswered(PlanAnswer {
            approved: true,
            checks: checks.allowed,
            withheld: checks.withheld,
            plan: Some(plan.clone().into()),
            tree: None,
            estimate: Some(estimate),
        }))?;
        let decide = |question: String, answer: &str| {
            self.record(Record::Decision { question, answer: answer.to_owned(), by })
        };
        if by == Chooser::Default && self.session.setup.attended {
            decide(format!("Carry out the plan “{}”?", plan.goal), "yes")?;
        }
        for decision in &plan.decisions {
            decide(decision.question.clone(), decision.chosen())?;
        }
        // As decisions, so that they outlive every summary.
        for task in amendments.dropped_tasks(proposed) {
            decide(format!("Task {}", task.describe()), "dropped, so it is not to be done")?;
        }
        for (item, words) in &amendments.comments {
            decide(format!("On {}", plan.describe(item)), words)?;
        }
        Ok(plan)
    }

    /// `listed` has the user's amendments, a line for each.
    fn begin_work(&mut self, plan: Plan, fresh: bool, listed: &str) -> Result<Word, Problem> {
        if let (Mode::Plan, working) =
            self.session.policy(|policy| (policy.mode(), policy.working_mode()))
        {
            self.session.set_mode(working)?;
        }
        self.verifier.plan_approved = true;
        self.is_route_due = true;
        let is_delegated = plan.tasks.len() > 1;
        self.starts_afresh = fresh && !is_delegated;
        let text = if is_delegated {
            self.enlist(plan.tasks.into_iter().map(|task| Member::new(Role::Task, task)))?;
            self.mandate = Some(Mandate::default());
            format!("Approved. Reins now runs each task in an agent of its own.{listed}")
        } else if listed.is_empty() {
            format!("Approved, with each decision as you recommended. {CARRY_OUT}")
        } else {
            format!(
                "Approved, on these terms, which are binding and outrank the plan:{listed}\n{CARRY_OUT}"
            )
        };
        Ok(Word { is_approved: true, has_remarks: true, text })
    }
}

fn rejection(reason: &str, amendments: &Amendments, listed: &str) -> Word {
    let text = match (reason, listed) {
        ("", "") => {
            "The user rejected this plan and gave no reason. Stop and ask what they want.".into()
        }
        ("", _) => format!("The user sends this plan back:{listed}\n{REVISE}"),
        _ => format!("The user rejected this plan: {reason}{listed}"),
    };
    let has_remarks = !reason.is_empty() || !amendments.comments.is_empty();
    Word { is_approved: false, has_remarks, text }
}
