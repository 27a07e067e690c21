//! The journal and its folds. Every change to a session's state is an entry that passes through here.

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::bus::EventBus;
use crate::engine::blocking::blocking;
use crate::engine::state::{AgentState, RestorePoints, State, TaskStatus};
use crate::journal::Journal;
use crate::plan::TaskState;
use crate::policy::Masks;
use crate::protocol::{
    Activity, AgentId, CallOutcome, CallResult, Delta, Entry, EntryId, Event, Placement, Problem,
    Record, Rewind, SubagentSpec, Topic,
};

const NOT_RUN: &str = "This call did not run.";
const UNKNOWN: &str = "This call was cut off while it was running, so its outcome is unknown. It \
                       was not run again. Look at its effects before you repeat it.";

pub struct Log {
    session_id: String,
    masks: Masks,
    bus: Arc<EventBus>,
    /// One lock for both, so that the state is always the fold of the journal.
    folded: Mutex<(Journal, State)>,
}

impl Log {
    pub fn new(journal: Journal, entries: Vec<Entry>, masks: Masks) -> Self {
        let (session_id, state) = (journal.id().to_owned(), State::of(&entries));
        let bus = Arc::new(EventBus::new(entries));
        Self { session_id, masks, bus, folded: Mutex::new((journal, state)) }
    }

    pub fn of(self: &Arc<Self>, agent: AgentId) -> AgentLog {
        AgentLog { log: self.clone(), agent }
    }

    pub fn main(self: &Arc<Self>) -> AgentLog {
        self.of(AgentId::main())
    }

    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Whether the session is on disk.
    pub fn has_begun(&self) -> bool {
        self.folded.lock().0.has_begun()
    }

    pub fn masks(&self) -> &Masks {
        &self.masks
    }

    pub fn bus(&self) -> &Arc<EventBus> {
        &self.bus
    }

    /// Writes the entry, then folds it, then shows it: in that order, and all or nothing.
    /// All that a model sees comes through here, so this is where secrets are masked.
    pub fn record(&self, agent: &AgentId, record: Record) -> Result<(), Problem> {
        let record = self.masked(record)?;
        let (journal, state) = &mut *self.folded.lock();
        let entry = journal.append(agent, journal.head(agent), record)?;
        state.apply(&entry);
        self.bus.publish(entry);
        Ok(())
    }

    /// A rewind is the one entry whose parent need not be the last, so the state is folded again.
    pub fn record_rewind(&self, parent: Option<EntryId>, rewind: Rewind) -> Result<(), Problem> {
        let record = self.masked(Record::Rewind(rewind.into()))?;
        let (journal, state) = &mut *self.folded.lock();
        self.bus.publish(journal.append(&AgentId::main(), parent, record)?);
        *state = self.bus.history(State::of);
        Ok(())
    }

    fn masked(&self, record: Record) -> Result<Record, Problem> {
        self.masks.apply(record).ok_or_else(|| {
            Problem::config(
                "a secret's value is a word that the journal needs",
                "Give it a longer, random one.",
            )
        })
    }

    /// Waits until what was recorded would survive a power cut.
    pub async fn flush(&self) -> Result<(), Problem> {
        blocking(self.flusher()).await
    }

    /// [`Self::flush`] as a job that blocks.
    pub fn flusher(&self) -> impl FnOnce() -> Result<(), Problem> + use<> {
        self.folded.lock().0.flusher()
    }

    pub fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.folded.lock().1)
    }

    /// The main agent's last entry.
    pub fn head(&self) -> Option<EntryId> {
        self.folded.lock().0.head(&AgentId::main())
    }

    pub fn time_of(&self, entry: EntryId) -> Option<SystemTime> {
        let at = self.bus.history(|all| Some(all.iter().rfind(|known| known.id == entry)?.at))?;
        SystemTime::UNIX_EPOCH.checked_add(at.as_duration().unsigned_abs())
    }

    pub fn restore_points(&self) -> RestorePoints {
        self.bus.history(RestorePoints::of)
    }

    /// Adds a standing instruction, unless the session has it already.
    pub fn pin(&self, text: String) -> Result<(), Problem> {
        let is_known = self.state(|state| state.pins.contains(&text));
        if is_known { Ok(()) } else { self.record(&AgentId::main(), Record::Pin { text }) }
    }

    pub fn set_task_state(&self, spec: &SubagentSpec, state: TaskState) -> Result<(), Problem> {
        self.record(&spec.agent, Record::task(spec.task.id.clone(), state))
    }

    /// Journals that the task waits for a node or, if `placement` has a host, runs there.
    pub fn place_task(&self, spec: &SubagentSpec, placement: Placement) -> Result<(), Problem> {
        let state = if placement.host.is_some() { TaskState::Running } else { TaskState::Queued };
        let (task, placement) = (spec.task.id.clone(), Some(placement.into()));
        self.record(&spec.agent, Record::Task { task, state, report: None, placement })
    }

    /// The sub-agents among `specs` whose task is in `wanted` state.
    pub fn in_state<'a>(
        &self,
        specs: &'a [SubagentSpec],
        wanted: TaskState,
    ) -> Vec<&'a SubagentSpec> {
        self.state(|state| {
            specs.iter().filter(|it| state.tasks.state(&it.agent) == wanted).collect()
        })
    }

    /// Moves each of `specs` whose task is in state `from` to state `to`.
    pub fn move_tasks(
        &self,
        specs: &[SubagentSpec],
        from: TaskState,
        to: TaskState,
    ) -> Result<(), Problem> {
        self.in_state(specs, from).into_iter().try_for_each(|spec| self.set_task_state(spec, to))
    }
}

/// The log as one agent uses it.
#[derive(Clone)]
pub struct AgentLog {
    log: Arc<Log>,
    agent: AgentId,
}

impl AgentLog {
    pub fn id(&self) -> &AgentId {
        &self.agent
    }

    /// The log of all agents.
    pub fn session(&self) -> &Arc<Log> {
        &self.log
    }

    pub fn record(&self, record: Record) -> Result<(), Problem> {
        self.log.record(&self.agent, record)
    }

    /// Tells the model something, in Reins' own voice.
    pub fn brief(&self, topic: Topic, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Briefing { topic, text: text.into() })
    }

    /// Tells the user something that the model does not see.
    pub fn notify(&self, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Notice { text: text.into() })
    }

    pub fn stream(&self, delta: Delta) {
        self.log.bus.broadcast(&Event::Live { agent: self.agent.clone(), delta });
    }

    pub fn set_activity(&self, activity: Activity) {
        self.log.bus.set_activity(&self.agent, activity);
    }

    pub fn set_waiting(&self, what_for: impl Into<String>) {
        self.set_activity(Activity::Waiting(what_for.into()));
    }

    pub fn state<T>(&self, read: impl FnOnce(&AgentState) -> T) -> T {
        read(self.log.folded.lock().1.agents.entry(self.agent.clone()).or_default())
    }

    /// How this agent's task stands.
    pub fn task_status(&self) -> TaskStatus {
        self.log.state(|state| state.tasks.status(&self.agent))
    }

    /// Gives a result to each call that an interrupt, a limit or a crash left without one.
    pub fn close_open_calls(&self) -> Result<(), Problem> {
        for call in self.state(|state| state.open_calls.clone()) {
            let result = if call.has_started {
                CallResult::new(CallOutcome::Unknown, "outcome unknown", UNKNOWN)
            } else {
                CallResult::new(CallOutcome::Cancelled, "not run", NOT_RUN)
            };
            self.record(Record::CallResult(CallResult { call: call.id, ..result }))?;
        }
        Ok(())
    }
}
