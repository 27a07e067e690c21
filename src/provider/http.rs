//! Sends a request and feeds the response to the wire's decoder.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use tokio::time::timeout;
use url::Host;

use super::assembly::{Broken, items};
use super::fault::{Fault, Site};
use super::quirks::Quirks;
use super::wire::{self, Prompt};
use super::{Progress, Request, sse};
use crate::config::{Endpoint, Model, Wire};
use crate::protocol::{Delta, Layer, Problem, Reply};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A response that is read to its end leaves a connection that the next request can use.
const WIND_DOWN: Duration = Duration::from_millis(50);
const MOST_REDIRECTS: usize = 10;
const LARGEST_RESPONSE: usize = 256_000_000;
const LARGEST_BODY: usize = 32_000_000;

pub struct Server {
    pub model: Model,
    /// Built on first use: loading the system's roots would delay the first screen.
    client: OnceLock<reqwest::Result<Client>>,
    quirks: Mutex<Quirks>,
    origin: String,
}

impl Server {
    pub fn new(model: Model) -> Self {
        let quirks = Mutex::new(Quirks::of(&model));
        Self { origin: wire::origin(&model.endpoint), model, client: OnceLock::new(), quirks }
    }

    pub async fn reply(
        &self,
        request: Request<'_>,
        progress: Progress<'_>,
    ) -> Result<Reply, Fault> {
        loop {
            match self.request(request, progress).await {
                Err(fault) if self.quirks.lock().learn(&self.model, &fault.problem.message) => {
                    progress(Delta::Discard)
                }
                outcome => return outcome,
            }
        }
    }

    async fn request(&self, request: Request<'_>, progress: Progress<'_>) -> Result<Reply, Fault> {
        let endpoint = &self.model.endpoint;
        let (Request { messages, tools, may_call }, quirks) = (request, *self.quirks.lock());
        let (url, body) = wire::request(Prompt {
            model: &self.model,
            origin: &self.origin,
            messages,
            tools,
            may_call,
            quirks,
        });
        let site = Site { endpoint, url: &url };
        let client = self.client.get_or_init(|| client(endpoint));
        let client = client.as_ref().map_err(|error| site.unreachable(error))?;
        let request = client.post(site.url.clone()).header(CONTENT_TYPE, "application/json");
        let mut response = send(&site, request.body(body)).await?;

        let mut decoder = wire::decoder(endpoint.wire);
        // Kept until the first event, in case this is no stream at all.
        let mut plain = Some(Vec::new());
        let (mut events, mut received) = (sse::Splitter::default(), 0);
        while !decoder.is_done() {
            let bytes = match next_bytes(&site, &mut response).await {
                Ok(Some(bytes)) => bytes,
                Err(fault) if !decoder.is_complete() => return Err(fault),
                Ok(None) | Err(_) => break,
            };
            received += bytes.len();
            if received > if plain.is_some() { LARGEST_BODY } else { LARGEST_RESPONSE } {
                return Err(site.nonsense(&format!("sent over {}", text::size(received as u64))));
            }
            plain.iter_mut().for_each(|plain| plain.extend(&bytes));
            for payload in events.push(&bytes) {
                plain = None;
                decoder.push(&payload, progress);
            }
        }
        let _ = timeout(WIND_DOWN, response.chunk()).await;
        match plain.as_deref().map(<[u8]>::trim_ascii) {
            Some(json @ [b'{' | b'[', ..]) => {
                decoder.push(&String::from_utf8_lossy(json), progress)
            }
            Some([b'<', ..]) => return Err(site.nonsense("answered with a web page")),
            _ => events.finish().into_iter().for_each(|payload| decoder.push(&payload, progress)),
        }
        let reply =
            decoder.finish(progress).map(|reply| Reply { origin: self.origin.clone(), ..reply });
        reply.map_err(|broken| match broken {
            Broken::Cut => site.cut("broke off in the middle of a reply"),
            Broken::Garbled(chunk) => site.cut(&format!("sent a broken event: {chunk}")),
            Broken::Reported(error) => site.reported(&error),
            Broken::Withheld(reason) => {
                let hint = "Reword the request, or choose another model.";
                site.fault(Layer::Protocol, &format!("withheld the reply ({reason})"), hint, None)
            }
            Broken::Stopped(reason) => site.cut(&format!("gave up on the reply ({reason})")),
        })
    }
}

