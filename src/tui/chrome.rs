//! The header, which says where you are and what is enforced; the tabs; and the last row, which
//! lists the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::actions::Action;
use super::app::{App, Overlay, SPINNER_STEP, View};
use super::keymap::hint;
use super::text::{Styled, spread};
use super::views::{Hints, hint_text};
use crate::clock;
use crate::plan::TaskState;
use crate::protocol::{Activity, Enforcement, Mode, short_name};

const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
/// The header keeps this much for the project's name before it drops figures.
const PLACE_COLUMNS: usize = 22;

impl App {
    pub fn draw_header(&self, frame: &mut Frame<'_>, area: Rect) {
        let (info, theme, columns) = (&self.session.info, &self.theme, usize::from(area.width));
        let folder = info.workspace.file_name().unwrap_or_default().to_string_lossy();
        let branch = info.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
        let place = Styled::new("reins  ", theme.accent.bold())
            .with(
                &self.connection.host.as_ref().map(|host| format!("{host}:")).unwrap_or_default(),
                theme.warning,
            )
            .with(&folder, Style::new())
            .with(&branch, theme.muted);

        let used = self.session.tally.context;
        let context = match info.context.filter(|window| *window > 0) {
            _ if used == 0 => String::new(),
            Some(window) => format!("{}% context", used.saturating_mul(100) / window),
            None => format!("{:.1}k tokens", used as f64 / 1e3),
        };
        let cost = match self.session.tally.cost() {
            Some(cost) => format!(
                "${cost:.2}{}",
                info.max_cost.map(|most| format!(" of ${most:.2}")).unwrap_or_default()
            ),
            None if self.session.tally.has_unknown_price() => "$?".to_owned(),
            None => String::new(),
        };
        let mode = if info.mode == Mode::Plan { theme.warning } else { theme.accent };
        let (guard, guard_style) = match info.sandbox {
            Enforcement::Full => ("sandboxed", theme.muted),
            Enforcement::Partial(_) => ("partial sandbox", theme.warning),
            Enforcement::Unavailable(_) => ("no sandbox", theme.bad),
            Enforcement::Waived => ("unconfined", theme.bad),
        };
        let dial = info.dial.map(|dial| format!(" ({dial})")).unwrap_or_default();
        let mut facts = [
            (crate::text::fit(short_name(&info.model), 28) + &dial, theme.muted),
            (info.mode.to_string(), mode.bold()),
            (guard.to_owned(), guard_style),
            (context, theme.muted),
            (cost, theme.muted),
        ];
        let joined = |facts: &[(String, Style)]| {
            facts.iter().filter(|(fact, _)| !fact.is_empty()).fold(
                Styled::default(),
                |all, (fact, style)| {
                    let gap = if all.is_empty() { "" } else { " · " };
                    all.with(gap, theme.muted).with(fact, *style)
                },
            )
        };
        for least_needed in [3, 0, 4] {
            if joined(&facts).width() + place.width().min(PLACE_COLUMNS) + 2 > columns {
                facts[least_needed].0.clear();
            }
        }
        frame.render_widget(spread(&place, &joined(&facts), columns), area);
    }

    pub fn draw_tabs(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let session = &self.session;
        let needed = session.cards.iter().find(|card| card.ask.agent.is_main());
        let needed = needed.map(|card| if card.is_plan() { View::Plan } else { View::Session });
        let asking = session.cards.iter().filter(|card| !card.ask.agent.is_main()).count();
        let agents = match session.agents.count(TaskState::Running) {
            0 => "Agents".to_owned(),
            count => format!("Agents {count}"),
        };
        let changes = match session.changes.len() {
            0 => "Changes".to_owned(),
            count => format!("Changes {count}"),
        };
        let plan = session.plan.files_done().map(|(done, all)| format!(" {done}/{all}"));
        let plan = format!("Plan{}", plan.unwrap_or_default());
        self.tabs.clear();
        let mut x = area.x;
        let tabs = [
            (View::Session, "Session"),
            (View::Plan, &plan),
            (View::Agents, &agents),
            (View::Changes, &changes),
            (View::Timeline, "Timeline"),
            (View::Away, "Away"),
        ];
        let is_there = |view: View| match view {
            View::Agents => !session.agents.is_empty(),
            View::Away => session.away.has_news() || session.view == view,
            View::Session | View::Plan | View::Changes | View::Timeline => true,
        };
        for (view, name) in tabs.into_iter().filter(|(view, _)| is_there(*view)) {
            let (open, close, style) = if view == session.view {
                ("[", "]", Style::new().bold())
            } else {
                ("", "", self.theme.muted)
            };
            let alert = match view {
                View::Agents if asking > 0 => format!(" !{asking}"),
                _ if needed == Some(view) => " !".to_owned(),
                _ => String::new(),
            };
            let tab = Styled::new(open, style)
                .with(name, style)
                .with(&alert, self.theme.warning.bold())
                .with(close, style);
            let place = Rect { x, width: tab.width() as u16, ..area }.intersection(area);
            frame.render_widget(tab.row(place.width.into()), place);
            self.tabs.push((place, view));
            x = x.saturating_add(tab.width() as u16 + 2);
        }
        let presence = match self.countdown() {
            _ if self.session.away.is_away() => Styled::new("away", self.theme.warning.bold()),
            countdown => Styled::new(&countdown.unwrap_or_default().0, self.theme.muted),
        };
        let rest = Rect { x, ..area }.intersection(area);
        frame.render_widget(presence.row(rest.width.into()).right_aligned(), rest);
    }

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
        let (escape, back) = (("esc", "interrupt"), ("esc", "back"));
        let tab = ("tab", if card.is_some() { "answer" } else { "next view" });
        let rest = [hint(Action::Palette, "commands"), ("?", "keys")];
        let (interrupt, newline) =
            (hint(Action::Interrupt, "interrupt"), hint(Action::Newline, "new line"));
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
            (None, View::Away, None) => {
                [Vec::from_iter(card.map(|_| tab)), session.away.hints()].concat()
            }
            (None, View::Timeline, None) => {
                [Vec::from_iter(card.map(|_| tab)), session.timeline.hints()].concat()
            }
            (None, View::Changes, None) => {
                [card.map(|_| tab).into_iter().collect(), session.changes.hints(), vec![back]]
                    .concat()
            }
            (None, View::Session, None) if self.composer.menu.len() > 0 => {
                vec![("↑↓", "move"), ("tab", "complete"), ("esc", "close")]
            }
            (None, View::Session, None) => match (session.busy_since, self.composer.is_empty()) {
                (Some(_), true) => {
                    [&[interrupt, hint(Action::Detach, "detach")][..], &rest].concat()
                }
                (Some(_), false) => {
                    let is_later = session.agents.count(TaskState::Running) > 0;
                    vec![
                        hint(Action::Send, if is_later { "queue" } else { "steer" }),
                        newline,
                        interrupt,
                    ]
                }
                (None, true) => {
                    [&[hint(Action::Next, tab.1), hint(Action::NextMode, "mode")][..], &rest]
                        .concat()
                }
                (None, false) => {
                    vec![
                        hint(Action::Send, "send"),
                        newline,
                        hint(Action::ExternalEditor, "editor"),
                    ]
                }
            },
        }
    }
}
