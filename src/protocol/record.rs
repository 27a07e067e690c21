//! The entries of the journal. Their JSON is a stored format: add to it, and rename nothing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, AttemptResult, CallResult, ChangeDecision, CommandRun, Effort, GitState, Image,
    Incident, Measure, MergeBase, Mode, Node, ObjectId, Placement, Problem, ProveReport,
    PullRequest, Reply, Rewind, Route, SeenFiles, SubagentSpec, TaskReport, TodoList, ToolSpec,
    TreeChange, TurnEnd, Wording, WorktreeState, Writes,
};
use crate::plan::{Dial, Estimate, Plan, TaskState};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct EntryId(pub u64);

impl EntryId {
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    /// The entry before this one in its agent's chain.
    pub parent: Option<EntryId>,
    pub agent: AgentId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// The system prompt, kept so that a resumed session sends the same prefix.
    /// `sources` are the instruction files in it, each with the content that was read.
    System {
        text: String,
        sources: BTreeMap<String, ObjectId>,
        /// The tools in each request that depend on the settings: `web_search`, and MCP servers'.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tools: Vec<ToolSpec>,
        /// The user's checks that `text` names.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        checks: Vec<String>,
        /// The stamp of the date, branch and commit that `text` names.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        situation: Option<ObjectId>,
    },
    /// A message typed during a turn. A later `Prompt` delivers it.
    Queued {
        text: String,
        /// For a `/review`: what the reviewer is to look at.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        review: Option<String>,
        /// True for the main agent's answer to a worker, which must not pass for the user's words.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_from_agent: bool,
    },
    /// A hook has kept this queued message from the model.
    Undelivered {
        text: String,
    },
    /// The user's message. `attached` is the content of the `files` that it mentions.
    Prompt {
        text: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        attached: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<String>,
        #[serde(flatten)]
        seen: SeenFiles,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A message to the model in Reins' own voice.
    Briefing {
        topic: Topic,
        text: String,
    },
    Reply(Reply),
    /// A server refused the signed reasoning in the history, which is left out from here on.
    #[serde(rename = "unsealed")]
    ReasoningDropped {
        reason: String,
    },
    /// A line of text takes the place of each image so far.
    ImagesDropped {
        reason: String,
    },
    /// The user chose another model.
    Model {
        name: String,
    },
    /// The user turned the dial, and so left the choice of models to Reins.
    Dial {
        dial: Dial,
    },
    /// The user chose a reasoning effort for all agents, or with `None` took that back.
    Effort {
        effort: Option<Effort>,
    },
    /// This agent's requests go to that model from here on.
    Route(Route),
    Incident(Incident),
    /// The user has left, or is back. `by` says whether they said so.
    Away {
        on: bool,
        by: DecidedBy,
    },
    /// A question was open this long.
    Waited {
        milliseconds: u64,
        is_answered: bool,
    },
    /// The user was at the keys this long, since the last such entry.
    Attended {
        milliseconds: u64,
    },
    /// The session runs a task of `reins eval`, so it is left out of the user's statistics.
    Evaluation {
        task: String,
    },
    /// The user named the session.
    Named {
        name: String,
    },
    /// The workspace was on this branch as a turn ended.
    Branch {
        name: String,
    },
    /// What has become of the session's own worktree, with the words that the user was told.
    SessionWorktree {
        state: WorktreeState,
        text: String,
    },
    /// An instruction that every agent gets word for word.
    Pin {
        text: String,
    },
    /// Tool output and images are removed from the context's first `before` messages.
    Cleared {
        before: usize,
    },
    /// A reply to a request for a summary, a side question or a web search. It is not part of the context.
    Summary(Reply),
    /// The question and answer of a `/btw`. The agent sees neither.
    SideAnswer {
        question: String,
        answer: String,
    },
    /// `text` takes the place of all of the context but the system prompt and `kept` last messages.
    Compacted {
        text: String,
        /// The part of `text` that the model wrote. Empty for a fresh start on a plan.
        summary: String,
        kept: usize,
    },
    /// A call is about to have side effects. This entry is on disk before they begin.
    CallStarted {
        call: String,
    },
    CallResult(CallResult),
    Plan {
        plan: Plan,
        warnings: Vec<String>,
        /// The planned paths that the warnings are about.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warned_paths: Vec<String>,
        /// The user's own checks, which run beside the plan's.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        own_checks: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        estimate: Option<Box<Estimate>>,
    },
    PlanAnswered(PlanAnswer),
    /// The sub-agents that are to work for this agent.
    #[serde(rename = "crew")]
    Subagents {
        members: Vec<SubagentSpec>,
    },
    /// The new state of this agent's task.
    Task {
        task: String,
        state: TaskState,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        report: Option<Box<TaskReport>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        placement: Option<Box<Placement>>,
    },
    /// The agent starts over, without its context and its worktree.
    #[serde(rename = "afresh")]
    Restarted,
    /// The agent's worktree was made, or rebased.
    Worktree(MergeBase),
    /// The `setup` command ran in the agent's worktree.
    Setup(CommandRun),
    /// The agent may change these files too.
    FilesAllowed {
        paths: Vec<String>,
        /// False if nobody was there to ask.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_by_user: bool,
    },
    /// The agent's checks created these files, so they are not part of its work.
    ByProducts {
        paths: Vec<String>,
    },
    /// The plan's work may be merged while git is in this state.
    MergeTarget(GitState),
    /// The agent's work is being written to the user's folder. If that fails, another such entry
    /// takes it back.
    #[serde(rename = "landed")]
    Merged {
        changes: Vec<TreeChange>,
    },
    /// The checks from `--check`, which hold until others are given.
    RequiredChecks {
        commands: Vec<String>,
    },
    /// `/check` has put this in the place of all the user's checks, until `--check` gives others.
    CheckSet {
        command: String,
    },
    /// The user lets the work that is not settled yet change these tests and check files.
    TestsAccepted {
        paths: Vec<String>,
    },
    Decision {
        question: String,
        answer: String,
        by: DecidedBy,
    },
    Mode {
        mode: Mode,
    },
    /// A command that the user ran with `!`.
    Shell(CommandRun),
    Check(CommandRun),
    /// The usual check was offered. If accepted, it counts as configured for this session.
    CheckOffered {
        command: String,
        accepted: bool,
    },
    /// What agents have written in the user's folder since the last such entry.
    Wrote(Writes),
    /// A snapshot of the agent's worktree. The first release also took them of the user's folder,
    /// on the main agent's chain.
    Snapshot {
        tree: ObjectId,
    },
    /// The ignored files that a task has written or is to write, as they are now. No snapshot has them.
    IgnoredFiles {
        files: BTreeMap<String, Node>,
    },
    /// The user's folder as a prompt was sent. Only the first release wrote it.
    Checkpoint {
        tree: ObjectId,
    },
    Rewind(Box<Rewind>),
    /// The Timeline view no longer shows this point, or any after it.
    Pruned {
        #[serde(rename = "waypoint")]
        restore_point: EntryId,
    },
    /// A note that the agent wrote.
    Note {
        text: String,
    },
    /// These notes replace all of the agent's notes.
    Notes {
        notes: Vec<String>,
    },
    /// The agent's whole to-do list.
    Todo(TodoList),
    /// What attempts are ranked by from now on.
    Measure {
        measure: Option<Measure>,
    },
    /// An attempt's changes, which are stored and not merged.
    #[serde(rename = "offered")]
    AttemptChanges {
        changes: Vec<TreeChange>,
    },
    #[serde(rename = "trial")]
    Attempt(Box<AttemptResult>),
    /// The user kept or reverted a change.
    #[serde(rename = "verdict")]
    ChangeDecided(ChangeDecision),
    /// The user undid a keep or a revert. `index` counts among those that still stood, from 0.
    #[serde(rename = "verdict_undone")]
    ChangeDecisionUndone {
        index: usize,
    },
    /// Git ran for `/commit` or `/pr`.
    Committed(CommandRun),
    /// How the session's pull request stands.
    PullRequest(PullRequest),
    /// What a pull request is about to say. `evidence` is the part of it that code wrote.
    PullRequestWording {
        wording: Wording,
        evidence: String,
    },
    /// These changes were committed for a pull request.
    PullRequestCommit {
        changes: Vec<TreeChange>,
    },
    /// These failures of CI and review comments need no further turn.
    FeedbackHandled {
        ids: Vec<String>,
    },
    /// The proxy sent the real value of this variable, for this command.
    Credential {
        variable: String,
        host: String,
        command: String,
    },
    /// A job's server, and where the user can open it.
    Serving {
        port: u16,
        machine_port: u16,
    },
    /// Something that the user should know. The model does not see it.
    Notice {
        text: String,
    },
    /// What `prove` has found of the files since the last verdict.
    Proved(ProveReport),
    Error(Problem),
    TurnEnd(TurnEnd),
}

impl Record {
    /// A message of the user's that waits for the agent's next step.
    pub fn queued(text: String) -> Self {
        Self::Queued { text, review: None, is_from_agent: false }
    }

