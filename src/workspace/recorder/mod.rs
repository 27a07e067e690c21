//! Records what agents write in the user's folder, and saves each old version just before it is lost.
//!
//! File tools and the sandbox report every write, so an unreported change is somebody else's.
//! Commands without write reports need an inventory instead. Methods block unless they say
//! otherwise.

mod backups;
mod coverage;
mod exemptions;
mod files;
mod guarded;
mod inventory;
mod links;
mod log;
mod save_counter;
mod step;
mod targets;

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

pub use exemptions::is_named_like_regenerable;
pub use inventory::Inventory;

use self::backups::Backups;
use self::coverage::UndoCoverage;
use self::files::OpenFiles;
use self::log::WriteLog;
use super::git::{Index, Repository};
use super::versions::stat;
use super::{
    Bounds, FileChange, MAX_FILE_BYTES, SaveError, Store, Syscall, Unsaved, Versions, Workspace,
    WriteBlocked, WriteCall, WriteObserver, save_all,
};
use crate::policy::Layout;
use crate::protocol::{FileWrite, GitFile, Node, TreeChange, WriteKind, Writes};

/// The first delay before a written file is checked. It doubles while the file stays open.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
const NEW_FILE_MODE: u32 = 0o100_644;

pub struct Recorder {
    pub versions: Arc<Versions>,
    workspace: Workspace,
    coverage: Mutex<UndoCoverage>,
    has_stale_coverage: AtomicBool,
    backups: Mutex<Backups>,
    state: Mutex<RecorderState>,
    has_stale_layout: AtomicBool,
    /// Wakes the thread that settles open files.
    opened: Condvar,
    itself: Weak<Self>,
}

struct RecorderState {
    files: OpenFiles,
    /// Identifies secrets. Refreshed once for each command.
    layout: Layout,
    /// The delay until the open files are next checked. `None` while no thread polls.
    pause: Option<Duration>,
}

impl Recorder {
    /// `log` is the file for the session's write log.
    pub fn new(workspace: Workspace, store: Store, log: PathBuf) -> Arc<Self> {
        let coverage = Mutex::new(UndoCoverage::new(workspace.clone(), &store));
        let versions = Arc::new(Versions::new(workspace.root(), store));
        let files = OpenFiles::new(versions.clone(), WriteLog::at(log));
        Arc::new_cyclic(|itself| Self {
            coverage,
            backups: Mutex::new(Backups::new(versions.clone())),
            state: Mutex::new(RecorderState { files, layout: Layout::default(), pause: None }),
            has_stale_coverage: AtomicBool::new(true),
            has_stale_layout: AtomicBool::new(true),
            opened: Condvar::new(),
            itself: itself.clone(),
            versions,
            workspace,
        })
    }

    /// Resumes from a journal that has `changes`, and that covers the first `logged` bytes of the
    /// write log.
    pub fn resume(&self, logged: u64, changes: &[TreeChange]) {
        let files = &mut self.state.lock().files;
        let versions = changes.iter().flat_map(|change| [&change.old, &change.new]).flatten();
        files.noted.extend(versions.filter(|node| node.is_opaque()).map(|node| node.id.clone()));
        files.recover(logged);
    }

    /// Marks a point that undo can return to, so every current version must be saved before it is lost.
    pub fn begin_turn(&self) {
        let files = &mut self.state.lock().files;
        files.own.clear();
        files.touched.clear();
    }

