//! The Changes view: the files that changed in this session, and the hunks of one of them.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::pager::Pager;
use super::panel;
use crate::protocol::{Command, FileDiff, FileStat};
use crate::text;
use crate::tui::input::keyboard::typed;
use crate::tui::text::diff::{self, DiffRows};
use crate::tui::text::{Styled, spread};
use crate::tui::theme::Theme;

const SIDE_BY_SIDE_FROM: u16 = 100;
const STACKED_FILES: usize = 5;

#[derive(Default)]
pub struct ChangesView {
    files: Vec<FileStat>,
    selected: usize,
    diff: Option<FileDiff>,
    /// The diff's rows, and the width that they are for.
    layout: Option<(usize, DiffRows)>,
    pub pager: Pager,
    /// Where the list was drawn, and its first file there.
    list: (Rect, usize),
    /// The selected file's diff has yet to be asked for.
    diff_due: bool,
}

impl ChangesView {
    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// The reader stays on their file.
    pub fn set_files(&mut self, files: Vec<FileStat>) {
        let kept = self.path().and_then(|path| files.iter().position(|file| file.path == path));
        (self.files, self.diff_due) = (files, true);
        match kept {
            Some(index) => self.selected = index,
            None => self.select(0),
        }
    }

    /// A diff for a file that the reader has left is dropped.
    pub fn set_diff(&mut self, diff: FileDiff) {
        if self.path() == Some(&diff.stat.path) && self.diff.as_ref() != Some(&diff) {
            (self.diff, self.layout) = (Some(diff), None);
        }
    }

    pub fn take_request(&mut self) -> Option<Command> {
        let due = std::mem::take(&mut self.diff_due);
        self.path().filter(|_| due).map(|path| Command::ShowDiff { path: path.to_owned() })
    }

    /// Whether the key was this view's.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let hunks = self.layout.as_ref().map_or(&[][..], |(_, layout)| &layout.hunks);
        let top = self.pager.top;
        match (typed(key), key.code) {
            (Some('j'), _) | (_, KeyCode::Right) => self.step(1),
            (Some('k'), _) | (_, KeyCode::Left) => self.step(-1),
            (Some(']'), _) => {
                self.pager.top = hunks.iter().copied().find(|row| *row > top).unwrap_or(top)
            }
            (Some('['), _) => {
                self.pager.top = hunks.iter().copied().rfind(|row| *row < top).unwrap_or(0)
            }
            _ => return self.pager.key(key),
        }
        true
    }

    pub fn click(&mut self, at: Position) {
        let (area, first) = self.list;
        if area.contains(at) {
            self.step((first + usize::from(at.y - area.y)) as isize - self.selected as isize);
        }
    }

    fn step(&mut self, files: isize) {
        let index = self.selected.saturating_add_signed(files);
        if index != self.selected && index < self.len() {
            self.select(index);
        }
    }

    fn select(&mut self, index: usize) {
        (self.selected, self.diff_due, self.pager) = (index, true, Pager::default());
        (self.diff, self.layout) = (None, None);
    }

    fn path(&self) -> Option<&str> {
        self.files.get(self.selected).map(|file| &*file.path)
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(path) = self.path().map(str::to_owned) else {
            let none = Styled::new("No files have changed in this session.", theme.muted);
            return frame.render_widget(none.row(area.width.into()), area.inner(Margin::new(1, 0)));
        };
        let [list, detail] = if area.width >= SIDE_BY_SIDE_FROM {
            Layout::horizontal([Constraint::Length((area.width / 3).min(48)), Constraint::Fill(1)])
                .areas(area)
        } else {
            let height = self.len().min(STACKED_FILES) as u16 + 2;
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
        };
        self.draw_list(frame, list, theme);

        let place = format!(" · {} of {}", self.selected + 1, self.len());
        let title = Styled::new(&path, Style::new().bold()).with(&place, theme.muted);
        let block = panel(&title, theme.border, detail.width);
        let inner = block.inner(detail);
        frame.render_widget(block, detail);
        let columns = inner.width.into();
        self.layout.take_if(|(width, _)| *width != columns);
        if let Some(diff) = &self.diff {
            let (_, layout) =
                self.layout.get_or_insert_with(|| (columns, diff::lay_out(diff, columns, theme)));
            self.pager.draw(frame, inner, &layout.rows, theme);
        }
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let (added, removed) =
            self.files.iter().fold((0, 0), |sum, f| (sum.0 + f.added, sum.1 + f.removed));
        let title = Styled::new(&text::count(self.len(), "file"), Style::new().bold());
        let title = title.with(&format!("  +{added} -{removed}"), theme.muted);
        let block = panel(&title, theme.border, area.width);
        let inner = block.inner(area);
        let (columns, height) =
            (usize::from(inner.width).saturating_sub(2), usize::from(inner.height));
        let first = (self.selected + 1).saturating_sub(height);
        let rows = self.files.iter().enumerate().skip(first).take(height).map(|(index, file)| {
            let counts = diff::counts(file.added, file.removed, theme);
            // The end of a long path is the part that tells files apart.
            let end = text::tail(&file.path, columns.saturating_sub(counts.width() + 5));
            let path = if end.len() + 1 < file.path.len() {
                format!("…{end}")
            } else {
                file.path.clone()
            };
            let mut row =
                spread(&diff::name(&FileStat { path, ..file.clone() }, theme), &counts, columns);
            row.spans.insert(0, if index == self.selected { "▸ " } else { "  " }.into());
            if index == self.selected { row.patch_style(theme.selected) } else { row }
        });
        frame.render_widget(block, area);
        frame.render_widget(rows.collect::<Text<'_>>(), inner);
        self.list = (inner, first);
    }
}
