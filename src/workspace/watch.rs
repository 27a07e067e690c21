//! Says which names in watched folders have changed since it was last asked.
//!
//! It reads the kernel's queue when asked. A watcher with a thread of its own, as `notify` has,
//! may not have heard yet of a secret that was saved just before a command starts.

use std::ffi::OsString;

pub use system::Watcher;

pub type WatchId = i32;
/// `None` if some were missed.
pub type Changes = Option<Vec<(WatchId, OsString)>>;

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::{Changes, WatchId};

    /// The magic numbers of 9p, NFS, FUSE, CIFS and SMB2.
    const REMOTE: [u32; 5] = [0x0102_1997, 0x6969, 0x6573_5546, 0xff53_4d42, 0xfe53_4d42];

    pub struct Watcher {
        queue: OwnedFd,
        pub capacity: usize,
        /// What it hears of, besides names that come and go and files that are closed.
        more: WatchFlags,
    }

    impl Watcher {
        /// It also hears of a write to a file that stays open.
        pub fn of_writes() -> Option<Self> {
            Some(Self { more: WatchFlags::MODIFY, ..Self::new()? })
        }

        pub fn new() -> Option<Self> {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            // The user's editor needs watches too.
            Some(Self {
                queue,
                capacity: limit.trim().parse::<usize>().ok()? / 2,
                more: WatchFlags::empty(),
            })
        }

        pub fn queue(&self) -> Option<BorrowedFd<'_>> {
            Some(self.queue.as_fd())
        }

        /// A folder that has moved keeps its id.
        pub fn watch(&self, folder: &Path) -> Option<WatchId> {
            // Another machine's changes, or those from the Windows side of WSL, raise no event.
            rustix::fs::statfs(folder)
                .ok()
                .filter(|system| !REMOTE.contains(&(system.f_type as u32)))?;
            let arrivals = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
            let departures = WatchFlags::DELETE | WatchFlags::MOVED_FROM;
            let flags = arrivals
                | departures
                | self.more
                | WatchFlags::ATTRIB
                | WatchFlags::ONLYDIR
                | WatchFlags::DONT_FOLLOW;
            inotify::add_watch(&self.queue, folder, flags).ok()
        }

        pub fn changes(&self) -> Changes {
            let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
            let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
            let mut changes = Vec::new();
            let mut whole = true;
            while let Ok(event) = reader.next() {
                whole &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                if let Some(name) = event.file_name() {
                    changes.push((event.wd(), OsStr::from_bytes(name.to_bytes()).to_owned()));
                }
            }
            whole.then_some(changes)
        }
    }
}

/// Elsewhere every folder is polled.
#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Watcher {
        pub capacity: usize,
    }

    impl Watcher {
        pub fn of_writes() -> Option<Self> {
            None
        }

        pub fn new() -> Option<Self> {
            None
        }

        pub fn queue(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
            None
        }

        pub fn watch(&self, _folder: &std::path::Path) -> Option<super::WatchId> {
            None
        }

        pub fn changes(&self) -> super::Changes {
            None
        }
    }
}
