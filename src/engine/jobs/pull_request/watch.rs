//! `--watch`: brings failing CI and review comments back as turns, until the pull request is over.

use std::sync::Arc;
use std::time::Duration;

use super::feedback::{self, Feedback, Reply};
use super::inbox::Inbox;
use super::occasion::Occasion;
use super::route::Route;
use super::{description, judge, publish, warnings};
use crate::clock;
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::jobs::turn::{self, Goal};
use crate::engine::services::{Executor, Remotes, UserGit};
use crate::forge::Forge;
use crate::protocol::{Ci, Layer, Mode, Problem, PullRequest, PullRequestOptions, Record};
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// An hour's worth.
const MAX_FAILED_POLLS: u32 = 120;
/// How often the agent may try to mend CI before that passes again.
const MAX_MENDS: u32 = 5;
const SHORT_ID: usize = 10;

struct Watch<'a> {
    services: &'a Arc<Services>,
    exec: &'a Executor,
    remotes: &'a Remotes,
    forge: &'a dyn Forge,
    inbox: Inbox<'a>,
    number: u64,
    pull_request: PullRequest,
    /// Its latest commit at the last poll.
    head_on_forge: String,
    /// The commit that the last push has replaced. A forge reports it for a moment longer.
    replaced: Option<String>,
}

/// Returns true if it ends because the user has sent a message.
pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    remotes: &Remotes,
    pull_request: PullRequest,
) -> Result<bool, Halt> {
    let (Some(forge), Some(number)) = (remotes.forge.as_deref(), pull_request.number) else {
        let message =
            "a pull request can be followed only on GitHub with gh, or on GitLab with glab";
        return Err(
            Problem::config(message, "Install that program, sign in, and try again.").into()
        );
    };
    let inbox = Inbox::new(forge, exec.log());
    let mut watch = Watch {
        services,
        exec,
        remotes,
        forge,
        inbox,
        number,
        pull_request,
        head_on_forge: String::new(),
        replaced: None,
    };
    let (mut turns, mut mends, mut failed_polls) = (0, 0, 0);
    loop {
        exec.log().set_waiting(format!("following {}", watch.pull_request.words()));
        match exec.interrupt().race(watch.poll()).await? {
            Ok(_) if !watch.pull_request.state.is_open() => return Ok(false),
            Ok(feedback) if feedback.is_empty() => failed_polls = 0,
            Ok(feedback) => {
                (turns, mends) = (turns + 1, mends + u32::from(!feedback.failures.is_empty()));
                if turns > services.setup.max_rounds {
                    let turns = text::count(turns as usize - 1, "turn");
                    return Err(watch.at_limit(&format!(
                        "it has had {turns}, and --max-rounds allows no more"
                    )));
                } else if mends > MAX_MENDS {
                    return Err(watch.at_limit(&format!("CI still fails after {MAX_MENDS} tries")));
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
            return Ok(true);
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
        self.head_on_forge.clone_from(&found.head_commit);
        let is_current =
            found.state.is_open() && self.replaced.as_ref() != Some(&found.head_commit);
        let jobs = if is_current { self.forge.ci_jobs(&found).await? } else { Vec::new() };
        let ci = jobs.iter().map(|job| job.outcome).max();
        let now = PullRequest { state: found.state, ci, ..self.pull_request.clone() };
        if std::mem::replace(&mut self.pull_request, now.clone()) != now {
            self.exec.log().record(Record::PullRequest(now))?;
        }
        match found.state.is_open() {
            true => self.inbox.collect(&found, jobs).await,
            false => Ok(Feedback::default()),
        }
    }

    /// One turn, its push, and its replies. Feedback whose turn fails is left for the next watch.
    async fn work_on(&mut self, feedback: &Feedback) -> Result<(), Halt> {
        let Self { services, exec, remotes, .. } = *self;
        self.catch_up().await?;
        let goal = Goal::Feedback { quoted: feedback.quoted(), rules: feedback.rules() };
        let turn = Box::pin(turn::run(services, exec, feedback.prompt(self.number), goal));
        services.models.budget().time(exec.interrupt(), turn).await?;
        exec.interrupt().check()?;
        let end = judge::last_turn_end(exec);
        if let Some(end) = end.as_ref().filter(|end| !end.status.settles_work()) {
            return Err(self.stopped(&format!("the turn ended as {}", end.status)));
        }
        let words = answer(exec, &feedback.prompt(self.number));
        let words = words.ok_or_else(|| {
            self.stopped("you have sent a message, so nothing was pushed or posted")
        })?;
        let words = words.replace(&*services.setup.workspace.to_string_lossy(), ".");
        self.catch_up().await?;
        let (_, pushed) =
            publish::run(services, exec, remotes, &PullRequestOptions::default(), Occasion::Review)
                .await?;
        let ids = feedback.failures.iter().map(|(id, ..)| id.clone()).collect();
        exec.log().record(Record::FeedbackHandled { ids })?;

        // The model may claim anything, so each reply ends with what has happened.
        let mut outcome = "No file was changed.".to_owned();
        if let Some(commit) = pushed {
            outcome = format!(
                "Pushed {} · {}",
                text::head(&commit, SHORT_ID),
                description::verdict(end.as_ref())
            );
            (self.replaced, self.pull_request.ci) = (Some(self.head_on_forge.clone()), None);
        }
        for (thread, Reply { answers, words }) in feedback.replies(&words) {
            let body = format!("{words}\n\n---\n\nWritten by an agent in Reins. {outcome}");
            self.forge
                .comment(self.number, thread.as_deref(), &feedback::own(&answers, &body))
                .await?;
            exec.log().record(Record::FeedbackHandled { ids: answers })?;
        }
        Ok(())
    }

    /// Brings in what others have pushed to the branch, if that needs no merge.
    async fn catch_up(&self) -> Result<(), Halt> {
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
        if route.ahead.is_some() && !warnings::about_filters(self.exec, &git).await.is_empty() {
            route.check_up_to_date(self.remotes)?;
        }
        let merge = ["merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore"];
        match &route.ahead {
            Some(tip) if git.holds(&[&merge[..], &[tip]].concat()).await => Ok(()),
            _ => Ok(route.check_up_to_date(self.remotes)?),
        }
    }

    fn problem(&self, why: &str) -> Problem {
        let message = format!("pull request {} is no longer followed: {why}", self.number);
        Problem::state(
            message,
            format!("To go on: reins pr {} --watch", self.services.log.session_id()),
        )
    }

    fn stopped(&self, why: &str) -> Halt {
        self.problem(why).into()
    }

    fn at_limit(&self, why: &str) -> Halt {
        Halt::Limit(self.problem(why).sentence())
    }
}

/// The agent's last reply to `prompt`. `None` if the user has spoken since, to whom that reply is private.
fn answer(exec: &Executor, prompt: &str) -> Option<String> {
    exec.log().session().bus().history(|all| {
        let mut words = None;
        for entry in all.iter().rev().filter(|entry| entry.agent.is_main()) {
            match &entry.record {
                Record::Reply(reply) => _ = words.get_or_insert_with(|| reply.text.clone()),
                Record::Prompt { text, .. } => {
                    return (text == prompt).then(|| words.unwrap_or_default());
                }
                _ => {}
            }
        }
        None
    })
}
