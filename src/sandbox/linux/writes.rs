//! The system calls that open or change files: which ones a filter stops, and what each is about to do.
//!
//! A descriptor's writes need no entry, since opening it for writing has one. `io_uring`, which
//! would go unreported, is refused to every command.

use std::io;
use std::path::PathBuf;

use rustix::io::Errno;
use seccompiler::SeccompCmpOp;

use super::caller::{Caller, Target};
use super::notifications::Notification;
use super::seccomp::Case;
use crate::sandbox::order::Reporting;
use crate::workspace::Write;

/// The same on every architecture, and missing from `libc` for some.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
const WRITING: [i32; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

/// Which arguments name a file.
#[derive(Clone, Copy)]
enum Name {
    Path(usize),
    /// A folder's descriptor, and a path from there in the next argument.
    At(usize),
    Descriptor,
}

/// Whether a call follows a link at the end of its path.
#[derive(Clone, Copy)]
enum Follows {
    Yes,
    No,
    /// Unless this argument has `AT_SYMLINK_NOFOLLOW`.
    ByFlags(usize),
}

#[derive(Clone, Copy)]
enum Shape {
    /// With the argument that holds its flags.
    Open(Name, usize),
    /// `openat2`, whose flags are in memory.
    OpenHow,
    /// `creat`, which has none.
    #[cfg(target_arch = "x86_64")]
    OpenAnew,
    Truncate,
    Mode(Name, Follows),
    Times(Name, Follows),
    /// Owner or extended attributes.
    Attributes(Name, Follows),
    Create(Name),
    Bind,
    Remove(Name),
    Link(Name, Name),
    Rename(Name, Name),
}

fn shapes() -> impl Iterator<Item = (i64, Shape)> {
    use Follows::{ByFlags, No, Yes};
    use Name::{At, Descriptor, Path};
    use Shape::*;
    const EVERYWHERE: &[(i64, Shape)] = &[
        (libc::SYS_openat, Open(At(0), 2)),
        (libc::SYS_openat2, OpenHow),
        (libc::SYS_truncate, Truncate),
        (libc::SYS_fchmod, Mode(Descriptor, Yes)),
        (libc::SYS_fchmodat, Mode(At(0), Yes)),
        (FCHMODAT2, Mode(At(0), ByFlags(3))),
        (libc::SYS_mkdirat, Create(At(0))),
        (libc::SYS_mknodat, Create(At(0))),
        (libc::SYS_symlinkat, Create(At(1))),
        (libc::SYS_bind, Bind),
        (libc::SYS_unlinkat, Remove(At(0))),
        (libc::SYS_linkat, Link(At(0), At(2))),
        (libc::SYS_renameat2, Rename(At(0), At(2))),
        #[cfg(not(target_arch = "riscv64"))]
        (libc::SYS_renameat, Rename(At(0), At(2))),
        (libc::SYS_utimensat, Times(At(0), ByFlags(3))),
        (libc::SYS_fchownat, Attributes(At(0), ByFlags(4))),
        (libc::SYS_fchown, Attributes(Descriptor, Yes)),
        (libc::SYS_setxattr, Attributes(Path(0), Yes)),
        (libc::SYS_lsetxattr, Attributes(Path(0), No)),
        (libc::SYS_fsetxattr, Attributes(Descriptor, Yes)),
        (SETXATTRAT, Attributes(At(0), ByFlags(2))),
        (libc::SYS_removexattr, Attributes(Path(0), Yes)),
        (libc::SYS_lremovexattr, Attributes(Path(0), No)),
        (libc::SYS_fremovexattr, Attributes(Descriptor, Yes)),
        (REMOVEXATTRAT, Attributes(At(0), ByFlags(2))),
    ];
    #[cfg(target_arch = "x86_64")]
    const OLDER: &[(i64, Shape)] = &[
        (libc::SYS_open, Open(Path(0), 1)),
        (libc::SYS_creat, OpenAnew),
        (libc::SYS_chmod, Mode(Path(0), Yes)),
        (libc::SYS_mkdir, Create(Path(0))),
        (libc::SYS_mknod, Create(Path(0))),
        (libc::SYS_symlink, Create(Path(1))),
        (libc::SYS_unlink, Remove(Path(0))),
        (libc::SYS_rmdir, Remove(Path(0))),
        (libc::SYS_link, Link(Path(0), Path(1))),
        (libc::SYS_rename, Rename(Path(0), Path(1))),
        (libc::SYS_utime, Times(Path(0), Yes)),
        (libc::SYS_utimes, Times(Path(0), Yes)),
        (libc::SYS_futimesat, Times(At(0), Yes)),
        (libc::SYS_chown, Attributes(Path(0), Yes)),
        (libc::SYS_lchown, Attributes(Path(0), No)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    const OLDER: &[(i64, Shape)] = &[];
    EVERYWHERE.iter().chain(OLDER).copied()
}

pub enum Intent {
    Read { path: PathBuf, closes_on_exec: bool },
    Write(Write),
}

pub fn cases(Reporting { attributes: with_attributes, reads }: Reporting) -> Vec<Case> {
    let cases = shapes().flat_map(|(call, shape)| match shape {
        Shape::Open(_, flags) if !reads => {
            let has = |flag: i32| (flags as u8, SeccompCmpOp::MaskedEq(flag as u64), flag as u64);
            WRITING.map(|flag| (call, vec![has(flag)])).into()
        }
        // An installer sets the time of each file that it has open for writing anyway.
        Shape::Times(Name::At(at), _) if !with_attributes => {
            vec![(call, vec![(at as u8 + 1, SeccompCmpOp::Ne, 0)])]
        }
        Shape::Attributes(..) | Shape::Bind if !with_attributes => Vec::new(),
        _ => vec![(call, Vec::new())],
    });
    cases.collect()
}

/// Whether a call opens a file, or moves one into its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saves {
    Never,
    /// It fails if the file exists, as the first try of `mv` does.
    IfNew,
    Always,
}

pub fn saves(call: &Notification) -> Saves {
    let number = i64::from(call.data.nr);
    let has = |argument: usize, flag: u32| call.data.args[argument] as u32 & flag != 0;
    match shapes().find(|(known, _)| *known == number).map(|(_, shape)| shape) {
        Some(Shape::Open(_, flags)) if has(flags, libc::O_EXCL as u32) => Saves::IfNew,
        _ if number == libc::SYS_renameat2 && has(4, libc::RENAME_NOREPLACE) => Saves::IfNew,
        Some(Shape::Open(..) | Shape::OpenHow | Shape::Rename(..)) => Saves::Always,
        #[cfg(target_arch = "x86_64")]
        Some(Shape::OpenAnew) => Saves::Always,
        _ => Saves::Never,
    }
}

pub fn makes_link(call: &Notification) -> bool {
    #[cfg(target_arch = "x86_64")]
    if i64::from(call.data.nr) == libc::SYS_symlink {
        return true;
    }
    i64::from(call.data.nr) == libc::SYS_symlinkat
}

/// `None` for a call that changes no named file, nor opens one `with_reads`.
pub fn decode(
    call: &Notification,
    caller: &Caller<'_>,
    with_reads: bool,
) -> io::Result<Option<Intent>> {
    let (number, arguments) = (i64::from(call.data.nr), call.data.args);
    let Some((_, shape)) = shapes().find(|(known, _)| *known == number) else { return Ok(None) };
    let has = |argument: usize, flag: i32| arguments[argument] as i32 & flag != 0;
    let path = |name: Name, follows: Follows| {
        let target = match name {
            Name::Path(at) => Target { folder: libc::AT_FDCWD, address: arguments[at] },
            Name::At(at) => Target { folder: arguments[at] as i32, address: arguments[at + 1] },
            Name::Descriptor => Target { folder: arguments[0] as i32, address: 0 },
        };
        let follows = match follows {
            Follows::Yes => true,
            Follows::No => false,
            Follows::ByFlags(flags) => !has(flags, libc::AT_SYMLINK_NOFOLLOW),
        };
        caller.resolve(target, follows)
    };
    let open = |name: Name, flags: i32| {
        let is_nameless = flags & libc::O_TMPFILE == libc::O_TMPFILE;
        let writes = WRITING.iter().any(|flag| flags & flag != 0);
        // A handle gives no content, and opening the file through it is a call of its own.
        if is_nameless || !writes && (!with_reads || flags & libc::O_PATH != 0) {
            return Ok(None);
        }
        let stays = flags & libc::O_NOFOLLOW != 0
            || writes && flags & libc::O_CREAT != 0 && flags & libc::O_EXCL != 0;
        let path = path(name, if stays { Follows::No } else { Follows::Yes })?;
        let closes_on_exec = flags & libc::O_CLOEXEC != 0;
        Ok(Some(if writes {
            Intent::Write(Write::Content(path))
        } else {
            Intent::Read { path, closes_on_exec }
        }))
    };
    Ok(Some(Intent::Write(match shape {
        Shape::Open(name, flags) => return open(name, arguments[flags] as i32),
        // It would resolve its path from another root. Programs take this for an older kernel.
        Shape::OpenHow
            if caller.number(arguments[2].wrapping_add(16))? & libc::RESOLVE_IN_ROOT != 0 =>
        {
            return Err(Errno::NOSYS.into());
        }
        Shape::OpenHow => return open(Name::At(0), caller.number(arguments[2])? as i32),
        #[cfg(target_arch = "x86_64")]
        Shape::OpenAnew => return open(Name::Path(0), libc::O_WRONLY),
        Shape::Truncate => Write::Content(path(Name::Path(0), Follows::Yes)?),
        Shape::Mode(name, follows) => Write::Mode(path(name, follows)?),
        Shape::Times(name, follows) | Shape::Attributes(name, follows) => {
            Write::Attributes(path(name, follows)?)
        }
        Shape::Create(name) => Write::Create(path(name, Follows::No)?),
        Shape::Bind => {
            return Ok(caller
                .socket(arguments[1], arguments[2])?
                .map(Write::Create)
                .map(Intent::Write));
        }
        Shape::Remove(name) => Write::Remove(path(name, Follows::No)?),
        Shape::Link(from, to) => {
            let follows = number == libc::SYS_linkat && has(4, libc::AT_SYMLINK_FOLLOW);
            let from = path(from, if follows { Follows::Yes } else { Follows::No })?;
            Write::Link { from, to: path(to, Follows::No)? }
        }
        Shape::Rename(from, to) => Write::Rename {
            from: path(from, Follows::No)?,
            to: path(to, Follows::No)?,
            is_exchange: number == libc::SYS_renameat2 && has(4, libc::RENAME_EXCHANGE as i32),
        },
    })))
}
