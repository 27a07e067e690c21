//! What is always in reach: the to-do list, the session's state, Stop and the main field.

use super::controls::{MESSAGE, button, holding, send, text_field};
use super::scene::Scene;
use crate::protocol::{
    Activity, AgentId, Command, PendingQuestion, Question, TodoItem, TodoList, TodoStatus,
};
use crate::web::act::Action;
use crate::web::node::{Element, el, span};
use crate::web::slots::Slots;

/// A phone has little room. The call's line in the transcript unfolds to the whole list.
const MAX_TODO_ITEMS: usize = 4;

pub fn draw(scene: &Scene<'_>, slots: &mut Slots) {
    let can_stop = scene.session.is_busy() || scene.is_asking(&AgentId::main());
    let stop = button("danger", "Stop", Command::Interrupt { agent: AgentId::main() });
    let (field, send) = composer(scene);
    slots.fill("todo", todo(scene.session.todo()));
    slots.fill("status", Some(status(scene)));
    slots
        .set("bar", [("stop", stop.flag("disabled", !can_stop)), ("field", field), ("send", send)]);
}

fn status(scene: &Scene<'_>) -> Element {
    let session = scene.session;
    let away = if scene.is_running && session.is_away() { " · you are away" } else { "" };
    let (colour, words) = match session.activity() {
        _ if scene.has_died() => {
            ("bad", "✗ This session died in the middle of its work".to_owned())
        }
        _ if scene.question().is_some() => ("warning", "! waiting for you".to_owned()),
        Activity::Idle => match scene.report().map(|report| scene.verdict(report)) {
            Some((words, colour)) => (colour, words),
            None => ("muted", "idle".to_owned()),
        },
        Activity::Retrying { reason, .. } => ("warning", format!("trying again: {reason}")),
        activity => ("busy", activity.words().to_owned()),
    };
    let rest = if scene.is_running || scene.has_died() { away } else { " · not running" };
    el("div", "one-line").with(span(colour, &words)).with(span("muted", rest))
}

/// The main field goes to a question that takes words, and its button says so.
fn composer(scene: &Scene<'_>) -> (Element, Element) {
    let message = |label| {
        let action = Action::Send { agent: AgentId::main(), form: MESSAGE.into() };
        (text_field(MESSAGE, label), send("primary", "Send", action, &[MESSAGE]))
    };
    let Some(&PendingQuestion { id, ref question, .. }) = scene.question() else {
        return message("Message");
    };
    let field =
        |label| holding(id, text_field(MESSAGE, label)).set("data-question", id.0.to_string());
    match question {
        Question::Choice { .. } | Question::Server { is_typed: true, .. } => {
            (field("Your answer"), send("primary", "Answer", Action::Reply { id }, &[MESSAGE]))
        }
        Question::Plan => {
            let action = Action::Decide { id, approves: false, note: MESSAGE.into() };
            (
                field("What to change"),
                send("primary", "Send back", action, &[MESSAGE, &scene.plan_form]),
            )
        }
        _ => message("Message for afterwards"),
    }
}

/// `None` for an empty list.
pub fn todo(list: &TodoList) -> Option<Element> {
    let title =
        el("div", "row").with(el("b", "").with("To do")).with(span("muted", &list.progress()));
    let line = |TodoItem { text, status }: &TodoItem| {
        let class = match status {
            TodoStatus::Pending => "row",
            TodoStatus::InProgress => "row accent",
            TodoStatus::Completed | TodoStatus::Cancelled => "row muted",
        };
        el("div", class).with(span("path", status.mark())).with(span("grow one-line", text))
    };
    let lines = list.window(MAX_TODO_ITEMS).iter().map(line);
    (!list.items.is_empty()).then(|| el("div", "todo").with(title).with_all(lines))
}
