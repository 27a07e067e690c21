//! The sandbox on Linux: namespaces, Landlock and seccomp, without root or another program.
//!
//! ```text
//! engine
//! └─ __launch          the launcher: makes the namespaces, and cleans up after them
//!    └─ __init     the init: process 1 in them; carries the seccomp filter
//!       └─ __supervise    one for each command: its mounts, its Landlock rules, and the
//!                         filter that reports its writes to the engine
//! ```
//!
//! Where namespaces are refused, the engine starts the init directly.

mod broker;
mod caller;
mod init;
mod init_process;
mod landlock;
mod mounts;
mod notifications;
mod seccomp;
mod syscall_handler;
mod writers;
mod writes;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;

use rustix::process::{self, DumpableBehavior, Pid};
use rustix::thread::{self, CapabilitySet};

pub use init::SandboxInit;
pub use writers::has_writer;

use super::ipc::{KernelFeatures, SandboxSpec};
use crate::protocol::Enforcement;

pub fn helper_main(role: &str) -> Option<fn() -> io::Result<()>> {
    match role {
        init_process::LAUNCHER_ROLE => Some(init_process::launcher_main),
        init_process::INIT_ROLE => Some(init_process::init_main),
        _ => None,
    }
}

pub fn guards_sockets(features: KernelFeatures) -> bool {
    features.landlock >= landlock::UNIX_SOCKETS
}

/// Whether a protected path is kept from being created. No mount can do that.
pub fn guards_new_paths(features: KernelFeatures) -> bool {
    features.notifications
}

pub fn enforcement(features: KernelFeatures) -> Enforcement {
    let KernelFeatures { namespaces, landlock, notifications, broker } = features;
    let gaps = [
        (
            namespaces && landlock == 0,
            "The kernel has no usable Landlock, so commands can write to named pipes outside the workspace.",
        ),
        (
            !namespaces,
            "Namespaces are refused here, so commands can list other processes and share /dev/shm with them.",
        ),
        (
            !namespaces && !notifications,
            "In the workspace they can read secrets and write git's hooks and .reins.",
        ),
        (
            !notifications,
            "The kernel does not report their writes, so an undo takes back only what is surely theirs.",
        ),
        (!namespaces && landlock < landlock::SCOPES, "They can signal your other processes."),
        (
            !namespaces && !broker && landlock >= landlock::TCP,
            "The network is closed by port number only, and a command cannot connect to a server that it has just started.",
        ),
        (
            !namespaces && !broker && landlock < landlock::UNIX_SOCKETS,
            "They cannot use named Unix sockets, which Python's fork server needs.",
        ),
        (
            !namespaces && !broker && landlock < landlock::TCP,
            "They have no network at all, not even to allowed hosts.",
        ),
    ];
    let missing: Vec<_> =
        gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap).collect();
    if missing.is_empty() { Enforcement::Full } else { Enforcement::Partial(missing.join(" ")) }
}

/// Gives the supervisor the command's view of the files. Call this before [`confine`].
pub fn enter(spec: &SandboxSpec) -> io::Result<()> {
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if spec.features.namespaces { mounts::apply(spec) } else { Ok(()) }
}

/// Calls `spawn` on a new, confined thread. Landlock and capabilities apply to one thread, so the
/// supervisor itself stays beyond the command's reach.
pub fn confine(
    spec: &SandboxSpec,
    streams: &[OwnedFd; 3],
    handler_socket: Option<OwnedFd>,
    spawn: impl FnOnce(&[OsString]) -> io::Result<Pid> + Send,
) -> io::Result<Pid> {
    let confined = || {
        landlock::restrict(spec, streams)?;
        drop_capabilities(spec.features)?;
        handler_socket.map_or(Ok(()), |line| syscall_handler::install(spec, &line))?;
        spawn(&[])
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, confined)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("confining it failed")))
    })
}

/// Drops all capabilities, except that root keeps those for other users' files; mounts still limit
/// its writes. The seccomp filter has set `no_new_privs`, so no program regains any.
fn drop_capabilities(features: KernelFeatures) -> io::Result<()> {
    let over_files = CapabilitySet::CHOWN
        | CapabilitySet::FOWNER
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID;
    let kept = match (process::geteuid().is_root(), features.namespaces) {
        (true, true) => CapabilitySet::DAC_OVERRIDE | CapabilitySet::NET_BIND_SERVICE | over_files,
        (true, false) => CapabilitySet::DAC_OVERRIDE,
        (false, _) => CapabilitySet::empty(),
    };
    let mut sets = thread::capabilities(None)?;
    sets.permitted &= kept;
    sets.effective = sets.permitted;
    sets.inheritable = CapabilitySet::empty();
    Ok(thread::set_capabilities(None, sets)?)
}
