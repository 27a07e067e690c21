//! The user's files: where a path leads, who may touch it, how to change a file without harm, and
//! what changed.
//!
//! Nothing here runs git in the user's folder. Only an undo writes to the user's repository, and only what an agent changed.

mod batch;
mod boundary;
mod build_folders;
pub mod check_command;
pub mod check_files;
mod declared_charset;
mod document;
mod fs_watcher;
mod git;
mod lease;
mod mirror;
pub mod nofollow;
mod observer;
mod pack;
mod parallel;
mod paths;
pub mod project;
mod prune;
mod python;
mod recorder;
mod save;
mod shipment;
mod snapshot;
mod staged;
mod stamps;
mod store;
mod survey;
mod temp;
mod test_files;
mod transfer;
mod usual_check;
mod versions;
mod walk;
mod watch;
mod worktree;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub use boundary::{
    Bounds, ProgramPaths, Secret, SecretSettings, Zone, forbidden_to_commands, forget, may_exist,
    stores_moved_by, trust_planted,
};
pub use build_folders::build_folders;
pub use declared_charset::declared_charset;
pub use document::Document;
pub use fs_watcher::FsWatcher;
pub use git::{Index, Repository};
pub use lease::Lease;
pub use mirror::Mirror;
pub use observer::{Syscall, Unsaved, WriteBlocked, WriteCall, WriteObserver};
pub use paths::{
    Denial, MAX_LINKS, WritablePath, expand_home, in_real_folder, real, remove_empty_tree,
};
pub use prune::Retention;
pub use recorder::{Inventory, Recorder};
pub use save::{FileChange, SaveError};
pub use shipment::{Shipment, ShipmentSources};
pub use snapshot::Snapshots;
pub use stamps::Stamps;
pub use store::{LINK, OPAQUE, Store};
pub use survey::{Survey, SurveyEntry, Visibility};
pub use temp::{TMP, TempFolder};
pub use transfer::{Download, Want};
pub use versions::{Restored, Versions};
pub use worktree::{
    Alias, CheckoutInfo, PathRemap, SeedSources, Worktree, WorktreeContents, WorktreeFactory,
    add_untracked, path_replacer, remove_folder,
};

use self::boundary::Boundary;
use self::save::save_all;
use self::walk::Walker;
use crate::config::Home;
use crate::policy::secrets::{self, Suspicion};
use crate::policy::{Access, FileAction, Grant};
use crate::protocol::GitState;
use crate::text::Charset;

/// Files above this size are read in pieces, and are neither edited nor compared.
pub const MAX_FILE_BYTES: u64 = 16_000_000;

/// Reins' own files that no agent may read or write, with their links resolved.
fn private_paths(home: &Home) -> impl Iterator<Item = PathBuf> {
    home.private_paths().into_iter().map(|path| real(&path))
}

#[derive(Clone)]
pub struct Workspace {
    root: PathBuf,
    /// The folder that was at `root` when the session began.
    handle: Option<Arc<File>>,
    /// Reins' own files, which lie inside the workspace when that is the home folder.
    own: Vec<PathBuf>,
    /// `None` without a sandbox.
    temp: Option<Arc<TempFolder>>,
    boundary: Arc<Mutex<Boundary>>,
    /// `None` for the user's own folder.
    worktree: Option<Arc<Worktree>>,
    /// On a node: the user's folder, whose paths lead to this one's files.
    mirror_of: Option<PathBuf>,
}

impl Workspace {
    /// `root` must be canonical.
    pub fn new(
        root: PathBuf,
        home: &Home,
        temp: Option<TempFolder>,
        secret_settings: &SecretSettings,
    ) -> Self {
        let boundary = Boundary::new(&root, walk::project(&root), home, secret_settings);
        let shown = [home.config_file(), home.session_worktrees()].map(|path| real(&path));
        let own = private_paths(home).chain(shown).collect();
        let boundary = Arc::new(Mutex::new(boundary));
        let handle = File::open(&root).ok().map(Arc::new);
        Self {
            root,
            handle,
            own,
            temp: temp.map(Arc::new),
            boundary,
            worktree: None,
            mirror_of: secret_settings.mirror_of.clone(),
        }
    }

