//! Where an agent works: the user's folder or a worktree, with the sandbox around it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::session::Session;
use super::tracker::Tracker;
use crate::protocol::ObjectId;
use crate::sandbox::{Enclosure, Sandbox};
use crate::workspace::{Contents, LaidOut, Rehoming, Snapshots, Store, Workspace, Worktree};

pub struct Site {
    pub workspace: Workspace,
    pub sandbox: Option<Arc<Sandbox>>,
    pub tracker: Tracker,
    pub rehoming: Option<Rehoming>,
    /// In a worktree: git's last commit there holds all that is not the agent's own work.
    pub has_base_commit: AtomicBool,
}

impl Site {
    pub fn users(workspace: Workspace, sandbox: Option<Arc<Sandbox>>, store: Store) -> Self {
        let tracker = Tracker::new(Snapshots::new(workspace.clone(), store));
        Self { workspace, sandbox, tracker, rehoming: None, has_base_commit: false.into() }
    }

    pub fn is_users(&self) -> bool {
        self.workspace.worktree().is_none()
    }

    pub fn has_run_commands(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.has_been_used())
    }
}

impl Session {
    /// Where the worktree of this name is, or would be.
    pub fn worktree(&self, name: &str) -> Worktree {
        // A model chose the name, so only a few plain letters of it reach the path.
        let letters = name.chars().filter(char::is_ascii_alphanumeric).take(12);
        let (letters, hash): (String, _) = (letters.collect(), Store::id_of(name.as_bytes()));
        let name = format!("{}-{letters}-{}", self.id(), &hash.0[..8]);
        let can_mount = self.site.sandbox.as_ref().is_some_and(|sandbox| sandbox.can_mount());
        Worktree::at(&self.setup.home, &name, &self.site.workspace, can_mount)
    }

    /// A new worktree that holds `origin`, and remarks on what it lacks. Blocks.
    pub fn lay_out(&self, name: &str, origin: &ObjectId) -> Result<(Site, Vec<String>), String> {
        let (mut tree, setup) = (self.worktree(name), &self.setup);
        let rehoming = Rehoming::find(&tree, &setup.roster.environment);
        let wanted = setup.roster.config.worktree.copy.iter().map(|glob| glob.0.clone()).collect();
        // An earlier tree of this name, and what the boundary noted of it.
        tree.remove(&setup.home);
        let shared_build = rehoming.shared_build.as_deref();
        let laid_out = self.site.tracker.left_out().and_then(|left_out| {
            let contents = Contents { snapshot: origin, left_out, wanted, shared_build };
            self.worktrees.lock().lay_out(&mut tree, contents)
        });
        let opened = laid_out.map_err(|error| error.to_string()).and_then(|mut laid_out| {
            let remarks = std::mem::take(&mut laid_out.remarks);
            Ok((self.enclose(&tree, rehoming, laid_out)?, remarks))
        });
        opened.inspect_err(|_| tree.remove(&setup.home))
    }

    /// `None` if it is gone. Blocks.
    pub fn reopen(&self, name: &str) -> Option<Result<Site, String>> {
        let mut tree = self.worktree(name);
        let rehoming = Rehoming::find(&tree, &self.setup.roster.environment);
        tree.reopen().map(|laid_out| self.enclose(&tree, rehoming, laid_out))
    }

    fn enclose(
        &self,
        tree: &Worktree,
        rehoming: Rehoming,
        laid_out: LaidOut,
    ) -> Result<Site, String> {
        let (home, settings) = (&self.setup.home, &self.setup.boundary);
        let (workspace, sandbox) = match &self.site.sandbox {
            Some(sandbox) => {
                let Enclosure { workspace, sandbox, .. } = sandbox.branch_off(tree, settings)?;
                (workspace, sandbox)
            }
            None => {
                (self.site.workspace.branch_off(tree.clone(), home, None, &settings.secrecy), None)
            }
        };
        watch_over(&workspace, sandbox.as_deref()).map_err(|error| error.to_string())?;
        let snapshots = Snapshots::new(workspace.clone(), self.store.clone()).knowing(laid_out);
        Ok(Site {
            workspace,
            sandbox,
            tracker: Tracker::new(snapshots),
            rehoming: Some(rehoming),
            has_base_commit: false.into(),
        })
    }
}

/// Sees to it that no command writes to a file that the worktree shares.
fn watch_over(workspace: &Workspace, sandbox: Option<&Sandbox>) -> std::io::Result<()> {
    let Some(tree) = workspace.worktree() else { return Ok(()) };
    let Some((sharing, sandbox)) =
        tree.sharing.as_ref().zip(sandbox.filter(|it| it.reports_writes()))
    else {
        return tree.stop_sharing();
    };
    sandbox.observe(sharing.clone());
    // A copy that took the place of a protected file would take the mount away that protects it.
    workspace.bounds().layout.entries().try_for_each(|(path, _)| sharing.make_own(path))
}
