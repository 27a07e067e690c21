//! Puts a plan before the user, and makes their answer binding.

pub mod files;
mod forecast;
pub mod progress;
mod warnings;

use super::agent::{Agent, Halt};
use super::crew::Mandate;
use crate::plan::{Amendments, Plan};
use crate::policy::Verdict;
use crate::protocol::{
    Answer, CallResult, Chooser, Member, Mode, Outcome, PlanAnswer, Problem, Question, Record,
    Role, Ruling, Status, ToolCall, Topic, TurnEnd,
};
use crate::text;

const REVISE: &str = "Change the plan to suit, and propose it again. Don't start the work.";

/// What the model is told of the answer.
struct Word {
    is_approved: bool,
    /// There is something for it to act on.
    has_remarks: bool,
    text: String,
}

/// A plan's checks, by whether approving it is enough to let them run.
#[derive(Default)]
struct Checks {
    allowed: Vec<String>,
    withheld: Vec<String>,
    warnings: Vec<String>,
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
            Err(Halt::Error(problem)) => return Err(problem),
        };
        if !word.is_approved {
            self.session.set_mode(Mode::Plan)?;
        }
        self.give_instructions().await?;
        self.brief(
            Topic::Plan,
            format!("The user brings this plan:\n{}\n\n{}", plan.to_compact_json(), word.text),
        )?;
        self.mandate.iter_mut().for_each(|mandate| mandate.0.clone_from(&prompt));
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
        let (attended, mut is_edited) = (self.session.setup.attended, false);
        loop {
            plan.make_paths_relative(&self.session.site.workspace.root().to_string_lossy());
            let mut checks = self.judge_checks(&plan, attended).await;
            let own_checks = self.session.own_checks();
            let computed = self.plan_warnings(&plan, !own_checks.is_empty()).await;
            let warnings =
                [std::mem::take(&mut remarks), checks.warnings.clone(), computed].concat();
            let estimate = Some(self.unless_interrupted(self.session.estimate(&plan)).await?);
            self.record(Record::Plan { plan: plan.clone(), warnings, own_checks, estimate })?;
            if let Err(problem) = files::save_as_launched(&self.session, &plan) {
                self.record(Record::Error(problem))?;
            }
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
            let (ruling, amendments) =
                if by == Chooser::User { answer } else { Answer::Yes }.into_ruling();
            let mut lines = amendments.lines(&plan);
            let amended = amendments.apply(&plan);
            lines.extend(is_edited.then(|| {
                format!("The user edited the plan. It is now: {}", amended.to_compact_json())
            }));
            let listed: String = lines.iter().map(|line| format!("\n- {line}")).collect();
            let reason = match ruling {
                Ruling::Edit(edited) => {
                    match &edited.faults()[..] {
                        [] => (plan, is_edited) = (*edited, true),
                        faults => {
                            remarks.push(format!("Your edit was not taken: {}", Plan::tell(faults)))
                        }
                    }
                    continue;
                }
                Ruling::Approve { fresh } => {
                    return self.adopt(&plan, &amendments, checks, (by, fresh), &listed).await;
                }
                Ruling::Reject { reason } => reason.trim().to_owned(),
            };
            self.record(Record::PlanAnswered(PlanAnswer::default()))?;
            let text = match (&*reason, lines.is_empty()) {
                ("", true) => {
                    "The user rejected this plan and gave no reason. Stop and ask what they want."
                        .to_owned()
                }
                ("", false) => format!("The user sends this plan back:{listed}\n{REVISE}"),
                (_, true) => format!("The user rejected this plan: {reason}"),
                (_, false) => format!("The user rejected this plan: {reason}{listed}"),
            };
            return Ok(Word {
                is_approved: false,
                has_remarks: !reason.is_empty() || !amendments.comments.is_empty(),
                text,
            });
        }
    }

    /// A check is a command that the model wrote. A person's approval of the plan covers it, unless
    /// there is more to say about it than that it will run.
    async fn judge_checks(&self, plan: &Plan, by_a_person: bool) -> Checks {
        let (mut commands, mut checks) = (plan.all_checks(), Checks::default());
        // Only a person may drop a check, or the model would replace one that fails.
        if !by_a_person {
            self.state(|state| {
                commands.extend(state.plan_checks.iter().chain(&state.withheld_checks).cloned())
            });
        }
        // Whoever reads the plan is there by then, even if they are away now.
        let mut policy = self.session.policy(|policy| policy.clone());
        policy.set_attended(by_a_person);
        for check in commands {
            let why = match self.judge_by(policy.clone(), &check, false).await.1 {
                verdict @ (Verdict::Allow | Verdict::Ask(None))
                    if by_a_person || verdict == Verdict::Allow =>
                {
                    checks.allowed.push(check);
                    continue;
                }
                Verdict::Allow | Verdict::Ask(None) => "needs an approval of its own.".to_owned(),
                Verdict::Ask(Some(concern)) => format!("needs an approval of its own: {concern}."),
                Verdict::Deny(reason) => {
                    format!("will not run, unless it is given with --check. {reason}")
                }
            };
            checks.warnings.push(format!("The check `{}` {why}", text::fit(&check, 60)));
            checks.withheld.push(check);
        }
        checks
    }

    async fn adopt(
        &mut self,
        proposed: &Plan,
        amendments: &Amendments,
        mut checks: Checks,
        (by, fresh): (Chooser, bool),
        listed: &str,
    ) -> Result<Word, Halt> {
        let plan = amendments.apply(proposed);
        let (before, after) = (proposed.all_checks(), plan.all_checks());
        for commands in [&mut checks.allowed, &mut checks.withheld] {
            commands.retain(|check| after.contains(check) || !before.contains(check));
        }
        let (tree, estimate) = (self.snapshot().await?, self.session.estimate(&plan).await);
        self.record(Record::PlanAnswered(PlanAnswer {
            approved: true,
            checks: checks.allowed,
            withheld: checks.withheld,
            plan: Some(plan.clone().into()),
            tree,
            estimate: Some(estimate),
        }))?;
        if by == Chooser::Default && self.session.setup.attended {
            let question = format!("Carry out the plan “{}”?", plan.goal);
            self.record(Record::Decision { question, answer: "yes".into(), by })?;
        }
        for decision in &plan.decisions {
            self.record(Record::Decision {
                question: decision.question.clone(),
                answer: decision.chosen().to_owned(),
                by,
            })?;
        }
        // As decisions, so that they outlive every summary.
        for task in amendments.dropped_tasks(proposed) {
            let question = format!("Task {}", task.describe());
            self.record(Record::Decision {
                question,
                answer: "dropped, so it is not to be done".into(),
                by,
            })?;
        }
        for (item, words) in &amendments.comments {
            self.record(Record::Decision {
                question: format!("On {}", plan.describe(item)),
                answer: words.clone(),
                by,
            })?;
        }
        if let (Mode::Plan, working) =
            self.session.policy(|policy| (policy.mode(), policy.working_mode()))
        {
            self.session.set_mode(working)?;
        }
        (self.verifier.plan_approved, self.starts_afresh, self.is_route_due) = (true, fresh, true);
        if plan.tasks.len() > 1 {
            self.enlist(plan.tasks.into_iter().map(|task| Member::new(Role::Task, task)))?;
            (self.mandate, self.starts_afresh) = (Some(Mandate::default()), false);
            let text =
                format!("Approved. Reins now runs each task in an agent of its own.{listed}");
            return Ok(Word { is_approved: true, has_remarks: true, text });
        }
        let text = match listed {
            "" => "Approved, with each decision as you recommended. You may change files: carry it out now.".to_owned(),
            _ => format!("Approved, on these terms, which are binding and outrank the plan:{listed}\nYou may change files: carry it out now."),
        };
        Ok(Word { is_approved: true, has_remarks: true, text })
    }
}
