//! Closes the network where there is no namespace for it.
//!
//! Landlock knows a port, but not the host or whose server is behind it. So seccomp stops each
//! `connect` and `listen`, and the warden makes the call itself, on the caller's socket and with
//! its own copy of the address, which the caller can no longer change.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};
use seccompiler::SeccompAction;
use socket2::{SockAddr, Socket};

use super::seccomp;
use crate::sandbox::ports::LOOPBACK;
use crate::sandbox::sockets;

const LONGEST_ADDRESS: u64 = 128;

#[derive(Default)]
pub struct Broker(Mutex<Known>);

#[derive(Default)]
struct Known {
    ports: Vec<u16>,
    /// Where Unix sockets may be connected to.
    places: Vec<PathBuf>,
    /// The inodes of the commands' own listening sockets, and their abstract names.
    listeners: HashSet<u64>,
    names: HashSet<Vec<u8>>,
}

impl Broker {
    /// Takes over these calls of the calling thread and all that it starts. Docker's default
    /// profile, for one, does not let a process borrow another's socket.
    pub fn start() -> io::Result<Arc<Self>> {
        let itself = process::pidfd_open(process::getpid(), PidfdFlags::empty())?;
        process::pidfd_getfd(itself, 0, PidfdGetfdFlags::empty())?;
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        if yama.starts_with(['2', '3']) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // Its thread comes before the filter, or its own calls would be stopped too.
        let broker = Arc::<Self>::default();
        let (sender, receiver) = mpsc::channel();
        let shared = broker.clone();
        thread::Builder::new()
            .spawn(move || receiver.recv().map(|queue| shared.serve(&Arc::new(queue))))?;
        sender.send(kernel::intercept()?).map_err(io::Error::other)?;
        Ok(broker)
    }

    pub fn allow(&self, ports: Vec<u16>, places: Vec<PathBuf>) {
        let mut known = self.0.lock();
        known.ports = ports;
        known.places = places;
    }

    fn serve(self: Arc<Self>, queue: &Arc<OwnedFd>) {
        loop {
            // It fails when a caller was killed while it waited.
            let Ok(call) = kernel::next(queue) else { continue };
            let (broker, shared) = (self.clone(), queue.clone());
            let answer = move || kernel::answer(&shared, call.id, broker.perform(&call, &shared));
            if let Err(error) = thread::Builder::new().spawn(answer) {
                kernel::answer(queue, call.id, Err(error));
            }
        }
    }

