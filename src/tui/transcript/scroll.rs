//! Shows part of the transcript. A position is a block and a row in it, so that a frame or a resize
//! lays out only what is on the screen.

use super::Transcript;
use super::block::LayoutKey;
use crate::tui::text::{Row, plain};
use crate::tui::theme::Theme;
use crate::tui::views;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    cell: usize,
    row: usize,
}

impl Position {
    pub(super) fn start_of(cell: usize) -> Self {
        Self { cell, row: 0 }
    }
}

impl Transcript {
    pub fn is_following(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn follow(&mut self) {
        (self.anchor, self.last_match) = (None, None);
    }

    pub fn scroll_to_start(&mut self) {
        self.anchor = Some(Position::default());
    }

    pub fn page(&self) -> isize {
        views::page(self.height)
    }

    pub fn scroll(&mut self, rows: isize, theme: &Theme) {
        let top = self.top(theme);
        let distance = rows.unsigned_abs();
        self.anchor = Some(if rows < 0 {
            self.back(top, distance, theme)
        } else {
            self.forward(top, distance, theme)
        });
    }

    pub fn visible(&mut self, columns: usize, height: usize, theme: &Theme) -> Vec<Row> {
        (self.columns, self.height) = (columns, height);
        let top = self.top(theme);
        let mut rows = Vec::with_capacity(height);
        for cell in top.cell..self.cells.len() {
            let first = if cell == top.cell { top.row } else { 0 };
            let wanted = first..self.row_count(cell, theme).min(first + height - rows.len());
            rows.extend(wanted.map(|row| self.row(Position { cell, row })));
            if rows.len() == height {
                break;
            }
        }
        rows
    }

    pub fn toggle_all(&mut self) {
        self.all_expanded = !self.all_expanded;
        self.cells.iter_mut().for_each(|cell| cell.toggled = false);
    }

    /// Folds or unfolds the block on this row of the screen, which stays where it is.
    pub fn toggle_at(&mut self, screen_row: usize, theme: &Theme) {
        let top = self.top(theme);
        let clicked = self.forward(top, screen_row, theme).cell;
        if let Some(cell) = self.cells.get_mut(clicked) {
            cell.toggled = !cell.toggled;
            self.anchor = Some(top);
        }
    }

    /// Moves to the match before or after the last one. A `fresh` search starts from the end.
    pub fn search(&mut self, query: &str, backwards: bool, fresh: bool, theme: &Theme) -> bool {
        let needle = query.to_lowercase();
        let end = self.end();
        let from = self.last_match.filter(|_| !fresh).unwrap_or(end).min(end);
        let order: Vec<usize> = match backwards {
            true => (0..end.cell.min(from.cell + 1)).rev().collect(),
            false => (from.cell..end.cell).collect(),
        };
        let found = order.into_iter().find_map(|cell| {
            let mut matches = self.matches(cell, &needle, theme).into_iter();
            if backwards { matches.rfind(|at| *at < from) } else { matches.find(|at| *at > from) }
        });
        let Some(found) = found else { return false };
        self.last_match = Some(found);
        self.anchor = Some(self.back(found, self.height / 3, theme));
        true
    }

    /// Finds the rows that match, and unfolds the block if they are hidden. A match that is never
    /// drawn, as in Markdown syntax, counts as the block's first row.
    fn matches(&mut self, cell: usize, needle: &str, theme: &Theme) -> Vec<Position> {
        if needle.is_empty() || !self.cells[cell].block.contains(needle) {
            return Vec::new();
        }
        for toggled in [self.cells[cell].toggled, !self.all_expanded] {
            self.cells[cell].toggled = toggled;
            let mut matches: Vec<_> =
                (0..self.row_count(cell, theme)).map(|row| Position { cell, row }).collect();
            matches.retain(|&Position { cell, row }| {
                let [this, next] = [row, row + 1]
                    .map(|row| plain(&self.row(Position { cell, row })).to_lowercase());
                let wrapped = format!("{this}{}", next.trim_start_matches([' ', '│']));
                wrapped.find(needle).is_some_and(|at| at < this.len())
            });
            if !matches.is_empty() {
                return matches;
            }
        }
        vec![Position { cell, row: 0 }]
    }

    /// The top row on the screen. An anchor within the last screenful is dropped, to follow the end.
    fn top(&mut self, theme: &Theme) -> Position {
        let last_screen = self.back(self.end(), self.height, theme);
        let anchor = self.anchor.filter(|anchor| *anchor < last_screen);
        self.anchor = anchor.map(|Position { cell, row }| Position {
            cell,
            row: row.min(self.row_count(cell, theme).saturating_sub(1)),
        });
        self.anchor.unwrap_or(last_screen)
    }

    fn end(&self) -> Position {
        Position { cell: self.cells.len(), row: 0 }
    }

    fn back(&mut self, mut at: Position, mut rows: usize, theme: &Theme) -> Position {
        while rows > at.row && at.cell > 0 {
            rows -= at.row;
            at = Position { cell: at.cell - 1, row: self.row_count(at.cell - 1, theme) };
        }
        Position { row: at.row.saturating_sub(rows), ..at }
    }

    fn forward(&mut self, mut at: Position, rows: usize, theme: &Theme) -> Position {
        at.row += rows;
        while at.cell < self.cells.len()
            && let Some(rest) = at.row.checked_sub(self.row_count(at.cell, theme))
        {
            at = Position { cell: at.cell + 1, row: rest };
        }
        at
    }

    /// Lays the block out if needed, and counts its rows with the blank row above it.
    fn row_count(&mut self, index: usize, theme: &Theme) -> usize {
        let cell = &mut self.cells[index];
        let (expanded, is_draft) = (self.all_expanded != cell.toggled, cell.is_draft);
        let layout = LayoutKey { columns: self.columns, theme: theme.revision, expanded, is_draft };
        if cell.layout.replace(layout) != Some(layout) {
            cell.block.lay_out(&mut cell.rows, layout, theme);
        }
        cell.rows.len() + self.gap_above(index)
    }

    fn gap_above(&self, index: usize) -> usize {
        let previous = index.checked_sub(1).map(|previous| &self.cells[previous].block);
        usize::from(previous.is_some_and(|it| !self.cells[index].block.has_no_gap_after(it)))
    }

    fn row(&self, at: Position) -> Row {
        let row = at.row.checked_sub(self.gap_above(at.cell));
        row.and_then(|row| self.cells[at.cell].rows.get(row)).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Item;

    #[test]
    fn of_ten_thousand_blocks_only_those_in_sight_are_laid_out() {
        let (mut transcript, theme) = (Transcript::default(), Theme::default());
        (0..10_000).for_each(|id| transcript.add(id, Item::Answer(format!("Answer {id}.")), false));
        assert_eq!(plain(&transcript.visible(80, 20, &theme)[19]), "Answer 9999.");
        transcript.scroll(-transcript.page(), &theme);
        transcript.toggle_all();
        transcript.visible(40, 20, &theme);
        transcript.scroll_to_start();
        assert_eq!(plain(&transcript.visible(40, 20, &theme)[0]), "Answer 0.");
        let laid_out = transcript.cells.iter().filter(|cell| cell.layout.is_some()).count();
        assert!(laid_out < 40, "{laid_out} were");
    }
}
