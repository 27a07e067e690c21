//! What the user can do with a session as a whole, from inside it, from the list or from a shell.

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::text;

const MAX_NAME_COLUMNS: usize = 60;

/// Each gets one `Event::Managed` as its answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionCommand {
    Rename(String),
    /// Interrupts the agents, ends the background jobs, and lets the engine end.
    Stop,
    Worktree(WorktreeCommand),
}

/// `force` is the user's yes to what the command would otherwise ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeCommand {
    Merge {
        force: bool,
    },
    UndoMerge,
    /// Brings the folder's newer state into the worktree, with markers where the two conflict.
    Resolve,
    Discard {
        force: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionOutcome {
    pub words: String,
    /// False if the command was not carried out, or only in part.
    pub is_done: bool,
    pub next: Option<FollowUp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FollowUp {
    /// The user is to be offered this command.
    Offer(WorktreeCommand),
    /// The agent is to be sent this message.
    Prompt(String),
}

impl SessionOutcome {
    pub fn done(words: impl Into<String>) -> Self {
        Self { words: words.into(), is_done: true, next: None }
    }

    pub fn held(words: String, offer: Option<WorktreeCommand>) -> Self {
        Self { words, is_done: false, next: offer.map(FollowUp::Offer) }
    }
}

impl SessionCommand {
    /// The command as a choice that the user is offered.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Rename(_) => "rename",
            Self::Stop => "stop",
            Self::Worktree(command) => command.label(),
        }
    }
}

impl WorktreeCommand {
    /// What follows `reins` to run this command on the session `id`.
    pub fn arguments(self, id: &str) -> String {
        let forced = |force| if force { " --force" } else { "" };
        match self {
            Self::Merge { force } => format!("merge {id}{}", forced(force)),
            Self::UndoMerge => format!("merge {id} --undo"),
            Self::Resolve => format!("merge {id} --resolve"),
            Self::Discard { force } => format!("discard {id}{}", forced(force)),
        }
    }

    /// The command as a choice that the user is offered.
    pub fn label(self) -> &'static str {
        match self {
            Self::Merge { force: false } => "merge",
            Self::Merge { force: true } => "merge anyway",
            Self::UndoMerge => "take the merge back",
            Self::Resolve => "have the agent resolve it",
            Self::Discard { force: false } => "remove the worktree",
            Self::Discard { force: true } => "remove it anyway",
        }
    }
}

/// A session's name as it is kept: one printable line.
pub fn session_name(typed: &str) -> Result<String, Problem> {
    let name = typed.split_whitespace().collect::<Vec<_>>().join(" ");
    if name.is_empty() || name == "last" || text::fit(&name, MAX_NAME_COLUMNS) != name {
        let hint =
            format!("Give up to {MAX_NAME_COLUMNS} printable characters, other than `last`.");
        return Err(Problem::config("a session cannot have that name", hint));
    }
    Ok(name)
}
