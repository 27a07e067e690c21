//! A command's pseudo-terminal, which its supervisor opens inside the sandbox.
//!
//! The supervisor copies between the terminal and the engine's pipes, so the engine holds no terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes, Winsize};

/// Wide, since a line editor scrolls or wraps what does not fit.
const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
/// More than a terminal holds. A child in the background may never stop writing.
const MAX_FLUSH_BYTES: u64 = 256 * 1024;

pub struct Terminal {
    master: File,
    /// The pipe to the engine. Whoever holds the lock reads the terminal, so output stays in order.
    output: Mutex<File>,
    pub path: PathBuf,
}

impl Terminal {
    /// Puts a new terminal in the place of `streams`, and connects it to them.
    pub fn open(streams: &mut [OwnedFd; 3]) -> io::Result<Arc<Self>> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(&name, flags, Mode::empty())?;
        termios::tcsetwinsize(&slave, SIZE)?;
        // With a carriage return before each line feed, a secret of several lines would miss its mask.
        let mut modes = termios::tcgetattr(&slave)?;
        modes.output_modes.remove(OutputModes::ONLCR);
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        ioctl_fionbio(&master, true)?;

        let ends = [slave.try_clone()?, slave.try_clone()?, slave];
        let [input, output, _] = std::mem::replace(streams, ends);
        let (output, path) =
            (Mutex::new(output.into()), name.to_string_lossy().into_owned().into());
        let terminal = Arc::new(Self { master: master.into(), output, path });
        let (reader, writer) = (terminal.clone(), terminal.clone());
        thread::Builder::new()
            .spawn(move || while reader.wait_for(PollFlags::IN).is_ok() && reader.flush() {})?;
        thread::Builder::new().spawn(move || writer.type_from(input.into()))?;
        Ok(terminal)
    }

    /// Passes on the output that is waiting. Returns false once no process has the terminal open.
    pub fn flush(&self) -> bool {
        let (mut output, mut waiting) = (self.output.lock(), Vec::new());
        let read = (&self.master).take(MAX_FLUSH_BYTES).read_to_end(&mut waiting);
        let is_open = match read {
            Ok(length) => length > 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        };
        output.write_all(&waiting).is_ok() && is_open
    }

    fn type_from(&self, mut input: File) -> io::Result<()> {
        let mut buffer = [0; 1024];
        while let length @ 1.. = input.read(&mut buffer)? {
            let mut rest = &buffer[..length];
            while !rest.is_empty() && !self.wait_for(PollFlags::OUT)?.contains(PollFlags::HUP) {
                match (&self.master).write(rest) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    written => rest = &rest[written?..],
                }
            }
        }
        Ok(())
    }

    fn wait_for(&self, event: PollFlags) -> Result<PollFlags, Errno> {
        let mut watched = [PollFd::new(&self.master, event)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        Ok(watched[0].revents())
    }
}

/// Gives the command a session of its own, whose controlling terminal is its standard input.
pub fn take_control(command: &mut Command) {
    // The model reads plain text, and nothing answers a program that queries the screen.
    command.env("TERM", "dumb");
    let input = io::stdin();
    let start_session = move || {
        // A script that starts Reins with `&` ignores these, and the command would inherit that.
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: the default action runs none of our code.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(input.as_fd())?)
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(start_session) };
}
