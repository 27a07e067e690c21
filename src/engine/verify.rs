//! Decides whether the work is done. Only checks that Reins ran itself, on the files as they now
//! stand, make it `verified`; the model's words count for nothing here.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;

use super::agent::{Agent, Halt, cannot_start};
use super::approval::Consent;
use super::changes::Mark;
use super::{blocking, excerpt};
use crate::config;
use crate::policy::{Place, Verdict};
use crate::protocol::preview::sandbox_remarks;
use crate::protocol::{
    Activity, Answer, Chooser, CommandRun, Delta, Mode, Question, Record, Role, Status, Topic,
};
use crate::sandbox::Capture;
use crate::text;
use crate::tools::{self, Ending};
use crate::workspace::{Stamps, project};

/// How often a failure goes back to the agent.
pub const REPAIR_ROUNDS: u32 = 3;
const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What has happened in this turn that bears on its verdict.
#[derive(Default)]
pub struct Verifier {
    /// An edit or a command has started.
    pub acted: bool,
    pub is_tracking_due: bool,
    /// A job may be writing that nothing reports.
    pub has_unreported_job: bool,
    /// Files that an edit changed, including those outside the workspace.
    pub edited: HashSet<String>,
    pub plan_approved: bool,
    repairs: u32,
    /// How often a hook has sent the agent back.
    pub objections: u32,
}

pub enum Finding {
    Passed,
    Failed(Vec<CommandRun>),
    /// They passed, but these files changed while they ran.
    Unsettled(Vec<String>),
}

/// What has become of an objection to an agent's work.
pub enum Setback {
    /// The agent has been told, and goes on.
    SentBack,
    /// It has had all its rounds, and fails for this reason.
    Final(String),
}

impl Setback {
    pub fn verdict(self) -> Option<(Status, String)> {
        match self {
            Self::SentBack => None,
            Self::Final(reason) => Some((Status::Failed, reason)),
        }
    }
}

impl Finding {
    /// `withheld` says that there are other checks, which were not allowed to run.
    pub fn verdict(&self, checks: &[String], withheld: bool, changed: bool) -> (Status, String) {
        let reason = match self {
            Self::Failed(failures) => return (Status::Failed, did_not_pass(failures)),
            _ if withheld => "a check of the plan's was not allowed to run".to_owned(),
            Self::Unsettled(paths) => format!(
                "{} kept changing while the checks ran; what they write belongs in .gitignore",
                text::some_of(paths, 3)
            ),
            Self::Passed if !checks.is_empty() => {
                return (Status::Verified, format!("{} passed", names(checks)));
            }
            Self::Passed if changed => "no check is set; --check adds one".to_owned(),
            Self::Passed => "no files changed".to_owned(),
        };
        (Status::Unverified, reason)
    }
}

impl Agent {
    /// The verdict and its reason, or `None` if a failure has gone back to the agent.
    pub async fn verify(&mut self) -> Result<Option<(Status, String)>, Halt> {
        self.check_workspace()?;
        if let Some(setback) = self.before_stopping().await? {
            return Ok(setback.verdict());
        } else if self.role != Role::Main {
            return self.accept().await;
        } else if self.mode() == Mode::Plan {
            return Ok(Some((Status::Unverified, "checks do not run in plan mode".into())));
        }
        let changed = self.files_changed().await?;
        if changed && let Some(setback) = self.lint_in_place().await? {
            return Ok(setback.verdict());
        }
        let (checks, withheld) = self.checks_due(changed).await?;
        match self.examine(&checks).await? {
            Finding::Failed(failures) => self.send_back(&failures),
            _ if changed && self.review_in_place().await? => Ok(None),
            finding => Ok(Some(finding.verdict(&checks, withheld, changed))),
        }
    }

    async fn files_changed(&self) -> Result<bool, Halt> {
        let Some(baseline) = self.state(|state| state.baseline) else { return Ok(false) };
        let changes = self.changes_since(Some(Mark::After(baseline))).await?;
        Ok(changes.is_none_or(|changes| !changes.is_empty())
            || !self.verifier.edited.is_empty()
            || self.verifier.has_unreported_job)
    }

