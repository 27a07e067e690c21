//! One diff with a cursor in it. Only the rows that are seen are laid out.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Span, Text};

use super::comments::Comments;
use crate::protocol::{DiffLine, FileDiff, Hunk, LineKind, TreeChange};
use crate::tui::text::diff::{Manner, Painter, Part};
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::tui::views;

/// Rows that are shown above a line that the cursor jumps to.
const LEAD: isize = 4;

/// A part, and a row of it.
type Place = (usize, usize);

pub struct Reader {
    pub shown: TreeChange,
    pub diff: FileDiff,
    painter: Painter,
    cursor: Place,
    top: Place,
    /// The cursor has jumped, and this is the row of the screen to show it on.
    landing: Option<isize>,
    /// As of the last frame.
    area: Rect,
    theme: Theme,
    places: Vec<Place>,
}

impl Reader {
    pub fn new(shown: TreeChange, diff: FileDiff, manner: Manner) -> Self {
        let painter = Painter::new(&diff, manner);
        let (cursor, top, area, theme, places) = Default::default();
        let mut reader =
            Self { shown, diff, painter, cursor, top, landing: None, area, theme, places };
        reader.go_to_hunk(0);
        reader
    }

    /// On the same line, wherever that now is, and on the same row of the screen. If the line is
    /// gone, on the next change.
    pub fn at_the_place_of(mut self, earlier: &Self) -> Self {
        (self.area, self.theme) = (earlier.area, earlier.theme);
        let Some(was) = earlier.line() else {
            self.go_to_hunk(
                earlier.hunk().unwrap_or(0).min(self.diff.hunks.len().saturating_sub(1)),
            );
            return self;
        };
        let lines =
            (0..self.painter.parts.len()).filter_map(|part| Some((part, self.line_of(part)?)));
        // Once a hunk has gone, the same text in another one is not the same line.
        let texts =
            |hunk: &'_ Hunk| hunk.lines.iter().map(|line| line.text.clone()).collect::<Vec<_>>();
        let (is_shorter, before) =
            (self.diff.hunks.len() < earlier.diff.hunks.len(), earlier.current_hunk().map(texts));
        let may_hold: Vec<_> =
            self.diff.hunks.iter().map(|hunk| !is_shorter || Some(texts(hunk)) == before).collect();
        let same = lines.filter(|(part, line)| {
            (&line.text, line.kind) == (&was.text, was.kind)
                && self.painter.parts[*part].hunk().is_some_and(|hunk| may_hold[hunk])
        });
        match same.min_by_key(|(_, line)| line.number.abs_diff(was.number)) {
            Some((part, _)) => {
                let row = earlier.places.iter().position(|place| *place == earlier.cursor);
                (self.cursor, self.landing) =
                    ((part, 0), Some(row.map_or(LEAD, |row| row as isize)));
            }
            None => {
                let from = earlier.current_hunk().map_or(0, |hunk| hunk.new.start);
                let next = self.diff.hunks.partition_point(|hunk| hunk.new.end < from);
                self.go_to_hunk(if next < self.diff.hunks.len() { next } else { 0 });
            }
        }
        self
    }

    pub fn in_manner(&self, manner: Manner) -> Self {
        Self::new(self.shown.clone(), self.diff.clone(), manner).at_the_place_of(self)
    }

    pub fn hunk(&self) -> Option<usize> {
        self.painter.parts.get(self.cursor.0)?.hunk()
    }

    pub fn current_hunk(&self) -> Option<&Hunk> {
        self.diff.hunks.get(self.hunk()?)
    }

    pub fn line(&self) -> Option<&DiffLine> {
        self.line_of(self.cursor.0)
    }

    /// Where the cursor is in the file as it now stands.
    pub fn line_in_file(&self) -> usize {
        let part = (self.cursor.0..self.painter.parts.len())
            .take_while(|part| self.painter.parts[*part].hunk() == self.hunk());
        let present =
            part.filter_map(|part| self.line_of(part)).find(|line| line.kind != LineKind::Removed);
        present
            .map(|line| line.number)
            .or(self.current_hunk().map(|hunk| hunk.new.start + 1))
            .unwrap_or(1)
    }

    fn lines_of(&self, part: usize) -> impl Iterator<Item = &DiffLine> {
        let (hunk, sides) = match self.painter.parts.get(part) {
            Some(Part::Lines { hunk, old, new }) => (*hunk, [*new, old.filter(|_| old != new)]),
            _ => (0, [None, None]),
        };
        sides.into_iter().flatten().map(move |line| &self.diff.hunks[hunk].lines[line])
    }

