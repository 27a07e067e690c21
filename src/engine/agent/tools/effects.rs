//! Edits and commands. Each passes the policy, and is in the journal on disk before it starts, so that
//! a crash can never lead to running it twice.

use super::typing;
use crate::engine::blocking::blocking;
use crate::engine::folder::commands::RunBash;
use crate::engine::folder::files::{Proposal, Propose, Save};
use crate::engine::folder::jobs::{JobNews, StopJobs, UseJob};
use crate::engine::halt::Halt;
use crate::engine::services::{Consent, Executor, grants, secure_work};
use crate::policy::{Location, Policy, PolicyDecision};
use crate::protocol::{
    Answer, CallOutcome, CallResult, Mode, Problem, Question, Record, SeenFiles, ToolCall, Topic,
};
use crate::sandbox::Sandbox;
use crate::tools::{self, Bash, Edit, JobCall};

pub struct SideEffects {
    exec: Executor,
    has_acted: bool,
    /// True if a call has started whose changes are not journaled yet.
    has_unrecorded: bool,
    /// True if changes were journaled, and [`Self::record_changes`] has yet to say so.
    has_recorded_early: bool,
    may_be_unlisted: bool,
}

pub enum Edited {
    Result(Box<CallResult>),
    /// The files already are as the edit would leave them. Holds the model's explanation.
    AlreadySo(String),
}

impl From<CallResult> for Edited {
    fn from(result: CallResult) -> Self {
        Self::Result(result.into())
    }
}

impl SideEffects {
    pub fn new(exec: Executor) -> Self {
        Self {
            exec,
            has_acted: false,
            has_unrecorded: false,
            has_recorded_early: false,
            may_be_unlisted: false,
        }
    }

    /// True if an edit or a command has started.
    pub fn has_acted(&self) -> bool {
        self.has_acted
    }

    /// True after an edit, which may be of an ignored file, or a job whose writes nothing reports.
    pub fn may_be_unlisted(&self) -> bool {
        self.may_be_unlisted
    }

    /// Puts the start of `call` on disk. Call this before anything that must not happen twice.
    pub async fn begin(&mut self, call: &ToolCall) -> Result<(), Problem> {
        self.exec.tracker().user_dir().check_exists()?;
        self.note_action();
        self.exec.log().record(Record::CallStarted { call: call.id.clone() })?;
        let (setup, flush) = (self.exec.setup().clone(), self.exec.log().session().flusher());
        blocking(move || {
            setup.home.reserve_disk_space();
            flush()
        })
        .await
    }

    /// Notes a call that may change files.
    pub fn note_action(&mut self) {
        if !self.exec.approver().is_read_only() {
            (self.has_acted, self.has_unrecorded) = (true, true);
        }
    }

    /// Journals what the calls since the last time have changed, and returns whether that is anything.
    pub async fn record_changes(&mut self) -> Result<bool, Problem> {
        let has_changed = std::mem::take(&mut self.has_unrecorded)
            && self.exec.tracker().record_changes().await?;
        Ok(std::mem::take(&mut self.has_recorded_early) || has_changed)
    }

    /// A node's files go with it. So a call's changes are journaled before its result, which tells of them.
    async fn secure_changes(&mut self, edited: Vec<String>) -> Result<(), Problem> {
        if self.exec.dir().node().is_some() && self.has_unrecorded {
            self.has_recorded_early |= secure_work(&self.exec, edited).await?;
        }
        Ok(())
    }

    pub fn judge_edit(&self) -> PolicyDecision {
        self.exec.approver().permissions().policy(|policy| policy.judge_edit())
    }

    pub async fn edit(
        &mut self,
        call: &ToolCall,
        edit: Edit,
        seen: &mut SeenFiles,
    ) -> Result<Edited, Halt> {
        if let PolicyDecision::Deny(reason) = self.judge_edit() {
            return Ok(CallResult::refused(reason).into());
        }
        let (approver, paths) = (self.exec.approver(), edit.paths().into_iter().map(str::to_owned));
        grants::offer_paths(approver, self.exec.tracker(), &call.name, paths.collect(), true)
            .await?;
        let proposal = self.exec.perform(Propose { edit, seen: seen.clone() });
        let (question, has_no_outside_changes) = match approver.interrupt().race(proposal).await?? {
            Proposal::Refused(refusal) => return Ok(Edited::Result(refusal)),
            Proposal::AlreadySo(why) => return Ok(Edited::AlreadySo(why)),
            Proposal::Ready { diffs, draft, has_no_outside_changes } => {
                (|_| Question::Edit { diffs, draft }, has_no_outside_changes)
            }
        };
        let verdict = self.judge_edit();
        let is_asked = matches!(verdict, PolicyDecision::Ask(_));
        let amended = match approver.consent(verdict, question, async { self.judge_edit() }).await?
        {
            Consent::Given => None,
            Consent::Always => {
                approver.permissions().policy(Policy::allow_edits);
                let prompts = approver.permissions().prompts();
                prompts.answer_all(|it| matches!(it.question, Question::Edit { .. }), &Answer::Yes);
                None
            }
            Consent::Amended(draft) => Some(draft),
            Consent::Withheld(result) => return Ok(result.into()),
        };
        self.begin(call).await?;
        let has_no_outside_changes = has_no_outside_changes && amended.is_none();
        let result = self.exec.perform(Save { amended, seen: seen.clone() }).await?;
        self.secure_changes(result.edited().collect()).await?;
        if result.ok() && has_no_outside_changes {
            seen.extend(&result.seen);
        }
        self.may_be_unlisted |= result.edited().next().is_some();
        if is_asked && result.ok() {
            self.record_approved(&result)?;
        }
        Ok(result.into())
    }

