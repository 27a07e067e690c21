//! What the user has kept and reverted, as a fold over the journal.

use std::collections::HashMap;

use crate::engine::merge::{self, Merge};
use crate::protocol::{Entry, EntryId, Node, Record, Topic, TreeChange, Verdict};
use crate::workspace::Store;

/// One file at one time. `None` means that there is no such file.
pub type Version = Option<Node>;

#[derive(Default)]
pub struct Ledger {
    /// Those that have not been undone, the oldest first.
    pub verdicts: Vec<Verdict>,
    /// All that the model has to hear, and how much of it has been told.
    pub news: Vec<String>,
    pub told: usize,
    /// The prompt that began the latest turn.
    pub turn_start: EntryId,
    is_in_turn: bool,
}

impl Ledger {
    pub fn apply(&mut self, entry: &Entry) {
        match &entry.record {
            Record::Prompt { .. } if !self.is_in_turn => {
                (self.turn_start, self.is_in_turn) = (entry.id, true)
            }
            Record::TurnEnd(_) => self.is_in_turn = false,
            Record::Verdict(verdict @ Verdict { subject, written, account, .. }) => {
                if !written.is_empty() {
                    self.news.push(format!(
                        "The user reverted {subject}. Don't bring it back unless asked.\n{account}"
                    ));
                }
                self.verdicts.push(verdict.clone());
            }
            Record::VerdictUndone { index } if *index < self.verdicts.len() => {
                let Verdict { subject, written, .. } = self.verdicts.remove(*index);
                if !written.is_empty() {
                    self.news.push(format!(
                        "The user undid their revert of {subject}: that change is back."
                    ));
                }
            }
            Record::Briefing { topic: Topic::Review { told }, .. } => self.told = *told,
            _ => {}
        }
    }

    /// For each file, in order.
    pub fn steps(&self) -> HashMap<String, Vec<Step>> {
        let mut steps: HashMap<_, Vec<_>> = HashMap::new();
        for verdict in &self.verdicts {
            for (changes, is_revert) in [(&verdict.kept, false), (&verdict.written, true)] {
                for change in changes {
                    steps
                        .entry(change.path.clone())
                        .or_default()
                        .push(Step { change: change.clone(), is_revert });
                }
            }
        }
        steps
    }
}

pub struct Step {
    change: TreeChange,
    is_revert: bool,
}

/// Where one file's steps lead from `base`, if any starts there. One that starts elsewhere does not
/// count, so keeping a turn's change never vouches for an earlier one that was not shown. A revert
/// can only take away from what was kept.
pub fn kept_since(base: &Version, steps: &[Step]) -> Option<Version> {
    let content = |version: &Version| version.as_ref().map(|node| node.id.clone());
    let mut kept = None;
    for Step { change, is_revert } in steps {
        let from = kept.as_ref().unwrap_or(base);
        if content(&change.old) != content(from) || *is_revert && kept.is_none() {
            continue;
        }
        kept = Some(match (from, &change.old, change.new.clone()) {
            // The step vouches for no mode that it did not change.
            (Some(from), Some(old), Some(new)) if old.mode == new.mode => {
                Some(Node { mode: from.mode, ..new })
            }
            (.., new) => new,
        });
    }
    kept
}

/// The same, for a file that others have edited too. Their edits have moved its base, so
/// each step is merged. Blocks.
pub fn kept_despite_edits(store: &Store, base: &Version, steps: &[Step]) -> Option<Version> {
    let mut kept = None;
    for Step { change, is_revert } in steps {
        if (!*is_revert || kept.is_some())
            && let Ok(Merge::Clean(merged)) =
                merge::onto(store, kept.as_ref().unwrap_or(base), change)
        {
            kept = Some(merged);
        }
    }
    kept.filter(|kept| kept != base)
}
