//! The words in which every front end tells of an entry that has no display of its own.

use super::{Measure, Record, Topic, Verdict};

const AWAY: &str =
    "You are away: questions take their recommended answer, and what needs approval is refused.";

impl Record {
    /// One line for the user, about something that Reins did on the side.
    pub fn aside(&self) -> Option<String> {
        match self {
            Self::Credential { variable, host, .. } => {
                Some(format!("{variable} was sent to {host}"))
            }
            Self::Serving { port, machine_port } => {
                let moved =
                    (port != machine_port).then(|| format!(" (port {port} in the sandbox)"));
                Some(format!(
                    "A server is open at http://localhost:{machine_port}{}",
                    moved.unwrap_or_default()
                ))
            }
            Self::Verdict(Verdict { subject, written, .. }) if !written.is_empty() => {
                Some(format!("You reverted {subject}."))
            }
            Self::Briefing { topic: Topic::Refusal { gist }, .. } => {
                Some(format!("Back to the agent: {gist}."))
            }
            Self::Rewind(rewind) => Some(rewind.words()),
            Self::Measure { measure: Some(Measure { command, maximize }) } => {
                let best = if *maximize { "highest" } else { "lowest" };
                Some(format!("Attempts are ranked by `{command}`, {best} first."))
            }
            Self::Measure { measure: None } => {
                Some("Attempts are ranked by their checks alone.".into())
            }
            Self::Trial(trial) => {
                let cells =
                    trial.cells().into_iter().filter(|cell| !cell.is_empty() && cell != "-");
                Some(cells.chain(trial.objection()).collect::<Vec<_>>().join(" · "))
            }
            Self::Afresh => Some("It starts over.".into()),
            Self::Pin { text } => Some(format!("Pinned: {text}")),
            Self::Cleared { .. } => Some("Old tool output was cleared to make room.".into()),
            Self::Compacted { summary, .. } if summary.is_empty() => {
                Some("The work starts in a fresh context.".into())
            }
            Self::Compacted { .. } => Some("The conversation so far was summarised.".into()),
            Self::Model { name } => Some(format!("The model is now {name}.")),
            Self::Dial { dial } => {
                Some(format!("Reins chooses the models, with the dial at {dial}."))
            }
            Self::Route(route) => Some(format!("Model: {}", route.words())),
            Self::Incident(incident) => incident.is_news().then(|| incident.words()),
            Self::Away { on: true, .. } => Some(AWAY.into()),
            Self::Away { on: false, .. } => Some("You are back.".into()),
            Self::ImagesDropped { reason } => {
                Some(format!("The images so far are left out, since {reason}"))
            }
            Self::Unsealed { reason } => {
                Some(format!("Earlier reasoning is left out from here on, since {reason}"))
            }
            _ => None,
        }
    }
}
