//! Reins, a terminal workbench for coding agents.

mod config;
mod diff;
mod engine;
mod journal;
mod plan;
mod policy;
mod protocol;
mod provider;
mod sandbox;
mod signals;
mod syntax;
mod text;
mod tools;
mod workspace;
