//! The statistics of one agent's work, from its prompt to its verdict.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cause;
use crate::plan::Difficulty;
use crate::protocol::{Reply, Status, Usage};
use crate::router::{ModelAttempt, TaskOutcome};

/// Times are in seconds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobStats {
    pub began: Timestamp,
    pub status: Option<Status>,
    /// True for a plan's task, or a prompt that was worked on without tasks.
    pub is_task: bool,
    /// True for one of several attempts at a task. It counts as a task only for its own model.
    pub is_attempt: bool,
    /// True if a single agent did the work, so that the router can learn from it.
    #[serde(rename = "teaches")]
    pub is_learnable: bool,
    pub difficulty: Option<Difficulty>,
    #[serde(rename = "catch")]
    pub detection_rate: f64,
    #[serde(rename = "stints")]
    pub runs: Vec<ModelRun>,
    /// The runs that only wrote a summary.
    pub summaries: Vec<ModelRun>,
    pub cause: Option<Cause>,
    /// True if the job was accepted, and then the user undid it or a hidden check failed.
    pub proved_wrong: bool,
    pub attended: f64,
    pub waited: f64,
    pub questions: u32,
    /// How long the user took over each answer.
    pub decisions: Vec<f64>,
    pub blocked: u32,
    /// The time saved by running subagents in parallel.
    pub saved: f64,
    /// The time from the end of the plan's last task to the verdict.
    #[serde(rename = "closing")]
    pub final_check_seconds: Option<f64>,
    /// Whether the time, and the cost, fell within the plan's estimated range.
    #[serde(rename = "held")]
    pub within_estimate: (Option<bool>, Option<bool>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ModelRun {
    pub model: String,
    pub effort: Option<String>,
    pub usage: Usage,
    /// The cost in US dollars of the replies with a known price.
    pub cost: f64,
    pub has_unknown_price: bool,
    #[serde(default)]
    pub costs_owed: i32,
    /// Set only if the run was a complete attempt at the task, not planning or a part of one.
    pub seconds: Option<f64>,
    pub passed: Option<bool>,
    /// How often the model stopped and was checked, and how often its work was then at fault.
    pub claims: u32,
    pub false_claims: u32,
    pub was_escalated: bool,
}

impl ModelRun {
    pub fn add(&mut self, reply: &Reply) {
        self.usage.add(reply.usage.unwrap_or_default());
        self.cost += reply.cost.unwrap_or(0.0);
        self.has_unknown_price |= reply.has_unknown_price();
        self.costs_owed += reply.costs_owed();
    }

    pub fn is_cost_known(&self) -> bool {
        !self.has_unknown_price && self.costs_owed <= 0
    }
}

impl JobStats {
    /// The model that ran last.
    pub fn model(&self) -> Option<&str> {
        self.runs.last().map(|run| &*run.model)
    }

    pub fn outcome(&self) -> Option<TaskOutcome> {
        let attempt = |run: &ModelRun| ModelAttempt {
            model: run.model.clone(),
            effort: run.effort.clone(),
            passed: run.passed,
            cost: run.seconds.filter(|_| run.is_cost_known()).map(|_| run.cost),
            seconds: run.seconds,
        };
        let (difficulty, detection_rate) = (self.difficulty, self.detection_rate);
        self.is_learnable.then(|| TaskOutcome {
            difficulty,
            detection_rate,
            attempts: self.runs.iter().map(attempt).collect(),
        })
    }
}
