//! The user's own folder, and the record of what agents have written in it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, MutexGuard};

use super::log::{AgentLog, Log};
use super::workdir::Workdir;
use crate::config::Home;
use crate::engine::blocking::blocking;
use crate::engine::files::{NetChanges, OthersEdits};
use crate::engine::folder::Folder;
use crate::engine::state::Step;
use crate::plan::Drift;
use crate::protocol::{AgentId, EntryId, ObjectId, Problem, Record, SeenFiles, WriteKind, Writes};
use crate::tools::FileContext;
use crate::workspace::{Recorder, Store, Versions, Workspace};

pub struct UserDir {
    folder: Arc<Folder>,
    dir: Arc<Workdir>,
    recorder: Arc<Recorder>,
    log: Arc<Log>,
    home: Home,
    /// Keeps the store from being pruned while this session uses it.
    store_lock: OnceLock<Option<File>>,
    merge_lock: Mutex<()>,
}

impl UserDir {
    pub fn new(folder: Folder, recorder: Arc<Recorder>, log: Arc<Log>, home: Home) -> Self {
        let (store_lock, merge_lock) = Default::default();
        let folder = Arc::new(folder.with_recorder(recorder.clone()));
        Self {
            dir: Workdir::here(folder.clone()),
            folder,
            recorder,
            log,
            home,
            store_lock,
            merge_lock,
        }
    }

    pub fn dir(&self) -> &Arc<Workdir> {
        &self.dir
    }

    pub fn folder(&self) -> &Arc<Folder> {
        &self.folder
    }

    pub fn workspace(&self) -> &Workspace {
        self.folder.workspace()
    }

    /// What a tool needs to mask text and to store an image. It knows of no file that an agent has seen.
    pub fn files(&self) -> FileContext {
        self.folder.files(SeenFiles::default())
    }

    pub fn recorder(&self) -> &Arc<Recorder> {
        &self.recorder
    }

    pub fn versions(&self) -> &Versions {
        &self.recorder.versions
    }

    pub fn store(&self) -> &Store {
        &self.versions().store
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Call this before anything is put into the store, or read from it. Blocks the first time.
    pub fn reserve_store(&self) {
        self.store_lock.get_or_init(|| self.store().lock_against_pruning(&self.home).ok());
    }

    /// Held while a task's work is merged, so that no snapshot or other merge sees half of it.
    pub async fn lock_for_merge(&self) -> MutexGuard<'_, ()> {
        self.merge_lock.lock().await
    }

    /// Fails if the folder is gone. More work would make it anew, or change another of its name.
    pub fn check_exists(&self) -> Result<(), Problem> {
        if !self.workspace().is_gone() {
            return Ok(());
        }
        Err(Problem::state(
            format!("the workspace {} was renamed or deleted", self.workspace().root().display()),
            "Move it back and resume this session, or start Reins where the folder is now.",
        ))
    }

    /// A snapshot of `dir`, which may be this folder or a worktree. `None` if none can be taken.
    pub async fn snapshot_of(
        self: &Arc<Self>,
        dir: &Workdir,
        log: &AgentLog,
    ) -> Result<Option<ObjectId>, Problem> {
        if self.store_lock.get().is_none() {
            let this = self.clone();
            blocking(move || this.reserve_store()).await;
        }
        dir.snapshot(log).await
    }

    /// Journals the recorder's writes, as `amend` leaves them. Returns whether there were any. Blocks.
    pub fn record_writes(&self, amend: impl FnOnce(&mut Writes)) -> Result<bool, Problem> {
        self.recorder.collect(|mut writes| {
            amend(&mut writes);
            let is_news = !writes.files.is_empty()
                || writes.is_incomplete
                || self.log.state(|state| state.history.has_unmarked_merge);
            if is_news {
                self.log.record(&AgentId::main(), Record::Wrote(writes))?;
            }
            Ok(is_news)
        })
    }

    /// Journals the writes that a crash has left only in the write log. Blocks.
    pub fn recover_writes(&self) -> Result<(), Problem> {
        let (logged, changes) = self.log.state(|it| (it.history.logged, it.history.all_changes()));
        self.recorder.resume(logged, &changes);
        let was_in_call = self
            .log
            .main()
            .state(|main| main.in_turn && main.open_calls.iter().any(|call| call.has_started));
        let may_have_missed = was_in_call && !self.dir.info().reports_writes;
        self.record_writes(|writes| writes.is_incomplete |= may_have_missed).map(drop)
    }

    /// The changes of `steps` that the user is shown. Blocks.
    pub fn listed_changes(&self, steps: &[Step]) -> io::Result<NetChanges<'_>> {
        Ok(NetChanges::of(self.versions(), OthersEdits::Shown, steps)?.listed())
    }

    /// The changes that the user is shown from `entry` until the files as they now stand. Blocks.
    pub fn changes_after(&self, entry: EntryId) -> io::Result<NetChanges<'_>> {
        Ok(self.listed_changes(&self.log.state(|state| state.history.after(entry)))?.until_now())
    }

    /// The files that the approved plan's work has changed. `None` if that cannot be told. `may_change`
    /// has the globs that the user's flags and settings allow. Blocks.
    pub fn changed_by_plan(&self, may_change: &[String]) -> Option<Vec<(String, WriteKind)>> {
        let (first, last) = self.log.main().state(|it| (it.plan.approved_at(), it.plan.ended_at()));
        let last = last.unwrap_or(EntryId(u64::MAX));
        let steps = self.log.state(|state| Some(state.history.between(first?, last)))?;
        let net = self.listed_changes(&steps).ok()?;
        let (plan, allowed) =
            self.log.state(|it| (it.tasks.plan.clone(), it.tasks.allowed_by_user.clone()));
        let mut files: Vec<_> =
            net.changes().map(|(change, file)| (change.path, file.kind)).collect();
        // A file that the user has allowed is neither the plan's progress nor drift from it.
        let is_allowed = Drift::only_allowed(&plan, &[&allowed[..], may_change].concat());
        files.retain(|(path, _)| !is_allowed(path));
        Some(files)
    }

    /// Has the sandbox close all file watches, which would otherwise delay the exit.
    pub fn hand_over_watches(&self) {
        self.folder.hand_over_watches();
        if let Some((sandbox, queue)) = self.folder.sandbox().zip(self.recorder.watch_queue()) {
            sandbox.keep_open(queue.as_fd());
        }
    }
}
