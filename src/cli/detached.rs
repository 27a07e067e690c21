//! `run --detach`, and finding the session that `attach` means.

use super::engine_process;
use super::launch::Launch;
use crate::config::SessionWorktree;
use crate::headless::{self, Format};
use crate::journal::{self, control_socket};
use crate::protocol::{
    Command, Event, InitialInput, Lifetime, Problem, Record, SessionStatus, SessionTarget,
};

/// Returns once the session has its prompt, so that its id is good for any other command.
pub async fn start(launch: &Launch, opening: InitialInput, format: Format) -> Result<u8, Problem> {
    let (mut link, info) =
        engine_process::open(launch, SessionTarget::AsLaunched)?.greeted().await?;
    link.send(Command::KeepAlive(Lifetime::Working));
    link.open_with(opening);
    let mut is_live = false;
    loop {
        match link.events.recv().await.ok_or_else(Problem::engine_lost)? {
            Event::CaughtUp => is_live = true,
            Event::Failed(problem) => return Err(problem),
            Event::Recorded(entry) if is_live && starts_work(&entry.record) => break,
            _ => {}
        }
    }
    Ok(headless::announce_detached(&info, format))
}

fn starts_work(record: &Record) -> bool {
    matches!(
        record,
        Record::Prompt { .. } | Record::Queued { .. } | Record::Plan { .. } | Record::TurnEnd(_)
    )
}

/// Points `launch` at the session `name`, else the most urgent running session, else this folder's
/// last one. Returns how many other sessions are running.
pub fn select_session(launch: &mut Launch, name: Option<&str>) -> Result<usize, Problem> {
    let mut running = control_socket::running(&launch.home);
    let is_here = |it: &SessionStatus| {
        it.workspace == launch.workspace
            || SessionWorktree::origin_of(&launch.home, &it.workspace) == launch.workspace
    };
    running.retain(|(id, it)| {
        name.map_or(!launch.folder_named || is_here(it), |name| id.starts_with(name))
    });
    running.sort_by_key(|(_, it)| (it.state, !is_here(it)));
    launch.joins = true;
    match (&running[..], name) {
        ([(id, _)], _) | ([(id, _), ..], None) => launch.resume(Some(id))?,
        (_, Some(_)) => launch.resume(name)?,
        ([], None) if journal::list(&launch.home, Some(&launch.workspace)).is_empty() => {
            return Err(Problem::config(
                format!("no session is running, and {} has had none", launch.workspace.display()),
                "`reins run --detach PROMPT` starts one, and `reins sessions --all` lists the earlier ones.",
            ));
        }
        ([], None) => launch.resume(Some("last"))?,
    }
    Ok(running.len().saturating_sub(1))
}
