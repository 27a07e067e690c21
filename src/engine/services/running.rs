//! The agents that are at work, and the means to stop them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::bus::EventBus;
use crate::engine::halt::Interrupt;
use crate::protocol::{Activity, AgentId};
use crate::tools::Jobs;

pub struct Running {
    bus: Arc<EventBus>,
    agents: Mutex<HashMap<AgentId, (Interrupt, Arc<Jobs>)>>,
    /// The main agent's background jobs, which outlast its turns.
    main_jobs: Arc<Jobs>,
    retried: Notify,
    queued: Notify,
}

impl Running {
    pub fn new(bus: Arc<EventBus>, main_jobs: Jobs) -> Self {
        let (agents, retried, queued) = Default::default();
        Self { bus, agents, main_jobs: main_jobs.into(), retried, queued }
    }

    /// Marks the agent as busy, and returns its background jobs.
    pub fn start(&self, agent: &AgentId, interrupt: &Interrupt) -> Arc<Jobs> {
        let jobs = if agent.is_main() { self.main_jobs.clone() } else { Arc::default() };
        self.agents.lock().insert(agent.clone(), (interrupt.clone(), jobs.clone()));
        jobs
    }

    pub fn finish(&self, agent: &AgentId) {
        self.agents.lock().remove(agent);
        self.bus.set_activity(agent, Activity::Idle);
    }

    pub fn is_busy(&self, agent: &AgentId) -> bool {
        self.agents.lock().contains_key(agent)
    }

    pub fn interrupt(&self, agent: &AgentId) {
        if let Some((interrupt, _)) = self.agents.lock().get(agent) {
            interrupt.trigger();
        }
    }

    pub fn interrupt_all(&self) {
        self.agents.lock().values().for_each(|(interrupt, _)| interrupt.trigger());
    }

    pub fn main_jobs(&self) -> &Arc<Jobs> {
        &self.main_jobs
    }

    /// The background jobs of the main agent, and of each sub-agent that is at work.
    pub fn jobs(&self) -> Vec<(AgentId, Arc<Jobs>)> {
        let agents = self.agents.lock();
        let others = agents.iter().filter(|(agent, _)| !agent.is_main());
        let mut all: Vec<_> =
            others.map(|(agent, (_, jobs))| (agent.clone(), jobs.clone())).collect();
        all.sort_by_key(|(agent, _)| agent.to_string());
        all.push((AgentId::main(), self.main_jobs.clone()));
        all
    }

    /// How many of the main agent's background jobs run.
    pub async fn count_jobs(&self) -> usize {
        self.main_jobs
            .list(&AgentId::main())
            .await
            .iter()
            .filter(|job| job.ending.is_none())
            .count()
    }

    /// Stops the background jobs of every agent.
    pub async fn stop_jobs(&self) {
        futures_util::future::join_all(self.jobs().iter().map(|(_, jobs)| jobs.stop_all())).await;
    }

    /// Wakes a running scheduler when the user has queued a task again.
    pub fn retried(&self) -> &Notify {
        &self.retried
    }

    /// Wakes a job that only waits, when the user has sent a message.
    pub fn queued(&self) -> &Notify {
        &self.queued
    }
}
