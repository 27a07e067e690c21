//! A folder that an agent works in, with its sandbox: the user's own folder, or a worktree.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;

use super::by_products::ByProducts;
use super::log::AgentLog;
use crate::engine::blocking::blocking;
use crate::policy::Masks;
use crate::protocol::{ObjectId, Problem};
use crate::sandbox::{Isolation, Sandbox, Shell};
use crate::workspace::{PathRemap, Snapshots, Workspace, Worktree};

pub struct Workdir {
    workspace: Workspace,
    sandbox: Option<Arc<Sandbox>>,
    output: CommandOutput,
    path_remap: Option<PathRemap>,
    snapshots: Arc<Mutex<Snapshots>>,
    has_snapshot_failed: AtomicBool,
    by_products: ByProducts,
    /// True if this is a worktree whose last commit holds all but the agent's own work.
    has_base_commit: AtomicBool,
}

/// What becomes of commands' output: it is masked, and kept in this folder if it is long.
#[derive(Clone)]
pub struct CommandOutput {
    pub folder: PathBuf,
    pub masks: Masks,
}

impl Workdir {
    pub fn new(
        workspace: Workspace,
        sandbox: Option<Arc<Sandbox>>,
        snapshots: Snapshots,
        output: CommandOutput,
        path_remap: Option<PathRemap>,
    ) -> Self {
        Self {
            workspace,
            sandbox,
            output,
            path_remap,
            snapshots: Arc::new(Mutex::new(snapshots)),
            has_snapshot_failed: false.into(),
            by_products: ByProducts::default(),
            has_base_commit: false.into(),
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn sandbox(&self) -> Option<&Arc<Sandbox>> {
        self.sandbox.as_ref()
    }

    /// `None` for the user's folder.
    pub fn worktree(&self) -> Option<&Worktree> {
        self.workspace.worktree()
    }

    pub fn is_users(&self) -> bool {
        self.worktree().is_none()
    }

    pub fn path_remap(&self) -> Option<&PathRemap> {
        self.path_remap.as_ref()
    }

    pub fn output(&self) -> &CommandOutput {
        &self.output
    }

    pub fn by_products(&self) -> &ByProducts {
        &self.by_products
    }

    pub fn has_base_commit(&self) -> bool {
        self.has_base_commit.load(Ordering::Relaxed)
    }

    pub fn set_has_base_commit(&self, has_one: bool) {
        self.has_base_commit.store(has_one, Ordering::Relaxed);
    }

    pub fn has_run_commands(&self) -> bool {
        self.sandbox().is_some_and(|sandbox| sandbox.has_been_used())
    }

    pub fn reports_writes(&self) -> bool {
        self.sandbox().is_some_and(|sandbox| sandbox.reports_writes())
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

    /// Tells the user of hooks and settings that sandboxed commands have written, and returns the notice.
    pub async fn report_tampering(&self, log: &AgentLog) -> Result<Option<String>, Problem> {
        let Some(sandbox) = self.sandbox.clone() else { return Ok(None) };
        let workspace = self.workspace.clone();
        let (notice, shortfall) =
            blocking(move || (sandbox.tamper_warning(), workspace.boundary().take_scan_warning()))
                .await;
        notice.iter().chain(&shortfall).try_for_each(|text| log.notify(text))?;
        Ok(notice)
    }

    pub async fn try_snapshot(&self) -> io::Result<ObjectId> {
        let mut snapshots = self.snapshots.clone().lock_owned().await;
        blocking(move || snapshots.take()).await
    }

    /// `None` if no snapshot can be taken, which the user hears once.
    pub(super) async fn snapshot(&self, log: &AgentLog) -> Result<Option<ObjectId>, Problem> {
        let outcome = self.try_snapshot().await;
        let has_failed_before = self.has_snapshot_failed.swap(outcome.is_err(), Ordering::Relaxed);
        if let Some(error) = outcome.as_ref().err().filter(|_| !has_failed_before) {
            log.notify(format!("No snapshot was taken: {error}."))?;
        }
        Ok(outcome.ok())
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
