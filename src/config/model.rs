//! Resolves a model's name to a server, a key and limits.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::{
    Config, Environment, Home, ModelConfig, PRESETS, Preset, Prices, Quota, WindowProbe, Wire,
    file, known_models,
};
use crate::protocol::{Layer, Problem, ProblemKind};
use crate::text;

pub const NO_SUBSCRIPTIONS: &str =
    "A chat subscription (ChatGPT Plus, Claude Pro and the like) is not an API key.";

/// Presets whose keys commands never get. Other presets' keys are withheld only while in use.
const ALWAYS_WITHHELD: [&str; 5] = ["openai", "anthropic", "openrouter", "deepseek", "google"];

/// The variable that an Anthropic gateway uses in place of the vendor's key.
const GATEWAY_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

#[derive(Clone)]
pub struct Model {
    /// `provider/model`.
    pub name: String,
    /// The server's name for the model.
    pub id: String,
    pub endpoint: Endpoint,
    pub settings: ModelConfig,
    /// The configured window and prices, which the server's own figures do not replace.
    pub overrides: ModelMetadata,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ModelMetadata {
    pub context: Option<u64>,
    pub prices: Option<Prices>,
}

impl ModelMetadata {
    pub fn or(self, other: Self) -> Self {
        Self { context: self.context.or(other.context), prices: self.prices.or(other.prices) }
    }
}

impl Model {
    pub fn metadata(&self) -> ModelMetadata {
        ModelMetadata { context: self.settings.context, prices: self.settings.prices }
    }

    pub fn learn(&mut self, reported: ModelMetadata) {
        let ModelMetadata { context, prices } = self.overrides.or(reported).or(self.metadata());
        (self.settings.context, self.settings.prices) = (context, prices);
    }
}

/// Not `Debug`, so that the key cannot reach a log by accident.
#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    pub wire: Wire,
    pub key: Option<String>,
    /// A command that prints the key. `key` is `None` until it has run.
    pub key_command: Option<String>,
    /// Where the key came from: a variable's name or a file's.
    pub key_source: String,
    pub headers: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
    pub reasoning_filler: Option<&'static str>,
    pub window_probe: Option<WindowProbe>,
    pub request_retries: u32,
    pub stream_retries: u32,
    pub idle_timeout: Duration,
    pub quota: Option<Quota>,
}

impl Endpoint {
    pub fn new(base_url: Url) -> Self {
        Self {
            window_probe: Preset::window_probe_at(&base_url),
            base_url,
            wire: Wire::default(),
            key: None,
            key_command: None,
            key_source: String::new(),
            headers: BTreeMap::new(),
            query: BTreeMap::new(),
            reasoning_filler: None,
            request_retries: 4,
            stream_retries: 5,
            idle_timeout: Duration::from_secs(300),
            quota: None,
        }
    }

    /// The URL of a route below the base URL, with the configured query.
    pub fn url(&self, route: &str) -> Url {
        let mut url = self.base_url.clone();
        let base = self.base_url.path().trim_end_matches('/');
        // Google's keys are stored under its Chat Completions URL, which is below the Gemini one.
        let base = if self.wire == Wire::Gemini { base.trim_end_matches("/openai") } else { base };
        url.set_path(&format!("{base}/{route}"));
        for (name, value) in &self.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }
}

/// Accepts a base URL as people write it: with no scheme, no version, or the route attached.
pub fn normalize_base_url(typed: &str) -> Result<Url, Problem> {
    let invalid = || {
        let hint = "Write it as https://host/v1 or http://127.0.0.1:8080/v1.";
        Problem::config(format!("{typed:?} is not a base URL"), hint)
    };
    let typed = typed.trim();
    let bare = !typed.contains("://");
    let parsed = Url::parse(&format!("{}{typed}", if bare { "http://" } else { "" }));
    let mut url = parsed.map_err(|_| invalid())?;
    // A key must not travel in the clear because somebody left out the scheme.
    if bare && url.domain().is_some_and(|domain| domain.contains('.')) {
        url.set_scheme("https").map_err(|()| invalid())?;
    }
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid());
    }
    let routes = ["/chat/completions", "/responses", "/messages"];
    let path = routes
        .iter()
        .fold(url.path().trim_end_matches('/'), |path, route| path.trim_end_matches(route))
        .to_owned();
    let is_azure = url.domain().is_some_and(|host| host.ends_with(".azure.com"));
    let default_path = if is_azure { "/openai/v1" } else { "/v1" };
    url.set_path(if path.is_empty() { default_path } else { &path });
    Ok(url)
}

impl Config {
    /// The first of: `flag`, the routing list, the configured model, a preset whose key is set.
    pub fn model_name(&self, flag: Option<&str>, environment: &Environment) -> Option<String> {
        let by_key = |preset: &Preset| {
            environment.get(preset.env_key?).or(gateway_token(preset, environment))?;
            Some(format!("{}/{}", preset.name, preset.default_model?))
        };
        let listed = self.routing.models().first().or(self.model.as_ref());
        let chosen = flag.map(str::to_owned).or_else(|| listed.cloned());
        chosen.or_else(|| PRESETS.iter().find_map(by_key))
    }

