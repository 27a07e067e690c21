//! Carries TCP connections between the sandbox's own loopback and the machine's: inwards for
//! the ports that the user allowed, and outwards for the servers that jobs run.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::process::State;
use super::{Pass, Sandbox, proxy, sockets};
use crate::policy::Destination;

pub const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// Above the ports that the kernel hands out. The first free one is taken, so that builds mostly
/// see the same environment and find their caches valid.
const PROXY_PORTS: std::ops::Range<u16> = 61_080..62_080;
const BACKLOG: u32 = 1_024;

impl Sandbox {
    /// A socket on the loopback that commands see.
    fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        let socket = match self.warden.lock().socket(address.is_ipv6())? {
            Some(theirs) => TcpSocket::from_std_stream(theirs.into()),
            None if address.is_ipv6() => TcpSocket::new_v6()?,
            None => TcpSocket::new_v4()?,
        };
        socket.set_reuseaddr(true)?;
        Ok(socket)
    }

    fn listen(&self, address: IpAddr, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.bind(SocketAddr::new(address, port))?;
        socket.listen(BACKLOG)
    }

    /// Each command has a proxy port of its own, which tells whose connection it is.
    pub(super) fn listen_for_proxy(&self) -> io::Result<TcpListener> {
        let mut tries = PROXY_PORTS.map(|port| self.listen(LOOPBACK[0], port));
        let outcome =
            tries.find(|tried| !matches!(tried, Err(e) if e.kind() == io::ErrorKind::AddrInUse));
        outcome.unwrap_or_else(|| Err(io::ErrorKind::AddrInUse.into()))
    }

    /// Whether the server on this port of the machine is one of the agent's. Forwarding that in
    /// would make a loop.
    pub(super) fn is_own(&self, port: u16) -> bool {
        self.published.lock().contains(&port)
    }

    /// The ports of the machine's loopback that are open to commands.
    pub(super) fn allowed_ports(&self) -> Vec<u16> {
        let ports = |port: Option<u16>| match port {
            Some(port) => vec![port],
            None => sockets::listeners().iter().map(|listener| listener.port).collect(),
        };
        let rules = self.network.rules();
        rules.iter().filter(|rule| rule.is_loopback()).flat_map(|rule| ports(rule.port)).collect()
    }

    pub(super) fn forward_in(self: &Arc<Self>, ports: &[u16]) {
        let mut forwarded = self.forwarded.lock();
        for port in ports.iter().copied() {
            // A server of the agent's own may have the port for now.
            let addresses =
                if forwarded.contains(&port) || self.is_own(port) { &[][..] } else { &LOOPBACK };
            for listener in addresses.iter().map_while(|address| self.listen(*address, port).ok()) {
                forwarded.insert(port);
                let sandbox = Arc::downgrade(self);
                self.forwards.lock().spawn(proxy::accept_all(listener, move |stream| {
                    // Such a connection does not say whose it is. The latest command is likeliest.
                    let pass = sandbox
                        .upgrade()
                        .and_then(|sandbox| Some(sandbox.running.lock().last()?.pass.clone()));
                    async move {
                        if let Some(pass) = pass {
                            pass.relay(stream, Destination::at(LOOPBACK[0], port)).await;
                        }
                    }
                }));
            }
        }
    }

    /// Keeps a job's servers open on the machine's loopback, until the job has ended.
    pub(super) async fn publish(
        self: Arc<Self>,
        mut updates: watch::Receiver<State>,
        pass: Arc<Pass>,
    ) {
        let mut relays = JoinSet::new();
        let mut published: HashMap<u16, (Option<AbortHandle>, Claim)> = HashMap::new();
        loop {
            let State { gone: false, is_job, ports, .. } = updates.borrow_and_update().clone()
            else {
                return;
            };
            let closed = published.extract_if(|port, _| !ports.contains(port));
            closed.filter_map(|(_, (relay, _))| relay).for_each(|relay| relay.abort());
            for port in ports.into_iter().filter(|_| is_job) {
                if published.contains_key(&port) {
                    continue;
                }
                let is_forwarded = self.forwarded.lock().contains(&port);
                let listener = if self.means.namespaces {
                    machine_listener(port, is_forwarded).await
                } else {
                    None
                };
                let outer = listener.as_ref().and_then(|listener| listener.local_addr().ok());
                let machine_port = outer.map_or(port, |address| address.port());
                pass.gate.serving(port, machine_port);
                let (sandbox, claim) = (self.clone(), Claim::new(self.clone(), machine_port));
                let relay = move |stream| sandbox.clone().relay_out(stream, port);
                let relay =
                    listener.map(|listener| relays.spawn(proxy::accept_all(listener, relay)));
                published.insert(port, (relay, claim));
            }
            if updates.changed().await.is_err() {
                return;
            }
        }
    }

    async fn relay_out(self: Arc<Self>, mut outer: TcpStream, port: u16) {
        for address in LOOPBACK {
            let sandbox = self.clone();
            if let Ok(Ok(socket)) =
                tokio::task::spawn_blocking(move || sandbox.socket(address)).await
                && let Ok(mut inner) = socket.connect(SocketAddr::new(address, port)).await
            {
                let _ = inner.set_nodelay(true);
                let _ = copy_bidirectional(&mut outer, &mut inner).await;
                return;
            }
        }
    }
}

/// Marks a port of the machine as the agent's own, until it is dropped.
struct Claim(Arc<Sandbox>, u16);

impl Claim {
    fn new(sandbox: Arc<Sandbox>, port: u16) -> Self {
        sandbox.published.lock().insert(port);
        Self(sandbox, port)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.published.lock().remove(&self.1);
    }
}

/// The same port if it is free and not a system one.
async fn machine_listener(port: u16, is_forwarded: bool) -> Option<TcpListener> {
    let is_taken = is_forwarded
        || port < 1_024
        || sockets::listeners().iter().any(|listener| listener.port == port);
    match TcpListener::bind((LOOPBACK[0], if is_taken { 0 } else { port })).await {
        Ok(listener) => Some(listener),
        Err(_) => TcpListener::bind((LOOPBACK[0], 0)).await.ok(),
    }
}
