//! One diff with a cursor in it. Only visible rows are laid out.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Span, Text};

use crate::protocol::{DiffLine, FileDiff, Hunk, LineKind, TreeChange};
use crate::tui::text::diff::{DiffStyle, Painter, Part};
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::tui::views;
use crate::view_model::Comments;

const ROWS_ABOVE_JUMP: isize = 4;

/// The index of a part of the diff, and of a row within that part.
type RowIndex = (usize, usize);

pub struct Reader {
    change: TreeChange,
    diff: FileDiff,
    painter: Painter,
    cursor: RowIndex,
    top: RowIndex,
    /// After a jump, the row of the screen on which the next frame shows the cursor.
    jump_row: Option<isize>,
    /// The area, the theme and the rows of the last frame.
    area: Rect,
    theme: Theme,
    visible: Vec<RowIndex>,
}

impl Reader {
    pub fn new(change: TreeChange, diff: FileDiff, style: DiffStyle) -> Self {
        let painter = Painter::new(&diff, style);
        let (cursor, top, area, theme, visible) = Default::default();
        let mut reader =
            Self { change, diff, painter, cursor, top, jump_row: None, area, theme, visible };
        reader.go_to_hunk(0);
        reader
    }

    pub fn change(&self) -> &TreeChange {
        &self.change
    }

    pub fn diff(&self) -> &FileDiff {
        &self.diff
    }

    /// Puts the cursor on the same line as in `earlier`, and on the same row of the screen. If that
    /// line is gone, the cursor goes to the next change.
    pub fn with_cursor_of(mut self, earlier: &Self) -> Self {
        (self.area, self.theme) = (earlier.area, earlier.theme);
        let Some(was) = earlier.line() else {
            self.go_to_hunk(
                earlier.hunk_index().unwrap_or(0).min(self.diff.hunks.len().saturating_sub(1)),
            );
            return self;
        };
        let lines =
            (0..self.painter.parts().len()).filter_map(|part| Some((part, self.line_of(part)?)));
        // Once a hunk has gone, the same text in another one is not the same line.
        let texts =
            |hunk: &'_ Hunk| hunk.lines.iter().map(|line| line.text.clone()).collect::<Vec<_>>();
        let (is_shorter, before) =
            (self.diff.hunks.len() < earlier.diff.hunks.len(), earlier.hunk().map(texts));
        let is_candidate: Vec<_> =
            self.diff.hunks.iter().map(|hunk| !is_shorter || Some(texts(hunk)) == before).collect();
        let same = lines.filter(|(part, line)| {
            (&line.text, line.kind) == (&was.text, was.kind)
                && self.painter.parts()[*part].hunk().is_some_and(|hunk| is_candidate[hunk])
        });
        match same.min_by_key(|(_, line)| line.number.abs_diff(was.number)) {
            Some((part, _)) => {
                let row = earlier.visible.iter().position(|index| *index == earlier.cursor);
                (self.cursor, self.jump_row) =
                    ((part, 0), Some(row.map_or(ROWS_ABOVE_JUMP, |row| row as isize)));
            }
            None => {
                let from = earlier.hunk().map_or(0, |hunk| hunk.new.start);
                let next = self.diff.hunks.partition_point(|hunk| hunk.new.end < from);
                self.go_to_hunk(if next < self.diff.hunks.len() { next } else { 0 });
            }
        }
        self
    }

    pub fn with_style(&self, style: DiffStyle) -> Self {
        Self::new(self.change.clone(), self.diff.clone(), style).with_cursor_of(self)
    }

    pub fn hunk_index(&self) -> Option<usize> {
        self.painter.parts().get(self.cursor.0)?.hunk()
    }

    pub fn hunk(&self) -> Option<&Hunk> {
        self.diff.hunks.get(self.hunk_index()?)
    }

    pub fn line(&self) -> Option<&DiffLine> {
        self.line_of(self.cursor.0)
    }

    /// The cursor's line number in the file as it is now.
    pub fn line_in_file(&self) -> usize {
        let part = (self.cursor.0..self.painter.parts().len())
            .take_while(|part| self.painter.parts()[*part].hunk() == self.hunk_index());
        let present =
            part.filter_map(|part| self.line_of(part)).find(|line| line.kind != LineKind::Removed);
        present.map(|line| line.number).or(self.hunk().map(|hunk| hunk.new.start + 1)).unwrap_or(1)
    }

    fn lines_of(&self, part: usize) -> impl Iterator<Item = &DiffLine> {
        let (hunk, sides) = match self.painter.parts().get(part) {
            Some(Part::Lines { hunk, old, new }) => (*hunk, [*new, old.filter(|_| old != new)]),
            _ => (0, [None, None]),
        };
        sides.into_iter().flatten().map(move |line| &self.diff.hunks[hunk].lines[line])
    }

    fn line_of(&self, part: usize) -> Option<&DiffLine> {
        self.lines_of(part).next()
    }

    /// Goes to the hunk's first change. Returns whether the hunk exists.
    pub fn go_to_hunk(&mut self, hunk: usize) -> bool {
        let parts = (0..self.painter.parts().len())
            .filter(|part| self.painter.parts()[*part].hunk() == Some(hunk));
        let is_changed = |part: &usize| {
            self.lines_of(*part).any(|line| line.kind != LineKind::Same || line.was.is_some())
        };
        let found = parts.clone().find(is_changed).or(parts.clone().next());
        found.inspect(|part| self.jump(*part)).is_some()
    }

