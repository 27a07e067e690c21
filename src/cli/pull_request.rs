//! `reins pr`, which joins the session if that is running.

use std::io::{self, IsTerminal};

use super::args::PullRequestArgs;
use super::launch::Launch;
use super::run_headless;
use crate::config::Environment;
use crate::headless::{self, Format};
use crate::journal::control_socket;
use crate::protocol::{InitialInput, Problem, PullRequestOptions};

pub async fn run(
    mut launch: Launch,
    PullRequestArgs { id, watch, draft, squash, base, yes, .. }: PullRequestArgs,
    format: Format,
    environment: &Environment,
) -> Result<u8, Problem> {
    launch.resume(Some(id.as_deref().unwrap_or("last")))?;
    let is_seen = !yes && io::stdin().is_terminal() && io::stderr().is_terminal();
    let pull_request = PullRequestOptions {
        base,
        is_draft: draft,
        is_squashed: squash,
        watches: watch,
        is_unseen: !is_seen,
        is_confirmed: yes,
        follows_turn: false,
    };
    let opening = InitialInput { pull_request: Some(pull_request), ..InitialInput::default() };
    if let Some(link) = launch.resume.as_ref().and_then(|id| control_socket::join(&launch.home, id))
    {
        if launch.has_limits() {
            let message = "that session is running, with the limits that it was started with";
            return Err(Problem::config(
                message,
                "Leave out the --max flags, or quit the session first.",
            ));
        }
        return Ok(headless::run(link, opening, format, false).await);
    }
    let launch = if watch { launch } else { launch.managed() };
    Ok(run_headless(launch.open_engine(environment, false)?, opening, format, false).await)
}

/// What `run --pr` asks for.
pub fn after_turn(watches: bool) -> PullRequestOptions {
    PullRequestOptions {
        watches,
        is_unseen: true,
        follows_turn: true,
        ..PullRequestOptions::default()
    }
}
