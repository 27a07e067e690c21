//! What the sandbox reports of a command's writes, each just before the kernel carries it out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One system call that is about to change files. Its paths are absolute, as the command sees them,
/// with every link resolved that the call would follow. The call may still fail.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux reports writes"))]
pub enum Write {
    /// The file is opened for writing or truncated, and created if need be.
    Content(PathBuf),
    Mode(PathBuf),
    /// Times, owner or extended attributes.
    Attributes(PathBuf),
    /// A new folder, symbolic link or special file.
    Create(PathBuf),
    Remove(PathBuf),
    Link {
        from: PathBuf,
        to: PathBuf,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
        /// The two change places.
        is_exchange: bool,
    },
}

impl Write {
    /// The file that changes under all of its names, or gets one more.
    pub fn changed_file(&self) -> Option<&Path> {
        match self {
            Self::Content(path) | Self::Mode(path) | Self::Attributes(path) => Some(path),
            Self::Link { from, .. } => Some(from),
            Self::Create(_) | Self::Remove(_) | Self::Rename { .. } => None,
        }
    }
}

/// The system call behind a [`Write`].
pub trait Syscall: Send + Sync {
    /// True once the call has returned, and its command can no longer write to `path` unreported.
    fn is_done_with(&self, path: &Path) -> bool;

    /// Whether the call is going to open `path`, or to move a file there, as far as that can be told.
    fn begins_save(&self, path: &Path) -> bool;

    /// Whether any program has the file open for writing.
    fn has_writer(&self, path: &Path) -> bool;

    /// Whether a program that is no agent's has the file open for writing.
    fn meets_other_writer(&self, path: &Path) -> bool;
}

/// Why a write has to wait for the user's word: what it would destroy could not be saved.
#[derive(Debug, Clone)]
pub struct Unsaved {
    /// As the user knows it.
    pub name: String,
    pub reason: String,
}

/// Why a write cannot go ahead.
pub enum Hindrance {
    Unsaved(Unsaved),
    /// The call fails with this error.
    Failed(std::io::Error),
}

pub trait WriteObserver: Send + Sync {
    /// Whether it puts a copy in a file's place before the first write. Such an observer hears
    /// of all attributes and of new sockets, and any other only of times that are set by a path.
    fn copies_on_write(&self) -> bool {
        false
    }

    /// Whether `write` needs [`Self::before`]. Every write of the command waits while this runs.
    fn wants(&self, write: &Write) -> bool;

    /// The call waits until this returns, and may block. With `may_lose` nothing is [`Unsaved`].
    fn before(
        &self,
        write: &Write,
        call: &Arc<dyn Syscall>,
        may_lose: bool,
    ) -> Result<(), Hindrance>;
}
