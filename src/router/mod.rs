//! Chooses a model for a task, and says how long and how much the work will take.
//!
//! All of it is pure: the same models, history and need give the same choice. The only thing that
//! comes from a model is its rating of the task, which is weighed by how such ratings have turned out.

mod belief;
mod choice;
mod coverage;
mod estimate;
mod experience;
mod ladder;

#[cfg(test)]
mod tests;

pub use choice::{Choice, cheapest, choose};
pub use coverage::chance_to_catch;
pub use estimate::estimate;
pub use experience::Experience;

use crate::config::Prices;
use crate::plan::{Dial, Difficulty};

/// One model of the user's list.
#[derive(Debug, Clone, Default)]
pub struct Candidate {
    pub name: String,
    pub prices: Option<Prices>,
    pub is_flat_rate: bool,
    /// Those to choose from, lowest first.
    pub efforts: Vec<String>,
    pub window: Option<u64>,
    /// It is down, or out of quota.
    pub is_out: bool,
}

/// A task that needs a model.
#[derive(Debug, Clone, Default)]
pub struct Need {
    pub difficulty: Option<Difficulty>,
    pub dial: Dial,
    /// The chance that its checks catch wrong work.
    pub catch: f64,
    /// The models that have failed at it.
    pub failed: Vec<String>,
    /// Its share of what is left of the budget, in US dollars.
    pub allowance: Option<f64>,
    /// The tokens of the conversation so far.
    pub context: u64,
    /// The model that has those in its cache.
    pub warm: Option<String>,
}

/// What came of one past task.
#[derive(Debug, Clone, Default)]
pub struct Lesson {
    pub difficulty: Option<Difficulty>,
    pub catch: f64,
    pub tries: Vec<Try>,
}

/// One model's work on it.
#[derive(Debug, Clone, Default)]
pub struct Try {
    pub model: String,
    pub effort: Option<String>,
    /// `None` if no check has judged it.
    pub passed: Option<bool>,
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
}
