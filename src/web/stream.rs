//! One page's connection. It first sends the whole session, so reconnecting loses nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::Stream;
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver};

use super::AppState;
use super::node::{Action, Patch};
use super::page::Page;
use crate::protocol::{Command, Event, Lifetime, Link, Problem};
use crate::token::SecretToken;

const FRAME_INTERVAL: Duration = Duration::from_millis(60);
/// The page treats a long silence as a lost connection.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// How often a session that has ended is checked, in case it has been resumed elsewhere.
const RESUME_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_STREAMS: usize = 64;

struct Connection {
    app: Arc<AppState>,
    stream: String,
    session: String,
    page: Page,
    /// `None` for a session that is not running.
    link: Option<Link>,
}

pub async fn open(
    State(app): State<Arc<AppState>>,
    Path((_, session)): Path<(String, String)>,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>, StatusCode> {
    let stream = SecretToken::random().ok().filter(|_| app.streams.lock().len() < MAX_STREAMS);
    let stream = stream.ok_or(StatusCode::TOO_MANY_REQUESTS)?.as_str().to_owned();
    let (sender, actions) = mpsc::unbounded_channel();
    let (frames, mut outgoing) = mpsc::channel(1);
    app.streams.lock().insert(stream.clone(), sender);
    let connection = Connection { page: Page::new(&stream), app, stream, session, link: None };
    tokio::spawn(connection.run(actions, frames));
    let frames = futures_util::stream::poll_fn(move |context| {
        outgoing.poll_recv(context).map(|frame| frame.map(Ok))
    });
    let empty_frame = sse::Event::default().data("[]");
    Ok(Sse::new(frames)
        .keep_alive(KeepAlive::new().interval(KEEP_ALIVE_INTERVAL).event(empty_frame)))
}

impl Connection {
    async fn run(mut self, mut actions: UnboundedReceiver<Action>, frames: Sender<sse::Event>) {
        if let Err(problem) = self.load().await {
            self.page.on_event(Event::Failed(problem));
        }
        loop {
            let (patches, commands) = self.page.flush();
            if let Some(link) = &self.link {
                for command in commands {
                    link.send(command);
                }
            }
            if !patches.is_empty() && frames.send(frame(&patches)).await.is_err() {
                break;
            }
            tokio::select! {
                () = frames.closed() => break,
                Some(action) = actions.recv() => self.on_action(action).await,
                () = tokio::time::sleep(RESUME_POLL_INTERVAL), if self.link.is_none() => { self.join(); }
                event = next_event(&mut self.link) => {
                    // The page connects again, and finds the session closed.
                    let Some(event) = event else { break };
                    self.page.on_event(event);
                    tokio::time::sleep(FRAME_INTERVAL).await;
                    while let Some(Ok(event)) = self.link.as_mut().map(|link| link.events.try_recv()) {
                        self.page.on_event(event);
                    }
                }
            }
        }
        self.app.streams.lock().remove(&self.stream);
    }

    async fn load(&mut self) -> Result<(), Problem> {
        if !self.join() {
            let (app, id) = (self.app.clone(), self.session.clone());
            let read = tokio::task::spawn_blocking(move || app.sessions.read(&id)).await;
            let (info, entries) = read.map_err(|_| Problem::engine_lost())??;
            self.page.show_closed(info, entries);
        }
        Ok(())
    }

    /// Returns whether the session is running.
    fn join(&mut self) -> bool {
        self.link = self.app.sessions.join(&self.session);
        if self.link.is_some() {
            self.page = Page::new(&self.stream);
        }
        self.link.is_some()
    }

    async fn on_action(&mut self, action: Action) {
        let needs_engine = matches!(
            action,
            Action::Send { .. }
                | Action::Reopen
                | Action::Retry { .. }
                | Action::AcceptTests
                | Action::AskForTests
        );
        if self.link.is_none() && needs_engine {
            let opened = async { self.app.sessions.resume(&self.session)?.greeted().await };
            match opened.await {
                Ok((link, info)) => {
                    // A phone that goes to sleep must not interrupt the work.
                    link.send(Command::KeepAlive(Lifetime::Working));
                    self.link = Some(link);
                    self.page = Page::new(&self.stream);
                    self.page.on_event(Event::Opened(info));
                }
                Err(problem) => return self.page.show_refused(action, problem),
            }
        }
        self.page.on_action(action);
    }
}

async fn next_event(link: &mut Option<Link>) -> Option<Event> {
    match link {
        Some(link) => link.events.recv().await,
        None => std::future::pending().await,
    }
}

fn frame(patches: &[Patch]) -> sse::Event {
    sse::Event::default().data(serde_json::to_string(patches).unwrap_or_default())
}
