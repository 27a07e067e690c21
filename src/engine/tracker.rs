//! Snapshots the workspace around an agent's steps. What changed, by whatever means, is the
//! difference between two snapshots.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::agent::Agent;
use super::blocking;
use super::session::Session;
use super::site::Site;
use crate::protocol::{AgentId, ObjectId, Problem, Record, TreeChange, TurnEnd};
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

    pub async fn scan(&self) -> std::io::Result<ObjectId> {
        let mut snapshots = self.snapshots.clone().lock_owned().await;
        blocking(move || snapshots.take()).await
    }
}

impl Session {
    /// The tree as it now stands, journaled if that is news. `None` if no snapshot can be taken,
    /// which the user hears once. `owner` is the main agent, or the one whose worktree it is.
    pub async fn snapshot(
        &self,
        site: &Site,
        owner: &AgentId,
    ) -> Result<Option<ObjectId>, Problem> {
        let tracker = &site.tracker;
        let tree = match tracker.scan().await {
            Ok(tree) => tree,
            Err(_) if tracker.failing.swap(true, Ordering::Relaxed) => return Ok(None),
            Err(error) => {
                let effect = "Changes cannot be listed, and checks run after any edit or command.";
                let text = format!("No snapshot was taken: {error}. {effect}");
                self.record(owner, Record::Notice { text })?;
                return Ok(None);
            }
        };
        tracker.failing.store(false, Ordering::Relaxed);
        let is_first = self.agent_state(owner, |state| state.baseline.is_none());
        // Even with no change, or the user's next edit would pass for the work of those calls.
        let ends_calls = owner.is_main() && self.state(|state| state.authorship.is_acting());
        if is_first || ends_calls || self.latest_snapshot(owner).as_ref() != Some(&tree) {
            self.record(owner, Record::Snapshot { tree: tree.clone() })?;
        }
        Ok(Some(tree))
    }

    fn latest_snapshot(&self, owner: &AgentId) -> Option<ObjectId> {
        self.state(|state| {
            state.roll.footing(owner).map(|(_, latest)| latest).or(state.latest_snapshot())
        })
    }
}

impl Agent {
    /// The files as a prompt is sent. The first scan reads them all, so it runs while the model thinks.
    pub fn take_checkpoint(&self) -> JoinHandle<()> {
        let session = self.session.clone();
        tokio::spawn(async move {
            // A failure shows at the first snapshot that an agent waits for.
            if let Ok(tree) = session.site.tracker.scan().await
                && !session.state(|state| state.authorship.is_at(&tree))
            {
                let _ = session.record(&AgentId::main(), Record::Checkpoint { tree });
            }
        })
    }

    pub async fn snapshot(&self) -> Result<Option<ObjectId>, Problem> {
        self.session.snapshot(&self.site, &self.owner_of_site()).await
    }

    fn owner_of_site(&self) -> AgentId {
        if self.role.has_worktree() { self.id.clone() } else { AgentId::main() }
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

    /// Fills in the files that this work changed, and the existing tests among them.
    pub async fn account_for_changes(&self, end: &mut TurnEnd) {
        let baseline = self.state(|state| state.baseline.clone());
        let changes = self.changes(baseline, self.latest_snapshot()).await;
        let failing = self.site.tracker.failing.load(Ordering::Relaxed);
        end.changes_unknown = self.verifier.acted && (failing || changes.is_none());
        let changes = changes.unwrap_or_default();
        let store = self.session.store.clone();
        end.changed = changes.iter().map(|change| change.path.clone()).collect();
        let tests = blocking(move || {
            let tests = changes.into_iter().filter(|change| project::alters_tests(change, &store));
            tests.map(|change| change.path).collect()
        });
        end.tests_changed = tests.await;
    }

    pub fn latest_snapshot(&self) -> Option<ObjectId> {
        self.session.latest_snapshot(&self.owner_of_site())
    }
}
