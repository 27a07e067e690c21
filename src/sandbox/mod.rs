//! Starts commands so that they cannot hang a turn, reach the terminal or outlive Reins.
//!
//! It does not confine them: a command has all of the user's rights, which is why the policy
//! asks first.

mod capture;
pub mod supervisor;

use std::fmt;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::{Child, Command};
use tokio::sync::watch;

pub use capture::Capture;

/// Nobody can answer a pager, an editor or a password prompt, so each returns at once.
const UNATTENDED: [(&str, &str); 17] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("SUDO_ASKPASS", "false"),
    ("GCM_INTERACTIVE", "never"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
];
/// How long what a command left behind gets to end, before it counts as a background job.
const STRAGGLER_GRACE: Duration = Duration::from_millis(100);
const CHUNK: usize = 64 * 1024;

/// Where and how commands start.
#[derive(Debug, Clone)]
pub struct Shell {
    pub folder: PathBuf,
    pub output_folder: PathBuf,
    /// Variables that commands do not get.
    pub withheld: Vec<String>,
}

/// A command and all that it started. Dropping it ends them.
pub struct Process {
    lifeline: Option<OwnedWriteHalf>,
    state: watch::Receiver<State>,
    pub output: Arc<Mutex<Capture>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct State {
    /// How the shell ended, once it has.
    pub exit: Option<Exit>,
    /// No process of the tree is left.
    pub gone: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Something killed the supervisor.
    Unknown,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::Unknown => write!(f, "killed"),
        }
    }
}

/// This program, even if a build or an upgrade has since replaced its file.
pub fn own_executable() -> io::Result<PathBuf> {
    let live = PathBuf::from("/proc/self/exe");
    if live.exists() { Ok(live) } else { std::env::current_exe() }
}

impl Shell {
    pub async fn spawn(&self, script: &str) -> io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(own_executable()?);
        command.arg(supervisor::ARGUMENT).current_dir(&self.folder).env("PWD", &self.folder);
        for name in &self.withheld {
            command.env_remove(name);
        }
        command.envs(UNATTENDED).stdin(OwnedFd::from(theirs));
        let child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        drop(command);

        ours.set_nonblocking(true)?;
        let (reports, mut lifeline) = tokio::net::UnixStream::from_std(ours)?.into_split();
        lifeline.write_all(format!("{}\n", serde_json::json!(script)).as_bytes()).await?;
        let spool = self.output_folder.join(format!("{:08x}.log", fastrand::u32(..)));
        let output = Arc::new(Mutex::new(Capture::new(spool)));
        let (updates, state) = watch::channel(State::default());
        let reader = pipe::Receiver::from_owned_fd(reader.into())?;
        tokio::spawn(attend(child, reports, reader, output.clone(), updates));
        Ok(Process { lifeline: Some(lifeline), state, output })
    }
}

impl Process {
    pub fn state(&self) -> State {
        *self.state.borrow()
    }

    /// Waits for the shell alone, not for what it put in the background.
    pub async fn exited(&mut self) -> Exit {
        let state = self.state.wait_for(|state| state.exit.is_some()).await;
        state.ok().and_then(|state| state.exit).unwrap_or(Exit::Unknown)
    }

    /// Whether something that the command started is still running.
    pub async fn lingers(&mut self) -> bool {
        tokio::time::timeout(STRAGGLER_GRACE, self.gone()).await.is_err()
    }

    pub async fn stop(&mut self) {
        self.lifeline = None;
        self.gone().await;
    }

    async fn gone(&mut self) {
        let _ = self.state.wait_for(|state| state.gone).await;
    }
}

/// Collects output and the supervisor's report until the whole tree has ended.
async fn attend(
    mut supervisor: Child,
    reports: OwnedReadHalf,
    mut pipe: pipe::Receiver,
    output: Arc<Mutex<Capture>>,
    state: watch::Sender<State>,
) {
    let mut reports = BufReader::new(reports).lines();
    let mut buffer = vec![0; CHUNK];
    let mut open = true;
    while !state.borrow().gone {
        tokio::select! {
            read = pipe.read(&mut buffer), if open => match read {
                Ok(0) | Err(_) => open = false,
                Ok(length) => output.lock().push(&buffer[..length]),
            },
            report = reports.next_line() => {
                // All that the shell wrote is in the pipe by now. Take just that much, since
                // a background child may never stop writing.
                let waiting = rustix::io::ioctl_fionread(&pipe).unwrap_or(0);
                let mut rest = vec![0; waiting as usize];
                let length = rustix::io::read(&pipe, &mut rest[..]).unwrap_or(0);
                output.lock().push(&rest[..length]);
                let exit = report.ok().flatten().and_then(|line| serde_json::from_str(&line).ok());
                state.send_modify(|state| {
                    state.gone = exit.is_none();
                    state.exit = state.exit.or(exit).or(Some(Exit::Unknown));
                });
            }
        }
    }
    let _ = supervisor.wait().await;
}
