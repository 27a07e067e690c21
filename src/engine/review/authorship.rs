//! Who made which of the changes in the user's folder.

use std::collections::BTreeMap;
use std::io;

use crate::engine::merge::{self, Merge};
use crate::protocol::{AgentId, Entry, EntryId, Node, ObjectId, Record, TreeChange};
use crate::workspace::Store;

/// A fold over the whole journal, since all branches share one folder. What changed between the
/// snapshots around an agent's calls or checks is its doing, and the rest is the user's.
#[derive(Default)]
pub struct Authorship {
    moves: Vec<Attributed>,
    /// Its calls have started since the last snapshot.
    acting: Option<AgentId>,
}

#[derive(Clone)]
pub struct Attributed {
    entry: EntryId,
    /// `None` is the user.
    by: Option<AgentId>,
    pub step: Move,
}

#[derive(Clone)]
pub enum Move {
    /// The files were found like this.
    To(ObjectId),
    /// Reins itself wrote these, some time before the next snapshot.
    Written(Vec<TreeChange>),
}

pub enum Deed {
    Between(ObjectId, ObjectId),
    Written(Vec<TreeChange>),
}

impl Authorship {
    pub fn apply(&mut self, Entry { id, agent, record, .. }: &Entry, is_in_place: bool) {
        let mut add =
            |by: Option<AgentId>, step| self.moves.push(Attributed { entry: *id, by, step });
        match record {
            Record::CallStarted { .. } | Record::Check(_) if is_in_place => {
                self.acting = Some(agent.clone())
            }
            Record::Landed { changes } => {
                self.acting = None;
                add(Some(agent.clone()), Move::Written(changes.clone()));
            }
            Record::Snapshot { tree } | Record::Checkpoint { tree } if agent.is_main() => {
                add(self.acting.take(), Move::To(tree.clone()))
            }
            Record::Rewind(rewind) => {
                self.acting = None;
                add(None, Move::To(rewind.span.0.clone()));
                add(Some(agent.clone()), Move::To(rewind.span.1.clone()));
            }
            // Its calls changed nothing, so no snapshot followed them.
            Record::Reply(_) | Record::TurnEnd(_) if self.acting.as_ref() == Some(agent) => {
                self.acting = None
            }
            _ => {}
        }
    }

    /// The main agent answers for those that work for it.
    pub fn deeds_of(&self, agent: &AgentId) -> Vec<Deed> {
        let (mut deeds, mut last) = (Vec::new(), None);
        for Attributed { by, step, .. } in &self.moves {
            let deed = match step {
                Move::To(tree) => {
                    last.replace(tree).map(|before| Deed::Between(before.clone(), tree.clone()))
                }
                Move::Written(changes) => Some(Deed::Written(changes.clone())),
            };
            if by.as_ref().is_some_and(|by| by == agent || agent.is_main()) {
                deeds.extend(deed);
            }
        }
        deeds
    }

    pub fn is_acting(&self) -> bool {
        self.acting.is_some()
    }

    pub fn is_at(&self, tree: &ObjectId) -> bool {
        matches!(self.moves.last(), Some(Attributed { step: Move::To(last), .. }) if last == tree)
    }

    /// From the last snapshot at `entry` on.
    pub fn since(&self, entry: EntryId) -> Vec<Attributed> {
        let first =
            self.moves.iter().rposition(|it| it.entry <= entry && matches!(it.step, Move::To(_)));
        self.moves[first.unwrap_or(0)..].to_vec()
    }
}

/// What the user did in the course of `moves`, and from there to `present`, in order. Blocks.
pub fn users_edits(
    store: &Store,
    moves: Vec<Attributed>,
    present: &ObjectId,
) -> io::Result<Vec<TreeChange>> {
    let (mut edits, mut last) = (Vec::new(), None);
    let moves = moves.into_iter().map(|it| (it.by, it.step));
    for (by, step) in moves.chain([(None, Move::To(present.clone()))]) {
        last = match (step, last) {
            (Move::To(tree), Some(before)) if by.is_none() => {
                edits.extend(store.compare(&before, &tree)?);
                Some(tree)
            }
            (Move::To(tree), _) => Some(tree),
            (Move::Written(changes), Some(before)) => {
                for TreeChange { path, old: found, .. } in &changes {
                    let old = store.find(&before, path)?;
                    if old != *found {
                        edits.push(TreeChange { path: path.clone(), old, new: found.clone() });
                    }
                }
                Some(store.amend(&before, &changes)?)
            }
            (Move::Written(_), None) => None,
        };
    }
    Ok(edits)
}

/// Each file that `deeds` touched, from how it would be without them to how it is in `present`.
/// Somebody else's edit is on both sides, unless it is to the agent's own lines. Blocks.
pub fn changes(store: &Store, deeds: Vec<Deed>, present: &ObjectId) -> io::Result<Vec<TreeChange>> {
    let mut files: BTreeMap<String, TreeChange> = BTreeMap::new();
    for deed in deeds {
        let steps = match deed {
            Deed::Between(before, after) => store.compare(&before, &after)?,
            Deed::Written(changes) => changes,
        };
        for step in steps {
            match files.get_mut(&step.path) {
                Some(file) => {
                    take_over(store, file, step.old)?;
                    file.new = step.new;
                }
                None => {
                    files.insert(step.path.clone(), step);
                }
            }
        }
    }
    for file in files.values_mut() {
        take_over(store, file, store.find(present, &file.path)?)?;
    }
    Ok(files.into_values().filter(|file| file.old != file.new).collect())
}

/// Brings both sides up to `found`, which is what others have made of the file.
fn take_over(store: &Store, file: &mut TreeChange, found: Option<Node>) -> io::Result<()> {
    if found != file.new {
        let theirs =
            TreeChange { path: file.path.clone(), old: file.new.take(), new: found.clone() };
        if let Merge::Clean(without) = merge::onto(store, &file.old, &theirs)? {
            file.old = without;
        }
        file.new = found;
    }
    Ok(())
}
