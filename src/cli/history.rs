//! `reins undo`, `reins redo` and `reins prune`.

use std::time::{Duration, SystemTime};

use super::launch::Launch;
use crate::config::Environment;
use crate::protocol::{
    Command, Entry, Event, IoContext, Link, Problem, Record, Rewind, RewindTarget, TimelineCommand,
    has_undo_to_redo,
};
use crate::workspace::{Retention, Store};
use crate::{journal, text};

const MAX_NAMED: usize = 40;
/// How many sessions a redo searches for one that has an undo.
const MAX_SEARCHED: usize = 20;

/// Runs an undo or a redo, which needs no model. Returns what to print, and the exit code.
pub async fn undo_or_redo(
    mut launch: Launch,
    id: Option<String>,
    journey: RewindTarget,
    environment: &Environment,
) -> Result<(String, u8), Problem> {
    let id = id.or_else(|| (journey == RewindTarget::Redo).then(|| last_undone(&launch))?);
    launch.resume(Some(id.as_deref().unwrap_or("last")))?;
    let engine = launch.managed().open_engine(environment, false)?;
    let link = engine.connect();
    link.send(Command::Timeline(TimelineCommand::Go(journey)));
    tokio::join!(wait_for_rewind(link), engine.run()).0
}

/// The latest session with an undo to redo. A later `reins run` must not hide that undo.
fn last_undone(launch: &Launch) -> Option<String> {
    let sessions = journal::list(&launch.home, Some(&launch.workspace)).into_iter();
    let has_undo =
        |id: &String| journal::read(&launch.home, id).is_ok_and(|it| has_undo_to_redo(&it));
    sessions.take(MAX_SEARCHED).map(|session| session.id).find(has_undo)
}

fn describe_rewind(rewind: &Rewind) -> String {
    let mut names = rewind.names();
    let more = names.split_off(names.len().min(MAX_NAMED)).len();
    let more = (more > 0).then(|| format!("and {more} more, which `reins log --json` names"));
    let force = "To take back those too, with your edits to them: reins undo --force";
    let force = rewind.can_be_finished().then(|| force.to_owned());
    let lines = [rewind.words()].into_iter().chain(names).chain(more);
    lines.chain(rewind.remarks.clone()).chain(force).map(|line| line + "\n").collect()
}

async fn wait_for_rewind(mut link: Link) -> Result<(String, u8), Problem> {
    let (mut is_live, mut place) = (false, String::new());
    loop {
        match link.events.recv().await.ok_or_else(Problem::engine_lost)? {
            Event::Opened(info) if info.origin.is_some() => {
                place = format!("In the worktree {}:\n", info.workspace.display())
            }
            Event::CaughtUp => is_live = true,
            Event::Managed(outcome) => return outcome.map(|it| (it.words + "\n", 0)),
            Event::Failed(problem) => return Err(problem),
            Event::Recorded(Entry { record: Record::Rewind(rewind), .. }) if is_live => {
                return Ok((place + &describe_rewind(&rewind), u8::from(rewind.is_partial)));
            }
            _ => {}
        }
    }
}

pub fn prune(launch: &Launch, days: u16) -> Result<String, Problem> {
    let since = SystemTime::now().checked_sub(Duration::from_hours(u64::from(days) * 24));
    let keep = Retention { since: since.unwrap_or(SystemTime::UNIX_EPOCH), bytes: u64::MAX };
    let pruned = Store::new(&launch.home)
        .prune(&launch.home, &keep)
        .doing("prune", &launch.home.snapshots())?;
    let pruned = pruned
        .ok_or_else(|| Problem::state("a session is open", "Close every Reins, and prune then."))?;
    let freed = text::size(pruned.freed);
    let left = text::size(pruned.left);
    Ok(format!("Freed {freed}. The checkpoints that are left take {left}.\n"))
}
