//! The Changes view: the changed files and the diff of one, for the user to keep or revert.

mod keys;
mod list;
mod marks;
mod outcome;
mod reader;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

pub use keys::KEYS;
pub use outcome::Outcome;

use self::list::{FileList, scope_label, shorten_path};
use self::marks::Marks;
use self::reader::Reader;
use super::panel;
use crate::diff::CONTEXT_LINES;
use crate::protocol::{
    ChangedFile, ChangesCommand, Command, Comment, Entry, Evidence, FileDiff, Kept, ProveReport,
    Record, Scope, TreeChange,
};
use crate::text;
use crate::tui::input::editor::Editor;
use crate::tui::text::diff::DiffStyle;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::view_model::Comments;

/// On a narrower screen, the list goes above the diff.
const MIN_WIDTH_FOR_SIDEBAR: u16 = 100;
const MIN_WIDTH_FOR_SIDEBAR_AND_SPLIT_DIFF: u16 = 150;
const MAX_STACKED_LIST_ROWS: usize = 5;

#[derive(Default)]
pub struct ChangesView {
    options: DiffOptions,
    list: FileList,
    /// Why the files could not be listed.
    error: Option<String>,
    reader: Option<Reader>,
    comments: Comments,
    marks: Marks,
    /// The path and the line of the untested function that the user last went to.
    visited: Option<(String, usize)>,
    /// True until the cursor is on that function, whose diff has yet to come.
    is_visit_due: bool,
    field: Option<(FieldKind, Editor)>,
    query: String,
    /// How many more files the running search may open.
    files_to_search: usize,
    has_no_match: bool,
    /// True after a keep or a revert, until the new list brings the screen up to date.
    is_awaiting_list: bool,
    /// True while the engine watches the files for this view.
    is_watching: bool,
    is_list_stale: bool,
    /// The diff that was last requested, with its lines of context.
    requested: Option<(TreeChange, usize)>,
}

/// Which changes are shown, and how.
#[derive(Debug, Clone, PartialEq)]
pub struct DiffOptions {
    scope: Scope,
    style: DiffStyle,
    context: usize,
}

impl Default for DiffOptions {
    fn default() -> Self {
        let style = DiffStyle { folds: true, ..DiffStyle::default() };
        Self { scope: Scope::default(), style, context: CONTEXT_LINES }
    }
}

#[derive(Clone, Copy)]
enum FieldKind {
    Comment,
    Search,
}

impl ChangesView {
    pub fn restore_comments(&mut self, comments: Vec<Comment>) {
        self.comments = Comments::restored(comments);
        self.options.context =
            self.comments.context().clamp(CONTEXT_LINES, keys::MAX_CONTEXT_LINES);
    }

    pub fn has_comments(&self) -> bool {
        self.comments.len() > 0
    }

    pub fn discard_gone_comments(&mut self) {
        self.comments.discard_gone();
    }

    /// The command that has the session keep the comments, if they have changed since the last call.
    pub fn take_unsaved_comments(&mut self) -> Option<Command> {
        self.comments.take_unsaved()
    }

    /// The comments as one message, with the one that is being typed, unless the session keeps them all.
    pub fn unsaved_message(&mut self) -> Option<String> {
        if let Some((FieldKind::Comment, editor)) = self.field.take() {
            self.comments.finish(editor.text());
        }
        self.comments.is_unsaved().then(|| self.comments.take_message(self.list.files()))?
    }

    pub fn file_count(&self) -> usize {
        self.list.len()
    }

    pub fn options(&self) -> DiffOptions {
        self.options.clone()
    }

    pub fn set_options(&mut self, options: DiffOptions) {
        self.is_list_stale |= self.options.scope != options.scope;
        if self.options.style != options.style {
            self.reader = self.reader.as_ref().map(|reader| reader.with_style(options.style));
        }
        self.options = options;
    }

    pub fn show(&mut self, scope: Scope) {
        self.error =
            matches!(scope, Scope::PullRequest(_)).then(|| "Fetching the pull request…".into());
        (self.options.scope, self.list) = (scope, FileList::default());
        self.invalidate();
        self.select(0);
    }

    pub fn shows_subagent(&self) -> bool {
        matches!(&self.options.scope, Scope::Agent(agent) if !agent.is_main())
    }

    /// False for changes that are not in the user's folder, which no verdict or comment is about.
    fn shows_own(&self) -> bool {
        !self.shows_subagent() && !matches!(self.options.scope, Scope::PullRequest(_))
    }

    /// Makes the view ask for the list of files again.
    pub fn invalidate(&mut self) {
        self.is_list_stale = true;
    }

