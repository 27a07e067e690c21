//! The private temporary folder, and how it stands in for `/tmp`.
//!
//! The machine's `/tmp` is closed. Where the private folder is mounted there, it has all names but
//! those that hold something open, and file tools have to see what commands see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::policy::{Access, Layout};

pub const TMP: &str = "/tmp";

pub struct Temp {
    pub folder: PathBuf,
    /// Holds every session's private folder.
    all_sessions: PathBuf,
    mounted: bool,
    /// The machine's names in `/tmp` that hold something open.
    shown: Mutex<BTreeSet<PathBuf>>,
}

impl Temp {
    pub fn new(folder: PathBuf, all_sessions: PathBuf, mounted: bool) -> Self {
        Self {
            folder,
            all_sessions,
            mounted: mounted && !Path::new(TMP).is_symlink(),
            shown: Mutex::default(),
        }
    }

    /// Where the file is that commands know as `path`. One that only the machine has is closed, and
    /// can be asked for.
    pub(super) fn behind(&self, path: PathBuf) -> PathBuf {
        let Some(rest) = path.strip_prefix(TMP).ok().filter(|_| self.mounted) else { return path };
        let is_machines = rest.iter().next().is_some_and(|name| {
            let top = Path::new(TMP).join(name);
            self.shown.lock().contains(&top)
                || top.exists() && self.folder.join(name).symlink_metadata().is_err()
        });
        if is_machines { path } else { self.folder.join(rest) }
    }

    /// What commands call the file at `path`.
    pub(super) fn name(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.folder).ok()?;
        self.mounted.then(|| Path::new(TMP).join(rest))
    }

    pub(super) fn lay_out(&self, layout: &mut Layout) {
        if !Path::new(TMP).is_symlink() {
            layout.set(TMP, Access::Closed);
        }
        layout.set(&self.all_sessions, Access::Secret);
        layout.set(&self.folder, Access::Write);
    }

    /// Closes the folders on the way to what is open in `/tmp`, which would else be the private one's.
    pub(super) fn make_way(&self, layout: &mut Layout) {
        let open = layout.entries().filter(|(_, access)| !access.is_hidden());
        let tops = open.filter_map(|(path, _)| {
            Some(Path::new(TMP).join(path.strip_prefix(TMP).ok()?.iter().next()?))
        });
        let tops: BTreeSet<_> = tops.filter(|top| *top != self.all_sessions).collect();
        for top in &tops {
            if layout.access(top) == Access::Closed {
                layout.set(top, Access::Closed);
            }
        }
        *self.shown.lock() = tops;
    }
}
