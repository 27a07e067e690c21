//! Tells a session as plain text, for `run`, `log` and the demo without a terminal.

use std::collections::HashMap;

use crate::plan::sheet::Sheet;
use crate::protocol::{
    AgentId, CallResult, Chooser, CommandRun, Entry, Outcome, Record, ToolCall, Topic, TurnEnd,
    preview,
};
use crate::{diff, text};

const SUBJECT_COLUMNS: usize = 120;
const OUTPUT_LINES: usize = 6;
const DIFF_LINES: usize = 20;

#[derive(Default)]
pub struct Narrator {
    open_calls: HashMap<(AgentId, String), ToolCall>,
}

impl Narrator {
    /// Whole lines, or nothing. The text is not yet safe for a terminal.
    pub fn tell(&mut self, Entry { agent, record, .. }: &Entry) -> String {
        match record {
            _ if agent.is_main() => self.words(agent, record),
            // The plan has the brief, and the task's own line has the verdict.
            Record::Prompt { .. } | Record::TurnEnd(_) => String::new(),
            _ => self
                .words(agent, record)
                .lines()
                .map(|line| format!("[{agent}] {line}\n"))
                .collect(),
        }
    }

    fn words(&mut self, agent: &AgentId, record: &Record) -> String {
        match record {
            Record::Prompt { text, .. } => format!("\n› {text}\n\n"),
            Record::Reply(reply) => {
                self.open_calls.extend(
                    reply.calls.iter().map(|call| ((agent.clone(), call.id.clone()), call.clone())),
                );
                let words = reply.text.trim().replace("\r\n", "\n");
                if words.is_empty() { words } else { words + "\n" }
            }
            Record::CallResult(result) => self.call(agent, result),
            Record::Plan { plan, warnings, own_checks, estimate } => {
                Sheet::of(plan, warnings, own_checks, estimate.as_deref()).to_text() + "\n"
            }
            Record::Decision { question, answer, by } => {
                let away = if *by == Chooser::Default { " (the recommended answer)" } else { "" };
                format!("? {question} → {answer}{away}\n")
            }
            Record::Shell(run) | Record::Committed(run) => command("you", run),
            Record::Check(run) => command("check", run),
            Record::Briefing { topic: Topic::FailedChecks, .. } => {
                "↻ The failure goes back to the agent.\n".into()
            }
            Record::Setup(run) => command("setup", run),
            Record::Task { state, report, .. } => {
                let details = report.iter().flat_map(|it| [it.reason.clone(), it.cost_and_time()]);
                let details: String = details
                    .filter(|part| !part.is_empty())
                    .map(|part| format!(" · {part}"))
                    .collect();
                format!("{} {state}{details}\n", state.glyph())
            }
            Record::Briefing { topic: Topic::Reports | Topic::Opinion, text } => {
                format!("{text}\n")
            }
            Record::SideAnswer { question, answer } => format!("\n› /btw {question}\n\n{answer}\n"),
            Record::Credential { .. }
            | Record::Briefing { topic: Topic::Refusal { .. }, .. }
            | Record::Afresh
            | Record::Rewind(_)
            | Record::Measure { .. }
            | Record::Trial(_)
            | Record::Serving { .. }
            | Record::Unsealed { .. }
            | Record::ImagesDropped { .. }
            | Record::Model { .. }
            | Record::Dial { .. }
            | Record::Route(_)
            | Record::Incident(_)
            | Record::Away { .. }
            | Record::Pin { .. }
            | Record::Verdict(_)
            | Record::Cleared { .. }
            | Record::Compacted { .. } => {
                record.aside().map(|aside| format!("· {aside}\n")).unwrap_or_default()
            }
            Record::Notice { text } => format!("! {text}\n"),
            Record::Error(problem) => format!("✗ {problem}\n"),
            Record::TurnEnd(end) => verdict(end),
            Record::System { .. }
            | Record::Queued { .. }
            | Record::Crew { .. }
            | Record::Worktree(_)
            | Record::FilesAllowed { .. }
            | Record::ByProducts { .. }
            | Record::Checkpoint { .. }
            | Record::Wrote(_)
            | Record::MergeTarget(_)
            | Record::Pruned { .. }
            | Record::Note { .. }
            | Record::Notes { .. }
            | Record::Offered { .. }
            | Record::Landed { .. }
            | Record::Summary(_)
            | Record::Waited { .. }
            | Record::Attended { .. }
            | Record::Evaluation { .. }
            | Record::Briefing { .. }
            | Record::CallStarted { .. }
            | Record::PlanAnswered { .. }
            | Record::Mode { .. }
            | Record::CheckOffered { .. }
            | Record::RequiredChecks { .. }
            | Record::VerdictUndone { .. }
            | Record::Snapshot { .. } => String::new(),
        }
    }

    fn call(&mut self, agent: &AgentId, result: &CallResult) -> String {
        let call =
            self.open_calls.remove(&(agent.clone(), result.call.clone())).unwrap_or_default();
        let subject = preview::subject(&call.name, &call.arguments);
        let diffs =
            result.diffs.iter().map(|diff| diff::unified(&diff.clone().shortened(DIFF_LINES)));
        step(&call.name, &subject, result.outcome, &result.summary, &result.output)
            + &quoted(diffs.collect::<String>().lines())
    }
}

fn command(name: &str, run: &CommandRun) -> String {
    step(name, &run.command, run.outcome(), &run.summary, &run.output)
}

/// A line for the step, and the end of its output if it went wrong.
fn step(name: &str, subject: &str, outcome: Outcome, summary: &str, output: &str) -> String {
    let line = format!(
        "{} {name}  {}  ({summary})\n",
        outcome.glyph(),
        text::fit(subject, SUBJECT_COLUMNS)
    );
    let shown = if outcome == Outcome::Done { 0 } else { OUTPUT_LINES };
    line + &quoted(output.lines().skip(output.lines().count().saturating_sub(shown)))
}

fn quoted<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("  │ {}\n", text::clip(line, 400))).collect()
}

fn verdict(end: &TurnEnd) -> String {
    let unsent = end.unsent.iter().map(|text| format!("Not delivered: {text}"));
    let warnings: String =
        end.warnings().into_iter().chain(unsent).map(|w| format!("! {w}\n")).collect();
    format!("{warnings}{} {}{}\n", end.status.glyph(), end.status, end.details())
}
