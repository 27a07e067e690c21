//! The page as it is being drawn: named slots, each with its rows in order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::node::Node;

/// The slots whose names start with this are drawn only while a page asks for them.
pub const ON_DEMAND: &str = "changes";

pub type Rows = IndexMap<String, Arc<Node>>;

#[derive(Default)]
pub struct Slots {
    all: HashMap<String, Rows>,
    touched: HashSet<String>,
}

impl Slots {
    /// Replaces the row `key`, or else adds it at the end.
    pub fn put(&mut self, slot: &str, key: impl ToString, node: impl Into<Node>) {
        self.touch(slot).insert(key.to_string(), node.into().into());
    }

    /// Replaces all rows. One that keeps its key keeps its element in the browser, and so its focus.
    pub fn set<K: ToString, N: Into<Node>>(
        &mut self,
        slot: &str,
        rows: impl IntoIterator<Item = (K, N)>,
    ) {
        let row = |(key, node): (K, N)| (key.to_string(), node.into().into());
        *self.touch(slot) = rows.into_iter().map(row).collect();
    }

    /// Sets a slot that has at most one row.
    pub fn fill(&mut self, slot: &str, node: Option<impl Into<Node>>) {
        self.set(slot, node.map(|node| ("", node)));
    }

    pub fn remove_row(&mut self, slot: &str, key: &str) {
        self.touch(slot).shift_remove(key);
    }

    pub fn remove(&mut self, slot: &str) {
        self.all.remove(slot);
        self.touched.insert(slot.to_owned());
    }

    /// Once `slot` has over `most` rows, removes the first quarter. Returns their keys.
    pub fn trim(&mut self, slot: &str, most: usize) -> Vec<String> {
        let rows = self.touch(slot);
        let excess = if rows.len() > most { rows.len() / 4 } else { 0 };
        rows.drain(..excess).map(|(key, _)| key).collect()
    }

    pub fn get(&self, slot: &str) -> Option<&Rows> {
        self.all.get(slot)
    }

    /// The names of the slots that may have changed since the last call.
    pub fn take_touched(&mut self) -> HashSet<String> {
        std::mem::take(&mut self.touched)
    }

    fn touch(&mut self, slot: &str) -> &mut Rows {
        self.touched.insert(slot.to_owned());
        self.all.entry(slot.to_owned()).or_default()
    }
}
