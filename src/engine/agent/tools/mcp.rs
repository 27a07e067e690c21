//! Takes a call to an MCP tool through the policy, the journal and the limits on output.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::effects::SideEffects;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{Consent, Executor};
use crate::extensions::mcp::{self, McpServer, McpTool, Requests, ServerOutput, Servers};
use crate::policy::{Location, ToolUse};
use crate::protocol::{
    Activity, CallOutcome, CallResult, Message, Mode, Question, ToolCall, ToolSpec, Toolset,
    WEB_SEARCH,
};
use crate::sandbox::Isolation;
use crate::text;
use crate::tools::{self, ServerCall};

/// How long a search or a call waits for a server that is starting.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_IMAGES: usize = 8;
/// Instructions that do not fit the system prompt come with the first use of their server.
const MAX_FIRST_INSTRUCTIONS_BYTES: usize = 12_000;
const IN_WORKTREE: &str = "\nLocal MCP servers see the user's folder, and not your copy of it. Never read \
                           or change the project's files through one. Their tools that write may be refused.";

/// The MCP tools that one agent may call.
pub struct McpTools {
    exec: Executor,
    servers: Arc<Servers>,
    toolset: Toolset,
}

impl McpTools {
    pub fn new(exec: Executor, servers: Arc<Servers>, toolset: Toolset) -> Self {
        Self { exec, servers, toolset }
    }

    /// Those of `built_in` that the toolset allows, and the further tools that the context began with.
    pub fn offered_with(&self, built_in: &[ToolSpec]) -> Vec<ToolSpec> {
        let listed = self.exec.log().state(|state| state.listed_tools.clone());
        let has_servers = !(self.servers.all().is_empty()
            && listed.iter().all(|it| it.name == WEB_SEARCH))
            && self
                .toolset
                .only
                .as_ref()
                .is_none_or(|only| only.iter().any(|it| it.contains("__")));
        let is_offered = |spec: &&ToolSpec| {
            if tools::MCP_GATEWAY_TOOLS.contains(&&*spec.name) {
                has_servers
            } else {
                spec.name != WEB_SEARCH && self.allows(&spec.name)
            }
        };
        built_in.iter().filter(is_offered).cloned().chain(listed).collect()
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.toolset.has(tool)
    }

    /// The MCP tools to list in each request, and what the system prompt says of the others and
    /// of their servers.
    pub async fn first_listing(&self, offered: &[ToolSpec]) -> (Vec<ToolSpec>, String) {
        if offered.iter().all(|tool| tool.name != tools::MCP_GATEWAY_TOOLS[0]) {
            return Default::default();
        }
        self.exec.log().set_waiting("waiting for the MCP servers");
        let tools = self.exec.interrupt().race(self.servers.first_tools()).await;
        self.exec.log().set_activity(Activity::Working);
        let tools = self.allowed(tools.unwrap_or_else(|_| self.servers.tools()));
        let (listed, mut others) = mcp::listing(&tools);
        let late = self.servers.all().iter().filter(|server| server.why_unavailable().is_some());
        others.extend(late.map(|server| format!("those of {}", server.name)));
        let line = (!others.is_empty())
            .then(|| format!("\nfind_tools has more tools: {}.", text::some_of(&others, 40)));
        let mut about = line.unwrap_or_default();
        if self.servers.all().iter().any(|server| self.bypasses_worktree(server)) {
            about += IN_WORKTREE;
        }
        let usable = |server: &&Arc<McpServer>| tools.iter().any(|it| it.server == server.name);
        for words in self.servers.all().iter().filter(usable).filter_map(|it| it.instructions()) {
            if about.len() + words.len() <= MAX_FIRST_INSTRUCTIONS_BYTES {
                about += &words;
            }
        }
        (listed, about)
    }

    /// The server's instructions, unless the context has them. The system prompt never changes, so
    /// those of a late server come with a result.
    fn untold_instructions(&self, server: &McpServer) -> String {
        let (log, Some(words)) = (self.exec.log(), server.instructions()) else {
            return String::new();
        };
        let masked = log.session().masks().current().text(&words);
        let has_them = |message: &Message| match message {
            Message::System(text) | Message::Tool { output: text, .. } => text.contains(&masked),
            Message::User(_) | Message::Assistant(_) | Message::Image(_) => false,
        };
        if log.state(|state| state.messages.iter().any(has_them)) { String::new() } else { words }
    }

    fn bypasses_worktree(&self, server: &McpServer) -> bool {
        !self.exec.dir().is_users() && server.is_local()
    }

    fn allowed(&self, mut tools: Vec<Arc<McpTool>>) -> Vec<Arc<McpTool>> {
        let may_write = !self.exec.approver().is_read_only();
        tools.retain(|tool| self.toolset.has(&tool.spec.name) && (tool.only_reads || may_write));
        tools
    }

    pub async fn find(&self, query: &str) -> Result<CallResult, Halt> {
        let servers = &self.servers;
        servers.all().iter().for_each(|server| server.restart());
        // A slow server is waited for only if the query names it, or no other has a tool.
        for server in servers.all() {
            if query.contains(&server.name) || servers.tools().is_empty() {
                self.wait_for(server).await?;
            }
        }
        let absent = servers
            .all()
            .iter()
            .filter_map(|it| Some(format!("\n[The server {} {}]", it.name, it.why_unavailable()?)));
        let (found, owners) = mcp::search(&self.allowed(servers.tools()), query);
        let mut output = self.truncate(&(found + &absent.collect::<String>()));
        let owners = servers.all().iter().filter(|server| owners.contains(&server.name));
        output.extend(owners.map(|server| self.untold_instructions(server)));
        Ok(CallResult::done("searched", output))
    }

