//! Turns a session's events into changes to the page, and the page's actions into commands.

mod agents;
mod changes;
mod markdown;
mod plan;
mod questions;
mod report;
mod sessions;
mod todo;
mod transcript;

use std::collections::BTreeMap;

pub use sessions::session_list;

use self::agents::AgentsPane;
use self::changes::ChangesPane;
use self::plan::PlanPane;
use self::todo::TodoPane;
use self::transcript::TranscriptPane;
use super::node::{Action, Element, Patch, Patches, button, el, span};
use crate::protocol::{
    Activity, AgentId, Answer, Command, Entry, Event, Mode, PendingQuestion, PlanDecision, Problem,
    Question, QuestionId, Quotas, Record, SessionInfo, UsageTotal, live_branch, short_name,
};
use crate::transcript::Fold;
use crate::{clock, text};

/// Only the end of a long session is sent, to spare a phone.
const MAX_ENTRIES_SHOWN: usize = 1_500;

#[derive(Default)]
pub struct Page {
    patches: Patches,
    commands: Vec<Command>,
    info: SessionInfo,
    /// The replayed entries, held until `CaughtUp` since a later rewind can drop some.
    backlog: Option<Vec<Entry>>,
    is_closed: bool,
    activity: Activity,
    usage_total: UsageTotal,
    quotas: Quotas,
    questions: BTreeMap<QuestionId, PendingQuestion>,
    fold: Fold,
    transcript: TranscriptPane,
    plan: PlanPane,
    agents: AgentsPane,
    changes: ChangesPane,
    todo: TodoPane,
    is_heading_stale: bool,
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
        self.on_event(Event::CaughtUp);
        let text = el("p", "empty").with("This session is not running.");
        self.patches
            .fill("changes", text.with(button("", "Open it, to see its changes", Action::Reopen)));
    }

    /// Takes the pending patches for the page and commands for the engine.
    pub fn flush(&mut self) -> (Vec<Patch>, Vec<Command>) {
        if std::mem::take(&mut self.is_heading_stale) {
            self.patches.fill("heading", self.heading());
            self.patches.fill("status", self.status());
        }
        self.plan.draw(
            &mut self.patches,
            self.questions.values().any(|ask| ask.question == Question::Plan),
        );
        self.commands.extend(self.changes.refresh_command());
        (self.patches.take(), std::mem::take(&mut self.commands))
    }

    pub fn on_event(&mut self, event: Event) {
        self.is_heading_stale |= !matches!(event, Event::Live { .. });
        match event {
            Event::Opened(info) => (self.info, self.backlog) = (info, Some(Vec::new())),
            Event::Recorded(entry) if let Some(backlog) = &mut self.backlog => backlog.push(entry),
            Event::CaughtUp => {
                let entries = self.backlog.take().unwrap_or_default();
                for reply in entries.iter().filter_map(|entry| entry.record.reply()) {
                    self.usage_total.add(reply);
                    self.quotas.add(reply);
                }
                self.replay(live_branch(&entries).cloned().collect());
            }
            Event::Rewound(entries) if self.backlog.is_none() => self.replay(entries),
            Event::Recorded(entry) => {
                if let Some(reply) = entry.record.reply() {
                    self.usage_total.add(reply);
                    self.quotas.add(reply);
                }
                if let Record::Mode { mode } = entry.record {
                    self.info.mode = mode;
                }
                self.on_entry(entry, true);
            }
            Event::Live { agent, delta } => {
                for update in self.fold.stream(&agent, delta) {
                    self.transcript.apply(update, &mut self.patches);
                }
            }
            Event::Activity { agent, activity } if agent.is_main() => self.activity = activity,
            Event::Asked(ask) => {
                questions::show(&ask, &mut self.patches);

                self.questions.insert(ask.id, ask);
            }
            Event::Answered(id) => {
                let Some(ask) = self.questions.remove(&id) else { return };
                questions::hide(&ask, &mut self.patches);
            }
            Event::Model { name, is_on_chatgpt, .. } => {
                (self.info.model, self.info.is_on_chatgpt) = (name, is_on_chatgpt)
            }
            Event::Proved(proved) => {
                for update in self.fold.proved(proved) {
                    self.transcript.apply(update, &mut self.patches);
                }
            }
            Event::FilesChanged => self.changes.mark_stale(),
            Event::Changes { files, .. } => self.changes.list(files, &mut self.patches),
            Event::Diff { shown, diff } => {
                self.patches.fill(&changes::slot(&shown.path), changes::diff_lines(&diff))
            }
            Event::Failed(problem) => self.transcript.show_failure(&problem, &mut self.patches),
            Event::Info(text) => self.patches.push(Patch::Toast { text }),
            _ => {}
        }
    }

    fn replay(&mut self, entries: Vec<Entry>) {
        (self.fold, self.transcript) = Default::default();
        self.plan = PlanPane::default();
        self.agents = AgentsPane::default();
        self.todo.clear(&mut self.patches);
        for slot in ["session", "plan", "agents"] {
            self.patches.clear(slot);
        }
        let hidden = entries.len().saturating_sub(MAX_ENTRIES_SHOWN);
        let earlier = (hidden > 0)
            .then(|| format!("The start is left out. `reins log {}` has all of it.", self.info.id));
        for (index, text) in earlier.iter().chain(&self.info.warnings).enumerate() {
            self.patches.put("session", &format!("warning {index}"), el("p", "warning").with(text));
        }
        for (index, entry) in entries.into_iter().enumerate() {
            self.on_entry(entry, index >= hidden);
        }
    }

    fn on_entry(&mut self, entry: Entry, is_shown: bool) {
        self.agents.record(&entry, &mut self.patches);
        self.todo.record(&entry, &mut self.patches);
        if entry.agent.is_main() {
            self.plan.record(&entry.record);
        }
        let updates = self.fold.entry(entry);
        if is_shown {
            updates.into_iter().for_each(|it| self.transcript.apply(it, &mut self.patches));
        }
    }

    /// Reports an action for which no engine could start, with any message that the user typed.
    pub fn show_refused(&mut self, action: Action, mut problem: Problem) {
        if let Action::Send { text, .. } = action {
            problem.hint += &format!("\nNot delivered: {text}");
        }
        self.on_event(Event::Failed(problem));
    }

    pub fn on_action(&mut self, action: Action) {
        let is_plan = |id: &QuestionId| {
            self.questions.get(id).is_some_and(|ask| ask.question == Question::Plan)
        };
        let plan_answer = |id, decision| Command::Answer {
            id,
            answer: Answer::Plan { decision, amendments: self.plan.amendments() },
        };
        let command = match action {
            Action::Follow { on } => return self.commands.push(self.changes.follow(on)),
            Action::Show { path } => self.changes.show(&path),
            Action::Send { agent, text } => {
                (!text.trim().is_empty()).then_some(Command::from_message(agent, text))
            }
            Action::Answer { id, answer: Answer::Yes } if is_plan(&id) => {
                Some(plan_answer(id, PlanDecision::Approve { fresh: false }))
            }
            Action::Reject { id, text } if is_plan(&id) => {
                Some(plan_answer(id, PlanDecision::Reject { reason: text }))
            }
            Action::Answer { id, answer } => Some(Command::Answer { id, answer }),
            Action::Reply { id, text } if !text.trim().is_empty() => {
                Some(Command::Answer { id, answer: Answer::Text(text) })
            }
            // An empty field must not decline a server's whole form.
            Action::Reply { id, .. }
                if self
                    .questions
                    .get(&id)
                    .is_some_and(|it| matches!(it.question, Question::Server { .. })) =>
            {
                None
            }
            Action::Reject { id, text } | Action::Reply { id, text } => {
                Some(Command::Answer { id, answer: Answer::No { reason: text } })
            }
            Action::Choose { question, option } => {
                let asked = self.questions.keys().copied().find(is_plan);
                self.plan.choose(question, option);
                asked.map(Command::StopTimeout)
            }
            Action::Interrupt { agent } => Some(Command::Interrupt { agent }),
            Action::Retry { agent } => Some(Command::Retry { agent, from_start: false }),
            Action::Mode { mode } => Some(Command::SetMode(mode)),
            Action::AcceptTests => Some(Command::AcceptTests),
            Action::AskForTests => Some(Command::AskForTests),
            Action::ReadUntested => {
                self.patches.push(Patch::Tab { name: "changes" });
                None
            }
            Action::Reopen => None,
        };
        self.commands.extend([Command::UserActive].into_iter().chain(command));
    }

    fn heading(&self) -> Element {
        let folder = self.info.workspace.file_name().unwrap_or_default().to_string_lossy();
        let sandbox = (!self.is_closed && self.info.sandbox.level() != "full")
            .then(|| format!("sandbox: {}", self.info.sandbox.level()));
        let facts = [
            Some(short_name(&self.info.model).to_owned()),
            sandbox,
            self.usage_total.cost().map(text::dollars),
            self.quotas.words(&self.info, clock::now()),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        let mode = |mode: Mode| {
            button(
                if mode == self.info.mode { "chosen" } else { "" },
                &mode.to_string(),
                Action::Mode { mode },
            )
        };
        let modes = el("div", "modes").with_all([Mode::Auto, Mode::Plan, Mode::Ask].map(mode));
        let title = el("div", "grow")
            .with(el("h1", "").with(&*folder))
            .with(span("muted", &facts.join(" · ")));
        el("div", "row").with(title).with_all((!self.is_closed).then_some(modes))
    }

    fn status(&self) -> Element {
        let text = match &self.activity {
            _ if !self.questions.is_empty() => return el("div", ""),
            Activity::Idle => return el("div", ""),
            Activity::Thinking => "thinking",
            Activity::Working => "working",
            Activity::Checking => "checking",
            Activity::Summarising => "summarising",
            Activity::Waiting(text) | Activity::Retrying { reason: text, .. } => text,
        };
        el("div", "row").with(span("grow busy", text)).with(button(
            "",
            "Stop",
            Action::Interrupt { agent: AgentId::main() },
        ))
    }
}
