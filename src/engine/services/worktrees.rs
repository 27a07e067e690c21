//! Makes, reopens and removes the worktrees of a session's sub-agents.

use std::sync::Arc;

use parking_lot::Mutex;

use super::executor::Executor;
use super::user_dir::UserDir;
use super::workdir::Workdir;
use crate::engine::blocking::blocking;
use crate::engine::folder::Checkouts;
use crate::engine::folder::files::TakeSnapshot;
use crate::engine::halt::Halt;
use crate::engine::node::RemoteNode;
use crate::engine::setup::Setup;
use crate::protocol::{Layer, ObjectId, Problem, Record};
use crate::text;
use crate::workspace::Worktree;

pub struct Worktrees {
    setup: Arc<Setup>,
    user_dir: Arc<UserDir>,
    checkouts: Checkouts,
    /// The ignored files and folders that the last worktree lacked for their size.
    too_large: Mutex<Vec<String>>,
    /// The large ones that the checks turned out to need.
    large_seeds: Mutex<Vec<String>>,
}

impl Worktrees {
    pub fn new(setup: Arc<Setup>, user_dir: Arc<UserDir>) -> Self {
        let session = user_dir.log().session_id().to_owned();
        let checkouts = Checkouts::new(user_dir.folder().clone(), setup.home.clone(), session);
        Self {
            setup,
            user_dir,
            checkouts,
            too_large: Mutex::default(),
            large_seeds: Mutex::default(),
        }
    }

    /// Runs `retry` with worktrees that copy what the last one lacked for its size, if anything. `retry`
    /// gets those paths. Later worktrees copy them too, if that `has_helped`.
    pub async fn retry_with_large_seeds<T, F: Future<Output = Result<T, Halt>>>(
        &self,
        retry: impl FnOnce(Vec<String>) -> F,
        has_helped: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>, Halt> {
        let added = std::mem::take(&mut *self.too_large.lock());
        if added.is_empty() {
            return Ok(None);
        }
        self.large_seeds.lock().extend_from_slice(&added);
        let outcome = retry(added.clone()).await?;
        if !has_helped(&outcome) {
            self.large_seeds.lock().retain(|path| !added.contains(path));
            self.too_large.lock().extend(added);
        }
        Ok(Some(outcome))
    }

    /// Makes a worktree that holds `origin` on the machine where `exec` works, and sets it up.
    /// Returns `exec` moved there, and the worktree's first snapshot.
    pub async fn create(
        self: &Arc<Self>,
        exec: &Executor,
        name: String,
        origin: ObjectId,
    ) -> Result<(Executor, ObjectId), Halt> {
        let (dir, remarks) = self.check_out(exec, name, origin).await?;
        let exec = exec.in_dir(dir);
        match set_up(&exec, remarks).await {
            Ok(snapshot) => Ok((exec, snapshot)),
            Err(halt) => {
                self.discard(exec).await;
                Err(halt)
            }
        }
    }

    /// Like [`Self::create`], without the set-up. Also returns remarks on what the worktree lacks.
    pub async fn check_out(
        self: &Arc<Self>,
        exec: &Executor,
        name: String,
        origin: ObjectId,
    ) -> Result<(Arc<Workdir>, Vec<String>), Halt> {
        if let Some(node) = exec.dir().node() {
            return Box::pin(check_out_on(node, exec, origin)).await;
        }
        let this = self.clone();
        Ok(blocking(move || this.check_out_here(&name, &origin)).await?)
    }

    /// Blocks.
    pub(super) fn check_out_here(
        &self,
        name: &str,
        origin: &ObjectId,
    ) -> Result<(Arc<Workdir>, Vec<String>), Problem> {
        let mut wanted = self.setup.config().worktree.wanted();
        wanted.extend(
            self.large_seeds.lock().iter().map(|path| format!("/{}", text::glob_literal(path))),
        );
        let left_out =
            self.user_dir.folder().left_out().map_err(|error| no_worktree(error.to_string()))?;
        let new = self
            .checkouts
            .create(name, origin, (left_out, wanted), &self.setup.boundary)
            .map_err(no_worktree)?;
        *self.too_large.lock() = new.too_large;
        Ok((Workdir::here(new.folder.into()), new.remarks))
    }

    /// Opens a worktree on this machine again. `None` if it is gone.
    pub async fn reopen(self: &Arc<Self>, name: String) -> Option<Result<Arc<Workdir>, String>> {
        let this = self.clone();
        let folder = blocking(move || this.checkouts.reopen(&name, &this.setup.boundary)).await?;
        Some(folder.map(|folder| Workdir::here(folder.into())))
    }

    /// Removes the worktree that `exec` works in.
    pub async fn discard(&self, exec: Executor) {
        let home = self.setup.home.clone();
        blocking(move || {
            exec.dir().local_worktree().into_iter().for_each(|tree| tree.remove(&home))
        })
        .await;
    }

    /// Removes the worktree of this name from this machine. Blocks.
    pub fn remove(&self, name: &str) {
        self.locate(name).remove(&self.setup.home);
    }

    /// Where on this machine the worktree of this name is, or would be.
    pub fn locate(&self, name: &str) -> Worktree {
        self.checkouts.locate(name)
    }
}

/// Runs the set-up command in the node's mirror first, if it has not run there for these files.
async fn check_out_on(
    node: &Arc<RemoteNode>,
    exec: &Executor,
    tree: ObjectId,
) -> Result<(Arc<Workdir>, Vec<String>), Halt> {
    let interrupt = exec.interrupt();
    let mut made = interrupt.race(node.check_out(tree.clone())).await??;
    if made.is_none() {
        exec.log().set_waiting(format!("setting the project up on {}", node.host()));
        let outcome = run_setup(&exec.in_dir(Workdir::on_node(node.mirror()?))).await;
        interrupt.race(node.finish_setup(outcome.is_ok())).await??;
        outcome?;
        made = interrupt.race(node.check_out(tree)).await??;
    }
    let (folder, remarks) = made.ok_or_else(|| no_worktree("the node is not set up".into()))?;
    Ok((Workdir::on_node(folder), remarks))
}

async fn set_up(exec: &Executor, remarks: Vec<String>) -> Result<ObjectId, Halt> {
    remarks.into_iter().try_for_each(|remark| exec.log().notify(remark))?;
    // A node has run the command once, for all of its worktrees.
    if exec.dir().node().is_none() {
        run_setup(exec).await?;
    }
    exec.interrupt().check()?;
    Ok(exec.dir().perform(TakeSnapshot).await?.map_err(no_worktree)?)
}

/// Runs the user's set-up command, if they have one, where `exec` works.
pub async fn run_setup(exec: &Executor) -> Result<(), Halt> {
    let Some(command) = &exec.setup().config().worktree.setup else { return Ok(()) };
    let (run, _) = exec.run_check(command).await?;
    exec.log().record(Record::Setup(run.clone()))?;
    if run.ok {
        return Ok(());
    }
    let place = exec
        .dir()
        .node()
        .map_or("in the worktree".to_owned(), |node| format!("on {}", node.host()));
    let message = format!("{} failed {place} ({})", text::quote(command), run.summary);
    Err(Problem::new(Layer::Command, message, "Correct `setup` under [worktree].").into())
}

pub fn no_snapshot() -> Problem {
    no_worktree("the workspace has no snapshot".into())
}

pub fn no_worktree(why: String) -> Problem {
    Problem::state(
        format!("no worktree could be made: {why}"),
        "Nothing was done in your folder. Fix that, and retry the task.",
    )
}
