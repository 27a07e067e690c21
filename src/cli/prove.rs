//! `reins prove`: which changed functions a check holds.

use std::io::{self, IsTerminal, Write};

use super::launch::Launch;
use crate::config::Environment;
use crate::engine::Engine;
use crate::headless::{exit, json_line};
use crate::protocol::{Command, Event, Link, Problem, ProveBase, ProveReport, ProveStop};
use crate::signals::{Signals, TERMINATING};
use crate::text;

pub async fn run(
    launch: &Launch,
    base: Option<String>,
    json: bool,
    environment: &Environment,
) -> Result<u8, Problem> {
    let mut setup = launch.without_model(environment)?;
    setup.registry.config.mcp.clear();
    setup.warnings.iter().for_each(|warning| super::sandbox::print_note(warning));
    let (max_time, mut signals) = (setup.max_time, Signals::listen(&TERMINATING));
    let engine = Engine::open(setup)?;
    let link = engine.connect();
    link.send(Command::Prove { base: ProveBase::Git(base), max_time });
    let wait = async {
        tokio::select! {
            report = follow(link) => report.map(Some),
            _ = signals.next() => Ok(None),
        }
    };
    let ending = tokio::join!(wait, engine.run()).0;
    show_progress("");
    let Some(report) = ending? else { return Ok(exit::INTERRUPTED) };

    let rows = match json {
        true => report.functions.iter().map(|it| json_line(&serde_json::json!(it))).collect(),
        false => format!("{report}\n"),
    };
    let code = super::print(&rows);
    match &report.stop {
        Some(ProveStop::CheckFails { command, output }) => {
            let _ = writeln!(io::stderr(), "{}", text::printable(output));
            super::sandbox::print_note(&format!(
                "`{command}` has to pass first. If it passes in your folder, see `reins manual worktrees`."
            ));
        }
        Some(ProveStop::OutOfTime) => {
            super::sandbox::print_note("the time ran out; --max-time gives more")
        }
        None => {}
    }
    Ok(code.max(report.stop.as_ref().map_or(exit::FINISHED, exit::of_prove)))
}

/// Shows the progress, and returns the last report.
async fn follow(mut link: Link) -> Result<ProveReport, Problem> {
    loop {
        match link.events.recv().await.ok_or_else(Problem::engine_lost)? {
            Event::Failed(problem) => return Err(problem),
            Event::Proved(report) if report.pending() == 0 => return Ok(report),
            Event::Proved(report) if report.runs > 0 => {
                let (total, runs) = (report.functions.len(), report.runs);
                let all = text::count(total, "changed function");
                show_progress(&format!("run {runs}: {} of {all} done", total - report.pending()));
            }
            _ => {}
        }
    }
}

/// In a terminal, each line replaces the one before.
fn show_progress(line: &str) {
    let _ = match io::stderr() {
        mut stream if stream.is_terminal() => write!(stream, "\r\x1b[K{line}"),
        mut stream if !line.is_empty() => writeln!(stream, "{line}"),
        _ => Ok(()),
    };
}
