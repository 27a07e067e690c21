//! Commands in, events out.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, Answer, Ask, AskId, ChangedFile, Enforcement, Entry, EntryId, FileDiff, Lifetime,
    Mode, Preview, Problem, ReviewCommand, Scope, SessionSummary, Sight, TimelineCommand,
    TreeChange, Waypoint,
};
use crate::plan::{Dial, Estimate, Plan};

pub const LONGEST_PROMPT: usize = 4_000_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Starts a turn, or steers the one that is running.
    Prompt {
        agent: AgentId,
        text: String,
    },
    /// Puts a plan up for review, with `remarks` among its warnings. `prompt` goes with the answer.
    ReviewPlan {
        agent: AgentId,
        plan: Box<Plan>,
        remarks: Vec<String>,
        prompt: Option<String>,
    },
    /// Offers an image from the front end's machine, for a later prompt to mention.
    Upload(Upload),
    /// Runs the user's own command and shows the agent its output.
    Shell {
        agent: AgentId,
        command: String,
    },
    Interrupt {
        agent: AgentId,
    },
    /// Gives a failed task new rounds, `afresh` or on its work so far. For the main agent, goes on
    /// with a plan that was interrupted.
    Retry {
        agent: AgentId,
        afresh: bool,
    },
    Answer {
        id: AskId,
        answer: Answer,
    },
    /// The user has begun on an answer, so nobody gives one in their place.
    Claim(AskId),
    /// The user has pressed a key.
    Here,
    /// The engine is to live at least this long.
    Outlive(Lifetime),
    /// The user is done with the session, so it need not be kept once its work is.
    Dismiss,
    SetAway(bool),
    SetMode(Mode),
    SetDial(Dial),
    /// From the next request on.
    SetModel {
        name: String,
    },
    Pin {
        text: String,
    },
    Compact {
        agent: AgentId,
    },
    /// Asks for the question about what is not trusted yet.
    ReviewTrust,
    Review(ReviewCommand),
    Timeline(TimelineCommand),
    // The rest are queries: only the front end that sent one gets its answer.
    ShowFile {
        path: String,
    },
    /// Of the approved plan.
    ShowProgress {
        agent: AgentId,
    },
    Estimate(Box<Plan>),
    SavePlan {
        plan: Box<Plan>,
        path: String,
    },
    FindFiles {
        query: String,
    },
    ListSessions,
    ListCommands,
    /// Those that are down start again. If it `waits`, the answer comes once all have settled.
    ShowServers {
        waits: bool,
    },
    /// Each provider answers on its own.
    ListModels,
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
    /// To a front end that has left: the session lives on without it.
    GoesOn,
    /// The script that ran the session has ended, and so has the engine.
    Closed,
    /// Journaled, then shown.
    Recorded(Entry),
    /// After a rewind: the conversation is now these entries, in place of those so far.
    Retold(Vec<Entry>),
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
    /// When somebody last pressed a key, which is what a question's countdown runs from.
    Seen(Timestamp),
    /// Words for somebody who is not looking.
    Alert(String),
    /// When the plan's tasks are likely to be done.
    Outlook(Option<Timestamp>),
    Estimate {
        plan: Box<Plan>,
        estimate: Box<Estimate>,
    },
    /// Another model was chosen, or its server has told its window.
    Model {
        name: String,
        context: Option<u64>,
    },
    /// The settings are not the ones that this session opened with.
    SettingsChanged,
    /// A failure that is not in the journal: the session cannot open, or a query failed.
    Failed(Problem),
    /// Lists of changes are out of date.
    FilesChanged,
    Changes {
        scope: Scope,
        files: Result<Vec<ChangedFile>, String>,
    },
    Diff {
        shown: TreeChange,
        diff: Box<FileDiff>,
    },
    /// For the user to edit, with words on what it would commit or on why it did not.
    CommitDraft {
        message: String,
        remark: String,
    },
    /// Its code, or else words about it.
    File {
        path: String,
        content: Result<String, String>,
    },
    /// The files that have changed since the plan was approved, where that is known.
    Progress(Option<Vec<String>>),
    Timeline {
        waypoints: Vec<Waypoint>,
        here: Option<EntryId>,
    },
    Preview {
        sight: Sight,
        preview: Preview,
    },
    /// For the user to edit: again, if their version met a `refusal`.
    Notes {
        notes: Vec<String>,
        refusal: Option<String>,
    },
    /// How a small request went.
    Told(String),
    Files {
        query: String,
        paths: Vec<String>,
    },
    Sessions(Vec<SessionSummary>),
    Commands(Vec<CommandOffer>),
    /// How the MCP servers stand.
    Servers(String),
    Context(ContextUse),
    Models {
        offers: Vec<ModelOffer>,
        problem: Option<Problem>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub name: String,
    pub base64: String,
}

impl Upload {
    /// A mention has no way to hold a quote or a line break.
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.replace(['"', '\n'], "_"), base64: BASE64_STANDARD.encode(bytes) }
    }

    pub fn mention(&self) -> String {
        mention(&self.name)
    }
}

/// How a prompt names a file, so that it is attached.
pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelOffer {
    /// `provider/model`.
    pub name: String,
    pub context: Option<u64>,
    /// US dollars for a million tokens of input, and of output.
    pub prices: Option<(f64, f64)>,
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

impl Delta {
    /// How many bytes of a reply it carries.
    pub fn reply_bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Call { arguments: text, .. } => {
                text.len()
            }
            Self::Discard | Self::Started { .. } | Self::Output(_) => 0,
        }
    }

    /// Takes in the next one, if that only continues it.
    pub fn absorb(&mut self, next: &Self) -> bool {
        match (self, next) {
            (Self::Text(text), Self::Text(more))
            | (Self::Reasoning(text), Self::Reasoning(more)) => text.push_str(more),
            (
                Self::Call { index, name, arguments },
                Self::Call { index: other, name: whole, arguments: more },
            ) if index == other => {
                name.clone_from(whole);
                arguments.push_str(more);
            }
            _ => return false,
        }
        true
    }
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
    /// For other agents, a lease or the like, in a few words.
    Waiting(String),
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
    /// `None` if the model is fixed.
    pub dial: Option<Dial>,
    /// US dollars.
    pub max_cost: Option<f64>,
    /// How long a question waits for somebody who presses no key.
    pub patience: Option<Duration>,
    pub mode: Mode,
    pub sandbox: Enforcement,
    /// What the user should know before starting, such as an ignored configuration file.
    pub warnings: Vec<String>,
    #[serde(default)]
    pub commands: Vec<CommandOffer>,
    /// It was running before this front end came, and goes on when that leaves.
    #[serde(default)]
    pub is_detached: bool,
}

/// A `/command` that the engine carries out, and that is sent as a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandOffer {
    /// Without its slash.
    pub name: String,
    pub description: String,
}
