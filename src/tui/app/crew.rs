//! How sub-agents show outside their own view, and how their questions get the keys.

use super::App;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Entry, Record, Role};
use crate::tui::transcript::Block;
use crate::tui::views::View;

impl App {
    /// For any agent's entry, before the main agent's transcript has it.
    pub fn follow_crew(&mut self, entry: &Entry) {
        let is_free =
            self.session.view != View::Away && self.has_free_hands() && self.session.caught_up;
        let session = &mut self.session;
        session.agents.record(entry);
        session.changes.list_due |= session.changes.shows_work_of(&entry.agent)
            && matches!(entry.record, Record::Snapshot { .. } | Record::Task { .. });
        let member = session.agents.pane(&entry.agent).map(|pane| &pane.member);
        match (&entry.record, member) {
            (Record::Crew { members }, _)
                if is_free
                    && members.iter().any(|it| matches!(it.role, Role::Task | Role::Attempt)) =>
            {
                session.view = View::Agents
            }
            (
                Record::Task {
                    state: state @ (TaskState::Accepted | TaskState::Failed),
                    report: Some(report),
                    ..
                },
                Some(member),
            ) => {
                // A spawned agent's report is its call's result.
                if matches!(member.role, Role::Task | Role::Repair | Role::Attempt | Role::Round) {
                    session.transcript.push(Block::task(&member.task, *state, report));
                }
                let warnings = report.warnings().into_iter();
                warnings.for_each(|text| {
                    session.transcript.push(Block::Warning(format!("{}: {text}", entry.agent)))
                });
            }
            _ => {}
        }
    }

    /// Its question, if it has one, gets the keys.
    pub fn focus_pane(&mut self, agent: AgentId) {
        self.unfocus_questions();
        if self.bring_forward(&agent) {
            self.focus_question();
        }
        self.session.agents.choose(agent);
    }

    /// Puts its question first, and returns whether it has one.
    pub fn bring_forward(&mut self, agent: &AgentId) -> bool {
        let cards = &mut self.session.cards;
        let at = cards.iter().position(|card| card.ask.agent == *agent);
        cards.rotate_left(at.unwrap_or(0));
        at.is_some()
    }

    pub fn next_question(&mut self) {
        let cards = &self.session.cards;
        let next = cards.iter().find(|card| !card.focused).or(cards.front());
        match next.map(|card| card.ask.agent.clone()) {
            Some(agent) if agent.is_main() => {
                self.bring_forward(&agent);
                self.focus_question();
            }
            Some(agent) => self.focus_pane(agent),
            None => {}
        }
    }
}
