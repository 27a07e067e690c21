//! Every request needs the token, a `Host` that is ours, and no other `Origin`.
//!
//! The token is in the path, and in no cookie: browsers send a cookie to every port of a host, and so
//! would hand it to a server that the agent has started.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use url::{Host, Url};

use crate::config::{Home, write_atomically};
use crate::protocol::{IoContext, Problem};
use crate::token::SecretToken;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
                      manifest-src 'self'; worker-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    token: SecretToken,
    address: SocketAddr,
    url: Option<Url>,
}

impl Guard {
    /// The token is stored, so that a phone's bookmark outlasts a restart.
    pub fn new(
        home: &Home,
        address: SocketAddr,
        url: Option<Url>,
        new_token: bool,
    ) -> Result<Self, Problem> {
        if url
            .as_ref()
            .is_some_and(|url| !["http", "https"].contains(&url.scheme()) || url.path() != "/")
        {
            return Err(Problem::config(
                "--url must be an http or https address without a path",
                "Write it like https://box.example.net",
            ));
        }
        let path = home.logins().join("serve.token");
        let stored =
            std::fs::read_to_string(&path).ok().and_then(|text| SecretToken::parse(text.trim()));
        let token = match stored.filter(|_| !new_token) {
            Some(token) => token,
            None => {
                let token = SecretToken::random().doing("write", &path)?;
                write_atomically(&path, token.as_str().as_bytes()).doing("write", &path)?;
                token
            }
        };
        Ok(Self { token, address, url })
    }

    pub fn token(&self) -> &SecretToken {
        &self.token
    }

    pub fn link(&self) -> String {
        let origin = match &self.url {
            Some(url) => url.origin().ascii_serialization(),
            None if self.address.ip().is_unspecified() => {
                format!("http://localhost:{}", self.address.port())
            }
            None => format!("http://{}", self.address),
        };
        format!("{origin}/{}/", self.token.as_str())
    }

    pub fn security_advice(&self) -> &'static str {
        match (self.address.ip().is_loopback(), &self.url) {
            (true, None) => {
                "It works on this machine only;\nfor a phone, see `reins manual phone`."
            }
            (true, Some(_)) => "--new-token replaces it.",
            (false, _) => {
                "It is sent in the clear,\nso use it only on a network that is encrypted and yours."
            }
        }
    }

    /// Anybody can point a DNS name at this machine, so only known names are accepted.
    fn is_own_host(&self, host: &Url) -> bool {
        let listens_on = |ip| self.address.ip() == ip || self.address.ip().is_unspecified();
        match host.host() {
            _ if self.url.as_ref().is_some_and(|url| url.host() == host.host()) => true,
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(ip)) => ip.is_loopback() || listens_on(std::net::IpAddr::V4(ip)),
            Some(Host::Ipv6(ip)) => ip.is_loopback() || listens_on(std::net::IpAddr::V6(ip)),
            None => false,
        }
    }

    /// The origin that the `Host` header names, if that is ours.
    fn own_origin(&self, headers: &HeaderMap) -> Option<Url> {
        let host = headers
            .get(header::HOST)?
            .to_str()
            .ok()
            .filter(|host| !host.contains(['@', '/', '#', '?']))?;
        Url::parse(&format!("http://{host}")).ok().filter(|own| self.is_own_host(own))
    }

    fn is_from_our_page(&self, headers: &HeaderMap) -> bool {
        let Some(own) = self.own_origin(headers) else { return false };
        let is_own = |origin: &HeaderValue| {
            [Some(&own), self.url.as_ref()]
                .into_iter()
                .flatten()
                .any(|it| *origin == it.origin().ascii_serialization())
        };
        // A link may be followed from anywhere, but another site's script must get nothing.
        let is_foreign = headers
            .get("sec-fetch-site")
            .is_some_and(|site| site == "cross-site" || site == "same-site")
            && headers.get("sec-fetch-dest").is_none_or(|kind| kind != "document");
        headers.get_all(header::ORIGIN).iter().all(is_own) && !is_foreign
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    let mut response = if guard.own_origin(request.headers()).is_none() {
        let advice = "Start <code>reins serve</code> with <code>--url</code> and this address, then open the link that it prints.";
        explanation(StatusCode::FORBIDDEN, "Reins does not know this address", advice)
    } else if !guard.is_from_our_page(request.headers()) {
        StatusCode::FORBIDDEN.into_response()
    } else if !guard.token.matches(given) {
        bad_link(StatusCode::UNAUTHORIZED)
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub fn bad_link(status: StatusCode) -> Response {
    let advice = "It is mistyped, or has been replaced. Run <code>reins serve</code> on your computer, and open the link that it prints, or scan its code.";
    explanation(status, "This link does not work", advice)
}

/// A page that needs no file of ours, and has nothing of the request in it.
fn explanation(status: StatusCode, title: &'static str, advice: &'static str) -> Response {
    let page = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark"><title>Reins</title><main><h1>{title}</h1><p>{advice}</p></main>"#
    );
    (status, Html(page)).into_response()
}
