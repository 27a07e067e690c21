//! Lays out one frame. Drawing may fill a view's caches, but never changes the session.

mod footer;
mod header;
mod session;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

pub use self::footer::SPINNER_INTERVAL;
pub use self::session::draw_startup;
use super::focus::Focus;
use super::input::composer::Composer;
use super::input::mouse::ClickTargets;
use super::overlay::Overlay;
use super::theme::Theme;
use super::views::changes::Outcome;
use super::views::{View, Views};
use crate::view_model::Session;

/// Everything that a frame shows.
pub struct Scene<'a> {
    pub session: &'a Session,
    pub views: &'a mut Views,
    pub focus: &'a mut Focus,
    pub composer: &'a mut Composer,
    pub toast: Option<&'a str>,
    /// The engine's machine, if the engine is remote.
    pub host: Option<&'a str>,
    /// Why the connection is down, while it is.
    pub outage: Option<&'a str>,
    pub theme: &'a Theme,
}

pub fn draw(frame: &mut Frame<'_>, scene: &mut Scene<'_>) -> ClickTargets {
    if let Some(all) = scene.focus.sessions_mut() {
        all.draw(frame, scene.toast.or(scene.outage), scene.theme);
        return ClickTargets::default();
    }
    let rows = Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]);
    let [header, tabs, body, footer] = rows.areas(frame.area());
    header::draw(frame, padded(header), scene.session, scene.host, scene.theme);
    let tabs = header::draw_tabs(frame, padded(tabs), scene);
    let [_, spaced] = Layout::vertical([Length((body.height > 12).into()), Fill(1)]).areas(body);
    let (theme, mut transcript) = (scene.theme, Rect::default());
    match scene.focus.view() {
        View::Session => transcript = session::draw(frame, spaced, scene),
        View::Plan => scene.views.plan.draw(frame, body, theme),
        View::Agents => {
            let Views { agents, questions, transcript, .. } = scene.views;
            let report = transcript.report().map(|(_, report)| report);
            agents.set_report(report.filter(|_| !scene.session.is_busy()), body.width, theme);
            agents.draw(
                frame,
                body,
                scene.session.subagents(),
                questions,
                scene.focus.question(),
                theme,
            )
        }
        View::Changes => {
            let Views { changes, transcript, .. } = scene.views;
            let verdict = transcript.verdict().filter(|_| !scene.session.is_busy());
            changes.draw(
                frame,
                body,
                &Outcome {
                    verdict,
                    is_outdated: scene.session.taken_back().outdates_verdict(),
                    answer: transcript.current_answer(),
                },
                theme,
            )
        }
        View::Timeline => scene.views.timeline.draw(frame, body, theme),
        View::Away => scene.views.away.draw(frame, spaced, scene.session.absence(), theme),
    }
    footer::draw(frame, padded(footer), scene);
    match scene.focus.overlay_mut() {
        Some(Overlay::Picker(picker)) => picker.draw(frame, body, theme),
        Some(Overlay::Confirm(confirmation)) => confirmation.draw(frame, body, theme),
        Some(Overlay::Search { .. } | Overlay::Sessions(_)) | None => {}
    }
    ClickTargets { tabs, transcript }
}

fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}