    pub fn record(&mut self, Entry { agent, record, .. }: &Entry) {
        let is_shown = matches!(&self.options.scope, Scope::Agent(shown) if shown == agent);
        self.is_list_stale |= match record {
            Record::Snapshot { .. } => is_shown || agent.is_main(),
            Record::Task { .. } => is_shown,
            Record::Wrote(_) | Record::CallStarted { .. } | Record::Prompt { .. } => {
                agent.is_main()
            }
            _ => false,
        };
    }

    pub fn set_files(&mut self, scope: &Scope, files: Result<Vec<ChangedFile>, String>) {
        if *scope == self.options.scope {
            self.error = files.as_ref().err().cloned();
            // The view opens on the first file, unless the user has been reading another.
            if !self.is_watching && self.reader.is_none() {
                self.list = FileList::default();
            }
            if self.list.set(files.unwrap_or_default(), std::mem::take(&mut self.is_awaiting_list))
            {
                self.select(self.list.selected_index());
            }
            self.marks.set_files(self.list.files());
            if self.error.is_none() && self.shows_own() {
                self.comments.set_files(self.list.files());
            }
        }
    }

    pub fn set_proved(&mut self, report: ProveReport) {
        self.marks.set_report(report, self.list.files());
    }

    /// Goes to the next untested function, and returns its name.
    pub fn next_untested(&mut self) -> Option<String> {
        let function = self.marks.next_untested(self.visited.as_ref())?.clone();
        let index = self.list.files().iter().position(|file| file.shown.path == function.path)?;
        if index != self.list.selected_index() {
            self.select(index);
        }
        (self.visited, self.is_visit_due) = (Some((function.path, function.line)), true);
        self.visit();
        Some(function.symbol)
    }

    fn visit(&mut self) {
        if let Some((reader, (path, line))) = self.reader.as_mut().zip(self.visited.as_ref())
            && std::mem::take(&mut self.is_visit_due)
            && reader.change().path == *path
        {
            reader.go_to_line(*line);
        }
    }

    /// The diff of a file that is no longer selected is dropped.
    pub fn set_diff(&mut self, shown: TreeChange, diff: FileDiff) {
        if self.list.selected().is_some_and(|file| file.shown == shown) {
            self.comments.set_diff(&shown, &diff);
            let reader = Reader::new(shown, diff, self.options.style);
            self.reader = Some(match self.reader.take() {
                Some(earlier) => reader.with_cursor_of(&earlier),
                None => reader,
            });
            self.visit();
            if self.files_to_search > 0 {
                self.find_next(true);
            }
        }
    }

    /// Files are watched, and diffs made, only while the view `is_shown`.
    pub fn take_queries(&mut self, is_shown: bool) -> Vec<Command> {
        let has_toggled = std::mem::replace(&mut self.is_watching, is_shown) != is_shown;
        // Others' changes are shown for one visit, or the tab would go on counting only them.
        if has_toggled && !is_shown && !self.shows_own() {
            (self.options.scope, self.is_list_stale) = (Scope::Session, true);
        }
        let needs_list = std::mem::take(&mut self.is_list_stale) || has_toggled && is_shown;
        let file = self.list.selected().filter(|_| is_shown);
        let wanted = file.map(|file| (file.shown.clone(), self.options.context));
        let show =
            wanted.filter(|wanted| self.requested.replace(wanted.clone()).as_ref() != Some(wanted));
        let queries = [
            has_toggled.then_some(ChangesCommand::Follow(is_shown)),
            show.map(|(shown, context)| ChangesCommand::Show { shown, context }),
            needs_list.then_some(ChangesCommand::List(self.options.scope.clone())),
        ];
        queries.into_iter().flatten().map(Command::Changes).collect()
    }

