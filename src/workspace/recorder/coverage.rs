//! Which paths an undo covers: the workspace and its git folder, except what can be regenerated. A
//! file that git tracks is always covered.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::IncrementalIgnore;

use super::exemptions::{
    Exemptions, MarkerKind, is_compiled, is_named, is_named_like_build, is_vacant,
};
use super::guarded::GuardedFolders;
use super::links::Links;
use crate::protocol::WriteKind;
use crate::workspace::git::{Index, Repository, StampedIndex};
use crate::workspace::walk::{entries, has_unreadable_rules, is_marked};
use crate::workspace::{Store, Workspace, project};

/// How the untracked files in a folder are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    Source,
    Ignored,
    Git,
    Regenerable,
}

pub struct UndoCoverage {
    workspace: Workspace,
    /// The git folder, if it lies outside the workspace.
    pub git_folder: Option<PathBuf>,
    rules: Option<IncrementalIgnore>,
    /// The rules with the user's global ones, which decide only how a write is listed.
    global_rules: Option<IncrementalIgnore>,
    /// Each folder's area, and the top of the repository that it is in.
    folders: HashMap<PathBuf, (Area, PathBuf)>,
    indexes: HashMap<PathBuf, StampedIndex>,
    /// Each index as it was first read, so that a file stays covered after an agent untracks it.
    first_indexes: HashMap<PathBuf, Arc<Index>>,
    exemptions: Exemptions,
    pub links: Links,
}

impl UndoCoverage {
    pub fn new(workspace: Workspace, store: &Store) -> Self {
        let repository = Repository::at(workspace.project());
        let git_folder = repository.writable_folder().map(PathBuf::from);
        Self {
            git_folder: git_folder.filter(|folder| !folder.starts_with(workspace.root())),
            exemptions: Exemptions::new(GuardedFolders::of(store)),
            workspace,
            rules: None,
            global_rules: None,
            folders: HashMap::new(),
            indexes: HashMap::new(),
            first_indexes: HashMap::new(),
            links: Links::default(),
        }
    }

