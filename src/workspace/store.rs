//! A private store of files and trees, in git's loose-object format or in packs.
//!
//! It holds exact bytes and full modes, whatever the user's git settings say, and borrows nothing
//! from their repository.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

use super::Bounds;
use super::pack::{ObjectKind, Packs};
use super::snapshot::Stamp;
use crate::config::Home;
use crate::protocol::{Node, ObjectId, TreeChange};

pub const FOLDER: u32 = Node::FOLDER;
pub const LINK: u32 = 0o120_000;
/// The mode of a file that a snapshot recorded without its content.
pub const OPAQUE: u32 = Node::OPAQUE;
const ID_BYTES: usize = 20;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
    packs: Arc<Packs>,
}

impl Store {
    pub fn new(home: &Home) -> Self {
        let root = home.snapshots();
        Self { packs: Packs::new(root.join("packs")).into(), root }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn packs(&self) -> &Packs {
        &self.packs
    }

    /// The folder of the indexes that save a workspace's first snapshot from reading every file.
    pub(super) fn indexes(&self) -> PathBuf {
        self.root.join("indexes")
    }

    /// The folder of the files that worktrees share.
    pub(super) fn pools(&self) -> PathBuf {
        self.root.join("pools")
    }

    /// The id that these bytes have as a file, stored or not.
    pub fn id_of(bytes: &[u8]) -> ObjectId {
        Self::id_as(ObjectKind::Blob, bytes)
    }

    pub(super) fn id_as(kind: ObjectKind, body: &[u8]) -> ObjectId {
        let hash = Sha1::new().chain_update(header(kind, body)).chain_update(body);
        ObjectId(hex::encode(hash.finalize()))
    }

    pub fn put_file(&self, bytes: &[u8]) -> io::Result<ObjectId> {
        self.put(ObjectKind::Blob, bytes)
    }

    /// Stores one file as it now stands, if there is one.
    pub fn put_path(&self, path: &Path, bounds: &Bounds) -> io::Result<Option<Node>> {
        let Ok(file) = fs::symlink_metadata(path) else { return Ok(None) };
        Self::node_of(path, &file.into(), bounds, |bytes| self.put_file(&bytes)).map(Some)
    }

    /// Stores a file through `put`. A large or unreadable file gets an id from its stamp, so
    /// changes still show.
    pub(super) fn node_of(
        path: &Path,
        stamp: &Stamp,
        bounds: &Bounds,
        put: impl FnOnce(Vec<u8>) -> io::Result<ObjectId>,
    ) -> io::Result<Node> {
        Ok(match bounds.load(path) {
            Ok(Some(bytes)) => Node { mode: stamp.mode, id: put(bytes)? },
            Ok(None) | Err(_) => Node { mode: OPAQUE, id: stamp.id() },
        })
    }

    pub fn folder(id: ObjectId) -> Node {
        Node { mode: FOLDER, id }
    }

    pub(super) fn put_entries(&self, entries: Vec<(&OsStr, Node)>) -> io::Result<ObjectId> {
        self.put(ObjectKind::Tree, &Self::tree_body(entries)?)
    }

    pub(super) fn tree_body(mut entries: Vec<(&OsStr, Node)>) -> io::Result<Vec<u8>> {
        // Git's order: by name, with a slash after a folder's.
        fn key<'a>((name, node): &'a (&OsStr, Node)) -> impl Iterator<Item = &'a u8> {
            name.as_bytes().iter().chain((node.mode == FOLDER).then_some(&b'/'))
        }
        entries.sort_by(|a, b| key(a).cmp(key(b)));
        let mut body = Vec::new();
        for (name, node) in entries {
            write!(body, "{:o} ", node.mode)?;
            body.extend(name.as_bytes());
            body.push(0);
            body.extend(hex::decode(&node.id.0).map_err(io::Error::other)?);
        }
        Ok(body)
    }

    /// The snapshot that `changes` make of `tree`.
    pub fn amend(&self, tree: &ObjectId, changes: &[TreeChange]) -> io::Result<ObjectId> {
        let changes: Vec<_> = changes.iter().map(|change| (&*change.path, &change.new)).collect();
        self.amend_folder(Some(tree), &changes)?.map_or_else(|| self.put_entries(Vec::new()), Ok)
    }

    /// `None` if the folder ends up empty.
    fn amend_folder(
        &self,
        tree: Option<&ObjectId>,
        changes: &[(&str, &Option<Node>)],
    ) -> io::Result<Option<ObjectId>> {
        let mut entries: BTreeMap<_, _> =
            tree.map(|id| self.tree(id)).transpose()?.into_iter().flatten().collect();
        let mut deeper: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, new) in changes {
            if let Some((name, rest)) = path.split_once('/') {
                deeper.entry(name).or_default().push((rest, *new));
            }
        }
        for (name, changes) in deeper {
            let old = entries
                .get(name.as_bytes())
                .filter(|node| node.mode == FOLDER)
                .map(|node| node.id.clone());
            if let Some(id) = self.amend_folder(old.as_ref(), &changes)? {
                entries.insert(name.into(), Self::folder(id));
            } else if old.is_some() {
                entries.remove(name.as_bytes());
            }
        }
        for (name, new) in changes.iter().filter(|(path, _)| !path.contains('/')) {
            if let Some(node) = new {
                entries.insert((*name).into(), node.clone());
            } else if entries.get(name.as_bytes()).is_some_and(|node| node.mode != FOLDER) {
                // Keep a folder that has just replaced the file.
                entries.remove(name.as_bytes());
            }
        }
        let entries: Vec<_> =
            entries.iter().map(|(name, node)| (OsStr::from_bytes(name), node.clone())).collect();
        (!entries.is_empty()).then(|| self.put_entries(entries)).transpose()
    }

    /// All files of a snapshot, with each folder's together.
    pub(super) fn files(&self, tree: &ObjectId) -> io::Result<Vec<(PathBuf, Node)>> {
        let mut files = Vec::new();
        let mut pending = vec![(PathBuf::new(), tree.clone())];
        while let Some((folder, id)) = pending.pop() {
            for (name, node) in self.tree(&id)? {
                let path = folder.join(OsStr::from_bytes(&name));
                if node.mode == FOLDER {
                    pending.push((path, node.id))
                } else {
                    files.push((path, node))
                }
            }
        }
        Ok(files)
    }

    fn put(&self, kind: ObjectKind, body: &[u8]) -> io::Result<ObjectId> {
        let id = Self::id_as(kind, body);
        if !self.knows(&id) {
            self.put_loose(&id, kind, body)?;
        }
        Ok(id)
    }

    pub(super) fn put_loose(&self, id: &ObjectId, kind: ObjectKind, body: &[u8]) -> io::Result<()> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(header(kind, body).as_bytes())?;
        encoder.write_all(body)?;
        crate::config::write_atomically(&self.path(id)?, &encoder.finish()?)
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.knows(id) || self.packs.look_up(id).is_some()
    }

    /// Like [`Self::has`], but it may miss what is in a new pack.
    pub(super) fn knows(&self, id: &ObjectId) -> bool {
        // A power cut can leave an object empty.
        self.packs.find(id).is_some()
            || self.path(id).and_then(fs::metadata).is_ok_and(|stored| stored.len() > 0)
    }

    pub fn get(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        if let Some((pack, at)) = self.packs.find(id) {
            return pack.read(at);
        }
        self.get_loose(id).or_else(|error| {
            let (pack, at) = self.packs.look_up(id).ok_or(error)?;
            pack.read(at)
        })
    }

    fn get_loose(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        let mut object = Vec::new();
        ZlibDecoder::new(fs::File::open(self.path(id)?)?).read_to_end(&mut object)?;
        let end = object.iter().position(|byte| *byte == 0).ok_or(io::ErrorKind::InvalidData)?;
        object.drain(..=end);
        Ok(object)
    }

    /// A file's bytes, or `None` if it is opaque.
    pub fn content(&self, node: &Node) -> io::Result<Option<Vec<u8>>> {
        (!node.is_opaque()).then(|| self.get(&node.id)).transpose()
    }

    /// The files that differ between two snapshots. Equal subtrees are never opened.
    pub fn compare(&self, old: &ObjectId, new: &ObjectId) -> io::Result<Vec<TreeChange>> {
        let mut changes = Vec::new();
        let mut pending = vec![(String::new(), Some(old.clone()), Some(new.clone()))];
        while let Some((prefix, old, new)) = pending.pop() {
            if old == new {
                continue;
            }
            let mut sides: BTreeMap<Vec<u8>, [Option<Node>; 2]> = BTreeMap::new();
            for (side, tree) in [old, new].iter().enumerate() {
                for (name, node) in tree.as_ref().map_or(Ok(Vec::new()), |id| self.tree(id))? {
                    sides.entry(name).or_default()[side] = Some(node);
                }
            }
            for (name, [old, new]) in sides.into_iter().filter(|(_, [old, new])| old != new) {
                let path = format!("{prefix}{}", String::from_utf8_lossy(&name));
                let split = |node: Option<Node>| match node {
                    Some(Node { mode: FOLDER, id }) => (Some(id), None),
                    file => (None, file),
                };
                let (old_folder, old) = split(old);
                let (new_folder, new) = split(new);
                pending.push((format!("{path}/"), old_folder, new_folder));
                if old != new {
                    changes.push(TreeChange { path, old, new });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    pub fn empty_tree(&self) -> io::Result<ObjectId> {
        self.put_entries(Vec::new())
    }

    /// All files of a snapshot, by path.
    pub fn list(&self, tree: &ObjectId) -> io::Result<BTreeMap<String, Node>> {
        let added = self.compare(&self.empty_tree()?, tree)?;
        Ok(added.into_iter().filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// The file at `path` in a snapshot.
    pub fn find(&self, tree: &ObjectId, path: &str) -> io::Result<Option<Node>> {
        Ok(self.entry(tree, path)?.filter(|node| node.mode != FOLDER))
    }

    pub fn has_folder(&self, tree: &ObjectId, path: &str) -> bool {
        matches!(self.entry(tree, path), Ok(Some(Node { mode: FOLDER, .. })))
    }

    fn entry(&self, tree: &ObjectId, path: &str) -> io::Result<Option<Node>> {
        let mut node = Some(Node { mode: FOLDER, id: tree.clone() });
        for part in path.split('/') {
            let Some(Node { mode: FOLDER, id }) = node else { return Ok(None) };
            let is_it = |(name, _): &(Vec<u8>, Node)| String::from_utf8_lossy(name) == part;
            node = self.tree(&id)?.into_iter().find(is_it).map(|(_, node)| node);
        }
        Ok(node)
    }

    pub(super) fn is_folder(&self, id: &ObjectId) -> bool {
        if let Some((_, at)) = self.packs.find(id) {
            return at.kind == ObjectKind::Tree;
        }
        let mut kind = [0; 4];
        let read = self
            .path(id)
            .and_then(fs::File::open)
            .and_then(|file| ZlibDecoder::new(file).read_exact(&mut kind));
        read.is_ok() && kind == *b"tree"
    }

    pub(super) fn tree(&self, id: &ObjectId) -> io::Result<Vec<(Vec<u8>, Node)>> {
        Self::entries_in(&self.get(id)?)
    }

    pub(super) fn entries_in(mut rest: &[u8]) -> io::Result<Vec<(Vec<u8>, Node)>> {
        let mut entries = Vec::new();
        while !rest.is_empty() {
            entries.push(take_entry(&mut rest).ok_or(io::ErrorKind::InvalidData)?);
        }
        Ok(entries)
    }

    pub(super) fn path(&self, id: &ObjectId) -> io::Result<PathBuf> {
        if id.0.len() != 2 * ID_BYTES || !id.0.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(io::Error::other(format!("{:?} is not an object id", id.0)));
        }
        Ok(self.root.join("objects").join(&id.0[..2]).join(&id.0[2..]))
    }
}

/// One entry is `<octal mode> <name>\0<binary id>`.
fn take_entry(rest: &mut &[u8]) -> Option<(Vec<u8>, Node)> {
    let (label, after) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
    let (mode, name) = label.split_at(label.iter().position(|byte| *byte == b' ')?);
    let (id, after) = after[1..].split_at_checked(ID_BYTES)?;
    *rest = after;
    let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
    Some((name[1..].to_vec(), Node { mode, id: ObjectId(hex::encode(id)) }))
}

fn header(kind: ObjectKind, body: &[u8]) -> String {
    format!("{} {}\0", if kind == ObjectKind::Blob { "blob" } else { "tree" }, body.len())
}
