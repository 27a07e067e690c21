//! The list of files with the outline of one, beside or above its diff.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::{ChangesView, Purpose};
use crate::protocol::{ChangedFile, FileStat, Kept, Scope};
use crate::text;
use crate::tui::text::{Row, Styled, diff, spread};
use crate::tui::theme::Theme;
use crate::tui::views::{draw_field, first_in_sight, panel};

const LIST_BESIDE_FROM: u16 = 100;
/// Two columns of code need the room more than the list does.
const LIST_BESIDE_BOTH_SIDES_FROM: u16 = 150;
const STACKED_ROWS: usize = 5;

impl ChangesView {
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        if self.files.is_empty() {
            let words = self
                .failure
                .clone()
                .unwrap_or_else(|| format!("No files have changed {}.", self.scope_words()));
            let area = area.inner(Margin::new(1, 0));
            return frame.render_widget(
                Text::from(Styled::new(&words, theme.muted).wrap(area.width.into())),
                area,
            );
        }
        let least = if self.manner.is_side_by_side {
            LIST_BESIDE_BOTH_SIDES_FROM
        } else {
            LIST_BESIDE_FROM
        };
        let [list, detail] = if area.width >= least {
            Layout::horizontal([Constraint::Length((area.width / 3).min(44)), Constraint::Fill(1)])
                .areas(area)
        } else {
            // Not by the outline, so that the diff stays put from file to file.
            let height =
                (self.len() + 2).min(STACKED_ROWS).min(usize::from(area.height) / 4 + 1) as u16 + 2;
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
        };
        self.draw_list(frame, list, theme);
        self.draw_diff(frame, detail, theme);
    }

    fn scope_words(&self) -> String {
        match &self.scope {
            Scope::Turn => "in this turn".into(),
            Scope::Session => "in this session".into(),
            Scope::Head => "since HEAD".into(),
            Scope::Agent(agent) => format!("by agent {}", text::printable_line(&agent.to_string())),
        }
    }

    fn draw_diff(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let Some(file) = self.files.get(self.selected) else { return };
        let hunk = self.reader.as_ref().and_then(|reader| {
            Some((reader.hunk()? + 1, reader.diff.hunks.len(), &reader.current_hunk()?.heading))
        });
        let facts = [
            file.stat.from.as_ref().map(|from| format!("was {from}")),
            (file.kept == Kept::All).then(|| "kept".to_owned()),
            (file.kept == Kept::Part).then(|| "not yet kept".to_owned()),
            hunk.map(|(.., heading)| heading.clone()).filter(|heading| !heading.is_empty()),
            hunk.map(|(number, count, _)| format!("{number} of {count}")),
        ];
        let facts: String = facts.iter().flatten().map(|fact| format!(" · {fact}")).collect();
        let path = shortened(
            &file.stat.path,
            usize::from(area.width).saturating_sub(text::width(&facts) + 6).max(20),
        );
        let mut block = panel(
            &Styled::new(&path, Style::new().bold()).with(&facts, theme.muted),
            theme.border,
            area.width,
        );
        if let Some(reader) = &mut self.reader {
            reader.draw(frame, block.inner(area), &self.comments, theme);
            let unseen =
                reader.unseen().into_iter().zip(['↑', '↓']).filter(|(count, _)| *count > 0);
            let words: String = unseen
                .map(|(count, arrow)| format!(" {arrow} {} ", text::count(count, "more line")))
                .collect();
            block = block.title_bottom(Row::styled(words, theme.warning).right_aligned());
        }
        frame.render_widget(block, area);
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let (added, removed) = self
            .files
            .iter()
            .fold((0, 0), |sum, file| (sum.0 + file.stat.added, sum.1 + file.stat.removed));
        let title = Styled::new(&text::count(self.len(), "file"), Style::new().bold());
        let counts = (added + removed > 0).then(|| format!("  +{added} -{removed}"));
        let title = title.with(&counts.unwrap_or_default(), theme.muted);
        let kept = self.files.iter().filter(|file| file.kept == Kept::All).count();
        let kept = if kept > 0 { format!("· {kept} kept ") } else { String::new() };
        let block = panel(&title, theme.border, area.width)
            .title_bottom(Row::styled(format!(" {} {kept}", self.scope_words()), theme.muted));
        let inner = block.inner(area);
        let (columns, height) = (usize::from(inner.width), usize::from(inner.height));

        let symbols = self.reader.as_ref().map_or(&[][..], |reader| &reader.diff.symbols);
        let room = (height / 2).max(height.saturating_sub(self.len()));
        let shown = if symbols.len() > room { room.saturating_sub(1) } else { symbols.len() };
        let rest = (shown < symbols.len() && room > 0)
            .then(|| Styled::new(&format!("… {} more", symbols.len() - shown), theme.muted));
        let outline = symbols[..shown].iter().map(|symbol| diff::symbol(symbol, theme)).chain(rest);
        let outline: Vec<_> =
            outline.map(|text| Styled::new("    ", Style::new()).then(text).row(columns)).collect();

        let room = height - outline.len();
        let first = first_in_sight(self.selected, self.len(), room);
        let (mut rows, mut owners) = (Vec::new(), Vec::new());
        for (index, file) in self.files.iter().enumerate().skip(first).take(room) {
            rows.push(file_row(file, index == self.selected, columns, theme));
            rows.extend(outline.iter().filter(|_| index == self.selected).cloned());
            owners.resize(rows.len(), index);
        }
        frame.render_widget(block, area);
        frame.render_widget(Text::from(rows), inner);
        self.list = (inner, owners);
    }

    /// In the footer's place. Returns whether the user is typing.
    pub fn draw_field(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) -> bool {
        let Some((purpose, editor)) = &mut self.field else { return false };
        let (label, enter) = match (purpose, &self.comments.open) {
            (Purpose::Comment, spot) => {
                (format!("On line {}", spot.as_ref().map_or(0, |spot| spot.number())), "add")
            }
            (Purpose::Search, _) if self.is_unfound => ("No match".to_owned(), "next"),
            (Purpose::Search, _) => ("Search".to_owned(), "next"),
        };
        draw_field(frame, area, &label, editor, &[("enter", enter), ("esc", "close")], theme);
        true
    }
}

fn file_row(file: &ChangedFile, is_selected: bool, columns: usize, theme: &Theme) -> Row {
    let counts = diff::counts(&file.stat, theme);
    let path = shortened(&file.stat.path, columns.saturating_sub(counts.width() + 6));
    let name = match &file.stat.from {
        Some(_) => Styled::new("→ ", theme.accent).with(&path, Style::new()),
        None => diff::name(&FileStat { path, ..file.stat.clone() }, theme),
    };
    let sign = match (file.kept, is_selected) {
        (Kept::All, _) => Styled::new("✓ ", theme.good),
        (_, true) => Styled::new("▸ ", Style::new()),
        (_, false) => Styled::new("  ", Style::new()),
    };
    let row = spread(&sign.then(name), &counts, columns);
    if is_selected { row.patch_style(theme.selected) } else { row }
}

/// The end of a long path is the part that tells files apart.
fn shortened(path: &str, columns: usize) -> String {
    let end = text::tail(path, columns.saturating_sub(1));
    if text::width(path) > columns { format!("…{end}") } else { path.to_owned() }
}
