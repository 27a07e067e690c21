//! Sends a request, and feeds the response to the wire's decoder.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use serde_json::Value;
use tokio::time::timeout;
use url::{Host, Url};

use super::assembly::Decode;
use super::fault::{Fault, FaultBuilder};
use super::stall::StallTimer;
use super::trace::{ResponseRecorder, Trace};
use super::{DeltaSink, sse, wire};
use crate::protocol::{Delta, Layer, Reply};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long to wait for the response's end, which lets the next request reuse the connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
/// A slow reply is read in batches after this long, since each read has a fixed cost.
const BATCH_AFTER: Duration = Duration::from_millis(250);
const BATCH_INTERVAL: Duration = Duration::from_millis(25);
/// A read that takes longer than this found no data waiting.
const MAX_IMMEDIATE_READ: Duration = Duration::from_micros(300);
const MAX_REDIRECTS: usize = 10;
const MAX_RESPONSE_BYTES: usize = 256_000_000;
/// Bounds one JSON document: an event, or a whole response. Parsing can take 30 times its size.
const MAX_JSON_BYTES: usize = 16_000_000;
/// When this many events arrive at once, their deltas are merged to spare the clients.
const MIN_EVENTS_TO_MERGE: usize = 64;

pub struct HttpClient {
    /// Built on first use: loading the system's roots would delay the first screen.
    client: OnceLock<reqwest::Result<Client>>,
    trace: Option<Arc<Trace>>,
}

impl HttpClient {
    pub fn new(trace: Option<Arc<Trace>>) -> Self {
        Self { client: OnceLock::new(), trace }
    }

    /// Returns `Null` if the response is not JSON.
    pub async fn get(&self, site: &FaultBuilder<'_>) -> Result<Value, Fault> {
        let body = self.send(site, None, false).await?.rest().await?;
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }

    /// Like [`Self::get`], for a request whose answer does not stream.
    pub async fn post(&self, site: &FaultBuilder<'_>, body: &Value) -> Result<Value, Fault> {
        let body = self.send(site, Some(body.to_string().into()), true).await?.rest().await?;
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }

    /// `may_think_unseen` is as for [`StallTimer::start`].
    pub async fn stream(
        &self,
        site: &FaultBuilder<'_>,
        body: Vec<u8>,
        may_think_unseen: bool,
        on_delta: DeltaSink<'_>,
    ) -> Result<Reply, Fault> {
        let mut incoming = self.send(site, Some(body), may_think_unseen).await?;
        let mut decoder = wire::decoder(site.endpoint.wire);
        // The body is kept until the first event, in case the response is not a stream.
        let mut plain = Some(Vec::new());
        let (mut events, mut received) = (sse::Splitter::default(), 0);
        let began = Instant::now();
        while !decoder.is_done() {
            let asked = Instant::now();
            let bytes = match incoming.next().await {
                Ok(Some(bytes)) => bytes,
                Err(fault) if !decoder.is_complete() => return Err(fault),
                Ok(None) | Err(_) => break,
            };
            let is_trickling = asked.elapsed() > MAX_IMMEDIATE_READ && asked - began > BATCH_AFTER;
            received += bytes.len();
            let payloads = events.push(&bytes);
            if received > MAX_RESPONSE_BYTES {
                return Err(size_fault(site, MAX_RESPONSE_BYTES));
            } else if plain.as_ref().map_or(events.pending(), Vec::len) > MAX_JSON_BYTES {
                return Err(size_fault(site, MAX_JSON_BYTES));
            } else if !payloads.is_empty() {
                plain = None;
            } else if let Some(plain) = &mut plain {
                plain.extend(&bytes);
            }
            let mut has_output = false;
            feed(&mut *decoder, &payloads, &mut |delta| {
                has_output |= delta.reply_bytes() > 0;
                on_delta(delta)
            });
            incoming.timer.note(has_output, decoder.thinking());
            if is_trickling && !decoder.is_complete() {
                tokio::time::sleep(BATCH_INTERVAL).await;
            }
        }
        let _ = timeout(DRAIN_TIMEOUT, incoming.next()).await;
        match plain.as_deref().map(<[u8]>::trim_ascii) {
            Some(json @ [b'{' | b'[', ..]) => {
                decoder.push(&String::from_utf8_lossy(json), on_delta)
            }
            Some([b'<', ..]) => return Err(site.nonsense("answered with a web page")),
            _ => feed(&mut *decoder, events.finish().as_slice(), on_delta),
        }
        decoder.finish(on_delta).map_err(|broken| site.broken(broken))
    }

