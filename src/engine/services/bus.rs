//! Sends events to every client, and brings a new client up to date first.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{Receiver, Sender};

use super::outbox::Outbox;
use super::streams::Streams;
use crate::protocol::{
    Activity, AgentId, Entry, Event, Link, PendingQuestion, ProveReport, Record, SessionInfo,
    live_branch,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClientId(u64);

pub struct EventBus(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    history: Vec<Entry>,
    /// Each client's outbox, and the signal that it has something new.
    clients: HashMap<ClientId, (Outbox, Arc<Notify>)>,
    last_id: u64,
    activities: HashMap<AgentId, Activity>,
    streams: Streams,
    last_input: Option<Timestamp>,
    /// When the plan's tasks are likely to be done.
    eta: Option<Timestamp>,
    proved: Option<ProveReport>,
    is_closed: bool,
    status_changed: Arc<Notify>,
}

impl EventBus {
    pub fn new(history: Vec<Entry>) -> Self {
        Self(Mutex::new(Inner { history, ..Inner::default() }))
    }

    /// The events start with `info`, the journal so far, what is streaming, and the open `questions`.
    pub fn subscribe(
        self: &Arc<Self>,
        info: SessionInfo,
        questions: impl Iterator<Item = PendingQuestion>,
    ) -> (ClientId, Receiver<Event>) {
        let mut inner = self.0.lock();
        let (mut outbox, entries) = (Outbox::default(), inner.history.len());
        outbox.push(0, &Event::Opened(info));
        let activities = inner.activities.clone().into_iter();
        let present = (inner.has_branched().then(|| inner.live_branch()).into_iter())
            .chain([Event::CaughtUp])
            .chain(activities.map(|(agent, activity)| Event::Activity { agent, activity }))
            .chain(inner.streams.events())
            .chain(inner.last_input.map(Event::LastInput))
            .chain(inner.eta.map(|eta| Event::Eta(Some(eta))))
            .chain(inner.proved.clone().map(Event::Proved))
            .chain(questions.map(Event::Asked));
        present.for_each(|event| outbox.push(entries, &event));
        if inner.is_closed {
            outbox.close(entries);
        }
        inner.last_id += 1;
        let (id, has_news) = (ClientId(inner.last_id), Arc::new(Notify::new()));
        inner.clients.insert(id, (outbox, has_news.clone()));
        let (sender, events) = Link::event_channel();
        tokio::spawn(self.clone().forward(id, has_news, sender));
        (id, events)
    }

    /// Empties a client's outbox, as fast as the client takes the events.
    async fn forward(self: Arc<Self>, id: ClientId, has_news: Arc<Notify>, sender: Sender<Event>) {
        while let Ok(slot) = sender.reserve().await {
            match self.pop(id) {
                Poll::Ready(Some(event)) => slot.send(event),
                Poll::Ready(None) => break,
                Poll::Pending => has_news.notified().await,
            }
        }
        self.0.lock().clients.remove(&id);
    }

    fn pop(&self, id: ClientId) -> Poll<Option<Event>> {
        let Inner { clients, history, .. } = &mut *self.0.lock();
        clients.get_mut(&id).map_or(Poll::Ready(None), |(outbox, _)| outbox.pop(history))
    }

    /// Ends the client's events after those that it has yet to take.
    pub fn unsubscribe(&self, client: ClientId) {
        self.0.lock().update(Some(client), Outbox::close);
    }

    /// Tells every client that the engine has ended.
    pub fn close(&self) {
        let mut inner = self.0.lock();
        inner.broadcast(&Event::Closed);
        inner.update(None, Outbox::close);
        inner.is_closed = true;
    }

    pub fn send(&self, client: ClientId, event: &Event) {
        self.0.lock().update(Some(client), |outbox, entries| outbox.push(entries, event));
    }

    pub fn broadcast(&self, event: &Event) {
        self.0.lock().broadcast(event);
    }

    pub(super) fn publish(&self, entry: Entry) {
        let mut inner = self.0.lock();
        let is_branch = starts_branch(&entry);
        if is_listed(&entry.record) {
            inner.status_changed.notify_one();
        }
        inner.update(None, |outbox, _| outbox.note_entry(&entry));
        inner.streams.note_entry(&entry);
        inner.history.push(entry);
        if is_branch {
            let event = inner.live_branch();
            inner.broadcast(&event);
        }
    }

    /// Reads all of the journal's entries. `read` must not use the log or the bus.
    pub fn history<T>(&self, read: impl FnOnce(&[Entry]) -> T) -> T {
        read(&self.0.lock().history)
    }

    pub fn set_activity(&self, agent: &AgentId, activity: Activity) {
        let mut inner = self.0.lock();
        if activity == Activity::Idle {
            inner.streams.end(agent);
        }
        let before = inner.activities.insert(agent.clone(), activity.clone());
        if before.as_ref() != Some(&activity) {
            if agent.is_main()
                && [&before.unwrap_or_default(), &activity].contains(&&Activity::Idle)
            {
                inner.status_changed.notify_one();
            }
            inner.broadcast(&Event::Activity { agent: agent.clone(), activity });
        }
    }

    /// Is notified whenever the session's row in the list of sessions may have changed.
    pub fn status_changed(&self) -> Arc<Notify> {
        self.0.lock().status_changed.clone()
    }

    /// Notes the time of the user's last key, for clients that join later.
    pub(super) fn set_last_input(&self, at: Timestamp) {
        self.0.lock().last_input = Some(at);
    }

    pub fn proved(&self) -> ProveReport {
        self.0.lock().proved.clone().unwrap_or_default()
    }

    pub fn set_proved(&self, report: ProveReport) {
        let mut inner = self.0.lock();
        inner.broadcast(&Event::Proved(report.clone()));
        inner.proved = Some(report);
    }

    pub fn set_eta(&self, eta: Option<Timestamp>) {
        let mut inner = self.0.lock();
        if std::mem::replace(&mut inner.eta, eta) != eta {
            inner.broadcast(&Event::Eta(eta));
        }
    }
}

impl Inner {
    fn broadcast(&mut self, event: &Event) {
        if let Event::Live { agent, delta } = event {
            self.streams.add(agent, delta);
        }
        if matches!(event, Event::Asked(_) | Event::Answered(_) | Event::Branch(_)) {
            self.status_changed.notify_one();
        }
        self.update(None, |outbox, entries| outbox.push(entries, event));
    }

    /// Calls `change` with the journal's length on the outbox of one client, or of all.
    fn update(&mut self, only: Option<ClientId>, change: impl Fn(&mut Outbox, usize)) {
        for (id, (outbox, has_news)) in &mut self.clients {
            if only.is_none_or(|only| only == *id) {
                change(outbox, self.history.len());
                has_news.notify_one();
            }
        }
    }

    fn live_branch(&self) -> Event {
        Event::Rewound(live_branch(&self.history).cloned().collect())
    }

    fn has_branched(&self) -> bool {
        self.history.iter().any(starts_branch)
    }
}

fn starts_branch(entry: &Entry) -> bool {
    matches!(&entry.record, Record::Rewind(rewind) if rewind.moves_conversation())
}

fn is_listed(record: &Record) -> bool {
    record.begins_session() || matches!(record, Record::Named { .. } | Record::Task { .. })
}
