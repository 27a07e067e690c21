//! What came of running the checks on the real files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::doubt::Doubt;
use super::failures;
use super::trials::{Trials, Variant};
use super::work::Work;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{CHECK_TIMEOUT, Executor, Trial};
use crate::protocol::{CheckEvidence, CommandRun, Record};
use crate::test_report::TestReport;

/// A fresh worktree has to build first, so an experiment gets this much and ten times the check's own time.
const MIN_EXPERIMENT_TIMEOUT: Duration = Duration::from_secs(120);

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
    pub(super) early: JoinSet<()>,
}

pub struct CheckRun {
    pub run: CommandRun,
    /// How the check ends without the work, once that has been tried.
    pub(super) before: Option<Trial>,
    pub(super) trial: Trial,
    pub(super) elapsed: Duration,
}

impl Checked {
    pub fn has_passed(&self) -> bool {
        self.runs.iter().all(|check| check.run.ok)
    }

    /// True if agents are known to have changed files.
    pub fn has_work(&self) -> bool {
        self.work.as_ref().is_some_and(|work| !work.is_empty())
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
    pub(super) async fn new(exec: &Executor, command: &str) -> Result<Self, Halt> {
        let began = Instant::now();
        let (run, output) = exec.run_check(command).await?;
        exec.log().record(Record::Check(run.clone()))?;
        let elapsed = began.elapsed();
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
    pub(super) async fn try_on(
        &self,
        exec: &Executor,
        trials: &Trials,
        variant: &Variant,
        timeout: Duration,
    ) -> Result<Option<Trial>, Halt> {
        let trial = trials.run(exec, variant, &self.run.command, CHECK_TIMEOUT);
        tokio::time::timeout(timeout, trial).await.ok().transpose()
    }
}
