//! The wording of one-line notes about what Reins did.

use std::fmt;

use crate::protocol::{ChangeDecision, DecidedBy, Measure, Record, Topic};

const AWAY: &str =
    "You are away: questions take their recommended answer, and what needs approval is refused.";

/// Only a note that some front end words in its own way has a variant of its own.
pub enum Note {
    Text(String),
    Undo(String),
    Decision { question: String, answer: String, by: DecidedBy },
    ChecksFailed,
    SideQuestion(String),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Undo(text) => f.write_str(text),
            Self::Decision { question, answer, by } => {
                let away = if *by == DecidedBy::Default { " (you were away)" } else { "" };
                write!(f, "{question} → {answer}{away}")
            }
            Self::ChecksFailed => f.write_str("A check failed. The agent is asked to fix it."),
            Self::SideQuestion(text) => {
                write!(f, "Side question (not added to the agent's context): {text}")
            }
        }
    }
}

/// The line for a record that is shown as a plain note, and `None` for any other record.
pub fn note_text(record: &Record) -> Option<String> {
    Some(match record {
        Record::Credential { variable, host, .. } => format!("{variable} was sent to {host}"),
        Record::Serving { port, machine_port } => {
            let inner = (port != machine_port).then(|| format!(" (port {port} in the sandbox)"));
            let inner = inner.unwrap_or_default();
            format!("A server is open at http://localhost:{machine_port}{inner}")
        }
        Record::ChangeDecided(ChangeDecision { subject, written, .. }) if !written.is_empty() => {
            format!("You reverted {subject}.")
        }
        Record::PullRequest(pull_request) => pull_request.note(),
        Record::CheckSet { command } => format!("The check is now `{command}`."),
        Record::TestsAccepted { paths } => {
            format!("You accepted the changes to {}.", paths.join(", "))
        }
        Record::Briefing { topic, text } => match topic {
            Topic::Rejection { summary } | Topic::ShortCut { summary } => {
                format!("Sent back to the agent: {summary}.")
            }
            Topic::Instructions { path, .. } => format!("The agent was given {path}."),
            Topic::Correction | Topic::Jobs => format!("To the agent: {text}"),
            Topic::Feedback => text.clone(),
            _ => return None,
        },
        Record::Measure { measure: Some(Measure { command, maximize }) } => {
            let best = if *maximize { "highest" } else { "lowest" };
            format!("Attempts are ranked by `{command}`, {best} first.")
        }
        Record::Measure { measure: None } => "Attempts are ranked by their checks alone.".into(),
        Record::Attempt(attempt) => {
            let cells = attempt.cells().into_iter().filter(|cell| !cell.is_empty() && cell != "-");
            cells.chain(attempt.objection()).collect::<Vec<_>>().join(" · ")
        }
        Record::Restarted => "The agent starts over with a fresh context and worktree.".into(),
        Record::Pin { text } => format!("Pinned: {text}"),
        Record::Cleared { .. } => "Old tool output was cleared to make room.".into(),
        Record::Compacted { summary, .. } if summary.is_empty() => {
            "The work starts in a fresh context.".into()
        }
        Record::Compacted { .. } => "The conversation so far was summarised.".into(),
        Record::Model { name } => format!("The model is now {name}."),
        Record::Effort { effort: Some(effort) } => format!("The effort is now {effort}."),
        Record::Effort { effort: None } => "The effort is now each model's default.".into(),
        Record::Dial { dial } => format!("Reins chooses the models, with the dial at {dial}."),
        Record::Away { on: true, .. } => AWAY.into(),
        Record::Away { on: false, .. } => "You are back.".into(),
        Record::ImagesDropped { reason } => {
            format!("The images so far are left out, since {reason}")
        }
        Record::ReasoningDropped { reason } => {
            format!("Earlier reasoning is left out from here on, since {reason}")
        }
        _ => return None,
    })
}
