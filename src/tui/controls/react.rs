//! Carries out what a view or a question has made of a key.

use crossterm::event::KeyEvent;

use crate::protocol::{Answer, AskId, Command, Ruling};
use crate::tui::app::{App, Effect, Subject};
use crate::tui::input::editor::Editor;
use crate::tui::views::question::Response;
use crate::tui::views::{Reaction, View};

impl App {
    /// Whether the key was the view's.
    pub(super) fn view_key(&mut self, key: KeyEvent) -> bool {
        let is_plan_asked = self.asked_plan().is_some();
        let session = &mut self.session;
        let card = session.cards.front().filter(|card| card.focused);
        let reaction = match session.view {
            View::Session => Reaction::Ignored,
            View::Plan => {
                let reaction = session.plan.key(key, is_plan_asked);
                if session.plan.is_half_answered() || matches!(reaction, Reaction::Edit(_)) {
                    self.claim_question();
                }
                reaction
            }
            View::Agents if card.is_some_and(|card| card.words.is_some()) => Reaction::Ignored,
            View::Agents => session.agents.key(key, card.is_some(), &self.theme),
            View::Changes => session.changes.key(key),
            View::Timeline => session.timeline.key(key),
            View::Away => session.away.key(key),
        };
        self.react(reaction)
    }

    /// Returns whether there was anything to react to.
    pub fn react(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Ignored => return false,
            Reaction::Taken => {}
            Reaction::Hold(letter, reaction) => self.hold_reaction(letter, *reaction),
            Reaction::Back => self.return_to_composer(),
            Reaction::Focus(agent) => self.focus_pane(agent),
            Reaction::Steer(agent) => {
                // A message to the agent is no answer to its question.
                self.session.cards.iter_mut().for_each(|card| card.focused = false);
                self.session.agents.field = Some((agent, Editor::default()));
            }
            // With none, it starts a shell command as it does anywhere.
            Reaction::NextQuestion if self.session.cards.is_empty() => return false,
            Reaction::NextQuestion => self.next_question(),
            Reaction::ChangesOf(agent) => {
                self.session.changes.show_work_of(agent);
                self.show(View::Changes);
            }
            Reaction::RewindTo(waypoint) => {
                self.session.timeline.propose(waypoint);
                self.show(View::Timeline);
            }
            Reaction::Mark => self.session.timeline.toggle_mark(),
            Reaction::Compose(draft) => self.compose(draft),
            Reaction::Tell(text) => self.tell(text),
            Reaction::Send(command) => {
                if matches!(command, Command::Prompt { .. }) {
                    self.tell("Sent.");
                }
                self.send(command)
            }
            Reaction::Visit { .. } if self.connection.host.is_some() => {
                self.tell("That file is on the other machine.")
            }
            Reaction::Visit { path, line } => {
                self.cause(Effect::Visit { path: self.session.info.workspace.join(path), line })
            }
            Reaction::Edit(text) => {
                self.cause(Effect::Edit { name: "plan.json".into(), text, subject: Subject::Plan })
            }
            Reaction::Answer(answer) => {
                let is_edit = matches!(answer, Answer::Plan { ruling: Ruling::Edit(_), .. });
                if let Some(id) = self.asked_plan() {
                    self.answer(id, answer);
                }
                if is_edit {
                    self.session.view = View::Plan;
                }
            }
        }
        true
    }

    pub(super) fn question_key(&mut self, key: KeyEvent) -> bool {
        let Some(card) = self.focused_card() else { return false };
        let id = card.ask.id;
        match card.key(key) {
            Response::Ignored => return false,
            Response::Taken => {}
            Response::Answer(answer) => self.answer(id, answer),
            Response::Amend { path, draft } => {
                self.claim_question();
                self.cause(Effect::Edit { name: path, text: draft, subject: Subject::File(id) })
            }
        }
        true
    }

    pub fn answer(&mut self, id: AskId, answer: Answer) {
        if self.connection.outage.is_some() {
            return self.tell("There is no connection, so the question still waits.");
        }
        self.session.cards.retain(|card| card.ask.id != id);
        if self.session.view != View::Agents {
            self.session.view = View::Session;
        } else if !self.session.cards.is_empty() {
            self.session.agents.let_go();
        }
        self.session.transcript.follow();
        self.send(Command::Answer { id, answer });
    }
}
