//! A session: the agent loop, its approvals and its verifier, behind one seam.
//!
//! Front ends get a [`Link`] and nothing else. Any number can watch, and unless it is detached the
//! engine ends with the last of them.

mod agent;
mod alerts;
mod approval;
mod calls;
mod changes;
mod commands;
mod context;
mod crew;
mod entrance;
mod excerpt;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod git;
mod guidance;
mod history;
mod hooks;
mod hub;
mod images;
mod instructions;
mod mentions;
mod merge;
mod models;
mod neighbours;
mod notes;
mod orders;
mod outages;
mod plan;
mod presence;
mod queries;
mod repeats;
mod request;
mod review;
mod routing;
mod servers;
mod session;
mod side_effects;
mod side_question;
mod site;
mod spending;
mod state;
mod timeline;
mod tracker;
mod transfer;
mod turn;
mod unreported;
mod verify;

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::agent::Agent;
use self::crew::Mandate;
use self::entrance::Entrance;
use self::hub::WatcherId;
use self::review::Desk;
use self::session::Session;
use self::turn::Work;
use crate::config::{self, Home};
use crate::journal::door::Door;
use crate::manual::Manual;
use crate::plan::Dial;
use crate::policy::Rules;
use crate::protocol::{
    AgentId, Command, Event, Link, Measure, Mode, Problem, Quest, ReviewCommand,
};
use crate::provider::{Provider, Roster};
use crate::sandbox;

/// How long a detached session is kept with neither work nor a front end.
const KEEP: Duration = Duration::from_secs(12 * 60 * 60);
/// For what is nice to have, and not worth a longer wait.
const GLANCE: Duration = Duration::from_secs(1);

/// All that a session needs from outside. The engine reads no configuration itself.
pub struct Setup {
    pub home: Home,
    /// A canonical path.
    pub workspace: PathBuf,
    /// The model to start with. A resumed session goes on with its own, unless `model_named`.
    pub provider: Arc<Provider>,
    pub model_named: bool,
    /// Those that the router chooses from, weakest first. With none, the model is fixed.
    pub listed: Vec<Arc<Provider>>,
    /// In place of the session's own, and the configured one.
    pub dial: Option<Dial>,
    pub roster: Roster,
    /// The id of a session to go on with.
    pub resume: Option<String>,
    pub mode: Option<Mode>,
    pub boundary: sandbox::Settings,
    pub rules: Rules,
    pub manual: Manual,
    /// The commands are our own, and may run unasked even where there is no sandbox.
    pub vouched_for: bool,
    /// There is a screen on which somebody can answer questions.
    pub attended: bool,
    /// They have said that they will not.
    pub afk: bool,
    /// The task of `reins eval` that this is.
    pub evaluation: Option<String>,
    /// Checks that run whenever the agent stops.
    pub required_checks: Vec<String>,
    /// Checks that run if files changed.
    pub configured_checks: Vec<String>,
    pub max_turns: u32,
    /// How many sub-agents may be at work at once.
    pub jobs: usize,
    /// A person expects the mode that they left; a script expects what its flags say.
    pub keeps_mode: bool,
    pub max_rounds: u32,
    /// How the first prompt is to be worked on.
    pub quest: Option<Quest>,
    pub measure: Option<Measure>,
    /// US dollars, for the whole session.
    pub max_cost: Option<f64>,
    /// How long the main agent may be at work, all turns together.
    pub max_time: Option<std::time::Duration>,
    pub pins: Vec<String>,
    /// Where each plan is written as it is proposed.
    pub save_plan: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// A watcher's command, or `None` once it has left.
type Mail = (WatcherId, Option<Command>);

pub struct Engine {
    session: Arc<Session>,
    mailbox: UnboundedSender<Mail>,
    mail: UnboundedReceiver<Mail>,
    /// Without one, the session cannot be joined, and is otherwise none the worse.
    door: Result<Door, String>,
    agents: JoinSet<()>,
    /// The open question about trust. Going on without an answer withdraws it.
    trust_review: JoinSet<()>,
    /// A script resumes a plan's run, so its prompt goes to the tasks that are left.
    has_tasks_left: bool,
    quest: Option<Quest>,
    desk: UnboundedSender<(WatcherId, ReviewCommand)>,
    desk_task: JoinSet<()>,
}

impl Engine {
    pub fn open(setup: Setup) -> Result<Self, Problem> {
        let session = Arc::new(Session::open(setup)?);
        let unfinished = session.unfinished_agents();
        let is_under_way = session.state(|state| state.roll.is_under_way);
        let has_crashed = unfinished.contains(&AgentId::main());
        session.recover_writes()?;
        unfinished.into_iter().try_for_each(|id| Agent::recover(session.clone(), id))?;
        session.pause_members()?;
        session.start_servers();
        let goes_on = is_under_way && session.policy(|policy| policy.mode()) != Mode::Plan;
        let has_tasks_left = goes_on && !session.setup.attended;
        let quest = session.setup.quest.clone();
        let (mailbox, mail) = mpsc::unbounded_channel();
        let (desk, requests) = mpsc::unbounded_channel();
        let desk_task = JoinSet::from_iter([Desk::serve(session.clone(), requests)]);
        let mut engine = Self {
            door: Door::open(&session.setup.home, &session.id()).map_err(|error| error.to_string()),
            session,
            mailbox,
            mail,
            agents: JoinSet::new(),
            trust_review: JoinSet::new(),
            desk,
            desk_task,
            has_tasks_left,
            quest,
        };
        let Setup { home, workspace, attended, .. } = &engine.session.setup;
        // What a person interrupted waits for their word.
        if *attended && goes_on && has_crashed {
            engine.start(Work::Tasks);
        } else if *attended
            && config::trust::pending(home, workspace).is_ok_and(|it| !it.is_empty())
        {
            engine.review_trust();
        }
        Ok(engine)
    }

