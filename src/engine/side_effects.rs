//! Edits and commands. Each passes the policy, has a snapshot before it, and is on disk before it
//! starts, so that a crash can never lead to running it twice.

use std::sync::Arc;

use super::agent::{Agent, Halt};
use super::approval::{Consent, refusal};
use super::blocking;
use crate::policy::{Action, Verdict};
use crate::protocol::{CallResult, Delta, Question, Record, ToolCall};
use crate::tools::{Bash, Edit};

/// The summary of an edit that had nothing left to change.
pub const UNCHANGED: &str = "no change";
const ALREADY_SO: &str = "Nothing changed: the file already has this content. Do not write it again. If the task is \
                          finished, tell the user so in plain words.";

impl Agent {
    pub async fn edit(&mut self, call: &ToolCall, edit: Edit) -> Result<CallResult, Halt> {
        if let Verdict::Deny(reason) = self.session.policy(|policy| policy.judge(Action::Edit)) {
            return Ok(refusal(reason));
        }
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
        let amendment = match self.seek_consent(Action::Edit, question).await? {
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
            self.verifier.edited.extend(result.diffs.iter().map(|diff| diff.stat.path.clone()));
            self.repeats.something_changed();
        }
        Ok(result)
    }

    pub async fn bash(&mut self, call: &ToolCall, bash: &Bash) -> Result<CallResult, Halt> {
        let question = || Question::Command { command: bash.command.clone() };
        if let Consent::Withheld(result) =
            self.seek_consent(Action::Command(&bash.command), question).await?
        {
            return Ok(result);
        }
        self.begin_side_effect(call).await?;
        let preview = |output| self.show(Delta::Output(output));
        let result = self.session.jobs.bash(bash, &self.session.shell, &self.cancel, preview).await;
        if result.ok() {
            self.repeats.ran(&bash.command);
        }
        Ok(result)
    }

    async fn begin_side_effect(&mut self, call: &ToolCall) -> Result<(), Halt> {
        if !self.verifier.acted {
            self.unless_interrupted(self.snapshot()).await??;
        }
        (self.verifier.acted, self.verifier.snapshot_due) = (true, true);
        self.record(Record::CallStarted { call: call.id.clone() })?;
        Ok(self.session.flush().await?)
    }
}
