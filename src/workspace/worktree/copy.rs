//! Copies what no snapshot holds into a worktree, and leaves out whatever is hidden.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Worktree, rehoming};
use crate::workspace::Bounds;

const MOST_THREADS: usize = 8;
/// Fewer are not worth a thread.
const LEAST_SHARE: usize = 200;
const LARGEST_REWRITTEN: u64 = 1_000_000;

pub struct Copier<'a> {
    pub tree: &'a Worktree,
    /// The original's.
    pub bounds: &'a Bounds,
    /// No copy is dated after this.
    pub latest: SystemTime,
}

/// All that is in a folder, each as a path inside it. Folders come before their contents.
#[derive(Default)]
pub struct Listing {
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    pub bytes: u64,
}

impl Copier<'_> {
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.bounds.layout.access(path).is_hidden()
    }

    /// `is_wanted` is asked about each folder.
    pub fn list(&self, source: &Path, is_wanted: impl Fn(&Path) -> bool) -> Listing {
        let mut listing = Listing::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in source.join(&folder).read_dir().into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if self.is_hidden(&entry.path()) {
                    continue;
                }
                match entry.metadata() {
                    Ok(found) if found.is_dir() && is_wanted(&path) => pending.push(path),
                    Ok(found) if found.is_file() || found.is_symlink() => {
                        listing.bytes += found.len();
                        listing.files.push(path);
                    }
                    Ok(_) | Err(_) => {}
                }
            }
            listing.folders.push(folder);
        }
        listing
    }

    pub fn folder(&self, source: &Path, target: &Path, listing: &Listing) -> io::Result<()> {
        listing.folders.iter().try_for_each(|folder| fs::create_dir_all(target.join(folder)))?;
        in_parallel(&listing.files, |path| self.entry(&source.join(path), &target.join(path)))
            .map(drop)
    }

    /// A link that leads into the original by its whole path leads into the tree.
    pub fn entry(&self, source: &Path, target: &Path) -> io::Result<()> {
        match fs::read_link(source) {
            Ok(goal) if self.tree.is_mounted => symlink(goal, target),
            Ok(goal) => symlink(self.tree.counterpart(goal), target),
            Err(_) => self.file(source, target).map(drop),
        }
    }

    /// `None` if it is gone or cannot be read. The kernel shares the blocks where it can.
    pub fn file(&self, source: &Path, target: &Path) -> io::Result<Option<File>> {
        let opened = self.bounds.open(source).ok().filter(|_| !self.is_hidden(source));
        let Some(mut original) = opened else { return Ok(None) };
        let found = original.metadata()?;
        if !found.is_file() {
            return Ok(None);
        }
        let mut copy = File::create_new(target)?;
        if !self.tree.is_mounted
            && found.len() <= LARGEST_REWRITTEN
            && rehoming::holds_paths(source)
        {
            let mut bytes = Vec::new();
            original.read_to_end(&mut bytes)?;
            let is_program = bytes.contains(&0);
            if is_program {
                copy.write_all(&bytes)?;
            } else {
                copy.write_all(&rehoming::replacer(self.tree).bytes(&bytes))?;
            }
        } else {
            io::copy(&mut original, &mut copy)?;
        }
        copy.set_permissions(found.permissions())?;
        copy.set_modified(found.modified()?.min(self.latest))?;
        Ok(Some(copy))
    }
}

/// Creating files is bound by the processor, not by the disk.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let all = |share: &[T]| share.iter().map(&work).collect::<io::Result<Vec<R>>>();
    if items.len() <= LEAST_SHARE {
        return all(items);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let start = |share| std::thread::Builder::new().spawn_scoped(scope, move || all(share));
        let mut results = Vec::with_capacity(items.len());
        for thread in shares.map(start).collect::<io::Result<Vec<_>>>()? {
            results.extend(thread.join().map_err(|_| io::Error::other("a copy broke off"))??);
        }
        Ok(results)
    })
}