    /// The checks to run, and whether there are others that may not.
    pub async fn checks_due(&self, changed: bool) -> Result<(Vec<String>, bool), Halt> {
        let setup = &self.session.setup;
        // The journal's copy may have a secret masked.
        let mut checks = if setup.required_checks.is_empty() {
            self.session.state(|state| state.required_checks.clone())
        } else {
            setup.required_checks.clone()
        };
        let mut withheld = false;
        if changed || self.verifier.plan_approved {
            checks.extend(self.state(|state| state.plan_checks.clone()));
            let asked = self.state(|state| state.withheld_checks.clone());
            withheld = self.add_consented(asked, &mut checks).await?;
        }
        if changed {
            checks.extend(setup.configured_checks.iter().cloned());
            if checks.is_empty() && !self.session.state(|state| state.check_offered) {
                self.offer_usual_check().await?;
            }
            checks.extend(self.session.state(|state| state.accepted_check.clone()));
        }
        let mut seen = HashSet::new();
        checks.retain(|check| !check.trim().is_empty() && seen.insert(check.clone()));
        Ok((checks, withheld))
    }

    /// Adds those of `asked` that may run to `checks`. Returns whether any may not.
    pub async fn add_consented(
        &self,
        asked: Vec<String>,
        checks: &mut Vec<String>,
    ) -> Result<bool, Halt> {
        let mut withheld = false;
        for command in asked {
            let (_, consent) = self.consent_to_run(&command, None).await?;
            match consent {
                Consent::Given => checks.push(command),
                Consent::Amended(_) | Consent::Withheld(_) => withheld = true,
            }
        }
        Ok(withheld)
    }

    async fn offer_usual_check(&self) -> Result<(), Halt> {
        let setup = &self.session.setup;
        let Some(command) = project::usual_check(&setup.workspace) else { return Ok(()) };
        if !setup.attended {
            return Ok(self.notify(format!(
                "No check is set. To verify the work, add --check '{command}'."
            ))?);
        }
        let answer = self.ask(Question::Check { command: command.to_owned() }).await?;
        if answer == Answer::Nobody {
            // Only as a command of the agent's own could run it.
            if let (_, Verdict::Allow) = self.judge(command, false).await {
                let question = format!("Check the work with `{command}`?");
                self.record(Record::Decision {
                    question,
                    answer: "yes".into(),
                    by: Chooser::Default,
                })?;
                self.record(Record::CheckOffered { command: command.to_owned(), accepted: true })?;
            }
            return Ok(());
        }
        if answer == Answer::Always
            && let Err(problem) =
                config::save_project(&setup.home, &setup.workspace, Some(command), &[])
        {
            self.record(Record::Error(problem))?;
        }
        let accepted = matches!(answer, Answer::Yes | Answer::Always);
        Ok(self.record(Record::CheckOffered { command: command.to_owned(), accepted })?)
    }

    /// A pass counts only for the files that were checked. If some changed meanwhile (a formatter
    /// among the checks, the user's editor), the checks run once more.
    pub async fn examine(&mut self, checks: &[String]) -> Result<Finding, Halt> {
        if checks.is_empty() {
            return Ok(Finding::Passed);
        }
        self.set_activity(Activity::Checking);
        let mut unsettled = Vec::new();
        for _ in 0..2 {
            let before = self.unless_interrupted(self.mark()).await??;
            let others_edits = self.watch_others_edits();
            let jobs_ran = self.jobs.any_running().await;
            let failures = self.run_checks(checks).await?;
            self.check_workspace()?;
            let changes = self.changes_since(before).await?.unwrap_or_default();
            unsettled = self.site.tracker.not_by_products(changes, jobs_ran);
            if failures.is_empty() {
                unsettled.extend(self.unless_interrupted(others_edits).await?);
            }
            if !failures.is_empty() {
                return Ok(Finding::Failed(failures));
            } else if unsettled.is_empty() {
                return Ok(Finding::Passed);
            }
        }
        Ok(Finding::Unsettled(unsettled))
    }

