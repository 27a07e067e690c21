//! The HTTP proxy through which commands reach the hosts that the user allows.
//!
//! A connection is inspected only if a credential has to be swapped in it.

mod credentials;
mod dial;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod get;
mod head;
mod scrub;
mod session;
mod sign_in;
mod tls;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::http::request::Builder;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::{debug, warn};

pub use credentials::Credential;
pub use get::Download;
pub use session::{Network, Permit, ProxySession, RelayedNetwork, SandboxApprover};

use self::dial::Route;
use self::head::{destination, remove_hop_by_hop, set_host};
use super::ports::LOOPBACK;
use crate::policy::Destination;

/// The limit for one command, so that it cannot use up the engine's descriptors. Further connections wait.
const MAX_CONNECTIONS: usize = 1_024;
/// A client that is silent this long is assumed to wait for the server to speak first.
const FIRST_BYTES_TIMEOUT: Duration = Duration::from_secs(2);
const TLS_HANDSHAKE: u8 = 0x16;

type Body = UnsyncBoxBody<Bytes, io::Error>;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// Serves each connection on a task of its own, until this future is dropped.
pub async fn accept_all<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let served = serve(stream);
                tokio::spawn(async move { (served.await, slot) });
            }
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

impl ProxySession {
    /// Downloads one page, under the rules for a command's connection.
    pub async fn get(&self, url: url::Url) -> io::Result<Download> {
        get::get(self, url).await
    }

    /// Like [`Self::get`], with the method and headers of `request`. No redirect is followed.
    pub async fn send(
        &self,
        url: url::Url,
        request: Builder,
        body: String,
    ) -> io::Result<Download> {
        get::send(self, url, request, body).await
    }

    /// Asks about the host of `url`, unless the rules or `is_allowed` allow it. The host's name is
    /// not resolved.
    pub async fn admit_url(&self, url: &url::Url, is_allowed: bool) -> io::Result<()> {
        let to = get::destination(url)?;
        if is_allowed {
            self.allow(to.rule());
        }
        self.admit(&to, None).await
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        accept_all(listener, |stream| {
            let proxy = self.clone();
            async move {
                let served = async {
                    match proxy.network.is_relayed() {
                        true => proxy.approver.carry(stream, None).await,
                        false => proxy.clone().serve_connection(stream).await,
                    }
                };
                proxy.ended.run_until_cancelled(served).await;
            }
        })
        .await;
    }

    /// Serves a connection that was made directly to a forwarded port.
    pub async fn relay(self: Arc<Self>, client: TcpStream, to: Destination) {
        match self.network.is_relayed() {
            true => self.approver.carry(client, Some(to.port)).await,
            false => self.relay_to(client, to).await,
        }
    }

    /// Serves a connection that a node has [carried](SandboxApprover::carry) here.
    pub async fn serve_carried(self: Arc<Self>, client: impl Stream, port: Option<u16>) {
        match port {
            Some(port) => self.relay_to(client, Destination::at(LOOPBACK[0], port)).await,
            None => self.serve_connection(client).await,
        }
    }

    async fn relay_to(self: Arc<Self>, client: impl Stream, to: Destination) {
        let Ok(route) = self.route(&to, false).await else { return };
        if self.network.swaps_for(&to) {
            self.intercept(client, route).await;
        } else {
            self.sign_in.follow(&to, self.pass_through(client, &route)).await;
        }
    }

    async fn pass_through(&self, mut client: impl Stream, route: &Route) {
        match self.network.dialer.tunnel(route).await {
            Ok(mut server) => _ = copy_bidirectional(&mut client, &mut server).await,
            Err(error) => warn!(to = %route.to, %error, "cannot reach an allowed host"),
        }
    }

