//! All that is about to be published. A person confirms it, or else it must have no warning.

use super::description::Description;
use super::occasion::Occasion;
use super::route::Route;
use super::work::Work;
use super::{judge, warnings, wording};
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::branch_name::{self, Subject};
use crate::engine::services::{Executor, Remotes};
use crate::protocol::{
    Answer, Problem, ProveReport, PublishStep, PullRequestDraft, PullRequestOptions, Question,
    Record,
};
use crate::text;

const SHORT_ID: usize = 8;

pub struct Proposal {
    pub occasion: Occasion,
    pub route: Route,
    pub work: Work,
    pub draft: PullRequestDraft,
    /// The description without a summary, which tells whether a saved wording still holds.
    evidence: String,
}

impl Proposal {
    /// Fails if nobody is to see it, and there is something that somebody should.
    pub async fn new(
        services: &Services,
        exec: &Executor,
        remotes: &Remotes,
        route: Route,
        work: Work,
        options: &PullRequestOptions,
        occasion: Occasion,
    ) -> Result<Self, Halt> {
        let end = exec.log().state(|state| state.verdict.clone());
        let step = match (&remotes.forge, route.found.as_ref().filter(|it| it.state.is_open())) {
            (Some(_), Some(open)) => PublishStep::Comment(open.number),
            (Some(_), None) => PublishStep::Open,
            (None, _) => PublishStep::Link,
        };
        let warnings =
            warnings::find(services, exec, &remotes.git, (&route, &work, step), occasion).await?;
        if options.is_confirmed {
            warnings.iter().try_for_each(|warning| exec.log().notify(warning))?;
        } else if occasion != Occasion::Seen && !warnings.is_empty() {
            let hint = format!(
                "To decide for yourself, in a terminal: reins pr {}",
                services.log.session_id()
            );
            return Err(warnings::refusal(&warnings, hint).into());
        }

        let is_described = occasion != Occasion::Review && step != PublishStep::Link;
        let proved = match is_described && end.as_ref().is_some_and(|end| end.status.settles_work())
        {
            true => judge::prove(services, exec, occasion == Occasion::Seen).await?,
            false => ProveReport::default(),
        };
        let description = Description::new(exec, &work, &proved);
        let evidence = description.around("");
        let saved = services.log.state(|state| state.published.unpublished.clone());
        let saved = saved.filter(|(it, written_for)| {
            *written_for == evidence
                && (work.is_empty() || [1, work.parts.len()].contains(&it.commits.len()))
        });
        let wording = match saved {
            Some((wording, _)) => wording,
            None => {
                let mut wording =
                    wording::write(services, exec, &remotes.git, (&route, &work, step)).await?;
                wording.description = if is_described {
                    description.around(&wording.description)
                } else {
                    String::new()
                };
                wording
            }
        };
        let earlier = route
            .earlier
            .iter()
            .map(|it| format!("{} {}", text::head(&it.id, SHORT_ID), it.subject));
        let draft = PullRequestDraft {
            step,
            remote: remotes.target.name.clone(),
            base: route.base.clone(),
            is_new_branch: route.is_new_branch,
            is_draft: options.is_draft || !end.is_some_and(|end| end.status.has_passed_checks()),
            wording,
            files: Vec::new(),
            earlier_commits: earlier.collect(),
            warnings,
        };
        let mut proposal = Self { occasion, route, work, draft, evidence };
        if options.is_squashed {
            proposal.draft.wording.squash();
        }
        Ok(proposal)
    }

    /// Returns whether it is to be published.
    pub async fn confirm(&mut self, exec: &Executor) -> Result<bool, Halt> {
        loop {
            self.settle(exec)?;
            if self.occasion != Occasion::Seen {
                return Ok(true);
            }
            match exec.approver().ask(Question::PullRequest(self.draft.clone().into())).await? {
                Answer::Yes => return Ok(true),
                Answer::Text(edited) => _ = self.draft.wording.update(&edited),
                Answer::Choose(PullRequestDraft::TOGGLE_DRAFT) => self.draft.is_draft ^= true,
                Answer::Choose(PullRequestDraft::SQUASH) => self.draft.wording.squash(),
                _ => return Ok(false),
            }
        }
    }

    /// Brings the branch and the commits in line with the wording, and saves that for another try.
    fn settle(&mut self, exec: &Executor) -> Result<(), Problem> {
        let Self { route, work, draft, evidence, .. } = self;
        let wording = &mut draft.wording;
        wording.commits.truncate(work.parts.len());
        if wording.commits.len() < work.parts.len() {
            work.squash();
        }
        let taken = Vec::from_iter(route.taken.iter().map(String::as_str));
        wording.branch = match route.current.clone().filter(|_| !route.is_new_branch) {
            Some(current) => current,
            None => branch_name::choose(&Subject::Name(&wording.branch), &taken),
        };
        draft.files = work
            .parts
            .iter()
            .map(|part| part.changes.iter().map(|it| it.path.clone()).collect())
            .collect();
        exec.log().record(Record::PullRequestWording {
            wording: wording.clone(),
            evidence: evidence.clone(),
        })
    }
}
