//! The graph on top, and below it as many panes as fit.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::{AgentsView, Graph, Pane};
use crate::plan::TaskState;
use crate::protocol::{AgentId, Role};
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::tui::views::question::Card;
use crate::tui::views::{draw_field, first_in_sight, panel};
use crate::{clock, text};

const LEAST_COLUMNS: usize = 48;
const LEAST_ROWS: usize = 5;
/// Kept free beside the graph, for the score.
const SCORE_COLUMNS: u16 = 20;

impl AgentsView {
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        cards: &mut VecDeque<Card>,
        theme: &Theme,
    ) {
        let shown = self.shown();
        let position =
            |agent: &AgentId| shown.iter().position(|at| self.panes[*at].member.agent == *agent);
        let asking = cards.iter().find_map(|card| position(&card.ask.agent));
        let focus = self
            .chosen
            .as_ref()
            .and_then(position)
            .or(asking)
            .or(self.focused.as_ref().and_then(position));
        let focus = focus.unwrap_or(0);
        self.focused = shown.get(focus).map(|at| self.panes[*at].member.agent.clone());
        self.targets.clear();

        let top = area.inner(Margin::new(1, 0));
        let room = (
            usize::from(top.width.saturating_sub(SCORE_COLUMNS)),
            usize::from(area.height / 4).max(1),
        );
        let graph = self
            .graph
            .take()
            .filter(|graph| graph.room == room)
            .unwrap_or_else(|| Graph::new(&self.panes, room));
        let height = graph.height.max(2).min(room.1) as u16;
        let [_, body] = Layout::vertical([Length(height), Fill(1)]).areas(area);
        self.draw_graph(frame, Rect { height, ..top }, &graph, cards, theme);
        self.graph = Some(graph);

        let (mut first, mut tiles) = tile(body, shown.len(), focus);
        // A question that has the keys gets the room that it needs.
        let needs_room = |card: &mut Card| {
            let inner = tiles.get(focus - first).map(|tile| tile.inner(Margin::new(2, 1)));
            card.focused
                && inner.is_some_and(|inner| card.height(inner.width, theme) > inner.height.into())
        };
        if self.is_zoomed || cards.front_mut().is_some_and(needs_room) {
            (first, tiles) = (focus, vec![body]);
        }
        let page = match tiles.len() {
            count if count >= shown.len() => String::new(),
            1 => format!("pane {} of {}", first + 1, shown.len()),
            count => format!("panes {}-{} of {}", first + 1, first + count, shown.len()),
        };
        self.draw_score(frame, Rect { height, ..top }, &page, theme);
        for (place, (at, tile)) in shown.iter().skip(first).zip(tiles).enumerate() {
            let pane = &mut self.panes[*at];
            let card = cards.iter_mut().find(|card| card.ask.agent == pane.member.agent);
            draw_pane(frame, tile, pane, card, first + place == focus, theme);
            self.targets.push((tile, pane.member.agent.clone()));
        }
    }

    /// Of one that is too tall, the rows around the focused task.
    fn draw_graph(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        graph: &Graph,
        cards: &VecDeque<Card>,
        theme: &Theme,
    ) {
        let (height, is_focused) = (usize::from(area.height), |pane: &Pane| {
            self.focused.as_ref() == Some(&pane.member.agent)
        });
        let focus = graph
            .nodes
            .iter()
            .find(|(at, _)| is_focused(&self.panes[*at]))
            .map_or(0, |(_, place)| place.y);
        let first = first_in_sight(focus, graph.height, height);
        let arrows =
            graph.rows(first, height).iter().map(|line| theme.paint(line)).collect::<Vec<_>>();
        frame.render_widget(Text::from(arrows), area);
        if graph.height > height {
            let mark = Rect::new(
                area.right().saturating_sub(SCORE_COLUMNS),
                area.bottom().saturating_sub(1),
                1,
                1,
            );
            frame.render_widget(Row::styled("⋮", theme.warning), mark.intersection(area));
        }
        for (at, place) in
            graph.nodes.iter().filter(|(_, place)| (first..first + height).contains(&place.y))
        {
            let pane = &self.panes[*at];
            let label =
                pane.label(cards.iter().any(|card| card.ask.agent == pane.member.agent), theme);
            let (x, y) = (area.x.saturating_add(place.x as u16), area.y + (place.y - first) as u16);
            let spot = Rect::new(x, y, label.width() as u16, 1).intersection(area);
            let style =
                if is_focused(pane) { Style::new().bold().underlined() } else { Style::new() };
            frame.render_widget(label.row(spot.width.into()).patch_style(style), spot);
            self.targets.push((spot, pane.member.agent.clone()));
        }
    }

    fn draw_score(&self, frame: &mut Frame<'_>, area: Rect, page: &str, theme: &Theme) {
        let tasks = || self.panes.iter().filter(|pane| pane.member.role != Role::Reviewer);
        let accepted = tasks().filter(|pane| pane.state == TaskState::Accepted).count();
        let score = Row::styled(format!("{accepted} of {} accepted", tasks().count()), theme.muted);
        let verdict = self
            .verdict
            .map(|it| Row::styled(format!("{} {it}", it.glyph()), theme.status(it).bold()));
        let left = self.outlook.filter(|_| self.count(TaskState::Running) > 0).map(|end| {
            match (clock::between(clock::now(), end).as_secs_f64(), self.is_guessing) {
                (0.0, _) => "longer than expected".to_owned(),
                (left, true) => format!("guessing {} left", text::roughly(left)),
                (left, false) => format!("about {} left", text::roughly(left)),
            }
        });
        // Where there are two rows, the page is of more use than the time.
        let left = left
            .filter(|_| area.height > 2 || page.is_empty())
            .map(|words| Row::styled(words, theme.muted));
        let rows = [Some(score), verdict.or(left), Some(Row::styled(page.to_owned(), theme.muted))];
        let [_, area] = Layout::horizontal([Fill(1), Length(SCORE_COLUMNS)]).areas(area);
        frame.render_widget(Text::from_iter(rows.into_iter().flatten()).right_aligned(), area);
    }

    /// In the footer's place. Returns whether the user is typing.
    pub fn draw_field(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> bool {
        let Some((agent, editor)) = &mut self.field else { return false };
        draw_field(
            frame,
            area,
            &format!("To {agent}"),
            editor,
            &[("enter", "send"), ("esc", "close")],
            theme,
        );
        true
    }
}

