//! Reins on another machine. A *node* holds worktrees, and carries out the [operations](super::folder)
//! that the user's machine sends. It has no model, key, policy or journal.
//!
//! `client.rs` is the side of the user's machine, and `server.rs` that of the node.

mod client;
mod messages;
mod premises;
mod probe;
mod project;
mod server;
mod uplink;

pub(super) use client::{RemoteFolder, RemoteNode};
pub(super) use messages::NodeSettings;
pub use probe::{Probed, probe};
pub use server::main;