    /// A task's new state, with nothing more to say.
    pub fn task(task: String, state: TaskState) -> Self {
        Self::Task { task, state, report: None, placement: None }
    }

    /// A prompt with nothing attached.
    pub fn prompt(text: String) -> Self {
        Self::Prompt {
            text,
            attached: String::new(),
            files: Vec::new(),
            seen: SeenFiles::default(),
            images: Vec::new(),
        }
    }

    /// Whether this record makes a session worth saving.
    pub fn begins_session(&self) -> bool {
        matches!(
            self,
            Self::Prompt { .. }
                | Self::Shell(_)
                | Self::ChangeDecided(_)
                | Self::SessionWorktree { .. }
        )
    }

    /// The reply to a request that was paid for.
    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) | Self::Summary(reply) = self { Some(reply) } else { None }
    }
}

/// The answer to the last plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanAnswer {
    pub approved: bool,
    /// True if the user asks for a revision, and does not just turn the plan down.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_sent_back: bool,
    /// The user's reason, choices and comments on a plan that they did not approve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<String>,
    /// The choices, dropped tasks and dials on such a plan, which its revision starts from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<crate::plan::Amendments>,
    /// The plan's checks that may run. `withheld` are those that need an approval of their own.
    pub checks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// The files that a person has approved changes to, even if they are tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_change: Vec<String>,
    /// The plan as it was approved: with the user's choices, and without the tasks that they
    /// dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<Plan>>,
    /// The files at that moment. Only the first release wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<ObjectId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Box<Estimate>>,
}

