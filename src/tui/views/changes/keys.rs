//! What each key does to the changes.

use crossterm::event::{KeyCode, KeyEvent};

use super::comments::Spot;
use super::{ChangesView, Look, Purpose};
use crate::diff::CONTEXT_LINES;
use crate::protocol::{AgentId, Command, Hunk, Kept, ReviewCommand, Scope};
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::keymap;
use crate::tui::text::diff::Manner;
use crate::tui::views::{Hints, Reaction};

pub const KEYS: [(&str, &str); 15] = [
    ("j, k", "Next or previous file"),
    ("], [", "Next or previous hunk"),
    ("↑ ↓", "Move by a line; PgUp, PgDn, Home and End go further"),
    ("y, Y", "Keep the hunk, or the file"),
    ("A", "Keep all files"),
    ("n, N", "Revert the hunk, or the file"),
    ("u", "Undo the last keep or revert"),
    ("c", "Comment on the line"),
    ("enter", "Send all comments as one message"),
    ("o", "Open the line in $EDITOR"),
    ("t", "Show this session, this turn, all since HEAD, or the agent's own edits"),
    ("s", "Side by side, or unified"),
    ("+, -", "More or less context"),
    ("z", "Unfold lock files, generated files and changes of layout"),
    ("ctrl+f", "Search all the diffs"),
];
const MOST_CONTEXT: usize = 20_000;

impl ChangesView {
    pub fn key(&mut self, key: KeyEvent) -> Reaction {
        self.seeking = 0;
        if self.field.is_some() {
            return self.field_key(key);
        }
        let page = self.reader.as_ref().map_or(0, |reader| reader.page());
        match (typed(key), key.code) {
            // "no, that…" must revert nothing, and "Add a test" keep nothing.
            (Some(letter @ ('y' | 'Y' | 'A' | 'n' | 'N' | 'u')), _) => {
                return Reaction::Hold(letter, self.verdict(letter).into());
            }
            (Some('j'), _) | (_, KeyCode::Right) => self.step(1),
            (Some('k'), _) | (_, KeyCode::Left) => self.step(-1),
            (Some(']'), _) => self.step_hunk(1),
            (Some('['), _) => self.step_hunk(-1),
            (Some('c'), _) => return self.comment(),
            (Some('o'), _) => return Reaction::Hold('o', self.visit().into()),
            (Some('t'), _) => self.next_scope(),
            (Some('s'), _) => self.set_manner(Manner {
                is_side_by_side: !self.manner.is_side_by_side,
                ..self.manner
            }),
            (Some('z'), _) => self.set_manner(Manner { folds: !self.manner.folds, ..self.manner }),
            (Some('+' | '='), _) => self.context = (self.context * 4).min(MOST_CONTEXT),
            (Some('-'), _) => self.context = (self.context / 4).max(CONTEXT_LINES),
            (_, KeyCode::PageUp) => self.scroll(-page),
            (_, KeyCode::PageDown) => self.scroll(page),
            (_, KeyCode::Up | KeyCode::Down | KeyCode::Home | KeyCode::End) => self.move_by(key),
            _ => match keymap::for_key(key) {
                Some(Action::Search) => self.ask_for(Purpose::Search, self.query.clone()),
                Some(Action::Send) => {
                    let prompt =
                        |text| Reaction::Send(Command::Prompt { agent: AgentId::main(), text });
                    return self.comments.take_message().map_or(Reaction::Taken, prompt);
                }
                _ => return Reaction::Ignored,
            },
        }
        Reaction::Taken
    }

    /// For a key that was held, as it takes effect.
    pub fn pass(&mut self, reaction: &Reaction) {
        if let Reaction::Send(Command::Review(verdict)) = reaction {
            self.is_judged |= *verdict != ReviewCommand::Undo;
        }
    }

    fn verdict(&self, letter: char) -> Reaction {
        let scope = self.scope.clone();
        let current = self
            .reader
            .as_ref()
            .filter(|reader| self.file().is_some_and(|file| file.shown == reader.shown));
        let command = match (letter, current) {
            ('u', _) => return Reaction::Send(Command::Review(ReviewCommand::Undo)),
            // Nobody has seen what it would be about.
            _ if self.is_judged => return Reaction::Taken,
            ('A', _) => {
                let open = self.files.iter().filter(|file| file.kept != Kept::All);
                ReviewCommand::Keep {
                    scope,
                    shown: open.map(|file| file.shown.clone()).collect(),
                    hunk: None,
                }
            }
            (_, None) => return Reaction::Taken,
            (_, Some(reader)) => {
                let is_all = letter.is_uppercase()
                    || reader.diff.hunks.len() == 1 && reader.diff.notes.is_empty();
                let is_renamed =
                    self.file().is_some_and(|file| file.stat.from.is_some()) && letter == 'n';
                let hunk = reader.current_hunk().map(Hunk::place).filter(|_| !is_all || is_renamed);
                let is_on_notes = reader.hunk().is_none()
                    && !reader.diff.hunks.is_empty()
                    && reader.diff.stat.fold.is_none();
                match letter {
                    'y' | 'n' if is_on_notes => {
                        return Reaction::Tell(
                            "Go to a hunk first, or take the whole file with Y or N.".into(),
                        );
                    }
                    'y' | 'Y' => {
                        ReviewCommand::Keep { scope, shown: vec![reader.shown.clone()], hunk }
                    }
                    _ => ReviewCommand::Revert { scope, shown: reader.shown.clone(), hunk },
                }
            }
        };
        Reaction::Send(Command::Review(command))
    }

