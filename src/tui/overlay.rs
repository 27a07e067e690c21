//! A picker, the search, a confirmation or the list of sessions. Each opens over a view, and takes all keys until it closes.

use crossterm::event::{KeyCode, KeyEvent};

use super::actions::Action;
use super::input::editor::Editor;
use super::keymap;
use super::theme::Theme;
use super::transcript::Transcript;
use super::views::confirm::Confirmation;
use super::views::picker::Picker;
use super::views::sessions::SessionsView;
use crate::plan::Dial;
use crate::protocol::{Effort, EntryId, SessionCommand};

pub enum Overlay {
    Picker(Picker<PickerAction>),
    Confirm(Confirmation),
    /// The app gives this view its keys, since most of its requests leave it open.
    Sessions(Box<SessionsView>),
    /// `failure` says why the last search found nothing.
    Search {
        query: Editor,
        failure: Option<&'static str>,
    },
}

/// What choosing a picker's row does.
#[derive(Clone)]
pub enum PickerAction {
    Nothing,
    Perform(Action),
    Resume(String),
    /// Runs a command on the session of this id.
    Manage(String, SessionCommand),
    /// Sends the draft in a new worktree, or in the busy folder after all.
    SendInWorktree,
    SendHere,
    SetModel(String),
    SetDial(Dial),
    SetEffort(Option<Effort>),
    SetTheme(String),
    /// Starts a draft with this text.
    Compose(String),
    /// Goes back to before this prompt, to edit it.
    EditEarlier(EntryId),
}

impl From<Picker<PickerAction>> for Overlay {
    fn from(picker: Picker<PickerAction>) -> Self {
        Self::Picker(picker)
    }
}

impl Overlay {
    /// Returns what to do next, if the key closes the overlay.
    pub fn key(
        &mut self,
        key: KeyEvent,
        transcript: &mut Transcript,
        theme: &Theme,
    ) -> Option<PickerAction> {
        match (&mut *self, keymap::for_key(key)) {
            (_, Some(Action::Interrupt | Action::Cancel)) => return Some(PickerAction::Nothing),
            (Self::Confirm(it), _) if it.is_yes(key) => {
                return Some(PickerAction::Manage(it.session.clone(), it.command.clone()));
            }
            // An Enter too many must not take the words away unread.
            (Self::Confirm(_), Some(Action::Send)) => {}
            (Self::Confirm(_), _) => return Some(PickerAction::Nothing),
            (Self::Sessions(_), _) => {}
            (Self::Picker(picker), Some(Action::Send)) => {
                return Some(picker.chosen().cloned().unwrap_or(PickerAction::Nothing));
            }
            (Self::Picker(picker), Some(Action::SearchHistory)) => picker.key(KeyCode::Down.into()),
            (Self::Picker(picker), _) => picker.key(key),
            (Self::Search { .. }, Some(Action::Send | Action::Search)) => {
                self.search(true, false, transcript, theme)
            }
            (Self::Search { query, .. }, _) => match key.code {
                KeyCode::Up => self.search(true, false, transcript, theme),
                KeyCode::Down => self.search(false, false, transcript, theme),
                _ if query.key(key) => self.search(true, true, transcript, theme),
                _ => {}
            },
        }
        None
    }

    pub fn paste(&mut self, text: &str, transcript: &mut Transcript, theme: &Theme) {
        match self {
            Self::Picker(picker) => picker.paste(text),
            Self::Sessions(view) => view.paste(text),
            Self::Confirm(_) => {}
            Self::Search { query, .. } => {
                query.insert(text.lines().next().unwrap_or_default());
                self.search(true, true, transcript, theme);
            }
        }
    }

    fn search(&mut self, backwards: bool, is_new: bool, within: &mut Transcript, theme: &Theme) {
        if let Self::Search { query, failure } = self {
            let is_found = within.search(query.text(), backwards, is_new, theme);
            let message = if is_new { "no match" } else { "no more matches" };
            *failure = (!is_found && !query.text().is_empty()).then_some(message);
        }
    }
}
