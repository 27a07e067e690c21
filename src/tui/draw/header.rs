//! The header, which says where you are and what is enforced, and the tabs under it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::plan::TaskState;
use crate::protocol::{Enforcement, Mode, short_name};
use crate::tui::app::App;
use crate::tui::text::{Styled, spread};
use crate::tui::views::View;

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
            let mut all = Styled::default();
            for (fact, style) in facts.iter().filter(|(fact, _)| !fact.is_empty()) {
                all.push(if all.is_empty() { "" } else { " · " }, theme.muted);
                all.push(fact, *style);
            }
            all
        };
        // The context gives way first, then the model, then the cost.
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
}
