//! What each key does to the agents.

use crossterm::event::{KeyCode, KeyEvent};

use super::AgentsView;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Command, Role};
use crate::tui::actions::Action;
use crate::tui::input::keyboard::typed;
use crate::tui::keymap;
use crate::tui::theme::Theme;
use crate::tui::views::{Hints, Reaction};

pub const KEYS: [(&str, &str); 12] = [
    ("tab", "Next pane; once the run is over, next view"),
    ("← →", "Previous or next task, also one that is waiting or done"),
    ("↑ ↓", "Scroll the pane; PgUp, PgDn, Home and End go further"),
    ("z", "Zoom in, or out"),
    ("i", "Steer the agent. One that has failed goes on from its work"),
    ("x, X", "Stop the agent, or interrupt them all"),
    ("r", "Retry a failed task from its work, or go on after an interrupt"),
    ("R", "Throw a failed task's work away, and start it over"),
    ("d", "Show the agent's changes"),
    ("!", "Go to the next question"),
    ("esc", "Zoom out, or go to the Session view"),
    ("ctrl+o", "Unfold or fold the pane's output"),
];

impl AgentsView {
    /// The arrows and Esc belong to a question while one `is_asking`.
    pub fn key(&mut self, key: KeyEvent, is_asking: bool, theme: &Theme) -> Reaction {
        if self.field.is_some() {
            return self.field_key(key);
        }
        let Some((agent, state)) =
            self.focused().map(|pane| (pane.member.agent.clone(), pane.state))
        else {
            return Reaction::Ignored;
        };
        // "is it done?" and "run the tests" start with these keys too.
        if let Some((letter, reaction)) =
            typed(key).and_then(|letter| Some((letter, self.order(letter, &agent, state)?)))
        {
            return Reaction::Hold(letter, reaction.into());
        }
        match (typed(key), keymap::for_key(key)) {
            (Some('z'), _) => (self.is_zoomed, self.chosen) = (!self.is_zoomed, Some(agent)),
            (Some('!'), _) => return Reaction::NextQuestion,
            (_, Some(Action::Next)) if self.verdict.is_none() => {
                return self.step(&self.shown(), 1);
            }
            (_, Some(Action::Interrupt)) if self.is_zoomed => self.is_zoomed = false,
            (_, Some(Action::Interrupt)) => return Reaction::Back,
            _ if matches!(key.code, KeyCode::Left | KeyCode::Right) => {
                return self.step(
                    &Vec::from_iter(0..self.panes.len()),
                    if key.code == KeyCode::Left { -1 } else { 1 },
                );
            }
            _ if is_asking => return Reaction::Ignored,
            _ => return self.scroll_key(key, agent, theme),
        }
        Reaction::Taken
    }

    fn order(&self, letter: char, agent: &AgentId, state: TaskState) -> Option<Reaction> {
        let agent = agent.clone();
        Some(match letter {
            'i' if self.can_steer() => Reaction::Steer(agent),
            'x' if state == TaskState::Running => Reaction::Send(Command::Interrupt { agent }),
            'X' => Reaction::Send(Command::Interrupt { agent: AgentId::main() }),
            'r' if let Some(agent) = self.to_retry() => {
                Reaction::Send(Command::Retry { agent, afresh: false })
            }
            'R' if matches!(state, TaskState::Failed | TaskState::Paused) => {
                Reaction::Send(Command::Retry { agent, afresh: true })
            }
            'i' | 'x' | 'r' | 'R' => Reaction::Tell(format!("{agent} is {state}.")),
            'd' => Reaction::ChangesOf(agent),
            _ => return None,
        })
    }

    fn scroll_key(&mut self, key: KeyEvent, agent: AgentId, theme: &Theme) -> Reaction {
        let Some(transcript) = self.pane_mut(&agent).map(|pane| &mut pane.transcript) else {
            return Reaction::Ignored;
        };
        match key.code {
            KeyCode::Up => transcript.scroll(-1, theme),
            KeyCode::Down => transcript.scroll(1, theme),
            KeyCode::PageUp => transcript.scroll(-transcript.page(), theme),
            KeyCode::PageDown => transcript.scroll(transcript.page(), theme),
            KeyCode::Home => transcript.scroll_to_start(),
            KeyCode::End => transcript.follow(),
            _ if keymap::for_key(key) == Some(Action::ToggleFolds) => transcript.toggle_all(),
            _ => return Reaction::Ignored,
        }
        self.chosen = Some(agent);
        Reaction::Taken
    }

    /// To the neighbour among the panes with these indexes.
    fn step(&self, among: &[usize], by: isize) -> Reaction {
        let agent = |at: &usize| &self.panes[*at].member.agent;
        let here = among
            .iter()
            .position(|at| self.focused().is_some_and(|pane| pane.member.agent == *agent(at)));
        let next =
            (here.unwrap_or(0) + among.len()).saturating_add_signed(by).checked_rem(among.len());
        next.map_or(Reaction::Taken, |next| Reaction::Focus(agent(&among[next]).clone()))
    }

    fn can_steer(&self) -> bool {
        self.focused().is_some_and(|pane| match pane.member.role {
            Role::Task => pane.state != TaskState::Accepted,
            _ => pane.state == TaskState::Running,
        })
    }

    /// The focused task if it has failed, or else the whole run if that has stopped short.
    fn to_retry(&self) -> Option<AgentId> {
        let tasks = || self.panes.iter().filter(|pane| pane.member.role == Role::Task);
        let failed = self
            .focused()
            .filter(|pane| pane.member.role == Role::Task && pane.state == TaskState::Failed);
        let is_cut_short =
            self.verdict.is_some_and(|status| !status.settles_work()) && tasks().next().is_some();
        failed.map(|pane| pane.member.agent.clone()).or(is_cut_short.then(AgentId::main))
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let Some((agent, editor)) = &mut self.field else { return Reaction::Ignored };
        match keymap::for_key(key) {
            Some(Action::Suspend | Action::Redraw) => return Reaction::Ignored,
            Some(Action::Interrupt | Action::Cancel) => self.field = None,
            Some(Action::Send) => {
                let (agent, text) = (agent.clone(), editor.text().trim().to_owned());
                self.field = None;
                return if text.is_empty() {
                    Reaction::Taken
                } else {
                    Reaction::Send(Command::Prompt { agent, text })
                };
            }
            _ => _ = editor.key(key),
        }
        Reaction::Taken
    }

    pub fn hints(&self, has_questions: bool) -> Hints {
        let retry =
            self.to_retry().map(|agent| ("r", if agent.is_main() { "go on" } else { "retry" }));
        let is_running = self.focused().is_some_and(|pane| pane.state == TaskState::Running);
        let hints = [
            has_questions.then_some(("!", "next that needs you")),
            retry,
            Some(if self.verdict.is_none() { ("tab", "next pane") } else { ("tab", "next view") }),
            self.verdict.map(|_| ("←→", "task")),
            Some(("z", if self.is_zoomed { "all panes" } else { "zoom" })),
            self.can_steer().then_some(("i", "steer")),
            is_running.then_some(("x", "stop")),
            Some(("esc", "back")),
            Some(("d", "changes")),
            Some(("?", "keys")),
            self.verdict.is_none().then_some(("ctrl+t", "next view")),
        ];
        hints.into_iter().flatten().collect()
    }
}
