//! Which files differ in a scope, and how much of each the user has kept.

use std::collections::{HashMap, HashSet};
use std::io;

use super::ledger::{Version, kept_despite_edits, kept_since};
use super::versions::{compare, kind, leave_out_hidden, unreadable};
use super::{Desk, Refusal};
use crate::diff::renames::{self, Print};
use crate::engine::blocking;
use crate::engine::history::{NetChanges, OthersEdits, Step};
use crate::engine::session::Session;
use crate::plan::{Change, TaskState};
use crate::protocol::{AgentId, ChangedFile, FileDiff, Kept, ObjectId, Scope, TreeChange};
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

/// Where a scope's changes come from.
enum Source {
    Changes(Vec<TreeChange>),
    Snapshots(ObjectId, ObjectId),
    Steps(Vec<Step>),
}

impl Source {
    /// The changes, and the files among them that somebody else has edited too. Blocks.
    fn read(self, session: &Session) -> io::Result<(Vec<TreeChange>, HashSet<String>)> {
        Ok(match self {
            Self::Changes(changes) => (changes, HashSet::new()),
            Self::Snapshots(old, new) => (session.store.compare(&old, &new)?, HashSet::new()),
            Self::Steps(steps) => {
                let net = NetChanges::of(session.versions(), OthersEdits::Shown, &steps)?;
                let net = net.listed().until_now();
                let moved = net.changes().filter(|(change, file)| change.old != file.first);
                let edited_too = moved.map(|(change, _)| change.path).collect();
                (net.into_changes(), edited_too)
            }
        })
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
        let under_way = async |mut steps: Vec<Step>| {
            let session = session.clone();
            blocking(move || {
                steps.push(Step::under_way(session.recorder.peek()));
                steps
            })
            .await
        };
        let source = match scope {
            Scope::Head => Source::Changes(self.since_head().await?),
            Scope::Agent(_) if let Some((base, latest)) = self.unmerged(scope) => {
                Source::Snapshots(base, latest)
            }
            Scope::Agent(agent) if !agent.is_main() => {
                Source::Steps(session.state(|state| state.history.of(agent)))
            }
            Scope::Session | Scope::Agent(_) => {
                Source::Steps(under_way(session.state(|it| it.history.of(&AgentId::main()))).await)
            }
            Scope::Turn => Source::Steps(
                under_way(session.state(|it| it.history.after(it.review.turn_start))).await,
            ),
        };
        blocking(move || {
            let (mut changes, edited_too) = source.read(&session).map_err(unreadable)?;
            leave_out_hidden(&session.site.workspace, &mut changes);
            let steps = session.state(|state| state.review.steps());
            let kept = |change: &TreeChange| match steps.get(&change.path)? {
                steps if edited_too.contains(&change.path) => {
                    kept_despite_edits(&session.store, &change.old, steps)
                }
                steps => kept_since(&change.old, steps),
            };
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
            Ok(changes.into_iter().filter(|it| !renamed.contains(&it.path)).map(item).collect())
        })
        .await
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