    /// Forgets cached rules, since anybody may have changed what git ignores or tracks.
    pub fn refresh(&mut self) {
        (self.rules, self.global_rules) = (None, None);
        self.folders.clear();
        self.exemptions.guarded.refresh();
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
            Area::Regenerable => None,
            _ if self.exemptions.is_part_of_environment(path) => None,
            Area::Source if !self.is_ignored_globally(path) => return Some(WriteKind::Work),
            _ if is_compiled(path) && (area == Area::Ignored || self.is_ignored(path, false)) => {
                None
            }
            _ if project::is_output(&path.to_string_lossy()) => Some(WriteKind::Unlisted),
            Area::Source | Area::Ignored => Some(WriteKind::Ignored),
        };
        let tracked = if is_folder { WriteKind::Unlisted } else { WriteKind::Work };
        if self.is_tracked(&top, path) { Some(tracked) } else { kind }
    }

    /// Snapshots also hold the files that only the global rules ignore, which are no work.
    pub fn kind_in_snapshot(&mut self, file: &Path) -> WriteKind {
        let is_users_choice = self.is_ignored_globally(file) && !self.is_ignored(file, false);
        is_users_choice.then(|| self.kind(file, false)).flatten().unwrap_or(WriteKind::Work)
    }

    /// Call before `path` is created or written, since that can change what is covered.
    pub fn expect_file(&mut self, path: &Path) {
        let Some((rule, folder)) = MarkerKind::at(path).filter(|(_, it)| self.is_covered(it))
        else {
            return;
        };
        let is_new = self.exemptions.is_new(folder);
        let at_risk = match rule {
            MarkerKind::CacheMarker if self.exemptions.is_agents(folder) => {
                return self.set_regenerable(folder);
            }
            // Keep the user's folder covered: an undo may refill it, and must then remove the marker.
            MarkerKind::CacheMarker if !path.exists() => {
                return self.exemptions.guarded.add(folder);
            }
            MarkerKind::EnvironmentMarker if is_new => {
                self.exemptions.expect_environment(folder);
                return self.folders.retain(|known, _| !known.starts_with(folder));
            }
            _ if is_new || rule != MarkerKind::IgnoreList && path.exists() => return,
            MarkerKind::CacheMarker | MarkerKind::EnvironmentMarker => vec![folder.to_owned()],
            MarkerKind::BuildFile | MarkerKind::IgnoreList => self.named_like_builds(folder, rule),
        };
        for folder in at_risk {
            if !self.exemptions.is_new(&folder) {
                self.exemptions.guarded.add(&folder);
            }
        }
    }

    /// Keeps a user's folder covered, although an unreported write may have added a marker to it.
    pub fn keep_covered(&mut self, folder: &Path) {
        self.exemptions.guarded.add(folder);
        self.folders.retain(|known, _| !known.starts_with(folder));
    }

    /// Call before `path` is removed. Git replaces a file by removing it first, so folders are
    /// classified while their marker still exists.
    pub fn expect_removal(&mut self, path: &Path) {
        if let Some((rule @ (MarkerKind::BuildFile | MarkerKind::IgnoreList), folder)) =
            MarkerKind::at(path)
            && self.is_covered(folder)
        {
            self.named_like_builds(folder, rule);
        }
    }

    /// The covered folders that `rule` in `top` could turn into build folders.
    fn named_like_builds(&mut self, top: &Path, rule: MarkerKind) -> Vec<PathBuf> {
        let (mut pending, mut found) = (vec![top.to_owned()], Vec::new());
        while let Some(folder) = pending.pop() {
            for inner in entries(folder).filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
            {
                let inner = inner.path();
                let (area, _) = self.folder(&inner);
                if matches!(area, Area::Source | Area::Ignored) && is_named_like_build(&inner) {
                    found.push(inner.clone());
                }
                pending.extend(
                    (rule == MarkerKind::IgnoreList && area == Area::Source).then_some(inner),
                );
            }
        }
        found
    }

    pub fn expect_folder(&mut self, path: &Path) {
        self.folders.remove(path);
        if self.kind(path, true).is_some() {
            self.exemptions.expect_folder(path);
        }
    }

    /// Call before a move. A cache stays a cache, as when Cargo renames its new `target` into place.
    pub fn expect_move(&mut self, from: &Path, to: &Path) {
        self.folders.remove(to);
        if is_marked(from) && is_vacant(to) && self.kind(from, true).is_none() {
            self.set_regenerable(to);
        }
    }

    /// Reads git's index before a command can damage it, since the index decides what is covered.
    pub fn expect_change_to_index(&mut self) {
        let top = self.workspace.project().to_owned();
        self.is_tracked(&top, &top);
    }

    fn is_covered(&mut self, folder: &Path) -> bool {
        folder == self.workspace.root() || self.kind(folder, true).is_some()
    }

    fn set_regenerable(&mut self, folder: &Path) {
        if folder != self.workspace.root() && folder.starts_with(self.workspace.root()) {
            let (_, top) = self.folder(folder);
            self.folders.retain(|known, _| !known.starts_with(folder));
            self.folders.insert(folder.to_owned(), (Area::Regenerable, top));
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
                if area != Area::Regenerable && folder.join(".git").exists() {
                    top = folder.to_owned();
                }
            }
            self.folders.insert(folder.to_owned(), (area, top.clone()));
        }
        (area, top)
    }

    fn area_of(&mut self, folder: &Path, around: Area) -> Area {
        if folder.ends_with(".git") {
            Area::Git
        } else if self.exemptions.is_cache(folder) || self.workspace.is_reins_own(folder) {
            Area::Regenerable
        } else if around == Area::Ignored || self.is_ignored(folder, true) {
            if self.exemptions.is_build_folder(folder) { Area::Regenerable } else { Area::Ignored }
        } else if is_named(folder, &[".hg", ".jj"]) || has_unreadable_rules(folder) {
            Area::Ignored
        } else {
            Area::Source
        }
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        if self.rules.is_none() {
            self.rules = self.workspace.walker().ignore_rules();
        }
        let inside = path.strip_prefix(self.workspace.root()).unwrap_or(path);
        self.rules.as_mut().is_some_and(|rules| rules.matched(inside, is_folder).is_ignore())
    }

    fn is_ignored_globally(&mut self, file: &Path) -> bool {
        if self.global_rules.is_none() {
            self.global_rules = self.workspace.walker().with_global_rules().ignore_rules();
        }
        let inside = file.strip_prefix(self.workspace.root()).unwrap_or(file);
        self.global_rules.as_mut().is_some_and(|rules| rules.matched(inside, false).is_ignore())
    }

    fn is_tracked(&mut self, top: &Path, path: &Path) -> bool {
        if !self.indexes.contains_key(top) {
            let (stamp, index) = Repository::at(top).stamped_index();
            self.first_indexes.entry(top.to_owned()).or_insert_with(|| index.clone());
            self.indexes.insert(top.to_owned(), (stamp, index));
        }
        let indexes = [self.indexes.get(top).map(|(_, index)| index), self.first_indexes.get(top)];
        let tracks = |inside| indexes.iter().flatten().any(|index| index.find(inside).is_some());
        path.strip_prefix(top).is_ok_and(tracks)
    }
}
