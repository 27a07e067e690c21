//! Edits and commands. Each passes the policy, and is on disk before it
//! starts, so that a crash can never lead to running it twice.

use std::sync::Arc;

use super::agent::{Agent, Halt};
use super::approval::Consent;
use super::blocking;
use crate::policy::{Place, Verdict};
use crate::protocol::{CallResult, Delta, Mode, Outcome, Problem, Question, Record, ToolCall};
use crate::sandbox::Sandbox;
use crate::tools::{self, Bash, Edit, Job};

/// The summary of an edit that had nothing left to change.
pub const UNCHANGED: &str = "no change";
const ALREADY_SO: &str = "Nothing changed: the file already has this content. Do not write it again. If the task is \
                          finished, tell the user so in plain words.";

impl Agent {
    pub async fn edit(&mut self, call: &ToolCall, edit: Edit) -> Result<CallResult, Halt> {
        if let Verdict::Deny(reason) = self.session.policy(|policy| policy.judge_edit()) {
            return Ok(CallResult::refused(reason));
        }
        self.offer_paths(&call.name, edit.paths().into_iter().map(str::to_owned).collect(), true)
            .await?;
        let files = self.files.clone();
        let proposal = match self.unless_interrupted(blocking(move || edit.propose(&files))).await?
        {
            Ok(proposal) => proposal,
            Err(refusal) => return Ok(*refusal.0),
        };
        if proposal.changes_nothing() {
            return Ok(CallResult::done(UNCHANGED, ALREADY_SO));
        }
        let question = || Question::Edit { diffs: proposal.diffs.clone(), draft: proposal.draft() };
        let amendment = match self.consent_to_edit(question).await? {
            Consent::Given => None,
            Consent::Amended(draft) => Some(draft),
            Consent::Withheld(result) => return Ok(result),
        };
        self.begin_side_effect(call).await?;
        let foreseen = proposal.is_foreseen() && amendment.is_none();
        let files = self.files.clone();
        let result = blocking(move || match amendment {
            None => proposal.save(&files),
            Some(draft) => {
                proposal.amended(&draft, &files).map_or_else(|r| *r.0, |p| p.save(&files))
            }
        });
        let result = result.await;
        if result.ok() && foreseen {
            Arc::make_mut(&mut self.files.seen).extend(result.seen.clone());
        }
        if result.ok() {
            self.verifier.edited.extend(result.edited());
            self.repeats.something_changed();
        }
        Ok(result)
    }

    pub async fn bash(&mut self, call: &ToolCall, bash: &Bash) -> Result<CallResult, Halt> {
        let command = &bash.command;
        if let Some(mask) = self.files.masks.added("", command) {
            return Ok(CallResult::refused(tools::masked(&mask)));
        }
        let (place, consent) =
            self.unless_interrupted(self.consent_to_run(command, bash.reason_to_leave())).await??;
        if let Consent::Withheld(result) = consent {
            return Ok(result);
        }
        let sandbox = self.site.sandbox.as_ref().filter(|_| place == Place::Sandbox);
        let _warm_up = sandbox.map(Sandbox::warm_up);
        let window = self.open_window(place).await?;
        self.begin_side_effect(call).await?;
        let shell = self.shell(command, place).await;
        let preview = |output| self.show(Delta::Output(output));
        let is_planning = || self.mode() == Mode::Plan;
        let began_planning = is_planning();
        let mut result = self.jobs.bash(bash, &shell, &self.cancel, preview).await;
        // Plan mode began meanwhile, and what this left running could go on writing.
        if is_planning() && !began_planning {
            self.jobs.stop_all().await;
        }
        self.verifier.has_unreported_job |= window.is_some() && self.jobs.any_running().await;
        self.close_window(window, command, Vec::new()).await?;
        let failed = result.outcome == Outcome::Failed;
        self.explain(&mut result, command, place, failed).await?;
        if result.ok() {
            self.repeats.ran(&bash.command);
        }
        Ok(result)
    }

    pub async fn job(&self, call: &Job) -> Result<CallResult, Halt> {
        let (mut result, confined) = self.jobs.job(call).await;
        if let Some(job) = confined {
            self.explain(&mut result, &job.command, Place::Sandbox, job.failed).await?;
        }
        Ok(result)
    }

    /// The command has run, so its result stands even if the user interrupts a question about it.
    async fn explain(
        &self,
        result: &mut CallResult,
        command: &str,
        place: Place,
        failed: bool,
    ) -> Result<(), Problem> {
        match self.aftermath(command, place, &result.output, failed).await {
            Err(Halt::Error(problem)) => return Err(problem),
            remarks => result.output += &remarks.unwrap_or_default(),
        }
        Ok(())
    }

    pub async fn begin_side_effect(&mut self, call: &ToolCall) -> Result<(), Halt> {
        self.check_workspace()?;
        if !self.role.only_reads() {
            self.verifier.acted = true;
            self.verifier.is_tracking_due = true;
        }
        self.record(Record::CallStarted { call: call.id.clone() })?;
        let session = self.session.clone();
        Ok(blocking(move || {
            session.setup.home.reserve_room();
            session.flusher()()
        })
        .await?)
    }
}
