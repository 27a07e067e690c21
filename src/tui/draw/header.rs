//! The header, which says where you are and what is enforced, and the tabs under it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::Scene;
use crate::protocol::{Enforcement, Mode, SessionState, short_name};
use crate::tui::actions::Action;
use crate::tui::keymap;
use crate::tui::text::{Styled, spread};
use crate::tui::theme::Theme;
use crate::tui::views::View;
use crate::view_model::Session;

/// The header drops facts before it cuts the project's name shorter than this.
const MIN_PROJECT_COLUMNS: usize = 22;

pub fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    session: &Session,
    host: Option<&str>,
    theme: &Theme,
) {
    let (info, usage_total, columns) =
        (session.info(), session.usage_total(), usize::from(area.width));
    let folder = info.workspace.file_name().unwrap_or_default().to_string_lossy();
    let branch = info.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
    let is_own = |name: &&str| Some(*name) != info.branch.as_deref();
    let name = session.name().filter(is_own).map(|name| format!("  {name}")).unwrap_or_default();
    let project = Styled::new("reins  ", theme.accent.bold())
        .with(&host.map(|host| format!("{host}:")).unwrap_or_default(), theme.warning)
        .with(&folder, Style::new())
        .with(&branch, theme.muted)
        .with(&name, Style::new());

    let used = usage_total.context;
    let context = match info.context.filter(|window| *window > 0) {
        _ if used == 0 => String::new(),
        Some(window) => format!("{}% context", used.saturating_mul(100) / window),
        None => format!("{:.1}k tokens", used as f64 / 1e3),
    };
    let subscription = session.subscription();
    let cost = match usage_total.cost() {
        Some(0.0) if subscription.is_some() => String::new(),
        Some(cost) => format!(
            "${cost:.2}{}",
            info.max_cost.map(|limit| format!(" of ${limit:.2}")).unwrap_or_default()
        ),
        None if usage_total.has_unknown_price() => "$?".to_owned(),
        None => String::new(),
    };
    let mode = if info.mode == Mode::Plan { theme.warning } else { theme.accent };
    let (sandbox, sandbox_style) = match info.sandbox {
        Enforcement::Full => ("sandboxed", theme.muted),
        Enforcement::Partial(_) => ("partial sandbox", theme.warning),
        Enforcement::Unavailable(_) => ("no sandbox", theme.bad),
        Enforcement::Waived => ("unconfined", theme.bad),
    };
    let dial = info.dial.map(|dial| format!(" ({dial})")).unwrap_or_default();
    let effort = info.effort.as_ref().map(|effort| format!(" {}", crate::text::fit(effort, 8)));
    let mut facts = [
        (
            crate::text::fit(short_name(&info.model), 28) + &dial + &effort.unwrap_or_default(),
            theme.muted,
        ),
        (info.mode.to_string(), mode.bold()),
        (sandbox.to_owned(), sandbox_style),
        (context, theme.muted),
        (cost, theme.muted),
        (subscription.unwrap_or_default(), theme.muted),
    ];
    let joined = |facts: &[(String, Style)]| {
        let mut all = Styled::default();
        for (fact, style) in facts.iter().filter(|(fact, _)| !fact.is_empty()) {
            all.push(if all.is_empty() { "" } else { " · " }, theme.muted);
            all.push(fact, *style);
        }
        all
    };
    // On a narrow screen the context is dropped first, then the model, then what pays.
    for least_needed in [3, 0, 5, 4] {
        if joined(&facts).width() + project.width().min(MIN_PROJECT_COLUMNS) + 2 > columns {
            facts[least_needed].0.clear();
        }
    }
    frame.render_widget(spread(&project, &joined(&facts), columns), area);
}

/// Returns where each tab was drawn.
pub fn draw_tabs(frame: &mut Frame<'_>, area: Rect, scene: &Scene<'_>) -> Vec<(Rect, View)> {
    let (Scene { session, views, theme, .. }, current) = (scene, scene.focus.view());
    let waiting_in = views.questions.iter().find(|card| card.ask().agent.is_main());
    let waiting_in = waiting_in.map(|card| if card.is_plan() { View::Plan } else { View::Session });
    let asking = views.questions.iter().filter(|card| !card.ask().agent.is_main()).count();
    let agents = match session.subagents().running() {
        0 => "Agents".to_owned(),
        count => format!("Agents {count}"),
    };
    let changes = match views.changes.file_count() {
        0 => "Changes".to_owned(),
        count => format!("Changes {count}"),
    };
    let plan = views.plan.files_done().map(|(done, all)| format!(" {done}/{all}"));
    let plan = format!("Plan{}", plan.unwrap_or_default());
    let (mut x, mut targets) = (area.x, Vec::new());
    let tabs = [
        (View::Session, "Session"),
        (View::Plan, &plan),
        (View::Agents, &agents),
        (View::Changes, &changes),
        (View::Timeline, "Timeline"),
        (View::Away, "Away"),
    ];
    let is_listed = |view: View| match view {
        View::Agents => !session.subagents().is_empty(),
        View::Away => session.has_away_report() || current == view,
        View::Session | View::Plan | View::Changes | View::Timeline => true,
    };
    for (view, name) in tabs.into_iter().filter(|(view, _)| is_listed(*view)) {
        let (open, close, style) =
            if view == current { ("[", "]", Style::new().bold()) } else { ("", "", theme.muted) };
        let alert = match view {
            View::Agents if asking > 0 => format!(" !{asking}"),
            _ if waiting_in == Some(view) => " !".to_owned(),
            _ => String::new(),
        };
        let tab = Styled::new(open, style)
            .with(name, style)
            .with(&alert, theme.warning.bold())
            .with(close, style);
        let place = Rect { x, width: tab.width() as u16, ..area }.intersection(area);
        frame.render_widget(tab.row(place.width.into()), place);
        targets.push((place, view));
        x = x.saturating_add(tab.width() as u16 + 2);
    }
    let presence = match views.questions.countdown(session) {
        _ if session.is_away() => Styled::new("away", theme.warning.bold()),
        Some((countdown, _)) => Styled::new(&countdown, theme.muted),
        None => other_sessions(session, theme),
    };
    let rest = Rect { x, ..area }.intersection(area);
    frame.render_widget(presence.row(rest.width.into()).right_aligned(), rest);
    targets
}

/// What the other sessions need or do, with the key that shows them.
fn other_sessions(session: &Session, theme: &Theme) -> Styled {
    let count = |state| session.count_others(state);
    let words = match (count(SessionState::NeedsYou), count(SessionState::Working)) {
        (0, 0) => return Styled::default(),
        (0, working) => Styled::new(&format!("● {working} more at work  "), theme.muted),
        (1, _) => Styled::new("! 1 more needs you  ", theme.warning.bold()),
        (waiting, _) => Styled::new(&format!("! {waiting} more need you  "), theme.warning.bold()),
    };
    words.with(keymap::key_of(Action::ShowSessions).unwrap_or("/sessions"), theme.accent)
}
