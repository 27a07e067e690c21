//! Findings that outlive an agent's context. They are entries of its branch, and go back with it.

use super::agent::Agent;
use super::session::Session;
use crate::protocol::{AgentId, CallResult, Event, Problem, Record, Topic};
use crate::text;
use crate::tools::Note;

/// In bytes: of one, and of all together.
pub const LONGEST_NOTE: usize = 1_000;
const BUDGET: usize = 8_000;

pub enum Author {
    Agent,
    /// The agent has yet to be told of the note.
    Reins,
}

impl Session {
    pub fn notes(&self, agent: &AgentId) -> Vec<String> {
        self.agent_state(agent, |state| state.essentials.notes.clone())
    }

    /// The inner error says why there is no room.
    pub fn add_note(
        &self,
        agent: &AgentId,
        text: String,
        author: Author,
    ) -> Result<Result<(), String>, Problem> {
        let mut notes = self.notes(agent);
        if notes.contains(&text) {
            return Ok(Ok(()));
        }
        notes.push(text.clone());
        if let Some(why) = excess(&notes) {
            return Ok(Err(why));
        }
        let record = match author {
            Author::Agent => Record::Note { text },
            Author::Reins => Record::Notes { notes },
        };
        self.record(agent, record).map(Ok)
    }

    /// Lessons and the user's own, which no attempt has had and no agent has written.
    pub fn notes_from_elsewhere(&self) -> Vec<String> {
        let mut notes = self.notes(&AgentId::main());
        for entry in self.hub().history() {
            match &entry.record {
                Record::Note { text } => notes.retain(|note| note != text),
                Record::Trial(trial) => notes.retain(|note| !trial.notes.contains(note)),
                _ => {}
            }
        }
        notes
    }

    /// The user's own version.
    pub fn set_notes(&self, notes: Vec<String>) -> Result<Event, Problem> {
        if let Some(why) = excess(&notes) {
            return Ok(Event::Notes { notes, refusal: Some(why) });
        } else if notes != self.notes(&AgentId::main()) {
            self.record(&AgentId::main(), Record::Notes { notes: notes.clone() })?;
        }
        Ok(Event::Told(format!("{} on this branch.", text::count(notes.len(), "note"))))
    }
}

impl Agent {
    pub fn note(&self, Note { text, replace }: Note) -> Result<CallResult, Problem> {
        let text = text.trim().to_owned();
        let added = match replace {
            _ if text.is_empty() => Err("The note is empty.".to_owned()),
            Some(true) if text.len() > BUDGET / 2 => {
                Err(format!("That is over {} bytes.", BUDGET / 2))
            }
            Some(true) => Ok(self.record(Record::Notes { notes: vec![text] })?),
            _ if text.len() > LONGEST_NOTE => {
                Err(format!("A note is at most {LONGEST_NOTE} bytes. Shorten it."))
            }
            _ => self.session.add_note(&self.id, text, Author::Agent)?.map_err(|why| {
                why + " Write one that sums up all that still matters, with replace."
            }),
        };
        Ok(added.map_or_else(CallResult::failed, |()| CallResult::done("noted", "Noted.")))
    }

    /// When they are not what the model has written or been told.
    pub fn brief_on_notes(&self) -> Result<(), Problem> {
        if !self.state(|state| state.essentials.are_notes_news) {
            return Ok(());
        }
        let notes = self.session.notes(&self.id);
        let text = if notes.is_empty() {
            "Your notes are all gone. Don't rely on earlier ones.".to_owned()
        } else {
            format!("These are your notes now, in place of any others:\n- {}", notes.join("\n- "))
        };
        self.brief(Topic::Notes, text)
    }
}

/// The latest that fit.
pub fn within_budget(mut notes: Vec<String>) -> Vec<String> {
    while excess(&notes).is_some() {
        notes.remove(0);
    }
    notes
}

fn excess(notes: &[String]) -> Option<String> {
    let size: usize = notes.iter().map(String::len).sum();
    (size > BUDGET)
        .then(|| format!("The notes would take {size} bytes, where {BUDGET} is the limit."))
}
