//! The Changes view's keys, and its field for a comment or a search.

use crossterm::event::{KeyCode, KeyEvent};

use super::{ChangesView, FieldKind};
use crate::diff::CONTEXT_LINES;
use crate::protocol::{AgentId, ChangesCommand, Command, Hunk, Kept, Scope};
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::keymap;
use crate::tui::views::{FooterField, Hints, Reaction};

pub const KEYS: [(&str, &str); 18] = [
    ("j, k", "Next or previous file"),
    ("], [", "Next or previous hunk"),
    ("↑ ↓", "Move by a line; PgUp, PgDn, Home and End go further"),
    ("y, Y", "Keep the hunk, or the file"),
    ("A", "Keep all files"),
    ("n, N", "Revert the hunk, or the file"),
    ("u", "Undo the last keep or revert"),
    ("g", "Go to the next function that no check holds"),
    ("T", "Ask the agent for the missing tests"),
    ("c", "Comment on the line"),
    ("enter", "Send all comments as one message"),
    ("X", "Discard the comments whose lines are gone"),
    ("o", "Open the line in $EDITOR"),
    ("t", "Show this session, this turn, or all since HEAD"),
    ("s", "Side by side, or unified"),
    ("+, -", "More or less context"),
    ("z", "Unfold lock files, generated files and changes of layout"),
    ("ctrl+f", "Search all the diffs"),
];
const NONE_UNTESTED: &str = "No function is known to be untested. /prove tries them.";
pub(super) const MAX_CONTEXT_LINES: usize = 20_000;

impl ChangesView {
    pub fn key(&mut self, key: KeyEvent) -> Reaction {
        self.files_to_search = 0;
        if self.field.is_some() {
            return self.field_key(key);
        }
        let page = self.reader.as_ref().map_or(0, |reader| reader.page());
        match (typed(key), key.code) {
            // "no, that…" must revert nothing, and "Add a test" keep nothing.
            (Some(letter @ ('y' | 'Y' | 'A' | 'n' | 'N' | 'u')), _) => {
                return Reaction::Hold(letter, self.keep_or_revert(letter).into());
            }
            (Some('j'), _) | (_, KeyCode::Right) => self.step_file(1),
            (Some('k'), _) | (_, KeyCode::Left) => self.step_file(-1),
            (Some(']'), _) => self.step_hunk(1),
            (Some('['), _) => self.step_hunk(-1),
            (Some('g'), _) => {
                let words = |name| format!("No check fails without the change to {name}.");
                return Reaction::Toast(self.next_untested().map_or(NONE_UNTESTED.into(), words));
            }
            // "The tests…" must start no turn.
            (Some('T'), _) => {
                let reaction = match self.marks.fresh().untested().next() {
                    Some(_) => Reaction::Send(Command::AskForTests),
                    None => Reaction::Toast(NONE_UNTESTED.into()),
                };
                return Reaction::Hold('T', reaction.into());
            }
            (Some('o' | 'c'), _) if let Scope::PullRequest(name) = &self.options.scope => {
                return Reaction::Toast(format!(
                    "It is not checked out. /review #{} has a model read it.",
                    name.number
                ));
            }
            (Some('c'), _) => return self.comment(),
            (Some('X'), _) if self.comments.has_gone() => {
                return Reaction::Hold('X', Reaction::DiscardGoneComments.into());
            }
            (Some('o'), _) => return Reaction::Hold('o', self.open_file().into()),
            (Some(letter @ ('t' | 's' | 'z' | '+' | '=' | '-')), _) => self.change_option(letter),
            (_, KeyCode::PageUp) => self.scroll(-page),
            (_, KeyCode::PageDown) => self.scroll(page),
            (_, KeyCode::Up | KeyCode::Down | KeyCode::Home | KeyCode::End) => {
                self.move_cursor(key)
            }
            _ => match keymap::for_key(key) {
                Some(Action::Search) => self.open_field(FieldKind::Search, self.query.clone()),
                Some(Action::Send) => {
                    let prompt =
                        |text| Reaction::Send(Command::from_message(AgentId::main(), text));
                    return self
                        .comments
                        .take_message(self.list.files())
                        .map_or(Reaction::Handled, prompt);
                }
                _ => return Reaction::Ignored,
            },
        }
        Reaction::Handled
    }

    /// Notes a held key's reaction as it takes effect.
    pub fn note_reaction(&mut self, reaction: &Reaction) {
        if let Reaction::Send(Command::Changes(command)) = reaction {
            self.is_awaiting_list |= *command != ChangesCommand::Undo;
        }
    }

    fn keep_or_revert(&self, letter: char) -> Reaction {
        let scope = self.options.scope.clone();
        let current = self.reader.as_ref().filter(|reader| {
            self.list.selected().is_some_and(|file| file.shown == *reader.change())
        });
        let command = match (letter, current) {
            ('u', _) => return Reaction::Send(Command::Changes(ChangesCommand::Undo)),
            // The user has not yet seen what the key would act on.
            _ if self.is_awaiting_list => return Reaction::Handled,
            ('A', _) => {
                let open = self.list.files().iter().filter(|file| file.kept != Kept::All);
                ChangesCommand::Keep {
                    scope,
                    shown: open.map(|file| file.shown.clone()).collect(),
                    hunk: None,
                }
            }
            (_, None) => return Reaction::Handled,
            (_, Some(reader)) => {
                let is_all = letter.is_uppercase()
                    || reader.diff().hunks.len() == 1 && reader.diff().notes.is_empty();
                let is_renamed = self.list.selected().is_some_and(|file| file.stat.from.is_some())
                    && letter == 'n';
                let hunk = reader.hunk().map(Hunk::place).filter(|_| !is_all || is_renamed);
                let is_on_notes = reader.hunk_index().is_none()
                    && !reader.diff().hunks.is_empty()
                    && reader.diff().stat.fold.is_none();
                match letter {
                    'y' | 'n' if is_on_notes => {
                        return Reaction::Toast(
                            "Go to a hunk first, or take the whole file with Y or N.".into(),
                        );
                    }
                    'y' | 'Y' => {
                        ChangesCommand::Keep { scope, shown: vec![reader.change().clone()], hunk }
                    }
                    _ => ChangesCommand::Revert { scope, shown: reader.change().clone(), hunk },
                }
            }
        };
        Reaction::Send(Command::Changes(command))
    }

