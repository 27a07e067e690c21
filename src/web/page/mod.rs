//! Turns a session's events into changes to the page, and the page's acts into commands.

mod agents;
mod asks;
mod changes;
mod markdown;
mod plan;
mod sessions;
mod transcript;

use std::collections::BTreeMap;

pub use sessions::sessions;

use self::agents::Agents;
use self::changes::Changes;
use self::plan::PlanPane;
use self::transcript::Transcript;
use super::node::{Act, Element, Patch, Patches, button, el, span};
use crate::protocol::{
    Activity, AgentId, Answer, Ask, AskId, Command, Entry, Event, Mode, Problem, Question, Record,
    Ruling, SessionInfo, Tally, live_branch, short_name,
};
use crate::text;

/// Of a long session, a phone is sent the end.
const MOST_SHOWN: usize = 1_500;

#[derive(Default)]
pub struct Page {
    patches: Patches,
    commands: Vec<Command>,
    info: SessionInfo,
    /// The entries so far, until it is known which are the last.
    backlog: Option<Vec<Entry>>,
    is_closed: bool,
    activity: Activity,
    tally: Tally,
    asks: BTreeMap<AskId, Ask>,
    transcript: Transcript,
    plan: PlanPane,
    agents: Agents,
    changes: Changes,
    is_heading_due: bool,
}

impl Page {
    pub fn new(stream: &str) -> Self {
        let mut page = Self::default();
        page.patches.push(Patch::Begin { stream: stream.to_owned() });
        page
    }

    pub fn show_closed(&mut self, info: SessionInfo, entries: Vec<Entry>) {
        self.info = info;
        self.is_closed = true;
        self.backlog = Some(entries);
        self.take_event(Event::CaughtUp);
        let words = el("p", "empty").with("This session is not running.");
        self.patches
            .fill("changes", words.with(button("", "Open it, to see its changes", Act::Reopen)));
    }

    /// What is to go to the page, and to the engine.
    pub fn flush(&mut self) -> (Vec<Patch>, Vec<Command>) {
        if std::mem::take(&mut self.is_heading_due) {
            self.patches.fill("heading", self.heading());
            self.patches.fill("status", self.status());
        }
        self.plan
            .draw(&mut self.patches, self.asks.values().any(|ask| ask.question == Question::Plan));
        self.commands.extend(self.changes.request());
        (self.patches.take(), std::mem::take(&mut self.commands))
    }

    pub fn take_event(&mut self, event: Event) {
        self.is_heading_due |= !matches!(event, Event::Live { .. });
        match event {
            Event::Opened(info) => (self.info, self.backlog) = (info, Some(Vec::new())),
            Event::Recorded(entry) if let Some(backlog) = &mut self.backlog => backlog.push(entry),
            Event::CaughtUp => {
                let entries = self.backlog.take().unwrap_or_default();
                for reply in entries.iter().filter_map(|entry| entry.record.reply()) {
                    self.tally.add(reply);
                }
                self.retell(live_branch(&entries).collect());
            }
            Event::Retold(entries) if self.backlog.is_none() => {
                self.retell(entries.iter().collect())
            }
            Event::Recorded(entry) => {
                if let Some(reply) = entry.record.reply() {
                    self.tally.add(reply);
                }
                if let Record::Mode { mode } = entry.record {
                    self.info.mode = mode;
                }
                self.take_entry(&entry, true);
            }
            Event::Live { agent, delta } => {
                self.transcript.stream(&agent, delta, &mut self.patches)
            }
            Event::Activity { agent, activity } if agent.is_main() => self.activity = activity,
            Event::Asked(ask) => {
                asks::show(&ask, &mut self.patches);
                self.plan.is_due |= ask.question == Question::Plan;
                self.asks.insert(ask.id, ask);
            }
            Event::Answered(id) => {
                let Some(ask) = self.asks.remove(&id) else { return };
                asks::hide(&ask, &mut self.patches);
                self.plan.is_due |= ask.question == Question::Plan;
            }
            Event::Model { name, .. } => self.info.model = name,
            Event::FilesChanged => self.changes.is_due = true,
            Event::Changes { files, .. } => self.changes.list(files, &mut self.patches),
            Event::Diff { shown, diff } => {
                self.patches.fill(&changes::slot(&shown.path), changes::lines(&diff))
            }
            Event::Failed(problem) => self.transcript.fail(&problem, &mut self.patches),
            Event::Told(text) => self.patches.push(Patch::Toast { text }),
            _ => {}
        }
    }

