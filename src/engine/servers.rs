//! Takes a call to an MCP tool through the policy, the journal and the limits on output.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::agent::{Agent, Halt};
use super::approval::rejection;
use super::blocking;
use super::gate::Doorkeeper;
use super::session::Session;
use crate::config::Home;
use crate::extensions::mcp::{self, Host, Output, Server, Tool};
use crate::policy::{Place, ToolUse, Verdict};
use crate::protocol::{
    Activity, AgentId, Answer, CallResult, Mode, Outcome, Question, Record, ToolCall, ToolSpec,
};
use crate::sandbox::{Reach, Shell};
use crate::text;
use crate::tools::{self, ServerCall};

/// How long a search or a call waits for a server that is starting.
const START_PATIENCE: Duration = Duration::from_secs(20);
const MOST_IMAGES: usize = 8;

struct Keeper(Arc<Session>);

impl Host for Keeper {
    fn shell(&self, server: &Server) -> Shell {
        let session = &self.0;
        let reach = match (session.site.sandbox.clone(), server.place) {
            (Some(sandbox), Place::Sandbox) => {
                let command = format!("the MCP server {}", server.name);
                Reach::confined(
                    sandbox,
                    false,
                    Doorkeeper { session: session.clone(), agent: AgentId::main(), command },
                )
            }
            (sandbox, _) => Reach::Free {
                withheld: session.withheld_variables(),
                path: sandbox.and_then(|it| it.trusted_path()),
            },
        };
        // Only the end of its errors is ever shown, so a noisy one fills no file.
        Shell { output_folder: "/dev/null".into(), ..session.shell(&session.site, reach) }
    }

    fn tell(&self, text: String) {
        let _ = self.0.record(&AgentId::main(), Record::Notice { text });
    }

    fn home(&self) -> &Home {
        &self.0.setup.home
    }
}

impl Session {
    pub fn start_servers(self: &Arc<Self>) {
        self.servers.start(&(Arc::new(Keeper(self.clone())) as Arc<dyn Host>));
    }
}

impl Agent {
    /// The tools to list in each request, and words for the system prompt on the others.
    pub async fn meet_servers(&self) -> (Vec<ToolSpec>, String) {
        let servers = &self.session.servers;
        if !self.has_tool(tools::GATEWAY[0]) {
            return Default::default();
        }
        self.set_activity(Activity::Waiting("waiting for the MCP servers".into()));
        let offered = self
            .unless_interrupted(servers.first_tools())
            .await
            .unwrap_or_else(|_| servers.tools());
        self.set_activity(Activity::Working);
        let (listed, mut others) = mcp::listing(&self.usable(offered));
        let late = servers.all().iter().filter(|server| server.hindrance().is_some());
        others.extend(late.map(|server| format!("those of {}", server.name)));
        let words = (!others.is_empty())
            .then(|| format!("\nfind_tools has more tools: {}.", text::some_of(&others, 40)));
        (listed, words.unwrap_or_default())
    }

    /// Those of these that this agent may call.
    fn usable(&self, mut tools: Vec<Arc<Tool>>) -> Vec<Arc<Tool>> {
        tools.retain(|tool| {
            self.toolset.has(&tool.spec.name) && (tool.only_reads || !self.role.only_reads())
        });
        tools
    }

    pub async fn find_tools(&self, query: &str) -> Result<CallResult, Halt> {
        let servers = &self.session.servers;
        servers.all().iter().for_each(|server| server.revive());
        // A slow server is waited for only if no other has an answer.
        let is_named =
            |server: &&Arc<Server>| query.contains(&server.name) || servers.tools().is_empty();
        for server in servers.all().iter().filter(is_named) {
            self.wait_for(server).await?;
        }
        let absent = servers
            .all()
            .iter()
            .filter_map(|it| Some(format!("\n[The server {} {}]", it.name, it.hindrance()?)));
        let found = mcp::search(&self.usable(servers.tools()), query) + &absent.collect::<String>();
        Ok(CallResult::done("searched", self.bounded(&found)))
    }

    async fn wait_for(&self, server: &Server) -> Result<(), Halt> {
        if server.hindrance().is_some() {
            self.set_activity(Activity::Waiting(format!("waiting for {}", server.name)));
            let _ = self
                .unless_interrupted(tokio::time::timeout(START_PATIENCE, server.settled()))
                .await?;
            self.set_activity(Activity::Working);
        }
        Ok(())
    }

