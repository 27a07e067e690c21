//! Shows the user what changed, follows it live, and carries out what they decide.
//!
//! One task serves all of it in order, so a verdict never overtakes the one before it.

mod commit;
mod counts;
mod draft;
mod head;
pub mod ledger;
mod listing;
mod verdicts;
mod versions;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

pub use versions::{diffs, leave_out_hidden};

use self::counts::Counts;
use super::agent::Agent;
use super::blocking;
use super::hub::WatcherId;
use super::session::Session;
use crate::protocol::{
    Event, Node, ObjectId, Problem, ReviewCommand, Scope, Topic, TreeChange, Verdict,
};
use crate::workspace::Lookout;

/// An editor saves in several steps, which this joins into one.
const SETTLING: Duration = Duration::from_millis(40);
/// After a list is made, this many times as long passes before a change is announced.
const REST: u32 = 4;

/// Words for the user about why something was not done.
type Refusal = String;

pub struct Desk {
    session: Arc<Session>,
    followers: HashSet<WatcherId>,
    lookout: Option<Lookout>,
    next_look: Instant,
    counts: Counts,
    /// An undo of these has been refused.
    passed_over: Vec<Verdict>,
    /// From a path and an id of git's to our own copy.
    checked_out: HashMap<(String, ObjectId), Node>,
}

impl Desk {
    fn new(session: Arc<Session>) -> Self {
        Self {
            counts: Counts::new(session.clone()),
            session,
            followers: HashSet::new(),
            lookout: None,
            next_look: Instant::now(),
            passed_over: Vec::new(),
            checked_out: HashMap::new(),
        }
    }

    /// What differs from HEAD or, where git cannot say, from the session's start.
    pub async fn present_changes(session: Arc<Session>) -> Vec<TreeChange> {
        let mut desk = Self::new(session);
        let items = match desk.items(&Scope::Head).await {
            Ok(items) => items,
            Err(_) => desk.items(&Scope::Session).await.unwrap_or_default(),
        };
        items.into_iter().map(|item| listing::Item { kept: None, ..item }.shown()).collect()
    }

    pub async fn serve(
        session: Arc<Session>,
        mut requests: UnboundedReceiver<(WatcherId, ReviewCommand)>,
    ) {
        let mut desk = Self::new(session);
        let mut look_due = None;
        loop {
            let stirred = async {
                match (look_due, &desk.lookout) {
                    (Some(due), _) => tokio::time::sleep_until(due).await,
                    (None, Some(lookout)) => lookout.stirred().await,
                    (None, None) => std::future::pending().await,
                }
            };
            tokio::select! {
                request = requests.recv() => {
                    let Some((watcher, command)) = request else { return };
                    let answer = desk.obey(watcher, command).await.unwrap_or_else(|why| Some(Event::Told(why)));
                    if let Some(event) = answer {
                        desk.session.hub().send(watcher, event);
                    }
                }
                () = stirred => match look_due.take() {
                    Some(_) => {
                        desk.widen_lookout().await;
                        desk.announce();
                    }
                    None => look_due = Some(desk.next_look.max(Instant::now() + SETTLING)),
                },
            }
        }
    }

    async fn obey(
        &mut self,
        watcher: WatcherId,
        command: ReviewCommand,
    ) -> Result<Option<Event>, Refusal> {
        let outcome = match command {
            ReviewCommand::Follow(true) => {
                self.followers.insert(watcher);
                self.lookout
                    .get_or_insert_with(|| Lookout::new(self.session.site.workspace.clone()));
                self.widen_lookout().await;
                return Ok(None);
            }
            ReviewCommand::Follow(false) => {
                self.followers.remove(&watcher);
                if self.followers.is_empty() {
                    self.lookout = None;
                }
                return Ok(None);
            }
            ReviewCommand::List(scope) => {
                let began = Instant::now();
                let files = self.list(&scope, self.followers.contains(&watcher)).await;
                self.next_look = Instant::now() + began.elapsed() * REST;
                return Ok(Some(Event::Changes { scope, files }));
            }
            ReviewCommand::Show { shown, context } => {
                let diff = self.compare(&shown, context).await?.into();
                return Ok(Some(Event::Diff { shown, diff }));
            }
            ReviewCommand::Commit(None) => return self.draft_commit().await.map(Some),
            ReviewCommand::Commit(Some(message)) => Ok(Some(self.commit(message).await)),
            ReviewCommand::Keep { scope, shown, hunk } => {
                self.keep(&scope, &shown, hunk).await.map(|()| None)
            }
            ReviewCommand::Revert { scope, shown, hunk } => {
                self.revert(&scope, &shown, hunk).await.map(Some)
            }
            ReviewCommand::Undo => self.undo().await.map(Some),
        };
        self.announce();
        outcome
    }

    fn announce(&self) {
        self.session.hub().broadcast(&Event::FilesChanged);
    }

    async fn widen_lookout(&mut self) {
        if let Some(mut lookout) = self.lookout.take() {
            let widened = blocking(move || {
                lookout.cover_new_folders();
                lookout
            });
            self.lookout = Some(widened.await);
        }
    }
}

impl Agent {
    pub fn brief_on_reverts(&self) -> Result<(), Problem> {
        let (news, told) = self.session.state(|state| {
            let ledger = &state.review;
            (ledger.news.get(ledger.told..).unwrap_or_default().join("\n"), ledger.news.len())
        });
        if news.is_empty() || !self.id.is_main() {
            Ok(())
        } else {
            self.brief(Topic::Review { told }, news.trim_end())
        }
    }
}
