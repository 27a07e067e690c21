//! What Enter makes of the draft: a message, a `!command` or a `/command`.

use clap::ValueEnum;

use super::{App, Effect};
use crate::plan::Dial;
use crate::protocol::{
    AgentId, Command, Event, Journey, LONGEST_PROMPT, Mode, Problem, ReviewCommand, Target,
    TimelineCommand,
};
use crate::text;
use crate::tui::actions::{self, Action};

impl App {
    pub(super) fn submit(&mut self) {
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
            _ if draft.len() > LONGEST_PROMPT => {
                return self.on_event(Event::Failed(Problem::long_prompt()));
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
        self.composer.clear();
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
            (Some(Action::Undo), "--force") => {
                self.send(Command::Timeline(TimelineCommand::Go(Journey::ForcedUndo)))
            }
            (Some(Action::Undo), _) => return self.tell("/undo takes only --force after it."),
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
