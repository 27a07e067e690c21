//! Tells whether somebody else has saved a file while a command was at work on it.
//!
//! The kernel tells of each save, but not whose it is. So saves are counted against those that the
//! sandbox has announced, and one too many is somebody else's.

use std::collections::HashMap;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use crate::workspace::watch::{Save, WatchId, Watcher};

pub struct Tally {
    counter: Arc<Counter>,
    /// The counting thread ends when this is closed.
    _lifeline: PipeWriter,
}

struct Counter {
    watcher: Watcher,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    files: HashMap<PathBuf, Account>,
    /// Each watched folder, and how many of `files` are in it.
    folders: HashMap<WatchId, (PathBuf, usize)>,
}

struct Account {
    watch: WatchId,
    /// Announced, and not yet heard of.
    closes_due: u32,
    renames_due: u32,
    has_others_save: bool,
}

impl Account {
    fn due(&mut self, save: Save) -> &mut u32 {
        match save {
            Save::Close => &mut self.closes_due,
            Save::Rename => &mut self.renames_due,
        }
    }
}

impl Tally {
    /// `None` where the system has no watches left.
    pub fn start() -> Option<Self> {
        let counter = Arc::new(Counter { watcher: Watcher::of_saves()?, counts: Mutex::default() });
        let ((lifeline, _lifeline), own) = (std::io::pipe().ok()?, counter.clone());
        std::thread::Builder::new().spawn(move || own.count_at_once(&lifeline)).ok()?;
        Some(Self { counter, _lifeline })
    }

    /// The last process to close this waits for the kernel.
    pub fn watch_queue(&self) -> Option<OwnedFd> {
        self.counter.watcher.queue()?.try_clone_to_owned().ok()
    }

    /// Counts the saves of `path` from now on. Returns whether they were not counted before.
    pub fn follow(&self, path: &Path) -> bool {
        let mut counts = self.counter.current();
        let folder = path.parent().filter(|_| !counts.files.contains_key(path));
        let Some((folder, watch)) =
            folder.zip(folder.and_then(|it| self.counter.watcher.watch(it)))
        else {
            return false;
        };
        // A folder that has moved keeps its watch.
        let followed = counts.folders.get(&watch).map_or(0, |(_, followed)| *followed);
        counts.folders.insert(watch, (folder.to_owned(), followed + 1));
        counts.files.insert(
            path.to_owned(),
            Account { watch, closes_due: 0, renames_due: 0, has_others_save: false },
        );
        true
    }

    /// A command is about to begin `count` such saves.
    pub fn announce(&self, path: &Path, save: Save, count: u32) {
        if let Some(account) = self.counter.counts.lock().files.get_mut(path) {
            *account.due(save) = account.due(save).saturating_add(count);
        }
    }

    /// For a file that is about to lose this name: how often commands have it open.
    pub fn take_closes_due(&self, path: &Path) -> u32 {
        let mut counts = self.counter.current();
        counts.files.get_mut(path).map_or(0, |account| std::mem::take(&mut account.closes_due))
    }

    /// Whether there has been one since the last call.
    pub fn take_others_save(&self, path: &Path) -> bool {
        let mut counts = self.counter.current();
        counts.files.get_mut(path).is_some_and(|it| std::mem::take(&mut it.has_others_save))
    }

    pub fn forget(&self, path: &Path) {
        let mut counts = self.counter.counts.lock();
        let Some(Account { watch, .. }) = counts.files.remove(path) else { return };
        match counts.folders.get_mut(&watch) {
            Some((_, followed @ 2..)) => *followed -= 1,
            Some(_) | None => {
                counts.folders.remove(&watch);
                self.counter.watcher.unwatch(watch);
            }
        }
    }
}

impl Counter {
    /// Two closes that wait in the queue together would count as one.
    fn count_at_once(&self, lifeline: &PipeReader) {
        let Some(queue) = self.watcher.queue() else { return };
        let mut both = [PollFd::new(&queue, PollFlags::IN), PollFd::new(lifeline, PollFlags::IN)];
        while retry_on_intr(|| poll(&mut both, None)).is_ok() && both[1].revents().is_empty() {
            drop(self.current());
        }
    }

    fn current(&self) -> MutexGuard<'_, Counts> {
        let mut counts = self.counts.lock();
        let Counts { files, folders } = &mut *counts;
        let saves = self.watcher.saves();
        if saves.is_none() {
            files.values_mut().for_each(|account| account.has_others_save = true);
        }
        for (watch, name, save) in saves.into_iter().flatten() {
            let account = folders.get(&watch).and_then(|(at, _)| files.get_mut(&at.join(name)));
            if let Some(account) = account {
                account.has_others_save |= *account.due(save) == 0;
                *account.due(save) = account.due(save).saturating_sub(1);
            }
        }
        counts
    }
}
