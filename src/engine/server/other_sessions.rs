//! Keeps the running sessions told of each other, so that no screen has to poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use crate::engine::blocking::blocking;
use crate::engine::jobs::Services;
use crate::journal::control_socket;
use crate::protocol::Event;

/// A burst of changes is passed on at most this often.
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct OtherSessions {
    due: Notify,
    has_news: AtomicBool,
}

impl OtherSessions {
    /// Call when any session's status has changed.
    pub fn note_change(&self) {
        self.has_news.store(true, Ordering::Relaxed);
        self.due.notify_one();
    }

    /// Call when a client has joined.
    pub fn note_client(&self) {
        self.due.notify_one();
    }

    /// Tells the other sessions of this one's changes, and this one's clients of theirs. Never ends.
    pub async fn run(self: Arc<Self>, services: Arc<Services>) {
        tokio::join!(self.announce(&services), self.report(&services));
    }

    async fn announce(&self, services: &Arc<Services>) {
        let changed = services.log.bus().status_changed();
        loop {
            let own = services.clone();
            blocking(move || {
                control_socket::announce_change(&own.setup.home, own.log.session_id())
            })
            .await;
            tokio::time::sleep(INTERVAL).await;
            changed.notified().await;
            self.note_change();
        }
    }

    async fn report(&self, services: &Arc<Services>) {
        if !services.setup.attended {
            return;
        }
        loop {
            self.due.notified().await;
            let (own, has_news) = (services.clone(), self.has_news.swap(false, Ordering::Relaxed));
            let others: Vec<_> = blocking(move || {
                let home = &own.setup.home;
                let ids = control_socket::ids(home).filter(|id| id != own.log.session_id());
                ids.filter_map(|id| control_socket::status(home, &id).map(|it| (id, it))).collect()
            })
            .await;
            if has_news || !others.is_empty() {
                services.log.bus().broadcast(&Event::OtherSessions(others));
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
