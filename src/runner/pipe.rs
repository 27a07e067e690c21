//! A shell at the far end of a runner's command, and what that command has complained of.
//!
//! The command gets only the word `sh`, and the script on its input. So it does not matter whether it
//! passes its arguments on as they are, or through a shell as `ssh` does.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::config::Environment;
use crate::text;

/// Starts the lines that our own scripts print. A login may print others.
pub const MARK: &str = "reins-node ";
const MAX_LINE_BYTES: u64 = 65_536;
const MAX_COMPLAINT_BYTES: usize = 4_096;
/// How the lines end in which `srun` only says how a job gets on.
const ROUTINE: [&str; 2] = ["queued and waiting for resources", "has been allocated resources"];
const COMPLAINT_LINES: usize = 3;
const COMPLAINT_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a command gets to end by itself, once its input has.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// The screen is the workbench's, so nothing may ask for a password on it.
const NO_PROMPTS: [(&str, &str); 2] = [("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")];

pub struct Pipe {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    pub process: Process,
}

pub struct Process {
    child: Child,
    errors: Arc<Mutex<Vec<u8>>>,
    listener: JoinHandle<()>,
}

impl Pipe {
    /// Without a `command`, the shell is on this machine.
    pub fn open(command: &[String], environment: &Environment) -> io::Result<Self> {
        let mut words = command.iter().map(String::as_str).chain(["sh"]);
        let program = words.next().unwrap_or_default();
        let mut command = Command::new(program);
        if program.rsplit('/').next() == Some("ssh") {
            command.args(["-o", "BatchMode=yes"]);
        }
        command.args(words).env_clear().envs(NO_PROMPTS).envs(environment.iter());
        // In a group of its own it outlives Ctrl+C and a kill, and can end its job properly.
        command.current_dir("/").process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(input), Some(output), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let errors = Arc::new(Mutex::new(Vec::new()));
        let heard = errors.clone();
        let listener = tokio::spawn(async move {
            let mut piece = [0; 1_024];
            while let Ok(length @ 1..) = stderr.read(&mut piece).await {
                let mut heard = heard.lock();
                heard.extend(&piece[..length]);
                let excess = heard.len().saturating_sub(MAX_COMPLAINT_BYTES);
                heard.drain(..excess);
            }
        });
        Ok(Self {
            input,
            output: BufReader::new(output),
            process: Process { child, errors, listener },
        })
    }

    /// Waits until the shell at the far end runs.
    pub async fn answered(&mut self) -> io::Result<()> {
        self.send_line(&format!("echo {MARK}here")).await?;
        self.marked_line().await.map(drop)
    }

    pub async fn send_line(&mut self, line: &str) -> io::Result<()> {
        self.input.write_all(format!("{line}\n").as_bytes()).await
    }

    /// The next line that has the [`MARK`], without it.
    pub async fn marked_line(&mut self) -> io::Result<String> {
        loop {
            let mut line = Vec::new();
            if (&mut self.output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            } else if let Some((_, words)) = String::from_utf8_lossy(&line).split_once(MARK) {
                return Ok(text::printable_line(words.trim()).into_owned());
            }
        }
    }

    /// Closes the pipe. Returns the command's complaint.
    pub async fn close(self) -> Option<String> {
        let Self { input, output, mut process } = self;
        drop(input);
        process.end().await;
        drop(output);
        process.complaint().await
    }
}

impl Process {
    /// Call this once the input is closed.
    pub async fn end(&mut self) {
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }

    /// The last lines on standard error, as one line.
    pub async fn complaint(&mut self) -> Option<String> {
        if !self.listener.is_finished() {
            let _ = timeout(COMPLAINT_TIMEOUT, &mut self.listener).await;
        }
        let is_news =
            |line: &&str| !line.is_empty() && !ROUTINE.iter().any(|words| line.ends_with(words));
        let errors = text::plain_output(&self.errors.lock());
        let lines: Vec<_> = errors.lines().map(str::trim).filter(is_news).collect();
        let last = lines[lines.len().saturating_sub(COMPLAINT_LINES)..].join("; ");
        (!last.is_empty()).then(|| text::fit(last.trim_end_matches('.'), 500))
    }
}
