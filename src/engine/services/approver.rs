//! How one agent gets the user's consent or answer, and what it is told when there is none.

use std::sync::Arc;

use super::command_approver::CommandApprover;
use super::log::AgentLog;
use super::permissions::Permissions;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::setup::Setup;
use crate::policy::PolicyDecision;
use crate::protocol::{Answer, CallResult, DecidedBy, Mode, Question, Record};
use crate::tools::AskUser;

const NOBODY: &str = "Refused: this needs the user's approval, and they are away. Go on with other work, and say what is left.";

#[derive(Clone)]
pub struct Approver {
    permissions: Arc<Permissions>,
    log: AgentLog,
    interrupt: Interrupt,
    is_read_only: bool,
}

pub enum Consent {
    Given,
    /// The user also allows calls like this one from now on.
    Always,
    /// The user allows their own version of an edit's draft.
    Amended(String),
    /// The call does not run, and gets this result.
    Withheld(CallResult),
}

impl Approver {
    pub fn new(
        permissions: Arc<Permissions>,
        log: AgentLog,
        interrupt: Interrupt,
        is_read_only: bool,
    ) -> Self {
        Self { permissions, log, interrupt, is_read_only }
    }

    pub(super) fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self { interrupt, ..self.clone() }
    }

    pub fn permissions(&self) -> &Arc<Permissions> {
        &self.permissions
    }

    pub fn setup(&self) -> &Arc<Setup> {
        self.permissions.setup()
    }

    pub fn log(&self) -> &AgentLog {
        &self.log
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The session's mode. An agent that only reads is always in plan mode.
    pub fn mode(&self) -> Mode {
        if self.is_read_only { Mode::Plan } else { self.permissions.mode() }
    }

    /// Holds a sub-agent that may write for as long as the session is in plan mode.
    pub async fn wait_for_working_mode(&self) -> Result<(), Halt> {
        while !self.log.id().is_main() && !self.is_read_only && self.mode() == Mode::Plan {
            self.log.set_waiting("held by plan mode");
            self.interrupt.race(self.permissions.mode_change()).await?;
        }
        self.interrupt.check()
    }

    pub fn for_command(&self, command: &str) -> CommandApprover {
        CommandApprover::new(&self.permissions, &self.log, command)
    }

    pub async fn ask(&self, question: Question) -> Result<Answer, Halt> {
        let asked = self.permissions.prompts().ask(self.log.id(), question);
        self.interrupt.race(asked).await?.ok_or(Halt::Interrupted)
    }

    /// The one flow of consent for edits, commands and MCP calls. The user is asked only if the
    /// policy's `verdict` says so. `question` gets the policy's concern.
    ///
    /// The mode can change while the question is open, so `judge_again` has the last word.
    pub async fn consent(
        &self,
        verdict: PolicyDecision,
        question: impl FnOnce(Option<String>) -> Question,
        judge_again: impl Future<Output = PolicyDecision>,
    ) -> Result<Consent, Halt> {
        let question = match verdict {
            PolicyDecision::Allow => return Ok(Consent::Given),
            PolicyDecision::Deny(why) => return Ok(Consent::Withheld(CallResult::refused(why))),
            PolicyDecision::Ask(concern) => question(concern),
        };
        let has_draft = matches!(question, Question::Edit { .. });
        let answer = self.ask(question).await?;
        Ok(match (judge_again.await, answer) {
            (PolicyDecision::Deny(why), _) => Consent::Withheld(CallResult::refused(why)),
            (_, Answer::Yes) => Consent::Given,
            (_, Answer::Always) => Consent::Always,
            (_, Answer::Text(draft)) if has_draft => Consent::Amended(draft),
            (_, other) => Consent::Withheld(rejected("call", &other)),
        })
    }

    /// Has the user choose an option or answer in their own words. The answer is empty if they are away
    /// and nothing is recommended. The inner error is what the model is told if they will not answer.
    pub async fn choose(
        &self,
        call: AskUser,
    ) -> Result<Result<(String, DecidedBy), CallResult>, Halt> {
        let AskUser { question, options, recommended, .. } = call;
        let recommended = recommended.filter(|_| !options.is_empty());
        if recommended.is_some_and(|index| index >= options.len()) {
            return Ok(Err(CallResult::failed(
                "recommended must be an index into options, from 0.",
            )));
        }
        let choice =
            Question::Choice { question: question.clone(), options: options.clone(), recommended };
        let option = |index: Option<usize>| options.get(index?).cloned();
        let given = match self.ask(choice).await? {
            Answer::Choose(index) => option(Some(index)),
            Answer::Yes | Answer::Always | Answer::Forever => option(recommended),
            Answer::Text(words) => Some(words).filter(|it| !it.trim().is_empty()),
            Answer::Nobody => None,
            no @ (Answer::No { .. } | Answer::Plan { .. }) => {
                return Ok(Err(rejected("question", &no)));
            }
        };
        let by = if given.is_some() { DecidedBy::User } else { DecidedBy::Default };
        let answer = given.or_else(|| option(recommended));
        let recorded = answer.clone().unwrap_or_else(|| "left to the agent".to_owned());
        self.log.record(Record::Decision { question, answer: recorded, by })?;
        Ok(Ok((answer.unwrap_or_default(), by)))
    }
}

/// What the model is told of an answer that is not a yes.
fn rejected(what: &str, answer: &Answer) -> CallResult {
    match answer {
        Answer::Nobody => CallResult::refused(NOBODY),
        Answer::No { reason } | Answer::Text(reason) if !reason.trim().is_empty() => {
            CallResult::rejected(reason, format!("The user rejected this {what}: {reason}"))
        }
        _ => CallResult::rejected(
            "",
            format!(
                "The user rejected this {what} and gave no reason. Stop and ask what they want."
            ),
        ),
    }
}
