//! Resolves a model's name to a server, a key and limits.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::chatgpt::AccountFile;
use super::routing::SUBSCRIPTIONS;
use super::{
    Config, Dialect, Environment, Facts, Home, ModelConfig, PRESETS, Preset, Prices, Program,
    Quota, Thinking, VENDORS, WindowProbe, Wire, WireApi, file, presets, vendors,
};
use crate::protocol::{CHATGPT, Layer, Problem, ProblemKind, vendor_of};
use crate::text;

pub const NO_SUBSCRIPTIONS: &str =
    "A subscription is not an API key: to use one, see `reins manual subscriptions`.";

/// Presets whose keys commands never get. Other presets' keys are withheld only while in use.
const ALWAYS_WITHHELD: [&str; 5] = ["openai", "anthropic", "openrouter", "deepseek", "google"];

/// The variable that an Anthropic gateway uses in place of the vendor's key.
const GATEWAY_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// Lets a Claude that takes a thinking budget think between its calls, as later ones do unasked.
const INTERLEAVED_THINKING: (&str, &str) = ("anthropic-beta", "interleaved-thinking-2025-05-14");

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
    pub facts: Facts,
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
    /// False while the wire is a guess: no setting or preset gives it, and no reply has come on it.
    pub is_wire_settled: bool,
    pub dialect: Dialect,
    pub key: Option<String>,
    /// A command that prints the key. `key` is `None` until it has run.
    pub key_command: Option<String>,
    /// Where the key came from: a variable's name or a file's.
    pub key_source: String,
    /// The ChatGPT account whose access token is the key. `key` is `None` until that is read.
    pub account: Option<AccountFile>,
    pub headers: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
    pub window_probe: Option<WindowProbe>,
    pub request_retries: u32,
    pub stream_retries: u32,
    pub idle_timeout: Duration,
    pub quota: Option<Quota>,
    /// True if a subscription pays for the requests.
    pub is_flat_rate: bool,
    /// The vendor's agent that answers in place of a server.
    pub program: Option<Program>,
}

impl Endpoint {
    pub fn new(base_url: Url) -> Self {
        Self {
            window_probe: Preset::window_probe_at(&base_url),
            base_url,
            wire: Wire::default(),
            is_wire_settled: true,
            dialect: Dialect::default(),
            key: None,
            key_command: None,
            key_source: String::new(),
            account: None,
            headers: BTreeMap::new(),
            query: BTreeMap::new(),
            request_retries: 4,
            stream_retries: 5,
            idle_timeout: Duration::from_secs(300),
            quota: None,
            is_flat_rate: false,
            program: None,
        }
    }

    pub fn settle_wire(&mut self, wire: Wire) {
        (self.wire, self.is_wire_settled) = (wire, true);
    }

