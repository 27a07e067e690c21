//! Scrolls through a known number of rows.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Span, Text};

use crate::text;
use crate::tui::text::Row;
use crate::tui::theme::Theme;

#[derive(Debug, Clone, Copy, Default)]
pub struct Pager {
    pub top: usize,
    height: usize,
    rows: usize,
}

impl Pager {
    /// Room for a row between the two marks.
    pub const LEAST_HEIGHT: usize = 3;

    pub fn shows_end(&self) -> bool {
        self.top + self.height >= self.rows && self.height >= self.rows.min(Self::LEAST_HEIGHT)
    }

    pub fn overflows(&self) -> bool {
        self.rows > self.height
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Whether the key was one for scrolling.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let page = super::page(self.height);
        match key.code {
            KeyCode::Up => self.scroll(-1),
            KeyCode::Down => self.scroll(1),
            KeyCode::PageUp => self.scroll(-page),
            KeyCode::PageDown => self.scroll(page),
            KeyCode::Home => self.top = 0,
            KeyCode::End => self.top = usize::MAX,
            _ => return false,
        }
        true
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, rows: &[Row], theme: &Theme) {
        self.draw_lazily(frame, area, rows.len(), |index| rows[index].clone(), theme);
    }

    /// Rows that are out of sight are counted on the first and the last row.
    pub fn draw_lazily(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        count: usize,
        row: impl FnMut(usize) -> Row,
        theme: &Theme,
    ) {
        (self.height, self.rows) = (area.height.into(), count);
        self.top = self.top.min(count.saturating_sub(self.height));
        let mut shown: Vec<Row> = (self.top..count).take(self.height).map(row).collect();
        let below = count - self.top - shown.len();
        let mark = |arrow, count| {
            Span::styled(format!("{arrow} {}", text::count(count + 1, "more line")), theme.warning)
        };
        if let [first, _, .., last] = &mut shown[..] {
            if self.top > 0 {
                *first = mark('↑', self.top).into();
            }
            if below > 0 {
                *last = mark('↓', below).into();
            }
        }
        frame.render_widget(Text::from(shown), area);
    }
}
