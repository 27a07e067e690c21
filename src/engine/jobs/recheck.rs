//! `/check` and `/accept`: a verdict on the files as they are, for which no model is asked.

use super::services::Services;
use super::{turn_end, worktree};
use crate::engine::gates::verify_user_dir;
use crate::engine::services::Executor;
use crate::protocol::{Mode, Problem, Record};

/// `command` takes the place of the user's checks.
pub async fn run(
    services: &Services,
    exec: &Executor,
    command: Option<String>,
) -> Result<(), Problem> {
    if let Some(command) = command {
        exec.log().record(Record::CheckSet { command })?;
    }
    // The user may have mended something that the files do not show.
    services.trials.forget_all().await;
    judge(services, exec).await
}

pub async fn accept_tests(services: &Services, exec: &Executor) -> Result<(), Problem> {
    let paths = exec.log().state(|state| state.unaccepted_tests());
    if paths.is_empty() {
        return Err(Problem::state(
            "no changed test waits to be accepted",
            "/check judges the files as they are now.",
        ));
    }
    exec.log().record(Record::TestsAccepted { paths })?;
    judge(services, exec).await
}

pub async fn judge(services: &Services, exec: &Executor) -> Result<(), Problem> {
    if exec.approver().mode() == Mode::Plan {
        return Err(Problem::state(
            "checks do not run in plan mode",
            "Switch to another mode first.",
        ));
    }
    worktree::set_up(exec).await?;
    exec.tracker().begin_turn().await?;
    let verdict = verify_user_dir(exec, &services.trials).await;
    turn_end::finish(exec, &services.models, &services.running, verdict).await
}
