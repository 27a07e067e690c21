//! The graph of tasks above the panes.

use std::collections::HashSet;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Text;

use super::{PROGRESS_COLUMNS, pane};
use crate::diagram::layout::{self, Edge, EdgeRoute};
use crate::diagram::{Area, Canvas, Ink, Line, Point};
use crate::protocol::{AgentId, Role};
use crate::text;
use crate::tui::text::Row;
use crate::tui::theme::Theme;
use crate::tui::views::first_visible;
use crate::tui::views::question::Questions;
use crate::view_model::{Subagent, Subagents};

/// Arrows between more tasks would fit no screen, so they are not laid out.
const MAX_TASKS_WITH_ARROWS: usize = 40;
const GAP: usize = 2;
/// The columns beside a name in which its edges meet.
const JOINT: usize = 3;

pub struct Graph {
    /// The columns and rows that the graph was laid out for.
    room: (usize, usize),
    arrows: Canvas<()>,
    /// The index of each agent that has a node, and where its label starts.
    nodes: Vec<(usize, Point)>,
    height: usize,
}

impl Graph {
    /// Lays the tasks out with arrows if those fit. Otherwise the names wrap like words.
    pub fn new(agents: &[Subagent], room: (usize, usize)) -> Self {
        let tasks: Vec<_> =
            (0..agents.len()).filter(|at| agents[*at].spec.role != Role::Reviewer).collect();
        let sizes: Vec<_> =
            tasks.iter().map(|at| (text::width(&pane::name(&agents[*at])) + 2, 1)).collect();
        let drawn = (tasks.len() <= MAX_TASKS_WITH_ARROWS)
            .then(|| with_arrows(agents, &tasks, &sizes))
            .flatten();
        let fits =
            |(arrows, _): &(Canvas<()>, _)| arrows.width <= room.0 && arrows.height <= room.1;
        let (arrows, positions) =
            drawn.filter(fits).unwrap_or_else(|| (Canvas::default(), in_rows(&sizes, room.0)));
        let height =
            positions.iter().map(|position| position.y + 1).max().unwrap_or(0).max(arrows.height);
        Self { room, arrows, nodes: tasks.into_iter().zip(positions).collect(), height }
    }

    pub fn is_for(&self, room: (usize, usize)) -> bool {
        self.room == room
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// Draws the rows around the selected task. Returns where each name was drawn.
    pub fn draw(
        &self,
        frame: &mut Frame<'_>,
        area: Rect,
        agents: &Subagents,
        selected: Option<&AgentId>,
        questions: &Questions,
        theme: &Theme,
    ) -> Vec<(Rect, AgentId)> {
        let height = usize::from(area.height);
        let nodes =
            self.nodes.iter().filter_map(|(index, at)| Some((agents.all().get(*index)?, at)));
        let selected_node = nodes.clone().find(|(agent, _)| Some(&agent.spec.agent) == selected);
        let first = first_visible(selected_node.map_or(0, |(_, at)| at.y), self.height, height);
        let arrows = self.arrows.rows(Area::new(Point::new(0, first), self.room.0, height));
        frame
            .render_widget(arrows.iter().map(|line| theme.paint(line)).collect::<Text<'_>>(), area);
        if self.height > height {
            let (x, y) =
                (area.right().saturating_sub(PROGRESS_COLUMNS), area.bottom().saturating_sub(1));
            let mark = Rect::new(x, y, 1, 1).intersection(area);
            frame.render_widget(Row::styled("⋮", theme.warning), mark);
        }
        let mut targets = Vec::new();
        for (agent, at) in nodes.filter(|(_, at)| (first..first + height).contains(&at.y)) {
            let id = &agent.spec.agent;
            let label = pane::label(agent, questions.iter().any(|it| it.ask().agent == *id), theme);
            let (x, y) = (area.x.saturating_add(at.x as u16), area.y + (at.y - first) as u16);
            let target = Rect::new(x, y, label.width() as u16, 1).intersection(area);
            let style =
                if Some(id) == selected { Style::new().bold().underlined() } else { Style::new() };
            frame.render_widget(label.row(target.width.into()).patch_style(style), target);
            targets.push((target, id.clone()));
        }
        targets
    }
}

fn with_arrows(
    agents: &[Subagent],
    tasks: &[usize],
    sizes: &[(usize, usize)],
) -> Option<(Canvas<()>, Vec<Point>)> {
    let spec = |node: usize| &agents[tasks[node]].spec;
    let pairs = (0..tasks.len())
        .flat_map(|to| (0..tasks.len()).map(move |from| Edge { from, to, label: 0 }));
    let needs = |edge: &Edge| {
        spec(edge.from).role == Role::Task
            && spec(edge.to).task.after.contains(&spec(edge.from).task.id)
    };
    let edges = transitive_reduction(pairs.filter(needs).collect());
    let indent = |node: usize| if edges.iter().any(|edge| edge.to == node) { JOINT } else { 0 };
    let padded: Vec<_> =
        sizes.iter().enumerate().map(|(node, size)| (indent(node) + size.0 + JOINT, 1)).collect();
    let layout = (!edges.is_empty())
        .then(|| layout::lay_out(&padded, &edges, layout::LayoutStyle::Names))?;
    let mut canvas = Canvas::default();
    for (route, edge) in layout.routes.iter().zip(&edges) {
        // Each edge has a row of its own, which joins the name's row beside the name.
        let (from, to) = (layout.nodes[edge.from], layout.nodes[edge.to]);
        let start = [Point::new(from.right() - 2, from.y), Point::new(from.right() - 1, from.y)];
        let end = [to.corner(), Point::new(to.x + 2, to.y)];
        let points = [&start[..], &route.points, &end].concat();
        canvas.arrow(&EdgeRoute { points, label: None }, Ink::Border, Line::default());
    }
    let positions: Vec<_> = layout
        .nodes
        .iter()
        .enumerate()
        .map(|(node, at)| Point::new(at.x + indent(node), at.y))
        .collect();
    for (position, (width, _)) in positions.iter().zip(sizes) {
        canvas.write(*position, Line::default().padded(*width), None);
    }
    Some((canvas, positions))
}

/// Drops each edge that a longer path implies.
fn transitive_reduction(edges: Vec<Edge>) -> Vec<Edge> {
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
    let position = |(width, _): &(usize, usize)| {
        let position =
            if next.x > 0 && next.x + width > columns { Point::new(0, next.y + 1) } else { next };
        next = Point::new(position.x + width + GAP, position.y);
        position
    };
    sizes.iter().map(position).collect()
}
