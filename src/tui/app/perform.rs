//! What each action does.

use super::exploring::TRY_USAGE;
use super::{App, Effect, Overlay, Subject};
use crate::protocol::{AgentId, Command, Journey, Mode, ReviewCommand, Target, TimelineCommand};
use crate::text;
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::vim::Vim;
use crate::tui::views::View;

const MEASURE_USAGE: &str = "Type a command that prints a number last, or `off`.";

impl App {
    pub fn perform(&mut self, action: Action) {
        let transcript = &mut self.session.transcript;
        match action {
            Action::Send => self.submit(),
            Action::Newline => {
                self.return_to_composer();
                self.composer.insert("\n");
            }
            Action::Interrupt
                if self.session.view == View::Changes
                    && self.session.changes.shows_a_sub_agents() =>
            {
                self.show(View::Agents)
            }
            Action::Interrupt
                if self.session.view != View::Session
                    && self.session.cards.front().is_none_or(|card| !card.focused) =>
            {
                self.session.view = View::Session
            }
            Action::Interrupt => {
                transcript.follow();
                self.session.view = View::Session;
                self.send(Command::Interrupt { agent: AgentId::main() });
            }
            Action::Cancel => self.cancel(),
            Action::Next => self.next(),
            Action::NextView => self.show(match self.session.view {
                View::Session => View::Plan,
                View::Plan if !self.session.agents.is_empty() => View::Agents,
                View::Plan | View::Agents => View::Changes,
                View::Changes => View::Timeline,
                View::Timeline if self.session.away.has_news() => View::Away,
                View::Timeline | View::Away => View::Session,
            }),
            Action::ShowPlan => self.show(View::Plan),
            Action::ShowAgents if self.session.agents.is_empty() => {
                self.tell("No sub-agent has run in this session.")
            }
            Action::ShowAgents => self.show(View::Agents),
            Action::ShowChanges => self.show(View::Changes),
            Action::ShowTimeline => self.show(View::Timeline),
            Action::Undo => self.send(Command::Timeline(TimelineCommand::Go(Journey::Undo))),
            Action::Redo => self.send(Command::Timeline(TimelineCommand::Go(Journey::Redo))),
            Action::EditNotes => self.send(Command::Timeline(TimelineCommand::ShowNotes)),
            Action::CarryLesson => self.send(Command::Timeline(TimelineCommand::CarryLesson)),
            Action::Try => self.ask_for_argument("/try ", TRY_USAGE),
            Action::Minimize => self.ask_for_argument("/minimize ", MEASURE_USAGE),
            Action::Maximize => self.ask_for_argument("/maximize ", MEASURE_USAGE),
            Action::Commit => self.send(Command::Review(ReviewCommand::Commit(None))),
            Action::NextMode => self.set_mode(self.session.info.mode.next()),
            Action::Palette => self.offer_commands(),
            Action::Help => self.offer_keys(),
            Action::Search => {
                self.return_to_composer();
                self.overlay = Some(Overlay::Search { query: Editor::default(), miss: None });
            }
            Action::ToggleFolds => transcript.toggle_all(),
            Action::PageUp => transcript.scroll(-transcript.page(), &self.theme),
            Action::PageDown => transcript.scroll(transcript.page(), &self.theme),
            Action::ToStart => transcript.scroll_to_start(),
            Action::ToEnd => transcript.follow(),
            Action::Copy => match transcript.last_answer().map(text::unix_newlines) {
                // An escape on the clipboard would act on whichever terminal it is pasted into.
                Some(answer) => self.cause(Effect::Copy(text::printable(&answer).into_owned())),
                None => self.tell("There is no answer to copy yet."),
            },
            Action::ToggleMouse => {
                self.mouse_captured = !self.mouse_captured;
                self.cause(Effect::CaptureMouse(self.mouse_captured));
                self.tell(match self.mouse_captured {
                    true => "Reins has the mouse.",
                    false => "The terminal has the mouse; f2 takes it back.",
                });
            }
            Action::ExternalEditor => {
                self.return_to_composer();
                let text = self.composer.editor.text().to_owned();
                self.cause(Effect::Edit {
                    name: "message.md".into(),
                    text,
                    subject: Subject::Draft,
                });
            }
            Action::NewSession => {
                let (workspace, mode) =
                    (self.session.info.workspace.clone(), self.session.info.mode);
                self.leave_for(Target::New { workspace, mode });
            }
            Action::Resume => self.send(Command::ListSessions),
            Action::ChooseModel => self.choose_model(),
            Action::TurnDial => self.choose_dial(),
            Action::ToggleAway => self.send(Command::SetAway(!self.session.away.is_away())),
            Action::ShowAway if self.session.away.has_news() => self.show(View::Away),
            Action::ShowAway => self.tell("Nothing has happened in your absence. /afk leaves."),
            Action::PasteImage => self.cause(Effect::PasteImage),
            Action::Pin => self.ask_for_argument("/pin ", "Type the instruction after /pin."),
            Action::Compact => self.send(Command::Compact { agent: AgentId::main() }),
            Action::ShowContext => self.send(Command::ShowContext { agent: AgentId::main() }),
            Action::Trust => self.send(Command::ReviewTrust),
            Action::Redraw => self.cause(Effect::Redraw),
            Action::Suspend => self.cause(Effect::Suspend),
            Action::ShowServers => self.send(Command::ShowServers { waits: false }),
            Action::ChooseTheme => self.cause(Effect::SetTheme(None)),
            Action::ToggleVim => {
                self.composer.vim = self.composer.vim.is_none().then(Vim::default);
                let state = if self.composer.vim.is_some() {
                    "on; `vim = true` in the settings keeps them"
                } else {
                    "off"
                };
                self.tell(format!("Vim's keys are {state}."));
            }
            Action::Detach if self.can_detach => self.detach(),
            Action::Detach => {
                self.tell("The demo's folder goes when you leave, so it cannot be detached.")
            }
            Action::Quit => self.quit(),
        }
    }

    fn ask_for_argument(&mut self, command: &str, usage: &str) {
        self.return_to_composer();
        if self.composer.is_empty() {
            self.composer.insert(command);
        }
        self.tell(usage);
    }

    fn next(&mut self) {
        match self.session.cards.front_mut() {
            None => self.perform(Action::NextView),
            Some(card) if card.focused => {
                card.set_aside = true;
                self.return_to_composer();
            }
            Some(_) => self.focus_question(),
        }
    }

    fn cancel(&mut self) {
        if !self.composer.is_empty() {
            self.composer.clear();
            self.tell("Cleared. ↑ brings the draft back.");
        } else if self.session.busy_since.is_some() && self.connection.outage.is_none() {
            self.send(Command::Interrupt { agent: AgentId::main() });
        } else {
            self.quit_armed = true;
            self.tell("Press ctrl+c again to quit.");
        }
    }

    /// Shown at once, so that two quick presses go two steps.
    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.session.info.mode = mode;
        self.session.pending_modes.push_back(mode);
        self.send(Command::SetMode(mode));
    }
}
