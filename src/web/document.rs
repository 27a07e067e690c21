//! The page as browsers get it. Every row has a version, so a browser says what it has, and is sent
//! only what differs, however long it was away.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::ser::{Serialize, Serializer};

use super::node::Node;
use super::slots::{ON_DEMAND, Rows, Slots};
use crate::protocol::EntryId;

pub type Version = u64;
/// The slots that a browser shows, each with the version that it has, or else 0.
pub type Wanted = BTreeMap<String, Version>;

pub struct Document {
    /// Random, so that a version of an earlier document is not taken for one of this.
    first: Version,
    latest: Version,
    slots: HashMap<String, Slot>,
    /// The session's last entry.
    seen: Option<EntryId>,
}

#[derive(Default)]
struct Slot {
    rows: IndexMap<String, (Version, Arc<Node>)>,
    changed: Version,
    /// When a row was last removed or moved. Until then, rows were only replaced or added at the end.
    reordered: Version,
}

/// What brings one browser up to date.
#[derive(serde::Serialize)]
pub struct Frame {
    slots: BTreeMap<String, SlotUpdate>,
    seen: Option<EntryId>,
}

#[derive(serde::Serialize)]
struct SlotUpdate {
    version: Version,
    /// The keys of all rows, in order. Without them, new rows go to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<String>>,
    rows: Vec<(String, Shared)>,
}

struct Shared(Arc<Node>);

impl Serialize for Shared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Node::serialize(&self.0, serializer)
    }
}

impl Document {
    pub fn new() -> Self {
        // JavaScript holds 53 bits.
        let first = fastrand::u64(1..1 << 52);
        Self { first, latest: first, slots: HashMap::new(), seen: None }
    }

    /// Takes over what has been drawn. Returns whether any browser may have something to get.
    pub fn update(&mut self, drawn: &mut Slots, seen: Option<EntryId>) -> bool {
        let (next, before) = (self.latest + 1, self.slots.len());
        self.slots.retain(|name, _| drawn.get(name).is_some());
        let mut has_changed = self.slots.len() < before || !self.is_drawn();
        for name in drawn.take_touched() {
            if let Some(rows) = drawn.get(&name) {
                let new = || Slot { changed: next, reordered: next, ..Slot::default() };
                let slot = self.slots.entry(name).or_insert_with(new);
                slot.update(rows, next);
                has_changed |= slot.changed == next;
            }
        }
        (self.latest, self.seen) = (if has_changed { next } else { self.latest }, seen);
        has_changed
    }

    pub fn has_news(&self, wanted: &Wanted) -> bool {
        wanted.iter().any(|(name, had)| self.version(name).is_some_and(|now| now != *had))
    }

    pub fn frame(&self, wanted: &Wanted) -> Frame {
        let update = |(name, had): (&String, &Version)| {
            let version = self.version(name).filter(|now| now != had)?;
            let since = if (self.first..=self.latest).contains(had) { *had } else { 0 };
            let update = match self.slots.get(name) {
                Some(slot) => slot.since(since),
                None => SlotUpdate { version, keys: Some(Vec::new()), rows: Vec::new() },
            };
            Some((name.clone(), update))
        };
        Frame { slots: wanted.iter().filter_map(update).collect(), seen: self.seen }
    }

    /// `None` for a slot that is yet to be drawn, so that a browser keeps what it has of it.
    fn version(&self, name: &str) -> Option<Version> {
        let is_empty = self.is_drawn() && !name.starts_with(ON_DEMAND);
        self.slots.get(name).map(|slot| slot.changed).or(is_empty.then_some(self.first))
    }

    fn is_drawn(&self) -> bool {
        self.latest > self.first
    }
}

impl Slot {
    fn update(&mut self, rows: &Rows, now: Version) {
        if !self.rows.keys().eq(rows.keys().take(self.rows.len())) {
            (self.changed, self.reordered) = (now, now);
            let mut old = std::mem::take(&mut self.rows);
            let row = |(key, node): (&String, &Arc<Node>)| {
                (key.clone(), old.swap_remove(key).unwrap_or((now, node.clone())))
            };
            self.rows = rows.iter().map(row).collect();
        }
        for (index, (key, node)) in rows.iter().enumerate() {
            match self.rows.get_index_mut(index) {
                // Sharing the node makes the next comparison one of pointers.
                Some((_, (_, old))) if Arc::ptr_eq(old, node) || old == node => *old = node.clone(),
                _ => {
                    self.rows.insert(key.clone(), (now, node.clone()));
                    self.changed = now;
                }
            }
        }
    }

    fn since(&self, had: Version) -> SlotUpdate {
        let newer = self.rows.iter().filter(|(_, (version, _))| *version > had);
        SlotUpdate {
            version: self.changed,
            keys: (self.reordered > had).then(|| self.rows.keys().cloned().collect()),
            rows: newer.map(|(key, (_, node))| (key.clone(), Shared(node.clone()))).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browser_that_misses_any_frames_ends_up_with_the_same_rows() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut drawn, mut document) = (Slots::default(), Document::new());
            let (mut wanted, mut shown) = (Wanted::from([("log".into(), 0)]), Rows::new());
            for _ in 0..60 {
                let (key, text) = (random.u8(..8).to_string(), random.u8(..3).to_string());
                match random.u8(..20) {
                    0 => drawn.remove("log"),
                    1 => drawn.set(
                        "log",
                        random.choose_multiple(0..8, 4).into_iter().map(|key| (key, &text)),
                    ),
                    2..6 => drawn.remove_row("log", &key),
                    6 => {
                        document = Document::new();
                        drawn.trim("log", 4);
                    }
                    _ => drawn.put("log", key, text),
                }
                document.update(&mut drawn, None);
                if random.bool() {
                    continue;
                }
                for (name, update) in document.frame(&wanted).slots {
                    shown.extend(update.rows.into_iter().map(|(key, node)| (key, node.0)));
                    if let Some(keys) = update.keys {
                        shown = keys
                            .into_iter()
                            .map(|key| (key.clone(), shown[&key].clone()))
                            .collect();
                    }
                    wanted.insert(name, update.version);
                }
                assert!(shown.iter().eq(drawn.get("log").into_iter().flatten()), "seed {seed}");
                assert!(!document.has_news(&wanted));
            }
        }
    }
}
