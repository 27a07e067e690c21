//! What Enter makes of the draft: a message, a `!command` or a `/command`.

use clap::ValueEnum;

use super::perform::ActionRunner;
use super::pickers;
use crate::plan::Dial;
use crate::protocol::{
    AgentId, Approach, BestOfN, ChangesCommand, Command, Effort, MAX_ATTEMPTS, MAX_PROMPT_BYTES,
    Measure, MemoryCommand, Mode, Problem, ProveBase, PullRequestOptions, RewindTarget, Scope,
    SessionCommand, TimelineCommand, WorktreeCommand,
};
use crate::text;
use crate::tui::actions::{self, Action};
use crate::tui::input::composer::Composer;
use crate::tui::overlay::PickerAction;
use crate::tui::session::Session;
use crate::tui::transcript::Block;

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
            Action::Check if self.session.is_busy() => return Err(BUSY.into()),
            Action::Check => self.outbox.send(Command::Check { command: Some(text) }),
            Action::Memory => self.outbox.send(Command::Memory(MemoryCommand::parse(argument)?)),
            Action::Pin => self.outbox.send(Command::Pin { text }),
            Action::Undo if argument == "--force" => {
                self.send_timeline(TimelineCommand::Go(RewindTarget::ForcedUndo))
            }
            Action::Undo => return Err("/undo takes only --force after it.".into()),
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
            Action::Commit => {
                self.outbox.send(Command::Changes(ChangesCommand::Commit(Some(text))));
                self.toast.show("Committing…");
            }
            Action::PullRequest => {
                self.ask_for_note(Command::PullRequest(PullRequestOptions::parse(argument)?))
            }
            Action::ShowChanges => {
                self.views.changes.show(Scope::named(argument));
                self.perform(action)
            }
            Action::Export => self.ask_for_note(Command::Export { path: Some(text) }),
            Action::ShowPermissions if argument == "forget" => {
                self.ask_for_note(Command::ForgetApprovals)
            }
            Action::ShowPermissions => {
                return Err("/permissions takes only `forget` after it.".into());
            }
            Action::ShowJobs => self.ask_for_note(
                parse_stop(argument).ok_or("To stop a job, type /jobs stop and its number.")?,
            ),
            Action::Prove => self.prove(ProveBase::Git(Some(text))),
            Action::ChooseModel => self.choose(PickerAction::SetModel(text)),
            Action::ChooseTheme => self.choose(PickerAction::SetTheme(text)),
            Action::Resume | Action::ShowSessions => self.choose(PickerAction::Resume(text)),
            Action::NewWorktree => self.sessions().new_session(true, Some(text)),
            Action::Rename => self.outbox.send(Command::Manage(SessionCommand::Rename(text))),
            Action::Merge => self.sessions().on_worktree(match argument {
                "--force" => WorktreeCommand::Merge { force: true },
                "--resolve" => WorktreeCommand::Resolve,
                "--undo" => WorktreeCommand::UndoMerge,
                _ => return Err(
                    "/merge takes --force, --resolve or --undo. /sessions merges another session."
                        .into(),
                ),
            }),
            Action::Discard if argument == "--force" => {
                self.sessions().on_worktree(WorktreeCommand::Discard { force: true })
            }
            Action::Discard => return Err("/discard takes only --force after it.".into()),
            Action::ChooseEffort => match Effort::named(argument) {
                None if !argument.eq_ignore_ascii_case(pickers::DEFAULT_EFFORT) => {
                    let levels = "none, minimal, low, medium, high, xhigh, max and default";
                    return Err(format!("The efforts are {levels}."));
                }
                effort => self.choose(PickerAction::SetEffort(effort)),
            },
            Action::TurnDial => match Dial::from_str(argument, true) {
                Ok(dial) => self.choose(PickerAction::SetDial(dial)),
                Err(_) => {
                    return Err("The dial's settings are cost, speed, balanced and correct.".into());
                }
            },
            Action::NextMode => match Mode::from_str(argument, true) {
                Ok(mode) => self.set_mode(mode),
                Err(_) => return Err("The modes are auto, plan and ask.".into()),
            },
            _ => return Err(format!("{name} takes nothing after it.")),
        }
        self.composer.set(String::new());
        Ok(())
    }
}

/// A path such as /etc/hosts, a draft that starts with a space, and a command that the engine runs
/// are all sent as messages.
fn is_slash_command(composer: &Composer) -> bool {
    let (word, _) = split_first_word(composer.text());
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    word.strip_prefix('/').is_some_and(is_name)
        && composer.engine_commands().all(|(name, _)| name != word)
}

/// Reads `stop N`, or `stop AGENT N` for a sub-agent's job.
fn parse_stop(argument: &str) -> Option<Command> {
    let words = argument.strip_prefix("stop")?.trim();
    let (agent, id) = match words.rsplit_once(' ') {
        Some(("main", id)) => (AgentId::main(), id),
        Some((name, id)) => (AgentId::new(name.trim(), |_| false), id),
        None => (AgentId::main(), words),
    };
    Some(Command::StopJob { agent, id: id.parse().ok()? })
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

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
