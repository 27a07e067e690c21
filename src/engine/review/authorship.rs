//! Which of the changes in the user's folder are one agent's own.

use std::collections::BTreeMap;
use std::io;

use crate::engine::merge::{self, Merge};
use crate::protocol::{AgentId, Entry, Node, ObjectId, Record, TreeChange};
use crate::workspace::Store;

/// A fold over the journal. What changed between the snapshots around an agent's calls is its doing.
#[derive(Default)]
pub struct Authorship {
    deeds: Vec<(AgentId, Deed)>,
    /// Its calls have started since the last snapshot.
    acting: Option<AgentId>,
}

#[derive(Clone)]
pub enum Deed {
    Between(ObjectId, ObjectId),
    Landed(Vec<TreeChange>),
}

impl Authorship {
    pub fn apply(
        &mut self,
        Entry { agent, record, .. }: &Entry,
        is_in_place: bool,
        latest: Option<&ObjectId>,
    ) {
        match record {
            Record::CallStarted { .. } if is_in_place => self.acting = Some(agent.clone()),
            Record::Landed { changes } => {
                self.acting = None;
                self.deeds.push((agent.clone(), Deed::Landed(changes.clone())));
            }
            Record::Snapshot { tree } if agent.is_main() => {
                let step = latest.map(|before| Deed::Between(before.clone(), tree.clone()));
                self.deeds.extend(self.acting.take().zip(step));
            }
            // Its calls changed nothing, so no snapshot followed them.
            Record::Reply(_) | Record::TurnEnd(_) => drop(self.acting.take_if(|id| id == agent)),
            _ => {}
        }
    }

    /// The main agent answers for those that work for it.
    pub fn deeds_of(&self, agent: &AgentId) -> Vec<Deed> {
        self.deeds
            .iter()
            .filter(|(by, _)| by == agent || agent.is_main())
            .map(|(_, deed)| deed.clone())
            .collect()
    }
}

/// Each file that `deeds` touched, from how it would be without them to how it is in `present`.
/// Somebody else's edit is on both sides, unless it is to the agent's own lines. Blocks.
pub fn changes(store: &Store, deeds: Vec<Deed>, present: &ObjectId) -> io::Result<Vec<TreeChange>> {
    let mut files: BTreeMap<String, TreeChange> = BTreeMap::new();
    for deed in deeds {
        let steps = match deed {
            Deed::Between(before, after) => store.compare(&before, &after)?,
            Deed::Landed(changes) => changes,
        };
        for step in steps {
            match files.get_mut(&step.path) {
                Some(file) => {
                    take_over(store, file, step.old)?;
                    file.new = step.new;
                }
                None => drop(files.insert(step.path.clone(), step)),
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
