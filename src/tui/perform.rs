//! What each action does.

use super::Target;
use super::actions::{self, Action, BINDINGS};
use super::app::{App, Effect, Overlay, Pick, View};
use super::input::editor::Editor;
use super::views::menu::Choice;
use super::views::picker::Picker;
use crate::protocol::{AgentId, Command};
use crate::text;

impl App {
    pub fn perform(&mut self, action: Action) {
        let transcript = &mut self.session.transcript;
        match action {
            Action::Send => self.submit(),
            Action::Newline => {
                self.return_to_composer();
                self.composer.insert("\n");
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
                View::Plan => View::Changes,
                View::Changes => View::Session,
            }),
            Action::ShowPlan => self.show(View::Plan),
            Action::ShowChanges => self.show(View::Changes),
            Action::NextMode => {
                // Shown at once, so that two quick presses go two steps.
                self.session.info.mode = self.session.info.mode.next();
                self.send(Command::SetMode(self.session.info.mode));
            }
            Action::Palette => self.overlay = Some(palette()),
            Action::Help => self.overlay = Some(help()),
            Action::Search => {
                self.return_to_composer();
                self.overlay = Some(Overlay::Search { query: Editor::default(), found: false });
            }
            Action::ToggleFolds => transcript.toggle_all(),
            Action::PageUp => transcript.scroll(-transcript.page(), &self.theme),
            Action::PageDown => transcript.scroll(transcript.page(), &self.theme),
            Action::ToStart => transcript.scroll_to_start(),
            Action::ToEnd => transcript.follow(),
            Action::Copy => match transcript.last_answer().map(str::to_owned) {
                Some(answer) => self.cause(Effect::Copy(answer)),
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
                self.cause(Effect::Edit { name: "message.md".into(), text, question: None });
            }
            Action::NewSession => self.leave_for(Target::New(self.session.info.mode)),
            Action::Resume => self.send(Command::ListSessions),
            Action::Redraw => self.cause(Effect::Redraw),
            Action::Suspend => self.cause(Effect::Suspend),
            Action::Quit => self.cause(Effect::Quit),
        }
    }

    pub fn leave_for(&mut self, target: Target) {
        match self.session.busy_since {
            Some(_) => self.tell("The agent is working. Interrupt it with esc first."),
            None => self.cause(Effect::Open(target)),
        }
    }

    /// Going to the Plan view is going to its question. Going elsewhere sets a question aside.
    pub fn show(&mut self, view: View) {
        self.session.view = view;
        if let Some(card) = self.session.cards.front_mut() {
            card.focused = card.is_plan() && view == View::Plan;
            card.set_aside = card.is_plan();
        }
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
            self.composer.take();
            self.tell("Cleared. ↑ brings the draft back.");
        } else if self.session.busy_since.is_some() {
            self.perform(Action::Interrupt);
        } else {
            self.quit_armed = true;
            self.tell("Press ctrl+c again to quit.");
        }
    }

    fn submit(&mut self) {
        let (draft, agent) = (self.composer.editor.text().trim().to_owned(), AgentId::main());
        // A path, such as /etc/hosts, is a message.
        let is_command =
            draft.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphanumeric));
        let command = match draft.strip_prefix('!').map(str::trim) {
            _ if draft.is_empty() => return,
            _ if is_command => return self.slash_command(&draft),
            Some("") => return self.tell("Type a command after the !"),
            Some(_) if self.session.busy_since.is_some() => {
                return self.tell("The agent is working. Wait, or interrupt it with esc.");
            }
            Some(command) => Command::Shell { agent, command: command.to_owned() },
            None => {
                Command::Prompt { agent, text: self.composer.editor.text().trim_end().to_owned() }
            }
        };
        self.composer.take();
        self.session.transcript.follow();
        self.send(command);
    }

    fn slash_command(&mut self, typed: &str) {
        let Some(action) = actions::for_command(typed) else {
            let names: Vec<_> = actions::commands().map(|(name, _)| name).collect();
            let guess = text::nearest(typed, names.iter().map(String::as_str));
            let hint = guess
                .map_or("ctrl+p lists them.".to_owned(), |name| format!("Did you mean {name}?"));
            return self.tell(format!("There is no command {typed}. {hint}"));
        };
        self.composer.set(String::new());
        self.perform(action);
    }
}

fn palette() -> Overlay {
    let choices = actions::commands().map(|(name, binding)| {
        let key = binding.keys.first().map(|key| format!(" ({key})")).unwrap_or_default();
        Choice::new(&name, &format!("{}{key}", binding.help), Pick::Action(binding.action))
    });
    Overlay::Picker(Picker::new("Commands", choices))
}

fn help() -> Overlay {
    let keys = BINDINGS.iter().filter_map(|binding| {
        Some(Choice::new(binding.keys.first()?, binding.help, Pick::Action(binding.action)))
    });
    Overlay::Picker(Picker::new("Keys", keys))
}
