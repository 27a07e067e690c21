//! The sub-agents of the current run, and how far each has got.

use jiff::{SignedDuration, Timestamp};

use crate::plan::TaskState;
use crate::protocol::{
    Activity, AgentId, Entry, Event, Record, Role, Status, SubagentSpec, TaskReport, TodoList,
    UsageTotal, short_name,
};
use crate::text;

#[derive(Default)]
pub struct Subagents {
    all: Vec<Subagent>,
    /// How the run ended, once it has.
    verdict: Option<Status>,
    expected_end: Option<Timestamp>,
    /// True if `expected_end` rests on too little past work.
    is_guess: bool,
}

#[derive(Default)]
pub struct Subagent {
    pub spec: SubagentSpec,
    pub state: TaskState,
    /// What came with its latest state.
    pub report: Option<Box<TaskReport>>,
    /// The node that it runs on or last ran on, if that is not this machine.
    pub host: Option<String>,
    pub activity: Activity,
    /// How many of the user's messages wait for the agent's next step.
    pub queued: usize,
    pub model: String,
    pub usage_total: UsageTotal,
    pub todo: TodoList,
    has_brief: bool,
    earlier_runs: SignedDuration,
    running_since: Option<Timestamp>,
}

impl Subagents {
    pub fn all(&self) -> &[Subagent] {
        &self.all
    }

    pub fn get(&self, id: &AgentId) -> Option<&Subagent> {
        self.all.iter().find(|agent| agent.spec.agent == *id)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn running(&self) -> usize {
        self.all.iter().filter(|agent| agent.state.is_active()).count()
    }

    pub fn verdict(&self) -> Option<Status> {
        self.verdict
    }

    /// When the running tasks are likely to be done, and whether that is only a guess.
    pub fn expected_end(&self) -> Option<(Timestamp, bool)> {
        self.expected_end.filter(|_| self.running() > 0).map(|end| (end, self.is_guess))
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Eta(end) => self.expected_end = *end,
            Event::Activity { agent, activity } if let Some(agent) = self.get_mut(agent) => {
                agent.activity = activity.clone()
            }
            _ => {}
        }
    }

    pub(super) fn record(&mut self, entry: &Entry) {
        match &entry.record {
            Record::Subagents { members } => self.add(members),
            Record::PlanAnswered(answer) => {
                self.is_guess = answer.estimate.as_ref().is_none_or(|it| it.is_guess())
            }
            Record::Task { state, .. } if state.is_active() => self.verdict = None,
            // The files are no longer those that were checked.
            Record::ChangeDecided(verdict)
                if !verdict.written.is_empty() && self.verdict == Some(Status::Verified) =>
            {
                self.verdict = Some(Status::Unverified)
            }
            Record::TurnEnd(end) if entry.agent.is_main() => {
                _ = self.verdict.get_or_insert(end.status)
            }
            _ => {}
        }
        if let Some(agent) = self.get_mut(&entry.agent) {
            agent.record(entry);
        }
    }

    /// A new plan's tasks replace all agents. Spawned agents replace all but an unfinished plan's.
    fn add(&mut self, specs: &[SubagentSpec]) {
        let is_task = |agent: &Subagent| agent.spec.role == Role::Task;
        let keeps_plan = self.all.iter().any(|it| is_task(it) && it.state != TaskState::Accepted);
        let role = specs.first().map(|spec| spec.role).unwrap_or_default();
        self.all.retain(|agent| match role {
            Role::Task => false,
            Role::Worker | Role::Explorer | Role::Attempt | Role::Round => {
                keeps_plan && is_task(agent)
            }
            Role::Repair | Role::Reviewer | Role::Main => true,
        });
        self.all.extend(specs.iter().cloned().map(|spec| Subagent { spec, ..Subagent::default() }));
    }

    fn get_mut(&mut self, id: &AgentId) -> Option<&mut Subagent> {
        self.all.iter_mut().find(|agent| agent.spec.agent == *id)
    }
}

impl Subagent {
    /// Whether a message starts the agent again after it has stopped.
    pub fn is_resumable(&self) -> bool {
        match self.spec.role {
            Role::Task => self.state != TaskState::Accepted,
            role => matches!(role, Role::Repair | Role::Worker) && self.state == TaskState::Blocked,
        }
    }

    /// What the agent is doing, or how it has ended.
    pub fn doing(&self) -> String {
        match (&self.activity, self.state) {
            (
                Activity::Waiting(what),
                TaskState::Running | TaskState::Queued | TaskState::Waiting,
            ) => what.clone(),
            (Activity::Retrying { reason, .. }, TaskState::Queued) => {
                format!("trying again: {reason}")
            }
            (activity, TaskState::Running) => activity.words().to_owned(),
            (_, TaskState::Waiting) if !self.spec.task.after.is_empty() => {
                format!("after {}", text::some_of(&self.spec.task.after, 3))
            }
            (_, state) => state.to_string(),
        }
    }

    pub fn run_time(&self, until: Timestamp) -> SignedDuration {
        let this_run = self.running_since.map(|since| until.duration_since(since));
        self.earlier_runs.saturating_add(this_run.unwrap_or_default())
    }

    fn record(&mut self, Entry { record, at, .. }: &Entry) {
        self.todo.apply(record);
        match record {
            Record::Task { state, report, placement, .. } => {
                if state.is_active() {
                    self.host = placement.as_ref().and_then(|it| it.host.clone());
                }
                self.report.clone_from(report);
                self.earlier_runs = self.run_time(*at);
                self.running_since = (*state == TaskState::Running).then_some(*at);
                self.state = *state;
            }
            Record::Reply(reply) => {
                self.usage_total.add(reply);
                if !self.model.ends_with(short_name(&reply.model)) {
                    short_name(&reply.model).clone_into(&mut self.model);
                }
            }
            Record::Summary(reply) => self.usage_total.add(reply),
            Record::Route(route) => self.model = route.models(),
            Record::Queued { .. } => self.queued += 1,
            Record::Restarted => self.has_brief = false,
            Record::Prompt { .. } if !self.has_brief => self.has_brief = true,
            Record::Prompt { .. } | Record::Undelivered { .. } => {
                self.queued = self.queued.saturating_sub(1)
            }
            Record::TurnEnd(end) => self.queued = self.queued.saturating_sub(end.unsent.len()),
            _ => {}
        }
    }
}
