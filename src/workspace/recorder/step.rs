//! The writes that have ended since the journal last heard of any, with each file's joined where
//! nobody else came between them.

use std::collections::HashMap;

use crate::protocol::{FileWrite, Node, TreeChange, WriteKind};

#[derive(Default)]
pub struct Step {
    writes: Vec<FileWrite>,
    /// Where each file's last write is.
    places: HashMap<String, usize>,
    /// How many files commands have created, and how much of them has been stored.
    pub new_files: usize,
    pub new_bytes: u64,
    pub is_incomplete: bool,
}

impl Step {
    pub fn add(&mut self, write: FileWrite) {
        let is_sure = |write: &FileWrite| write.kind != WriteKind::Doubtful;
        let last = self.places.get(&write.change.path).and_then(|at| self.writes.get_mut(*at));
        match last {
            Some(last)
                if last.change.new == write.change.old && is_sure(last) && is_sure(&write) =>
            {
                last.change.new = write.change.new;
                if write.kind == WriteKind::Work {
                    last.kind = write.kind;
                }
            }
            _ => {
                self.places.insert(write.change.path.clone(), self.writes.len());
                self.writes.push(write);
            }
        }
    }

    /// Whether this step has given the file the content of `node`, so that no undo will need that version.
    pub fn has_left(&self, name: &str, node: &Node) -> bool {
        let last = self.places.get(name).and_then(|at| self.writes.get(*at));
        let has_it = |side: &Option<Node>| side.as_ref().is_some_and(|it| it.id == node.id);
        last.is_some_and(|last| has_it(&last.change.new) && !has_it(&last.change.old))
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && !self.is_incomplete
    }

    pub fn writes(&self) -> impl Iterator<Item = &FileWrite> {
        self.writes.iter().filter(|write| write.change.old != write.change.new)
    }
}

/// A file and a folder of one name are two entries, so a path that changes its type gives two.
pub fn writes_between(
    name: &str,
    [old, new]: [Option<Node>; 2],
    kind: WriteKind,
) -> impl Iterator<Item = FileWrite> + use<> {
    let write = |path: String, is_folder: bool, kind| {
        let [old, new] = [&old, &new].map(|it| it.clone().filter(|it| it.is_folder() == is_folder));
        FileWrite { change: TreeChange { path, old, new }, kind }
    };
    let both =
        [write(name.to_owned(), false, kind), write(format!("{name}/"), true, WriteKind::Unlisted)];
    both.into_iter().filter(|write| write.change.old != write.change.new)
}
