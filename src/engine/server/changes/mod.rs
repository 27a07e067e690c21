//! Serves the Changes view: shows what changed, follows it live, and keeps, reverts or commits it.

mod commit;
mod counts;
mod decisions;
mod draft;
mod rebase;
mod service;

pub use service::{ChangesRequest, serve};
