//! Runs one agent's commands and checks: where each runs, whether it may, and what the model and the
//! user need to hear afterwards.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::approver::{Approver, Consent};
use super::grants;
use super::log::AgentLog;
use super::tracker::Tracker;
use super::unreported::UnreportedWrites;
use super::workdir::Workdir;
use crate::engine::folder::commands::{Diagnose, Exposure, Ran, RunToEnd};
use crate::engine::folder::files::{Found, Stat};
use crate::engine::folder::{Caller, Folder, Operation, Rights};
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::setup::Setup;
use crate::policy::{CommandRequest, Location, Policy, PolicyDecision};
use crate::protocol::preview::sandbox_remarks;
use crate::protocol::{CommandRun, Delta, Layer, Mode, Problem, Question};
use crate::sandbox::{Exit, Shell};
use crate::text;
use crate::tools::{CommandEnd, Jobs};

pub const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct Executor {
    approver: Approver,
    tracker: Tracker,
    /// The agent's background jobs on this machine.
    jobs: Arc<Jobs>,
    unreported: UnreportedWrites,
}

impl Executor {
    pub fn new(approver: Approver, tracker: Tracker, jobs: Arc<Jobs>) -> Self {
        let unreported = UnreportedWrites::new(approver.clone(), tracker.clone(), jobs.clone());
        Self { approver, tracker, jobs, unreported }
    }

    /// The same agent's executor for another folder.
    pub fn in_dir(&self, dir: Arc<Workdir>) -> Self {
        let tracker = Tracker::new(self.log().clone(), dir, self.tracker.user_dir().clone());
        Self::new(self.approver.clone(), tracker, self.jobs.clone())
    }

