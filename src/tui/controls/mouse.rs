//! The wheel, clicks and drags. They act on what the last frame put under the pointer.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use crate::tui::app::App;
use crate::tui::selection::Selection;
use crate::tui::views::View;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        match (mouse.kind, &mut self.selection) {
            (MouseEventKind::ScrollUp, _) => self.wheel(-WHEEL_ROWS, at),
            (MouseEventKind::ScrollDown, _) => self.wheel(WHEEL_ROWS, at),
            (MouseEventKind::Down(MouseButton::Left), _) => {
                self.selection = Some(Selection::new(at))
            }
            (MouseEventKind::Drag(MouseButton::Left), Some(selection)) => selection.extend(at),
            (MouseEventKind::Up(MouseButton::Left), Some(selection)) if !selection.is_click() => {
                selection.release()
            }
            (MouseEventKind::Up(MouseButton::Left), Some(_)) => {
                self.selection = None;
                self.click(at);
            }
            _ => {}
        }
    }

    fn wheel(&mut self, rows: isize, at: Position) {
        self.selection = None;
        let session = &mut self.session;
        match (session.view, session.cards.front_mut()) {
            (View::Session, Some(card)) if at.y >= self.transcript_area.bottom() => {
                card.pager.scroll(rows)
            }
            (View::Session, _) => session.transcript.scroll(rows, &self.theme),
            (View::Plan, _) => session.plan.pan(0, rows),
            (View::Agents, _) => session.agents.wheel(rows, at, &self.theme),
            (View::Changes, _) => session.changes.scroll(rows),
            (View::Timeline, _) => session.timeline.scroll(rows),
            (View::Away, _) => session.away.scroll(rows),
        }
    }

    fn click(&mut self, at: Position) {
        let tab = self.tabs.iter().find(|(area, _)| area.contains(at)).map(|(_, view)| *view);
        match (tab, self.session.view) {
            _ if self.overlay.is_some() => {}
            (Some(view), _) => self.show(view),
            (None, View::Session) if self.transcript_area.contains(at) => {
                self.session
                    .transcript
                    .toggle_at((at.y - self.transcript_area.y).into(), &self.theme);
            }
            (None, View::Agents) => {
                if let Some(agent) = self.session.agents.at(at) {
                    self.focus_pane(agent);
                }
            }
            (None, View::Changes) => self.session.changes.click(at),
            (None, View::Timeline) => self.session.timeline.click(at),
            (None, View::Plan) => self.session.plan.click(at),
            (None, View::Session | View::Away) => {}
        }
    }
}