/// The page that has pane `focus` of `count`: its first pane, and where each goes.
fn tile(area: Rect, count: usize, focus: usize) -> (usize, Vec<Rect>) {
    let most_columns = (usize::from(area.width) / LEAST_COLUMNS).max(1);
    let most_rows = (usize::from(area.height) / LEAST_ROWS).max(1);
    let first = focus - focus % (most_columns * most_rows);
    let count = (count - first).min(most_columns * most_rows);
    let squarest = (1..).find(|columns| columns * columns >= count).unwrap_or(1);
    let columns = squarest.max(count.div_ceil(most_rows)).min(most_columns);
    let rows = Layout::vertical(vec![Fill(1); count.div_ceil(columns)]).split(area);
    let tiles = rows.iter().enumerate().flat_map(|(row, area)| {
        Layout::horizontal(vec![Fill(1); columns.min(count - row * columns)]).split(*area).to_vec()
    });
    (first, tiles.collect())
}

fn draw_pane(
    frame: &mut Frame<'_>,
    area: Rect,
    pane: &mut Pane,
    card: Option<&mut Card>,
    is_focused: bool,
    theme: &Theme,
) {
    let border = match (is_focused, &card) {
        (true, _) => theme.accent,
        (false, Some(_)) => theme.warning,
        (false, None) => theme.border,
    };
    let mark = Styled::new(if is_focused { "▸ " } else { "" }, theme.accent.bold());
    let title = mark.then(pane.label(card.is_some(), theme)).with(&pane.facts(), theme.muted);
    let status = if card.is_some() { "waiting for you".to_owned() } else { pane.status() };
    let status = Styled::new(&format!(" {status} "), theme.muted)
        .row(usize::from(area.width).saturating_sub(2));
    let block = panel(&title, border, area.width).title_bottom(status);
    let mut inner = block.inner(area);
    frame.render_widget(block, area);
    if let Some(card) = card {
        let wanted = card.height(inner.width, theme).min(u16::MAX.into()) as u16;
        let is_whole = card.focused || wanted <= inner.height;
        let [rest, place] =
            Layout::vertical([Fill(1), Length(if is_whole { wanted } else { 1 })]).areas(inner);
        if is_whole {
            card.draw(frame, place, "!", theme);
        } else {
            let line = Styled::new("! ", theme.warning.bold())
                .with(&card.ask.question.title(), theme.warning);
            frame.render_widget(line.row(place.width.into()), place);
        }
        inner = rest;
    }
    let mut rows = pane.transcript.visible(inner.width.into(), inner.height.into(), theme);
    if pane.transcript.is_empty() {
        rows.extend(Styled::new(&pane.member.task.title, theme.muted).wrap(inner.width.into()));
    }
    frame.render_widget(Text::from(rows), inner);
}
