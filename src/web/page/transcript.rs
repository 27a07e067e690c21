//! Each agent's prompts, words, calls and verdicts.

use std::collections::{HashMap, HashSet};

use super::{changes, markdown};
use crate::protocol::{
    AgentId, CallResult, Chooser, CommandRun, Delta, Entry, Outcome, Problem, Record, Status,
    ToolCall, Topic, TurnEnd, preview,
};
use crate::text;
use crate::web::node::{Element, Patch, Patches, el, span};

const LONGEST_OUTPUT: usize = 8_000;
const LONGEST_PROMPT: usize = 20_000;
const MOST_DIFF_LINES: usize = 300;
/// The keys of what an entry is yet to replace.
const WORDS: &str = "live words";
const OUTPUT: &str = "live output";

#[derive(Default)]
pub struct Transcript {
    open_calls: HashMap<(AgentId, String), ToolCall>,
    /// What each agent has on the page under those keys.
    live: HashSet<(AgentId, &'static str)>,
    queued: Vec<Queued>,
    failures: usize,
}

/// A message that is on the page until it is delivered.
struct Queued {
    agent: AgentId,
    text: String,
    key: String,
}

pub fn slot(agent: &AgentId) -> String {
    if agent.is_main() { "session".into() } else { format!("log {agent}") }
}

impl Transcript {
    pub fn stream(&mut self, agent: &AgentId, delta: Delta, patches: &mut Patches) {
        let slot = slot(agent);
        let output = match delta {
            Delta::Text(more) => {
                if self.live.insert((agent.clone(), WORDS)) {
                    patches.put(&slot, WORDS, el("p", "words"));
                }
                return patches.push(Patch::Append { slot, key: WORDS.into(), node: more.into() });
            }
            Delta::Discard => return self.settle(agent, WORDS, patches),
            Delta::Reasoning(_) | Delta::Call { .. } => return,
            Delta::Started { command, .. } => format!("$ {command}"),
            Delta::Output(output) => output,
        };
        self.live.insert((agent.clone(), OUTPUT));
        patches.put(&slot, OUTPUT, el("pre", "muted").with(text::tail(output.trim_end(), 600)));
    }

    fn settle(&mut self, agent: &AgentId, key: &'static str, patches: &mut Patches) {
        if self.live.remove(&(agent.clone(), key)) {
            patches.drop(&slot(agent), key);
        }
    }

    pub fn fail(&mut self, problem: &Problem, patches: &mut Patches) {
        self.failures += 1;
        patches.put("session", &format!("failure {}", self.failures), failure(problem));
    }

