//! A question from the engine, as a card above the composer.

mod pull_request;
mod queue;
mod wording;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

pub use self::queue::Questions;
use super::pager::Pager;
use super::{Hints, Reaction, field_rows, hint_text, panel};
use crate::protocol::{Answer, PendingQuestion, PullRequestDraft, Question};
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

/// A card with more rows than this has a blank one above its keys.
const MIN_ROWS_FOR_GAP: usize = 6;
const MIN_WIDTH: u16 = 16;

pub struct Card {
    ask: PendingQuestion,
    /// True if the user has left the question on purpose. The question then never takes the focus.
    is_deferred: bool,
    /// The reason for a rejection, or an answer in the user's own words, while it is typed.
    field: Option<Editor>,
    pager: Pager,
    /// True if the last frame had no room to show the question. It cannot be approved then.
    is_too_small: bool,
    selected: usize,
    /// True if the selected option is yet to be scrolled into view.
    has_moved: bool,
    /// The rows, with the columns and the theme's revision that they were laid out for.
    layout: Option<((usize, u32), Vec<Row>)>,
}

impl Card {
    fn new(ask: PendingQuestion) -> Self {
        let (pager, layout) = Default::default();
        let (selected, field) = match &ask.question {
            Question::Server { options, marked, is_typed, .. } => {
                (marked.unwrap_or(options.len()), is_typed.then(Editor::default))
            }
            Question::Choice { options, recommended, .. } => {
                (recommended.unwrap_or(options.len()), options.is_empty().then(Editor::default))
            }
            _ => (0, None),
        };
        Self {
            ask,
            is_deferred: false,
            field,
            pager,
            is_too_small: false,
            selected,
            has_moved: false,
            layout,
        }
    }

    pub fn ask(&self) -> &PendingQuestion {
        &self.ask
    }

    pub fn is_plan(&self) -> bool {
        self.ask.question == Question::Plan
    }

    pub fn is_servers(&self) -> bool {
        matches!(self.ask.question, Question::Server { .. })
    }

    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    pub fn set_deferred(&mut self, is_deferred: bool) {
        self.is_deferred = is_deferred;
    }

    pub fn has_field(&self) -> bool {
        self.field.is_some()
    }

    pub fn field_mut(&mut self) -> Option<&mut Editor> {
        self.field.as_mut()
    }

    /// Returns whether the question had a timeout.
    pub fn cancel_timeout(&mut self) -> bool {
        self.ask.times_out_from.take().is_some()
    }

    pub fn scroll(&mut self, rows: isize) {
        self.pager.scroll(rows);
    }

    pub fn is_answer_key(&self, letter: char) -> bool {
        let listed = self.hints().iter().any(|(key, _)| key.len() == 1 && key.starts_with(letter));
        let numbered =
            matches!(self.ask.question, Question::Choice { .. } | Question::Server { .. })
                && letter.is_ascii_digit();
        // `n` only opens the field for a reason, which is typed straight after it.
        let opens_field = letter == 'n' && self.ask.question.takes_reason();
        self.field.is_none() && !opens_field && (listed || numbered)
    }

    fn must_be_read(&self) -> bool {
        matches!(
            self.ask.question,
            Question::Trust { .. }
                | Question::Tool { concern: Some(_), .. }
                | Question::Command { reason: Some(_), .. }
        )
    }

