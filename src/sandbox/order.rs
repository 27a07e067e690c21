//! What the engine and a supervisor tell each other, and how open files travel with it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use super::{Exit, Limits};
use crate::policy::Access;
use crate::workspace::{Alias, Bounds, may_exist};

const ROOM: usize = rustix::cmsg_space!(ScmRights(4));

/// One line of JSON, after one byte that carries the command's three standard streams and,
/// if its calls are to be stopped, a line to the engine's listener.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub program: Program,
    pub folder: PathBuf,
    pub cell: Option<Cell>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Program {
    Script(String),
    Words(Vec<OsString>),
}

impl Program {
    /// To name it by, and never to run.
    pub fn text(&self) -> String {
        match self {
            Self::Script(script) => script.clone(),
            Self::Words(words) => words.join(" ".as_ref()).to_string_lossy().into_owned(),
        }
    }
}

/// All that one confined command gets.
#[derive(Default, Serialize, Deserialize)]
pub struct Cell {
    pub environment: BTreeMap<String, String>,
    /// Parents come before their children.
    pub entries: Vec<Entry>,
    /// For a worktree: what it reads of the original, and then what takes the original's place.
    pub borrowed: Vec<Alias>,
    pub aliases: Vec<Alias>,
    /// To be put into the closed folders, each with its target.
    pub links: Vec<(OsString, OsString)>,
    /// The ports of the machine's loopback that it may connect to, where it shares that.
    pub ports: Vec<u16>,
    pub scratch: PathBuf,
    pub means: Means,
    pub reporting: Reporting,
    pub limits: Limits,
}

/// What the engine hears of beforehand, beside a command's writes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Reporting {
    pub attributes: bool,
    pub reads: bool,
}

/// What this kernel can hold a command with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Means {
    pub namespaces: bool,
    /// Landlock's ABI, as far as it matters here; 0 for none.
    pub landlock: u8,
    /// Seccomp can stop a call until the engine has read and answered it.
    pub notifications: bool,
    /// Reins makes each connection on the command's behalf.
    pub broker: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// JSON has no form for a path that is not UTF-8.
    path: OsString,
    pub access: Access,
    /// What the folder around it has.
    pub around: Access,
    /// For a secret that a running command might move: the file that must be there.
    pub inode: Option<u64>,
    stand_in: Option<OsString>,
}

impl Entry {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// The private, writable folder that takes the place of this closed one.
    pub fn stand_in(&self) -> Option<&Path> {
        self.stand_in.as_ref().map(Path::new)
    }

    /// The entries that exist and make a difference.
    pub fn all(Bounds { layout, hidden, .. }: &Bounds, stand_ins: &[Alias]) -> Vec<Self> {
        let stand_in = |path: &Path| {
            stand_ins.iter().find(|(_, place)| place == path).map(|(it, _)| it.into())
        };
        let known: BTreeMap<_, _> =
            hidden.iter().map(|secret| (secret.path.as_path(), secret.identity)).collect();
        let entry = |(path, access): (&Path, Access)| {
            let around = path.parent().map_or(Access::Read, |parent| layout.access(parent));
            let (stand_in, is_in_stand_in) =
                (stand_in(path), path.parent().and_then(stand_in).is_some());
            let matters = match (access, around) {
                _ if stand_in.is_some() => true,
                (Access::Closed, _) if is_in_stand_in => true,
                (Access::Write, _) | (_, Access::Write) => true,
                (access, around) => access.is_hidden() != around.is_hidden(),
            };
            let inode = known.get(path).and_then(|id| id.map(|(_, inode)| inode));
            let exists = || inode.is_some() || may_exist(path);
            (matters && exists()).then(|| Self {
                path: path.into(),
                access,
                around,
                inode,
                stand_in,
            })
        };
        layout.entries().filter_map(entry).collect()
    }
}

/// From the supervisor, one a line.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Exited(Exit),
    /// The TCP ports that the command's processes now listen on.
    Listening(Vec<u16>),
    /// Why it is about to be killed.
    Exceeded(String),
}

pub fn send(socket: impl AsFd, bytes: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut extra = SendAncillaryBuffer::new(&mut room);
    if !files.is_empty() {
        extra.push(SendAncillaryMessage::ScmRights(files));
    }
    retry_on_intr(|| {
        net::sendmsg(&socket, &[IoSlice::new(bytes)], &mut extra, SendFlags::empty())
    })?;
    Ok(())
}

/// How many bytes came, which is none once the other side has gone, and the files with them.
pub fn receive(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut extra = RecvAncillaryBuffer::new(&mut room);
    let received = retry_on_intr(|| {
        net::recvmsg(&socket, &mut [IoSliceMut::new(bytes)], &mut extra, RecvFlags::empty())
    })?;
    let mut files = Vec::new();
    for message in extra.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            files.extend(rights);
        }
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    Ok((received.bytes, files))
}
