//! A question from the engine, as a card above the composer.

mod wording;

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::pager::Pager;
use super::{Hints, field_rows, hint_text, panel};
use crate::protocol::{Answer, Ask, Question};
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

/// A card with more rows than this can spare a blank one above its keys.
const ROOMY: usize = 6;
const NARROWEST: u16 = 16;

pub struct Card {
    pub ask: Ask,
    /// It has the keys, and the composer has not.
    pub focused: bool,
    /// The user has moved away on purpose, so it waits to be visited.
    pub set_aside: bool,
    /// The reason for a rejection, or an answer in the user's own words, being typed.
    pub words: Option<Editor>,
    /// An answering key that may yet turn out to be typing, and when it counts.
    pub held: Option<(char, Instant)>,
    pub pager: Pager,
    /// The last frame had no room for what it asks about, so it cannot be approved.
    cramped: bool,
    selected: usize,
    layout: Option<((usize, u32), Vec<Row>)>,
}

pub enum Response {
    /// Not one of this card's keys.
    Ignored,
    Taken,
    Answer(Answer),
    Amend {
        path: String,
        draft: String,
    },
}

impl Card {
    pub fn new(ask: Ask) -> Self {
        let selected =
            if let Question::Choice { recommended, .. } = ask.question { recommended } else { 0 };
        Self {
            ask,
            focused: false,
            set_aside: false,
            words: None,
            held: None,
            cramped: false,
            pager: Pager::default(),
            selected,
            layout: None,
        }
    }

    pub fn is_plan(&self) -> bool {
        self.ask.question == Question::Plan
    }

    pub fn answers_to(&self, letter: char) -> bool {
        let listed = self.hints().iter().any(|(key, _)| key.len() == 1 && key.starts_with(letter));
        let numbered =
            matches!(self.ask.question, Question::Choice { .. }) && letter.is_ascii_digit();
        // `n` only opens the field for a reason, which is typed straight after it.
        let opens_field = letter == 'n' && self.ask.question.takes_reason();
        self.words.is_none() && !opens_field && (listed || numbered)
    }

    fn must_be_read(&self) -> bool {
        matches!(
            self.ask.question,
            Question::Trust { .. }
                | Question::Tool { concern: Some(_), .. }
                | Question::Command { reason: Some(_), .. }
        )
    }

    pub fn key(&mut self, key: KeyEvent) -> Response {
        if self.words.is_some() {
            return self.words_key(key);
        }
        let answer = match (&self.ask.question, typed(key)) {
            // The Plan view has its keys.
            (Question::Plan, _) => return Response::Ignored,
            (_, Some('n')) if !self.ask.question.takes_reason() => {
                Answer::No { reason: String::new() }
            }
            (_, Some('n')) => {
                self.words = Some(Editor::default());
                return Response::Taken;
            }
            (Question::Choice { options, .. }, _) => return self.choice_key(key, options.len()),
            (_, Some(letter @ ('y' | 'a' | 'p'))) if self.answers_to(letter) => match letter {
                _ if self.cramped => return Response::Taken,
                // A line at the end of a long file counts as much as the first.
                _ if self.must_be_read() && !self.pager.shows_end() => {
                    self.pager.key(KeyCode::PageDown.into());
                    return Response::Taken;
                }
                'y' => Answer::Yes,
                'a' => Answer::Always,
                _ => Answer::Forever,
            },
            (Question::Edit { diffs, draft: Some(draft) }, Some('e')) => {
                let path = diffs.first().map(|diff| diff.stat.path.clone()).unwrap_or_default();
                return Response::Amend { path, draft: draft.clone() };
            }
            _ => {
                return if self.pager.overflows() && self.pager.key(key) {
                    Response::Taken
                } else {
                    Response::Ignored
                };
            }
        };
        Response::Answer(answer)
    }

