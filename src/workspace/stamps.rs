//! Finds the files that anybody has changed over some time, by their metadata alone.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Workspace;

/// The metadata of all files that git does not ignore. Changes to link count or owner do not count.
pub struct Stamps {
    files: HashMap<PathBuf, (u64, u64, u32, Option<SystemTime>)>,
    taken: SystemTime,
}

impl Stamps {
    /// Walks the workspace. Blocks.
    pub fn take(workspace: &Workspace) -> Self {
        let files = workspace.walk(workspace.root(), &workspace.bounds()).filter_map(|entry| {
            let found = entry.metadata().ok()?;
            Some((
                entry.into_path(),
                (found.ino(), found.len(), found.mode(), found.modified().ok()),
            ))
        });
        Self { files: files.collect(), taken: SystemTime::now() }
    }

    /// The files that differ or are new in `now`, or that were written between `start` and this listing.
    pub fn changed(self, start: SystemTime, now: &Self) -> impl Iterator<Item = PathBuf> {
        let added: Vec<_> =
            now.files.keys().filter(|it| !self.files.contains_key(*it)).cloned().collect();
        let differing = self.files.into_iter().filter_map(move |(path, stamp)| {
            let came_early = stamp.3.is_some_and(|written| start < written && written < self.taken);
            (came_early || now.files.get(&path) != Some(&stamp)).then_some(path)
        });
        differing.chain(added)
    }
}
