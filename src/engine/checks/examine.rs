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
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Trial};
use crate::text::quote;
use crate::workspace::check_command;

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
    let had_jobs = checked.had_jobs;
    let examinations = checked
        .runs
        .iter()
        .map(|check| examine_one(Subject { exec, trials, work: &work, check, had_jobs }));
    let outcomes = match try_join_all(examinations).await {
        Err(Halt::Error(problem)) => {
            let reason = format!("the checks passed, but could not be tried: {}", problem.message);
            return Ok(Some(Doubt::inconclusive(reason)));
        }
        outcomes => outcomes?,
    };
    let mut doubts = Vec::new();
    for (check, (before, doubt)) in checked.runs.iter_mut().zip(outcomes) {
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

/// Also returns how the check ends without the work, if that was tried.
async fn examine_one(on: Subject<'_>) -> Result<(Option<Trial>, Option<Doubt>), Halt> {
    let Subject { exec, trials, work, check, .. } = on;
    if check_command::only_probes(on.command()) {
        return Ok((None, None));
    }
    let runs_tests = check.trial.report.counts.is_some() || work.may_run_tests(on.command());
    let has_effects = has_effects(exec, on.command()).await?;
    let originals =
        on.prepare(move |work, command| Originals::of(work, command, runs_tests || has_effects));
    let originals = Arc::new(originals.await?);
    if has_effects {
        return Ok((None, old_tests::without_experiments(&on, originals).await?));
    } else if !runs_tests || !work.has_tests() {
        return Ok(match old_tests::as_they_were(&on, &originals, None).await? {
            OldTests::Pass(_) => (None, None),
            OldTests::Fail(doubt) => (None, Some(doubt)),
        });
    }
    let before = check.try_on(exec, trials, &work.reference, check.timeout()).await?;
    let as_they_were = old_tests::as_they_were(&on, &originals, before.as_ref());
    let doubt = match try_join(as_they_were, can_fail::doubt(&on, before.as_ref())).await? {
        (OldTests::Fail(doubt), _) => Some(doubt),
        (OldTests::Pass(trial), canary) => {
            old_tests::lost_tests(&on, &originals, &trial, before.as_ref()).await?.or(canary)
        }
    };
    Ok((before, doubt))
}