    pub fn key(&mut self, key: KeyEvent) -> Reaction {
        if self.field.is_some() {
            return self.field_key(key);
        }
        let answer = match (&self.ask.question, typed(key)) {
            // The Plan view handles a plan's keys.
            (Question::Plan, _) => return Reaction::Ignored,
            (_, Some('n')) if !self.ask.question.takes_reason() => {
                Answer::No { reason: String::new() }
            }
            (_, Some('n')) => {
                self.field = Some(Editor::default());
                return Reaction::Handled;
            }
            (Question::Server { is_typed: true, .. }, Some('t')) => {
                (self.field, self.layout) = (Some(Editor::default()), None);
                return Reaction::Handled;
            }
            (Question::Server { address: Some(address), .. }, Some('c')) => {
                return Reaction::Copy(address.clone());
            }
            (Question::Choice { options, .. } | Question::Server { options, .. }, _) => {
                return self.choice_key(key, options.len());
            }
            (_, Some(letter @ ('y' | 'a' | 'p'))) if self.is_answer_key(letter) => match letter {
                _ if self.is_too_small => return Reaction::Handled,
                // The last line of a long text can be as dangerous as the first.
                _ if self.must_be_read() && !self.pager.shows_end() => {
                    self.pager.key(KeyCode::PageDown.into());
                    return Reaction::Handled;
                }
                'y' => Answer::Yes,
                'a' => Answer::Always,
                _ => Answer::Forever,
            },
            (Question::PullRequest(draft), Some('e')) => {
                let (path, text) = ("pull-request.md".into(), draft.to_editable());
                return Reaction::EditAnswer { id: self.ask.id, path, text };
            }
            (Question::PullRequest(_), Some(letter @ ('d' | 's')))
                if self.is_answer_key(letter) =>
            {
                Answer::Choose(if letter == 'd' {
                    PullRequestDraft::TOGGLE_DRAFT
                } else {
                    PullRequestDraft::SQUASH
                })
            }
            (Question::Edit { diffs, draft: Some(draft) }, Some('e')) => {
                let path = diffs.first().map(|diff| diff.stat.path.clone()).unwrap_or_default();
                return Reaction::EditAnswer { id: self.ask.id, path, text: draft.clone() };
            }
            _ => {
                return if self.pager.overflows() && self.pager.key(key) {
                    Reaction::Handled
                } else {
                    Reaction::Ignored
                };
            }
        };
        Reaction::Answer(answer)
    }

