//! A question before something is done to a session as a whole. Only one key says yes.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Text;
use ratatui::widgets::Clear;

use super::{Hints, panel};
use crate::protocol::{SessionCommand, WorktreeCommand};
use crate::tui::input::layouts::as_command;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

pub struct Confirmation {
    /// The session's id.
    pub session: String,
    pub command: SessionCommand,
    words: String,
    /// True if the engine has held the command back. Its key is then `y`, so that an Enter too many
    /// overrides nothing. Otherwise it is Enter, which no typed word holds.
    is_override: bool,
}

impl Confirmation {
    pub fn new(session: &str, command: SessionCommand, words: String) -> Self {
        Self { session: session.to_owned(), command, words, is_override: false }
    }

    /// What the engine offers in place of a command that it has held back.
    pub fn offer(session: &str, command: WorktreeCommand, words: String) -> Self {
        Self { is_override: true, ..Self::new(session, SessionCommand::Worktree(command), words) }
    }

    pub fn is_yes(&self, key: KeyEvent) -> bool {
        let yes = if self.is_override { KeyCode::Char('y') } else { KeyCode::Enter };
        as_command(key).code == yes && key.modifiers.is_empty()
    }

    pub fn hints(&self) -> Hints {
        vec![
            (if self.is_override { "y" } else { "enter" }, self.command.label()),
            ("esc", "not now"),
        ]
    }

    pub fn rows(&self, columns: usize) -> Vec<Row> {
        Styled::new(&self.words, Style::new()).wrap(columns)
    }

    /// Draws over the bottom of `within`.
    pub fn draw(&self, frame: &mut Frame<'_>, within: Rect, theme: &Theme) {
        let rows = self.rows(usize::from(within.width).saturating_sub(4));
        let height = (rows.len() + 2).min(within.height.into()) as u16;
        let area = Rect { y: within.bottom() - height, height, ..within };
        let block = panel(&Styled::new("Worktree", Style::new().bold()), theme.warning, area.width);
        frame.render_widget(Clear, area);
        frame.render_widget(Text::from(rows), block.inner(area));
        frame.render_widget(block, area);
    }
}
