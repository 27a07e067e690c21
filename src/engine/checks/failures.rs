//! Compares failures: with the one before the work, and with earlier ones on the same files.

use std::collections::HashSet;

use super::noise::{without_noise, without_places};
use crate::engine::blocking::blocking;
use crate::engine::folder::files::Surroundings;
use crate::engine::services::{Executor, Trial};
use crate::protocol::{ObjectId, Problem};

/// Whether `now` has no failed test that `before` did not have, whatever their messages say.
pub fn has_same_tests(now: &Trial, before: &Trial) -> bool {
    let failed = |trial: &Trial| trial.report.counts.map(|counts| counts.failed);
    if before.ok || before.has_timed_out {
        false
    } else if now.report.failures.is_empty() {
        without_noise(&now.output) == without_noise(&before.output)
    } else {
        now.report.failures.is_subset(&before.report.failures) && failed(now) <= failed(before)
    }
}

/// Whether `now` fails for no reason that `before` did not have.
pub fn is_same(now: &Trial, before: &Trial) -> bool {
    has_same_tests(now, before) && complaints(now).is_subset(&complaints(before))
}

/// The lines that say what went wrong. A test may fail for two reasons, as when a worktree lacks a file.
fn complaints(trial: &Trial) -> HashSet<String> {
    const STARTS: [&str; 10] = [
        "E  ",
        "left:",
        "right:",
        "Expected",
        "Received",
        "expected:",
        "actual:",
        "got:",
        "+ ",
        "- ",
    ];
    let is_complaint = |line: &&str| {
        line.contains("Error:")
            || line.contains("_test.go:")
            || STARTS.iter().any(|it| line.starts_with(it))
    };
    trial.output.lines().map(str::trim).filter(is_complaint).map(without_places).collect()
}

/// The checks that have failed during one job, each with the files that it failed on.
#[derive(Default)]
pub struct FailureLog(Vec<(Files, String)>);

/// What the agent can change about a check's outcome.
#[derive(Clone)]
pub struct Files {
    tree: ObjectId,
    packages: u64,
    /// How many ignored files the agent has written, and how many grants it has been given.
    surroundings: (usize, usize),
}

impl Files {
    /// `None` if no snapshot can be taken.
    pub async fn now(exec: &Executor) -> Result<Option<Self>, Problem> {
        let Some(tree) = exec.tracker().snapshot().await? else { return Ok(None) };
        let (packages, grants) = exec.dir().perform(Surroundings).await?;
        let surroundings =
            (exec.log().session().state(|state| state.history.ignored_writes), grants);
        Ok(Some(Self { tree, packages, surroundings }))
    }
}

impl FailureLog {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, files: &Files, command: &str) {
        self.0.push((files.clone(), command.to_owned()));
    }

    /// The checks that have failed on `files`, but for what checks leave behind.
    pub async fn failed_on(&self, exec: &Executor, files: &Files) -> Vec<String> {
        let (mut earlier, now, tracker) = (self.0.clone(), files.clone(), exec.tracker().clone());
        earlier
            .retain(|(it, _)| (it.packages, it.surroundings) == (now.packages, now.surroundings));
        blocking(move || {
            let is_same = |files: &Files| {
                let changes = tracker.store().compare(&files.tree, &now.tree);
                changes.is_ok_and(|all| {
                    all.iter().all(|it| tracker.dir().by_products().has_path(&it.path))
                })
            };
            earlier
                .into_iter()
                .filter(|(files, _)| is_same(files))
                .map(|(_, command)| command)
                .collect()
        })
        .await
    }
}
