//! Answers one client's questions in the background. A client never opens the workspace itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::{export, permissions};
use crate::engine::blocking::blocking;
use crate::engine::halt::Interrupt;
use crate::engine::jobs::{Services, plan, rewind, side_question};
use crate::engine::services::ClientId;
use crate::engine::state::tokens;
use crate::extensions::mcp::Servers;
use crate::extensions::{Library, Memory};
use crate::plan::Plan;
use crate::protocol::{
    AgentId, Command, ContextUse, Event, MemoryCommand, Message, PreviewRequest, Problem, Role,
    SlashCommand, SubagentSpec,
};
use crate::{journal, tools};

const MAX_COMPLETIONS: usize = 50;
const MAX_LISTED_FILES: usize = 250_000;
/// The keys that are typed for one completion share a listing of the files.
const LISTING_LIFETIME: Duration = Duration::from_secs(3);
/// How long a report on the MCP servers waits for them, unless the client wants them all settled.
const SERVERS_TIMEOUT: Duration = Duration::from_secs(1);

type Listing = Option<(Instant, Vec<String>)>;

pub struct Queries {
    services: Arc<Services>,
    listing: Arc<Mutex<Listing>>,
    _announcer: JoinSet<()>,
}

impl Queries {
    pub fn new(services: Arc<Services>) -> Self {
        let _announcer = JoinSet::from_iter([announce_commands(services.clone())]);
        Self { services, listing: Arc::default(), _announcer }
    }

    /// Works an answer out on the blocking pool.
    fn answer(&self, client: ClientId, query: impl FnOnce(&Services) -> Event + Send + 'static) {
        let services = self.services.clone();
        tokio::task::spawn_blocking(move || services.log.bus().send(client, &query(&services)));
    }

    pub fn file(&self, client: ClientId, path: String) {
        self.answer(client, |it| plan::files::show(it.user_dir.workspace(), it.log.masks(), path));
    }

    pub fn save_plan(&self, client: ClientId, plan: Box<Plan>, path: String) {
        self.answer(client, move |it| plan::files::save(it.user_dir.workspace(), &plan, &path));
    }

    pub fn progress(&self, client: ClientId) {
        self.answer(client, |it| {
            let files = it.user_dir.changed_by_plan(&it.setup.may_change);
            Event::Progress(files.map(|files| files.into_iter().map(|(path, _)| path).collect()))
        });
    }

    pub fn preview(&self, client: ClientId, request: PreviewRequest) {
        self.answer(client, |it| Event::Preview {
            preview: rewind::preview(&it.user_dir, &request),
            request,
        });
    }

    pub fn memory(&self, client: ClientId, command: MemoryCommand) {
        self.answer(client, |it| {
            let memory = Memory::of(it.user_dir.workspace(), &it.setup.home, it.log.masks());
            memory.run(command).map_or_else(Event::Failed, Event::Memory)
        });
    }

    pub fn export(&self, client: ClientId, path: Option<String>) {
        self.answer(client, |it| export::export(it, path));
    }

    pub fn permissions(&self, client: ClientId) {
        self.answer(client, permissions::report);
    }

    pub fn jobs(&self, client: ClientId) {
        let (running, log) = (self.services.running.clone(), self.services.log.clone());
        tokio::spawn(async move {
            let masked = log.masks().apply(running.list_jobs().await).unwrap_or_default();
            log.bus().send(client, &Event::Jobs(masked));
        });
    }

    pub fn stop_job(&self, client: ClientId, agent: AgentId, id: usize) {
        let (running, log) = (self.services.running.clone(), self.services.log.clone());
        tokio::spawn(async move {
            let event = match running.stop_job(&agent, id).await {
                Ok(words) => Event::Note(log.masks().current().text(&words)),
                Err(why) => Event::Info(why),
            };
            log.bus().send(client, &event);
        });
    }

    pub fn commands(&self, client: ClientId) {
        self.answer(client, commands);
    }

    pub fn sessions(&self, client: ClientId) {
        self.answer(client, |it| Event::Sessions(journal::overview(&it.setup.home, None, true)));
    }

    pub fn context(&self, client: ClientId, agent: AgentId) {
        self.answer(client, |it| {
            let (messages, window) = (
                it.log.of(agent).state(|state| state.messages.clone()),
                it.models.current().window(),
            );
            Event::Context(ContextUse { parts: context_parts(&messages), window })
        });
    }

