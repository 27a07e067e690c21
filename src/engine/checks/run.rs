//! Runs checks on the real files. A result counts only for the files that were checked.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::OptionFuture;
use tokio::task::JoinSet;

use super::canary::may_hold_tests;
use super::doubt::{Doubt, quote};
use super::failures::{self, FailureLog, Files};
use super::trials::Trials;
use super::work::Work;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{CHECK_TIMEOUT, Executor, Trial};
use crate::policy::Location;
use crate::protocol::{Activity, CheckEvidence, CommandRun, Record};
use crate::test_report::TestReport;
use crate::workspace::{Stamps, check_command, project};

/// A fresh worktree has to build first, so an experiment gets this much and ten times the check's own time.
const MIN_EXPERIMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// A run whose outcome is only news for the user gets less, since the agent is waiting to hear of its failure.
const MIN_NEWS_TIMEOUT: Duration = Duration::from_secs(10);
const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "::1"];

/// Runs the checks of one job, as often as the job needs.
pub struct CheckRunner {
    exec: Executor,
    trials: Arc<Trials>,
    failures: FailureLog,
    /// The checks of which the user has heard that they failed before.
    told: Vec<String>,
}

#[derive(Default)]
pub struct Checked {
    pub runs: Vec<CheckRun>,
    /// The files that changed while the checks ran, even the second time.
    pub unsettled: Vec<String>,
    /// Why a pass does not count, if that is known without an experiment.
    pub doubt: Option<Doubt>,
    /// True if each failed check has failed on the same files already.
    pub is_repeat: bool,
    /// `None` if no check needs an experiment, or the work cannot be told.
    pub(super) work: Option<Arc<Work>>,
    pub(super) had_jobs: bool,
    /// Runs on the files before the work, which were started beside the real ones.
    early: JoinSet<()>,
}

pub struct CheckRun {
    pub run: CommandRun,
    /// How the check ends without the work, once that has been tried.
    pub(super) before: Option<Trial>,
    pub(super) trial: Trial,
    elapsed: Duration,
}

impl CheckRunner {
    pub fn new(exec: &Executor, trials: &Arc<Trials>) -> Self {
        let (exec, trials) = (exec.clone(), trials.clone());
        Self { exec, trials, failures: FailureLog::default(), told: Vec::new() }
    }

    /// If files change meanwhile, by a formatter among the checks or by the user's editor, the checks
    /// run once more.
    pub async fn run(&mut self, commands: &[String]) -> Result<Checked, Halt> {
        if commands.is_empty() {
            return Ok(Checked::default());
        }
        self.exec.log().set_activity(Activity::Checking);
        let mut checked = self.run_once(commands).await?;
        if checked.has_passed() && !checked.unsettled.is_empty() {
            checked = self.run_once(commands).await?;
        }
        if checked.has_passed() && self.failures.is_empty() {
            return Ok(checked);
        }
        let Some(files) = Files::now(&self.exec).await? else { return Ok(checked) };
        let known = self.failures.failed_on(&self.exec, &files).await;
        let (passed, failed): (Vec<_>, Vec<_>) =
            checked.runs.iter().map(|it| &it.run).partition(|it| it.ok);
        checked.is_repeat = failed.iter().all(|run| known.contains(&run.command));
        if let Some(run) = passed.iter().find(|run| known.contains(&run.command)) {
            checked.doubt = Some(Doubt::flaky(&run.command));
        }
        failed.iter().for_each(|run| self.failures.add(&files, &run.command));
        Ok(checked)
    }

