//! Has agents take turns at a provider that serves only a few requests at once. No provider states
//! that number, so it is learned from the requests that are turned away.

use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};

/// A limit is raised by one for each reply, once no request has been turned away for this long.
const PROBE_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct RequestQueue {
    /// Held by the first in line. The lock is fair, so no agent starves.
    front: Mutex<()>,
    load: watch::Sender<Load>,
}

#[derive(Default)]
struct Load {
    running: usize,
    /// How many requests the provider takes at once, and when that last showed.
    limit: Option<(usize, Instant)>,
}

/// One running request.
pub struct Slot<'a>(&'a RequestQueue);

impl Load {
    fn has_room(&self) -> bool {
        self.limit.is_none_or(|(limit, _)| self.running < limit)
    }
}

impl RequestQueue {
    pub fn is_full(&self) -> bool {
        !self.load.borrow().has_room()
    }

    pub async fn enter(&self) -> Slot<'_> {
        let _front = self.front.lock().await;
        let _ = self.load.subscribe().wait_for(Load::has_room).await;
        self.load.send_modify(|load| load.running += 1);
        Slot(self)
    }
}

impl Slot<'_> {
    pub fn served(self) {
        self.0.load.send_modify(|load| {
            let is_full = !load.has_room();
            if let Some((limit, _)) =
                load.limit.as_mut().filter(|it| is_full && it.1.elapsed() > PROBE_AFTER)
            {
                *limit += 1;
            }
        });
    }

    /// Returns whether our other requests may be why this one has failed.
    pub fn failed(self, may_be_busy: bool) -> bool {
        let others = self.0.load.borrow().running - 1;
        let is_crowded = may_be_busy && others > 0;
        if is_crowded {
            self.0.load.send_modify(|load| load.limit = Some((others, Instant::now())));
        }
        is_crowded
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.load.send_modify(|load| load.running -= 1);
    }
}
