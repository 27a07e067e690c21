//! Creates the worktrees of one workspace, reusing finished ones where it can.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Instant, SystemTime};

use tracing::debug;

use super::checkout::Checkout;
use super::copy::Copier;
use super::pool::{Pool, SWEEP_INTERVAL};
use super::template::{SeedTrees, Template};
use super::{CheckoutInfo, CopyOnWrite, Manifest, Worktree, remove_folder, repository, seeds};
use crate::config::Home;
use crate::protocol::ObjectId;
use crate::workspace::{OPAQUE, Store, Workspace};

/// What a new tree is to hold.
pub struct WorktreeContents<'a> {
    pub snapshot: &'a ObjectId,
    pub seeds: seeds::SeedSources<'a>,
}

pub struct WorktreeFactory {
    original: Workspace,
    store: Store,
    /// Whether the sandbox reports writes. Without reports, trees cannot share files.
    has_reports: bool,
    pool: Option<Pool>,
    /// Opening the pool sweeps it.
    opened_at: Instant,
    seed_trees: SeedTrees,
}

impl WorktreeFactory {
    pub fn new(original: Workspace, store: Store, has_reports: bool) -> Self {
        Self {
            original,
            store,
            has_reports,
            pool: None,
            opened_at: Instant::now(),
            seed_trees: SeedTrees::default(),
        }
    }

    /// Fills `tree`, which must not exist. Blocks.
    pub fn create(
        &mut self,
        tree: &mut Worktree,
        contents: WorktreeContents<'_>,
    ) -> io::Result<CheckoutInfo> {
        let is_open = self.pool.as_ref().is_some_and(Pool::is_there)
            && self.opened_at.elapsed() < SWEEP_INTERVAL;
        if self.has_reports && !is_open {
            self.opened_at = Instant::now();
            self.pool = Pool::open(&self.store, tree)
                .inspect_err(|error| debug!(%error, "worktrees share no files"))
                .ok();
        }
        Home::create_private(&tree.folder)?;
        self.original.boundary().scan_packages();
        let (bounds, pool) = (self.original.bounds(), self.pool.as_ref());
        let copier = Copier::new(tree, &bounds, pool.map_or_else(SystemTime::now, Pool::created));
        let seeds = seeds::find(&copier, &contents.seeds);
        let template = Template::new(&copier, &self.store, &mut self.seed_trees, &seeds, &contents);
        let (template, remarks) = template?;

        let checkout = Checkout { copier: &copier, store: &self.store, template: &template, pool };
        let from_spare = pool.and_then(|pool| pool.take_spare(&tree.folder)).and_then(|spare| {
            let written = spare.own.into_iter().map(|path| OsString::from_vec(path).into());
            let placed = checkout
                .run(spare.template.as_ref(), &written.collect())
                .inspect_err(|error| debug!(%error, "cannot reuse a worktree"))
                .ok()?;
            Some((placed, spare.unstored))
        });
        let (placed, mut known) = match from_spare {
            Some(outcome) => outcome,
            None => {
                remove_folder(&tree.folder)?;
                Home::create_private(tree.top.parent().unwrap_or(&tree.folder))?;
                (checkout.run(None, &BTreeSet::new())?, Default::default())
            }
        };
        known.extend(placed.known);
        let borrowed = repository::create_repositories(&checkout, &seeds.repositories)?;

        let git_folders = seeds.repositories.iter().map(|(_, top)| top.join(".git"));
        let git_folders =
            git_folders.filter_map(|it| Some(it.strip_prefix(&tree.top).ok()?.into()));
        let is_unstored = |path: &Path, mode| mode == OPAQUE && path.to_str().is_some();
        let unstored = known.iter().filter(|(path, (_, node))| is_unstored(path, node.mode));
        let manifest = Manifest {
            borrowed,
            unstored: unstored.map(|(path, it)| (path.clone(), it.clone())).collect(),
            origin: Some(contents.snapshot.clone()),
            template: Some(template.tree.clone()),
            own: placed.remapped.into_iter().chain(git_folders).map(Manifest::key).collect(),
        };
        manifest.save(&tree.folder)?;
        tree.borrowed = manifest.borrowed;
        let too_large = seeds.too_large;
        let seeds = seeds.entries.into_iter().map(|(_, target)| target).collect();
        tree.copy_on_write = pool.map(|pool| CopyOnWrite::of_new(tree, pool.clone(), seeds).into());
        Ok(CheckoutInfo { origin: manifest.origin, known, remarks, too_large })
    }
}
