//! The front end without a screen: one prompt in, text or JSON events out.

mod confirm;
pub mod exit;
mod handoff;
mod json;
mod narrator;
mod output;
mod reporter;

use std::time::Duration;

use rustix::process::Signal;
use tokio::task::JoinSet;

pub use handoff::handoff;
pub use json::json_line;
pub use narrator::Narrator;

use self::output::{Output, Stream};
use self::reporter::Reporter;
use crate::protocol::{
    AgentId, Command, Event, InitialInput, Link, PendingQuestion, Problem, ProveReport, Question,
    SessionInfo,
};
use crate::signals::Signals;

/// After a signal, how long a slow reader gets to take the last lines.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// The final answer on stdout, progress on stderr.
    #[default]
    Answer,
    /// The whole transcript on stdout.
    Transcript,
    Json,
}

/// Runs one turn, a pull request, or one after the other. Returns the exit code. If `proves`, the
/// report has the untested functions.
pub async fn run(mut link: Link, opening: InitialInput, format: Format, proves: bool) -> u8 {
    let reporter = Reporter::new(format).proving(proves);
    let has_pull_request = opening.pull_request.is_some();
    let mut reporter = reporter.awaiting_pull_request(has_pull_request);
    let (asks, mut answers) =
        (opening.pull_request.as_ref().is_some_and(|it| !it.is_unseen), JoinSet::new());
    let output = Output::start();
    // Listening for SIGHUP would defeat `nohup`.
    let mut signals = Signals::listen(&[Signal::INT, Signal::TERM]);
    let mut stopping = false;
    link.open_with(opening);
    let code = loop {
        let next_event = async {
            // After a signal, the end of the turn has to be heard even if the reader has stalled.
            if !stopping {
                output.room().await;
            }
            link.events.recv().await
        };
        let code = tokio::select! {
            event = next_event => match event.unwrap_or_else(|| Event::Failed(Problem::engine_lost())) {
                Event::Asked(PendingQuestion { id, question: Question::PullRequest(draft), .. }) if asks => {
                    output.push(Stream::Err, confirm::shown(&draft));
                    answers.spawn_blocking(move || Command::Answer { id, answer: confirm::answer() });
                    None
                }
                event => reporter.on_event(event),
            },
            Some(Ok(answer)) = answers.join_next() => {
                link.send(answer);
                None
            }
            _ = output.closed.run_until_cancelled(signals.next()), if !stopping => {
                stopping = true;
                link.send(Command::Interrupt { agent: AgentId::main() });
                None
            }
        };
        // A signal ends the search for untested functions, and leaves the verdict as it is.
        let is_proving = stopping && !has_pull_request;
        let code = code.or_else(|| is_proving.then(|| reporter.release(ProveReport::default()))?);
        reporter.take_commands().into_iter().for_each(|command| link.send(command));
        reporter.take_output().into_iter().for_each(|(stream, text)| output.push(stream, text));
        if let Some(code) = code {
            break code;
        }
    };
    drop(link);
    let flush_timeout = async {
        if !stopping {
            signals.next().await;
        }
        tokio::time::sleep(FLUSH_TIMEOUT).await;
    };
    tokio::select! {
        () = output.finish() => code,
        () = flush_timeout => exit::INTERRUPTED,
    }
}

/// Prints the id of a detached session, and returns the exit code.
pub fn announce_detached(info: &SessionInfo, format: Format) -> u8 {
    let id = if format == Format::Json {
        json_line(&json::session(info))
    } else {
        format!("{}\n", info.id)
    };
    let warnings: String = info.warnings.iter().map(|text| format!("! {text}\n")).collect();
    let _ = output::write(
        Stream::Err,
        &format!(
            "{warnings}The session runs in the background. Attach with: reins attach {}\n",
            info.id
        ),
    );
    output::write(Stream::Out, &id).is_err().into()
}

/// Reports a failure that came before any session, and returns the exit code.
pub fn abort(problem: &Problem, format: Format) -> u8 {
    let mut reporter = Reporter::new(format);
    let code = reporter.abort(problem);
    for (stream, text) in reporter.take_output() {
        let _ = output::write(stream, &text);
    }
    code
}
