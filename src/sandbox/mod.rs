//! The kernel-enforced sandbox around commands, and the proxy that is their only way to the
//! network. `docs/security.md` says what it promises.
//!
//! This module decides nothing: paths come from the workspace's layout, and hosts from the user.

mod caches;
mod capture;
mod command_env;
mod diagnosis;
mod environment;
mod git;
mod guard;
mod helper;
mod installed;
mod ipc;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod ports;
mod prepare;
mod process;
mod program;
mod proxy;
mod refusals;
mod scratch;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod seeding;
mod setup;
mod shell;
mod sockets;
mod staging;
mod supervisor;
mod terminal;
mod tree;
mod write_saver;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tracing::debug;

pub use capture::Capture;
pub use diagnosis::{Diagnosis, DiagnosisInput, SuggestedGrant};
pub use helper::{LOG_VARIABLE, helper, send_helper_logs_to};
pub use limits::Limits;
pub use prepare::ProgramAccess;
pub use process::{Exit, Lifeline, Process};
pub use program::{ProgramSandbox, ProgramSettings};
#[cfg(any(test, fuzzing))]
pub use proxy::fuzz;
pub use proxy::{
    Credential, Download, Network, Permit, ProxySession, RelayedNetwork, SandboxApprover,
};
pub use setup::{SandboxSettings, SandboxedWorkspace};
pub use shell::{Isolation, Piped, Shell};

use self::command_env::CommandEnv;
use self::diagnosis::Diagnoser;
use self::ipc::KernelFeatures;
#[cfg(target_os = "linux")]
use self::linux as system;
use self::ports::Ports;
use self::scratch::Scratch;
#[cfg(not(target_os = "linux"))]
use self::seatbelt as system;
use self::system::SandboxInit;
use crate::config::{Home, SessionWorktree};
use crate::policy::Access;
use crate::text;
use crate::workspace::{Workspace, Worktree, WriteObserver, real};

/// The entry point of the sandbox's helper process that `role` names, if it names one.
pub fn helper_main(role: &str) -> Option<fn() -> io::Result<()>> {
    if role == supervisor::ARGUMENT { Some(supervisor::main) } else { system::helper_main(role) }
}

/// Whether some program is known to have this file open for writing.
pub fn has_writer(path: &std::path::Path) -> bool {
    system::has_writer(path) == Some(true)
}

/// One agent's sandbox. Its commands share a loopback, a temporary folder and package caches.
pub struct Sandbox {
    pub network: Arc<Network>,
    init: Arc<Mutex<SandboxInit>>,
    early_supervisor: Mutex<Option<UnixStream>>,
    features: KernelFeatures,
    limits: Limits,
    workspace: Workspace,
    observer: OnceLock<Arc<dyn WriteObserver>>,
    home: Home,
    ports: Arc<Ports>,
    diagnoser: Diagnoser,
    command_env: CommandEnv,
    /// The paths that stay read-only, because writes are not reported and undo could not restore them.
    unsavable: Mutex<BTreeSet<PathBuf>>,
    scratch: Scratch,
}

impl Sandbox {
    fn new(
        init: SandboxInit,
        scratch: Scratch,
        workspace: Workspace,
        home: Home,
        settings: &SandboxSettings,
        network: Arc<Network>,
    ) -> Self {
        let (features, init) = (init.features, Arc::new(Mutex::new(init)));
        let ports = Arc::new(Ports::new(init.clone(), features, network.clone()));
        Self {
            diagnoser: Diagnoser::new(workspace.clone(), features, ports.clone()),
            command_env: CommandEnv::new(
                settings,
                &home,
                &workspace,
                &network,
                scratch.temp(),
                features,
            ),
            early_supervisor: Mutex::default(),
            limits: settings.limits,
            observer: OnceLock::new(),
            unsavable: Mutex::default(),
            network,
            init,
            features,
            workspace,
            home,
            ports,
            scratch,
        }
    }

