//! A letter that only changes how a view looks acts at once. If a word follows it, as in "thanks" or
//! "show me", it is taken back and goes to the composer with the rest.

use std::time::Instant;

use crossterm::event::KeyEvent;

use super::held::SECOND_THOUGHTS;
use crate::tui::app::App;
use crate::tui::input::keyboard::typed;
use crate::tui::views::changes::Look;

/// The letters that a view has taken in quick succession.
pub struct Lead {
    letters: String,
    last: char,
    pub due: Instant,
    /// Before the first of them.
    look: Look,
}

impl App {
    /// Hands the key to the view. Returns whether it was the view's.
    pub(super) fn leading_key(&mut self, key: KeyEvent) -> bool {
        let letter = typed(key).filter(|letter| letter.is_alphabetic());
        let is_comment = self.session.lead.as_ref().is_some_and(|lead| lead.last == 'c');
        if letter.is_some() && is_comment && self.open_field().is_some() {
            // "can you…" is no comment on a line.
            self.session.plan.field = None;
            self.session.changes.close_field();
            return false;
        }
        let (look, is_writing) = (self.session.changes.look(), self.open_field().is_some());
        if !self.view_key(key) {
            return false;
        } else if self.session.held.is_some() {
            return true;
        }
        let earlier = self.session.lead.take();
        let Some(letter) = letter.filter(|_| !is_writing) else { return true };
        let due = Instant::now() + SECOND_THOUGHTS;
        self.session.lead = match earlier {
            // A key that repeats is no word.
            Some(lead) if lead.last == letter => {
                Some(Lead { letters: String::new(), due, look, ..lead })
            }
            Some(lead) => Some(Lead {
                letters: format!("{}{letter}", lead.letters),
                last: letter,
                due,
                ..lead
            }),
            None => Some(Lead { letters: letter.into(), last: letter, due, look }),
        };
        true
    }

    /// Goes to the composer, with the letters that led up to this moment.
    pub(super) fn begin_typing(&mut self) {
        self.return_to_composer();
        if let Some(Lead { letters, look, .. }) = self.session.lead.take() {
            self.session.changes.restore(look);
            self.composer.insert(&letters);
        }
    }
}
