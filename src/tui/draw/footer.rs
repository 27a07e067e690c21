//! The last row: what the agent is doing, and the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;

use crate::clock;
use crate::plan::TaskState;
use crate::protocol::Activity;
use crate::tui::actions::Action;
use crate::tui::app::{App, Overlay, SPINNER_STEP};
use crate::tui::keymap::hint;
use crate::tui::text::{Styled, spread};
use crate::tui::views::{Hints, View, hint_text};

const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];

impl App {
    pub fn draw_footer(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let (theme, columns) = (self.theme, usize::from(area.width));
        let is_typing = match self.session.view {
            View::Session | View::Timeline | View::Away => false,
            View::Plan => self.session.plan.draw_field(frame, area, &theme),
            View::Agents => self.session.agents.draw_field(frame, area, &theme),
            View::Changes => self.session.changes.draw_field(frame, area, &theme),
        };
        if is_typing {
            return;
        }
        let status = self.status();
        let mut hints = self.hints();
        hints.retain(|(key, _)| !key.is_empty());
        let hint_row = |hints: &Hints| hint_text(hints, theme.accent, theme.muted);
        // A message has the row to itself; otherwise the last hints give way first.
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

    fn status(&self) -> Styled {
        let (session, theme) = (&self.session, &self.theme);
        if let Some((toast, _)) = &self.toast {
            return Styled::new(toast, theme.warning);
        }
        if let Some(why) = &self.connection.outage {
            return Styled::new(&format!("reconnecting… {why}"), theme.warning);
        }
        if let Some(Overlay::Search { miss: Some(miss), .. }) = &self.overlay {
            return Styled::new(miss, theme.warning);
        }
        // The plan has the whole screen, and its keys need the row.
        if self.asked_plan().is_some() {
            return Styled::default();
        }
        if !session.cards.is_empty() {
            return Styled::new("waiting for you", theme.warning);
        }
        let elapsed = session.busy_since.map(|since| since.elapsed()).unwrap_or_default();
        let seconds = elapsed.as_secs();
        let doing = match &session.activity {
            Activity::Idle => return Styled::default(),
            Activity::Thinking => format!("thinking · {seconds} s"),
            Activity::Working => format!("working · {seconds} s"),
            Activity::Summarising => format!("summarising · {seconds} s"),
            Activity::Checking => format!("checking · {seconds} s"),
            Activity::Waiting(words) => format!("{words} · {seconds} s"),
            Activity::Retrying { reason, at } => {
                let left = match clock::between(clock::now(), *at).as_secs_f64().ceil() {
                    seconds @ ..=600.0 => format!("{seconds} s"),
                    seconds => crate::text::roughly(seconds),
                };
                // The reason starts with the URL, which is the least news.
                let reason = reason.split_once(' ').map_or(&**reason, |(_, rest)| rest);
                format!("retry in {left} (esc cancels): the server {reason}")
            }
        };
        let step = (elapsed.as_millis() / SPINNER_STEP.as_millis()) as usize;
        Styled::new(&format!("{} ", SPINNER[step % SPINNER.len()]), theme.accent)
            .with(&doing, theme.muted)
    }

    fn hints(&self) -> Hints {
        let session = &self.session;
        let card = session.cards.front();
        let escape = ("esc", "interrupt");
        let tab = ("tab", if card.is_some() { "answer" } else { "next view" });
        let answer = Vec::from_iter(card.map(|_| tab));
        match (&self.overlay, session.view, card.filter(|card| card.focused)) {
            (Some(Overlay::Search { .. }), ..) => {
                vec![("enter", "earlier"), ("↓", "later"), ("esc", "close")]
            }
            (Some(Overlay::Picker(_)), ..) => {
                vec![("↑↓", "move"), ("enter", "choose"), ("esc", "close")]
            }
            (None, View::Plan, Some(_)) => session.plan.hints(true),
            (None, _, Some(card)) if card.words.is_some() => card.hints(),
            (None, View::Agents, focused) => {
                session.agents.hints(session.cards.len() > usize::from(focused.is_some()))
            }
            (None, _, Some(_)) => {
                vec![escape, ("tab", "composer"), hint(Action::NextView, "next view")]
            }
            (None, View::Plan, None) => [session.plan.hints(false), vec![tab]].concat(),
            (None, View::Away, None) => [answer, session.away.hints()].concat(),
            (None, View::Timeline, None) => [answer, session.timeline.hints()].concat(),
            (None, View::Changes, None) => [answer, session.changes.hints()].concat(),
            (None, View::Session, None) => self.composer_hints(tab.1),
        }
    }

    /// `next` is what Tab does.
    fn composer_hints(&self, next: &'static str) -> Hints {
        if self.composer.menu.len() > 0 {
            return vec![("↑↓", "move"), ("tab", "complete"), ("esc", "close")];
        }
        let (commands, keys) = (hint(Action::Palette, "commands"), ("?", "keys"));
        let interrupt = hint(Action::Interrupt, "interrupt");
        let newline = hint(Action::Newline, "new line");
        match (self.session.busy_since, self.composer.is_empty()) {
            (Some(_), true) => vec![interrupt, hint(Action::Detach, "detach"), commands, keys],
            (Some(_), false) => {
                let is_later = self.session.agents.count(TaskState::Running) > 0;
                let send = hint(Action::Send, if is_later { "queue" } else { "steer" });
                vec![send, newline, interrupt]
            }
            (None, true) => {
                vec![hint(Action::Next, next), hint(Action::NextMode, "mode"), commands, keys]
            }
            (None, false) => {
                vec![hint(Action::Send, "send"), newline, hint(Action::ExternalEditor, "editor")]
            }
        }
    }
}
