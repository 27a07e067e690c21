//! What `prove` has found, for the files as the view now shows them.

use crate::protocol::{
    ChangedFile, ChangedFunction, Evidence, ProveReport, SymbolChange, SymbolChangeKind,
};
use crate::tui::text::Styled;
use crate::tui::theme::Theme;

/// The latest report, without the functions of files that have changed since, or are not listed.
#[derive(Default)]
pub struct Marks {
    report: ProveReport,
    fresh: ProveReport,
}

impl Marks {
    pub fn set_report(&mut self, report: ProveReport, files: &[ChangedFile]) {
        self.report = report;
        self.set_files(files);
    }

    pub fn set_files(&mut self, files: &[ChangedFile]) {
        let is_fresh = |file: &&ChangedFile| self.report.holds_for(&file.shown);
        let paths: Vec<_> = files.iter().filter(is_fresh).map(|file| &file.shown.path).collect();
        let functions = self.report.functions.iter().filter(|it| paths.contains(&&it.path));
        self.fresh.functions = functions.cloned().collect();
    }

    pub fn fresh(&self) -> &ProveReport {
        &self.fresh
    }

    pub fn of_file(&self, path: &str) -> impl Iterator<Item = &ChangedFunction> {
        self.fresh.functions.iter().filter(move |it| it.path == path)
    }

    pub fn of_symbol(&self, path: &str, symbol: &SymbolChange) -> Option<&Evidence> {
        let mut functions =
            self.of_file(path).filter(|_| symbol.change != SymbolChangeKind::Removed);
        let start = symbol.name.trim_end_matches('…');
        functions
            .find(|it| it.line == symbol.line && it.symbol.starts_with(start))
            .map(|it| &it.evidence)
    }

    /// The mark that tells most about a file's functions.
    pub fn worst(&self, path: &str) -> Option<&Evidence> {
        self.of_file(path).map(|it| &it.evidence).min_by_key(|evidence| match evidence {
            Evidence::Untested => 0,
            Evidence::Pending => 1,
            Evidence::Unknown { .. } => 2,
            Evidence::Held { .. } => 3,
        })
    }

    /// The first untested function after this place. After the last one comes the first.
    pub fn next_untested(&self, after: Option<&(String, usize)>) -> Option<&ChangedFunction> {
        let is_later = |it: &&ChangedFunction| {
            after.is_none_or(|(path, line)| (&it.path, it.line) > (path, *line))
        };
        self.fresh.untested().find(is_later).or(self.fresh.untested().next())
    }
}

/// The glyph, with a space before it.
pub fn mark(evidence: Option<&Evidence>, theme: &Theme) -> Styled {
    let Some(evidence) = evidence else { return Styled::default() };
    let style = match evidence {
        Evidence::Held { .. } => theme.good,
        Evidence::Untested => theme.warning,
        Evidence::Pending | Evidence::Unknown { .. } => theme.muted,
    };
    Styled::new(&format!(" {}", evidence.glyph()), style)
}
