//! Where each task stands in the picture above the panes.

use std::collections::HashSet;

use super::Pane;
use crate::diagram::layout::{self, Edge, Route, Style};
use crate::diagram::{Area, Canvas, Ink, Line, Point};
use crate::protocol::Role;
use crate::text;

/// More would fit no screen, and are not worth laying out.
const MOST_DRAWN: usize = 40;
const GAP: usize = 2;
/// The columns beside a name in which its edges meet.
const JOINT: usize = 3;

pub struct Graph {
    /// The columns and rows that it was laid out for.
    pub room: (usize, usize),
    pub arrows: Canvas<()>,
    /// The index of each pane that has a node, and where its label starts.
    pub nodes: Vec<(usize, Point)>,
    pub height: usize,
}

impl Graph {
    /// With arrows if they fit. Otherwise the names follow each other like words.
    pub fn new(panes: &[Pane], room: (usize, usize)) -> Self {
        let tasks: Vec<_> =
            (0..panes.len()).filter(|at| panes[*at].member.role != Role::Reviewer).collect();
        let sizes: Vec<_> =
            tasks.iter().map(|at| (text::width(&panes[*at].name()) + 2, 1)).collect();
        let drawn =
            (tasks.len() <= MOST_DRAWN).then(|| with_arrows(panes, &tasks, &sizes)).flatten();
        let fits =
            |(arrows, _): &(Canvas<()>, _)| arrows.width <= room.0 && arrows.height <= room.1;
        let (arrows, places) =
            drawn.filter(fits).unwrap_or_else(|| (Canvas::default(), in_rows(&sizes, room.0)));
        let height = places.iter().map(|place| place.y + 1).max().unwrap_or(0).max(arrows.height);
        Self { room, arrows, nodes: tasks.into_iter().zip(places).collect(), height }
    }

    pub fn rows(&self, first: usize, height: usize) -> Vec<Line> {
        self.arrows.rows(Area::new(Point::new(0, first), self.room.0, height))
    }
}

fn with_arrows(
    panes: &[Pane],
    tasks: &[usize],
    sizes: &[(usize, usize)],
) -> Option<(Canvas<()>, Vec<Point>)> {
    let member = |node: usize| &panes[tasks[node]].member;
    let pairs = (0..tasks.len())
        .flat_map(|to| (0..tasks.len()).map(move |from| Edge { from, to, label: 0 }));
    let needs = |edge: &Edge| {
        member(edge.from).role == Role::Task
            && member(edge.to).task.after.contains(&member(edge.from).task.id)
    };
    let edges = without_short_cuts(pairs.filter(needs).collect());
    let lead = |node: usize| if edges.iter().any(|edge| edge.to == node) { JOINT } else { 0 };
    let padded: Vec<_> =
        sizes.iter().enumerate().map(|(node, size)| (lead(node) + size.0 + JOINT, 1)).collect();
    let layout = (!edges.is_empty()).then(|| layout::lay_out(&padded, &edges, Style::Names))?;
    let mut canvas = Canvas::default();
    for (route, edge) in layout.routes.iter().zip(&edges) {
        // Each edge has a row of its own, which joins the name's row beside the name.
        let (from, to) = (layout.nodes[edge.from], layout.nodes[edge.to]);
        let start = [Point::new(from.right() - 2, from.y), Point::new(from.right() - 1, from.y)];
        let end = [to.corner(), Point::new(to.x + 2, to.y)];
        let points = [&start[..], &route.points, &end].concat();
        canvas.arrow(&Route { points, label: None }, Ink::Border, Line::default());
    }
    let places: Vec<_> = layout
        .nodes
        .iter()
        .enumerate()
        .map(|(node, at)| Point::new(at.x + lead(node), at.y))
        .collect();
    for (place, (width, _)) in places.iter().zip(sizes) {
        canvas.write(*place, Line::default().padded(*width), None);
    }
    Some((canvas, places))
}

/// An edge says nothing if a longer way leads there too.
fn without_short_cuts(edges: Vec<Edge>) -> Vec<Edge> {
    let has_detour = |direct: &Edge| {
        let (mut reached, mut pending) = (HashSet::new(), vec![direct.from]);
        while let Some(node) = pending.pop() {
            let onward = edges
                .iter()
                .filter(|edge| edge.from == node && (node, edge.to) != (direct.from, direct.to));
            pending.extend(onward.map(|edge| edge.to).filter(|next| reached.insert(*next)));
        }
        reached.contains(&direct.to)
    };
    edges.iter().copied().filter(|edge| !has_detour(edge)).collect()
}

fn in_rows(sizes: &[(usize, usize)], columns: usize) -> Vec<Point> {
    let mut next = Point::default();
    let place = |(width, _): &(usize, usize)| {
        let place =
            if next.x > 0 && next.x + width > columns { Point::new(0, next.y + 1) } else { next };
        next = Point::new(place.x + width + GAP, place.y);
        place
    };
    sizes.iter().map(place).collect()
}
