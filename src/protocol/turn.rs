//! How a turn ended. Its JSON is a stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Proof;
use crate::plan::Drift;
use crate::text;

/// The verdict on everything since a prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub status: Status,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<EndCause>,
    /// True if the turn had no work for a check to judge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_answered: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// Files that changed while a command ran outside the sandbox, and so count as the user's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubtful: Vec<String>,
    /// True if not every write was recorded, so that `changed` and `tests_changed` may be
    /// incomplete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_unknown: bool,
    /// Tests that existed before and were changed or deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests_changed: Vec<String>,
    #[serde(default, skip_serializing_if = "Proof::is_empty")]
    pub proof: Proof,
    /// How the changed files differ from the approved plan.
    #[serde(default, skip_serializing_if = "Drift::is_empty")]
    pub drift: Drift,
    /// The items that the agent's to-do list still has open. They do not affect the status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_todos: Vec<String>,
    /// Queued messages that the turn ended too early to deliver.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsent: Vec<String>,
}

/// The reasons for an ending that code reacts to. Nothing decides by the words of a reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndCause {
    /// Reins stopped in the middle of the turn.
    Crash,
    /// The work conflicts with other edits.
    Conflict,
    /// One of the task's checks was not allowed to run.
    CheckWithheld,
    /// The checks pass only with changed tests or check files, which the user may accept.
    ChangedTests,
    /// A check no longer runs the tests that it ran, or can no longer fail.
    Weakened,
    /// A check failed in the same way before the work.
    FailedBefore,
    /// A check has both failed and passed on the same files.
    Flaky,
    /// The checks passed, but no test ran, files kept changing, or an experiment could not be made.
    Inconclusive,
}

impl TurnEnd {
    pub const CRASH_REASON: &str = "Reins stopped in the middle of this turn";

    pub fn new(status: Status, reason: String) -> Self {
        Self {
            status,
            reason,
            cause: None,
            only_answered: false,
            changed: Vec::new(),
            doubtful: Vec::new(),
            changes_unknown: false,
            tests_changed: Vec::new(),
            proof: Proof::default(),
            drift: Drift::default(),
            open_todos: Vec::new(),
            unsent: Vec::new(),
        }
    }

    /// Whether checks are set, and neither establish the work nor fail it.
    pub fn is_unproven(&self) -> bool {
        self.status == Status::Unverified && self.cause.is_some()
    }

    /// True for a plain answer, which no work that is still unverified comes with.
    pub fn is_answer(&self) -> bool {
        let has_changes =
            self.changes_unknown || !self.changed.is_empty() || !self.doubtful.is_empty();
        self.only_answered && !has_changes
    }

    /// The status as people read it. For scripts, a plain answer stays `unverified`.
    pub fn word(&self) -> String {
        if self.is_answer() { "answered".to_owned() } else { self.status.to_string() }
    }

    /// What follows the status, such as ` · 2 checks passed · 3 files changed`.
    pub fn details(&self) -> String {
        if self.is_answer() {
            return " · no files changed".to_owned();
        }
        let changed = format!("{} changed", text::count(self.changed.len(), "file"));
        let parts = [Some(&self.reason), (!self.changed.is_empty()).then_some(&changed)];
        parts
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty())
            .flat_map(|p| [" · ", p])
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let names = text::some_of(&self.tests_changed, 8);
        let tests =
            (!names.is_empty()).then(|| format!("Existing tests were changed or deleted: {names}"));
        let doubtful = (!self.doubtful.is_empty()).then(|| {
            let names = text::some_of(&self.doubtful, 8);
            format!(
                "Changed by a command or by you, so only a forced undo takes them back: {names}"
            )
        });
        let unknown = self.changes_unknown.then(|| "Not every change was recorded.".to_owned());
        let open = (!self.open_todos.is_empty()).then(|| {
            let items = Vec::from_iter(self.open_todos.iter().map(|item| text::fit(item, 60)));
            let count = text::count(items.len(), "to-do item");
            format!("{count} left open: {}", text::some_of(&items, 3))
        });
        let about_files = tests.into_iter().chain(doubtful).chain(unknown);
        about_files.chain(self.drift.warnings()).chain(open).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Verified,
    /// The checks pass, and the session has changed nothing.
    Unchanged,
    Unverified,
    /// The agent says that it cannot finish.
    Blocked,
    Planned,
    Failed,
    Limit,
    Interrupted,
    Error,
}

impl Status {
    /// Whether the work is over. If not, the next turn takes it up again.
    pub fn settles_work(self) -> bool {
        matches!(self, Self::Verified | Self::Unchanged | Self::Unverified)
    }

    pub fn has_passed_checks(self) -> bool {
        matches!(self, Self::Verified | Self::Unchanged)
    }

    /// Whether the work came to its end, and was judged.
    pub fn is_verdict(self) -> bool {
        self.settles_work() || self == Self::Failed
    }

    /// Such as `✗ failed · 2 checks did not pass`.
    pub fn with_reason(self, reason: &str) -> String {
        format!("{} {self}{}{reason}", self.glyph(), if reason.is_empty() { "" } else { " · " })
    }

    pub fn glyph(self) -> char {
        match self {
            Self::Verified => '✓',
            Self::Unchanged | Self::Unverified | Self::Planned => '○',
            Self::Blocked => '!',
            Self::Failed | Self::Error => '✗',
            Self::Limit | Self::Interrupted => '■',
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
