//! Which file the sandbox has kept from a command, and what would open it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::complaints::{self, DIRTY_TREE, MISSING, NOT_PERMITTED, READ_ONLY, says, words};
use super::{Diagnosis, Ended, OUTSIDE, Remedy};
use crate::policy::{Access, FileAction, Grant};
use crate::workspace::{Bounds, Repository, TMP, Workspace};

const MOST_WORDS: usize = 200;
const PLANNING: &str =
    "In plan mode commands can write only to $TMPDIR and to ignored build folders.";

pub struct Files<'a> {
    pub ended: Ended<'a>,
    pub workspace: &'a Workspace,
    pub bounds: &'a Bounds,
    /// What is read-only because no undo could bring it back.
    pub spared: &'a BTreeSet<PathBuf>,
    pub hides_in_workspace: bool,
}

impl Files<'_> {
    /// `refused` is `None` where the kernel does not tell which writes it has refused.
    pub fn on_writing(&self, refused: Option<Vec<(PathBuf, Access)>>) -> Option<Diagnosis> {
        let (path, access) = refused
            .map_or_else(|| self.likely_refused(), |refused| self.minded(&refused).cloned())?;
        let name = self.workspace.name(&path);
        let remark = match (access, self.bounds.imported.forbids(FileAction::Edit, &path, false)) {
            _ if self.ended.read_only => return Some(Diagnosis::of(PLANNING.to_owned(), None)),
            _ if self.is_spared(&path) => {
                format!("{name} is read-only, since Reins cannot save it for an undo. {OUTSIDE}")
            }
            (_, Some(file)) => format!(
                "{name} is read-only, since {} forbids changing it.",
                self.workspace.name(file)
            ),
            (Access::Protected, _) => format!(
                "{name} is read-only, since it can run code outside the sandbox later. {OUTSIDE}"
            ),
            (Access::Secret, _) => format!(
                "{name} counts as a secret, so it cannot be changed or deleted. If it is none, the user \
                 can exempt it with a `!` pattern in [sandbox] secrets."
            ),
            (Access::Read | Access::Closed | Access::Write, _) => {
                format!(
                    "{name} is outside the workspace, and read-only. Write in the workspace or $TMPDIR."
                )
            }
        };
        Some(Diagnosis::of(remark, self.workspace.remedy(&path, access, true)))
    }

    /// The one that the command minded. Programs try many writes that they do without.
    fn minded<'a>(&self, refused: &'a [(PathBuf, Access)]) -> Option<&'a (PathBuf, Access)> {
        if refused.is_empty() {
            return None;
        }
        let Ended { command, output, failed, .. } = self.ended;
        let named_in = |text: &str| {
            let names: HashSet<_> = words(text)
                .filter_map(|word| word.trim_matches(['‘', '’']).rsplit('/').next())
                .collect();
            let is_named = |path: &Path| {
                path.file_name()
                    .and_then(|name| name.to_str())
                    .is_some_and(|name| names.contains(name))
            };
            refused.iter().find(|(path, _)| is_named(path))
        };
        let complains = says(output, READ_ONLY) || says(output, NOT_PERMITTED);
        let names_nothing = complains
            && complaints::paths_near(output, &[READ_ONLY, NOT_PERMITTED].concat()).is_empty()
            && (says(output, READ_ONLY) || says(output, &["os error", "errno"]));
        let in_output = named_in(output).filter(|_| complains || says(output, MISSING));
        in_output
            .or_else(|| named_in(command).filter(|_| failed))
            .or(refused.first().filter(|_| names_nothing))
    }

    /// A path that an error message names, and that is read-only.
    fn likely_refused(&self) -> Option<(PathBuf, Access)> {
        let named = complaints::paths_near(self.ended.output, &[READ_ONLY, NOT_PERMITTED].concat());
        named.into_iter().take(MOST_WORDS).flat_map(|raw| self.workspace.locate(raw)).find_map(
            |path| {
                let access = self.bounds.layout.access(&path);
                (access != Access::Write || self.is_spared(&path) || self.ended.read_only)
                    .then_some((path, access))
            },
        )
    }

    fn is_spared(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.spared.contains(above))
    }

    /// On a hidden file that the command names, or says that it missed.
    pub fn on_reading(&self) -> Option<Diagnosis> {
        let missed = complaints::missed_paths(self.ended.output).take(MOST_WORDS);
        let named = words(self.ended.command).take(MOST_WORDS).filter_map(|word| self.hidden(word));
        // A secret reads as empty, so no failure would show that it mattered.
        let named = named
            .filter(|path| self.ended.failed || self.bounds.layout.access(path) == Access::Secret);
        let path = missed.filter_map(|word| self.hidden(word)).chain(named).next()?;
        let (name, access) = (self.workspace.name(&path), self.bounds.layout.access(&path));
        let remark = match self.bounds.imported.forbids(FileAction::Read, &path, path.is_dir()) {
            Some(file) => {
                format!("{name} is hidden, since {} forbids it.", self.workspace.name(file))
            }
            None if access == Access::Secret => {
                format!("{name} holds secrets, and is hidden. Don't look for another way to it.")
            }
            None if !path.is_file() && !path.is_dir() => {
                format!("{name} is the machine's, and closed. {OUTSIDE}")
            }
            None => {
                let grant = self.workspace.remedy(&path, access, false);
                return Some(Diagnosis::of(
                    format!("{name} is outside the workspace, and closed."),
                    grant,
                ));
            }
        };
        Some(Diagnosis::of(remark, None))
    }

    /// The file that `word` names, if the machine has it and commands do not.
    fn hidden(&self, word: &str) -> Option<PathBuf> {
        let (word, layout) =
            (word.replace("$HOME/", "~/").replace("///", "/"), &self.bounds.layout);
        let without_stop = word.strip_suffix('.').filter(|rest| !rest.ends_with('.'));
        let path = self.workspace.locate(without_stop.unwrap_or(&word)).ok()?;
        let is_enforced = self.hides_in_workspace || !path.starts_with(self.workspace.root());
        let is_ordinary =
            path.starts_with("/dev") && !word.contains("nvidia") || path == Path::new(TMP);
        let leads_to_open = || layout.below(&path).any(|(_, access)| !access.is_hidden());
        let is_kept = layout.access(&path).is_hidden() && is_enforced && !is_ordinary;
        (is_kept && path.exists() && !leads_to_open()).then_some(path)
    }

    /// The user's secrets are never one key away, but one that a command made is.
    pub fn own_secret(&self) -> Option<Remedy> {
        let is_named = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            self.ended.command.contains(&*name) || self.ended.output.contains(&*name)
        };
        let mut generated = self.workspace.boundary().generated_secrets().into_iter();
        let path =
            generated.find(|path| is_named(path) && self.bounds.layout.access(path).is_hidden())?;
        self.hides_in_workspace.then_some(Remedy::Path(Grant { path, writable: true }))
    }

    /// Git takes a hidden file that it tracks for changed, and then will not rebase or switch.
    pub fn on_tracked_secret(&self) -> Option<String> {
        if !self.ended.failed || !says(self.ended.output, DIRTY_TREE) {
            return None;
        }
        let hidden: Vec<_> = self.bounds.hidden.iter().map(|secret| secret.path.clone()).collect();
        let path = Repository::at(self.workspace.project()).tracked(&hidden).into_keys().min()?;
        let name = self.workspace.name(&path);
        Some(format!(
            "{name} is hidden, so git may take it for changed, and cannot replace it. {OUTSIDE}"
        ))
    }

    /// Without mounts, a task works at another path than the user's. Web servers and test runners
    /// often leave out all that is below a folder such as `.local`.
    pub fn on_own_path(&self) -> Option<String> {
        let tree =
            self.workspace.worktree().filter(|tree| !tree.is_mounted && self.ended.failed)?;
        let dotted = |path: &Path| {
            path.iter()
                .map(|name| name.to_string_lossy().into_owned())
                .find(|name| name.starts_with('.'))
        };
        let name = dotted(&tree.root).filter(|_| dotted(&tree.original).is_none())?;
        Some(format!(
            "This task's folder is below {name}, and the user's is not. If tests fail only for that, \
             the user can set REINS_HOME to a path without such a folder."
        ))
    }
}
