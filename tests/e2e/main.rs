//! Tests of the real binary, against a scripted model on loopback. One program, to link once.

// This `#[test]` replaces the built-in one in every module, and registers a test with `harness`.
#[macro_use]
extern crate reins_test_attribute;

mod global_ignore;
mod harness;
mod support;

mod agents;
mod aliases;
mod appearance;
mod approvals;
mod asking;
mod away;
mod boundary;
mod budgets;
mod checks;
mod commands;
mod composer;
mod configuration;
mod context;
mod diffs;
mod doctor;
mod edits;
mod effort;
mod encodings;
mod endings;
mod engine;
mod escapes;
mod eval;
mod extending;
mod first_run;
mod habits;
mod images;
mod init;
mod jobs;
mod keyboard_layouts;
mod known_models;
mod layering;
mod limits;
mod logging;
mod manual;
mod models;
mod outside;
mod patches;
mod plans;
mod prove;
mod provider;
mod pull_requests;
mod reading;
mod real_model;
mod remote;
mod report;
mod requests;
mod routing;
mod runners;
mod screen;
mod screenshots;
mod searching;
mod sessions;
mod side_by_side;
mod situation;
mod soak;
mod stats;
mod subscriptions;
mod support_tests;
mod timeline;
mod todo;
mod transcript;
mod turns;
mod undo;
mod unseen;
mod vendors;
mod verdict;
mod web_search;
mod whole_path;
mod wires;

fn main() -> std::process::ExitCode {
    harness::main()
}
