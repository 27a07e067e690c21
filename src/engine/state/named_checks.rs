//! The checks of finished plans that a pull request names. While it is open, later work has to keep
//! them passing, or its description would no longer be true.

use crate::protocol::Record;

#[derive(Default)]
pub struct NamedChecks {
    passed: Vec<String>,
    is_published: bool,
}

impl NamedChecks {
    /// Takes the checks of a plan whose work is verified.
    pub fn add(&mut self, passed: Vec<String>) {
        self.passed.extend(passed);
    }

    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::PullRequest(it) if !it.is_over() => self.is_published |= it.state.is_open(),
            Record::PullRequest(_) | Record::CheckSet { .. } => *self = Self::default(),
            _ => {}
        }
    }

    pub fn in_force(&self) -> &[String] {
        if self.is_published { &self.passed } else { &[] }
    }
}
