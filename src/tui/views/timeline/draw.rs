//! The tree, the table of attempts, and the preview.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::tree::Twig;
use super::{TimelineView, trial};
use crate::protocol::{Preview, Trial, Waypoint, WaypointKind};
use crate::text;
use crate::tui::text::{Row, Styled, diff, spread};
use crate::tui::theme::Theme;
use crate::tui::views::{first_in_sight, panel};

const TREE_BESIDE_FROM: u16 = 130;
const UNCOVERED: &str = " Your own edits, build output and packages stay as they are. ";

impl TimelineView {
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        if self.is_stale {
            return;
        } else if self.twigs.is_empty() {
            let words = Styled::new(
                "Each prompt, and each step that changes files, becomes a point to go back to.",
                theme.muted,
            );
            let area = area.inner(Margin::new(1, 0));
            return frame.render_widget(Text::from(words.wrap(area.width.into())), area);
        }
        let has_table = !self.is_confirming && self.selected().and_then(trial).is_some();
        let [tree, detail] = if area.width >= TREE_BESIDE_FROM {
            Layout::horizontal([Length(area.width * 2 / 5), Fill(1)]).areas(area)
        } else {
            let rows =
                self.twigs.len().min(usize::from(area.height) / if has_table { 5 } else { 3 });
            Layout::vertical([Length(rows as u16 + 2), Fill(1)]).areas(area)
        };
        let columns = usize::from(detail.width).saturating_sub(4);
        let rows = if has_table {
            self.table(columns, usize::from(detail.height) / 3, theme)
        } else {
            Vec::new()
        };
        let [table, preview] =
            Layout::vertical([Length(if has_table { rows.len() as u16 + 2 } else { 0 }), Fill(1)])
                .areas(detail);
        self.draw_tree(frame, tree, theme);
        if let Some(selected) = self.selected().and_then(trial).filter(|_| has_table) {
            let before =
                selected.figures_before.words().map(|figure| format!(" · the figure was {figure}"));
            let title = Styled::new("Attempts", Style::new().bold())
                .with(&before.unwrap_or_default(), theme.muted);
            let block = panel(&title, theme.border, table.width);
            frame.render_widget(Text::from(rows), block.inner(table));
            frame.render_widget(block, table);
        }
        self.draw_preview(frame, preview, theme);
    }

    fn draw_tree(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let selected = self.selected_row();
        let place = format!(" · {} of {}", selected + 1, self.twigs.len());
        let block = panel(
            &Styled::new("Timeline", Style::new().bold()).with(&place, theme.muted),
            theme.border,
            area.width,
        );
        let inner = block.inner(area);
        let (columns, height) = (usize::from(inner.width), usize::from(inner.height));
        let first = first_in_sight(selected, self.twigs.len(), height);
        let row = |(at, twig): (usize, &Twig)| {
            let row = self.twig_row(twig, at == selected, columns, theme);
            if at == selected { row.patch_style(theme.selected) } else { row }
        };
        frame.render_widget(block, area);
        frame.render_widget(
            Text::from_iter(self.twigs.iter().enumerate().skip(first).take(height).map(row)),
            inner,
        );
        self.list = (inner, first);
    }

    fn twig_row(
        &self,
        Twig { point, rail }: &Twig,
        is_selected: bool,
        columns: usize,
        theme: &Theme,
    ) -> Row {
        let words = if point.is_live { Style::new() } else { theme.muted };
        let (glyph, style, cost) = match &point.kind {
            WaypointKind::Prompt => ('›', theme.accent.bold(), None),
            WaypointKind::Step => ('●', words, None),
            WaypointKind::Decision => ('?', theme.warning, None),
            WaypointKind::Rewind => ('←', theme.accent, None),
            WaypointKind::Verdict(status, cost) => (status.glyph(), theme.status(*status), *cost),
            WaypointKind::Attempt(trial) => {
                (trial.standing().0, standing(trial, theme), trial.cost)
            }
        };
        let approach = trial(point).map(|trial| format!(" {}", trial.way.approach));
        let left = Styled::new(if is_selected { "▸ " } else { "  " }, Style::new())
            .with(rail, theme.border)
            .with(&format!("{glyph} "), style)
            .with(
                &point.label,
                if point.kind == WaypointKind::Prompt { words.bold() } else { words },
            )
            .with(&approach.unwrap_or_default(), theme.muted);
        let tags = [(self.marked, " marked"), (self.here, " ◀ here")];
        let tags: String =
            tags.into_iter().filter(|(id, _)| *id == Some(point.id)).map(|(_, tag)| tag).collect();
        let cost = cost.map(|cost| format!(" ${cost:.2}")).unwrap_or_default();
        spread(&left, &Styled::new(&tags, theme.accent).with(&cost, theme.muted), columns)
    }

    /// The selected attempt and those that began beside it: `most` of them, under a heading.
    fn table(&self, columns: usize, most: usize, theme: &Theme) -> Vec<Row> {
        let Some((point, selected)) =
            self.selected().and_then(|point| Some((point, trial(point)?)))
        else {
            return Vec::new();
        };
        let beside = self.twigs.iter().filter(|twig| twig.point.parent == point.parent);
        let trials: Vec<_> = beside.filter_map(|twig| trial(&twig.point)).collect();
        let at = trials.iter().position(|trial| trial.attempt == selected.attempt).unwrap_or(0);
        let first = first_in_sight(at, trials.len(), most);
        let mut lines = Trial::table(trials.iter().copied()).into_iter();
        let heading = Styled::new(&lines.next().unwrap_or_default(), theme.muted).row(columns);
        let rows = lines.zip(&trials).skip(first).take(most).map(|(line, trial)| {
            let row = Styled::new(&line, standing(trial, theme)).row(columns);
            if trial.attempt == selected.attempt { row.patch_style(theme.selected) } else { row }
        });
        [heading].into_iter().chain(rows).collect()
    }

    fn draw_preview(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(point) = self.selected() else { return };
        let files = self.preview.as_ref().map(|preview| match &preview.diffs[..] {
            [only] if preview.files == 1 => format!(" · {}", only.stat.path),
            _ => format!(" · {}", text::count(preview.files, "file")),
        });
        let title = Styled::new(&self.heading(point), Style::new().bold())
            .with(&files.unwrap_or_default(), theme.muted);
        let block = panel(
            &title,
            if self.is_confirming { theme.warning } else { theme.border },
            area.width,
        );
        let block = if self.is_confirming {
            block.title_bottom(Row::styled(UNCOVERED, theme.muted))
        } else {
            block
        };
        let inner = block.inner(area);
        let columns = usize::from(inner.width);
        let objection = trial(point).and_then(Trial::objection);
        let above = objection
            .map(|why| {
                Styled::new(&format!("Not the best, since {why}"), theme.warning).wrap(columns)
            })
            .unwrap_or_default();
        if self.laid_out.as_ref().is_none_or(|(laid_for, _)| *laid_for != (columns, theme.revision))
        {
            self.laid_out = self
                .preview
                .as_ref()
                .map(|preview| ((columns, theme.revision), lay_out(preview, columns, theme)));
        }
        let below = self.laid_out.as_ref().map_or(&[][..], |(_, rows)| rows);
        let row = |at: usize| above.get(at).unwrap_or_else(|| &below[at - above.len()]).clone();
        frame.render_widget(block, area);
        self.pager.draw_lazily(frame, inner, above.len() + below.len(), row, theme);
    }

    fn heading(&self, point: &Waypoint) -> String {
        let name = |point: &Waypoint| text::fit(&point.label, 30);
        match (&point.kind, self.compared()) {
            (WaypointKind::Attempt(_), _) if self.is_confirming => {
                format!("Adopt {}?", name(point))
            }
            (WaypointKind::Prompt | WaypointKind::Decision, _) if self.is_confirming => {
                format!("Go to before “{}”?", name(point))
            }
            _ if self.is_confirming => format!("Go to after “{}”?", name(point)),
            (_, Some(marked)) => format!("{} → {}", name(marked), name(point)),
            (WaypointKind::Prompt | WaypointKind::Verdict(..), _) => "This turn".to_owned(),
            _ => name(point),
        }
    }
}

fn lay_out(preview: &Preview, columns: usize, theme: &Theme) -> Vec<Row> {
    let remarks =
        preview.remarks.iter().flat_map(|remark| Styled::new(remark, theme.warning).wrap(columns));
    let rest = match preview.files.saturating_sub(preview.diffs.len()) {
        _ if preview.files == 0 => Some("No files differ.".to_owned()),
        0 => None,
        more => Some(format!("… and {}", text::count(more, "more file"))),
    };
    let diffs = diff::lay_out_all(&preview.diffs, usize::MAX, columns, theme).0;
    remarks
        .chain(diffs)
        .chain(rest.map(|words| Styled::new(&words, theme.muted).row(columns)))
        .collect()
}

fn standing(trial: &Trial, theme: &Theme) -> Style {
    match (&trial.fault, trial.flagged.is_empty()) {
        (Some(_), _) => theme.bad,
        (None, false) => theme.warning,
        (None, true) if trial.is_best => theme.good,
        (None, true) => Style::new(),
    }
}
