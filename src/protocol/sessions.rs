//! Sessions from outside: which there are, how each stands, and how long it lives.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Mode;

/// Which session to open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AsLaunched,
    /// It keeps the mode, so that starting afresh never widens what may run.
    New {
        workspace: PathBuf,
        mode: Mode,
    },
    /// It is joined if it is running, and otherwise resumed.
    Earlier(String),
}

/// When an engine ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// With the script that began it, whoever else is watching.
    Scripted,
    /// With its last front end.
    #[default]
    Watched,
    /// Once it has neither a front end nor work.
    Working,
    /// Long after that, so that it can be joined as it was left.
    Kept,
}

impl Lifetime {
    pub fn is_detached(self) -> bool {
        self >= Self::Working
    }
}

/// From the most pressing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    NeedsYou,
    Working,
    Idle,
    /// No engine has it.
    #[default]
    Closed,
}

impl SessionState {
    pub fn words(self) -> &'static str {
        match self {
            Self::NeedsYou => "needs you",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Closed => "",
        }
    }
}

/// What a running engine says of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Vitals {
    pub workspace: PathBuf,
    pub state: SessionState,
    pub question: Option<String>,
    pub lifetime: Lifetime,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSummary {
    pub id: String,
    pub workspace: PathBuf,
    pub updated: Timestamp,
    /// The start of its first prompt.
    pub title: String,
    pub state: SessionState,
    /// What it needs the user for.
    pub question: Option<String>,
}
