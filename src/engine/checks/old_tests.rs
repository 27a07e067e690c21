//! Does the work pass the tests as they were, and does the check still run as many?

use std::sync::Arc;

use super::doubt::Doubt;
use super::judges::Kind;
use super::originals::Originals;
use super::subject::Subject;
use super::work::may_change;
use super::{expectations, failures};
use crate::engine::halt::Halt;
use crate::engine::services::Trial;
use crate::protocol::{ChangedTest, Problem};
use crate::test_report::TestReport;
use crate::text;
use crate::workspace::project;

/// How the work does on the tests as they were.
pub enum OldTests {
    Pass(Trial),
    Fail(Doubt),
    /// The work fails in a worktree even with its own tests.
    FailElsewhere(Doubt),
}

pub async fn as_they_were(
    on: &Subject<'_>,
    originals: &Arc<Originals>,
    before: Option<&Trial>,
) -> Result<OldTests, Halt> {
    // A job's server, or build output that only looks fresh, could have made the real run pass.
    let is_suspect = on.had_jobs || before.is_some_and(|before| !before.ok);
    if originals.files.is_empty() && !is_suspect {
        return Ok(OldTests::Pass(on.check.trial.clone()));
    }
    let mut trial = on.full_trial(&originals.strict).await?;
    if !trial.ok && !has_own_failures(&trial, before) {
        // A variant that cannot be built proves nothing, unless it fails just as the old code did.
        let fails_as_before = before
            .is_some_and(|it| !it.report.has_found_none() && failures::has_same_tests(&trial, it));
        trial = on
            .full_trial(if fails_as_before { &originals.tidy } else { &originals.buildable })
            .await?;
    }
    // The check may ask for a test that the work was to write.
    if trial.ok
        || trial.report.has_found_none() && before.is_some_and(|it| it.report.has_found_none())
    {
        return Ok(OldTests::Pass(trial));
    }
    let copy = on.full_trial(&on.work.now).await?;
    if !copy.ok {
        return Ok(OldTests::FailElsewhere(Doubt::fails_elsewhere(
            on.command(),
            on.had_jobs,
            &copy.output,
        )));
    }
    let changed = changed(on, originals, &trial.report).await?;
    let what = format!("passes only with the changes to {}", paths(&changed));
    Ok(OldTests::Fail(Doubt::changed_tests(on.command(), &what, changed, &trial.output)))
}

/// Compares what the runner reports with what it reported before the work.
pub async fn lost_tests(
    on: &Subject<'_>,
    originals: &Arc<Originals>,
    old_tests: &Trial,
    before: Option<&Trial>,
) -> Result<Option<Doubt>, Problem> {
    let (command, now) = (on.command(), &on.check.trial.report);
    let Some(before) = before else { return Ok(None) };
    // Some suites print the failures of runs that they start themselves.
    let is_usual = before.ok && before.report.has_failed_tests();
    if now.has_failed_tests() && !is_usual {
        return Ok(Some(Doubt::weakened(command, "reports failed tests, and passes all the same")));
    }
    let ran_before =
        before.report.counts.filter(|it| it.passed > 0 || now.counts.is_some()).map(|it| it.ran());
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
    if originals.may_lose_tests || may_change(on.exec).iter().any(|accepted| accepted == command) {
        return Ok(None);
    }
    // If no test was changed, the code has dropped some. The user accepts that for the check as a whole.
    let mut changed = changed(on, originals, now).await?;
    if changed.is_empty() {
        let [old, new] = <[u32; 2]>::from(counts.unwrap_or_default())
            .map(|ran| vec![text::count(ran as usize, "test")]);
        changed.push(ChangedTest { path: command.to_owned(), name: None, old, new });
    }
    Ok(Some(Doubt::changed_tests(command, &what, changed, "")))
}

/// A check with effects runs only once, so any change to what judges the work is the user's to accept.
pub async fn without_experiments(
    on: &Subject<'_>,
    originals: Arc<Originals>,
) -> Result<Option<Doubt>, Problem> {
    let changed = on.prepare(move |work, _| {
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
        Doubt::changed_tests(on.command(), &what, changed, "")
    }))
}

async fn changed(
    on: &Subject<'_>,
    originals: &Arc<Originals>,
    report: &TestReport,
) -> Result<Vec<ChangedTest>, Problem> {
    let (originals, report) = (originals.clone(), report.clone());
    on.prepare(move |work, _| Ok(expectations::changed(work, &originals.files, &report))).await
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