    pub fn find_files(&self, client: ClientId, query: String) {
        let listing = self.listing.clone();
        self.answer(client, move |it| {
            let (workspace, mut listing) = (it.user_dir.workspace(), listing.lock());
            listing.take_if(|(listed, _)| listed.elapsed() > LISTING_LIFETIME);
            let (_, files) = listing.get_or_insert_with(|| {
                let all =
                    workspace.walk(workspace.root(), &workspace.bounds()).take(MAX_LISTED_FILES);
                let names = all.map(|entry| workspace.name(entry.path())).collect();
                (Instant::now(), names)
            });
            let pattern =
                Pattern::new(&query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
            let resources = it.mcp.mentions();
            let mut ranked = pattern.match_list(
                files.iter().chain(&resources),
                &mut Matcher::new(Config::DEFAULT.match_paths()),
            );
            ranked.sort_by_key(|(path, score)| (std::cmp::Reverse(*score), path.len()));
            let paths =
                ranked.into_iter().take(MAX_COMPLETIONS).map(|(path, _)| path.clone()).collect();
            Event::Files { query, paths }
        });
    }

    pub fn estimate(&self, client: ClientId, plan: Box<Plan>) {
        let services = self.services.clone();
        tokio::spawn(async move {
            let estimate =
                plan::estimate(&services.setup, &services.log, &services.models, &plan).await;
            services.log.bus().send(client, &Event::Estimate { plan, estimate });
        });
    }

    /// Each provider answers on its own, so that a slow one holds up no other.
    pub fn models(&self, client: ClientId) {
        let Services { setup, log, models, .. } = &*self.services;
        let providers = setup.registry.providers(&models.provider().model_name());
        if providers.is_empty() {
            log.bus().send(client, &Event::Models { offers: Vec::new(), problem: None });
        }
        for provider in providers {
            let (setup, bus) = (setup.clone(), log.bus().clone());
            tokio::spawn(async move {
                let (offers, problem) = setup.registry.list_models(&provider).await;
                bus.send(client, &Event::Models { offers, problem });
            });
        }
    }

    /// Also restarts the servers that are down.
    pub fn servers(&self, client: ClientId, waits_for_all: bool) {
        let (mcp, log) = (self.services.mcp.clone(), self.services.log.clone());
        mcp.all().iter().for_each(|server| server.restart());
        tokio::spawn(async move {
            let timeout = if waits_for_all { Duration::MAX } else { SERVERS_TIMEOUT };
            let _ = tokio::time::timeout(timeout, mcp.listed()).await;
            log.bus().send(client, &Event::Servers(log.masks().current().text(&mcp.report())));
        });
    }

    pub fn side_question(&self, client: ClientId, question: String) -> Result<(), Problem> {
        let services = &self.services;
        if question.is_empty() || !services.setup.attended {
            return Err(Problem::config(
                "/btw needs a question, and a screen",
                "Type the question after it, in the workbench or on the page.",
            ));
        }
        // A second handle on the main agent's model, with the same tools, so that the prefix is the same.
        let (spec, dir) = (SubagentSpec::default(), services.user_dir.dir().clone());
        let exec = services.executor(&spec, dir, Interrupt::default(), Arc::default());
        let (model, bus) =
            (services.agent(&spec, &exec, None)?.into_model(), services.log.bus().clone());
        bus.send(client, &Event::Info("Asking on the side…".into()));
        tokio::spawn(async move {
            if let Err(problem) = side_question::answer(&model, question).await {
                bus.send(client, &Event::Failed(problem));
            }
        });
        Ok(())
    }
}

fn commands(Services { user_dir, setup, mcp, .. }: &Services) -> Event {
    Event::Commands(slash_commands(&Library::find(user_dir.workspace(), &setup.home), mcp))
}

/// Tells all clients of the servers' prompts, which come after a session has opened.
async fn announce_commands(services: Arc<Services>) {
    loop {
        services.mcp.commands_changed().await;
        let shared = services.clone();
        services.log.bus().broadcast(&blocking(move || commands(&shared)).await);
    }
}

/// The engine's commands, the user's, then the servers'. One of the user's takes the place of
/// `/review` or a server's, but not of `/btw`.
pub fn slash_commands(library: &Library, servers: &Servers) -> Vec<SlashCommand> {
    let (mut commands, mut prompts) = (library.offers(), servers.commands());
    prompts.retain(|prompt| commands.iter().all(|own| own.name != prompt.name));
    commands.extend(prompts);
    commands.retain(|command| command.name != Command::SIDE_QUESTION);
    let own = [
        (Command::SIDE_QUESTION, "Ask a side question, which stays out of the context"),
        (Command::SECOND_OPINION, "Get a second opinion on the changes, or on a pull request"),
    ];
    for (name, description) in own {
        if commands.iter().all(|command| command.name != name) {
            commands.insert(
                0,
                SlashCommand {
                    name: name.into(),
                    description: description.into(),
                    ..SlashCommand::default()
                },
            );
        }
    }
    commands
}

/// The tokens that each kind of content takes of a context.
fn context_parts(messages: &[Message]) -> Vec<(String, usize)> {
    let [mut system, mut users, mut replies, mut outputs, mut images] = [0; 5];
    for message in messages {
        let part = match message {
            Message::System(_) => &mut system,
            Message::User(_) => &mut users,
            Message::Assistant(_) => &mut replies,
            Message::Tool { .. } => &mut outputs,
            Message::Image(_) => &mut images,
        };
        *part += tokens::of_message(message);
    }
    let parts = [
        ("System prompt", system),
        ("Tools", tokens::of_tools(&tools::specs(Role::Main))),
        ("Messages", users),
        ("Replies", replies),
        ("Tool output", outputs),
    ];
    let parts = parts.into_iter().chain((images > 0).then_some(("Images", images)));
    parts.map(|(name, tokens)| (name.to_owned(), tokens)).collect()
}
