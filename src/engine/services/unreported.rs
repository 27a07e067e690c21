//! Follows writes that nothing reports: those of a command outside the sandbox, or on a system
//! whose sandbox cannot report them.
//!
//! A snapshot on either side, with an inventory of the rest, shows what changed but not who changed
//! it. So a change is the agent's only where its call names the file as one to write, and doubtful
//! otherwise. While such a command's job runs, the time between calls is followed too.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::approver::Approver;
use super::tracker::Tracker;
use super::user_dir::UserDir;
use crate::engine::blocking::blocking;
use crate::engine::files::snapshots;
use crate::engine::folder::files::StopSharing;
use crate::engine::halt::Halt;
use crate::policy::{self, Location};
use crate::protocol::{EntryId, FileWrite, Mode, ObjectId, Problem, WriteKind};
use crate::sandbox::Process;
use crate::tools::Jobs;
use crate::workspace::Inventory;

#[derive(Clone)]
pub struct UnreportedWrites {
    approver: Approver,
    tracker: Tracker,
    jobs: Arc<Jobs>,
    /// Set between the agent's commands, while a job runs that reports no writes.
    between_commands: Arc<Mutex<Option<Baseline>>>,
}

/// The user's folder before something ran that reports no writes.
pub struct Baseline {
    /// Without a snapshot, the changes are unknown.
    files: Option<(ObjectId, Inventory)>,
    taken_at: SystemTime,
    /// The writes that the journal has after this entry were reported.
    last_entry: EntryId,
}

impl UnreportedWrites {
    pub fn new(approver: Approver, tracker: Tracker, jobs: Arc<Jobs>) -> Self {
        Self { approver, tracker, jobs, between_commands: Arc::default() }
    }

    /// Whether a command that runs at `place` reports all of its writes.
    pub fn are_reported(&self, place: Location) -> bool {
        let dir = self.tracker.dir();
        let is_sandboxed = place == Location::Sandbox && dir.info().has_sandbox;
        is_sandboxed && (dir.info().reports_writes || self.approver.mode() == Mode::Plan)
    }

    /// Call this before anything runs at `place`, and pass the result to [`Self::after_command`].
    pub async fn before_command(&self, place: Location) -> Result<Option<Baseline>, Halt> {
        let (dir, are_reported) = (self.tracker.dir(), self.are_reported(place));
        if !dir.is_users() {
            // An unreported write to a file that worktrees share would reach all of them.
            if !are_reported {
                dir.perform(StopSharing).await?.map_err(|why| {
                    Problem::state(
                        format!("cannot copy the worktree's files: {why}"),
                        "Free some disk space.",
                    )
                })?;
            }
            return Ok(None);
        } else if are_reported {
            self.tracker.user_dir().recorder().refresh_rules();
            return Ok(None);
        }
        self.record_jobs_writes().await?;
        let baseline = self.approver.interrupt().race(self.take_baseline()).await??;
        let users = self.tracker.user_dir().folder();
        if let (Some(sandbox), Location::Sandbox) = (users.sandbox(), place) {
            let unsaved = baseline.files.as_ref().map(|it| it.1.unsaved(users.workspace().root()));
            sandbox.protect_unsavable(unsaved.unwrap_or_default());
        }
        Ok(Some(baseline))
    }

    /// `command` is what ran, and `edited` are the files that it was asked to work on.
    pub async fn after_command(
        &self,
        baseline: Option<Baseline>,
        command: &str,
        edited: Vec<String>,
    ) -> Result<(), Problem> {
        let Some(baseline) = baseline else { return Ok(()) };
        let named = policy::written_paths(command).into_iter().chain(edited);
        self.record_since(baseline, named.collect()).await?;
        self.watch_jobs().await
    }

    /// Takes a baseline if a job is running that reports no writes.
    pub async fn watch_jobs(&self) -> Result<(), Problem> {
        let has_reports = self.are_reported(Location::Sandbox);
        let is_unreported = |job: &Process| !has_reports || job.confined_script().is_none();
        if self.tracker.dir().is_users() && self.jobs.any_running_where(is_unreported).await {
            let baseline = self.take_baseline().await?;
            *self.between_commands.lock() = Some(baseline);
        }
        Ok(())
    }

    /// Journals what has changed since [`Self::watch_jobs`].
    pub async fn record_jobs_writes(&self) -> Result<(), Problem> {
        let Some(baseline) = self.between_commands.lock().take() else { return Ok(()) };
        self.record_since(baseline, Vec::new()).await
    }

    async fn take_baseline(&self) -> Result<Baseline, Problem> {
        self.tracker.record_changes().await?;
        let user_dir = self.tracker.user_dir().clone();
        let (taken_at, last_entry) = (SystemTime::now(), user_dir.log().state(|state| state.last));
        let tree = self.tracker.snapshot().await?;
        let files = blocking(move || {
            Some((tree?, user_dir.recorder().take_inventory(user_dir.folder().unstored())))
        });
        Ok(Baseline { files: files.await, taken_at, last_entry })
    }

    /// The changes to the `named` paths count as the agent's.
    async fn record_since(&self, baseline: Baseline, named: Vec<String>) -> Result<(), Problem> {
        let is_complete = baseline.files.as_ref().is_some_and(|(_, it)| !it.is_incomplete);
        let (user_dir, now) = (self.tracker.user_dir().clone(), self.tracker.snapshot().await?);
        let mut reported = user_dir.log().state(|it| it.history.paths_after(baseline.last_entry));
        let found = blocking(move || baseline.writes_until(&user_dir, &now?, &named)).await;
        let recorded = self.tracker.record_writes(move |writes| {
            // A report from a file tool or a sandboxed job is more exact, so it wins.
            reported.extend(writes.files.iter().map(|it| it.change.path.clone()));
            writes.is_incomplete |= found.is_none() || !is_complete;
            let found = found.into_iter().flatten();
            writes.files.extend(found.filter(|it| !reported.contains(&it.change.path)));
        });
        recorded.await.map(drop)
    }
}

impl Baseline {
    /// The writes between this baseline and the snapshot `now`. Blocks.
    fn writes_until(
        self,
        user_dir: &UserDir,
        now: &ObjectId,
        named: &[String],
    ) -> Option<Vec<FileWrite>> {
        let ((before, inventory), versions) = (self.files?, user_dir.versions());
        let (workspace, recorder) = (user_dir.workspace(), user_dir.recorder());
        let unstored = user_dir.folder().unstored();
        let was_stored =
            |path: &&PathBuf| versions.store.has_folder(&before, &path.to_string_lossy());
        recorder.keep_covered(&inventory, unstored.iter().filter(was_stored).cloned());
        let changes =
            snapshots::changes(versions, &before, now, self.taken_at, inventory.recognizer())
                .ok()?;
        let named = named.iter().filter_map(|path| workspace.locate(path).ok());
        let named: Vec<_> = named.filter(|path| !workspace.root().starts_with(path)).collect();
        let mut writes = recorder.writes_since(&inventory, unstored, changes);
        for FileWrite { change, kind } in &mut writes {
            let written = versions.path(&change.path);
            if !named.iter().any(|path| written.starts_with(path)) {
                *kind = WriteKind::Doubtful;
            }
        }
        Some(writes)
    }
}
