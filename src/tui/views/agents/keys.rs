//! The Agents view's keys, and its field for a message to an agent.

use crossterm::event::{KeyCode, KeyEvent};

use super::AgentsView;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Command, Role};
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::keymap;
use crate::tui::theme::Theme;
use crate::tui::views::{FooterField, Hints, Reaction};
use crate::view_model::{Subagent, Subagents};

pub const KEYS: [(&str, &str); 12] = [
    ("tab", "Next pane; once the run is over, next view"),
    ("← →", "Previous or next task, also one that is waiting or done"),
    ("↑ ↓", "Scroll the pane; PgUp, PgDn, Home and End go further"),
    ("z", "Zoom in, or out"),
    ("i", "Send the agent a message. A failed or blocked one resumes with it"),
    ("x, X", "Stop the agent or give it up, or interrupt them all"),
    ("r", "Retry a failed task from its work, or go on after an interrupt"),
    ("R", "Throw a failed task's work away, and start it over"),
    ("d", "Show the agent's changes"),
    ("!", "Go to the next question"),
    ("esc", "Zoom out, or go to the Session view"),
    ("ctrl+o", "Unfold or fold the pane's output"),
];

impl AgentsView {
    /// While a question has the focus (`is_asking`), the keys for scrolling are left to it.
    pub fn key(
        &mut self,
        key: KeyEvent,
        agents: &Subagents,
        is_asking: bool,
        theme: &Theme,
    ) -> Reaction {
        if self.field.is_some() {
            return self.field_key(key);
        }
        let Some(agent) = self.selected(agents) else { return Reaction::Ignored };
        // "is it done?" and "run the tests" start with these keys too.
        if let Some(letter) = typed(key)
            && let Some(reaction) = command(letter, agent, agents)
        {
            return Reaction::Hold(letter, reaction.into());
        }
        let id = agent.spec.agent.clone();
        match (typed(key), keymap::for_key(key)) {
            (Some('z'), _) => (self.is_zoomed, self.pinned) = (!self.is_zoomed, Some(id)),
            (Some('!'), _) => return Reaction::NextQuestion,
            (_, Some(Action::Next)) if agents.verdict().is_none() => {
                return select_neighbour(&self.shown(agents), &id, 1);
            }
            (_, Some(Action::Interrupt)) if self.is_zoomed => self.is_zoomed = false,
            (_, Some(Action::Interrupt)) => return Reaction::Back,
            _ if matches!(key.code, KeyCode::Left | KeyCode::Right) => {
                let step = if key.code == KeyCode::Left { -1 } else { 1 };
                return select_neighbour(&Vec::from_iter(agents.all()), &id, step);
            }
            _ if is_asking => return Reaction::Ignored,
            _ => return self.scroll_key(key, id, theme),
        }
        Reaction::Handled
    }

    fn scroll_key(&mut self, key: KeyEvent, agent: AgentId, theme: &Theme) -> Reaction {
        let transcript = self.panes.entry(agent.clone()).or_default().transcript();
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
        self.pinned = Some(agent);
        Reaction::Handled
    }

    pub fn open_field(&mut self, agent: AgentId) {
        self.field = Some((agent, Editor::default()));
    }

    pub fn close_field(&mut self) {
        self.field = None;
    }

    pub fn has_field(&self) -> bool {
        self.field.is_some()
    }

    pub fn field_mut(&mut self) -> Option<&mut Editor> {
        self.field.as_mut().map(|(_, editor)| editor)
    }

