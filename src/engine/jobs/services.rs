//! The services that an agent is put together from. Only a job that starts agents gets all of them.

use std::sync::Arc;

use super::roles;
use crate::engine::agent::{
    Agent, Context, Delegate, McpTools, ModelClient, ModelSelector, ToolRunner, Uploads,
};
use crate::engine::checks::Trials;
use crate::engine::halt::Interrupt;
use crate::engine::services::{
    Approver, Executor, Log, ModelPool, Neighbours, Nodes, Permissions, Prompts, Running, Tracker,
    UserDir, Workdir, Worktrees,
};
use crate::engine::setup::Setup;
use crate::extensions::mcp::Servers;
use crate::protocol::{Problem, SubagentSpec};
use crate::sandbox::Network;
use crate::tools::{self, Jobs};

pub struct Services {
    pub setup: Arc<Setup>,
    pub log: Arc<Log>,
    pub prompts: Arc<Prompts>,
    pub permissions: Arc<Permissions>,
    pub models: Arc<ModelPool>,
    pub user_dir: Arc<UserDir>,
    pub worktrees: Arc<Worktrees>,
    pub nodes: Arc<Nodes>,
    pub trials: Arc<Trials>,
    pub running: Arc<Running>,
    pub neighbours: Arc<Neighbours>,
    pub mcp: Arc<Servers>,
    /// The hosts that `fetch` may reach, also where there is no sandbox.
    pub network: Arc<Network>,
    pub uploads: Uploads,
}

impl Services {
    /// The handles of the agent that `spec` describes. The default spec is the main agent's.
    pub fn executor(
        &self,
        spec: &SubagentSpec,
        dir: Arc<Workdir>,
        interrupt: Interrupt,
        jobs: Arc<Jobs>,
    ) -> Executor {
        let (log, is_read_only) =
            (self.log.of(spec.agent.clone()), roles::of(spec.role).is_read_only());
        let approver =
            Approver::new(self.permissions.clone(), log.clone(), interrupt, is_read_only);
        Executor::new(approver, Tracker::new(log, dir, self.user_dir.clone()), jobs)
    }

    /// Fails if `spec` names a model that cannot be used.
    pub fn agent(
        &self,
        spec: &SubagentSpec,
        exec: &Executor,
        delegate: Option<Box<dyn Delegate>>,
    ) -> Result<Agent, Problem> {
        let named =
            spec.model.as_deref().map(|name| self.setup.registry.open(Some(name))).transpose()?;
        let (approver, workload) = (exec.approver().clone(), roles::of(spec.role).workload);
        let selector = ModelSelector::new(
            self.models.clone(),
            exec.log().clone(),
            named.map(Arc::new),
            move || workload(&approver),
        );
        let model = ModelClient::new(selector, self.prompts.clone(), exec.interrupt().clone());
        let context = Context::new(
            exec.approver().clone(),
            exec.tracker().clone(),
            self.uploads.clone(),
            self.mcp.clone(),
        );
        let mcp = McpTools::new(exec.clone(), self.mcp.clone(), spec.tools.clone());
        let tools = ToolRunner::new(
            exec.clone(),
            tools::specs(spec.role),
            mcp,
            self.network.clone(),
            delegate,
        );
        Ok(Agent::new(exec.clone(), model, context, tools))
    }
}
