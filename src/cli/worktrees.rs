//! `reins merge` and `reins discard`. Both join the session if it is running.

use super::launch::Launch;
use super::{engine_process, print, run_headless};
use crate::config::{Environment, SessionWorktree};
use crate::headless::Format;
use crate::journal;
use crate::protocol::{
    AgentId, Command, FollowUp, InitialInput, Problem, SessionCommand, SessionSummary,
    SessionTarget, WorktreeCommand,
};

pub async fn run(
    mut launch: Launch,
    id: Option<String>,
    command: WorktreeCommand,
    environment: &Environment,
) -> Result<u8, Problem> {
    let session = select(&launch, id.as_deref());
    if let WorktreeCommand::Discard { force } = command
        && let Some(tree) = stranded(&launch, id.as_deref(), session.as_ref().ok())
    {
        if !force {
            let message = format!(
                "{} has lost its session or its folder, and may hold work",
                tree.top.display()
            );
            return Err(Problem::state(message, "Copy what you need, then add --force."));
        }
        return Ok(print(&(launch.remove_worktree(&tree, environment)? + "\n")));
    }
    let SessionSummary { id, workspace, .. } = session?;
    let is_deleted = !workspace.exists();
    let is_running = journal::control_socket::status(&launch.home, &id).is_some();
    let target = SessionTarget::Managed(id.clone());
    let (mut link, info) = engine_process::open(&launch, target)?.greeted().await?;
    let outcome = link.manage(SessionCommand::Worktree(command)).await?;
    // One of them may say that a deleted worktree was made again.
    let warnings = info.warnings.iter().filter(|_| is_deleted);
    warnings.for_each(|warning| super::sandbox::print_note(warning));
    let mut code = print(&format!("{}\n", outcome.words)).max((!outcome.is_done).into());
    match outcome.next {
        None => _ = link.leave().await,
        Some(FollowUp::Offer(next)) => {
            print(&format!("To {}: reins {}\n", next.label(), next.arguments(&id)));
            link.leave().await;
        }
        Some(FollowUp::Prompt(text)) if is_running => {
            link.send(Command::from_message(AgentId::main(), text));
            link.leave().await;
            print(&format!("The agent is at it. Watch with: reins attach {id}\n"));
        }
        Some(FollowUp::Prompt(text)) => {
            link.leave().await;
            launch.resume(Some(&id))?;
            let opening = InitialInput { prompt: Some(text), ..InitialInput::default() };
            let engine = launch.open_engine(environment, false)?;
            code = code.max(run_headless(engine, opening, Format::Answer, false).await);
            print(&format!("Read the result, then: reins merge {id}\n"));
        }
    }
    Ok(code)
}

/// The worktree that is meant, if no engine can remove it: its folder is gone, or it never got a session.
fn stranded(
    launch: &Launch,
    name: Option<&str>,
    session: Option<&SessionSummary>,
) -> Option<SessionWorktree> {
    let Launch { home, workspace, .. } = launch;
    let is_meant = |tree: &SessionWorktree| match session {
        Some(session) => session.workspace.starts_with(&tree.top) && !tree.origin().is_dir(),
        None if !tree.origin().is_dir() => name == Some(&*tree.branch),
        None => {
            workspace.starts_with(&tree.origin_top)
                && name.is_none_or(|name| name == tree.branch)
                && !journal::list(home, None).iter().any(|it| it.workspace.starts_with(&tree.top))
        }
    };
    let is_open = |tree: &SessionWorktree| {
        let mut running = journal::control_socket::running(home).into_iter();
        running.any(|(_, status)| status.workspace.starts_with(&tree.top))
    };
    SessionWorktree::all(home).into_iter().find(|tree| is_meant(tree) && !is_open(tree))
}

/// The session `name`, or else this folder's last one with a worktree.
fn select(launch: &Launch, name: Option<&str>) -> Result<SessionSummary, Problem> {
    let Launch { home, workspace, .. } = launch;
    let has_tree = |it: &SessionSummary| SessionWorktree::around(home, &it.workspace).is_some();
    let (found, message) = match name {
        Some(name) => {
            let session = journal::find(home, workspace, name)?;
            let namesake = journal::list(home, Some(session.folder()))
                .into_iter()
                .find(|it| it.is_called(name) && it.workspace != session.workspace && has_tree(it));
            if let Some(other) = namesake.filter(|_| session.is_called(name)) {
                let message = format!("more than one worktree's session is called {name}");
                return Err(Problem::config(
                    message,
                    format!("Give its id, such as {} or {}.", session.id, other.id),
                ));
            }
            let message = format!("session {} has no worktree", session.id);
            (Some(session).filter(has_tree), message)
        }
        None => (
            journal::list(home, Some(workspace)).into_iter().find(has_tree),
            format!("no session of {} has a worktree", workspace.display()),
        ),
    };
    let hint =
        "`reins sessions` lists the sessions, and `reins --worktree` starts one with a worktree.";
    found.ok_or_else(|| Problem::config(message, hint))
}