    pub fn resolve_model(
        &self,
        flag: Option<&str>,
        home: &Home,
        environment: &Environment,
    ) -> Result<Model, Problem> {
        let name = self.model_name(flag, environment).ok_or_else(no_model)?;
        let Some((provider, id)) = name.split_once('/').filter(|(_, id)| !id.is_empty()) else {
            let message = format!("the model {name:?} is not of the form PROVIDER/MODEL");
            return Err(Problem::config(message, "Write it like openai/gpt-5.5 or ollama/qwen3."));
        };
        Ok(self.model_at(provider, id, self.endpoint(provider, home, environment)?))
    }

    pub fn model_at(&self, provider: &str, id: &str, endpoint: Endpoint) -> Model {
        let name = format!("{provider}/{id}");
        let mut settings = self.models.get(&name).cloned().unwrap_or_default();
        let known =
            known_models::known_models_at(provider, &endpoint.base_url).find(|row| row.0 == id);
        if known.is_some() && settings.efforts.is_none() {
            settings.efforts = Some(known_models::efforts(endpoint.wire));
        }
        let known = known.map(|(_, metadata)| metadata).unwrap_or_default();
        // Cap a tiered model's window, since the known prices are too low beyond it.
        let cap = known.context.filter(|_| known_models::is_tiered(&name));
        let overrides =
            ModelMetadata { context: settings.context.or(cap), prices: settings.prices };
        let mut model = Model { id: id.to_owned(), endpoint, settings, name, overrides };
        model.learn(known);
        model
    }

    /// The configured providers, and the presets that need only a key.
    pub fn provider_names(&self) -> Vec<&str> {
        let hosted = PRESETS.iter().filter(|preset| preset.env_key.is_some());
        let hosted =
            hosted.map(|preset| preset.name).filter(|name| !self.providers.contains_key(*name));
        self.providers.keys().map(String::as_str).chain(hosted).collect()
    }

    /// The provider's configured address, else its gateway, else its preset's address.
    pub fn base_url(&self, provider: &str, environment: &Environment) -> Option<String> {
        let configured = self.providers.get(provider).and_then(|entry| entry.base_url.clone());
        configured.or_else(|| {
            let preset = Preset::named(provider)?;
            let default_path = Some(preset.base_url.to_owned()).filter(|url| !url.is_empty());
            preset.gateway(environment).or(default_path)
        })
    }

    pub fn endpoint(
        &self,
        provider: &str,
        home: &Home,
        environment: &Environment,
    ) -> Result<Endpoint, Problem> {
        let base_url =
            self.base_url(provider, environment).ok_or_else(|| self.unknown_provider(provider))?;
        let mut defaults = Endpoint::new(normalize_base_url(&base_url)?);
        let preset = Preset::named(provider);
        let mut entry = self.providers.get(provider).cloned().unwrap_or_default();
        let wire = entry
            .wire_api
            .or(preset.map(|preset| preset.wire_at(&defaults.base_url, environment)))
            .unwrap_or_default();
        if wire == Wire::Gemini && defaults.base_url.path() == "/v1" && !base_url.contains("/v1") {
            defaults.base_url.set_path("/v1beta");
        }
        let token = preset.and_then(|preset| gateway_token(preset, environment));
        if let Some(token) = token.filter(|_| entry.uses_preset_access()) {
            entry.env_key = Some(GATEWAY_TOKEN.to_owned());
            entry.http_headers.insert("authorization".to_owned(), format!("Bearer {token}"));
        }
        let variable = entry.env_key.as_deref().or(preset.and_then(|preset| preset.env_key));

        let (key, key_source) = match variable.and_then(|name| Some((environment.get(name)?, name)))
        {
            _ if entry.key_command.is_some() => (None, "key_command".to_owned()),
            Some((key, name)) => (Some(key.to_owned()), name.to_owned()),
            None => {
                let saved = file::saved_keys(home)?.remove(defaults.base_url.as_str());
                (saved, home.keys_file().display().to_string())
            }
        };
        // A server of the user's own may share a preset's name, and need no key.
        let needs_key = entry.env_key.is_some()
            || preset.is_some_and(|preset| {
                preset.is_at(&defaults.base_url) || ALWAYS_WITHHELD.contains(&preset.name)
            });
        if needs_key
            && key.is_none()
            && entry.key_command.is_none()
            && let Some(variable) = variable
        {
            let message = format!("there is no key for {provider}: {variable} is not set");
            let hint =
                format!("Set {variable}, or paste a key into `reins setup`. {NO_SUBSCRIPTIONS}");
            return Err(Problem::new(Layer::Config, message, hint).of_kind(ProblemKind::NoLogin));
        }
        Ok(Endpoint {
            key,
            key_command: entry.key_command,
            key_source,
            wire,
            quota: entry.quota,
            headers: entry.http_headers,
            query: entry.query_params,
            reasoning_filler: preset.and_then(|preset| preset.reasoning_filler),
            window_probe: preset.and_then(|preset| preset.window_probe).or(defaults.window_probe),
            request_retries: entry.request_max_retries.unwrap_or(defaults.request_retries),
            stream_retries: entry.stream_max_retries.unwrap_or(defaults.stream_retries),
            idle_timeout: (entry.stream_idle_timeout_ms)
                .map_or(defaults.idle_timeout, Duration::from_millis),
            ..defaults
        })
    }