    /// Call before a command: the user may have changed what is ignored, tracked or secret. Does not block.
    pub fn refresh_rules(&self) {
        self.has_stale_coverage.store(true, Ordering::Relaxed);
        self.has_stale_layout.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::collect`] would surely find nothing. This does not block.
    pub fn is_idle(&self) -> bool {
        self.state.try_lock().is_some_and(|it| it.files.step.is_empty() && !it.files.has_open())
    }

    /// Whether a command still has a covered file open for writing.
    pub fn has_open_files(&self) -> bool {
        self.state.lock().files.has_open()
    }

    /// The inotify descriptor. The last process to close it waits for the kernel.
    pub fn watch_queue(&self) -> Option<OwnedFd> {
        self.state.try_lock()?.files.save_counter()?.watch_queue()
    }

    /// The paths that commands have opened for writing since the last call, changed or not.
    pub fn take_touched(&self) -> HashSet<PathBuf> {
        std::mem::take(&mut self.state.lock().files.touched)
    }

    /// The writes that the journal does not have yet.
    pub fn peek(&self) -> Vec<FileWrite> {
        let files = &mut self.state.lock().files;
        files.settle(true);
        files.step.writes().cloned().collect()
    }

    /// Hands the unjournaled writes to `record`, and forgets them if it succeeds.
    pub fn collect<T, E>(&self, record: impl FnOnce(Writes) -> Result<T, E>) -> Result<T, E> {
        let files = &mut self.state.lock().files;
        files.settle(true);
        let writes = files.step.writes().filter(|write| !self.only_refreshes_index(&write.change));
        let outcome = record(Writes {
            files: writes.cloned().collect(),
            by: None,
            logged: Some(files.log.length()),
            is_incomplete: files.step.is_incomplete,
        })?;
        files.start_step();
        Ok(outcome)
    }

    /// Call before a command whose writes are not reported. `unstored` is what the last snapshot left out.
    pub fn take_inventory(&self, unstored: Vec<PathBuf>) -> Inventory {
        self.refresh_rules();
        let mut inventory = self.list(unstored);
        inventory.back_up(&mut self.backups.lock());
        inventory
    }

    /// Call after a command whose writes are not reported, so that its markers and ignore rules
    /// exempt none of the user's folders: those in `before`, and those that snapshots have
    /// `dropped` since.
    pub fn keep_covered(&self, before: &Inventory, dropped: impl Iterator<Item = PathBuf>) {
        self.refresh_rules();
        let mut coverage = self.coverage();
        dropped.for_each(|folder| coverage.keep_covered(&self.workspace.root().join(folder)));
        for folder in before.folders() {
            if coverage.kind(folder, true).is_none() {
                // A virtual environment's marker also exempts the folders beside it.
                folder.ancestors().take(2).for_each(|folder| coverage.keep_covered(folder));
            }
        }
    }

    /// Every change since the inventory `before`, given the `changes` between the snapshots around
    /// the command.
    pub fn writes_since(
        &self,
        before: &Inventory,
        unstored: Vec<PathBuf>,
        changes: Vec<TreeChange>,
    ) -> Vec<FileWrite> {
        let after = self.list(unstored);
        let mut writes = before.writes(&after, changes, &mut self.state.lock().files);
        writes.retain(|write| !self.only_refreshes_index(&write.change));
        let mut coverage = self.coverage();
        for write in writes.iter_mut().filter(|write| write.kind == WriteKind::Work) {
            write.kind = coverage.kind_in_snapshot(&self.versions.path(&write.change.path));
        }
        writes
    }

    fn list(&self, unstored: Vec<PathBuf>) -> Inventory {
        let (layout, mut coverage) = (self.workspace.bounds().layout, self.coverage());
        let tops = unstored.into_iter().map(|path| self.workspace.root().join(path));
        let tops = tops.chain(coverage.git_folder.clone()).collect();
        Inventory::list(tops, &mut coverage, &layout)
    }

    /// Whether `change` only updates the metadata in git's index, as `git status` does.
    fn only_refreshes_index(&self, change: &TreeChange) -> bool {
        let index = |node: &Option<Node>| {
            let bytes = self.versions.store.content(node.as_ref()?).ok()??;
            Index::parse(&bytes, Repository::at(self.workspace.project()).hash())
        };
        GitFile::at(&change.path) == Some(GitFile::Index)
            && index(&change.old).zip(index(&change.new)).is_some_and(|(a, b)| a.stages_same(&b))
    }

    /// Saves a file tool's changes as [`save_all`] does, and records those in the workspace.
    pub fn save_all(&self, changes: &[&FileChange], bounds: &Bounds) -> Result<(), SaveError> {
        changes.iter().for_each(|change| self.coverage().expect_file(change.path.as_path()));
        let files = &mut self.state.lock().files;
        files.settle(true);
        let mut writes = Vec::new();
        for change in
            changes.iter().filter(|it| it.path.as_path().starts_with(self.workspace.root()))
        {
            let write = self.store_versions(files, change);
            writes.push(write.map_err(|error| SaveError::Io(change.path.clone(), error))?);
        }
        // Log the writes first, in case Reins is killed while it saves.
        let work = |change| FileWrite { change, kind: WriteKind::Work };
        writes.iter().for_each(|write| files.add(work(write.clone())));
        let outcome = save_all(changes, bounds);
        for write in writes {
            // A new file's mode depends on the umask, so it is known only now.
            let path = self.versions.path(&write.path);
            let found = stat(&path).ok().flatten();
            let mode = found.as_ref().map(MetadataExt::mode);
            let real = match (&outcome, write.new.clone()) {
                (Err(_), _) => write.old.clone(),
                (Ok(()), new) => new.map(|new| Node { mode: mode.unwrap_or(new.mode), ..new }),
            };
            files.take_in(&path, real.clone());
            if real != write.new {
                files.add(work(TreeChange { old: write.new, new: real, path: write.path }));
            }
        }
        outcome
    }

    /// Stores the old and the new version of a file that is about to be saved.
    fn store_versions(&self, files: &mut OpenFiles, change: &FileChange) -> io::Result<TreeChange> {
        let (path, store) = (change.path.as_path(), &self.versions.store);
        let name = self.versions.name(path);
        let found = stat(path)?.filter(|_| change.before.is_some());
        if has_other_names(path) {
            self.versions.opaque.detach(path)?;
        }
        let old = found.as_ref().map(|found| files.version(path, &name, found, false));
        let old = match (old, &change.before) {
            (Some(old), _) if old.is_opaque() => {
                self.versions.opaque.copy(path, &old).map(|()| Some(old))?
            }
            // The file may have changed since it was read, and then the save is refused.
            (Some(old), Some(bytes)) => Some(Node { id: store.put_file(bytes)?, ..old }),
            _ => None,
        };
        let mode = found.as_ref().map(MetadataExt::mode);
        let mode = mode.or(change.mode).unwrap_or(NEW_FILE_MODE);
        let new = change.after.as_deref().map(|bytes| store.put_file(bytes)).transpose()?;
        Ok(TreeChange { path: name, old, new: new.map(|id| Node { mode, id }) })
    }

    fn coverage(&self) -> MutexGuard<'_, UndoCoverage> {
        let mut coverage = self.coverage.lock();
        if self.has_stale_coverage.swap(false, Ordering::Relaxed) {
            coverage.refresh();
        }
        coverage
    }

    fn poll_soon(&self, state: &mut MutexGuard<'_, RecorderState>) {
        match state.pause.replace(MIN_POLL_INTERVAL) {
            Some(MIN_POLL_INTERVAL) => {}
            Some(_) => _ = self.opened.notify_one(),
            None => {
                let recorder = self.itself.upgrade();
                let stat = move || recorder.map(|recorder| recorder.settle_until_closed());
                // Without the thread, the files are settled at the end of the step.
                state.pause = std::thread::Builder::new().spawn(stat).ok().and(state.pause);
            }
        }
    }

    fn settle_until_closed(&self) {
        let mut state = self.state.lock();
        while let Some(pause) = state.pause {
            if self.opened.wait_for(&mut state, pause).timed_out() {
                state.files.settle(false);
                let longer = state.pause.map(|pause| (2 * pause).min(MAX_POLL_INTERVAL));
                state.pause = longer.filter(|_| state.files.has_open());
            }
        }
    }
}

impl WriteObserver for Recorder {
    fn wants(&self, write: &WriteCall) -> bool {
        let write = &*as_covered(write);
        targets::announce(write, &mut self.coverage())
            || matches!(write, WriteCall::Content(path) if has_other_names(path))
    }

    fn before(
        &self,
        write: &WriteCall,
        call: &Arc<dyn Syscall>,
        may_lose: bool,
    ) -> Result<(), WriteBlocked> {
        let write = &*as_covered(write);
        let targets = targets::of(write, &mut self.coverage());
        let mut state = self.state.lock();
        self.poll_soon(&mut state);
        let RecorderState { files, layout, .. } = &mut *state;
        if self.has_stale_layout.swap(false, Ordering::Relaxed) {
            *layout = self.workspace.bounds().layout;
        }
        let unsaved = |path: &Path, error: io::Error| {
            WriteBlocked::Unsaved(Unsaved {
                name: self.workspace.name(path),
                reason: error.to_string(),
            })
        };
        match write {
            WriteCall::Content(path) if has_other_names(path) => {
                let detached = self.versions.opaque.detach(path);
                detached
                    .or_else(|error| if may_lose { Ok(()) } else { Err(unsaved(path, error)) })?;
            }
            // Settle first: the files in a locked folder cannot be read afterwards.
            WriteCall::Mode(path) if path.is_dir() => files.settle(false),
            _ => {}
        }
        for target in targets {
            let path = target.path.clone();
            let is_secret =
                [&path].into_iter().chain(&target.from).any(|it| layout.access(it).is_hidden());
            files.open(target, is_secret, call, may_lose).map_err(|error| unsaved(&path, error))?;
        }
        Ok(())
    }
}

/// Treats setting a large file's time as a write, since its version is identified by that time.
fn as_covered(write: &WriteCall) -> Cow<'_, WriteCall> {
    let is_large = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES);
    match write {
        WriteCall::Attributes(path) if is_large(path) && !is_pack(path) => {
            Cow::Owned(WriteCall::Content(path.clone()))
        }
        _ => Cow::Borrowed(write),
    }
}

/// Git touches a pack whenever it needs an object in it.
fn is_pack(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("objects/pack"))
}

/// Whether the file has hard links. One may be in the store, holding a version that must not change.
fn has_other_names(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() && found.nlink() > 1)
}
