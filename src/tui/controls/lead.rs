//! A letter that only changes how a view looks acts at once. If a word follows it, as in "thanks" or
//! "show me", it is taken back and goes to the composer with the rest.

use std::time::Instant;

use crossterm::event::KeyEvent;

use super::held::SECOND_THOUGHTS;
use crate::tui::app::App;
use crate::tui::input::keyboard::typed;
use crate::tui::views::changes::Look;

/// Without their first letter, these would be no way to begin a comment.
#[rustfmt::skip]
const OPENERS: [&str; 9] =
    ["can you", "can we", "can i", "could", "change", "check ", "commit", "continue", "create"];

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
        if self.open_field().is_some() {
            return !self.leaves_comment(key) && self.view_key(key);
        }
        let look = self.session.changes.look();
        if !self.view_key(key) {
            return false;
        } else if self.session.held.is_some() {
            return true;
        }
        let earlier = self.session.lead.take();
        let Some(letter) = typed(key).filter(|letter| letter.is_alphabetic()) else { return true };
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

    /// Closes the field that `c` has just opened, if this key shows that letter to have begun a word.
    fn leaves_comment(&mut self, key: KeyEvent) -> bool {
        let (Some(lead), Some(letter)) = (&mut self.session.lead, typed(key)) else { return false };
        let word = format!("{}{letter}", lead.letters);
        if OPENERS.contains(&&*word) {
            self.session.plan.field = None;
            self.session.changes.close_field();
            return true;
        }
        (lead.letters, lead.due) = (word, Instant::now() + SECOND_THOUGHTS);
        false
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
