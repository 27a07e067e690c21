//! The private temporary folder, which stands in for `/tmp`.
//!
//! The machine's `/tmp` is closed. When the private folder is mounted over it, only the entries
//! that hold an open path remain the machine's. File tools must see the same files as commands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::policy::{Access, Layout};

pub const TMP: &str = "/tmp";

pub struct TempFolder {
    pub folder: PathBuf,
    /// The parent of every session's private folder.
    all_sessions: PathBuf,
    mounted: bool,
    /// The entries of the machine's `/tmp` that hold an open path.
    shown: Mutex<BTreeSet<PathBuf>>,
}

impl TempFolder {
    pub fn new(folder: PathBuf, all_sessions: PathBuf, mounted: bool) -> Self {
        Self {
            folder,
            all_sessions,
            mounted: mounted && !Path::new(TMP).is_symlink(),
            shown: Mutex::default(),
        }
    }

    /// The real path of what commands see at `path`. A file that exists only in the machine's
    /// `/tmp` keeps its path, so that a grant can be requested for it.
    pub(super) fn real_path(&self, path: PathBuf) -> PathBuf {
        let Some(rest) = path.strip_prefix(TMP).ok().filter(|_| self.mounted) else { return path };
        let is_machines = rest.iter().next().is_some_and(|name| {
            let top = Path::new(TMP).join(name);
            self.shown.lock().contains(&top)
                || top.exists() && self.folder.join(name).symlink_metadata().is_err()
        });
        if is_machines { path } else { self.folder.join(rest) }
    }

    /// `path`, as commands see it.
    pub fn name(&self, path: &Path) -> Option<PathBuf> {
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

    /// Closes the entries of `/tmp` above open paths, which would otherwise resolve into the
    /// private folder.
    pub(super) fn close_ancestors(&self, layout: &mut Layout) {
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
