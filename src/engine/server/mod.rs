//! Takes commands from any number of clients, starts jobs, and decides when the engine ends.

mod branch;
mod changes;
mod clients;
mod comments;
mod dispatch;
mod engine;
mod export;
mod main_agent;
mod manage;
mod open;
mod other_sessions;
mod permissions;
mod prover;
mod queries;
mod requests;
mod timeline;
mod trust;

pub use engine::Engine;
