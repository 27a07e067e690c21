//! Runs the calls of one reply, in order, except that neighbours which only read, or which spawn
//! agents, run side by side.
//!
//! Every call gets exactly one result.

use std::sync::Arc;

use futures_util::future::join_all;

use super::agent::{Agent, Halt};
use super::side_effects::UNCHANGED;
use super::{blocking, repeats};
use crate::protocol::{Activity, CallResult, Outcome, Problem, Record, ToolCall, Topic};
use crate::sandbox::Pass;
use crate::tools::{self, Fetch, Invocation};

const MOST_AT_ONCE: usize = 16;
const NOT_RUN: &str = "This call did not run.";
const AFTER_REJECTION: &str = "This call did not run, because the user rejected an earlier one.";
const UNKNOWN: &str = "Reins stopped while this call was running, so its outcome is unknown. It \
                       was not run again. Look at its effects before you repeat it.";

/// What a reply says about the agent's progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Working,
    /// Its edits no longer change anything. Small models do that instead of stopping.
    Idling,
    Stopped,
}

/// How little the calls of one reply came to.
struct Futility {
    /// The highest number of times that one of them has now come to nothing.
    repeats: u32,
    /// All of them were edits with nothing left to change.
    idle: bool,
}

type Parsed = Result<Invocation, String>;

impl Agent {
    pub async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Step, Halt> {
        if calls.is_empty() {
            return Ok(Step::Stopped);
        }
        self.set_activity(Activity::Working);
        self.files = self.files_now();
        self.repeats.next_reply();
        let parsed: Vec<Parsed> =
            calls.iter().map(|call| tools::parse(call, &self.tools)).collect();
        let paths =
            parsed.iter().flatten().flat_map(Invocation::paths).map(str::to_owned).collect();
        let before = self.session.state(|state| state.last);
        let outcome = self.run_in_order(calls, parsed).await;
        self.close_open_calls()?;
        let changed = std::mem::take(&mut self.verifier.is_tracking_due)
            && (self.track().await?
                || self.site.is_users()
                    && self.session.state(|state| !state.history.after(before).is_empty()));
        let Futility { repeats, idle } = outcome?;
        if changed && repeats == 0 {
            self.repeats.something_changed();
        }
        if repeats >= repeats::STOP_AT && !self.escalate("it kept making the same failing call")? {
            return Err(Halt::Limit(format!(
                "the agent made the same call {repeats} times, to no effect"
            )));
        } else if repeats >= repeats::WARN_AT {
            let warning = format!(
                "The same call has come to nothing {repeats} times. Try another way, or stop and explain."
            );
            self.brief(Topic::Correction, warning)?;
        }
        self.brief_on_folders(paths).await?;
        Ok(if self.repeats.keeps_idling(idle) && self.verifier.acted {
            Step::Idling
        } else {
            Step::Working
        })
    }

    async fn run_in_order(
        &mut self,
        calls: &[ToolCall],
        parsed: Vec<Parsed>,
    ) -> Result<Futility, Halt> {
        let go_together =
            |(_, first): &(_, Parsed), (_, next): &(_, Parsed), count| match (first, next) {
                (Ok(Invocation::Look(_)), Ok(Invocation::Look(_))) => count < MOST_AT_ONCE,
                (Ok(Invocation::Spawn(_)), Ok(Invocation::Spawn(_))) => true,
                _ => false,
            };
        let mut pending = calls.iter().zip(parsed).peekable();
        let mut futility = Futility { repeats: 0, idle: true };
        let mut rejected = false;
        while let Some(first) = pending.next() {
            self.check_interrupt()?;
            let mut batch = vec![first];
            while let Some(next) = pending.next_if(|next| go_together(&batch[0], next, batch.len()))
            {
                batch.push(next);
            }
            let (calls, parsed): (Vec<&ToolCall>, Vec<Parsed>) = batch.into_iter().unzip();
            let results = if rejected {
                vec![CallResult::new(Outcome::Cancelled, "not run", AFTER_REJECTION); calls.len()]
            } else {
                self.run_hooked(&calls, parsed).await?
            };
            for (call, mut result) in calls.into_iter().zip(results) {
                let is_idle = result.summary == UNCHANGED;
                self.after_tool(call, &mut result).await;
                rejected |= result.outcome == Outcome::Rejected;
                futility.idle &= is_idle;
                if result.outcome == Outcome::Failed || is_idle {
                    futility.repeats = futility.repeats.max(self.repeats.failed(call));
                }
                self.conclude(&call.id, result)?;
            }
        }
        Ok(futility)
    }

