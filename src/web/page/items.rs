//! How each item of a transcript looks.

use super::controls::edit_button;
use super::{diff, markdown, report};
use crate::protocol::{CallOutcome, Problem, preview};
use crate::text;
use crate::transcript::{Call, Item, UNDELIVERED};
use crate::web::node::{Element, el, span};

const MAX_OUTPUT_BYTES: usize = 8_000;
const MAX_PROMPT_BYTES: usize = 20_000;
const MAX_BRIEF_BYTES: usize = 300;
const MAX_DIFF_LINES: usize = 300;

/// An item that does not unfold.
pub fn render(item: Item) -> Option<Element> {
    Some(match item {
        Item::Prompt(text) => el("p", "prompt").with(text::clip(&text, MAX_PROMPT_BYTES)),
        Item::Brief(text) => el("p", "prompt").with(text::clip(&text, MAX_BRIEF_BYTES)),
        Item::Queued(text) => el("p", "prompt queued")
            .with(span("aside", "Queued: "))
            .with(text::clip(&text, MAX_PROMPT_BYTES)),
        Item::Answer(text) => markdown::render(&text),
        Item::Task { agent, state, report, .. } => {
            el("p", "aside").with(format!("{} {agent} {state} · {}", state.glyph(), report?.reason))
        }
        Item::Plan(sheet) => el("p", "aside").with(format!("Plan: {}", sheet.plan.goal)),
        Item::Note(note) => el("p", "aside").with_all(markdown::with_links(&note.to_string())),
        Item::Warning(text) => el("p", "warning").with(text),
        Item::Undelivered(text) => el("div", "")
            .with(el("p", "warning words").with(text::clip(&text, MAX_PROMPT_BYTES)))
            .with_all(text.strip_prefix(UNDELIVERED).map(edit_button)),
        Item::Error(problem) => error(&problem),
        Item::Report(it) => report::render(&it),
        // The agents have their own tab, and the next steps offer a forced undo.
        Item::TaskReports(_) | Item::PartialUndo | Item::Call(_) | Item::Reasoning(_) => {
            return None;
        }
    })
}

pub fn call_summary(call: &Call, is_running: bool) -> Element {
    let result = call.result.as_deref();
    let (colour, glyph) = match (result.map(|result| result.outcome), call.glyph().unwrap_or('●'))
    {
        (None, _) if !is_running => ("warning", '■'),
        (None, glyph) => ("accent", glyph),
        (Some(_), glyph) if call.is_inconclusive() => ("muted", glyph),
        (Some(CallOutcome::Done), glyph) => ("good", glyph),
        (Some(CallOutcome::Failed | CallOutcome::Rejected), glyph) => ("bad", glyph),
        (
            Some(
                CallOutcome::SentBack
                | CallOutcome::Cancelled
                | CallOutcome::Blocked
                | CallOutcome::Unknown,
            ),
            glyph,
        ) => ("warning", glyph),
    };
    let ending = result.map(|result| &*result.summary).or((!is_running).then_some("cut off"));
    el("summary", "row")
        .with(span(colour, &glyph.to_string()))
        .with(el("b", "").with(preview::short_tool_name(&call.request.name)))
        .with(span("grow one-line", &text::fit(&call.subject(), 200)))
        .with_all(ending.map(|words| span("muted one-line", words)))
}

pub fn call_body(call: &Call) -> Vec<Element> {
    let subject = Some(call.subject()).filter(|it| !it.is_empty()).map(|it| text_block(&it));
    let results = call.result.iter().flat_map(|result| match &result.diffs[..] {
        [] => vec![text_block(&result.output)],
        diffs => {
            diffs.iter().map(|it| diff::with_title(&it.clone().shortened(MAX_DIFF_LINES))).collect()
        }
    });
    subject.into_iter().chain(results).collect()
}

pub fn text_block(text: &str) -> Element {
    el("pre", "wrap").with(text::clip(text.trim_end(), MAX_OUTPUT_BYTES))
}

pub fn error(problem @ Problem { message, hint, .. }: &Problem) -> Element {
    el("p", "words").with(span("bad", &format!("✗ {}: {message}\n", problem.label()))).with(hint)
}
