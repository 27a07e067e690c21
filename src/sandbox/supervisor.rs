//! The supervisor: a small process between Reins and each command.
//!
//! Its standard input is a socket to the engine, which carries the command and its exit status.
//! When the socket closes, the supervisor ends the whole process tree. That ties a command's life
//! to the engine's process, even through `kill -9`, and not to one of its threads.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tracing::warn;

use super::ipc::{self, Program, SpawnRequest, SupervisorEvent};
use super::limits::ResourceMonitor;
use super::terminal::{self, Terminal};
use super::{Exit, system, tree};

pub const ARGUMENT: &str = "__supervise";
/// Time for git and build tools to remove their lock files.
const TERM_GRACE: Duration = Duration::from_millis(300);
const KILL_ROUNDS: usize = 100;
/// Nothing announces a new listening socket, so a confined command is polled at growing intervals.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A runaway can take a few hundred megabytes in this time, which the reserves allow for.
const MONITOR_INTERVAL: Duration = Duration::from_millis(100);

pub fn main() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (_, mut files) = ipc::receive(&socket, &mut [0])?;
    let handler_socket = (files.len() > 3).then(|| files.pop()).flatten();
    // A supervisor that was started early may get no command.
    let Ok(streams) = <[OwnedFd; 3]>::try_from(files) else { return Ok(()) };
    let errors = streams[2].try_clone().map(File::from);
    match start(&socket, streams, handler_socket) {
        Ok((shell, terminal)) => {
            drop(errors);
            reap(&socket, shell, terminal.as_deref());
        }
        Err(error) => {
            warn!(%error, "cannot start the command");
            if let Ok(mut errors) = errors {
                let _ = writeln!(errors, "reins: cannot start the command: {error}");
            }
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            report(&socket, &SupervisorEvent::Exited(Exit::Code(code)));
        }
    }
    // Signal the end now, so that the engine does not wait for the mounts to be torn down.
    let _ = socket.shutdown(Shutdown::Write);
    Ok(())
}

fn start(
    socket: &UnixStream,
    mut streams: [OwnedFd; 3],
    handler_socket: Option<OwnedFd>,
) -> io::Result<(Pid, Option<Arc<Terminal>>)> {
    // A new session has no controlling terminal, so `ssh` and `sudo` cannot open /dev/tty.
    process::setsid()?;
    tree::adopt_orphans();
    let lifeline = socket.try_clone()?;
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    let mut request: SpawnRequest = serde_json::from_str(&line)?;
    let monitor = request.spec.as_ref().map(|spec| {
        ResourceMonitor::start(
            spec.limits,
            [request.folder.clone(), spec.scratch.clone(), "/dev/shm".into()],
        )
    });
    monitor.iter().for_each(ResourceMonitor::cap_threads);
    request.spec.iter().try_for_each(system::enter)?;
    let terminal = request.has_terminal.then(|| Terminal::open(&mut streams)).transpose()?;
    if let Some(spec) = &mut request.spec {
        spec.terminal = terminal.as_ref().map(|it| it.path.clone());
    }
    let shell = match &request.spec {
        Some(spec) => system::confine(spec, &streams, handler_socket, |wrapper| {
            spawn(wrapper, &request, &streams)
        })?,
        None => spawn(&[], &request, &streams)?,
    };
    thread::Builder::new().spawn(move || {
        let exceeded_limit = watch_command(&lifeline, shell, monitor);
        let grace = if exceeded_limit.is_some() { Duration::ZERO } else { TERM_GRACE };
        if let Some(why) = exceeded_limit {
            report(&lifeline, &SupervisorEvent::Exceeded(why));
            // Kill the whole group in one call, which no fork can outrun.
            let _ = process::kill_process_group(shell, Signal::KILL);
        }
        end_tree(shell, grace);
    })?;
    Ok((shell, terminal))
}

