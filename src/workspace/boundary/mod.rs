//! Computes the layout that confines both file tools and commands, from the current state of the files.

mod allowlist;
mod checkouts;
mod controls;
mod dependencies;
mod external;
mod forbidden;
mod hidden;
mod home_paths;
mod program;
mod published;
mod saved_state;
mod scanner;
mod suspects;
mod tampering;
mod toolchains;
mod unscanned;
mod zone;

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::OFlags;

pub use forbidden::forbidden_to_commands;
pub use hidden::Secret;
pub use home_paths::stores_moved_by;
pub use program::ProgramPaths;
pub use saved_state::{forget, trust_planted};
pub use suspects::is_suspect;
pub use zone::Zone;

use self::checkouts::Checkouts;
use self::controls::ControlFiles;
use self::external::ExternalPaths;
use self::hidden::HiddenFiles;
use self::home_paths::HomePaths;
use self::saved_state::SavedState;
use self::scanner::{Depth, Finding, Scanner};
use self::tampering::TamperCheck;
use self::unscanned::UnscannedSecrets;
use super::git::Repository;
use super::temp::TempFolder;
use super::worktree::CopyOnWrite;
use super::{nofollow, private_paths, real};
use crate::config::{Environment, Home};
use crate::policy::secrets::RENEWED_LOGINS;
use crate::policy::{Access, Grant, ImportedRules, Layout, Masks};

/// The machine's devices and sockets.
const CLOSED: [&str; 2] = ["/dev", "/run"];

/// What is secret besides the defaults.
#[derive(Clone, Default)]
pub struct SecretSettings {
    /// The user's patterns, in `.gitignore` syntax.
    pub globs: Vec<String>,
    /// Secret folders outside the workspace, such as an evaluation's hidden checks.
    pub folders: Vec<PathBuf>,
    pub imported: ImportedRules,
    /// Other agents' files that name something to run, with their links resolved.
    pub protected: Vec<PathBuf>,
    /// What trusted hooks and servers run. It is readable, unless it is a secret.
    pub scripts: Vec<PathBuf>,
    /// True with `--no-sandbox`, where everything but secrets can be read.
    pub is_rest_open: bool,
    /// Set on a node, to the user's folder that the workspace stands for.
    pub mirror_of: Option<PathBuf>,
    /// Variables can move a credential store or a toolchain.
    pub environment: Environment,
    /// Learns the values in each file that gets hidden.
    pub masks: Masks,
}

/// The layout at one moment.
#[derive(Default)]
pub struct Bounds {
    pub layout: Layout,
    /// The secrets that were found in the workspace and the other open folders.
    pub hidden: Vec<Secret>,
    pub unscanned: UnscannedSecrets,
    /// The links in closed folders that lead to what is open, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Other agents' rules. File tools obey them even where commands are exempt.
    pub imported: ImportedRules,
}

impl Bounds {
    /// What file tools may do at `path`, which must have its links resolved.
    pub fn access(&self, path: &Path) -> Access {
        match self.layout.access(path) {
            access if !access.is_hidden() && self.unscanned.contains(path) => Access::Secret,
            access => access,
        }
    }

    /// Opens a path that was judged readable. Fails if it is now a secret, or a hard link to one.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = nofollow::open(path, OFlags::RDONLY)?;
        let identity = file.metadata().map(|found| Some((found.dev(), found.ino())))?;
        if self.hidden.iter().any(|secret| secret.identity == identity) {
            return Err(io::Error::other("it is a secret"));
        }
        Ok(file)
    }
}

pub struct Boundary {
    root: PathBuf,
    /// The repository's own folder, which may lie outside the workspace.
    git_folder: Option<PathBuf>,
    grants: Vec<Grant>,
    external: ExternalPaths,
    home_paths: HomePaths,
    scanner: Scanner,
    has_scanned: bool,
    hidden: HiddenFiles,
    controls: ControlFiles,
    checkouts: Checkouts,
    review: TamperCheck,
    state_file: PathBuf,
    /// The file that keeps `planted` and `named`, which a folder shares with its sessions' worktrees.
    shared_file: PathBuf,
    saved: SavedState,
}

