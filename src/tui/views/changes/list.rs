//! The list of changed files, with the outline of the selected one.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::marks::{Marks, mark};
use crate::protocol::{ChangedFile, Evidence, FileStat, Kept, Scope, SymbolChange};
use crate::text;
use crate::tui::text::{Row, Styled, diff, spread};
use crate::tui::theme::Theme;
use crate::tui::views::{first_visible, panel};

#[derive(Default)]
pub struct FileList {
    files: Vec<ChangedFile>,
    selected: usize,
    /// Where the last frame put the list, and the index of the file on each of its rows.
    area: Rect,
    row_files: Vec<usize>,
}

impl FileList {
    pub fn files(&self) -> &[ChangedFile] {
        &self.files
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn selected(&self) -> Option<&ChangedFile> {
        self.files.get(self.selected)
    }

    pub fn selected_index(&self) -> usize {
        self.selected
    }

    pub fn select(&mut self, index: usize) {
        self.selected = index;
    }

    /// Keeps the selection on its file. With `skips_kept`, moves it on to a file not yet kept.
    /// Returns whether another file is now selected.
    pub fn set(&mut self, files: Vec<ChangedFile>, skips_kept: bool) -> bool {
        let path = self.selected().map(|file| file.shown.path.clone()).unwrap_or_default();
        let near = files.partition_point(|file| file.shown.path < path);
        let open = (near..files.len()).chain(0..near).find(|at| files[*at].kept != Kept::All);
        self.selected =
            open.filter(|_| skips_kept).unwrap_or(near.min(files.len().saturating_sub(1)));
        self.files = files;
        self.selected().is_none_or(|file| file.shown.path != path)
    }

    pub fn index_at(&self, at: Position) -> Option<usize> {
        let row = usize::from(at.y.saturating_sub(self.area.y));
        self.row_files.get(row).copied().filter(|_| self.area.contains(at))
    }

    /// `symbols` are the outline of the selected file.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        scope: &Scope,
        symbols: &[SymbolChange],
        marks: &Marks,
        theme: &Theme,
    ) {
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
            .title_bottom(Row::styled(format!(" {} {kept}", scope_label(scope)), theme.muted));
        let inner = block.inner(area);
        let (columns, height) = (usize::from(inner.width), usize::from(inner.height));

        let room = (height / 2).max(height.saturating_sub(self.len()));
        let shown = if symbols.len() > room { room.saturating_sub(1) } else { symbols.len() };
        let rest = (shown < symbols.len() && room > 0)
            .then(|| Styled::new(&format!("… {} more", symbols.len() - shown), theme.muted));
        let path = self.selected().map_or("", |file| &file.shown.path);
        let mut outline: Vec<_> =
            symbols.iter().map(|it| (marks.of_symbol(path, it), it)).collect();
        // Where not all symbols fit, the untested ones come first.
        outline.sort_by_key(|it| shown < symbols.len() && it.0 != Some(&Evidence::Untested));
        let outline = outline.into_iter().take(shown).map(|it| (it.0, diff::symbol(it.1, theme)));
        let row = |(evidence, text): (Option<_>, Styled)| {
            let indent = Styled::new(if evidence.is_some() { " " } else { "   " }, Style::new());
            indent.then(mark(evidence, theme)).with(" ", Style::new()).then(text).row(columns)
        };
        let outline: Vec<_> = outline.chain(rest.map(|text| (None, text))).map(row).collect();

        let room = height - outline.len();
        let first = first_visible(self.selected, self.len(), room);
        let (mut rows, mut row_files) = (Vec::new(), Vec::new());
        for (index, file) in self.files.iter().enumerate().skip(first).take(room) {
            rows.push(file_row(file, index == self.selected, marks, columns, theme));
            rows.extend(outline.iter().filter(|_| index == self.selected).cloned());
            row_files.resize(rows.len(), index);
        }
        frame.render_widget(block, area);
        frame.render_widget(Text::from(rows), inner);
        (self.area, self.row_files) = (inner, row_files);
    }
}

pub fn scope_label(scope: &Scope) -> String {
    match scope {
        Scope::Turn => "in this turn".into(),
        Scope::Session => "in this session".into(),
        Scope::Head => "since HEAD".into(),
        Scope::Base(None) => "since the base branch".into(),
        Scope::Base(Some(base)) => format!("since {}", text::printable_line(base)),
        Scope::PullRequest(name) => format!("in pull request {}", name.number),
        Scope::Agent(agent) => format!("by agent {}", text::printable_line(&agent.to_string())),
    }
}

fn file_row(
    file: &ChangedFile,
    is_selected: bool,
    marks: &Marks,
    columns: usize,
    theme: &Theme,
) -> Row {
    let counts = mark(marks.worst(&file.shown.path), theme).then(diff::counts(&file.stat, theme));
    let path = shorten_path(&file.stat.path, columns.saturating_sub(counts.width() + 6));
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

/// Keeps the end of a long path, which is the part that tells files apart.
pub fn shorten_path(path: &str, columns: usize) -> String {
    let end = text::tail(path, columns.saturating_sub(1));
    if text::width(path) > columns { format!("…{end}") } else { path.to_owned() }
}
