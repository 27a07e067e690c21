//! One page's connection. Each begins with the whole session, so a lost one loses nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::Stream;
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver};

use super::Site;
use super::node::{Act, Patch};
use super::page::Page;
use crate::protocol::{Command, Event, Lifetime, Link, Problem};
use crate::token::Token;

const FRAME: Duration = Duration::from_millis(60);
/// The page takes a longer silence for a lost connection.
const PULSE: Duration = Duration::from_secs(10);
/// How often a session that has ended is looked at, in case it has been resumed elsewhere.
const GLANCE: Duration = Duration::from_secs(2);
const MOST_STREAMS: usize = 64;

struct Viewer {
    site: Arc<Site>,
    name: String,
    session: String,
    page: Page,
    /// `None` for a session that is not running.
    link: Option<Link>,
}

pub async fn open(
    State(site): State<Arc<Site>>,
    Path((_, session)): Path<(String, String)>,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>, StatusCode> {
    let name = Token::random().ok().filter(|_| site.streams.lock().len() < MOST_STREAMS);
    let name = name.ok_or(StatusCode::TOO_MANY_REQUESTS)?.as_str().to_owned();
    let (sender, acts) = mpsc::unbounded_channel();
    let (frames, mut outgoing) = mpsc::channel(1);
    site.streams.lock().insert(name.clone(), sender);
    tokio::spawn(
        Viewer { page: Page::new(&name), site, name, session, link: None }.run(acts, frames),
    );
    let frames = futures_util::stream::poll_fn(move |context| {
        outgoing.poll_recv(context).map(|frame| frame.map(Ok))
    });
    Ok(Sse::new(frames)
        .keep_alive(KeepAlive::new().interval(PULSE).event(sse::Event::default().data("[]"))))
}

impl Viewer {
    async fn run(mut self, mut acts: UnboundedReceiver<Act>, frames: Sender<sse::Event>) {
        if let Err(problem) = self.begin().await {
            self.page.take_event(Event::Failed(problem));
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
                Some(act) = acts.recv() => self.take_act(act).await,
                () = tokio::time::sleep(GLANCE), if self.link.is_none() => { self.join(); }
                event = next_event(&mut self.link) => {
                    // The page connects again, and finds the session closed.
                    let Some(event) = event else { break };
                    self.page.take_event(event);
                    tokio::time::sleep(FRAME).await;
                    while let Some(Ok(event)) = self.link.as_mut().map(|link| link.events.try_recv()) {
                        self.page.take_event(event);
                    }
                }
            }
        }
        self.site.streams.lock().remove(&self.name);
    }

    async fn begin(&mut self) -> Result<(), Problem> {
        if !self.join() {
            let (site, id) = (self.site.clone(), self.session.clone());
            let read = tokio::task::spawn_blocking(move || site.sessions.read(&id)).await;
            let (info, entries) = read.map_err(|_| Problem::engine_lost())??;
            self.page.show_closed(info, entries);
        }
        Ok(())
    }

    /// Returns whether the session is running.
    fn join(&mut self) -> bool {
        self.link = self.site.sessions.join(&self.session);
        if self.link.is_some() {
            self.page = Page::new(&self.name);
        }
        self.link.is_some()
    }

    async fn take_act(&mut self, act: Act) {
        if self.link.is_none() && matches!(act, Act::Send { .. } | Act::Reopen | Act::Retry { .. })
        {
            let opened = async { self.site.sessions.resume(&self.session)?.greeted().await };
            match opened.await {
                Ok((link, info)) => {
                    // A phone that goes to sleep is to interrupt nothing.
                    link.send(Command::Outlive(Lifetime::Working));
                    self.link = Some(link);
                    self.page = Page::new(&self.name);
                    self.page.take_event(Event::Opened(info));
                }
                Err(problem) => return self.page.refuse(act, problem),
            }
        }
        self.page.take_act(act);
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
