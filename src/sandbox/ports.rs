//! Carries TCP connections between the sandbox's own loopback and the machine's: inwards for
//! the ports that the user allowed, and outwards for the servers that jobs run.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tracing::debug;

use super::ipc::KernelFeatures;
use super::process::ProcessState;
use super::system::SandboxInit;
use super::{Network, ProxySession, proxy, sockets};
use crate::policy::{Destination, HostRule};

pub const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// Lies above the ephemeral range. The first free port is taken, so that builds mostly see the same
/// environment and keep their caches valid.
const PROXY_PORTS: std::ops::Range<u16> = 61_080..62_080;
const BACKLOG: u32 = 1_024;

pub struct Ports {
    init: Arc<Mutex<SandboxInit>>,
    features: KernelFeatures,
    network: Arc<Network>,
    /// The machine's ports that are forwarded into the sandbox.
    forwarded: Mutex<HashSet<u16>>,
    /// The tasks behind `forwarded`. Their listeners must not keep the network namespace alive.
    forwards: Mutex<JoinSet<()>>,
    /// The machine's ports that lead to servers in the sandbox.
    published: Mutex<HashSet<u16>>,
    running: Mutex<Vec<RunningCommand>>,
}

struct RunningCommand {
    proxy: Arc<ProxySession>,
    proxy_port: u16,
    state: watch::Receiver<ProcessState>,
}

/// A job's server that is published on the machine's loopback.
struct Published {
    /// `None` if no relay is needed, or no port was free.
    relay: Option<AbortHandle>,
    _claim: PortClaim,
}

impl Ports {
    pub fn new(
        init: Arc<Mutex<SandboxInit>>,
        features: KernelFeatures,
        network: Arc<Network>,
    ) -> Self {
        let (forwarded, forwards, published, running) = Default::default();
        Self { init, features, network, forwarded, forwards, published, running }
    }

    pub fn has_running_command(&self) -> bool {
        self.running.lock().iter().any(|running| !running.state.borrow().gone)
    }

    pub fn undelivered_packets(&self) -> u64 {
        self.init.lock().undelivered_packets()
    }

    pub fn reset_forwards(&self) {
        self.forwarded.lock().clear();
        self.forwards.lock().abort_all();
    }

    /// The rule that would open the first of `ports` on which the machine has a server that commands cannot reach.
    pub fn first_closed(&self, mut ports: impl Iterator<Item = u16>) -> Option<HostRule> {
        let (listeners, rules) = (sockets::listeners(), self.network.rules());
        let closed = ports.find(|port| {
            !self.is_published(*port)
                && listeners.iter().any(|listener| listener.port == *port)
                && !rules.iter().any(|rule| rule.covers(&Destination::at(LOOPBACK[0], *port)))
        });
        closed.map(|port| Destination::at(LOOPBACK[0], port).rule())
    }

    /// Registers a command. The future serves its proxy port and publishes its servers until it has ended.
    pub fn serve_command(
        self: &Arc<Self>,
        listener: TcpListener,
        proxy: Arc<ProxySession>,
        state: watch::Receiver<ProcessState>,
    ) -> impl Future<Output = ()> + use<> {
        let proxy_port = listener.local_addr().map_or(0, |address| address.port());
        // Loopback may be routed through the proxy here, so allow the agent's own servers.
        if !self.features.namespaces {
            let running = self.running.lock();
            let others: Vec<_> =
                running.iter().flat_map(|other| other.state.borrow().ports.clone()).collect();
            drop(running);
            for port in others {
                proxy.allow(Destination::at(LOOPBACK[0], port).rule());
            }
        }
        self.running.lock().push(RunningCommand {
            proxy: proxy.clone(),
            proxy_port,
            state: state.clone(),
        });
        let owner = self.clone();
        async move {
            tokio::select! {
                () = proxy.clone().serve(listener) => {}
                () = owner.clone().publish(state, proxy.clone()) => {}
            }
            proxy.ended.cancel();
            owner.running.lock().retain(|running| !Arc::ptr_eq(&running.proxy, &proxy));
        }
    }

