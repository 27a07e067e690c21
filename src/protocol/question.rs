//! What the engine asks of the user. A question is an event with an id, answered by a command
//! with that id; the first answer wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AgentId, FileDiff};
use crate::plan::{Amendments, Plan};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AskId(pub u64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub id: AskId,
    pub agent: AgentId,
    pub question: Question,
    /// When it was asked, if it is one that Reins settles once nobody is there.
    pub lapses_from: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// `draft` is the whole new text, offered for amending when one file changes.
    Edit {
        diffs: Vec<FileDiff>,
        draft: Option<String>,
    },
    /// `reason` is the agent's, for wanting to leave the sandbox. `concern` is the policy's.
    Command {
        command: String,
        sandboxed: bool,
        reason: Option<String>,
        concern: Option<String>,
    },
    /// `name` is the allowed name that has led to this private address. Unless the command is
    /// `waiting`, it has failed already, and "once" would come too late.
    Host {
        host: String,
        name: Option<String>,
        command: String,
        waiting: bool,
    },
    Grant {
        path: String,
        writable: bool,
        command: String,
    },
    /// The text of the project's settings, and the hooks and settings that commands wrote.
    Trust {
        settings: Option<String>,
        planted: Vec<String>,
    },
    /// To settle a conflict, a task would change what the user wrote.
    Overrule {
        diffs: Vec<FileDiff>,
    },
    /// About the plan that this agent recorded last.
    Plan,
    Choice {
        question: String,
        options: Vec<String>,
        recommended: usize,
    },
    /// Files changed and no check is set: should this usual one run?
    Check {
        command: String,
    },
}

impl Question {
    /// For a notification.
    pub fn gist(&self) -> String {
        match self {
            Self::Edit { .. } | Self::Overrule { .. } => "an edit waits for your word".into(),
            Self::Command { command, .. } | Self::Check { command } => format!("run `{command}`?"),
            Self::Host { host, .. } => format!("reach {host}?"),
            Self::Grant { path, .. } => format!("open {path}?"),
            Self::Trust { .. } => "trust this project's settings?".into(),
            Self::Plan => "a plan waits for your word".into(),
            Self::Choice { question, .. } => question.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    /// Yes, and don't ask this again.
    Always,
    /// The same, and for later sessions too.
    Forever,
    No {
        reason: String,
    },
    /// Nobody is there to give one.
    Nobody,
    Choose(usize),
    /// The user's own words: an answer that was not among the options, or an amended draft.
    Text(String),
    Plan {
        ruling: Ruling,
        amendments: Amendments,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// With `fresh`, the work starts without the conversation that led to the plan.
    Approve {
        fresh: bool,
    },
    Reject {
        reason: String,
    },
    /// The user's own version, to be shown in its place.
    Edit(Box<Plan>),
}

impl Answer {
    /// A front end may also answer a plan with a plain yes or no.
    pub fn into_ruling(self) -> (Ruling, Amendments) {
        let ruling = match self {
            Self::Plan { ruling, amendments } => return (ruling, amendments),
            Self::Yes | Self::Always | Self::Forever => Ruling::Approve { fresh: false },
            Self::No { reason } | Self::Text(reason) => Ruling::Reject { reason },
            Self::Choose(_) | Self::Nobody => Ruling::Reject { reason: String::new() },
        };
        (ruling, Amendments::default())
    }
}
