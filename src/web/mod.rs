//! `reins serve`: the sessions as a page, for a browser or a phone.
//!
//! The page is built here, as a tree of elements and text. The script only puts that tree into the
//! document, and never parses markup, so no words of a model's can become any.

mod guard;
mod node;
mod page;
mod stream;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use parking_lot::Mutex;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;
use url::Url;

use self::guard::Guard;
use self::node::{Act, Node};
use crate::config::Home;
use crate::protocol::{Entry, Layer, Link, Problem, SessionInfo, SessionSummary};
use crate::signals::{self, Signals};

/// A message may have 4 MB, and JSON adds to that.
const LARGEST_REQUEST: usize = 8_000_000;
const FILES: [(&str, &str, &str); 3] = [
    ("/{token}/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/{token}/page.css", "text/css", include_str!("assets/page.css")),
    ("/{token}/page.js", "text/javascript", include_str!("assets/page.js")),
];

pub struct Options {
    pub home: Home,
    pub listen: SocketAddr,
    /// By which a tunnel or a proxy offers it.
    pub url: Option<Url>,
    pub new_token: bool,
}

/// The page's way to the user's sessions.
pub trait Sessions: Send + Sync + 'static {
    /// Blocks.
    fn list(&self) -> Vec<SessionSummary>;
    /// `None` if it is not running.
    fn join(&self, id: &str) -> Option<Link>;
    /// It starts nothing, and locks nothing. Blocks.
    fn read(&self, id: &str) -> Result<(SessionInfo, Vec<Entry>), Problem>;
    fn resume(&self, id: &str) -> Result<Link, Problem>;
}

struct Site {
    sessions: Box<dyn Sessions>,
    /// The pages that are connected. What one of them does goes by its own link.
    streams: Mutex<HashMap<String, UnboundedSender<Act>>>,
}

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    site: Arc<Site>,
}

impl Server {
    pub async fn bind(
        Options { home, listen, url, new_token }: Options,
        sessions: impl Sessions,
    ) -> Result<Self, Problem> {
        let unusable = |error| {
            let hint = "If `reins serve` is running already, its link still works. Otherwise, choose another port with --listen.";
            Problem::config(format!("cannot listen on {listen}: {error}"), hint)
        };
        let listener = TcpListener::bind(listen).await.map_err(unusable)?;
        let guard = Guard::new(&home, listener.local_addr().map_err(unusable)?, url, new_token)?;
        let site = Site { sessions: Box::new(sessions), streams: Mutex::default() };
        Ok(Self { listener, guard: guard.into(), site: site.into() })
    }

    /// The link, and the same as a QR code.
    pub fn invitation(&self) -> String {
        let link = self.guard.link();
        // Light on dark, which a camera reads either way round.
        let picture = |code: QrCode| {
            code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
        };
        let code = QrCode::with_error_correction_level(&link, qrcode::EcLevel::L)
            .map(picture)
            .unwrap_or_default();
        format!(
            "{code}\n{link}\nWhoever has this link can run commands as you. {}\n",
            self.guard.advice()
        )
    }

    /// Until a signal ends it. The sessions do not end with it, unless it was their last front end.
    pub async fn run(self) -> Result<u8, Problem> {
        let files = FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
            router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
        });
        let router = files
            .route("/{token}/sessions", get(sessions))
            .route("/{token}/sessions/{id}", get(stream::open))
            .route("/{token}/acts/{stream}", post(act))
            .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
            .with_state(self.site)
            .layer(middleware::from_fn_with_state(self.guard, guard::check));
        let mut signals = Signals::listen(&signals::ENDING[..2]);
        let broken = |error| {
            Problem::new(
                Layer::Network,
                format!("cannot go on serving: {error}"),
                "Start it again.",
            )
        };
        tokio::select! {
            _ = signals.next() => Ok(0),
            served = axum::serve(self.listener, router).into_future() => {
                served.map(|()| 0).map_err(broken)
            }
        }
    }
}

async fn sessions(State(site): State<Arc<Site>>) -> Json<Node> {
    let listed = tokio::task::spawn_blocking(move || site.sessions.list()).await;
    Json(page::sessions(listed.unwrap_or_default()))
}

async fn act(
    State(site): State<Arc<Site>>,
    Path((_, stream)): Path<(String, String)>,
    Json(act): Json<Act>,
) -> StatusCode {
    let is_taken = site.streams.lock().get(&stream).is_some_and(|stream| stream.send(act).is_ok());
    if is_taken { StatusCode::NO_CONTENT } else { StatusCode::GONE }
}
