//! The visible part of a plan's picture, the selection in it, and how much of it the user has seen.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::text::Text;
use ratatui::widgets::Padding;

use crate::diagram::{Area, Ink, Line, Point};
use crate::plan::Item;
use crate::plan::layout::{Layer, Overview, Picture};
use crate::tui::input::keyboard::typed;
use crate::tui::text::Styled;
use crate::tui::theme::Theme;
use crate::tui::views::{self, panel};
use crate::view_model::PlanState;

const PAN_ROWS: isize = 3;
const PAN_COLUMNS: isize = 12;
/// When looking for the nearest item, one row counts as this many columns.
const COLUMNS_PER_ROW: usize = 8;
/// The cells that stay visible around the selection.
const MARGIN: Point = Point { x: 6, y: 2 };

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Overview,
    Layer(Layer),
    Details,
}

#[derive(Default)]
pub struct Viewport {
    page: Page,
    selected: Option<Item>,
    /// The picture's cell that is at the top left of the screen.
    origin: Point,
    /// True if the next frame must pan to the selection.
    reveals_selection: bool,
    drawn: Option<Drawn>,
    /// True once every decision and command that approval allows has been on the screen.
    has_shown_terms: bool,
    /// How many rows of the details have been on the screen, from the top and without a gap.
    rows_seen: usize,
}

struct Drawn {
    /// Where the picture is on the screen.
    window: Area,
    /// The [`PlanState::version`] that the picture shows.
    version: u64,
    picture: Picture,
    is_complete: bool,
}

impl Viewport {
    pub fn new(selected: Option<Item>) -> Self {
        Self { selected, ..Self::default() }
    }

    pub fn page(&self) -> Page {
        self.page
    }

    pub fn open(&mut self, page: Page) {
        (self.page, self.origin) = (page, Point::default());
        (self.reveals_selection, self.drawn) = (true, None);
    }

    pub fn selected(&self) -> Option<&Item> {
        self.selected.as_ref()
    }

    pub fn set_selected(&mut self, item: Option<Item>) {
        self.selected = item;
    }

    pub fn has_shown_terms(&self) -> bool {
        self.has_shown_terms
    }

    /// Makes the user read the terms again before they can approve.
    pub fn forget_terms(&mut self) {
        self.has_shown_terms = false;
    }

    /// Shows the first rows of the details that the user has not seen.
    pub fn show_unseen_terms(&mut self) {
        if self.page == Page::Details {
            self.origin = Point::new(0, self.rows_seen);
        } else {
            self.open(Page::Details);
            self.reveals_selection = false;
        }
    }

