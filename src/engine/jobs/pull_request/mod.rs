//! `/pr`: takes the session's work to a pull request, and through its review.
//!
//! `work` says what is committed, `route` where it goes, and `wording` and `description` what is said
//! of it. `proposal` puts those before the user, and `push` carries them out. Nothing is forced.

mod description;
mod feedback;
mod hooks;
mod inbox;
mod inert;
mod judge;
mod proposal;
mod push;
mod route;
mod warnings;
mod watch;
mod wording;
mod work;

use std::sync::Arc;

use self::proposal::{Occasion, Proposal};
use self::route::Route;
use self::work::Work;
use super::services::Services;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Remotes, UserGit};
use crate::forge::NewPullRequest;
use crate::protocol::{
    Event, Problem, PublishStep, PullRequest, PullRequestOptions, PullRequestState, Record, Status,
};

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
        let (published, _) = publish(services, exec, &remotes, &options, occasion).await?;
        if let Some(pull_request) = published.clone().filter(|_| options.watches) {
            watch::run(services, exec, &remotes, pull_request).await?;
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

/// Returns how the pull request stands, if there is one, and the commit that was pushed, if any was.
async fn publish(
    services: &Arc<Services>,
    exec: &Executor,
    remotes: &Remotes,
    options: &PullRequestOptions,
    occasion: Occasion,
) -> Result<(Option<PullRequest>, Option<String>), Halt> {
    let route = exec.interrupt().race(Route::find(remotes, options.base.as_deref())).await??;
    let mut work = Work::find(services, exec, None).await?;
    // A turn that has written nothing is no reason to publish what the branch had before.
    let has_news = route.has_news() && !(options.follows_turn && work.written.is_empty());
    if work.is_empty() && !has_news {
        warnings::refuse(exec, &work.warnings)?;
        let standing = route.standing();
        match (&standing, occasion) {
            (_, Occasion::Review) => {}
            (Some(standing), _) => exec.log().record(Record::PullRequest(standing.clone()))?,
            (None, _) => exec.log().notify("There is no work to open a pull request for.")?,
        }
        return Ok((standing, None));
    }
    route.check_up_to_date(remotes)?;
    if judge::again_if_outdated(services, exec, &work).await? {
        work = Work::find(services, exec, None).await?;
    }
    let mut proposal =
        Proposal::new(services, exec, remotes, route, work, options, occasion).await?;
    if !proposal.confirm(exec).await? {
        exec.log().notify("Nothing was committed or pushed.")?;
        return Ok((None, None));
    }
    let commit = push::run(exec, remotes, &proposal).await?;
    // An interrupt now would leave it unknown whether the pull request exists.
    let pull_request = announce(exec, remotes, &proposal).await?;
    exec.log().record(Record::PullRequest(pull_request.clone()))?;
    Ok((Some(pull_request), Some(commit)))
}

/// Opens the pull request of a branch that has been pushed, or says in it what was added.
async fn announce(
    exec: &Executor,
    remotes: &Remotes,
    proposal: &Proposal,
) -> Result<PullRequest, Problem> {
    let (draft, wording) = (&proposal.draft, &proposal.draft.wording);
    let (branch, base) = (&wording.branch, &draft.base);
    let pushed = PullRequest {
        state: PullRequestState::Pushed,
        number: None,
        url: remotes.link(branch, base),
        branch: branch.clone(),
        base: base.clone(),
        ci: None,
    };
    let Some(forge) = &remotes.forge else { return Ok(pushed) };
    if let PublishStep::Comment(number) = draft.step {
        // A review's replies say it all.
        if proposal.occasion != Occasion::Review && !wording.description.is_empty() {
            forge.comment(number, None, &feedback::own(&[], &wording.description)).await?;
        }
        return Ok(proposal.route.standing().unwrap_or(pushed));
    }
    exec.log().set_waiting("opening the pull request");
    let (title, description, is_draft) = (&wording.title, &wording.description, draft.is_draft);
    match forge.open(&NewPullRequest { branch, base, title, description, is_draft }).await {
        Ok((number, url)) => {
            let state = if is_draft { PullRequestState::Draft } else { PullRequestState::Open };
            Ok(PullRequest { state, number: Some(number), url: Some(url), ..pushed })
        }
        Err(problem) => exec.log().record(Record::PullRequest(pushed)).and(Err(problem)),
    }
}

/// Whether the checks have established the work.
fn is_verified(status: Status) -> bool {
    matches!(status, Status::Verified | Status::Unchanged)
}
