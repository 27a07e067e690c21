//! `reins serve`: the sessions as a page, for a browser or a phone.
//!
//! The page is built here, as a tree of elements and text. The script only puts that tree into the
//! document, and never parses markup, so a model's text cannot become markup.

mod act;
mod assets;
mod document;
mod guard;
mod node;
mod page;
mod push;
mod receipts;
mod routes;
mod slots;
mod views;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::middleware;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tower_http::compression::CompressionLayer;
use url::Url;

use self::guard::Guard;
use self::push::Push;
use self::receipts::Receipts;
use self::views::Views;
use crate::config::Home;
use crate::protocol::{
    Alert, Entry, Layer, Link, Mode, Problem, SessionInfo, SessionSummary, SessionTarget,
};
use crate::signals::{self, Signals};

/// A message may have 4 MB, and JSON adds to that.
const MAX_REQUEST_BYTES: usize = 8_000_000;

pub struct Options {
    pub home: Home,
    pub listen: SocketAddr,
    /// The public address, if a tunnel or proxy forwards to the server.
    pub url: Option<Url>,
    pub new_token: bool,
}

/// How the server finds and opens the user's sessions. All that reads the disk blocks.
pub trait Sessions: Send + Sync + 'static {
    fn list(&self) -> Vec<SessionSummary>;
    /// The session that `name` means.
    fn find(&self, name: &str) -> Result<SessionSummary, Problem>;
    /// Returns `None` if the session is not running.
    fn join(&self, id: &str) -> Option<Link>;
    fn has_jobs(&self, id: &str) -> bool;
    /// Reads the journal without starting an engine or taking a lock.
    fn read(&self, session: SessionSummary) -> Result<(SessionInfo, Vec<Entry>), Problem>;
    fn open(&self, target: SessionTarget) -> Result<Link, Problem>;
    /// The mode that a new session has, unless the user chooses another.
    fn mode(&self) -> Mode;
}

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    views: Arc<Views>,
    receipts: Arc<Receipts>,
    push: Arc<Push>,
}

impl Server {
    pub async fn bind(
        Options { home, listen, url, new_token }: Options,
        sessions: impl Sessions,
    ) -> Result<Self, Problem> {
        let bind_error = |error| {
            let hint = "If `reins serve` is running already, its link still works. Otherwise, choose another port with --listen.";
            Problem::config(format!("cannot listen on {listen}: {error}"), hint)
        };
        let listener = TcpListener::bind(listen).await.map_err(bind_error)?;
        let guard = Guard::new(&home, listener.local_addr().map_err(bind_error)?, url, new_token)?;
        Ok(Self {
            listener,
            views: Views::new(Arc::new(sessions)).into(),
            receipts: Receipts::open(&home)?.into(),
            push: Push::open(&home, guard.token())?.into(),
            guard: guard.into(),
        })
    }

    /// The link as a QR code and as text, with a security warning.
    pub fn link_with_qr_code(&self) -> String {
        let link = self.guard.link();
        // The colours suit a dark terminal. Cameras also read the inverse.
        let picture = |code: QrCode| {
            code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
        };
        let code = QrCode::with_error_correction_level(&link, qrcode::EcLevel::L)
            .map(picture)
            .unwrap_or_default();
        format!(
            "{code}\n{link}\nWhoever has this link can run commands as you. {}\n",
            self.guard.security_advice()
        )
    }

    /// Serves until a signal arrives. A session outlives the server unless it has no other front end.
    pub async fn run(self, alerts: UnboundedReceiver<Alert>) -> Result<u8, Problem> {
        tokio::spawn(self.push.clone().forward(alerts));
        let router = routes::all(self.views, self.receipts.clone(), self.push.clone())
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .layer(CompressionLayer::new())
            .layer(middleware::from_fn_with_state(self.guard, guard::check));
        let mut signals = Signals::listen(&signals::TERMINATING[..2]);
        let serve_error = |error| {
            Problem::new(Layer::Network, format!("the server stopped: {error}"), "Start it again.")
        };
        tokio::select! {
            _ = signals.next() => self.receipts.finish().await,
            served = axum::serve(self.listener, router).into_future() => served.map_err(serve_error)?,
        }
        Ok(0)
    }
}
