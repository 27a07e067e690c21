//! Removes the scratch worktrees that are still being made or removed when the process ends. A helper
//! process does that, so that nobody waits for a copy that is no longer wanted.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::sandbox::helper;
use crate::workspace::remove_folder;

pub const ARGUMENT: &str = "__remove";

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Call this before the folder is made.
pub(super) fn add(folder: &Path) {
    FOLDERS.lock().insert(folder.to_owned());
}

/// Call this once the folder is gone.
pub(super) fn forget(folder: &Path) {
    FOLDERS.lock().remove(folder);
}

/// Call this as the process is about to end.
pub fn hand_over() -> io::Result<()> {
    let folders = std::mem::take(&mut *FOLDERS.lock());
    if !folders.is_empty() {
        let (ours, theirs) = UnixStream::pair()?;
        helper(ARGUMENT, theirs.into())?
            .env_clear()
            .args(folders)
            .current_dir("/")
            .process_group(0)
            .spawn()?;
        // The socket closes with this process, and by then no thread is copying any more.
        std::mem::forget(ours);
    }
    Ok(())
}

pub fn main() -> io::Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    std::env::args_os().skip(2).try_for_each(|folder| remove_folder(Path::new(&folder)))
}
