//! The wheel, clicks and drags, which act on what the last frame put under the pointer.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::tui::focus::Focus;
use crate::tui::selection::Selection;
use crate::tui::theme::Theme;
use crate::tui::views::{View, Views};

const WHEEL_ROWS: isize = 3;

#[derive(Default)]
pub struct Mouse {
    /// True if the user has left the mouse to the terminal.
    is_released: bool,
    selection: Option<Selection>,
    targets: ClickTargets,
}

/// Where a frame has put the things that can be clicked.
#[derive(Default)]
pub struct ClickTargets {
    pub tabs: Vec<(Rect, View)>,
    pub transcript: Rect,
}

impl Mouse {
    /// Returns whether the mouse is now captured.
    pub fn toggle_capture(&mut self) -> bool {
        self.is_released = !self.is_released;
        !self.is_released
    }

    pub fn clear_selection(&mut self) {
        self.selection = None;
    }

    /// Paints the selection over a finished frame. Returns its text once, when the drag has ended.
    pub fn end_frame(
        &mut self,
        buffer: &mut Buffer,
        targets: ClickTargets,
        theme: &Theme,
    ) -> Option<String> {
        self.targets = targets;
        self.selection.as_mut()?.paint(buffer, theme.selected)
    }

    pub fn handle(
        &mut self,
        event: MouseEvent,
        focus: &mut Focus,
        views: &mut Views,
        theme: &Theme,
    ) {
        let (at, view) = (Position::new(event.column, event.row), focus.view());
        match (event.kind, &mut self.selection) {
            (MouseEventKind::ScrollUp, _) if let Some(all) = focus.sessions_mut() => all.scroll(-1),
            (MouseEventKind::ScrollDown, _) if let Some(all) = focus.sessions_mut() => {
                all.scroll(1)
            }
            (MouseEventKind::ScrollUp, _) => self.scroll(-WHEEL_ROWS, at, view, views, theme),
            (MouseEventKind::ScrollDown, _) => self.scroll(WHEEL_ROWS, at, view, views, theme),
            (MouseEventKind::Down(MouseButton::Left), _) => {
                self.selection = Some(Selection::new(at))
            }
            (MouseEventKind::Drag(MouseButton::Left), Some(selection)) => selection.extend(at),
            (MouseEventKind::Up(MouseButton::Left), Some(selection)) if !selection.is_click() => {
                selection.release()
            }
            (MouseEventKind::Up(MouseButton::Left), Some(_)) => {
                self.selection = None;
                self.click(at, focus, views, theme);
            }
            _ => {}
        }
    }

    fn scroll(&mut self, rows: isize, at: Position, view: View, views: &mut Views, theme: &Theme) {
        self.selection = None;
        match (view, views.questions.first_mut()) {
            (View::Session, Some(card)) if at.y >= self.targets.transcript.bottom() => {
                card.scroll(rows)
            }
            (View::Session, _) => views.transcript.scroll(rows, theme),
            (View::Plan, _) => views.plan.scroll(rows),
            (View::Agents, _) => views.agents.scroll(rows, at, theme),
            (View::Changes, _) => views.changes.scroll(rows),
            (View::Timeline, _) => views.timeline.scroll(rows),
            (View::Away, _) => views.away.scroll(rows),
        }
    }

    fn click(&self, at: Position, focus: &mut Focus, views: &mut Views, theme: &Theme) {
        let ClickTargets { tabs, transcript } = &self.targets;
        match (tabs.iter().find(|(area, _)| area.contains(at)), focus.view()) {
            _ if let Some(all) = focus.sessions_mut() => all.click(at),
            _ if focus.overlay().is_some() => {}
            (Some((_, view)), _) => focus.show(*view, views),
            (None, View::Session) if transcript.contains(at) => {
                views.transcript.toggle_at((at.y - transcript.y).into(), theme)
            }
            (None, View::Agents) if let Some(agent) = views.agents.agent_at(at) => {
                focus.go_to_agent(agent, views)
            }
            (None, View::Changes) => views.changes.click(at),
            (None, View::Timeline) => views.timeline.click(at),
            (None, View::Plan) => views.plan.click(at),
            (None, View::Session | View::Agents | View::Away) => {}
        }
    }

    #[cfg(test)]
    pub fn has_selection(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| !selection.is_click())
    }
}
