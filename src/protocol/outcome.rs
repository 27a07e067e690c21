//! What came of a call or a command. Their JSON is a stored format.

use serde::{Deserialize, Serialize};

use super::{FileDiff, Image, SeenFiles};
use crate::plan::TaskState;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub call: String,
    pub outcome: CallOutcome,
    /// Why a failed call never reached its tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_run: Option<NotRun>,
    /// What the model reads.
    pub output: String,
    /// A few words for the folded line, such as `18 lines`.
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<FileDiff>,
    /// The files whose content the agent now knows.
    #[serde(flatten)]
    pub seen: SeenFiles,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The job that the call has left running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<usize>,
    /// What the user said when they rejected the call. Empty for a plain no.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
}

impl CallResult {
    pub fn new(
        outcome: CallOutcome,
        summary: impl Into<String>,
        output: impl Into<String>,
    ) -> Self {
        Self { outcome, summary: summary.into(), output: output.into(), ..Self::default() }
    }

    pub fn done(summary: impl Into<String>, output: impl Into<String>) -> Self {
        Self::new(CallOutcome::Done, summary, output)
    }

    pub fn failed(output: impl Into<String>) -> Self {
        Self::new(CallOutcome::Failed, "failed", output)
    }

    pub fn rejected(feedback: &str, output: impl Into<String>) -> Self {
        let feedback = Some(feedback.trim().into());
        Self { feedback, ..Self::new(CallOutcome::Rejected, "rejected", output) }
    }

    /// A call that the policy or the sandbox has refused, as opposed to the user.
    pub fn refused(output: impl Into<String>) -> Self {
        Self { not_run: Some(NotRun::Refused), ..Self::new(CallOutcome::Failed, "refused", output) }
    }

    /// A call with wrong arguments, or to a tool that does not exist.
    pub fn invalid(output: impl Into<String>) -> Self {
        Self { not_run: Some(NotRun::Invalid), ..Self::new(CallOutcome::Failed, "invalid", output) }
    }

    /// True if the tool ran to its end, whether or not it succeeded.
    pub fn has_run(&self) -> bool {
        matches!(self.outcome, CallOutcome::Done | CallOutcome::Failed) && self.not_run.is_none()
    }

    pub fn is_refusal(&self) -> bool {
        self.not_run == Some(NotRun::Refused)
    }

    pub fn ok(&self) -> bool {
        self.outcome == CallOutcome::Done
    }

    /// The workspace's files that the call has changed.
    pub fn edited(&self) -> impl Iterator<Item = String> {
        let paths = self.diffs.iter().filter(|_| self.ok()).map(|diff| diff.stat.path.clone());
        paths.filter(|path| !path.starts_with('/'))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotRun {
    Refused,
    Invalid,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    #[default]
    Done,
    Failed,
    /// The user said no.
    Rejected,
    /// The user asked for a revision of the plan, which is no failure.
    SentBack,
    /// The call never started, or an interrupt ended it.
    Cancelled,
    /// The sub-agent that the call ran waits for an answer.
    Blocked,
    /// Reins stopped, or lost its node, while the call ran.
    Unknown,
}

impl From<TaskState> for CallOutcome {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Accepted => Self::Done,
            TaskState::Blocked => Self::Blocked,
            TaskState::Failed | TaskState::Skipped | TaskState::Paused => Self::Failed,
            TaskState::Waiting | TaskState::Queued | TaskState::Running => Self::Failed,
        }
    }
}

impl CallOutcome {
    pub fn glyph(self) -> char {
        match self {
            Self::Done => '✓',
            Self::Failed | Self::Rejected => '✗',
            Self::SentBack => '↩',
            Self::Cancelled => '■',
            Self::Blocked => '!',
            Self::Unknown => '?',
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    pub ok: bool,
    /// How the command ended and how long it took, such as `exit 1 · 0.4 s`.
    pub summary: String,
    pub output: String,
    /// True if a check's program is missing or timed out, so that its failure says nothing of the work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub could_not_run: bool,
}

impl CommandRun {
    pub fn of(command: String, result: CallResult) -> Self {
        let (ok, summary, output) = (result.ok(), result.summary, result.output);
        Self { command, ok, summary, output, could_not_run: false }
    }

    /// The command and its output, as a model is shown them.
    pub fn for_model(&self) -> String {
        format!("\n$ {}  ({})\n{}\n", self.command, self.summary, self.output)
    }

    pub fn outcome(&self) -> CallOutcome {
        if self.ok { CallOutcome::Done } else { CallOutcome::Failed }
    }
}
