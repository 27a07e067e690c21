//! Runs a command as a session would, for `doctor` and `init`, which have no session.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::sandbox::StderrApprover;
use crate::config::Config;
use crate::policy::{CommandRequest, Confinement, Location, Policy, PolicyDecision};
use crate::protocol::{Mode, Problem};
use crate::sandbox::{Isolation, Sandbox, SandboxSettings, SandboxedWorkspace, Shell};
use crate::tools::{self, CommandEnd};
use crate::workspace::Workspace;

pub struct CommandRunner {
    workspace: Workspace,
    settings: SandboxSettings,
    sandbox: Option<Arc<Sandbox>>,
    policy: Policy,
    scratch: TempDir,
}

pub struct Ran {
    pub ending: CommandEnd,
    pub ok: bool,
    pub summary: String,
    /// The output, and then what the sandbox refused.
    pub output: String,
}

impl CommandRunner {
    pub fn new(
        opened: &SandboxedWorkspace,
        settings: SandboxSettings,
        config: &Config,
    ) -> Result<Self, Problem> {
        let scratch = tempfile::tempdir().map_err(|error| {
            let message = format!("cannot make a temporary folder: {error}");
            Problem::state(message, "Check $TMPDIR, and the free space there.")
        })?;
        let policy = Policy::new(Mode::Auto, Confinement::Enforced, false, config.commands.clone());
        let (workspace, sandbox) = (opened.workspace.clone(), opened.sandbox.clone());
        Ok(Self { workspace, settings, sandbox, policy, scratch })
    }

    /// A folder outside the workspace.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// As in a session, a check runs outside the sandbox only if a rule allows that without asking.
    pub fn place_of_check(&self, command: &str) -> Location {
        let proposal = CommandRequest {
            text: command,
            asks_to_leave: false,
            planted: &self.workspace.untrusted_controls(),
            has_own_repository: false,
            is_file: &|name| self.workspace.root().join(name).exists(),
        };
        match self.policy.judge_command(proposal) {
            (Location::Outside, PolicyDecision::Allow) => Location::Outside,
            _ => Location::Sandbox,
        }
    }

    /// Leaves none of the command's processes running.
    pub async fn run(
        &self,
        script: &str,
        place: Location,
        timeout: Option<Duration>,
    ) -> std::io::Result<Ran> {
        let isolation = match &self.sandbox {
            Some(sandbox) if place == Location::Sandbox => {
                Isolation::confined(sandbox.clone(), false, StderrApprover)
            }
            sandbox => Isolation::Unconfined {
                withheld: self.settings.withheld.clone(),
                path: sandbox.as_ref().and_then(|sandbox| sandbox.trusted_path()),
            },
        };
        let shell = Shell {
            folder: self.workspace.root().into(),
            output_folder: self.scratch().into(),
            masks: self.settings.secret_settings.masks.clone(),
            isolation,
            path_remap: None,
        };
        let mut finished =
            tools::run_command(&shell, script, timeout, &CancellationToken::new(), drop).await?;
        finished.process.stop().await;
        let output = finished.process.output.lock().take();
        let output = output + &finished.process.take_notes().join("\n");
        Ok(Ran { ending: finished.ending, ok: finished.ok(), summary: finished.summary(), output })
    }
}
