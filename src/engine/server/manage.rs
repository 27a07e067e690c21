//! Renames and stops a session. What is done with its worktree is a job.

use std::sync::Arc;

use super::clients::Clients;
use crate::engine::jobs::Services;
use crate::engine::services::ClientId;
use crate::protocol::{AgentId, Event, Problem, Record, SessionOutcome, session_name};
use crate::text;

pub fn rename(services: &Services, typed: &str) -> Result<SessionOutcome, Problem> {
    let name = session_name(typed)?;
    services.log.main().record(Record::Named { name: name.clone() })?;
    Ok(SessionOutcome::done(format!("The session is now called {name}.")))
}

/// Answers once the background jobs have ended.
pub fn stop(services: Arc<Services>, clients: &Clients, client: ClientId) {
    let was_working = services.running.is_busy(&AgentId::main());
    clients.end_with_last_client();
    services.running.interrupt_all();
    services.prompts.dismiss(&AgentId::main());
    tokio::spawn(async move {
        let jobs = services.running.count_jobs().await;
        services.running.stop_jobs().await;
        let words = match (was_working, text::count(jobs, "background job")) {
            (true, _) if jobs == 0 => "The agent was interrupted.".to_owned(),
            (true, jobs) => format!("The agent was interrupted, and {jobs} stopped."),
            (false, _) if jobs == 0 => "Nothing was running.".to_owned(),
            (false, jobs) => format!("{jobs} stopped."),
        };
        let bus = services.log.bus();
        bus.send(client, &Event::Managed(Ok(SessionOutcome::done(words))));
        bus.status_changed().notify_one();
    });
}
