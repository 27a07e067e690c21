//! The sessions that the user has left. One that has work or background jobs keeps its link, and so
//! its engine, until the workbench ends. Any other is closed at once.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::protocol::{Activity, Command, Entry, Event, Lifetime, Link, Record, WorktreeState};
use crate::text;
use crate::tui::LeftSession;

/// How long an engine gets to list its jobs as the workbench ends.
const JOBS_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Background {
    /// Ends the hold on each session. Dropping the sender only lets go of it.
    held: HashMap<String, oneshot::Sender<Farewell>>,
    tasks: JoinSet<Option<LeftSession>>,
    sender: UnboundedSender<Event>,
    news: UnboundedReceiver<Event>,
}

/// How the workbench ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Farewell {
    /// Work in progress goes on to its end, and background jobs end with it.
    Quit,
    /// Background jobs go on too.
    Detach,
}

impl Default for Background {
    fn default() -> Self {
        let (sender, news) = mpsc::unbounded_channel();
        Self { held: HashMap::new(), tasks: JoinSet::new(), sender, news }
    }
}

impl Background {
    /// Takes the session that the user has just left, and tells them if it goes on.
    pub fn take_left(&mut self, id: String, link: Link, is_busy: bool) {
        self.hold(Held { id, link, is_busy, is_announced: true, news: self.sender.clone() });
    }

    /// Takes a new session that has been sent its first message.
    pub fn take_started(&mut self, id: String, link: Link) {
        self.hold(Held { id, link, is_busy: true, is_announced: false, news: self.sender.clone() });
    }

    fn hold(&mut self, session: Held) {
        while self.tasks.try_join_next().is_some() {}
        let (end, ended) = oneshot::channel();
        self.held.retain(|_, end| !end.is_closed());
        self.held.insert(session.id.clone(), end);
        self.tasks.spawn(session.run(ended));
    }

    /// Lets go of a session that the user has opened again, or has stopped.
    pub fn release(&mut self, id: &str) {
        self.held.remove(id);
    }

    /// Waits for a held session's alert or remark. Safe to cancel.
    pub async fn news(&mut self) -> Option<Event> {
        self.news.recv().await
    }

    /// Leaves all sessions. Returns those that the user should be told of.
    pub async fn close(self, farewell: Farewell) -> Vec<LeftSession> {
        self.held.into_values().for_each(|end| _ = end.send(farewell));
        self.tasks.join_all().await.into_iter().flatten().collect()
    }
}

struct Held {
    id: String,
    link: Link,
    is_busy: bool,
    is_announced: bool,
    news: UnboundedSender<Event>,
}

impl Held {
    async fn run(mut self, mut ended: oneshot::Receiver<Farewell>) -> Option<LeftSession> {
        // The work must not depend on a workbench that no longer shows it.
        if self.is_busy {
            self.link.send(Command::KeepAlive(Lifetime::Working));
        }
        let jobs = self.count_jobs().await?;
        if !self.is_busy && jobs == Some(0) {
            self.link.leave().await;
            return None;
        }
        self.link.send(Command::KeepAlive(Lifetime::Working));
        let what = match jobs.filter(|_| !self.is_busy) {
            Some(jobs) => format!("keeps its {}", text::count(jobs, "background job")),
            None => "works on".to_owned(),
        };
        if self.is_announced {
            let _ = self.news.send(Event::Info(format!("The session that you left {what}.")));
        }
        let farewell = loop {
            tokio::select! {
                farewell = &mut ended => break farewell.ok()?,
                event = self.link.events.recv() => self.follow(event?)?,
            }
        };
        let jobs = self.count_jobs().await?;
        if farewell == Farewell::Detach && (self.is_busy || jobs != Some(0)) {
            self.link.send(Command::KeepAlive(Lifetime::Kept));
        }
        let is_still_running = self.link.leave().await;
        Some(LeftSession { id: self.id, is_still_running, jobs: jobs.unwrap_or(0) })
    }

    /// Also brings `is_busy` up to date. `None` if the session is over, and `Some(None)` if it is
    /// slow to answer.
    async fn count_jobs(&mut self) -> Option<Option<usize>> {
        self.link.send(Command::ListJobs);
        let answer = async {
            loop {
                match self.link.events.recv().await? {
                    Event::Jobs(jobs) => {
                        return Some(jobs.iter().filter(|it| it.ending.is_none()).count());
                    }
                    event => self.follow(event)?,
                }
            }
        };
        tokio::time::timeout(JOBS_TIMEOUT, answer).await.map_or(Some(None), |jobs| jobs.map(Some))
    }

    /// `None` if the session is over.
    fn follow(&mut self, event: Event) -> Option<()> {
        match event {
            Event::Activity { agent, activity } if agent.is_main() => {
                self.is_busy = activity != Activity::Idle
            }
            Event::Alert(_) => _ = self.news.send(event),
            Event::Closed
            | Event::Recorded(Entry {
                record: Record::SessionWorktree { state: WorktreeState::Removed, .. },
                ..
            }) => return None,
            _ => {}
        }
        Some(())
    }
}
