//! Makes, reopens and removes the worktrees of a session's sub-agents.

use std::sync::Arc;

use parking_lot::Mutex;

use super::executor::Executor;
use super::user_dir::UserDir;
use super::workdir::Workdir;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::setup::Setup;
use crate::protocol::{Layer, ObjectId, Problem, Record};
use crate::sandbox::{Sandbox, SandboxedWorkspace};
use crate::text;
use crate::workspace::{
    self, CheckoutInfo, PathRemap, SeedSources, Snapshots, Store, Workspace, Worktree,
    WorktreeContents,
};

pub struct Worktrees {
    setup: Arc<Setup>,
    user_dir: Arc<UserDir>,
    maker: Mutex<workspace::WorktreeFactory>,
    /// The ignored files and folders that the last worktree lacked for their size.
    too_large: Mutex<Vec<String>>,
    /// The large ones that the checks turned out to need.
    large_seeds: Mutex<Vec<String>>,
}

impl Worktrees {
    pub fn new(setup: Arc<Setup>, user_dir: Arc<UserDir>) -> Self {
        let (workspace, store) = (user_dir.workspace().clone(), user_dir.store().clone());
        let maker =
            workspace::WorktreeFactory::new(workspace, store, user_dir.dir().reports_writes());
        Self {
            setup,
            user_dir,
            maker: Mutex::new(maker),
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

    /// Makes a worktree that holds `origin`, and runs the user's set-up command in it.
    /// Returns `exec` moved there, and the worktree's first snapshot.
    pub async fn create(
        self: &Arc<Self>,
        exec: &Executor,
        name: String,
        origin: ObjectId,
    ) -> Result<(Executor, ObjectId), Halt> {
        let this = self.clone();
        let (dir, remarks) =
            blocking(move || this.check_out(&name, &origin)).await.map_err(no_worktree)?;
        let exec = exec.in_dir(dir.into());
        match self.set_up(&exec, remarks).await {
            Ok(snapshot) => Ok((exec, snapshot)),
            Err(halt) => {
                self.discard(exec).await;
                Err(halt)
            }
        }
    }

    /// `None` if the worktree is gone.
    pub async fn reopen(self: &Arc<Self>, name: String) -> Option<Result<Arc<Workdir>, String>> {
        let this = self.clone();
        blocking(move || {
            let mut tree = this.locate(&name);
            let remap = PathRemap::find(&tree, &this.setup.registry.environment);
            tree.reopen().map(|laid_out| this.open(&tree, remap, laid_out).map(Arc::new))
        })
        .await
    }

    /// Removes the worktree that `exec` works in.
    pub async fn discard(&self, exec: Executor) {
        let home = self.setup.home.clone();
        blocking(move || exec.dir().worktree().into_iter().for_each(|tree| tree.remove(&home)))
            .await;
    }

    /// Removes the worktree of this name. Blocks.
    pub fn remove(&self, name: &str) {
        self.locate(name).remove(&self.setup.home);
    }

    /// Where the worktree of this name is, or would be.
    pub(super) fn locate(&self, name: &str) -> Worktree {
        // A model chose the name, so only a few plain letters of it reach the path.
        let letters: String = name.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        let (session, hash) = (self.user_dir.log().session_id(), Store::id_of(name.as_bytes()));
        let name = format!("{session}-{letters}-{}", &hash.0[..8]);
        let can_mount = self.user_dir.dir().sandbox().is_some_and(|sandbox| sandbox.can_mount());
        Worktree::at(&self.setup.home, &name, self.user_dir.workspace(), can_mount)
    }

    /// Returns the new worktree, and remarks on what it lacks. Blocks.
    pub(super) fn check_out(
        &self,
        name: &str,
        origin: &ObjectId,
    ) -> Result<(Workdir, Vec<String>), String> {
        let (mut tree, setup) = (self.locate(name), &self.setup);
        let remap = PathRemap::find(&tree, &setup.registry.environment);
        let mut wanted =
            Vec::from_iter(setup.config().worktree.copy.iter().map(|glob| glob.0.clone()));
        wanted.extend(
            self.large_seeds.lock().iter().map(|path| format!("/{}", text::glob_literal(path))),
        );
        // An earlier tree of this name goes first, with what the boundary noted of it.
        tree.remove(&setup.home);
        let shared_build = remap.shared_build.as_deref();
        let laid_out = self.user_dir.dir().left_out().and_then(|left_out| {
            let seeds = SeedSources { left_out, wanted, shared_build };
            let contents = WorktreeContents { snapshot: origin, seeds };
            self.maker.lock().create(&mut tree, contents)
        });
        let opened = laid_out.map_err(|error| error.to_string()).and_then(|mut laid_out| {
            let remarks = std::mem::take(&mut laid_out.remarks);
            *self.too_large.lock() = std::mem::take(&mut laid_out.too_large);
            Ok((self.open(&tree, remap, laid_out)?, remarks))
        });
        opened.inspect_err(|_| tree.remove(&setup.home))
    }

    /// Gives the tree its sandbox. Blocks.
    fn open(
        &self,
        tree: &Worktree,
        remap: PathRemap,
        laid_out: CheckoutInfo,
    ) -> Result<Workdir, String> {
        let (users, settings) = (self.user_dir.dir(), &self.setup.boundary);
        let (workspace, sandbox) = match users.sandbox() {
            Some(sandbox) => {
                let SandboxedWorkspace { workspace, sandbox, .. } =
                    sandbox.for_worktree(tree, settings)?;
                (workspace, sandbox)
            }
            None => {
                let (home, secret_settings) = (&self.setup.home, &settings.secret_settings);
                (users.workspace().for_worktree(tree.clone(), home, None, secret_settings), None)
            }
        };
        protect_shared_files(&workspace, sandbox.as_deref()).map_err(|error| error.to_string())?;
        let snapshots = Snapshots::new(workspace.clone(), self.user_dir.store().clone())
            .with_checkout(laid_out);
        let remap = remap.within(users.path_remap());
        Ok(Workdir::new(workspace, sandbox, snapshots, users.output().clone(), Some(remap)))
    }

    async fn set_up(&self, exec: &Executor, remarks: Vec<String>) -> Result<ObjectId, Halt> {
        remarks.into_iter().try_for_each(|remark| exec.log().notify(remark))?;
        if let Some(command) = &self.setup.config().worktree.setup {
            let (run, _) = exec.run_check(command).await?;
            exec.log().record(Record::Setup(run.clone()))?;
            if !run.ok {
                let message =
                    format!("{} failed in the worktree ({})", text::quote(command), run.summary);
                return Err(Problem::new(
                    Layer::Command,
                    message,
                    "Correct `setup` under [worktree].",
                )
                .into());
            }
        }
        exec.interrupt().check()?;
        Ok(exec.dir().try_snapshot().await.map_err(|error| no_worktree(error.to_string()))?)
    }
}

/// Makes sure that no command writes to a file that the worktree shares with others.
fn protect_shared_files(workspace: &Workspace, sandbox: Option<&Sandbox>) -> std::io::Result<()> {
    let Some(tree) = workspace.worktree() else { return Ok(()) };
    let Some((copy_on_write, sandbox)) =
        tree.copy_on_write.as_ref().zip(sandbox.filter(|it| it.reports_writes()))
    else {
        return tree.stop_sharing();
    };
    sandbox.observe(copy_on_write.clone());
    // A later copy in the place of a protected file would take away the mount that protects it.
    workspace.bounds().layout.entries().try_for_each(|(path, _)| copy_on_write.make_own(path))
}

pub fn no_worktree(why: String) -> Problem {
    Problem::state(
        format!("no worktree could be made: {why}"),
        "Nothing was done in your folder. Fix that, and retry the task.",
    )
}
