//! What the user has kept and reverted, as a fold over the journal.

use crate::protocol::{Node, ObjectId, Record, Topic, TreeChange, Verdict};

#[derive(Default)]
pub struct Ledger {
    /// Those that have not been undone, the oldest first.
    pub verdicts: Vec<Verdict>,
    /// All that the model has to hear, and how much of it has been told.
    pub news: Vec<String>,
    pub told: usize,
    /// The files before the latest turn first acted.
    pub turn_start: Option<ObjectId>,
    latest: Option<ObjectId>,
    is_in_turn: bool,
    has_acted: bool,
}

impl Ledger {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Prompt { .. } if !self.is_in_turn => {
                (self.turn_start, self.is_in_turn, self.has_acted) = (None, true, false)
            }
            Record::Snapshot { tree } => self.latest = Some(tree.clone()),
            Record::CallStarted { .. } if !self.has_acted => {
                (self.turn_start, self.has_acted) = (self.latest.clone(), true)
            }
            Record::TurnEnd(_) => self.is_in_turn = false,
            Record::Verdict(verdict @ Verdict { subject, written, account, .. }) => {
                let news = || {
                    format!(
                        "The user reverted {subject}. Don't bring it back unless asked.\n{account}"
                    )
                };
                self.news.extend((!written.is_empty()).then(news));
                self.verdicts.push(verdict.clone());
            }
            Record::VerdictUndone => {
                let revert = self.verdicts.pop().filter(|verdict| !verdict.written.is_empty());
                self.news.extend(revert.map(|it| {
                    format!("The user undid their revert of {}: that change is back.", it.subject)
                }));
            }
            Record::Briefing { topic: Topic::Review { told }, .. } => self.told = *told,
            _ => {}
        }
    }

    pub fn keepings(&self) -> impl Iterator<Item = &TreeChange> {
        self.verdicts.iter().flat_map(|verdict| &verdict.kept)
    }
}

/// Where one file's keepings lead from `base`, if any starts there. One that starts elsewhere does
/// not count, so keeping a turn's change never vouches for an earlier one that was not shown.
pub fn kept_since(base: &Option<Node>, keepings: &[TreeChange]) -> Option<Option<Node>> {
    let content = |node: &Option<Node>| node.as_ref().map(|node| node.id.clone());
    keepings.iter().fold(None, |kept, step| {
        let follows = content(&step.old) == content(kept.as_ref().unwrap_or(base));
        if follows { Some(step.new.clone()) } else { kept }
    })
}
