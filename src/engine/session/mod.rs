//! What the agents of one session share. Every change to it goes through [`Session::record`].

mod open;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::alerts::Alerts;
use super::hub::{Hub, WatcherId};
use super::mentions::Uploads;
use super::models::Seat;
use super::presence::Presence;
use super::queries::Caches;
use super::routing::Routing;
use super::site::Site;
use super::spending::Spending;
use super::state::{AgentState, State};
use super::{Setup, blocking, guidance};
use crate::extensions::Library;
use crate::extensions::mcp::Servers;
use crate::journal::Journal;
use crate::policy::{Masks, Policy};
use crate::protocol::{
    Activity, AgentId, Enforcement, EntryId, Event, Mode, Problem, Record, Rewind, Role,
    SessionInfo, ToolSpec, Toolset,
};
use crate::sandbox::{Network, Reach, Remedy, Shell};
use crate::tools::{self, Jobs};
use crate::workspace::{Recorder, Store, Worktrees};

/// Of the skills, commands and agents that cannot be read, so many are named.
const MOST_LEFT_OUT: usize = 5;

pub struct Session {
    pub setup: Setup,
    /// The user's own folder.
    pub site: Arc<Site>,
    pub store: Store,
    /// Of what agents write in the user's folder.
    pub recorder: Arc<Recorder>,
    pub worktrees: Mutex<Worktrees>,
    /// The other sessions in that folder, of which the user has heard.
    pub neighbours: Mutex<HashSet<String>>,
    /// Keeps the store from being pruned.
    reservation: OnceLock<Option<File>>,
    enforcement: Enforcement,
    output_folder: PathBuf,
    /// What the user has refused to grant.
    pub declined: Mutex<Vec<Remedy>>,
    pub seat: Mutex<Seat>,
    /// Until when each provider is to be left alone.
    pub rate_limits: Mutex<HashMap<String, Timestamp>>,
    pub routing: Routing,
    pub spending: Spending,
    pub presence: Mutex<Presence>,
    pub alerts: Alerts,
    pub uploads: Uploads,
    pub servers: Servers,
    /// The hosts that may be reached, also where there is no sandbox.
    pub network: Arc<Network>,
    /// The main agent's, which outlast its turns.
    pub jobs: Arc<Jobs>,
    /// Held while a task's work is merged into the user's folder.
    pub landing: tokio::sync::Mutex<()>,
    /// The mode has changed, or the user has put a task back in line.
    pub stir: Notify,
    /// They did that while the main agent was busy, so its next work is the plan.
    pub is_retry_due: AtomicBool,
    pub caches: Caches,
    /// Never held across an `await`.
    shared: Mutex<Shared>,
}

struct Shared {
    journal: Journal,
    state: State,
    policy: Policy,
    hub: Hub,
    busy: HashMap<AgentId, (CancellationToken, Arc<Jobs>)>,
}

impl Session {
    pub fn pin(&self, text: &str) -> Result<(), Problem> {
        let is_known = self.state(|state| state.pins.iter().any(|pin| pin == text));
        if is_known {
            Ok(())
        } else {
            self.record(&AgentId::main(), Record::Pin { text: text.to_owned() })
        }
    }

    /// Writes the entry, then folds it, then shows it: in that order, and all or nothing.
    /// Whatever reaches the model comes through here, so this is where secrets are masked.
    pub fn record(&self, agent: &AgentId, record: Record) -> Result<(), Problem> {
        let record = self.masked(record)?;
        let mut shared = self.shared.lock();
        let parent = shared.journal.head(agent);
        let entry = shared.journal.append(agent, parent, record)?;
        shared.state.apply(&entry);
        shared.hub.publish(entry);
        Ok(())
    }

    /// The one entry whose parent need not be the last. The state is then folded anew.
    pub fn record_rewind(&self, parent: Option<EntryId>, rewind: Rewind) -> Result<(), Problem> {
        let (moves, record) =
            (rewind.moves_conversation(), self.masked(Record::Rewind(rewind.into()))?);
        let mut shared = self.shared.lock();
        let entry = shared.journal.append(&AgentId::main(), parent, record)?;
        shared.hub.publish(entry);
        shared.state = State::of(shared.hub.history());
        if moves {
            shared.hub.retell();
        }
        Ok(())
    }

    /// Before anything is put into the store, or taken from it. Blocks the first time.
    pub fn reserve_store(&self) {
        self.reservation.get_or_init(|| self.store.reserve(&self.setup.home).ok());
    }

    pub fn masks(&self) -> &Masks {
        &self.setup.boundary.secrecy.masks
    }

    fn masked(&self, record: Record) -> Result<Record, Problem> {
        self.masks().apply(record).ok_or_else(|| {
            Problem::config(
                "a secret's value is a word that the journal needs",
                "Give it a longer, random one.",
            )
        })
    }

