//! The draft, with its history and its completion of `@files` and `/commands`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::Editor;
use super::history::History;
use crate::protocol::mention;
use crate::tui::actions;
use crate::tui::views::menu::{Choice, Menu};

pub struct Composer {
    pub editor: Editor,
    history: History,
    /// What is being completed: `@` or `/`, and what follows it.
    word: Option<String>,
    /// Its choices are the text that would replace `word`.
    pub menu: Menu<String>,
    /// A search for files that the engine has yet to be asked for.
    file_query: Option<String>,
}

impl Composer {
    pub fn new(history: History) -> Self {
        let editor = Editor::default();
        Self { editor, history, word: None, menu: Menu::default(), file_query: None }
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
        self.editor.set(text);
        self.word = self.current_word();
        self.menu = Menu::default();
    }

    /// Empties the draft. It stays in the history, one key away.
    pub fn take(&mut self) -> String {
        let draft = self.editor.text().to_owned();
        self.history.add(&draft);
        self.set(String::new());
        draft
    }

    pub fn take_file_query(&mut self) -> Option<String> {
        self.file_query.take()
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
            Some(query) => self.file_query = Some(query.to_owned()),
            None => {
                let commands = actions::commands()
                    .filter(|(name, _)| !word.is_empty() && name.starts_with(&word));
                self.menu = Menu::new(
                    commands.map(|(name, binding)| Choice::new(&name, binding.help, name.clone())),
                );
            }
        }
    }
}