    /// The workspace for a worktree, with this one's grants and secrets. It cannot see the
    /// original. Blocks.
    pub fn for_worktree(
        &self,
        tree: Worktree,
        home: &Home,
        temp: Option<TempFolder>,
        secret_settings: &SecretSettings,
    ) -> Self {
        let secret_settings = SecretSettings {
            imported: secret_settings.imported.for_copy(&tree.root),
            protected: secret_settings
                .protected
                .iter()
                .map(|it| tree.counterpart(it.clone()))
                .collect(),
            ..secret_settings.clone()
        };
        let branch = Self::new(tree.root.clone(), home, temp, &secret_settings);
        let bounds = self.bounds();
        tree.create_secret_placeholders(&bounds);
        tree.link_neighbours(&bounds.layout);
        let secrets = bounds.hidden.into_iter().map(|secret| secret.path);
        let (inside, outside): (Vec<_>, _) = secrets.partition(|path| path.starts_with(&self.root));
        let project = Some(self.project()).filter(|top| *top != self.root);
        let shown = tree.borrowed.iter().map(|(objects, _)| objects.as_path()).chain(project);
        let granted = self.boundary().grants().to_vec().into_iter();
        let granted = granted.map(|grant| Grant { path: tree.counterpart(grant.path), ..grant });
        let found = self.boundary().findings().into_iter().filter(|it| it.starts_with(&self.root));
        let known: Vec<_> = found.map(|path| tree.counterpart(path)).collect();
        let mut boundary = branch.boundary();
        tree.copy_on_write
            .iter()
            .for_each(|copy_on_write| boundary.use_write_reports(copy_on_write.clone(), &known));
        boundary.inherit_allow_list(&self.boundary());
        boundary.hide(outside.into_iter().chain([self.root.clone()]));
        boundary.hide_placeholders(inside.into_iter().map(|path| tree.counterpart(path)).collect());
        shown.chain([&*tree.top]).for_each(|path| boundary.show(path.into()));
        for grant in granted {
            if grant.writable { boundary.grant(grant) } else { boundary.show(grant.path) }
        }
        drop(boundary);
        Self { worktree: Some(Arc::new(tree)), ..branch }
    }

    /// `grant` must have its links resolved. Blocks.
    pub fn grant(&self, grant: Grant) {
        self.boundary().grant(grant);
        self.worktree().inspect(|tree| tree.link_neighbours(&self.bounds().layout));
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        self.worktree.as_deref()
    }

    /// Call before Reins itself changes a file in a worktree. Blocks.
    pub fn expect_write(&self, path: &Path) -> std::io::Result<()> {
        let copy_on_write = self.worktree().and_then(|tree| tree.copy_on_write.as_ref());
        copy_on_write.map_or(Ok(()), |copy_on_write| copy_on_write.expect_write(path))
    }

    /// The root, as commands in the sandbox see it.
    pub fn sandbox_root(&self) -> &Path {
        self.worktree().filter(|tree| tree.is_mounted).map_or(&self.root, |tree| &tree.original)
    }

    /// `path`, as commands in the sandbox see it.
    pub fn seen(&self, path: &Path) -> PathBuf {
        let aliases = self.worktree().filter(|tree| tree.is_mounted).map(Worktree::aliases);
        let moved = |(source, place): &Alias| Some(place.join(path.strip_prefix(source).ok()?));
        let seen = aliases.iter().flatten().find_map(moved);
        seen.map_or_else(|| path.to_owned(), |path| path.components().collect())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The top of the workspace's repository, or the root if it is in none.
    pub fn project(&self) -> &Path {
        walk::project(&self.root)
    }

    /// The files and links at or below `start`, in order. Includes dotfiles, but nothing ignored or secret.
    pub fn walk(
        &self,
        start: &Path,
        bounds: &Bounds,
    ) -> impl Iterator<Item = ignore::DirEntry> + use<> {
        self.walker().with_global_rules().files(start, bounds)
    }

    /// Whether a walk of the workspace reaches this file or folder, secrets aside.
    pub fn lists(&self, path: &Path) -> bool {
        self.walker().with_global_rules().covers(path)
    }

    /// Whether snapshots cover this file or folder even if git does not track it, secrets aside.
    pub fn covers(&self, path: &Path) -> bool {
        self.walker().covers(path)
    }

    /// The encoding that the project declares for the file of this name. Blocks.
    pub fn charset_of(&self, name: &str) -> Option<Charset> {
        declared_charset(&self.root.join(name))
    }

    fn walker(&self) -> Walker<'_> {
        Walker::new(&self.root, &self.own)
    }

    /// Saves all `changes` or none. In a worktree, shared files are copied first.
    pub fn save_all(&self, changes: &[&FileChange], bounds: &Bounds) -> Result<(), SaveError> {
        for FileChange { path, .. } in changes {
            self.expect_write(path.as_path())
                .map_err(|error| SaveError::Io(path.clone(), error))?;
        }
        save_all(changes, bounds)
    }