    fn move_by(&mut self, key: KeyEvent) {
        let Some(reader) = &mut self.reader else { return };
        match key.code {
            KeyCode::Up => reader.step(-1, &self.comments),
            KeyCode::Down => reader.step(1, &self.comments),
            KeyCode::Home => reader.jump(0),
            _ => reader.jump(usize::MAX),
        }
    }

    /// Past a file's last hunk comes the next file.
    fn step_hunk(&mut self, by: isize) {
        let has_moved = self.reader.as_mut().is_some_and(|reader| {
            let next = match reader.hunk() {
                Some(hunk) => hunk.checked_add_signed(by),
                None => (by > 0).then_some(0),
            };
            next.is_some_and(|hunk| reader.go_to_hunk(hunk))
        });
        if !has_moved {
            self.step(by);
        }
    }

    pub fn look(&self) -> Look {
        Look { scope: self.scope.clone(), manner: self.manner }
    }

    pub fn restore(&mut self, Look { scope, manner }: Look) {
        self.list_due |= self.scope != scope;
        self.scope = scope;
        if self.manner != manner {
            self.set_manner(manner);
        }
    }

    pub fn close_field(&mut self) {
        (self.field, self.comments.open) = (None, None);
    }

    fn set_manner(&mut self, manner: Manner) {
        self.manner = manner;
        self.reader = self.reader.as_ref().map(|reader| reader.in_manner(manner));
    }

    fn next_scope(&mut self) {
        self.scope = match self.scope {
            Scope::Session => Scope::Turn,
            Scope::Turn => Scope::Head,
            Scope::Head | Scope::Agent(_) => Scope::Session,
        };
        self.list_due = true;
    }

    fn comment(&mut self) -> Reaction {
        let Some((path, line)) =
            self.reader.as_ref().and_then(|reader| Some((&reader.shown.path, reader.line()?)))
        else {
            return Reaction::Tell("Go to a line first.".into());
        };
        let earlier = self.comments.on(path, line).unwrap_or_default().to_owned();
        self.comments.open = Some(Spot::new(path, line));
        self.ask_for(Purpose::Comment, earlier);
        Reaction::Taken
    }

    fn visit(&self) -> Reaction {
        match &self.reader {
            Some(reader) if reader.shown.new.is_some() => {
                Reaction::Visit { path: reader.shown.path.clone(), line: reader.line_in_file() }
            }
            _ => Reaction::Tell("There is no file to open.".into()),
        }
    }

    fn ask_for(&mut self, purpose: Purpose, text: String) {
        self.field = Some((purpose, Editor::holding(text)));
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let Some((purpose, editor)) = &mut self.field else { return Reaction::Ignored };
        match (keymap::for_key(key), *purpose) {
            (Some(Action::Suspend | Action::Redraw), _) => return Reaction::Ignored,
            (Some(Action::Interrupt | Action::Cancel), _) => self.close_field(),
            (Some(Action::Send), Purpose::Comment) => {
                self.comments.finish(editor.text());
                self.field = None;
            }
            (Some(Action::Send | Action::Search), Purpose::Search) => {
                self.query = editor.text().to_owned();
                self.seek(false);
            }
            _ => {
                editor.key(key);
                self.is_unfound = false;
            }
        }
        Reaction::Taken
    }

    pub fn hints(&self) -> Hints {
        let send = (self.comments.len() > 0).then_some(("enter", "send comments"));
        let is_all_kept = self.files.iter().all(|file| file.kept == Kept::All);
        let commit = is_all_kept.then_some(("/commit", "what is kept"));
        let own = [
            ("y", "keep"),
            ("n", "revert"),
            ("c", "comment"),
            ("esc", "back"),
            ("?", "keys"),
            ("j/k", "file"),
            ("]/[", "hunk"),
            ("t", "scope"),
            ("s", "side by side"),
            ("u", "undo"),
        ];
        if self.files.is_empty() {
            send.into_iter().chain([("t", "scope"), ("u", "undo"), ("esc", "back")]).collect()
        } else {
            send.into_iter().chain(commit).chain(own).collect()
        }
    }
}
