//! One agent at work: what it has at hand, and how it speaks to its session. `turn` is its loop.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::context::budget;
use super::crew::{Mandate, Rounds};
use super::models::Seat;
use super::repeats::Repeats;
use super::session::Session;
use super::site::Site;
use super::state::AgentState;
use super::unreported::Window;
use super::verify::Verifier;
use crate::protocol::{
    Activity, AgentId, Delta, Event, Layer, Member, Mode, Problem, Quest, Record, Role, ToolSpec,
    Toolset, Topic,
};
use crate::text;
use crate::tools::{Files, Jobs};

/// Why a turn ends before the verifier has spoken.
pub enum Halt {
    Interrupted,
    Limit(String),
    Planned,
    /// Work waits for git, and nobody is there to finish with it.
    Held(Problem),
    Error(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Error(problem)
    }
}

/// One agent, for the length of one piece of work. What must outlast that is in the journal.
pub struct Agent {
    pub session: Arc<Session>,
    pub id: AgentId,
    pub role: Role,
    pub site: Arc<Site>,
    pub jobs: Arc<Jobs>,
    /// Open between its commands, while a job runs that reports no writes.
    pub jobs_window: Mutex<Option<Window>>,
    /// In place of the session's.
    pub own_seat: Option<Mutex<Seat>>,
    /// The user has said which model it is to use.
    pub has_named_model: bool,
    /// Its next request begins a task, so its model is chosen first.
    pub is_route_due: bool,
    /// How often its present model's work has been sent back.
    pub strikes: u32,
    pub toolset: Toolset,
    pub tools: Vec<ToolSpec>,
    pub tool_tokens: usize,
    pub cancel: CancellationToken,
    /// What the model knew when it wrote its last reply. News in the result of one of that
    /// reply's calls has not reached it yet, so the later calls must not count on it.
    pub files: Files,
    pub repeats: Repeats,
    pub verifier: Verifier,
    /// The user wants the approved plan carried out without the conversation so far.
    pub starts_afresh: bool,
    /// Its next step is to run the plan's tasks, and not to ask the model.
    pub mandate: Option<Mandate>,
    /// Or to make attempts.
    pub quest: Option<Quest>,
    pub rounds: Rounds,
}

impl Agent {
    /// The main one.
    pub fn new(session: Arc<Session>) -> Self {
        let (site, jobs) = (session.site.clone(), session.jobs.clone());
        Self::engage(session, AgentId::main(), Role::Main, site, jobs, CancellationToken::new())
    }

    /// One that works for this agent, starts where it is, and is interrupted with it.
    pub fn delegate(&self, member: &Member) -> Self {
        let (session, site) = (self.session.clone(), self.site.clone());
        let cancel = self.cancel.child_token();
        let mut agent =
            Self::engage(session, member.agent.clone(), member.role, site, Arc::default(), cancel);
        agent.toolset = member.tools.clone();
        agent
    }

    pub fn engage(
        session: Arc<Session>,
        id: AgentId,
        role: Role,
        site: Arc<Site>,
        jobs: Arc<Jobs>,
        cancel: CancellationToken,
    ) -> Self {
        session.engage(&id, &cancel, &jobs);
        Self {
            files: files(&session, &site, &id),
            session,
            id,
            role,
            site,
            jobs,
            jobs_window: Mutex::default(),
            own_seat: None,
            has_named_model: false,
            is_route_due: true,
            strikes: 0,
            toolset: Toolset::default(),
            tools: Vec::new(),
            tool_tokens: 0,
            cancel,
            repeats: Repeats::default(),
            verifier: Verifier::default(),
            starts_afresh: false,
            mandate: None,
            quest: None,
            rounds: Rounds::default(),
        }
    }

    pub fn take_up_tools(&mut self) {
        self.tools = self.session.tools_of(&self.id, self.role, &self.toolset);
        self.tool_tokens = budget::of_tools(&self.tools);
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    /// For an agent that only reads, always `plan`.
    pub fn mode(&self) -> Mode {
        if self.role.only_reads() {
            Mode::Plan
        } else {
            self.session.policy(|policy| policy.mode())
        }
    }

    /// Plan mode holds a sub-agent's work until the user leaves it.
    pub async fn wait_for_working_mode(&self) -> Result<(), Halt> {
        while self.role != Role::Main && !self.role.only_reads() && self.mode() == Mode::Plan {
            self.set_activity(Activity::Waiting("held by plan mode".into()));
            self.unless_interrupted(self.session.stir.notified()).await?;
        }
        self.check_interrupt()
    }

    pub fn files_now(&self) -> Files {
        files(&self.session, &self.site, &self.id)
    }

    /// Going on would make the folder anew, or work in another of its name.
    pub fn check_workspace(&self) -> Result<(), Problem> {
        let workspace = &self.session.site.workspace;
        if !workspace.is_gone() {
            return Ok(());
        }
        Err(Problem::state(
            format!("the workspace {} was renamed or deleted", workspace.root().display()),
            "Move it back and resume this session, or start Reins where the folder is now.",
        ))
    }

    pub fn check_interrupt(&self) -> Result<(), Halt> {
        if self.cancel.is_cancelled() { Err(Halt::Interrupted) } else { Ok(()) }
    }

    /// Drops `work` at an interrupt, so it must be safe to drop.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.cancel.run_until_cancelled(work).await.ok_or(Halt::Interrupted)
    }

    pub fn record(&self, record: Record) -> Result<(), Problem> {
        self.session.record(&self.id, record)
    }

    pub fn brief(&self, topic: Topic, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Briefing { topic, text: text.into() })
    }

    pub fn notify(&self, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Notice { text: text.into() })
    }

    pub fn show(&self, delta: Delta) {
        self.session.hub().broadcast(&Event::Live { agent: self.id.clone(), delta });
    }

    pub fn set_activity(&self, activity: Activity) {
        self.session.hub().set_activity(&self.id, activity);
    }

    pub fn state<T>(&self, read: impl FnOnce(&AgentState) -> T) -> T {
        self.session.agent_state(&self.id, read)
    }
}

fn files(session: &Session, site: &Site, agent: &AgentId) -> Files {
    Files {
        workspace: site.workspace.clone(),
        store: session.store.clone(),
        recorder: site.is_users().then(|| session.recorder.clone()),
        masks: session.masks().clone(),
        seen: session.agent_state(agent, |state| state.seen.clone()),
    }
}

pub fn cannot_start(command: &str, error: &std::io::Error) -> Problem {
    let message = format!("cannot start `{}`: {error}", text::fit(command, 80));
    Problem::new(Layer::Command, message, "Check that the workspace still exists.")
}
