//! The first run: choose a subscription, or a server with its key and one of its models.

mod agents;
pub mod page;
mod screen;

use self::agents::InstalledAgents;
use self::screen::{Exit, Screen};
use super::theme::Themes;
use super::views::menu::Choice;
use super::views::picker::Picker;
use crate::config::{
    self, Config, Endpoint, Environment, Home, NO_SUBSCRIPTIONS, PRESETS, Preset, Wire,
};
use crate::protocol::{Layer, Problem};
use crate::provider::{DEFAULT_MODEL, ModelServer, ProviderContext, ProviderRegistry};

const OTHER_SERVERS: [(&str, &str, Wire); 4] = [
    ("Another server", "OpenAI-compatible, at a custom URL", Wire::Chat),
    ("Responses gateway", "the Responses wire, at your own URL", Wire::Responses),
    ("Messages gateway", "Anthropic's wire, at your own URL", Wire::Anthropic),
    ("Gemini gateway", "Google's wire, at your own URL", Wire::Gemini),
];

#[derive(Clone, Copy)]
enum Offer {
    /// The index of an installed agent.
    Agent(usize),
    ChatGpt,
    Server(Source),
}

#[derive(Clone, Copy)]
enum Source {
    Preset(&'static Preset),
    Other(Wire),
}

pub enum SetUp {
    /// This model is now the user's.
    Saved(String),
    /// The user wants to sign in with ChatGPT, which is the caller's to do.
    ChatGpt,
}

struct Wizard<'a> {
    screen: Screen,
    agents: InstalledAgents,
    home: &'a Home,
    config: &'a Config,
    environment: &'a Environment,
}

/// Returns `None` if the user left.
pub async fn set_up(registry: &ProviderRegistry) -> Result<Option<SetUp>, Problem> {
    let ProviderRegistry { home, config, environment, .. } = registry;
    let screen = Screen::open(
        Themes::new(config.theme.as_deref(), Some(home), environment).load_or_default().0,
    )?;
    let agents = InstalledAgents::find(registry);
    let mut wizard = Wizard { screen, agents, home, config, environment };
    loop {
        let result = match wizard.choose_provider().await {
            Ok(Offer::Agent(index)) => wizard.use_agent(index).await,
            Ok(Offer::ChatGpt) => return Ok(Some(SetUp::ChatGpt)),
            Ok(Offer::Server(source)) => wizard.connect(source).await,
            Err(Exit::Back) => Err(Exit::Quit),
            Err(exit) => Err(exit),
        };
        match result {
            Ok(model) => return Ok(Some(SetUp::Saved(model))),
            Err(Exit::Back) => {}
            Err(Exit::Quit) => return Ok(None),
            Err(Exit::Failed(problem)) => return Err(problem),
        }
    }
}

