//! Puts the part of a plan's picture that is in sight on the screen.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Text;
use ratatui::widgets::Padding;

use super::{Drawn, Page, PlanView, Purpose};
use crate::diagram::{Area, Ink, Line, Point};
use crate::plan::Plan;
use crate::plan::sheet::{Overview, Picture};
use crate::text;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::tui::views::{Hints, draw_field, panel};

const NO_PLAN: &str = "There is no plan yet. Ask for one, or switch to plan mode with shift+tab.";
const MISTAKE: &str = "✗ Your edit is kept, but not in use; e opens it again: ";
const MISTAKE_ROWS: usize = 4;
const RESPONSE_ROWS: usize = 2;
/// Columns for its label and for what wrapping wastes, so that the mark of a cut stays in sight.
const RESPONSE_SLACK: usize = 30;

impl PlanView {
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let padded = area.inner(Margin::new(1, 0));
        if self.sheet.is_none() && self.draft.is_none() {
            let rows = Styled::new(NO_PLAN, theme.muted).wrap(padded.width.into());
            return frame.render_widget(Text::from([vec![Row::default()], rows].concat()), padded);
        }
        let news = self.banner(padded.width.into(), theme);
        let [banner, area] = Layout::vertical([Length(news.len() as u16), Fill(1)]).areas(area);
        frame.render_widget(Text::from(news), banner.inner(Margin::new(1, 0)));
        if let Some(code) = &mut self.code {
            return code.draw(frame, area, theme);
        }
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
        self.lay_out(Area::new(
            Point::new(inner.x.into(), inner.y.into()),
            inner.width.into(),
            inner.height.into(),
        ));
        self.settle_window();
        self.paint(frame, inner, theme);
        self.mark_what_is_out_of_sight(frame, area, theme);
    }

    /// Above the plan: why the user's edit is not in use, or else the model's response to their answer.
    fn banner(&self, columns: usize, theme: &Theme) -> Vec<Row> {
        if let Some((_, why)) = &self.mistake {
            let mut rows =
                Styled::new(MISTAKE, theme.bad.bold()).with(why, theme.bad).wrap(columns);
            rows.truncate(MISTAKE_ROWS);
            return rows;
        }
        if self.response.is_empty() || self.page != Page::Overview || self.code.is_some() {
            return Vec::new();
        }
        let room = (RESPONSE_ROWS * columns).saturating_sub(RESPONSE_SLACK);
        let words = text::fit_whole(&self.response, room);
        let mut rows = Styled::new("Model: ", theme.accent).with(&words, theme.muted).wrap(columns);
        rows.truncate(RESPONSE_ROWS);
        rows
    }

    fn lay_out(&mut self, window: Area) {
        if self.drawn.as_ref().is_some_and(|drawn| drawn.window == window) {
            return;
        }
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.is_stale) {
            if let Some(plan) = Plan::from_partial(&draft.arguments) {
                draft.sheet.plan = plan;
            }
            draft.is_stale = false;
        }
        let Some(sheet) = self.draft.as_ref().map(|draft| &draft.sheet).or(self.sheet.as_ref())
        else {
            return;
        };
        let Overview { mut picture, has_all_terms } = match self.page {
            Page::Overview => sheet.overview(window.width, window.height),
            Page::Layer(layer) => Overview {
                picture: sheet.layer(layer, window.width.saturating_sub(1)),
                has_all_terms: false,
            },
            Page::Details => Overview {
                picture: sheet.details(window.width, window.height),
                has_all_terms: true,
            },
        };
        if picture.height == 0 {
            picture = Picture::of(Line::new(" The plan does not touch this layer.", Ink::Muted));
        }
        let is_here = picture.regions.iter().any(|(_, item)| Some(item) == self.selected.as_ref());
        if let (Page::Layer(_), false) = (self.page, is_here) {
            self.selected = picture.regions.first().map(|(_, item)| item.clone());
        }
        self.rows_seen = 0;
        self.drawn = Some(Drawn { window, picture, has_all_terms });
    }

    fn paint(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(Drawn { window, picture, has_all_terms }) = &self.drawn else { return };
        let sight = Area::new(self.origin, window.width, window.height);
        frame.render_widget(
            picture.rows(sight).iter().map(|line| theme.paint(line)).collect::<Text<'_>>(),
            area,
        );
        let selection =
            picture.regions.iter().filter(|(_, item)| Some(item) == self.selected.as_ref());
        for (region, _) in
            selection.filter(|(region, _)| self.draft.is_none() && sight.overlaps(*region))
        {
            let (left, right) =
                (region.x.max(sight.x) - sight.x, region.right().min(sight.right()) - sight.x);
            let place = Rect::new(
                area.x + left as u16,
                area.y + (region.y - sight.y) as u16,
                (right - left) as u16,
                1,
            );
            frame.buffer_mut().set_style(place, theme.selected);
        }
        if *has_all_terms && self.draft.is_none() && picture.width <= sight.width {
            // The details can be read a screen at a time. The overview must be in sight whole.
            let is_details = self.page == Page::Details;
            let before = if is_details { self.rows_seen } else { 0 };
            let seen = if sight.y <= before { sight.bottom().max(before) } else { before };
            self.terms_seen |= seen >= picture.height;
            if is_details {
                self.rows_seen = seen;
            }
        }
    }

    fn mark_what_is_out_of_sight(&self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(Drawn { window, picture, .. }) = &self.drawn else { return };
        let sight = Area::new(self.origin, window.width, window.height);
        let ways = [
            (sight.x > 0, "← "),
            (sight.y > 0, "↑ "),
            (sight.bottom() < picture.height, "↓ "),
            (sight.right() < picture.width, "→ "),
        ];
        let arrows: String =
            ways.into_iter().filter_map(|(is_more, arrow)| is_more.then_some(arrow)).collect();
        if !arrows.is_empty() {
            let mark = Styled::new(&format!(" more {arrows}"), theme.warning);
            let [_, last] = Layout::vertical([Fill(1), Length(1)]).areas(area);
            let [_, place, _] =
                Layout::horizontal([Fill(1), Length(mark.width() as u16), Length(2)]).areas(last);
            frame.render_widget(mark.row(place.width.into()), place);
        }
    }

    /// In the footer's place. Returns whether the user is typing.
    pub fn draw_field(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> bool {
        let (Some((purpose, editor)), Some(sheet)) = (&mut self.field, &self.sheet) else {
            return false;
        };
        let (label, hints): (String, Hints) = match purpose {
            Purpose::Reason => ("Why not? (optional)".into(), vec![("enter", "send")]),
            Purpose::Comment(item) => (
                format!("On {}", sheet.plan.describe(item)),
                vec![("enter", "send"), ("tab", "add more")],
            ),
            Purpose::FileName if !sheet.amendments.comments.is_empty() => {
                ("Save, without comments, as".into(), vec![("enter", "save")])
            }
            Purpose::FileName => ("Save as (.md or .json)".into(), vec![("enter", "save")]),
        };
        draw_field(frame, area, &label, editor, &hints, theme);
        true
    }
}
