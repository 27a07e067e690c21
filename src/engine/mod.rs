//! A session: the agent loop, and the code that judges its work.
//!
//! Front ends get a [`Link`](crate::protocol::Link) and nothing else. The modules below are layers,
//! listed from the top, and each imports only from those after it.

// Takes commands from clients, and starts jobs.
mod server;

// A turn, a plan's review, the task graph, best of N, the loop, an undo.
mod jobs;

// The judges of a worker's work: stop hook, lint, checks, scope, review, merge.
mod gates;

// `Worker`, `Gate`, and the one loop that joins them.
mod task;

// Runs checks, and tries by experiment what their result is worth.
mod checks;

// Our own worker: a model, its context and its tools.
mod agent;

// What all agents of a session share: the journal, questions, permissions, models, folders.
mod services;

// Reins on another machine, and the requests that it takes.
pub mod node;

// A folder with its sandbox, and the operations that an agent's work comes down to.
mod folder;

// Functions over stored versions of files.
mod files;

// Pure folds over the journal's entries.
mod state;

mod blocking;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod halt;
mod setup;

pub use server::Engine;
pub use services::{leftovers, session_worktree};
pub use setup::{Origin, Setup};