    /// The same executor, with another signal to stop it.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self::new(self.approver.with_interrupt(interrupt), self.tracker.clone(), self.jobs.clone())
    }

    pub fn approver(&self) -> &Approver {
        &self.approver
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    pub fn jobs(&self) -> &Arc<Jobs> {
        &self.jobs
    }

    pub fn unreported(&self) -> &UnreportedWrites {
        &self.unreported
    }

    pub fn setup(&self) -> &Arc<Setup> {
        self.approver.setup()
    }

    pub fn log(&self) -> &AgentLog {
        self.approver.log()
    }

    pub fn interrupt(&self) -> &Interrupt {
        self.approver.interrupt()
    }

    pub fn dir(&self) -> &Arc<Workdir> {
        self.tracker.dir()
    }

    /// The user's own folder, whichever this agent works in.
    pub fn users_folder(&self) -> &Arc<Folder> {
        self.tracker.user_dir().folder()
    }

    /// Carries `operation` out in the agent's folder, on whichever machine that is.
    pub async fn perform<O: Operation>(&self, operation: O) -> Result<O::Output, Problem> {
        let (log, is_remote) = (self.log().clone(), self.dir().node().is_some());
        // A node does not know the user's secrets, so it cannot mask them.
        let masked = move |output: String, log: &AgentLog| match is_remote {
            true => log.session().masks().current().text(&output),
            false => output,
        };
        let caller = Caller {
            agent: log.id().clone(),
            jobs: self.jobs.clone(),
            cancel: self.interrupt().token().clone(),
            approver: Box::new(self.approver.for_command(operation.command().unwrap_or_default())),
            preview: Box::new(move |output| log.stream(Delta::Output(masked(output, &log)))),
        };
        self.dir().perform_for(operation, caller).await
    }

    /// Where the session's policy would run the command, and whether it may.
    pub async fn judge(&self, command: &str, asks_to_leave: bool) -> (Location, PolicyDecision) {
        let policy = self.approver.permissions().policy(|policy| policy.clone());
        self.judge_by(policy, command, asks_to_leave).await
    }

    /// A command is denied if the folder cannot be looked at.
    pub async fn judge_by(
        &self,
        mut policy: Policy,
        command: &str,
        asks_to_leave: bool,
    ) -> (Location, PolicyDecision) {
        if self.approver.is_read_only() {
            policy.set_mode(Mode::Plan);
        }
        let judged = self.judge_with_facts(&policy, command, asks_to_leave).await;
        judged.unwrap_or_else(|problem| {
            (Location::Sandbox, PolicyDecision::Deny(format!("Not run: {}.", problem.message)))
        })
    }

    async fn judge_with_facts(
        &self,
        policy: &Policy,
        text: &str,
        asks_to_leave: bool,
    ) -> Result<(Location, PolicyDecision), Problem> {
        let dir = self.dir();
        let (mut planted, may_write_elsewhere) = dir.perform(Exposure).await?;
        // A worktree has copies of what was planted in the user's folder.
        if !dir.is_users() {
            planted.extend(self.tracker.user_dir().dir().perform(Exposure).await?.0);
        }
        let has_own_repository = dir.has_base_commit() && !may_write_elsewhere;
        // The policy is pure, so it judges again once the files that it asked about are known.
        let mut known = HashMap::from([(String::new(), false)]);
        loop {
            let unknown = Mutex::new(Vec::new());
            let is_file = |name: &str| {
                known.get(name).copied().unwrap_or_else(|| {
                    unknown.lock().push(name.to_owned());
                    false
                })
            };
            let request = CommandRequest {
                text,
                asks_to_leave,
                planted: &planted,
                has_own_repository,
                is_file: &is_file,
            };
            let (judged, unknown) = (policy.judge_command(request), unknown.lock().clone());
            if unknown.is_empty() {
                return Ok(judged);
            }
            let mut found = dir.perform(Stat(unknown.clone())).await?.into_iter();
            known.extend(
                unknown.into_iter().map(|name| (name, found.next() != Some(Found::Nothing))),
            );
        }
    }

    /// `reason` is the agent's, if it wants to run the command outside the sandbox.
    pub async fn consent_to_run(
        &self,
        command: &str,
        reason: Option<&str>,
    ) -> Result<(Location, Consent), Halt> {
        // A job may have written a hook since the last command.
        self.dir().report_tampering(self.log()).await?;
        let (place, verdict) = self.judge(command, reason.is_some()).await;
        let question = |concern| Question::Command {
            command: command.to_owned(),
            sandboxed: place == Location::Sandbox,
            reason: reason.filter(|_| place == Location::Outside).map(str::to_owned),
            concern,
        };
        let judge_again = async { self.judge(command, place == Location::Outside).await.1 };
        let consent = self.approver.consent(verdict, question, judge_again).await?;
        if let Consent::Always = consent {
            self.approver.permissions().policy(|policy| policy.allow_command(command, place));
        }
        Ok((place, consent))
    }

    /// What a command of this agent's gets at `place`, in the present mode.
    pub fn rights(&self, place: Location) -> Rights {
        let withheld = self.approver.permissions().withheld_variables();
        Rights { place, is_read_only: self.approver.mode() == Mode::Plan, withheld }
    }

    /// A shell in `folder`, for what is no [`Operation`] and so runs only on this machine.
    pub async fn shell(&self, folder: &Folder, command: &str, place: Location) -> Shell {
        folder.shell_with(self.rights(place), Box::new(self.approver.for_command(command))).await
    }

    /// The sandbox's remarks to add to a command's `output`. If the command `failed` for lack of a
    /// grant, the user is offered that grant.
    pub async fn diagnose(
        &self,
        command: &str,
        place: Location,
        output: &str,
        failed: bool,
    ) -> Result<String, Halt> {
        let planted = self.dir().report_tampering(self.log()).await?;
        let (output, rights) = (output.to_owned(), self.rights(place));
        let mut diagnosis = self
            .dir()
            .perform(Diagnose { command: command.to_owned(), output, failed, rights })
            .await?;
        diagnosis.remarks.splice(..0, self.dir().take_proxy_notes());
        // What a node's commands may use is for the runner's settings to say.
        if let Some(grant) =
            diagnosis.suggested_grant.filter(|_| failed && self.dir().node().is_none())
            && grants::offer(&self.approver, &self.tracker, &grant, command).await?
        {
            diagnosis.remarks = vec![format!(
                "It was refused {grant}, which the user has just allowed. Run the command again."
            )];
        }
        let planted = planted.filter(|_| place == Location::Sandbox);
        diagnosis.remarks.extend(planted.map(|notice| format!("The user was told: {notice}")));
        Ok(sandbox_remarks(diagnosis.remarks))
    }

    /// Runs a command that the user has set or approved, and leaves none of its processes running.
    /// Returns the run, with the part of the output that matters, and the whole output.
    pub async fn run_check(&self, command: &str) -> Result<(CommandRun, String), Halt> {
        self.log().stream(Delta::Started { command: command.to_owned(), check: true });
        let place = self.place_of_check(command).await?;
        let baseline = self.unreported.before_command(place).await?;
        let ran = self.run_to_end(command, place, CHECK_TIMEOUT, true).await?;
        self.tracker.record_checks_writes().await?;
        self.unreported.after_command(baseline, command, Vec::new()).await?;
        let (ok, Ran { ending, summary, mut excerpt, output }) = (ran.ok(), ran);
        if ending == CommandEnd::Interrupted {
            return Err(Halt::Interrupted);
        }
        excerpt += &self.diagnose(command, place, &excerpt, !ok).await?;
        // A shell exits with 126 or 127 if it cannot execute or find the program.
        let could_not_run =
            matches!(ending, CommandEnd::TimedOut | CommandEnd::Exited(Exit::Code(126 | 127)));
        Ok((
            CommandRun { command: command.to_owned(), ok, summary, output: excerpt, could_not_run },
            output,
        ))
    }

    pub(super) async fn run_to_end(
        &self,
        command: &str,
        place: Location,
        timeout: Duration,
        is_shown: bool,
    ) -> Result<Ran, Problem> {
        let run =
            RunToEnd { command: command.to_owned(), rights: self.rights(place), timeout, is_shown };
        self.perform(run).await?.map_err(|why| cannot_start(command, &why))
    }

    /// Whether a rule lets this check out of the sandbox. It may then touch what no worktree
    /// copies, so it is never run as an experiment.
    pub async fn has_effects(&self, command: &str) -> Result<bool, Halt> {
        Ok(self.dir().info().has_sandbox
            && self.place_of_check(command).await? != Location::Sandbox)
    }

    /// A check or a hook runs outside the sandbox only where a rule lets it out without a question.
    pub async fn place_of_check(&self, command: &str) -> Result<Location, Halt> {
        self.dir().report_tampering(self.log()).await?;
        Ok(match self.judge(command, false).await {
            (Location::Outside, PolicyDecision::Ask(_) | PolicyDecision::Deny(_)) => {
                Location::Sandbox
            }
            (place, _) => place,
        })
    }
}

pub fn cannot_start(command: &str, error: &impl std::fmt::Display) -> Problem {
    let message = format!("cannot start {}: {error}", text::quote(command));
    Problem::new(Layer::Command, message, "Check that the workspace still exists.")
}
