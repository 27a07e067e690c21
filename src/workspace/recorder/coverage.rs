//! Which paths an undo covers: all of the workspace and its git folder, but for what can be made
//! again. A file that git tracks is always covered.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::IncrementalIgnore;

use crate::protocol::WriteKind;
use crate::workspace::git::{Index, Repository};
use crate::workspace::snapshot::Stamp;
use crate::workspace::walk::{MARKERS, has_unfit_rules};
use crate::workspace::{Workspace, project};

/// Installed packages and caches, wherever they are.
#[rustfmt::skip]
const REMADE_FOLDERS: [&str; 7] = [
    "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox",
];
/// Build output, if git ignores it and one of [`BUILD_FILES`] lies beside it.
#[rustfmt::skip]
const BUILD_FOLDERS: [&str; 13] = [
    "target", "build", "dist", "_build", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo",
    ".parcel-cache", ".dart_tool", ".zig-cache", "Pods",
];
#[rustfmt::skip]
const BUILD_FILES: [&str; 15] = [
    "Cargo.toml", "package.json", "pyproject.toml", "setup.py", "pom.xml", "build.gradle",
    "build.gradle.kts", "build.sbt", "CMakeLists.txt", "meson.build", "mix.exs", "dune-project",
    "pubspec.yaml", "build.zig", "Podfile",
];
/// What compilers write, if git ignores it.
const COMPILED: [&str; 5] = ["o", "pyc", "class", "rlib", "rmeta"];

/// What holds for all that git does not track in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    Source,
    Ignored,
    Git,
    Remade,
}

pub struct Coverage {
    workspace: Workspace,
    git_folder: Option<PathBuf>,
    rules: Option<IncrementalIgnore>,
    /// Each folder's area, and the top of the repository that it is in.
    folders: HashMap<PathBuf, (Area, PathBuf)>,
    indexes: HashMap<PathBuf, (Option<Stamp>, Index)>,
    new_folders: HashSet<PathBuf>,
    /// Folders of the user's in which a command has put a cache's marker.
    falsely_marked: HashSet<PathBuf>,
    /// The first names of the covered files that commands have linked to, by device and inode.
    first_names: HashMap<(u64, u64), PathBuf>,
}

impl Coverage {
    pub fn new(workspace: Workspace) -> Self {
        let repository = Repository::at(workspace.project());
        let git_folder = repository.writable_folder().map(PathBuf::from);
        Self {
            git_folder: git_folder.filter(|folder| !folder.starts_with(workspace.root())),
            workspace,
            rules: None,
            folders: HashMap::new(),
            indexes: HashMap::new(),
            new_folders: HashSet::new(),
            falsely_marked: HashSet::new(),
            first_names: HashMap::new(),
        }
    }

    /// Anybody may have changed what git ignores or tracks.
    pub fn refresh(&mut self) {
        self.rules = None;
        self.folders.clear();
        self.indexes.retain(|top, (stamp, _)| {
            stamp.is_some() && *stamp == Repository::at(top).index_stamp()
        });
    }

    /// `None` for a path that no undo covers.
    pub fn kind(&mut self, path: &Path, is_folder: bool) -> Option<WriteKind> {
        let root = self.workspace.root();
        if self.git_folder.as_ref().is_some_and(|git| path.starts_with(git)) {
            return Some(WriteKind::Unlisted);
        } else if path == root || !path.starts_with(root) {
            return None;
        }
        let (area, top) = self.folder(if is_folder { path } else { path.parent()? });
        let kind = match area {
            Area::Git => return Some(WriteKind::Unlisted),
            Area::Source | Area::Ignored if is_folder => return Some(WriteKind::Unlisted),
            Area::Source if !self.is_ignored(path, false) => return Some(WriteKind::Work),
            Area::Remade => None,
            _ if path.extension().is_some_and(|it| COMPILED.iter().any(|end| it == *end)) => None,
            _ if project::is_output(&path.to_string_lossy()) => Some(WriteKind::Unlisted),
            Area::Source | Area::Ignored => Some(WriteKind::Ignored),
        };
        let tracked = if is_folder { WriteKind::Unlisted } else { WriteKind::Work };
        if self.is_tracked(&top, path) { Some(tracked) } else { kind }
    }

    /// Call it before `path` is created or written, since that can change what is covered.
    pub fn expect_file(&mut self, path: &Path) {
        let (Some(name), Some(folder)) = (path.file_name(), path.parent()) else { return };
        if !MARKERS.iter().any(|marker| name == *marker) || path.exists() {
            return;
        }
        let is_empty = || folder.read_dir().is_ok_and(|mut all| all.next().is_none());
        if self.new_folders.contains(folder) || is_empty() {
            self.set_remade(folder);
        } else if self.kind(folder, true).is_some() {
            self.falsely_marked.insert(folder.to_owned());
        }
    }

