//! Answers what front ends ask about the workspace, which they never open themselves.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use parking_lot::Mutex;

use super::hub::WatcherId;
use super::session::Session;
use crate::journal;
use crate::protocol::{Event, Problem};

const MOST_COMPLETIONS: usize = 50;
const MOST_FILES: usize = 250_000;
/// The keys of one completion share a listing.
const LISTING_LIFE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Caches {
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

pub fn files(session: &Session, query: String) -> Event {
    let workspace = &session.site.workspace;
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
    let mut sessions = journal::overview(&session.setup.home, Some(&session.setup.workspace), true);
    sessions.sort_by_key(|session| session.state);
    Event::Sessions(sessions)
}
