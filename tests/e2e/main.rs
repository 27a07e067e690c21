//! Tests of the real binary, against a scripted model on loopback. One program, to link once.

mod support;

mod agents;
mod approvals;
mod away;
mod boundary;
mod checks;
mod commands;
mod composer;
mod configuration;
mod context;
mod diffs;
mod doctor;
mod edits;
mod eval;
mod first_run;
mod images;
mod layering;
mod models;
mod patches;
mod plans;
mod provider;
mod reading;
mod real_model;
mod routing;
mod screen;
mod screenshots;
mod sessions;
mod stats;
mod timeline;
mod turns;
mod whole_path;
mod wires;
