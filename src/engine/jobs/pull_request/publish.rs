//! One push: from the session's work as it stands to an open pull request.

use super::occasion::Occasion;
use super::proposal::Proposal;
use super::route::Route;
use super::work::Work;
use super::{feedback, judge, push, warnings};
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::{Executor, Remotes};
use crate::forge::NewPullRequest;
use crate::protocol::{
    Problem, PublishStep, PullRequest, PullRequestOptions, PullRequestState, Record,
};

/// Returns how the pull request stands, if there is one, and the commit that was pushed, if any was.
pub async fn run(
    services: &Services,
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
        if !work.warnings.is_empty() {
            let hint = format!(
                "To publish such a file, commit it yourself in {}, and try again.",
                services.setup.workspace.display()
            );
            return Err(warnings::refusal(&work.warnings, hint).into());
        }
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
