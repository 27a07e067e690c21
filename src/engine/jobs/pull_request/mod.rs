//! `/pr`: takes the session's work to a pull request, and through its review.
//!
//! Start reading at `publish.rs`. `work` says what is committed, `route` where it goes, and `wording`
//! and `description` what is said of it. `proposal` puts those before the user, and `push` carries them out.

mod description;
mod feedback;
mod hooks;
mod inbox;
mod inert;
mod judge;
mod occasion;
mod proposal;
mod publish;
mod push;
mod route;
mod warnings;
mod watch;
mod wording;
mod work;

use std::sync::Arc;

use self::occasion::Occasion;
use super::services::Services;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Remotes, UserGit};
use crate::protocol::{Event, Problem, PullRequestOptions, Record, Status};

pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    options: PullRequestOptions,
) -> Result<(), Problem> {
    let outcome = async {
        if options.follows_turn && !judge::has_settled_work(exec)? {
            return Ok(None);
        }
        exec.log().set_waiting("preparing the pull request");
        let git = UserGit::open(&services.user_dir).await?;
        let remotes = exec.interrupt().race(Remotes::open(git)).await??;
        let occasion = if options.is_unseen { Occasion::Unseen } else { Occasion::Seen };
        let (published, pushed) =
            publish::run(services, exec, &remotes, &options, occasion).await?;
        if let Some(pull_request) = published.clone().filter(|_| options.watches) {
            let ending = watch::run(services, exec, &remotes, pull_request).await;
            if matches!(ending, Ok(true) | Err(Halt::Interrupted)) {
                exec.log().notify(
                    "The pull request is no longer followed. /pr --watch goes on with it.",
                )?;
            }
            ending?;
        } else if pushed.is_some() && remotes.forge.is_some() {
            services
                .log
                .bus()
                .broadcast(&Event::Info("/pr --watch follows its CI and its review.".into()));
        }
        Ok((published.is_none() && !options.follows_turn).then_some(Status::Error))
    };
    let stop = match outcome.await {
        Ok(stop) => stop,
        Err(Halt::Interrupted) => Some(Status::Interrupted),
        Err(Halt::Limit(reason)) => {
            services.prompts.alerts().question(&reason);
            exec.log().notify(reason).map(|()| Some(Status::Limit))?
        }
        Err(Halt::Error(problem) | Halt::Held(problem)) => {
            services.prompts.alerts().question(&problem.message);
            exec.log().record(Record::Error(problem)).map(|()| Some(Status::Error))?
        }
    };
    services.log.bus().broadcast(&Event::PullRequestEnded { stop });
    Ok(())
}
