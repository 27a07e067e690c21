//! What the requests for one session, or for the list, share with the task that draws it.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::Instant;

use crate::protocol::EntryId;
use crate::web::act::{Act, Outcome};
use crate::web::document::{Document, Frame, Wanted};
use crate::web::slots::{ON_DEMAND, Slots};

/// How long a view outlasts its last request, so that a bad connection ends no idle engine.
const LINGER: Duration = Duration::from_secs(600);
/// The same after a page has said that it leaves. A reload is back by then.
const LINGER_AFTER_LEAVING: Duration = Duration::from_secs(2);
/// How long a slot counts as shown after a poll for it.
const DEMAND_LIFETIME: Duration = Duration::from_secs(30);

pub type Submission = (Act, oneshot::Sender<Outcome>);

pub struct View {
    /// Each held poll is one of its receivers.
    document: watch::Sender<Document>,
    acts: mpsc::UnboundedSender<Submission>,
    visits: Mutex<Visits>,
    visited: Notify,
}

struct Visits {
    last: Instant,
    /// True if a page has said that it leaves, and none has come since.
    has_left: bool,
    /// When each slot that is drawn on demand was last asked for.
    demanded: HashMap<String, Instant>,
    is_user_active: bool,
}

impl View {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Submission>) {
        let (acts, received) = mpsc::unbounded_channel();
        let visits = Visits {
            last: Instant::now(),
            has_left: false,
            demanded: HashMap::new(),
            is_user_active: false,
        };
        let document = watch::Sender::new(Document::new());
        (Self { document, acts, visits: visits.into(), visited: Notify::new() }, received)
    }

    /// Waits up to `hold` for news of the `wanted` slots.
    pub async fn poll(&self, wanted: &Wanted, is_user_active: bool, hold: Duration) -> Frame {
        {
            let (mut visits, now) = (self.visits.lock(), Instant::now());
            let demanded = wanted.keys().filter(|name| name.starts_with(ON_DEMAND));
            visits.demanded.extend(demanded.map(|name| (name.clone(), now)));
            visits.is_user_active |= is_user_active;
        }
        self.visited.notify_one();
        let mut document = self.document.subscribe();
        let _ = tokio::time::timeout(hold, document.wait_for(|it| it.has_news(wanted))).await;
        self.stay();
        document.borrow().frame(wanted)
    }

    pub async fn perform(&self, act: Act) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        let _ = self.acts.send((act, reply));
        outcome.await.unwrap_or_else(|_| Outcome::unknown())
    }

    pub fn stay(&self) {
        let visits = &mut *self.visits.lock();
        (visits.last, visits.has_left) = (Instant::now(), false);
    }

    pub fn leave(&self) {
        let visits = &mut *self.visits.lock();
        (visits.last, visits.has_left) = (Instant::now(), true);
    }

    /// Gives a view that its page has left the time of one that has lost its connection. Returns
    /// false if it has had that.
    pub fn linger(&self) -> bool {
        std::mem::take(&mut self.visits.lock().has_left)
    }

    pub fn is_deserted(&self) -> bool {
        let Visits { last, has_left, .. } = *self.visits.lock();
        last.elapsed() > if has_left { LINGER_AFTER_LEAVING } else { LINGER }
            && self.document.receiver_count() == 0
    }

    /// Waits for the next poll. Safe to cancel.
    pub async fn visited(&self) {
        self.visited.notified().await
    }

    /// The slots that are drawn on demand, and that a page shows.
    pub fn demanded(&self) -> Vec<String> {
        let demanded = &mut self.visits.lock().demanded;
        demanded.retain(|_, at| at.elapsed() < DEMAND_LIFETIME);
        demanded.keys().cloned().collect()
    }

    pub fn take_user_activity(&self) -> bool {
        std::mem::take(&mut self.visits.lock().is_user_active)
    }

    pub fn publish(&self, slots: &mut Slots, seen: Option<EntryId>) {
        self.document.send_if_modified(|document| document.update(slots, seen));
    }
}
