//! Puts a workspace and its sandbox together from the user's settings.

use std::path::PathBuf;
use std::sync::Arc;

use tracing::{info, warn};

use super::scratch::Scratch;
use super::system::{self, SandboxInit};
use super::{Credential, Limits, Network, RelayedNetwork, Sandbox};
use crate::config::Home;
use crate::policy::{Grant, HostRule};
use crate::protocol::Enforcement;
use crate::workspace::{SecretSettings, TempFolder, Workspace};

/// The user's settings for the sandbox.
pub struct SandboxSettings {
    /// `--no-sandbox`.
    pub is_disabled: bool,
    /// The granted paths, with their links resolved.
    pub grants: Vec<Grant>,
    pub secret_settings: SecretSettings,
    pub limits: Limits,
    pub hosts: Vec<HostRule>,
    pub credentials: Vec<Credential>,
    /// The names of the variables that hold a model's key.
    pub withheld: Vec<String>,
    /// Variables that commands get although they look secret.
    pub passed: Vec<String>,
    /// Set on a node.
    pub relayed: Option<RelayedNetwork>,
}

pub struct SandboxedWorkspace {
    pub workspace: Workspace,
    pub sandbox: Option<Arc<Sandbox>>,
    pub enforcement: Enforcement,
}

impl SandboxedWorkspace {
    /// Takes a few milliseconds, to probe what the kernel allows.
    pub fn open(root: PathBuf, home: &Home, settings: &SandboxSettings) -> Self {
        let workspace = |temp| {
            let workspace = Workspace::new(root.clone(), home, temp, &settings.secret_settings);
            settings.grants.iter().for_each(|grant| workspace.boundary().grant(grant.clone()));
            workspace
        };
        let unconfined =
            |enforcement| Self { workspace: workspace(None), sandbox: None, enforcement };
        if settings.is_disabled {
            return unconfined(Enforcement::Waived);
        }
        Self::confine(workspace, home, settings, Arc::new(Network::new(settings)))
            .inspect_err(|why| warn!("there is no sandbox: {why}"))
            .unwrap_or_else(|why| unconfined(Enforcement::Unavailable(why)))
    }

    pub(super) fn confine(
        workspace: impl Fn(Option<TempFolder>) -> Workspace,
        home: &Home,
        settings: &SandboxSettings,
        network: Arc<Network>,
    ) -> Result<Self, String> {
        let scratch =
            Scratch::create().map_err(|error| format!("there is no temporary folder ({error})"))?;
        let init = SandboxInit::start(scratch.path())?;
        let temp =
            TempFolder::new(scratch.temp(), scratch.all_sessions.clone(), init.features.namespaces);
        let workspace = workspace(Some(temp));
        let enforcement = system::enforcement(init.features);
        info!(root = ?workspace.root(), features = ?init.features, "sandbox started");
        if let Some(queue) = workspace.boundary().watch_queue() {
            init.keep_open(queue);
        }
        let sandbox =
            Sandbox::new(init, scratch, workspace.clone(), home.clone(), settings, network);
        Ok(Self { workspace, sandbox: Some(Arc::new(sandbox)), enforcement })
    }
}
