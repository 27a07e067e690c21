//! Moves the selection and the window over a picture.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

use super::{Drawn, PlanView};
use crate::diagram::{Area, Point};
use crate::plan::Item;
use crate::tui::input::keyboard::typed;
use crate::tui::views;

const PAN_ROWS: isize = 3;
const PAN_COLUMNS: isize = 12;
/// A row is about as far as this many columns, for the eye and for the next item alike.
const ROW: usize = 8;
/// What stays in sight around the selection.
const MARGIN: Point = Point { x: 6, y: 2 };

impl PlanView {
    /// Whether the key was one for moving.
    pub(super) fn move_by(&mut self, key: KeyEvent) -> bool {
        if let Some(code) = &mut self.code {
            return code.pager.key(key);
        }
        let page = self.drawn.as_ref().map_or(1, |drawn| views::page(drawn.window.height));
        let only_pans = key.modifiers.contains(KeyModifiers::SHIFT);
        match (key.code, typed(key)) {
            _ if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            (KeyCode::Left, _) => self.step(-1, 0, only_pans),
            (KeyCode::Right, _) => self.step(1, 0, only_pans),
            (KeyCode::Up, _) => self.step(0, -1, only_pans),
            (KeyCode::Down, _) => self.step(0, 1, only_pans),
            (KeyCode::PageUp, _) => self.pan(0, -page),
            (KeyCode::PageDown, _) => self.pan(0, page),
            (KeyCode::Home, _) => self.origin = Point::default(),
            (KeyCode::End, _) => self.pan(0, isize::MAX),
            (_, Some('j')) => self.select(self.in_order(false)),
            (_, Some('k')) => self.select(self.in_order(true)),
            _ => return false,
        }
        true
    }

    /// To the next item that way. Where there is none, the window moves.
    fn step(&mut self, x: isize, y: isize, only_pans: bool) {
        match self.towards(x, y).filter(|_| !only_pans) {
            Some(item) => self.select(Some(item)),
            None => self.pan(x * PAN_COLUMNS, y * PAN_ROWS),
        }
    }

    pub fn pan(&mut self, columns: isize, rows: isize) {
        match &mut self.code {
            Some(code) => code.pager.scroll(rows),
            None => {
                self.origin = Point::new(
                    self.origin.x.saturating_add_signed(columns),
                    self.origin.y.saturating_add_signed(rows),
                )
            }
        }
    }

    pub fn click(&mut self, at: Position) {
        let Some(drawn) = self.drawn.as_ref().filter(|_| self.code.is_none()) else { return };
        let at = Point::new(at.x.into(), at.y.into());
        if drawn.window.contains(at) {
            let at = Point::new(at.x - drawn.window.x, at.y - drawn.window.y).plus(self.origin);
            let hit = drawn.picture.regions.iter().find(|(area, _)| area.contains(at));
            self.selected = hit.map(|(_, item)| item.clone()).or(self.selected.take());
        }
    }

    fn select(&mut self, item: Option<Item>) {
        (self.selected, self.follows) = (item.or(self.selected.take()), true);
    }

    fn regions(&self) -> impl DoubleEndedIterator<Item = &(Area, Item)> {
        self.drawn.iter().flat_map(|drawn| &drawn.picture.regions)
    }

    fn is_selected(&self, item: &Item) -> bool {
        self.selected.as_ref() == Some(item)
    }

    fn in_order(&self, backwards: bool) -> Option<Item> {
        let mut items: Vec<_> = self.regions().map(|(_, item)| item).collect();
        if backwards {
            items.reverse();
        }
        let next = items.iter().rposition(|item| self.is_selected(item)).map_or(0, |at| at + 1);
        items.get(next).copied().cloned()
    }

    /// The nearest item that way, or the first in sight if the selection is not.
    fn towards(&self, x: isize, y: isize) -> Option<Item> {
        let window = self.drawn.as_ref()?.window;
        let sight = Area::new(self.origin, window.width, window.height);
        let in_sight = |area: &Area| sight.overlaps(*area);
        let Some((from, _)) =
            self.regions().find(|(area, item)| self.is_selected(item) && in_sight(area))
        else {
            let mut seen =
                self.regions().filter(|(area, item)| in_sight(area) && *item != Item::Goal);
            return seen.next().map(|(_, item)| item.clone());
        };
        let lies_that_way = |to: &Area| match (x, y) {
            (0, _) => to.y.cmp(&from.y) as isize == y,
            (1, _) => to.x >= from.right(),
            _ => to.right() <= from.x,
        };
        let distance = |to: &Area| {
            to.x.saturating_sub(from.right()).max(from.x.saturating_sub(to.right()))
                * if x == 0 { ROW } else { 1 }
                + to.y.abs_diff(from.y) * ROW
        };
        let others =
            self.regions().filter(|(area, item)| !self.is_selected(item) && lies_that_way(area));
        // A far one would skip what lies between, which panning shows.
        let near = others.filter(|(area, _)| area.y.abs_diff(from.y) < window.height);
        near.min_by_key(|(area, _)| distance(area)).map(|(_, item)| item.clone())
    }

    /// Keeps the window on the picture and, if it has just moved, on the selection.
    pub(super) fn settle_window(&mut self) {
        let Some(Drawn { window, picture, .. }) = &self.drawn else { return };
        let selection = picture.regions.iter().find(|(_, item)| self.is_selected(item));
        if let (Some((area, _)), true) = (selection, std::mem::take(&mut self.follows)) {
            let keep = |origin: usize, size: usize, start: usize, end: usize, margin: usize| {
                origin
                    .max((end + margin).saturating_sub(size))
                    .min(start.saturating_sub(margin.min(size / 4)))
            };
            self.origin.x = keep(self.origin.x, window.width, area.x, area.right(), MARGIN.x);
            self.origin.y = keep(self.origin.y, window.height, area.y, area.bottom(), MARGIN.y);
        }
        self.origin.x = self.origin.x.min(picture.width.saturating_sub(window.width));
        self.origin.y = self.origin.y.min(picture.height.saturating_sub(window.height));
    }
}
