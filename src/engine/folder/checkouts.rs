//! Makes and reopens the worktrees of one folder, each with a sandbox like that folder's.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::local::Folder;
use crate::config::Home;
use crate::protocol::{Enforcement, ObjectId};
use crate::sandbox::{SandboxSettings, SandboxedWorkspace};
use crate::workspace::{
    CheckoutInfo, PathRemap, SeedSources, Store, Worktree, WorktreeContents, WorktreeFactory,
};

pub struct Checkouts {
    origin: Arc<Folder>,
    home: Home,
    /// Starts the name of each worktree's folder.
    prefix: String,
    factory: Mutex<WorktreeFactory>,
}

pub struct NewCheckout {
    pub folder: Folder,
    /// What the user should know of what the worktree lacks.
    pub remarks: Vec<String>,
    /// The ignored files and folders that were left out for their size.
    pub too_large: Vec<String>,
}

impl Checkouts {
    pub fn new(origin: Arc<Folder>, home: Home, prefix: String) -> Self {
        let factory = WorktreeFactory::new(
            origin.workspace.clone(),
            origin.store.clone(),
            origin.info().reports_writes,
        );
        Self { origin, home, prefix, factory: factory.into() }
    }

    /// Where the worktree of this name is, or would be.
    pub fn locate(&self, name: &str) -> Worktree {
        // A model chose the name, so only a few plain letters of it reach the path.
        let letters: String = name.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        let name = format!("{}-{letters}-{}", self.prefix, &Store::id_of(name.as_bytes()).0[..8]);
        Worktree::at(&self.home, &name, &self.origin.workspace, self.origin.info().can_mount)
    }

    /// Of the origin's `left_out` paths, the worktree gets the usual ones and the `wanted`. Blocks.
    pub fn create(
        &self,
        name: &str,
        snapshot: &ObjectId,
        (left_out, wanted): (Vec<PathBuf>, Vec<String>),
        settings: &SandboxSettings,
    ) -> Result<NewCheckout, String> {
        let mut tree = self.locate(name);
        let remap = PathRemap::find(&tree, &settings.secret_settings.environment);
        // An earlier tree of this name goes first, with what the boundary noted of it.
        tree.remove(&self.home);
        let seeds = SeedSources { left_out, wanted, shared_build: remap.shared_build.as_deref() };
        let laid_out = self.factory.lock().create(&mut tree, WorktreeContents { snapshot, seeds });
        let opened = laid_out.map_err(|error| error.to_string()).and_then(|mut laid_out| {
            let (remarks, too_large) =
                (std::mem::take(&mut laid_out.remarks), std::mem::take(&mut laid_out.too_large));
            Ok(NewCheckout {
                folder: self.open(&tree, remap, laid_out, settings)?,
                remarks,
                too_large,
            })
        });
        opened.inspect_err(|_| tree.remove(&self.home))
    }

    /// `None` if the worktree is gone. Blocks.
    pub fn reopen(&self, name: &str, settings: &SandboxSettings) -> Option<Result<Folder, String>> {
        let mut tree = self.locate(name);
        let remap = PathRemap::find(&tree, &settings.secret_settings.environment);
        tree.reopen().map(|laid_out| self.open(&tree, remap, laid_out, settings))
    }

    /// Gives the tree its sandbox. Blocks.
    fn open(
        &self,
        tree: &Worktree,
        remap: PathRemap,
        laid_out: CheckoutInfo,
        settings: &SandboxSettings,
    ) -> Result<Folder, String> {
        let origin = &self.origin;
        let opened = match origin.sandbox() {
            Some(sandbox) => sandbox.for_worktree(tree, settings)?,
            None => SandboxedWorkspace {
                workspace: origin.workspace.for_worktree(
                    tree.clone(),
                    &self.home,
                    None,
                    &settings.secret_settings,
                ),
                sandbox: None,
                enforcement: Enforcement::Waived,
            },
        };
        protect_shared_files(&opened).map_err(|error| error.to_string())?;
        let folder =
            Folder::new(opened, origin.store.clone(), origin.output.clone(), Some(laid_out));
        let path_remap = Some(remap.within(origin.path_remap.as_ref()));
        Ok(origin
            .home_paths
            .clone()
            .into_iter()
            .fold(folder.with_path_remap(path_remap), Folder::with_home_paths))
    }
}

/// Makes sure that no command writes to a file that the worktree shares with others.
fn protect_shared_files(
    SandboxedWorkspace { workspace, sandbox, .. }: &SandboxedWorkspace,
) -> std::io::Result<()> {
    let Some(tree) = workspace.worktree() else { return Ok(()) };
    let Some((copy_on_write, sandbox)) =
        tree.copy_on_write.as_ref().zip(sandbox.as_ref().filter(|it| it.reports_writes()))
    else {
        return tree.stop_sharing();
    };
    sandbox.observe(copy_on_write.clone());
    // A later copy in the place of a protected file would take away the mount that protects it.
    workspace.bounds().layout.entries().try_for_each(|(path, _)| copy_on_write.make_own(path))
}