    fn choice_key(&mut self, key: KeyEvent, options: usize) -> Reaction {
        let digit =
            typed(key).and_then(|c| c.to_digit(10)?.checked_sub(1)).map(|index| index as usize);
        match (key.code, digit) {
            (_, Some(index)) if index < options => return Reaction::Answer(Answer::Choose(index)),
            (KeyCode::Enter, _) if self.selected >= options => {}
            (KeyCode::Down, _) if self.selected >= options => self.selected = 0,
            (KeyCode::Enter, _) => return Reaction::Answer(Answer::Choose(self.selected)),
            (KeyCode::Up, _) => self.selected = self.selected.saturating_sub(1),
            (KeyCode::Down, _) => {
                self.selected = (self.selected + 1).min(options.saturating_sub(1))
            }
            _ if self.pager.overflows() && self.pager.key(key) => return Reaction::Handled,
            _ => return Reaction::Ignored,
        }
        (self.layout, self.has_moved) = (None, true);
        Reaction::Handled
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let field = self.field.get_or_insert_default();
        let text = field.text().trim().to_owned();
        match (key.code, &self.ask.question) {
            (KeyCode::Enter, Question::Choice { .. } | Question::Server { .. })
                if !text.is_empty() =>
            {
                return Reaction::Answer(Answer::Text(text));
            }
            (KeyCode::Enter | KeyCode::Up | KeyCode::Down, Question::Server { options, .. })
                if text.is_empty() =>
            {
                return self.choice_key(key, options.len());
            }
            // An Enter that was meant for the composer must not reject the question.
            (KeyCode::Enter, open) if open.is_open() => {}
            (KeyCode::Enter, _) => return Reaction::Answer(Answer::No { reason: text }),
            (KeyCode::Esc, open) if open.is_open() => return Reaction::Ignored,
            (KeyCode::Esc, _) => (self.field, self.layout) = (None, None),
            _ if field.key(key) => {}
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    /// Lays the card out, and returns its height with the border and the keys.
    pub fn height(&mut self, width: u16, theme: &Theme) -> usize {
        let columns = usize::from(width.saturating_sub(4));
        if self
            .layout
            .as_ref()
            .is_none_or(|(laid_out_for, _)| *laid_out_for != (columns, theme.revision))
        {
            self.layout = Some(((columns, theme.revision), self.rows(columns, theme)));
        }
        let rows = self.layout.as_ref().map_or(0, |(_, rows)| rows.len());
        if std::mem::take(&mut self.has_moved) {
            let start = rows.saturating_sub(self.rows_from_selected(columns, theme));
            self.pager.reveal(&(start..start + 1), self.pager.height());
        }
        rows + usize::from(rows > 0) + self.key_rows(width) + 2
    }

    /// The keys take one row, and the field in their place as many as its text needs.
    fn key_rows(&self, width: u16) -> usize {
        let room = width.saturating_sub(4 + self.field_label().width() as u16);
        self.field.as_ref().map_or(1, |field| field_rows(field, room))
    }

    fn field_label(&self) -> Span<'static> {
        Span::raw(match self.ask.question {
            Question::Choice { .. } | Question::Server { .. } => "Your answer › ",
            _ => "Why not? (optional) › ",
        })
    }

    /// `focus_key` is shown as the way to answer, while the card is not focused.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        is_focused: bool,
        focus_key: &str,
        theme: &Theme,
    ) {
        let border = if is_focused { theme.accent } else { theme.warning };
        let asker = (!self.ask.agent.is_main()).then(|| format!("{}: ", self.ask.agent));
        let title = Styled::new(&asker.unwrap_or_default(), border)
            .with(&self.ask.question.title(), border.bold());
        let block = panel(&title, border, area.width);
        let inner = block.inner(area);
        let rows = self.layout.as_ref().map_or(&[][..], |(_, rows)| rows);
        let min_rows = rows.len().min(Pager::MIN_HEIGHT);
        // In a small card, the field leaves room for what is asked about.
        let spare = usize::from(inner.height).saturating_sub(min_rows).max(1);
        let key_rows = self.key_rows(area.width).min(spare) as u16;
        let [body, keys] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(key_rows)]).areas(inner);
        frame.render_widget(block, area);
        let spacer = u16::from(usize::from(body.height) > rows.len().min(MIN_ROWS_FOR_GAP));
        let body = Rect { height: body.height - spacer, ..body };
        self.is_too_small = usize::from(body.height) < min_rows || body.width < MIN_WIDTH;
        if self.is_too_small {
            let hint = Styled::new("Enlarge the terminal to see this", theme.warning);
            return frame.render_widget(
                hint.row(area.width.into()),
                Rect { y: area.y + area.height / 2, ..area }.intersection(area),
            );
        }
        self.pager.draw(frame, body, rows, theme);
        if is_focused {
            self.draw_keys(frame, keys, theme);
        } else {
            let hint = hint_text(&[(focus_key, "to answer")], theme.warning.bold(), theme.warning);
            frame.render_widget(hint.row(keys.width.into()), keys);
        }
    }

    /// Draws the keys, or the open field in their place.
    fn draw_keys(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let (hints, label) = (self.hints(), self.field_label().style(theme.accent));
        let Some(field) = &mut self.field else {
            let brief: Hints = hints
                .iter()
                .map(|(key, help)| (*key, help.split([' ', ',']).next().unwrap_or(help)))
                .collect();
            let [whole, brief] =
                [hints, brief].map(|hints| hint_text(&hints, theme.accent.bold(), Style::new()));
            let fitting = if whole.width() <= area.width.into() { whole } else { brief };
            return frame.render_widget(fitting.row(area.width.into()), area);
        };
        let [left, right] =
            Layout::horizontal([Constraint::Length(label.width() as u16), Constraint::Fill(1)])
                .areas(area);
        frame.render_widget(label, left);
        field.draw(frame, right, Style::new(), true);
    }
}
