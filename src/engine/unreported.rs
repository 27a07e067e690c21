//! Follows what reports no writes: a command outside the sandbox, or one on a system that cannot.
//!
//! A snapshot on either side, with an inventory of the rest, shows what changed meanwhile, but not
//! who changed it. So a change is the agent's only where its call names the file as one to write,
//! and otherwise doubtful.

use std::collections::HashSet;
use std::time::SystemTime;

use super::agent::{Agent, Halt};
use super::blocking;
use super::history::snapshots;
use crate::policy::{self, Place};
use crate::protocol::{FileWrite, IoContext, Mode, ObjectId, Problem, WriteKind};
use crate::workspace::Inventory;

/// The user's folder before such a call. Without a snapshot, its changes are unknown.
pub struct Window {
    before: Option<(ObjectId, Inventory)>,
    began: SystemTime,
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
        self.track().await?;
        let began = SystemTime::now();
        let (tree, session) =
            (self.unless_interrupted(self.snapshot()).await??, self.session.clone());
        let before = blocking(move || {
            Some((tree?, session.recorder.take_inventory(session.site.tracker.unstored())))
        });
        Ok(Some(Window { before: self.unless_interrupted(before).await?, began }))
    }

    /// `command` is what ran, and `edited` are the files that it was asked to work on.
    pub async fn close_window(
        &self,
        window: Option<Window>,
        command: &str,
        edited: Vec<String>,
    ) -> Result<(), Problem> {
        let Some(Window { before, began }) = window else { return Ok(()) };
        let (session, command) = (self.session.clone(), command.to_owned());
        let is_whole = before.as_ref().is_some_and(|(_, inventory)| !inventory.is_incomplete);
        let sides = before.zip(self.snapshot().await?);
        let found = blocking(move || {
            let ((before, inventory), after) = sides?;
            let (versions, was_there) = (session.versions(), inventory.recognizer());
            let changes = snapshots::changes(versions, &before, &after, began, was_there).ok()?;
            let workspace = &session.site.workspace;
            let named = policy::written_paths(&command).into_iter().chain(edited);
            let named = named.filter_map(|path| workspace.locate(&path).ok());
            let named: Vec<_> = named.filter(|path| !workspace.root().starts_with(path)).collect();
            let mut writes =
                session.recorder.writes_since(&inventory, session.site.tracker.unstored(), changes);
            for FileWrite { change, kind } in &mut writes {
                let place = versions.path(&change.path);
                if !named.iter().any(|path| place.starts_with(path)) {
                    *kind = WriteKind::Doubtful;
                }
            }
            Some(writes)
        })
        .await;
        let recorded = self.record_writes(move |writes| {
            // A job in the sandbox has written these, and its account is the better one.
            let heard: HashSet<_> = writes.files.iter().map(|it| it.change.path.clone()).collect();
            writes.is_incomplete |= found.is_none() || !is_whole;
            writes
                .files
                .extend(found.into_iter().flatten().filter(|it| !heard.contains(&it.change.path)));
        });
        recorded.await.map(drop)
    }
}
