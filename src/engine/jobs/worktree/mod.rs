//! What is done with a session's own worktree: it is set up, merged into the user's folder, brought
//! up to date with that, and removed.

mod discard;
mod merge;
mod resolve;
mod setup;
mod sides;

use std::sync::Arc;

pub use self::discard::remove_if_unused;
pub use self::merge::note_verdict;
pub use self::setup::set_up;
use self::sides::Sides;
use super::services::Services;
use crate::engine::blocking::blocking;
use crate::engine::services::{ClientId, Executor};
use crate::protocol::{Event, Problem, SessionOutcome, WorktreeCommand};

pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    client: ClientId,
    command: WorktreeCommand,
) {
    let outcome = carry_out(services, exec, command).await;
    services.log.bus().send(client, &Event::Managed(outcome));
}

async fn carry_out(
    services: &Arc<Services>,
    exec: &Executor,
    command: WorktreeCommand,
) -> Result<SessionOutcome, Problem> {
    exec.tracker().record_changes().await?;
    exec.dir().report_tampering(exec.log()).await?;
    let sides = Sides::open(services).await?;
    match command {
        WorktreeCommand::Merge { force } => blocking(move || merge::run(sides, force)).await,
        WorktreeCommand::UndoMerge => blocking(move || merge::undo(sides)).await,
        WorktreeCommand::Resolve => blocking(move || resolve::run(sides)).await,
        WorktreeCommand::Discard { force } => discard::run(sides, force).await,
    }
}
