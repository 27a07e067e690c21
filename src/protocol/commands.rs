//! What a front end asks of the engine.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};

use super::manage::SessionCommand;
use super::memory::MemoryCommand;
use super::{
    AgentId, Answer, ChangesCommand, Comment, Effort, EndCause, Entry, EntryId, Lifetime, Mode,
    PlanDraft, ProveBase, PullRequestOptions, QuestionId, Record, TimelineCommand,
};
use crate::plan::{Amendments, Dial, Plan};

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
    Request(Request),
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

    /// Whether this would now act on something else than it would have before `entry`.
    pub fn is_outdated_by(&self, Entry { agent: author, record, .. }: &Entry) -> bool {
        match self {
            Self::Interrupt { agent } | Self::Retry { agent, .. } if !agent.is_main() => {
                agent == author && matches!(record, Record::Task { .. })
            }
            Self::Changes(ChangesCommand::Undo) => {
                matches!(record, Record::ChangeDecided(_) | Record::ChangeDecisionUndone { .. })
            }
            Self::Interrupt { .. }
            | Self::AcceptTests
            | Self::AskForTests
            | Self::Timeline(TimelineCommand::Go(_))
            | Self::Manage(SessionCommand::Worktree(_)) => match record {
                // A turn that a crash cut short only gets its end as the session opens again.
                Record::TurnEnd(end) => author.is_main() && end.cause != Some(EndCause::Crash),
                other => matches!(other, Record::Rewind(_)),
            },
            _ => false,
        }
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

/// Commands from a front end that may be far behind. The answer is one `Event::Receipt`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: u64,
    /// None is carried out if any is out of date. Otherwise they run in order, up to the first refusal.
    pub commands: Vec<Command>,
    /// The last entry that the user had been shown.
    pub seen: Option<EntryId>,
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
