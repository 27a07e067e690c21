//! Finds the point that an undo, a redo or the Timeline view asks for, and goes there.

use std::sync::Arc;

use super::apply::{self, Request};
use crate::engine::blocking::blocking;
use crate::engine::checks::Trials;
use crate::engine::gates::verify_user_dir;
use crate::engine::jobs::turn_end;
use crate::engine::services::{Executor, ModelPool, Running, notes};
use crate::engine::state::Destination;
use crate::protocol::{Problem, RestorePointKind, RewindKind, RewindScope, RewindTarget};

pub async fn run(
    exec: &Executor,
    models: &ModelPool,
    running: &Running,
    trials: &Arc<Trials>,
    target: RewindTarget,
) -> Result<(), Problem> {
    exec.tracker().user_dir().check_exists()?;
    exec.tracker().begin_turn().await?;
    let points = exec.log().session().restore_points();
    let request = |destination: Option<Destination>, verb: &str| {
        let hint =
            "Each session has its own history: `reins resume` lists them, and /timeline shows one.";
        destination
            .map(Request::undo)
            .ok_or_else(|| Problem::state(format!("there is nothing to {verb}"), hint))
    };
    let request = match target {
        RewindTarget::Undo => request(points.undo(), "undo")?,
        RewindTarget::Back => request(points.back(), "undo")?,
        // A forced undo straight after a partial one takes back only what that one left.
        RewindTarget::ForcedUndo => {
            let (goal, only) = points.unfinished.clone().unzip();
            Request { exact: true, only, ..request(goal.or_else(|| points.undo()), "undo")? }
        }
        RewindTarget::Redo => {
            let redo = request(points.redo(), "redo")?;
            // If the conversation has gone on since the undo, it stays.
            let extent =
                if redo.target.until.is_some() { RewindScope::Files } else { RewindScope::Both };
            Request { kind: RewindKind::Redo, extent, ..redo }
        }
        RewindTarget::To { restore_point, extent, exact } => {
            let point = points.get(restore_point);
            let undo = request(point.map(|it| it.target.clone()), "go to")?;
            if point.is_some_and(|it| matches!(it.shown.kind, RestorePointKind::Attempt(_))) {
                adopt(exec, undo.target, exact).await?;
                let verdict = verify_user_dir(exec, trials).await;
                return turn_end::finish(exec, models, running, verdict).await;
            }
            Request { extent, exact, ..undo }
        }
    };
    rewind(exec, request).await?;
    // A point can lie between a call and its result.
    exec.log().close_open_calls()
}

/// Writes all of an attempt's work to the user's folder or, if the user's edits are in the way, none.
pub async fn adopt(exec: &Executor, mut attempt: Destination, exact: bool) -> Result<(), Problem> {
    let all_notes = attempt.notes.iter().cloned().chain(notes::not_by_agents(exec.log()));
    attempt.notes = notes::latest_that_fit(all_notes.collect()).into();
    rewind(
        exec,
        Request {
            kind: RewindKind::Adoption,
            extent: RewindScope::Files,
            exact,
            ..Request::undo(attempt)
        },
    )
    .await
}

async fn rewind(exec: &Executor, request: Request) -> Result<(), Problem> {
    let user_dir = exec.tracker().user_dir().clone();
    exec.tracker().record_changes().await?;
    // A job would go on writing to a file that is no longer there, or undo the undo.
    let stops_jobs =
        request.extent != RewindScope::Conversation && user_dir.recorder().has_open_files();
    if stops_jobs {
        exec.jobs().stop_all().await;
        exec.tracker().record_changes().await?;
    }
    blocking(move || apply::apply(&user_dir, request)).await?;
    if stops_jobs {
        exec.log().notify("The background jobs were stopped, since one of them was writing.")?;
    }
    Ok(())
}
