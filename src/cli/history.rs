//! `reins undo`, `reins redo` and `reins prune`.

use std::time::{Duration, SystemTime};

use super::launch::Launch;
use crate::config::Environment;
use crate::engine::Engine;
use crate::plan::Change;
use crate::protocol::{
    Command, Entry, Event, IoContext, Journey, Link, Problem, Record, TimelineCommand,
};
use crate::text;
use crate::workspace::{Keep, Store};

const MOST_NAMED: usize = 40;

/// In this folder's last session. It needs no model.
pub async fn travel(
    mut launch: Launch,
    journey: Journey,
    environment: &Environment,
) -> Result<String, Problem> {
    launch.resume(Some("last"))?;
    let mut setup = launch.without_model(environment)?;
    setup.roster.config.mcp.clear();
    let engine = Engine::open(setup)?;
    let link = engine.connect();
    link.send(Command::Timeline(TimelineCommand::Go(journey)));
    tokio::join!(outcome(link), engine.run()).0
}

async fn outcome(mut link: Link) -> Result<String, Problem> {
    let mut is_live = false;
    loop {
        match link.events.recv().await.ok_or_else(Problem::engine_lost)? {
            Event::CaughtUp => is_live = true,
            Event::Failed(problem) => return Err(problem),
            Event::Recorded(Entry { record: Record::Rewind(rewind), .. }) if is_live => {
                let files = rewind.written.iter().take(MOST_NAMED).map(|file| {
                    let change = Change::between(file.old.is_some(), file.new.is_some());
                    format!("{} {}", Change::sign(Some(change)), file.path)
                });
                let lines = [rewind.words()].into_iter().chain(files).chain(rewind.remarks.clone());
                return Ok(lines.map(|line| line + "\n").collect());
            }
            _ => {}
        }
    }
}

pub fn prune(launch: &Launch, days: u16) -> Result<String, Problem> {
    let since = SystemTime::now().checked_sub(Duration::from_hours(u64::from(days) * 24));
    let keep = Keep { since: since.unwrap_or(SystemTime::UNIX_EPOCH), bytes: u64::MAX };
    let pruned = Store::new(&launch.home)
        .prune(&launch.home, &keep)
        .doing("prune", &launch.home.snapshots())?;
    let pruned = pruned
        .ok_or_else(|| Problem::state("a session is open", "Close every Reins, and prune then."))?;
    Ok(format!(
        "Freed {}. The checkpoints that are left take {}.\n",
        text::size(pruned.freed),
        text::size(pruned.left)
    ))
}
