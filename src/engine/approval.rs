//! Everything that the agent needs a person for, and what happens when there is none.

use super::agent::{Agent, Halt};
use crate::plan::Plan;
use crate::policy::{Policy, Verdict};
use crate::protocol::{
    Answer, CallResult, Chooser, Mode, Outcome, Problem, Question, Record, ToolCall, Topic,
};
use crate::text;
use crate::tools::AskUser;

const PLAN_MODE_ON: &str = "Plan mode is on: files cannot be changed. Explore, and if the request \
                            needs changes, call propose_plan.";
const PLAN_MODE_OFF: &str = "Plan mode is off: you may change files.";

pub enum Consent {
    Given,
    /// Given, for the user's own version of the draft.
    Amended(String),
    Withheld(CallResult),
}

impl Agent {
    pub async fn ask(&self, question: Question) -> Result<Answer, Halt> {
        self.unless_interrupted(self.session.ask(&self.id, question))
            .await?
            .ok_or(Halt::Interrupted)
    }

    pub async fn consent_to_edit(
        &self,
        question: impl FnOnce() -> Question,
    ) -> Result<Consent, Halt> {
        let judge = || self.session.policy(|policy| policy.judge_edit());
        let answer =
            if let Verdict::Ask(_) = judge() { self.ask(question()).await? } else { Answer::Yes };
        // The mode may have changed while the question was open.
        if let Verdict::Deny(reason) = judge() {
            return Ok(Consent::Withheld(refusal(&reason)));
        }
        Ok(match answer {
            Answer::Yes => Consent::Given,
            Answer::Always => {
                self.session.policy(Policy::allow_edits);
                Consent::Given
            }
            Answer::Text(draft) => Consent::Amended(draft),
            other => Consent::Withheld(rejection("call", &other)),
        })
    }

    pub async fn ask_user(&self, call: AskUser) -> Result<CallResult, Halt> {
        let AskUser { question, options, recommended } = call;
        let Some(default) = options.get(recommended).cloned() else {
            return Ok(CallResult::failed("recommended must be an index into options, from 0."));
        };
        let (answer, by) = if self.session.setup.attended {
            let choice = Question::Choice {
                question: question.clone(),
                options: options.clone(),
                recommended,
            };
            match self.ask(choice).await? {
                Answer::Choose(index) => {
                    (options.get(index).cloned().unwrap_or(default), Chooser::User)
                }
                Answer::Yes | Answer::Always | Answer::Forever => (default, Chooser::User),
                Answer::Text(words) => (words, Chooser::User),
                no @ Answer::No { .. } => return Ok(rejection("question", &no)),
            }
        } else {
            (default, Chooser::Default)
        };
        let output = match by {
            Chooser::User => format!("The user answered: {answer}"),
            Chooser::Default => {
                format!("The user is away. Go on with your recommendation: {answer}")
            }
        };
        self.record(Record::Decision { question, answer, by })?;
        Ok(CallResult::done("answered", output))
    }

    pub async fn propose_plan(&mut self, call: &ToolCall, plan: Plan) -> Result<CallResult, Halt> {
        let faults = plan.faults();
        if !faults.is_empty() {
            return Ok(CallResult::failed(format!("Correct the plan: {}.", faults.join("; "))));
        }
        let attended = self.session.setup.attended;
        if !attended && self.session.policy(|policy| policy.mode()) == Mode::Plan {
            self.record(Record::Plan { plan, warnings: Vec::new() })?;
            let shown = "The plan was shown to the user, who has not approved it yet.";
            self.conclude(&call.id, CallResult::done("shown", shown))?;
            return Err(Halt::Planned);
        }
        let mut checks = plan.all_checks();
        // Only a person may drop a check, or the model would replace one that fails.
        if !attended {
            self.state(|state| {
                checks.extend(state.plan_checks.iter().chain(&state.withheld_checks).cloned())
            });
        }
        // A check is a command that the model wrote. A person's approval of the plan covers it,
        // unless there is more to say about it than that it will run.
        let (mut allowed, mut withheld, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for check in checks {
            let why = match self.judge(&check, false).await.1 {
                Verdict::Allow | Verdict::Ask(None) => {
                    allowed.push(check);
                    continue;
                }
                Verdict::Ask(Some(concern)) => format!("needs an approval of its own: {concern}."),
                Verdict::Deny(reason) => {
                    format!("will not run, unless it is given with --check. {reason}")
                }
            };
            warnings.push(format!("The check `{}` {why}", text::fit(&check, 60)));
            withheld.push(check);
        }
        let checks = allowed;
        self.record(Record::Plan { plan: plan.clone(), warnings })?;

        let answer = if attended { self.ask(Question::Plan).await? } else { Answer::Yes };
        if !matches!(answer, Answer::Yes | Answer::Always) {
            let (checks, withheld) = Default::default();
            self.record(Record::PlanAnswered { approved: false, checks, withheld })?;
            return Ok(rejection("plan", &answer));
        }
        self.record(Record::PlanAnswered { approved: true, checks, withheld })?;
        self.verifier.plan_approved = true;
        self.adopt(plan, if attended { Chooser::User } else { Chooser::Default })?;
        Ok(CallResult::done(
            "approved",
            "Approved, with each decision as you recommended. You may change files: carry it out now.",
        ))
    }

    fn adopt(&self, plan: Plan, by: Chooser) -> Result<(), Problem> {
        for mut decision in plan.decisions {
            let answer = decision.options.swap_remove(decision.recommended);
            self.record(Record::Decision { question: decision.question, answer, by })?;
        }
        match self.session.policy(|policy| (policy.mode(), policy.working_mode())) {
            (Mode::Plan, working) => self.session.set_mode(working),
            (Mode::Ask | Mode::Auto, _) => Ok(()),
        }
    }

    /// The mode is told in the conversation, so that the system prompt never changes.
    pub fn brief_on_mode(&self) -> Result<(), Problem> {
        let on = self.session.policy(|policy| policy.mode()) == Mode::Plan;
        if on == self.state(|state| state.told_plan_mode) {
            return Ok(());
        }
        self.brief(Topic::PlanMode { on }, if on { PLAN_MODE_ON } else { PLAN_MODE_OFF })
    }
}

pub fn refusal(reason: &str) -> CallResult {
    CallResult::new(Outcome::Failed, "refused", reason)
}

pub fn rejection(what: &str, answer: &Answer) -> CallResult {
    let output = match answer {
        Answer::No { reason } | Answer::Text(reason) if !reason.trim().is_empty() => {
            format!("The user rejected this {what}: {reason}")
        }
        _ => format!(
            "The user rejected this {what} and gave no reason. Stop and ask what they want."
        ),
    };
    CallResult::new(Outcome::Rejected, "rejected", output)
}
