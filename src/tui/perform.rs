//! What each action does.

use clap::ValueEnum;

use super::actions::{self, Action, BINDINGS};
use super::app::{App, Effect, Overlay, Pick, Subject, View};
use super::exploring::TRY_USAGE;
use super::input::editor::Editor;
use super::input::vim::Vim;
use super::keymap;
use super::views::menu::Choice;
use super::views::picker::Picker;
use super::views::{agents, away, changes, plan, timeline};
use crate::plan::Dial;
use crate::protocol::{AgentId, Command, Journey, Mode, ReviewCommand, Target, TimelineCommand};
use crate::text;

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
            Action::Palette => self.overlay = Some(palette(self.composer.offered())),
            Action::Help => self.overlay = Some(help(self.session.view)),
            Action::Search => {
                self.return_to_composer();
                self.overlay = Some(Overlay::Search { query: Editor::default(), miss: None });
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
        } else if self.session.busy_since.is_some() && self.connection.outage.is_none() {
            self.send(Command::Interrupt { agent: AgentId::main() });
        } else {
            self.quit_armed = true;
            self.tell("Press ctrl+c again to quit.");
        }
    }

    fn submit(&mut self) {
        let (draft, agent) = (self.composer.editor.text().trim().to_owned(), AgentId::main());
        // A path, such as /etc/hosts, is a message; so is anything after a space.
        let first_word =
            self.composer.editor.text().split(char::is_whitespace).next().unwrap_or_default();
        let is_command = first_word
            .strip_prefix('/')
            .is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c)))
            && self.composer.offered().all(|(name, _)| name != first_word);
        let command = match draft.strip_prefix('!').map(str::trim) {
            _ if draft.is_empty() => return,
            _ if is_command => return self.slash_command(&draft),
            _ if self.connection.outage.is_some() => {
                return self.tell("There is no connection, so your draft is kept.");
            }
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
        let (name, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        match (actions::for_command(name), argument.trim()) {
            (None, _) => {
                return self
                    .tell(unknown_command(name, self.composer.offered().map(|(name, _)| name)));
            }
            (Some(action), "") => {
                self.composer.set(String::new());
                return self.perform(action);
            }
            (Some(Action::Pin), text) => self.send(Command::Pin { text: text.to_owned() }),
            (Some(Action::Try), argument) => {
                if let Err(why) = self.try_ways(argument) {
                    return self.tell(why);
                }
            }
            (Some(action @ (Action::Minimize | Action::Maximize)), command) => {
                self.set_measure(command, action == Action::Maximize)
            }
            (Some(Action::Commit), message) => {
                self.send(Command::Review(ReviewCommand::Commit(Some(message.to_owned()))));
                self.tell("Committing…");
            }
            (Some(Action::ChooseModel), name) => {
                self.send(Command::SetModel { name: name.to_owned() })
            }
            (Some(Action::TurnDial), name) => match Dial::from_str(name, true) {
                Ok(dial) => self.send(Command::SetDial(dial)),
                Err(_) => return self.tell("The dial has cost, speed, balanced and correct."),
            },
            (Some(Action::ChooseTheme), name) => {
                self.cause(Effect::SetTheme(Some(name.to_owned())))
            }
            (Some(Action::Resume), id) => self.leave_for(Target::Earlier(id.to_owned())),
            (Some(Action::NextMode), mode) => match Mode::from_str(mode, true) {
                Ok(mode) => self.set_mode(mode),
                Err(_) => return self.tell("The modes are auto, plan and ask."),
            },
            (Some(_), _) => return self.tell(format!("{name} takes nothing after it.")),
        }
        self.composer.set(String::new());
    }

    /// Shown at once, so that two quick presses go two steps.
    fn set_mode(&mut self, mode: Mode) {
        self.session.info.mode = mode;
        self.send(Command::SetMode(mode));
    }
}

fn unknown_command(name: &str, offered: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = actions::commands().map(|(name, _)| name).chain(offered).collect();
    let close = |guess: &&str| strsim::damerau_levenshtein(guess, name) <= 2;
    let hint = match text::nearest(name, names.iter().map(String::as_str)).filter(close) {
        Some(guess) => format!("Did you mean {guess}?"),
        None => "To send it, start with a space.".to_owned(),
    };
    format!("There is no command {name}. {hint}")
}

fn palette<'a>(offered: impl Iterator<Item = (String, &'a str)>) -> Overlay {
    let choices = actions::commands().map(|(name, binding)| {
        let key = keymap::key_of(binding.action).map(|key| format!(" ({key})")).unwrap_or_default();
        Choice::new(&name, &format!("{}{key}", binding.help), Pick::Action(binding.action))
    });
    let offered =
        offered.map(|(name, help)| Choice::new(&name, help, Pick::Draft(format!("{name} "))));
    Overlay::Picker(Picker::new("Commands", choices.chain(offered)))
}

fn help(view: View) -> Overlay {
    let own: &[_] = match view {
        View::Session => &[],
        View::Plan => &plan::KEYS,
        View::Agents => &agents::KEYS,
        View::Changes => &changes::KEYS,
        View::Timeline => &timeline::KEYS,
        View::Away => &away::KEYS,
    };
    let own = own.iter().map(|(key, does)| Choice::new(key, does, Pick::Nothing));
    let keys = BINDINGS.iter().filter_map(|binding| {
        Some(Choice::new(
            keymap::key_of(binding.action)?,
            binding.help,
            Pick::Action(binding.action),
        ))
    });
    Overlay::Picker(Picker::new("Keys", own.chain(keys)))
}
