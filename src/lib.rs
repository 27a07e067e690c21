//! Reins, a terminal workbench for coding agents.

mod config;
mod plan;
mod policy;
mod protocol;
mod syntax;
mod text;
