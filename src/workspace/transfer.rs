//! Copies trees from one store to another, and only what the other lacks. The receiver checks each
//! object against its id. A folder comes as its difference from a version that both stores have.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::pack::ObjectKind;
use super::store::{FOLDER, LINK, OPAQUE, Store};
use crate::protocol::{Node, ObjectId};

const MAX_WANTS_AT_ONCE: usize = 4_096;
/// An answer ends with the object that takes it over this size.
const ANSWER_BYTES: usize = 8_000_000;
/// In a folder's difference, the mode of an entry that is gone.
const REMOVED: u32 = 0;
const REGULAR_FILES: std::ops::RangeInclusive<u32> = 0o100_000..=0o107_777;

type Entries = BTreeMap<Vec<u8>, Node>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Want {
    id: ObjectId,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_folder: bool,
    /// Another version of the folder, which the receiver has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    like: Option<ObjectId>,
}

impl Want {
    /// The first of `wants`, each as a byte for "is a difference", its length and its bytes. Blocks.
    pub fn export(store: &Store, wants: &[Self]) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        for Self { id, like, .. } in wants {
            let base = like.as_ref().and_then(|like| store.tree(like).ok());
            let is_difference = base.is_some();
            let body = match base {
                Some(base) => difference(Entries::from_iter(base), store.tree(id)?)?,
                None => store.get(id)?,
            };
            answer.push(is_difference.into());
            answer.extend(u32::try_from(body.len()).map_err(io::Error::other)?.to_be_bytes());
            answer.extend(body);
            if answer.len() >= ANSWER_BYTES {
                break;
            }
        }
        Ok(answer)
    }
}

fn difference(mut base: Entries, new: Vec<(Vec<u8>, Node)>) -> io::Result<Vec<u8>> {
    let mut changed: Entries =
        new.into_iter().filter(|(name, node)| base.remove(name).as_ref() != Some(node)).collect();
    changed.extend(base.into_iter().map(|(name, node)| (name, Node { mode: REMOVED, ..node })));
    body_of(&changed)
}

fn body_of(entries: &Entries) -> io::Result<Vec<u8>> {
    Store::tree_body(
        entries.iter().map(|(name, node)| (OsStr::from_bytes(name), node.clone())).collect(),
    )
}

/// The receiver's side of a transfer. All of its methods but `wants` block.
pub struct Download {
    store: Store,
    wanted: VecDeque<Want>,
    asked: HashSet<(ObjectId, bool)>,
    /// Folders are stored last, since to have a folder is to have all that is in it.
    folders: Vec<Vec<u8>>,
}

impl Download {
    /// `like` is a tree in `store` that the folders among `roots` may resemble.
    pub fn new(store: Store, roots: Vec<Node>, like: Option<ObjectId>) -> Self {
        store.packs().refresh();
        let like = like.filter(|tree| store.knows(tree)).map(Store::folder);
        let (wanted, asked, folders) = Default::default();
        let mut download = Self { store, wanted, asked, folders };
        roots.iter().for_each(|root| download.want(root, like.as_ref()));
        download
    }

    fn want(&mut self, node: &Node, old: Option<&Node>) {
        // A file's bytes were never checked as a folder's entries, so they must not pass for those.
        let is_stored =
            || self.store.knows(&node.id) && (!node.is_folder() || self.store.is_folder(&node.id));
        let is_known = node.is_opaque() || old == Some(node) || is_stored();
        if !is_known && self.asked.insert((node.id.clone(), node.is_folder())) {
            let like =
                old.filter(|old| old.is_folder() && node.is_folder()).map(|old| old.id.clone());
            self.wanted.push_back(Want { id: node.id.clone(), is_folder: node.is_folder(), like });
        }
    }

    /// What to ask for next. Empty once nothing is missing.
    pub fn wants(&self) -> Vec<&Want> {
        self.wanted.iter().take(MAX_WANTS_AT_ONCE).collect()
    }

    /// Takes what [`Want::export`] made of the last [`Self::wants`].
    pub fn accept(&mut self, mut answer: &[u8]) -> io::Result<()> {
        let store = self.store.clone();
        let mut files = Batch::new(&store);
        loop {
            let (is_difference, body) = take_object(&mut answer).ok_or_else(damaged)?;
            let want = self.wanted.pop_front().ok_or_else(damaged)?;
            if want.is_folder {
                self.accept_folder(want, body, is_difference)?;
            } else if files.put(ObjectKind::Blob, body.to_vec())? != want.id {
                return Err(damaged());
            }
            if answer.is_empty() {
                return files.finish();
            }
        }
    }

