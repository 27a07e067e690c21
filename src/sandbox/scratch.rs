//! A session's own folder among the temporary files. It goes with the session.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::workspace::TMP;

/// In a scratch folder: what commands get as their temporary folder.
pub const TEMP: &str = "t";
/// An empty file, which is shown in place of a hidden one.
pub const VEIL: &str = "veil";
/// The same for a folder.
pub const FOLDER_VEIL: &str = "empty";
/// Where the commands' `/dev` is put together.
pub const DEVICES: &str = "dev";

pub struct Scratch {
    folder: TempDir,
    /// systemd does not clean out a folder that is locked, however long the session.
    _lock: File,
    /// Holds the scratch folder of each of this user's sessions.
    pub all_sessions: PathBuf,
}

impl Scratch {
    /// In `/tmp` where it can be: a socket's whole path has to fit in about 100 bytes.
    pub fn create() -> io::Result<Self> {
        Self::create_in(Path::new(TMP)).or_else(|_| Self::create_in(&std::env::temp_dir()))
    }

    fn create_in(shared: &Path) -> io::Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let all_sessions = shared.canonicalize()?.join(format!("reins-{user}"));
        let _ = DirBuilder::new().mode(0o700).create(&all_sessions);
        let found = all_sessions.symlink_metadata()?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not yours alone", all_sessions.display())));
        }
        let folder = tempfile::Builder::new().prefix("").tempdir_in(&all_sessions)?;
        for name in [TEMP, DEVICES, FOLDER_VEIL] {
            std::fs::create_dir(folder.path().join(name))?;
        }
        File::create(folder.path().join(VEIL))?;
        let lock = File::open(folder.path())?;
        let _ = lock.try_lock();
        Ok(Self { folder, _lock: lock, all_sessions })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn temp(&self) -> PathBuf {
        self.path().join(TEMP)
    }
}
