//! Scrolls through a known number of rows.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Span, Text};

use crate::text;
use crate::tui::text::Row;
use crate::tui::theme::Theme;

#[derive(Debug, Clone, Copy, Default)]
pub struct Pager {
    top: usize,
    height: usize,
    rows: usize,
}

impl Pager {
    /// Leaves a row of content between the two "more lines" rows.
    pub const MIN_HEIGHT: usize = 3;

    pub fn shows_end(&self) -> bool {
        self.top + self.height >= self.rows && self.height >= self.rows.min(Self::MIN_HEIGHT)
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn overflows(&self) -> bool {
        self.rows > self.height
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Scrolls as little as it takes to show `rows` and one more on each side, in `height` rows.
    pub fn reveal(&mut self, rows: &Range<usize>, height: usize) {
        let lowest = (rows.end + 1).saturating_sub(height);
        self.top = self.top.max(lowest).min(rows.start.saturating_sub(1));
    }

    /// Returns whether the key was one for scrolling.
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

    /// Calls `row` only for visible rows. The first and the last row count the hidden ones.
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
