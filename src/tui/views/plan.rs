//! The Plan view: the layers in order, and the commands that approval lets Reins run.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Span, Text};

use super::pager::Pager;
use crate::plan::{self, Change, Plan};
use crate::text;
use crate::tui::text::{Row, Styled, indent};
use crate::tui::theme::Theme;

const GUTTER: usize = 11;

#[derive(Default)]
pub struct PlanView {
    plan: Option<Plan>,
    warnings: Vec<String>,
    pub approved: Option<bool>,
    pub pager: Pager,
    /// The commands that approval allows have been on the screen, to their end.
    pub checks_seen: bool,
}

impl PlanView {
    pub fn new(plan: Plan, warnings: Vec<String>) -> Self {
        Self { plan: Some(plan), warnings, ..Self::default() }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let area = area.inner(Margin::new(1, 0));
        let (columns, height) = (usize::from(area.width), usize::from(area.height));
        let Some(plan) = &self.plan else {
            let hint = "There is no plan yet. Ask for one, or switch to plan mode with shift+tab.";
            return frame
                .render_widget(Text::from(Styled::new(hint, theme.muted).wrap(columns)), area);
        };
        let mut parts = vec![self.heading(plan, columns, theme)];
        parts.extend(plan.outline().iter().map(|s| section(s.title, &s.rows, columns, theme)));
        let roomy = parts.iter().map(|part| part.len() + 1).sum::<usize>() <= height;
        // The commands stay in sight however long the plan is, since `y` approves them too.
        let has_checks = !plan.all_checks().is_empty();
        let pinned = parts
            .pop_if(|checks| has_checks && !roomy && checks.len() <= height / 2)
            .unwrap_or_default();
        let rows = if roomy { parts.join(&Row::default()) } else { parts.concat() };
        let heights = [
            Constraint::Max(rows.len().min(height) as u16),
            Constraint::Length(pinned.len() as u16),
        ];
        let [scrolling, fixed] = Layout::vertical(heights).areas(area);
        self.pager.draw(frame, scrolling, &rows, theme);
        self.checks_seen |= !has_checks || !pinned.is_empty() || self.pager.shows_end();
        frame.render_widget(Text::from(pinned), fixed);
    }

    fn heading(&self, plan: &Plan, columns: usize, theme: &Theme) -> Vec<Row> {
        let files = plan.tasks.iter().map(|task| task.files.len()).sum();
        let counts =
            [(plan.tasks.len(), "task"), (files, "file"), (plan.all_checks().len(), "check")];
        let (state, style) = match self.approved {
            Some(true) => (" · ✓ approved", theme.good),
            Some(false) => (" · ✗ rejected", theme.bad),
            None => ("", theme.muted),
        };
        let mut heading = Styled::new(&plan.goal, Style::new().bold()).with("\n", Style::new());
        heading
            .push(&counts.map(|(number, noun)| text::count(number, noun)).join(" · "), theme.muted);
        heading.push(state, style);
        self.warnings
            .iter()
            .for_each(|warning| heading.push(&format!("\n! {warning}"), theme.warning));
        heading.wrap(columns)
    }
}

fn section(title: &str, rows: &[plan::Row], columns: usize, theme: &Theme) -> Vec<Row> {
    let mut body = Vec::new();
    for row in rows {
        let style = theme.change(row.change);
        let sign = Span::styled(format!("{} ", Change::sign(row.change)), style);
        let text = Styled::new(&row.text, style).with("  ", style).with(&row.detail, theme.muted);
        body.extend(text.hang(&sign, &Span::raw("    "), columns.saturating_sub(GUTTER + 2)));
    }
    if body.is_empty() {
        body.push(Span::styled("  no change", theme.muted).into());
    }
    let title = Span::styled(text::pad(title, GUTTER), theme.accent.bold());
    indent(body, &title, &Span::raw(" ".repeat(GUTTER)))
}
