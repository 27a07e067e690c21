//! Commands in, events out.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::{AgentId, Answer, Ask, AskId, Enforcement, Entry, FileDiff, FileStat, Mode, Problem};

/// A front end's connection to an engine, in this process or another. Dropping it leaves.
pub struct Link {
    pub commands: UnboundedSender<Command>,
    pub events: UnboundedReceiver<Event>,
}

impl Link {
    /// A dead engine shows as the end of `events`, so a failed send needs no handling.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Starts a turn, or steers the one that is running.
    Prompt {
        agent: AgentId,
        text: String,
    },
    /// Runs the user's own command and shows the agent its output.
    Shell {
        agent: AgentId,
        command: String,
    },
    Interrupt {
        agent: AgentId,
    },
    Answer {
        id: AskId,
        answer: Answer,
    },
    SetMode(Mode),
    Pin {
        text: String,
    },
    Compact {
        agent: AgentId,
    },
    /// Asks for the question about what is not trusted yet.
    ReviewTrust,
    // The rest are queries: only the front end that sent one gets its answer.
    ListChanges,
    ShowDiff {
        path: String,
    },
    FindFiles {
        query: String,
    },
    ListSessions,
    ShowContext {
        agent: AgentId,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always first. The journal so far follows it, then `CaughtUp`.
    Opened(SessionInfo),
    CaughtUp,
    /// Journaled, then shown.
    Recorded(Entry),
    /// Not journaled: the entry that follows replaces it.
    Live {
        agent: AgentId,
        delta: Delta,
    },
    Activity {
        agent: AgentId,
        activity: Activity,
    },
    Asked(Ask),
    Answered(AskId),
    /// The settings are not the ones that this session opened with.
    SettingsChanged,
    /// A failure that is not in the journal: the session cannot open, or a query failed.
    Failed(Problem),
    Changes(Vec<FileStat>),
    Diff(FileDiff),
    Files {
        query: String,
        paths: Vec<String>,
    },
    Sessions(Vec<SessionSummary>),
    Context(ContextUse),
}

/// What fills an agent's context, in estimated tokens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextUse {
    pub parts: Vec<(String, usize)>,
    pub window: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// More of the `index`th call of the reply. `name` is whole each time.
    Call {
        index: usize,
        name: String,
        arguments: String,
    },
    /// The reply so far is thrown away and will be asked for again.
    Discard,
    /// A check or the user's own command starts.
    Started {
        command: String,
        check: bool,
    },
    /// The last lines of the running command, in place of those sent before.
    Output(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Idle,
    Thinking,
    Working,
    Checking,
    Summarising,
    Retrying {
        reason: String,
        at: Timestamp,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    pub workspace: PathBuf,
    pub branch: Option<String>,
    pub model: String,
    /// The model's window in tokens, where it is known.
    pub context: Option<u64>,
    pub mode: Mode,
    pub sandbox: Enforcement,
    /// What the user should know before starting, such as an ignored configuration file.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionSummary {
    pub id: String,
    pub workspace: PathBuf,
    pub updated: Timestamp,
    /// The start of its first prompt.
    pub title: String,
}
