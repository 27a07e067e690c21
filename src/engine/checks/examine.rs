//! The experiments that turn a pass into a proof: the work has to pass the tests as they were, and
//! the check has to run those tests still, and to fail if one of them does.

use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};

use super::can_fail;
use super::checked::{CheckRun, Checked};
use super::doubt::Doubt;
use super::old_tests::{self, OldTests};
use super::originals::Originals;
use super::run::has_effects;
use super::subject::Subject;
use super::trials::Trials;
use super::work::Work;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Trial};
use crate::text::{self, quote};
use crate::workspace::check_command;

/// What the experiments say of one check.
#[derive(Default)]
struct Finding {
    /// How the check ends without the work, if that was tried.
    before: Option<Trial>,
    doubt: Option<Doubt>,
    /// True if the check fails in a worktree, or skips more tests there, whatever the tests say.
    may_lack_files: bool,
}

/// `None` if the checks, which have all passed, establish the work.
pub async fn examine(
    exec: &Executor,
    trials: &Trials,
    checked: &mut Checked,
) -> Result<Option<Doubt>, Halt> {
    if checked.doubt.is_some() {
        return Ok(checked.doubt.clone());
    }
    let Some(work) = checked.work.clone().filter(|work| !work.is_empty()) else { return Ok(None) };
    exec.log().set_waiting("trying the checks themselves");
    let findings = match examine_with_enough_files(exec, trials, &work, checked).await {
        Err(Halt::Error(problem)) => {
            let reason = format!("the checks passed, but could not be tried: {}", problem.message);
            return Ok(Some(Doubt::inconclusive(reason)));
        }
        findings => findings?,
    };
    let mut doubts = Vec::new();
    for (check, Finding { before, doubt, .. }) in checked.runs.iter_mut().zip(findings) {
        check.before = before.filter(|_| work.reference == work.before);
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

/// Worktrees lack large ignored files at first, since most checks do not read them and copies are slow.
async fn examine_with_enough_files(
    exec: &Executor,
    trials: &Trials,
    work: &Arc<Work>,
    checked: &Checked,
) -> Result<Vec<Finding>, Halt> {
    let subject = |check| Subject { exec, trials, work, check, had_jobs: checked.had_jobs };
    let examine_all = || try_join_all(checked.runs.iter().map(subject).map(examine_one));
    let count_lacking = |all: &[Finding]| all.iter().filter(|it| it.may_lack_files).count();
    let first = examine_all().await?;
    // A task's own worktree lacks the same files.
    if count_lacking(&first) == 0 || !exec.dir().is_users() {
        return Ok(first);
    }
    let retry = |added: Vec<String>| async move {
        trials.forget_all().await;
        exec.log()
            .set_waiting(format!("trying the checks again, with {}", text::some_of(&added, 3)));
        examine_all().await
    };
    let has_helped = |second: &Vec<Finding>| count_lacking(second) != count_lacking(&first);
    let second = trials.worktrees.retry_with_large_seeds(retry, has_helped).await?;
    Ok(second.unwrap_or(first))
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

async fn examine_one(on: Subject<'_>) -> Result<Finding, Halt> {
    let Subject { exec, trials, work, check, .. } = on;
    if check_command::only_probes(on.command()) {
        return Ok(Finding::default());
    }
    let runs_tests = check.trial.report.counts.is_some() || work.may_run_tests(on.command());
    let has_effects = has_effects(exec, on.command()).await?;
    let originals =
        on.prepare(move |work, command| Originals::of(work, command, runs_tests || has_effects));
    let originals = Arc::new(originals.await?);
    if has_effects {
        let doubt = old_tests::without_experiments(&on, originals).await?;
        return Ok(Finding { doubt, ..Finding::default() });
    }
    let (before, old_tests, canary) = if runs_tests && work.has_tests() {
        let before = check.try_on(exec, trials, &work.reference, check.timeout()).await?;
        let as_they_were = old_tests::as_they_were(&on, &originals, before.as_ref());
        let (old_tests, canary) =
            try_join(as_they_were, can_fail::doubt(&on, before.as_ref())).await?;
        (before, old_tests, canary)
    } else {
        (None, old_tests::as_they_were(&on, &originals, None).await?, None)
    };
    let (doubt, may_lack_files) = match old_tests {
        OldTests::Fail(doubt) => (Some(doubt), false),
        OldTests::FailElsewhere(doubt) => (Some(doubt), true),
        OldTests::Pass(trial) => {
            let lost = old_tests::lost_tests(&on, &originals, &trial, before.as_ref()).await?;
            let skips_more = |it: &Trial| it.report.skipped > check.trial.report.skipped;
            (lost.or(canary), skips_more(&trial) || before.as_ref().is_some_and(skips_more))
        }
    };
    Ok(Finding { before, doubt, may_lack_files })
}
