//! Reins, a terminal workbench for coding agents.
//!
//! The program is the product: its commands, flags and events are the stable interface, and this
//! library exposes nothing but its entry point. `docs/architecture.md` maps the modules.

mod cli;
mod config;
mod diagram;
mod diff;
mod engine;
mod headless;
mod journal;
mod picture;
mod plan;
mod policy;
mod protocol;
mod provider;
mod sandbox;
mod signals;
mod syntax;
mod text;
mod tools;
mod tui;
mod workspace;

pub use cli::main;
