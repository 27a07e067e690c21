//! Which changed functions a check holds: what `reins prove` finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ObjectId;
use crate::text;

/// The changed functions outside the tests, with what is known of each so far.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProveReport {
    /// In the order of their paths and lines.
    pub functions: Vec<ChangedFunction>,
    /// The version of each file that was tried. The evidence holds for no other.
    pub versions: BTreeMap<String, ObjectId>,
    /// How many times the checks have run.
    pub runs: usize,
}

/// Its JSON is a line of `reins prove --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFunction {
    pub path: String,
    pub symbol: String,
    /// The line of the function's name, from 1.
    pub line: usize,
    #[serde(flatten)]
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "evidence")]
pub enum Evidence {
    /// The function is still being tried.
    Pending,
    /// The check `by` fails without the function's change.
    Held {
        by: String,
        mutation: Mutation,
    },
    /// Every check passes without the function's change.
    Untested,
    Unknown {
        reason: String,
    },
}

/// How a function's change is taken away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mutation {
    /// The old body is put back.
    OldBody,
    /// The body fails as soon as it is called, which shows only that a check calls it.
    FailingBody,
}

impl Evidence {
    pub fn glyph(&self) -> char {
        match self {
            Self::Pending => '…',
            Self::Held { .. } => '●',
            Self::Untested => '○',
            Self::Unknown { .. } => '?',
        }
    }
}

impl ProveReport {
    pub fn untested(&self) -> impl Iterator<Item = &ChangedFunction> {
        self.functions.iter().filter(|it| it.evidence == Evidence::Untested)
    }

    pub fn pending(&self) -> usize {
        self.functions.iter().filter(|it| it.evidence == Evidence::Pending).count()
    }

    /// Such as `2 of 9 changed functions are held by no check`. `None` if no function changed.
    pub fn summary(&self) -> Option<String> {
        let is_held = |it: &&ChangedFunction| matches!(it.evidence, Evidence::Held { .. });
        let (total, held) = (self.functions.len(), self.functions.iter().filter(is_held).count());
        let (untested, pending) = (self.untested().count(), self.pending());
        let all = text::count(total, "changed function");
        let share = |part: usize, by: &str| {
            format!("{part} of {all} {} held by {by}", if part == 1 { "is" } else { "are" })
        };
        let lead = match (untested, held) {
            _ if total == 0 => return None,
            _ if pending == total => return Some(format!("trying {all}")),
            (0, held) => share(held, "a check"),
            (untested, _) => share(untested, "no check"),
        };
        let rest = [(total - held - untested - pending, "unknown"), (pending, "still being tried")];
        let rest = rest.into_iter().filter(|(count, _)| *count > 0);
        Some(rest.fold(lead, |text, (count, state)| format!("{text} · {count} {state}")))
    }
}
