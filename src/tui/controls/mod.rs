//! Decides who gets a key: an overlay, then the view, then a question that has the keys, then the
//! table of actions. Whatever is left is typing, and typing always reaches the composer.

mod held;
mod lead;
mod mouse;
mod react;

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub use held::Held;
pub use lead::Lead;

use super::actions::Action;
use super::app::{App, Effect};
use super::input::dropped;
use super::input::editor::Editor;
use super::input::keyboard::{Input, typed};
use super::keymap;
use super::views::View;
use crate::protocol::{Command, Upload};

const LONGEST_VIM_COMMAND: usize = 4;

impl App {
    pub fn on_input(&mut self, input: Input) {
        if let Input::Paste(keys) = &input
            && self.is_vim_command(keys)
        {
            let keys = keys.chars().map(|key| Input::Key(KeyCode::Char(key).into()));
            return keys.for_each(|key| self.on_input(key));
        }
        if input != Input::Resize {
            self.show_presence();
        }
        let is_letter = matches!(input, Input::Key(key) if typed(key).is_some());
        self.session.lead.take_if(|lead| !is_letter || lead.due <= Instant::now());
        if matches!(input, Input::Key(_) | Input::Paste(_)) {
            (self.selection, self.toast, self.last_typed) = (None, None, Some(Instant::now()));
            self.settle_held_reaction(&input);
            if self.settle_held_key(&input) {
                return;
            }
        }
        match input {
            Input::Key(key) => self.on_key(key),
            Input::Paste(text) => self.paste(&text),
            Input::Mouse(mouse) => self.on_mouse(mouse),
            Input::Resize | Input::Background { .. } => self.selection = None,
        }
        self.return_prompt();
    }

    /// Over a slow link, a short command of Vim's arrives as a paste would.
    fn is_vim_command(&self, pasted: &str) -> bool {
        self.composer.is_in_normal_mode()
            && pasted.len() <= LONGEST_VIM_COMMAND
            && pasted.chars().all(|c| c.is_ascii_graphic())
    }

    fn on_key(&mut self, key: KeyEvent) {
        let cancels = keymap::for_key(key) == Some(Action::Cancel) || is_end_of_input(key);
        if std::mem::take(&mut self.quit_armed) && cancels {
            return self.quit();
        }
        let is_taken = self.overlay_key(key)
            || self.hold_key(key)
            || self.leading_key(key)
            || self.question_key(key);
        if !is_taken {
            self.plain_key(key);
        }
    }

    fn plain_key(&mut self, key: KeyEvent) {
        let composing = self.session.view == View::Session && self.focused_card().is_none();
        if composing && (self.composer.menu_key(key) || self.composer.vim_key(key)) {
            return;
        }
        let action = if composing { keymap::in_composer(key) } else { keymap::for_key(key) };
        match (action, typed(key)) {
            (Some(Action::Send), _) if !composing => {}
            (Some(action), _) => self.perform(action),
            (None, Some('?')) if self.composer.is_empty() => self.perform(Action::Help),
            (None, _) if self.composer.is_empty() && is_end_of_input(key) => {
                self.perform(Action::Cancel)
            }
            (None, character) if composing || character.is_some() => {
                self.begin_typing();
                self.composer.key(key);
            }
            (None, _) => {}
        }
    }

    fn paste(&mut self, text: &str) {
        if self.overlay_paste(text) {
            return;
        }
        if let Some(field) = self.open_field() {
            return field.insert(text);
        }
        self.return_to_composer();
        let is_shell_command = self.composer.editor.text().starts_with('!');
        match dropped::images(text).filter(|_| !is_shell_command) {
            Some(paths) => self.cause(Effect::DropImages { text: text.to_owned(), paths }),
            None => self.composer.insert(text),
        }
    }

    /// The view's, or else the question's.
    fn open_field(&mut self) -> Option<&mut Editor> {
        let session = &mut self.session;
        let own = match session.view {
            View::Plan => session.plan.field.as_mut().map(|(_, editor)| editor),
            View::Agents => session.agents.field.as_mut().map(|(_, editor)| editor),
            View::Changes => session.changes.field.as_mut().map(|(_, editor)| editor),
            View::Session | View::Timeline | View::Away => None,
        };
        let card = session.cards.front_mut().filter(|card| card.focused);
        own.or(card.and_then(|card| card.words.as_mut()))
    }

    pub fn attach(&mut self, image: Upload) {
        self.return_to_composer();
        let is_apart =
            self.composer.editor.before_caret().chars().next_back().is_none_or(char::is_whitespace);
        self.composer.insert(&format!("{}{} ", if is_apart { "" } else { " " }, image.mention()));
        self.send(Command::Upload(image));
    }
}

fn is_end_of_input(key: KeyEvent) -> bool {
    (key.code, key.modifiers) == (KeyCode::Char('d'), KeyModifiers::CONTROL)
}
