//! The workbench: a full-screen front end, which knows the engine only through a link.
//!
//! `session` holds what the engine's events say, `views` what the user has opened, scrolled and
//! typed, and `focus` what gets the keys. `app` changes them on each event or input, and `draw`
//! makes a frame of them. `workbench` is the main loop, and does all the waiting.

mod actions;
mod app;
mod draw;
mod focus;
mod input;
mod keymap;
mod overlay;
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

pub use actions::{is_built_in, key_reference};
pub use input::history::History;
pub use print::Printer;
pub use setup::{SetUp, set_up};
pub use system::{clipboard_owner, external_editor};
pub use theme::Themes;
pub use workbench::run;

use crate::config::{Environment, Keys};
use crate::protocol::InitialInput;

pub struct Options {
    pub start: Start,
    pub opening: InitialInput,
    pub themes: Themes,
    pub keys: BTreeMap<String, Keys>,
    pub keyboard_layout: Option<String>,
    pub vim: bool,
    /// The engine's machine, if the engine is remote. Only then is a lost connection retried.
    pub host: Option<String>,
    pub can_detach: bool,
    pub warning: Option<String>,
    pub history: History,
    pub environment: Environment,
    pub helper: clipboard_owner::HelperCommand,
}

pub enum Start {
    Blank,
    /// Text for the composer, not yet sent.
    Draft(String),
    /// A prompt that waits until the user has said whether to work in a worktree.
    Held(String),
    /// Opens the view of all sessions.
    Sessions,
    /// A short message for the footer.
    Toast(String),
}

pub struct Ended {
    pub code: u8,
    /// The id of the session that was open.
    pub session: String,
    /// True if the session has a journal, and so can be resumed.
    pub has_begun: bool,
    /// True if the session keeps running without the workbench.
    pub is_still_running: bool,
    /// Where the user finds the comments that they have not sent, if there are any.
    pub kept_comments: Option<&'static str>,
    pub others: Vec<LeftSession>,
}

/// A session that had work or background jobs when the user went to another.
pub struct LeftSession {
    pub id: String,
    pub is_still_running: bool,
    /// How many background jobs it had as the workbench ended.
    pub jobs: usize,
}
