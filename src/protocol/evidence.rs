//! Which changed functions a check holds: what `reins prove` finds.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ObjectId, TreeChange};
use crate::text;

/// The changed functions outside the tests, with what is known of each so far.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProveReport {
    /// In the order of their paths and lines.
    pub functions: Vec<ChangedFunction>,
    /// The version of each file that was tried. The evidence holds for no other.
    pub versions: BTreeMap<String, ObjectId>,
    /// The snapshot of all files that were tried.
    #[serde(default)]
    pub tree: Option<ObjectId>,
    /// How many times the checks have run.
    pub runs: usize,
    /// Why the search has ended before every function was tried.
    pub stop: Option<ProveStop>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProveStop {
    /// A check fails on the change as it is. `output` is the end of what it printed.
    CheckFails {
        command: String,
        output: String,
    },
    OutOfTime,
}

/// What the files are compared with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProveBase {
    /// The files before this session's work.
    #[default]
    Session,
    /// The commit at which HEAD left this revision, or else HEAD.
    Git(Option<String>),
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

    /// Whether the new version of `file` is the one that was tried.
    pub fn holds_for(&self, file: &TreeChange) -> bool {
        file.new.as_ref().is_some_and(|node| self.versions.get(&file.path) == Some(&node.id))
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

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str("still being tried"),
            Self::Held { by, mutation: Mutation::OldBody } => {
                write!(f, "held by {}", text::quote(by))
            }
            Self::Held { by, .. } => write!(f, "held by {}, which calls it", text::quote(by)),
            Self::Untested => f.write_str("untested"),
            Self::Unknown { reason } => write!(f, "unknown: {reason}"),
        }
    }
}

/// A row for each function, and then the summary.
impl fmt::Display for ProveReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |ChangedFunction { path, symbol, line, evidence }: &ChangedFunction| {
            let place = format!("{} {}:{line}", evidence.glyph(), text::printable_line(path));
            vec![place, symbol.clone(), evidence.to_string()]
        };
        let rows = text::table(&self.functions.iter().map(row).collect::<Vec<_>>());
        rows.iter().try_for_each(|row| writeln!(f, "{row}"))?;
        f.write_str(
            self.summary().as_deref().unwrap_or("no function outside the tests has changed"),
        )
    }
}