    /// The main agent's last entry.
    pub fn head(&self) -> Option<EntryId> {
        self.shared.lock().journal.head(&AgentId::main())
    }

    /// Waits until what was recorded would survive a power cut.
    pub async fn flush(&self) -> Result<(), Problem> {
        blocking(self.flusher()).await
    }

    /// The same, as a job that blocks.
    pub fn flusher(&self) -> impl FnOnce() -> Result<(), Problem> + use<> {
        self.shared.lock().journal.flusher()
    }

    pub fn watch(&self, library: &Library) -> (WatcherId, UnboundedReceiver<Event>) {
        let (provider, mut shared) = (self.provider(), self.shared.lock());
        let info = SessionInfo {
            id: shared.journal.id().to_owned(),
            workspace: self.setup.workspace.clone(),
            branch: self.site.workspace.branch(),
            model: provider.model_name(),
            context: provider.context_window(),
            dial: self.routing.dial(),
            max_cost: self.setup.max_cost,
            patience: self.patience(),
            mode: shared.policy.mode(),
            sandbox: self.enforcement.clone(),
            warnings: self
                .setup
                .warnings
                .iter()
                .cloned()
                .chain(self.enforcement.warning())
                .chain(library.warnings.iter().take(MOST_LEFT_OUT).cloned())
                .collect(),
            commands: guidance::commands(library),
            is_detached: shared.hub.lifetime.is_detached(),
        };
        shared.hub.join(info)
    }

    /// The user's, which run beside a plan's.
    pub fn own_checks(&self) -> Vec<String> {
        let mut checks = self
            .state(|state| [&state.required_checks[..], state.accepted_check.as_slice()].concat());
        let configured =
            self.setup.configured_checks.iter().filter(|check| !checks.contains(check));
        checks.extend(configured.cloned().collect::<Vec<_>>());
        checks
    }

    /// Its role's, and the servers' that its context began with. They never change within that.
    pub fn tools_of(&self, agent: &AgentId, role: Role, toolset: &Toolset) -> Vec<ToolSpec> {
        let listed = self.agent_state(agent, |state| state.listed_tools.clone());
        let has_servers = !(self.servers.all().is_empty() && listed.is_empty())
            && toolset.only.as_ref().is_none_or(|only| only.iter().any(|name| name.contains("__")));
        let mut specs = tools::specs(role);
        specs.retain(|spec| {
            if tools::GATEWAY.contains(&&*spec.name) {
                has_servers
            } else {
                toolset.has(&spec.name)
            }
        });
        specs.extend(listed);
        specs
    }

    pub fn id(&self) -> String {
        self.shared.lock().journal.id().to_owned()
    }

    pub fn shell(&self, site: &Site, reach: Reach) -> Shell {
        Shell {
            folder: site.workspace.root().to_owned(),
            output_folder: self.output_folder.clone(),
            masks: self.masks().clone(),
            reach,
            rehoming: site.rehoming.clone(),
        }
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

    pub fn set_mode(&self, mode: Mode) -> Result<(), Problem> {
        self.record(&AgentId::main(), Record::Mode { mode })?;
        self.policy(|policy| policy.set_mode(mode));
        if mode != Mode::Auto {
            self.hub().claim_plans();
        }
        self.stir.notify_waiters();
        Ok(())
    }

    /// Agents that were at work when the last process ended.
    pub fn unfinished_agents(&self) -> Vec<AgentId> {
        self.state(|state| {
            let agents = state.agents.iter();
            let unfinished =
                agents.filter(|(id, it)| it.in_turn || id.is_main() && !it.queue.is_empty());
            unfinished.map(|(id, _)| id.clone()).collect()
        })
    }

    pub fn is_busy(&self, agent: &AgentId) -> bool {
        self.shared.lock().busy.contains_key(agent)
    }

    /// Marks the agent as busy. `cancel` is how it hears of an interrupt.
    pub fn engage(&self, agent: &AgentId, cancel: &CancellationToken, jobs: &Arc<Jobs>) {
        self.shared.lock().busy.insert(agent.clone(), (cancel.clone(), jobs.clone()));
    }

    pub fn release(&self, agent: &AgentId) {
        let mut shared = self.shared.lock();
        shared.busy.remove(agent);
        shared.hub.set_activity(agent, Activity::Idle);
    }

    pub fn interrupt(&self, agent: &AgentId) {
        if let Some((token, _)) = self.shared.lock().busy.get(agent) {
            token.cancel();
        }
    }

    pub fn interrupt_all(&self) {
        self.shared.lock().busy.values().for_each(|(token, _)| token.cancel());
    }

    /// Those of every agent.
    pub async fn stop_jobs(&self) {
        let mut all: Vec<_> =
            self.shared.lock().busy.values().map(|(_, jobs)| jobs.clone()).collect();
        all.push(self.jobs.clone());
        futures_util::future::join_all(all.iter().map(|jobs| jobs.stop_all())).await;
    }
}