    /// Runs those of a batch that no hook objects to.
    async fn run_hooked(
        &mut self,
        calls: &[&ToolCall],
        batch: Vec<Parsed>,
    ) -> Result<Vec<CallResult>, Halt> {
        let (mut objections, mut allowed, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for (&call, parsed) in calls.iter().zip(batch) {
            let objection = if parsed.is_ok() { self.before_tool(call).await? } else { None };
            if objection.is_none() {
                allowed.push(call);
                rest.push(parsed);
            }
            objections.push(objection);
        }
        let mut results = self.run_batch(&allowed, rest).await?.into_iter();
        Ok(objections
            .into_iter()
            .filter_map(|objection| objection.or_else(|| results.next()))
            .collect())
    }

    /// A batch is one call, or several that only read, or several that spawn agents.
    async fn run_batch(
        &mut self,
        calls: &[&ToolCall],
        batch: Vec<Parsed>,
    ) -> Result<Vec<CallResult>, Halt> {
        let (mut looks, mut spawns) = (Vec::new(), Vec::new());
        for (&call, parsed) in calls.iter().zip(batch) {
            let result = match parsed {
                Ok(Invocation::Look(look)) => {
                    let paths = look.path().into_iter().map(str::to_owned).collect();
                    self.offer_paths("read", paths, false).await?;
                    let (files, cancel) = (self.files.clone(), self.cancel.clone());
                    looks.push(blocking(move || look.run(&files, &cancel)));
                    continue;
                }
                Ok(Invocation::Spawn(spawn)) => {
                    spawns.push((call, spawn));
                    continue;
                }
                Ok(Invocation::RequestFiles(request)) => self.request_files(request).await?,
                Ok(Invocation::Note(note)) => self.note(note)?,
                Ok(Invocation::Edit(edit)) => self.edit(call, edit).await?,
                Ok(Invocation::Bash(bash)) => self.bash(call, &bash).await?,
                Ok(Invocation::Job(job)) => self.job(&job).await?,
                Ok(Invocation::AskUser(question)) => self.ask_user(question).await?,
                Ok(Invocation::ProposePlan(plan)) => self.propose_plan(call, *plan).await?,
                Ok(Invocation::Fetch(fetch)) => self.fetch(fetch).await?,
                Ok(Invocation::Manual(consult)) => self.consult_manual(consult.topic.as_deref()),
                Ok(Invocation::FindTools(find)) => self.find_tools(&find.query).await?,
                Ok(Invocation::Server(wanted)) => self.call_server(call, wanted).await?,
                Err(mistake) => CallResult::invalid(mistake),
            };
            return Ok(vec![result]);
        }
        if !spawns.is_empty() {
            return self.spawn(spawns).await;
        }
        let results = self.unless_interrupted(join_all(looks)).await?;
        for (path, content) in results.iter().flat_map(|result| result.seen.clone()) {
            Arc::make_mut(&mut self.files.seen).entry(path).or_insert(content);
        }
        // A search that was interrupted returns early, with only part of what there is.
        self.check_interrupt()?;
        Ok(results)
    }

    async fn fetch(&self, fetch: Fetch) -> Result<CallResult, Halt> {
        let pass = Pass::new(
            self.session.network.clone(),
            self.doorkeeper(&format!("fetch {}", fetch.url)),
        );
        let download = match self
            .unless_interrupted(fetch.download(&pass, &self.session.setup.rules.imported))
            .await?
        {
            Ok(download) => download,
            Err(failure) => return Ok(*failure),
        };
        let files = self.files.clone();
        let presented = self.unless_interrupted(blocking(move || fetch.present(&download, &files)));
        Ok(presented.await?.unwrap_or_else(CallResult::failed))
    }

    fn consult_manual(&self, topic: Option<&str>) -> CallResult {
        let manual = self.session.setup.manual;
        let text = topic
            .and_then(|topic| manual.look_up(topic))
            .unwrap_or_else(|| format!("The topics are:\n{}", manual.contents()));
        CallResult::done(crate::text::count(text.lines().count(), "line"), text)
    }

    pub fn conclude(&self, call: &str, result: CallResult) -> Result<(), Problem> {
        let output = self.fit_output(result.output);
        self.record(Record::CallResult(CallResult { call: call.to_owned(), output, ..result }))
    }

    /// Gives a result to each call that an interrupt, a limit or a crash left without one.
    pub fn close_open_calls(&self) -> Result<(), Problem> {
        for call in self.state(|state| state.open_calls.clone()) {
            let result = if call.has_started {
                CallResult::new(Outcome::Unknown, "outcome unknown", UNKNOWN)
            } else {
                CallResult::new(Outcome::Cancelled, "not run", NOT_RUN)
            };
            self.conclude(&call.id, result)?;
        }
        Ok(())
    }
}