    fn retell(&mut self, entries: Vec<&Entry>) {
        self.transcript = Transcript::default();
        self.plan = PlanPane::default();
        self.agents = Agents::default();
        for slot in ["session", "plan", "agents"] {
            self.patches.clear(slot);
        }
        let hidden = entries.len().saturating_sub(MOST_SHOWN);
        let earlier = (hidden > 0)
            .then(|| format!("The start is left out. `reins log {}` has all of it.", self.info.id));
        for (index, words) in earlier.iter().chain(&self.info.warnings).enumerate() {
            self.patches.put(
                "session",
                &format!("warning {index}"),
                el("p", "warning").with(words),
            );
        }
        for (index, entry) in entries.into_iter().enumerate() {
            self.take_entry(entry, index >= hidden);
        }
    }

    fn take_entry(&mut self, entry: &Entry, is_shown: bool) {
        self.agents.record(entry, &mut self.patches);
        if entry.agent.is_main() {
            self.plan.record(&entry.record);
        }
        if is_shown {
            self.transcript.record(entry, &mut self.patches);
        }
    }

    /// For an act that found no engine. What was typed is not lost.
    pub fn refuse(&mut self, act: Act, mut problem: Problem) {
        if let Act::Send { text, .. } = act {
            problem.hint += &format!("\nNot delivered: {text}");
        }
        self.take_event(Event::Failed(problem));
    }

    pub fn take_act(&mut self, act: Act) {
        let is_plan =
            |id: &AskId| self.asks.get(id).is_some_and(|ask| ask.question == Question::Plan);
        let ruled = |id, ruling| Command::Answer {
            id,
            answer: Answer::Plan { ruling, amendments: self.plan.amendments() },
        };
        let command = match act {
            Act::Follow { on } => return self.commands.push(self.changes.follow(on)),
            Act::Show { path } => self.changes.show(&path),
            Act::Send { agent, text } => {
                (!text.trim().is_empty()).then_some(Command::Prompt { agent, text })
            }
            Act::Answer { id, answer: Answer::Yes } if is_plan(&id) => {
                Some(ruled(id, Ruling::Approve { fresh: false }))
            }
            Act::Reject { id, text } if is_plan(&id) => {
                Some(ruled(id, Ruling::Reject { reason: text }))
            }
            Act::Answer { id, answer } => Some(Command::Answer { id, answer }),
            Act::Reply { id, text } if !text.trim().is_empty() => {
                Some(Command::Answer { id, answer: Answer::Text(text) })
            }
            Act::Reject { id, text } | Act::Reply { id, text } => {
                Some(Command::Answer { id, answer: Answer::No { reason: text } })
            }
            Act::Choose { question, option } => {
                let asked = self.asks.keys().copied().find(is_plan);
                self.plan.choose(question, option);
                asked.map(Command::Claim)
            }
            Act::Interrupt { agent } => Some(Command::Interrupt { agent }),
            Act::Retry { agent } => Some(Command::Retry { agent, afresh: false }),
            Act::Mode { mode } => Some(Command::SetMode(mode)),
            Act::Reopen => None,
        };
        self.commands.extend([Command::Here].into_iter().chain(command));
    }

    fn heading(&self) -> Element {
        let folder = self.info.workspace.file_name().unwrap_or_default().to_string_lossy();
        let guard = (!self.is_closed && self.info.sandbox.level() != "full")
            .then(|| format!("sandbox: {}", self.info.sandbox.level()));
        let facts = [
            Some(short_name(&self.info.model).to_owned()),
            guard,
            self.tally.cost().map(text::dollars),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        let mode = |mode: Mode| {
            button(
                if mode == self.info.mode { "chosen" } else { "" },
                &mode.to_string(),
                Act::Mode { mode },
            )
        };
        let modes = el("div", "modes").with_all([Mode::Auto, Mode::Plan, Mode::Ask].map(mode));
        let title = el("div", "grow")
            .with(el("h1", "").with(&*folder))
            .with(span("muted", &facts.join(" · ")));
        el("div", "row").with(title).with_all((!self.is_closed).then_some(modes))
    }

    fn status(&self) -> Element {
        let words = match &self.activity {
            _ if !self.asks.is_empty() => return el("div", ""),
            Activity::Idle => return el("div", ""),
            Activity::Thinking => "thinking",
            Activity::Working => "working",
            Activity::Checking => "checking",
            Activity::Summarising => "summarising",
            Activity::Waiting(words) | Activity::Retrying { reason: words, .. } => words,
        };
        el("div", "row").with(span("grow busy", words)).with(button(
            "",
            "Stop",
            Act::Interrupt { agent: AgentId::main() },
        ))
    }
}
