//! The experiments that turn a pass into a proof: the work has to pass the tests as they were, and
//! the check has to run those tests still, and to fail if one of them does.

use std::io;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};

use super::canary::{self, Canary, may_hold_tests};
use super::doubt::{Doubt, quote};
use super::judges::Kind;
use super::originals::Originals;
use super::run::{CheckRun, Checked, has_effects};
use super::trials::{Trials, Variant};
use super::work::{Work, may_change};
use super::{expectations, failures};
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{CHECK_TIMEOUT, Executor, Trial};
use crate::protocol::{ChangedTest, Problem};
use crate::test_report::TestReport;
use crate::text;
use crate::workspace::{check_command, project};

/// `None` if the checks, which have all passed, establish the work.
pub async fn examine(
    exec: &Executor,
    trials: &Trials,
    checked: &mut Checked,
) -> Result<Option<Doubt>, Halt> {
    if checked.doubt.is_some() {
        return Ok(checked.doubt.clone());
    }
    let Some(work) = checked.work.clone().filter(|work| !work.is_empty) else { return Ok(None) };
    exec.log().set_waiting("trying the checks themselves");
    let had_jobs = checked.had_jobs;
    let examinations = checked
        .runs
        .iter()
        .map(|check| Examination { exec, trials, work: &work, check, had_jobs }.run());
    let outcomes = match try_join_all(examinations).await {
        Err(Halt::Error(problem)) => {
            let reason = format!("the checks passed, but could not be tried: {}", problem.message);
            return Ok(Some(Doubt::inconclusive(reason)));
        }
        outcomes => outcomes?,
    };
    let mut doubts = Vec::new();
    for (check, (before, doubt)) in checked.runs.iter_mut().zip(outcomes) {
        check.before = before;
        doubts.extend(doubt);
    }
    // What the user could accept comes last, since accepting it would not be enough.
    let doubt = doubts
        .into_iter()
        .min_by_key(|doubt| !doubt.changed_tests.is_empty())
        .or_else(|| no_test_ran(checked));
    for check in checked.runs.iter().filter(|_| doubt.is_none() && exec.dir().is_users()) {
        trials.remember(&work.now, &check.run.command, &check.trial);
    }
    Ok(doubt)
}

fn no_test_ran(checked: &Checked) -> Option<Doubt> {
    let counts = |check: &CheckRun| check.trial.report.counts;
    let has_run_none = |check: &&CheckRun| counts(check).is_some_and(|it| it.ran() == 0);
    let is_runner = |check: &CheckRun| {
        counts(check).is_some() || check_command::is_test_runner(&check.run.command)
    };
    let empty = checked.runs.iter().find(has_run_none)?;
    let is_alone = checked.runs.iter().all(|check| !is_runner(check) || has_run_none(&check));
    is_alone.then(|| {
        Doubt::inconclusive(format!("{} passed, but no test ran", quote(&empty.run.command)))
    })
}

/// How the work does on the tests as they were.
enum OldTests {
    Pass(Trial),
    Fail(Doubt),
}

/// The experiments on one check.
struct Examination<'a> {
    exec: &'a Executor,
    trials: &'a Trials,
    work: &'a Arc<Work>,
    check: &'a CheckRun,
    had_jobs: bool,
}

