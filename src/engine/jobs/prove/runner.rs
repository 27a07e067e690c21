//! Runs a check in the scratch worktree, with a set of edits made to the changed files.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use super::outcome::Signs;
use super::subjects::Subjects;
use crate::diff::Edit;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{Scratch, Trial};
use crate::protocol::Problem;
use crate::test_report::Counts;
use crate::workspace::{FileChange, SaveError, Workspace};

/// A mutant hangs if it takes this many times as long as the slowest pass, and the margin more.
const TIMEOUT_FACTOR: u32 = 5;
const TIMEOUT_MARGIN: Duration = Duration::from_secs(5);

pub struct Runner<'a> {
    scratch: &'a Scratch,
    subjects: &'a Subjects,
}

/// How a check behaves on the change as it is.
pub struct Baseline {
    pub command: String,
    pub counts: Option<Counts>,
    pub signs: Signs,
    pub timeout: Duration,
}

impl Baseline {
    pub fn has_tests(&self) -> bool {
        self.counts.is_some_and(|counts| counts.ran() > 0)
    }
}

impl<'a> Runner<'a> {
    pub fn new(scratch: &'a Scratch, subjects: &'a Subjects) -> Self {
        Self { scratch, subjects }
    }

    /// The inner error is the output of a check that fails.
    pub async fn baseline(&self, command: &str) -> Result<Result<Baseline, String>, Halt> {
        let (command, timeout) = (command.to_owned(), Duration::ZERO);
        let mut baseline = Baseline { command, counts: None, signs: Signs::default(), timeout };
        let trial = self.run(&mut baseline, &[], false).await?;
        baseline.counts = trial.report.counts;
        baseline.signs = Signs::of(&trial.output);
        Ok(if trial.ok { Ok(baseline) } else { Err(trial.output) })
    }

    /// Only a run that `may_hang` has a timeout. A slow pass lengthens it, since the baseline may
    /// have come from a cache.
    pub async fn run(
        &self,
        baseline: &mut Baseline,
        edits: &[(&str, &Edit)],
        may_hang: bool,
    ) -> Result<Trial, Halt> {
        self.write(edits).await?;
        let (began, timeout) =
            (Instant::now(), if may_hang { baseline.timeout } else { Duration::MAX });
        let trial = self.scratch.run(&baseline.command, timeout).await?;
        if trial.ok {
            let timeout = began.elapsed() * TIMEOUT_FACTOR + TIMEOUT_MARGIN;
            baseline.timeout = baseline.timeout.max(timeout);
        }
        Ok(trial)
    }

    /// Brings every changed file to its new version with `edits`, and with no earlier ones.
    async fn write(&self, edits: &[(&str, &Edit)]) -> Result<(), Problem> {
        for (path, (_, document)) in &self.subjects.files {
            let own = edits.iter().filter(|(file, _)| file == path);
            let mut own: Vec<_> = own.map(|(_, edit)| (*edit).clone()).collect();
            own.sort_by_key(|edit| edit.range.start);
            let workspace = self.scratch.workspace()?.clone();
            let (name, document) = (path.clone(), document.clone());
            let saved = blocking(move || {
                let own: Vec<_> = own.iter().map(|it| (it.range.clone(), &*it.text)).collect();
                let unfit = |letter| io::Error::other(format!("its encoding has no {letter:?}"));
                save(&workspace, &name, document.splice(&own).map_err(unfit)?)
            });
            saved.await.map_err(|error| {
                let message = format!("cannot change {path} in a worktree: {error}");
                Problem::state(message, "Nothing was done in your folder.")
            })?;
        }
        Ok(())
    }
}

/// A file that has these bytes already keeps its date, so that it is not built again.
fn save(workspace: &Workspace, name: &str, bytes: Vec<u8>) -> io::Result<()> {
    let (bounds, place) = (workspace.bounds(), workspace.root().join(name));
    let before = bounds.load(&place)?;
    if before.as_ref() == Some(&bytes) {
        return Ok(());
    }
    let path = workspace.resolve_writable(&format!("./{name}"), &bounds);
    let path = path.map_err(|denial| io::Error::other(denial.to_string()))?;
    if path.as_path() != place {
        return Err(io::Error::other("it has become a link"));
    }
    // Python's cache tells versions apart by their size and their date in whole seconds.
    let earliest =
        place.metadata().and_then(|it| it.modified()).map(|it| it + Duration::from_secs(1));
    let change = FileChange { path, before, after: Some(bytes), mode: None };
    workspace.save_all(&[&change], &bounds).map_err(|error| match error {
        SaveError::Io(_, error) => error,
        SaveError::Stale(_) => io::Error::other("a check is still writing it"),
    })?;
    let date = earliest.into_iter().fold(SystemTime::now(), SystemTime::max);
    bounds.open(&place)?.set_modified(date)
}
