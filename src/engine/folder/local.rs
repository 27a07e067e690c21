//! A folder on this machine, with its sandbox and its snapshots.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::engine::blocking::blocking;
use crate::policy::{Location, Masks};
use crate::protocol::{AgentId, CallResult, ObjectId, SeenFiles};
use crate::sandbox::{
    Isolation, ProxySession, Sandbox, SandboxApprover, SandboxedWorkspace, Shell,
};
use crate::tools::{FileContext, ProposedEdit};
use crate::workspace::{
    CheckoutInfo, PathRemap, Recorder, Snapshots, Store, Workspace, path_replacer,
};

pub struct Folder {
    pub(super) workspace: Workspace,
    pub(super) sandbox: Option<Arc<Sandbox>>,
    pub(super) store: Store,
    pub(super) output: CommandOutput,
    snapshots: Arc<tokio::sync::Mutex<Snapshots>>,
    pub(super) path_remap: Option<PathRemap>,
    /// Set for the user's own folder.
    recorder: Option<Arc<Recorder>>,
    /// Set on a node.
    pub(super) home_paths: Option<HomePaths>,
    /// Each agent's last edit, between its proposal and its saving.
    pub(super) proposals: Mutex<HashMap<AgentId, ProposedEdit>>,
}

/// What becomes of commands' output: it is masked, and kept in this folder if it is long.
#[derive(Clone)]
pub struct CommandOutput {
    pub folder: PathBuf,
    pub masks: Masks,
}

/// The paths on the user's machine that stand for a node's folder. They stay true if a task moves.
#[derive(Clone, Serialize, Deserialize)]
pub struct HomePaths {
    /// The user's folder, which a command may name.
    pub users: PathBuf,
    /// The agent's worktree, below which the journal lists the files that the agent has seen.
    pub worktree: PathBuf,
}

/// What holds for a folder for as long as it is open.
#[derive(Clone, Serialize, Deserialize)]
pub struct FolderInfo {
    /// The folder, as its commands see it.
    pub seen_root: PathBuf,
    pub system: String,
    pub has_sandbox: bool,
    /// True if commands have mounts and a network of their own.
    pub can_mount: bool,
    pub reports_writes: bool,
    /// How many repositories of its own the folder has, if it is a worktree.
    pub repositories: usize,
}

/// Where a command runs, and with what.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rights {
    pub place: Location,
    pub is_read_only: bool,
    /// The variables that a command outside the sandbox does not get.
    pub withheld: Vec<String>,
}

impl Folder {
    /// `checkout` is what is known of a folder that was written from a snapshot.
    pub fn new(
        SandboxedWorkspace { workspace, sandbox, .. }: SandboxedWorkspace,
        store: Store,
        output: CommandOutput,
        checkout: Option<CheckoutInfo>,
    ) -> Self {
        let snapshots = Snapshots::new(workspace.clone(), store.clone());
        let snapshots = checkout.into_iter().fold(snapshots, Snapshots::with_checkout);
        let (path_remap, recorder, home_paths, proposals) = Default::default();
        let snapshots = Arc::new(snapshots.into());
        Self {
            workspace,
            sandbox,
            store,
            output,
            snapshots,
            path_remap,
            recorder,
            home_paths,
            proposals,
        }
    }

    pub fn with_path_remap(self, path_remap: Option<PathRemap>) -> Self {
        Self { path_remap, ..self }
    }

    pub fn with_recorder(self, recorder: Arc<Recorder>) -> Self {
        Self { recorder: Some(recorder), ..self }
    }

    pub fn with_home_paths(self, paths: HomePaths) -> Self {
        Self { home_paths: Some(paths), ..self }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn sandbox(&self) -> Option<&Arc<Sandbox>> {
        self.sandbox.as_ref()
    }

    pub fn output_folder(&self) -> &Path {
        &self.output.folder
    }

    pub fn info(&self) -> FolderInfo {
        FolderInfo {
            seen_root: self.workspace.sandbox_root().to_owned(),
            system: std::env::consts::OS.to_owned(),
            has_sandbox: self.sandbox.is_some(),
            can_mount: self.sandbox().is_some_and(|sandbox| sandbox.can_mount()),
            reports_writes: self.sandbox().is_some_and(|sandbox| sandbox.reports_writes()),
            repositories: self.workspace.worktree().map_or(0, |tree| tree.repositories()),
        }
    }

    pub fn has_run_commands(&self) -> bool {
        self.sandbox().is_some_and(|sandbox| sandbox.has_been_used())
    }

    /// What the file tools work on, for an agent that has `seen` these files.
    pub fn files(&self, seen: SeenFiles) -> FileContext {
        let here =
            |seen: SeenFiles, paths: &HomePaths| seen.moved(&paths.worktree, self.workspace.root());
        FileContext {
            workspace: self.workspace.clone(),
            store: self.store.clone(),
            recorder: self.recorder.clone(),
            masks: self.output.masks.clone(),
            seen: self.home_paths.iter().fold(seen, here).into(),
        }
    }

    /// A file tool's result, as the journal is to have it.
    pub(super) fn for_journal(&self, result: CallResult) -> CallResult {
        let at_home =
            |seen: SeenFiles, paths: &HomePaths| seen.moved(self.workspace.root(), &paths.worktree);
        CallResult { seen: self.home_paths.iter().fold(result.seen, at_home), ..result }
    }

    /// A check or a hook, with this folder's path for the user's if this is a node.
    pub(super) fn localized(&self, command: &str) -> String {
        let Some(paths) = &self.home_paths else { return command.to_owned() };
        let mut moved = path_replacer(&paths.users, self.workspace.sandbox_root())
            .text(&format!("{command}\n"));
        moved.pop();
        moved
    }

    pub fn shell(&self, isolation: Isolation) -> Shell {
        Shell {
            folder: self.workspace.root().to_owned(),
            output_folder: self.output.folder.clone(),
            masks: self.output.masks.clone(),
            isolation,
            path_remap: self.path_remap.clone(),
        }
    }

    /// The shell for one command, whose questions go to `approver`.
    pub async fn shell_with(&self, rights: Rights, approver: Box<dyn SandboxApprover>) -> Shell {
        let Rights { place, is_read_only, withheld } = rights;
        self.shell(match (self.sandbox.clone(), place) {
            (Some(sandbox), Location::Sandbox) => {
                let proxy = ProxySession::with_boxed(sandbox.network.clone(), approver);
                Isolation::Confined { sandbox, read_only: is_read_only, proxy }
            }
            (Some(sandbox), _) => Isolation::Unconfined {
                withheld,
                path: blocking(move || sandbox.trusted_path()).await,
            },
            (None, _) => Isolation::Unconfined { withheld, path: None },
        })
    }

    pub async fn try_snapshot(&self) -> io::Result<ObjectId> {
        let mut snapshots = self.snapshots.clone().lock_owned().await;
        blocking(move || snapshots.take()).await
    }

    /// The paths that a snapshot leaves out. Blocks.
    pub fn left_out(&self) -> io::Result<Vec<PathBuf>> {
        self.snapshots.blocking_lock().left_out()
    }

    /// The paths that the last snapshot has not stored. Blocks.
    pub fn unstored(&self) -> Vec<PathBuf> {
        self.snapshots.blocking_lock().unstored()
    }

    /// Has the sandbox close the snapshots' file watches, which would otherwise delay the exit.
    pub fn hand_over_watches(&self) {
        if let (Some(sandbox), Ok(snapshots)) = (self.sandbox(), self.snapshots.try_lock())
            && let Some(queue) = snapshots.watch_queue()
        {
            sandbox.keep_open(queue);
        }
    }
}
