//! The draft, with its history and its completion of `@files` and `/commands`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::Editor;
use super::history::History;
use super::vim::{Outcome, Vim};
use crate::protocol::{Command, CommandOffer, mention};
use crate::tui::actions;
use crate::tui::views::menu::{Choice, Menu};

pub struct Composer {
    pub editor: Editor,
    history: History,
    /// What is being completed: `@` or `/`, and what follows it.
    word: Option<String>,
    /// Its choices are the text that would replace `word`.
    pub menu: Menu<String>,
    /// What the engine has yet to be asked, for completions.
    query: Option<Command>,
    /// Those that the engine carries out.
    offers: Vec<CommandOffer>,
    pub vim: Option<Vim>,
}

impl Composer {
    pub fn new(history: History) -> Self {
        let editor = Editor::default();
        Self {
            editor,
            history,
            word: None,
            menu: Menu::default(),
            query: None,
            offers: Vec::new(),
            vim: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty()
    }

    pub fn insert(&mut self, text: &str) {
        self.editor.insert(text);
        self.complete();
    }

    /// Replaces the draft, and offers no completion for it.
    pub fn set(&mut self, text: String) {
        if text.is_empty() && self.vim.is_some() {
            self.vim = Some(Vim::default());
        }
        self.editor.set(text);
        self.word = self.current_word();
        self.menu = Menu::default();
    }

    /// Empties the draft. It stays in the history, one key away.
    pub fn clear(&mut self) {
        self.history.add(self.editor.text());
        self.set(String::new());
    }

    pub fn take_query(&mut self) -> Option<Command> {
        self.query.take()
    }

    /// The workbench's own commands keep their names.
    pub fn offer_commands(&mut self, mut offers: Vec<CommandOffer>) {
        offers.retain(|offer| actions::for_command(&format!("/{}", offer.name)).is_none());
        if std::mem::replace(&mut self.offers, offers) != self.offers
            && self.word.take_if(|word| word.starts_with('/')).is_some()
        {
            self.complete();
        }
    }

    /// Each with its slash, and what it does.
    pub fn offered(&self) -> impl Iterator<Item = (String, &str)> {
        self.offers.iter().map(|offer| (format!("/{}", offer.name), &*offer.description))
    }

    pub fn is_in_normal_mode(&self) -> bool {
        self.vim.as_ref().is_some_and(|vim| vim.is_normal)
    }

    /// Whether the key was one of Vim's.
    pub fn vim_key(&mut self, key: KeyEvent) -> bool {
        match self.vim.as_mut().map_or(Outcome::Ignored, |vim| vim.key(key, &mut self.editor)) {
            Outcome::Ignored => return false,
            Outcome::Taken => (self.word, self.menu) = (self.current_word(), Menu::default()),
            Outcome::Means(code) => self.key(code.into()),
        }
        true
    }

    /// An answer to an older query is dropped.
    pub fn offer_files(&mut self, query: &str, paths: Vec<String>) {
        if self.word.as_deref().and_then(|word| word.strip_prefix('@')) == Some(query) {
            self.menu = Menu::new(paths.iter().map(|path| Choice::new(path, "", mention(path))));
        }
    }

    /// Whether the key was the open menu's. Enter on a command, or on a word that is already
    /// complete, is left to send the draft.
    pub fn menu_key(&mut self, key: KeyEvent) -> bool {
        let (Some(word), Some(choice)) = (&self.word, self.menu.chosen().cloned()) else {
            return false;
        };
        let sends = key.code == KeyCode::Enter && (*word == choice || word.starts_with('/'));
        match key.code {
            KeyCode::Tab | KeyCode::Enter if key.modifiers == KeyModifiers::NONE => {
                let caret = self.editor.before_caret().len();
                self.editor.replace(caret - word.len()..caret, &format!("{choice} "));
                self.complete();
                !sends
            }
            KeyCode::Esc => {
                self.menu = Menu::default();
                true
            }
            _ => self.menu.key(key),
        }
    }

    pub fn key(&mut self, key: KeyEvent) {
        let recalled = match key.code {
            KeyCode::Up if !self.editor.move_vertically(-1) => {
                self.history.older(self.editor.text())
            }
            KeyCode::Down if !self.editor.move_vertically(1) => self.history.newer(),
            _ => {
                self.editor.key(key);
                None
            }
        };
        match recalled {
            Some(text) => self.set(text),
            None => self.complete(),
        }
    }

    fn current_word(&self) -> Option<String> {
        let word = self.editor.before_caret().rsplit(char::is_whitespace).next()?;
        let is_command = word.starts_with('/') && word == self.editor.text();
        (is_command || word.starts_with('@') && word.len() < 200).then(|| word.to_owned())
    }

    fn complete(&mut self) {
        let word = self.current_word();
        if std::mem::replace(&mut self.word, word.clone()) == word {
            return;
        }
        let word = word.unwrap_or_default();
        match word.strip_prefix('@') {
            // The old matches stay until the new ones come, so that the list does not flicker.
            Some(query) => self.query = Some(Command::FindFiles { query: query.to_owned() }),
            None => {
                self.query = (word == "/").then_some(Command::ListCommands);
                let own = actions::commands().map(|(name, binding)| (name, binding.help));
                let mut commands: Vec<_> = own
                    .chain(self.offered())
                    .filter(|(name, _)| !word.is_empty() && name.starts_with(&word))
                    .collect();
                commands.sort_by_key(|(name, _)| *name != word);
                self.menu = Menu::new(
                    commands.into_iter().map(|(name, help)| Choice::new(&name, help, name.clone())),
                );
            }
        }
    }
}
