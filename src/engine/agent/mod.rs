//! Our own agent: a [`ModelClient`], a [`Context`] and a [`ToolRunner`], joined by one loop.
//!
//! An agent knows no role. Whoever builds one gives it its tools and its folder, and judges its work.

mod context;
mod main_loop;
mod model;
pub mod prompt_hooks;
mod tools;
mod unfinished;

pub use context::{Context, Uploads, compaction, library};
pub use main_loop::{Agent, Stop, Submission};
pub use model::{ModelClient, ModelSelector, Purpose, Query, Workload};
pub use tools::{Delegate, McpHost, McpTools, PlanOutcome, STOP_AT, SideEffects, ToolRunner};