    /// Whether the folder has been renamed or deleted since the session began.
    pub fn is_gone(&self) -> bool {
        let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
        let then = self.handle.as_ref().and_then(|handle| handle.metadata().ok()).map(identity);
        then.is_some() && self.root.metadata().ok().map(identity) != then
    }

    fn is_reins_own(&self, path: &Path) -> bool {
        self.own.iter().any(|own| own == path)
    }

    /// A test for whether git or Reins runs what a file holds or names. Unlike a layout, it needs no scan.
    pub fn controls(&self) -> impl Fn(&Path) -> bool + use<> {
        let (root, named) = (self.root.clone(), Repository::at(self.project()).controls());
        move |path| {
            let inside = path.strip_prefix(&root).unwrap_or(path);
            named.iter().any(|control| path.starts_with(control))
                || git::is_named_like_control(inside)
        }
    }

    pub fn git_state(&self) -> GitState {
        Repository::at(self.project()).state()
    }

    pub fn temp(&self) -> Option<&TempFolder> {
        self.temp.as_deref()
    }

    /// Blocks while the first scan runs.
    pub fn boundary(&self) -> MutexGuard<'_, Boundary> {
        self.boundary.lock()
    }

    /// The current layout and secrets. Blocks.
    pub fn bounds(&self) -> Bounds {
        self.boundary().bounds(self.temp())
    }

    /// The hooks and settings that commands wrote, and that the user has not trusted since.
    pub fn untrusted_controls(&self) -> Vec<String> {
        self.boundary().planted().iter().map(|path| self.name(path)).collect()
    }

    /// `path` as the agent would write it: relative to the workspace if it lies inside.
    pub fn name(&self, path: &Path) -> String {
        let temporary = self.temp().and_then(|temp| temp.name(path));
        let name = temporary.as_deref().unwrap_or(path.strip_prefix(&self.root).unwrap_or(path));
        name.to_string_lossy().into_owned()
    }

    pub fn branch(&self) -> Option<String> {
        Repository::around(&self.root)?.branch()
    }

    /// A path in the workspace as git names it, from the repository's top.
    pub fn path_in_project(&self, path: &str) -> String {
        let folder = self.root.strip_prefix(self.project()).unwrap_or(Path::new(""));
        folder.join(path).to_string_lossy().into_owned()
    }

    pub fn has_remote(&self) -> bool {
        has_remote(&self.root)
    }

    /// Loads a project file that is sent to the model automatically. Refuses a link to a secret or
    /// out of the project, which a clone could contain. The error is a clause.
    pub fn load_guidance(&self, file: &Path) -> Result<Option<Vec<u8>>, String> {
        let target = real(file);
        if target == file {
            return Bounds::default().load(file).map_err(|error| error.to_string());
        } else if !target.starts_with(self.project()) {
            return Err("it links to a file outside the project".to_owned());
        }
        let bounds = self.bounds();
        if self.is_private(&target, &bounds) {
            return Err("it links to a secret".to_owned());
        }
        bounds.load(&target).map_err(|error| error.to_string())
    }

    /// Loads a file that instructions import, which must have its links resolved. Only the user's
    /// own instructions reach outside the project. The error is a clause.
    pub fn load_import(&self, file: &Path, is_for_user: bool) -> Result<Vec<u8>, String> {
        if !is_for_user && !file.starts_with(self.project()) {
            return Err("it is outside the project".to_owned());
        }
        let bounds = self.bounds();
        if self.is_private(file, &bounds) {
            return Err("it is a secret".to_owned());
        }
        bounds.load(file).map_err(|error| error.to_string())?.ok_or("it is gone".to_owned())
    }

    /// Whether `file` must not reach the model unasked, even if a grant has opened it to commands.
    fn is_private(&self, file: &Path, bounds: &Bounds) -> bool {
        bounds.access(file) == Access::Secret
            || bounds.unscanned.would_hide(file, false)
            || secrets::suspicion(file) == Suspicion::Secret
            || bounds.imported.forbids(FileAction::Read, file, false).is_some()
            // The addresses of a repository's remotes can hold tokens.
            || file.iter().any(|part| part.eq_ignore_ascii_case(".git"))
    }
}

/// Whether `folder` is in a repository that has somewhere to push to.
pub fn has_remote(folder: &Path) -> bool {
    Repository::around(folder).is_some_and(|repository| repository.config().has_remote())
}
