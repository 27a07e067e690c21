//! The plain data that front ends and the engine exchange.
//!
//! Front ends send [`Command`]s and show [`Event`]s. Everything here serializes, and nothing here
//! touches a file, a process or the network, except [`lines`], which frames the messages.

mod attempts;
mod away;
mod change;
mod commands;
mod comment;
mod decisions;
mod effort;
mod enforcement;
mod events;
mod evidence;
pub mod lines;
mod link;
mod manage;
mod memory;
mod message;
mod outcome;
pub mod preview;
mod problem;
mod proof;
mod pull_request;
mod question;
mod quota;
mod record;
mod routing;
mod search;
mod seen;
mod sessions;
mod subagents;
mod timeline;
mod todo;
mod toolset;
mod turn;
mod writes;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use attempts::{Approach, AttemptResult, BestOfN, MAX_ATTEMPTS, Measure, Samples};
pub use away::{AwayEvent, AwayEventKind, AwaySummary};
pub use change::{
    DiffLine, FileDiff, FileStat, FoldReason, Hunk, HunkRange, LineKind, SymbolChange,
    SymbolChangeKind,
};
pub use commands::{Command, Intent, MAX_PROMPT_BYTES, Request, Upload, mention};
pub use comment::{Comment, PlanDraft};
pub use decisions::{
    ChangeDecision, ChangedFile, ChangesCommand, Kept, Node, Scope, TakenBack, TreeChange,
};
pub use effort::Effort;
pub use enforcement::Enforcement;
pub use events::{
    Activity, ContextUse, Delta, Event, JobInfo, ModelInfo, SessionInfo, SlashCommand,
};
pub use evidence::{ChangedFunction, Evidence, Mutation, ProveBase, ProveReport, ProveStop};
pub use link::{InitialInput, Link};
pub use manage::{FollowUp, SessionCommand, SessionOutcome, WorktreeCommand, session_name};
pub use memory::{MemoryAnswer, MemoryCommand};
pub use message::{
    Attachment, Image, LateCost, Message, NormalForm, OWN_TOOL_PREFIX, OwnResult, ReasoningField,
    Reply, ReplyPart, StopReason, ToolCall, ToolSpec, Usage, UsageTotal,
};
pub use outcome::{CallOutcome, CallResult, CommandRun, NotRun};
pub use problem::{IoContext, Layer, Problem, ProblemKind};
pub use proof::{ChangedTest, CheckEvidence, Proof};
pub use pull_request::{
    Ci, PublishStep, PullRequest, PullRequestDraft, PullRequestName, PullRequestOptions,
    PullRequestState, Wording,
};
pub use question::{Answer, PendingQuestion, PlanDecision, Question, QuestionId};
pub use quota::{QuotaLeft, Quotas};
pub use record::{DecidedBy, Entry, EntryId, PlanAnswer, Record, Topic};
pub use routing::{CHATGPT, Incident, IncidentKind, Route, provider_of, short_name, vendor_of};
pub use search::{SearchHit, SearchResults, WEB_SEARCH};
pub use seen::{LineSet, SeenFiles};
pub use sessions::{
    Alert, Lifetime, SessionState, SessionStatus, SessionSummary, SessionTarget, WorktreeState,
};
pub use subagents::{
    GitState, MergeBase, Placement, Role, SubagentSpec, TaskReport, open_findings_warning,
};
pub use timeline::{
    FilesAt, Preview, PreviewRequest, RestorePoint, RestorePointKind, Rewind, RewindKind,
    RewindScope, RewindTarget, TimelineCommand, entries_after, has_undo_to_redo, live_branch,
    on_live_branch,
};
pub use todo::{TodoItem, TodoList, TodoStatus};
pub use toolset::{Toolset, is_among, is_same_name, names_tool, our_names, plain_name, unalias};
pub use turn::{EndCause, Status, TurnEnd};
pub use writes::{FileWrite, GitFile, WriteKind, Writes};

/// Names one agent of a session. Each has its own chain of journal entries.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AgentId(String);

impl AgentId {
    /// The agent that the user talks to.
    pub fn main() -> Self {
        Self("main".into())
    }

    /// An id of `name`, with a number added if that `is_taken`.
    pub fn new(name: &str, is_taken: impl Fn(&Self) -> bool) -> Self {
        let numbered = (2..).map(|number: u64| Self(format!("{name}-{number}")));
        let mut candidates = [Self(name.to_owned())].into_iter().chain(numbered);
        candidates.find(|id| !id.is_main() && !is_taken(id)).unwrap_or_else(Self::main)
    }

    pub fn is_main(&self) -> bool {
        self.0 == "main"
    }
}

impl Default for AgentId {
    fn default() -> Self {
        Self::main()
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Names a file's content, or a whole snapshot, in the snapshot store: 40 hexadecimal digits.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub String);

/// How much the agent may do without asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Confirm edits and commands
    Ask,
    /// Act freely inside the sandbox, and ask to leave it
    #[default]
    Auto,
    /// Read only, until a plan is approved
    Plan,
}

impl Mode {
    /// The mode that the mode key switches to.
    pub fn next(self) -> Self {
        match self {
            Self::Auto => Self::Plan,
            Self::Plan => Self::Ask,
            Self::Ask => Self::Auto,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ask => "ask",
            Self::Auto => "auto",
            Self::Plan => "plan",
        })
    }
}
