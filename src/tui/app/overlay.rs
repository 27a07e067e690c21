//! The lists and the search that open over a view, and take all keys until they close.

use crossterm::event::{KeyCode, KeyEvent};

use super::{App, Effect};
use crate::plan::Dial;
use crate::protocol::{Command, Target};
use crate::tui::actions::{self, Action, BINDINGS};
use crate::tui::input::editor::Editor;
use crate::tui::keymap;
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;

pub enum Overlay {
    Picker(Picker<Pick>),
    Search { query: Editor, miss: Option<&'static str> },
}

#[derive(Clone)]
pub enum Pick {
    /// A row that only informs.
    Nothing,
    Action(Action),
    Session(String),
    Model(String),
    Dial(Dial),
    Theme(String),
    /// Starts a draft with this.
    Draft(String),
}

impl App {
    pub fn offer(&mut self, picker: Picker<Pick>) {
        self.overlay = Some(Overlay::Picker(picker));
    }

    pub fn offer_commands(&mut self) {
        let own = actions::commands().map(|(name, binding)| {
            let key = keymap::key_of(binding.action).map(|key| format!(" ({key})"));
            let detail = format!("{}{}", binding.help, key.unwrap_or_default());
            Choice::new(&name, &detail, Pick::Action(binding.action))
        });
        let offered = self
            .composer
            .offered()
            .map(|(name, help)| Choice::new(&name, help, Pick::Draft(format!("{name} "))));
        self.offer(Picker::new("Commands", own.chain(offered)));
    }

    pub fn offer_keys(&mut self) {
        let own = self.session.view.keys().iter();
        let own = own.map(|(key, does)| Choice::new(key, does, Pick::Nothing));
        let general = BINDINGS.iter().filter_map(|binding| {
            let key = keymap::key_of(binding.action)?;
            Some(Choice::new(key, binding.help, Pick::Action(binding.action)))
        });
        self.offer(Picker::new("Keys", own.chain(general)));
    }

    pub fn offer_themes(&mut self, names: &[String]) {
        let choices = names.iter().map(|name| Choice::new(name, "", Pick::Theme(name.clone())));
        self.offer(Picker::new("Themes", choices));
    }

    /// Whether the key was an overlay's.
    pub fn overlay_key(&mut self, key: KeyEvent) -> bool {
        let action = keymap::for_key(key);
        let Some(overlay) = &mut self.overlay else { return false };
        match (overlay, action) {
            (_, Some(Action::Suspend | Action::Detach)) => return false,
            (_, Some(Action::Interrupt | Action::Cancel)) => self.overlay = None,
            (Overlay::Picker(picker), Some(Action::Send)) => {
                let pick = picker.menu.chosen().cloned();
                self.overlay = None;
                match pick {
                    Some(Pick::Action(action)) => self.perform(action),
                    Some(Pick::Session(id)) => self.leave_for(Target::Earlier(id)),
                    Some(Pick::Model(name)) => self.send(Command::SetModel { name }),
                    Some(Pick::Dial(dial)) => self.send(Command::SetDial(dial)),
                    Some(Pick::Theme(name)) => self.cause(Effect::SetTheme(Some(name))),
                    Some(Pick::Draft(start)) => self.compose(start),
                    Some(Pick::Nothing) | None => {}
                }
            }
            (Overlay::Picker(picker), _) => picker.key(key),
            (Overlay::Search { .. }, Some(Action::Send | Action::Search)) => {
                self.search(true, false)
            }
            (Overlay::Search { query, .. }, _) => match key.code {
                KeyCode::Up | KeyCode::Down => self.search(key.code == KeyCode::Up, false),
                _ if query.key(key) => self.search(true, true),
                _ => {}
            },
        }
        true
    }

    /// Whether the paste was an overlay's.
    pub fn overlay_paste(&mut self, text: &str) -> bool {
        match &mut self.overlay {
            Some(Overlay::Picker(picker)) => picker.paste(text),
            Some(Overlay::Search { query, .. }) => {
                query.insert(text.lines().next().unwrap_or_default());
                self.search(true, true);
            }
            None => return false,
        }
        true
    }

    fn search(&mut self, backwards: bool, fresh: bool) {
        if let Some(Overlay::Search { query, miss }) = &mut self.overlay {
            let found = self.session.transcript.search(query.text(), backwards, fresh, &self.theme);
            let words = if fresh { "no match" } else { "no more matches" };
            *miss = (!found && !query.text().is_empty()).then_some(words);
        }
    }
}
