//! A throwaway worktree, in which a check can be tried on files that are not the user's. Nothing
//! that happens there is shown or journaled.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::executor::{CHECK_TIMEOUT, Executor, cannot_start};
use super::leftovers;
use super::worktrees::{Worktrees, no_worktree};
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::{self, CheckoutError};
use crate::engine::halt::Halt;
use crate::protocol::ObjectId;
use crate::test_report::TestReport;
use crate::text;
use crate::tools::{self, CommandEnd};
use crate::workspace::real;

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

pub struct Scratch {
    exec: Executor,
}

/// How a check ended in a scratch worktree.
#[derive(Debug, Clone)]
pub struct Trial {
    pub ok: bool,
    pub has_timed_out: bool,
    /// The whole output, in which the worktree's path is `.`.
    pub output: String,
    pub report: TestReport,
}

impl Scratch {
    /// Checks `tree` out, and runs the user's set-up command in it.
    pub async fn new(
        worktrees: &Arc<Worktrees>,
        exec: &Executor,
        tree: ObjectId,
    ) -> Result<Self, Halt> {
        // The last process of this session may have left a tree that is still being removed.
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let name = format!("scratch {number} {}", std::process::id());
        leftovers::add(worktrees.locate(&name).folder());
        let (worktrees, parent) = (worktrees.clone(), exec.clone());
        // If the caller is cancelled meanwhile, the result is dropped, and that removes the tree.
        let scratch = blocking(move || {
            let (dir, _) = worktrees.check_out(&name, &tree).map_err(no_worktree)?;
            let scratch = Self { exec: parent.in_dir(dir.into()) };
            scratch.copy_readable_secrets();
            Ok::<_, Halt>(scratch)
        })
        .await?;
        scratch.set_up().await.map(|()| scratch)
    }

    /// Hands the worktree to `exec`, and writes the files in which `tree` differs. What builds have left
    /// in ignored folders stays.
    pub async fn switch(&mut self, exec: &Executor, tree: ObjectId) -> Result<(), Halt> {
        self.exec = exec.in_dir(self.exec.dir().clone());
        let (tracker, present) =
            (self.exec.tracker().clone(), self.exec.dir().try_snapshot().await);
        let written = blocking(move || {
            let mut steps = tracker.store().compare(&present?, &tree)?;
            steps.retain(|step| !checkout::is_unstored(step));
            checkout::write(tracker.dir().workspace(), tracker.store(), &steps).map_err(
                |(CheckoutError::Stale(why) | CheckoutError::Unfit(why))| io::Error::other(why),
            )
        });
        written.await.map_err(|error| no_worktree(error.to_string()))?;
        self.set_up().await
    }

    /// Without a sandbox the real check reads the user's secrets, so its experiments need them too.
    /// They go with the worktree. Blocks.
    fn copy_readable_secrets(&self) {
        let (users, own) =
            (self.exec.tracker().user_dir().dir(), self.exec.dir().workspace().root());
        for secret in users.workspace().bounds().hidden.iter().filter(|_| users.sandbox().is_none())
        {
            let place =
                secret.path.strip_prefix(users.workspace().root()).map(|path| own.join(path));
            if let Some(place) = place.ok().filter(|place| real(place) == *place) {
                let _ = std::fs::copy(&secret.path, place);
            }
        }
    }

    async fn set_up(&self) -> Result<(), Halt> {
        match &self.exec.setup().config().worktree.setup {
            Some(command) if !self.run(command, CHECK_TIMEOUT).await?.ok => {
                Err(no_worktree(format!("{} failed", text::quote(command))).into())
            }
            _ => Ok(()),
        }
    }

    /// The agent's executor, moved to this worktree.
    pub fn exec(&self) -> &Executor {
        &self.exec
    }

    /// Never call this for a check that [has effects](Executor::has_effects).
    pub async fn run(&self, command: &str, timeout: Duration) -> Result<Trial, Halt> {
        let exec = &self.exec;
        let place = exec.place_of_check(command).await?;
        exec.unreported().before_command(place).await?;
        let shell = exec.shell(command, place).await;
        let run =
            tools::run_command(&shell, command, Some(timeout), exec.interrupt().token(), drop);
        let mut finished = run.await.map_err(|error| cannot_start(command, &error))?;
        finished.process.stop().await;
        exec.interrupt().check()?;
        let output = exec.whole_output(finished.process.output.clone()).await;
        let (report, output) = blocking(move || (TestReport::parse(&output), output)).await;
        let has_timed_out = finished.ending == CommandEnd::TimedOut;
        Ok(Trial { ok: finished.ok(), has_timed_out, output, report })
    }

    /// Like dropping it, but waits until the tree is gone, for a caller that is about to exit.
    pub async fn remove(self) {
        let exec = self.exec.clone();
        blocking(move || release(&exec)).await
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let exec = self.exec.clone();
        tokio::task::spawn_blocking(move || release(&exec));
    }
}

/// A tree that cannot be reused is removed. Blocks.
fn release(exec: &Executor) {
    if let Some(tree) = exec.dir().worktree() {
        tree.recycle().unwrap_or_else(|| tree.remove(&exec.setup().home));
        leftovers::forget(tree.folder());
    }
}
