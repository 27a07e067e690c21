//! Reads the arguments of a stopped system call, and resolves its paths as the caller would.
//!
//! A program that changes a path in memory while its call waits gets the kernel's boundary as
//! ever, but another file is reported than the one that it writes.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

const PAGE: u64 = 4096;
/// Most paths are shorter, and reading less is faster.
const FIRST_READ: u64 = 256;
const MOST_LINKS: usize = 40;

pub struct Caller<'a> {
    pub thread: u32,
    /// The top of the command's own mounts.
    pub root: &'a OwnedFd,
}

pub struct Target {
    /// A descriptor, or `AT_FDCWD`.
    pub folder: i32,
    /// Of a path from that folder. Without one, the descriptor itself is meant.
    pub address: u64,
}

impl Caller<'_> {
    pub fn open_root(thread: u32) -> io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        Ok(rustix::fs::open(format!("/proc/{thread}/root"), flags, Mode::empty())?)
    }

    pub fn resolve(&self, target: Target, follows: bool) -> io::Result<PathBuf> {
        let mut path =
            if target.address == 0 { PathBuf::new() } else { self.path(target.address)? };
        if path.is_relative() {
            let link = match target.folder {
                libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
                number => format!("/proc/{}/fd/{number}", self.thread),
            };
            path = fs::read_link(link)?.join(path);
        }
        let way = if follows { &path } else { path.parent().unwrap_or(&path) };
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let strictly = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        let has_no_links = matches!(
            rustix::fs::openat2(self.root, way, flags, Mode::empty(), strictly),
            Ok(_) | Err(Errno::NOENT | Errno::NOTDIR)
        );
        self.walk(&path, follows, has_no_links)
    }

    fn walk(&self, path: &Path, follows: bool, has_no_links: bool) -> io::Result<PathBuf> {
        let (mut walked, mut rest) = (PathBuf::from("/"), path.to_owned());
        for _ in 0..MOST_LINKS {
            let mut parts = rest.components();
            rest = loop {
                match parts.next() {
                    None => return Ok(walked),
                    Some(Component::RootDir) => walked = "/".into(),
                    Some(Component::ParentDir) => _ = walked.pop(),
                    Some(Component::CurDir | Component::Prefix(_)) => {}
                    Some(Component::Normal(name)) => {
                        walked.push(name);
                        let stays = !follows && parts.as_path().as_os_str().is_empty();
                        if !has_no_links
                            && !stays
                            && let Some(goal) = self.link_at(&walked)
                        {
                            walked.pop();
                            break goal.join(parts.as_path());
                        }
                    }
                }
            };
        }
        Err(Errno::LOOP.into())
    }

    /// `/proc/self` means the caller, and not the process that reads it.
    fn link_at(&self, path: &Path) -> Option<PathBuf> {
        let own =
            ["/proc/self", "/proc/thread-self"].iter().find_map(|it| path.strip_prefix(it).ok());
        if let Some(rest) = own {
            return fs::read_link(Path::new(&format!("/proc/{}", self.thread)).join(rest)).ok();
        }
        let goal = rustix::fs::readlinkat(self.root, path.strip_prefix("/").ok()?, Vec::new());
        Some(OsString::from_vec(goal.ok()?.into_bytes()).into())
    }

    pub fn number(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    /// It reads no further than the page that it is on, since the next may not be mapped.
    fn path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = Vec::new();
        while bytes.len() < libc::PATH_MAX as usize {
            let (known, at) = (bytes.len(), address.wrapping_add(bytes.len() as u64));
            let most = if known == 0 { FIRST_READ } else { PAGE };
            bytes.resize(known + most.min(PAGE - at % PAGE) as usize, 0);
            self.read(at, &mut bytes[known..])?;
            if let Some(end) = bytes.iter().position(|byte| *byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes).into());
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `bytes`, and checks the other process's address itself.
        let length = unsafe {
            libc::process_vm_readv(self.thread as i32, &raw const local, 1, &raw const remote, 1, 0)
        };
        match usize::try_from(length) {
            Ok(length) if length == bytes.len() => Ok(()),
            Ok(_) => Err(Errno::FAULT.into()),
            Err(_) => Err(io::Error::last_os_error()),
        }
    }
}

/// Whether this process may read a command's memory. Yama can forbid it, and so can a container.
pub fn is_readable(has_namespaces: bool) -> bool {
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let is_forbidden = yama.starts_with('3') || yama.starts_with('2') && !has_namespaces;
    let (sample, thread) = (1_u64, std::process::id());
    let reads_itself = |root| Caller { thread, root: &root }.number(&raw const sample as u64);
    !is_forbidden && Caller::open_root(thread).and_then(reads_itself).is_ok()
}