    /// The files that others change from now until the future is awaited. Where snapshots are
    /// taken around the checks, those show them already.
    fn watch_others_edits(&self) -> impl Future<Output = Vec<String>> + use<> {
        let (session, start) = (self.session.clone(), SystemTime::now());
        let before = (self.site.is_users() && self.hears(Place::Sandbox)).then(|| {
            let session = session.clone();
            session.recorder.take_touched();
            tokio::task::spawn_blocking(move || Stamps::take(&session.site.workspace))
        });
        async move {
            let Some(Ok(before)) = OptionFuture::from(before).await else { return Vec::new() };
            blocking(move || {
                let (workspace, own) = (&session.site.workspace, session.recorder.take_touched());
                let now = Stamps::take(workspace);
                let others = before.changed(start, &now).filter(|path| !own.contains(path));
                others
                    .map(|path| workspace.name(&path))
                    .filter(|it| !project::is_output(it))
                    .collect()
            })
            .await
        }
    }

    /// Runs every check, and returns those that failed.
    async fn run_checks(&self, checks: &[String]) -> Result<Vec<CommandRun>, Halt> {
        let mut failures = Vec::new();
        for command in checks {
            let (run, _) = self.run_as_check(command).await?;
            self.record(Record::Check(run.clone()))?;
            if !run.ok {
                failures.push(run);
            }
        }
        Ok(failures)
    }

    /// For a command that the user has set or approved. Nothing of it is left running.
    pub async fn run_as_check(
        &self,
        command: &str,
    ) -> Result<(CommandRun, Arc<Mutex<Capture>>), Halt> {
        self.show(Delta::Started { command: command.to_owned(), check: true });
        let preview = |output| self.show(Delta::Output(output));
        let place = self.place_of_check(command).await?;
        let window = self.open_window(place).await?;
        let shell = self.shell(command, place).await;
        let run = tools::run_command(&shell, command, Some(CHECK_TIMEOUT), &self.cancel, preview);
        let mut finished = run.await.map_err(|error| cannot_start(command, &error))?;
        finished.process.stop().await;
        self.track_checks().await?;
        self.close_window(window, command, Vec::new()).await?;
        if finished.ending == Ending::Interrupted {
            return Err(Halt::Interrupted);
        }
        let capture = finished.process.output.clone();
        let mut output = blocking(move || excerpt::what_matters(&mut capture.lock())).await;
        output += &sandbox_remarks(finished.process.take_notes());
        output += &self.aftermath(command, place, &output, !finished.ok()).await?;
        let run = CommandRun {
            command: command.to_owned(),
            ok: finished.ok(),
            summary: finished.summary(),
            output,
        };
        Ok((run, finished.process.output.clone()))
    }

    /// Outside only where a rule lets it out without a question.
    pub async fn place_of_check(&self, command: &str) -> Result<Place, Halt> {
        self.review_controls().await?;
        Ok(match self.judge(command, false).await {
            (Place::Outside, Verdict::Ask(_) | Verdict::Deny(_)) => Place::Sandbox,
            (place, _) => place,
        })
    }

    fn send_back(&mut self, failures: &[CommandRun]) -> Result<Option<(Status, String)>, Halt> {
        // Someone who only asks a question about unfinished work has not asked for repairs.
        let at_work = self.verifier.acted || self.verifier.plan_approved;
        let required = self.session.state(|state| !state.required_checks.is_empty());
        let only_asked = self.session.setup.attended && !at_work && !required;
        if !only_asked && self.strike(&format!("sent back twice: {}", did_not_pass(failures)))? {
            self.verifier.repairs = 0;
        }
        if only_asked || self.verifier.repairs == REPAIR_ROUNDS {
            return Ok(Some((Status::Failed, did_not_pass(failures))));
        }
        self.verifier.repairs += 1;
        let text = format!(
            "The work is not done. Reins ran the checks, and these failed:\n{}\nFix the cause; do \
             not weaken the checks or the tests. This is round {} of {REPAIR_ROUNDS}.",
            account(failures),
            self.verifier.repairs
        );
        self.brief(Topic::FailedChecks, text)?;
        Ok(None)
    }
}

/// For a model.
pub fn account(failures: &[CommandRun]) -> String {
    let each =
        |run: &CommandRun| format!("\n$ {}  ({})\n{}\n", run.command, run.summary, run.output);
    failures.iter().map(each).collect()
}

pub fn did_not_pass(failures: &[CommandRun]) -> String {
    let commands: Vec<_> = failures.iter().map(|run| run.command.clone()).collect();
    format!("{} did not pass", names(&commands))
}

fn names(commands: &[String]) -> String {
    match commands {
        [only] => format!("`{}`", text::fit(only, 60)),
        several => text::count(several.len(), "check"),
    }
}