    async fn serve_connection(self: Arc<Self>, client: impl Stream) {
        let tunnel = parking_lot::Mutex::new(None);
        serve_http(client, |request| async {
            let Some((to, secure)) = destination(request.method(), request.uri()) else {
                let reason = "this is Reins' proxy, and the request names no host";
                return Ok(error_response(StatusCode::BAD_REQUEST, reason));
            };
            let route = self.route(&to, secure).await?;
            if request.method() != Method::CONNECT {
                let exchange = self.sign_in.follow(&to, self.exchange(request, &route, secure));
                return exchange.await.unwrap_or(Err(io::ErrorKind::ConnectionAborted.into()));
            }
            let server = if self.network.swaps_for(&to) {
                None
            } else {
                let dialed = self.network.dialer.tunnel(&route).await;
                Some(dialed.map_err(|error| self.failed(&to, error))?)
            };
            *tunnel.lock() = Some((hyper::upgrade::on(request), route, server));
            Ok(Response::default())
        })
        .await;
        let Some((upgrade, route, server)) = tunnel.into_inner() else { return };
        match (upgrade.await.map(TokioIo::new), server) {
            (Ok(mut client), Some(mut server)) => {
                self.sign_in.follow(&route.to, copy_bidirectional(&mut client, &mut server)).await;
            }
            (Ok(client), None) => self.intercept(client, route).await,
            (Err(_), _) => {}
        }
    }

    /// Reads the requests of a connection to a credential's host, with or without TLS.
    async fn intercept(&self, client: impl Stream, route: Route) {
        let mut client = BufReader::new(client);
        let limit =
            if self.network.is_web(&route.to) { Duration::MAX } else { FIRST_BYTES_TIMEOUT };
        let first = match timeout(limit, client.fill_buf()).await {
            Ok(Ok(first)) => first,
            Ok(Err(_)) | Err(_) => &[],
        };
        let secure = first.first() == Some(&TLS_HANDSHAKE);
        // A rule without a port covers the host's SSH and mail too, where nothing is swapped.
        if (first.is_empty() || first.starts_with(b"SSH-")) && !self.network.is_web(&route.to) {
            return self.pass_through(client, &route).await;
        }
        let client: io::Result<Box<dyn Stream>> = match self.network.authority().filter(|_| secure)
        {
            Some(authority) => {
                authority.accept(client, &route.to).await.map(|tls| Box::new(tls) as _)
            }
            None => Ok(Box::new(client)),
        };
        match client {
            Ok(client) => {
                serve_http(client, |request| self.exchange(request, &route, secure)).await
            }
            Err(error) => debug!(to = %route.to, %error, "the command's TLS handshake failed"),
        }
    }

    async fn exchange(
        &self,
        request: Request<Incoming>,
        route: &Route,
        secure: bool,
    ) -> io::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        remove_hop_by_hop(&mut head.headers);
        set_host(&mut head.headers, &route.to)?;
        let replacements = credentials::swap(self, &mut head, route, secure)?;
        let sent = self.network.dialer.send(Request::from_parts(head, body), route, secure);
        let mut response = sent.await.map_err(|error| self.failed(&route.to, error))?;
        remove_hop_by_hop(response.headers_mut());
        match replacements {
            Some(replacements) => {
                scrub::scrub(response, replacements).map_err(|error| self.failed(&route.to, error))
            }
            None => Ok(response.map(|body| body.map_err(io::Error::other).boxed_unsync())),
        }
    }
}

/// Speaks HTTP/1 to a command, until it leaves or the connection becomes a tunnel.
async fn serve_http<F>(client: impl Stream, answer: impl Fn(Request<Incoming>) -> F)
where
    F: Future<Output = io::Result<Response<Body>>>,
{
    let service = hyper::service::service_fn(|request| {
        let answered = answer(request);
        async move {
            Ok::<_, Infallible>(answered.await.unwrap_or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    error_response(StatusCode::FORBIDDEN, &error.to_string())
                }
                _ => error_response(StatusCode::BAD_GATEWAY, &error.to_string()),
            }))
        }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let _ = server.serve_connection(TokioIo::new(client), service).with_upgrades().await;
}

fn error_response(status: StatusCode, message: &str) -> Response<Body> {
    let body = Full::from(format!("reins: {message}\n")).map_err(|never| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = status;
    response
}
