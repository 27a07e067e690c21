//! Puts a workspace and its sandbox together from the user's settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scratch::Scratch;
use super::system::{self, Warden};
use super::{Credential, Sandbox};
use crate::config::Home;
use crate::policy::{Grant, HostRule};
use crate::protocol::Enforcement;
use crate::workspace::{Secrecy, Temp, Workspace};

/// What the user has decided about the boundary.
pub struct Settings {
    /// `--no-sandbox`.
    pub waived: bool,
    /// With their links resolved.
    pub grants: Vec<Grant>,
    pub secrecy: Secrecy,
    pub hosts: Vec<HostRule>,
    pub credentials: Vec<Credential>,
    /// The variables with a model's key.
    pub withheld: Vec<String>,
    /// Variables that commands get although they look secret.
    pub passed: Vec<String>,
}

pub struct Enclosure {
    pub workspace: Workspace,
    pub sandbox: Option<Arc<Sandbox>>,
    pub enforcement: Enforcement,
}

impl Enclosure {
    /// Takes a few milliseconds, in which the kernel shows what it allows.
    pub fn open(root: PathBuf, home: &Home, settings: &Settings) -> Self {
        let workspace = |root: &Path, temp| {
            let workspace = Workspace::new(root.to_owned(), home, temp, &settings.secrecy);
            settings.grants.iter().for_each(|grant| workspace.boundary().grant(grant.clone()));
            workspace
        };
        let start = || {
            let scratch = Scratch::create()
                .map_err(|error| format!("there is no temporary folder ({error})"));
            let scratch = scratch.map_err(Enforcement::Unavailable)?;
            Ok((Warden::start(scratch.path()).map_err(Enforcement::Unavailable)?, scratch))
        };
        match if settings.waived { Err(Enforcement::Waived) } else { start() } {
            Err(enforcement) => {
                Self { workspace: workspace(&root, None), sandbox: None, enforcement }
            }
            Ok((warden, scratch)) => {
                let temp = Temp::new(
                    scratch.temp(),
                    scratch.all_sessions.clone(),
                    warden.means.namespaces,
                );
                let (workspace, enforcement) =
                    (workspace(&root, Some(temp)), system::enforcement(warden.means));
                workspace.boundary().watch_queue().inspect(|queue| warden.hold(*queue));
                let sandbox =
                    Sandbox::new(warden, scratch, workspace.clone(), home.clone(), settings);
                Self { workspace, sandbox: Some(Arc::new(sandbox)), enforcement }
            }
        }
    }
}
