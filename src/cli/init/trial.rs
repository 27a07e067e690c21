//! Tries the project's usual checks, to offer the one that works and say what came of it.

use std::time::Duration;

use crate::cli::command_runner::{CommandRunner, Ran};
use crate::cli::print;
use crate::sandbox::Exit;
use crate::test_report::{Counts, TestReport};
use crate::text;
use crate::tools::CommandEnd;

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_LINES: usize = 6;

/// Ordered from the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The program or the test runner is not installed.
    Missing,
    /// The check failed, and is not known to have reached its tests.
    Failed,
    /// The check ran no test, so it would verify nothing.
    Empty,
    TestsFailed,
    TimedOut,
    Passed,
}

/// Tries `commands` in turn until one works. Returns the first of those that got furthest.
pub async fn best_of(runner: &CommandRunner, commands: &[String]) -> Option<(String, Outcome)> {
    let mut best: Option<(String, Outcome)> = None;
    for command in commands {
        let outcome = try_one(runner, command).await;
        if best.as_ref().is_none_or(|(_, known)| outcome > *known) {
            best = Some((command.clone(), outcome));
        }
        if outcome > Outcome::Empty {
            break;
        }
    }
    best
}

async fn try_one(runner: &CommandRunner, command: &str) -> Outcome {
    print(&format!("Trying `{command}`…\n"));
    let ran = match runner.run(command, runner.place_of_check(command), Some(TIMEOUT)).await {
        Ok(ran) => ran,
        Err(error) => {
            print(&format!("✗ It cannot run: {error}\n"));
            return Outcome::Missing;
        }
    };
    let counts = TestReport::parse(&ran.output).counts;
    let totals = counts
        .filter(|it| it.ran() > 0)
        .map(|it| format!("{} of {} passed · ", it.passed, text::count(it.ran() as usize, "test")));
    let (outcome, summary) = (outcome(&ran, counts), totals.unwrap_or_default() + &ran.summary);
    print(&match outcome {
        Outcome::Passed => format!("✓ It passes ({summary})\n"),
        Outcome::TimedOut => format!("○ It was stopped before it had a result ({summary})\n"),
        Outcome::Empty => {
            format!("○ It finds no test, so it verifies nothing until there is one ({summary})\n")
        }
        Outcome::Failed | Outcome::TestsFailed => {
            format!("✗ It fails before any work ({summary})\n{}", last_lines(&ran))
        }
        Outcome::Missing => format!("✗ It cannot run ({summary})\n{}", last_lines(&ran)),
    });
    outcome
}

fn outcome(ran: &Ran, counts: Option<Counts>) -> Outcome {
    match (ran.ending, counts) {
        (CommandEnd::TimedOut, _) => Outcome::TimedOut,
        (_, Some(counts)) if ran.ok && counts.ran() == 0 => Outcome::Empty,
        _ if ran.ok => Outcome::Passed,
        // A shell exits with 126 or 127 if it cannot execute or find the program.
        (CommandEnd::Exited(Exit::Code(126 | 127)), _) => Outcome::Missing,
        _ if ran.output.contains(": No module named pytest") => Outcome::Missing,
        // A runner counts a test file that it cannot import as a failed test.
        (_, Some(counts)) if counts.passed > 0 => Outcome::TestsFailed,
        _ => Outcome::Failed,
    }
}

fn last_lines(ran: &Ran) -> String {
    let lines: Vec<_> = ran.output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..];
    last.iter().map(|line| format!("  │ {}\n", text::fit(line, 200))).collect()
}
