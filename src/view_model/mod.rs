//! What the workbench and the page both know of a session, and how both read what the user types.
//! Nothing here draws, or does any I/O.

mod comments;
mod plan;
mod session;
pub mod slash;
pub mod status;
mod subagents;

pub use comments::Comments;
pub use plan::PlanState;
pub use session::Session;
pub use subagents::{Subagent, Subagents};
