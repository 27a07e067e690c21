//! The calls that change no file of the project: `read`, `grep`, `glob`, `ask_user`, `note`, `remember`, `todo`, `fetch` and `manual`.

use std::sync::Arc;

use crate::engine::agent::context::library;
use crate::engine::blocking::blocking;
use crate::engine::folder::files::Look;
use crate::engine::halt::Halt;
use crate::engine::services::notes::{self, Author, MAX_NOTE_BYTES, MAX_TOTAL_BYTES};
use crate::engine::services::{AgentLog, Approver, Executor};
use crate::extensions::Memory;
use crate::manual::Manual;
use crate::protocol::{CallResult, DecidedBy, Problem, Record, TodoList};
use crate::sandbox::{Network, ProxySession};
use crate::text;
use crate::tools::{AskUser, Fetch, FileContext, Note};
use crate::workspace::{expand_home, real};

const NO_ANSWER: &str = "The user is away, and has not answered. Go on with your best guess and say \
                         what you assumed. If a wrong guess would do harm, stop with your question.";

/// The user's own skills, and the long output of MCP servers, are read here also for an agent on a node.
pub async fn look(exec: &Executor, look: Look) -> Result<CallResult, Problem> {
    let user_dir = exec.tracker().user_dir();
    let path = look.call.path().map(expand_home).filter(|path| path.is_absolute());
    if let Some(path) = path.filter(|_| exec.dir().node().is_some()).map(|path| real(&path)) {
        let mut folders =
            library::users_skills(&library::load(user_dir.workspace(), user_dir.home()).await);
        folders.push(user_dir.folder().output_folder().to_owned());
        if folders.iter().any(|folder| path.starts_with(folder)) {
            return exec.in_dir(user_dir.dir().clone()).perform(look).await;
        }
    }
    exec.perform(look).await
}

/// Asks each question of the call in turn, until the user rejects one.
pub async fn ask_user(approver: &Approver, mut call: AskUser) -> Result<CallResult, Halt> {
    let more = std::mem::take(&mut call.more);
    let (is_alone, mut output) = (more.is_empty(), String::new());
    for question in [call].into_iter().chain(more) {
        if !is_alone {
            output += &format!("{}\n", question.question);
        }
        output += &match approver.choose(question).await? {
            Ok((answer, DecidedBy::User)) => format!("The user answered: {answer}\n"),
            Ok((answer, DecidedBy::Default)) if answer.is_empty() => format!("{NO_ANSWER}\n"),
            Ok((answer, DecidedBy::Default)) => {
                format!("The user is away. Go on with your recommendation: {answer}\n")
            }
            Err(result) => return Ok(CallResult { output: output + &result.output, ..result }),
        };
    }
    Ok(CallResult::done("answered", output.trim_end()))
}

pub fn note(log: &AgentLog, Note { text, replace }: Note) -> Result<CallResult, Problem> {
    let text = text.trim().to_owned();
    let added = match replace {
        _ if text.is_empty() => Err("The note is empty.".to_owned()),
        Some(true) if text.len() > MAX_TOTAL_BYTES / 2 => {
            Err(format!("That is over {} bytes.", MAX_TOTAL_BYTES / 2))
        }
        Some(true) => Ok(log.record(Record::Notes { notes: vec![text] })?),
        _ if text.len() > MAX_NOTE_BYTES => {
            Err(format!("A note is at most {MAX_NOTE_BYTES} bytes. Shorten it."))
        }
        _ => notes::add(log, text, Author::Agent)?
            .map_err(|why| why + " Write one that sums up all that still matters, with replace."),
    };
    Ok(added.map_or_else(CallResult::failed, |()| CallResult::done("noted", "Noted.")))
}

pub async fn remember(exec: &Executor, line: String) -> Result<CallResult, Problem> {
    let (user_dir, log) = (exec.tracker().user_dir().clone(), exec.log().session());
    let masks = log.masks().clone();
    let add = move || Memory::of(user_dir.workspace(), user_dir.home(), &masks).add(&line);
    Ok(match blocking(add).await {
        Ok(Some(line)) => {
            // The user reads the main agent's transcript, whichever agent has written.
            log.main().notify(format!("Remembered for later sessions: {line}"))?;
            CallResult::done("remembered", "Remembered.")
        }
        Ok(None) => CallResult::done("known", "That is remembered already."),
        Err(Problem { message, hint, .. }) => {
            CallResult::failed(format!("Not remembered: {message}. {hint}"))
        }
    })
}

pub fn todo(log: &AgentLog, list: TodoList) -> Result<CallResult, Problem> {
    let result = match list.items.is_empty() {
        true => CallResult::done("cleared", "The list is empty."),
        false => CallResult::done(list.progress(), list.to_text()),
    };
    log.record(Record::Todo(list)).map(|()| result)
}

pub async fn fetch(
    approver: &Approver,
    network: Arc<Network>,
    fetch: Fetch,
    files: FileContext,
) -> Result<CallResult, Halt> {
    let pass = ProxySession::new(network, approver.for_command(&format!("fetch {}", fetch.url)));
    let download = fetch.download(&pass, &approver.setup().rules.imported);
    let download = match approver.interrupt().race(download).await? {
        Ok(download) => download,
        Err(failure) => return Ok(*failure),
    };
    let presented = blocking(move || fetch.present(&download, &files));
    Ok(approver.interrupt().race(presented).await?.unwrap_or_else(CallResult::failed))
}

pub fn manual(manual: Manual, topic: Option<&str>) -> CallResult {
    let text = topic.and_then(|topic| manual.look_up(topic));
    let text = text.unwrap_or_else(|| format!("The topics are:\n{}", manual.contents()));
    CallResult::done(text::count(text.lines().count(), "line"), text)
}