    /// For the first front end, before anything runs. The link starts with the session so far.
    pub fn connect(&self) -> Link {
        self.entrance().connect(&self.session.library())
    }

    fn entrance(&self) -> Entrance {
        Entrance { session: self.session.clone(), mailbox: self.mailbox.clone() }
    }

    /// Serves the links for as long as it is wanted. Then it interrupts the agents and ends their processes.
    pub async fn run(mut self) {
        let mut visits = JoinSet::new();
        let mut forgotten_since = None;
        while self.session.hub().is_wanted(!self.agents.is_empty()) {
            let is_forgotten = self.agents.is_empty() && !self.session.hub().has_watchers();
            // Being asked how it stands is no sign of life.
            forgotten_since = is_forgotten.then(|| forgotten_since.unwrap_or_else(Instant::now));
            let end = forgotten_since.unwrap_or_else(Instant::now) + KEEP;
            tokio::select! {
                Some((watcher, command)) = self.mail.recv() => self.take_mail(watcher, command),
                // An agent that panicked would leave its watchers waiting for ever.
                Some(ended) = self.agents.join_next() => if ended.is_err() { break },
                Some(visit) = async { Some(self.door.as_ref().ok()?.next().await) } => {
                    visits.spawn(self.entrance().receive(visit));
                }
                Some(_) = visits.join_next() => {}
                () = tokio::time::sleep_until(end), if is_forgotten => if !self.session.hub().has_watchers() { break },
            }
        }
        self.close().await;
        let _ = tokio::time::timeout(GLANCE, visits.join_all()).await;
    }

    async fn close(mut self) {
        drop(self.door);
        self.session.hub().is_closing = true;
        self.session.interrupt_all();
        self.desk_task.shutdown().await;
        while self.agents.join_next().await.is_some() {}
        tokio::join!(self.session.jobs.stop_all(), self.session.servers.stop());
        if !self.session.recorder.is_idle() {
            let session = self.session.clone();
            let _ = blocking(move || session.record_writes(|_| {})).await;
        }
        self.session.finish_alerts().await;
        let _ = self.session.record_attention(false);
        if self.session.site.has_run_commands() {
            let _ = self.session.review_controls(&self.session.site, &AgentId::main()).await;
        }
        let site = &self.session.site;
        if let Some(sandbox) = &site.sandbox {
            site.tracker.hand_watches_to(sandbox);
            self.session.recorder.watch_queue().inspect(|queue| sandbox.hold(queue.as_fd()));
        }
        self.session.hub().close();
    }

    fn take_mail(&mut self, watcher: WatcherId, command: Option<Command>) {
        let Some(command) = command else {
            let _ = self.desk.send((watcher, ReviewCommand::Follow(false)));
            let is_busy = self.session.is_busy(&AgentId::main());
            return self.session.hub().leave(watcher, is_busy);
        };
        if let Err(problem) = self.obey(watcher, command) {
            self.session.hub().send(watcher, Event::Failed(problem));
        }
    }

    fn review_trust(&mut self) {
        let session = self.session.clone();
        self.trust_review.abort_all();
        self.trust_review.spawn(async move {
            if let Err(problem) = session.clone().review_trust().await {
                session.hub().broadcast(&Event::Failed(problem));
            }
        });
    }

    fn start(&mut self, work: Work) {
        self.trust_review.abort_all();
        let mut agent = Agent::new(self.session.clone());
        agent.mandate = match (std::mem::take(&mut self.has_tasks_left), &work) {
            (_, Work::Prompt(text)) if self.session.is_told_to_go_on(text) => {
                Some(Mandate::default())
            }
            (true, Work::Prompt(text)) => Some(Mandate(Some(text.clone()))),
            _ => None,
        };
        self.agents.spawn(agent.run(work));
    }
}

/// Runs file work off the engine's thread, which must stay free for interrupts and events.
async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(job).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
