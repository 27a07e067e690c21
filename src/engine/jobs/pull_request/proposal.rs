//! All that is about to be published. A person confirms it, and without one the rules here do.

use super::description::Description;
use super::route::Route;
use super::work::Work;
use super::{is_verified, judge, wording};
use crate::engine::blocking::blocking;
use crate::engine::checks::may_change;
use crate::engine::halt::Halt;
use crate::engine::jobs::Services;
use crate::engine::services::branch_name::{self, Subject};
use crate::engine::services::{Executor, Remotes};
use crate::plan::Pattern;
use crate::protocol::{
    Answer, Problem, ProveReport, PublishStep, PullRequestDraft, PullRequestOptions, Question,
    Record, Status, TurnEnd,
};
use crate::text;
use crate::workspace::project;

const MAX_NAMED: usize = 5;
const SHORT_ID: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// The user reads the draft first.
    Seen,
    Unseen,
    /// The work answers CI or a review. Nobody reads it first.
    Review,
}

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
        let mut warnings = Vec::from_iter(verdict_warning(end.as_ref(), step));
        warnings.extend(work.warnings.iter().cloned());
        warnings.extend(commit_warnings(&route, &work, occasion));
        warnings.extend(file_warnings(exec, &route, &work).await);
        if occasion != Occasion::Seen && !warnings.is_empty() {
            let message =
                format!("nothing was pushed. {}", warnings.join(" ").trim_end_matches('.'));
            let hint = format!("To read it and decide: reins pr {}", services.log.session_id());
            return Err(Problem::state(message, hint).into());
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
            is_draft: options.is_draft || !end.is_some_and(|end| is_verified(end.status)),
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

/// Work that is only unverified may be a draft. An open pull request cannot be told apart so.
fn verdict_warning(end: Option<&TurnEnd>, step: PublishStep) -> Option<String> {
    let end = end?;
    let is_in_doubt = match end.status {
        Status::Unverified => end.is_unproven() && matches!(step, PublishStep::Comment(_)),
        status => !is_verified(status),
    };
    is_in_doubt
        .then(|| format!("The work is not verified: {}.", end.status.with_reason(&end.reason)))
}

fn commit_warnings(route: &Route, work: &Work, occasion: Occasion) -> Vec<String> {
    let strays =
        route.earlier.iter().filter(|it| it.is_from_shared_branch || occasion == Occasion::Review);
    let strays = Vec::from_iter(
        strays.filter(|it| !work.has_made(&it.id)).map(|it| text::quote(&it.subject)),
    );
    let strays = (!strays.is_empty()).then(|| {
        format!(
            "Commits of yours that are not pushed yet would go along: {}.",
            text::some_of(&strays, MAX_NAMED)
        )
    });
    let ended = route.found.as_ref().filter(|it| !it.state.is_open());
    let ended = ended.filter(|found| route.earlier.iter().any(|it| it.id == found.head_commit));
    let ended = ended.map(|it| {
        format!("The commits of pull request {}, which is over, would go along again.", it.number)
    });
    strays.into_iter().chain(ended).collect()
}

async fn file_warnings(exec: &Executor, route: &Route, work: &Work) -> Vec<String> {
    let (workspace, store) = (exec.dir().workspace(), exec.tracker().store().clone());
    let folder = workspace.root().strip_prefix(workspace.project()).unwrap_or(workspace.root());
    let allowed = Vec::from_iter(may_change(exec).iter().map(|glob| Pattern::new(glob)));
    let changes = Vec::from_iter(work.parts.iter().flat_map(|part| part.changes.clone()));
    let is_pushed = |path: &&String| {
        let from_top = folder.join(path).to_string_lossy().into_owned();
        let is_included =
            route.earlier_paths.contains(&from_top) || changes.iter().any(|it| it.path == **path);
        project::is_ci(&from_top) && is_included && !allowed.iter().any(|glob| glob.covers(path))
    };
    let mut of_ci = Vec::from_iter(
        work.touched.iter().filter(|path| project::is_ci(path)).filter(is_pushed).cloned(),
    );
    of_ci.sort();
    let masks = exec.log().session().masks().current();
    let with_secrets = blocking(move || {
        let has_secret = |node: &Option<_>| {
            let content = node.as_ref().and_then(|node| store.content(node).ok()?);
            content.is_some_and(|bytes| masks.bytes(&bytes) != bytes)
        };
        let leaking = changes.into_iter().filter(|it| has_secret(&it.new) && !has_secret(&it.old));
        Vec::from_iter(leaking.map(|it| it.path))
    });
    let lists = [
        ("The agent has changed what CI runs, with the repository's secrets", of_ci),
        ("The value of one of your secrets is in", with_secrets.await),
    ];
    let lists = lists.iter().filter(|(_, paths)| !paths.is_empty());
    lists.map(|(why, paths)| format!("{why}: {}.", text::some_of(paths, MAX_NAMED))).collect()
}
