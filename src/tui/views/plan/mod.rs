//! The Plan view: a plan while it streams, waits for an answer, and is carried out.

mod code;
mod keys;
mod viewport;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::text::Text;

pub use keys::KEYS;

use self::code::FileViewer;
use self::viewport::{Page, Viewport};
use super::FooterField;
use crate::plan::{Amendments, Estimate, Item, Plan};
use crate::protocol::{Command, Delta, PlanDraft, Record};
use crate::text;
use crate::tui::input::editor::Editor;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::view_model::PlanState;

const NO_PLAN: &str = "There is no plan yet. Ask for one, or switch to plan mode with shift+tab.";
const INVALID_EDIT: &str = "✗ Your edit is not a valid plan; e opens it again: ";
const MAX_ERROR_ROWS: usize = 4;
const MAX_RESPONSE_ROWS: usize = 2;
/// Columns left free for the response's label and for wrapping, so that its `…` stays visible.
const RESPONSE_SLACK: usize = 30;

#[derive(Default)]
pub struct PlanView {
    state: PlanState,
    viewport: Viewport,
    /// A planned file, shown in place of the viewport.
    file: Option<FileViewer>,
    field: Option<(FieldKind, Editor)>,
    /// The user's edit that is not a valid plan, and the reason.
    invalid_edit: Option<(String, String)>,
}

enum FieldKind {
    Reason,
    Comment(Item),
    FileName,
}

impl PlanView {
    pub fn is_streaming(&self) -> bool {
        self.state.is_streaming()
    }

    /// How many of the planned files the work has touched, and how many there are.
    pub fn files_done(&self) -> Option<(usize, usize)> {
        self.state.files_done()
    }

    pub fn is_half_answered(&self) -> bool {
        self.field.is_some()
            || self.state.sheet().is_some_and(|sheet| sheet.amendments != Amendments::default())
    }

    pub fn has_unsent_comments(&self) -> bool {
        self.state.unsent().is_some_and(|sheet| !sheet.amendments.comments.is_empty())
    }

    /// The comments that the session does not keep, with the one that is being typed, as one message.
    pub fn unsaved_message(&self) -> Option<String> {
        let unsaved = self.state.unsent().filter(|_| !self.state.is_saved());
        let written = unsaved.into_iter().flat_map(|sheet| &sheet.amendments.comments);
        let typed = self.field.as_ref().and_then(|(kind, editor)| match kind {
            FieldKind::Comment(item) => Some((item, editor.text().trim())),
            FieldKind::Reason => Some((&Item::Goal, editor.text().trim())),
            FieldKind::FileName => None,
        });
        let all = written.map(|(item, words)| (item, &**words)).chain(typed);
        let all = all.filter(|(_, words)| !words.is_empty());
        let lines: String = all.map(|(item, words)| format!("\nOn {item}: {words}")).collect();
        (!lines.is_empty()).then(|| format!("My comments on the plan:{lines}"))
    }

    pub fn take_unsaved(&mut self) -> Option<Command> {
        self.state.take_unsaved()
    }

    pub fn restore(&mut self, draft: PlanDraft) {
        self.state.restore(draft);
    }

    pub fn take_queries(&mut self) -> Vec<Command> {
        self.state.take_queries()
    }

    pub fn set_estimate(&mut self, of: &Plan, estimate: Estimate) {
        self.state.set_estimate(of, estimate);
    }

    pub fn set_changed_files(&mut self, changed: Option<Vec<String>>) {
        self.state.set_changed_files(changed);
    }

    pub fn set_file(&mut self, path: &str, content: Result<String, String>) {
        if let Some(file) = self.file.as_mut().filter(|file| file.path() == path) {
            file.set_content(content);
        }
    }

    pub fn stream(&mut self, delta: &Delta) {
        let was_streaming = self.is_streaming();
        self.state.stream(delta);
        if self.is_streaming() && !was_streaming {
            self.open_page(Page::Overview);
        }
    }

    pub fn record(&mut self, record: &Record) {
        self.state.record(record);
        match record {
            Record::Plan { plan, .. } => {
                let first = plan.decisions.first().map(|it| Item::Decision(it.question.clone()));
                let state = std::mem::take(&mut self.state);
                *self = Self { state, viewport: Viewport::new(first), ..Self::default() };
            }
            Record::PlanAnswered(_) => {
                (self.field, self.invalid_edit) = (None, None);
                self.viewport.set_selected(None);
                self.open_page(Page::Overview);
            }
            _ => {}
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        match &mut self.file {
            Some(file) => file.pager().scroll(rows),
            None => self.viewport.pan(0, rows),
        }
    }

    pub fn click(&mut self, at: Position) {
        if self.file.is_none() {
            self.viewport.click(at);
        }
    }

    fn open_page(&mut self, page: Page) {
        self.file = None;
        self.viewport.open(page);
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let padded = area.inner(Margin::new(1, 0));
        if self.state.sheet().is_none() && !self.is_streaming() {
            let rows = Styled::new(NO_PLAN, theme.muted).wrap(padded.width.into());
            return frame.render_widget(Text::from([vec![Row::default()], rows].concat()), padded);
        }
        let rows = self.banner(padded.width.into(), theme);
        let [banner, area] = Layout::vertical([Length(rows.len() as u16), Fill(1)]).areas(area);
        frame.render_widget(Text::from(rows), banner.inner(Margin::new(1, 0)));
        match &mut self.file {
            Some(file) => file.draw(frame, area, theme),
            None => self.viewport.draw(frame, area, &mut self.state, theme),
        }
    }

    /// The rows above the plan: why the user's edit is invalid, or else the model's response.
    fn banner(&self, columns: usize, theme: &Theme) -> Vec<Row> {
        let is_overview = self.viewport.page() == Page::Overview && self.file.is_none();
        let (text, max_rows) = if let Some((_, reason)) = &self.invalid_edit {
            (Styled::new(INVALID_EDIT, theme.bad.bold()).with(reason, theme.bad), MAX_ERROR_ROWS)
        } else if is_overview && !self.state.response().is_empty() {
            let room = (MAX_RESPONSE_ROWS * columns).saturating_sub(RESPONSE_SLACK);
            let response = text::fit_whole(self.state.response(), room);
            (Styled::new("Model: ", theme.accent).with(&response, theme.muted), MAX_RESPONSE_ROWS)
        } else {
            return Vec::new();
        };
        text.wrap(columns).into_iter().take(max_rows).collect()
    }

    pub fn close_field(&mut self) {
        self.field = None;
    }

    pub fn field_mut(&mut self) -> Option<&mut Editor> {
        self.field.as_mut().map(|(_, editor)| editor)
    }

    pub fn footer_field(&mut self) -> Option<FooterField<'_>> {
        let ((kind, editor), sheet) = self.field.as_mut().zip(self.state.sheet())?;
        let (label, hints) = match kind {
            FieldKind::Reason => ("Why not? (optional)".into(), vec![("enter", "send")]),
            FieldKind::Comment(item) => (
                format!("On {}", sheet.plan.describe(item)),
                vec![("enter", "send"), ("tab", "add more")],
            ),
            FieldKind::FileName if !sheet.amendments.comments.is_empty() => {
                ("Save, without comments, as".into(), vec![("enter", "save")])
            }
            FieldKind::FileName => ("Save as (.md or .json)".into(), vec![("enter", "save")]),
        };
        Some(FooterField { label, editor, hints })
    }
}
