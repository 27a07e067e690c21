//! The user's folders that a rule of an agent's could pass off as a cache or as build output.
//!
//! The rule outlasts its session, so the list does too. Sessions only append to it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::config::Home;
use crate::workspace::Store;

pub struct GuardedFolders {
    /// Holds their paths, each ended by a zero byte.
    list: PathBuf,
    folders: HashSet<PathBuf>,
}

impl GuardedFolders {
    /// Those of the workspace at `root`. It is empty until [`Self::refresh`].
    pub fn of(root: &Path, store: &Store) -> Self {
        let name = Store::id_of(root.as_os_str().as_bytes()).0;
        Self { list: store.root().join("guarded").join(name), folders: HashSet::new() }
    }

    /// Takes in what other sessions have added.
    pub fn refresh(&mut self) {
        let bytes = fs::read(&self.list).unwrap_or_default();
        self.folders.extend(bytes.split(|byte| *byte == 0).map(|it| OsStr::from_bytes(it).into()));
    }

    pub fn contains(&self, folder: &Path) -> bool {
        self.folders.contains(folder)
    }

    /// On a full disk, only this session knows of it.
    pub fn add(&mut self, folder: &Path) {
        if self.folders.insert(folder.to_owned()) {
            let _ = self.list.parent().map(Home::create_private);
            let list = File::options().create(true).append(true).open(&self.list);
            let entry = [folder.as_os_str().as_bytes(), &[0]].concat();
            let _ = list.and_then(|mut list| list.write_all(&entry));
        }
    }
}