    /// The key variables that even a command outside the sandbox does not get.
    pub fn withheld_variables(&self, flag: Option<&str>, environment: &Environment) -> Vec<String> {
        let model = self.model_name(flag, environment).unwrap_or_default();
        let in_use =
            || self.routing.models().iter().chain([&model]).map(|name| name.split('/').next());
        let is_unused = |preset: &&Preset| {
            !ALWAYS_WITHHELD.contains(&preset.name)
                && in_use().all(|name| name != Some(preset.name))
        };
        let unused: Vec<_> =
            PRESETS.iter().filter(is_unused).filter_map(|preset| preset.env_key).collect();
        let is_named = |name: &str| {
            self.providers.values().any(|entry| entry.env_key.as_deref() == Some(name))
        };
        self.key_variables()
            .into_iter()
            .filter(|name| is_named(name) || !unused.contains(&name.as_str()))
            .collect()
    }

    /// Every variable that may hold a model's key.
    pub fn key_variables(&self) -> Vec<String> {
        let presets = PRESETS.iter().filter_map(|preset| preset.env_key);
        presets
            .chain([GATEWAY_TOKEN])
            .map(str::to_owned)
            .chain(self.providers.values().filter_map(|entry| entry.env_key.clone()))
            .collect()
    }

    fn unknown_provider(&self, provider: &str) -> Problem {
        let configured = self.providers.keys().map(String::as_str).filter(|name| *name != provider);
        let known = PRESETS
            .iter()
            .map(|preset| preset.name)
            .chain(configured)
            .filter(|name| *name != provider);
        let guess = text::nearest(provider, known).map(|name| format!("Did you mean {name}? "));
        let guess = guess.unwrap_or_default();
        let hint =
            format!("{guess}Set base_url under [providers.{provider}], or run `reins setup`.");
        Problem::config(format!("no base URL is known for the provider {provider:?}"), hint)
    }
}

fn gateway_token<'a>(preset: &Preset, environment: &'a Environment) -> Option<&'a str> {
    let has_gateway = preset.name == "anthropic" && preset.gateway(environment).is_some();
    environment.get(GATEWAY_TOKEN).filter(|_| has_gateway)
}

fn no_model() -> Problem {
    let variables: Vec<_> =
        PRESETS.iter().filter_map(|preset| preset.env_key).map(str::to_owned).collect();
    let some = text::some_of(&variables, 5);
    let hint = format!("Run `reins setup`, or set one of {some}. {NO_SUBSCRIPTIONS}");
    Problem::config("no model is set up", hint).of_kind(ProblemKind::NoLogin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_are_accepted_as_people_write_them() {
        for (typed, meant) in [
            ("http://127.0.0.1:8080", "http://127.0.0.1:8080/v1"),
            (" localhost:11434/v1/ ", "http://localhost:11434/v1"),
            ("shop.openai.azure.com", "https://shop.openai.azure.com/openai/v1"),
            ("api.example.com", "https://api.example.com/v1"),
            ("https://example.com/api/v4/chat/completions", "https://example.com/api/v4"),
        ] {
            assert_eq!(normalize_base_url(typed).unwrap().as_str(), meant);
        }
        assert!(normalize_base_url("ftp://example.com").is_err());
    }

    #[test]
    fn a_preset_has_its_wire_and_prices_only_at_its_own_address() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        for url in [Preset::named("anthropic").unwrap().base_url, "http://127.0.0.1:1/v1"] {
            file::save_key(&home, url, "key").unwrap();
        }
        let resolve = |settings: &str| {
            let config: Config = toml::from_str(settings).unwrap();
            let Model { endpoint, settings, .. } = config
                .resolve_model(Some("anthropic/claude-sonnet-4-6"), &home, &Environment::default())
                .ok()
                .unwrap();
            (endpoint.wire, settings.context, settings.prices.is_some())
        };
        assert_eq!(
            resolve("models.'anthropic/claude-sonnet-4-6'.context = 9"),
            (Wire::Anthropic, Some(9), true)
        );
        assert_eq!(
            resolve("providers.anthropic.base_url = 'http://127.0.0.1:1/v1'"),
            (Wire::Chat, None, false)
        );
    }
}
