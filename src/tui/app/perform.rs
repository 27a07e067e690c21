//! What each action does, whether it comes from a key, a `/command` or a picker.

use super::outbox::Outbox;
use super::sessions::SessionControl;
use super::submit::{BUSY, TRY_USAGE};
use super::toast::Toast;
use super::{EditTarget, Effect, Opening, pickers};
use crate::protocol::{
    AgentId, ChangesCommand, Command, Lifetime, MemoryCommand, Mode, ProveBase, PullRequestOptions,
    RewindTarget, SessionTarget, TimelineCommand, WorktreeCommand,
};
use crate::text;
use crate::tui::actions::Action;
use crate::tui::focus::Focus;
use crate::tui::input::composer::Composer;
use crate::tui::input::editor::Editor;
use crate::tui::input::mouse::Mouse;
use crate::tui::overlay::{Overlay, PickerAction};
use crate::tui::theme::Theme;
use crate::tui::transcript::Block;
use crate::tui::views::{View, Views};
use crate::view_model::{Session, status};

const MEASURE_USAGE: &str = "Type a command that prints a number last, or `off`.";

/// The parts of the app that an action may use, borrowed for that one action.
pub(super) struct ActionRunner<'a> {
    pub(super) session: &'a mut Session,
    pub(super) views: &'a mut Views,
    pub(super) focus: &'a mut Focus,
    pub(super) composer: &'a mut Composer,
    pub(super) mouse: &'a mut Mouse,
    pub(super) toast: &'a mut Toast,
    pub(super) outbox: &'a mut Outbox,
    pub(super) theme: &'a Theme,
    pub(super) can_detach: bool,
    pub(super) is_quit_armed: &'a mut bool,
    pub(super) is_edit_armed: &'a mut bool,
}

