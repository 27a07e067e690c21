//! What Enter makes of the draft: a message, a `!command` or a `/command`.

use super::perform::ActionRunner;
use super::pickers;
use crate::protocol::{
    AgentId, Approach, BestOfN, ChangesCommand, Command, MAX_ATTEMPTS, MAX_PROMPT_BYTES, Measure,
    Problem, ProveBase, Scope, SessionCommand, TimelineCommand,
};
use crate::text;
use crate::tui::actions::{self, Action};
use crate::tui::input::composer::Composer;
use crate::tui::overlay::PickerAction;
use crate::tui::transcript::Block;
use crate::view_model::Session;
use crate::view_model::slash::{self, split_first_word};

pub const TRY_USAGE: &str = "/try [COUNT] TASK [| one way | @provider/model another]";
const DEFAULT_ATTEMPTS: usize = 3;
pub const BUSY: &str = "The agent is working. Wait, or interrupt it with esc.";

impl ActionRunner<'_> {
    /// `may_ask` is false once the user has chosen to work in a busy folder.
    pub(super) fn submit(&mut self, may_ask: bool) {
        let (whole, agent) = (self.composer.unfolded(), AgentId::main());
        let draft = whole.trim();
        // A folded paste is never a command, since the user cannot see how it starts.
        let is_shell = self.composer.text().trim_start().starts_with('!');
        let command = match draft.strip_prefix('!').filter(|_| is_shell).map(str::trim) {
            _ if draft.is_empty() => return,
            _ if is_slash_command(self.composer) => {
                return self.run_slash_command(draft).unwrap_or_else(|why| self.toast.show(why));
            }
            _ if self.outbox.outage().is_some() => {
                return self.toast.show("There is no connection, so your draft is kept.");
            }
            _ if draft.len() > MAX_PROMPT_BYTES => {
                return self.views.transcript.push(Block::Error(Problem::long_prompt()));
            }
            Some("") => return self.toast.show("Type a command after the !"),
            Some(_) if self.session.is_busy() => return self.toast.show(BUSY),
            Some(command) => Command::Shell { agent, command: command.to_owned() },
            None if may_ask && self.session.should_offer_worktree() => {
                return self.focus.open(pickers::workplaces());
            }
            None => Command::from_message(agent, whole.trim_end().to_owned()),
        };
        self.composer.clear();
        self.views.transcript.follow();
        self.outbox.send(command);
    }

    pub(super) fn prove(&mut self, base: ProveBase) {
        if self.session.is_busy() {
            return self.toast.show(BUSY);
        }
        self.views.is_prove_asked = true;
        self.outbox.send(Command::Prove { base, max_time: None });
        self.toast.show("Trying the changed functions…");
    }

    /// An error says what is wrong with the command, and leaves the draft to be corrected.
    fn run_slash_command(&mut self, draft: &str) -> Result<(), String> {
        let (name, argument) = split_first_word(draft);
        let action =
            actions::for_command(name).ok_or_else(|| unknown_command(name, self.composer))?;
        let text = argument.to_owned();
        match action {
            _ if argument.is_empty() => {
                self.composer.set(String::new());
                self.perform(action);
                return Ok(());
            }
            Action::Try => {
                self.send_timeline(parse_try(argument, self.session)?);
                self.views.transcript.follow();
            }
            Action::Minimize | Action::Maximize => {
                let measure = Measure { command: text, maximize: action == Action::Maximize };
                self.send_timeline(TimelineCommand::SetMeasure(
                    (argument != "off").then_some(measure),
                ))
            }
            Action::ShowChanges => {
                self.views.changes.show(Scope::named(argument));
                self.perform(action)
            }
            Action::ChooseTheme => self.choose(PickerAction::SetTheme(text)),
            Action::Resume | Action::ShowSessions => self.choose(PickerAction::Resume(text)),
            Action::NewWorktree => self.sessions().new_session(true, Some(text)),
            _ => {
                let parsed = slash::parse(name, argument, self.session);
                self.send_typed(parsed.ok_or_else(|| slash::takes_nothing(name))??)?
            }
        }
        self.composer.set(String::new());
        Ok(())
    }

    /// Sends a typed command, and shows what goes with it.
    fn send_typed(&mut self, command: Command) -> Result<(), String> {
        match command {
            Command::Check { .. } if self.session.is_busy() => return Err(BUSY.into()),
            Command::Changes(ChangesCommand::Commit(_)) => {
                self.outbox.send(command);
                self.toast.show("Committing…");
            }
            Command::PullRequest(_)
            | Command::Export { .. }
            | Command::ForgetApprovals
            | Command::StopJob { .. } => self.ask_for_note(command),
            Command::Prove { base, .. } => self.prove(base),
            Command::SetMode(mode) => self.set_mode(mode),
            Command::Manage(SessionCommand::Worktree(command)) => {
                self.sessions().on_worktree(command)
            }
            _ => self.outbox.send(command),
        }
        Ok(())
    }
}

/// A command that the engine runs is sent as a message.
fn is_slash_command(composer: &Composer) -> bool {
    let is_ours = |word: &str| composer.engine_commands().all(|(name, _)| name != word);
    slash::split(composer.text()).is_some_and(|(word, _)| is_ours(word))
}

fn unknown_command(name: &str, composer: &Composer) -> String {
    let from_engine = composer.engine_commands().map(|(name, _)| name);
    let names: Vec<_> = actions::commands().map(|(name, _)| name).chain(from_engine).collect();
    let is_close = |guess: &&str| strsim::damerau_levenshtein(guess, name) <= 2;
    let hint = match text::nearest(name, names.iter().map(String::as_str)).filter(is_close) {
        Some(guess) => format!("Did you mean {guess}?"),
        None => "To send it, start with a space.".to_owned(),
    };
    format!("There is no command {name}. {hint}")
}

fn parse_try(argument: &str, session: &Session) -> Result<TimelineCommand, String> {
    if session.is_busy() {
        return Err(BUSY.into());
    }
    let (from, argument) = match argument.strip_prefix("from ").map(split_first_word) {
        Some((name, rest)) if name.starts_with("attempt-") => {
            (Some(session.attempt(name).ok_or(format!("There is no {name}."))?), rest)
        }
        _ => (None, argument),
    };
    let (first, rest) = split_first_word(argument);
    let count = first.parse::<usize>().ok();
    let mut parts = if count.is_some() { rest } else { argument }.split(" | ");
    let brief = parts.next().unwrap_or_default().trim().to_owned();
    let ways: Vec<Approach> = parts.filter_map(|way| way.parse().ok()).collect();
    let count = count.unwrap_or(if ways.is_empty() { DEFAULT_ATTEMPTS } else { ways.len() });
    if brief.is_empty() {
        return Err(TRY_USAGE.into());
    } else if !(1..=MAX_ATTEMPTS).contains(&count) {
        return Err(format!("Ask for 1 to {MAX_ATTEMPTS} attempts."));
    }
    let best_of_n =
        BestOfN { approaches: Approach::spread(ways, Some(count)), from, in_rounds: false };
    Ok(TimelineCommand::Explore { brief, best_of_n })
}
