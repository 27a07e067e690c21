//! Keeps one session's page up to date: from its engine while it has one, and else from its journal.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;
use tokio::time::MissedTickBehavior;

use super::requests::Requests;
use super::view::{Submission, View};
use crate::protocol::{Command, Event, Lifetime, Link, Problem, SessionInfo, SessionTarget};
use crate::web::Sessions;
use crate::web::act::Outcome;
use crate::web::page::{self, FolderNames, Intention, Page};
use crate::web::slots::Slots;

const FRAME_INTERVAL: Duration = Duration::from_millis(60);
/// How often a session that has ended is checked, in case it has been resumed elsewhere.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// An engine that a signal has stopped accepts a connection, and says nothing.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct SessionTask {
    sessions: Arc<dyn Sessions>,
    id: String,
    view: Arc<View>,
    folders: FolderNames,
    /// The error is why the session cannot be shown.
    page: Result<Page, Problem>,
    /// `None` for a session that is not running.
    link: Option<Link>,
    /// When the journal that the page shows was last written, if the page shows no engine.
    read_version: Option<Timestamp>,
    requests: Requests,
}

/// Opens an engine whose work goes on when the phone goes to sleep.
pub async fn open(
    sessions: &Arc<dyn Sessions>,
    target: SessionTarget,
) -> Result<(Link, SessionInfo), Problem> {
    let (link, info) = call(sessions, move |it| it.open(target)).await??.greeted().await?;
    link.send(Command::KeepAlive(Lifetime::Working));
    Ok((link, info))
}

async fn call<T: Send + 'static>(
    sessions: &Arc<dyn Sessions>,
    read: impl FnOnce(&dyn Sessions) -> T + Send + 'static,
) -> Result<T, Problem> {
    let sessions = sessions.clone();
    spawn_blocking(move || read(&*sessions)).await.map_err(|_| Problem::engine_lost())
}

impl SessionTask {
    pub fn new(sessions: Arc<dyn Sessions>, id: String, view: Arc<View>) -> Self {
        let (folders, link, read_version, requests) = Default::default();
        Self {
            sessions,
            id,
            view,
            folders,
            page: Err(Problem::engine_lost()),
            link,
            read_version,
            requests,
        }
    }

    /// Runs until no page has looked for a while. `opened` is the engine of a new session.
    pub async fn run(
        mut self,
        opened: Option<(Link, SessionInfo)>,
        mut acts: UnboundedReceiver<Submission>,
    ) {
        self.folders =
            call(&self.sessions, |it| FolderNames::of(&it.list())).await.unwrap_or_default();
        match opened {
            Some((link, info)) => self.catch_up(link, info).await,
            None => self.load().await,
        }
        let mut checks = tokio::time::interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.is_over().await || !acts.is_empty() {
            self.publish();
            tokio::select! {
                Some(submission) = acts.recv() => self.perform(submission).await,
                () = self.view.visited() => {}
                _ = checks.tick() => if self.link.is_none() { self.load().await },
                event = next_event(&mut self.link) => match event {
                    Some(event) => {
                        self.on_event(event);
                        self.gather_events().await;
                        self.leave_removed_worktree().await
                    }
                    None => {
                        (self.link, self.requests) = Default::default();
                        self.load().await
                    }
                },
            }
        }
    }

    /// A look at the list must not end the session's background jobs, as the end of its engine would.
    async fn is_over(&mut self) -> bool {
        if !self.view.is_deserted() || !self.requests.is_empty() {
            return false;
        }
        let id = self.id.clone();
        let has_jobs = call(&self.sessions, move |it| it.has_jobs(&id)).await.unwrap_or(false);
        !(has_jobs && self.view.linger()) && self.view.is_deserted()
    }

    fn publish(&mut self) {
        let page = match &mut self.page {
            Ok(page) => page,
            Err(problem) => {
                let mut slots = Slots::default();
                page::draw_failure(problem, &mut slots);
                return self.view.publish(&mut slots, None);
            }
        };
        let queries = page.take_queries(&self.view.demanded());
        let activity = self.view.take_user_activity().then_some(Command::UserActive);
        if let Some(link) = &self.link {
            activity.into_iter().chain(queries).for_each(|command| link.send(command));
        }
        let seen = page.last_entry();
        self.view.publish(page.draw(), seen);
    }