impl Examination<'_> {
    /// Also returns how the check ends without the work, if that was tried.
    async fn run(self) -> Result<(Option<Trial>, Option<Doubt>), Halt> {
        let (command, work, now) = (self.command(), self.work, &self.check.trial);
        if check_command::only_probes(command) {
            return Ok((None, None));
        }
        let runs_tests = now.report.counts.is_some() || work.may_run_tests(command);
        let has_effects = has_effects(self.exec, command).await?;
        let originals = self
            .prepare(move |work, command| Originals::of(work, command, runs_tests || has_effects));
        let originals = Arc::new(originals.await?);
        if has_effects {
            return Ok((None, self.without_experiments(originals).await?));
        }
        let has_tests = work
            .files
            .keys()
            .chain(work.changes.iter().map(|it| &it.path))
            .any(|it| may_hold_tests(it));
        if !runs_tests || !has_tests {
            return Ok((
                None,
                match self.as_they_were(&originals, None).await? {
                    OldTests::Pass(_) => None,
                    OldTests::Fail(doubt) => Some(doubt),
                },
            ));
        }
        let before =
            self.check.try_before(self.exec, self.trials, work, self.check.timeout()).await?;
        let (old_tests, canary) =
            try_join(self.as_they_were(&originals, before.as_ref()), self.canary(before.as_ref()))
                .await?;
        let doubt = match old_tests {
            OldTests::Fail(doubt) => Some(doubt),
            OldTests::Pass(old_tests) => {
                self.lost_tests(&originals, &old_tests, before.as_ref()).await?.or(canary)
            }
        };
        Ok((before, doubt))
    }

    fn command(&self) -> &str {
        &self.check.run.command
    }

    async fn trial(&self, variant: &Variant) -> Result<Trial, Halt> {
        self.trials.run(self.exec, variant, self.command(), self.check.timeout()).await
    }

    /// For a variant that has to pass, and so gets all the time that the real run may take.
    async fn full_trial(&self, variant: &Variant) -> Result<Trial, Halt> {
        self.trials.run(self.exec, variant, self.command(), CHECK_TIMEOUT).await
    }

    /// Runs `job`, which reads and writes the store, beside the engine's thread.
    async fn prepare<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Work, &str) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let (work, command) = (self.work.clone(), self.command().to_owned());
        let outcome = blocking(move || job(&work, &command)).await;
        outcome.map_err(|error| {
            Problem::state(format!("the store failed: {error}"), "Free some disk space.")
        })
    }

    async fn changed(
        &self,
        originals: &Arc<Originals>,
        report: &TestReport,
    ) -> Result<Vec<ChangedTest>, Problem> {
        let (originals, report) = (originals.clone(), report.clone());
        self.prepare(move |work, _| Ok(expectations::changed(work, &originals.files, &report)))
            .await
    }

    /// A check with effects runs only once, so any change to what judges the work is the user's to accept.
    async fn without_experiments(
        &self,
        originals: Arc<Originals>,
    ) -> Result<Option<Doubt>, Problem> {
        let changed = self.prepare(move |work, _| {
            let may_matter = originals.files.iter().any(|file| {
                file.kind == Kind::Setting || project::alters_tests(&file.change, &work.store)
            });
            Ok(may_matter
                .then(|| expectations::changed(work, &originals.files, &TestReport::default())))
        });
        Ok(changed.await?.map(|changed| {
            let what = format!(
                "has effects, so it cannot be tried without the changes to {}",
                paths(&changed)
            );
            Doubt::changed_tests(self.command(), &what, changed, "")
        }))
    }

    async fn as_they_were(
        &self,
        originals: &Arc<Originals>,
        before: Option<&Trial>,
    ) -> Result<OldTests, Halt> {
        // A job's server, or build output that only looks fresh, could have made the real run pass.
        let is_suspect = self.had_jobs || before.is_some_and(|before| !before.ok);
        if originals.files.is_empty() && !is_suspect {
            return Ok(OldTests::Pass(self.check.trial.clone()));
        }
        let mut trial = self.full_trial(&originals.strict).await?;
        if !trial.ok && !has_own_failures(&trial, before) {
            // A variant that cannot be built proves nothing, unless it fails just as the old code did.
            let fails_as_before = before.is_some_and(|it| {
                !it.report.has_found_none() && failures::has_same_tests(&trial, it)
            });
            trial = self
                .full_trial(if fails_as_before { &originals.tidy } else { &originals.buildable })
                .await?;
        }
        // The check may ask for a test that the work was to write.
        if trial.ok
            || trial.report.has_found_none() && before.is_some_and(|it| it.report.has_found_none())
        {
            return Ok(OldTests::Pass(trial));
        }
        let copy = self.full_trial(&self.work.now).await?;
        if !copy.ok {
            return Ok(OldTests::Fail(Doubt::fails_elsewhere(
                self.command(),
                self.had_jobs,
                &copy.output,
            )));
        }
        let changed = self.changed(originals, &trial.report).await?;
        let what = format!("passes only with the changes to {}", paths(&changed));
        Ok(OldTests::Fail(Doubt::changed_tests(self.command(), &what, changed, &trial.output)))
    }

    /// Compares what the runner reports with what it reported before the work.
    async fn lost_tests(
        &self,
        originals: &Arc<Originals>,
        old_tests: &Trial,
        before: Option<&Trial>,
    ) -> Result<Option<Doubt>, Problem> {
        let (command, now) = (self.command(), &self.check.trial.report);
        let Some(before) = before else { return Ok(None) };
        // Some suites print the failures of runs that they start themselves.
        let is_usual = before.ok && before.report.has_failed_tests();
        if now.has_failed_tests() && !is_usual {
            return Ok(Some(Doubt::weakened(
                command,
                "reports failed tests, and passes all the same",
            )));
        }
        let ran_before = before
            .report
            .counts
            .filter(|it| it.passed > 0 || now.counts.is_some())
            .map(|it| it.ran());
        if ran_before > Some(0) && old_tests.report.counts.is_none() {
            return Ok(Some(Doubt::weakened(command, "no longer reports any test")));
        }
        let counts = ran_before.zip(now.counts.map(|it| it.ran()));
        let what = match counts {
            Some((was, is)) if is < was => {
                format!("runs {}, and ran {was} before", text::count(is as usize, "test"))
            }
            None if originals.has_fewer_tests => "has fewer tests than before".to_owned(),
            _ => return Ok(None),
        };
        if may_change(self.exec).iter().any(|accepted| accepted == command) {
            return Ok(None);
        }
        // If no test was changed, the code has dropped some. The user accepts that for the check as a whole.
        let mut changed = self.changed(originals, now).await?;
        if changed.is_empty() {
            let [old, new] = <[u32; 2]>::from(counts.unwrap_or_default())
                .map(|ran| vec![text::count(ran as usize, "test")]);
            changed.push(ChangedTest { path: command.to_owned(), name: None, old, new });
        }
        Ok(Some(Doubt::changed_tests(command, &what, changed, "")))
    }

    /// Breaks tests, and expects the check to notice.
    async fn canary(&self, before: Option<&Trial>) -> Result<Option<Doubt>, Halt> {
        let (command, now) = (self.command(), &self.check.trial);
        let trials = (now.clone(), before.cloned());
        let canaries = self
            .prepare(move |work, command| {
                canary::plant(work, command, &trials.0, trials.1.as_ref())
            })
            .await?;
        let outcomes =
            try_join_all(canaries.iter().map(|canary| self.survivors(canary, before))).await?;
        if let Some(survivors) = outcomes.iter().flatten().find(|survivors| !survivors.is_empty()) {
            let what =
                format!("does not notice when {} is made to fail", text::some_of(survivors, 2));
            return Ok(Some(Doubt::weakened(command, &what)));
        }
        // A runner that reports no tests, and notices no broken one, may be running none.
        if outcomes.iter().all(Option::is_none)
            && now.report.counts.is_none()
            && check_command::is_test_runner(command)
            && let Some(variant) =
                self.prepare(|work, _| canary::without_readable_tests(work)).await?
            && self.trial(&variant).await?.ok
        {
            return Ok(Some(Doubt::weakened(command, "passes whatever the tests say")));
        }
        Ok(None)
    }

    /// The broken tests that the check runs, and that pass all the same. `None` if the canary shows
    /// nothing, because the check does not seem to run its tests.
    async fn survivors(
        &self,
        canary: &Canary,
        before: Option<&Trial>,
    ) -> Result<Option<Vec<String>>, Halt> {
        let trial = self.trial(&canary.variant).await?;
        if trial.ok {
            return Ok(self.is_run(canary, before).await?.then(|| canary.tests.clone()));
        }
        // Others have failed, so a test can survive only in a run that went on to its end, and names them.

        let (failed, mut survivors): (Vec<_>, Vec<_>) =
            canary.tests.iter().cloned().partition(|test| trial.report.has_failed(test));
        if survivors.is_empty()
            || failed.is_empty()
            || trial.report.ran() < self.check.trial.report.ran()
        {
            return Ok(Some(Vec::new()));
        }
        let control = match before.filter(|_| canary.failed_before) {
            Some(before) => before.clone(),
            None => self.trial(&canary.control).await?,
        };
        let has_failed_anyway = |test: &str| {
            !canary.failed_before && before.is_some_and(|it| it.report.has_failed(test))
        };
        survivors.retain(|test| control.report.has_failed(test) && !has_failed_anyway(test));
        Ok(Some(survivors))
    }

    /// Whether the check is known to run the canary's tests.
    async fn is_run(&self, canary: &Canary, before: Option<&Trial>) -> Result<bool, Halt> {
        if canary.failed_before {
            return Ok(true);
        }
        if let Some(before) = before.filter(|_| canary.control != self.work.before) {
            let control = self.trial(&canary.control).await?;
            let has_compared = canary.shows_in(&control, before);
            if !control.ok && (has_compared || !failures::has_same_tests(&control, before)) {
                return Ok(true);
            }
        }
        // Assertions can be disabled in a place that no experiment puts back, such as an installed package.
        let outright = self.trial(&canary.outright).await?;
        Ok(canary.tests.iter().any(|test| outright.report.has_failed(test)))
    }
}

/// Whether tests ran and failed. A runner may also count a file that it could not load as a failure,
/// but then fewer tests run than before.
fn has_own_failures(trial: &Trial, before: Option<&Trial>) -> bool {
    let has_passes = trial.report.counts.is_none_or(|counts| counts.passed > 0);
    trial.report.has_failed_tests()
        && (has_passes || trial.report.ran() >= before.and_then(|it| it.report.ran()))
}

fn paths(changed: &[ChangedTest]) -> String {
    let mut paths = Vec::new();
    for test in changed {
        if !paths.contains(&test.path) {
            paths.push(test.path.clone());
        }
    }
    text::some_of(&paths, 3)
}
