//! Copy-on-write for a worktree whose files are hard links to a pool's: a file becomes the tree's
//! own just before its first write. It also knows where the tree has been written to.

use std::collections::{BTreeSet, HashSet};
use std::fs::{FileTimes, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::{Alias, Pool, Worktree};
use crate::workspace::staged::Staged;
use crate::workspace::{Hindrance, Syscall, Write, WriteObserver, nofollow, parallel};

/// Past this, listing the tree is cheaper than going through the paths.
const MOST_WRITTEN: usize = 200_000;

pub struct Sharing {
    tree: Worktree,
    aliases: Vec<Alias>,
    /// `None` for a tree that an earlier process has laid out.
    pool: Option<Pool>,
    /// By paths from the top, each with all that is below it. `None` if any is unknown.
    written: Mutex<Option<BTreeSet<PathBuf>>>,
    /// The seeds, and the paths written, that no survey has taken yet.
    unsurveyed: Mutex<Vec<PathBuf>>,
    /// The files that its own commands have given a second name.
    linked: Mutex<HashSet<u64>>,
    /// Held while files are copied. True once none is shared.
    has_ended: Mutex<bool>,
}

impl Sharing {
    pub(super) fn of_new(tree: &Worktree, pool: Pool, seeds: Vec<PathBuf>) -> Self {
        let (written, unsurveyed) = (Mutex::new(Some(BTreeSet::new())), Mutex::new(seeds));
        Self { pool: Some(pool), written, unsurveyed, ..Self::of_used(tree) }
    }

    pub(super) fn of_used(tree: &Worktree) -> Self {
        let (written, unsurveyed, linked, has_ended) = Default::default();
        let aliases = if tree.is_mounted { tree.aliases() } else { Vec::new() };
        Self {
            tree: Worktree { sharing: None, ..tree.clone() },
            aliases,
            pool: None,
            written,
            unsurveyed,
            linked,
            has_ended,
        }
    }

    /// By paths from the root. `None` if any is unknown.
    pub fn written(&self) -> Option<Vec<PathBuf>> {
        let written = self.written.lock();
        let inside = |path: &PathBuf| path.strip_prefix(self.tree.inside()).ok().map(PathBuf::from);
        Some(written.as_ref()?.iter().filter_map(inside).collect())
    }

    /// Where the tree has come to differ from its snapshot since the last call, or is about to.
    /// `None` if that is unknown.
    pub fn take_unsurveyed(&self) -> Option<Vec<PathBuf>> {
        self.written.lock().as_ref().map(|_| std::mem::take(&mut *self.unsurveyed.lock()))
    }

    /// Its pool, and where it has been written to, by paths from the top.
    pub(super) fn take_account(&self) -> Option<(&Pool, BTreeSet<PathBuf>)> {
        self.pool.as_ref().zip(self.written.lock().take())
    }

    /// Blocks.
    pub fn expect_write(&self, path: &Path) -> io::Result<()> {
        self.note(path);
        self.make_own(path)
    }

    /// Blocks.
    pub fn make_own(&self, path: &Path) -> io::Result<()> {
        let _copying = self.has_ended.lock();
        self.copy_if_shared(path)
    }

    pub(super) fn end(&self) -> io::Result<()> {
        let mut has_ended = self.has_ended.lock();
        self.written.lock().take();
        if !*has_ended {
            let entries = WalkBuilder::new(&self.tree.top).standard_filters(false).build();
            let paths: Vec<_> = entries.flatten().map(ignore::DirEntry::into_path).collect();
            parallel::map(&paths, parallel::FILES, |path| self.copy_if_shared(path))?;
            *has_ended = true;
        }
        Ok(())
    }

    /// Where a path that a command uses really is.
    fn locate(&self, seen: &Path) -> PathBuf {
        let real = self
            .aliases
            .iter()
            .find_map(|(real, alias)| Some(real.join(seen.strip_prefix(alias).ok()?)));
        real.as_deref().unwrap_or(seen).components().collect()
    }

    fn note(&self, path: &Path) {
        let mut written = self.written.lock();
        if let Some((paths, path)) = written.as_mut().zip(path.strip_prefix(&self.tree.top).ok()) {
            if paths.insert(path.to_owned()) {
                self.unsurveyed.lock().push(self.tree.top.join(path));
            }
            // The root has no folder around it, whose listing would show a change to it.
            let is_root = self.tree.inside().starts_with(path);
            written.take_if(|paths| is_root || paths.len() > MOST_WRITTEN);
        }
    }

    fn is_shared(&self, path: &Path, found: &Metadata) -> bool {
        found.is_file()
            && found.nlink() > 1
            && path.starts_with(&self.tree.top)
            && !self.linked.lock().contains(&found.ino())
    }

    fn copy_if_shared(&self, path: &Path) -> io::Result<()> {
        let Some(found) = path.symlink_metadata().ok().filter(|it| self.is_shared(path, it)) else {
            return Ok(());
        };
        let (folder, name) = nofollow::parent(path, false)?;
        let mut shared = nofollow::open_in(&folder, name, OFlags::RDONLY)?;
        let mut own = Staged::new(&folder, Mode::RUSR | Mode::WUSR)?;
        io::copy(&mut shared, &mut own.file)?;
        own.file.set_permissions(found.permissions())?;
        own.file.set_times(FileTimes::new().set_modified(found.modified()?))?;
        own.replace(name)
    }
}

impl WriteObserver for Sharing {
    fn copies_on_write(&self) -> bool {
        true
    }

    fn wants(&self, write: &Write) -> bool {
        let (Write::Content(path)
        | Write::Mode(path)
        | Write::Attributes(path)
        | Write::Create(path)
        | Write::Remove(path)
        | Write::Link { from: path, .. }
        | Write::Rename { from: path, .. }) = write;
        let path = self.locate(path);
        if let Write::Link { to, .. } | Write::Rename { to, .. } = write {
            self.note(&self.locate(to));
        }
        let found =
            path.starts_with(&self.tree.top).then(|| path.symlink_metadata().ok()).flatten();
        // The call fails, or changes nothing that a tree is compared by.
        let is_idle = found.as_ref().is_some_and(|found| match write {
            Write::Create(_) => true,
            Write::Content(_) | Write::Attributes(_) => found.is_dir(),
            _ => false,
        });
        if is_idle {
            return false;
        }
        self.note(&path);
        match write {
            Write::Create(_) | Write::Remove(_) | Write::Rename { .. } => false,
            Write::Link { .. } => found.is_some(),
            _ => found.is_some_and(|found| self.is_shared(&path, &found)),
        }
    }

    fn before(&self, write: &Write, _: &Arc<dyn Syscall>, _: bool) -> Result<(), Hindrance> {
        let Some(path) = write.changed_file().map(|path| self.locate(path)) else { return Ok(()) };
        self.make_own(&path).map_err(Hindrance::Failed)?;
        if let (Write::Link { .. }, Ok(found)) = (write, path.symlink_metadata()) {
            self.linked.lock().insert(found.ino());
        }
        Ok(())
    }
}
