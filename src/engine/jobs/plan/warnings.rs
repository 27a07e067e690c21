//! What a reader should know of a plan, worked out from the workspace and not from the model's word.

use std::collections::BTreeMap;

use super::blind_checks;
use crate::engine::blocking::blocking;
use crate::engine::services::git::Repository;
use crate::plan::{Change, Pattern, Plan, PlannedFile};
use crate::text;
use crate::workspace::{Bounds, Workspace, project};

const NAMES: usize = 3;
const MAX_FILES: usize = 250_000;

/// The kinds of warning, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    Missing,
    Present,
    Deletion,
    DataLoss,
    Outside,
    Protected,
    Uncommitted,
    Migration,
    Dependencies,
    Ci,
    Unchecked,
    BlindChecks,
}

impl Concern {
    fn words(self) -> &'static str {
        match self {
            Self::Missing => "does not exist",
            Self::Present => "already exists",
            Self::Deletion => "deletes",
            Self::DataLoss => "removes data",
            Self::Outside => "outside the workspace",
            Self::Protected => "protected",
            Self::Uncommitted => "has uncommitted edits",
            Self::Migration => "migration",
            Self::Dependencies => "may add dependencies",
            Self::Ci => "changes CI",
            Self::Unchecked => "no check for task",
            Self::BlindChecks => "checks cannot tell if done",
        }
    }
}

pub struct Warnings {
    pub texts: Vec<String>,
    /// The planned paths that `texts` are about.
    pub paths: Vec<String>,
}

pub async fn of(
    plan: &Plan,
    workspace: &Workspace,
    repository: &Repository,
    own_checks: &[String],
) -> Warnings {
    let (workspace, owned) = (workspace.clone(), plan.clone());
    let uncommitted = match plan.files().next() {
        Some(_) => {
            repository.uncommitted().await.into_iter().flatten().map(|file| file.path).collect()
        }
        None => Vec::new(),
    };
    let (has_own_checks, own_checks) = (!own_checks.is_empty(), own_checks.to_vec());
    let ((mut found, paths), blind) = blocking(move || {
        (
            of_files(&owned, &workspace, &uncommitted),
            blind_checks::tasks(&owned, &own_checks, &workspace),
        )
    })
    .await;
    found.extend(blind.into_iter().map(|id| (Concern::BlindChecks, id)));
    for entity in &plan.data_model.entities {
        let fields = entity.fields.iter().filter(|field| field.change == Some(Change::Removed));
        match entity.change {
            Some(Change::Removed) => found.push((Concern::DataLoss, entity.name.clone())),
            _ => found.extend(
                fields.map(|field| (Concern::DataLoss, format!("{}.{}", entity.name, field.name))),
            ),
        }
    }
    // The plan's and the user's checks count as a lone task's own.
    let is_covered = plan.tasks.len() == 1 && (has_own_checks || !plan.all_checks().is_empty());
    let unchecked = plan
        .tasks
        .iter()
        .filter(|task| !is_covered && task.checks.iter().all(|check| check.trim().is_empty()));
    found.extend(unchecked.map(|task| (Concern::Unchecked, task.id.clone())));

    let mut grouped: BTreeMap<Concern, Vec<String>> = BTreeMap::new();
    for (concern, name) in found {
        let names = grouped.entry(concern).or_default();
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let texts = grouped
        .iter()
        .map(|(concern, names)| format!("{}: {}", concern.words(), text::some_of(names, NAMES)));
    Warnings { texts: texts.collect(), paths }
}

/// Each concern with the file that it names, and the planned paths that gave rise to them.
fn of_files(
    plan: &Plan,
    workspace: &Workspace,
    uncommitted: &[String],
) -> (Vec<(Concern, String)>, Vec<String>) {
    let bounds = workspace.bounds();
    let listing = std::cell::LazyCell::new(|| {
        let all = workspace.walk(workspace.root(), &bounds).take(MAX_FILES);
        all.map(|entry| workspace.name(entry.path())).collect::<Vec<_>>()
    });
    // One task may add what the next changes, or make way for a new file of the same name.
    let by_plan = |change| {
        plan.files()
            .filter(move |(_, file)| file.change == Some(change))
            .map(|(_, file)| Pattern::new(&file.path))
    };
    let (added, removed): (Vec<_>, Vec<_>) =
        (by_plan(Change::Added).collect(), by_plan(Change::Removed).collect());
    let (mut found, mut paths) = (Vec::new(), Vec::new());
    for (_, PlannedFile { path, change, .. }) in plan.files() {
        let found_before = found.len();
        let (pattern, place) = (Pattern::new(path), workspace.locate(path).unwrap_or_default());
        let matches: Vec<&str> = if pattern.is_glob() || place.is_dir() {
            listing.iter().map(String::as_str).filter(|name| pattern.covers(name)).collect()
        } else {
            Vec::new()
        };
        let is_among = |patterns: &[Pattern]| patterns.iter().any(|other| other.covers(path));
        let concern = match (change, place.exists() || !matches.is_empty()) {
            (Some(Change::Modified | Change::Removed), false) if !is_among(&added) => {
                Some(Concern::Missing)
            }
            (Some(Change::Added), _) if place.is_file() && !is_among(&removed) => {
                Some(Concern::Present)
            }
            (Some(Change::Removed), _) => Some(Concern::Deletion),
            _ => None,
        };
        found.extend(
            concern
                .into_iter()
                .chain(restriction(path, workspace, &bounds))
                .map(|concern| (concern, path.clone())),
        );
        let own = workspace.name(&place);
        let dirty = uncommitted.iter().filter(|name| pattern.covers(name) || **name == own);
        // Git sees a hidden file as empty.
        let dirty = dirty.filter(|name| workspace.resolve(name, &bounds).is_ok());
        found.extend(dirty.map(|name| (Concern::Uncommitted, name.clone())));
        match kind(path) {
            Some(concern) => found.push((concern, path.clone())),
            None => found.extend(
                matches.into_iter().filter_map(|name| Some((kind(name)?, name.to_owned()))),
            ),
        }
        paths.extend((found.len() > found_before).then(|| path.clone()));
    }
    (found, paths)
}

fn restriction(path: &str, workspace: &Workspace, bounds: &Bounds) -> Option<Concern> {
    if !workspace.locate(path).ok()?.starts_with(workspace.root()) {
        return Some(Concern::Outside);
    }
    workspace.resolve_writable(path, bounds).is_err().then_some(Concern::Protected)
}

fn kind(path: &str) -> Option<Concern> {
    let kinds = [
        (project::is_ci(path), Concern::Ci),
        (project::is_migration(path), Concern::Migration),
        (project::is_manifest(path), Concern::Dependencies),
    ];
    kinds.into_iter().find_map(|(is_one, concern)| is_one.then_some(concern))
}