    /// Keeps an edit that the user has approved from counting as drift. A task with files of its own
    /// still has to ask for more, since the user was not told that another task may have a claim.
    fn record_approved(&self, result: &CallResult) -> Result<(), Problem> {
        let log = self.exec.log();
        let has_plan = log.session().main().state(|it| it.plan.open().is_some());
        if !has_plan || log.session().state(|it| !it.tasks.task(log.id()).files.is_empty()) {
            return Ok(());
        }
        let old_names = result.diffs.iter().filter_map(|diff| diff.stat.from.clone());
        let paths = result.edited().chain(old_names).collect();
        log.record(Record::FilesAllowed { paths, is_by_user: true })
    }

    pub async fn bash(&mut self, call: &ToolCall, bash: Bash) -> Result<CallResult, Halt> {
        let (exec, command) = (self.exec.clone(), &bash.command.clone());
        if let Some(mask) = exec.log().session().masks().added("", command) {
            return Ok(CallResult::refused(tools::masked(&mask)));
        }
        let consent = exec.consent_to_run(command, bash.reason_to_run_outside());
        let place = match exec.interrupt().race(consent).await?? {
            (_, Consent::Withheld(result)) => return Ok(result),
            (place, _) => place,
        };
        let sandbox = exec.dir().local().and_then(|folder| folder.sandbox());
        let _warm_up = sandbox.filter(|_| place == Location::Sandbox).map(Sandbox::warm_up);
        let baseline = exec.unreported().before_command(place).await?;
        self.begin(call).await?;
        let rights = exec.rights(place);
        let was_planning = rights.is_read_only;
        let mut result = exec.perform(RunBash { bash, rights }).await?;
        // Plan mode began meanwhile, and what this command left running could go on writing.
        if exec.approver().mode() == Mode::Plan && !was_planning {
            exec.perform(StopJobs).await?;
        }
        self.secure_changes(Vec::new()).await?;
        self.may_be_unlisted |= baseline.is_some() && exec.jobs().any_running().await;
        exec.unreported().after_command(baseline, command, Vec::new()).await?;
        let failed = result.outcome == CallOutcome::Failed;
        self.add_diagnosis(&mut result, command, place, failed).await?;
        Ok(result)
    }

    pub async fn job(&mut self, call: &ToolCall, job: JobCall) -> Result<CallResult, Halt> {
        let exec = self.exec.clone();
        let mut baseline = None;
        if let Some(input) = &job.input {
            let place = match typing::consent(&exec, job.id, input).await? {
                Ok(place) => place,
                Err(refusal) => return Ok(refusal),
            };
            baseline = exec.unreported().before_command(place).await?;
            self.begin(call).await?;
        }
        let (mut result, sandboxed) = exec.perform(UseJob(job)).await?;
        // On a node, what the job has written so far must be safe before the model hears of it.
        self.has_unrecorded |= exec.dir().node().is_some() && !exec.approver().is_read_only();
        self.secure_changes(Vec::new()).await?;
        exec.unreported().after_command(baseline, "", Vec::new()).await?;
        if let Some(job) = sandboxed {
            self.add_diagnosis(&mut result, &job.command, Location::Sandbox, job.failed).await?;
        }
        Ok(result)
    }

    /// Tells the model of the jobs that have ended since it last heard of them.
    pub async fn announce_ended_jobs(&self) -> Result<(), Problem> {
        let last_id = self.exec.log().state(|state| state.last_job);
        let news = self.exec.perform(JobNews { last_id }).await?;
        if news.is_empty() {
            return Ok(());
        } else if self.exec.dir().node().is_some() {
            secure_work(&self.exec, Vec::new()).await?;
        }
        self.exec.log().brief(Topic::Jobs, news)
    }

    /// The command has run, so its result stands even if the user interrupts a question about it.
    async fn add_diagnosis(
        &self,
        result: &mut CallResult,
        command: &str,
        place: Location,
        failed: bool,
    ) -> Result<(), Problem> {
        match self.exec.diagnose(command, place, &result.output, failed).await {
            Err(Halt::Error(problem)) => return Err(problem),
            remarks => result.output += &remarks.unwrap_or_default(),
        }
        Ok(())
    }
}
