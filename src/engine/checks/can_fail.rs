//! Can the check still fail? Breaks tests, and expects the check to notice.

use futures_util::future::try_join_all;

use super::canary::{self, Canary};
use super::doubt::Doubt;
use super::failures;
use super::subject::Subject;
use crate::engine::halt::Halt;
use crate::engine::services::Trial;
use crate::text;
use crate::workspace::check_command;

pub async fn doubt(on: &Subject<'_>, before: Option<&Trial>) -> Result<Option<Doubt>, Halt> {
    let (command, now) = (on.command(), &on.check.trial);
    let trials = (now.clone(), before.cloned());
    let canaries = on
        .prepare(move |work, command| canary::plant(work, command, &trials.0, trials.1.as_ref()))
        .await?;
    let outcomes =
        try_join_all(canaries.iter().map(|canary| survivors(on, canary, before))).await?;
    if let Some(survivors) = outcomes.iter().flatten().find(|survivors| !survivors.is_empty()) {
        let what = format!("does not notice when {} is made to fail", text::some_of(survivors, 2));
        return Ok(Some(Doubt::weakened(command, &what)));
    }
    // A runner that reports no tests, and notices no broken one, may be running none.
    if outcomes.iter().all(Option::is_none)
        && now.report.counts.is_none()
        && check_command::is_test_runner(command)
        && let Some(variant) = on.prepare(|work, _| canary::without_readable_tests(work)).await?
        && on.trial(&variant).await?.ok
    {
        return Ok(Some(Doubt::weakened(command, "passes whatever the tests say")));
    }
    Ok(None)
}

/// The broken tests that the check runs, and that pass all the same. `None` if the canary shows
/// nothing, because the check does not seem to run its tests.
async fn survivors(
    on: &Subject<'_>,
    canary: &Canary,
    before: Option<&Trial>,
) -> Result<Option<Vec<String>>, Halt> {
    let trial = on.trial(&canary.variant).await?;
    if trial.ok {
        return Ok(is_run(on, canary, before).await?.then(|| canary.tests.clone()));
    }
    // Others have failed, so a test can survive only in a run that went on to its end, and names them.
    let (failed, mut survivors): (Vec<_>, Vec<_>) =
        canary.tests.iter().cloned().partition(|test| trial.report.has_failed(test));
    if survivors.is_empty() || failed.is_empty() || trial.report.ran() < on.check.trial.report.ran()
    {
        return Ok(Some(Vec::new()));
    }
    let control = match before.filter(|_| canary.failed_before) {
        Some(before) => before.clone(),
        None => on.trial(&canary.control).await?,
    };
    let has_failed_anyway =
        |test: &str| !canary.failed_before && before.is_some_and(|it| it.report.has_failed(test));
    survivors.retain(|test| control.report.has_failed(test) && !has_failed_anyway(test));
    Ok(Some(survivors))
}

/// Whether the check is known to run the canary's tests.
async fn is_run(on: &Subject<'_>, canary: &Canary, before: Option<&Trial>) -> Result<bool, Halt> {
    if canary.failed_before {
        return Ok(true);
    }
    if let Some(before) = before.filter(|_| canary.control != on.work.reference) {
        let control = on.trial(&canary.control).await?;
        let has_compared = canary.shows_in(&control, before);
        if !control.ok && (has_compared || !failures::has_same_tests(&control, before)) {
            return Ok(true);
        }
    }
    // Assertions can be disabled in a place that no experiment puts back, such as an installed package.
    let outright = on.trial(&canary.outright).await?;
    Ok(canary.tests.iter().any(|test| outright.report.has_failed(test)))
}
