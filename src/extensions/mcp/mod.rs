//! The MCP client: a session's servers, and the tools, resources and prompts that they offer.
//!
//! Each server has its own supervising task, so its failure affects only the calls that go to it.

mod catalog;
mod client;
mod connection;
mod content;
mod dialogue;
mod elicitation;
mod failure;
mod form;
pub mod login;
mod prompts;
mod requests;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use catalog::{McpTool, listing, search};
pub use content::{ServerOutput, quote};
pub use prompts::McpPrompt;
pub use requests::Requests;
pub use server::McpServer;

use self::failure::root_cause;
use self::prompts::typed_name;
use crate::config::{Environment, Home, ServerConfig};
use crate::policy::Location;
use crate::protocol::{AgentId, Answer, Question, SlashCommand};
use crate::sandbox::Shell;

/// How long after the session's start its first request still waits for the servers.
const FIRST_TOOLS_TIMEOUT: Duration = Duration::from_secs(4);

#[async_trait]
pub trait Host: Send + Sync {
    /// The shell that starts this server's program. Blocks.
    fn shell(&self, server: &McpServer) -> Shell;
    fn tell(&self, message: String);
    /// Gives `None` if the user dismisses the question.
    async fn ask(&self, agent: &AgentId, question: Question) -> Option<Answer>;
    fn home(&self) -> &Home;
}

pub struct Servers {
    all: Vec<Arc<McpServer>>,
    began: Instant,
    tasks: Mutex<JoinSet<()>>,
    closing: CancellationToken,
    prompts_changed: Arc<Notify>,
}

impl Servers {
    /// `confined` is the sandbox's environment, with placeholders for credentials, if there is one.
    pub fn new(
        configs: &BTreeMap<String, ServerConfig>,
        environment: &Environment,
        confined: Option<&Environment>,
    ) -> Self {
        let prompts_changed = Arc::new(Notify::new());
        let server = |(name, config): (&String, &ServerConfig)| {
            let (place, environment) = match confined {
                Some(confined) if config.wants_sandbox() => (Location::Sandbox, confined),
                Some(_) => (Location::Outside, environment),
                None => (Location::Unconfined, environment),
            };
            Arc::new(McpServer::new(name, config, place, environment, prompts_changed.clone()))
        };
        let all = configs.iter().filter(|(_, config)| config.enabled != Some(false)).map(server);
        Self {
            all: all.collect(),
            began: Instant::now(),
            tasks: Mutex::default(),
            closing: CancellationToken::new(),
            prompts_changed,
        }
    }

    pub fn all(&self) -> &[Arc<McpServer>] {
        &self.all
    }

    pub fn start(&self, host: &Arc<dyn Host>) {
        for server in &self.all {
            self.tasks.lock().spawn(server.clone().supervise(host.clone(), self.closing.clone()));
        }
    }

    /// Stops all servers, and returns once their processes are gone.
    pub async fn stop(&self) {
        self.closing.cancel();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        while tasks.join_next().await.is_some() {}
    }

    /// The tools listed so far, after a short wait if the session has only just begun.
    pub async fn first_tools(&self) -> Vec<Arc<McpTool>> {
        let _ = timeout_at(self.began + FIRST_TOOLS_TIMEOUT, self.settled()).await;
        self.tools()
    }

    pub async fn settled(&self) {
        join_all(self.all.iter().map(|server| server.settled())).await;
    }

    /// Waits until each server is down, or has also listed its prompts and resources.
    pub async fn listed(&self) {
        join_all(self.all.iter().map(|server| server.listed())).await;
    }

    pub fn tools(&self) -> Vec<Arc<McpTool>> {
        self.all.iter().flat_map(|server| server.tools()).collect()
    }

    pub fn owner(&self, tool: &str) -> Option<&Arc<McpServer>> {
        let owners =
            self.all.iter().filter(|server| tool.starts_with(&catalog::prefix(&server.name)));
        owners.max_by_key(|server| server.name.len())
    }

    /// The server that a command or a mention begins with, and what follows its colon.
    pub fn named_in<'a>(&self, word: &'a str) -> Option<(&Arc<McpServer>, &'a str)> {
        let (name, rest) = word.split_once(':').filter(|(_, rest)| !rest.is_empty())?;
        Some((self.all.iter().find(|server| typed_name(&server.name) == name)?, rest))
    }

    /// The prompts listed so far.
    pub fn commands(&self) -> Vec<SlashCommand> {
        self.all.iter().flat_map(|it| it.prompts()).map(|it| it.command.clone()).collect()
    }

    /// Waits until `commands` gives something new. Only one task may wait.
    pub async fn commands_changed(&self) {
        self.prompts_changed.notified().await;
    }

    /// The resources and templates listed so far, as a message mentions them.
    pub fn mentions(&self) -> Vec<String> {
        let of = |server: &Arc<McpServer>| {
            let name = typed_name(&server.name);
            server.resources().into_iter().map(move |uri| format!("{name}:{uri}"))
        };
        self.all.iter().flat_map(of).collect()
    }

    /// The start-up warning about servers that run outside the sandbox.
    pub fn warning(&self) -> Option<String> {
        let free =
            self.all.iter().filter(|it| it.place != Location::Sandbox && it.config.url.is_none());
        let names: Vec<_> = free.map(|server| server.name.clone()).collect();
        let names = (!names.is_empty()).then(|| crate::text::some_of(&names, 12))?;
        let folder = match self.all.iter().any(|server| server.starts_elsewhere()) {
            true => " Yours start in an empty folder, unless you set `cwd`.",
            false => "",
        };
        Some(format!(
            "These MCP servers run outside the sandbox, with your access: {names}.{folder}"
        ))
    }

    pub fn report(&self) -> String {
        if self.all.is_empty() {
            return "There are no MCP servers. `reins manual extending` says how to add one."
                .into();
        }
        self.all.iter().map(|server| server.report()).collect::<Vec<_>>().join("\n")
    }
}
