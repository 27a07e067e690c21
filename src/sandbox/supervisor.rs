//! The small process that stands between Reins and each command.
//!
//! Its standard input is a socket to the engine: the command arrives on it, the exit status goes
//! back on it, and when it closes, for whatever reason, the whole process tree is ended. That ties
//! a command's life to the engine's process, even through `kill -9`, and not to one of its threads.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Exit;

pub const ARGUMENT: &str = "__supervise";
/// Time for git and build tools to remove their lock files.
const TERM_GRACE: Duration = Duration::from_millis(300);
const KILL_ROUNDS: usize = 100;

pub fn main() -> ExitCode {
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { return ExitCode::FAILURE };
    let socket = UnixStream::from(socket);
    if let Err(error) = supervise(&socket) {
        let _ = writeln!(io::stderr(), "reins: cannot start the command: {error}");
        report(&socket, Exit::Code(126));
    }
    ExitCode::SUCCESS
}

fn supervise(socket: &UnixStream) -> io::Result<()> {
    // A new session has no controlling terminal, so `ssh` and `sudo` cannot open /dev/tty.
    process::setsid()?;
    tree::adopt_orphans();
    let mut lifeline = BufReader::new(socket.try_clone()?);
    let mut line = String::new();
    lifeline.read_line(&mut line)?;
    let shell = start(&serde_json::from_str::<String>(&line)?)?;
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut lifeline, &mut io::sink());
        end_tree(shell);
    })?;
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == shell => {
                let signal = status.terminating_signal().map_or(Exit::Unknown, Exit::Signal);
                report(socket, status.exit_status().map_or(signal, Exit::Code));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) if tree::has_strays(shell) => sleep(Duration::from_millis(50)),
            Err(_) => return Ok(()),
        }
    }
}

/// Not a login shell: a profile would reset the PATH and drop the active virtual environment.
fn start(script: &str) -> io::Result<Pid> {
    let start = |shell| {
        Command::new(shell).args(["-c", "--", script]).stdin(Stdio::null()).process_group(0).spawn()
    };
    let child = match start("bash") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => start("/bin/sh"),
        started => started,
    };
    Ok(Pid::from_child(&child?))
}

fn report(mut socket: &UnixStream, exit: Exit) {
    let _ = socket.write_all(format!("{}\n", serde_json::json!(exit)).as_bytes());
}

/// The main thread exits the process as soon as the last child is reaped.
fn end_tree(shell: Pid) {
    tree::signal(shell, Signal::TERM);
    sleep(TERM_GRACE);
    for _ in 0..KILL_ROUNDS {
        tree::signal(shell, Signal::KILL);
        sleep(Duration::from_millis(10));
    }
    // What is left belongs to another user, or hangs in the kernel.
    std::process::exit(1);
}

/// Orphans become our children, so even a daemon that left its session can be found.
#[cfg(target_os = "linux")]
mod tree {
    use std::collections::HashMap;
    use std::fs;

    use rustix::process::{self, Pid, Signal};

    pub fn adopt_orphans() {
        let _ = process::set_child_subreaper(Some(process::getpid()));
    }

    pub fn has_strays(_shell: Pid) -> bool {
        false
    }

    pub fn signal(_shell: Pid, signal: Signal) {
        let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if let Some((pid, parent)) = parentage(&entry) {
                children.entry(parent).or_default().push(pid);
            }
        }
        let mut pending = children.remove(&process::getpid()).unwrap_or_default();
        while let Some(pid) = pending.pop() {
            let _ = process::kill_process(pid, signal);
            pending.extend(children.remove(&pid).unwrap_or_default());
        }
    }

    /// `stat` reads `pid (name) state parent …`, and the name may hold anything.
    fn parentage(entry: &fs::DirEntry) -> Option<(Pid, Pid)> {
        let parse = |text: &str| Pid::from_raw(text.parse().ok()?);
        let pid = parse(entry.file_name().to_str()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        Some((pid, parse(stat.rsplit_once(") ")?.1.split(' ').nth(1)?)?))
    }
}

/// Elsewhere only the shell's process group can be followed.
#[cfg(not(target_os = "linux"))]
mod tree {
    use rustix::process::{self, Pid, Signal};

    pub fn adopt_orphans() {}

    pub fn has_strays(shell: Pid) -> bool {
        process::test_kill_process_group(shell).is_ok()
    }

    pub fn signal(shell: Pid, signal: Signal) {
        let _ = process::kill_process_group(shell, signal);
    }
}