impl<'a> ActionRunner<'a> {
    pub(super) fn into_sessions(self) -> SessionControl<'a> {
        let Self { session, views, focus, composer, toast, outbox, can_detach, .. } = self;
        SessionControl { session, views, focus, composer, toast, outbox, can_detach }
    }

    pub(super) fn sessions(&mut self) -> SessionControl<'_> {
        let Self { session, views, focus, composer, toast, outbox, can_detach, .. } = self;
        SessionControl { session, views, focus, composer, toast, outbox, can_detach: *can_detach }
    }

    pub fn perform(&mut self, action: Action) {
        let (transcript, agent) = (&mut self.views.transcript, AgentId::main());
        match action {
            Action::Send => self.submit(true),
            Action::Newline => {
                self.focus.go_to_composer();
                self.composer.insert("\n");
            }
            Action::Interrupt => self.escape(),
            Action::Cancel => self.cancel(),
            Action::Next => self.next(),
            Action::NextView => self.show(match self.focus.view() {
                View::Session => View::Plan,
                View::Plan if !self.session.subagents().is_empty() => View::Agents,
                View::Plan | View::Agents => View::Changes,
                View::Changes => View::Timeline,
                View::Timeline if self.session.has_away_report() => View::Away,
                View::Timeline | View::Away => View::Session,
            }),
            Action::ShowPlan => self.show(View::Plan),
            Action::ShowAgents if self.session.subagents().is_empty() => {
                self.toast.show("No sub-agent has run in this session.")
            }
            Action::ShowAgents => self.show(View::Agents),
            Action::ShowChanges => self.show(View::Changes),
            Action::ShowTimeline => self.show(View::Timeline),
            Action::ShowAway if self.session.has_away_report() => self.show(View::Away),
            Action::ShowAway => {
                self.toast.show("Nothing has happened while you were away. /afk marks you as away.")
            }
            Action::Undo => self.send_timeline(TimelineCommand::Go(RewindTarget::Undo)),
            Action::Redo => self.send_timeline(TimelineCommand::Go(RewindTarget::Redo)),
            Action::EditNotes => self.send_timeline(TimelineCommand::ShowNotes),
            Action::CarryLesson => self.send_timeline(TimelineCommand::CarryLesson),
            Action::Try => self.ask_for_argument("/try ", TRY_USAGE),
            Action::Minimize => self.ask_for_argument("/minimize ", MEASURE_USAGE),
            Action::Maximize => self.ask_for_argument("/maximize ", MEASURE_USAGE),
            Action::Pin => self.ask_for_argument("/pin ", "Type the instruction after /pin."),
            Action::Commit => self.outbox.send(Command::Changes(ChangesCommand::Commit(None))),
            Action::PullRequest => {
                self.ask_for_note(Command::PullRequest(PullRequestOptions::default()))
            }
            Action::Prove => self.prove(ProveBase::Session),
            Action::NextMode => self.set_mode(self.session.info().mode.next()),
            Action::Palette => self.focus.open(pickers::commands(self.composer)),
            Action::Help => self.focus.open(pickers::keys(self.focus.view())),
            Action::ChooseEffort => self.focus.open(pickers::efforts(self.session.info())),
            Action::TurnDial => {
                self.focus.open(pickers::dial(self.session.info().dial.unwrap_or_default()))
            }
            Action::ChooseModel => {
                self.focus.open(pickers::models());
                self.outbox.send(Command::ListModels);
            }
            Action::Search => {
                self.focus.go_to_composer();
                self.focus.open(Overlay::Search { query: Editor::default(), failure: None });
            }
            Action::SearchHistory => {
                self.focus.go_to_composer();
                self.focus.open(pickers::history(self.composer));
            }
            Action::ShowStatus => {
                transcript.push(Block::Note(status::report(
                    self.session,
                    transcript.verdict(),
                    self.outbox.host(),
                )));
                self.show_transcript_end();
            }
            Action::ShowPermissions => self.ask_for_note(Command::ShowPermissions),
            Action::Export => self.ask_for_note(Command::Export { path: None }),
            Action::ShowJobs => self.outbox.send(Command::ListJobs),
            Action::ToggleFolds => transcript.toggle_all(),
            Action::PageUp => transcript.scroll(-transcript.page(), self.theme),
            Action::PageDown => transcript.scroll(transcript.page(), self.theme),
            Action::ToStart => transcript.scroll_to_start(),
            Action::ToEnd => transcript.follow(),
            Action::Copy => match transcript.last_answer().map(text::unix_newlines) {
                // An escape on the clipboard would act on whichever terminal it is pasted into.
                Some(text) => self.outbox.push(Effect::Copy(text::printable(&text).into_owned())),
                None => self.toast.show("There is no answer to copy yet."),
            },
            Action::ToggleMouse => {
                let is_captured = self.mouse.toggle_capture();
                self.outbox.push(Effect::CaptureMouse(is_captured));
                self.toast.show(match is_captured {
                    true => "Mouse capture is on.",
                    false => "Mouse capture is off; f2 turns it on.",
                });
            }
            Action::ToggleVim => self.toast.show(match self.composer.toggle_vim() {
                true => "Vim's keys are on; `vim = true` in the settings keeps them.",
                false => "Vim's keys are off.",
            }),
            Action::ExternalEditor => {
                self.focus.go_to_composer();
                let (name, text) = ("message.md".into(), self.composer.unfolded());
                self.outbox.push(Effect::Edit { name, text, target: EditTarget::Draft });
            }
            Action::NewSession | Action::Clear => self.sessions().new_session(false, None),
            Action::NewWorktree => self.sessions().new_session(true, None),
            Action::Resume | Action::ShowSessions => self.sessions().show_all(),
            Action::Rename => self.ask_for_argument("/rename ", "Type the session's new name."),
            Action::Merge => self.sessions().on_worktree(WorktreeCommand::Merge { force: false }),
            Action::Discard => {
                self.sessions().on_worktree(WorktreeCommand::Discard { force: false })
            }
            Action::ToggleAway => self.outbox.send(Command::SetAway(!self.session.is_away())),
            Action::Check => self.outbox.send(Command::Check { command: None }),
            Action::AcceptTests => self.outbox.send(Command::AcceptTests),
            Action::Compact => self.outbox.send(Command::Compact { agent }),
            Action::ShowContext => self.outbox.send(Command::ShowContext { agent }),
            Action::Memory => self.outbox.send(Command::Memory(MemoryCommand::List)),
            Action::Trust => self.outbox.send(Command::ReviewTrust),
            Action::ShowServers => self.outbox.send(Command::ShowServers { waits: false }),
            Action::PasteImage => self.outbox.push(Effect::PasteImage),
            Action::Redraw => self.outbox.push(Effect::Redraw),
            Action::Suspend => self.outbox.push(Effect::Suspend),
            Action::ChooseTheme => self.outbox.push(Effect::ListThemes),
            Action::Detach if self.can_detach => {
                self.outbox.send(Command::KeepAlive(Lifetime::Kept));
                self.outbox.push(Effect::Detach);
            }
            Action::Detach => {
                self.toast.show("The demo cannot be detached: its folder is deleted when you quit.")
            }
            Action::Quit => {
                self.outbox.send(Command::Release);
                self.outbox.push(Effect::Exit);
            }
        }
    }

    pub fn choose(&mut self, choice: PickerAction) {
        match choice {
            PickerAction::Nothing => {}
            PickerAction::Perform(action) => self.perform(action),
            PickerAction::Resume(id) => {
                self.sessions().open_session(Opening::of(SessionTarget::Earlier(id)))
            }
            PickerAction::Manage(id, command) => self.sessions().manage(id, command),
            PickerAction::SendInWorktree => self.sessions().send_in_worktree(),
            PickerAction::SendHere => self.submit(false),
            PickerAction::SetModel(name) => self.outbox.send(Command::SetModel { name }),
            PickerAction::SetEffort(effort) => self.outbox.send(Command::SetEffort(effort)),
            PickerAction::SetDial(dial) => self.outbox.send(Command::SetDial(dial)),
            PickerAction::SetTheme(name) => self.outbox.push(Effect::SetTheme(name)),
            PickerAction::Compose(draft) => self.compose(draft),
            PickerAction::EditEarlier(_) if self.session.is_busy() => self.toast.show(BUSY),
            PickerAction::EditEarlier(prompt) => {
                self.views.timeline.preview_edit(prompt);
                self.show(View::Timeline);
            }
        }
    }

    /// Starts a new draft. The old one goes to the history, so that ↑ brings it back.
    pub fn compose(&mut self, draft: String) {
        self.focus.go_to_composer();
        if !self.composer.is_empty() {
            self.composer.clear();
        }
        self.composer.set(draft);
    }

    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.session.expect_mode(mode);
        self.outbox.send(Command::SetMode(mode));
    }

    pub(super) fn send_timeline(&mut self, command: TimelineCommand) {
        self.outbox.send(Command::Timeline(command));
    }

    /// Sends a command whose answer is added to the transcript.
    pub(super) fn ask_for_note(&mut self, command: Command) {
        self.show_transcript_end();
        self.outbox.send(command);
    }

    fn show_transcript_end(&mut self) {
        self.focus.go_to_composer();
        self.views.transcript.follow();
    }

    /// The first Esc with nothing to interrupt offers to edit a message, and the second lists them.
    pub(super) fn offer_edit(&mut self, is_second: bool) {
        let is_idle = !self.session.is_busy() && self.views.questions.is_empty();
        if !is_idle || !self.composer.is_empty() || self.session.prompts().is_empty() {
            return;
        }
        if is_second {
            self.focus.open(pickers::prompts(self.session.prompts()));
        } else {
            *self.is_edit_armed = true;
            self.toast.show("Esc again edits an earlier message.");
        }
    }

    fn show(&mut self, view: View) {
        self.focus.show(view, self.views);
    }

    fn ask_for_argument(&mut self, command: &str, usage: &str) {
        self.focus.go_to_composer();
        if self.composer.is_empty() {
            self.composer.insert(command);
        }
        self.toast.show(usage);
    }

    /// Goes back one view. From the Session view or a question, interrupts the agent.
    fn escape(&mut self) {
        let view = self.focus.view();
        if view == View::Changes && self.views.changes.shows_subagent() {
            return self.show(View::Agents);
        }
        self.focus.set_view(View::Session);
        if view == View::Session || self.focus.question().is_some() {
            self.views.transcript.follow();
            self.outbox.send(Command::Interrupt { agent: AgentId::main() });
        }
    }

    fn next(&mut self) {
        match self.views.questions.first_mut() {
            None => self.perform(Action::NextView),
            Some(card) if self.focus.question().is_some() => {
                card.set_deferred(true);
                self.focus.go_to_composer();
            }
            Some(_) => self.focus.go_to_question(self.views),
        }
    }

    fn cancel(&mut self) {
        if !self.composer.is_empty() {
            self.composer.clear();
            self.toast.show("Cleared. ↑ brings the draft back.");
        } else if self.session.is_busy() && self.outbox.outage().is_none() {
            self.outbox.send(Command::Interrupt { agent: AgentId::main() });
        } else {
            *self.is_quit_armed = true;
            self.toast.show("Press ctrl+c again to quit.");
        }
    }
}