    /// Tries each failed check without the work, and tells the user of those that fail alike there.
    /// A check that only looks at files is left out if it `is_goal`, since it is meant to fail before.
    pub async fn compare_failures(
        &mut self,
        checked: &mut Checked,
        is_goal: impl Fn(&str) -> bool,
    ) -> Result<(), Halt> {
        let is_only_failure = checked.failures().count() == 1;
        for check in checked.runs.iter_mut().filter(|it| !it.run.ok && !it.trial.has_timed_out) {
            let command = check.run.command.clone();
            if check_command::only_probes(&command) && is_goal(&command)
                || has_effects(&self.exec, &command).await?
            {
                continue;
            } else if checked.work.is_none() {
                checked.work = Work::load(&self.exec).await?.map(Arc::new);
            }
            let Some(work) = &checked.work else { return Ok(()) };
            let timeout = if is_goal(&command) {
                MIN_NEWS_TIMEOUT + 3 * check.elapsed
            } else {
                check.timeout()
            };
            check.before = match check.try_before(&self.exec, &self.trials, work, timeout).await {
                // Without a worktree, the failure counts as the work's.
                Err(Halt::Error(_)) => None,
                outcome => outcome?,
            };
            let is_in_verdict = is_only_failure && !is_goal(&command);
            if check.failed_alike_before() && !is_in_verdict && !self.told.contains(&command) {
                self.exec.log().notify(format!(
                    "{} failed in the same way before the work.",
                    quote(&command)
                ))?;
                self.told.push(command);
            }
        }
        Ok(())
    }

    async fn run_once(&self, commands: &[String]) -> Result<Checked, Halt> {
        let (exec, tracker, mut checked) = (&self.exec, self.exec.tracker(), Checked::default());
        if !commands.iter().all(|command| check_command::only_probes(command)) {
            checked.work = exec.interrupt().race(Work::load(exec)).await??.map(Arc::new);
            checked.doubt = checked.work.is_none().then(unknown_work);
            self.prepare(commands, &mut checked).await?;
        }
        let before = exec.interrupt().race(tracker.mark()).await??;
        let others_edits = watch_others_edits(exec);
        checked.had_jobs = exec.jobs().any_running().await;
        for command in commands {
            checked.runs.push(CheckRun::new(exec, command).await?);
        }
        tracker.user_dir().check_exists()?;
        match tracker.changes_since(before).await? {
            Some(changes) => {
                checked.unsettled = exec.dir().by_products().sift(changes, checked.had_jobs)
            }
            None => checked.doubt = Some(unknown_work()),
        }
        if checked.has_passed() {
            checked.unsettled.extend(exec.interrupt().race(others_edits).await?);
        }
        Ok(checked)
    }

    /// Starts the runs without the work where they cannot disturb the real ones, and stops jobs that could.
    async fn prepare(&self, commands: &[String], checked: &mut Checked) -> Result<(), Halt> {
        let (exec, Some(work)) = (&self.exec, &checked.work) else { return Ok(()) };
        let is_useful = Trials::can_overlap(exec)
            && work.before != work.now
            && work.files.keys().any(|it| may_hold_tests(it));
        for command in commands.iter().filter(|it| is_useful && check_command::is_test_runner(it)) {
            if !has_effects(exec, command).await? {
                let (exec, trials, work, command) =
                    (exec.clone(), self.trials.clone(), work.clone(), command.clone());
                checked.early.spawn(async move {
                    // An error comes again when the outcome is asked for.
                    let _ = trials.run(&exec, &work.before, &command, CHECK_TIMEOUT).await;
                });
            }
        }
        // Without a network of its own, a worktree cannot show whether a job's server has answered.
        if exec.dir().sandbox().is_none_or(|it| !it.can_mount()) && exec.jobs().any_running().await
        {
            let (work, commands) = (work.clone(), commands.to_vec());
            if blocking(move || may_call_a_server(&work, &commands)).await {
                exec.jobs().stop_all().await;
                exec.log()
                    .notify("The background jobs were stopped, so that none can answer a check.")?;
            }
        }
        Ok(())
    }
}

impl Checked {
    pub fn has_passed(&self) -> bool {
        self.runs.iter().all(|check| check.run.ok)
    }

    /// True if agents are known to have changed files.
    pub fn has_work(&self) -> bool {
        self.work.as_ref().is_some_and(|work| !work.is_empty)
    }

    pub fn failures(&self) -> impl Iterator<Item = &CheckRun> {
        self.runs.iter().filter(|check| !check.run.ok)
    }

    pub fn evidence(&self) -> Vec<CheckEvidence> {
        let passed = |trial: &Trial| trial.report.counts.map(|counts| counts.passed);
        let evidence = |check: &CheckRun| CheckEvidence {
            command: check.run.command.clone(),
            ok: check.run.ok,
            passed: passed(&check.trial),
            passed_before: check.before.as_ref().and_then(passed),
            failed_before: check.before.as_ref().is_some_and(|before| !before.ok),
        };
        self.runs.iter().map(evidence).collect()
    }

