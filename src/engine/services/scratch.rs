//! A throwaway worktree, in which a check can be tried on files that are not the user's. Nothing
//! that happens there is shown or journaled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::executor::{CHECK_TIMEOUT, Executor};
use super::leftovers;
use super::worktrees::{Worktrees, no_worktree};
use crate::engine::blocking::blocking;
use crate::engine::files::checkout;
use crate::engine::folder::files::{TakeSnapshot, WriteFiles};
use crate::engine::halt::Halt;
use crate::protocol::{ObjectId, Problem};
use crate::test_report::TestReport;
use crate::text;
use crate::tools::CommandEnd;
use crate::workspace::{Workspace, real};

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
        let scratch = Self::without_setup(worktrees, exec, tree).await?;
        scratch.set_up().await.map(|()| scratch)
    }

    pub(super) async fn without_setup(
        worktrees: &Arc<Worktrees>,
        exec: &Executor,
        tree: ObjectId,
    ) -> Result<Self, Halt> {
        // The last process of this session may have left a tree that is still being removed.
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let name = format!("scratch {number} {}", std::process::id());
        if exec.dir().node().is_some() {
            return Ok(Self { exec: exec.in_dir(worktrees.check_out(exec, name, tree).await?.0) });
        }
        leftovers::add(worktrees.locate(&name).folder());
        let (worktrees, parent) = (worktrees.clone(), exec.clone());
        // If the caller is cancelled meanwhile, the result is dropped, and that removes the tree.
        blocking(move || {
            let scratch = Self { exec: parent.in_dir(worktrees.check_out_here(&name, &tree)?.0) };
            scratch.copy_readable_secrets();
            Ok(scratch)
        })
        .await
    }

    /// Hands the worktree to `exec`, and writes the files in which `tree` differs. What builds have left
    /// in ignored folders stays.
    pub async fn switch(&mut self, exec: &Executor, tree: ObjectId) -> Result<(), Halt> {
        self.exec = exec.in_dir(self.exec.dir().clone());
        let (dir, store) = (self.exec.dir(), exec.tracker().store().clone());
        let present = dir.perform(TakeSnapshot).await?.map_err(no_worktree)?;
        let steps = blocking(move || store.compare(&present, &tree)).await;
        let mut steps = steps.map_err(|error| no_worktree(error.to_string()))?;
        steps.retain(|step| !checkout::is_unstored(step));
        dir.perform(WriteFiles(steps)).await?.map_err(no_worktree)?;
        self.set_up().await
    }

    /// Without a sandbox the real check reads the user's secrets, so its experiments need them too.
    /// They go with the worktree. Blocks.
    fn copy_readable_secrets(&self) {
        let Some(own) = self.exec.dir().local_worktree().map(|tree| &tree.root) else { return };
        let users = self.exec.users_folder();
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
        // A node has run the command once, for all of its worktrees.
        match self
            .exec
            .setup()
            .config()
            .worktree
            .setup
            .as_ref()
            .filter(|_| self.exec.dir().node().is_none())
        {
            Some(command) if !self.run(command, CHECK_TIMEOUT).await?.ok => {
                Err(no_worktree(format!("{} failed", text::quote(command))).into())
            }
            _ => Ok(()),
        }
    }

    /// Fails on a node, whose files only operations can reach.
    pub fn workspace(&self) -> Result<&Workspace, Problem> {
        let folder =
            self.exec.dir().local().ok_or_else(|| no_worktree("it is on another machine".into()));
        folder.map(|folder| folder.workspace())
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
        let ran = exec.run_to_end(command, place, timeout, false).await?;
        exec.interrupt().check()?;
        let (ok, has_timed_out) = (ran.ok(), ran.ending == CommandEnd::TimedOut);
        let (report, output) = blocking(move || (TestReport::parse(&ran.output), ran.output)).await;
        Ok(Trial { ok, has_timed_out, output, report })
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
    if let Some(tree) = exec.dir().local_worktree() {
        tree.recycle().unwrap_or_else(|| tree.remove(&exec.setup().home));
        leftovers::forget(tree.folder());
    }
}
