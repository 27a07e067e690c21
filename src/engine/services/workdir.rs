//! The folder that an agent works in: the user's own, a worktree here, or a worktree on a node.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::by_products::ByProducts;
use super::log::AgentLog;
use crate::engine::folder::commands::Warnings;
use crate::engine::folder::files::TakeSnapshot;
use crate::engine::folder::{Caller, Folder, FolderInfo, Operation};
use crate::engine::node::{RemoteFolder, RemoteNode};
use crate::protocol::{ObjectId, Problem};
use crate::workspace::Worktree;

pub struct Workdir {
    site: Site,
    info: FolderInfo,
    has_snapshot_failed: AtomicBool,
    by_products: ByProducts,
    /// True if this is a worktree whose last commit holds all but the agent's own work.
    has_base_commit: AtomicBool,
}

enum Site {
    Here(Arc<Folder>),
    Node(RemoteFolder),
}

impl Workdir {
    pub fn here(folder: Arc<Folder>) -> Arc<Self> {
        Self::new(folder.info(), Site::Here(folder))
    }

    pub fn on_node((folder, info): (RemoteFolder, FolderInfo)) -> Arc<Self> {
        Self::new(info, Site::Node(folder))
    }

    fn new(info: FolderInfo, site: Site) -> Arc<Self> {
        let (has_snapshot_failed, by_products, has_base_commit) = Default::default();
        Arc::new(Self { site, info, has_snapshot_failed, by_products, has_base_commit })
    }

    pub fn info(&self) -> &FolderInfo {
        &self.info
    }

    /// The folder, unless it is on a node.
    pub fn local(&self) -> Option<&Arc<Folder>> {
        if let Site::Here(folder) = &self.site { Some(folder) } else { None }
    }

    pub fn node(&self) -> Option<&Arc<RemoteNode>> {
        if let Site::Node(folder) = &self.site { Some(folder.node()) } else { None }
    }

    /// The folder, if it is a worktree on this machine.
    pub fn local_worktree(&self) -> Option<&Worktree> {
        self.local()?.workspace().worktree()
    }

    pub fn is_users(&self) -> bool {
        self.local().is_some_and(|folder| folder.workspace().worktree().is_none())
    }

    /// For an operation that runs no command. Only one on a node can fail.
    pub async fn perform<O: Operation>(&self, operation: O) -> Result<O::Output, Problem> {
        self.perform_for(operation, Caller::default()).await
    }

    pub(super) async fn perform_for<O: Operation>(
        &self,
        operation: O,
        caller: Caller,
    ) -> Result<O::Output, Problem> {
        match &self.site {
            Site::Here(folder) => Ok(operation.run(folder.clone(), caller).await),
            // Boxed, so that the futures of local work stay small.
            Site::Node(folder) => Box::pin(folder.perform(operation, caller)).await,
        }
    }

    /// Copies a file of any size from a node to a worktree `here`. False if either side may not have it.
    pub async fn copy_file_to(&self, here: &Self, path: &str) -> Result<bool, Problem> {
        match (&self.site, &here.site) {
            (Site::Node(from), Site::Here(to)) => from.fetch_file(path, to.workspace()).await,
            _ => Ok(false),
        }
    }

    /// What the proxy has to tell of a node's commands. Here it tells each command itself.
    pub(super) fn take_proxy_notes(&self) -> Vec<String> {
        if let Site::Node(folder) = &self.site { folder.take_proxy_notes() } else { Vec::new() }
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

    /// Tells the user of hooks and settings that sandboxed commands have written, and returns the notice.
    pub async fn report_tampering(&self, log: &AgentLog) -> Result<Option<String>, Problem> {
        let [notice, shortfall] = self.perform(Warnings).await?;
        notice.iter().chain(&shortfall).try_for_each(|text| log.notify(text))?;
        Ok(notice)
    }

    /// `None` if no snapshot can be taken, which the user hears once.
    pub(super) async fn snapshot(&self, log: &AgentLog) -> Result<Option<ObjectId>, Problem> {
        let outcome = self.perform(TakeSnapshot).await?;
        let has_failed_before = self.has_snapshot_failed.swap(outcome.is_err(), Ordering::Relaxed);
        if let Some(error) = outcome.as_ref().err().filter(|_| !has_failed_before) {
            log.notify(format!("No snapshot was taken: {error}."))?;
        }
        Ok(outcome.ok())
    }
}
