//! The Session view: the transcript, the first question, queued messages and the composer.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Span, Text};

use super::{Scene, padded};
use crate::tui::actions::Action;
use crate::tui::keymap;
use crate::tui::overlay::Overlay;
use crate::tui::selection::highlight_matches;
use crate::tui::text::{Row, Styled};
use crate::tui::views::todo;

const MAX_DRAFT_ROWS: usize = 10;
const MAX_COMPLETIONS: usize = 8;
const MAX_QUEUED: usize = 3;
const MAX_TODO_ROWS: usize = 9;
const MODES: &str = "mode: auto acts freely, plan reads until you approve, ask confirms";
const WELCOME: [(&str, &str); 3] =
    [("@", "mention a file"), ("/", "commands"), ("!", "run a shell command")];

/// Draws only the composer, in the place that it will have once the session is open.
pub fn draw_startup(frame: &mut Frame<'_>, scene: &mut Scene<'_>) {
    let area = frame.area();
    let rows = scene.composer.height(area.width.saturating_sub(4)).min(MAX_DRAFT_ROWS);
    let [_, composer, _] = Layout::vertical([Fill(1), Length(rows as u16), Length(1)]).areas(area);
    draw_composer(frame, padded(composer), scene);
}

/// Returns the transcript's area.
pub fn draw(frame: &mut Frame<'_>, area: Rect, scene: &mut Scene<'_>) -> Rect {
    let (theme, is_asking) = (scene.theme, scene.focus.question().is_some());
    let (columns, height) = (usize::from(padded(area).width), usize::from(area.height));
    let draft = scene.composer.height(area.width.saturating_sub(4));
    let draft = if is_asking { 1 } else { draft.min(MAX_DRAFT_ROWS).min(height / 2).max(1) };
    let mut extras = queued_rows(scene, columns);
    extras.extend(scene.composer.completions().rows(
        columns,
        MAX_COMPLETIONS.min(height / 3),
        theme,
    ));
    // A question without the focus leaves room to read what led to it.
    let room = if is_asking { height - (height / 5).clamp(1, 4).min(height) } else { height / 2 };
    let card = scene.views.questions.first_mut();
    let card = card.map_or(0, |card| card.height(area.width, theme).min(room));
    let rule = usize::from(card == 0);
    // The to-do list is unfolded only while the agent works and nothing else needs the room.
    let list_room = match scene.session.is_busy() && card == 0 && extras.is_empty() {
        true => MAX_TODO_ROWS.min(height / 3),
        false => usize::from(height > card + extras.len() + draft + 5),
    };
    let mut list = todo::rows(scene.session.todo(), columns, list_room, theme);
    if list.len() > 1 {
        list.insert(0, Row::default());
    }
    let heights = [list.len(), card, rule, extras.len(), draft].map(|rows| Length(rows as u16));
    let layout = Layout::vertical([Fill(1)].into_iter().chain(heights));
    let [transcript, list_area, card, rule, extra, composer] = layout.areas(area);
    frame.render_widget(Text::from(list), padded(list_area));

    // Half a journal would be laid out only to scroll away.
    if scene.session.is_caught_up() {
        draw_transcript(frame, padded(transcript), scene);
    }
    if let Some(question) = scene.views.questions.first_mut() {
        question.draw(frame, card, is_asking, "tab", theme);
    }
    let label = match scene.views.transcript.is_following() {
        true if scene.composer.is_in_normal_mode() => " NORMAL ".to_owned(),
        true => String::new(),
        false => {
            format!(" ↓ more below · {} ", keymap::key_of(Action::ToEnd).unwrap_or("scroll down"))
        }
    };
    frame.render_widget(Span::styled("─".repeat(area.width.into()), theme.border), rule);
    frame.render_widget(Span::styled(label, theme.warning), padded(padded(rule)));
    frame.render_widget(Text::from(extras), padded(extra));
    draw_composer(frame, padded(composer), scene);
    padded(transcript)
}

fn queued_rows(Scene { session, views, theme, .. }: &Scene<'_>, columns: usize) -> Vec<Row> {
    let when = if session.subagents().running() > 0 {
        "↳ after the sub-agents: "
    } else if views.questions.is_empty() {
        "↳ at the next step: "
    } else {
        "↳ after your answer: "
    };
    let latest = session.queued().iter().rev().take(MAX_QUEUED).rev();
    latest
        .map(|text| Styled::new(when, theme.muted).with(text, Style::new()).row(columns))
        .collect()
}

fn draw_transcript(frame: &mut Frame<'_>, area: Rect, scene: &mut Scene<'_>) {
    let (theme, columns) = (scene.theme, usize::from(area.width));
    let mut rows = scene.views.transcript.visible(columns, area.height.into(), theme);
    if scene.views.transcript.is_empty() {
        rows.extend((!rows.is_empty()).then(Row::default));
        let intro = "Ask for a change. Reins runs your checks, and they decide when it is done.\n";
        rows.extend(Styled::new(intro, Style::new()).wrap(columns));
        let modes = (keymap::key_of(Action::NextMode).unwrap_or("/mode"), MODES);
        let tips = WELCOME.into_iter().chain([modes]).map(|(key, help)| {
            Styled::new(&format!("{key:<10}"), theme.accent).with(help, theme.muted)
        });
        rows.extend(tips.map(|tip| tip.row(columns)));
    }
    frame.render_widget(Text::from(rows), area);
    if let Some(Overlay::Search { query, .. }) = scene.focus.overlay() {
        highlight_matches(frame.buffer_mut(), area, query.text(), theme.found);
    }
}

fn draw_composer(frame: &mut Frame<'_>, area: Rect, scene: &mut Scene<'_>) {
    let (theme, is_focused) = (scene.theme, scene.focus.is_composer());
    if let Some(Overlay::Search { query, .. }) = scene.focus.overlay_mut() {
        let [label, field] = Layout::horizontal([Length(7), Fill(1)]).areas(area);
        frame.render_widget(Span::styled("find ›", theme.accent.bold()), label);
        return query.draw(frame, field, Style::new(), true);
    }
    let (mark, text) = match is_focused {
        true => (theme.accent.bold(), Style::new()),
        false => (theme.muted.dim(), theme.muted.dim()),
    };
    let [prompt, field] = Layout::horizontal([Length(2), Fill(1)]).areas(area);
    frame.render_widget(Span::styled("›", mark), prompt);
    scene.composer.draw(frame, field, text, is_focused);
}