    async fn wait_for(&self, server: &McpServer) -> Result<(), Halt> {
        if server.why_unavailable().is_some() {
            self.exec.log().set_waiting(format!("waiting for {}", server.name));
            let _ = self
                .exec
                .interrupt()
                .race(tokio::time::timeout(START_TIMEOUT, server.settled()))
                .await?;
            self.exec.log().set_activity(Activity::Working);
        }
        Ok(())
    }

    pub async fn call(
        &self,
        call: &ToolCall,
        ServerCall { name, arguments }: ServerCall,
        effects: &mut SideEffects,
    ) -> Result<CallResult, Halt> {
        let unknown = || {
            CallResult::failed(format!(
                "There is no tool {:?}. find_tools searches them.",
                text::clip(&name, 80)
            ))
        };
        let Some(server) = self.servers.owner(&name).cloned() else { return Ok(unknown()) };
        server.restart();
        self.wait_for(&server).await?;
        if let Some(why) = server.why_unavailable() {
            return Ok(CallResult::failed(format!(
                "Nothing ran. The server {} {why}",
                server.name
            )));
        }
        let Some(tool) = self.allowed(server.tools()).into_iter().find(|it| it.spec.name == name)
        else {
            return Ok(unknown());
        };
        let shown = format!("{:#}", serde_json::json!(arguments));
        if let Some(mask) = self.exec.log().session().masks().added("", &shown) {
            return Ok(CallResult::refused(tools::masked(&mask)));
        } else if let Consent::Withheld(result) = self.consent(&server, &tool, shown).await? {
            return Ok(result);
        }
        let unreported = self.exec.unreported();
        let baseline =
            if tool.only_reads { None } else { unreported.before_command(server.place).await? };
        // Even a tool that claims only to read must not run twice.
        effects.begin(call).await?;
        let began = Instant::now();
        let requests = Requests { server: &server, agent: self.exec.log().id() };
        let outcome = self.exec.interrupt().race(requests.call(&tool, arguments)).await;
        unreported.after_command(baseline, "", Vec::new()).await?;
        let output = match outcome {
            Ok(Ok(output)) => output,
            Ok(Err(text)) => ServerOutput { text, has_failed: true, ..ServerOutput::default() },
            Err(_) => {
                let output = "The user interrupted it. It may or may not have taken effect.";
                return Ok(CallResult::new(CallOutcome::Cancelled, "interrupted", output));
            }
        };
        let summary = text::duration(began.elapsed());
        let mut result = CallResult { summary, ..self.result_of(&name, output).await };
        result.output += &self.untold_instructions(&server);
        Ok(result)
    }

    async fn consent(
        &self,
        server: &McpServer,
        tool: &McpTool,
        arguments: String,
    ) -> Result<Consent, Halt> {
        let (approver, name) = (self.exec.approver(), &tool.spec.name);
        let wanted = ToolUse {
            name,
            only_reads: tool.only_reads,
            is_sandboxed: server.place == Location::Sandbox,
            is_users: !server.config.is_from_project,
            bypasses_worktree: self.bypasses_worktree(server),
        };
        let judge = || approver.permissions().policy(|policy| policy.judge_tool(wanted));
        let question = |concern| Question::Tool { name: name.clone(), arguments, concern };
        let consent = approver.consent(judge(), question, async { judge() }).await?;
        if matches!(consent, Consent::Always) && approver.mode() != Mode::Plan {
            approver.permissions().policy(|policy| policy.allow_tool(name));
        }
        Ok(consent)
    }

    async fn result_of(
        &self,
        tool: &str,
        ServerOutput { text, images, has_failed }: ServerOutput,
    ) -> CallResult {
        let outcome = if has_failed { CallOutcome::Failed } else { CallOutcome::Done };
        let mut result = CallResult::new(outcome, "", self.truncate(&text));
        let (files, name, count) =
            (self.exec.tracker().user_dir().files(), format!("from {tool}"), images.len());
        let read = move || {
            Vec::from_iter(
                images.iter().take(MAX_IMAGES).map(|bytes| files.show_image(&name, bytes)),
            )
        };
        for image in blocking(read).await {
            let image = image.unwrap_or_else(|why| {
                CallResult::failed(format!("[An image that cannot be shown: {why}.]"))
            });
            result.output.extend(["\n", &image.output]);
            result.images.extend(image.images);
        }
        if count > MAX_IMAGES {
            result.output += &format!("\n[Only {MAX_IMAGES} of its {count} images are shown.]");
        }
        if result.output.is_empty() {
            result.output = "[no output]".into();
        }
        result
    }

    /// Cuts `text` as a command's output is cut, and keeps the whole in a file.
    fn truncate(&self, text: &str) -> String {
        let mut capture = self
            .exec
            .users_folder()
            .shell(Isolation::Unconfined { withheld: Vec::new(), path: None })
            .capture();
        capture.push(text.as_bytes());
        capture.settle();
        capture.take()
    }
}