    /// A socket on the loopback that commands see.
    fn socket(&self, address: IpAddr) -> io::Result<TcpSocket> {
        let socket = match self.init.lock().socket(address.is_ipv6())? {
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

    /// Opens a proxy port for one command. The port identifies whose connection it is.
    pub fn listen_for_proxy(&self) -> io::Result<TcpListener> {
        for port in PROXY_PORTS {
            match self.listen(LOOPBACK[0], port) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::AddrInUse.into())
    }

    /// Whether this port of the machine leads to a server in the sandbox. Forwarding it in would
    /// make a loop.
    fn is_published(&self, port: u16) -> bool {
        self.published.lock().contains(&port)
    }

    /// Opens the allowed ports for a new command, and returns all that it may connect to.
    pub fn open_for_command(self: &Arc<Self>, proxy_port: u16, own_hosts: &[HostRule]) -> Vec<u16> {
        let mut ports = self.allowed_ports(own_hosts);
        if self.features.namespaces {
            self.forward_in(&ports);
        }
        ports.push(proxy_port);
        for other in self.running.lock().iter() {
            if !self.features.broker {
                ports.extend(&other.state.borrow().ports);
            }
            ports.push(other.proxy_port);
        }
        ports
    }

    /// The ports of the machine's loopback that are open to commands.
    fn allowed_ports(&self, own_hosts: &[HostRule]) -> Vec<u16> {
        let ports = |port: Option<u16>| match port {
            Some(port) => vec![port],
            None => sockets::listeners().iter().map(|listener| listener.port).collect(),
        };
        let rules = [&self.network.rules(), own_hosts].concat();
        rules.iter().filter(|rule| rule.is_loopback()).flat_map(|rule| ports(rule.port)).collect()
    }

    fn forward_in(self: &Arc<Self>, ports: &[u16]) {
        let mut forwarded = self.forwarded.lock();
        for port in ports.iter().copied() {
            // Skip a port that is forwarded already, or that one of the agent's servers holds for now.
            if forwarded.contains(&port) || self.is_published(port) {
                continue;
            }
            for listener in LOOPBACK.iter().map_while(|address| self.listen(*address, port).ok()) {
                forwarded.insert(port);
                let owner = Arc::downgrade(self);
                self.forwards.lock().spawn(proxy::accept_all(listener, move |stream| {
                    let to = Destination::at(LOOPBACK[0], port);
                    let proxy = owner.upgrade().and_then(|owner| owner.proxy_for(&to));
                    async move {
                        if let Some(proxy) = proxy {
                            proxy.relay(stream, to).await;
                        }
                    }
                }));
            }
        }
    }

    /// A forwarded connection does not identify its command. It is taken for that of a program which
    /// has the host for its own, or else for the latest command's.
    fn proxy_for(&self, to: &Destination) -> Option<Arc<ProxySession>> {
        let running = self.running.lock();
        let has_host =
            |it: &&RunningCommand| it.proxy.own_hosts().iter().any(|rule| rule.covers(to));
        Some(running.iter().rfind(has_host).or(running.last())?.proxy.clone())
    }

    /// Keeps a job's servers open on the machine's loopback, until the job has ended.
    async fn publish(
        self: Arc<Self>,
        mut updates: watch::Receiver<ProcessState>,
        proxy: Arc<ProxySession>,
    ) {
        let mut relays = JoinSet::new();
        let mut published: HashMap<u16, Published> = HashMap::new();
        loop {
            let ProcessState { gone: false, is_job, ports, .. } =
                updates.borrow_and_update().clone()
            else {
                return;
            };
            let closed = published.extract_if(|port, _| !ports.contains(port));
            closed.filter_map(|(_, server)| server.relay).for_each(|relay| relay.abort());
            for port in ports {
                if is_job && let Entry::Vacant(slot) = published.entry(port) {
                    slot.insert(self.publish_port(port, &proxy, &mut relays).await);
                }
            }
            if updates.changed().await.is_err() {
                return;
            }
        }
    }

    async fn publish_port(
        self: &Arc<Self>,
        port: u16,
        proxy: &ProxySession,
        relays: &mut JoinSet<()>,
    ) -> Published {
        let is_forwarded = self.forwarded.lock().contains(&port);
        // A node's loopback is open to its other users, and of no use to ours.
        let listener = if self.features.namespaces && !self.network.is_relayed() {
            machine_listener(port, is_forwarded).await
        } else {
            None
        };
        let outer = listener.as_ref().and_then(|listener| listener.local_addr().ok());
        let machine_port = outer.map_or(port, |address| address.port());
        debug!(port, machine_port, "server published");
        proxy.approver.serving(port, machine_port);
        let claim = PortClaim::new(self.clone(), machine_port);
        let owner = self.clone();
        let relay = move |stream| owner.clone().relay_out(stream, port);
        let relay = listener.map(|listener| relays.spawn(proxy::accept_all(listener, relay)));
        Published { relay, _claim: claim }
    }

    async fn relay_out(self: Arc<Self>, mut outer: TcpStream, port: u16) {
        for address in LOOPBACK {
            let owner = self.clone();
            if let Ok(Ok(socket)) = tokio::task::spawn_blocking(move || owner.socket(address)).await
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
struct PortClaim {
    owner: Arc<Ports>,
    port: u16,
}

impl PortClaim {
    fn new(owner: Arc<Ports>, port: u16) -> Self {
        owner.published.lock().insert(port);
        Self { owner, port }
    }
}

impl Drop for PortClaim {
    fn drop(&mut self) {
        self.owner.published.lock().remove(&self.port);
    }
}

/// Listens on the machine at `port` if that is free and unprivileged, else at any port.
async fn machine_listener(port: u16, is_forwarded: bool) -> Option<TcpListener> {
    let is_taken = is_forwarded
        || port < 1_024
        || sockets::listeners().iter().any(|listener| listener.port == port);
    match TcpListener::bind((LOOPBACK[0], if is_taken { 0 } else { port })).await {
        Ok(listener) => Some(listener),
        Err(_) => TcpListener::bind((LOOPBACK[0], 0)).await.ok(),
    }
}
