//! A card for each sub-agent, which says what it is doing, and unfolds to its transcript.

use super::controls::{button, buttons, send, text_field};
use super::scene::Scene;
use super::{footer, transcript};
use crate::plan::TaskState;
use crate::protocol::{AgentId, Command, Role, preview};
use crate::text;
use crate::view_model::Subagent;
use crate::web::act::Action;
use crate::web::node::{Element, el, scroller, slot, span};
use crate::web::slots::Slots;

const MAX_DOING_COLUMNS: usize = 200;

pub fn draw(scene: &Scene<'_>, slots: &mut Slots) {
    let cards = scene.session.subagents().all().iter().map(|it| (&it.spec.agent, card(it, scene)));
    slots.set("agents", cards);
}

fn card(subagent: &Subagent, scene: &Scene<'_>) -> Element {
    let agent = &subagent.spec.agent;
    let (colour, glyph, doing) = standing(subagent, scene);
    let figures = subagent.report.as_ref().filter(|_| !subagent.state.is_active());
    let line = el("div", "row")
        .with(span(colour, &glyph.to_string()))
        .with(el("b", "grow").with(&subagent.spec.task.id))
        .with_all(subagent.host.as_ref().map(|host| span("aside", host)))
        .with_all(figures.map(|report| span("aside", &report.cost_and_time())));
    let summary = el("summary", "stack")
        .with(line)
        .with(el("div", "").with(&subagent.spec.task.title))
        .with(el("div", colour).with(text::fit_whole(&doing, MAX_DOING_COLUMNS)));
    let parts = transcript::slots_of(agent).map(|(class, name)| slot(class, &name));
    el("details", "card")
        .with(summary)
        .with(scroller("div", "log").flag("data-follows", true).with_all(parts))
        .with(el("div", "").with_all(footer::todo(&subagent.todo)))
        .with_all(controls(subagent, scene))
}

/// The colour, the glyph and the words of what the agent is doing.
fn standing(subagent: &Subagent, scene: &Scene<'_>) -> (&'static str, char, String) {
    let (state, agent) = (subagent.state, &subagent.spec.agent);
    let reason = subagent.report.as_ref().map(|report| &report.reason).filter(|it| !it.is_empty());
    let ending = reason.map_or(state.to_string(), |reason| format!("{state}: {reason}"));
    match state {
        _ if scene.is_asking(agent) => ("warning", '!', "waiting for you".into()),
        TaskState::Queued | TaskState::Running if !scene.is_running => {
            ("bad", '✗', "cut off when the session died".into())
        }
        TaskState::Running => {
            let call =
                scene.fold.open_call(agent).map(|call| preview::name_and_subject(&call.request));
            ("accent", state.glyph(), call.unwrap_or_else(|| subagent.doing()))
        }
        TaskState::Waiting | TaskState::Queued => ("muted", state.glyph(), subagent.doing()),
        TaskState::Accepted => ("good", state.glyph(), ending),
        TaskState::Failed => ("bad", state.glyph(), ending),
        TaskState::Blocked | TaskState::Paused => ("warning", state.glyph(), ending),
        TaskState::Skipped => ("muted", state.glyph(), ending),
    }
}

fn controls(subagent: &Subagent, scene: &Scene<'_>) -> Vec<Element> {
    let agent = &subagent.spec.agent;
    let stop = |label| button("danger", label, Command::Interrupt { agent: agent.clone() });
    let (verb, other) = match subagent.state {
        TaskState::Queued | TaskState::Running if scene.is_running => ("Steer", stop("Stop it")),
        TaskState::Blocked if subagent.is_resumable() => ("Answer", stop("Give it up")),
        TaskState::Failed | TaskState::Paused if subagent.spec.role == Role::Task => (
            "Steer",
            button("", "Try again", Command::Retry { agent: agent.clone(), from_start: false }),
        ),
        _ => return Vec::new(),
    };
    [message_form(agent, verb)].into_iter().chain(buttons([other])).collect()
}

/// A field for a message to `agent`, whose button says `verb`.
pub fn message_form(agent: &AgentId, verb: &str) -> Element {
    let form = format!("to {agent}");
    let action = Action::Send { agent: agent.clone(), form: form.clone() };
    el("div", "entry").with(text_field(&form, &format!("{verb} {agent}"))).with(send(
        "",
        verb,
        action,
        &[&form],
    ))
}
