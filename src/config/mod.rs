//! Settings: the user's file, then the project's if it is trusted, then `--config`.
//!
//! A later file's value wins, unless the field has a `#[merge]` strategy of its own.

mod boundary;
pub mod chatgpt;
mod environment;
mod file;
mod home;
mod hooks;
mod imports;
pub mod known_models;
mod model;
pub mod other_agents;
mod presets;
mod prove;
mod routing;
mod runners;
mod schema;
mod search;
mod servers;
mod session_worktree;
mod terms;
pub mod trust;
mod vendors;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use conflate::{Merge, btreemap, option, vec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use environment::Environment;
pub use file::{
    parse, read, save_grant, save_host, save_key, save_model, save_paid_fallback, save_project,
    save_theme,
};
pub use home::{FileLock, Home, open_regular, read_regular, write_atomically};
pub use hooks::{Hook, HookEvent};
pub use known_models::{Facts, Feature, KnownModels, Thinking};
pub use model::{Endpoint, Model, ModelMetadata, NO_SUBSCRIPTIONS, normalize_base_url};
pub use presets::{Dialect, PRESETS, Preset, WindowProbe};
pub use routing::Quota;
pub use runners::RunnerConfig;
pub use schema::{reference, schema};
pub use search::{SearchService, SearchSource, ServiceEndpoint};
pub use servers::ServerConfig;
pub use session_worktree::{PastMerge, SessionWorktree};
pub use terms::DEFAULT_MAX_OUTPUT;
pub use vendors::{Program, VENDORS, VendorKind};

use self::boundary::{CredentialConfig, Glob, NetworkConfig, SandboxConfig};
use self::imports::Imports;
use self::prove::ProveConfig;
use self::routing::{AwayConfig, RoutingConfig};
use self::search::SearchConfig;
use self::trust::SettingsFile;
use crate::policy::{HostRule, Masks, Rules};
use crate::protocol::Problem;

/// The variables in which vendors' agents take a key, beside those of the presets.
const VENDORS_KEYS: [&str; 4] =
    ["CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY", "OPENCODE_API_KEY"];

// The comments on these fields are the manual's reference and the JSON Schema.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Settings of Reins")]
#[merge(strategy = option::overwrite_with_some)]
pub struct Config {
    /// The model to use, as PROVIDER/MODEL
    model: Option<String>,
    /// Commands that must pass once files have changed
    checks: Option<Vec<String>>,
    /// Tests and check files that the work may change without your accepting it, as globs
    pub may_change: Option<Vec<String>>,
    /// A task is rejected if this command reports something new in its work
    pub lint: Option<String>,
    /// A built-in theme, or one in your `themes` folder; by default "dark" or "light", as the terminal is
    pub theme: Option<String>,
    /// Whether other agents' hooks, MCP servers and global instructions apply; true by default, and only in your own settings
    #[merge(skip)]
    import: Option<bool>,
    /// Vim's keys in the composer
    pub vim: Option<bool>,
    /// What your three rows of letter keys type, if that is not Latin: "йцукенгшщзхъ фывапролджэ ячсмитьбю"
    pub keyboard_layout: Option<String>,
    /// Other keys for the actions that `reins manual keys` lists
    #[merge(strategy = btreemap::append_or_overwrite)]
    pub keys: BTreeMap<String, Keys>,
    #[merge(strategy = Merge::merge)]
    pub worktree: WorktreeConfig,
    #[merge(strategy = btreemap::append_or_overwrite)]
    pub runners: BTreeMap<String, RunnerConfig>,
    #[merge(strategy = Merge::merge)]
    pub prove: ProveConfig,
    #[merge(strategy = Merge::merge)]
    pub routing: RoutingConfig,
    #[merge(strategy = Merge::merge)]
    pub away: AwayConfig,
    #[merge(strategy = btreemap::append_or_recurse)]
    providers: BTreeMap<String, ProviderConfig>,
    #[merge(strategy = btreemap::append_or_recurse)]
    models: BTreeMap<String, ModelConfig>,
    #[merge(strategy = Merge::merge)]
    pub sandbox: SandboxConfig,
    #[merge(strategy = Merge::merge)]
    pub network: NetworkConfig,
    #[merge(strategy = Merge::merge)]
    pub search: SearchConfig,
    #[merge(strategy = Merge::merge)]
    pub commands: Rules,
    #[merge(strategy = vec::append)]
    pub credentials: Vec<CredentialConfig>,
    #[merge(strategy = btreemap::append_or_overwrite)]
    pub mcp: BTreeMap<String, ServerConfig>,
    #[merge(strategy = vec::append)]
    pub hooks: Vec<Hook>,
    #[serde(skip)]
    #[merge(strategy = vec::append)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    #[merge(skip)]
    pub known_models: KnownModels,
    #[serde(skip)]
    #[merge(skip)]
    pub imported: Imports,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a key such as \"ctrl+k\", or a list of them")]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct WorktreeConfig {
    /// Ignored files to copy into each task's worktree, beside the usual ones, as in a `.gitignore`
    #[merge(strategy = vec::append)]
    pub copy: Vec<Glob>,
    /// A command that prepares a new worktree
    pub setup: Option<String>,
}