    /// Whether the check's command, scripts or output have one of these words.
    pub async fn mentions(&self, check: &CheckRun, words: Vec<String>) -> bool {
        let (work, command, output) =
            (self.work.clone(), check.run.command.clone(), check.run.output.clone());
        blocking(move || {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            words.iter().any(|word| output.contains(word))
                || work.is_none_or(|work| work.check_mentions(&command, &words))
        })
        .await
    }
}

impl CheckRun {
    async fn new(exec: &Executor, command: &str) -> Result<Self, Halt> {
        let began = Instant::now();
        let (run, capture) = exec.run_check(command).await?;
        exec.log().record(Record::Check(run.clone()))?;
        let (elapsed, output) = (began.elapsed(), exec.whole_output(capture).await);
        let (report, output) = blocking(move || (TestReport::parse(&output), output)).await;
        let trial = Trial { ok: run.ok, has_timed_out: elapsed >= CHECK_TIMEOUT, output, report };
        Ok(Self { run, before: None, trial, elapsed })
    }

    pub(super) fn timeout(&self) -> Duration {
        (MIN_EXPERIMENT_TIMEOUT + 10 * self.elapsed).min(CHECK_TIMEOUT)
    }

    pub fn failed_alike_before(&self) -> bool {
        !self.run.ok && self.before.as_ref().is_some_and(|it| failures::is_same(&self.trial, it))
    }

    /// `None` if it takes too long, as when the work has fixed a hang.
    pub(super) async fn try_before(
        &self,
        exec: &Executor,
        trials: &Trials,
        work: &Work,
        timeout: Duration,
    ) -> Result<Option<Trial>, Halt> {
        if work.before == work.now && !self.run.ok {
            return Ok(Some(self.trial.clone()));
        }
        let trial = trials.run(exec, &work.before, &self.run.command, CHECK_TIMEOUT);
        tokio::time::timeout(timeout, trial).await.ok().transpose()
    }
}

fn unknown_work() -> Doubt {
    Doubt::inconclusive(
        "the checks passed, but Reins could not record which files they passed on".into(),
    )
}

/// Whether the check may change something outside the files, so that it must not run as an experiment.
pub(super) async fn has_effects(exec: &Executor, command: &str) -> Result<bool, Halt> {
    let session = exec.log().session();
    let mut tasks: Vec<_> =
        session.state(|it| it.tasks.plan_tasks()).into_iter().map(|it| it.task).collect();
    tasks.extend(session.main().state(|state| state.plan.lone_task()));
    tasks.push(session.state(|state| state.tasks.task(exec.log().id())));
    let uses_resource = tasks
        .iter()
        .any(|it| !it.resources.is_empty() && it.checks.iter().any(|check| check == command));
    Ok(uses_resource || exec.has_effects(command).await?)
}

/// Blocks.
fn may_call_a_server(work: &Work, commands: &[String]) -> bool {
    let tests = work.files.iter().filter(|(path, _)| project::is_test_path(path));
    let mut texts = tests.filter_map(|(_, node)| work.text(Some(node)));
    commands.iter().any(|command| work.check_mentions(command, &LOOPBACK))
        || texts.any(|text| LOOPBACK.iter().any(|host| text.contains(host)))
}

/// The files that others change from now until the future is awaited. Where snapshots are taken
/// around the checks, those show such edits already, and this gives none.
fn watch_others_edits(exec: &Executor) -> impl Future<Output = Vec<String>> + use<> {
    let (user_dir, start) = (exec.tracker().user_dir().clone(), SystemTime::now());
    let before =
        (exec.dir().is_users() && exec.unreported().are_reported(Location::Sandbox)).then(|| {
            let user_dir = user_dir.clone();
            user_dir.recorder().take_touched();
            tokio::task::spawn_blocking(move || Stamps::take(user_dir.workspace()))
        });
    async move {
        let Some(Ok(before)) = OptionFuture::from(before).await else { return Vec::new() };
        blocking(move || {
            let (workspace, own) = (user_dir.workspace(), user_dir.recorder().take_touched());
            let now = Stamps::take(workspace);
            let others = before.changed(start, &now).filter(|path| !own.contains(path));
            others.map(|path| workspace.name(&path)).filter(|it| !project::is_output(it)).collect()
        })
        .await
    }
}