    /// Returns whether the key was one for moving.
    pub fn key(&mut self, key: KeyEvent) -> bool {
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
            (_, Some('j')) => self.select(self.next_in_order(false)),
            (_, Some('k')) => self.select(self.next_in_order(true)),
            _ => return false,
        }
        true
    }

    /// Selects the next item in a direction. Where there is none, pans instead.
    fn step(&mut self, x: isize, y: isize, only_pans: bool) {
        match self.nearest(x, y).filter(|_| !only_pans) {
            Some(item) => self.select(Some(item)),
            None => self.pan(x * PAN_COLUMNS, y * PAN_ROWS),
        }
    }

    pub fn pan(&mut self, columns: isize, rows: isize) {
        self.origin.x = self.origin.x.saturating_add_signed(columns);
        self.origin.y = self.origin.y.saturating_add_signed(rows);
    }

    pub fn click(&mut self, at: Position) {
        let Some(drawn) = &self.drawn else { return };
        let at = Point::new(at.x.into(), at.y.into());
        if drawn.window.contains(at) {
            let at = Point::new(at.x - drawn.window.x, at.y - drawn.window.y).plus(self.origin);
            let hit = drawn.picture.regions.iter().find(|(area, _)| area.contains(at));
            self.selected = hit.map(|(_, item)| item.clone()).or(self.selected.take());
        }
    }

    fn select(&mut self, item: Option<Item>) {
        (self.selected, self.reveals_selection) = (item.or(self.selected.take()), true);
    }

    fn regions(&self) -> impl DoubleEndedIterator<Item = &(Area, Item)> {
        self.drawn.iter().flat_map(|drawn| &drawn.picture.regions)
    }

    fn is_selected(&self, item: &Item) -> bool {
        self.selected.as_ref() == Some(item)
    }

    fn next_in_order(&self, backwards: bool) -> Option<Item> {
        let mut items: Vec<_> = self.regions().map(|(_, item)| item).collect();
        if backwards {
            items.reverse();
        }
        let next = items.iter().rposition(|item| self.is_selected(item)).map_or(0, |at| at + 1);
        items.get(next).copied().cloned()
    }

    /// The nearest item in a direction. If the selection is not visible, the first item that is.
    fn nearest(&self, x: isize, y: isize) -> Option<Item> {
        let window = self.drawn.as_ref()?.window;
        let visible = Area::new(self.origin, window.width, window.height);
        let is_visible = |area: &Area| visible.overlaps(*area);
        let Some((from, _)) =
            self.regions().find(|(area, item)| self.is_selected(item) && is_visible(area))
        else {
            let mut seen =
                self.regions().filter(|(area, item)| is_visible(area) && *item != Item::Goal);
            return seen.next().map(|(_, item)| item.clone());
        };
        let is_in_direction = |to: &Area| match (x, y) {
            (0, _) => to.y.cmp(&from.y) as isize == y,
            (1, _) => to.x >= from.right(),
            _ => to.right() <= from.x,
        };
        let distance = |to: &Area| {
            to.x.saturating_sub(from.right()).max(from.x.saturating_sub(to.right()))
                * if x == 0 { COLUMNS_PER_ROW } else { 1 }
                + to.y.abs_diff(from.y) * COLUMNS_PER_ROW
        };
        let others =
            self.regions().filter(|(area, item)| !self.is_selected(item) && is_in_direction(area));
        // Jumping to a far item would skip what lies between, so panning comes first.
        let near = others.filter(|(area, _)| area.y.abs_diff(from.y) < window.height);
        near.min_by_key(|(area, _)| distance(area)).map(|(_, item)| item.clone())
    }

    /// Keeps the window within the picture, and on a selection that has just moved.
    fn clamp_origin(&mut self) {
        let Some(Drawn { window, picture, .. }) = &self.drawn else { return };
        let selection = picture.regions.iter().find(|(_, item)| self.is_selected(item));
        if let (Some((area, _)), true) = (selection, std::mem::take(&mut self.reveals_selection)) {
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

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        state: &mut PlanState,
        theme: &Theme,
    ) {
        let title = match self.page {
            Page::Overview => None,
            Page::Layer(layer) => Some(layer.title()),
            Page::Details => Some("5 Details"),
        };
        let block = title.map(|title| {
            panel(&Styled::new(title, theme.accent), theme.border, area.width)
                .padding(Padding::ZERO)
        });
        let inner = block.as_ref().map_or(area, |block| block.inner(area));
        frame.render_widget(block, area);
        let corner = Point::new(inner.x.into(), inner.y.into());
        self.lay_out(Area::new(corner, inner.width.into(), inner.height.into()), state);
        self.clamp_origin();
        self.paint(frame, inner, state.is_streaming(), theme);
        self.draw_scroll_marks(frame, area, theme);
    }

    fn lay_out(&mut self, window: Area, state: &mut PlanState) {
        let version = state.version();
        if self.drawn.as_ref().is_some_and(|it| (it.window, it.version) == (window, version)) {
            return;
        }
        let Some(sheet) = state.sheet_to_draw() else { return };
        let Overview { mut picture, is_complete } = match self.page {
            Page::Overview => sheet.overview(window.width, window.height),
            Page::Layer(layer) => Overview {
                picture: sheet.layer(layer, window.width.saturating_sub(1)),
                is_complete: false,
            },
            Page::Details => {
                Overview { picture: sheet.details(window.width, window.height), is_complete: true }
            }
        };
        if picture.height == 0 {
            picture = Picture::of(Line::new(" The plan does not touch this layer.", Ink::Muted));
        }
        let is_here = picture.regions.iter().any(|(_, item)| Some(item) == self.selected.as_ref());
        if let (Page::Layer(_), false) = (self.page, is_here) {
            self.selected = picture.regions.first().map(|(_, item)| item.clone());
        }
        self.rows_seen = 0;
        self.drawn = Some(Drawn { window, version, picture, is_complete });
    }

    fn paint(&mut self, frame: &mut Frame<'_>, area: Rect, is_streaming: bool, theme: &Theme) {
        let Some(Drawn { window, picture, is_complete, .. }) = &self.drawn else { return };
        let visible = Area::new(self.origin, window.width, window.height);
        frame.render_widget(
            picture.rows(visible).iter().map(|line| theme.paint(line)).collect::<Text<'_>>(),
            area,
        );
        let selection =
            picture.regions.iter().filter(|(_, item)| Some(item) == self.selected.as_ref());
        for (region, _) in
            selection.filter(|(region, _)| !is_streaming && visible.overlaps(*region))
        {
            let (left, right) = (
                region.x.max(visible.x) - visible.x,
                region.right().min(visible.right()) - visible.x,
            );
            let target = Rect::new(
                area.x + left as u16,
                area.y + (region.y - visible.y) as u16,
                (right - left) as u16,
                1,
            );
            frame.buffer_mut().set_style(target, theme.selected);
        }
        if *is_complete && !is_streaming && picture.width <= visible.width {
            // The details can be read a screen at a time. The overview must fit whole.
            let is_details = self.page == Page::Details;
            let before = if is_details { self.rows_seen } else { 0 };
            let seen = if visible.y <= before { visible.bottom().max(before) } else { before };
            self.has_shown_terms |= seen >= picture.height;
            if is_details {
                self.rows_seen = seen;
            }
        }
    }

    fn draw_scroll_marks(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(Drawn { window, picture, .. }) = &self.drawn else { return };
        let visible = Area::new(self.origin, window.width, window.height);
        let directions = [
            (visible.x > 0, "← "),
            (visible.y > 0, "↑ "),
            (visible.bottom() < picture.height, "↓ "),
            (visible.right() < picture.width, "→ "),
        ];
        let arrows: String = directions
            .into_iter()
            .filter_map(|(is_more, arrow)| is_more.then_some(arrow))
            .collect();
        if !arrows.is_empty() {
            let mark = Styled::new(&format!(" more {arrows}"), theme.warning);
            let [_, last] = Layout::vertical([Fill(1), Length(1)]).areas(area);
            let [_, target, _] =
                Layout::horizontal([Fill(1), Length(mark.width() as u16), Length(2)]).areas(last);
            frame.render_widget(mark.row(target.width.into()), target);
        }
    }
}
