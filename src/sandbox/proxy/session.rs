//! Decides whether a connection may be made, and to which addresses. A name is not resolved before
//! it is allowed, since a DNS query can leak a secret too.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use super::credentials::SwappedCredential;
use super::dial::{Dialer, Route};
use super::sign_in::SignInWatch;
use super::tls::Authority;
use crate::config::Environment;
use crate::policy::{Destination, HostRule};
use crate::sandbox::SandboxSettings;
use crate::text;
use crate::workspace::Unsaved;

/// The limit on notes to the model about one command's connections.
const MAX_NOTES: usize = 8;
/// After this many refusals, a command's other hosts are refused without asking the user.
const MAX_REFUSALS: usize = 16;

/// Answers one command's requests for permission: by asking the user, or by refusing.
pub trait SandboxApprover: Send + Sync {
    /// Asks whether the command may reach `host`. `name` is the allowed name that resolved to it, if any.
    fn ask<'a>(
        &'a self,
        host: &'a HostRule,
        name: Option<&'a Destination>,
    ) -> BoxFuture<'a, Permit>;

    /// Whether the command may destroy what cannot be saved: `Once` that file, `Session` any.
    fn may_lose<'a>(&'a self, _unsaved: &'a Unsaved) -> BoxFuture<'a, Permit> {
        Box::pin(async { Permit::Refused })
    }

    /// Records that a credential is about to be sent. `false` stops the request, so no use goes unrecorded.
    fn record_use(&self, _variable: &str, _to: &Destination) -> bool {
        true
    }

    /// A job's server on `port` can be opened at `machine_port`.
    fn serving(&self, _port: u16, _machine_port: u16) {}

    /// On a node: carries a connection to the user's machine, which judges it. It was made to the
    /// proxy, or else to a forwarded `port`.
    fn carry(&self, _client: TcpStream, _port: Option<u16>) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// All that a node knows of the user's network. Hosts are judged, and credentials swapped, at home.
#[derive(Clone, Serialize, Deserialize)]
pub struct RelayedNetwork {
    stand_ins: Vec<(String, String)>,
    roots: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    Refused,
    /// Allowed for this command only.
    Once,
    Session,
}

/// What a session's commands may reach, and with which credentials.
pub struct Network {
    configured: Vec<HostRule>,
    approved: Mutex<Vec<HostRule>>,
    pub(super) credentials: Vec<SwappedCredential>,
    pub(super) dialer: Dialer,
    authority: OnceLock<Option<Authority>>,
    /// Set on a node.
    relayed: Option<RelayedNetwork>,
}

impl Network {
    pub fn new(settings: &SandboxSettings) -> Self {
        let listed = settings.credentials.iter().flat_map(|credential| &credential.hosts);
        Self {
            configured: settings.hosts.iter().chain(listed).cloned().collect(),
            approved: Mutex::default(),
            credentials: settings.credentials.iter().filter_map(SwappedCredential::new).collect(),
            dialer: Dialer::new(&settings.secret_settings.environment),
            authority: OnceLock::new(),
            relayed: settings.relayed.clone(),
        }
    }

    /// A network of `hosts` alone, with no credentials.
    pub fn to_hosts(hosts: Vec<HostRule>, environment: &Environment) -> Self {
        let (approved, credentials, authority) = Default::default();
        let dialer = Dialer::new(environment);
        Self { configured: hosts, approved, credentials, dialer, authority, relayed: None }
    }

    pub fn for_node(&self) -> io::Result<RelayedNetwork> {
        Ok(RelayedNetwork { stand_ins: self.stand_ins().collect(), roots: self.roots()? })
    }

    pub fn is_relayed(&self) -> bool {
        self.relayed.is_some()
    }

    /// Each credential's variable, with the value that commands get.
    pub fn stand_ins(&self) -> impl Iterator<Item = (String, String)> {
        let own = self.credentials.iter().map(|it| (it.real.variable.clone(), it.stand_in.clone()));
        own.chain(self.relayed.iter().flat_map(|it| it.stand_ins.clone()))
    }

    pub fn rules(&self) -> Vec<HostRule> {
        self.configured.iter().chain(&*self.approved.lock()).cloned().collect()
    }

    /// Allows `host` until the session ends.
    pub fn approve(&self, host: HostRule) {
        self.approved.lock().push(host);
    }

    /// The certificate roots for commands, if they have to trust the proxy too.
    pub fn roots(&self) -> io::Result<Option<String>> {
        if let Some(relayed) = &self.relayed {
            return Ok(relayed.roots.clone());
        }
        let roots = || {
            self.authority()
                .map(|authority| authority.with_roots(self.dialer.extra_roots()))
                .ok_or_else(|| io::Error::other("cannot make the proxy's certificate"))
        };
        (!self.credentials.is_empty()).then(roots).transpose()
    }