impl Wizard<'_> {
    async fn choose_provider(&mut self) -> Result<Offer, Exit> {
        let presets = PRESETS.iter().map(|preset| {
            let detail = match preset.env_key {
                Some(variable) if self.environment.has(variable) => {
                    format!("{variable} is set")
                }
                Some(_) => "needs an API key".to_owned(),
                None => "a local server".to_owned(),
            };
            Choice::new(preset.title, &detail, Offer::Server(Source::Preset(preset)))
        });
        let others = OTHER_SERVERS.map(|(title, detail, wire)| {
            Choice::new(title, detail, Offer::Server(Source::Other(wire)))
        });
        let chatgpt =
            Choice::new("Continue with ChatGPT", "use your Plus or Pro plan", Offer::ChatGpt);
        let subscriptions = self.agents.choices(Offer::Agent).chain([chatgpt]);
        let mut picker = Picker::new("Provider", subscriptions.chain(presets).chain(others));
        let intro = "Reins needs a model: a subscription, an API key, or a server of your own.";
        loop {
            self.agents.pick(&mut self.screen, intro, &mut picker).await?;
            if let Some(offer) = picker.chosen() {
                return Ok(*offer);
            }
        }
    }

    async fn use_agent(&mut self, index: usize) -> Result<String, Exit> {
        let provider = self.agents.confirm(&mut self.screen, index).await?;
        config::save_model(self.home, &provider, DEFAULT_MODEL, None)?;
        Ok(format!("{provider}/{DEFAULT_MODEL}"))
    }

    /// Nothing is saved until the server has answered and a model is chosen.
    async fn connect(&mut self, source: Source) -> Result<String, Exit> {
        let preset = if let Source::Preset(preset) = source { Some(preset) } else { None };
        let variable = preset.and_then(|preset| preset.env_key);
        let mut typed_url = preset
            .and_then(|preset| self.config.base_url(preset.name, self.environment))
            .unwrap_or_default();
        let mut key_wanted =
            preset.is_none() || variable.is_some_and(|name| !self.environment.has(name));
        let url_wanted = variable.is_none() || typed_url.is_empty();
        let (endpoint, pasted, models) = loop {
            if url_wanted {
                let intro = "The server's base URL, such as http://127.0.0.1:8080/v1";
                typed_url = self.screen.read(intro, typed_url, false).await?;
            }
            let url = config::normalize_base_url(&typed_url);
            let Ok(url) = url.map_err(|problem| self.screen.report(problem)) else {
                if url_wanted { continue } else { return Err(Exit::Back) }
            };
            let pasted = if key_wanted { self.read_key(variable.is_some()).await? } else { None };
            let from_environment =
                variable.and_then(|name| Some((self.environment.get(name)?.to_owned(), name)));
            let (key, key_source) =
                from_environment.or(pasted.clone().map(|key| (key, "what you pasted"))).unzip();
            let endpoint = Endpoint {
                key,
                wire: match source {
                    Source::Preset(preset) => preset.wire_at(&url, self.environment),
                    Source::Other(wire) => wire,
                },
                key_source: key_source.unwrap_or_default().to_owned(),
                ..Endpoint::new(url)
            };
            let server = ModelServer::new(
                self.config.model_at("", "", endpoint.clone()),
                &ProviderContext::default(),
            );
            match self
                .screen
                .wait("Asking the server for its models…", server.list_models())
                .await?
            {
                Ok(offers) => {
                    break (endpoint, pasted, offers.into_iter().map(|(id, _)| id).collect());
                }
                // Some gateways can chat but cannot list.
                Err(problem) if matches!(problem.layer, Layer::Config | Layer::Protocol) => {
                    self.screen.report(problem);
                    break (endpoint, pasted, Vec::new());
                }
                Err(problem) => {
                    key_wanted |= problem.layer == Layer::Auth && variable.is_none();
                    self.screen.report(problem);
                    if !url_wanted && !key_wanted {
                        return Err(Exit::Back);
                    }
                }
            }
        };
        let model =
            self.choose_model(models, preset.and_then(|preset| preset.default_model)).await?;
        let url = endpoint.base_url.as_str();
        let provider = preset.map_or_else(|| name_for(&endpoint), |preset| preset.name.to_owned());
        pasted.map_or(Ok(()), |key| config::save_key(self.home, url, &key))?;
        let known = self.config.base_url(&provider, self.environment);
        let is_new_url = preset.is_none() || known.as_deref() != Some(url);
        // At a preset's other address, the wire is left to follow the model.
        let wire = Some(endpoint.wire).filter(|wire| preset.is_none() || *wire != Wire::Chat);
        config::save_model(self.home, &provider, &model, is_new_url.then_some((url, wire)))?;
        Ok(format!("{provider}/{model}"))
    }

    async fn read_key(&mut self, required: bool) -> Result<Option<String>, Exit> {
        let optional = if required { "" } else { ", or press enter if the server needs none" };
        let intro = format!(
            "Paste the API key{optional}.\n{NO_SUBSCRIPTIONS}\nIt is kept in {}, which only you can read.",
            self.home.keys_file().display()
        );
        loop {
            let key = self.screen.read(&intro, String::new(), true).await?;
            if !key.is_empty() || !required {
                return Ok(Some(key).filter(|key| !key.is_empty()));
            }
        }
    }

    async fn choose_model(
        &mut self,
        models: Vec<String>,
        default: Option<&str>,
    ) -> Result<String, Exit> {
        let mut picker =
            Picker::new("Model", models.iter().map(|name| Choice::new(name, "", name.clone())));
        picker.select(default.unwrap_or_default());
        loop {
            self.screen
                .pick("Choose a model that can call tools, or type a name.", &mut picker)
                .await?;
            let typed = Some(picker.filter().trim().to_owned()).filter(|typed| !typed.is_empty());
            if let Some(model) = picker.chosen().cloned().or(typed) {
                return Ok(model);
            }
        }
    }
}

/// A provider's name for a server without a preset: `local`, or its host as a bare TOML key.
fn name_for(endpoint: &Endpoint) -> String {
    match endpoint.base_url.host_str().unwrap_or_default() {
        "127.0.0.1" | "localhost" | "[::1]" => "local".to_owned(),
        host => host.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
    }
}
