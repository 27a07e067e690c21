//! Shows part of the transcript. A place is a block and a row in it, so that a frame or a resize
//! lays out only what is on the screen.

use super::Transcript;
use super::block::Look;
use crate::tui::text::{Row, plain};
use crate::tui::theme::Theme;
use crate::tui::views;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    item: usize,
    row: usize,
}

impl Transcript {
    pub fn is_following(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn follow(&mut self) {
        (self.anchor, self.hit) = (None, None);
    }

    pub fn scroll_to_start(&mut self) {
        self.anchor = Some(Place::default());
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
        for item in top.item..self.items.len() {
            let first = if item == top.item { top.row } else { 0 };
            let wanted = first..self.rows_in(item, theme).min(first + height - rows.len());
            rows.extend(wanted.map(|row| self.row(Place { item, row })));
            if rows.len() == height {
                break;
            }
        }
        rows
    }

    pub fn toggle_all(&mut self) {
        self.all_expanded = !self.all_expanded;
        self.items.iter_mut().for_each(|item| item.toggled = false);
    }

    /// Folds or unfolds the block on this row of the screen, which stays where it is.
    pub fn toggle_at(&mut self, screen_row: usize, theme: &Theme) {
        let top = self.top(theme);
        let clicked = self.forward(top, screen_row, theme).item;
        if let Some(item) = self.items.get_mut(clicked) {
            item.toggled = !item.toggled;
            self.anchor = Some(top);
        }
    }

    /// Moves to the hit before or after the last one, or to the latest if `fresh`.
    pub fn search(&mut self, query: &str, backwards: bool, fresh: bool, theme: &Theme) -> bool {
        let needle = query.to_lowercase();
        let end = Place { item: self.items.len(), row: 0 };
        let from = self.hit.filter(|_| !fresh).unwrap_or(end).min(end);
        let order: Vec<usize> = match backwards {
            true => (0..end.item.min(from.item + 1)).rev().collect(),
            false => (from.item..end.item).collect(),
        };
        let found = order.into_iter().find_map(|item| {
            let mut hits = self.hits(item, &needle, theme).into_iter();
            if backwards { hits.rfind(|hit| *hit < from) } else { hits.find(|hit| *hit > from) }
        });
        if let Some(hit) = found {
            (self.hit, self.anchor) = (found, Some(self.back(hit, self.height / 3, theme)));
        }
        found.is_some()
    }

    /// Unfolds the block if the hit is hidden. One that only the source has, such as in markup,
    /// counts as the block's start.
    fn hits(&mut self, item: usize, needle: &str, theme: &Theme) -> Vec<Place> {
        if needle.is_empty() || !self.items[item].block.holds(needle) {
            return Vec::new();
        }
        for toggled in [self.items[item].toggled, !self.all_expanded] {
            self.items[item].toggled = toggled;
            let mut hits: Vec<_> =
                (0..self.rows_in(item, theme)).map(|row| Place { item, row }).collect();
            hits.retain(|&Place { item, row }| {
                let [this, next] =
                    [row, row + 1].map(|row| plain(&self.row(Place { item, row })).to_lowercase());
                let wrapped = format!("{this}{}", next.trim_start_matches([' ', '│']));
                wrapped.find(needle).is_some_and(|at| at < this.len())
            });
            if !hits.is_empty() {
                return hits;
            }
        }
        vec![Place { item, row: 0 }]
    }

    /// An anchor at or past the last screenful turns into following.
    fn top(&mut self, theme: &Theme) -> Place {
        let last_screen = self.back(Place { item: self.items.len(), row: 0 }, self.height, theme);
        let anchor = self.anchor.filter(|anchor| *anchor < last_screen);
        self.anchor = anchor.map(|Place { item, row }| Place {
            item,
            row: row.min(self.rows_in(item, theme).saturating_sub(1)),
        });
        self.anchor.unwrap_or(last_screen)
    }

    fn back(&mut self, mut place: Place, mut rows: usize, theme: &Theme) -> Place {
        while rows > place.row && place.item > 0 {
            rows -= place.row;
            place = Place { item: place.item - 1, row: self.rows_in(place.item - 1, theme) };
        }
        Place { row: place.row.saturating_sub(rows), ..place }
    }

    fn forward(&mut self, mut place: Place, rows: usize, theme: &Theme) -> Place {
        place.row += rows;
        while place.item < self.items.len()
            && let Some(rest) = place.row.checked_sub(self.rows_in(place.item, theme))
        {
            place = Place { item: place.item + 1, row: rest };
        }
        place
    }

    /// Lays the item out if it has to be. The count includes the blank row above it.
    fn rows_in(&mut self, index: usize, theme: &Theme) -> usize {
        let item = &mut self.items[index];
        let expanded = self.all_expanded != item.toggled;
        let look = Look { columns: self.columns, theme: theme.revision, expanded, live: item.live };
        if item.look.replace(look) != Some(look) {
            item.block.lay_out(&mut item.rows, look, theme);
        }
        item.rows.len() + self.gap_above(index)
    }

    fn gap_above(&self, index: usize) -> usize {
        let earlier = index.checked_sub(1).map(|earlier| &self.items[earlier].block);
        usize::from(earlier.is_some_and(|earlier| !self.items[index].block.clings_to(earlier)))
    }

    fn row(&self, place: Place) -> Row {
        let row = place.row.checked_sub(self.gap_above(place.item));
        row.and_then(|row| self.items[place.item].rows.get(row)).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::transcript::Block;

    #[test]
    fn of_ten_thousand_blocks_only_those_in_sight_are_laid_out() {
        let (mut transcript, theme) = (Transcript::default(), Theme::default());
        (0..10_000).for_each(|number| transcript.push(Block::answer(format!("Answer {number}."))));
        assert_eq!(plain(&transcript.visible(80, 20, &theme)[19]), "Answer 9999.");
        transcript.scroll(-transcript.page(), &theme);
        transcript.toggle_all();
        transcript.visible(40, 20, &theme);
        transcript.scroll_to_start();
        assert_eq!(plain(&transcript.visible(40, 20, &theme)[0]), "Answer 0.");
        let laid_out = transcript.items.iter().filter(|item| item.look.is_some()).count();
        assert!(laid_out < 40, "{laid_out} were");
    }
}
