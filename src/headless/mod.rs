//! The front end without a screen: one prompt in, text or JSON events out.

pub mod exit;
mod handoff;
mod json;
mod narrator;
mod output;
mod report;

use std::time::Duration;

use rustix::process::Signal;

pub use handoff::handoff;
pub use json::json_line;
pub use narrator::Narrator;

use self::output::{Output, Stream};
use self::report::Report;
use crate::protocol::{AgentId, Command, Event, Link, Opening, Problem, SessionInfo};
use crate::signals::Signals;

/// After a signal, how long a slow reader gets to take the last lines.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// The final answer on stdout, progress on stderr.
    #[default]
    Answer,
    /// The whole story on stdout.
    Story,
    Json,
}

/// Runs one turn, and returns the exit code.
pub async fn run(mut link: Link, opening: Opening, format: Format) -> u8 {
    let mut report = Report::new(format);
    let output = Output::start();
    // Not HUP: listening for it would undo `nohup`.
    let mut signals = Signals::listen(&[Signal::INT, Signal::TERM]);
    let mut stopping = false;
    link.open_with(opening);
    let code = loop {
        let event = tokio::select! {
            event = link.events.recv() => event.unwrap_or_else(|| Event::Failed(Problem::engine_lost())),
            _ = output.closed.run_until_cancelled(signals.next()), if !stopping => {
                stopping = true;
                link.send(Command::Interrupt { agent: AgentId::main() });
                continue;
            }
        };
        let code = report.event(event);
        report.pending.drain(..).for_each(|(stream, text)| output.push(stream, text));
        if let Some(code) = code {
            break code;
        }
    };
    drop(link);
    let impatience = async {
        if !stopping {
            signals.next().await;
        }
        tokio::time::sleep(LAST_WORDS).await;
    };
    tokio::select! {
        () = output.finish() => code,
        () = impatience => exit::INTERRUPTED,
    }
}

/// Prints the id of a session that goes on by itself, and returns the exit code.
pub fn announce_detached(info: &SessionInfo, format: Format) -> u8 {
    let id = if format == Format::Json {
        json_line(&json::session(info))
    } else {
        format!("{}\n", info.id)
    };
    let warnings: String = info.warnings.iter().map(|text| format!("! {text}\n")).collect();
    let _ = output::write(
        Stream::Err,
        &format!("{warnings}It goes on by itself. Join it with: reins attach {}\n", info.id),
    );
    output::write(Stream::Out, &id).is_err().into()
}

/// Reports a failure that came before any session, and returns the exit code.
pub fn abort(problem: &Problem, format: Format) -> u8 {
    let mut report = Report::new(format);
    let code = report.abort(problem);
    for (stream, text) in report.pending {
        let _ = output::write(stream, &text);
    }
    code
}