impl Boundary {
    /// `project` is the top of the workspace's repository.
    pub fn new(root: &Path, project: &Path, home: &Home, secret_settings: &SecretSettings) -> Self {
        let SecretSettings { globs, folders, environment, masks, imported, .. } = secret_settings;
        let mut home_paths = HomePaths::find(home, environment, masks);
        home_paths.secret.extend_from_slice(folders);
        home_paths.secret.extend(imported.files().iter().flat_map(|file| file.unreadable.clone()));
        // Protect the rule files, or the agent could lift the rules for its next session.
        home_paths.protected.extend(imported.files().iter().map(|file| real(&file.path)));
        home_paths.protected.extend_from_slice(&secret_settings.protected);
        // Outer folders come first, since protecting an inner one marks those on the way to it as writable.
        home_paths.protected.sort();
        let mut listed = GitignoreBuilder::new(root);
        for glob in globs {
            let _ = listed.add_line(None, glob);
        }
        let listed = Arc::new(listed.build().unwrap_or_else(|_| Gitignore::empty()));
        let mut scanner = Scanner::new(listed, imported.clone(), private_paths(home).collect());
        scanner.add_root(root);

        let repository = Repository::around(root);
        let mut controls = ControlFiles::default();
        if let Some(found) = &repository {
            controls.add(found.top.join(".git"));
        }
        let repository = repository.filter(|found| found.top == project);
        let state_file = SavedState::path(home, root);
        let shared_file = SavedState::shared_path(home, root);
        let mut saved = SavedState::load(&state_file);
        if shared_file != state_file {
            SavedState { planted: saved.planted, named: saved.named, .. } =
                SavedState::load(&shared_file);
        }
        let imported_globs = imported.files().iter().flat_map(|file| &file.read_patterns);
        let globs: Vec<_> = globs.iter().chain(imported_globs).cloned().collect();
        if saved.globs != globs {
            saved.globs = globs;
            saved.secrets.clear();
        }
        Self {
            root: root.to_owned(),
            git_folder: repository.and_then(|found| found.writable_folder().map(PathBuf::from)),
            grants: Vec::new(),
            external: ExternalPaths::new(root, project, &home_paths.user, secret_settings),
            home_paths,
            scanner,
            has_scanned: false,
            hidden: HiddenFiles::new(masks.clone()),
            controls,
            checkouts: Checkouts { top: project.into(), trees: real(&home.session_worktrees()) },
            review: TamperCheck::default(),
            state_file,
            shared_file,
            saved,
        }
    }

    /// `grant` must have its links resolved.
    pub fn grant(&mut self, grant: Grant) {
        let needs_scan = grant.writable && grant.path.is_dir() && !grant.path.starts_with("/dev");
        if needs_scan && self.has_scanned {
            // Control files that are already in the granted folder are not a command's work.
            self.detect_changes();
            self.scanner.add_root(&grant.path);
            self.refresh();
            self.reset_baseline();
        } else if needs_scan {
            self.scanner.add_root(&grant.path);
        } else if !grant.writable {
            self.external.unsearched.push(grant.path.clone());
        }
        self.grants.push(grant);
    }

    /// Grants read access to a path without scanning it for secrets.
    pub fn show(&mut self, path: PathBuf) {
        self.grants.push(Grant { path, writable: false });
    }

    /// Gives a new worktree its original's allow list, since an agent may have written its manifests.
    pub fn inherit_allow_list(&mut self, original: &Self) {
        self.external.allowed.clone_from(&original.external.allowed);
    }

    /// The secrets, locked folders and control files found so far.
    pub fn findings(&self) -> Vec<PathBuf> {
        let secrets = self.hidden.paths().into_iter().chain(self.scanner.locked.iter().cloned());
        secrets.chain(self.controls.roots().cloned()).collect()
    }

    /// Makes a new worktree scan only reported writes and `known`, its copies of the original's findings.
    pub fn use_write_reports(&mut self, reports: Arc<CopyOnWrite>, known: &[PathBuf]) {
        self.scanner.use_write_reports(reports, known);
    }

    pub fn hide(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.home_paths.secret.extend(paths);
    }

    /// Hides the empty files that a worktree has in place of its original's secrets.
    pub fn hide_placeholders(&mut self, paths: Vec<PathBuf>) {
        self.hidden.add_listed(paths);
    }