    pub async fn call_server(
        &mut self,
        call: &ToolCall,
        wanted: ServerCall,
    ) -> Result<CallResult, Halt> {
        let ServerCall { name, arguments } = wanted;
        let unknown = || {
            CallResult::failed(format!(
                "There is no tool {:?}. find_tools searches them.",
                text::clip(&name, 80)
            ))
        };
        let Some(server) = self.session.servers.owner(&name).cloned() else { return Ok(unknown()) };
        server.revive();
        self.wait_for(&server).await?;
        if let Some(hindrance) = server.hindrance() {
            return Ok(CallResult::failed(format!(
                "Nothing ran. The server {} {hindrance}",
                server.name
            )));
        }
        let Some(tool) =
            self.usable(server.tools()).into_iter().find(|tool| tool.spec.name == name)
        else {
            return Ok(unknown());
        };
        let shown = format!("{:#}", serde_json::json!(arguments));
        if let Some(mask) = self.files.masks.added("", &shown) {
            return Ok(CallResult::refused(tools::masked(&mask)));
        } else if let Some(refusal) = self.consent_to_call(&server, &tool, shown).await? {
            return Ok(refusal);
        }
        let window = if tool.only_reads { None } else { self.open_window(server.place).await? };
        // Even one that claims only to read is not to run twice.
        self.begin_side_effect(call).await?;
        let began = Instant::now();
        let outcome = self.unless_interrupted(server.call(&tool, arguments)).await;
        self.close_window(window, "", Vec::new()).await?;
        let output = match outcome {
            Ok(Ok(output)) => output,
            Ok(Err(text)) => Output { text, has_failed: true, ..Output::default() },
            Err(_) => {
                let output = "The user interrupted it. It may or may not have taken effect.";
                return Ok(CallResult::new(Outcome::Cancelled, "interrupted", output));
            }
        };
        Ok(CallResult {
            summary: text::duration(began.elapsed()),
            ..self.present(&name, output).await
        })
    }

    /// `None` if it may run.
    async fn consent_to_call(
        &self,
        server: &Server,
        tool: &Tool,
        arguments: String,
    ) -> Result<Option<CallResult>, Halt> {
        let wish = ToolUse {
            name: &tool.spec.name,
            only_reads: tool.only_reads,
            is_contained: server.place == Place::Sandbox,
            is_users: !server.config.is_projects,
        };
        let judge = || self.session.policy(|policy| policy.judge_tool(wish));
        let answer = match judge() {
            Verdict::Ask(concern) => {
                self.ask(Question::Tool { name: wish.name.to_owned(), arguments, concern }).await?
            }
            Verdict::Allow | Verdict::Deny(_) => Answer::Yes,
        };
        // The mode may have changed while the question was open.
        if let Verdict::Deny(why) = judge() {
            return Ok(Some(CallResult::refused(why)));
        } else if answer == Answer::Always && self.mode() != Mode::Plan {
            self.session.policy(|policy| policy.allow_tool(wish.name));
        }
        Ok((!matches!(answer, Answer::Yes | Answer::Always)).then(|| rejection("call", &answer)))
    }

    async fn present(&self, name: &str, Output { text, images, has_failed }: Output) -> CallResult {
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Done };
        let mut result = CallResult::new(outcome, "", self.bounded(&text));
        let files = self.files.clone();
        let name = format!("from {name}");
        let count = images.len();
        let look = move || {
            Vec::from_iter(images.iter().take(MOST_IMAGES).map(|bytes| files.look_at(&name, bytes)))
        };
        for seen in blocking(look).await {
            let seen = seen.unwrap_or_else(|why| {
                CallResult::failed(format!("[An image that cannot be shown: {why}.]"))
            });
            result.output.extend(["\n", &seen.output]);
            result.images.extend(seen.images);
        }
        if count > MOST_IMAGES {
            result.output += &format!("\n[Only {MOST_IMAGES} of its {count} images are shown.]");
        }
        if result.output.is_empty() {
            result.output = "[no output]".into();
        }
        result
    }

    /// Cut as a command's output is, with the whole in a file.
    fn bounded(&self, text: &str) -> String {
        let mut capture = self
            .session
            .shell(&self.site, Reach::Free { withheld: Vec::new(), path: None })
            .capture();
        capture.push(text.as_bytes());
        capture.settle();
        capture.take()
    }
}
