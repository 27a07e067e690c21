//! A letter that would answer a question, revert a change or stop an agent may be the start of a
//! word. So it is held for a moment, and the next input shows which it was.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};

use crate::tui::actions::Action;
use crate::tui::app::App;
use crate::tui::input::keyboard::{Input, typed};
use crate::tui::keymap;
use crate::tui::views::{Reaction, View};

/// How long an answering key waits to see whether it is the first letter of a word.
pub const SECOND_THOUGHTS: Duration = Duration::from_millis(300);

pub struct Held {
    letter: char,
    due: Instant,
    /// About what was on the screen when it was pressed.
    reaction: Reaction,
}

impl App {
    pub fn held_key(&self) -> Option<(char, Instant)> {
        self.session
            .held
            .as_ref()
            .map(|held| (held.letter, held.due))
            .or_else(|| self.session.cards.front()?.held)
    }

    /// "actually…" starts with the key that allows the most, so such a key does not act at once.
    pub(super) fn hold_key(&mut self, key: KeyEvent) -> bool {
        let card = self.session.cards.front_mut().filter(|card| card.focused);
        let Some((card, letter)) = card.zip(typed(key)) else { return false };
        let answers =
            if card.is_plan() { self.session.plan.holds(letter) } else { card.answers_to(letter) };
        card.held = answers.then(|| (letter, Instant::now() + SECOND_THOUGHTS));
        card.held.is_some()
    }

    pub(super) fn hold_reaction(&mut self, letter: char, reaction: Reaction) {
        self.session.held = Some(Held { letter, due: Instant::now() + SECOND_THOUGHTS, reaction });
    }

    /// The next input shows what a held key was. Returns whether that has used the input up.
    pub(super) fn settle_held_key(&mut self, input: &Input) -> bool {
        let Some(card) = self.focused_card() else { return false };
        let Some((letter, _)) = card.held else { return false };
        let key = if let Input::Key(key) = input { Some(*key) } else { None };
        match (key.and_then(keymap::for_key), key.and_then(typed)) {
            (_, Some(again)) if again == letter => {}
            (Some(Action::Send), _) => self.release_held_key(),
            (Some(Action::Interrupt | Action::Cancel), _) => {
                card.held = None;
                return false;
            }
            (Some(_), _) => {
                self.release_held_key();
                return false;
            }
            (None, _) => {
                self.type_held_key(letter);
                return false;
            }
        }
        true
    }

    /// The same for a key that would revert a change, stop an agent or the like.
    pub(super) fn settle_held_reaction(&mut self, input: &Input) {
        match (self.session.held.as_ref().map(|held| held.letter), input) {
            (None, _) => {}
            (Some(held), Input::Key(key)) if confirms(held, *key) => self.release_held_key(),
            (Some(letter), _) => {
                self.session.held = None;
                if !matches!(input, Input::Key(key) if typed(*key).is_none()) {
                    self.type_held_key(letter);
                }
            }
        }
    }

    pub fn release_held_key(&mut self) {
        self.session.lead = None;
        if let Some(held) = self.session.held.take() {
            self.session.changes.pass(&held.reaction);
            self.react(held.reaction);
        }
        if let Some((letter, _)) = self.session.cards.front_mut().and_then(|card| card.held.take())
        {
            let key = KeyCode::Char(letter).into();
            let is_the_plans = self.session.view == View::Plan && self.view_key(key);
            if !is_the_plans {
                self.question_key(key);
            }
        }
    }

    fn type_held_key(&mut self, letter: char) {
        self.begin_typing();
        self.composer.insert(letter.encode_utf8(&mut [0; 4]));
    }
}

/// Whether this key, coming right after a held one, shows that one to be a command.
fn confirms(held: char, key: KeyEvent) -> bool {
    match typed(key) {
        Some(letter) => letter == held || "jk[]".contains(letter) && held != 'o',
        None if matches!(key.code, KeyCode::Backspace | KeyCode::Delete) => false,
        None => !matches!(keymap::for_key(key), Some(Action::Interrupt | Action::Cancel)),
    }
}