    /// The inotify descriptor. The last process to close it waits about 10 ms for the kernel.
    pub fn watch_queue(&self) -> Option<BorrowedFd<'_>> {
        self.scanner.watcher.as_ref()?.queue()
    }

    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// The logins of vendors' agents.
    pub fn renewed_logins(&self) -> Vec<PathBuf> {
        let is_login =
            |it: &&PathBuf| RENEWED_LOGINS.iter().any(|name| it.ends_with(name)) && it.is_file();
        self.home_paths.secret.iter().filter(is_login).cloned().collect()
    }

    /// The current layout. Order matters: at the same path, each step overrides the earlier ones.
    pub fn bounds(&mut self, temp: Option<&TempFolder>) -> Bounds {
        self.refresh();
        let mut layout = Layout::default();
        let mut hidden = self.hidden.secrets();
        hidden.retain(|secret| !self.root.starts_with(&secret.path));
        let writable = || [&self.root].into_iter().chain(&self.git_folder);
        let allowed =
            self.external.allowed.clone().filter(|_| !self.external.secret_settings.is_rest_open);
        if let Some(allowed) = &allowed {
            let own = writable().chain(self.grants.iter().map(|grant| &grant.path));
            allowed.close(&mut layout, &Vec::from_iter(own.map(PathBuf::as_path)));
        }
        CLOSED.into_iter().for_each(|path| layout.set(path, Access::Closed));
        let found = hidden.iter().map(|secret| &secret.path).chain(&self.scanner.locked);
        self.home_paths
            .secret
            .iter()
            .chain(found)
            .for_each(|path| layout.set(path, Access::Secret));
        temp.inspect(|temp| temp.lay_out(&mut layout));
        writable().for_each(|folder| layout.set(folder, Access::Write));
        self.grants.iter().for_each(|grant| layout.grant(grant));
        allowed.iter().for_each(|allowed| allowed.open(&mut layout));
        for script in &self.external.secret_settings.scripts {
            if layout.access(script) == Access::Closed && !is_suspect(script) {
                layout.set(script, Access::Read);
            }
        }
        temp.inspect(|temp| temp.close_ancestors(&mut layout));

        self.protect(&mut layout);
        let is_in_sight =
            |path: &Path| path.parent().is_none_or(|it| layout.access(it) != Access::Closed);
        hidden.retain(|secret| {
            layout.access(&secret.path) == Access::Secret && is_in_sight(&secret.path)
        });
        let links = allowed.map(|allowed| allowed.links(&layout)).unwrap_or_default();
        let granted = self.grants.iter().map(|grant| grant.path.clone()).collect();
        let unscanned = UnscannedSecrets {
            root: self.root.clone(),
            globs: Some(self.scanner.globs.clone()),
            granted,
        };
        let imported = self.external.secret_settings.imported.clone();
        Bounds { hidden, unscanned, links, layout, imported }
    }

    fn protect(&mut self, layout: &mut Layout) {
        for path in self.home_paths.protected.iter().filter(|path| **path != self.root) {
            if layout.access(path) == Access::Write {
                anchor(layout, path, Path::new("/"));
                layout.protect(path);
            }
        }
        self.home_paths.secret.iter().for_each(|store| anchor(layout, store, Path::new("/")));
        self.hidden.anchor(layout);
        // The user goes on to work in a repository at the root, so it is disposable only at first.
        let is_disposable = |path: &Path| match path.parent() {
            _ if path.ends_with(".reins") || !self.saved.planted.contains(path) => false,
            Some(top) if top == self.root => {
                path.ends_with(".git") && self.review.planted_here.contains(path)
            }
            folder => !folder.is_some_and(|folder| folder.ends_with(".git")),
        };
        self.controls.protect(layout, is_disposable);
        self.git_folder.iter().for_each(|folder| self.checkouts.protect(layout, folder));
    }

    /// A warning for the user, given once, if the scan could not cover everything.
    pub fn take_scan_warning(&mut self) -> Option<String> {
        let words = "There are too many files to search them all for secrets. The deepest ones are not hidden.";
        std::mem::take(&mut self.scanner.overflowed).then(|| words.to_owned())
    }

    /// The new findings in the writable folders, and in folders opened for reading since the last call.
    fn scan_changes(&mut self, depth: Depth) -> Vec<(PathBuf, Finding)> {
        let mut scan_changes = self.scanner.scan_changes(depth);
        let named = self.external.follow(&mut self.scanner, &self.saved);
        if !named.is_empty() {
            let _ = SavedState::update(&self.shared_file, |saved| saved.named.extend(named));
        }
        if depth == Depth::ForCommands {
            self.scanner.finish_read_only();
        }
        scan_changes.extend(self.scanner.take_findings());
        scan_changes
    }

    /// Finds the secrets among installed packages too. Call before files are shown to a command, or copied.
    pub fn scan_packages(&mut self) {
        self.scan(Depth::ForCommands);
    }

    fn refresh(&mut self) {
        self.scan(Depth::ForTools);
    }

    fn scan(&mut self, depth: Depth) {
        let is_first = !std::mem::replace(&mut self.has_scanned, true);
        self.hidden.follow_moves();
        let remembered = self.saved.secrets.iter().filter(|path| is_first && may_exist(path));
        let mut suspects: Vec<_> = remembered
            .filter_map(|path| Some(real(path.parent()?).join(path.file_name()?)))
            .collect();
        let mut listed = Vec::new();
        for (path, finding) in self.scan_changes(depth) {
            match finding {
                Finding::Listed => listed.push(path),
                Finding::Suspect => suspects.push(path),
                Finding::Control => self.controls.add(path),
            }
        }
        self.hidden.add_untracked(suspects, &self.saved.secrets, &listed);
        self.hidden.add_listed(listed);
        self.hidden.add_other_names(&self.root);
        let now = self.hidden.paths();
        if now != self.saved.secrets {
            self.saved.secrets = now;
            let SavedState { secrets, globs, .. } = self.saved.clone();
            let _ = SavedState::update(&self.state_file, |saved| {
                saved.secrets = secrets;
                saved.globs = globs;
            });
        }
        if is_first {
            self.recover_baseline();
        }
    }
}

/// Whether `path` exists, or might: a command can lock a folder for a while.
pub fn may_exist(path: &Path) -> bool {
    path.symlink_metadata()
        .map_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied, |_| true)
}

/// Keeps the writable folders between `within` and `path` from being renamed, which would free
/// `path` for something new. Each layout entry becomes a mount, and a mount cannot be renamed.
fn anchor(layout: &mut Layout, path: &Path, within: &Path) {
    let between = path.ancestors().skip(1).take_while(|folder| *folder != within);
    let writable: Vec<_> =
        between.filter(|folder| layout.access(folder) == Access::Write).collect();
    if !writable.is_empty() && may_exist(path) {
        writable.into_iter().for_each(|folder| layout.set(folder, Access::Write));
    }
}
