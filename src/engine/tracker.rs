//! Snapshots of a folder. A task's work is the difference between two of its worktree. The user's
//! folder has one taken only for a worktree to start from, and around what reports no writes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;

use super::agent::Agent;
use super::blocking;
use super::session::Session;
use super::site::Site;
use crate::protocol::{AgentId, ObjectId, Problem, Record, TreeChange};
use crate::sandbox::Sandbox;
use crate::workspace::{Snapshots, project};

pub struct Tracker {
    snapshots: Arc<Mutex<Snapshots>>,
    /// Files that a check created, each with the content that checks last left in it.
    by_products: parking_lot::Mutex<HashMap<String, Option<ObjectId>>>,
    /// The last attempt gave no snapshot.
    failing: AtomicBool,
}

impl Tracker {
    pub fn new(snapshots: Snapshots) -> Self {
        let snapshots = Arc::new(Mutex::new(snapshots));
        Self { snapshots, by_products: Default::default(), failing: AtomicBool::new(false) }
    }

    /// Of what changed while checks ran, the files that may be somebody's work rather than the
    /// checks' own output. With a job running, even a new file may be.
    pub fn not_by_products(&self, changes: Vec<TreeChange>, jobs_ran: bool) -> Vec<String> {
        let mut by_products = self.by_products.lock();
        let mut work = Vec::new();
        for TreeChange { path, old, new } in changes {
            let (old, new) = (old.map(|node| node.id), new.map(|node| node.id));
            if project::is_output(&path)
                || by_products.remove(&path) == Some(old.clone())
                || old.is_none() && !jobs_ran
            {
                by_products.insert(path, new);
            } else {
                work.push(path);
            }
        }
        work
    }

    /// Whether programs wrote it, and nobody's code depends on it.
    pub fn is_by_product(&self, TreeChange { path, old, new }: &TreeChange) -> bool {
        let content = new.as_ref().map(|node| node.id.clone());
        old.is_none()
            && (project::is_output(path) || self.by_products.lock().get(path) == Some(&content))
    }

    /// At the session's end.
    pub fn hand_watches_to(&self, sandbox: &Sandbox) {
        if let Ok(snapshots) = self.snapshots.try_lock()
            && let Some(queue) = snapshots.watch_queue()
        {
            sandbox.hold(queue);
        }
    }

    /// What a snapshot leaves out. Blocks.
    pub fn left_out(&self) -> std::io::Result<Vec<PathBuf>> {
        self.snapshots.blocking_lock().left_out()
    }

    /// What the last snapshot has not stored. Blocks.
    pub fn unstored(&self) -> Vec<PathBuf> {
        self.snapshots.blocking_lock().unstored()
    }

    pub async fn scan(&self) -> std::io::Result<ObjectId> {
        let mut snapshots = self.snapshots.clone().lock_owned().await;
        blocking(move || snapshots.take()).await
    }
}

impl Session {
    /// The tree as it now stands. `None` if no snapshot can be taken, which the user hears once.
    pub async fn scan(
        self: &Arc<Self>,
        site: &Site,
        agent: &AgentId,
    ) -> Result<Option<ObjectId>, Problem> {
        let session = self.clone();
        blocking(move || session.reserve_store()).await;
        let outcome = site.tracker.scan().await;
        let was_failing = site.tracker.failing.swap(outcome.is_err(), Ordering::Relaxed);
        if let Some(error) = outcome.as_ref().err().filter(|_| !was_failing) {
            self.record(
                agent,
                Record::Notice { text: format!("No snapshot was taken: {error}.") },
            )?;
        }
        Ok(outcome.ok())
    }
}

impl Agent {
    /// Of its site. That of a worktree is journaled if it is news.
    pub async fn snapshot(&self) -> Result<Option<ObjectId>, Problem> {
        let tree = self.session.scan(&self.site, &self.id).await?;
        if let Some(tree) =
            tree.clone().filter(|_| self.role.has_worktree() && !self.site.is_users())
            && self.latest_snapshot().as_ref() != Some(&tree)
        {
            self.record(Record::Snapshot { tree })?;
        }
        Ok(tree)
    }

    /// Of its worktree.
    pub fn latest_snapshot(&self) -> Option<ObjectId> {
        self.session.state(|state| state.roll.footing(&self.id)).map(|(_, latest)| latest)
    }

    /// `None` if either snapshot is missing or cannot be read.
    pub async fn changes(
        &self,
        old: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Option<Vec<TreeChange>> {
        let (store, old, new) = (self.session.store.clone(), old?, new?);
        blocking(move || store.compare(&old, &new)).await.ok()
    }
}
