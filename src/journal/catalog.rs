//! Finds sessions by their summaries, and by asking those that run.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use super::control_socket;
use super::summary::{summarize, summarize_in, today};
use crate::config::{Home, SessionWorktree};
use crate::protocol::{Problem, SessionState, SessionStatus, SessionSummary, WorktreeState};

/// The sessions of one folder and its worktrees, or of all, the most recently used first.
pub fn list(home: &Home, folder: Option<&Path>) -> Vec<SessionSummary> {
    let today = today();
    let mut sessions: Vec<_> =
        ids(home).filter_map(|id| summarize_in(home, &id, folder, today)).collect();
    sessions.sort_by_key(|session| Reverse(session.updated));
    sessions
}

/// Like [`list`], with each session's state. `all_running` adds the running sessions of other
/// workspaces. Blocks.
pub fn overview(home: &Home, workspace: Option<&Path>, all_running: bool) -> Vec<SessionSummary> {
    let mut sessions = list(home, workspace);
    for (id, status) in control_socket::running(home) {
        let blank = without_prompt(home, &id, &status);
        let is_wanted = all_running || workspace.is_none_or(|only| blank.belongs_to(only));
        let is_worth_listing = status.lifetime.is_detached() || status.state != SessionState::Idle;
        if is_wanted && sessions.iter().all(|session| session.id != id) {
            sessions.extend(summarize(home, &id).or(is_worth_listing.then_some(blank)));
        }
        if let Some(session) = sessions.iter_mut().find(|session| session.id == id) {
            session.state = status.state;
            session.question = status.question;
            session.branch = status.branch.or(session.branch.take());
            session.jobs = status.jobs;
            // The verdict of a turn that is under way is still to come.
            if status.state < SessionState::Idle {
                (session.status, session.reason) = Default::default();
            }
        }
    }
    sessions.sort_by_key(|session| Reverse(session.updated));
    sessions
}

/// The summary of a session that is running, but has had no prompt.
fn without_prompt(home: &Home, id: &str, status: &SessionStatus) -> SessionSummary {
    let origin = SessionWorktree::around(home, &status.workspace).map(|tree| tree.origin());
    SessionSummary {
        worktree: origin.as_ref().map(|_| WorktreeState::Unmerged),
        origin,
        id: id.to_owned(),
        workspace: status.workspace.clone(),
        title: "A new session".to_owned(),
        updated: crate::clock::now(),
        ..SessionSummary::default()
    }
}

/// The session that `name` means: `last` in this workspace, the latest of that name in this folder,
/// or the start of any session's id.
pub fn find(home: &Home, workspace: &Path, name: &str) -> Result<SessionSummary, Problem> {
    let hint = "`reins sessions --all` lists them.";
    if name == "last" {
        let none = format!("there is no session in {} yet", workspace.display());
        let last = list(home, Some(workspace)).into_iter().next();
        return last
            .ok_or_else(|| Problem::config(none, format!("Start one with `reins`. {hint}")));
    }
    let matching: Vec<_> = ids(home).filter(|id| id.starts_with(name)).collect();
    if matching.iter().all(|id| id != name) {
        let here = list(home, Some(&SessionWorktree::origin_of(home, workspace)));
        if let Some(session) = here.into_iter().find(|it| it.is_called(name)) {
            return Ok(session);
        }
    }
    match &matching[..] {
        [] => {
            let running =
                control_socket::running(home).into_iter().find(|(id, _)| id.starts_with(name));
            let none = || Problem::config(format!("there is no session {name:?}"), hint);
            running.map(|(id, status)| without_prompt(home, &id, &status)).ok_or_else(none)
        }
        [id] => summarize(home, id).ok_or_else(|| {
            let unreadable = Problem::state(format!("session {id} cannot be read"), hint);
            super::read(home, id).err().unwrap_or(unreadable)
        }),
        _ => Err(Problem::config(format!("several sessions start with {name:?}"), hint)),
    }
}

/// Each session's id and the length of its journal, the most recently used first. None is opened.
pub fn sizes(home: &Home) -> Vec<(String, u64)> {
    let stamp = |id: String| {
        let found = fs::metadata(super::path_of(home, &id)).ok()?;
        Some((Reverse(found.modified().ok()?), id, found.len()))
    };
    let mut all: Vec<_> = ids(home).filter_map(stamp).collect();
    all.sort();
    all.into_iter().map(|(_, id, length)| (id, length)).collect()
}

fn ids(home: &Home) -> impl Iterator<Item = String> {
    let folders = fs::read_dir(home.sessions()).into_iter().flatten().flatten();
    folders.filter_map(|folder| folder.file_name().into_string().ok())
}
