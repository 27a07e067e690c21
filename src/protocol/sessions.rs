//! Sessions as seen from outside: which there are, the state of each, and how long it lives.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Mode, PullRequest, Status};
use crate::text;

/// Which session to open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionTarget {
    AsLaunched,
    /// A new session. It keeps the mode, so that starting anew never widens what may run.
    New {
        workspace: PathBuf,
        mode: Mode,
        /// True to work in a new worktree of the workspace's repository.
        #[serde(default)]
        in_worktree: bool,
        #[serde(default)]
        name: Option<String>,
        /// The first message, which the front end sends. It names the branch if nothing else does.
        #[serde(default)]
        prompt: Option<String>,
    },
    /// The session of this id, which is joined if it is running and otherwise resumed.
    Earlier(String),
    /// Like `Earlier`, for one `SessionCommand`: a closed session opens without a model or servers.
    Managed(String),
}

/// When an engine ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// The engine ends with the script that started it, whoever else is watching.
    Scripted,
    /// The engine ends with its last front end.
    #[default]
    Watched,
    /// The engine ends once it has neither a front end nor work.
    Working,
    /// The engine stays for hours after that, so that it can be joined as it was left.
    Kept,
}

impl Lifetime {
    pub fn is_detached(self) -> bool {
        self >= Self::Working
    }
}

/// The state of a session, the most urgent first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    NeedsYou,
    Working,
    Idle,
    /// No engine is running the session.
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionStatus {
    pub workspace: PathBuf,
    pub state: SessionState,
    pub question: Option<String>,
    pub lifetime: Lifetime,
    #[serde(default)]
    pub branch: Option<String>,
    /// How many background jobs run.
    #[serde(default)]
    pub jobs: usize,
}

impl SessionStatus {
    /// Whether the session is in the middle of work that can change files of `folder`.
    pub fn is_busy_in(&self, folder: &Path) -> bool {
        self.state < SessionState::Idle && self.shares(folder)
    }

    /// Whether the session can change files of `folder`.
    pub fn shares(&self, folder: &Path) -> bool {
        self.workspace.starts_with(folder) || folder.starts_with(&self.workspace)
    }
}

/// What has become of a session's worktree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeState {
    Unmerged,
    Merged,
    /// The merge left files out.
    PartlyMerged,
    Removed,
}

impl WorktreeState {
    pub fn follows_merge(self) -> bool {
        matches!(self, Self::Merged | Self::PartlyMerged)
    }
}

/// One row of the list of sessions. Its JSON is what `reins sessions --json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSummary {
    pub id: String,
    pub workspace: PathBuf,
    pub updated: Timestamp,
    /// The start of the session's first prompt.
    pub title: String,
    pub state: SessionState,
    /// What the session needs the user for.
    pub question: Option<String>,
    pub name: Option<String>,
    pub branch: Option<String>,
    /// The last verdict.
    pub status: Option<Status>,
    pub reason: String,
    /// True if the session has only answered, so that `status` judges no work.
    pub only_answered: bool,
    /// The folder that the session's worktree was made from.
    pub origin: Option<PathBuf>,
    pub worktree: Option<WorktreeState>,
    pub pull_request: Option<PullRequest>,
    pub tasks: usize,
    pub tasks_done: usize,
    pub jobs: usize,
    /// US dollars.
    pub cost_today: f64,
}

impl SessionSummary {
    /// What people call the session.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.title)
    }

    /// The user's folder that the session belongs to.
    pub fn folder(&self) -> &Path {
        self.origin.as_deref().unwrap_or(&self.workspace)
    }

    /// Whether `name` is the session's name, or the branch of its worktree.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
            || self.origin.is_some() && self.branch.as_deref() == Some(name)
    }

    pub fn belongs_to(&self, folder: &Path) -> bool {
        self.workspace == folder || self.folder() == folder
    }

    pub fn has_worktree(&self) -> bool {
        self.worktree.is_some_and(|it| it != WorktreeState::Removed)
    }

    /// What the session needs, does or has come to, such as `verified · merged`.
    pub fn standing(&self) -> String {
        let verdict = match self.status {
            _ if self.only_answered => Some("answered".to_owned()),
            Some(status) if !status.settles_work() && !self.reason.is_empty() => {
                Some(format!("{status}: {}", self.reason))
            }
            status => status.map(|status| status.to_string()),
        };
        let worktree = self.worktree.and_then(|state| match state {
            WorktreeState::Unmerged => (!self.only_answered).then_some("not merged"),
            WorktreeState::Merged => Some("merged"),
            WorktreeState::PartlyMerged => Some("partly merged"),
            WorktreeState::Removed => Some("worktree removed"),
        });
        let tasks = format!("{} of {}", self.tasks_done, text::count(self.tasks, "task"));
        let published = self.pull_request.as_ref().map(PullRequest::words);
        let is_over = self.pull_request.as_ref().is_some_and(PullRequest::is_over);
        // A turn under way leaves no verdict, so this is a watch that waits.
        let is_watching = published.is_some() && self.status.is_some_and(Status::is_verdict);
        let facts = match self.state {
            SessionState::Working if is_watching => [published, None],
            SessionState::Idle | SessionState::Closed if is_over => [published, None],
            SessionState::NeedsYou => [self.question.clone(), None],
            SessionState::Working => {
                [Some("working".into()), (self.tasks > 0).then_some(tasks).or(published)]
            }
            SessionState::Idle | SessionState::Closed => {
                [verdict, published.or(worktree.map(str::to_owned))]
            }
        };
        let jobs = (self.jobs > 0).then(|| text::count(self.jobs, "job"));
        facts.into_iter().chain([jobs]).flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// A session needs its user, or has finished. Its JSON is what a phone is sent.
#[derive(Serialize, Deserialize)]
pub struct Alert {
    pub session: String,
    pub message: String,
}
