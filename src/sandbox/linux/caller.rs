//! Reads the arguments of a stopped system call, and resolves its paths as the caller would.
//!
//! A program that changes a path in memory while its call waits gets the kernel's boundary as
//! ever, but another file is reported than the one that it writes.

use std::cell::Cell;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::workspace::MOST_LINKS;

const PAGE: u64 = 4096;
/// Most paths are shorter, and reading less is faster.
const FIRST_READ: u64 = 256;

pub struct Caller<'a> {
    thread: u32,
    /// The top of the command's own mounts.
    root: &'a OwnedFd,
    /// Its files may be others' too, until a write to their path is heard of.
    shares_files: bool,
    /// The descriptor that a resolved path has stood for.
    pub descriptor: Cell<Option<i32>>,
}

pub struct Target {
    /// A descriptor, or `AT_FDCWD`.
    pub folder: i32,
    /// Of a path from that folder. Without one, the descriptor itself is meant.
    pub address: u64,
}

impl<'a> Caller<'a> {
    pub fn new(thread: u32, root: &'a OwnedFd, shares_files: bool) -> Self {
        Self { thread, root, shares_files, descriptor: Cell::new(None) }
    }

    pub fn open_root(thread: u32) -> io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        Ok(rustix::fs::open(format!("/proc/{thread}/root"), flags, Mode::empty())?)
    }

    pub fn resolve(&self, target: Target, follows: bool) -> io::Result<PathBuf> {
        let path = if target.address == 0 { PathBuf::new() } else { self.path(target.address)? };
        self.resolve_path(target.folder, path, follows)
    }

    /// The file that binding a socket to this `sockaddr` creates, if any.
    pub fn socket(&self, address: u64, length: u64) -> io::Result<Option<PathBuf>> {
        let mut bytes = vec![0; (length as u32 as usize).min(size_of::<libc::sockaddr_un>())];
        self.read(address, &mut bytes)?;
        let name = bytes.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()).unwrap_or_default();
        let name = name.split(|byte| *byte == 0).next().filter(|name| !name.is_empty());
        let path = name.map(|name| OsString::from_vec(name.into()).into());
        path.map(|path| self.resolve_path(libc::AT_FDCWD, path, false)).transpose()
    }

    fn resolve_path(&self, folder: i32, mut path: PathBuf, follows: bool) -> io::Result<PathBuf> {
        if path.as_os_str().is_empty() && folder >= 0 {
            self.descriptor.set(Some(folder));
        }
        if path.is_relative() {
            let link = match folder {
                libc::AT_FDCWD => "cwd".to_owned(),
                number => format!("fd/{number}"),
            };
            path = self.own_link(link.as_ref())?.join(path);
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
                    // Its parent is not the one that its name suggests.
                    Some(Component::ParentDir) if walked == Path::new("/proc/thread-self") => {
                        return Err(Errno::NOENT.into());
                    }
                    Some(Component::ParentDir) => _ = walked.pop(),
                    Some(Component::CurDir | Component::Prefix(_)) => {}
                    Some(Component::Normal(name)) => {
                        walked.push(name);
                        let stays = !follows && parts.as_path().as_os_str().is_empty();
                        if !has_no_links
                            && !stays
                            && let Some(goal) = self.link_at(&walked)?
                        {
                            if parts.as_path().as_os_str().is_empty() {
                                self.note_descriptor(&walked)?;
                            }
                            walked.pop();
                            break goal.join(parts.as_path());
                        }
                    }
                }
            };
        }
        Err(Errno::LOOP.into())
    }

    /// A link in `/proc` leads to an open file, whatever has taken its path since. Only the
    /// caller's own descriptor can be made to follow a copy.
    fn note_descriptor(&self, link: &Path) -> io::Result<()> {
        let own = ["/proc/self/fd", "/proc/thread-self/fd"]
            .iter()
            .find_map(|it| link.strip_prefix(it).ok());
        if let Some(number) = own.and_then(|number| number.to_str()?.parse().ok()) {
            self.descriptor.set(Some(number));
        } else if self.shares_files && link.starts_with("/proc") {
            let seen = Path::new(&format!("/proc/{}/root", self.thread))
                .join(link.strip_prefix("/").unwrap_or(link));
            if seen.metadata().is_ok_and(|found| found.is_file() && found.nlink() > 1) {
                return Err(Errno::STALE.into());
            }
        }
        Ok(())
    }

    /// `/proc/self` means the caller, and not the process that reads it.
    fn link_at(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let own =
            ["/proc/self", "/proc/thread-self"].iter().find_map(|it| path.strip_prefix(it).ok());
        if let Some(rest) = own {
            return match self.own_link(rest) {
                Err(error) if Errno::from_io_error(&error) == Some(Errno::STALE) => Err(error),
                goal => Ok(goal.ok()),
            };
        }
        let inside = path.strip_prefix("/").unwrap_or(path);
        let goal = rustix::fs::readlinkat(self.root, inside, Vec::new()).ok();
        Ok(goal.map(|goal| OsString::from_vec(goal.into_bytes()).into()))
    }

    /// A link in the caller's folder of `/proc`. A file that it opened only to read, and that has
    /// lost its name since, may live on as another worktree's: that one is stale.
    fn own_link(&self, name: &Path) -> io::Result<PathBuf> {
        let link = Path::new(&format!("/proc/{}", self.thread)).join(name);
        let goal = fs::read_link(&link)?;
        let is_stale = self.shares_files
            && goal.as_os_str().as_encoded_bytes().ends_with(b" (deleted)")
            && link.symlink_metadata()?.mode() & libc::S_IWUSR == 0
            && link.metadata()?.nlink() > 0;
        if is_stale { Err(Errno::STALE.into()) } else { Ok(goal) }
    }

    pub fn is_git(&self) -> bool {
        self.own_link("exe".as_ref()).is_ok_and(|program| program.ends_with("git"))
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
    let reads_itself = |root| Caller::new(thread, &root, false).number(&raw const sample as u64);
    !is_forbidden && Caller::open_root(thread).and_then(reads_itself).is_ok()
}
