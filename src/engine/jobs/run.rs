//! The main agent's jobs, and the function that does each.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::services::Services;
use super::turn::{self, Goal};
use super::{pull_request, recheck, rewind, shell, worktree};
use crate::engine::services::{ClientId, Executor};
use crate::plan::Plan;
use crate::protocol::{Problem, PullRequestOptions, RewindTarget, WorktreeCommand};

pub enum Job {
    Turn {
        prompt: String,
        goal: Goal,
    },
    /// A plan that the user brings, with `remarks` on its file. `prompt` goes with the answer.
    Plan {
        plan: Box<Plan>,
        remarks: Vec<String>,
        prompt: Option<String>,
    },
    /// A second opinion on changes. `text` is the command as it was typed.
    Review {
        text: String,
        focus: String,
    },
    /// Judges the files now, with this check in place of the earlier ones.
    Check(Option<String>),
    AcceptTests,
    PullRequest(PullRequestOptions),
    Compact,
    Rewind(RewindTarget),
    /// A `!command` of the user's.
    Shell(String),
    /// A command on the session's own worktree, and the client that waits for its answer.
    Worktree(ClientId, WorktreeCommand),
}

/// The error is one that is not in the journal.
pub async fn run(services: Arc<Services>, exec: Executor, job: Job) -> Result<(), Problem> {
    let with_model: BoxFuture<_> = match job {
        Job::Rewind(target) => {
            return rewind::run(
                &exec,
                &services.models,
                &services.running,
                &services.trials,
                target,
            )
            .await;
        }
        Job::PullRequest(options) => {
            return Box::pin(pull_request::run(&services, &exec, options)).await;
        }
        Job::Check(command) => return recheck::run(&services, &exec, command).await,
        Job::AcceptTests => return recheck::accept_tests(&services, &exec).await,
        Job::Shell(command) => return shell::run(&exec, command).await,
        Job::Worktree(client, command) => {
            worktree::run(&services, &exec, client, command).await;
            return Ok(());
        }
        Job::Turn { prompt, goal } => Box::pin(turn::run(&services, &exec, prompt, goal)),
        Job::Plan { plan, remarks, prompt } => {
            Box::pin(turn::on_plan(&services, &exec, *plan, remarks, prompt))
        }
        Job::Review { text, focus } => Box::pin(turn::review(&services, &exec, text, focus)),
        Job::Compact => Box::pin(turn::compact(&services, &exec)),
    };
    // Only work that asks a model counts toward --max-time.
    services.models.budget().time(exec.interrupt(), with_model).await
}