    /// Goes to this line of the file as it is now, or to the first after it that is shown.
    pub fn go_to_line(&mut self, number: usize) {
        let is_reached = |part: &usize| {
            self.lines_of(*part).any(|line| line.kind != LineKind::Removed && line.number >= number)
        };
        self.jump((0..self.painter.parts().len()).find(is_reached).unwrap_or(usize::MAX));
    }

    /// Goes to the next line that contains `query`, ignoring case. Returns whether there is one.
    pub fn find(&mut self, query: &str, from_top: bool) -> bool {
        let (query, first) = (query.to_lowercase(), if from_top { 0 } else { self.cursor.0 + 1 });
        let matches = |part: &usize| {
            self.lines_of(*part).any(|line| line.text.to_lowercase().contains(&query))
        };
        (first..self.painter.parts().len()).find(matches).inspect(|part| self.jump(*part)).is_some()
    }

    pub fn jump(&mut self, part: usize) {
        (self.cursor, self.jump_row) =
            ((part.min(self.painter.parts().len().saturating_sub(1)), 0), Some(ROWS_ABOVE_JUMP));
    }

    pub fn click(&mut self, at: Position) {
        let row = self.visible.get(usize::from(at.y.saturating_sub(self.area.y)));
        self.cursor = row.filter(|_| self.area.contains(at)).copied().unwrap_or(self.cursor);
    }

    pub fn page(&self) -> isize {
        views::page(self.area.height.into())
    }

    pub fn step(&mut self, rows: isize, comments: &Comments) {
        self.cursor = self.shifted(self.cursor, rows, comments);
    }

    pub fn scroll(&mut self, rows: isize, comments: &Comments) {
        self.top = self.shifted(self.top, rows, comments);
        self.step(rows, comments);
    }

    fn rows(&mut self, part: usize, comments: &Comments) -> Vec<Row> {
        let Some(found) = self.painter.parts().get(part).copied() else { return Vec::new() };
        let columns = usize::from(self.area.width).max(10);
        let mut rows = self.painter.rows(&self.diff, found, columns, &self.theme);
        for comment in self.lines_of(part).flat_map(|line| comments.on(&self.change.path, line)) {
            let prefix = Span::styled("   you: ", self.theme.accent);
            rows.extend(Styled::new(comment, self.theme.accent).hang(
                &prefix,
                &Span::raw("        "),
                columns,
            ));
        }
        rows
    }

    fn shifted(&mut self, (mut part, row): RowIndex, by: isize, comments: &Comments) -> RowIndex {
        let mut row = row as isize + by;
        while row < 0 && part > 0 {
            part -= 1;
            row += self.rows(part, comments).len() as isize;
        }
        loop {
            let height = self.rows(part, comments).len() as isize;
            if row < height || part + 1 >= self.painter.parts().len() {
                return (part, row.min(height - 1).max(0) as usize);
            }
            (part, row) = (part + 1, row - height);
        }
    }

    /// The column left of `area` marks the cursor, and the hunk that `y` or `n` would act on.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, comments: &Comments, theme: &Theme) {
        (self.area, self.theme) = (area, *theme);
        let last_row = area.height.saturating_sub(1) as isize;
        self.step(0, comments);
        if let Some(row) = self.jump_row.take() {
            self.top = self.shifted(self.cursor, -row.min(last_row), comments);
        }
        let last_part = self.painter.parts().len().saturating_sub(1);
        let end = self.shifted((last_part, 0), isize::MAX / 2, comments);
        let [earliest, latest] =
            [self.cursor, end].map(|index| self.shifted(index, -last_row, comments));
        self.top = self.top.min(self.cursor).min(latest).max(earliest);

        let (mut rows, mut visible) = (Vec::new(), Vec::new());
        for part in self.top.0..=last_part {
            let all = self.rows(part, comments).into_iter().enumerate();
            for (row, text) in all
                .filter(|(row, _)| (part, *row) >= self.top)
                .take(usize::from(area.height) - rows.len())
            {
                rows.push(text);
                visible.push((part, row));
            }
            if rows.len() == usize::from(area.height) {
                break;
            }
        }
        let sign = |index: &RowIndex| match self.painter.parts()[index.0].hunk() {
            _ if *index == self.cursor => Row::styled("▸", theme.accent),
            hunk if hunk == self.hunk_index() && self.diff.hunks.len() > 1 => {
                Row::styled("▏", theme.accent)
            }
            _ => Row::default(),
        };
        let margin = Rect { x: area.x.saturating_sub(1), width: area.width.min(1), ..area };
        frame.render_widget(visible.iter().map(sign).collect::<Text<'_>>(), margin);
        frame.render_widget(Text::from(rows), area);
        self.visible = visible;
    }

    /// How many lines are hidden above the screen, and how many below.
    pub fn hidden_lines(&self) -> [usize; 2] {
        let last = self.visible.last().map_or(0, |index| index.0);
        [self.top.0, self.painter.parts().len().saturating_sub(last + 1)]
    }
}
