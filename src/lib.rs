//! Reins, a terminal workbench for coding agents.
//!
//! The program is the product: its commands, flags and events are the stable interface, and this
//! library exposes nothing but its entry point. `docs/architecture.md` maps the modules.

#![cfg_attr(fuzzing, allow(unused, reason = "the fuzzer builds without `main`"))]

mod acp;
mod cli;
mod clock;
mod config;
mod diagram;
mod diff;
mod engine;
mod extensions;
mod forge;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod headless;
mod journal;
mod manual;
mod picture;
mod plan;
mod policy;
mod protocol;
mod provider;
mod router;
mod runner;
mod sandbox;
mod signals;
mod stats;
mod syntax;
mod test_report;
mod text;
mod token;
mod tools;
mod transcript;
mod tui;
mod view_model;
mod web;
mod workspace;

#[cfg(not(fuzzing))]
pub use cli::main;
