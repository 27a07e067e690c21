//! What the worktrees of one workspace share, kept between runs: one copy of each file, which they
//! hard-link, and finished trees for reuse.
//!
//! A pooled file never changes, so no process needs a lock. Any part may be deleted at any time.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Manifest, Worktree, remove_folder};
use crate::config::Home;
use crate::protocol::Node;
use crate::workspace::prune::DAY;
use crate::workspace::walk::entries;
use crate::workspace::{Store, parallel};

const MAX_IDLE_AGE: Duration = DAY.saturating_mul(7);
/// Every build makes new versions of its large files, so those are not kept for long.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(10 * 60);
const LARGE_FILE_BYTES: u64 = 1_000_000;
const MAX_SPARES: usize = 16;
/// Files are spread over these folders, so that threads seldom wait for one.
const SHARDS: &str = "0123456789abcdef";
/// A pool is valid for one boot only, because nothing in it is synced to disk.
const BOOT: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Clone)]
pub struct Pool {
    folder: PathBuf,
    created: SystemTime,
}

impl Pool {
    /// Opens the pool of the workspace that `tree` copies. Blocks.
    pub fn open(store: &Store, tree: &Worktree) -> io::Result<Self> {
        let paths = [&tree.original_top, &tree.original].map(|path| path.as_os_str().as_bytes());
        let key = [paths[0], paths[1], &[tree.is_mounted.into()]].join(&0);
        let folder = store.pools().join(format!("{}-{}", boot()?, Store::id_of(&key).0));
        if !sweep(&folder)? {
            remove_folder(&folder)?;
        }
        let parts = SHARDS.chars().map(String::from).chain(["spares".to_owned()]);
        parts.into_iter().try_for_each(|part| Home::create_private(&folder.join(part)))?;
        File::open(&folder)?.set_modified(SystemTime::now())?;
        let created = File::options().create(true).append(true).open(folder.join("born"))?;
        Ok(Self { created: created.metadata()?.modified()?, folder })
    }

    /// Removes the pools of earlier boots, and those unused for [`MAX_IDLE_AGE`]. Blocks.
    pub fn remove_unused(store: &Store) {
        let boot = boot().unwrap_or_default();
        for pool in entries(store.pools()) {
            let used = pool.metadata().and_then(|found| found.modified());
            if !pool.file_name().as_bytes().starts_with(boot.as_bytes())
                || used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > MAX_IDLE_AGE))
            {
                let _ = remove_folder(&pool.path());
            }
        }
    }

    /// Whether the pool still exists. Another process may have replaced it.
    pub fn is_there(&self) -> bool {
        let created = self.folder.join("born").metadata().and_then(|found| found.modified());
        created.is_ok_and(|created| created == self.created)
    }

    /// When the pool was created. None of its files is older.
    pub fn created(&self) -> SystemTime {
        self.created
    }

    /// The pool's path for this version of `path`. Equal files at two paths are kept apart, since
    /// programs treat hard links specially. A pooled file's time must be a whole second.
    pub fn file(&self, path: &Path, node: &Node) -> PathBuf {
        let key = [path.as_os_str().as_bytes(), &node.mode.to_le_bytes(), node.id.0.as_bytes()];
        let name = Store::id_of(&key.concat()).0;
        self.folder.join(&name[..1]).join(name)
    }

    /// Moves a finished tree to `folder`, which must be empty.
    pub(super) fn take_spare(&self, folder: &Path) -> Option<Manifest> {
        entries(self.folder.join("spares")).find(|it| fs::rename(it.path(), folder).is_ok())?;
        let manifest = Manifest::load(folder);
        // Remove the manifest, since the tree is incomplete until its next checkout.
        fs::remove_file(folder.join(super::MANIFEST)).ok().and(manifest)
    }

    pub fn add_spare(&self, folder: &Path) -> Option<()> {
        let spares = Some(self.folder.join("spares")).filter(|_| self.is_there());
        let spares = spares.filter(|spares| entries(spares).count() < MAX_SPARES)?;
        fs::rename(folder, spares.join(format!("{:016x}", fastrand::u64(..)))).ok()
    }
}

/// Removes the files that no tree has had for a day, and large ones sooner. Returns false if somebody
/// has edited one, as an editor would in a tree that is in use.
fn sweep(pool: &Path) -> io::Result<bool> {
    let now = jiff::Timestamp::now().as_second();
    let sweep_shard = |shard: &char| {
        let is_unedited = |file: fs::DirEntry| {
            let Ok(found) = file.metadata() else { return true };
            let max_age = if found.len() > LARGE_FILE_BYTES { SWEEP_INTERVAL } else { DAY };
            if found.nlink() == 1 && found.ctime() < now - max_age.as_secs() as i64 {
                let _ = fs::remove_file(file.path());
            }
            found.mtime_nsec() == 0
        };
        Ok(entries(pool.join(shard.to_string())).all(is_unedited))
    };
    Ok(!parallel::map(&Vec::from_iter(SHARDS.chars()), 1, sweep_shard)?.contains(&false))
}

fn boot() -> io::Result<String> {
    fs::read_to_string(BOOT).map(|id| id.trim().to_owned())
}
