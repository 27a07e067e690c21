//! Opens paths whose links are already resolved, and follows none on the way.
//!
//! A path is judged first and used later. Whoever swaps a link into it meanwhile gets an error
//! out of that, and never another file.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

/// Names a file without the right to read it, where the system can.
#[cfg(target_os = "linux")]
pub const HANDLE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
pub const HANDLE: OFlags = OFlags::RDONLY;

/// Never waits, as opening a named pipe would.
const CAREFULLY: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// With `create`, also makes the folders that are missing.
pub fn folder(path: &Path, create: bool) -> io::Result<OwnedFd> {
    let mut folder = fs::open("/", HANDLE | OFlags::CLOEXEC, Mode::empty())?;
    for name in path.strip_prefix("/").map_err(io::Error::other)? {
        if create
            && matches!(fs::statat(&folder, name, fs::AtFlags::SYMLINK_NOFOLLOW), Err(Errno::NOENT))
        {
            fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
        }
        folder = open_in(&folder, name, HANDLE | OFlags::DIRECTORY)?.into();
    }
    Ok(folder)
}

/// The folder that holds `path`, and its name there.
pub fn parent(path: &Path, create: bool) -> io::Result<(OwnedFd, &OsStr)> {
    Ok((folder(path.parent().unwrap_or(path), create)?, path.file_name().unwrap_or(".".as_ref())))
}

pub fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        // In one call, where the kernel has it. It refuses flags that mean nothing for a handle.
        let extra =
            if flags.contains(HANDLE) { OFlags::NOFOLLOW | OFlags::CLOEXEC } else { CAREFULLY };
        match fs::openat2(
            fs::CWD,
            path,
            flags | extra,
            Mode::empty(),
            fs::ResolveFlags::NO_SYMLINKS,
        ) {
            Err(Errno::NOSYS | Errno::PERM) => {}
            opened => return Ok(opened?.into()),
        }
    }
    let (folder, name) = parent(path, false)?;
    open_in(&folder, name, flags)
}

pub fn open_in(folder: &OwnedFd, name: &OsStr, flags: OFlags) -> io::Result<File> {
    Ok(fs::openat(folder, name, flags | CAREFULLY, Mode::from_raw_mode(0o600))?.into())
}

/// A file that cannot be opened gets its mode by name, which is the way to unlock it.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let permissions = Permissions::from_mode(mode);
    match open(path, OFlags::RDONLY) {
        Err(error)
            if error.kind() == io::ErrorKind::PermissionDenied && super::real(path) == path =>
        {
            std::fs::set_permissions(path, permissions)
        }
        file => file?.set_permissions(permissions),
    }
}

/// A regular file of at most `limit` bytes, or nothing.
pub fn small_file(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let found = path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= limit)?;
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    open(path, OFlags::RDONLY).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
