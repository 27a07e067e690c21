//! The app's side of work in several sessions: the view of all, new ones, and commands on a whole
//! session.

use super::effect::Opening;
use super::outbox::Outbox;
use super::submit::BUSY;
use super::toast::Toast;
use super::{Effect, pickers};
use crate::protocol::{
    AgentId, Command, FollowUp, Problem, PullRequestOptions, SessionCommand, SessionOutcome,
    SessionTarget, WorktreeCommand,
};
use crate::tui::focus::Focus;
use crate::tui::input::composer::Composer;
use crate::tui::overlay::Overlay;
use crate::tui::transcript::Block;
use crate::tui::views::Views;
use crate::tui::views::confirm::Confirmation;
use crate::tui::views::sessions::{Request, SessionsView};
use crate::view_model::Session;

pub const MAKING_WORKTREE: &str = "Making a worktree…";

/// The parts of the app that work on whole sessions uses, borrowed for one step.
pub struct SessionControl<'a> {
    pub(super) session: &'a Session,
    pub(super) views: &'a mut Views,
    pub(super) focus: &'a mut Focus,
    pub(super) composer: &'a mut Composer,
    pub(super) toast: &'a mut Toast,
    pub(super) outbox: &'a mut Outbox,
    pub(super) can_detach: bool,
}

