//! Answers what front ends ask about the workspace, which they never open themselves.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use parking_lot::Mutex;

use super::hub::WatcherId;
use super::session::Session;
use crate::protocol::{Event, FileDiff, FileStat, IoContext, ObjectId, Problem};
use crate::workspace::TreeChange;
use crate::{diff, journal};

const MOST_COMPLETIONS: usize = 50;
const MOST_FILES: usize = 250_000;
/// The keys of one completion share a listing.
const LISTING_LIFE: Duration = Duration::from_secs(3);

/// A file's path and its content on both sides.
type Revision = (String, [Option<ObjectId>; 2]);

#[derive(Default)]
pub struct Caches {
    stats: Mutex<HashMap<Revision, FileStat>>,
    files: Mutex<Option<(Instant, Vec<String>)>>,
}

pub fn answer(
    session: Arc<Session>,
    watcher: WatcherId,
    query: impl FnOnce(&Session) -> Result<Event, Problem> + Send + 'static,
) {
    tokio::task::spawn_blocking(move || {
        let event = query(&session).unwrap_or_else(Event::Failed);
        session.hub().send(watcher, event);
    });
}

pub fn changes(session: &Session) -> Result<Event, Problem> {
    let mut cache = session.caches.stats.lock();
    let mut known = std::mem::take(&mut *cache);
    let mut stats = Vec::new();
    for change in session_changes(session)? {
        let sides = [&change.old, &change.new].map(|node| Some(node.as_ref()?.id.clone()));
        let revision = (change.path.clone(), sides);
        let stat = known
            .remove(&revision)
            .map_or_else(|| compare(session, &change).map(|d| d.stat), Ok)?;
        cache.insert(revision, stat.clone());
        stats.push(stat);
    }
    Ok(Event::Changes(stats))
}

pub fn diff(session: &Session, path: &str) -> Result<Event, Problem> {
    match session_changes(session)?.iter().find(|change| change.path == path) {
        Some(change) => compare(session, change).map(Event::Diff),
        // The asker's list is out of date.
        None => changes(session),
    }
}

pub fn files(session: &Session, query: String) -> Event {
    let workspace = &session.workspace;
    let mut listing = session.caches.files.lock();
    listing.take_if(|(listed, _)| listed.elapsed() > LISTING_LIFE);
    let (_, files) = listing.get_or_insert_with(|| {
        let all = workspace.walk(workspace.root(), &workspace.bounds()).take(MOST_FILES);
        let names = all.map(|entry| workspace.name(entry.path())).collect();
        (Instant::now(), names)
    });
    let pattern = Pattern::new(&query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let mut ranked =
        pattern.match_list(files.iter(), &mut Matcher::new(Config::DEFAULT.match_paths()));
    ranked.sort_by_key(|(path, score)| (std::cmp::Reverse(*score), path.len()));
    let paths = ranked.into_iter().take(MOST_COMPLETIONS).map(|(path, _)| path.clone()).collect();
    Event::Files { query, paths }
}

pub fn sessions(session: &Session) -> Event {
    Event::Sessions(journal::list(&session.setup.home, Some(&session.setup.workspace)))
}

fn session_changes(session: &Session) -> Result<Vec<TreeChange>, Problem> {
    let Some((first, latest)) = session.state(|state| state.span.clone()) else {
        return Ok(Vec::new());
    };
    let mut changes =
        session.store.compare(&first, &latest).doing("read", &session.setup.home.snapshots())?;
    // An earlier snapshot can hold a file that has since become a secret.
    let (layout, root) = (session.workspace.bounds().layout, session.workspace.root());
    changes.retain(|change| !layout.access(&root.join(&change.path)).is_hidden());
    Ok(changes)
}

fn compare(session: &Session, change: &TreeChange) -> Result<FileDiff, Problem> {
    diff::compare_stored(&session.store, change).doing("read", &session.setup.home.snapshots())
}