/// Starts the command, behind `wrapper` if that is not empty.
fn spawn(
    wrapper: &[OsString],
    request: &SpawnRequest,
    [input, output, errors]: &[OwnedFd; 3],
) -> io::Result<Pid> {
    let run_as = |program: &OsStr, name: &OsStr, arguments: &[&OsString]| {
        let mut command = Command::new(program);
        if let Some(spec) = &request.spec {
            command.env_clear().envs(&spec.environment);
        }
        command.stdin(input.try_clone()?).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        if request.has_terminal {
            terminal::take_control(&mut command);
        } else {
            command.process_group(0);
        }
        command.arg0(name).args(arguments).current_dir(&request.folder).spawn()
    };
    let run = |words: &[OsString]| {
        let words: Vec<_> = wrapper.iter().chain(words).collect();
        let (name, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let found = locate(name, request).and_then(|it| run_as(it.as_ref(), name, arguments).ok());
        found.map_or_else(|| run_as(name, name, arguments), Ok)
    };
    // Not a login shell: a profile would reset the PATH and drop the active virtual environment.
    let shell = |name: &str, script: &str| run(&[name, "-c", "--", script].map(OsString::from));
    let child = match &request.program {
        Program::Words(words) => run(words).map_err(|error| {
            let name = words.first().cloned().unwrap_or_default();
            io::Error::new(error.kind(), format!("{}: {error}", name.display()))
        }),
        Program::Script(script) => match shell("bash", script) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => shell("/bin/sh", script),
            started => started,
        },
    };
    Ok(Pid::from_child(&child?))
}

/// Searches the command's `PATH`. The standard library would fork to do that, which is slow.
fn locate(name: &OsStr, request: &SpawnRequest) -> Option<PathBuf> {
    let path = request.spec.as_ref()?.environment.get("PATH")?;
    let folders = std::env::split_paths(path).filter(|_| !name.as_bytes().contains(&b'/'));
    folders.map(|folder| request.folder.join(folder).join(name)).find(|file| file.is_file())
}

fn reap(socket: &UnixStream, shell: Pid, terminal: Option<&Terminal>) {
    loop {
        let ended = process::wait(WaitOptions::empty());
        // The engine takes the output as complete when it hears of the end.
        terminal.map(Terminal::flush);
        match ended {
            Ok(Some((pid, status))) if pid == shell => {
                let signal = status.terminating_signal().map_or(Exit::Unknown, Exit::Signal);
                report(
                    socket,
                    &SupervisorEvent::Exited(status.exit_status().map_or(signal, Exit::Code)),
                );
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) if tree::has_strays(shell) => sleep(Duration::from_millis(50)),
            Err(_) => return,
        }
    }
}

/// Returns `None` when the engine closes the socket, or the limit that a confined command has exceeded.
fn watch_command(
    mut lifeline: &UnixStream,
    shell: Pid,
    mut monitor: Option<ResourceMonitor>,
) -> Option<String> {
    use io::ErrorKind::{Interrupted, WouldBlock};
    let (mut pause, mut last_poll) = (MIN_POLL_INTERVAL, Instant::now());
    let mut known = Vec::new();
    while lifeline.set_read_timeout(monitor.as_ref().map(|_| pause.min(MONITOR_INTERVAL))).is_ok()
        && lifeline
            .read(&mut [0])
            .is_err_and(|error| matches!(error.kind(), WouldBlock | Interrupted))
    {
        let is_poll_due = last_poll.elapsed() >= pause;
        if let Some(why) = monitor.as_mut().and_then(|monitor| monitor.check(shell, is_poll_due)) {
            return Some(why);
        } else if is_poll_due {
            let ports = tree::ports();
            if ports != known {
                known.clone_from(&ports);
                report(lifeline, &SupervisorEvent::Listening(ports));
            }
            (pause, last_poll) = (pause.mul_f32(1.2).min(MAX_POLL_INTERVAL), Instant::now());
        }
    }
    None
}

fn report(mut socket: &UnixStream, report: &SupervisorEvent) {
    let _ = socket.write_all(format!("{}\n", serde_json::json!(report)).as_bytes());
}

/// The main thread exits the process as soon as the last child is reaped.
fn end_tree(shell: Pid, grace: Duration) {
    tree::signal(shell, Signal::TERM);
    sleep(grace);
    for _ in 0..KILL_ROUNDS {
        tree::signal(shell, Signal::KILL);
        sleep(Duration::from_millis(10));
    }
    // The survivors belong to another user, or hang in the kernel.
    warn!("some processes of the command survived SIGKILL");
    std::process::exit(1);
}