    fn choice_key(&mut self, key: KeyEvent, options: usize) -> Response {
        let digit =
            typed(key).and_then(|c| c.to_digit(10)?.checked_sub(1)).map(|index| index as usize);
        match (key.code, digit) {
            (_, Some(index)) if index < options => return Response::Answer(Answer::Choose(index)),
            (KeyCode::Enter, _) => return Response::Answer(Answer::Choose(self.selected)),
            (KeyCode::Up, _) => self.selected = self.selected.saturating_sub(1),
            (KeyCode::Down, _) => {
                self.selected = (self.selected + 1).min(options.saturating_sub(1))
            }
            _ if self.pager.overflows() && self.pager.key(key) => {}
            _ => return Response::Ignored,
        }
        self.layout = None;
        Response::Taken
    }

    fn words_key(&mut self, key: KeyEvent) -> Response {
        let words = self.words.get_or_insert_default();
        let text = words.text().trim().to_owned();
        match (key.code, &self.ask.question) {
            (KeyCode::Enter, Question::Choice { .. }) if !text.is_empty() => {
                return Response::Answer(Answer::Text(text));
            }
            (KeyCode::Enter, _) => return Response::Answer(Answer::No { reason: text }),
            (KeyCode::Esc, _) => self.words = None,
            _ if words.key(key) => {}
            _ => return Response::Ignored,
        }
        Response::Taken
    }

    /// With its border and its row of keys.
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
        rows + usize::from(rows > 0) + self.key_rows(width) + 2
    }

    /// The keys take one row, and the field in their place as many as its words need.
    fn key_rows(&self, width: u16) -> usize {
        let room = width.saturating_sub(4 + self.field_label().width() as u16);
        self.words.as_ref().map_or(1, |words| field_rows(words, room))
    }

    fn field_label(&self) -> Span<'static> {
        Span::raw(match self.ask.question {
            Question::Choice { .. } => "Your answer › ",
            _ => "Why not? (optional) › ",
        })
    }

    /// `way_in` is the key that gives it the keys.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, way_in: &str, theme: &Theme) {
        let border = if self.focused { theme.accent } else { theme.warning };
        let asker = (!self.ask.agent.is_main()).then(|| format!("{}: ", self.ask.agent));
        let title = Styled::new(&asker.unwrap_or_default(), border)
            .with(&self.ask.question.title(), border.bold());
        let block = panel(&title, border, area.width);
        let inner = block.inner(area);
        let rows = self.layout.as_ref().map_or(&[][..], |(_, rows)| rows);
        let least = rows.len().min(Pager::LEAST_HEIGHT);
        // In a small card, the field leaves room for what is asked about.
        let spare = usize::from(inner.height).saturating_sub(least).max(1);
        let key_rows = self.key_rows(area.width).min(spare) as u16;
        let [body, keys] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(key_rows)]).areas(inner);
        frame.render_widget(block, area);
        let spacer = u16::from(usize::from(body.height) > rows.len().min(ROOMY));
        let body = Rect { height: body.height - spacer, ..body };
        self.cramped = usize::from(body.height) < least || body.width < NARROWEST;
        if self.cramped {
            let hint = Styled::new("Enlarge the terminal to see this", theme.warning);
            return frame.render_widget(
                hint.row(area.width.into()),
                Rect { y: area.y + area.height / 2, ..area }.intersection(area),
            );
        }
        self.pager.draw(frame, body, rows, theme);
        if self.focused {
            self.draw_keys(frame, keys, theme);
        } else {
            let hint = hint_text(&[(way_in, "to answer")], theme.warning.bold(), theme.warning);
            frame.render_widget(hint.row(keys.width.into()), keys);
        }
    }

    /// The keys, or the field that the user is typing in.
    fn draw_keys(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let (hints, label) = (self.hints(), self.field_label().style(theme.accent));
        let Some(words) = &mut self.words else {
            let brief: Hints = hints
                .iter()
                .map(|(key, does)| (*key, does.split([' ', ',']).next().unwrap_or(does)))
                .collect();
            let [whole, brief] =
                [hints, brief].map(|hints| hint_text(&hints, theme.accent.bold(), Style::new()));
            let fitting = if whole.width() <= area.width.into() { whole } else { brief };
            return frame.render_widget(fitting.row(area.width.into()), area);
        };
        let [left, field] =
            Layout::horizontal([Constraint::Length(label.width() as u16), Constraint::Fill(1)])
                .areas(area);
        frame.render_widget(label, left);
        words.draw(frame, field, Style::new(), true);
    }
}
