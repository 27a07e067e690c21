//! `--watch`: brings failing CI and review comments back as turns, until the pull request is over.
//! Only somebody who may write to the repository starts work.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::feedback::{self, Feedback};
use super::proposal::Occasion;
use super::route::Route;
use super::{description, judge, publish};
use crate::clock;
use crate::engine::halt::Halt;
use crate::engine::jobs::{Goal, Services, turn};
use crate::engine::services::{Executor, Remotes, UserGit};
use crate::forge::{Author, Forge};
use crate::protocol::{Ci, Layer, Mode, Problem, PullRequest, PullRequestOptions, Record};
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// An hour's worth.
const MAX_FAILED_POLLS: u32 = 120;
/// How often the agent may try to mend CI before that passes again.
const MAX_MENDS: u32 = 5;
/// The rest wait for the next turn.
const MAX_PER_TURN: usize = 20;
const MAX_LOGS: usize = 3;
const SHORT_ID: usize = 10;

struct Watch<'a> {
    services: &'a Arc<Services>,
    exec: &'a Executor,
    remotes: &'a Remotes,
    forge: &'a dyn Forge,
    number: u64,
    pull_request: PullRequest,
    /// The commit that the last push has replaced. A forge reports it for a moment longer.
    replaced: Option<String>,
}

pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    remotes: &Remotes,
    pull_request: PullRequest,
) -> Result<(), Halt> {
    let (Some(forge), Some(number)) = (remotes.forge.as_deref(), pull_request.number) else {
        let message =
            "a pull request can be followed only on GitHub with gh, or on GitLab with glab";
        return Err(
            Problem::config(message, "Install that program, sign in, and try again.").into()
        );
    };
    let mut watch = Watch { services, exec, remotes, forge, number, pull_request, replaced: None };
    let (mut turns, mut mends, mut failed_polls) = (0, 0, 0);
    loop {
        exec.log().set_waiting(format!("following {}", watch.pull_request.words()));
        match exec.interrupt().race(watch.poll()).await? {
            Ok(_) if !watch.pull_request.state.is_open() => return Ok(()),
            Ok(feedback) if feedback.is_empty() => failed_polls = 0,
            Ok(feedback) => {
                (turns, mends) = (turns + 1, mends + u32::from(!feedback.failures.is_empty()));
                if turns > services.setup.max_rounds {
                    return Err(watch.stopped(&format!(
                        "it has had {}, and --max-rounds allows no more",
                        text::count(turns as usize - 1, "turn")
                    )));
                } else if mends > MAX_MENDS {
                    return Err(watch.stopped(&format!("CI still fails after {MAX_MENDS} tries")));
                }
                watch.work_on(&feedback).await?;
            }
            Err(problem)
                if matches!(problem.layer, Layer::Auth | Layer::State)
                    || failed_polls == MAX_FAILED_POLLS =>
            {
                return Err(problem.into());
            }
            Err(problem) => {
                if failed_polls == 0 {
                    exec.log().notify(format!(
                        "{}. Trying again.",
                        text::capitalized(&problem.message)
                    ))?;
                }
                failed_polls += 1;
            }
        }
        if watch.pull_request.ci == Some(Ci::Passed) {
            mends = 0;
        }
        exec.log().set_waiting(format!("following {}", watch.pull_request.words()));
        if exec.interrupt().race(watch.pause()).await? {
            let words = format!(
                "Pull request {number} is no longer followed. /pr --watch goes on with it."
            );
            return Ok(exec.log().notify(words)?);
        }
    }
}