    fn on_event(&mut self, event: Event) {
        let has_refused = self.requests.on_event(&event);
        if let Ok(page) = &mut self.page {
            // The refusal says what the notice of a failure would.
            if has_refused {
                page.close_notice();
            }
            page.on_event(event);
        }
    }

    /// Takes the events of the next moment too, so that they make one frame.
    async fn gather_events(&mut self) {
        tokio::time::sleep(FRAME_INTERVAL).await;
        while let Some(Ok(event)) = self.link.as_mut().map(|link| link.events.try_recv()) {
            self.on_event(event);
        }
    }

    /// An engine whose worktree is gone has nowhere to work. The next one works in the user's folder.
    async fn leave_removed_worktree(&mut self) {
        let is_due =
            self.requests.is_empty() && self.page.as_ref().is_ok_and(Page::has_lost_worktree);
        if let Some(link) = self.link.take_if(|_| is_due) {
            link.leave().await;
            self.load().await
        }
    }

    async fn load(&mut self) {
        if let Err(problem) = self.try_to_load().await {
            (self.page, self.read_version) = (Err(problem), None);
        }
    }

    async fn try_to_load(&mut self) -> Result<(), Problem> {
        let id = self.id.clone();
        let summary = call(&self.sessions, move |it| it.find(&id)).await??;
        self.id.clone_from(&summary.id);
        if let Some(link) = self.sessions.join(&self.id) {
            let hint = "Its process may have been suspended. This page keeps trying.";
            let greeted = tokio::time::timeout(GREETING_TIMEOUT, link.greeted()).await;
            if let Ok((link, info)) =
                greeted.map_err(|_| Problem::state("the session does not answer", hint))?
            {
                self.catch_up(link, info).await;
                return Ok(());
            }
        }
        if self.read_version.replace(summary.updated) != Some(summary.updated) {
            let (info, entries) = call(&self.sessions, move |it| it.read(summary)).await??;
            self.page = Ok(Page::new(info, entries, false, &self.folders));
        }
        Ok(())
    }

    /// Draws nothing until the journal and the open questions are in, so that nothing flickers.
    async fn catch_up(&mut self, mut link: Link, info: SessionInfo) {
        let mut entries = Vec::new();
        while let Some(event) = link.events.recv().await.filter(|it| *it != Event::CaughtUp) {
            if let Event::Recorded(entry) = event {
                entries.push(entry);
            }
        }
        self.page = Ok(Page::new(info, entries, true, &self.folders));
        (self.link, self.read_version) = (Some(link), None);
        self.gather_events().await
    }

    async fn perform(&mut self, (act, reply): Submission) {
        if self.link.is_none() && self.page.is_ok() && act.action.resumes() {
            match open(&self.sessions, SessionTarget::Earlier(self.id.clone())).await {
                Ok((link, info)) => self.catch_up(link, info).await,
                Err(problem) => return drop(reply.send(problem.into())),
            }
        }
        let page = self.page.as_mut().map_err(|problem| problem.sentence());
        let outcome = match page.and_then(|page| page.interpret(act.action, &act.fields)) {
            Err(reason) => Outcome::Refused { reason },
            Ok(Intention { commands, sequel }) if commands.is_empty() => Outcome::Done(sequel),
            Ok(Intention { commands, sequel }) => match &self.link {
                None => {
                    Outcome::Refused { reason: "The session has ended in the meantime.".into() }
                }
                Some(link) => {
                    link.send(Command::UserActive);
                    return link.send(self.requests.add(commands, act.seen, sequel, reply));
                }
            },
        };
        let _ = reply.send(outcome);
    }
}

async fn next_event(link: &mut Option<Link>) -> Option<Event> {
    match link {
        Some(link) => link.events.recv().await,
        None => std::future::pending().await,
    }
}
