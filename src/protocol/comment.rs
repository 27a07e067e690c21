//! What the user has written on a diff or a plan, and not sent yet. Its JSON is a stored format.

use serde::{Deserialize, Serialize};

use super::{LineKind, ObjectId};
use crate::plan::{Amendments, Plan};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub text: String,
    pub path: String,
    /// The version of the file in which the line was last found.
    pub version: Option<ObjectId>,
    pub number: usize,
    pub is_removed: bool,
    pub code: String,
    /// The lines above and below, if the diff has other lines with the same code.
    pub neighbours: Option<[String; 2]>,
    /// For an unchanged line, the lines of context with which the diff showed it.
    pub context: usize,
    /// True if the diff no longer has the line.
    pub is_gone: bool,
}

impl Comment {
    /// A comment without text. `context` is the lines of context with which the diff showed its line.
    pub fn on_line(path: &str, kind: LineKind, number: usize, code: &str, context: usize) -> Self {
        Self {
            path: path.to_owned(),
            number,
            is_removed: kind == LineKind::Removed,
            code: code.to_owned(),
            context: if kind == LineKind::Same { context } else { 0 },
            ..Self::default()
        }
    }

    /// Goes by the words, since a comment's number changes as its file does.
    pub fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|it| it.path == self.path && it.code == self.code && it.text == self.text)
    }
}

/// The user's comments and choices on a plan that has no answer yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanDraft {
    pub plan: Plan,
    pub amendments: Amendments,
}
