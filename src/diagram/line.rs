//! One row of styled text. All text is made printable as it is added.

use unicode_segmentation::UnicodeSegmentation;

use crate::text;

/// A style by role, such as a warning. Each front end chooses its colours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Plain,
    Strong,
    Muted,
    Border,
    Accent,
    Good,
    Warning,
    Bad,
    Highlight,
    Struck,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Ink)>,
    width: usize,
}

impl Line {
    pub fn new(text: &str, ink: Ink) -> Self {
        Self::default().with(text, ink)
    }

    pub fn with(mut self, text: &str, ink: Ink) -> Self {
        let text = text::printable_line(text).into_owned();
        self.width += text::width(&text);
        self.spans.extend((!text.is_empty()).then_some((text, ink)));
        self
    }

    pub fn then(mut self, mut rest: Self) -> Self {
        self.width += rest.width;
        self.spans.append(&mut rest.spans);
        self
    }

    pub fn padded(self, columns: usize) -> Self {
        let spaces = " ".repeat(columns.saturating_sub(self.width));
        self.with(&spaces, Ink::Plain)
    }

    pub fn trimmed(mut self) -> Self {
        while let Some((text, ink)) = self.spans.pop_if(|(text, _)| text.ends_with(' ')) {
            self.width -= text::width(&text);
            self = self.with(text.trim_end_matches(' '), ink);
        }
        self
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn spans(&self) -> &[(String, Ink)] {
        &self.spans
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|(text, _)| &**text).collect()
    }

    /// Counts words. Two Chinese characters count as one.
    pub fn words(&self) -> usize {
        let text = self.text();
        let weight =
            |word: &str| (text::width(word).saturating_sub(word.chars().count()) / 2).max(1);
        text.split_whitespace()
            .filter(|word| word.contains(char::is_alphanumeric))
            .map(weight)
            .sum()
    }

    /// Truncates to `columns`, marking a cut with `…`.
    pub fn cut(&self, columns: usize) -> Self {
        if self.width <= columns {
            return self.clone();
        }
        let mut kept = Self::default();
        for (text, ink) in self.spans.iter().filter(|_| columns > 0) {
            let mut used = kept.width;
            let fitting = text.graphemes(true).take_while(|grapheme| {
                used += text::width(grapheme);
                used < columns
            });
            let fitting: String = fitting.collect();
            kept = kept.with(&fitting, *ink);
            if fitting.len() < text.len() {
                return kept.with("…", *ink);
            }
        }
        kept
    }

    pub fn wrap(&self, columns: usize) -> Vec<Self> {
        let whole = self.text();
        let row = |range: std::ops::Range<usize>| {
            let (mut row, mut start) = (Self::default(), 0);
            let end = range.start + whole[range.clone()].trim_end_matches(' ').len();
            for (text, ink) in &self.spans {
                let part = whole.get(start.max(range.start)..(start + text.len()).min(end));
                (row, start) = (row.with(part.unwrap_or_default(), *ink), start + text.len());
            }
            row
        };
        text::break_rows(&whole, columns).into_iter().map(row).collect()
    }
}
