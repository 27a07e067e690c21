//! The questions that wait for an answer. Only the first can have the focus.

use std::collections::VecDeque;
use std::time::Duration;

use super::Card;
use crate::clock;
use crate::protocol::{AgentId, PendingQuestion, Question, QuestionId};
use crate::view_model::Session;

#[derive(Default)]
pub struct Questions(VecDeque<Card>);

impl Questions {
    pub fn push(&mut self, ask: PendingQuestion) {
        self.0.push_back(Card::new(ask));
    }

    pub fn remove(&mut self, id: QuestionId) {
        self.0.retain(|card| card.ask().id != id);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Card> {
        self.0.iter()
    }

    pub fn first(&self) -> Option<&Card> {
        self.0.front()
    }

    pub fn first_mut(&mut self) -> Option<&mut Card> {
        self.0.front_mut()
    }

    pub fn get(&self, id: QuestionId) -> Option<&Card> {
        self.0.iter().find(|card| card.ask().id == id)
    }

    pub fn get_mut(&mut self, id: QuestionId) -> Option<&mut Card> {
        self.0.iter_mut().find(|card| card.ask().id == id)
    }

    pub fn asked_by(&mut self, agent: &AgentId) -> Option<&mut Card> {
        self.0.iter_mut().find(|card| card.ask().agent == *agent)
    }

    pub fn is_plan(&self, id: QuestionId) -> bool {
        self.get(id).is_some_and(Card::is_plan)
    }

    /// Puts the agent's question first. Returns whether the agent has one.
    pub fn bring_forward(&mut self, agent: &AgentId) -> bool {
        let at = self.0.iter().position(|card| card.ask().agent == *agent);
        self.0.rotate_left(at.unwrap_or(0));
        at.is_some()
    }

    pub fn cancel_plan_timeouts(&mut self) {
        self.0.iter_mut().filter(|card| card.is_plan()).for_each(|card| _ = card.cancel_timeout());
    }

    /// Text that counts down to the next question's timeout, and how long that text stays right.
    pub fn countdown(&self, session: &Session) -> Option<(String, Duration)> {
        let timed = self.iter().filter_map(|card| Some((card.ask().times_out_from?, card.ask())));
        let (since, ask) = timed.min_by_key(|(since, _)| *since)?;
        let since = since.max(session.last_seen().unwrap_or(since));
        let end = clock::after(since, session.info().question_timeout?);
        let left = clock::between(clock::now(), end).as_millis().max(1);
        let (step, unit) = if left > 60_000 { (60_000, "min") } else { (1_000, "s") };
        let result = match ask.question {
            Question::Plan | Question::Choice { .. } | Question::Check { .. } => "continues",
            _ => "refuses",
        };
        let text = format!("{result} in {} {unit}", left.div_ceil(step));
        Some((text, Duration::from_millis((left % step) as u64).max(Duration::from_millis(100))))
    }
}