impl Watch<'_> {
    /// Returns true at once when the user has sent a message.
    async fn pause(&self) -> bool {
        let queued = self.services.running.queued().notified();
        if self.exec.log().state(|state| state.queue.is_empty()) {
            tokio::select! {
                () = queued => {}
                () = clock::sleep_until(clock::after(clock::now(), POLL_INTERVAL)) => {}
            }
        }
        self.exec.log().state(|state| !state.queue.is_empty())
    }

    /// Journals how the pull request stands, and returns what is new.
    async fn poll(&mut self) -> Result<Feedback, Problem> {
        let found = self.forge.get(self.number).await?;
        let is_current =
            found.state.is_open() && self.replaced.as_ref() != Some(&found.head_commit);
        let jobs = if is_current { self.forge.ci_jobs(&found).await? } else { Vec::new() };
        let ci = jobs.iter().map(|job| job.outcome).max();
        let now = PullRequest { state: found.state, ci, ..self.pull_request.clone() };
        if std::mem::replace(&mut self.pull_request, now.clone()) != now {
            self.exec.log().record(Record::PullRequest(now))?;
        }
        let mut feedback = Feedback::default();
        if !found.state.is_open() {
            return Ok(feedback);
        }
        for job in jobs.into_iter().filter(|job| job.outcome == Ci::Failed) {
            let id = format!("ci {} {}", found.head_commit, job.name);
            if !self.is_handled(&id) {
                let log = match job.log.filter(|_| feedback.failures.len() < MAX_LOGS) {
                    Some(log) => self
                        .forge
                        .log(log)
                        .await
                        .unwrap_or_else(|it| format!("No log: {}.", it.message)),
                    None => String::new(),
                };
                feedback.failures.push((id, job, log));
            }
        }
        feedback.failures.truncate(MAX_PER_TURN);
        let (mut writers, mut strangers) = (HashMap::<Author, bool>::new(), Vec::new());
        for comment in self.forge.comments(self.number).await? {
            if self.is_handled(&comment.id)
                || feedback::is_own(&comment)
                || comment.body.trim().is_empty()
            {
                continue;
            }
            if !writers.contains_key(&comment.author) {
                writers
                    .insert(comment.author.clone(), self.forge.may_write(&comment.author).await?);
            }
            if writers.get(&comment.author) == Some(&true) {
                &mut feedback.comments
            } else {
                &mut strangers
            }
            .push(comment);
        }
        feedback.comments.truncate(MAX_PER_TURN);
        if !strangers.is_empty() {
            let mut names =
                Vec::from_iter(writers.into_iter().filter(|it| !it.1).map(|it| it.0.name));
            names.sort();
            let (count, names) =
                (text::count(strangers.len(), "comment"), text::some_of(&names, 5));
            self.exec.log().notify(format!(
                "Left for you: {count} by {names}, who may not write to the repository."
            ))?;
            self.exec.log().record(Record::FeedbackHandled {
                ids: strangers.into_iter().map(|it| it.id).collect(),
            })?;
        }
        Ok(feedback)
    }

    fn is_handled(&self, id: &str) -> bool {
        self.services.log.state(|state| state.published.handled.contains(id))
    }

    /// One turn, its push, and its replies. Feedback whose turn fails is left for the next watch.
    async fn work_on(&mut self, feedback: &Feedback) -> Result<(), Halt> {
        let Self { services, exec, remotes, .. } = *self;
        let before = self.catch_up().await?;
        let goal = Goal::Feedback { quoted: feedback.quoted(), rules: feedback.rules() };
        let turn = Box::pin(turn::run(services, exec, feedback.prompt(self.number), goal));
        services.models.budget().time(exec.interrupt(), turn).await?;
        exec.interrupt().check()?;
        let end = judge::last_turn_end(exec);
        if let Some(end) = end.as_ref().filter(|end| !end.status.settles_work()) {
            return Err(self.stopped(&format!("the turn ended as {}", end.status)));
        }
        let words = exec.log().state(|state| state.last_words().unwrap_or_default().to_owned());
        let words = words.replace(&*services.setup.workspace.to_string_lossy(), ".");
        self.catch_up().await?;
        publish(services, exec, remotes, &PullRequestOptions::default(), Occasion::Review).await?;

        // The model may claim anything, so each reply ends with what has happened.
        let head = remotes.git.head().await.filter(|head| *head != before);
        let outcome = match &head {
            Some(head) => format!(
                "Pushed {} · {}",
                text::head(head, SHORT_ID),
                description::verdict(end.as_ref())
            ),
            None => "No file was changed.".to_owned(),
        };
        if head.is_some() {
            (self.replaced, self.pull_request.ci) = (Some(before), None);
        }
        for (thread, reply) in feedback.replies(&words) {
            let body = feedback::own(&format!(
                "{reply}\n\n---\n\nWritten by an agent in Reins. {outcome}"
            ));
            self.forge.comment(self.number, thread.as_deref(), &body).await?;
        }
        Ok(exec.log().record(Record::FeedbackHandled { ids: feedback.ids() })?)
    }

    /// Brings in what others have pushed to the branch, if that needs no merge. Returns HEAD.
    async fn catch_up(&self) -> Result<String, Halt> {
        let (git, branch) =
            (UserGit::open(&self.services.user_dir).await?, &self.pull_request.branch);
        if self.exec.approver().mode() == Mode::Plan {
            return Err(self.stopped("nothing can be changed in plan mode"));
        } else if git.branch().await.as_ref() != Some(branch) {
            return Err(self.stopped(&format!("the folder is no longer on {branch}")));
        }
        let route = self.exec.interrupt().race(Route::find(self.remotes, None)).await??;
        if route.is_new_branch {
            return Err(self.stopped("it is no longer open"));
        }
        match &route.ahead {
            Some(tip) if git.holds(&["merge", "-q", "--ff-only", "--no-autostash", tip]).await => {
                Ok(tip.clone())
            }
            _ => Ok(route.check_up_to_date(self.remotes).map(|()| route.head)?),
        }
    }

    fn stopped(&self, why: &str) -> Halt {
        let message = format!("pull request {} is no longer followed: {why}", self.number);
        let hint = format!("To go on: reins pr {} --watch", self.services.log.session_id());
        Problem::state(message, hint).into()
    }
}
