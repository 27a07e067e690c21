//! Makes one request for an agent's own tool, under the rules that hold for a command's connection.

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HOST, HeaderName, LOCATION, USER_AGENT,
};
use hyper::http::request::Builder;
use hyper::http::response::Parts;
use hyper::{Request, Response};
use url::{Position, Url};

use super::ProxySession;
use crate::policy::Destination;
use crate::text;

const MAX_PAGE_BYTES: usize = 10_000_000;
const MAX_REDIRECTS: usize = 10;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Download {
    /// The final URL, after redirects.
    pub url: Url,
    pub status: u16,
    pub content_type: String,
    pub body: Bytes,
}

impl Download {
    fn new(url: Url, head: &Parts, body: Bytes) -> Self {
        let content_type = header(head, CONTENT_TYPE).unwrap_or_default().to_lowercase();
        Self { url, status: head.status.as_u16(), content_type, body }
    }
}

/// Follows redirects, each of whose hosts must be allowed too.
pub async fn get(proxy: &ProxySession, mut url: Url) -> io::Result<Download> {
    for _ in 0..=MAX_REDIRECTS {
        let request =
            Request::builder().header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
        let (head, body) = exchange(proxy, &url, request, String::new()).await?;
        match header(&head, LOCATION).filter(|_| head.status.is_redirection()) {
            Some(next) => url = url.join(&next).map_err(io::Error::other)?,
            None => return Ok(Download::new(url, &head, body)),
        }
    }
    Err(io::Error::other(format!("it redirects over {MAX_REDIRECTS} times")))
}

pub async fn send(
    proxy: &ProxySession,
    url: Url,
    request: Builder,
    body: String,
) -> io::Result<Download> {
    let (head, body) = exchange(proxy, &url, request, body).await?;
    Ok(Download::new(url, &head, body))
}

pub fn destination(url: &Url) -> io::Result<Destination> {
    let place = url
        .host_str()
        .zip(url.port_or_known_default())
        .filter(|_| ["http", "https"].contains(&url.scheme()));
    let to = place.and_then(|(host, port)| Destination::new(host, port));
    to.ok_or_else(|| io::Error::other(format!("{url} is no http or https address")))
}

fn header(head: &Parts, name: HeaderName) -> Option<Cow<'_, str>> {
    head.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

async fn exchange(
    proxy: &ProxySession,
    url: &Url,
    request: Builder,
    body: String,
) -> io::Result<(Parts, Bytes)> {
    let secure = url.scheme() == "https";
    let route = proxy.route(&destination(url)?, secure).await?;
    let request = request
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("reins/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT_ENCODING, "identity")
        .body(body)
        .map_err(io::Error::other)?;
    let whole =
        async { read_whole(proxy.network.dialer.send(request, &route, secure).await?).await };
    let late = |_| io::Error::other(format!("it took over {}", text::duration(DOWNLOAD_TIMEOUT)));
    tokio::time::timeout(DOWNLOAD_TIMEOUT, whole).await.map_err(late)?
}

async fn read_whole(response: Response<Incoming>) -> io::Result<(Parts, Bytes)> {
    let (head, body) = response.into_parts();
    match Limited::new(body, MAX_PAGE_BYTES).collect().await {
        Ok(body) => Ok((head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(io::Error::other(format!("it is over {}", text::size(MAX_PAGE_BYTES as u64))))
        }
        Err(error) => Err(io::Error::other(error)),
    }
}
