//! The views, each with what the user has opened, scrolled and typed in it, and their widgets.

pub mod agents;
pub mod away;
pub mod changes;
pub mod confirm;
pub mod menu;
mod pager;
pub mod picker;
pub mod plan;
pub mod question;
pub mod report;
pub mod sessions;
pub mod timeline;
pub mod todo;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

use self::agents::AgentsView;
use self::away::AwayView;
use self::changes::ChangesView;
use self::plan::PlanView;
use self::question::Questions;
use self::timeline::TimelineView;
use super::input::editor::Editor;
use super::text::Styled;
use super::theme::Theme;
use super::transcript::Transcript;
use crate::protocol::{AgentId, Answer, Command, EntryId, PlanDraft, QuestionId, Upload};

/// Longer text scrolls within its field.
const MAX_FIELD_ROWS: usize = 4;

/// The views of one session. Opening another session starts them anew.
#[derive(Default)]
pub struct Views {
    pub transcript: Transcript,
    pub questions: Questions,
    pub plan: PlanView,
    pub agents: AgentsView,
    pub changes: ChangesView,
    pub timeline: TimelineView,
    pub away: AwayView,
    /// The prompt that a rewind took back. The composer gets it when the user leaves the Timeline.
    pub rewound_prompt: Option<String>,
    /// What the session has kept of an answer to its plan, until the past entries have brought that plan.
    pub plan_draft: Option<Box<PlanDraft>>,
    /// True from `/prove` until its result has been shown.
    pub is_prove_asked: bool,
    /// Notes that the engine refused. The next `/notes` opens them, to be corrected.
    pub rejected_notes: Option<Vec<String>>,
    /// The images for the first message, which go along if that is sent in a worktree.
    pub first_images: Vec<Upload>,
}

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
    /// The view's own keys, each with what it does.
    pub fn keys(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Session => &report::KEYS,
            Self::Plan => &plan::KEYS,
            Self::Agents => &agents::KEYS,
            Self::Changes => &changes::KEYS,
            Self::Timeline => &timeline::KEYS,
            Self::Away => &away::KEYS,
        }
    }
}

/// What a view or a question makes of a key.
pub enum Reaction {
    Ignored,
    Handled,
    /// The letter may start a word, so the reaction waits. See `input::typing`.
    Hold(char, Box<Reaction>),
    Toast(String),
    Copy(String),
    Answer(Answer),
    Send(Command),
    /// Goes back to the Session view.
    Back,
    /// Starts a draft with this text.
    Compose(String),
    SelectAgent(AgentId),
    /// Opens the field for a message to this agent.
    Steer(AgentId),
    NextQuestion,
    ShowChangesOf(AgentId),
    PreviewRewind(EntryId),
    DiscardGoneComments,
    /// Marks or unmarks the Timeline's selected point.
    ToggleMark,
    /// Opens the plan's text in the user's editor.
    EditPlan(String),
    /// Opens a proposed file in the user's editor. The result answers question `id`.
    EditAnswer {
        id: QuestionId,
        path: String,
        text: String,
    },
    /// Opens a file of the workspace in the user's editor.
    OpenFile {
        path: String,
        line: usize,
    },
}

/// Keys and what they do, for the footer.
pub type Hints = Vec<(&'static str, &'static str)>;

/// The first of `count` rows to show in `height`, with row `selected` as near the middle as can be.
pub fn first_visible(selected: usize, count: usize, height: usize) -> usize {
    selected.saturating_sub(height / 2).min(count.saturating_sub(height))
}

/// How far PgUp and PgDn go: two rows stay visible.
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
    hints.iter().fold(Styled::default(), |text, (name, help)| {
        let gap = if text.is_empty() { "" } else { "   " };
        text.with(gap, meaning).with(name, key).with(" ", meaning).with(help, meaning)
    })
}

fn field_rows(editor: &Editor, width: u16) -> usize {
    editor.height(width).clamp(1, MAX_FIELD_ROWS)
}

/// A view's text field, drawn in the footer's place.
pub struct FooterField<'a> {
    pub label: String,
    pub editor: &'a mut Editor,
    pub hints: Hints,
}

impl FooterField<'_> {
    /// For a long text, the hints are dropped and the field grows over the rows above.
    pub fn draw(self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Self { label, editor, hints } = self;
        let label = format!("{} › ", crate::text::fit(&label, usize::from(area.width) / 3));
        let (label, hints) =
            (Styled::new(&label, theme.accent), hint_text(&hints, theme.accent, theme.muted));
        let has_room = label.width() + crate::text::width(editor.text()) + hints.width() + 3
            <= area.width.into();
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
}