/// The names of the models that a server offers, sorted.
pub async fn list_models(endpoint: &Endpoint) -> Result<Vec<String>, Problem> {
    let mut url = endpoint.url("models");
    match endpoint.wire {
        Wire::Anthropic => _ = url.query_pairs_mut().append_pair("limit", "1000"),
        Wire::Gemini => _ = url.query_pairs_mut().append_pair("pageSize", "1000"),
        Wire::Chat | Wire::Responses => {}
    }
    let site = Site { endpoint, url: &url };
    let list = async {
        let client = client(endpoint).map_err(|error| site.unreachable(&error))?;
        let body = body(&site, &mut send(&site, client.get(url.clone())).await?).await?;
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let models = [&json["data"], &json["models"]].into_iter().find(|list| list.is_array());
        let name = |model: &Value| {
            Some(
                model["id"]
                    .as_str()
                    .or(model["name"].as_str())?
                    .trim_start_matches("models/")
                    .to_owned(),
            )
        };
        Ok(items(models.ok_or_else(|| site.nonsense("sent no list of models"))?)
            .filter_map(name)
            .collect())
    };
    let mut names: Vec<String> = list.await.map_err(|fault: Fault| fault.problem)?;
    names.sort();
    Ok(names)
}

fn client(endpoint: &Endpoint) -> reqwest::Result<Client> {
    let agent = concat!("reins/", env!("CARGO_PKG_VERSION"));
    // Only `Authorization` is dropped on the way to another host, and a key can be in any header.
    let host = endpoint.base_url.host().map(|host| host.to_owned());
    let redirects = Policy::custom(move |next| {
        let is_home = next.url().host().map(|host| host.to_owned()) == host;
        if is_home && next.previous().len() < MOST_REDIRECTS { next.follow() } else { next.stop() }
    });
    let mut builder =
        Client::builder().user_agent(agent).connect_timeout(CONNECT_TIMEOUT).redirect(redirects);
    let is_local = match endpoint.base_url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    // A proxy cannot reach this machine's loopback, and plain HTTP there needs no roots.
    // A new connection costs nothing there, and llama.cpp closes old ones as they are reused.
    if is_local {
        builder = builder.no_proxy().pool_max_idle_per_host(0);
        if endpoint.base_url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build()
}

async fn send(site: &Site<'_>, mut request: RequestBuilder) -> Result<Response, Fault> {
    let extra = &site.endpoint.headers;
    let usual = wire::headers(site.endpoint).into_iter();
    for (name, value) in
        usual.filter(|(name, _)| !extra.keys().any(|own| own.eq_ignore_ascii_case(name)))
    {
        request = request.header(name, value);
    }
    request = extra.iter().fold(request, |request, (name, value)| request.header(name, value));
    let sent =
        timeout(site.endpoint.idle_timeout, request.send()).await.map_err(|_| silent(site))?;
    let mut response = sent.map_err(|error| site.unreachable(&error))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let body = body(site, &mut response).await.unwrap_or_default();
    Err(site.refused(response.status().as_u16(), response.headers(), &body))
}

async fn next_bytes(site: &Site<'_>, response: &mut Response) -> Result<Option<Vec<u8>>, Fault> {
    let chunk =
        timeout(site.endpoint.idle_timeout, response.chunk()).await.map_err(|_| silent(site))?;
    chunk.map(|bytes| bytes.map(Vec::from)).map_err(|_| site.cut("dropped the connection"))
}

async fn body(site: &Site<'_>, response: &mut Response) -> Result<String, Fault> {
    let mut body = Vec::new();
    while body.len() < LARGEST_BODY
        && let Some(bytes) = next_bytes(site, response).await?
    {
        body.extend(bytes);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

fn silent(site: &Site<'_>) -> Fault {
    site.cut(&format!("was silent for {}", text::duration(site.endpoint.idle_timeout)))
}