    fn perform(&self, call: &libc::seccomp_notif, queue: &OwnedFd) -> io::Result<()> {
        let [descriptor, second, third, ..] = call.data.args;
        let caller = PathBuf::from(format!("/proc/{}", call.pid));
        let status = String::from_utf8_lossy(&fs::read(caller.join("status"))?).into_owned();
        let leader = status
            .lines()
            .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
        let handle = process::pidfd_open(leader.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        let memory = File::open(caller.join("mem"))?;
        // Otherwise that number may be another process's by now.
        kernel::is_waiting(queue, call.id)?;
        let socket = Socket::from(process::pidfd_getfd(
            handle,
            descriptor as i32,
            PidfdGetfdFlags::empty(),
        )?);
        if i64::from(call.data.nr) == libc::SYS_listen {
            return self.listen(&socket, second as i32);
        }
        let mut address = vec![0; u64::from(third as u32).min(LONGEST_ADDRESS) as usize];
        memory.read_exact_at(&mut address, second).map_err(|_| Errno::FAULT)?;
        let (family, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX => self.connect_unix(&socket, rest, &caller),
            family => {
                self.connect_tcp(&socket, internet_address(family, rest).ok_or(Errno::AFNOSUPPORT)?)
            }
        }
    }

    /// A server is for this machine alone, whatever address it asks for.
    fn listen(&self, socket: &Socket, backlog: i32) -> io::Result<()> {
        let address = socket.local_addr()?;
        if address.as_socket().is_some_and(|address| !address.ip().to_canonical().is_loopback())
            && socket.device()?.as_deref() != Some(b"lo")
        {
            socket.bind_device(Some(b"lo"))?;
        }
        let mut known = self.0.lock();
        socket.listen(backlog)?;
        known.listeners.insert(rustix::fs::fstat(socket)?.st_ino);
        if let Some(name) = address.as_abstract_namespace() {
            known.names.insert(name.to_vec());
        }
        Ok(())
    }

    fn connect_tcp(&self, socket: &Socket, address: SocketAddr) -> io::Result<()> {
        let (host, port) = (address.ip().to_canonical(), address.port());
        if !host.is_loopback() && !host.is_unspecified() {
            return Err(Errno::NETUNREACH.into());
        }
        let is_usual = host.is_unspecified() || LOOPBACK.contains(&host);
        if !is_usual || !self.0.lock().ports.contains(&port) {
            let listeners: Vec<_> =
                sockets::listeners().into_iter().filter(|found| found.port == port).collect();
            let known = self.0.lock();
            if listeners.is_empty()
                || !listeners.iter().all(|found| known.listeners.contains(&found.inode))
            {
                return Err(Errno::CONNREFUSED.into());
            }
        }
        socket.connect(&address.into())
    }

    fn connect_unix(&self, socket: &Socket, name: &[u8], caller: &Path) -> io::Result<()> {
        if let Some(bare) = name.strip_prefix(b"\0") {
            let is_own = self.0.lock().names.contains(bare);
            return if is_own {
                socket.connect(&SockAddr::unix(OsStr::from_bytes(name))?)
            } else {
                Err(Errno::ACCESS.into())
            };
        }
        let path = OsStr::from_bytes(name.split(|byte| *byte == 0).next().unwrap_or_default());
        let file = rustix::fs::open(
            caller.join("cwd").join(path),
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let opened = format!("/proc/self/fd/{}", file.as_raw_fd());
        let real = fs::read_link(&opened)?;
        let is_open = self.0.lock().places.iter().any(|place| real.starts_with(place));
        if is_open { socket.connect(&SockAddr::unix(opened)?) } else { Err(Errno::ACCESS.into()) }
    }
}

/// After the family come the port and then the address, which IPv6 leads with a flow label.
fn internet_address(family: i32, bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    let host = match family {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes(*port)))
}

/// Seccomp's notifications, which no crate that we use wraps.
mod kernel {
    use super::*;

    pub fn intercept() -> io::Result<OwnedFd> {
        let calls = [libc::SYS_connect, libc::SYS_listen].map(|call| (call, Vec::new()));
        let mut program =
            seccomp::compile(calls.into(), SeccompAction::Trace(0)).map_err(io::Error::other)?;
        let traces = program.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_TRACE);
        traces.for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
        rustix::thread::set_no_new_privs(true)?;
        let filter =
            libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: the kernel copies the program, whose steps have C's layout, during the call.
        let queue = check(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const filter,
            )
        } as i32)?;
        // SAFETY: the call has just opened it, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(queue) })
    }

    pub fn next(queue: &OwnedFd) -> io::Result<libc::seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills in one `seccomp_notif`.
        check(unsafe {
            libc::ioctl(queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
        })?;
        Ok(call)
    }

    pub fn is_waiting(queue: &OwnedFd, id: u64) -> io::Result<()> {
        // SAFETY: this request reads one `u64`.
        check(unsafe {
            libc::ioctl(queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id)
        })
        .map(drop)
    }

    pub fn answer(queue: &OwnedFd, id: u64, outcome: io::Result<()>) {
        let error =
            outcome.map_or_else(|error| -error.raw_os_error().unwrap_or(libc::EPERM), |()| 0);
        let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags: 0 };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe {
            libc::ioctl(queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response)
        };
    }

    fn check(outcome: i32) -> io::Result<i32> {
        if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(outcome) }
    }
}
