//! The Agents view: the graph of tasks on top, and below it a live pane for each agent that fits.

mod graph;
mod keys;
mod pane;

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::text::Text;

pub use keys::KEYS;

use self::graph::Graph;
use self::pane::Pane;
use super::question::Questions;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Delta, Entry, QuestionId, Record, Role};
use crate::transcript::Report;
use crate::tui::input::editor::Editor;
use crate::tui::text::Row;
use crate::tui::theme::Theme;
use crate::tui::views::report;
use crate::view_model::{Subagent, Subagents};
use crate::{clock, text};

const MIN_PANE_COLUMNS: usize = 48;
const MIN_PANE_ROWS: usize = 5;
/// The columns beside the graph that are kept for the run's progress.
const PROGRESS_COLUMNS: u16 = 20;

#[derive(Default)]
pub struct AgentsView {
    panes: HashMap<AgentId, Pane>,
    /// The agent that the user has selected. Its pane stays on the screen, however its task ends.
    pinned: Option<AgentId>,
    /// The agent that is selected while none is pinned.
    current: Option<AgentId>,
    is_zoomed: bool,
    /// A message being typed, and the agent that it is for.
    field: Option<(AgentId, Editor)>,
    graph: Option<Graph>,
    /// Where the last frame put each pane, and each node of the graph.
    targets: Vec<(Rect, AgentId)>,
    /// The rows of the report on the tasks, once their run is over.
    report: Vec<Row>,
    shows_whole_report: bool,
}

impl AgentsView {
    pub fn selected<'a>(&self, agents: &'a Subagents) -> Option<&'a Subagent> {
        agents.get(self.pinned.as_ref().or(self.current.as_ref())?)
    }

    pub fn pin(&mut self, agent: AgentId) {
        self.pinned = Some(agent);
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    pub fn shows_whole_report(&self) -> bool {
        self.shows_whole_report
    }

    /// Takes the report for the next frame, which is `width` columns wide.
    pub fn set_report(&mut self, report: Option<&Report>, width: u16, theme: &Theme) {
        let rows = |it| report::rows(it, width.saturating_sub(2).into(), false, theme);
        self.report = report.filter(|it| !it.tasks.is_empty()).map(rows).unwrap_or_default();
    }

    /// Draws the report above the panes, and returns the room that is left for them. Where both do
    /// not fit, the report gives way only to a pane that the user has selected.
    fn draw_report(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> Rect {
        let (rows, height) = (self.report.len(), usize::from(area.height));
        let has_room = rows + 1 + MIN_PANE_ROWS <= height;
        let is_shown = rows > 0 && !self.is_zoomed && (has_room || self.pinned.is_none());
        self.shows_whole_report = is_shown && rows <= height;
        if !is_shown {
            return area;
        }
        let mut shown = self.report.clone();
        if rows > height {
            shown.truncate(height.saturating_sub(1));
            shown.push(Row::styled("… esc shows the whole report", theme.warning));
        }
        let [top, rest] = Layout::vertical([Length(shown.len() as u16 + 1), Fill(1)]).areas(area);
        frame.render_widget(Text::from(shown), top.inner(Margin::new(1, 0)));
        if has_room { rest } else { Rect::default() }
    }

    /// Lets the selection move on to the next agent that has a question.
    pub fn unpin(&mut self) {
        self.current = self.pinned.take().or(self.current.take());
    }

    /// Selects an agent without pinning it, so that its pane goes when its task is done.
    pub fn select_for_question(&mut self, agent: AgentId) {
        self.pinned.take_if(|pinned| *pinned != agent);
        self.current = Some(agent);
    }

    /// `agents` must have recorded the entry already.
    pub fn record(&mut self, entry: &Entry, agents: &Subagents) {
        if let Record::Subagents { members } = &entry.record {
            self.panes.retain(|id, _| agents.get(id).is_some());
            self.panes.extend(members.iter().map(|spec| (spec.agent.clone(), Pane::default())));
            self.graph = None;
            let is_new_plan = members.first().is_some_and(|spec| spec.role == Role::Task);
            if is_new_plan || self.selected(agents).is_none() {
                (self.pinned, self.current, self.is_zoomed) = Default::default();
            }
        }
        if let Some((pane, agent)) = self.panes.get_mut(&entry.agent).zip(agents.get(&entry.agent))
        {
            pane.record(&entry.record, agent);
        }
    }

    pub fn stream(&mut self, agent: &AgentId, delta: Delta) {
        if let Some(pane) = self.panes.get_mut(agent) {
            pane.transcript().stream(delta);
        }
    }

    pub fn agent_at(&self, at: Position) -> Option<AgentId> {
        self.targets.iter().find(|(area, _)| area.contains(at)).map(|(_, agent)| agent.clone())
    }

    pub fn scroll(&mut self, rows: isize, at: Position, theme: &Theme) {
        if let Some(pane) = self.agent_at(at).and_then(|agent| self.panes.get_mut(&agent)) {
            pane.transcript().scroll(rows, theme);
        }
    }

    /// The agents that get a pane: the running, failed, paused and blocked, and at the end all that ran.
    fn shown<'a>(&self, agents: &'a Subagents) -> Vec<&'a Subagent> {
        let is_over = agents.running() == 0 && agents.verdict().is_some();
        let is_shown = |agent: &&Subagent| match agent.state {
            _ if self.pinned.as_ref() == Some(&agent.spec.agent) => true,
            TaskState::Queued
            | TaskState::Running
            | TaskState::Failed
            | TaskState::Paused
            | TaskState::Blocked => true,
            TaskState::Accepted => is_over && agent.spec.role != Role::Reviewer,
            TaskState::Waiting | TaskState::Skipped => false,
        };
        let shown: Vec<_> = agents.all().iter().filter(is_shown).collect();
        // Between one task and the next, the last pane stays.
        let last = self.current.as_ref().and_then(|id| agents.get(id)).or(agents.all().first());
        if shown.is_empty() { Vec::from_iter(last) } else { shown }
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        agents: &Subagents,
        questions: &mut Questions,
        focused: Option<QuestionId>,
        theme: &Theme,
    ) {
        let shown = self.shown(agents);
        let position = |id: &AgentId| shown.iter().position(|agent| agent.spec.agent == *id);
        let asking = questions.iter().find_map(|card| position(&card.ask().agent));
        let [pinned, current] = [&self.pinned, &self.current].map(|id| position(id.as_ref()?));
        let selected = pinned.or(asking).or(current).unwrap_or(0);
        self.current = shown.get(selected).map(|agent| agent.spec.agent.clone());

        let top = area.inner(Margin::new(1, 0));
        let room = (
            usize::from(top.width.saturating_sub(PROGRESS_COLUMNS)),
            usize::from(area.height / 4).max(1),
        );
        self.graph.take_if(|graph| !graph.is_for(room));
        let graph = self.graph.get_or_insert_with(|| Graph::new(agents.all(), room));
        let top = Rect { height: graph.height().max(2).min(room.1) as u16, ..top };
        let [_, body] = Layout::vertical([Length(top.height), Fill(1)]).areas(area);
        self.targets = graph.draw(frame, top, agents, self.current.as_ref(), questions, theme);

        let body = self.draw_report(frame, body, theme);
        if body.is_empty() {
            return draw_progress(frame, top, agents, String::new(), theme);
        }
        let (mut first, mut tiles) = tile(body, shown.len(), selected);
        // A focused question that does not fit its pane gets the whole view.
        let inner = tiles.get(selected - first).map(|tile| tile.inner(Margin::new(2, 1)));
        let card = focused.and_then(|id| questions.get_mut(id)).zip(inner);
        let needs_room =
            card.is_some_and(|(card, inner)| card.height(inner.width, theme) > inner.height.into());
        if self.is_zoomed || needs_room {
            (first, tiles) = (selected, vec![body]);
        }
        let page = match tiles.len() {
            count if count >= shown.len() => String::new(),
            1 => format!("pane {} of {}", first + 1, shown.len()),
            count => format!("panes {}-{} of {}", first + 1, first + count, shown.len()),
        };
        draw_progress(frame, top, agents, page, theme);
        for ((index, agent), tile) in shown.iter().enumerate().skip(first).zip(tiles) {
            let id = &agent.spec.agent;
            let card = questions.asked_by(id).map(|card| (Some(card.ask().id) == focused, card));
            let pane = self.panes.entry(id.clone()).or_default();
            pane.draw(frame, tile, agent, card, index == selected, theme);
            self.targets.push((tile, id.clone()));
        }
    }
}

