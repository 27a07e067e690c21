//! Takes commands from any number of clients, starts jobs, and decides when the engine ends.

mod changes;
mod clients;
mod dispatch;
mod engine;
mod main_agent;
mod open;
mod prover;
mod queries;
mod timeline;
mod trust;

pub use engine::Engine;
