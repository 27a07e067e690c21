//! Opens paths whose links are already resolved, and follows none on the way.
//!
//! A path is judged first and used later. If a link is swapped into it meanwhile, opening fails and
//! never reaches another file.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

/// Opens a file only to refer to it, without read access where the system allows.
#[cfg(target_os = "linux")]
pub const HANDLE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
pub const HANDLE: OFlags = OFlags::RDONLY;

/// Flags that follow no link and never block, as opening a named pipe would.
const SAFE_FLAGS: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Opens a folder. With `create`, also makes the missing folders on the way.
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
        // `openat2` does it in one call, but rejects flags that mean nothing with `O_PATH`.
        let extra =
            if flags.contains(HANDLE) { OFlags::NOFOLLOW | OFlags::CLOEXEC } else { SAFE_FLAGS };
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
    Ok(fs::openat(folder, name, flags | SAFE_FLAGS, Mode::from_raw_mode(0o600))?.into())
}

pub fn remove(path: &Path, flags: fs::AtFlags) -> io::Result<()> {
    let (folder, name) = parent(path, false)?;
    Ok(fs::unlinkat(folder, name, flags)?)
}

/// Sets a file's mode. An unreadable file is changed by path, since that is the only way to unlock it.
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

/// Like [`small_file`], as text. Empty if there is no such file.
pub fn small_text(path: &Path, limit: u64) -> String {
    crate::text::decode_lossy(&small_file(path, limit).unwrap_or_default())
}

/// Puts an empty file in the place of what is at `path`, and makes the folders on the way.
pub fn replace(path: &Path, mode: u32) -> io::Result<File> {
    let _ = remove(path, fs::AtFlags::empty());
    let (folder, name) = parent(path, true)?;
    let file = open_in(&folder, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
    file.set_permissions(Permissions::from_mode(mode & 0o777)).map(|()| file)
}
