//! The sessions that pages look at. Each has one task, whatever the number of its pages, and that
//! task outlasts a lost connection.

mod requests;
mod session;
mod view;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use self::session::SessionTask;
use self::view::View;
use super::Sessions;
use super::act::{Act, Action, Outcome, Place, Sequel};
use super::page::{list, start};
use super::slots::Slots;
use crate::protocol::{AgentId, Link, Problem, SessionInfo};

const MAX_VIEWS: usize = 64;
const LIST_INTERVAL: Duration = Duration::from_secs(2);

/// The views by their sessions' ids. That of the list is under `None`.
type Registry = Arc<Mutex<HashMap<Option<String>, Arc<View>>>>;

pub struct Views {
    sessions: Arc<dyn Sessions>,
    open: Registry,
}

impl Views {
    pub fn new(sessions: Arc<dyn Sessions>) -> Self {
        Self { sessions, open: Registry::default() }
    }

    /// `None` if too many are open.
    pub fn open(&self, session: Option<String>) -> Option<Arc<View>> {
        let open = self.open.lock();
        if let Some(view) = open.get(&session) {
            view.stay();
            return Some(view.clone());
        }
        let has_room = open.len() < MAX_VIEWS;
        drop(open);
        has_room.then(|| self.add(session, None))
    }

    pub fn leave(&self, session: &Option<String>) {
        self.open.lock().get(session).inspect(|view| view.leave());
    }

    pub async fn perform(&self, act: Act) -> Outcome {
        if act.session.is_none() {
            return self.start(act).await.unwrap_or_else(Outcome::from);
        }
        match self.open(act.session.clone()) {
            Some(view) => view.perform(act).await,
            None => {
                Problem::state("too many sessions are open", "Close some of their pages.").into()
            }
        }
    }

    /// Opens a new session, and sends it its task as any other message.
    async fn start(&self, act: Act) -> Result<Outcome, Problem> {
        let sessions = self.sessions.clone();
        let listed = spawn_blocking(move || sessions.list()).await.unwrap_or_default();
        let target = start::target(&act.fields, &listed)?;
        let (link, info) = session::open(&self.sessions, target).await?;
        let id = info.id.clone();
        let view = self.add(Some(id.clone()), Some((link, info)));
        let action = Action::Send { agent: AgentId::main(), form: start::FORM.into() };
        Ok(match view.perform(Act { action, ..act }).await {
            Outcome::Done(sequel) => {
                Outcome::Done(Sequel { goes_to: Some(Place::Session(id)), ..sequel })
            }
            refusal => {
                view.leave();
                refusal
            }
        })
    }

    fn add(&self, session: Option<String>, opened: Option<(Link, SessionInfo)>) -> Arc<View> {
        let (view, acts) = View::new();
        let (view, sessions, open) = (Arc::new(view), self.sessions.clone(), self.open.clone());
        open.lock().insert(session.clone(), view.clone());
        let own = view.clone();
        tokio::spawn(async move {
            let view = own.clone();
            let drawing = match session.clone() {
                Some(id) => tokio::spawn(SessionTask::new(sessions, id, view).run(opened, acts)),
                None => tokio::spawn(draw_list(sessions, view)),
            };
            // Even after a panic, the next request gets a new view.
            let _ = drawing.await;
            open.lock().remove(&session);
        });
        view
    }
}

async fn draw_list(sessions: Arc<dyn Sessions>, view: Arc<View>) {
    let mut slots = Slots::default();
    while !view.is_deserted() {
        let (source, mode) = (sessions.clone(), sessions.mode());
        let listed = spawn_blocking(move || source.list()).await.unwrap_or_default();
        start::draw(&listed, mode, &mut slots);
        list::draw(listed, &mut slots);
        view.publish(&mut slots, None);
        tokio::time::sleep(LIST_INTERVAL).await;
    }
}
