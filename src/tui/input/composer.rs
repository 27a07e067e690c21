//! The draft, with its history and its completion of `@files` and `/commands`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::editor::Editor;
use super::history::History;
use super::pastes::Pastes;
use super::vim::{Vim, VimResult};
use crate::protocol::{Command, SlashCommand, mention};
use crate::tui::actions;
use crate::tui::views::menu::{Choice, Menu};

const MAX_VIM_COMMAND_BYTES: usize = 4;

pub struct Composer {
    editor: Editor,
    history: History,
    pastes: Pastes,
    /// The word being completed, with its `@` or `/`.
    word: Option<String>,
    /// Each choice is the text that would replace `word`.
    menu: Menu<String>,
    /// A request for completions that is yet to be sent.
    query: Option<Command>,
    engine_commands: Vec<SlashCommand>,
    vim: Option<Vim>,
}

impl Composer {
    pub fn new(history: History, uses_vim: bool) -> Self {
        Self {
            editor: Editor::default(),
            history,
            pastes: Pastes::default(),
            word: None,
            menu: Menu::default(),
            query: None,
            engine_commands: Vec::new(),
            vim: uses_vim.then(Vim::default),
        }
    }

    /// The draft as it is sent, with its long pastes in full.
    pub fn unfolded(&self) -> String {
        self.pastes.unfold(self.text())
    }

    /// The earlier prompts, oldest first.
    pub fn history(&mut self) -> &[String] {
        self.history.entries()
    }

