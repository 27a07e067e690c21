//! Finds why a task failed, by rules over the journal's facts. The first rule that fits is taken.

use serde::{Deserialize, Serialize};

use crate::protocol::{
    CallOutcome, EndCause, Layer, Problem, ProblemKind, Record, Status, TurnEnd,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Crash,
    Storage,
    Conflict,
    Overflow,
    Provider,
    MissingProgram,
    CheckWithheld,
    Combination,
    Blocked,
    Summarised,
    Limit,
    Beyond,
    /// The work passed its checks, and then turned out to be wrong.
    Missed,
}

impl Cause {
    /// The cause's area, its rule, and the change that is most likely to help.
    pub fn account(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Crash => (
                "state",
                "Reins was stopped in mid-turn",
                "Run long work inside tmux, or with `reins run`.",
            ),
            Self::Storage => (
                "state",
                "a file of Reins' own could not be used",
                "Free disk space; `reins doctor` finds the rest.",
            ),
            Self::Conflict => (
                "state",
                "its work conflicted with other edits",
                "Give tasks files of their own, and leave those alone.",
            ),
            Self::Overflow => (
                "context",
                "the request did not fit the window",
                "Use a model with a larger `context`.",
            ),
            Self::Provider => (
                "environment",
                "the provider failed",
                "List a second provider in `routing.models`, or pass --afk.",
            ),
            Self::MissingProgram => (
                "environment",
                "a check or a set-up command could not run",
                "Install what it needs; try it with `reins sandbox`.",
            ),
            Self::CheckWithheld => {
                ("verification", "a check was not allowed to run", "Give that check with --check.")
            }
            Self::Combination => (
                "verification",
                "tasks passed alone, and failed together",
                "Give each task a check that covers its callers.",
            ),
            Self::Blocked => (
                "environment",
                "it failed after an action was refused",
                "Allow the host, folder or command that `reins log` names.",
            ),
            Self::Summarised => (
                "context",
                "it failed after its context was summarised",
                "Ask for smaller tasks, and /pin what must last.",
            ),
            Self::Limit => (
                "task",
                "it ran into a limit",
                "Split the task, or raise --max-turns or --max-cost.",
            ),
            Self::Beyond => (
                "task",
                "its checks kept failing",
                "Say more of what you want, or add a stronger model.",
            ),
            Self::Missed => (
                "verification",
                "it passed its checks, but was wrong or undone",
                "Add a check for what went wrong.",
            ),
        }
    }
}

/// The facts of one job that the rules look at.
#[derive(Default)]
pub struct Facts {
    error: Option<Problem>,
    was_summarised: bool,
    has_unknown_outcome: bool,
    /// Whether the last check that failed could not run at all.
    could_not_run: bool,
}

impl Facts {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Error(problem) => self.error = Some(problem.clone()),
            Record::Compacted { summary, .. } => self.was_summarised |= !summary.is_empty(),
            Record::CallResult(result) => {
                self.has_unknown_outcome |= result.outcome == CallOutcome::Unknown
            }
            Record::Check(run) if !run.ok => self.could_not_run = run.could_not_run,
            _ => {}
        }
    }

    /// `None` for a job that has not failed. `led_tasks` says that sub-agents did a plan's work.
    pub fn cause(&self, end: &TurnEnd, was_blocked: bool, led_tasks: bool) -> Option<Cause> {
        let error = self.error.as_ref().filter(|_| end.status == Status::Error);
        let layer = error.map(|problem| problem.layer);
        Some(match end.status {
            _ if end.cause == Some(EndCause::Crash) => Cause::Crash,
            Status::Verified
            | Status::Unchanged
            | Status::Unverified
            | Status::Blocked
            | Status::Planned
            | Status::Interrupted => {
                return None;
            }
            _ if self.has_unknown_outcome => Cause::Crash,
            _ if layer == Some(Layer::State) => Cause::Storage,
            _ if end.cause == Some(EndCause::Conflict) => Cause::Conflict,
            _ if error.is_some_and(|it| it.kind == Some(ProblemKind::ContextOverflow)) => {
                Cause::Overflow
            }
            _ if layer.is_some_and(Layer::is_provider) => Cause::Provider,
            _ if layer.is_some() || self.could_not_run => Cause::MissingProgram,
            _ if end.cause == Some(EndCause::CheckWithheld) => Cause::CheckWithheld,
            Status::Failed if led_tasks => Cause::Combination,
            _ if was_blocked => Cause::Blocked,
            _ if self.was_summarised => Cause::Summarised,
            Status::Limit => Cause::Limit,
            Status::Failed | Status::Error => Cause::Beyond,
        })
    }
}
