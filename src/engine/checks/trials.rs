//! Runs a check on a variant of the files, and remembers the outcome.
//!
//! A trial gets a fresh worktree, since a build tool such as Make would reuse what it built from another
//! variant. Cargo notices every change, and is slow from cold, so its trials share one worktree.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::engine::folder::files::WriteFiles;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Nodes, Scratch, Trial, Worktrees};
use crate::protocol::{ObjectId, TreeChange};
use crate::text;

const MAX_REMEMBERED: usize = 64;
const MAX_REMEMBERED_OUTPUT_BYTES: usize = 100_000;

/// One version of all the files that a check sees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variant {
    pub tree: ObjectId,
    /// Changes to the worktree's copies of ignored files, which no snapshot holds.
    pub ignored: Vec<TreeChange>,
    /// Tells one state of the installed packages from another.
    pub packages: u64,
}

/// The stamp of the installed packages, and how many ignored files agents have written.
type SeedState = (u64, usize);
type Outcome = Arc<OnceCell<Trial>>;

pub struct Trials {
    pub(super) worktrees: Arc<Worktrees>,
    pub(super) nodes: Arc<Nodes>,
    /// The latest last. Tasks with the same starting point share one run.
    known: Mutex<VecDeque<(Variant, String, Outcome)>>,
    /// Held by a trial that could disturb another.
    turn: tokio::sync::Mutex<()>,
    /// Cargo's worktree, and the state of the ignored files that it has copied.
    warm: tokio::sync::Mutex<Option<(Scratch, SeedState)>>,
}

impl Trials {
    pub fn new(worktrees: Arc<Worktrees>, nodes: Arc<Nodes>) -> Self {
        Self {
            worktrees,
            nodes,
            known: Mutex::default(),
            turn: Default::default(),
            warm: Default::default(),
        }
    }

    /// Whether two runs of a check can share no port, file or server.
    pub(super) fn can_overlap(exec: &Executor) -> bool {
        let users = exec.users_folder();
        // A job on a node has only the processors and the memory that were asked for one task.
        exec.dir().node().is_none()
            && users
                .sandbox()
                .is_some_and(|sandbox| sandbox.can_mount() && !sandbox.reaches_own_hosts())
            && !users.workspace().boundary().grants().iter().any(|grant| grant.writable)
    }

    pub(super) async fn run(
        &self,
        exec: &Executor,
        variant: &Variant,
        command: &str,
        timeout: Duration,
    ) -> Result<Trial, Halt> {
        let run = async || {
            let _turn = if Self::can_overlap(exec) { None } else { Some(self.turn.lock().await) };
            let is_cargos =
                command.contains("cargo") || exec.setup().workspace.join("Cargo.toml").exists();
            let trial = if is_cargos && variant.ignored.is_empty() {
                self.run_warm(exec, variant, command, timeout).await?
            } else {
                self.fresh_worktree(exec, variant).await?.run(command, timeout).await?
            };
            tracing::debug!(command, tree = variant.tree.0, ok = trial.ok, report = ?trial.report, "trial");
            Ok(shortened(trial))
        };
        self.outcome(variant, command).get_or_try_init(run).await.cloned()
    }

    async fn fresh_worktree(&self, exec: &Executor, variant: &Variant) -> Result<Scratch, Halt> {
        let scratch = Scratch::new(&self.worktrees, exec, variant.tree.clone()).await?;
        for step in &variant.ignored {
            // A file that was not copied into the worktree needs no change there.
            let _ = scratch.exec().dir().perform(WriteFiles(vec![step.clone()])).await?;
        }
        Ok(scratch)
    }

    async fn run_warm(
        &self,
        exec: &Executor,
        Variant { tree, packages, .. }: &Variant,
        command: &str,
        timeout: Duration,
    ) -> Result<Trial, Halt> {
        let mut warm = self.warm.lock().await;
        let seeds = (*packages, exec.log().session().state(|state| state.history.ignored_writes));
        if let Some((scratch, _)) = warm.as_mut().filter(|(_, copied)| *copied == seeds)
            && scratch.switch(exec, tree.clone()).await.is_ok()
        {
            return scratch.run(command, timeout).await;
        }
        let scratch = Scratch::new(&self.worktrees, exec, tree.clone()).await?;
        warm.insert((scratch, seeds)).0.run(command, timeout).await
    }

    /// Keeps a run on the real files, which are the next turn's starting point.
    pub(super) fn remember(&self, variant: &Variant, command: &str, trial: &Trial) {
        let _ = self.outcome(variant, command).set(shortened(trial.clone()));
    }

    /// For the session's end, and for when something outside the files may have changed.
    pub async fn forget_all(&self) {
        self.known.lock().clear();
        let warm = self.warm.lock().await.take();
        OptionFuture::from(warm.map(|(scratch, _)| scratch.remove())).await;
    }

    fn outcome(&self, variant: &Variant, command: &str) -> Outcome {
        let mut known = self.known.lock();
        if let Some((.., outcome)) = known.iter().find(|it| it.0 == *variant && it.1 == command) {
            return outcome.clone();
        } else if known.len() == MAX_REMEMBERED {
            known.pop_front();
        }
        let outcome = Outcome::default();
        known.push_back((variant.clone(), command.to_owned(), outcome.clone()));
        outcome
    }
}

fn shortened(trial: Trial) -> Trial {
    Trial { output: text::clip(&trial.output, MAX_REMEMBERED_OUTPUT_BYTES), ..trial }
}
