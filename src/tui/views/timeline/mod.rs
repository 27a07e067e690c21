//! The Timeline view: the session as a tree, with the diff of the selected point.

mod draw;
mod keys;
mod tree;

use std::collections::HashMap;

use ratatui::layout::{Position, Rect};

pub use keys::KEYS;

use self::tree::Twig;
use super::pager::Pager;
use crate::protocol::{
    Command, EntryId, Preview, Sight, TimelineCommand, Trial, Waypoint, WaypointKind,
};
use crate::tui::text::Row;

#[derive(Default)]
pub struct TimelineView {
    twigs: Vec<Twig>,
    /// Where each is among the twigs, so that no key or frame goes through them all.
    rows: HashMap<EntryId, usize>,
    has_dead_branch: bool,
    here: Option<EntryId>,
    /// Where the user has gone. Until then, the selection follows the session.
    chosen: Option<EntryId>,
    /// The point that the selected one is compared with.
    marked: Option<EntryId>,
    /// The preview is of a rewind, and the next key says how much goes back.
    is_confirming: bool,
    pub list_due: bool,
    /// The tree has grown out of sight. It is not drawn until it is known, or its rows would jump.
    is_stale: bool,
    asked: Option<Sight>,
    preview: Option<Preview>,
    /// The preview's rows, and the columns and the theme that they were laid out for.
    laid_out: Option<((usize, u32), Vec<Row>)>,
    pager: Pager,
    /// Where the last frame put the tree, and its first row.
    list: (Rect, usize),
}

impl TimelineView {
    pub fn set_waypoints(&mut self, waypoints: Vec<Waypoint>, here: Option<EntryId>) {
        let known = self.twigs.iter().map(|twig| twig.point.id).max();
        let is_new_best = |point: &&Waypoint| {
            Some(point.id) > known && trial(point).is_some_and(|trial| trial.is_best)
        };
        let is_current = |point: &&Waypoint| {
            waypoints.iter().all(|later| later.id < point.id || later.kind != WaypointKind::Prompt)
        };
        // The selection must not move under a key that is about to confirm.
        if !self.is_confirming
            && let Some(best) = waypoints.iter().rfind(is_new_best).filter(is_current)
        {
            self.chosen = Some(best.id);
        }
        (self.twigs, self.here, self.is_stale) = (tree::grow(waypoints), here, false);
        self.rows = self.twigs.iter().enumerate().map(|(row, twig)| (twig.point.id, row)).collect();
        self.has_dead_branch = self.twigs.iter().any(|twig| !twig.point.is_live);
    }

    pub fn set_preview(&mut self, sight: &Sight, preview: Preview) {
        if self.asked.as_ref() == Some(sight) {
            (self.preview, self.laid_out) = (Some(preview), None);
        }
    }

    /// Back to where the session is.
    pub fn follow(&mut self) {
        (self.chosen, self.marked, self.is_confirming) = Default::default();
    }

    pub fn propose(&mut self, waypoint: EntryId) {
        (self.chosen, self.marked, self.is_confirming) = (Some(waypoint), None, true);
    }

    pub fn toggle_mark(&mut self) {
        let selected = self.selected().map(|point| point.id);
        self.marked = selected.filter(|_| self.marked != selected);
    }

    pub fn take_requests(&mut self, is_shown: bool) -> Vec<Command> {
        if !is_shown {
            (self.is_confirming, self.is_stale) = (false, self.is_stale || self.list_due);
            return Vec::new();
        }
        let mut requests =
            Vec::from_iter(std::mem::take(&mut self.list_due).then_some(TimelineCommand::List));
        let sight = self.sight();
        if sight != self.asked {
            (self.preview, self.laid_out, self.pager) = Default::default();
            requests.extend(sight.clone().map(TimelineCommand::Show));
            self.asked = sight;
        }
        requests.into_iter().map(Command::Timeline).collect()
    }

    fn sight(&self) -> Option<Sight> {
        let point = self.selected()?;
        if self.is_confirming {
            return Some(Sight::Rewind(point.id));
        }
        let (before, after) = point.span.clone()?;
        let marked = self.compared().and_then(|marked| marked.span.clone());
        Some(Sight::Between(marked.map_or(before, |(_, after)| after), after))
    }

    fn position(&self, id: Option<EntryId>) -> Option<usize> {
        self.rows.get(&id?).copied()
    }

    fn selected_row(&self) -> usize {
        self.position(self.chosen).or(self.position(self.here)).unwrap_or(0)
    }

    fn selected(&self) -> Option<&Waypoint> {
        self.twigs.get(self.selected_row()).map(|twig| &twig.point)
    }

    /// The marked point, unless that is the selected one.
    fn compared(&self) -> Option<&Waypoint> {
        self.position(self.marked)
            .filter(|row| *row != self.selected_row())
            .map(|row| &self.twigs[row].point)
    }

    fn select(&mut self, row: usize) {
        let twig = self.twigs.get(row).or(self.twigs.last());
        (self.chosen, self.is_confirming) = (twig.map(|twig| twig.point.id), false);
    }

    pub fn click(&mut self, at: Position) {
        let (area, first) = self.list;
        if area.contains(at) {
            self.select(first + usize::from(at.y - area.y));
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.pager.scroll(rows);
    }
}

fn trial(point: &Waypoint) -> Option<&Trial> {
    match &point.kind {
        WaypointKind::Attempt(trial) => Some(trial),
        _ => None,
    }
}
