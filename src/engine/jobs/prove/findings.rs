//! The latest report of `prove`: journals it, shows it, and withdraws what later edits outdate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::checks::Checks;
use crate::engine::blocking::blocking;
use crate::engine::services::UserDir;
use crate::protocol::{
    Entry, Evidence, ObjectId, ProveBase, ProveReport, Record, TreeChange, live_branch,
};
use crate::workspace::{FsWatcher, project};

/// An editor saves in several steps, which this delay joins into one.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// After a snapshot, this many times as long passes before the next.
const BACKOFF_FACTOR: u32 = 4;

/// What a report depends on besides the files.
pub type Inputs = (ProveBase, Checks);

pub struct Findings {
    user_dir: Arc<UserDir>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    report: ProveReport,
    /// `None` for a report from an earlier process.
    inputs: Option<Inputs>,
    /// How the files now differ from those that were tried.
    edits: Vec<TreeChange>,
}

impl Findings {
    /// Starts with the report on the last turn, if the journal has one.
    pub fn new(user_dir: Arc<UserDir>) -> Self {
        let report = user_dir.log().bus().history(journaled).unwrap_or_default();
        Self { user_dir, latest: Mutex::new(Latest { report, ..Latest::default() }) }
    }

    pub fn is_empty(&self) -> bool {
        self.latest.lock().report.functions.is_empty()
    }

    /// The report as it was found, whatever has been edited since.
    pub fn report(&self) -> ProveReport {
        self.latest.lock().report.clone()
    }

    /// Begins a search on the files as they are. Returns whether the last had the same `inputs`.
    pub(super) fn begin(&self, inputs: Inputs) -> bool {
        let mut latest = self.latest.lock();
        latest.edits.clear();
        latest.inputs.replace(inputs.clone()) == Some(inputs)
    }

    pub fn set(&self, report: ProveReport) {
        self.latest.lock().report = report;
        self.show();
    }

    pub fn show(&self) {
        self.user_dir.log().bus().set_proved(self.current());
    }

    /// Like [`Self::set`], for a report that is complete.
    pub(super) fn conclude(&self, report: ProveReport) {
        let log = self.user_dir.log();
        if log.bus().history(journaled).as_ref() != Some(&report)
            && let Err(problem) = log.main().record(Record::Proved(report.clone()))
        {
            tracing::warn!(error = problem.message, "cannot journal the untested functions");
        }
        self.set(report);
    }

    /// Keeps the report in step with the files, until this future is dropped.
    pub async fn follow_edits(self: Arc<Self>) {
        let workspace = self.user_dir.workspace().clone();
        let mut watcher = FsWatcher::new(workspace);
        while !self.is_empty() {
            let began = Instant::now();
            watcher = blocking(move || {
                watcher.watch_new_folders();
                watcher
            })
            .await;
            let tried = self.latest.lock().report.tree.clone();
            let edits = self.edits_since(tried.clone()).await;
            match (edits, self.latest.lock()) {
                // Another search has begun meanwhile.
                (_, latest) if latest.report.tree != tried => return,
                (Some(edits), mut latest) => latest.edits = edits,
                (None, mut latest) => *latest = Latest::default(),
            }
            let (bus, current) = (self.user_dir.log().bus(), self.current());
            if bus.proved() != current {
                bus.set_proved(current);
            }
            tokio::join!(watcher.changed(), tokio::time::sleep(began.elapsed() * BACKOFF_FACTOR));
            tokio::time::sleep(DEBOUNCE).await;
        }
    }

    /// `None` if they cannot be told, as when the snapshot has been pruned.
    async fn edits_since(&self, tried: Option<ObjectId>) -> Option<Vec<TreeChange>> {
        let (user_dir, tried) = (self.user_dir.clone(), tried?);
        let reserving = user_dir.clone();
        blocking(move || reserving.reserve_store()).await;
        let now = user_dir.folder().try_snapshot().await.ok()?;
        blocking(move || user_dir.store().compare(&tried, &now).ok()).await
    }

    /// The report without the evidence that an edit has outdated.
    fn current(&self) -> ProveReport {
        let Latest { report, edits, .. } = &*self.latest.lock();
        // A test run of the user's leaves new files beside the tests.
        let is_test = |TreeChange { path, old, .. }: &TreeChange| {
            project::is_test_path(path) && (old.is_some() || project::is_code(path))
        };
        let (mut report, has_test_changed) = (report.clone(), edits.iter().any(is_test));
        for function in &mut report.functions {
            let what = match edits.iter().any(|edit| edit.path == function.path) {
                true => "its file",
                false if has_test_changed => "a test",
                false => continue,
            };
            let reason = format!("{what} has changed since. /prove tries it again");
            function.evidence = Evidence::Unknown { reason };
        }
        report
    }
}

fn journaled(entries: &[Entry]) -> Option<ProveReport> {
    let is_telling = |entry: &&Entry| {
        use Record::{Prompt, Proved, Rewind, TurnEnd};
        entry.agent.is_main()
            && matches!(entry.record, Prompt { .. } | Rewind(_) | TurnEnd(_) | Proved(_))
    };
    match &live_branch(entries).filter(is_telling).last()?.record {
        Record::Proved(report) => Some(report.clone()),
        _ => None,
    }
}
