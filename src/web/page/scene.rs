//! What the parts of the page that are drawn as a whole may look at.

use std::collections::BTreeMap;

use super::controls::colour;
use crate::protocol::{AgentId, PendingQuestion, Question, QuestionId, Record, RewindKind};
use crate::transcript::{Fold, Report};
use crate::view_model::Session;

pub struct Scene<'a> {
    pub session: &'a Session,
    pub folder_name: &'a str,
    pub is_running: bool,
    pub stage: Stage,
    pub questions: &'a BTreeMap<QuestionId, PendingQuestion>,
    pub fold: &'a Fold,
    /// The form of the latest plan's choices.
    pub plan_form: String,
    pub has_unanswered_plan: bool,
}

/// What the main agent's journal last spoke of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    BetweenTurns,
    InTurn,
    Redone,
    /// `is_partial` is true if the undo has spared the user's own edits.
    Undone {
        is_partial: bool,
    },
}

impl Stage {
    pub fn record(&mut self, record: &Record) {
        *self = match record {
            Record::Prompt { .. } => Self::InTurn,
            Record::Rewind(it) if it.kind == RewindKind::Undo => {
                Self::Undone { is_partial: it.can_be_finished() }
            }
            Record::Rewind(it) if it.kind == RewindKind::Redo => Self::Redone,
            Record::TurnEnd(_) | Record::Rewind(_) => Self::BetweenTurns,
            _ => *self,
        }
    }
}

impl Scene<'_> {
    /// True if the engine is gone, and has left a turn without its end.
    pub fn has_died(&self) -> bool {
        !self.is_running && self.stage == Stage::InTurn
    }

    /// The question that the user is shown, which is the oldest.
    pub fn question(&self) -> Option<&PendingQuestion> {
        self.questions.values().next()
    }

    pub fn plan_question(&self) -> Option<QuestionId> {
        self.questions.values().find(|ask| ask.question == Question::Plan).map(|ask| ask.id)
    }

    pub fn is_asking(&self, agent: &AgentId) -> bool {
        self.questions.values().any(|ask| ask.agent == *agent)
    }

    /// The words and the colour of the latest `report`'s status, for the files as they now are.
    pub fn verdict(&self, report: &Report) -> (String, &'static str) {
        let (status, ink) = report.status();
        match self.session.taken_back().outdates_verdict() && report.is_about_work() {
            true => (format!("Before you took changes back: {status}"), "warning"),
            false => (status, colour(ink)),
        }
    }

    /// The latest report, until other work begins.
    pub fn report(&self) -> Option<&Report> {
        self.fold.report().map(|(_, report)| report).filter(|_| !self.session.is_busy())
    }
}
