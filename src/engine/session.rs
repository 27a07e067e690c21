//! What the agents of one session share. Every change to it goes through [`Session::record`].

use std::collections::HashMap;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::hub::{Hub, WatcherId};
use super::queries::Caches;
use super::state::{AgentState, State};
use super::tracker::Tracker;
use super::{Setup, blocking};
use crate::journal::Journal;
use crate::policy::Policy;
use crate::protocol::{Activity, AgentId, Event, Mode, Problem, Record, SessionInfo, ToolSpec};
use crate::sandbox::Shell;
use crate::tools::{self, Files, Jobs};
use crate::workspace::{Store, Workspace};

pub struct Session {
    pub setup: Setup,
    pub workspace: Workspace,
    pub store: Store,
    pub shell: Shell,
    pub tools: Vec<ToolSpec>,
    pub jobs: Jobs,
    pub tracker: Tracker,
    pub caches: Caches,
    /// Never held across an `await`.
    shared: Mutex<Shared>,
}

struct Shared {
    journal: Journal,
    state: State,
    policy: Policy,
    hub: Hub,
    busy: HashMap<AgentId, CancellationToken>,
}

impl Session {
    pub fn open(setup: Setup) -> Result<Self, Problem> {
        let (journal, entries) = match &setup.resume {
            Some(id) => Journal::open(&setup.home, id)?,
            None => (Journal::create(&setup.home, &setup.workspace)?, Vec::new()),
        };
        let (mut state, mut hub) = (State::default(), Hub::default());
        for entry in entries {
            state.apply(&entry);
            hub.publish(entry);
        }
        // A person expects the mode that they left; a script expects what its flags say.
        let mode = setup.mode.or(state.mode.filter(|_| setup.attended)).unwrap_or_default();
        let switched = mode != state.mode.unwrap_or_default();
        let commands = setup.required_checks.clone();
        let redefined = !commands.is_empty() && commands != state.required_checks;
        let policy = Policy::new(mode, setup.unconfined, setup.attended);
        let workspace = Workspace::new(setup.workspace.clone(), &setup.home);
        let store = Store::new(&setup.home);
        let session = Self {
            shell: Shell {
                folder: setup.workspace.clone(),
                output_folder: journal.output_folder(),
                withheld: setup.key_variables.clone(),
            },
            tools: tools::specs(),
            jobs: Jobs::default(),
            tracker: Tracker::new(workspace.clone(), store.clone()),
            caches: Caches::default(),
            shared: Mutex::new(Shared { journal, state, policy, hub, busy: HashMap::new() }),
            setup,
            workspace,
            store,
        };
        if switched {
            session.set_mode(mode)?;
        }
        if redefined {
            session.record(&AgentId::main(), Record::RequiredChecks { commands })?;
        }
        Ok(session)
    }

    /// Writes the entry, then folds it, then shows it: in that order, and all or nothing.
    pub fn record(&self, agent: &AgentId, record: Record) -> Result<(), Problem> {
        let mut shared = self.shared.lock();
        let entry = shared.journal.append(agent, record)?;
        shared.state.apply(&entry);
        shared.hub.publish(entry);
        Ok(())
    }

    /// Waits until what was recorded would survive a power cut.
    pub async fn flush(&self) -> Result<(), Problem> {
        let flusher = self.shared.lock().journal.flusher();
        blocking(flusher).await
    }

    pub fn watch(&self) -> (WatcherId, UnboundedReceiver<Event>) {
        let mut shared = self.shared.lock();
        let info = SessionInfo {
            id: shared.journal.id().to_owned(),
            workspace: self.setup.workspace.clone(),
            branch: self.workspace.branch(),
            model: self.setup.provider.model_name().to_owned(),
            context: self.setup.provider.context_window(),
            mode: shared.policy.mode(),
            unconfined: self.setup.unconfined,
            warnings: self.setup.warnings.clone(),
        };
        shared.hub.join(info)
    }

    pub fn hub(&self) -> MappedMutexGuard<'_, Hub> {
        MutexGuard::map(self.shared.lock(), |shared| &mut shared.hub)
    }

    pub fn policy<T>(&self, with: impl FnOnce(&mut Policy) -> T) -> T {
        with(&mut self.shared.lock().policy)
    }

    pub fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.shared.lock().state)
    }

    pub fn agent_state<T>(&self, agent: &AgentId, read: impl FnOnce(&AgentState) -> T) -> T {
        read(self.shared.lock().state.agents.entry(agent.clone()).or_default())
    }

    pub fn files(&self, agent: &AgentId) -> Files {
        let seen = self.agent_state(agent, |state| state.seen.clone());
        Files { workspace: self.workspace.clone(), store: self.store.clone(), seen }
    }

    pub fn set_mode(&self, mode: Mode) -> Result<(), Problem> {
        self.record(&AgentId::main(), Record::Mode { mode })?;
        self.policy(|policy| policy.set_mode(mode));
        Ok(())
    }

    /// Agents that were at work when the last process ended.
    pub fn unfinished_agents(&self) -> Vec<AgentId> {
        self.state(|state| {
            let unfinished = state.agents.iter().filter(|(_, a)| a.in_turn || !a.queue.is_empty());
            unfinished.map(|(id, _)| id.clone()).collect()
        })
    }

    pub fn is_busy(&self, agent: &AgentId) -> bool {
        self.shared.lock().busy.contains_key(agent)
    }

    /// Marks the agent as busy. The token is how it hears of an interrupt.
    pub fn engage(&self, agent: &AgentId) -> CancellationToken {
        let token = CancellationToken::new();
        self.shared.lock().busy.insert(agent.clone(), token.clone());
        token
    }

    pub fn release(&self, agent: &AgentId) {
        let mut shared = self.shared.lock();
        shared.busy.remove(agent);
        shared.hub.set_activity(agent, Activity::Idle);
    }

    pub fn interrupt(&self, agent: &AgentId) {
        self.shared.lock().busy.get(agent).inspect(|token| token.cancel());
    }

    pub fn interrupt_all(&self) {
        self.shared.lock().busy.values().for_each(CancellationToken::cancel);
    }
}
