//! What the engine tells its front ends.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::manage::SessionOutcome;
use super::memory::MemoryAnswer;
use super::sessions::SessionStatus;
use super::{
    AgentId, ChangedFile, Comment, Effort, Enforcement, Entry, EntryId, FileDiff, Mode,
    PendingQuestion, PlanDraft, Preview, PreviewRequest, Problem, ProveReport, QuestionId,
    RestorePoint, Scope, SessionSummary, Status, TreeChange,
};
use crate::plan::{Dial, Estimate, Plan};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The first event of a link. The journal so far follows it, then `CaughtUp`.
    Opened(SessionInfo),
    CaughtUp,
    /// Tells a front end that has left that the session goes on without it.
    #[serde(rename = "goes_on")]
    StillRunning,
    /// The script that ran the session has ended, and so has the engine.
    Closed,
    /// A new entry of the journal.
    Recorded(Entry),
    /// After a rewind: the conversation is now these entries, in place of those so far.
    #[serde(rename = "retold")]
    Rewound(Vec<Entry>),
    /// Streamed output, which is not journaled. The entry that follows replaces it.
    Live {
        agent: AgentId,
        delta: Delta,
    },
    Activity {
        agent: AgentId,
        activity: Activity,
    },
    Asked(PendingQuestion),
    Answered(QuestionId),
    /// When somebody last pressed a key, which is what a question's countdown runs from.
    #[serde(rename = "seen")]
    LastInput(Timestamp),
    /// A notification for a user who is not looking.
    Alert(String),
    /// When the plan's tasks are likely to be done.
    #[serde(rename = "outlook")]
    Eta(Option<Timestamp>),
    Estimate {
        plan: Box<Plan>,
        estimate: Box<Estimate>,
    },
    /// Another model or effort was chosen, or the model's server has told its window.
    Model {
        name: String,
        context: Option<u64>,
        effort: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        missing_efforts: Vec<Effort>,
        /// True if a ChatGPT plan pays for the model.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_on_chatgpt: bool,
    },
    /// The settings are not the ones that this session opened with.
    SettingsChanged,
    /// A failure that is not in the journal: the session cannot open, or a query failed.
    Failed(Problem),
    /// Which changed functions a check holds, in place of the report before. A client that joins
    /// gets the latest.
    Proved(ProveReport),
    /// The last event for a `Command::PullRequest`. `stop` says why it was not carried out.
    PullRequestEnded {
        stop: Option<Status>,
    },
    /// The answer to the `Request` of this id. `refusal` tells the user why it was not carried out.
    Receipt {
        id: u64,
        refusal: Option<String>,
    },
    /// The user's revert of this is done, such as `a hunk of cart.py`.
    Reverted(String),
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
    /// A commit message for the user to edit. `remark` says what would be committed, or why nothing
    /// was.
    CommitDraft {
        message: String,
        remark: String,
    },
    /// A file's content, or else why it is not shown.
    File {
        path: String,
        content: Result<String, String>,
    },
    /// The files that have changed since the plan was approved, where that is known.
    Progress(Option<Vec<String>>),
    Timeline {
        #[serde(rename = "waypoints")]
        restore_points: Vec<RestorePoint>,
        here: Option<EntryId>,
    },
    Preview {
        #[serde(rename = "sight")]
        request: PreviewRequest,
        preview: Preview,
    },
    /// The notes, for the user to edit. `refusal` says why their last version was not taken.
    Notes {
        notes: Vec<String>,
        refusal: Option<String>,
    },
    /// A short message on how a request went.
    #[serde(rename = "told")]
    Info(String),
    Files {
        query: String,
        paths: Vec<String>,
    },
    Sessions(Vec<SessionSummary>),
    /// The other sessions that run, by id. It comes whenever the list of sessions is out of date.
    OtherSessions(Vec<(String, SessionStatus)>),
    Managed(Result<SessionOutcome, Problem>),
    Commands(Vec<SlashCommand>),
    /// A report on the MCP servers.
    Servers(String),
    Memory(MemoryAnswer),
    /// An answer for the transcript that is too long for `Info`.
    Note(String),
    Jobs(Vec<JobInfo>),
    /// The workspace is now on this branch.
    Branch(Option<String>),
    Context(ContextUse),
    Models {
        offers: Vec<ModelInfo>,
        problem: Option<Problem>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// The model, as `provider/model`.
    pub name: String,
    pub context: Option<u64>,
    /// US dollars for a million tokens of input, and of output.
    pub prices: Option<(f64, f64)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobInfo {
    pub agent: AgentId,
    pub id: usize,
    pub command: String,
    /// How the job ended, or `None` while it runs.
    pub ending: Option<String>,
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
    /// How many bytes of a reply this delta carries.
    pub fn reply_bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Call { arguments: text, .. } => {
                text.len()
            }
            Self::Discard | Self::Started { .. } | Self::Output(_) => 0,
        }
    }

    /// Appends `next` if it only continues this delta, and returns whether it did.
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
    /// The text says what the agent waits for, such as other agents or a lease.
    Waiting(String),
    Retrying {
        reason: String,
        at: Timestamp,
    },
}

impl Activity {
    /// What an agent that is at work is doing. Between two steps it is idle, and still working.
    pub fn words(&self) -> &str {
        match self {
            Self::Idle | Self::Working => "working",
            Self::Thinking => "thinking",
            Self::Checking => "checking",
            Self::Summarising => "summarising",
            Self::Waiting(what) => what,
            Self::Retrying { .. } => "trying again",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    pub workspace: PathBuf,
    /// The folder that the session's worktree was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<PathBuf>,
    pub branch: Option<String>,
    /// True if there is somewhere to open a pull request.
    #[serde(default)]
    pub has_remote: bool,
    pub model: String,
    /// The model's window in tokens, where it is known.
    pub context: Option<u64>,
    /// The reasoning effort that the main agent's requests ask for, if any.
    pub effort: Option<String>,
    /// The levels of effort that the main agent's model lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_efforts: Vec<Effort>,
    /// True if a ChatGPT plan pays for the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_chatgpt: bool,
    /// `None` if the model is fixed.
    pub dial: Option<Dial>,
    /// The session's budget, in US dollars.
    pub max_cost: Option<f64>,
    /// How long a question waits for somebody who presses no key.
    #[serde(rename = "patience")]
    pub question_timeout: Option<Duration>,
    pub mode: Mode,
    pub sandbox: Enforcement,
    /// What the user should know before starting, such as an ignored configuration file.
    pub warnings: Vec<String>,
    #[serde(default)]
    pub commands: Vec<SlashCommand>,
    /// The comments on the changes that the user has not sent yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Comment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_draft: Option<Box<PlanDraft>>,
}

impl SessionInfo {
    /// The user's folder that the session belongs to.
    pub fn folder(&self) -> &Path {
        self.origin.as_deref().unwrap_or(&self.workspace)
    }
}

/// A `/command` that the engine carries out, and that the user types as a message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SlashCommand {
    /// The name, without its slash.
    pub name: String,
    pub description: String,
    /// The arguments that the command declares, such as `<issue> [note]`.
    pub usage: String,
    pub needs_arguments: bool,
}