    async fn send<'a>(
        &self,
        site: &'a FaultBuilder<'a>,
        body: Option<Vec<u8>>,
        may_think_unseen: bool,
    ) -> Result<Incoming<'a>, Fault> {
        let (endpoint, url) = (site.endpoint, site.url.clone());
        let client = self.client.get_or_init(|| client(&endpoint.base_url));
        let client = client.as_ref().map_err(|error| site.unreachable(error))?;
        let mut request = match body {
            Some(body) => client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => client.get(url),
        };
        let is_replaced =
            |name: &str| endpoint.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        for (name, value) in
            wire::headers(endpoint).into_iter().filter(|(name, _)| !is_replaced(name))
        {
            request = request.header(name, value);
        }
        request = endpoint
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value));
        let request = request.build().map_err(|error| site.unreachable(&error))?;
        let mut recorder = self.trace.clone().map(|trace| trace.request(&request, endpoint));
        let mut timer = StallTimer::start(endpoint.idle_timeout, may_think_unseen);
        let sent = timer.bound(site, client.execute(request)).await?;
        timer.note(false, None);
        let response = sent.map_err(|error| site.unreachable(&error))?;
        if let Some(recorder) = &mut recorder {
            recorder.response(&response);
        }
        let mut incoming = Incoming { site, response, recorder, timer };
        if incoming.response.status().is_success() {
            return Ok(incoming);
        }
        let (body, response) = (incoming.rest().await.unwrap_or_default(), &incoming.response);
        Err(site.error_response(response.status().as_u16(), response.headers(), &body))
    }
}

struct Incoming<'a> {
    site: &'a FaultBuilder<'a>,
    response: Response,
    recorder: Option<ResponseRecorder>,
    timer: StallTimer,
}

impl Incoming<'_> {
    async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        let site = self.site;
        let chunk = self.timer.bound(site, self.response.chunk()).await?;
        let chunk = chunk.map_err(|_| site.cut("dropped the connection"))?;
        if let (Some(recorder), Some(bytes)) = (&mut self.recorder, &chunk) {
            recorder.body.extend(bytes);
        }
        Ok(chunk)
    }

    async fn rest(&mut self) -> Result<String, Fault> {
        let mut body = Vec::new();
        while body.len() < MAX_JSON_BYTES
            && let Some(bytes) = self.next().await?
        {
            body.extend(bytes);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

fn feed(decoder: &mut dyn Decode, payloads: &[String], on_delta: DeltaSink<'_>) {
    if payloads.len() < MIN_EVENTS_TO_MERGE {
        return payloads.iter().for_each(|payload| decoder.push(payload, on_delta));
    }
    let mut joined: Vec<Delta> = Vec::new();
    for payload in payloads {
        decoder.push(payload, &mut |delta| {
            if !joined.last_mut().is_some_and(|last| last.absorb(&delta)) {
                joined.push(delta);
            }
        });
    }
    joined.into_iter().for_each(on_delta);
}

pub fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// An HTTP client for one server. It follows no redirect to another origin.
pub fn client(address: &Url) -> reqwest::Result<Client> {
    let agent = concat!("reins/", env!("CARGO_PKG_VERSION"));
    // reqwest drops only `Authorization` across origins, and a key can be in any header.
    let origin = address.origin();
    let redirects = Policy::custom(move |next| {
        let is_own = next.url().origin() == origin;
        if is_own && next.previous().len() < MAX_REDIRECTS { next.follow() } else { next.stop() }
    });
    let mut builder =
        Client::builder().user_agent(agent).connect_timeout(CONNECT_TIMEOUT).redirect(redirects);
    let is_local = is_loopback(address);
    // A proxy cannot reach this machine's loopback, and plain HTTP there needs no roots.
    // A new connection costs nothing there, and llama.cpp closes old ones as they are reused.
    if is_local {
        builder = builder.no_proxy().pool_max_idle_per_host(0);
        if address.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build()
}

fn size_fault(site: &FaultBuilder<'_>, limit: usize) -> Fault {
    let what = format!("sent over {}", text::size(limit as u64));
    let hint = "If the model never stops, set its `max_output`. Otherwise check base_url.";
    site.fault(Layer::Protocol, &what, hint, None)
}
