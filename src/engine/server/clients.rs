//! The clients of a session: the one that started the engine, and those that come by its control socket.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::comments;
use super::other_sessions::OtherSessions;
use super::queries::slash_commands;
use crate::engine::blocking::blocking;
use crate::engine::jobs::Services;
use crate::engine::services::ClientId;
use crate::extensions::Library;
use crate::journal::control_socket::Connection;
use crate::protocol::{
    AgentId, Command, Enforcement, Event, Lifetime, Link, Problem, SessionInfo, SessionState,
    SessionStatus, lines,
};
use crate::text;

/// Of the skills, commands and agents that cannot be read, this many are named.
const MAX_LIBRARY_WARNINGS: usize = 5;
/// A job that is slow to stop must not hold up the answer on the session's status.
const JOBS_TIMEOUT: Duration = Duration::from_millis(20);

/// A client's command, or `None` once the client has left.
pub type Incoming = (ClientId, Option<Command>);

pub struct Clients {
    services: Arc<Services>,
    enforcement: Enforcement,
    incoming: UnboundedSender<Incoming>,
    /// Why the session has no control socket, if it has none.
    socket_error: Option<String>,
    connected: Mutex<Connected>,
    pub others: Arc<OtherSessions>,
}

struct Connected {
    all: HashSet<ClientId>,
    /// The client that started the engine.
    first: Option<ClientId>,
    lifetime: Lifetime,
}

impl Clients {
    pub fn new(
        services: Arc<Services>,
        enforcement: Enforcement,
        incoming: UnboundedSender<Incoming>,
        socket_error: Option<String>,
    ) -> Self {
        let lifetime = if services.setup.attended { Lifetime::Watched } else { Lifetime::Scripted };
        let connected = Mutex::new(Connected { all: HashSet::new(), first: None, lifetime });
        Self { services, enforcement, incoming, socket_error, connected, others: Arc::default() }
    }

    /// The link starts with the session so far.
    pub fn connect(&self, library: &Library) -> Link {
        let (client, events) = self.services.prompts.subscribe(self.session_info(library));
        let mut connected = self.connected.lock();
        connected.all.insert(client);
        connected.first.get_or_insert(client);
        self.others.note_client();
        let ((commands, mut received), incoming) =
            (mpsc::unbounded_channel(), self.incoming.clone());
        tokio::spawn(async move {
            while let Some(command) = received.recv().await {
                let _ = incoming.send((client, Some(command)));
            }
            let _ = incoming.send((client, None));
        });
        Link { commands, events }
    }

    /// Serves one connection to the control socket.
    pub async fn serve(self: Arc<Self>, connection: impl Future<Output = Option<Connection>>) {
        match connection.await {
            Some(Connection::Watch((reader, writer))) => {
                let services = self.services.clone();
                let library = blocking(move || {
                    Library::find(services.user_dir.workspace(), &services.setup.home)
                })
                .await;
                lines::serve(self.connect(&library), reader, writer).await
            }
            Some(Connection::Status((_, mut writer))) => {
                let line = format!("{}\n", serde_json::json!(self.status().await));
                let _ = writer.write_all(line.as_bytes()).await;
            }
            Some(Connection::Neighbour(id)) => _ = self.services.neighbours.add(id),
            Some(Connection::Changed) => self.others.note_change(),
            Some(Connection::Alert(_)) | None => {}
        }
    }

    pub fn leave(&self, client: ClientId) {
        let mut connected = self.connected.lock();
        connected.all.remove(&client);
        // The first client is told that the work goes on, so that must not depend on a phone staying awake.
        if connected.first == Some(client)
            && connected.lifetime == Lifetime::Watched
            && !connected.all.is_empty()
        {
            connected.lifetime = Lifetime::Working;
        }
        drop(connected);
        let bus = self.services.log.bus();
        if self.is_engine_wanted() {
            bus.send(client, &Event::StillRunning);
        }
        bus.unsubscribe(client);
    }