    /// From now on, the file at `path` can be written under another name.
    pub fn expect_link(&mut self, path: &Path) {
        // Git links each new object into place.
        let is_gits = |kind| kind == WriteKind::Unlisted;
        if self.kind(path, false).is_some_and(|kind| !is_gits(kind))
            && let Ok(found) = path.symlink_metadata()
        {
            self.first_names.entry((found.dev(), found.ino())).or_insert_with(|| path.to_owned());
        }
    }

    /// Of a file that is at `path` because a command has linked it there.
    pub fn first_name(&self, path: &Path) -> Option<PathBuf> {
        let found = (!self.first_names.is_empty()).then(|| path.symlink_metadata().ok())??;
        self.first_names.get(&(found.dev(), found.ino())).filter(|first| *first != path).cloned()
    }

    pub fn expect_folder(&mut self, path: &Path) {
        self.folders.remove(path);
        if self.kind(path, true).is_some() {
            self.new_folders.insert(path.to_owned());
        }
    }

    /// A cache stays one under another name, as when Cargo moves its new `target` into place.
    pub fn expect_move(&mut self, from: &Path, to: &Path) {
        self.folders.remove(to);
        let is_top = |this: &mut Self| from.parent().is_some_and(|it| this.is_covered(it));
        if self.kind(from, true).is_none() && is_top(self) {
            self.set_remade(to);
        }
    }

    /// Git's index says what is covered, so it is read before a command can damage it.
    pub fn expect_change_to_index(&mut self) {
        let top = self.workspace.project().to_owned();
        self.is_tracked(&top, &top);
    }

    fn is_covered(&mut self, folder: &Path) -> bool {
        folder == self.workspace.root() || self.kind(folder, true).is_some()
    }

    fn set_remade(&mut self, folder: &Path) {
        if folder != self.workspace.root() && folder.starts_with(self.workspace.root()) {
            let (_, top) = self.folder(folder);
            self.folders.retain(|known, _| !known.starts_with(folder));
            self.folders.insert(folder.to_owned(), (Area::Remade, top));
        }
    }

    fn folder(&mut self, folder: &Path) -> (Area, PathBuf) {
        let root = self.workspace.root().to_owned();
        let is_unknown = |above: &&Path| *above != root && !self.folders.contains_key(*above);
        let unknown: Vec<_> = folder.ancestors().take_while(is_unknown).collect();
        let nearest = unknown.last().map_or(Some(folder), |highest| highest.parent());
        let known = nearest.and_then(|nearest| self.folders.get(nearest).cloned());
        let (mut area, mut top) = known.unwrap_or((Area::Source, self.workspace.project().into()));
        for folder in unknown.into_iter().rev() {
            if matches!(area, Area::Source | Area::Ignored) {
                area = self.area_of(folder, area);
                if area != Area::Remade && folder.join(".git").exists() {
                    top = folder.to_owned();
                }
            }
            self.folders.insert(folder.to_owned(), (area, top.clone()));
        }
        (area, top)
    }

    fn area_of(&mut self, folder: &Path, around: Area) -> Area {
        let is_named = |names: &[&str]| names.iter().any(|name| folder.ends_with(name));
        let is_marked = MARKERS.iter().any(|marker| folder.join(marker).exists())
            && !self.falsely_marked.contains(folder);
        let is_built = || BUILD_FILES.iter().any(|name| folder.with_file_name(name).exists());
        if is_named(&[".git"]) {
            Area::Git
        } else if is_named(&REMADE_FOLDERS) || is_marked || self.workspace.is_reins_own(folder) {
            Area::Remade
        } else if around == Area::Ignored || self.is_ignored(folder, true) {
            if is_named(&BUILD_FOLDERS) && is_built() { Area::Remade } else { Area::Ignored }
        } else if is_named(&[".hg", ".jj"]) || has_unfit_rules(folder) {
            Area::Ignored
        } else {
            Area::Source
        }
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        if self.rules.is_none() {
            self.rules = self.workspace.ignore_rules();
        }
        let inside = path.strip_prefix(self.workspace.root()).unwrap_or(path);
        self.rules.as_mut().is_some_and(|rules| rules.matched(inside, is_folder).is_ignore())
    }

    fn is_tracked(&mut self, top: &Path, path: &Path) -> bool {
        if !self.indexes.contains_key(top) {
            let repository = Repository::at(top);
            self.indexes.insert(top.to_owned(), (repository.index_stamp(), repository.index()));
        }
        let found = self.indexes.get(top).zip(path.strip_prefix(top).ok());
        found.is_some_and(|((_, index), inside)| index.find(inside).is_some())
    }
}
