//! What a session looks like to its user, as plain data.
//!
//! [`Fold`] alone decides what each journal entry and live delta shows. A front end only renders
//! the [`Update`]s, and matches on every [`Item`], so that it cannot miss what another one shows.

mod fold;
mod note;
mod report;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use fold::Fold;
pub use note::{Note, note_text};
pub use report::{NextStep, Report, TaskRow, check_result, test_title};

use crate::plan::TaskState;
use crate::plan::layout::PlanLayout;
use crate::protocol::{
    AgentId, CallResult, CommandRun, Placement, Problem, TaskReport, ToolCall, preview,
};

/// Goes before the message in an `Item::Undelivered`.
pub const UNDELIVERED: &str = "Not delivered: ";

/// Names an item. Ids are unique across agents, and a later item has a higher one.
pub type ItemId = usize;

/// One change to one agent's transcript.
pub struct Update {
    pub agent: AgentId,
    pub id: ItemId,
    pub edit: Edit,
}

pub enum Edit {
    /// Appends an item.
    Add(Item),
    /// Appends an item that is still streaming, and so is not journaled yet.
    Draft(Item),
    /// Continues a draft's text, or a drafted call's arguments, with those of this item.
    Extend(Item),
    /// Removes a draft, and appends the journaled item that the draft was a preview of.
    Settle { draft: ItemId, item: Item },
    /// Replaces a call in place, because it has started, printed something or ended.
    Progress(Call),
    /// Replaces a report in place, because `prove` has news or other work has begun.
    Revise(Box<Report>),
    /// Removes a draft or a queued message.
    Remove,
    /// Removes a draft whose reply broke off and will be requested again.
    Discard,
}

pub enum Item {
    Prompt(String),
    /// A sub-agent's first prompt, which Reins wrote from its task.
    Brief(String),
    /// A message typed during a turn, until it is delivered as a prompt.
    Queued(String),
    Reasoning(String),
    /// A model's words, in Markdown.
    Answer(String),
    Call(Call),
    Plan(Box<PlanLayout>),
    /// A sub-agent's new state, in the main agent's transcript.
    Task {
        agent: AgentId,
        state: TaskState,
        report: Option<Box<TaskReport>>,
        placement: Option<Box<Placement>>,
    },
    /// The reports of all of a plan's tasks, as the main agent reads them. Repeats the `Task` items.
    TaskReports(String),
    Note(Note),
    Warning(String),
    /// The warning that the turn ended before a queued message was delivered.
    Undelivered(String),
    /// An undo has spared files that the user edited, which a forced undo would take back.
    PartialUndo,
    Error(Problem),
    /// The verdict that ends a turn, with what it rests on.
    Report(Box<Report>),
}

/// A tool call, or a command that Reins or the user ran.
#[derive(Clone, Default)]
pub struct Call {
    /// Shared, because arguments can be megabytes and each step of a call clones it.
    pub request: Arc<ToolCall>,
    /// `None` for a tool call. For a command, `request` holds only a label as its name.
    pub command: Option<String>,
    pub started: bool,
    /// The latest lines of output while the call runs.
    pub live_output: String,
    pub result: Option<Box<CallResult>>,
}

impl Call {
    pub const CHECK: &str = "check";
    pub const REINS: &str = "reins";
    pub const SETUP: &str = "setup";
    pub const USER: &str = "you";

    fn requested(request: ToolCall) -> Self {
        Self { request: request.into_normal().into(), ..Self::default() }
    }

    pub fn running(label: &str, command: String) -> Self {
        let request = ToolCall { name: label.into(), ..ToolCall::default() };
        Self { command: Some(command), started: true, ..Self::requested(request) }
    }

    pub fn finished(label: &str, run: CommandRun) -> Self {
        let result = CallResult::new(run.outcome(), run.summary, run.output);
        Self { result: Some(result.into()), ..Self::running(label, run.command) }
    }

    /// The mark of a call that has ended.
    pub fn glyph(&self) -> Option<char> {
        Some(match self.result.as_ref()? {
            _ if self.is_inconclusive() => '•',
            result => result.outcome.glyph(),
        })
    }

    /// True if the call went through, but says nothing of its command's success, and so gets no tick.
    /// A job may have failed or still run, and some commands exit with 0 either way.
    pub fn is_inconclusive(&self) -> bool {
        let Some(result) = self.result.as_ref().filter(|result| result.ok()) else { return false };
        match &*self.request.name {
            "bash" => result.job.is_some() || crate::plan::cannot_fail(&self.subject()),
            name => name == "job",
        }
    }

    /// The command, path or pattern that the call is about.
    pub fn subject(&self) -> String {
        let ToolCall { name, arguments, .. } = &*self.request;
        self.command.clone().unwrap_or_else(|| preview::subject(name, arguments))
    }
}