    pub fn footer_field(&mut self) -> Option<FooterField<'_>> {
        let (agent, editor) = self.field.as_mut()?;
        let hints = vec![("enter", "send"), ("esc", "close")];
        Some(FooterField { label: format!("To {agent}"), editor, hints })
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let Some((agent, editor)) = &mut self.field else { return Reaction::Ignored };
        match keymap::for_key(key) {
            Some(Action::Suspend | Action::Redraw) => return Reaction::Ignored,
            Some(Action::Interrupt | Action::Cancel) => self.close_field(),
            Some(Action::Send) => {
                let (agent, text) = (agent.clone(), editor.text().trim().to_owned());
                self.field = None;
                return if text.is_empty() {
                    Reaction::Handled
                } else {
                    Reaction::Send(Command::from_message(agent, text))
                };
            }
            _ => _ = editor.key(key),
        }
        Reaction::Handled
    }

    pub fn hints(&self, agents: &Subagents, has_questions: bool) -> Hints {
        let (selected, is_over) = (self.selected(agents), agents.verdict().is_some());
        let retry = retry_target(selected, agents)
            .map(|agent| ("r", if agent.is_main() { "go on" } else { "retry" }));
        let is_running = selected.is_some_and(|agent| agent.state.is_active());
        let is_blocked = selected.is_some_and(|it| it.state == TaskState::Blocked && can_steer(it));
        let hints = [
            has_questions.then_some(("!", "next that needs you")),
            is_blocked.then_some(("i", "answer")),
            is_blocked.then_some(("x", "give up")),
            retry,
            Some(("tab", if is_over { "next view" } else { "next pane" })),
            is_over.then_some(("←→", "task")),
            Some(("z", if self.is_zoomed { "all panes" } else { "zoom" })),
            (selected.is_some_and(can_steer) && !is_blocked).then_some(("i", "steer")),
            is_running.then_some(("x", "stop")),
            Some(("esc", "back")),
            Some(("d", "changes")),
            Some(("?", "keys")),
            (!is_over).then_some(("ctrl+t", "next view")),
        ];
        hints.into_iter().flatten().collect()
    }
}

/// What a letter does to the selected agent, if it is one that acts on agents.
fn command(letter: char, selected: &Subagent, agents: &Subagents) -> Option<Reaction> {
    let (agent, state) = (selected.spec.agent.clone(), selected.state);
    Some(match letter {
        'i' if can_steer(selected) => Reaction::Steer(agent),
        'x' if state.is_active() || state == TaskState::Blocked => {
            Reaction::Send(Command::Interrupt { agent })
        }
        'X' => Reaction::Send(Command::Interrupt { agent: AgentId::main() }),
        'r' if let Some(agent) = retry_target(Some(selected), agents) => {
            Reaction::Send(Command::Retry { agent, from_start: false })
        }
        'R' if matches!(state, TaskState::Failed | TaskState::Paused | TaskState::Blocked) => {
            Reaction::Send(Command::Retry { agent, from_start: true })
        }
        'i' | 'x' | 'r' | 'R' => Reaction::Toast(format!("{agent} is {state}.")),
        'd' => Reaction::ShowChangesOf(agent),
        _ => return None,
    })
}

fn select_neighbour(among: &[&Subagent], selected: &AgentId, step: isize) -> Reaction {
    let here = among.iter().position(|agent| agent.spec.agent == *selected).unwrap_or(0);
    let next = (here + among.len()).saturating_add_signed(step).checked_rem(among.len());
    next.map_or(Reaction::Handled, |next| Reaction::SelectAgent(among[next].spec.agent.clone()))
}

fn can_steer(agent: &Subagent) -> bool {
    agent.state.is_active() || agent.is_resumable()
}

/// The selected task if it has failed or is blocked, or else the main agent if the run has stopped early.
fn retry_target(selected: Option<&Subagent>, agents: &Subagents) -> Option<AgentId> {
    let is_task = |agent: &Subagent| agent.spec.role == Role::Task;
    let failed = selected.filter(|agent| {
        agent.is_resumable() && matches!(agent.state, TaskState::Failed | TaskState::Blocked)
    });
    let is_unfinished = agents.verdict().is_some_and(|status| !status.settles_work())
        && agents.all().iter().any(is_task);
    failed.map(|agent| agent.spec.agent.clone()).or(is_unfinished.then(AgentId::main))
}
