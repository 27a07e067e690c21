//! The `/commands` that need only the engine, and so work in every front end that takes them.

use clap::ValueEnum;

use super::session::Session;
use crate::plan::Dial;
use crate::protocol::{
    AgentId, ChangesCommand, Command, Effort, MemoryCommand, Mode, ProveBase, PullRequestOptions,
    RewindTarget, SessionCommand, TimelineCommand, WorktreeCommand,
};

pub const DEFAULT_EFFORT: &str = "default";

/// Each command that [`parse`] knows, with what may follow it.
#[rustfmt::skip]
pub const USAGES: [&str; 24] = [
    "/accept", "/afk", "/check [COMMAND]", "/commit [MESSAGE]", "/compact", "/context", "/dial SETTING",
    "/discard [--force]", "/effort LEVEL", "/export [FILE]", "/jobs [stop NUMBER]", "/mcp",
    "/memory [add TEXT | remove NUMBER | move NUMBER]", "/merge [--force | --resolve | --undo]",
    "/mode auto|plan|ask", "/model NAME", "/permissions [forget]", "/pin TEXT",
    "/pr [--watch] [--draft] [--squash] [--base BRANCH]", "/prove [REVISION]", "/redo", "/rename NAME",
    "/trust", "/undo [--force]",
];

/// The name, with its slash, and the argument. `None` for a path such as /etc/hosts, and for text
/// that starts with a space.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = split_first_word(text);
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    word.strip_prefix('/').is_some_and(is_name).then(|| (word, rest.trim_end()))
}

pub fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// `None` if `name` is none of these commands. An error says what is wrong with the argument.
pub fn parse(name: &str, argument: &str, session: &Session) -> Option<Result<Command, String>> {
    let usage = USAGES.into_iter().find(|usage| split_first_word(usage).0 == name)?;
    let (agent, given) = (AgentId::main(), Some(argument.to_owned()).filter(|it| !it.is_empty()));
    let go = |target| Command::Timeline(TimelineCommand::Go(target));
    let worktree = |command| Command::Manage(SessionCommand::Worktree(command));
    let refuse = |why: &str| Some(Err(why.to_owned()));
    Some(Ok(match (name, argument) {
        ("/accept", "") => Command::AcceptTests,
        ("/afk", "") => Command::SetAway(!session.is_away()),
        ("/check", _) => Command::Check { command: given },
        ("/commit", _) => Command::Changes(ChangesCommand::Commit(given)),
        ("/compact", "") => Command::Compact { agent },
        ("/context", "") => Command::ShowContext { agent },
        ("/dial", _) if let Ok(dial) = Dial::from_str(argument, true) => Command::SetDial(dial),
        ("/dial", _) => {
            return refuse("The dial's settings are cost, speed, balanced and correct.");
        }
        ("/discard", "" | "--force") => {
            worktree(WorktreeCommand::Discard { force: given.is_some() })
        }
        ("/discard" | "/undo", _) if !["", "--force"].contains(&argument) => {
            return refuse(&format!("{name} takes only --force after it."));
        }
        ("/effort", _) if argument.eq_ignore_ascii_case(DEFAULT_EFFORT) => Command::SetEffort(None),
        ("/effort", _) if let Some(effort) = Effort::named(argument) => {
            Command::SetEffort(Some(effort))
        }
        ("/effort", _) => {
            return refuse(
                "The efforts are none, minimal, low, medium, high, xhigh, max and default.",
            );
        }
        ("/export", _) => Command::Export { path: given },
        ("/jobs", "") => Command::ListJobs,
        ("/jobs", _) if let Some(stop) = parse_stop(argument) => stop,
        ("/jobs", _) => return refuse("To stop a job, type /jobs stop and its number."),
        ("/mcp", "") => Command::ShowServers { waits: false },
        ("/memory", _) => return Some(MemoryCommand::parse(argument).map(Command::Memory)),
        ("/merge", "" | "--force") => worktree(WorktreeCommand::Merge { force: given.is_some() }),
        ("/merge", "--resolve") => worktree(WorktreeCommand::Resolve),
        ("/merge", "--undo") => worktree(WorktreeCommand::UndoMerge),
        ("/merge", _) => {
            return refuse(
                "/merge takes --force, --resolve or --undo. To merge another session, go to /sessions.",
            );
        }
        ("/mode", _) if let Ok(mode) = Mode::from_str(argument, true) => Command::SetMode(mode),
        ("/mode", _) => return refuse("The modes are auto, plan and ask."),
        ("/model", _) if let Some(name) = given.clone() => Command::SetModel { name },
        ("/permissions", "") => Command::ShowPermissions,
        ("/permissions", "forget") => Command::ForgetApprovals,
        ("/permissions", _) => return refuse("/permissions takes only `forget` after it."),
        ("/pin", _) if let Some(text) = given.clone() => Command::Pin { text },
        ("/pr", _) => return Some(PullRequestOptions::parse(argument).map(Command::PullRequest)),
        ("/prove", "") => Command::Prove { base: ProveBase::Session, max_time: None },
        ("/prove", _) => Command::Prove { base: ProveBase::Git(given), max_time: None },
        ("/redo", "") => go(RewindTarget::Redo),
        ("/rename", _) if let Some(name) = given => Command::Manage(SessionCommand::Rename(name)),
        ("/trust", "") => Command::ReviewTrust,
        ("/undo", "") => go(RewindTarget::Undo),
        ("/undo", _) => go(RewindTarget::ForcedUndo),
        (_, "") => return refuse(&format!("Write it as {usage}.")),
        _ => return refuse(&takes_nothing(name)),
    }))
}

pub fn takes_nothing(name: &str) -> String {
    format!("{name} takes nothing after it.")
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