    /// The sandbox for a worktree. It is never weaker than this one, and shares its allowed hosts. Blocks.
    pub fn for_worktree(
        &self,
        tree: &Worktree,
        settings: &SandboxSettings,
    ) -> Result<SandboxedWorkspace, String> {
        let workspace = |temp| {
            self.workspace.for_worktree(tree.clone(), &self.home, temp, &settings.secret_settings)
        };
        let branch =
            SandboxedWorkspace::confine(workspace, &self.home, settings, self.network.clone())?;
        let is_alike = branch.sandbox.as_ref().is_some_and(|own| own.features == self.features);
        if is_alike {
            Ok(branch)
        } else {
            Err("the kernel refuses to create more namespaces".to_owned())
        }
    }

    /// Explains what the sandbox kept from a command. Blocks.
    pub fn diagnose(&self, finished: DiagnosisInput<'_>) -> Diagnosis {
        let unsavable = self.unsavable.lock().clone();
        self.diagnoser.diagnose(finished, &unsavable)
    }

    /// Whether a worktree can be mounted at the original's path.
    pub fn can_mount(&self) -> bool {
        self.features.namespaces
    }

    /// Whether commands may reach a server of the user's, whose state two runs of a check would share.
    pub fn reaches_own_hosts(&self) -> bool {
        self.network.rules().iter().any(|rule| rule.is_loopback() || !rule.is_name())
    }

    /// Whether an observer is told of every write before it happens.
    pub fn reports_writes(&self) -> bool {
        self.features.notifications
    }

    /// Reports the writes of all later commands to `observer`. Only the first call has an effect.
    pub fn observe(&self, observer: Arc<dyn WriteObserver>) {
        let _ = self.observer.set(observer);
    }

    /// Makes `paths` read-only for later commands, replacing the previous set.
    pub fn protect_unsavable(&self, mut paths: BTreeSet<PathBuf>) {
        let boundary = self.workspace.boundary();
        let granted = boundary.grants().iter().filter(|grant| grant.writable);
        let granted: Vec<_> =
            granted.filter(|it| it.path.starts_with(self.workspace.root())).collect();
        paths.retain(|path| !granted.iter().any(|grant| path.starts_with(&grant.path)));
        *self.unsavable.lock() = paths;
    }

    /// Keeps `file` open until after the engine has ended, so that nobody waits for it to close.
    pub fn keep_open(&self, file: BorrowedFd<'_>) {
        self.init.lock().keep_open(file);
    }

    pub fn has_been_used(&self) -> bool {
        self.command_env.is_set_up()
    }

    pub fn temp(&self) -> PathBuf {
        self.scratch.temp()
    }

    /// A warning for the user if commands have changed hooks or settings. Blocks.
    pub fn tamper_warning(&self) -> Option<String> {
        let is_running = self.ports.has_running_command();
        let changed = self.workspace.boundary().review(is_running);
        let names: Vec<_> = changed.iter().map(|path| self.workspace.name(path)).collect();
        (!names.is_empty()).then(|| {
            format!(
                "A command created or changed {}, which can run code outside the sandbox. Read it before you use it. It stays untrusted until `reins trust`.",
                text::some_of(&names, 5)
            )
        })
    }

    /// Call when the user, or a command outside the sandbox, may have added to the user's caches.
    pub fn refresh_caches(&self) {
        self.command_env.mark_caches_stale();
    }

    /// The `PATH` for a command outside the sandbox, without the folders that sandboxed commands can write.
    pub fn trusted_path(&self) -> Option<OsString> {
        let layout = self.workspace.bounds().layout;
        // Other sessions' commands write in the folder that this one's worktree came from.
        let origin =
            SessionWorktree::around(&self.home, self.workspace.root()).map(|it| it.origin_top);
        let is_trusted = |folder: &PathBuf| {
            folder.is_absolute()
                && origin.as_ref().is_none_or(|origin| !real(folder).starts_with(origin))
                && [folder.clone(), real(folder)]
                    .iter()
                    .all(|path| !matches!(layout.access(path), Access::Write | Access::Secret))
        };
        let folders = std::env::split_paths(self.command_env.users_path()?);
        std::env::join_paths(folders.filter(is_trusted)).ok()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        debug!(root = ?self.workspace.root(), "sandbox ended");
    }
}
