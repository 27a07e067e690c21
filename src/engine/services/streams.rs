//! What each agent has streamed and no entry has replaced yet, for a client that joins meanwhile.

use std::collections::HashMap;

use crate::protocol::{AgentId, Delta, Entry, Event, Record};

#[derive(Default)]
pub struct Streams(HashMap<AgentId, Vec<Delta>>);

impl Streams {
    pub fn add(&mut self, agent: &AgentId, delta: &Delta) {
        let deltas = self.0.entry(agent.clone()).or_default();
        match delta {
            Delta::Discard => return deltas.clear(),
            Delta::Started { .. } => deltas.clear(),
            Delta::Output(_) => deltas.retain(|it| !matches!(it, Delta::Output(_))),
            Delta::Text(_) | Delta::Reasoning(_) | Delta::Call { .. } => {}
        }
        if !deltas.last_mut().is_some_and(|last| last.absorb(delta)) {
            deltas.push(delta.clone());
        }
    }

    pub fn note_entry(&mut self, Entry { agent, record, .. }: &Entry) {
        let replaces_stream = matches!(
            record,
            Record::Reply(_)
                | Record::CallResult(_)
                | Record::Shell(_)
                | Record::Check(_)
                | Record::Setup(_)
                | Record::Committed(_)
                | Record::Attempt(_)
                | Record::TurnEnd(_)
        );
        if replaces_stream {
            self.end(agent);
        }
    }

    pub fn end(&mut self, agent: &AgentId) {
        self.0.remove(agent);
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        self.0.iter().flat_map(|(agent, deltas)| {
            deltas.iter().map(|delta| Event::Live { agent: agent.clone(), delta: delta.clone() })
        })
    }
}
