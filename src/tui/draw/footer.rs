//! The last row: what the agent is doing, and the keys that work now.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::Scene;
use crate::clock;
use crate::protocol::Activity;
use crate::tui::actions::Action;
use crate::tui::keymap::hint;
use crate::tui::overlay::Overlay;
use crate::tui::text::{Styled, spread};
use crate::tui::views::{Hints, View, away, hint_text, report};

pub const SPINNER_INTERVAL: Duration = Duration::from_millis(250);
const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];

/// A view's open text field takes the footer's place.
pub fn draw(frame: &mut Frame<'_>, area: Rect, scene: &mut Scene<'_>) {
    let (theme, columns) = (scene.theme, usize::from(area.width));
    let field = match scene.focus.view() {
        View::Session | View::Timeline | View::Away => None,
        View::Plan => scene.views.plan.footer_field(),
        View::Agents => scene.views.agents.footer_field(),
        View::Changes => scene.views.changes.footer_field(),
    };
    if let Some(field) = field {
        return field.draw(frame, area, theme);
    }
    let steps = scene.focus.next_steps(scene.views, scene.session, scene.composer);
    let of_steps: Vec<_> =
        steps.iter().map(|(step, label)| (report::key_name(step), &**label)).collect();
    let is_free =
        |(key, _): &(&str, &str)| !key.is_empty() && of_steps.iter().all(|it| it.0 != *key);
    let others: Vec<_> = hints(scene).into_iter().filter(is_free).collect();
    let (status, mut hints) = (status(scene), [of_steps, others].concat());
    let hint_row = |hints: &[(&str, &str)]| hint_text(hints, theme.accent, theme.muted);
    // The status keeps its room, and the last hints are dropped first.
    while !hints.is_empty() && status.width() + hint_row(&hints).width() + 2 > columns {
        hints.pop();
    }
    let row = if hints.is_empty() {
        status.row(columns)
    } else {
        spread(&status, &hint_row(&hints), columns)
    };
    frame.render_widget(row, area);
}

fn status(Scene { session, views, focus, toast, outage, theme, .. }: &Scene<'_>) -> Styled {
    if let Some(toast) = toast {
        return Styled::new(toast, theme.warning);
    }
    if let Some(reason) = outage {
        return Styled::new(&format!("reconnecting… {reason}"), theme.warning);
    }
    if let Some(Overlay::Search { failure: Some(failure), .. }) = focus.overlay() {
        return Styled::new(failure, theme.warning);
    }
    // A plan that waits needs the whole row for its keys.
    if focus.question().is_some_and(|id| views.questions.is_plan(id)) {
        return Styled::default();
    }
    if !views.questions.is_empty() {
        return Styled::new("waiting for you", theme.warning);
    }
    let elapsed = session.busy_since().map(|since| since.elapsed()).unwrap_or_default();
    let seconds = elapsed.as_secs();
    let doing = match session.activity() {
        Activity::Idle => return Styled::default(),
        Activity::Thinking => format!("thinking · {seconds} s"),
        Activity::Working => format!("working · {seconds} s"),
        Activity::Summarising => format!("summarising · {seconds} s"),
        Activity::Checking => format!("checking · {seconds} s"),
        Activity::Waiting(what) => format!("{what} · {seconds} s"),
        Activity::Retrying { reason, at } => {
            let left = match clock::between(clock::now(), *at).as_secs_f64().ceil() {
                seconds @ ..=600.0 => format!("{seconds} s"),
                seconds => crate::text::roughly(seconds),
            };
            // The reason starts with the URL, which tells the user least.
            let reason = reason.split_once(' ').map_or(&**reason, |(_, rest)| rest);
            format!("retry in {left} (esc cancels): the server {reason}")
        }
    };
    let step = (elapsed.as_millis() / SPINNER_INTERVAL.as_millis()) as usize;
    Styled::new(&format!("{} ", SPINNER[step % SPINNER.len()]), theme.accent)
        .with(&doing, theme.muted)
}

fn hints(scene @ Scene { session, views, focus, .. }: &Scene<'_>) -> Hints {
    let has_question = !views.questions.is_empty();
    let tab = ("tab", if has_question { "answer" } else { "next view" });
    let answer = Vec::from_iter(has_question.then_some(tab));
    match (focus.overlay(), focus.view(), focus.question().and_then(|id| views.questions.get(id))) {
        (Some(Overlay::Search { .. }), ..) => {
            vec![("enter", "earlier"), ("↓", "later"), ("esc", "close")]
        }
        (Some(Overlay::Confirm(confirmation)), ..) => confirmation.hints(),
        (Some(Overlay::Picker(_) | Overlay::Sessions(_)), ..) => {
            vec![("↑↓", "move"), ("enter", "choose"), ("esc", "close")]
        }
        (None, View::Plan, Some(_)) => views.plan.hints(true),
        (None, _, Some(card)) if card.has_field() => card.hints(),
        (None, View::Agents, focused) => {
            let has_others = views.questions.iter().count() > usize::from(focused.is_some());
            views.agents.hints(session.subagents(), has_others)
        }
        (None, _, Some(_)) => {
            vec![("esc", "interrupt"), ("tab", "composer"), hint(Action::NextView, "next view")]
        }
        (None, View::Plan, None) => [views.plan.hints(false), vec![tab]].concat(),
        (None, View::Away, None) => [answer, away::hints(session.absence())].concat(),
        (None, View::Timeline, None) => [answer, views.timeline.hints()].concat(),
        (None, View::Changes, None) => [answer, views.changes.hints()].concat(),
        (None, View::Session, None) => composer_hints(scene, tab.1),
    }
}

fn composer_hints(Scene { session, composer, .. }: &Scene<'_>, tab_help: &'static str) -> Hints {
    if composer.is_completing() {
        return vec![("↑↓", "move"), ("tab", "complete"), ("esc", "close")];
    }
    let (commands, keys) = (hint(Action::Palette, "commands"), ("?", "keys"));
    let interrupt = hint(Action::Interrupt, "interrupt");
    let newline = hint(Action::Newline, "new line");
    match (session.is_busy(), composer.is_empty()) {
        (true, true) => vec![interrupt, hint(Action::Detach, "detach"), commands, keys],
        (true, false) => {
            let send = if session.subagents().running() > 0 { "queue" } else { "steer" };
            vec![hint(Action::Send, send), newline, interrupt]
        }
        (false, true) if session.info().origin.is_some() && session.has_begun() => {
            vec![hint(Action::Next, tab_help), ("/merge", "into your folder"), commands, keys]
        }
        (false, true) => {
            vec![hint(Action::Next, tab_help), hint(Action::NextMode, "mode"), commands, keys]
        }
        (false, false) => {
            vec![hint(Action::Send, "send"), newline, hint(Action::ExternalEditor, "editor")]
        }
    }
}
