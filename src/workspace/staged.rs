//! A file's new content, written beside it and then renamed over it.
//!
//! On Linux it has no name until it is complete, so a crash leaves nothing in the user's project.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".reins-";
const OPEN_FILES: &str = "/proc/self/fd";

pub struct Staged {
    pub file: File,
    name: Option<TempPath>,
}

impl Staged {
    /// The umask applies to `mode`.
    pub fn new(folder: &Path, mode: u32) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags};
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            if Path::new(OPEN_FILES).exists()
                && let Ok(file) = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode))
            {
                return Ok(Self { file: file.into(), name: None });
            }
        }
        let named = Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder);
        let (file, name) = named?.into_parts();
        Ok(Self { file, name: Some(name) })
    }

    pub fn replace(self, folder: &Path, path: &Path) -> io::Result<()> {
        self.file.sync_data()?;
        let open_file = format!("{OPEN_FILES}/{}", self.file.as_raw_fd());
        let link = |name: &Path| {
            Ok(rustix::fs::linkat(CWD, &open_file, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        };
        let name = match self.name {
            Some(name) => name,
            None => Builder::new().prefix(PREFIX).make_in(folder, link)?.into_temp_path(),
        };
        Ok(name.persist(path)?)
    }
}