    pub(super) fn authority(&self) -> Option<&Authority> {
        self.authority
            .get_or_init(|| {
                Authority::new()
                    .inspect_err(|error| warn!(%error, "cannot make a certificate"))
                    .ok()
            })
            .as_ref()
    }
}

/// The proxy's state for one command.
pub struct ProxySession {
    pub network: Arc<Network>,
    pub approver: Box<dyn SandboxApprover>,
    pub ended: CancellationToken,
    pub sign_in: SignInWatch,
    /// The hosts that the settings give this program alone.
    own_hosts: OnceLock<Vec<HostRule>>,
    allowed_once: Mutex<Vec<HostRule>>,
    /// The refused hosts. Locked while a question is open, so that parallel connections ask only once.
    refused: tokio::sync::Mutex<Vec<HostRule>>,
    notes: Mutex<Vec<String>>,
}

impl ProxySession {
    pub fn new(network: Arc<Network>, approver: impl SandboxApprover + 'static) -> Arc<Self> {
        Self::with_boxed(network, Box::new(approver))
    }

    pub fn with_boxed(network: Arc<Network>, approver: Box<dyn SandboxApprover>) -> Arc<Self> {
        Arc::new(Self {
            network,
            approver,
            ended: CancellationToken::new(),
            sign_in: SignInWatch::default(),
            own_hosts: OnceLock::new(),
            allowed_once: Mutex::default(),
            refused: tokio::sync::Mutex::default(),
            notes: Mutex::default(),
        })
    }

    pub fn allow(&self, host: HostRule) {
        self.allowed_once.lock().push(host);
    }

    pub fn set_own_hosts(&self, hosts: Vec<HostRule>) {
        let _ = self.own_hosts.set(hosts);
    }

    pub fn own_hosts(&self) -> &[HostRule] {
        self.own_hosts.get().map_or(&[], Vec::as_slice)
    }

    fn configured(&self) -> impl Iterator<Item = &HostRule> {
        self.network.configured.iter().chain(self.own_hosts())
    }

    /// What was refused or failed since the last call. Programs rarely show a proxy's error message.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock())
    }

    pub(super) async fn route(&self, to: &Destination, secure: bool) -> io::Result<Route> {
        self.admit(to, None).await?;
        let mut route =
            self.network.dialer.route(to, secure).await.map_err(|error| self.failed(to, error))?;
        // A user who approves a name cannot see its address, so only a configured name may lead to
        // a private one.
        let approved = self.approved().into_iter().filter(|rule| !rule.is_name());
        let rules: Vec<_> = approved.chain(self.configured().cloned()).collect();
        let (open, near): (Vec<IpAddr>, Vec<_>) =
            route.addresses.iter().partition(|address| to.may_resolve_to(**address, &rules));
        route.addresses = open;
        // An upstream proxy picks its own address, so a private one needs approval even beside public ones.
        if let Some(address) =
            near.first().filter(|_| route.addresses.is_empty() || route.is_proxied())
        {
            self.admit(&Destination::at(*address, to.port), Some(to)).await?;
            route.addresses.push(*address);
        }
        debug!(%to, addresses = ?route.addresses, proxied = route.is_proxied(), "connection allowed");
        Ok(route)
    }

    fn approved(&self) -> Vec<HostRule> {
        self.network.approved.lock().iter().chain(&*self.allowed_once.lock()).cloned().collect()
    }

    pub(super) async fn admit(
        &self,
        to: &Destination,
        name: Option<&Destination>,
    ) -> io::Result<()> {
        let is_allowed = || self.configured().chain(&self.approved()).any(|rule| rule.covers(to));
        if is_allowed() {
            return Ok(());
        }
        let (host, mut refused) = (to.rule(), self.refused.lock().await);
        // The answer to another connection's question may have come meanwhile.
        if is_allowed() {
            return Ok(());
        }
        // Add the note first, since the command may give up before the user answers.
        let note = match name {
            Some(name) => format!(
                "{name} leads to the private address {host}, and needs its own entry: --allow-host {name}, or for the address"
            ),
            None => format!(
                "{host} is not an allowed host. The user can allow it with --allow-host {host}, or under [network] allow"
            ),
        };
        self.note(note.clone());
        let is_settled = refused.contains(&host) || refused.len() >= MAX_REFUSALS;
        match if is_settled { Permit::Refused } else { self.approver.ask(&host, name).await } {
            Permit::Once => self.allow(host),
            Permit::Session => self.network.approve(host),
            Permit::Refused => {
                info!(%to, "connection refused");
                refused.extend((!is_settled).then_some(host));
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, note));
            }
        }
        self.notes.lock().retain(|known| *known != note);
        Ok(())
    }

    pub(super) fn failed(&self, to: &Destination, error: io::Error) -> io::Error {
        let note = format!(
            "{to} is allowed, but cannot be reached: {}",
            text::fit(&error.to_string(), 200)
        );
        warn!(%to, %error, "cannot reach an allowed host");
        self.note(note.clone());
        io::Error::other(note)
    }

    pub fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
}