fn draw_progress(
    frame: &mut Frame<'_>,
    area: Rect,
    agents: &Subagents,
    page: String,
    theme: &Theme,
) {
    let tasks = || agents.all().iter().filter(|agent| agent.spec.role != Role::Reviewer);
    let accepted = tasks().filter(|agent| agent.state == TaskState::Accepted).count();
    let count = Row::styled(format!("{accepted} of {} accepted", tasks().count()), theme.muted);
    let verdict = agents.verdict();
    let verdict =
        verdict.map(|it| Row::styled(format!("{} {it}", it.glyph()), theme.status(it).bold()));
    let left = agents.expected_end().map(|(end, is_guess)| {
        match (clock::between(clock::now(), end).as_secs_f64(), is_guess) {
            (0.0, _) => "longer than expected".to_owned(),
            (left, true) => format!("guessing {} left", text::roughly(left)),
            (left, false) => format!("about {} left", text::roughly(left)),
        }
    });
    // With only two rows, the page number is of more use than the time.
    let left = left.filter(|_| area.height > 2 || page.is_empty());
    let left = left.map(|text| Row::styled(text, theme.muted));
    let rows = [Some(count), verdict.or(left), Some(Row::styled(page, theme.muted))];
    let [_, area] = Layout::horizontal([Fill(1), Length(PROGRESS_COLUMNS)]).areas(area);
    frame.render_widget(Text::from_iter(rows.into_iter().flatten()).right_aligned(), area);
}

/// Tiles the page that holds pane `selected` of `count`. Returns its first pane, and the tiles.
fn tile(area: Rect, count: usize, selected: usize) -> (usize, Vec<Rect>) {
    let max_columns = (usize::from(area.width) / MIN_PANE_COLUMNS).max(1);
    let max_rows = (usize::from(area.height) / MIN_PANE_ROWS).max(1);
    let first = selected - selected % (max_columns * max_rows);
    let count = (count - first).min(max_columns * max_rows);
    let squarest = (1..).find(|columns| columns * columns >= count).unwrap_or(1);
    let columns = squarest.max(count.div_ceil(max_rows)).min(max_columns);
    let rows = Layout::vertical(vec![Fill(1); count.div_ceil(columns)]).split(area);
    let tiles = rows.iter().enumerate().flat_map(|(row, area)| {
        Layout::horizontal(vec![Fill(1); columns.min(count - row * columns)]).split(*area).to_vec()
    });
    (first, tiles.collect())
}
