//! Runs a check on a variant of the files, each time in a fresh worktree, and remembers the outcome.

use std::collections::VecDeque;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::engine::blocking::blocking;
use crate::engine::files::checkout;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Scratch, Trial, Worktrees};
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

type Outcome = Arc<OnceCell<Trial>>;

pub struct Trials {
    worktrees: Arc<Worktrees>,
    /// The latest last. Tasks with the same starting point share one run.
    known: Mutex<VecDeque<(Variant, String, Outcome)>>,
    /// Held by a trial that could disturb another.
    turn: tokio::sync::Mutex<()>,
}

impl Trials {
    pub fn new(worktrees: Arc<Worktrees>) -> Self {
        Self { worktrees, known: Mutex::default(), turn: Default::default() }
    }

    /// Whether two runs of a check can share no port, file or server.
    pub(super) fn can_overlap(exec: &Executor) -> bool {
        let dir = exec.tracker().user_dir().dir();
        dir.sandbox().is_some_and(|sandbox| sandbox.can_mount() && !sandbox.reaches_own_hosts())
            && !dir.workspace().boundary().grants().iter().any(|grant| grant.writable)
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
            let scratch = Scratch::new(&self.worktrees, exec, variant.tree.clone()).await?;
            let (tracker, steps) = (scratch.exec().tracker().clone(), variant.ignored.clone());
            blocking(move || {
                for step in &steps {
                    // A file that was not copied into the worktree needs no change there.
                    let _ = checkout::write(
                        tracker.dir().workspace(),
                        tracker.store(),
                        slice::from_ref(step),
                    );
                }
            })
            .await;
            let trial = scratch.run(command, timeout).await?;
            tracing::debug!(command, tree = variant.tree.0, ok = trial.ok, report = ?trial.report, "trial");
            Ok(shortened(trial))
        };
        self.outcome(variant, command).get_or_try_init(run).await.cloned()
    }

    /// Keeps a run on the real files, which are the next turn's starting point.
    pub(super) fn remember(&self, variant: &Variant, command: &str, trial: &Trial) {
        let _ = self.outcome(variant, command).set(shortened(trial.clone()));
    }

    /// For when something outside the files may have changed.
    pub fn forget_all(&self) {
        self.known.lock().clear();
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
