//! The workbench: a full-screen front end. It knows the engine only through a link.
//!
//! `app` holds its state, `controls` turns input into changes of that, and `draw` makes a frame of
//! it. `workbench` is the loop around them, and does all the waiting.

mod actions;
mod app;
mod controls;
mod draw;
mod input;
mod keymap;
mod print;
mod selection;
mod setup;
mod system;
mod text;
mod theme;
mod transcript;
mod views;
mod workbench;

use std::collections::BTreeMap;

pub use actions::key_reference;
pub use input::history::History;
pub use print::Printer;
pub use setup::set_up;
pub use theme::Themes;
pub use workbench::run;

use crate::config::{Environment, Keys};
use crate::protocol::Opening;

pub struct Options {
    pub start: Start,
    pub opening: Opening,
    pub themes: Themes,
    pub keys: BTreeMap<String, Keys>,
    pub vim: bool,
    /// The machine that the engine is on, if it is another. A lost connection is then made anew.
    pub host: Option<String>,
    pub can_detach: bool,
    pub warning: Option<String>,
    pub history: History,
    pub environment: Environment,
}

pub enum Start {
    Blank,
    /// In the composer, not yet sent.
    Draft(String),
    /// With the list of earlier sessions open.
    Sessions,
    Remark(String),
}

pub struct Ended {
    pub code: u8,
    /// The one that was open.
    pub session: String,
    /// Something has happened in it.
    pub has_begun: bool,
    pub goes_on: bool,
}

#[cfg(test)]
mod tests;
