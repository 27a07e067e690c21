//! Which view is on the screen and what gets the keys, as one value.

use super::input::composer::Composer;
use super::overlay::Overlay;
use super::views::sessions::SessionsView;
use super::views::{View, Views};
use crate::protocol::{AgentId, QuestionId};
use crate::transcript::NextStep;
use crate::view_model::Session;

pub enum Focus {
    /// The view has the keys. In the Session view, that means the composer.
    View(View),
    /// The first question has the keys, shown in this view.
    Question(QuestionId, View),
    /// The overlay has the keys, and hands them back to the inner focus when it closes.
    Overlay(Box<Overlay>, Box<Focus>),
}

impl Default for Focus {
    fn default() -> Self {
        Self::View(View::Session)
    }
}

impl Focus {
    pub fn view(&self) -> View {
        match self {
            Self::View(view) | Self::Question(_, view) => *view,
            Self::Overlay(_, below) => below.view(),
        }
    }

    /// The focused question, even if an overlay covers it.
    pub fn question(&self) -> Option<QuestionId> {
        match self {
            Self::View(_) => None,
            Self::Question(id, _) => Some(*id),
            Self::Overlay(_, below) => below.question(),
        }
    }

    pub fn is_composer(&self) -> bool {
        matches!(self, Self::View(View::Session))
    }

    /// The steps of the latest report that have a key now. With a draft, every key is the composer's.
    pub fn next_steps(
        &self,
        views: &Views,
        session: &Session,
        composer: &Composer,
    ) -> Vec<(NextStep, String)> {
        let has_keys = match self {
            _ if session.is_busy() || !views.questions.is_empty() => false,
            Self::View(View::Session) => composer.is_empty() && !composer.is_in_normal_mode(),
            Self::View(View::Agents) => {
                views.agents.shows_whole_report() && !views.agents.has_field()
            }
            Self::View(_) | Self::Question(..) | Self::Overlay(..) => false,
        };
        let report = views.transcript.report().filter(|_| has_keys);
        let mut steps = report.map(|(_, report)| report.next_steps()).unwrap_or_default();
        // A message goes to the agent that the user has selected.
        if self.view() == View::Agents && views.agents.is_pinned() {
            steps.retain(|(step, _)| !matches!(step, NextStep::Answer(_)));
        }
        steps.retain(|(step, _)| *step != NextStep::PullRequest || session.info().has_remote);
        steps
    }

    pub fn overlay(&self) -> Option<&Overlay> {
        if let Self::Overlay(overlay, _) = self { Some(overlay) } else { None }
    }

    pub fn overlay_mut(&mut self) -> Option<&mut Overlay> {
        if let Self::Overlay(overlay, _) = self { Some(overlay) } else { None }
    }

    /// The view of all sessions, if it is open.
    pub fn sessions_mut(&mut self) -> Option<&mut SessionsView> {
        if let Some(Overlay::Sessions(view)) = self.overlay_mut() { Some(view) } else { None }
    }

    pub fn open(&mut self, overlay: impl Into<Overlay>) {
        let below = std::mem::take(self.below_overlay());
        *self = Self::Overlay(Box::new(overlay.into()), Box::new(below));
    }

    pub fn close_overlay(&mut self) {
        *self = std::mem::take(self.below_overlay());
    }

    /// Changes the view, and leaves the keys with a question that has them.
    pub fn set_view(&mut self, view: View) {
        self.set(self.question(), view);
    }

    /// Goes to a view for the user. The Plan view focuses a plan that waits, and any other view
    /// defers it.
    pub fn show(&mut self, view: View, views: &mut Views) {
        let mut plan = None;
        if let Some(card) = views.questions.first_mut() {
            card.set_deferred(card.is_plan());
            plan = card.is_plan().then_some(card.ask().id);
        }
        self.set(plan.filter(|_| view == View::Plan), view);
    }

    pub fn go_to_composer(&mut self) {
        self.set(None, View::Session);
    }

    /// Gives the keys to the first question, in a view that can show it.
    pub fn go_to_question(&mut self, views: &mut Views) {
        let Some(card) = views.questions.first() else { return };
        let view = if card.is_plan() {
            View::Plan
        } else if card.ask().agent.is_main() || self.view() == View::Session {
            View::Session
        } else {
            views.agents.select_for_question(card.ask().agent.clone());
            View::Agents
        };
        self.set(Some(card.ask().id), view);
    }

    pub fn go_to_next_question(&mut self, views: &mut Views) {
        let next = views.questions.iter().find(|card| Some(card.ask().id) != self.question());
        match next.or(views.questions.first()).map(|card| card.ask().agent.clone()) {
            Some(agent) if agent.is_main() => {
                views.questions.bring_forward(&agent);
                self.go_to_question(views);
            }
            Some(agent) => self.go_to_agent(agent, views),
            None => {}
        }
    }

    /// Selects the agent's pane, and gives the keys to its question if it has one.
    pub fn go_to_agent(&mut self, agent: AgentId, views: &mut Views) {
        self.leave_question();
        if views.questions.bring_forward(&agent) {
            self.go_to_question(views);
        }
        views.agents.pin(agent);
    }

    pub fn leave_question(&mut self) {
        self.set(None, self.view());
    }

    fn set(&mut self, question: Option<QuestionId>, view: View) {
        *self.below_overlay() = question.map_or(Self::View(view), |id| Self::Question(id, view));
    }

    fn below_overlay(&mut self) -> &mut Self {
        match self {
            Self::Overlay(_, below) => below,
            Self::View(_) | Self::Question(..) => self,
        }
    }
}
