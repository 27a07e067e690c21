//! The Agents view: the graph of the tasks, and a live pane for each agent.

mod draw;
mod graph;
mod keys;
mod pane;

use jiff::Timestamp;
use ratatui::layout::{Position, Rect};

pub use keys::KEYS;
pub use pane::Pane;

use self::graph::Graph;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Entry, Member, Record, Role, Status};
use crate::tui::input::editor::Editor;
use crate::tui::theme::Theme;

#[derive(Default)]
pub struct AgentsView {
    panes: Vec<Pane>,
    /// The pane that the user has gone to. It stays on the screen, however its task ends.
    chosen: Option<AgentId>,
    /// The one that was last drawn with the keys.
    focused: Option<AgentId>,
    is_zoomed: bool,
    /// A message being typed, and whom it is for.
    pub field: Option<(AgentId, Editor)>,
    /// How the run ended, once it has.
    verdict: Option<Status>,
    /// When the plan's tasks are likely to be done, and whether that is a mere guess.
    pub outlook: Option<Timestamp>,
    is_guessing: bool,
    graph: Option<Graph>,
    /// Where the last frame put each pane, and each node of the graph.
    targets: Vec<(Rect, AgentId)>,
}

impl AgentsView {
    pub fn is_empty(&self) -> bool {
        self.panes.is_empty()
    }

    pub fn count(&self, state: TaskState) -> usize {
        self.panes.iter().filter(|pane| pane.state == state).count()
    }

    pub fn pane_mut(&mut self, agent: &AgentId) -> Option<&mut Pane> {
        self.panes.iter_mut().find(|pane| pane.member.agent == *agent)
    }

    pub fn pane(&self, agent: &AgentId) -> Option<&Pane> {
        self.panes.iter().find(|pane| pane.member.agent == *agent)
    }

    pub fn focused(&self) -> Option<&Pane> {
        self.pane(self.chosen.as_ref().or(self.focused.as_ref())?)
    }

    pub fn choose(&mut self, agent: AgentId) {
        self.chosen = Some(agent);
    }

    /// Goes to a pane for its question, and no longer than it runs.
    pub fn attend(&mut self, agent: AgentId) {
        self.chosen.take_if(|chosen| *chosen != agent);
        self.focused = Some(agent);
    }

    /// The next question gets the focus.
    pub fn let_go(&mut self) {
        self.focused = self.chosen.take().or(self.focused.take());
    }

    pub fn record(&mut self, entry: &Entry) {
        match &entry.record {
            Record::Crew { members } => self.enlist(members),
            Record::PlanAnswered(answer) => {
                self.is_guessing = answer.estimate.as_ref().is_none_or(|it| it.is_guess())
            }
            Record::Task { state: TaskState::Running, .. } => self.verdict = None,
            // The files are no longer those that were checked.
            Record::Verdict(verdict)
                if !verdict.written.is_empty() && self.verdict == Some(Status::Verified) =>
            {
                self.verdict = Some(Status::Unverified)
            }
            Record::TurnEnd(end) if entry.agent.is_main() => {
                _ = self.verdict.get_or_insert(end.status)
            }
            _ => {}
        }
        if let Some(pane) = self.pane_mut(&entry.agent) {
            pane.record(entry);
        }
    }

    /// A new plan replaces all. Newly spawned agents replace all but tasks that could still go on.
    fn enlist(&mut self, members: &[Member]) {
        let is_open =
            |pane: &Pane| pane.member.role == Role::Task && pane.state != TaskState::Accepted;
        let keeps_plan = self.panes.iter().any(is_open);
        let role = members.first().map(|member| member.role).unwrap_or_default();
        self.panes.retain(|pane| match role {
            Role::Task => false,
            Role::Worker | Role::Explorer | Role::Attempt | Role::Round => {
                keeps_plan && pane.member.role == Role::Task
            }
            Role::Repair | Role::Reviewer | Role::Main => true,
        });
        self.panes.extend(members.iter().cloned().map(Pane::new));
        self.graph = None;
        if self.focused().is_none() || role == Role::Task {
            (self.chosen, self.focused, self.is_zoomed) = Default::default();
        }
    }

    /// Those at work and those that need a look. Once all is over, every one that has run.
    fn shown(&self) -> Vec<usize> {
        let is_over = self.count(TaskState::Running) == 0 && self.verdict.is_some();
        let is_shown = |pane: &Pane| match pane.state {
            _ if self.chosen.as_ref() == Some(&pane.member.agent) => true,
            TaskState::Running | TaskState::Failed | TaskState::Paused => true,
            TaskState::Accepted => is_over && pane.member.role != Role::Reviewer,
            TaskState::Waiting | TaskState::Skipped => false,
        };
        let shown: Vec<_> = (0..self.panes.len()).filter(|at| is_shown(&self.panes[*at])).collect();
        // Between one task and the next, the last one stays.
        let last =
            self.panes.iter().position(|pane| self.focused.as_ref() == Some(&pane.member.agent));
        if shown.is_empty() {
            Vec::from_iter(last.or((!self.is_empty()).then_some(0)))
        } else {
            shown
        }
    }

    pub fn at(&self, place: Position) -> Option<AgentId> {
        self.targets.iter().find(|(area, _)| area.contains(place)).map(|(_, agent)| agent.clone())
    }

    pub fn wheel(&mut self, rows: isize, place: Position, theme: &Theme) {
        if let Some(pane) = self.at(place).and_then(|agent| self.pane_mut(&agent)) {
            pane.transcript.scroll(rows, theme);
        }
    }
}
