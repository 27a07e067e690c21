//! Swaps a stand-in for the real credential on the way out, and back again on the way in.
//!
//! Only headers and the URL are swapped. In a body, a command could have the host store the real
//! value, and fetch it later in a form that nothing here would know.

use std::io::{self, Write};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::body::{Body as _, Frame, Incoming};
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, TRANSFER_ENCODING,
};
use hyper::http::request::Parts;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use super::dial::Route;
use super::head::target_of;
use super::{Body, Network, Pass};
use crate::policy::{Destination, HostRule, Nearness, nearness};
use crate::text::{Replacer, Replacing};

const COMPRESSIONS: [&str; 5] = ["gzip", "br", "zstd", "deflate", "compress"];

/// Not `Debug`, so that the value cannot reach a log by accident.
#[derive(Clone)]
pub struct Credential {
    pub variable: String,
    pub value: String,
    pub hosts: Vec<HostRule>,
}

pub struct Swappable {
    pub(super) real: Credential,
    pub(super) stand_in: String,
}

impl Swappable {
    pub fn new(real: &Credential) -> Option<Self> {
        let mut random = [0; 16];
        aws_lc_rs::default_provider().secure_random.fill(&mut random).ok()?;
        Some(Self {
            real: real.clone(),
            stand_in: format!("reins-stand-in-{}", hex::encode(random)),
        })
    }

    fn rule_for(&self, to: &Destination) -> Option<&HostRule> {
        self.real.hosts.iter().find(|host| host.covers(to))
    }

    /// As it is written in a URL.
    fn encoded(&self) -> String {
        url::form_urlencoded::byte_serialize(self.real.value.as_bytes()).collect()
    }
}

impl Network {
    /// Each credential's variable, with the value that commands get.
    pub fn stand_ins(&self) -> impl Iterator<Item = (String, String)> {
        self.credentials
            .iter()
            .map(|credential| (credential.real.variable.clone(), credential.stand_in.clone()))
    }

    pub fn swaps_on_loopback(&self) -> bool {
        self.credentials
            .iter()
            .flat_map(|credential| &credential.real.hosts)
            .any(HostRule::is_loopback)
    }

    /// Whether a credential's host is known to speak HTTP on this port.
    pub(super) fn is_web(&self, to: &Destination) -> bool {
        let mut rules = self.credentials.iter().filter_map(|credential| credential.rule_for(to));
        [80, 443].contains(&to.port) || rules.any(|rule| rule.port.is_some())
    }

    pub(super) fn swaps_for(&self, to: &Destination) -> bool {
        self.credentials.iter().any(|credential| credential.rule_for(to).is_some())
    }
}

/// What has to be taken out of one response.
pub struct Swap(Arc<Replacer>);

impl Pass {
    /// `None` for a host that no credential is for.
    pub(super) fn swap(
        &self,
        head: &mut Parts,
        route: &Route,
        secure: bool,
    ) -> io::Result<Option<Swap>> {
        let refuse = |note: String| {
            self.note(note.clone());
            Err(io::Error::new(io::ErrorKind::PermissionDenied, note))
        };
        let mut back = Vec::new();
        for credential in &self.network.credentials {
            let Some(rule) = credential.rule_for(&route.to) else { continue };
            let variable = &credential.real.variable;
            if !put_in(head, credential, &mut back)? {
                continue;
            }
            let is_near = !route.addresses.is_empty()
                && route.addresses.iter().all(|address| nearness(*address) != Nearness::Public);
            if !secure && !is_near && rule.port.is_none() {
                return refuse(format!(
                    "{variable} is not sent to {} in the clear. Use https",
                    route.to
                ));
            } else if !self.gate.record_use(variable, &route.to) {
                return refuse(format!("the use of {variable} could not be journaled"));
            }
        }
        if back.is_empty() {
            return Ok(None);
        }
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Some(Swap(Arc::new(Replacer::new(back)))))
    }
}

/// Returns whether the stand-in was there. `back` learns each form in which the value may return.
pub(super) fn put_in(
    head: &mut Parts,
    credential: &Swappable,
    back: &mut Vec<(String, String)>,
) -> io::Result<bool> {
    let (stand_in, real) = (credential.stand_in.as_str(), credential.real.value.as_str());
    let forms = [real.to_owned(), credential.encoded(), real.replace('/', "\\/")];
    back.extend(forms.map(|form| (form, stand_in.to_owned())));
    let target = target_of(&head.uri);
    let mut found = target.contains(stand_in);
    if found {
        head.uri =
            target.replace(stand_in, &credential.encoded()).parse().map_err(io::Error::other)?;
    }
    for header in head.headers.values_mut() {
        let text = String::from_utf8_lossy(header.as_bytes()).into_owned();
        let login = text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let decoded = login.and_then(|(_, login)| {
            Some((login, String::from_utf8(STANDARD.decode(login).ok()?).ok()?))
        });
        let swapped = match decoded {
            Some((login, plain)) if plain.contains(stand_in) => {
                let swapped = STANDARD.encode(plain.replace(stand_in, real));
                back.push((swapped.clone(), login.to_owned()));
                format!("Basic {swapped}")
            }
            _ if text.contains(stand_in) => text.replace(stand_in, real),
            _ => continue,
        };
        *header = HeaderValue::try_from(swapped).map_err(io::Error::other)?;
        found = true;
    }
    Ok(found)
}

impl Swap {
    pub fn take_out_of(self, response: Response<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, body) = response.into_parts();
        // The status line's own words.
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        for header in head.headers.values_mut() {
            *header = HeaderValue::from_bytes(&self.0.bytes(header.as_bytes()))
                .map_err(io::Error::other)?;
        }
        if body.is_end_stream() {
            return Ok(Response::from_parts(head, Body::default()));
        }
        let encoding = head
            .headers
            .get(CONTENT_ENCODING)
            .map(|name| String::from_utf8_lossy(name.as_bytes()).to_lowercase());
        let unpacker = match encoding.as_deref().unwrap_or_default() {
            "gzip" => {
                head.headers.remove(CONTENT_ENCODING).map(|_| MultiGzDecoder::new(Vec::new()))
            }
            other if COMPRESSIONS.iter().any(|name| other.contains(name)) => {
                return Err(io::Error::other(format!(
                    "its {other} compression could hide a credential"
                )));
            }
            _ => None,
        };
        [CONTENT_LENGTH, TRANSFER_ENCODING]
            .into_iter()
            .for_each(|name| _ = head.headers.remove(name));
        let pieces = stream::try_unfold(
            Some((body, unpacker, Replacing::new(self.0))),
            |state| async move {
                let Some((mut body, mut unpacker, mut replacing)) = state else {
                    return io::Result::Ok(None);
                };
                let Some(frame) = body.frame().await else {
                    return Ok(Some((Frame::data(Bytes::from(replacing.finish())), None)));
                };
                let mut piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
                if let Some(unpacker) = &mut unpacker {
                    unpacker.write_all(&piece).and_then(|()| unpacker.flush())?;
                    piece = std::mem::take(unpacker.get_mut()).into();
                }
                Ok(Some((
                    Frame::data(replacing.push(&piece).into()),
                    Some((body, unpacker, replacing)),
                )))
            },
        );
        Ok(Response::from_parts(head, StreamBody::new(pieces).boxed_unsync()))
    }
}
