//! The parts of the screen that have state and keys of their own.

pub mod agents;
pub mod away;
pub mod changes;
pub mod menu;
mod pager;
pub mod picker;
pub mod plan;
pub mod question;
pub mod timeline;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

use super::input::editor::Editor;
use super::text::Styled;
use super::theme::Theme;
use crate::protocol::{AgentId, Answer, Command, EntryId};

/// Longer words scroll in their field.
const MOST_FIELD_ROWS: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Session,
    Plan,
    Agents,
    Changes,
    Timeline,
    Away,
}

impl View {
    /// Its own, each with what it does.
    pub fn keys(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Session => &[],
            Self::Plan => &plan::KEYS,
            Self::Agents => &agents::KEYS,
            Self::Changes => &changes::KEYS,
            Self::Timeline => &timeline::KEYS,
            Self::Away => &away::KEYS,
        }
    }
}

/// What a view makes of a key.
pub enum Reaction {
    /// Not one of this view's keys.
    Ignored,
    Taken,
    Tell(String),
    Answer(Answer),
    Send(Command),
    /// The key waits to see whether it is the first letter of a word.
    Hold(char, Box<Reaction>),
    /// To the Session view.
    Back,
    Focus(AgentId),
    /// Opens the field for a message to this agent.
    Steer(AgentId),
    NextQuestion,
    ChangesOf(AgentId),
    /// Previews a rewind to this point, in the Timeline view.
    RewindTo(EntryId),
    /// Marks the Timeline's selected point.
    Mark,
    /// Starts a draft with this.
    Compose(String),
    /// A plan, in the user's editor.
    Edit(String),
    /// A file of the workspace, in the user's editor.
    Visit {
        path: String,
        line: usize,
    },
}

/// Keys and what they do, for the last row.
pub type Hints = Vec<(&'static str, &'static str)>;

/// The first of `count` rows to show in `height`, with row `selected` as near the middle as can be.
pub fn first_in_sight(selected: usize, count: usize, height: usize) -> usize {
    selected.saturating_sub(height / 2).min(count.saturating_sub(height))
}

/// How far PgUp and PgDn go: two rows stay in sight.
pub fn page(height: usize) -> isize {
    height.saturating_sub(2).max(1) as isize
}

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

fn field_rows(editor: &Editor, width: u16) -> usize {
    editor.height(width).clamp(1, MOST_FIELD_ROWS)
}

/// A row to type in. For a long text, its hints give way and it grows over the rows above.
pub fn draw_field(
    frame: &mut Frame<'_>,
    area: Rect,
    label: &str,
    editor: &mut Editor,
    hints: &[(&str, &str)],
    theme: &Theme,
) {
    let label = format!("{} › ", crate::text::fit(label, usize::from(area.width) / 3));
    let (label, hints) =
        (Styled::new(&label, theme.accent), hint_text(hints, theme.accent, theme.muted));
    let has_room =
        label.width() + crate::text::width(editor.text()) + hints.width() + 3 <= area.width.into();
    let widths = [
        Length(label.width() as u16),
        Fill(1),
        Length(if has_room { hints.width() as u16 } else { 0 }),
    ];
    let columns = Layout::horizontal(widths);
    let [_, field, _] = columns.areas(area);
    let above = (field_rows(editor, field.width) as u16 - 1).min(area.y);
    let area = Rect { y: area.y - above, height: area.height + above, ..area };
    frame.render_widget(Clear, Rect { x: 0, width: frame.area().width, ..area });
    let [left, field, right] = columns.areas(area);
    frame.render_widget(label.row(left.width.into()), left);
    frame.render_widget(hints.row(right.width.into()), right);
    editor.draw(frame, field, Style::new(), true);
}
