//! The engine's life: it opens a session, serves it for as long as it is wanted, and closes it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::clients::{Clients, Incoming};
use super::dispatch::Dispatcher;
use super::open;
use crate::engine::blocking::blocking;
use crate::engine::jobs::{Services, worktree};
use crate::engine::setup::Setup;
use crate::extensions::Library;
use crate::journal;
use crate::journal::control_socket::{self, Listener};
use crate::protocol::{Link, Problem};

/// How long a detached session is kept with neither work nor a client.
const IDLE_TIMEOUT: Duration = Duration::from_secs(12 * 60 * 60);
/// How long clients get to take their last events.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Engine {
    services: Arc<Services>,
    clients: Arc<Clients>,
    dispatcher: Dispatcher,
    incoming: UnboundedReceiver<Incoming>,
    /// Without its control socket, the session works but cannot be joined.
    listener: Option<Listener>,
}

impl Engine {
    pub fn open(setup: Setup) -> Result<Self, Problem> {
        let (services, enforcement) = open::services(setup)?;
        let services = Arc::new(services);
        let interrupted_run = open::recover(&services)?;
        let listener = Listener::open(&services.setup.home, services.log.session_id());
        let socket_error = listener.as_ref().err().map(ToString::to_string);
        let (sender, incoming) = mpsc::unbounded_channel();
        let clients = Arc::new(Clients::new(services.clone(), enforcement, sender, socket_error));
        let dispatcher = Dispatcher::start(services.clone(), clients.clone(), interrupted_run);
        tracing::info!(session = services.log.session_id(), "session opened");
        Ok(Self { services, clients, dispatcher, incoming, listener: listener.ok() })
    }

    /// Connects the first client, before anything runs. The link starts with the session so far.
    pub fn connect(&self) -> Link {
        self.clients
            .connect(&Library::find(self.services.user_dir.workspace(), &self.services.setup.home))
    }

    /// Serves the clients for as long as it is wanted. Then it interrupts the agents and ends their processes.
    pub async fn run(mut self) {
        let (mut connections, mut idle_since) = (JoinSet::new(), None);
        let others = JoinSet::from_iter([self.clients.others.clone().run(self.services.clone())]);
        while self.clients.is_engine_wanted() {
            // A session whose worktree is gone has nowhere to work.
            if self.services.setup.origin.is_some()
                && self.clients.is_idle()
                && self.services.user_dir.workspace().is_gone()
            {
                break;
            }
            // A request for the session's status is no sign of life, so it does not reset this.
            let is_idle = self.clients.is_idle();
            idle_since = is_idle.then(|| idle_since.unwrap_or_else(Instant::now));
            let idle_end = idle_since.unwrap_or_else(Instant::now) + IDLE_TIMEOUT;
            tokio::select! {
                // A job's end comes first, so that no command finds the agent busy after its turn.
                biased;
                // An agent that panicked would leave its clients waiting for ever.
                is_sound = self.dispatcher.job_end() => if !is_sound { break },
                Some((client, command)) = self.incoming.recv() => self.dispatcher.receive(client, command),
                Some(connection) = async { Some(self.listener.as_ref()?.next().await) } => {
                    connections.spawn(self.clients.clone().serve(connection));
                }
                Some(_) = connections.join_next() => {}
                () = tokio::time::sleep_until(idle_end), if is_idle => if self.clients.is_idle() { break },
            }
        }
        drop(others);
        self.close().await;
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, connections.join_all()).await;
    }

    /// Errors are ignored here, since nobody is left to hear of them.
    async fn close(self) {
        drop(self.listener);
        self.dispatcher.shut_down().await;
        let Services { log, prompts, running, mcp, user_dir, trials, .. } = &*self.services;
        tokio::join!(running.main_jobs().stop_all(), mcp.stop(), trials.forget_all());
        if !user_dir.recorder().is_idle() {
            let user_dir = user_dir.clone();
            let _ = blocking(move || user_dir.record_writes(|_| {})).await;
        }
        prompts.alerts().finish().await;
        let _ = prompts.record_attention(false);
        if user_dir.folder().has_run_commands() {
            let _ = user_dir.dir().report_tampering(&log.main()).await;
        }
        let _ = worktree::remove_if_unused(&self.services).await;
        let (home, id) = (user_dir.home().clone(), log.session_id().to_owned());
        let sign_off = blocking(move || {
            journal::summarize(&home, &id);
            control_socket::announce_change(&home, &id);
        });
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, sign_off).await;
        user_dir.hand_over_watches();
        tracing::info!(session = log.session_id(), "session closed");
        log.bus().close();
    }
}
