//! The operations that run a command in a folder, and those that say what its sandbox has seen.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::excerpt;
use super::local::{Folder, Rights};
use super::operation::{Caller, Operation};
use crate::engine::blocking::blocking;
use crate::policy::Location;
use crate::protocol::CallResult;
use crate::protocol::preview::sandbox_remarks;
use crate::sandbox::{Diagnosis, DiagnosisInput, Exit, Shell};
use crate::text;
use crate::tools::{self, Bash, CommandEnd, JobOrigin};

const MAX_PRINTED_BYTES: u64 = 4_000_000;

/// The `bash` tool.
#[derive(Serialize, Deserialize)]
pub struct RunBash {
    pub bash: Bash,
    pub rights: Rights,
}

impl Operation for RunBash {
    type Output = CallResult;
    const NAME: &'static str = "bash";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        let Self { bash, rights } = self;
        let is_read_only = rights.is_read_only && rights.place == Location::Sandbox;
        let origin = JobOrigin { command: bash.command.clone(), place: rights.place, is_read_only };
        let shell = folder.shell_with(rights, caller.approver).await;
        bash.run(&shell, (&caller.jobs, origin), &caller.cancel, caller.preview).await
    }

    fn command(&self) -> Option<&str> {
        Some(&self.bash.command)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub ending: CommandEnd,
    /// Such as `exit 1 · 0.4 s`.
    pub summary: String,
    /// The part of the output that matters, if the command was shown.
    pub excerpt: String,
    /// All of the output, as plain text in which the folder's path is `.`.
    pub output: String,
}

impl Ran {
    pub fn ok(&self) -> bool {
        self.ending == CommandEnd::Exited(Exit::Code(0))
    }
}

/// Runs a command to its end, and leaves none of its processes running. The error says why it could
/// not start.
#[derive(Serialize, Deserialize)]
pub struct RunToEnd {
    pub command: String,
    pub rights: Rights,
    pub timeout: Duration,
    pub is_shown: bool,
}

impl Operation for RunToEnd {
    type Output = Result<Ran, String>;
    const NAME: &'static str = "run";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        let Self { command, rights, timeout, is_shown } = self;
        let (shell, command) =
            (folder.shell_with(rights, caller.approver).await, folder.localized(&command));
        let preview = if is_shown { caller.preview } else { Box::new(drop) };
        let run = tools::run_command(&shell, &command, Some(timeout), &caller.cancel, preview);
        let mut finished = run.await.map_err(|error| error.to_string())?;
        finished.process.stop().await;
        let (ending, summary) = (finished.ending, finished.summary());
        let (capture, notes) = (finished.process.output.clone(), finished.process.take_notes());
        Ok(blocking(move || {
            let mut capture = capture.lock();
            let excerpt =
                is_shown.then(|| excerpt::what_matters(&mut capture) + &sandbox_remarks(notes));
            let roots = [folder.workspace.root(), folder.workspace.sandbox_root()];
            let output = roots
                .iter()
                .fold(capture.whole(), |text, root| text.replace(&*root.to_string_lossy(), "."));
            Ran { ending, summary, excerpt: excerpt.unwrap_or_default(), output }
        })
        .await)
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Printed {
    pub exit: Exit,
    pub output: Vec<u8>,
    pub errors: String,
}

/// Runs `script`, which stands for `command`, with `input`. The error says how it failed to end by itself.
#[derive(Serialize, Deserialize)]
pub struct RunWithInput {
    pub command: String,
    pub script: String,
    pub input: String,
    pub rights: Rights,
    pub timeout: Duration,
}

impl Operation for RunWithInput {
    type Output = Result<Printed, String>;
    const NAME: &'static str = "run with input";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        let (shell, script) =
            (folder.shell_with(self.rights, caller.approver).await, folder.localized(&self.script));
        let exchange = exchange(&shell, &script, self.input, self.timeout);
        caller.cancel.run_until_cancelled(exchange).await.unwrap_or(Err("was interrupted".into()))
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

async fn exchange(
    shell: &Shell,
    script: &str,
    text: String,
    timeout: Duration,
) -> Result<Printed, String> {
    let (mut process, mut input, mut stdout) =
        shell.spawn_piped(script).await.map_err(|error| format!("cannot start: {error}"))?;
    let mut output = Vec::new();
    let ending = async {
        let exit = process.exited().await;
        process.stop().await;
        exit
    };
    let listening = async {
        let _ = (&mut stdout).take(MAX_PRINTED_BYTES).read_to_end(&mut output).await;
        tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await
    };
    let telling = async move { input.write_all(text.as_bytes()).await };
    // The script need not read its input, so only its exit counts.
    let ended =
        tokio::time::timeout(timeout, async { tokio::join!(ending, listening, telling).0 }).await;
    let exit = ended.map_err(|_| format!("took over {}", text::duration(timeout)))?;
    let errors = process.output.lock().take();
    Ok(Printed { exit, output, errors })
}

/// Explains what the sandbox kept from a command that has ended.
#[derive(Serialize, Deserialize)]
pub struct Diagnose {
    pub command: String,
    pub output: String,
    pub failed: bool,
    pub rights: Rights,
}

impl Operation for Diagnose {
    type Output = Diagnosis;
    const NAME: &'static str = "diagnose";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        let Self { command, output, failed, rights } = self;
        let Some(sandbox) = folder.sandbox.clone() else { return Diagnosis::default() };
        if rights.place != Location::Sandbox {
            sandbox.refresh_caches();
            return Diagnosis::default();
        }
        let (command, read_only) = (folder.localized(&command), rights.is_read_only);
        blocking(move || {
            sandbox.diagnose(DiagnosisInput {
                command: &command,
                output: &output,
                failed,
                read_only,
            })
        })
        .await
    }
}

/// A warning of hooks and settings that commands have just written, and one of a scan that fell short.
#[derive(Serialize, Deserialize)]
pub struct Warnings;

impl Operation for Warnings {
    type Output = [Option<String>; 2];
    const NAME: &'static str = "warnings";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        let Some(sandbox) = folder.sandbox.clone() else { return [None, None] };
        blocking(move || {
            [sandbox.tamper_warning(), folder.workspace.boundary().take_scan_warning()]
        })
        .await
    }
}

/// The hooks and settings that commands wrote and nobody has trusted, and whether commands can write
/// in a folder outside.
#[derive(Serialize, Deserialize)]
pub struct Exposure;

impl Operation for Exposure {
    type Output = (Vec<String>, bool);
    const NAME: &'static str = "exposure";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        blocking(move || {
            let has_grant = folder
                .workspace
                .boundary()
                .grants()
                .iter()
                .any(|it| it.writable && it.path.is_dir());
            (folder.workspace.untrusted_controls(), has_grant)
        })
        .await
    }
}
