//! What the engine asks of the user. A question is an event with an id, answered by a command
//! with that id; the first answer wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AgentId, FileDiff, PullRequestDraft, Status};
use crate::plan::{Amendments, Change, Plan};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QuestionId(pub u64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingQuestion {
    pub id: QuestionId,
    pub agent: AgentId,
    pub question: Question,
    /// When the question was asked, if it can time out while the user is away.
    #[serde(rename = "lapses_from")]
    pub times_out_from: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// `draft` is the whole new text, offered for amending when one file changes.
    Edit {
        diffs: Vec<FileDiff>,
        draft: Option<String>,
    },
    /// `reason` is why the agent wants to leave the sandbox. `concern` is why the policy asks.
    Command {
        command: String,
        sandboxed: bool,
        reason: Option<String>,
        concern: Option<String>,
    },
    /// `name` is an allowed name that resolved to this private address. If the command is not
    /// `waiting`, it has failed already, so "once" is not offered.
    Host {
        host: String,
        name: Option<String>,
        command: String,
        waiting: bool,
    },
    Grant {
        path: String,
        writable: bool,
        command: String,
    },
    /// The command waits to overwrite or delete a file that cannot be saved for an undo.
    Unsaved {
        path: String,
        reason: String,
        command: String,
    },
    /// A call to an MCP tool, with its arguments as JSON.
    Tool {
        name: String,
        arguments: String,
        concern: Option<String>,
    },
    /// `files` are the name and text of each of the project's settings files. `planted` are the
    /// hooks and settings that commands wrote.
    Trust {
        files: Vec<(String, String)>,
        planted: Vec<String>,
        /// Which of the user's variables go to which server.
        #[serde(default)]
        notes: Vec<String>,
    },
    /// To settle a conflict, a task would change what the user wrote.
    Overrule {
        diffs: Vec<FileDiff>,
    },
    /// Asks for approval of the plan that this agent journaled last.
    Plan,
    /// The user may always answer in their own words. An open question has no `options`.
    Choice {
        question: String,
        options: Vec<String>,
        recommended: Option<usize>,
    },
    /// One step of an MCP server's request for input. Enter takes the `marked` option, and a no
    /// declines the whole request.
    Server {
        server: String,
        words: String,
        options: Vec<String>,
        marked: Option<usize>,
        /// True if the answer is typed, and the options only keep a value or leave it out.
        is_typed: bool,
        /// The web page that the user is asked to open, which `words` show too.
        address: Option<String>,
    },
    /// Files changed and no check is set: should this usual one run?
    Check {
        command: String,
    },
    /// A subscription is out, for this reason. May these models go on, for money?
    Pay {
        reason: String,
        models: Vec<String>,
    },
    /// `/commit` would commit work that has this verdict.
    Commit {
        status: Status,
        reason: String,
    },
    /// `Answer::Text` is the edited wording, after which the draft is shown again.
    PullRequest(Box<PullRequestDraft>),
}

impl Question {
    pub fn title(&self) -> String {
        match self {
            Self::Edit { diffs, .. } => match &diffs[..] {
                [only] => match only.stat.change {
                    Change::Added => format!("Create {}", only.stat.path),
                    Change::Modified => format!("Edit {}", only.stat.path),
                    Change::Removed => format!("Delete {}", only.stat.path),
                },
                several => format!("Change {}", text::count(several.len(), "file")),
            },
            Self::Command { sandboxed: true, .. } => "Run this command?".into(),
            Self::Command { reason: Some(_), .. } => {
                "Run this outside the sandbox, with all your access?".into()
            }
            Self::Command { .. } => "Run this command? It is not sandboxed".into(),
            Self::Tool { name, .. } => format!("Call {name}?"),
            Self::Host { .. } => "Let the agent reach this host?".into(),
            Self::Grant { writable: true, .. } => "Let the agent write here?".into(),
            Self::Grant { .. } => "Let the agent read here?".into(),
            Self::Unsaved { .. } => "Let the command change this, with no undo?".into(),
            Self::Trust { .. } => {
                "Trust this? It can run commands and choose where your key goes".into()
            }
            Self::Overrule { .. } => "A conflict: let the task change your edit?".into(),
            Self::Plan => "A plan is ready".into(),
            Self::Choice { .. } => "A question for you".into(),
            Self::Server { server, .. } => format!("The MCP server {server} asks"),
            Self::Check { .. } => "No check is set. Verify the work with this one?".into(),
            Self::Pay { .. } => "Spend money in place of your subscription?".into(),
            Self::Commit { .. } => "This work is not verified. Commit it anyway?".into(),
            Self::PullRequest(draft) => draft.question(),
        }
    }

    /// Whether the only way to answer is in words.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Choice { options, .. } if options.is_empty())
    }

    /// Whether a refusal can have a reason, which the agent is told.
    pub fn takes_reason(&self) -> bool {
        !matches!(
            self,
            Self::Check { .. }
                | Self::Commit { .. }
                | Self::PullRequest(_)
                | Self::Pay { .. }
                | Self::Host { .. }
                | Self::Grant { .. }
                | Self::Unsaved { .. }
                | Self::Trust { .. }
                | Self::Server { .. }
        )
    }

    /// Each way of saying yes, with its label, for a front end that has buttons.
    pub fn approvals(&self) -> Vec<(String, Answer)> {
        use Answer::{Always, Forever, Yes};
        let ways: &[_] = match self {
            Self::Edit { .. } => &[("Apply", Yes), ("Apply all edits this session", Always)],
            Self::Command { .. } => &[("Run", Yes), ("Allow this one until you quit", Always)],
            Self::Tool { .. } => &[("Call", Yes), ("Allow this tool until you quit", Always)],
            Self::Host { waiting: true, .. } => {
                &[("Once", Yes), ("This session", Always), ("Always", Forever)]
            }
            Self::Host { waiting: false, .. } => &[("This session", Always), ("Always", Forever)],
            Self::Grant { .. } => {
                &[("Allow, this session", Yes), ("Always, in this project", Always)]
            }
            Self::Unsaved { .. } => &[("This file", Yes), ("All of this command's", Always)],
            Self::Trust { .. } => &[("Trust", Yes)],
            Self::Overrule { .. } => &[("Take this", Yes)],
            Self::Plan => &[("Approve", Yes)],
            Self::Pay { .. } => &[("Pay, this session", Yes), ("Always pay", Always)],
            Self::Commit { .. } => &[("Commit anyway", Yes)],
            Self::PullRequest(_) => &[("Commit and push", Yes)],
            Self::Check { .. } => {
                &[("Yes, this session", Yes), ("Always, in this project", Always)]
            }
            Self::Server { options, .. } => {
                return options.iter().cloned().zip((0..).map(Answer::Choose)).collect();
            }
            Self::Choice { options, recommended, .. } => {
                let way = |(index, option): (usize, &String)| {
                    let note = if Some(index) == *recommended { " (recommended)" } else { "" };
                    (format!("{option}{note}"), Answer::Choose(index))
                };
                return options.iter().enumerate().map(way).collect();
            }
        };
        ways.iter().map(|(words, answer)| ((*words).to_owned(), answer.clone())).collect()
    }

    /// The exact subject of the question, and remarks on it. Diffs and plans are not included.
    pub fn details(&self) -> (Option<String>, Vec<String>) {
        let (subject, remarks) = match self {
            Self::Edit { .. } | Self::Overrule { .. } | Self::Plan => return (None, Vec::new()),
            Self::Choice { question, .. } => return (None, vec![question.clone()]),
            Self::Command { command, reason, concern, .. } => (
                command.clone(),
                vec![concern.clone(), reason.as_ref().map(|why| format!("The agent says: {why}"))],
            ),
            Self::Tool { arguments, concern, .. } => (arguments.clone(), vec![concern.clone()]),
            Self::Host { host, name, command, .. } => {
                let led = name.as_ref().map(|name| format!("{name} leads to this private address"));
                (host.clone(), vec![led, Some(format!("For: {command}"))])
            }
            Self::Grant { path, command, .. } => {
                (path.clone(), vec![Some(format!("For: {command}"))])
            }
            Self::Unsaved { path, reason, command } => (
                path.clone(),
                vec![
                    Some(format!("It cannot be saved: {reason}")),
                    Some(format!("For: {command}")),
                ],
            ),
            Self::Trust { files, planted, notes } => {
                let files: Vec<_> =
                    files.iter().map(|(name, text)| format!("{name}:\n{text}")).collect();
                (
                    files.join("\n\n"),
                    planted
                        .iter()
                        .map(|path| Some(format!("{path} was written by a command")))
                        .chain(notes.iter().cloned().map(Some))
                        .collect(),
                )
            }
            Self::Server { words, .. } => (words.clone(), Vec::new()),
            Self::Check { command } => (command.clone(), Vec::new()),
            Self::Pay { reason, models } => (models.join(", "), vec![Some(reason.clone())]),
            Self::Commit { status, reason } => (status.with_reason(reason), Vec::new()),
            Self::PullRequest(draft) => {
                (draft.to_text(), draft.warnings.iter().cloned().map(Some).collect())
            }
        };
        (Some(subject), remarks.into_iter().flatten().collect())
    }

    /// The question in a few words, for a notification.
    pub fn summary(&self) -> String {
        match self {
            Self::Edit { .. } | Self::Overrule { .. } => "an edit needs your approval".into(),
            Self::Command { command, .. } | Self::Check { command } => format!("run `{command}`?"),
            Self::Tool { name, .. } => format!("call {name}?"),
            Self::Host { host, .. } => format!("reach {host}?"),
            Self::Grant { path, .. } => format!("open {path}?"),
            Self::Unsaved { path, .. } => format!("change {path}, with no undo?"),
            Self::Trust { .. } => "trust this project's settings?".into(),
            Self::Pay { .. } => "spend money in place of your subscription?".into(),
            Self::Commit { .. } => "commit work that is not verified?".into(),
            Self::Server { server, .. } => format!("the MCP server {server} asks for input"),
            Self::PullRequest(_) => "a pull request waits for your yes".into(),
            Self::Plan => "a plan needs your approval".into(),
            Self::Choice { question, .. } => question.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    /// Yes, and don't ask this again.
    Always,
    /// Yes, and don't ask this again in later sessions either.
    Forever,
    No {
        reason: String,
    },
    /// Nobody is there to answer.
    Nobody,
    Choose(usize),
    /// The user's own words: an answer that was not among the options, or an amended draft.
    Text(String),
    Plan {
        #[serde(rename = "ruling")]
        decision: PlanDecision,
        amendments: Amendments,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanDecision {
    /// With `fresh`, the work starts without the conversation that led to the plan.
    Approve {
        fresh: bool,
    },
    Reject {
        reason: String,
    },
    /// The user's own version of the plan, which is shown in its place.
    Edit(Box<Plan>),
}

impl Answer {
    /// A front end may also answer a plan with a plain yes or no.
    pub fn into_plan_decision(self) -> (PlanDecision, Amendments) {
        let decision = match self {
            Self::Plan { decision, amendments } => return (decision, amendments),
            Self::Yes | Self::Always | Self::Forever => PlanDecision::Approve { fresh: false },
            Self::No { reason } | Self::Text(reason) => PlanDecision::Reject { reason },
            Self::Choose(_) | Self::Nobody => PlanDecision::Reject { reason: String::new() },
        };
        (decision, Amendments::default())
    }
}
