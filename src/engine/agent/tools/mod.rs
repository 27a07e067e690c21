//! Runs the calls in a model's reply. The tools themselves are in `crate::tools`; this takes each call
//! through hooks, consent and the journal.

mod delegate;
mod effects;
mod loop_detector;
mod mcp;
mod mcp_host;
mod request_files;
mod runner;
mod simple;
mod typing;
mod web_search;

pub use delegate::{Delegate, PlanOutcome};
pub use effects::SideEffects;
pub use loop_detector::{STOP_AT, WARN_AT};
pub use mcp::McpTools;
pub use mcp_host::McpHost;
pub use runner::{Ending, ToolRunner};
