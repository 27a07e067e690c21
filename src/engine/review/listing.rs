//! Which files differ in a scope, and how much of each the user has kept.

use std::collections::{HashMap, HashSet};

use super::ledger::{Version, kept_since};
use super::versions::{compare, kind, leave_out_hidden, unreadable};
use super::{Desk, Refusal, authorship};
use crate::diff::renames::{self, Print};
use crate::engine::blocking;
use crate::engine::state::State;
use crate::plan::{Change, TaskState};
use crate::protocol::{ChangedFile, FileDiff, Kept, ObjectId, Scope, TreeChange};
use crate::workspace::Store;

/// Later files are listed without counts, and are not paired as renames.
const MOST_COUNTED: usize = 2_000;

pub struct Item {
    /// From the start of the scope until now.
    pub change: TreeChange,
    /// The removal of the file that it was renamed from.
    pub origin: Option<TreeChange>,
    /// The last version that the user kept.
    pub kept: Option<Version>,
}

impl Item {
    pub fn is_kept(&self) -> bool {
        self.kept.as_ref() == Some(&self.change.new)
    }

    /// What is new to the user, or all of it if nothing is.
    pub fn shown(&self) -> TreeChange {
        let base = || self.origin.as_ref().unwrap_or(&self.change).old.clone();
        let old = self.kept.clone().filter(|_| !self.is_kept()).unwrap_or_else(base);
        TreeChange { old, ..self.change.clone() }
    }
}

impl Desk {
    /// Counting lines takes a diff of each file, which a tab's label can do without. Past the first
    /// few, the counts follow in the background.
    pub async fn list(
        &mut self,
        scope: &Scope,
        with_counts: bool,
    ) -> Result<Vec<ChangedFile>, Refusal> {
        let items = self.items(scope).await?;
        if with_counts {
            self.counts.ask_for(items.iter().take(MOST_COUNTED).map(Item::shown).collect()).await;
        }
        let file = |item: Item| {
            let shown = item.shown();
            let bare = || FileDiff::without_hunks(&shown.path, kind(&shown)).stat;
            let mut stat = self.counts.of(&shown).unwrap_or_else(bare);
            stat.from = item.origin.as_ref().map(|origin| origin.path.clone());
            let kept = match item.kept {
                _ if item.is_kept() => Kept::All,
                Some(_) => Kept::Part,
                None => Kept::Nothing,
            };
            ChangedFile { stat, shown, kept }
        };
        Ok(items.into_iter().map(file).collect())
    }

    pub async fn compare(&self, change: &TreeChange, context: usize) -> Result<FileDiff, Refusal> {
        let (store, change) = (self.session.store.clone(), change.clone());
        blocking(move || compare(&store, &change, context)).await
    }

    pub async fn items(&mut self, scope: &Scope) -> Result<Vec<Item>, Refusal> {
        let session = self.session.clone();
        let store = session.store.clone();
        let since = async |start: Option<ObjectId>, now: ObjectId| {
            let store = store.clone();
            blocking(move || store.compare(start.as_ref().unwrap_or(&now), &now)).await
        };
        let mut changes = match (scope, self.present()) {
            (Scope::Head, _) => Ok(self.since_head().await?),
            (_, None) => return Ok(Vec::new()),
            (Scope::Session, Some(now)) => since(session.state(State::first_snapshot), now).await,
            (Scope::Turn, Some(now)) => {
                since(session.state(|state| state.review.turn_start.clone()), now).await
            }
            (Scope::Agent(_), _) if let Some((base, latest)) = self.unmerged(scope) => {
                since(Some(base), latest).await
            }
            (Scope::Agent(agent), Some(now)) => {
                let deeds = session.state(|state| state.authorship.deeds_of(agent));
                blocking(move || authorship::changes(&store, deeds, &now)).await
            }
        }
        .map_err(unreadable)?;
        Ok(blocking(move || {
            leave_out_hidden(&session.site.workspace, &mut changes);
            let steps = session.state(|state| state.review.steps());
            let kept = |change: &TreeChange| kept_since(&change.old, steps.get(&change.path)?);
            // Keeping a copy is not keeping the removal of the original.
            let pairs = renames(&session.store, &changes)
                .into_iter()
                .filter(|(old, new)| kept(old).is_some() == kept(new).is_some());
            let mut origins: HashMap<_, _> =
                pairs.map(|(old, new)| (new.path.clone(), old.clone())).collect();
            let renamed: HashSet<_> = origins.values().map(|origin| origin.path.clone()).collect();
            let item = |change: TreeChange| Item {
                origin: origins.remove(&change.path),
                kept: kept(&change),
                change,
            };
            changes.into_iter().filter(|change| !renamed.contains(&change.path)).map(item).collect()
        })
        .await)
    }

    /// The two snapshots of work that is only in an agent's worktree.
    pub fn unmerged(&self, scope: &Scope) -> Option<(ObjectId, ObjectId)> {
        let Scope::Agent(agent) = scope else { return None };
        self.session.state(|state| {
            let footing = state
                .roll
                .footing(agent)
                .filter(|_| state.roll.state(agent) != TaskState::Accepted);
            footing.map(|(footing, latest)| (footing.base, latest))
        })
    }
}

/// Each is a removal and an addition.
fn renames<'a>(store: &Store, changes: &'a [TreeChange]) -> Vec<(&'a TreeChange, &'a TreeChange)> {
    let [removed, added] = [Change::Removed, Change::Added].map(|wanted| {
        changes
            .iter()
            .take(MOST_COUNTED)
            .filter(|change| kind(change) == wanted)
            .collect::<Vec<_>>()
    });
    if removed.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let print = |change: &&TreeChange| {
        let node = change.old.as_ref().or(change.new.as_ref());
        Print::of(&node.and_then(|node| store.content(node).ok()?).unwrap_or_default())
    };
    let [before, after] =
        [&removed, &added].map(|files| files.iter().map(print).collect::<Vec<_>>());
    renames::pair(&before, &after)
        .into_iter()
        .map(|(old, new)| (removed[old], added[new]))
        .collect()
}
