//! Which files differ in a scope, and how much of each the user has kept.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::ledger::kept_since;
use super::{Desk, Refusal, authorship};
use crate::diff;
use crate::diff::renames::{self, Print};
use crate::engine::blocking;
use crate::engine::state::State;
use crate::plan::{Change, TaskState};
use crate::protocol::{ChangedFile, FileDiff, Kept, Node, ObjectId, Scope, TreeChange};
use crate::text;
use crate::workspace::{LARGEST_FILE, LINK, Store, UNSTORED};

/// Later files are listed without counts, and are not paired as renames.
const MOST_COUNTED: usize = 2_000;
const MOST_SINCE_HEAD: usize = 5_000;
const EXECUTABLE: u32 = 0o100;

pub struct Item {
    /// From the start of the scope until now.
    pub change: TreeChange,
    /// The removal of the file that it was renamed from.
    pub origin: Option<TreeChange>,
    /// The last version that the user kept.
    pub kept: Option<Option<Node>>,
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
        let (store, first) = (session.store.clone(), session.state(State::first_snapshot));
        let since = async |start: Option<ObjectId>, now: ObjectId| {
            let store = store.clone();
            blocking(move || store.compare(start.as_ref().unwrap_or(&now), &now)).await
        };
        let mut changes = match (scope, self.present()) {
            (Scope::Head, _) => Ok(self.since_head().await?),
            (_, None) => return Ok(Vec::new()),
            (Scope::Session, Some(now)) => since(first, now).await,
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
            // An earlier snapshot can hold a file that has since become a secret.
            let (layout, root) =
                (session.site.workspace.bounds().layout, session.site.workspace.root());
            changes.retain(|change| !layout.access(&root.join(&change.path)).is_hidden());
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

    async fn since_head(&mut self) -> Result<Vec<TreeChange>, Refusal> {
        let (session, mut files) = (self.session.clone(), BTreeMap::new());
        // A file that left the index is listed twice, first with what was committed.
        for file in session.uncommitted().await? {
            files.entry(file.path).or_insert(file.committed);
        }
        if files.len() > MOST_SINCE_HEAD {
            return Err(format!(
                "Over {MOST_SINCE_HEAD} files differ from HEAD. Is a folder missing from .gitignore?"
            ));
        }
        let reader = session.clone();
        let present: Vec<_> = blocking(move || {
            let (workspace, bounds) = (&reader.site.workspace, reader.site.workspace.bounds());
            let open = files.into_iter().filter_map(|(path, committed)| {
                let place = workspace.root().join(&path);
                let is_listed = !bounds.layout.access(&place).is_hidden()
                    && (place.is_symlink() || !place.is_dir());
                is_listed.then(|| {
                    Ok(TreeChange {
                        new: reader.store.take_in(&place, &bounds)?,
                        old: committed,
                        path,
                    })
                })
            });
            open.collect::<Result<_, _>>().map_err(unreadable)
        })
        .await?;
        let mut changes = Vec::new();
        for mut change in present {
            if let Some(old) = &mut change.old {
                *old = self.check_out(&change.path, old).await?;
                // Git knows of a mode only whether it is executable.
                let is_alike = |new: &&Node| {
                    [old.mode, new.mode].iter().all(|mode| ![LINK, UNSTORED].contains(mode))
                        && (old.mode ^ new.mode) & EXECUTABLE == 0
                };
                old.mode = change.new.as_ref().filter(is_alike).map_or(old.mode, |new| new.mode);
            }
            changes.extend((change.old != change.new).then_some(change));
        }
        Ok(changes)
    }

    async fn check_out(&mut self, path: &str, committed: &Node) -> Result<Node, Refusal> {
        let key = (path.to_owned(), committed.id.clone());
        if let Some(Node { mode, id }) = self.checked_out.get(&key) {
            return Ok(Node {
                mode: if *mode == UNSTORED { UNSTORED } else { committed.mode },
                id: id.clone(),
            });
        }
        let (bytes, store) =
            (self.session.committed(path, &committed.id).await, self.session.store.clone());
        let node = match bytes.ok().filter(|bytes| bytes.len() as u64 <= LARGEST_FILE) {
            Some(bytes) => Node {
                mode: committed.mode,
                id: blocking(move || store.put_file(&bytes)).await.map_err(unreadable)?,
            },
            None => Node { mode: UNSTORED, id: committed.id.clone() },
        };
        self.checked_out.insert(key, node.clone());
        Ok(node)
    }
}

/// Blocks.
pub fn compare(store: &Store, change: &TreeChange, context: usize) -> Result<FileDiff, Refusal> {
    let mut diff = match contents(store, change)? {
        Some([old, new]) => {
            diff::report(&change.path, old.as_deref(), new.as_deref(), context).diff
        }
        None => FileDiff {
            notes: vec![format!("not stored: unreadable, or over {}", text::size(LARGEST_FILE))],
            ..FileDiff::without_hunks(&change.path, kind(change))
        },
    };
    let stored =
        |node: &Option<Node>| node.as_ref().map(|node| node.mode).filter(|mode| *mode != UNSTORED);
    if let Some((old, new)) = stored(&change.old).zip(stored(&change.new)) {
        diff.note_modes(old, new);
    }
    Ok(diff)
}

pub fn kind(change: &TreeChange) -> Change {
    Change::between(change.old.is_some(), change.new.is_some())
}

pub fn unreadable(error: std::io::Error) -> Refusal {
    format!("The store of snapshots cannot be used: {error}.")
}

/// The bytes of each side that exists. `None` if one was too large to store.
pub fn contents(
    store: &Store,
    change: &TreeChange,
) -> Result<Option<[Option<Vec<u8>>; 2]>, Refusal> {
    let [old, new] = [&change.old, &change.new]
        .map(|node| node.as_ref().map(|node| store.content(node)).transpose().map_err(unreadable));
    let both = [old?, new?];
    Ok((!both.contains(&Some(None))).then(|| both.map(Option::flatten)))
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
