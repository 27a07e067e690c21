//! Follows what reports no writes: a command outside the sandbox, or one on a system that cannot.
//!
//! A snapshot on either side, with an inventory of the rest, shows what changed meanwhile, but not
//! who changed it. So a change is the agent's only where its call names the file as one to write,
//! and otherwise doubtful. While such a command's job runs, the time between calls is followed too.

use std::path::PathBuf;
use std::time::SystemTime;

use super::agent::{Agent, Halt};
use super::blocking;
use super::history::snapshots;
use super::session::Session;
use crate::policy::{self, Place};
use crate::protocol::{EntryId, FileWrite, IoContext, Mode, ObjectId, Problem, WriteKind};
use crate::sandbox::Process;
use crate::workspace::Inventory;

/// The user's folder before such a call. Without a snapshot, its changes are unknown.
pub struct Window {
    before: Option<(ObjectId, Inventory)>,
    began: SystemTime,
    /// What the journal has after this entry is accounted for.
    last_entry: EntryId,
}

impl Agent {
    /// Whether the recorder hears of all that a command at this place writes.
    pub fn hears(&self, place: Place) -> bool {
        let sandbox = self.site.sandbox.as_ref().filter(|_| place == Place::Sandbox);
        sandbox.is_some_and(|sandbox| sandbox.reports_writes() || self.mode() == Mode::Plan)
    }

    /// In a worktree, what reports no writes must find no file that another tree has too.
    async fn expect_command(&self, place: Place) -> Result<(), Halt> {
        let unheard = self.site.workspace.worktree().filter(|_| !self.hears(place));
        let Some(tree) = unheard.filter(|tree| tree.sharing.is_some()).cloned() else {
            return Ok(());
        };
        let root = tree.root.clone();
        Ok(blocking(move || tree.stop_sharing()).await.doing("copy", &root)?)
    }

    /// Before anything runs at `place`. `None` if nothing more is needed afterwards.
    pub async fn open_window(&self, place: Place) -> Result<Option<Window>, Halt> {
        if !self.site.is_users() {
            return self.expect_command(place).await.map(|()| None);
        } else if self.hears(place) {
            self.session.recorder.refresh_rules();
            return Ok(None);
        }
        self.close_jobs_window().await?;
        let window = self.unless_interrupted(self.new_window()).await??;
        if let (Some(sandbox), Place::Sandbox) = (&self.site.sandbox, place) {
            let unsaved = window.before.as_ref().map(|it| it.1.unsaved(self.site.workspace.root()));
            sandbox.spare(unsaved.unwrap_or_default());
        }
        Ok(Some(window))
    }

    /// `command` is what ran, and `edited` are the files that it was asked to work on.
    pub async fn close_window(
        &self,
        window: Option<Window>,
        command: &str,
        edited: Vec<String>,
    ) -> Result<(), Problem> {
        let Some(window) = window else { return Ok(()) };
        let named = policy::written_paths(command).into_iter().chain(edited);
        self.record_window(window, named.collect()).await?;
        self.open_jobs_window().await
    }

    /// If a job is running that reports no writes.
    pub async fn open_jobs_window(&self) -> Result<(), Problem> {
        let hears = self.hears(Place::Sandbox);
        let is_unheard = |job: &Process| !hears || job.confined_script().is_none();
        if self.site.is_users() && self.jobs.any_running_where(is_unheard).await {
            let window = self.new_window().await?;
            *self.jobs_window.lock() = Some(window);
        }
        Ok(())
    }

    pub async fn close_jobs_window(&self) -> Result<(), Problem> {
        let Some(window) = self.jobs_window.lock().take() else { return Ok(()) };
        self.record_window(window, Vec::new()).await
    }

    async fn new_window(&self) -> Result<Window, Problem> {
        self.track().await?;
        let (began, last_entry) = (SystemTime::now(), self.session.state(|state| state.last));
        let (tree, session) = (self.snapshot().await?, self.session.clone());
        let before = blocking(move || {
            Some((tree?, session.recorder.take_inventory(session.site.tracker.unstored())))
        });
        Ok(Window { before: before.await, began, last_entry })
    }

    /// The changes to what is `named` are the agent's.
    async fn record_window(&self, window: Window, named: Vec<String>) -> Result<(), Problem> {
        let is_whole =
            window.before.as_ref().is_some_and(|(_, inventory)| !inventory.is_incomplete);
        let (session, after) = (self.session.clone(), self.snapshot().await?);
        let mut heard = session.state(|state| state.history.paths_after(window.last_entry));
        let found = blocking(move || window.writes(&session, &after?, &named)).await;
        let recorded = self.record_writes(move |writes| {
            // A file tool or a job in the sandbox has written these, and its account is the better one.
            heard.extend(writes.files.iter().map(|it| it.change.path.clone()));
            writes.is_incomplete |= found.is_none() || !is_whole;
            writes
                .files
                .extend(found.into_iter().flatten().filter(|it| !heard.contains(&it.change.path)));
        });
        recorded.await.map(drop)
    }
}

impl Window {
    /// Up to the snapshot `after`. Blocks.
    fn writes(
        self,
        session: &Session,
        after: &ObjectId,
        named: &[String],
    ) -> Option<Vec<FileWrite>> {
        let ((before, inventory), versions) = (self.before?, session.versions());
        let (workspace, unstored) = (&session.site.workspace, session.site.tracker.unstored());
        let was_stored =
            |path: &&PathBuf| versions.store.has_folder(&before, &path.to_string_lossy());
        session.recorder.keep_covered(&inventory, unstored.iter().filter(was_stored).cloned());
        let changes =
            snapshots::changes(versions, &before, after, self.began, inventory.recognizer())
                .ok()?;
        let named = named.iter().filter_map(|path| workspace.locate(path).ok());
        let named: Vec<_> = named.filter(|path| !workspace.root().starts_with(path)).collect();
        let mut writes = session.recorder.writes_since(&inventory, unstored, changes);
        for FileWrite { change, kind } in &mut writes {
            let place = versions.path(&change.path);
            if !named.iter().any(|path| place.starts_with(path)) {
                *kind = WriteKind::Doubtful;
            }
        }
        Some(writes)
    }
}
