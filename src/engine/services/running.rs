//! The agents that are at work, and the means to stop them.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::bus::EventBus;
use super::executor::Executor;
use crate::engine::folder::jobs::{ListJobs, StopJob, StopJobs};
use crate::engine::halt::Interrupt;
use crate::protocol::{Activity, AgentId, JobInfo};
use crate::tools::Jobs;

pub struct Running {
    bus: Arc<EventBus>,
    agents: Mutex<HashMap<AgentId, (Interrupt, Arc<Jobs>)>>,
    /// The main agent's background jobs, which outlast its turns.
    main_jobs: Arc<Jobs>,
    /// The agents that work on a node, and so have their jobs there.
    on_nodes: Mutex<HashMap<AgentId, Executor>>,
    retried: Notify,
    queued: Notify,
}

impl Running {
    pub fn new(bus: Arc<EventBus>, main_jobs: Jobs) -> Self {
        let (agents, on_nodes, retried, queued) = Default::default();
        Self { bus, agents, main_jobs: main_jobs.into(), on_nodes, retried, queued }
    }

    /// Marks the agent as busy, and returns its background jobs.
    pub fn start(&self, agent: &AgentId, interrupt: &Interrupt) -> Arc<Jobs> {
        let jobs = if agent.is_main() { self.main_jobs.clone() } else { Arc::default() };
        self.agents.lock().insert(agent.clone(), (interrupt.clone(), jobs.clone()));
        jobs
    }

    /// Notes that the agent of `exec` now works on a node.
    pub fn note_node(&self, exec: &Executor) {
        self.on_nodes.lock().insert(exec.log().id().clone(), exec.clone());
    }

    pub fn finish(&self, agent: &AgentId) {
        self.on_nodes.lock().remove(agent);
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
    pub async fn list_jobs(&self) -> Vec<JobInfo> {
        let (here, on_nodes) = (self.local_jobs(), self.on_nodes());
        let mut lists = join_all(
            on_nodes.iter().map(async |exec| exec.perform(ListJobs).await.unwrap_or_default()),
        )
        .await;
        lists.extend(join_all(here.iter().map(|(agent, jobs)| jobs.list(agent))).await);
        lists.concat()
    }

    /// Stops a job for the user, and returns a sentence on what came of that.
    pub async fn stop_job(&self, agent: &AgentId, id: usize) -> Result<String, String> {
        let on_node = self.on_nodes.lock().get(agent).cloned();
        match (on_node, self.local_jobs().iter().find(|(owner, _)| owner == agent)) {
            (Some(exec), _) => {
                exec.perform(StopJob(id)).await.map_err(|problem| problem.sentence())?
            }
            (None, Some((_, jobs))) => jobs.stop_for_user(id).await,
            (None, None) => Err(format!("No agent {agent} is at work. /jobs lists the jobs.")),
        }
    }

    fn on_nodes(&self) -> Vec<Executor> {
        self.on_nodes.lock().values().cloned().collect()
    }

    fn local_jobs(&self) -> Vec<(AgentId, Arc<Jobs>)> {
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
        let (here, on_nodes) = (self.local_jobs(), self.on_nodes());
        let here = join_all(here.iter().map(|(_, jobs)| jobs.stop_all()));
        tokio::join!(here, join_all(on_nodes.iter().map(|exec| exec.perform(StopJobs))));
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
