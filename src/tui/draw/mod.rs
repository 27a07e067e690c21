//! Lays out one frame.

mod footer;
mod header;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Span, Text};

use super::actions::Action;
use super::app::{App, Effect, Overlay};
use super::keymap;
use super::selection::mark_hits;
use super::text::{Row, Styled};
use super::views::View;
use crate::plan::TaskState;

const MOST_DRAFT_ROWS: usize = 10;
const MOST_COMPLETIONS: usize = 8;
const MOST_QUEUED: usize = 3;
const MODES: &str = "mode: auto acts freely, plan reads until you approve, ask confirms";
const WELCOME: [(&str, &str); 3] =
    [("@", "mention a file"), ("/", "commands"), ("!", "run a shell command")];

impl App {
    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let rows = Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]);
        let [header, tabs, body, footer] = rows.areas(frame.area());
        self.draw_header(frame, padded(header));
        self.draw_tabs(frame, padded(tabs));
        let [_, spaced] =
            Layout::vertical([Length((body.height > 12).into()), Fill(1)]).areas(body);
        match self.session.view {
            View::Session => self.draw_session(frame, spaced),
            View::Plan => self.session.plan.draw(frame, body, &self.theme),
            View::Agents => {
                self.session.agents.draw(frame, body, &mut self.session.cards, &self.theme)
            }
            View::Timeline => self.session.timeline.draw(frame, body, &self.theme),
            View::Away => self.session.away.draw(frame, spaced, &self.theme),
            View::Changes => self.session.changes.draw(frame, body, &self.theme),
        }
        self.draw_footer(frame, padded(footer));
        if let Some(Overlay::Picker(picker)) = &mut self.overlay {
            picker.draw(frame, body, &self.theme);
        }
        let selection = self.selection.as_mut();
        if let Some(text) = selection.and_then(|s| s.paint(frame.buffer_mut(), self.theme.selected))
        {
            self.cause(Effect::Copy(text));
        }
    }

    /// Until there is a session to show. The draft stands where it will stay.
    pub fn draw_composer_alone(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        let rows = self.composer.editor.height(area.width.saturating_sub(4)).min(MOST_DRAFT_ROWS);
        let [_, composer, _] =
            Layout::vertical([Fill(1), Length(rows as u16), Length(1)]).areas(area);
        self.draw_composer(frame, padded(composer));
    }

    fn draw_session(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let theme = self.theme;
        let (columns, height) = (usize::from(padded(area).width), usize::from(area.height));
        let draft = self.composer.editor.height(area.width.saturating_sub(4));
        let draft = if self.focused_card().is_some() {
            1
        } else {
            draft.min(MOST_DRAFT_ROWS).min(height / 2).max(1)
        };
        let extras = self.extra_rows(columns, height / 3);
        let card = self.session.cards.front_mut().map_or(0, |card| {
            // A question that waits leaves room to read what led to it.
            let room = if card.focused {
                height - (height / 5).clamp(1, 4).min(height)
            } else {
                height / 2
            };
            card.height(area.width, &theme).min(room)
        });
        let rule = usize::from(card == 0);
        let heights = [card, rule, extras.len(), draft].map(|rows| Length(rows as u16));
        let layout = Layout::vertical([Fill(1), heights[0], heights[1], heights[2], heights[3]]);
        let [transcript, card, rule, extra, composer] = layout.areas(area);

        self.draw_transcript(frame, padded(transcript));
        if let Some(question) = self.session.cards.front_mut() {
            question.draw(frame, card, "tab", &theme);
        }
        let label = match self.session.transcript.is_following() {
            true if self.composer.is_in_normal_mode() => " NORMAL ".to_owned(),
            true => String::new(),
            false => format!(
                " ↓ more below · {} ",
                keymap::key_of(Action::ToEnd).unwrap_or("scroll down")
            ),
        };
        frame.render_widget(Span::styled("─".repeat(area.width.into()), theme.border), rule);
        frame.render_widget(Span::styled(label, theme.warning), padded(padded(rule)));
        frame.render_widget(Text::from(extras), padded(extra));
        self.draw_composer(frame, padded(composer));
    }

    /// Messages that wait for the agent's next step, then the completions.
    fn extra_rows(&self, columns: usize, room: usize) -> Vec<Row> {
        let queued = self.session.queued.iter().rev().take(MOST_QUEUED).rev();
        let when = if self.session.agents.count(TaskState::Running) > 0 {
            "↳ after the sub-agents: "
        } else if self.session.cards.is_empty() {
            "↳ at the next step: "
        } else {
            "↳ after your answer: "
        };
        let queued =
            queued.map(|text| Styled::new(when, self.theme.muted).with(text, Style::new()));
        let completions = self.composer.menu.rows(columns, room.min(MOST_COMPLETIONS), &self.theme);
        queued.map(|text| text.row(columns)).chain(completions).collect()
    }

    fn draw_transcript(&mut self, frame: &mut Frame<'_>, area: Rect) {
        self.transcript_area = area;
        // What has come of a journal so far would be laid out only to scroll away.
        if !self.session.caught_up {
            return;
        }
        let (theme, columns) = (&self.theme, usize::from(area.width));
        let mut rows = self.session.transcript.visible(columns, area.height.into(), theme);
        if self.session.transcript.is_empty() {
            rows.extend((!rows.is_empty()).then(Row::default));
            let intro =
                "Ask for a change. Reins runs your checks, and they decide when it is done.\n";
            rows.extend(Styled::new(intro, Style::new()).wrap(columns));
            let modes = (keymap::key_of(Action::NextMode).unwrap_or("/mode"), MODES);
            let tips = WELCOME.into_iter().chain([modes]).map(|(key, does)| {
                Styled::new(&format!("{key:<10}"), theme.accent).with(does, theme.muted)
            });
            rows.extend(tips.map(|tip| tip.row(columns)));
        }
        frame.render_widget(Text::from(rows), area);
        if let Some(Overlay::Search { query, .. }) = &self.overlay {
            mark_hits(frame.buffer_mut(), area, query.text(), theme.found);
        }
    }

    fn draw_composer(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let theme = self.theme;
        if let Some(Overlay::Search { query, .. }) = &mut self.overlay {
            let [label, field] = Layout::horizontal([Length(7), Fill(1)]).areas(area);
            frame.render_widget(Span::styled("find ›", theme.accent.bold()), label);
            return query.draw(frame, field, Style::new(), true);
        }
        let focused = self.overlay.is_none() && self.focused_card().is_none();
        let (mark, text) = if focused {
            (theme.accent.bold(), Style::new())
        } else {
            (theme.muted.dim(), theme.muted.dim())
        };
        let [prompt, field] = Layout::horizontal([Length(2), Fill(1)]).areas(area);
        frame.render_widget(Span::styled("›", mark), prompt);
        self.composer.editor.draw(frame, field, text, focused);
    }
}

fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}