impl WorktreeConfig {
    pub fn wanted(&self) -> Vec<String> {
        self.copy.iter().map(|glob| glob.0.clone()).collect()
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
struct ProviderConfig {
    /// The server's address, ending with the version, such as /v1
    base_url: Option<String>,
    /// The protocol that the server speaks; by default, the best for each model that it answers on
    wire_api: Option<WireApi>,
    /// The variable that holds the key
    env_key: Option<String>,
    /// A command that prints the key
    key_command: Option<String>,
    /// Headers to send with each request
    #[merge(strategy = btreemap::append_or_overwrite)]
    http_headers: BTreeMap<String, String>,
    /// Parameters to add to each request's address
    #[merge(strategy = btreemap::append_or_overwrite)]
    query_params: BTreeMap<String, String>,
    /// Retries after 408, 409, 429, 5xx or no connection; 4 by default
    request_max_retries: Option<u32>,
    /// Retries after a reply that broke off or stalled; 5 by default
    stream_max_retries: Option<u32>,
    /// How long a reply may be silent; 300000 by default
    stream_idle_timeout_ms: Option<u64>,
    quota: Option<Quota>,
    /// The program of a vendor's agent, and its first arguments
    command: Option<Vec<String>>,
    /// Variables for that program alone
    #[merge(strategy = btreemap::append_or_overwrite)]
    env: BTreeMap<String, String>,
    /// Hosts that the program may reach beside its vendor's
    #[schemars(with = "Vec<String>")]
    #[merge(strategy = vec::append)]
    hosts: Vec<HostRule>,
    /// Folders and files with the program's login, which it may write and no command may read
    #[merge(strategy = vec::append)]
    login: Vec<String>,
    /// Lets Claude Code or Codex go on with the vendor's extra usage or credits, which are billed
    extra_usage: Option<bool>,
    /// Lets an ACP agent work in the project with its own tools; only in the project's settings
    own_tools: Option<bool>,
    /// True if the project's trusted settings have `own_tools`.
    #[serde(skip)]
    trusts_own_tools: Option<bool>,
}

impl ProviderConfig {
    /// Whether both the address and the key come from the preset.
    fn uses_preset_access(&self) -> bool {
        self.base_url.is_none() && self.env_key.is_none() && self.key_command.is_none()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WireApi {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Acp,
}

impl WireApi {
    /// `None` for a protocol that a program speaks, and no server.
    fn wire(self) -> Option<Wire> {
        match self {
            Self::Chat => Some(Wire::Chat),
            Self::Responses => Some(Wire::Responses),
            Self::Anthropic => Some(Wire::Anthropic),
            Self::Gemini => Some(Wire::Gemini),
            Self::Acp => None,
        }
    }
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct ModelConfig {
    /// The model behind a deployment's or an alias's name, such as "gpt-6.2-sol"
    pub base_model: Option<String>,
    /// The context window, in tokens
    pub context: Option<u64>,
    /// The most tokens of one reply
    pub max_output: Option<u64>,
    pub prices: Option<Prices>,
    pub price_tiers: Option<Vec<PriceTier>>,
    /// The reasoning effort, such as "low" or "high", unless --effort or /effort gives one
    pub reasoning_effort: Option<String>,
    /// The reasoning efforts that the router may choose from, lowest first
    pub efforts: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PriceTier {
    /// A request with more input tokens than this has the tier's prices for all its tokens
    pub above: u64,
    pub prices: Prices,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// US dollars per million input tokens
    pub input: f64,
    /// US dollars per million input tokens read from the cache
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<f64>,
    /// US dollars per million input tokens written to the cache
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// US dollars per million output tokens
    pub output: f64,
}

impl Prices {
    /// Defaults to 1.25 times the input price, which is what Anthropic and OpenAI charge.
    pub fn for_cache_write(self) -> f64 {
        self.cache_write.unwrap_or(self.input * 1.25)
    }
}

/// A session's worktree has the settings of the folder that it came from, so that what the user
/// saves in either holds for both.
pub fn project_file(home: &Home, workspace: &Path) -> PathBuf {
    SettingsFile::Project.path(&SessionWorktree::origin_of(home, workspace))
}

impl Config {
    pub fn load(home: &Home, workspace: &Path, extra: &[PathBuf]) -> Result<Self, Problem> {
        let known_models = KnownModels::with_saved(home.models_file());
        let path = home.config_file();
        let user: Self = file::parse(&path, &file::read(&path)?.unwrap_or_default())?;
        let mut config = Self { known_models, import: user.import, ..Self::default() };
        let settings = SettingsFile::Project.trusted_text(&mut config, home, workspace);
        imports::add(&mut config, home, workspace)?;
        config.merge(user);
        if let Some(text) = settings {
            let mut project: Self = file::parse(&project_file(home, workspace), &text)?;
            project.mcp.values_mut().for_each(|server| server.is_from_project = true);
            project.providers.values_mut().for_each(|it| it.trusts_own_tools = it.own_tools);
            config.merge(project);
        }
        for path in extra {
            let missing = format!("there is no configuration file {}", path.display());
            let missing = Problem::config(missing, "Check the path after --config.");
            let named: Self = file::parse(path, &file::read(path)?.ok_or(missing)?)?;
            // As with -m, a model named here replaces an earlier routing list.
            if named.model.is_some() {
                config.routing.models = None;
            }
            config.merge(named);
        }
        let keys = config.withheld_from_projects();
        for server in config.mcp.values_mut().filter(|it| it.is_from_project) {
            server.withheld.clone_from(&keys);
        }
        Ok(config)
    }

    /// The variables that a project's servers never get.
    fn withheld_from_projects(&self) -> Vec<String> {
        self.key_variables().into_iter().chain(VENDORS_KEYS.map(str::to_owned)).collect()
    }

    /// Whether other agents' hooks, servers and global instructions apply.
    pub fn imports(&self) -> bool {
        self.import != Some(false)
    }

    pub fn checks(&self) -> Vec<String> {
        self.checks.clone().unwrap_or_default()
    }

    /// Masks for the secrets known at start-up: credentials, keys, and values that look secret.
    pub fn masks(&self, home: &Home, environment: &Environment) -> Masks {
        boundary::masks(self, home, environment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_file_replaces_values_adds_to_lists_and_merges_tables_by_key() {
        let [mut config, later] = [
            "lint = 'a'\ntheme = 'a'\nchecks = ['a']\nsandbox.pass_env = ['A']\n\
             providers.p = { base_url = 'a', env_key = 'A' }\nmcp.s = { url = 'a', cwd = 'a' }",
            "lint = 'b'\nchecks = ['b']\nsandbox.pass_env = ['B']\n\
             providers.p.base_url = 'b'\nmcp.s.url = 'b'",
        ]
        .map(|text| toml::from_str::<Config>(text).unwrap());
        config.merge(later);
        let (provider, server) = (&config.providers["p"], &config.mcp["s"]);
        assert_eq!([&config.lint, &config.theme].map(Option::as_deref), [Some("b"), Some("a")]);
        assert_eq!(config.checks(), ["b"]);
        assert_eq!(config.sandbox.pass_env, ["A", "B"]);
        assert_eq!(provider.base_url.as_deref(), Some("b"));
        assert_eq!(provider.env_key.as_deref(), Some("A"));
        assert_eq!([&server.url, &server.cwd].map(Option::as_deref), [Some("b"), None]);
    }
}
