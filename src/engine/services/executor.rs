//! Runs one agent's commands and checks: where each runs, whether it may, and what the model and the
//! user need to hear afterwards.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::approver::{Approver, Consent};
use super::log::AgentLog;
use super::tracker::Tracker;
use super::unreported::UnreportedWrites;
use super::workdir::Workdir;
use super::{excerpt, grants};
use crate::engine::blocking::blocking;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::setup::Setup;
use crate::policy::{CommandRequest, Location, Policy, PolicyDecision};
use crate::protocol::preview::sandbox_remarks;
use crate::protocol::{CommandRun, Delta, Layer, Mode, Problem, Question};
use crate::sandbox::{Capture, DiagnosisInput, Exit, Isolation, Shell};
use crate::text;
use crate::tools::{self, CommandEnd, Jobs};

pub const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct Executor {
    approver: Approver,
    tracker: Tracker,
    /// The agent's background jobs.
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

    /// Where the session's policy would run the command, and whether it may.
    pub async fn judge(&self, command: &str, asks_to_leave: bool) -> (Location, PolicyDecision) {
        let policy = self.approver.permissions().policy(|policy| policy.clone());
        self.judge_by(policy, command, asks_to_leave).await
    }

    pub async fn judge_by(
        &self,
        mut policy: Policy,
        command: &str,
        asks_to_leave: bool,
    ) -> (Location, PolicyDecision) {
        if self.approver.is_read_only() {
            policy.set_mode(Mode::Plan);
        }
        let (tracker, command) = (self.tracker.clone(), command.to_owned());
        blocking(move || {
            let (dir, workspace) = (tracker.dir(), tracker.dir().workspace());
            let mut planted = workspace.untrusted_controls();
            // A worktree has copies of what was planted in the user's folder.
            if !dir.is_users() {
                planted.extend(tracker.user_dir().workspace().untrusted_controls());
            }
            let may_write_elsewhere =
                || workspace.boundary().grants().iter().any(|it| it.writable && it.path.is_dir());
            policy.judge_command(CommandRequest {
                text: &command,
                asks_to_leave,
                planted: &planted,
                has_own_repository: dir.has_base_commit() && !may_write_elsewhere(),
                is_file: &|name: &str| !name.is_empty() && workspace.root().join(name).exists(),
            })
        })
        .await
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

    pub async fn shell(&self, command: &str, place: Location) -> Shell {
        let withheld = self.approver.permissions().withheld_variables();
        self.dir().shell(match (self.dir().sandbox().cloned(), place) {
            (Some(sandbox), Location::Sandbox) => {
                let is_read_only = self.approver.mode() == Mode::Plan;
                Isolation::confined(sandbox, is_read_only, self.approver.for_command(command))
            }
            (Some(sandbox), _) => Isolation::Unconfined {
                withheld,
                path: blocking(move || sandbox.trusted_path()).await,
            },
            (None, _) => Isolation::Unconfined { withheld, path: None },
        })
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
        let Some(sandbox) = self.dir().sandbox().cloned() else { return Ok(String::new()) };
        if place != Location::Sandbox {
            sandbox.refresh_caches();
            return Ok(String::new());
        }
        let read_only = self.approver.mode() == Mode::Plan;
        let (script, output) = (command.to_owned(), output.to_owned());
        let mut diagnosis = blocking(move || {
            sandbox.diagnose(DiagnosisInput {
                command: &script,
                output: &output,
                failed,
                read_only,
            })
        })
        .await;
        if let Some(grant) = diagnosis.suggested_grant.filter(|_| failed)
            && grants::offer(&self.approver, &self.tracker, &grant, command).await?
        {
            diagnosis.remarks = vec![format!(
                "It was refused {grant}, which the user has just allowed. Run the command again."
            )];
        }
        diagnosis.remarks.extend(planted.map(|notice| format!("The user was told: {notice}")));
        Ok(sandbox_remarks(diagnosis.remarks))
    }

    /// Runs a command that the user has set or approved, and leaves none of its processes running.
    /// Returns the run, with the part of the output that matters, and the whole output.
    pub async fn run_check(
        &self,
        command: &str,
    ) -> Result<(CommandRun, Arc<Mutex<Capture>>), Halt> {
        self.log().stream(Delta::Started { command: command.to_owned(), check: true });
        let place = self.place_of_check(command).await?;
        let baseline = self.unreported.before_command(place).await?;
        let shell = self.shell(command, place).await;
        let preview = |output| self.log().stream(Delta::Output(output));
        let run = tools::run_command(
            &shell,
            command,
            Some(CHECK_TIMEOUT),
            self.interrupt().token(),
            preview,
        );
        let mut finished = run.await.map_err(|error| cannot_start(command, &error))?;
        finished.process.stop().await;
        self.tracker.record_checks_writes().await?;
        self.unreported.after_command(baseline, command, Vec::new()).await?;
        if finished.ending == CommandEnd::Interrupted {
            return Err(Halt::Interrupted);
        }
        let capture = finished.process.output.clone();
        let mut output = blocking(move || excerpt::what_matters(&mut capture.lock())).await;
        output += &sandbox_remarks(finished.process.take_notes());
        output += &self.diagnose(command, place, &output, !finished.ok()).await?;
        let run = CommandRun {
            command: command.to_owned(),
            ok: finished.ok(),
            summary: finished.summary(),
            output,
            // A shell exits with 126 or 127 if it cannot execute or find the program.
            could_not_run: matches!(
                finished.ending,
                CommandEnd::TimedOut | CommandEnd::Exited(Exit::Code(126 | 127))
            ),
        };
        Ok((run, finished.process.output.clone()))
    }

    /// All that a command has printed, as plain text in which this folder's path is `.`.
    pub async fn whole_output(&self, capture: Arc<Mutex<Capture>>) -> String {
        let workspace = self.dir().workspace().clone();
        blocking(move || {
            let roots = [workspace.root(), workspace.sandbox_root()];
            let output = capture.lock().whole();
            roots.iter().fold(output, |text, root| text.replace(&*root.to_string_lossy(), "."))
        })
        .await
    }

    /// Whether a rule lets this check out of the sandbox. It may then touch what no worktree
    /// copies, so it is never run as an experiment.
    pub async fn has_effects(&self, command: &str) -> Result<bool, Halt> {
        Ok(self.dir().sandbox().is_some()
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

pub fn cannot_start(command: &str, error: &std::io::Error) -> Problem {
    let message = format!("cannot start {}: {error}", text::quote(command));
    Problem::new(Layer::Command, message, "Check that the workspace still exists.")
}