    /// The draft as it is shown.
    pub fn text(&self) -> &str {
        self.editor.text()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    pub fn completions(&self) -> &Menu<String> {
        &self.menu
    }

    /// False for a menu that only shows a command's arguments.
    pub fn is_completing(&self) -> bool {
        self.word.is_some() && self.menu.len() > 0
    }

    pub fn height(&self, width: u16) -> usize {
        self.editor.height(width)
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, style: Style, is_focused: bool) {
        self.editor.draw(frame, area, style, is_focused);
    }

    /// Inserts `word` with a space on each side.
    pub fn insert_word(&mut self, word: &str) {
        let before = self.editor.before_caret().chars().next_back();
        let gap = if before.is_none_or(char::is_whitespace) { "" } else { " " };
        self.insert(&format!("{gap}{word} "));
    }

    /// Puts messages that were not delivered back before the draft, one a line.
    pub fn prepend(&mut self, messages: &[String]) {
        if !messages.is_empty() {
            let draft = Some(self.text()).filter(|draft| !draft.is_empty());
            self.set(Vec::from_iter(messages.iter().map(String::as_str).chain(draft)).join("\n"));
        }
    }

    pub fn insert(&mut self, text: &str) {
        self.editor.insert(text);
        self.complete();
    }

    /// Folds a long paste, unless it starts a `/command` or is part of a `!command`.
    pub fn paste(&mut self, pasted: &str) {
        let is_command = match self.text().trim_start() {
            "" => pasted.trim_start().starts_with(['!', '/']),
            draft => draft.starts_with('!'),
        };
        let shown = if is_command { pasted.to_owned() } else { self.pastes.fold(pasted) };
        self.insert(&shown);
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

    /// Moves the draft to the history.
    pub fn clear(&mut self) {
        self.history.add(&self.unfolded());
        self.pastes.forget(&mut self.editor);
        self.set(String::new());
    }

    /// Puts text that was never sent into the history, so that ↑ brings it back.
    pub fn remember(&mut self, text: &str) {
        self.history.add(text);
    }

    pub fn take_query(&mut self) -> Option<Command> {
        self.query.take()
    }

    /// Sets the `/commands` that the engine runs. A built-in command of the same name wins.
    pub fn set_engine_commands(&mut self, mut offers: Vec<SlashCommand>) {
        offers.retain(|offer| !actions::is_built_in(&offer.name));
        if std::mem::replace(&mut self.engine_commands, offers) != self.engine_commands
            && self.word.take_if(|word| word.starts_with('/')).is_some()
        {
            self.complete();
        }
    }

    /// The name of each command, with its slash, and its description.
    pub fn engine_commands(&self) -> impl Iterator<Item = (String, &str)> {
        self.engine_commands.iter().map(|offer| (format!("/{}", offer.name), &*offer.description))
    }

    fn engine_command(&self, word: &str) -> Option<&SlashCommand> {
        self.engine_commands.iter().find(|it| word.strip_prefix('/') == Some(&it.name))
    }

    /// A row that shows a command's arguments while they are typed.
    fn usage(&self) -> Option<Choice<String>> {
        let (name, _) = self.text().split_once(' ')?;
        let command = self.engine_command(name).filter(|it| !it.usage.is_empty())?;
        Some(Choice::new(&format!("{name} {}", command.usage), &command.description, String::new()))
    }

    pub fn is_in_normal_mode(&self) -> bool {
        self.vim.as_ref().is_some_and(Vim::is_normal)
    }

    /// Returns whether Vim's keys are now on.
    pub fn toggle_vim(&mut self) -> bool {
        self.vim = self.vim.is_none().then(Vim::default);
        self.vim.is_some()
    }

    /// Over a slow link, a short Vim command arrives as a paste.
    pub fn is_vim_command(&self, pasted: &str) -> bool {
        self.is_in_normal_mode()
            && pasted.len() <= MAX_VIM_COMMAND_BYTES
            && pasted.chars().all(|c| c.is_ascii_graphic())
    }

    /// Returns whether Vim's mode used the key.
    pub fn vim_key(&mut self, key: KeyEvent) -> bool {
        let Some(vim) = &mut self.vim else { return false };
        let (text, caret) = (self.editor.text().to_owned(), self.editor.caret());
        let result = vim.key(key, &mut self.editor);
        if let Some(widened) = self.pastes.keep_whole(&mut self.editor, &text, caret) {
            widened.apply_to(vim.register_mut());
        }
        match result {
            VimResult::Ignored => return false,
            VimResult::Handled => (self.word, self.menu) = (self.current_word(), Menu::default()),
            VimResult::SameAs(code) => self.key(code.into()),
        }
        true
    }

    /// Matches for an older query are dropped.
    pub fn set_file_matches(&mut self, query: &str, paths: Vec<String>) {
        if self.word.as_deref().and_then(|word| word.strip_prefix('@')) == Some(query) {
            self.menu = Menu::new(paths.iter().map(|path| Choice::new(path, "", mention(path))));
        }
    }

    /// Returns whether the completion menu used the key. Enter on a command that needs no arguments,
    /// or on a word that is already complete, goes on to send the draft.
    pub fn menu_key(&mut self, key: KeyEvent) -> bool {
        let (Some(word), Some(choice)) = (&self.word, self.menu.chosen().cloned()) else {
            return false;
        };
        let is_unfinished = self.engine_command(&choice).is_some_and(|it| it.needs_arguments);
        let sends = key.code == KeyCode::Enter
            && !is_unfinished
            && (*word == choice || word.starts_with('/'));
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
        let (text, caret) = (self.editor.text().to_owned(), self.editor.caret());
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
            None => {
                self.pastes.keep_whole(&mut self.editor, &text, caret);
                self.complete()
            }
        }
    }

    fn current_word(&self) -> Option<String> {
        let word = self.editor.before_caret().rsplit(char::is_whitespace).next()?;
        let is_command = word.starts_with('/') && word == self.editor.text();
        (is_command || word.starts_with('@') && word.len() < 200).then(|| word.to_owned())
    }

    fn complete(&mut self) {
        let word = self.current_word();
        let is_same = std::mem::replace(&mut self.word, word.clone()) == word;
        let Some(word) = word else {
            (self.query, self.menu) = (None, Menu::new(self.usage()));
            return;
        };
        if is_same {
            return;
        }
        match word.strip_prefix('@') {
            // The old matches stay until the new ones come, so that the list does not flicker.
            Some(query) => self.query = Some(Command::FindFiles { query: query.to_owned() }),
            None => {
                self.query = (word == "/").then_some(Command::ListCommands);
                let own = actions::commands().map(|(name, binding)| (name, binding.help));
                let mut commands: Vec<_> = own
                    .chain(self.engine_commands())
                    .filter(|(name, _)| name.starts_with(&word))
                    .collect();
                commands.sort_by_key(|(name, _)| *name != word);
                self.menu = Menu::new(
                    commands.into_iter().map(|(name, help)| Choice::new(&name, help, name.clone())),
                );
            }
        }
    }
}
