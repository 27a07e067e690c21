//! What gets the screen and the keys, and when. Nothing takes them from somebody who is typing.

use std::time::{Duration, Instant};

use super::App;
use crate::protocol::AskId;
use crate::tui::views::View;
use crate::tui::views::question::Card;

/// How long the keyboard must be still before a question may take the keys.
const STILLNESS: Duration = Duration::from_millis(600);
pub const SPINNER_STEP: Duration = Duration::from_millis(250);

impl App {
    /// Lets time pass. Returns when it next matters: never, on an idle screen.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        if self.held_key().is_some_and(|(_, due)| due <= now) {
            self.release_held_key();
        }
        if self.session.view == View::Agents
            && self.focused_card().is_none()
            && let Some(agent) = self.session.agents.focused().map(|pane| pane.member.agent.clone())
        {
            self.bring_forward(&agent);
        }
        if self.question_due(now).is_some_and(|due| due <= now) {
            self.focus_question();
        }
        self.session.lead.take_if(|lead| lead.due <= now);
        self.toast.take_if(|(_, until)| *until <= now);
        let spinning = self.session.busy_since.is_some()
            && (self.session.cards.is_empty() || self.session.view == View::Agents);
        let toast = self.toast.as_ref().map(|(_, until)| *until);
        let held = self.held_key().map(|(_, due)| due);
        let countdown = self.countdown().map(|(_, holds)| now + holds);
        [self.question_due(now), held, toast, countdown, spinning.then(|| now + SPINNER_STEP)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Going to the Plan view is going to its question. Going elsewhere sets a question aside.
    pub fn show(&mut self, view: View) {
        self.session.view = view;
        if let Some(card) = self.session.cards.front_mut() {
            card.focused = card.is_plan() && view == View::Plan;
            card.set_aside = card.is_plan();
        }
    }

    pub fn return_to_composer(&mut self) {
        self.session.view = View::Session;
        self.unfocus_questions();
    }

    pub fn unfocus_questions(&mut self) {
        self.session.cards.iter_mut().for_each(|card| (card.focused, card.held) = (false, None));
    }

    /// The user has begun nothing that a change of view would get in the way of.
    pub(super) fn has_free_hands(&self) -> bool {
        self.composer.is_empty() && self.overlay.is_none()
    }

    /// A plan takes the screen as it is written, unless the user is busy, and gives it back if it
    /// comes to nothing.
    pub(super) fn follow_draft(&mut self, was_writing: bool) {
        let is_still = self.last_typed.is_none_or(|typed| typed.elapsed() > STILLNESS);
        let is_free = is_still && self.has_free_hands() && self.session.cards.is_empty();
        let session = &mut self.session;
        match (was_writing, session.plan.is_being_written(), session.view) {
            (false, true, View::Session) if is_free && session.transcript.is_following() => {
                session.view = View::Plan
            }
            (true, false, View::Plan) => session.view = View::Session,
            _ => {}
        }
    }

    /// When the first question may take the keys, if nothing but time stands in its way.
    fn question_due(&self, now: Instant) -> Option<Instant> {
        let card = self.session.cards.front().filter(|card| !card.focused && !card.set_aside)?;
        let agents = &self.session.agents;
        let in_sight = match self.session.view {
            View::Session => true,
            View::Plan => card.is_plan(),
            View::Agents => {
                agents.field.is_none()
                    && agents.focused().is_some_and(|pane| pane.member.agent == card.ask.agent)
            }
            View::Changes | View::Timeline | View::Away => false,
        };
        let free = in_sight && self.has_free_hands();
        free.then(|| self.last_typed.map_or(now, |typed| typed + STILLNESS))
    }

    pub fn focus_question(&mut self) {
        if let Some(card) = self.session.cards.front_mut() {
            card.focused = true;
            self.session.view = match self.session.view {
                _ if card.is_plan() => View::Plan,
                _ if card.ask.agent.is_main() => View::Session,
                View::Session => View::Session,
                View::Plan | View::Agents | View::Changes | View::Timeline | View::Away => {
                    self.session.agents.attend(card.ask.agent.clone());
                    View::Agents
                }
            };
        }
    }

    pub fn focused_card(&mut self) -> Option<&mut Card> {
        self.session.cards.front_mut().filter(|card| card.focused)
    }

    /// The plan's question, if that has the keys.
    pub fn asked_plan(&self) -> Option<AskId> {
        self.session
            .cards
            .front()
            .filter(|card| card.focused && card.is_plan())
            .map(|card| card.ask.id)
    }
}
