//! Commands in, events out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::manage::{SessionCommand, SessionOutcome};
use super::memory::{MemoryAnswer, MemoryCommand};
use super::sessions::SessionStatus;
use super::{
    AgentId, Answer, ChangedFile, ChangesCommand, Comment, Effort, Enforcement, Entry, EntryId,
    FileDiff, Lifetime, Mode, PendingQuestion, PlanDraft, Preview, PreviewRequest, Problem,
    ProveBase, ProveReport, PullRequestOptions, QuestionId, RestorePoint, Scope, SessionSummary,
    Status, TimelineCommand, TreeChange,
};
use crate::plan::{Amendments, Dial, Estimate, Plan};

pub const MAX_PROMPT_BYTES: usize = 4_000_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// A message from the user. `text` is what was typed.
    Prompt {
        agent: AgentId,
        text: String,
        #[serde(default)]
        intent: Intent,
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
    /// Runs a failed task again, from the start or on its work so far. For the main agent, resumes
    /// a plan that was interrupted.
    Retry {
        agent: AgentId,
        #[serde(rename = "afresh")]
        from_start: bool,
    },
    Answer {
        id: QuestionId,
        answer: Answer,
    },
    /// The user has begun to answer, so the question no longer times out.
    #[serde(rename = "claim")]
    StopTimeout(QuestionId),
    /// The user has pressed a key.
    #[serde(rename = "here")]
    UserActive,
    /// The engine is to live at least this long.
    #[serde(rename = "outlive")]
    KeepAlive(Lifetime),
    /// The user is done with the session, so it need not be kept once its work is.
    #[serde(rename = "dismiss")]
    Release,
    SetAway(bool),
    SetMode(Mode),
    SetDial(Dial),
    /// Changes the reasoning effort of all agents. `None` leaves it to the settings and the router.
    SetEffort(Option<Effort>),
    /// Changes the model, from the next request on.
    SetModel {
        name: String,
    },
    Pin {
        text: String,
    },
    Compact {
        agent: AgentId,
    },
    /// Finds out which changed functions a check holds. The answer is a series of `Event::Proved`,
    /// up to one in which no function is pending.
    Prove {
        base: ProveBase,
        max_time: Option<Duration>,
    },
    /// Asks the main agent to write tests for the functions that `Event::Proved` calls untested.
    AskForTests,
    /// `/check`: judges the files as they are now. A `command` first takes the place of the checks.
    Check {
        command: Option<String>,
    },
    /// Accepts the changed tests that the last verdict lists, and judges the work again.
    AcceptTests,
    /// `/pr`. If the main agent is working, this follows its work.
    PullRequest(PullRequestOptions),
    /// Asks the user about the settings and hooks that are not trusted yet.
    ReviewTrust,
    #[serde(rename = "review")]
    Changes(ChangesCommand),
    Timeline(TimelineCommand),
    Memory(MemoryCommand),
    Manage(SessionCommand),
    StopJob {
        agent: AgentId,
        id: usize,
    },
    /// Takes back the approvals of edits, commands and tools that would last until the user quits.
    ForgetApprovals,
    /// Keeps the Changes view's unsent comments with the session, in place of this client's `old` ones.
    SaveComments {
        old: Vec<Comment>,
        new: Vec<Comment>,
    },
    /// The same for the plan that has no answer yet.
    SavePlanDraft {
        old: Amendments,
        new: Box<PlanDraft>,
    },
    // The rest are queries: only the front end that sent one gets its answer.
    ShowFile {
        path: String,
    },
    /// Asks which files the approved plan's work has changed.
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
    ListJobs,
    ShowPermissions,
    /// Writes the conversation to a new Markdown file. Without a `path`, Reins names it.
    Export {
        path: Option<String>,
    },
    /// Reports on the MCP servers, and restarts those that are down. With `waits`, the answer comes
    /// once all have started or failed.
    ShowServers {
        waits: bool,
    },
    /// Lists the models. Each provider sends an answer of its own.
    ListModels,
    ShowContext {
        agent: AgentId,
    },
}

impl Command {
    pub const SECOND_OPINION: &str = "review";
    pub const SIDE_QUESTION: &str = "btw";
    /// The prompt of a resumed session that is given none.
    pub const CONTINUE_TEXT: &str = "Continue.";

    pub fn from_message(agent: AgentId, text: String) -> Self {
        Self::Prompt { intent: Intent::of(&agent, &text), agent, text }
    }

    /// The message as it was typed, for a command that is one.
    pub fn text(&self) -> Option<&str> {
        if let Self::Prompt { text, .. } = self { Some(text) } else { None }
    }
}

/// What a message from the user asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Starts a turn, or steers the one that is running.
    #[default]
    Work,
    /// Resumes a plan's run that has just left tasks open. At any other time, it is `Work`.
    Continue,
    /// `/review`: has a second model read the changes.
    SecondOpinion { focus: String },
    /// `/btw`: asks a question that stays out of the agent's context.
    SideQuestion { question: String },
    /// `/check` or `/accept`, where the user has no command of that `name`.
    Judge { name: String, command: Box<Command> },
}

impl Intent {
    const CONTINUE: [&str; 6] =
        ["continue", "go on", "carry on", "keep going", "resume", "proceed"];

    /// This is the only place that reads a message's words.
    fn of(agent: &AgentId, text: &str) -> Self {
        let argument = |name: &str| {
            let rest = text.strip_prefix('/')?.strip_prefix(name)?;
            (rest.is_empty() || rest.starts_with(char::is_whitespace))
                .then(|| rest.trim().to_owned())
        };
        let judge = |name: &str, command: Command| Self::Judge {
            name: name.into(),
            command: command.into(),
        };
        let words = text.trim().trim_end_matches(['.', '!']);
        match (argument(Command::SIDE_QUESTION), argument(Command::SECOND_OPINION)) {
            (Some(question), _) => Self::SideQuestion { question },
            _ if !agent.is_main() => Self::Work,
            (_, Some(focus)) => Self::SecondOpinion { focus },
            _ if let Some(check) = argument("check") => {
                judge("check", Command::Check { command: Some(check).filter(|it| !it.is_empty()) })
            }
            _ if argument("accept").is_some_and(|rest| rest.is_empty()) => {
                judge("accept", Command::AcceptTests)
            }
            _ if Self::CONTINUE.iter().any(|it| words.eq_ignore_ascii_case(it)) => Self::Continue,
            _ => Self::Work,
        }
    }
}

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub name: String,
    pub base64: String,
}

impl Upload {
    /// Replaces quotes and line breaks in `name`, which a mention cannot hold.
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