    pub fn is_engine_wanted(&self) -> bool {
        let Connected { all, first, lifetime } = &*self.connected.lock();
        match lifetime {
            Lifetime::Scripted => first.is_some_and(|first| all.contains(&first)),
            Lifetime::Watched => !all.is_empty(),
            Lifetime::Working => !all.is_empty() || self.is_working(),
            Lifetime::Kept => true,
        }
    }

    /// True if there is neither a client nor work.
    pub fn is_idle(&self) -> bool {
        self.connected.lock().all.is_empty() && !self.is_working()
    }

    fn is_working(&self) -> bool {
        self.services.running.is_busy(&AgentId::main())
    }

    /// Has the engine live at least as long as `wanted` says. A script's engine always ends with it.
    pub fn extend_lifetime(&self, wanted: Lifetime) -> Result<(), Problem> {
        if let Some(why) = &self.socket_error {
            let message = format!("this session cannot be detached, since it has no socket: {why}");
            return Err(Problem::state(message, "Set REINS_HOME to a folder on a local disk."));
        }
        let lifetime = &mut self.connected.lock().lifetime;
        if *lifetime != Lifetime::Scripted {
            *lifetime = wanted.max(*lifetime);
        }
        Ok(())
    }

    /// Lets the engine end once it has neither a client nor work.
    pub fn release(&self) {
        let lifetime = &mut self.connected.lock().lifetime;
        *lifetime = Lifetime::Working.min(*lifetime);
    }

    /// Takes back what was asked of `extend_lifetime`.
    pub fn end_with_last_client(&self) {
        let lifetime = &mut self.connected.lock().lifetime;
        *lifetime = Lifetime::Watched.min(*lifetime);
    }

    fn session_info(&self, library: &Library) -> SessionInfo {
        let Services { setup, log, models, permissions, user_dir, .. } = &*self.services;
        let (provider, unreadable) =
            (models.provider(), library.warnings.iter().take(MAX_LIBRARY_WARNINGS));
        let (comments, comments_warning) = comments::load(&self.services, comments::ON_CHANGES);
        let (plan_draft, draft_warning) = comments::load(&self.services, comments::ON_PLAN);
        SessionInfo {
            comments,
            plan_draft,
            id: log.session_id().to_owned(),
            workspace: setup.workspace.clone(),
            origin: setup.origin.as_ref().map(|origin| origin.root.clone()),
            branch: user_dir.workspace().branch(),
            has_remote: user_dir.workspace().has_remote(),
            model: provider.model_name(),
            context: provider.context_window(),
            effort: models.current_effort(),
            missing_efforts: provider.missing_efforts(),
            is_on_chatgpt: provider.is_on_chatgpt(),
            dial: models.dial(),
            max_cost: setup.max_cost,
            question_timeout: setup.config().away.question_timeout(),
            mode: permissions.mode(),
            sandbox: self.enforcement.clone(),
            warnings: setup
                .warnings
                .iter()
                .cloned()
                .chain(self.enforcement.warning())
                .chain(comments_warning)
                .chain(draft_warning)
                .chain(unreadable.cloned())
                .collect(),
            commands: slash_commands(library, &self.services.mcp),
        }
    }

    async fn status(&self) -> SessionStatus {
        let jobs = tokio::time::timeout(JOBS_TIMEOUT, self.services.running.count_jobs()).await;
        let (jobs, branch) = (jobs.unwrap_or(1), self.services.user_dir.workspace().branch());
        let question =
            self.services.prompts.oldest_question().map(|it| text::fit_whole(&it.summary(), 200));
        let state = match (&question, self.is_working()) {
            (Some(_), _) => SessionState::NeedsYou,
            (None, true) => SessionState::Working,
            (None, false) => SessionState::Idle,
        };
        let (workspace, lifetime) =
            (self.services.setup.workspace.clone(), self.connected.lock().lifetime);
        SessionStatus { workspace, state, question, lifetime, branch, jobs }
    }
}
