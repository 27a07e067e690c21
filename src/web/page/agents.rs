//! A card for each sub-agent, which unfolds to its transcript.

use std::collections::HashMap;

use super::{todo, transcript};
use crate::plan::TaskState;
use crate::protocol::{AgentId, Entry, Record, Role, SubagentSpec, TaskReport};
use crate::web::node::{Action, Patches, button, el, form, span};

#[derive(Default)]
pub struct AgentsPane {
    members: HashMap<AgentId, SubagentSpec>,
}

impl AgentsPane {
    pub fn record(&mut self, Entry { agent, record, .. }: &Entry, patches: &mut Patches) {
        match record {
            Record::Subagents { members } => {
                members.iter().for_each(|spec| self.add(spec, patches))
            }
            Record::Task { state, report, .. } if let Some(spec) = self.members.get(agent) => {
                show(spec, *state, report.as_deref(), patches);
            }
            _ => {}
        }
    }

    fn add(&mut self, spec: &SubagentSpec, patches: &mut Patches) {
        let agent = &spec.agent;
        let card = el("details", "card")
            .with(el("summary", "").with_slot(format!("title {agent}")))
            .with(el("div", "log").with_slot(transcript::slot(agent)))
            .with(el("div", "").with_slot(todo::slot(agent)))
            .with(el("div", "").with_slot(format!("controls {agent}")));
        patches.put("agents", &agent.to_string(), card);
        show(spec, TaskState::Waiting, None, patches);
        self.members.insert(agent.clone(), spec.clone());
    }
}

fn show(
    SubagentSpec { agent, role, task, .. }: &SubagentSpec,
    state: TaskState,
    report: Option<&TaskReport>,
    patches: &mut Patches,
) {
    let colour = match state {
        TaskState::Running => "accent",
        TaskState::Accepted => "good",
        TaskState::Failed => "bad",
        TaskState::Blocked => "warning",
        TaskState::Waiting | TaskState::Skipped | TaskState::Paused => "muted",
    };
    let figures = report.map_or(state.to_string(), TaskReport::cost_and_time);
    let line = el("div", "row")
        .with(span(colour, &state.glyph().to_string()))
        .with(el("b", "grow").with(agent.to_string()))
        .with(span("muted", &figures));
    let reason = report.map(|report| el("div", "muted").with(&report.reason));
    patches.fill(
        &format!("title {agent}"),
        el("div", "").with(line).with(el("div", "").with(&task.title)).with_all(reason),
    );
    let label = if state == TaskState::Blocked { "Answer it" } else { "Steer it" };
    let steer = form(label, "", "Send", Action::Send { agent: agent.clone(), text: String::new() });
    let controls = match state {
        TaskState::Running => {
            vec![steer, button("danger", "Stop it", Action::Interrupt { agent: agent.clone() })]
        }
        TaskState::Failed | TaskState::Paused if *role == Role::Task => {
            vec![steer, button("", "Try again", Action::Retry { agent: agent.clone() })]
        }
        TaskState::Blocked if matches!(role, Role::Task | Role::Repair | Role::Worker) => {
            vec![steer, button("danger", "Give it up", Action::Interrupt { agent: agent.clone() })]
        }
        _ => Vec::new(),
    };
    patches.fill(&format!("controls {agent}"), el("div", "controls").with_all(controls));
}
