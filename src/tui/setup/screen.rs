//! One question at a time on an otherwise empty screen.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Span, Text};

use crate::protocol::Problem;
use crate::signals::{self, Signals};
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::{Input, Keyboard};
use crate::tui::keymap;
use crate::tui::system::terminal::{self, Terminal};
use crate::tui::text::Styled;
use crate::tui::theme::Theme;
use crate::tui::views::hint_text;
use crate::tui::views::picker::Picker;

const WIDEST: u16 = 88;

/// Why a question has no answer.
pub enum Exit {
    Back,
    Quit,
    Failed(Problem),
}

impl From<Problem> for Exit {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

pub struct Screen {
    keyboard: Keyboard,
    terminal: Terminal,
    signals: Signals,
    theme: Theme,
    /// Shown with the next question.
    pub problem: Option<Problem>,
}

impl Screen {
    pub fn open(theme: Theme) -> Result<Self, Problem> {
        let signals = Signals::listen(&signals::ENDING);
        let terminal = Terminal::take(false).map_err(terminal::lost)?;
        Ok(Self { keyboard: Keyboard::default(), terminal, signals, theme, problem: None })
    }

    pub fn report<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.problem = Some(problem)).ok()
    }

    /// Returns at Enter. The choice is the picker's.
    pub async fn pick<T: Clone>(
        &mut self,
        intro: &str,
        picker: &mut Picker<T>,
    ) -> Result<(), Exit> {
        let theme = self.theme;
        loop {
            self.draw(intro, |frame, area| picker.draw(frame, area, &theme))?;
            match self.input().await? {
                None => return Ok(()),
                Some(Input::Key(key)) => picker.key(key),
                Some(Input::Paste(text)) => picker.paste(&text),
                Some(Input::Mouse(_) | Input::Resize | Input::Background { .. }) => {}
            }
        }
    }

    /// A line of text. A `secret` one is never drawn.
    pub async fn read(
        &mut self,
        intro: &str,
        initial: String,
        secret: bool,
    ) -> Result<String, Exit> {
        let (mut field, accent) = (Editor::default(), self.theme.accent);
        field.set(initial);
        loop {
            let mut shown = if secret { Editor::default() } else { field.clone() };
            if secret {
                shown.set("•".repeat(field.text().chars().count()));
            }
            self.draw(intro, |frame, area| {
                let [mark, line] = Layout::horizontal([Length(2), Fill(1)]).areas(area);
                frame.render_widget(Span::styled("›", accent), mark);
                shown.draw(frame, line, Style::new(), true);
            })?;
            match self.input().await? {
                None => return Ok(field.text().trim().to_owned()),
                Some(Input::Key(key)) => drop(field.key(key)),
                Some(Input::Paste(text)) => field.insert(text.trim()),
                Some(Input::Mouse(_) | Input::Resize | Input::Background { .. }) => {}
            }
        }
    }

    /// Esc gives up on `work`.
    pub async fn wait<T>(&mut self, intro: &str, work: impl Future<Output = T>) -> Result<T, Exit> {
        tokio::pin!(work);
        loop {
            self.draw(intro, |_, _| {})?;
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                input = self.input() => drop(input?),
            }
        }
    }

    /// `None` for Enter.
    async fn input(&mut self) -> Result<Option<Input>, Exit> {
        let input = tokio::select! {
            input = self.keyboard.next() => input.ok_or(Exit::Quit)?,
            _ = self.signals.next() => return Err(Exit::Quit),
        };
        let action = if let Input::Key(key) = input { keymap::for_key(key) } else { None };
        let outcome = match action {
            Some(Action::Send) => Ok(None),
            Some(Action::Interrupt) => Err(Exit::Back),
            Some(Action::Cancel) => Err(Exit::Quit),
            _ => return Ok(Some(input)),
        };
        self.problem = None;
        outcome
    }

    fn draw(
        &mut self,
        intro: &str,
        body: impl FnOnce(&mut Frame<'_>, Rect),
    ) -> Result<(), Problem> {
        let theme = &self.theme;
        let mut text =
            Styled::new("reins  ", theme.accent.bold()).with("set-up\n\n", Style::new().bold());
        if let Some(Problem { message, hint, .. }) = &self.problem {
            text.push(&format!("✗ {message}\n  {hint}\n\n"), theme.bad);
        }
        text.push(&format!("{intro}\n"), Style::new());
        let hints = hint_text(
            &[("enter", "go on"), ("esc", "back"), ("ctrl+c", "quit")],
            theme.accent,
            theme.muted,
        );
        let drawn = self.terminal.draw(|frame| {
            let area = frame.area().inner(Margin::new(1, 0));
            let area = Rect { width: area.width.min(WIDEST), ..area };
            let rows = text.wrap(area.width.into());
            let [top, middle, last] =
                Layout::vertical([Length(rows.len() as u16), Fill(1), Length(1)]).areas(area);
            frame.render_widget(Text::from(rows), top);
            body(frame, middle);
            frame.render_widget(hints.row(last.width.into()), last);
        });
        drawn.map_err(terminal::lost)
    }
}
