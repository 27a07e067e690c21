//! Settings: the user's file, then the project's if it is trusted, then `--config`.

mod boundary;
mod environment;
mod file;
mod home;
mod known_models;
mod model;
mod presets;
mod routing;
pub mod trust;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use environment::Environment;
pub use file::{parse, read, save_host, save_key, save_model, save_project};
pub use home::{Home, write_atomically};
pub use known_models::known_at;
pub use model::{Endpoint, Facts, Model, NO_SUBSCRIPTIONS, normalize_base_url};
pub use presets::{Loader, PRESETS, Preset};
pub use routing::Quota;

use self::boundary::{CredentialConfig, Glob, NetworkConfig, SandboxConfig};
use self::routing::{AwayConfig, RoutingConfig};
use crate::policy::Rules;
use crate::protocol::Problem;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    model: Option<String>,
    checks: Option<Vec<String>>,
    /// A task is refused if this command finds something new in its work.
    pub lint: Option<String>,
    pub theme: Option<String>,
    #[serde(default)]
    pub worktree: WorktreeConfig,
    #[serde(default)]
    pub routing: RoutingConfig,
    #[serde(default)]
    pub away: AwayConfig,
    #[serde(default)]
    providers: BTreeMap<String, ProviderConfig>,
    #[serde(default)]
    models: BTreeMap<String, ModelConfig>,
    #[serde(default)]
    pub sandbox: SandboxConfig,
    #[serde(default)]
    pub network: NetworkConfig,
    #[serde(default)]
    pub commands: Rules,
    #[serde(default)]
    pub credentials: Vec<CredentialConfig>,
    /// Files that were passed over, and why.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeConfig {
    /// In the form of a `.gitignore`, after the usual ones.
    pub copy: Vec<Glob>,
    pub setup: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProviderConfig {
    base_url: Option<String>,
    wire_api: Option<Wire>,
    env_key: Option<String>,
    key_command: Option<String>,
    #[serde(default)]
    http_headers: BTreeMap<String, String>,
    #[serde(default)]
    query_params: BTreeMap<String, String>,
    request_max_retries: Option<u32>,
    stream_max_retries: Option<u32>,
    stream_idle_timeout_ms: Option<u64>,
    quota: Option<Quota>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub context: Option<u64>,
    pub max_output: Option<u64>,
    pub prices: Option<Prices>,
    pub reasoning_effort: Option<String>,
    /// Those that the router may choose from, lowest first.
    pub efforts: Option<Vec<String>>,
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
    pub output: f64,
}

pub fn project_file(workspace: &Path) -> PathBuf {
    workspace.join(".reins/config.toml")
}

impl Config {
    pub fn load(home: &Home, workspace: &Path, extra: &[PathBuf]) -> Result<Self, Problem> {
        let mut config = Self::default();
        let user = home.config_file();
        if let Some(text) = file::read(&user)? {
            config.overlay(file::parse(&user, &text)?);
        }
        // With REINS_HOME at ~/.reins, the home folder's project file is the user's own.
        let project = project_file(workspace);
        match file::read(&project).map(|text| text.filter(|_| project != user)) {
            Ok(None) => {}
            Ok(Some(text)) if trust::covers(home, workspace, &text) => {
                config.overlay(file::parse(&project, &text)?);
            }
            Ok(Some(_)) | Err(_) => config.warnings.push(trust::IGNORED.to_owned()),
        }
        for path in extra {
            let missing = format!("there is no configuration file {}", path.display());
            let missing = Problem::config(missing, "Check the path after --config.");
            config.overlay(file::parse(path, &file::read(path)?.ok_or(missing)?)?);
        }
        Ok(config)
    }

    pub fn checks(&self) -> Vec<String> {
        self.checks.clone().unwrap_or_default()
    }

    /// Later settings win, key by key.
    fn overlay(&mut self, mut later: Self) {
        fn set<T>(earlier: &mut Option<T>, later: Option<T>) {
            *earlier = later.or(earlier.take());
        }
        self.extend_boundary(&mut later);
        set(&mut self.model, later.model);
        set(&mut self.checks, later.checks);
        set(&mut self.lint, later.lint);
        set(&mut self.theme, later.theme);
        self.worktree.copy.extend(later.worktree.copy);
        set(&mut self.worktree.setup, later.worktree.setup);
        set(&mut self.routing.models, later.routing.models);
        set(&mut self.routing.dial, later.routing.dial);
        set(&mut self.routing.reviewer, later.routing.reviewer);
        set(&mut self.away.after_minutes, later.away.after_minutes);
        set(&mut self.away.notify, later.away.notify);
        set(&mut self.away.terminal, later.away.terminal);
        for (name, later) in later.providers {
            let provider = self.providers.entry(name).or_default();
            set(&mut provider.base_url, later.base_url);
            set(&mut provider.wire_api, later.wire_api);
            set(&mut provider.env_key, later.env_key);
            set(&mut provider.key_command, later.key_command);
            provider.http_headers.extend(later.http_headers);
            provider.query_params.extend(later.query_params);
            set(&mut provider.request_max_retries, later.request_max_retries);
            set(&mut provider.stream_max_retries, later.stream_max_retries);
            set(&mut provider.stream_idle_timeout_ms, later.stream_idle_timeout_ms);
            set(&mut provider.quota, later.quota);
        }
        for (name, later) in later.models {
            let model = self.models.entry(name).or_default();
            set(&mut model.context, later.context);
            set(&mut model.max_output, later.max_output);
            set(&mut model.prices, later.prices);
            set(&mut model.reasoning_effort, later.reasoning_effort);
            set(&mut model.efforts, later.efforts);
        }
    }
}