    fn accept_folder(&mut self, want: Want, body: &[u8], is_difference: bool) -> io::Result<()> {
        let base: Entries = want
            .like
            .map(|like| self.store.tree(&like))
            .transpose()?
            .into_iter()
            .flatten()
            .collect();
        let mut entries = if is_difference { base.clone() } else { Entries::new() };
        entries.extend(Store::entries_in(body)?);
        entries.retain(|_, node| node.mode != REMOVED);
        let body = body_of(&entries)?;
        if Store::id_as(ObjectKind::Tree, &body) != want.id || !entries.iter().all(is_sound) {
            return Err(damaged());
        }
        entries.iter().for_each(|(name, node)| self.want(node, base.get(name)));
        self.folders.push(body);
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        let mut folders = Batch::new(&self.store);
        for body in self.folders.into_iter().rev() {
            folders.put(ObjectKind::Tree, body)?;
        }
        folders.finish()
    }
}

fn take_object<'a>(answer: &mut &'a [u8]) -> Option<(bool, &'a [u8])> {
    let ([is_difference, length @ ..], rest) = answer.split_first_chunk::<5>()?;
    let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *answer = rest;
    Some((*is_difference == 1, body))
}

/// Whether a snapshot could have this entry. Any other might lead a write out of its folder.
fn is_sound((name, node): (&Vec<u8>, &Node)) -> bool {
    let is_name = !matches!(&name[..], b"" | b"." | b".." | b".git") && !name.contains(&b'/');
    is_name && ([FOLDER, LINK, OPAQUE].contains(&node.mode) || REGULAR_FILES.contains(&node.mode))
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "an object is not what its id says")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;
    use crate::protocol::TreeChange;

    fn stores(folder: &tempfile::TempDir) -> [Store; 2] {
        ["from", "to"].map(|name| Store::new(&Home::at(&folder.path().join(name))))
    }

    fn with(store: &Store, tree: &ObjectId, files: &[(String, Option<&str>)]) -> ObjectId {
        let change = |(path, text): &(String, Option<&str>)| {
            let new = text
                .map(|text| Node { mode: 0o100_644, id: store.put_file(text.as_bytes()).unwrap() });
            TreeChange { path: path.clone(), old: None, new }
        };
        store.amend(tree, &files.iter().map(change).collect::<Vec<_>>()).unwrap()
    }

    /// Returns the bytes that were sent.
    fn copy(
        [from, to]: &[Store; 2],
        tree: &ObjectId,
        like: Option<ObjectId>,
        spoil: fn(&mut Vec<u8>),
    ) -> io::Result<usize> {
        let (mut download, mut sent) =
            (Download::new(to.clone(), vec![Store::folder(tree.clone())], like), 0);
        while !download.wants().is_empty() {
            let mut answer =
                Want::export(from, &download.wants().into_iter().cloned().collect::<Vec<_>>())?;
            spoil(&mut answer);
            sent += answer.len();
            download.accept(&answer)?;
        }
        download.finish().map(|()| sent)
    }

    #[test]
    fn a_second_tree_costs_only_its_difference_even_in_a_large_folder() {
        let folder = tempfile::tempdir().unwrap();
        let both @ [from, to] = &stores(&folder);
        let files: Vec<_> = (0..2_000).map(|n| (format!("flat/{n}"), Some("same"))).collect();
        let first = with(from, &from.put_entries(Vec::new()).unwrap(), &files);
        assert!(copy(both, &first, None, |_| {}).unwrap() > 50_000);
        let edits =
            [("flat/1", Some("new")), ("flat/2", None), ("flat/3", None), ("flat/3/in", Some("x"))];
        let second = edits.iter().fold(first.clone(), |tree, (path, text)| {
            with(from, &tree, &[((*path).into(), *text)])
        });
        assert!(copy(both, &second, Some(first), |_| {}).unwrap() < 300);
        assert_eq!(to.list(&second).unwrap(), from.list(&second).unwrap());
        assert_eq!(to.get(&Store::id_of(b"new")).unwrap(), b"new");
    }

    #[test]
    fn damaged_objects_and_names_that_leave_their_folder_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let both @ [from, to] = &stores(&folder);
        let tree = |path: &str| {
            with(from, &from.put_entries(Vec::new()).unwrap(), &[(path.into(), Some("text"))])
        };
        let spoilers: [fn(&mut Vec<u8>); 4] = [
            Vec::clear,
            |answer| _ = answer.pop(),
            |answer| answer.extend(answer.clone()),
            |answer| {
                *answer = String::from_utf8(answer.clone())
                    .map_or(answer.clone(), |it| it.replace("text", "test").into())
            },
        ];
        for spoil in spoilers {
            assert!(copy(both, &tree("a/b"), None, spoil).is_err());
            assert!(!to.has(&tree("a/b")));
        }
        for path in ["../out", "a/./b", ".git/config"] {
            assert!(copy(both, &tree(path), None, |_| {}).is_err(), "{path}");
        }
    }
}
