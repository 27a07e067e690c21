//! The two directions of an open connection: what Reins asks of a server, and what the server sends
//! unasked.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ElicitRequestParams,
    ElicitResult, ElicitationAction, ElicitationCapability, ErrorCode, ErrorData,
    FormElicitationCapability, GetPromptRequestParams, Implementation, JsonObject, PromptMessage,
    ReadResourceRequestParams, Resource, ResourceContents, ResourceTemplate, ServerCapabilities,
    UrlElicitationCapability,
};
use rmcp::service::{NotificationContext, RequestContext, RunningService};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, RwLock};
use url::Url;

use super::elicitation::Elicitor;
use super::prompts::McpPrompt;
use super::{McpTool, root_cause};

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 5_000;
const MAX_PROMPTS: usize = 500;
/// The server wants the user to visit some addresses, and the call to be made again.
const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);
const MAX_VISITS: usize = 5;

/// Requests share the service, and closing it takes it from them.
pub type Service = Arc<RwLock<RunningService<RoleClient, Handler>>>;

#[derive(Clone)]
pub struct Handler {
    pub elicitor: Arc<Elicitor>,
    pub changes: Arc<ListChanges>,
    /// The workspace, for a server that cannot tell it from the folder in which it starts.
    pub root: Option<Url>,
}

#[derive(Default)]
pub struct ListChanges {
    pub tools: Notify,
    pub prompts: Notify,
    pub resources: Notify,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        let forms = ElicitationCapability::new().with_form(FormElicitationCapability::new());
        capabilities.elicitation = Some(forms.with_url(UrlElicitationCapability::new()));
        capabilities.roots = self.root.as_ref().map(|_| Default::default());
        ClientConfig::new(capabilities, Implementation::new("reins", env!("CARGO_PKG_VERSION")))
    }

    #[allow(deprecated, reason = "servers still ask for roots, and nothing replaces those")]
    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<rmcp::model::ListRootsResult, ErrorData> {
        let roots = self.root.iter().map(|root| rmcp::model::Root::new(root.as_str()));
        Ok(rmcp::model::ListRootsResult::new(roots.collect()))
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = context.ct.run_until_cancelled(self.elicitor.answer(request)).await;
        Ok(answer.unwrap_or(ElicitResult::new(ElicitationAction::Cancel)))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.tools.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.prompts.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.resources.notify_one();
    }
}

#[derive(Clone)]
pub struct McpClient {
    pub peer: Peer<RoleClient>,
    pub service: Service,
    pub handler: Handler,
}

impl McpClient {
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.service, &other.service)
    }

    fn offers(&self, has: impl FnOnce(&ServerCapabilities) -> bool) -> bool {
        self.peer.peer_info().is_some_and(|info| has(&info.capabilities))
    }

    pub fn instructions(&self) -> String {
        self.peer.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default()
    }

    /// The server's tools, and the one that reads its resources if it has any.
    pub async fn tools(&self, server: &str) -> Result<Vec<Arc<McpTool>>, String> {
        let mut listed = Vec::new();
        if self.offers(|it| it.tools.is_some()) {
            let all = self.peer.list_all_tools_with_max_pages(MAX_PAGES).await;
            listed =
                all.map_err(|it| format!("it gave no list of tools: {}", root_cause(&it)))?.items;
        }
        if listed.len() > MAX_TOOLS {
            return Err(format!("it has over {MAX_TOOLS} tools"));
        }
        Ok(McpTool::all(server, listed, self.offers(|it| it.resources.is_some())))
    }

    pub async fn prompts(&self, server: &str) -> Result<Vec<Arc<McpPrompt>>, ServiceError> {
        if !self.offers(|it| it.prompts.is_some()) {
            return Ok(Vec::new());
        }
        let listed = self.peer.list_all_prompts_with_max_pages(MAX_PAGES).await?.items;
        Ok(listed
            .into_iter()
            .take(MAX_PROMPTS)
            .map(|it| McpPrompt::new(server, it).into())
            .collect())
    }

    pub async fn resources(&self) -> Result<(Vec<Resource>, Vec<ResourceTemplate>), ServiceError> {
        if !self.offers(|it| it.resources.is_some()) {
            return Ok(Default::default());
        }
        let resources = self.peer.list_all_resources_with_max_pages(MAX_PAGES).await;
        let resources = or_none(resources.map(|it| it.items))?;
        let templates = self.peer.list_all_resource_templates_with_max_pages(MAX_PAGES).await;
        Ok((resources, or_none(templates.map(|it| it.items))?))
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, ServiceError> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.after_visits(|| async { self.service.read().await.call_tool(request.clone()).await })
            .await
    }

    pub async fn read(&self, uri: &str) -> Result<Vec<ResourceContents>, ServiceError> {
        let request = ReadResourceRequestParams::new(uri);
        let send = || async { self.service.read().await.read_resource(request.clone()).await };
        Ok(self.after_visits(send).await?.contents)
    }

    pub async fn prompt(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Vec<PromptMessage>, ServiceError> {
        let request = GetPromptRequestParams::new(name).with_arguments(arguments);
        let send = || async { self.service.read().await.get_prompt(request.clone()).await };
        Ok(self.after_visits(send).await?.messages)
    }

    /// Sends a request, and once more if the server first wanted the user to visit its pages.
    async fn after_visits<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        send: impl Fn() -> F,
    ) -> Result<T, ServiceError> {
        let error = match send().await {
            Err(ServiceError::McpError(error)) if error.code == URL_ELICITATION_REQUIRED => error,
            outcome => return outcome,
        };
        let visits = error.data.as_ref().map(|it| it["elicitations"].clone()).unwrap_or_default();
        let visits: Vec<ElicitRequestParams> = serde_json::from_value(visits).unwrap_or_default();
        let mut has_visited = (1..=MAX_VISITS).contains(&visits.len());
        for visit in visits {
            has_visited = has_visited
                && self.handler.elicitor.answer(visit).await.action == ElicitationAction::Accept;
        }
        if has_visited { send().await } else { Err(ServiceError::McpError(error)) }
    }
}

/// Many servers implement only one of the two lists of resources.
fn or_none<T>(listed: Result<Vec<T>, ServiceError>) -> Result<Vec<T>, ServiceError> {
    match listed {
        Err(ServiceError::McpError(it)) if it.code == ErrorCode::METHOD_NOT_FOUND => Ok(Vec::new()),
        other => other,
    }
}
