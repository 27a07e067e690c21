//! Requests to a server that is ready: tools, resources and prompts. Dropping one's future tells the
//! server to stop, and each error is a sentence for the model.

use std::sync::Arc;

use rmcp::ServiceError;
use rmcp::model::JsonObject;
use serde_json::Value;

use super::client::McpClient;
use super::content::Converter;
use super::{McpPrompt, McpServer, McpTool, ServerOutput, root_cause};
use crate::protocol::AgentId;
use crate::text;

const MAX_DESCRIPTION_COLUMNS: usize = 200;
const DOUBT: &str = " It may or may not have taken effect.";

/// One agent's way to a server. The server's questions for the user come in that agent's name.
pub struct Requests<'a> {
    pub server: &'a McpServer,
    pub agent: &'a AgentId,
}

impl Requests<'_> {
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: JsonObject,
    ) -> Result<ServerOutput, String> {
        match (&tool.own_name, arguments.get("uri")) {
            (Some(name), _) => {
                let call = |client: McpClient| async move { client.call(name, arguments).await };
                Ok(self.converter().result(self.send(DOUBT, call).await?))
            }
            (None, Some(Value::String(uri))) if !uri.trim().is_empty() => {
                self.read(uri.trim()).await
            }
            (None, _) if arguments.values().all(|it| it.is_null() || it == "") => self.list().await,
            (None, _) => Err("It takes only a uri, as text. Without one, it lists them.".into()),
        }
    }

    pub async fn read(&self, uri: &str) -> Result<ServerOutput, String> {
        let contents = self.send("", |client| async move { client.read(uri).await }).await?;
        Ok(self.converter().resource(contents))
    }

    async fn list(&self) -> Result<ServerOutput, String> {
        let (resources, templates) =
            self.send("", |client| async move { client.resources().await }).await?;
        let line = |uri: String, name: String, about: Option<String>| {
            let about = about.map(|it| format!(": {it}")).unwrap_or_default();
            format!("\n{uri} · {}", text::fit_whole(&(name + &about), MAX_DESCRIPTION_COLUMNS))
        };
        // Templates come first, since a long list is cut.
        let mut text = String::new();
        if !templates.is_empty() {
            text += "Templates. Fill in the braces to get a uri:";
            text.extend(
                templates.into_iter().map(|it| line(it.uri_template, it.name, it.description)),
            );
            text += "\n\n";
        }
        text += &format!("The server lists {}.", text::count(resources.len(), "resource"));
        text.extend(resources.into_iter().map(|it| line(it.uri, it.name, it.description)));
        Ok(ServerOutput { text, ..ServerOutput::default() })
    }

    /// The prompts as they are now, which `McpServer::prompts` may not know yet.
    pub async fn prompts(&self) -> Result<Vec<Arc<McpPrompt>>, String> {
        self.send("", |client| async move { client.prompts(&self.server.name).await }).await
    }

    pub async fn prompt(
        &self,
        prompt: &McpPrompt,
        arguments: JsonObject,
    ) -> Result<ServerOutput, String> {
        let get =
            |client: McpClient| async move { client.prompt(&prompt.own_name, arguments).await };
        Ok(self.converter().prompt(self.send("", get).await?))
    }

    fn converter(&self) -> Converter {
        let reader = self.server.tools().into_iter().find(|tool| tool.own_name.is_none());
        Converter::new(reader.map(|tool| tool.spec.name.clone()))
    }

    /// `doubt` follows an error that leaves the request's effect unknown.
    async fn send<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        doubt: &str,
        request: impl FnOnce(McpClient) -> F,
    ) -> Result<T, String> {
        let (client, limit) = (self.server.client()?, self.server.config.call_timeout());
        match client.handler.elicitor.timed(self.agent, limit, request(client.clone())).await {
            Some(Ok(result)) => Ok(result),
            Some(Err(ServiceError::McpError(error))) => {
                Err(format!("The server refused: {}", error.message))
            }
            Some(Err(ServiceError::ResponseTooLarge { max_line_length })) => Err(format!(
                "Its answer was over {}. Ask for less.",
                text::size(max_line_length as u64)
            )),
            Some(Err(error)) => {
                if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
                    self.server.drop_connection(&client).await;
                }
                Err(format!("The call failed: {}.{doubt}", root_cause(&error)))
            }
            None => Err(format!(
                "It was cancelled after {}, the server's `timeout`.{doubt}",
                text::duration(limit)
            )),
        }
    }
}