    pub fn click(&mut self, at: Position) {
        match self.list.index_at(at) {
            _ if self.field.is_some() => {}
            Some(index) => self.step_file(index as isize - self.list.selected_index() as isize),
            None if let Some(reader) = &mut self.reader => reader.click(at),
            None => {}
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        if let (Some(reader), None) = (&mut self.reader, &self.field) {
            reader.scroll(rows, &self.comments);
        }
    }

    fn step_file(&mut self, step: isize) {
        let index = self.list.selected_index().saturating_add_signed(step);
        if index != self.list.selected_index() && index < self.list.len() {
            self.select(index);
        }
    }

    fn select(&mut self, index: usize) {
        self.list.select(index);
        (self.reader, self.requested) = (None, None);
    }

    /// Goes to the next match. If this file has none, the search goes on when the next diff comes.
    fn find_next(&mut self, is_new_file: bool) {
        let is_found =
            self.reader.as_mut().is_some_and(|reader| reader.find(&self.query, is_new_file));
        self.files_to_search = match (is_found, is_new_file) {
            (true, _) => 0,
            (false, true) => self.files_to_search - 1,
            (false, false) => self.list.len(),
        };
        if self.files_to_search > 0 {
            self.select((self.list.selected_index() + 1) % self.list.len().max(1));
        }
        self.has_no_match = !is_found && self.files_to_search == 0;
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        outcome: &Outcome<'_>,
        theme: &Theme,
    ) {
        let (columns, height) =
            (usize::from(area.width.saturating_sub(2)), usize::from(area.height));
        let mut rows = Vec::new();
        if self.shows_own() {
            rows = outcome.rows(columns, height, theme);
            rows.extend(outcome::gone_comments(&self.comments, columns, theme));
        }
        let [above, area] = Layout::vertical([Length(rows.len() as u16), Fill(1)]).areas(area);
        frame.render_widget(Text::from(rows), above.inner(Margin::new(1, 0)));
        let DiffOptions { scope, style, .. } = &self.options;
        if self.list.len() == 0 {
            let empty = || format!("No files have changed {}.", scope_label(scope));
            let message = Styled::new(&self.error.clone().unwrap_or_else(empty), theme.muted);
            let area = area.inner(Margin::new(1, 0));
            return frame.render_widget(Text::from(message.wrap(area.width.into())), area);
        }
        let area = self.draw_summary(frame, area, theme);
        let min_width = match style.is_side_by_side {
            true => MIN_WIDTH_FOR_SIDEBAR_AND_SPLIT_DIFF,
            false => MIN_WIDTH_FOR_SIDEBAR,
        };
        let [list, diff] = if area.width >= min_width {
            Layout::horizontal([Length((area.width / 3).min(44)), Fill(1)]).areas(area)
        } else {
            // The height ignores the outline, so that the diff stays put from file to file.
            let rows = (self.list.len() + 2).min(MAX_STACKED_LIST_ROWS);
            let height = rows.min(usize::from(area.height) / 4 + 1) as u16 + 2;
            Layout::vertical([Length(height), Fill(1)]).areas(area)
        };
        let symbols = self.reader.as_ref().map_or(&[][..], |reader| &reader.diff().symbols);
        self.list.draw(frame, list, scope, symbols, &self.marks, theme);
        self.draw_diff(frame, diff, theme);
    }

    /// Puts what `prove` has found in the last row. Returns the rest of `area`.
    fn draw_summary(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> Rect {
        let report = self.marks.fresh();
        let Some(summary) =
            report.summary().filter(|_| !matches!(self.options.scope, Scope::PullRequest(_)))
        else {
            return area;
        };
        let [rest, row] = Layout::vertical([Fill(1), Length(1)]).areas(area);
        let reason = report.functions.iter().find_map(|it| match &it.evidence {
            Evidence::Unknown { reason } => Some(format!(" · {}: {reason}", it.symbol)),
            _ => None,
        });
        let style = if report.untested().next().is_some() { theme.warning } else { theme.muted };
        let text = Styled::new(&format!(" {summary}"), style)
            .with(&reason.unwrap_or_default(), theme.muted);
        frame.render_widget(text.row(row.width.into()), row);
        rest
    }

    fn draw_diff(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(file) = self.list.selected() else { return };
        let hunk = self.reader.as_ref().and_then(|reader| {
            Some((reader.hunk_index()? + 1, reader.diff().hunks.len(), &reader.hunk()?.heading))
        });
        let facts = [
            file.stat.from.as_ref().map(|from| format!("was {from}")),
            (file.kept == Kept::All).then(|| "kept".to_owned()),
            (file.kept == Kept::Part).then(|| "not yet kept".to_owned()),
            hunk.map(|(.., heading)| heading.clone()).filter(|heading| !heading.is_empty()),
            hunk.map(|(number, count, _)| format!("{number} of {count}")),
        ];
        let facts: String = facts.iter().flatten().map(|fact| format!(" · {fact}")).collect();
        let room = usize::from(area.width).saturating_sub(text::width(&facts) + 6).max(20);
        let title = Styled::new(&shorten_path(&file.stat.path, room), Style::new().bold());
        let mut block = panel(&title.with(&facts, theme.muted), theme.border, area.width);
        if let Some(reader) = &mut self.reader {
            reader.draw(frame, block.inner(area), &self.comments, theme);
            let hidden = reader.hidden_lines().into_iter().zip(['↑', '↓']);
            let more: String = hidden
                .filter(|(count, _)| *count > 0)
                .map(|(count, arrow)| format!(" {arrow} {} ", text::count(count, "more line")))
                .collect();
            block = block.title_bottom(Row::styled(more, theme.warning).right_aligned());
        }
        frame.render_widget(block, area);
    }
}
