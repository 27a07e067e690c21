//! Keeps git from recording a hidden file as empty, or a hidden folder as deleted, where the
//! settings in `git` are not enough: a repository's own filter outranks them, and a folder can move.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::workspace::{Bounds, Repository};

pub struct Staging {
    hidden: Vec<PathBuf>,
    identities: HashSet<(u64, u64)>,
}

impl Staging {
    pub fn new(bounds: &Bounds) -> Self {
        let hidden = bounds.hidden.iter().map(|secret| secret.path.clone()).collect();
        Self {
            hidden,
            identities: bounds.hidden.iter().filter_map(|secret| secret.identity).collect(),
        }
    }

    /// What git would lose by putting `lock` in its place. It does that for the index, and for a
    /// branch while the index of the new commit is still locked.
    pub fn loss(&self, lock: &Path) -> Option<PathBuf> {
        lock.extension().filter(|end| *end == "lock")?;
        let tops = self.hidden.iter().filter_map(|path| Repository::top_around(path.parent()?));
        let repositories = tops.collect::<HashSet<_>>().into_iter().map(Repository::at);
        repositories
            .filter(|it| lock.starts_with(it.common_folder()))
            .find_map(|it| self.loss_in(&it))
    }

    fn loss_in(&self, repository: &Repository) -> Option<PathBuf> {
        let (new, top) = (repository.pending_index()?, &repository.top);
        let is_secret = |file: &PathBuf| {
            let is_known = |it: &std::fs::Metadata| {
                self.identities.contains(&(it.dev(), it.ino())) || self.hidden.contains(file)
            };
            file.symlink_metadata().is_ok_and(|it| it.len() > 0 && is_known(&it))
        };
        let emptied = new.empty_files().map(|name| top.join(name)).filter(is_secret);
        let folders = self.hidden.iter().filter(|path| path.is_dir()).cloned();
        let suspects: Vec<_> = emptied.chain(folders).collect();
        let old = (!suspects.is_empty()).then(|| repository.index())?;
        suspects.into_iter().find(|path| {
            path.strip_prefix(top).is_ok_and(|name| {
                let (before, after) = (old.find(name), new.find(name));
                if path.is_dir() { before.is_some() && after.is_none() } else { before != after }
            })
        })
    }
}