    fn line_of(&self, part: usize) -> Option<&DiffLine> {
        self.lines_of(part).next()
    }

    /// To its first change. Returns whether there is such a hunk.
    pub fn go_to_hunk(&mut self, hunk: usize) -> bool {
        let parts = (0..self.painter.parts.len())
            .filter(|part| self.painter.parts[*part].hunk() == Some(hunk));
        let is_changed = |part: &usize| {
            self.lines_of(*part).any(|line| line.kind != LineKind::Same || line.was.is_some())
        };
        let found = parts.clone().find(is_changed).or(parts.clone().next());
        found.inspect(|part| self.jump(*part)).is_some()
    }

    /// The next line that holds `query`, in any case.
    pub fn find(&mut self, query: &str, from_the_top: bool) -> bool {
        let (query, first) =
            (query.to_lowercase(), if from_the_top { 0 } else { self.cursor.0 + 1 });
        let holds = |part: &usize| {
            self.lines_of(*part).any(|line| line.text.to_lowercase().contains(&query))
        };
        (first..self.painter.parts.len()).find(holds).inspect(|part| self.jump(*part)).is_some()
    }

    pub fn jump(&mut self, part: usize) {
        (self.cursor, self.landing) =
            ((part.min(self.painter.parts.len().saturating_sub(1)), 0), Some(LEAD));
    }

    pub fn click(&mut self, at: Position) {
        let row = self.places.get(usize::from(at.y.saturating_sub(self.area.y)));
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
        let Some(found) = self.painter.parts.get(part).copied() else { return Vec::new() };
        let columns = usize::from(self.area.width).max(10);
        let mut rows = self.painter.rows(&self.diff, found, columns, &self.theme);
        for words in self.lines_of(part).filter_map(|line| comments.on(&self.shown.path, line)) {
            let lead = Span::styled("   you: ", self.theme.accent);
            rows.extend(Styled::new(words, self.theme.accent).hang(
                &lead,
                &Span::raw("        "),
                columns,
            ));
        }
        rows
    }

    fn shifted(&mut self, (mut part, row): Place, by: isize, comments: &Comments) -> Place {
        let mut row = row as isize + by;
        while row < 0 && part > 0 {
            part -= 1;
            row += self.rows(part, comments).len() as isize;
        }
        loop {
            let height = self.rows(part, comments).len() as isize;
            if row < height || part + 1 >= self.painter.parts.len() {
                return (part, row.min(height - 1).max(0) as usize);
            }
            (part, row) = (part + 1, row - height);
        }
    }

    /// The column left of `area` shows the cursor, and the hunk that a verdict would be about.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, comments: &Comments, theme: &Theme) {
        (self.area, self.theme) = (area, *theme);
        let last_row = area.height.saturating_sub(1) as isize;
        self.step(0, comments);
        if let Some(row) = self.landing.take() {
            self.top = self.shifted(self.cursor, -row.min(last_row), comments);
        }
        let last_part = self.painter.parts.len().saturating_sub(1);
        let end = self.shifted((last_part, 0), isize::MAX / 2, comments);
        let [earliest, latest] =
            [self.cursor, end].map(|place| self.shifted(place, -last_row, comments));
        self.top = self.top.min(self.cursor).min(latest).max(earliest);

        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for part in self.top.0..=last_part {
            let all = self.rows(part, comments).into_iter().enumerate();
            for (row, text) in all
                .filter(|(row, _)| (part, *row) >= self.top)
                .take(usize::from(area.height) - rows.len())
            {
                rows.push(text);
                places.push((part, row));
            }
            if rows.len() == usize::from(area.height) {
                break;
            }
        }
        let sign = |place: &Place| match self.painter.parts[place.0].hunk() {
            _ if *place == self.cursor => Row::styled("▸", theme.accent),
            hunk if hunk == self.hunk() && self.diff.hunks.len() > 1 => {
                Row::styled("▏", theme.accent)
            }
            _ => Row::default(),
        };
        let margin = Rect { x: area.x.saturating_sub(1), width: area.width.min(1), ..area };
        frame.render_widget(places.iter().map(sign).collect::<Text<'_>>(), margin);
        frame.render_widget(Text::from(rows), area);
        self.places = places;
    }

    /// Lines that are out of sight, above and below.
    pub fn unseen(&self) -> [usize; 2] {
        let last = self.places.last().map_or(0, |place| place.0);
        [self.top.0, self.painter.parts.len().saturating_sub(last + 1)]
    }
}
