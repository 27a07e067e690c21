//! The private temporary folder, and how it stands in for `/tmp`.
//!
//! The machine's `/tmp` is closed, but for the names in it that a command mentions or needs, which
//! are shown read-only. Where the private folder is mounted there, it has all other names, and
//! file tools have to see what commands see.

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

    /// Shows the machine's `/tmp/NAME` wherever `text` mentions it.
    pub fn notice_mentions(&self, text: &str) {
        let ends_name = |c: char| c.is_whitespace() || "/'\"`;:&|<>()".contains(c);
        for rest in text.split("/tmp/").skip(1) {
            self.show(&Path::new(TMP).join(rest.split(ends_name).next().unwrap_or_default()));
        }
    }

    /// Where the file is that commands know as `path`.
    pub(super) fn behind(&self, path: PathBuf) -> PathBuf {
        match path.strip_prefix(TMP) {
            Ok(rest) if !self.show(&path) && self.mounted => self.folder.join(rest),
            Ok(_) | Err(_) => path,
        }
    }

    /// What commands call the file at `path`.
    pub(super) fn name(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.folder).ok()?;
        self.mounted.then(|| Path::new(TMP).join(rest))
    }

    pub(super) fn lay_out<'a>(
        &self,
        layout: &mut Layout,
        needed: impl Iterator<Item = &'a PathBuf>,
    ) {
        for path in needed {
            self.show(path);
        }
        let shown = self.shown.lock();
        let visible: Vec<_> =
            shown.iter().filter(|path| !layout.access(path).is_hidden()).collect();
        visible.into_iter().for_each(|path| layout.set(path, Access::Read));
        if !Path::new(TMP).is_symlink() {
            layout.set(TMP, Access::Closed);
        }
        layout.set(&self.all_sessions, Access::Secret);
        layout.set(&self.folder, Access::Write);
    }

    /// Shows the name in `/tmp` that holds `path`, if it is the machine's, and says whether it is.
    fn show(&self, path: &Path) -> bool {
        let Some(name) = path.strip_prefix(TMP).ok().and_then(|rest| rest.iter().next()) else {
            return false;
        };
        let top = Path::new(TMP).join(name);
        let mut shown = self.shown.lock();
        // Kerberos keeps its tickets there.
        let is_showable = name != ".."
            && top != self.all_sessions
            && !name.to_string_lossy().starts_with("krb5cc");
        if is_showable && top.exists() && self.folder.join(name).symlink_metadata().is_err() {
            shown.insert(top.clone());
        }
        shown.contains(&top)
    }
}