    pub fn record(&mut self, Entry { id, agent, record, .. }: &Entry, patches: &mut Patches) {
        let (slot, key) = (slot(agent), id.0.to_string());
        if matches!(
            record,
            Record::CallResult(_)
                | Record::Check(_)
                | Record::Shell(_)
                | Record::Setup(_)
                | Record::TurnEnd(_)
        ) {
            self.settle(agent, OUTPUT, patches);
        }
        let aside = |words: &str| el("p", "aside").with(words);
        let node = match record {
            Record::Queued { text } => {
                self.queued.push(Queued {
                    agent: agent.clone(),
                    text: text.clone(),
                    key: key.clone(),
                });
                el("p", "prompt queued").with(text::clip(text, LONGEST_PROMPT))
            }
            Record::Prompt { text, .. } => {
                let queued =
                    self.queued.iter().position(|it| it.agent == *agent && it.text == *text);
                if let Some(at) = queued {
                    patches.drop(&slot, &self.queued.remove(at).key);
                }
                el("p", "prompt")
                    .with(text::clip(text, if agent.is_main() { LONGEST_PROMPT } else { 300 }))
            }
            Record::Reply(reply) => {
                self.settle(agent, WORDS, patches);
                if !reply.text.trim().is_empty() {
                    patches.put(&slot, &key, markdown::render(&reply.text));
                }
                for call in &reply.calls {
                    show_call(&slot, call, None, patches);
                    self.open_calls.insert((agent.clone(), call.id.clone()), call.clone());
                }
                return;
            }
            Record::CallResult(result) => {
                if let Some(call) = self.open_calls.remove(&(agent.clone(), result.call.clone())) {
                    show_call(&slot, &call, Some(result), patches);
                }
                return;
            }
            Record::Check(run) => ran("check", run),
            Record::Setup(run) => ran("setup", run),
            Record::Shell(run) | Record::Committed(run) => ran("you", run),
            Record::Decision { question, answer, by } => aside(&format!(
                "{question} → {answer}{}",
                if *by == Chooser::Default { " (you were away)" } else { "" }
            )),
            Record::Briefing { topic: Topic::FailedChecks, .. } => {
                aside("Not done: the failure goes back to the agent.")
            }
            Record::Briefing { topic: Topic::Opinion, text } => markdown::render(text),
            Record::SideAnswer { question, answer } => el("div", "card")
                .with(aside(&format!("On the side: {question}")))
                .with(markdown::render(answer)),
            Record::Notice { text } => el("p", "warning").with(text),
            Record::Error(problem) => failure(problem),
            Record::TurnEnd(end) => {
                self.settle(agent, WORDS, patches);
                verdict(end)
            }
            other => match other.aside() {
                Some(words) => aside(&words),
                None => return,
            },
        };
        patches.put(&slot, &key, node);
    }
}

/// With its result, it takes the place of what was shown without.
fn show_call(slot: &str, call: &ToolCall, result: Option<&CallResult>, patches: &mut Patches) {
    let subject = preview::subject(&call.name, &call.arguments);
    patches.put(slot, &format!("call {}", call.id), step(&call.name, &subject, result));
}

fn ran(name: &str, run: &CommandRun) -> Element {
    step(name, &run.command, Some(&CallResult::new(run.outcome(), &*run.summary, &*run.output)))
}

/// One line, which unfolds.
fn step(name: &str, subject: &str, result: Option<&CallResult>) -> Element {
    let (glyph, colour) = match result.map(|result| result.outcome) {
        None => ('●', "accent"),
        Some(outcome @ Outcome::Done) => (outcome.glyph(), "good"),
        Some(outcome @ (Outcome::Failed | Outcome::Rejected)) => (outcome.glyph(), "bad"),
        Some(outcome @ (Outcome::Cancelled | Outcome::Unknown)) => (outcome.glyph(), "warning"),
    };
    let line = el("summary", "row")
        .with(span(colour, &glyph.to_string()))
        .with(el("b", "").with(preview::short_tool_name(name)))
        .with(span("grow one-line", &text::fit(subject, 200)))
        .with_all(result.map(|result| span("muted", &result.summary)));
    let block = |words: &str| el("pre", "wrap").with(text::clip(words.trim_end(), LONGEST_OUTPUT));
    let details =
        el("details", "step").with(line).with_all((subject.len() > 24).then(|| block(subject)));
    match result {
        Some(result) if result.diffs.is_empty() => details.with(block(&result.output)),
        Some(result) => details.with_all(
            result.diffs.iter().map(|diff| changes::file(&diff.clone().shortened(MOST_DIFF_LINES))),
        ),
        None => details,
    }
}

fn failure(Problem { layer, message, hint }: &Problem) -> Element {
    el("p", "words").with(span("bad", &format!("✗ {layer} error: {message}\n"))).with(hint)
}

fn verdict(end: &TurnEnd) -> Element {
    let colour = match end.status {
        Status::Verified => "good",
        Status::Failed | Status::Error => "bad",
        Status::Unverified if end.changed.is_empty() => "muted",
        Status::Unverified | Status::Planned | Status::Limit | Status::Interrupted => "warning",
    };
    let line = el("p", "")
        .with(el("b", colour).with(format!("{} {}", end.status.glyph(), end.status)))
        .with(span("muted", &end.details()));
    let unsent = end.unsent.iter().map(|text| format!("Not delivered: {text}"));
    el("div", "")
        .with_all(
            end.warnings().into_iter().chain(unsent).map(|words| el("p", "warning").with(words)),
        )
        .with(line)
}
