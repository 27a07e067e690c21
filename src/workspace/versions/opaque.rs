//! Keeps whole files that are never read for a diff, as plain files beside the store's objects.
//!
//! Such a file's id comes from its name, size and time, so its size costs nothing until it has to
//! be saved. One that is about to be removed is saved by a hard link, which costs nothing either.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags};

use crate::config::Home;
use crate::protocol::Node;
use crate::text;
use crate::workspace::{Store, nofollow};

pub struct OpaqueFiles(PathBuf);

impl OpaqueFiles {
    pub fn of(store: &Store) -> Self {
        Self(store.root().join("opaque"))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn node(name: &str, file: &Metadata) -> Node {
        let identity = format!("{name}\0{} {}.{}", file.len(), file.mtime(), file.mtime_nsec());
        Node { mode: Node::OPAQUE | file.mode() & 0o7777, id: Store::id_of(identity.as_bytes()) }
    }

    pub fn path(&self, node: &Node) -> PathBuf {
        self.0.join(&node.id.0)
    }

    /// One that is kept by a link changes if somebody else writes to the file under its new name.
    pub fn is_intact(&self, name: &str, node: &Node) -> bool {
        self.path(node).metadata().is_ok_and(|kept| Self::node(name, &kept).id == node.id)
    }

    fn has(&self, node: &Node) -> bool {
        self.path(node).is_file()
    }

    /// For a file that is about to lose the name `path`.
    pub fn link(&self, path: &Path, node: &Node) -> io::Result<()> {
        let link = || {
            Home::create_private(&self.0)?;
            let (folder, name) = nofollow::parent(path, false)?;
            io::Result::Ok(rustix::fs::linkat(
                folder,
                name,
                CWD,
                self.path(node),
                AtFlags::empty(),
            )?)
        };
        if self.has(node) { Ok(()) } else { link().or_else(|_| self.copy(path, node)) }
    }

    /// For a file that is about to be written. Afterwards nothing here is a link to it.
    pub fn copy(&self, path: &Path, node: &Node) -> io::Result<()> {
        self.detach_and_copy(path, Some(self.path(node)).filter(|_| !self.has(node)))
    }

    /// For a file that is about to be written, and may be kept under a name that it has lost.
    pub fn detach(&self, path: &Path) -> io::Result<()> {
        self.detach_and_copy(path, None)
    }

    fn detach_and_copy(&self, path: &Path, to: Option<PathBuf>) -> io::Result<()> {
        let original = nofollow::open(path, OFlags::RDONLY)?;
        let found = original.metadata()?;
        let links = if found.nlink() > 1 { self.links_to(&found) } else { Vec::new() };
        for kept in links.into_iter().chain(to) {
            Home::create_private(&self.0)?;
            let (size, free) = (found.len().min(found.blocks() * 512), self.free_bytes());
            let mut copy = tempfile::NamedTempFile::new_in(&self.0)?;
            if !clone(&original, copy.as_file()) {
                if size > free / 2 {
                    let [size, free] = [size, free].map(text::size);
                    let why = format!("it takes {size}, and the disk has {free} left");
                    return Err(io::Error::other(why));
                }
                copy_data(&original, copy.as_file_mut())?;
            }
            copy.as_file().set_modified(found.modified()?)?;
            copy.persist(kept)?;
        }
        Ok(())
    }

    pub fn remove(&self, node: &Node) {
        let _ = fs::remove_file(self.path(node));
    }

    /// Whether keeping this file would leave the disk short.
    pub fn is_burden(&self, file: &Metadata) -> bool {
        file.blocks() * 512 > self.free_bytes() / 2
    }

    fn free_bytes(&self) -> u64 {
        let disk = self.0.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Those that a rename has left as other names of a live file.
    fn links_to(&self, file: &Metadata) -> Vec<PathBuf> {
        let kept = self.0.read_dir().into_iter().flatten().flatten();
        let is_it = |kept: &fs::DirEntry| {
            kept.ino() == file.ino() && kept.metadata().is_ok_and(|it| it.dev() == file.dev())
        };
        kept.filter(is_it).map(|kept| kept.path()).collect()
    }
}

/// Shares the blocks, on a file system that can.
#[cfg(target_os = "linux")]
fn clone(original: &File, copy: &File) -> bool {
    rustix::fs::ioctl_ficlone(copy, original).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn clone(_original: &File, _copy: &File) -> bool {
    false
}

/// Holes stay holes, as in a disk image.
pub fn copy_data(original: &File, copy: &mut File) -> io::Result<()> {
    use std::io::{Read, Seek};

    use rustix::fs::{SeekFrom, seek};
    let mut end = 0;
    loop {
        let start = match seek(original, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => return copy.set_len(original.metadata()?.len()),
            found => found?,
        };
        end = seek(original, SeekFrom::Hole(start))?;
        seek(original, SeekFrom::Start(start))?;
        copy.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut original.take(end.saturating_sub(start)), copy)?;
    }
}