    fn move_cursor(&mut self, key: KeyEvent) {
        let Some(reader) = &mut self.reader else { return };
        match key.code {
            KeyCode::Up => reader.step(-1, &self.comments),
            KeyCode::Down => reader.step(1, &self.comments),
            KeyCode::Home => reader.jump(0),
            _ => reader.jump(usize::MAX),
        }
    }

    /// After a file's last hunk, goes on to the next file.
    fn step_hunk(&mut self, step: isize) {
        let has_moved = self.reader.as_mut().is_some_and(|reader| {
            let next = match reader.hunk_index() {
                Some(hunk) => hunk.checked_add_signed(step),
                None => (step > 0).then_some(0),
            };
            next.is_some_and(|hunk| reader.go_to_hunk(hunk))
        });
        if !has_moved {
            self.step_file(step);
        }
    }

    fn change_option(&mut self, letter: char) {
        let mut options = self.options();
        match letter {
            't' => {
                options.scope = match options.scope {
                    Scope::Session => Scope::Turn,
                    Scope::Turn => Scope::Head,
                    Scope::Head => Scope::Base(None),
                    Scope::Base(_) | Scope::Agent(_) | Scope::PullRequest(_) => Scope::Session,
                }
            }
            's' => options.style.is_side_by_side ^= true,
            'z' => options.style.folds ^= true,
            '-' => options.context = (options.context / 4).max(CONTEXT_LINES),
            _ => options.context = (options.context * 4).min(MAX_CONTEXT_LINES),
        }
        self.set_options(options);
    }

    fn comment(&mut self) -> Reaction {
        let Some((reader, line)) =
            self.reader.as_ref().and_then(|reader| Some((reader, reader.line()?)))
        else {
            return Reaction::Toast("Go to a line first.".into());
        };
        let earlier = Vec::from_iter(self.comments.on(&reader.change().path, line)).join(" ");
        self.comments.begin(reader.change(), reader.diff(), line, self.options.context);
        self.open_field(FieldKind::Comment, earlier);
        Reaction::Handled
    }

    fn open_file(&self) -> Reaction {
        match &self.reader {
            Some(reader) if reader.change().new.is_some() => Reaction::OpenFile {
                path: reader.change().path.clone(),
                line: reader.line_in_file(),
            },
            _ => Reaction::Toast("There is no file to open.".into()),
        }
    }

    fn open_field(&mut self, kind: FieldKind, text: String) {
        self.field = Some((kind, Editor::with_text(text)));
    }

    pub fn close_field(&mut self) {
        self.field = None;
    }

    pub fn field_mut(&mut self) -> Option<&mut Editor> {
        self.field.as_mut().map(|(_, editor)| editor)
    }

    pub fn footer_field(&mut self) -> Option<FooterField<'_>> {
        let (kind, editor) = self.field.as_mut()?;
        let (label, enter) = match kind {
            FieldKind::Comment => (format!("On line {}", self.comments.open_line()?), "add"),
            FieldKind::Search if self.has_no_match => ("No match".to_owned(), "next"),
            FieldKind::Search => ("Search".to_owned(), "next"),
        };
        Some(FooterField { label, editor, hints: vec![("enter", enter), ("esc", "close")] })
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let Some((kind, editor)) = &mut self.field else { return Reaction::Ignored };
        match (keymap::for_key(key), *kind) {
            (Some(Action::Suspend | Action::Redraw), _) => return Reaction::Ignored,
            (Some(Action::Interrupt | Action::Cancel), _) => self.close_field(),
            (Some(Action::Send), FieldKind::Comment) => {
                self.comments.finish(editor.text());
                self.field = None;
            }
            (Some(Action::Send | Action::Search), FieldKind::Search) => {
                self.query = editor.text().to_owned();
                self.find_next(false);
            }
            _ => {
                editor.key(key);
                self.has_no_match = false;
            }
        }
        Reaction::Handled
    }

    pub fn hints(&self) -> Hints {
        let send = (self.comments.len() > 0).then_some(("enter", "send comments"));
        let send =
            send.into_iter().chain(self.comments.has_gone().then_some(("X", "discard gone")));
        let is_all_kept = self.list.files().iter().all(|file| file.kept == Kept::All);
        let commit = is_all_kept.then_some(("/commit", "what is kept"));
        let has_untested = self.marks.fresh().untested().next().is_some();
        let untested =
            [("g", "untested"), ("T", "ask for tests")].into_iter().filter(|_| has_untested);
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
        if matches!(self.options.scope, Scope::PullRequest(_)) {
            own.into_iter().filter(|(key, _)| !["y", "n", "c", "u"].contains(key)).collect()
        } else if self.list.files().is_empty() {
            send.chain([("t", "scope"), ("u", "undo"), ("esc", "back")]).collect()
        } else {
            send.chain(commit).chain(untested).chain(own).collect()
        }
    }
}
