//! Colours each line of a growing block of code once.

use crate::syntax::{Highlighter, Tokens};

/// Further lines of one block of code are shown plain.
const MOST_HIGHLIGHTED: usize = 2_000;

/// The finished lines of a block of code.
#[derive(Default)]
pub struct CodeCache {
    language: String,
    source: String,
    pub lines: Vec<Tokens>,
    highlighter: Option<Highlighter>,
}

impl CodeCache {
    /// Highlights the lines of `whole` that are new.
    pub fn take_in(&mut self, language: &str, whole: &str) {
        if self.language != language || !whole.starts_with(&self.source) {
            *self = Self { language: language.to_owned(), ..Self::default() };
        }
        let highlighter = self.highlighter.get_or_insert_with(|| Highlighter::new(language));
        let new = &whole[self.source.len()..];
        for line in new.lines() {
            let is_plain = self.lines.len() >= MOST_HIGHLIGHTED;
            self.lines.push(if is_plain { Tokens::new() } else { highlighter.line(line) });
        }
        self.source.push_str(new);
    }

    /// For the line after those, which may yet grow.
    pub fn try_out(&self, line: &str) -> Tokens {
        let highlighter = self.highlighter.as_ref().filter(|_| self.lines.len() < MOST_HIGHLIGHTED);
        highlighter.map_or_else(Tokens::new, |it| it.clone().line(line))
    }
}
