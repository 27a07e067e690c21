//! Renders each agent's transcript as elements.

use std::collections::HashSet;

use super::{changes, markdown, report};
use crate::protocol::{AgentId, CallOutcome, Problem, preview};
use crate::text;
use crate::transcript::{Call, Edit, Item, ItemId, Update};
use crate::web::node::{Element, Patch, Patches, el, span};

const MAX_OUTPUT_BYTES: usize = 8_000;
const MAX_PROMPT_BYTES: usize = 20_000;
const MAX_BRIEF_BYTES: usize = 300;
const MAX_LIVE_OUTPUT_BYTES: usize = 600;
const MAX_DIFF_LINES: usize = 300;

#[derive(Default)]
pub struct TranscriptPane {
    /// The running calls whose latest output is on the page.
    with_live_output: HashSet<ItemId>,
    failures: usize,
}

pub fn slot(agent: &AgentId) -> String {
    if agent.is_main() { "session".into() } else { format!("log {agent}") }
}

impl TranscriptPane {
    pub fn apply(&mut self, Update { agent, id, edit }: Update, patches: &mut Patches) {
        let (slot, key) = (slot(&agent), id.to_string());
        let output_key = || format!("output {id}");
        let is_over = matches!(
            edit,
            Edit::Remove | Edit::Discard | Edit::Progress(Call { result: Some(_), .. })
        );
        if is_over && self.with_live_output.remove(&id) {
            patches.drop(&slot, &output_key());
        }
        let element = match edit {
            Edit::Add(item) => render(item),
            Edit::Draft(Item::Answer(text)) => Some(el("p", "words").with(text)),
            Edit::Draft(Item::Call(call)) if call.started => Some(call_element(&call)),
            Edit::Extend(Item::Answer(more)) => {
                return patches.push(Patch::Append { slot, key, node: more.into() });
            }
            // Reasoning and a call's arguments are shown once they are whole.
            Edit::Draft(_) | Edit::Extend(_) => None,
            Edit::Settle { draft, item } => {
                patches.drop(&slot, &draft.to_string());
                render(item)
            }
            Edit::Progress(call) if call.result.is_some() => Some(call_element(&call)),
            Edit::Progress(call) if call.live_output.is_empty() => None,
            Edit::Progress(call) => {
                self.with_live_output.insert(id);
                let tail = text::tail(call.live_output.trim_end(), MAX_LIVE_OUTPUT_BYTES);
                return patches.put(&slot, &output_key(), el("pre", "muted").with(tail));
            }
            Edit::Revise(it) => Some(report::render(&it)),
            Edit::Remove | Edit::Discard => return patches.drop(&slot, &key),
        };
        if let Some(element) = element {
            patches.put(&slot, &key, element);
        }
    }

    /// Shows a failure that is not in the journal.
    pub fn show_failure(&mut self, problem: &Problem, patches: &mut Patches) {
        self.failures += 1;
        patches.put("session", &format!("failure {}", self.failures), error_element(problem));
    }
}

fn render(item: Item) -> Option<Element> {
    Some(match item {
        Item::Prompt(text) => el("p", "prompt").with(text::clip(&text, MAX_PROMPT_BYTES)),
        Item::Brief(text) => el("p", "prompt").with(text::clip(&text, MAX_BRIEF_BYTES)),
        Item::Queued(text) => el("p", "prompt queued").with(text::clip(&text, MAX_PROMPT_BYTES)),
        Item::Reasoning(text) => el("details", "step")
            .with(el("summary", "row muted").with("▸ thought"))
            .with(text_block(&text)),
        Item::Answer(text) => markdown::render(&text),
        Item::Call(call) => call_element(&call),
        Item::Task { agent, state, report } => {
            el("p", "aside").with(format!("{} {agent} {state} · {}", state.glyph(), report?.reason))
        }
        Item::Note(note) => el("p", "aside").with(note.to_string()),
        Item::Warning(text) | Item::Undelivered(text) => el("p", "warning").with(text),
        Item::Error(problem) => error_element(&problem),
        Item::Report(it) => report::render(&it),
        // The plan and the agents have their own tabs, and the page has no undo.
        Item::Plan(_) | Item::TaskReports(_) | Item::PartialUndo => return None,
    })
}

/// One line, which unfolds to the call's output or diffs.
fn call_element(call: &Call) -> Element {
    let (subject, result) = (call.subject(), call.result.as_deref());
    let glyph = call.glyph().unwrap_or('●');
    let colour = match result.map(|result| result.outcome) {
        None => "accent",
        Some(_) if call.is_inconclusive() => "muted",
        Some(CallOutcome::Done) => "good",
        Some(CallOutcome::Failed | CallOutcome::Rejected) => "bad",
        Some(
            CallOutcome::SentBack
            | CallOutcome::Cancelled
            | CallOutcome::Blocked
            | CallOutcome::Unknown,
        ) => "warning",
    };
    let line = el("summary", "row")
        .with(span(colour, &glyph.to_string()))
        .with(el("b", "").with(preview::short_tool_name(&call.request.name)))
        .with(span("grow one-line", &text::fit(&subject, 200)))
        .with_all(result.map(|result| span("muted", &result.summary)));
    let long_subject = (subject.len() > 24).then(|| text_block(&subject));
    let details = el("details", "step").with(line).with_all(long_subject);
    match result {
        Some(result) if result.diffs.is_empty() => details.with(text_block(&result.output)),
        Some(result) => details.with_all(
            result.diffs.iter().map(|it| changes::file_diff(&it.clone().shortened(MAX_DIFF_LINES))),
        ),
        None => details,
    }
}

fn text_block(text: &str) -> Element {
    el("pre", "wrap").with(text::clip(text.trim_end(), MAX_OUTPUT_BYTES))
}

fn error_element(problem @ Problem { message, hint, .. }: &Problem) -> Element {
    el("p", "words").with(span("bad", &format!("✗ {}: {message}\n", problem.label()))).with(hint)
}
