//! Sums up what happened while the user was away. Any front end can fold the journal into this.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    AgentId, DecidedBy, Entry, EntryId, Incident, IncidentKind, Problem, Record, ToolCall, TurnEnd,
    UsageTotal, preview,
};
use crate::plan::TaskState;

/// Bounds the list, since a command in a loop can be refused a thousand things.
const MAX_INCIDENTS: usize = 200;

#[derive(Default)]
pub struct AwaySummary {
    /// When the user left, and when they came back.
    pub span: (Timestamp, Option<Timestamp>),
    pub events: Vec<AwayEvent>,
    /// The name, state and reason of each task that ended.
    pub tasks: Vec<(String, TaskState, String)>,
    pub turns: Vec<TurnEnd>,
    /// Whether each check of the user's folder passed when it last ran.
    pub checks: BTreeMap<String, bool>,
    pub changed: BTreeSet<String>,
    pub errors: Vec<Problem>,
    pub usage_total: UsageTotal,
    /// The main agent's last reply.
    pub last_words: String,
    pub is_at_work: bool,
    calls: HashMap<AgentId, Vec<ToolCall>>,
    repairers: Vec<AgentId>,
}

/// Something that the user would have been asked about, or would have handled.
#[derive(Serialize)]
pub struct AwayEvent {
    #[serde(skip)]
    pub id: EntryId,
    #[serde(skip)]
    pub at: Timestamp,
    pub agent: AgentId,
    pub kind: AwayEventKind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AwayEventKind {
    Decision,
    Escalation,
    #[serde(untagged)]
    Met(IncidentKind),
}

impl AwayEvent {
    /// The text, with the name of the sub-agent that it concerns.
    pub fn words(&self) -> String {
        if self.agent.is_main() {
            self.text.clone()
        } else {
            format!("[{}] {}", self.agent, self.text)
        }
    }
}

impl AwaySummary {
    /// Starts a new summary.
    pub fn begin(&mut self, at: Timestamp) {
        let Self { calls, repairers, is_at_work, .. } = std::mem::take(self);
        *self = Self { span: (at, None), calls, repairers, is_at_work, ..Self::default() };
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.turns.is_empty() && self.usage_total.usage.input == 0
    }

    /// Notes an entry from while the user is present, since a later entry may refer to it.
    pub fn follow(&mut self, Entry { agent, record, .. }: &Entry) {
        match record {
            Record::Reply(reply) => {
                self.calls.insert(agent.clone(), reply.calls.clone());
            }
            Record::Subagents { members } => {
                let repairers = members.iter().filter(|it| it.role.works_in_place());
                self.repairers.extend(repairers.map(|it| it.agent.clone()))
            }
            Record::Prompt { .. } | Record::TurnEnd(_) if agent.is_main() => {
                self.is_at_work = matches!(record, Record::Prompt { .. })
            }
            _ => {}
        }
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.follow(entry);
        if let Some(reply) = entry.record.reply() {
            self.usage_total.add(reply);
        }
        let agent = &entry.agent;
        match &entry.record {
            Record::Decision { question, answer, by: DecidedBy::Default } => {
                self.add(entry, AwayEventKind::Decision, format!("{question} → {answer}"))
            }
            Record::Reply(reply) if agent.is_main() => {
                reply.text.trim().clone_into(&mut self.last_words)
            }
            Record::Incident(incident) => self.meet(entry, incident),
            Record::Route(route) if route.is_escalation => {
                self.add(entry, AwayEventKind::Escalation, format!("Escalated: {}", route.words()))
            }
            Record::CallResult(result) if result.is_refusal() => {
                let call =
                    self.calls.get(agent).into_iter().flatten().find(|it| it.id == result.call);
                let what = call.map_or("a call".into(), preview::name_and_subject);
                self.meet(entry, &Incident::refused(what))
            }
            Record::Task { task, state, report: Some(report), .. } => {
                self.tasks.retain(|(name, ..)| name != task);
                self.tasks.push((task.clone(), *state, report.reason.clone()))
            }
            Record::Merged { changes } => {
                self.changed.extend(changes.iter().map(|it| it.path.clone()))
            }
            Record::Check(run) if agent.is_main() || self.repairers.contains(agent) => {
                self.checks.insert(run.command.clone(), run.ok);
            }
            Record::Error(problem) if agent.is_main() => self.errors.push(problem.clone()),
            Record::TurnEnd(end) if agent.is_main() => {
                self.changed.extend(end.changed.iter().cloned());
                self.turns.push(end.clone())
            }
            _ => {}
        }
    }

    fn meet(&mut self, entry: &Entry, incident: &Incident) {
        let text = incident.words();
        let retried = Incident { response: None, ..incident.clone() }.words();
        // Reins' final response to an incident replaces the line that said it was retrying.
        self.events.retain(|it| it.text != retried || text == retried);
        if self.events.len() < MAX_INCIDENTS && self.events.iter().all(|it| it.text != text) {
            self.add(entry, AwayEventKind::Met(incident.kind), text);
        }
    }

    fn add(&mut self, entry: &Entry, kind: AwayEventKind, text: String) {
        self.events.push(AwayEvent {
            id: entry.id,
            at: entry.at,
            agent: entry.agent.clone(),
            kind,
            text,
        });
    }
}