impl SessionControl<'_> {
    /// Asks where the command line's prompt is to be worked on, since its folder is busy.
    pub fn offer_worktree(&mut self, prompt: String) {
        self.composer.set(prompt);
        self.focus.open(pickers::workplaces());
    }

    /// Takes the answer to a command on the session `id`.
    pub fn on_managed(&mut self, id: &str, outcome: Result<SessionOutcome, Problem>) {
        let is_current = id == self.session.info().id;
        let may_ask = is_current && self.composer.is_empty() && self.focus.overlay().is_none();
        let view = self.focus.sessions_mut();
        match (outcome, view) {
            (Err(problem), _) => self.on_session_failure(problem),
            (Ok(SessionOutcome { words, next: Some(FollowUp::Offer(next)), .. }), view) => {
                let offer = Confirmation::offer(id, next, words.clone());
                match view {
                    Some(view) if view.is_waiting() => view.ask(offer),
                    None if may_ask => self.focus.open(Overlay::Confirm(offer)),
                    _ => self.warn(format!(
                        "{words} To {}: reins {}",
                        next.label(),
                        next.arguments(id)
                    )),
                }
            }
            (Ok(SessionOutcome { next: Some(FollowUp::Prompt(text)), .. }), _) => {
                self.focus.close_overlay();
                if is_current {
                    self.outbox.send(Command::from_message(AgentId::main(), text));
                } else {
                    let opening = Opening::of(SessionTarget::Earlier(id.to_owned()));
                    self.outbox
                        .push(Effect::OpenSession(Opening { prompt: Some(text), ..opening }));
                }
            }
            (Ok(outcome), Some(view)) => view.tell(outcome.words, outcome.is_done),
            (Ok(outcome), None) if outcome.is_done || is_current => self.toast.show(outcome.words),
            (Ok(outcome), None) => self.warn(outcome.words),
        }
    }

    /// A session has started in the background, with these remarks.
    pub fn on_started(&mut self, id: &str, remarks: &[String]) {
        let words = format!("Started. {}", remarks.join(" "));
        match self.focus.sessions_mut() {
            Some(view) => {
                view.select_when_listed(id);
                view.tell(words, true)
            }
            None => self.toast.show(words),
        }
    }

    /// A session could not be opened, so its first `prompt` goes back into the draft.
    pub fn on_open_failed(&mut self, mut problem: Problem, prompt: Option<String>) {
        if let Some(prompt) = prompt {
            self.composer.prepend(&[prompt]);
            problem.hint += " Your message is back in the draft.";
        }
        self.on_session_failure(problem);
    }

    fn warn(&mut self, words: String) {
        self.views.transcript.push(Block::Warning(words));
    }

    fn on_session_failure(&mut self, problem: Problem) {
        match self.focus.sessions_mut() {
            Some(view) => view.tell(format!("{}\n{}", problem.message, problem.hint), false),
            None => {
                self.toast.show(&problem.message);
                self.views.transcript.push(Block::Error(problem));
            }
        }
    }

    pub fn show_all(&mut self) {
        self.focus.open(Overlay::Sessions(SessionsView::new(self.session.info()).into()));
    }

    pub(super) fn on_request(&mut self, request: Request) {
        if let Some(reason) = self.outbox.outage().filter(|_| !matches!(request, Request::Close)) {
            let words = format!("There is no connection: {reason}");
            return self
                .focus
                .sessions_mut()
                .into_iter()
                .for_each(|it| it.tell(words.clone(), false));
        }
        match request {
            Request::Close => self.focus.close_overlay(),
            Request::Open(id) => {
                self.focus.close_overlay();
                if id != self.session.info().id {
                    self.open_session(Opening::of(SessionTarget::Earlier(id)));
                }
            }
            Request::Publish(id) => {
                let command = Command::PullRequest(PullRequestOptions::default());
                self.focus.close_overlay();
                if id == self.session.info().id {
                    return self.outbox.send(command);
                }
                let opening = Opening::of(SessionTarget::Earlier(id));
                self.open_session(Opening { commands: vec![command], ..opening });
            }
            Request::Start { task, in_worktree } => {
                let (folder, prompt) =
                    (self.session.info().folder(), Some(task).filter(|it| !it.is_empty()));
                let mut opening = Opening::after(self.session, folder, in_worktree, None, prompt);
                opening.is_in_background = opening.prompt.is_some();
                match &opening.prompt {
                    Some(task) if self.can_detach => self.composer.remember(task),
                    _ => self.focus.close_overlay(),
                }
                self.open_session(opening);
            }
            Request::Manage(id, command) => self.manage(id, command),
        }
    }

    pub(super) fn manage(&mut self, id: String, command: SessionCommand) {
        if id == self.session.info().id {
            self.outbox.send(Command::Manage(command));
        } else {
            self.outbox.push(Effect::Manage(id, command));
        }
    }

    pub(super) fn on_worktree(&mut self, command: WorktreeCommand) {
        if self.session.is_busy() {
            return self.toast.show(BUSY);
        }
        self.focus.go_to_composer();
        self.views.transcript.follow();
        self.outbox.send(Command::Manage(SessionCommand::Worktree(command)));
    }

    /// Opens a new session in the same folder, or in a new worktree of it.
    pub(super) fn new_session(&mut self, in_worktree: bool, name: Option<String>) {
        let workspace = &self.session.info().workspace;
        self.open_session(Opening::after(self.session, workspace, in_worktree, name, None));
    }

    /// Sends the draft as the first message of a session in a new worktree.
    pub(super) fn send_in_worktree(&mut self) {
        let (workspace, name) =
            (&self.session.info().workspace, self.session.name().map(str::to_owned));
        let prompt = Some(self.composer.unfolded().trim_end().to_owned());
        let mut opening = Opening::after(self.session, workspace, true, name, prompt);
        opening.commands.extend(self.views.first_images.iter().cloned().map(Command::Upload));
        self.composer.clear();
        self.open_session(opening);
    }

    pub(super) fn open_session(&mut self, opening: Opening) {
        // The demo's folder is deleted with the workbench, so nothing may outlast that.
        if !self.can_detach && (self.session.is_busy() || opening.is_in_background) {
            return self.toast.show("The demo runs one session at a time.");
        }
        if matches!(opening.target, SessionTarget::New { in_worktree: true, .. })
            && !opening.is_in_background
        {
            self.toast.show(MAKING_WORKTREE);
        }
        self.outbox.push(Effect::OpenSession(opening));
    }
}
