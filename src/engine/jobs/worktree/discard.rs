//! Removes a session's worktree. Work that the user's folder lacks goes only if the user says so.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;

use super::sides::{self, Sides};
use crate::engine::blocking::blocking;
use crate::engine::jobs::services::Services;
use crate::engine::services::session_worktree::Checkout;
use crate::journal::{self, control_socket};
use crate::protocol::{Problem, SessionOutcome, WorktreeCommand, WorktreeState};
use crate::workspace::project;

pub async fn run(sides: Sides, force: bool) -> Result<SessionOutcome, Problem> {
    let (sides, losses) = blocking(move || {
        if let Some(other) = other_session(&sides) {
            let message = format!("session {other} is open in the same worktree");
            return Err(Problem::state(message, "Stop or close it first."));
        }
        let losses = losses(&sides, &Checkout::new(sides.origin()?)?)?;
        Ok((sides, losses))
    })
    .await?;
    if !force && !losses.is_empty() {
        let words =
            format!("The worktree has work that your folder lacks: {}.", sides::some(&losses));
        return Ok(SessionOutcome::held(words, Some(WorktreeCommand::Discard { force: true })));
    }
    sides.services.running.stop_jobs().await;
    blocking(move || {
        let words = Checkout::new(sides.origin()?)?.remove(&sides.tree)?;
        if !losses.is_empty() {
            let dropped = format!("Your folder lacks the work in {}.", sides::some(&losses));
            sides.conclude(WorktreeState::Unmerged, dropped)?;
        }
        sides.conclude(WorktreeState::Removed, words)
    })
    .await
}

/// Call as the engine ends. A worktree in which no session has begun is removed, unless the user has
/// worked in it by hand. Then this session is kept, so that the list leads to it.
pub async fn remove_if_unused(services: &Arc<Services>) -> Result<(), Problem> {
    if services.setup.origin.is_none() || services.log.has_begun() {
        return Ok(());
    }
    let sides = Sides::open(services).await?;
    blocking(move || {
        let sessions = journal::list(&sides.services.setup.home, None);
        let is_used = sessions.iter().any(|it| it.workspace.starts_with(&sides.tree.top));
        if is_used || other_session(&sides).is_some() {
            return Ok(());
        }
        let checkout = Checkout::new(sides.origin()?);
        let is_untouched = |checkout: &Checkout<'_>| {
            sides.work().is_ok_and(|work| work.changes.is_empty() && work.left_out.is_empty())
                && ignored_work(&sides).is_ok_and(|files| files.is_empty())
                && !checkout.has_commits(&sides.tree)
                && !checkout.has_changes_outside(&sides.tree)
        };
        match checkout.ok().filter(is_untouched) {
            Some(checkout) => checkout.remove(&sides.tree).map(drop),
            None => {
                let words = format!("The worktree of {} was kept.", sides.tree.branch);
                sides.conclude(WorktreeState::Unmerged, words).map(drop)
            }
        }
    })
    .await
}

/// The id of another running session in this worktree. Blocks.
fn other_session(Sides { services, tree, .. }: &Sides) -> Option<String> {
    let home = &services.setup.home;
    control_socket::ids(home).filter(|id| id != services.log.session_id()).find(|id| {
        control_socket::status(home, id).is_some_and(|it| it.workspace.starts_with(&tree.top))
    })
}

/// The changed files that exist only in the worktree. Blocks.
fn losses(sides: &Sides, checkout: &Checkout<'_>) -> Result<Vec<String>, Problem> {
    let Ok(work) = sides.work() else { return Ok(vec!["any file may have changed".to_owned()]) };
    let attempt = sides.attempt(&work.changes)?;
    let unmerged = [attempt.steps, attempt.conflicts, sides.lost_since_merge()?].concat();
    let unmerged = BTreeSet::from_iter(unmerged.into_iter().map(|change| change.path)).into_iter();
    let outside = checkout
        .has_changes_outside(&sides.tree)
        .then(|| format!("files outside {}", sides.tree.inside.display()));
    let files = BTreeSet::from_iter(unmerged.chain(work.left_out).chain(ignored_work(sides)?));
    Ok(files.into_iter().chain(outside).collect())
}

/// The ignored files and folders that were written in the worktree, which no merge takes. Blocks.
fn ignored_work(sides: &Sides) -> Result<Vec<String>, Problem> {
    let (workspace, made) = (sides.workspace(), sides.tree.made);
    let left_out = sides.services.user_dir.folder().left_out().map_err(sides::failed)?;
    let is_later = |at: SystemTime| Timestamp::try_from(at).is_ok_and(|at| at > made);
    let is_work = |entry: ignore::DirEntry| {
        entry.metadata().is_ok_and(|it| !it.is_dir() && it.modified().is_ok_and(is_later))
    };
    let written = left_out.into_iter().map(|path| workspace.root().join(path)).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut files = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
        !is_regenerated(&name) && files.any(is_work)
    });
    Ok(written.map(|path| workspace.name(&path)).collect())
}

/// Whether a build, an installer or a test run makes this again.
fn is_regenerated(name: &str) -> bool {
    const FOLDERS: [&str; 8] =
        [".git", "target", "build", "dist", "node_modules", ".venv", "venv", "__pycache__"];
    FOLDERS.contains(&name)
        || project::is_output(name)
        || ["_cache", ".egg-info", ".pyc"].iter().any(|end| name.ends_with(end))
}
