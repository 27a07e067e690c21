//! A session's settings. The engine reads no configuration itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::{Config, Home};
use crate::manual::Manual;
use crate::plan::{Dial, Plan};
use crate::policy::Rules;
use crate::protocol::{BestOfN, Effort, Measure, Mode};
use crate::provider::{Provider, ProviderRegistry};
use crate::runner::Runners;
use crate::sandbox;
use crate::workspace::Workspace;

pub struct Setup {
    pub home: Home,
    /// The canonical path of the user's folder.
    pub workspace: PathBuf,
    /// `Some` if the workspace is a session's own worktree.
    pub origin: Option<Origin>,
    pub name: Option<String>,
    /// The model to start with. A resumed session keeps its own model, unless `model_named`.
    pub provider: Arc<Provider>,
    pub model_named: bool,
    /// The models that the router chooses from, weakest first. With none, the model is fixed.
    pub listed: Vec<Arc<Provider>>,
    /// Overrides both the session's dial and the configured one.
    pub dial: Option<Dial>,
    /// Overrides the session's effort.
    pub effort: Option<Effort>,
    pub registry: ProviderRegistry,
    /// The id of the session to resume.
    pub resume: Option<String>,
    pub mode: Option<Mode>,
    pub boundary: sandbox::SandboxSettings,
    pub runners: Runners,
    pub rules: Rules,
    pub manual: Manual,
    /// True in the demo, whose commands are our own and so may run unasked without a sandbox.
    pub is_demo: bool,
    /// True if there is a screen on which somebody can answer questions.
    pub attended: bool,
    /// True if the user has said that they will be away.
    pub afk: bool,
    /// The name of the `reins eval` task that this session runs.
    pub evaluation: Option<String>,
    /// Checks that run whenever the agent stops.
    pub required_checks: Vec<String>,
    /// Checks that run if files changed.
    pub configured_checks: Vec<String>,
    /// Globs of the tests and check files that the work may change.
    pub may_change: Vec<String>,
    pub max_turns: u32,
    /// How many sub-agents may work at once.
    pub jobs: usize,
    /// True if a resumed session keeps its mode. A script expects what its flags say instead.
    pub keeps_mode: bool,
    /// True if a plan's run that a crash cut short goes on as the session opens.
    pub resumes_crashed_plan: bool,
    pub max_rounds: u32,
    /// The attempts to make at the first prompt, in place of an ordinary turn.
    pub best_of_n: Option<BestOfN>,
    pub measure: Option<Measure>,
    /// The session's budget, in US dollars.
    pub max_cost: Option<f64>,
    /// How long the main agent may work, all turns together.
    pub max_time: Option<Duration>,
    pub pins: Vec<String>,
    /// The file that each plan is written to when it is proposed.
    pub save_plan: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl Setup {
    pub(super) fn config(&self) -> &Config {
        &self.registry.config
    }

    /// Whether the main agent carries the plan out itself, and starts no sub-agent for it.
    pub(super) fn is_for_main_agent(&self, plan: &Plan) -> bool {
        plan.tasks.len() < 2
            && plan.tasks.iter().all(|task| self.runners.choose(task, None).is_none())
    }
}

/// The user's folder, as a session's worktree is made from it and merged into it.
pub struct Origin {
    pub home: Home,
    pub root: PathBuf,
    /// The settings that a session in the folder itself would have.
    pub boundary: sandbox::SandboxSettings,
    /// The user's patterns for the ignored files that a worktree gets.
    pub wanted: Vec<String>,
    /// The `PATH` on which git is looked for.
    pub path: Option<OsString>,
}

impl Origin {
    pub fn workspace(&self) -> Workspace {
        let workspace =
            Workspace::new(self.root.clone(), &self.home, None, &self.boundary.secret_settings);
        self.boundary.grants.iter().for_each(|grant| workspace.boundary().grant(grant.clone()));
        workspace
    }
}
