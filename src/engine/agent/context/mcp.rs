//! What a message of the user's takes from MCP servers: the prompt that it names as
//! `/SERVER:PROMPT`, and the resources that it mentions as `@SERVER:URI`.

use std::sync::Arc;

use super::mentions::{Delivery, mentions, without_punctuation};
use crate::engine::services::Approver;
use crate::extensions::mcp::{McpServer, Requests, ServerOutput, Servers, quote};
use crate::policy::Masks;
use crate::protocol::{Activity, Layer, Problem, Record};
use crate::text;
use crate::tools::FileContext;

const MAX_RESOURCES: usize = 20;
const MAX_RESOURCE_BYTES: usize = 50_000;
const MAX_PROMPT_BYTES: usize = 200_000;
const MAX_IMAGES: usize = 8;

#[derive(Default)]
pub struct McpAttachments {
    masks: Masks,
    text: String,
    images: Vec<(String, Vec<u8>)>,
    warnings: Vec<String>,
    /// The mentions that name a resource, and so no file.
    pub mentions: Vec<String>,
    /// Why the message's command gave no prompt.
    pub failure: Option<Problem>,
}

impl McpAttachments {
    /// `expansion` is the text of the user's own command that `message` names, which wins over a
    /// server's. An interrupt leaves out what has not come yet.
    pub async fn fetch(
        servers: &Servers,
        approver: &Approver,
        message: &str,
        expansion: &str,
    ) -> Self {
        let mut found = Self { masks: approver.log().session().masks().clone(), ..Self::default() };
        let fetch = async {
            let command = message.strip_prefix('/').filter(|_| expansion.is_empty());
            let (name, typed) = command
                .map_or(("", ""), |it| it.split_once(char::is_whitespace).unwrap_or((it, "")));
            if let Some((server, _)) = servers.named_in(name) {
                found.add_prompt(&ready(server, approver).await, name, typed).await;
            }
            for mention in mentions(message).chain(mentions(expansion)) {
                if let Some((server, uri)) = servers.named_in(mention)
                    && found.mentions.iter().all(|known| known != mention)
                    && found.mentions.len() <= MAX_RESOURCES
                {
                    found.mentions.push(mention.to_owned());
                    found.add_resource(&ready(server, approver).await, uri).await;
                }
            }
        };
        let _ = approver.interrupt().race(fetch).await;
        if !found.mentions.is_empty() || message.starts_with('/') {
            approver.log().set_activity(Activity::Working);
        }
        found
    }

    async fn add_prompt(&mut self, requests: &Requests<'_>, name: &str, typed: &str) {
        let attributes = format!("name={name:?} server={:?}", requests.server.name);
        match prompt(requests, name, typed).await {
            Ok(output) => self.add("mcp_prompt", &attributes, name, output, MAX_PROMPT_BYTES),
            Err(problem) => {
                self.text += &format!("\n\n[This command failed: {}.]", problem.message);
                self.failure = Some(problem);
            }
        }
    }

    async fn add_resource(&mut self, requests: &Requests<'_>, uri: &str) {
        let server = requests.server;
        if self.mentions.len() > MAX_RESOURCES {
            let warning =
                format!("A message takes {MAX_RESOURCES} resources. The rest are not attached.");
            return self.warnings.push(warning);
        }
        let is_listed = server.resources().iter().any(|listed| listed == uri);
        let uri = if is_listed { uri } else { without_punctuation(uri) };
        let output = requests.read(uri).await.unwrap_or_else(|why| {
            let why = text::fit_whole(&why, 400);
            self.warnings.push(format!("{uri} of {} is not attached. {why}", server.name));
            ServerOutput { text: format!("[It cannot be read. {why}]"), ..ServerOutput::default() }
        });
        let attributes = format!("uri={uri:?} server={:?}", server.name);
        self.add("mcp_resource", &attributes, uri, output, MAX_RESOURCE_BYTES);
    }

    fn add(
        &mut self,
        element: &str,
        attributes: &str,
        name: &str,
        mut output: ServerOutput,
        limit: usize,
    ) {
        // Half a secret would not be recognised.
        output.text = self.masks.current().text(&output.text);
        if output.text.len() > limit {
            let [shown, whole] = [limit, output.text.len()].map(|it| text::size(it as u64));
            let note = format!("Only the first {shown} of the {whole} of {name} are attached.");
            output.text = format!("{}\n[{note}]", text::head(&output.text, limit));
            self.warnings.push(note);
        }
        self.text += &quote(element, attributes, &output.text);
        self.images.extend(output.images.into_iter().map(|bytes| (name.to_owned(), bytes)));
    }

    /// Adds all this to the user's message. Blocks.
    pub fn add_to(mut self, delivery: &mut Delivery, files: &FileContext) {
        let Record::Prompt { attached, images, .. } = &mut delivery.prompt else { return };
        *attached += &self.text;
        for (name, bytes) in self.images.iter().take(MAX_IMAGES) {
            match files.show_image(name, bytes) {
                Ok(shown) => images.extend(shown.images),
                Err(why) => self.warnings.push(format!("An image of {name} is left out: {why}.")),
            }
        }
        if self.images.len() > MAX_IMAGES {
            self.warnings.push(format!("Only {MAX_IMAGES} images from servers are attached."));
        }
        delivery
            .warnings
            .extend(self.warnings.into_iter().chain(self.failure.map(|it| it.to_string())));
    }
}

async fn ready<'a>(server: &'a Arc<McpServer>, approver: &'a Approver) -> Requests<'a> {
    approver.log().set_waiting(format!("waiting for {}", server.name));
    server.restart();
    server.settled().await;
    Requests { server, agent: approver.log().id() }
}

async fn prompt(requests: &Requests<'_>, name: &str, typed: &str) -> Result<ServerOutput, Problem> {
    let failed = |why: String, hint: &str| {
        let why = text::fit_whole(why.trim_end_matches('.'), 400);
        Problem::new(Layer::Command, format!("/{name} gave no prompt. {why}"), hint)
    };
    let all = requests
        .prompts()
        .await
        .map_err(|why| failed(why, "`reins mcp` shows the server's state."))?;
    let prompt = all.iter().find(|it| it.command.name == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|it| format!("/{}", it.command.name)).collect();
        let hint = match &names[..] {
            [] => "That server has no prompts.".to_owned(),
            names => format!("That server has {}.", text::some_of(names, 20)),
        };
        Problem::config(format!("there is no command /{name}"), hint)
    })?;
    let arguments = prompt
        .arguments(typed)
        .map_err(|why| Problem::config(format!("/{name} {why}"), prompt.usage()))?;
    requests.prompt(prompt, arguments).await.map_err(|why| failed(why, &prompt.usage()))
}
