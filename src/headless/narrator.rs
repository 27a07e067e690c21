//! Renders a transcript as plain text, for `run`, `log` and the demo without a terminal.

use crate::protocol::{AgentId, DecidedBy, Entry, ProveReport, Record};
use crate::transcript::{Call, Edit, Fold, Item, Note, Report, Update};
use crate::{diff, text};

const SUBJECT_COLUMNS: usize = 120;
const MAX_OUTPUT_LINES: usize = 6;
const MAX_DIFF_LINES: usize = 20;

#[derive(Default)]
pub struct Narrator {
    fold: Fold,
}

impl Narrator {
    /// Returns whole lines, or nothing. The text is not yet safe for a terminal.
    pub fn tell(&mut self, entry: &Entry) -> String {
        self.fold.entry(entry.clone()).into_iter().map(update_text).collect()
    }

    /// Like [`Self::tell`], for the end of a turn whose functions have been tried since. Text cannot
    /// be revised, so the report has them from the start.
    pub fn tell_with(&mut self, entry: &Entry, proved: ProveReport) -> String {
        let mut updates = self.fold.entry(entry.clone());
        self.fold.proved(proved);
        for update in &mut updates {
            if let (Edit::Add(Item::Report(told)), Some(report)) = (&mut update.edit, self.report())
            {
                **told = report.clone();
            }
        }
        updates.into_iter().map(update_text).collect()
    }

    /// Passes over an entry from before this run, whose tasks the report may still list.
    pub fn skip(&mut self, entry: &Entry) {
        match &entry.record {
            Record::TurnEnd(_) => drop(self.tell(entry)),
            _ => self.fold.count(entry),
        }
    }

    pub fn report(&self) -> Option<&Report> {
        self.fold.report().map(|(_, report)| report)
    }
}

fn update_text(Update { agent, edit, .. }: Update) -> String {
    match edit {
        Edit::Add(item) | Edit::Settle { item, .. } => item_text(&agent, item),
        Edit::Progress(call) => item_text(&agent, Item::Call(call)),
        Edit::Revise(_) => String::new(),
        Edit::Draft(_) | Edit::Extend(_) | Edit::Remove | Edit::Discard => String::new(),
    }
}

fn item_text(agent: &AgentId, item: Item) -> String {
    let text = match item {
        Item::Prompt(text) if agent.is_main() => format!("\n› {text}\n\n"),
        Item::Prompt(text) => format!("› {text}\n"),
        Item::Answer(text) => text.trim().replace("\r\n", "\n") + "\n",
        Item::Call(call) => call_text(&call),
        Item::Plan(sheet) => sheet.to_text() + "\n",
        Item::Task { agent, state, report, placement } => {
            let place = placement.map(|it| format!(" {}", it.words())).unwrap_or_default();
            let details = report.iter().flat_map(|it| [it.reason.clone(), it.cost_and_time()]);
            let details: String =
                details.filter(|part| !part.is_empty()).map(|part| format!(" · {part}")).collect();
            return labelled(&agent, format!("{} {state}{place}{details}\n", state.glyph()));
        }
        Item::TaskReports(text) => text + "\n",
        Item::Note(Note::Decision { question, answer, by }) => {
            let default = if by == DecidedBy::Default { " (the recommended answer)" } else { "" };
            format!("? {question} → {answer}{default}\n")
        }
        Item::Note(Note::ChecksFailed) => {
            "↻ A check failed. The agent is asked to fix it.\n".into()
        }
        Item::Note(Note::SideQuestion(question)) => format!("\n› /btw {question}\n\n"),
        Item::Note(note) => format!("· {note}\n"),
        Item::Warning(text) | Item::Undelivered(text) => format!("! {text}\n"),
        Item::Error(problem) => format!("✗ {problem}\n"),
        Item::Report(report) if agent.is_main() => report.to_text() + "\n",
        // The plan has a sub-agent's brief, and its `Task` item has its verdict.
        Item::Brief(_) | Item::Report(_) => String::new(),
        // Text can neither be folded away nor taken back, and it takes no `/command`.
        Item::Reasoning(_) | Item::Queued(_) | Item::PartialUndo => String::new(),
    };
    labelled(agent, text)
}

fn labelled(agent: &AgentId, text: String) -> String {
    if agent.is_main() {
        text
    } else {
        text.lines().map(|it| format!("[{agent}] {it}\n")).collect()
    }
}

/// A finished call's line, then the end of its output if it went wrong, then its diffs. A to-do
/// list is shown whole.
fn call_text(call: &Call) -> String {
    let Some((result, glyph)) = call.result.as_ref().zip(call.glyph()) else {
        return String::new();
    };
    let (name, subject) = (&call.request.name, text::fit(&call.subject(), SUBJECT_COLUMNS));
    let shown = match result.ok() {
        true if name == "todo" => usize::MAX,
        true => 0,
        false => MAX_OUTPUT_LINES,
    };
    let output = result.output.lines().skip(result.output.lines().count().saturating_sub(shown));
    let diffs: String = result
        .diffs
        .iter()
        .map(|it| diff::unified(&it.clone().shortened(MAX_DIFF_LINES)))
        .collect();
    let body: String = output
        .chain(diffs.lines())
        .map(|line| format!("  │ {}\n", text::clip(line, 400)))
        .collect();
    format!("{glyph} {name}  {subject}  ({})\n{body}", result.summary)
}
