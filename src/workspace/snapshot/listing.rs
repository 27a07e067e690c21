//! Lists the folders that are in doubt, and any new ones in them, without reading a file.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::IncrementalIgnore;

use super::coverage::{Coverage, Scope};
use super::folders::{Doubts, Folders};
use super::{Source, Stamp};
use crate::text;
use crate::workspace::walk::entries;
use crate::workspace::watch::Watcher;
use crate::workspace::{LARGEST_FILE, Store, Workspace, parallel};

/// Fewer files are listed in no more time than it takes to end a watch.
const LEAST_WATCHED: usize = 500;
const MOST_FILES: usize = 250_000;
const MOST_BYTES: u64 = 4_000_000_000;
/// The limits are checked after this many folders at the latest.
const MOST_AT_ONCE: usize = 1_000;

/// One folder's entries.
#[derive(Default)]
pub struct Listing {
    pub path: PathBuf,
    pub files: Vec<Found>,
    pub folders: Vec<OsString>,
    pub left_out: Vec<OsString>,
    /// Any later change to the folder will be heard of.
    pub is_trusted: bool,
}

pub struct Found {
    pub name: OsString,
    pub stamp: Stamp,
    pub has_other_names: bool,
}

impl Found {
    pub fn new(name: OsString, found: std::fs::Metadata) -> Self {
        Self { name, has_other_names: found.nlink() > 1, stamp: found.into() }
    }
}

struct Visit {
    path: PathBuf,
    scope: Scope,
    /// All that is below the folder is in doubt too.
    is_whole: bool,
    is_trusted: bool,
}

pub struct Lister<'a> {
    pub workspace: &'a Workspace,
    pub store: &'a Store,
    pub coverage: Coverage<'a>,
    pub folders: &'a mut Folders,
    pub source: &'a mut Source,
}

impl Lister<'_> {
    /// Fails with [`io::ErrorKind::QuotaExceeded`] if there is too much for a snapshot.
    pub fn list(&mut self, doubts: &Doubts) -> io::Result<Vec<Listing>> {
        let rules = (0..parallel::threads()).map(|_| self.workspace.ignore_rules());
        let mut rules: Vec<_> = rules.collect::<Option<_>>().ok_or(io::ErrorKind::InvalidInput)?;
        let mut pending = self.first_visits(&mut rules[0], doubts);
        let (mut listings, mut files, mut bytes) = (Vec::new(), 0, 0);
        while !pending.is_empty() {
            let is_small = matches!(self.source, Source::MetadataWhileSmall);
            let most = if is_small { 1 } else { MOST_AT_ONCE };
            let mut visits = pending.split_off(pending.len().saturating_sub(most));
            for visit in &mut visits {
                self.folders.open(&visit.path, self.store)?;
                visit.is_trusted = self.listen_to(&visit.path);
            }
            let list = |rules: &mut _, visit: &Visit| Ok(self.list_one(rules, visit));
            for (listing, inner) in
                parallel::map_with(&visits, parallel::FOLDERS, &mut rules, list)?
            {
                let sizes = listing.files.iter().map(|file| file.stamp.size);
                bytes += sizes.filter(|size| *size <= LARGEST_FILE).sum::<u64>();
                files += listing.files.len();
                listings.push(listing);
                pending.extend(inner);
            }
            if files > MOST_FILES || bytes > MOST_BYTES {
                let limits = format!("{MOST_FILES} files or {}", text::size(MOST_BYTES));
                let reason =
                    format!("the workspace holds more than {limits} that git does not ignore");
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, reason));
            } else if is_small && files >= LEAST_WATCHED {
                // Once more, so that each folder has its watch before it is listed.
                *self.source = Watcher::of_writes().map_or(Source::Metadata, Source::Watches);
                return self.list(doubts);
            }
        }
        Ok(listings)
    }

    fn first_visits(&self, rules: &mut IncrementalIgnore, doubts: &Doubts) -> Vec<Visit> {
        let is_reached_otherwise = |path: &Path| {
            path.ancestors().skip(1).any(|top| doubts.trees.contains(top))
                || path.parent().is_some() && !self.folders.all.contains_key(path)
        };
        let first = doubts.trees.union(&doubts.folders).filter(|path| !is_reached_otherwise(path));
        let visit = |path: &PathBuf| {
            let (scope, is_whole) =
                (self.coverage.scope(rules, path)?, doubts.trees.contains(path));
            Some(Visit { path: path.clone(), scope, is_whole, is_trusted: false })
        };
        first.filter_map(visit).collect()
    }

    /// Returns whether a change to `folder` will be heard of.
    fn listen_to(&mut self, folder: &Path) -> bool {
        match &*self.source {
            Source::Watches(watcher) => self.folders.watch(watcher, self.workspace.root(), folder),
            Source::Reports(..) => true,
            Source::Metadata | Source::MetadataWhileSmall => false,
        }
    }

    /// Also returns the folders in it that have to be listed.
    fn list_one(&self, rules: &mut IncrementalIgnore, visit: &Visit) -> (Listing, Vec<Visit>) {
        let Visit { path: folder, scope, is_whole, is_trusted } = visit;
        let mut listing =
            Listing { path: folder.clone(), is_trusted: *is_trusted, ..Listing::default() };
        let mut inner = Vec::new();
        for entry in entries(self.workspace.root().join(folder)) {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let path = folder.join(&name);
            if kind.is_dir()
                && let Some(scope) = self.coverage.enter(rules, scope, &path)
            {
                listing.folders.push(name);
                if *is_whole || !self.folders.all.contains_key(&path) {
                    inner.push(Visit { path, scope, is_whole: true, is_trusted: false });
                }
            } else if !kind.is_dir() && self.coverage.covers_file(rules, scope, &path) {
                let found = entry.metadata().ok().filter(|it| it.is_file() || it.is_symlink());
                listing.files.extend(found.map(|found| Found::new(name, found)));
            } else {
                listing.left_out.push(name);
            }
        }
        (listing, inner)
    }
}
