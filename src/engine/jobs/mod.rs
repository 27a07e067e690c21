//! The pieces of work that the server starts, each a free function. Start reading at `run.rs`.

mod attempts;
mod briefs;
mod combined;
mod graph;
mod launcher;
pub mod plan;
pub mod prove;
mod pull_request;
mod recheck;
mod remote_task;
mod report;
pub mod rewind;
mod roles;
mod run;
mod scheduler;
mod second_opinion;
mod services;
mod shell;
pub mod side_question;
mod spawn;
mod subagent;
mod task_tree;
pub mod tasks;
mod turn;
pub mod turn_end;
pub mod worktree;

pub use run::{Job, run};
pub use services::Services;
pub use turn::Goal;
