//! Sub-agents, and the reports that they hand back. Their JSON is a stored format.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentId, ObjectId, Toolset, TreeChange};
use crate::plan::{Task, TaskState};
use crate::text;

const MAX_NAMED_FILES: usize = 40;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The agent that the user talks to.
    #[default]
    Main,
    /// Does one task of a plan, in a worktree.
    Task,
    /// Fixes the combined work of a plan's tasks, in the user's folder.
    Repair,
    /// Spawned by the main agent to make changes, in a worktree.
    Worker,
    /// Spawned by the main agent to read the user's folder.
    Explorer,
    /// Reads another agent's work.
    Reviewer,
    /// Makes one of several attempts, in a worktree.
    Attempt,
    /// Does one round of a loop, in the user's folder.
    Round,
}

impl Role {
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Explorer | Self::Reviewer)
    }

    /// True if the agent changes the user's folder itself.
    pub fn works_in_place(self) -> bool {
        matches!(self, Self::Main | Self::Repair | Self::Round)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SubagentSpec {
    /// The task's id, with a number added if the session has had an agent of that name.
    pub agent: AgentId,
    pub role: Role,
    pub task: Task,
    /// A model to use in place of the session's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A snapshot to make the worktree from, in place of the user's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<ObjectId>,
    #[serde(default, skip_serializing_if = "Toolset::is_whole")]
    pub tools: Toolset,
}

impl SubagentSpec {
    /// The agent gets its name when the spec is registered.
    pub fn new(role: Role, task: Task) -> Self {
        Self { role, task, ..Self::default() }
    }
}

/// What a sub-agent's worktree was made from, which its work is merged against.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeBase {
    /// The user's folder when the worktree was made or last rebased.
    pub origin: ObjectId,
    /// The worktree without the sub-agent's work.
    pub base: ObjectId,
    /// The files that had a conflict, each with the user's own part in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contested: Vec<TreeChange>,
    /// The worktree with the work that it has by now. One entry has both, so that no crash parts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<ObjectId>,
}

/// Where a task is that does not run on the user's machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub runner: String,
    /// The node, once the task has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Why the task is queued, in Slurm's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Placement {
    pub fn queued(runner: &str) -> Self {
        Self { runner: runner.to_owned(), ..Self::default() }
    }

    /// Reads after a task's state, as in "running on n1".
    pub fn words(&self) -> String {
        match (&self.host, &self.reason) {
            (Some(host), _) => format!("on {host}"),
            (None, Some(reason)) => format!("for {}: {reason}", self.runner),
            (None, None) => format!("for {}", self.runner),
        }
    }
}

/// What the user's repository is in the middle of.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitState {
    /// The branch, or the start of the commit's id if `HEAD` is detached.
    pub branch: Option<String>,
    /// The operation under way, such as `rebase`.
    pub operation: Option<String>,
}

/// How a task ended. All but `summary`, `findings` and `review` are facts that Reins fills in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskReport {
    /// Why the task ended as it did.
    pub reason: String,
    /// The agent's last words.
    pub summary: String,
    pub files: Vec<String>,
    /// Files that the agent wrote, but that cannot be merged since they are ignored or secret.
    pub left_out: Vec<String>,
    /// Each command, and whether it passed when it last ran.
    pub checks: Vec<(String, bool)>,
    /// The cost in US dollars, if the price is known.
    pub cost: Option<f64>,
    pub milliseconds: u64,
    /// What the reviewer still objected to.
    pub findings: Option<String>,
    /// In a reviewer's own report: the findings of its verdict, if it gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Vec<String>>,
    /// Where work that was not merged is kept.
    pub kept: Option<String>,
}

pub fn open_findings_warning(findings: &str) -> String {
    format!("Still open from the review: {findings}")
}

impl TaskReport {
    pub fn cost_and_time(&self) -> String {
        let cost = self.cost.map(|cost| format!("${cost:.2} · ")).unwrap_or_default();
        cost + &text::duration(Duration::from_millis(self.milliseconds))
    }

    /// What the user should not miss.
    pub fn warnings(&self) -> Vec<String> {
        let findings = self.findings.as_deref().map(open_findings_warning).into_iter();
        findings
            .chain(
                self.unmerged().map(|names| format!("Not merged, as ignored or secret: {names}")),
            )
            .chain(self.kept.iter().map(|path| format!("Its work is kept in {path}")))
            .collect()
    }

    fn unmerged(&self) -> Option<String> {
        (!self.left_out.is_empty()).then(|| text::some_of(&self.left_out, MAX_NAMED_FILES))
    }

    /// The report as both people and models read it.
    pub fn to_text(&self, task: &Task, state: TaskState) -> String {
        let check = |(command, ok): &(String, bool)| {
            format!("`{command}` {}", if *ok { "passed" } else { "failed" })
        };
        let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
        let checks: Vec<_> = self.checks.iter().map(check).collect();
        let cost = self.cost.map_or("unknown".to_owned(), |cost| format!("${cost:.2}"));
        let rows = [
            (
                "Outcome",
                Some(format!("{state}; {}", self.reason).trim_end_matches([';', ' ']).to_owned()),
            ),
            ("Files", Some(or_none(text::some_of(&self.files, MAX_NAMED_FILES)))),
            ("Not merged", self.unmerged()),
            ("Checks", Some(or_none(checks.join(", ")))),
            ("Cost", Some(cost)),
            ("Time", Some(text::duration(Duration::from_millis(self.milliseconds)))),
            ("Kept in", self.kept.clone()),
            ("Open findings", self.findings.clone()),
            ("Summary", Some(or_none(self.summary.clone()))),
        ];
        // Values are indented, so that an agent's words cannot pass for one of the facts.
        let row = |(name, value): (&str, Option<String>)| {
            Some(format!("\n{name}: {}", value?.replace('\n', "\n  ")))
        };
        let rows: String = rows.into_iter().filter_map(row).collect();
        format!("## {}: {}{rows}", task.id, task.title)
    }
}
