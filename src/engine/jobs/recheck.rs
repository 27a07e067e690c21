//! `/check` and `/accept`: a verdict on the files as they are, for which no model is asked.

use super::services::Services;
use super::turn_end;
use crate::engine::gates::verify_user_dir;
use crate::engine::services::Executor;
use crate::protocol::{Problem, Record};

/// `command` takes the place of the checks that `--check` or an earlier `/check` has set.
pub async fn run(
    services: &Services,
    exec: &Executor,
    command: Option<String>,
) -> Result<(), Problem> {
    if let Some(command) = command {
        exec.log().record(Record::RequiredChecks { commands: vec![command] })?;
    }
    exec.tracker().begin_turn().await?;
    let verdict = verify_user_dir(exec).await;
    turn_end::finish(exec, &services.models, &services.running, verdict).await
}

pub async fn accept_tests(services: &Services, exec: &Executor) -> Result<(), Problem> {
    let paths = exec.log().state(|state| state.unaccepted_tests.clone());
    if paths.is_empty() {
        return Err(Problem::state(
            "no changed test waits to be accepted",
            "/check judges the files as they are now.",
        ));
    }
    exec.log().record(Record::TestsAccepted { paths })?;
    run(services, exec, None).await
}
