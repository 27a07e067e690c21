//! The parts of the screen that have state and keys of their own.

pub mod changes;
pub mod menu;
mod pager;
pub mod picker;
pub mod plan;
pub mod question;

use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Padding};

use super::text::Styled;

/// Keys and what they do, for the last row.
pub type Hints = Vec<(&'static str, &'static str)>;

/// A rounded box, `width` columns wide, with a title.
pub fn panel(title: &Styled, border: Style, width: u16) -> Block<'static> {
    let mut title = title.row(usize::from(width).saturating_sub(4));
    title.spans.insert(0, " ".into());
    title.push_span(" ");
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(border);
    block.title(title.reset_style()).padding(Padding::horizontal(1))
}

pub fn hint_text(hints: &[(&str, &str)], key: Style, meaning: Style) -> Styled {
    hints.iter().fold(Styled::default(), |text, (name, does)| {
        let gap = if text.is_empty() { "" } else { "   " };
        text.with(gap, meaning).with(name, key).with(" ", meaning).with(does, meaning)
    })
}
