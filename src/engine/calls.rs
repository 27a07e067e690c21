//! Runs the calls of one reply, in order, except that neighbours which only read run side by side.
//!
//! Every call gets exactly one result, and one with side effects is on disk before it starts.

use std::sync::Arc;

use futures_util::future::join_all;

use super::agent::{Agent, Halt};
use super::approval::{Consent, refusal};
use super::{blocking, repeats};
use crate::policy::{Action, Verdict};
use crate::protocol::{
    Activity, CallResult, Delta, Outcome, Problem, Question, Record, ToolCall, Topic,
};
use crate::tools::{self, Bash, Edit, Invocation};

const MOST_AT_ONCE: usize = 16;
const UNCHANGED: &str = "no change";
const ALREADY_SO: &str = "The file already has this content. Do not write it again. If the task is \
                          finished, tell the user so in plain words.";
const NOT_RUN: &str = "This call did not run.";
const AFTER_REJECTION: &str = "This call did not run, because the user rejected an earlier one.";
const UNKNOWN: &str = "Reins stopped while this call was running, so its outcome is unknown. It \
                       was not run again. Look at its effects before you repeat it.";

type Parsed = Result<Invocation, String>;

impl Agent {
    pub async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<(), Halt> {
        if calls.is_empty() {
            return Ok(());
        }
        self.set_activity(Activity::Working);
        self.files = self.session.files(&self.id);
        let parsed: Vec<Parsed> = calls.iter().map(tools::parse).collect();
        let paths =
            parsed.iter().flatten().flat_map(Invocation::paths).map(str::to_owned).collect();
        let repeats = self.run_in_order(calls, parsed).await;
        self.close_open_calls()?;
        if std::mem::take(&mut self.verifier.snapshot_due) {
            self.snapshot().await?;
        }
        let repeats = repeats?;
        if repeats >= repeats::STOP_AT {
            return Err(Halt::Limit(format!(
                "the agent made the same failing call {repeats} times"
            )));
        } else if repeats >= repeats::WARN_AT {
            let warning = format!(
                "The same call has failed {repeats} times. Try another way, or stop and explain."
            );
            self.brief(Topic::Correction, warning)?;
        }
        Ok(self.brief_on_folders(paths).await?)
    }

    /// Returns the highest number of times that one of these calls has now failed.
    async fn run_in_order(&mut self, calls: &[ToolCall], parsed: Vec<Parsed>) -> Result<u32, Halt> {
        let only_reads = |(_, parsed): &(_, Parsed)| matches!(parsed, Ok(Invocation::Look(_)));
        let mut pending = calls.iter().zip(parsed).peekable();
        let (mut repeats, mut rejected) = (0, false);
        while let Some(first) = pending.next() {
            self.check_interrupt()?;
            let mut batch = vec![first];
            while only_reads(&batch[0])
                && batch.len() < MOST_AT_ONCE
                && let Some(next) = pending.next_if(only_reads)
            {
                batch.push(next);
            }
            let (calls, parsed): (Vec<&ToolCall>, Vec<Parsed>) = batch.into_iter().unzip();
            let results = if rejected {
                vec![CallResult::new(Outcome::Cancelled, "not run", AFTER_REJECTION); calls.len()]
            } else {
                self.run_batch(calls[0], parsed).await?
            };
            for (call, result) in calls.into_iter().zip(results) {
                rejected |= result.outcome == Outcome::Rejected;
                if result.outcome == Outcome::Failed || result.summary == UNCHANGED {
                    repeats = repeats.max(self.repeats.failed(call));
                }
                self.conclude(&call.id, result)?;
            }
        }
        Ok(repeats)
    }

    /// A batch is one call, or several that only read.
    async fn run_batch(
        &mut self,
        first: &ToolCall,
        batch: Vec<Parsed>,
    ) -> Result<Vec<CallResult>, Halt> {
        let mut looks = Vec::new();
        for parsed in batch {
            let result = match parsed {
                Ok(Invocation::Look(look)) => {
                    let (files, cancel) = (self.files.clone(), self.cancel.clone());
                    looks.push(blocking(move || look.run(&files, &cancel)));
                    continue;
                }
                Ok(Invocation::Edit(edit)) => self.edit(first, edit).await?,
                Ok(Invocation::Bash(bash)) => self.bash(first, &bash).await?,
                Ok(Invocation::Job(job)) => self.session.jobs.job(&job).await,
                Ok(Invocation::AskUser(question)) => self.ask_user(question).await?,
                Ok(Invocation::ProposePlan(plan)) => self.propose_plan(first, *plan).await?,
                Err(mistake) => CallResult::new(Outcome::Failed, "invalid", mistake),
            };
            return Ok(vec![result]);
        }
        let results = self.unless_interrupted(join_all(looks)).await?;
        for (path, content) in results.iter().flat_map(|result| result.seen.clone()) {
            Arc::make_mut(&mut self.files.seen).entry(path).or_insert(content);
        }
        // A search that was interrupted returns early, with only part of what there is.
        self.check_interrupt().map(|()| results)
    }

    async fn edit(&mut self, call: &ToolCall, edit: Edit) -> Result<CallResult, Halt> {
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

    async fn bash(&mut self, call: &ToolCall, bash: &Bash) -> Result<CallResult, Halt> {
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
            self.repeats.something_changed();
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

    pub fn conclude(&self, call: &str, result: CallResult) -> Result<(), Problem> {
        self.record(Record::CallResult(CallResult { call: call.to_owned(), ..result }))
    }

    /// Gives a result to each call that an interrupt, a limit or a crash left without one.
    pub fn close_open_calls(&self) -> Result<(), Problem> {
        for (call, started) in self.state(|state| state.open_calls.clone()) {
            let result = match started {
                true => CallResult::new(Outcome::Unknown, "outcome unknown", UNKNOWN),
                false => CallResult::new(Outcome::Cancelled, "not run", NOT_RUN),
            };
            self.conclude(&call, result)?;
        }
        Ok(())
    }
}