/// What a briefing is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Instructions {
        path: String,
        content: ObjectId,
    },
    InstructionsRemoved {
        path: String,
    },
    /// The date, the state of git, and the files that others have changed.
    Situation {
        stamp: ObjectId,
    },
    PlanMode {
        on: bool,
    },
    /// The user's checks have changed to these.
    Checks {
        commands: Vec<String>,
    },
    /// A plan that the user brought.
    Plan,
    FailedChecks,
    Pin,
    /// What the user reverted. `told` is how many reverts the model has now heard of.
    #[serde(rename = "review")]
    Reverts {
        told: usize,
    },
    /// The model has to be told how to go on: its reply was cut short, or it repeats itself.
    Correction,
    /// Why the work is not accepted yet, with the reasons in a few words.
    #[serde(rename = "refusal")]
    Rejection {
        #[serde(rename = "gist")]
        summary: String,
    },
    /// The checks pass, but an experiment has shown that they no longer judge the work.
    ShortCut {
        summary: String,
    },
    /// The model takes the work over from a weaker one.
    Handover,
    /// What came of a plan's tasks.
    Reports,
    /// What `/review` found.
    #[serde(rename = "opinion")]
    SecondOpinion,
    Notes,
    /// What a hook adds to a session's start, or to a message of the user's.
    Hook,
    /// A pull request's failing CI and review comments.
    Feedback,
    /// How the agent is to deal with those.
    FeedbackRules,
    /// Background jobs have ended.
    Jobs,
    /// The task goes on in a new worktree, on another machine or in another job.
    Moved,
    /// A rewind has left the files different from what the conversation says.
    Rewind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidedBy {
    User,
    Default,
}
