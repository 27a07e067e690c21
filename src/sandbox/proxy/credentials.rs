//! Swaps a stand-in for the real credential on the way out. `scrub` swaps it back on the way in.
//!
//! Only headers and the URL are swapped. In a body, a command could have the host store the real
//! value, and fetch it later in a form that nothing here would know.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use hyper::http::request::Parts;
use tracing::{debug, info};

use super::dial::Route;
use super::head::target_of;
use super::{Network, ProxySession};
use crate::policy::{AddressScope, Destination, HostRule, address_scope};
use crate::text::Replacer;

/// Not `Debug`, so that the value cannot reach a log by accident.
#[derive(Clone)]
pub struct Credential {
    pub variable: String,
    pub value: String,
    pub hosts: Vec<HostRule>,
}

pub struct SwappedCredential {
    pub(super) real: Credential,
    pub(super) stand_in: String,
}

impl SwappedCredential {
    pub fn new(real: &Credential) -> Option<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).ok()?;
        Some(Self {
            real: real.clone(),
            stand_in: format!("reins-stand-in-{}", hex::encode(random)),
        })
    }

    fn rule_for(&self, to: &Destination) -> Option<&HostRule> {
        self.real.hosts.iter().find(|host| host.covers(to))
    }

    /// The real value, percent-encoded as in a URL.
    fn encoded(&self) -> String {
        url::form_urlencoded::byte_serialize(self.real.value.as_bytes()).collect()
    }
}

impl Network {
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

/// Puts the real credentials into a request. Returns the replacements that take them out of the
/// response, or `None` for a host that has no credential.
pub(super) fn swap(
    proxy: &ProxySession,
    head: &mut Parts,
    route: &Route,
    secure: bool,
) -> io::Result<Option<Replacer>> {
    let refuse = |note: String| {
        info!("{note}");
        proxy.note(note.clone());
        Err(io::Error::new(io::ErrorKind::PermissionDenied, note))
    };
    let mut replacements = Vec::new();
    for credential in &proxy.network.credentials {
        let Some(rule) = credential.rule_for(&route.to) else { continue };
        let variable = &credential.real.variable;
        if !insert_credential(head, credential, &mut replacements)? {
            continue;
        }
        let is_near = !route.addresses.is_empty()
            && route
                .addresses
                .iter()
                .all(|address| address_scope(*address) != AddressScope::Public);
        if !secure && !is_near && rule.port.is_none() {
            return refuse(format!(
                "{variable} is not sent to {} in the clear. Use https",
                route.to
            ));
        } else if !proxy.approver.record_use(variable, &route.to) {
            return refuse(format!("the use of {variable} could not be journaled"));
        }
        debug!(variable, to = %route.to, "credential sent");
    }
    if replacements.is_empty() {
        return Ok(None);
    }
    head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(Some(Replacer::new(replacements)))
}

/// Returns whether the stand-in was found. Adds each form in which the value may come back to
/// `replacements`.
pub(super) fn insert_credential(
    head: &mut Parts,
    credential: &SwappedCredential,
    replacements: &mut Vec<(String, String)>,
) -> io::Result<bool> {
    let (stand_in, real) = (credential.stand_in.as_str(), credential.real.value.as_str());
    let forms = [real.to_owned(), credential.encoded(), real.replace('/', "\\/")];
    replacements.extend(forms.map(|form| (form, stand_in.to_owned())));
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
                replacements.push((swapped.clone(), login.to_owned()));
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
