//! Tells a session as plain text, for `run`, `log` and the demo without a terminal.

use std::collections::HashMap;

use crate::plan::sheet::Sheet;
use crate::protocol::{
    CallResult, Chooser, CommandRun, Outcome, Record, ToolCall, Topic, TurnEnd, preview,
};
use crate::{diff, text};

const SUBJECT_COLUMNS: usize = 120;
const OUTPUT_LINES: usize = 6;
const DIFF_LINES: usize = 20;

#[derive(Default)]
pub struct Narrator {
    open_calls: HashMap<String, ToolCall>,
}

impl Narrator {
    /// Whole lines, or nothing. The text is not yet safe for a terminal.
    pub fn tell(&mut self, record: &Record) -> String {
        match record {
            Record::Prompt { text, .. } => format!("\n› {text}\n\n"),
            Record::Reply(reply) => {
                self.open_calls
                    .extend(reply.calls.iter().map(|call| (call.id.clone(), call.clone())));
                let words = reply.text.trim().replace("\r\n", "\n");
                if words.is_empty() { words } else { words + "\n" }
            }
            Record::CallResult(result) => self.call(result),
            Record::Plan { plan, warnings, own_checks } => {
                let (plan, warnings, own_checks) =
                    (plan.clone(), warnings.clone(), own_checks.clone());
                Sheet { plan, warnings, own_checks, ..Sheet::default() }.to_text() + "\n"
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
            Record::Credential { .. }
            | Record::Serving { .. }
            | Record::Unsealed { .. }
            | Record::ImagesDropped { .. }
            | Record::Model { .. }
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
            | Record::Summary(_)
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

    fn call(&mut self, result: &CallResult) -> String {
        let call = self.open_calls.remove(&result.call).unwrap_or_default();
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