    /// The URL of a route below the base URL, with the configured query.
    pub fn url(&self, route: &str) -> Url {
        let mut url = self.base_url.clone();
        let base = self.base_url.path().trim_end_matches('/');
        // Google's keys are stored under its Chat Completions URL, which is below the Gemini one.
        let base = if self.wire == Wire::Gemini { base.trim_end_matches("/openai") } else { base };
        // Azure serves Claude beside its OpenAI routes.
        let is_azure_claude = (self.dialect, self.wire) == (Dialect::Azure, Wire::Anthropic);
        let base =
            if is_azure_claude { &base.replace("/openai/v1", "/anthropic/v1") } else { base };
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
    let default_path = if presets::is_azure(&url) { "/openai/v1" } else { "/v1" };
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
            return Err(Problem::config(
                message,
                "Write it like openai/gpt-6.2-sol or ollama/qwen3.",
            ));
        };
        Ok(self.model_at(provider, id, self.endpoint(provider, home, environment)?))
    }

    pub fn model_at(&self, provider: &str, id: &str, mut endpoint: Endpoint) -> Model {
        let name = format!("{provider}/{id}");
        let settings = self.models.get(&name).cloned().unwrap_or_default();
        let facts = self.facts(provider, settings.base_model.as_deref().unwrap_or(id), &endpoint);
        // OpenRouter's Chat Completions has all that Claude needs, and states each reply's cost.
        let is_served_well =
            (endpoint.dialect, facts.wire) == (Dialect::OpenRouter, Some(Wire::Anthropic));
        if !endpoint.is_wire_settled && !is_served_well {
            endpoint.wire = facts.wire.unwrap_or(endpoint.wire);
        }
        let (header, beta) = INTERLEAVED_THINKING;
        if (endpoint.wire, facts.thinking) == (Wire::Anthropic, Some(Thinking::Budget))
            && !endpoint.headers.keys().any(|own| own.eq_ignore_ascii_case(header))
        {
            endpoint.headers.insert(header.to_owned(), beta.to_owned());
        }
        let overrides = ModelMetadata { context: settings.context, prices: settings.prices };
        let known = ModelMetadata { context: facts.context, prices: facts.prices };
        let mut model = Model { id: id.to_owned(), endpoint, settings, name, overrides, facts };
        model.learn(known);
        model
    }

    /// What a model needs follows it to any host. Its prices do not.
    fn facts(&self, provider: &str, id: &str, endpoint: &Endpoint) -> Facts {
        // A vendor's agent chooses the terms of its own requests.
        if endpoint.program.is_some() {
            return Facts::default();
        }
        let preset = Preset::hosting(&endpoint.base_url).or(Preset::named(provider));
        // A local server runs a model with a window and a template of its own.
        if endpoint.window_probe.is_some() || preset.is_some_and(|preset| preset.env_key.is_none())
        {
            return Facts::default();
        }
        let facts = self.known_models.facts(preset.map_or("", |preset| preset.name), id);
        let has_prices = preset.is_some_and(|preset| preset.has_list_prices_at(&endpoint.base_url));
        if has_prices && endpoint.account.is_none() { facts } else { facts.without_prices() }
    }

    /// The configured providers, and the presets that need only a key.
    pub fn provider_names(&self) -> Vec<&str> {
        let hosted = PRESETS.iter().filter(|preset| preset.env_key.is_some());
        let hosted =
            hosted.map(|preset| preset.name).filter(|name| !self.providers.contains_key(*name));
        self.providers.keys().map(String::as_str).chain(hosted).collect()
    }

    /// The programs of the providers that have settings.
    pub fn programs(&self) -> impl Iterator<Item = Program> {
        let endpoints = self.providers.iter().map(|(name, it)| vendors::endpoint(name, Some(it)));
        endpoints.filter_map(|endpoint| endpoint.ok()??.program)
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
        if let Some(endpoint) = vendors::endpoint(provider, self.providers.get(provider))? {
            return Ok(endpoint);
        }
        if let Some(account) = self.chatgpt_account(provider, home)? {
            let own = Endpoint::new(account.base_url.clone());
            return Ok(self.with_limits(
                provider,
                Endpoint {
                    wire: Wire::Responses,
                    dialect: Dialect::OpenAi,
                    key_source: "your ChatGPT login".to_owned(),
                    account: Some(account),
                    is_flat_rate: true,
                    ..own
                },
            ));
        }
        let base_url =
            self.base_url(provider, environment).ok_or_else(|| self.unknown_provider(provider))?;
        let mut defaults = Endpoint::new(normalize_base_url(&base_url)?);
        let preset = Preset::named(provider);
        let mut entry = self.providers.get(provider).cloned().unwrap_or_default();
        let wire = entry
            .wire_api
            .and_then(WireApi::wire)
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
        let endpoint = Endpoint {
            key,
            key_command: entry.key_command,
            key_source,
            wire,
            is_wire_settled: entry.wire_api.is_some() || wire != Wire::Chat,
            dialect: Preset::hosting(&defaults.base_url)
                .or(preset)
                .map(|it| it.dialect)
                .unwrap_or_default(),
            headers: entry.http_headers,
            query: entry.query_params,
            window_probe: preset.and_then(|preset| preset.window_probe).or(defaults.window_probe),
            ..defaults
        };
        Ok(self.with_limits(provider, endpoint))
    }

    /// Whether the settings give `provider` an address and a key, which no login replaces.
    pub fn has_own_key(&self, provider: &str) -> bool {
        self.providers.get(provider).is_some_and(|entry| {
            entry.base_url.is_some() && (entry.env_key.is_some() || entry.key_command.is_some())
        })
    }

    /// A provider of the user's own may be named `chatgpt`. It has an address, and a key or no login.
    fn chatgpt_account(&self, provider: &str, home: &Home) -> Result<Option<AccountFile>, Problem> {
        if self.has_own_key(provider) {
            return Ok(None);
        }
        let has_address = self.providers.get(provider).is_some_and(|it| it.base_url.is_some());
        let account = AccountFile::of(provider, self, home)?;
        Ok(account.filter(|account| !has_address || !matches!(account.read(), Ok(None))))
    }

    /// Whether `provider` is a subscription, even if its key is missing or its settings are wrong.
    pub fn is_subscription(&self, provider: &str, home: &Home, environment: &Environment) -> bool {
        match self.endpoint(provider, home, environment) {
            Ok(endpoint) => endpoint.is_flat_rate,
            Err(_) => {
                self.providers.get(provider).is_some_and(|entry| entry.quota.is_some())
                    || SUBSCRIPTIONS.contains(&vendor_of(provider)) && !self.has_own_key(provider)
            }
        }
    }

    /// Applies the provider's configured quota, retries and timeout.
    fn with_limits(&self, provider: &str, defaults: Endpoint) -> Endpoint {
        let Some(entry) = self.providers.get(provider) else { return defaults };
        Endpoint {
            quota: entry.quota,
            is_flat_rate: defaults.is_flat_rate || entry.quota.is_some(),
            request_retries: entry.request_max_retries.unwrap_or(defaults.request_retries),
            stream_retries: entry.stream_max_retries.unwrap_or(defaults.stream_retries),
            idle_timeout: (entry.stream_idle_timeout_ms)
                .map_or(defaults.idle_timeout, Duration::from_millis),
            ..defaults
        }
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

    /// Every variable that may hold a model's key, or the search service's.
    pub fn key_variables(&self) -> Vec<String> {
        let presets = PRESETS.iter().filter_map(|preset| preset.env_key);
        presets
            .chain([GATEWAY_TOKEN])
            .chain(self.search.key_variable())
            .map(str::to_owned)
            .chain(self.providers.values().filter_map(|entry| entry.env_key.clone()))
            .collect()
    }

    fn unknown_provider(&self, provider: &str) -> Problem {
        let configured = self.providers.keys().map(String::as_str).filter(|name| *name != provider);
        let known = PRESETS
            .iter()
            .map(|preset| preset.name)
            .chain([CHATGPT])
            .chain(VENDORS.iter().map(|vendor| vendor.name))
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
    let hint = format!(
        "Run `reins setup` or `reins login chatgpt`, or set one of {some}. {NO_SUBSCRIPTIONS}"
    );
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
    fn a_model_has_its_wire_and_window_anywhere_and_its_prices_only_at_its_presets_address() {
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
            (Wire::Anthropic, Some(1_000_000), false)
        );
    }

    #[test]
    fn a_vendors_host_has_its_tiers_and_routes_under_any_providers_name() {
        let model = |url: &str, id: &str, settings: &str| {
            let folder = tempfile::tempdir().unwrap();
            let config =
                format!("providers.work.base_url = '{url}'\n[models.'work/{id}']\n{settings}");
            let config: Config = toml::from_str(&config).unwrap();
            let (name, home) = (format!("work/{id}"), Home::at(folder.path()));
            config.resolve_model(Some(&name), &home, &Environment::default()).ok().unwrap()
        };
        let prices = |model: Model| [272_000, 272_001].map(|it| model.prices_at(it).unwrap().input);
        let (openai, azure) = ("https://api.openai.com/v1", "shop.openai.azure.com");
        assert_eq!(prices(model(openai, "gpt-6.2-sol", "")), [2.0, 4.0]);
        assert_eq!(prices(model(azure, "prod", "base_model = 'gpt-6.2-sol'")), [2.0, 4.0]);
        assert_eq!(
            prices(model(openai, "gpt-6.2-sol", "prices = { input = 1, output = 1 }")),
            [1.0; 2]
        );
        let route = model(azure, "claude-sonnet-5-6", "").endpoint.url("messages");
        assert_eq!(route.as_str(), "https://shop.openai.azure.com/anthropic/v1/messages");
    }
}
