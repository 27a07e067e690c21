//! What the journal adds up to. Resuming runs this same fold, so it cannot differ from never
//! having stopped.

mod agent;

use std::collections::HashMap;

pub use agent::AgentState;

use super::crew::roll::Roll;
use super::history::History;
use super::review::ledger::Ledger;
use crate::plan::{Dial, TaskState};
use crate::protocol::{
    AgentId, Entry, EntryId, Measure, Mode, Record, Role, Tally, on_live_branch,
};
use crate::stats::Logbook;

#[derive(Default)]
pub struct State {
    pub agents: HashMap<AgentId, AgentState>,
    pub mode: Option<Mode>,
    /// The one that the user last chose in this session.
    pub model: Option<String>,
    pub dial: Option<Dial>,
    pub is_away: bool,
    pub logbook: Logbook,
    /// Of any agent.
    pub last: EntryId,
    pub required_checks: Vec<String>,
    pub check_offered: bool,
    pub accepted_check: Option<String>,
    pub pins: Vec<String>,
    pub measure: Option<Measure>,
    /// Of every sub-agent that there has been, on any branch.
    pub roles: HashMap<AgentId, Role>,
    pub roll: Roll,
    pub review: Ledger,
    pub history: History,
    /// Of all agents.
    pub tally: Tally,
}

impl State {
    pub fn of(entries: &[Entry]) -> Self {
        let mut state = Self::default();
        for (entry, is_live) in entries.iter().zip(on_live_branch(entries)) {
            state.apply_to_session(entry);
            if is_live {
                state.apply_to_branch(entry);
            }
        }
        state
    }

    /// For one that goes on from the entry before it.
    pub fn apply(&mut self, entry: &Entry) {
        self.apply_to_session(entry);
        self.apply_to_branch(entry);
    }

    fn role(&self, agent: &AgentId) -> Role {
        self.roles.get(agent).copied().unwrap_or_default()
    }

    fn apply_to_branch(&mut self, entry: &Entry) {
        self.roll.apply(entry);
        if let (Record::Task { state: TaskState::Running, .. }, Role::Task) =
            (&entry.record, self.role(&entry.agent))
        {
            let main = self.agents.entry(AgentId::main()).or_default();
            let roll = &mut self.roll;
            main.plan_checks.clone_from(&roll.checks);
            main.withheld_checks.clone_from(&roll.withheld_checks);
            roll.decisions.get_or_insert_with(|| main.essentials.decisions.clone());
        }
        self.agents.entry(entry.agent.clone()).or_default().apply(entry);
    }

    /// What no rewind takes back: money that is spent, the user's settings, the folder's history.
    fn apply_to_session(&mut self, entry: &Entry) {
        self.last = entry.id;
        if entry.agent.is_main() {
            self.review.apply(entry);
        }
        self.logbook.apply(entry);
        self.history.apply(entry, self.role(&entry.agent).works_in_place());
        match &entry.record {
            Record::Crew { members } => {
                self.roles.extend(members.iter().map(|it| (it.agent.clone(), it.role)))
            }
            Record::Measure { measure } => self.measure.clone_from(measure),
            Record::Pin { text } => self.pins.push(text.clone()),
            Record::Reply(reply) | Record::Summary(reply) => self.tally.add(reply),
            Record::Mode { mode } => self.mode = Some(*mode),
            Record::Model { name } => self.model = Some(name.clone()),
            Record::Dial { dial } => {
                self.dial = Some(*dial);
                self.model = None;
            }
            Record::Away { on, .. } => self.is_away = *on,
            Record::RequiredChecks { commands } => self.required_checks.clone_from(commands),
            Record::CheckOffered { command, accepted } => {
                self.check_offered = true;
                self.accepted_check = accepted.then(|| command.clone());
            }
            _ => {}
        }
    }
}
