//! Everything that the agent needs a person for, and what happens when there is none.

use super::agent::{Agent, Halt};
use crate::policy::{Policy, Verdict};
use crate::protocol::{
    Answer, Ask, CallResult, Chooser, Mode, Outcome, Problem, Question, Record, Topic,
};
use crate::tools::AskUser;

const PLAN_MODE_ON: &str = "Plan mode is on: files cannot be changed. Explore, and if the request \
                            needs changes, call propose_plan.";
const PLAN_MODE_OFF: &str = "Plan mode is off: you may change files.";

const NOBODY: &str = "Refused: this needs the user's approval, and they are away. Go on with other work, and say what is left.";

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
            return Ok(Consent::Withheld(CallResult::refused(reason)));
        }
        Ok(match answer {
            Answer::Yes => Consent::Given,
            Answer::Always => {
                self.session.policy(Policy::allow_edits);
                let is_edit = |other: &Ask| matches!(other.question, Question::Edit { .. });
                self.session.hub().answer_all(is_edit, &Answer::Yes);
                Consent::Given
            }
            Answer::Text(draft) => Consent::Amended(draft),
            other => Consent::Withheld(rejection("call", &other)),
        })
    }

    pub async fn ask_user(&self, call: AskUser) -> Result<CallResult, Halt> {
        let output = match self.choose(call).await? {
            Ok((answer, Chooser::User)) => format!("The user answered: {answer}"),
            Ok((answer, Chooser::Default)) => {
                format!("The user is away. Go on with your recommendation: {answer}")
            }
            Err(result) => return Ok(result),
        };
        Ok(CallResult::done("answered", output))
    }

    /// The answer and who gave it, or else what the model is told in its place.
    pub async fn choose(
        &self,
        call: AskUser,
    ) -> Result<Result<(String, Chooser), CallResult>, Halt> {
        let AskUser { question, options, recommended } = call;
        let Some(default) = options.get(recommended).cloned() else {
            return Ok(Err(CallResult::failed(
                "recommended must be an index into options, from 0.",
            )));
        };
        let choice =
            Question::Choice { question: question.clone(), options: options.clone(), recommended };
        let (answer, by) = match self.ask(choice).await? {
            Answer::Choose(index) => {
                (options.get(index).cloned().unwrap_or(default), Chooser::User)
            }
            Answer::Yes | Answer::Always | Answer::Forever => (default, Chooser::User),
            Answer::Text(words) => (words, Chooser::User),
            Answer::Nobody => (default, Chooser::Default),
            no @ (Answer::No { .. } | Answer::Plan { .. }) => {
                return Ok(Err(rejection("question", &no)));
            }
        };
        self.record(Record::Decision { question, answer: answer.clone(), by })?;
        Ok(Ok((answer, by)))
    }

    /// The mode is told in the conversation, so that the system prompt never changes.
    pub fn brief_on_mode(&self) -> Result<(), Problem> {
        let on = self.session.policy(|policy| policy.mode()) == Mode::Plan;
        if !self.id.is_main() || on == self.state(|state| state.told_plan_mode) {
            return Ok(());
        }
        self.brief(Topic::PlanMode { on }, if on { PLAN_MODE_ON } else { PLAN_MODE_OFF })
    }
}

pub fn rejection(what: &str, answer: &Answer) -> CallResult {
    let output = match answer {
        Answer::Nobody => return CallResult::refused(NOBODY),
        Answer::No { reason } | Answer::Text(reason) if !reason.trim().is_empty() => {
            format!("The user rejected this {what}: {reason}")
        }
        _ => format!(
            "The user rejected this {what} and gave no reason. Stop and ask what they want."
        ),
    };
    CallResult::new(Outcome::Rejected, "rejected", output)
}
