//! The user's comments on lines, until they are sent as one message.

use std::fmt::Write;

use crate::protocol::{DiffLine, LineKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spot {
    path: String,
    number: usize,
    is_removed: bool,
    code: String,
}

impl Spot {
    pub fn new(path: &str, line: &DiffLine) -> Self {
        Self {
            path: path.to_owned(),
            number: line.number,
            is_removed: line.kind == LineKind::Removed,
            code: line.text.clone(),
        }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    /// Follows its line, if an edit above has given that another number.
    fn follow<'a>(&mut self, lines: impl Iterator<Item = &'a DiffLine>) {
        let alike = lines.filter(|line| {
            line.text == self.code && (line.kind == LineKind::Removed) == self.is_removed
        });
        self.number = alike
            .map(|line| line.number)
            .min_by_key(|number| number.abs_diff(self.number))
            .unwrap_or(self.number);
    }
}

#[derive(Default)]
pub struct Comments {
    written: Vec<(Spot, String)>,
    /// The line that the user is commenting on, whatever happens to the diff meanwhile.
    pub open: Option<Spot>,
}

impl Comments {
    pub fn len(&self) -> usize {
        self.written.len()
    }

    pub fn on(&self, path: &str, line: &DiffLine) -> Option<&str> {
        let spot = (!self.written.is_empty()).then(|| Spot::new(path, line))?;
        self.written.iter().find(|(known, _)| *known == spot).map(|(_, words)| &**words)
    }

    /// No words take a comment away.
    pub fn finish(&mut self, words: &str) {
        let Some(spot) = self.open.take() else { return };
        self.written.retain(|(known, _)| *known != spot);
        self.written.extend((!words.trim().is_empty()).then(|| (spot, words.trim().to_owned())));
    }

    pub fn follow<'a>(&mut self, path: &str, lines: impl Iterator<Item = &'a DiffLine> + Clone) {
        let spots = self.written.iter_mut().map(|(spot, _)| spot).chain(&mut self.open);
        spots.filter(|spot| spot.path == path).for_each(|spot| spot.follow(lines.clone()));
    }

    pub fn take_message(&mut self) -> Option<String> {
        self.written.sort_by_key(|(spot, _)| (spot.path.clone(), spot.number));
        let mut message = (self.len() > 0).then(|| "My comments on the changes:".to_owned())?;
        for (Spot { path, number, is_removed, code }, words) in self.written.drain(..) {
            let removed = if is_removed { " (a removed line)" } else { "" };
            let _ = write!(message, "\n\n{path}:{number}{removed}\n> {}\n{words}", code.trim());
        }
        Some(message)
    }
}
