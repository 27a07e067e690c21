//! One agent's run, from its prompt to its verdict, in figures.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cause;
use crate::plan::Difficulty;
use crate::protocol::{Reply, Status, Usage};
use crate::router::{Lesson, Try};

/// Times are in seconds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub began: Timestamp,
    /// `None` while it is under way.
    pub status: Option<Status>,
    /// It is one of a plan's tasks, or a prompt that was worked on without any.
    pub is_task: bool,
    /// One agent did the work, so it says something of that agent's models.
    pub teaches: bool,
    pub difficulty: Option<Difficulty>,
    pub catch: f64,
    pub stints: Vec<Stint>,
    /// Those that only wrote a summary.
    pub summaries: Vec<Stint>,
    pub cause: Option<Cause>,
    /// It passed for done, and then the user took it back or a hidden check failed.
    pub proved_wrong: bool,
    pub attended: f64,
    pub waited: f64,
    pub questions: u32,
    /// How long each answer took.
    pub decisions: Vec<f64>,
    pub blocked: u32,
    /// By its sub-agents working side by side.
    pub saved: f64,
    /// From the end of its plan's last task to its verdict.
    pub closing: Option<f64>,
    /// Whether the time, and the cost, lay in the range that its plan showed.
    pub held: (Option<bool>, Option<bool>),
}

/// One model's part in a job.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Stint {
    pub model: String,
    pub effort: Option<String>,
    pub usage: Usage,
    /// In US dollars, of the replies that have a price.
    pub cost: f64,
    pub has_unknown_price: bool,
    /// Set if it was a whole try at the task, and no planning or fragment.
    pub seconds: Option<f64>,
    pub passed: Option<bool>,
    /// How often it stopped and was checked, and how often a check then failed.
    pub claims: u32,
    pub false_claims: u32,
    pub was_escalated: bool,
}

impl Stint {
    pub fn add(&mut self, reply: &Reply) {
        self.usage.add(reply.usage.unwrap_or_default());
        self.cost += reply.cost.unwrap_or(0.0);
        self.has_unknown_price |= reply.has_unknown_price();
    }
}

impl Job {
    /// The one that had the last word.
    pub fn model(&self) -> Option<&str> {
        self.stints.last().map(|stint| &*stint.model)
    }

    pub fn lesson(&self) -> Option<Lesson> {
        let tried = |stint: &Stint| Try {
            model: stint.model.clone(),
            effort: stint.effort.clone(),
            passed: stint.passed,
            cost: stint.seconds.filter(|_| !stint.has_unknown_price).map(|_| stint.cost),
            seconds: stint.seconds,
        };
        let (difficulty, catch) = (self.difficulty, self.catch);
        self.teaches.then(|| Lesson {
            difficulty,
            catch,
            tries: self.stints.iter().map(tried).collect(),
        })
    }
}
