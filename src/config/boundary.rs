//! The settings for the sandbox, the network and credentials, and the secrets to mask.

use conflate::{Merge, option, vec};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, Environment, Home, file};
use crate::policy::{Grant, HostRule, Masks, secrets};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct SandboxConfig {
    /// More folders, files and devices, each as PATH or PATH:rw
    #[schemars(with = "Vec<String>")]
    #[merge(strategy = vec::append)]
    pub grants: Vec<Grant>,
    /// More files to hide, as in a `.gitignore`
    #[merge(strategy = vec::append)]
    pub secrets: Vec<Glob>,
    /// Variables that commands get although they look secret
    #[merge(strategy = vec::append)]
    pub pass_env: Vec<String>,
    /// Whether the deny rules and ignore files of other coding agents hold; true by default
    pub import_rules: Option<bool>,
    /// The most memory of one command; by default, all but a reserve for the machine
    pub max_memory_mb: Option<u64>,
    /// The most processes of one command; 4096 by default
    pub max_processes: Option<u64>,
    /// The space that a command must leave free on a disk; by default 2% of it, and at most 1000
    pub min_free_disk_mb: Option<u64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    /// Hosts that commands and `fetch` may reach, each as HOST, HOST:PORT or *.DOMAIN
    #[schemars(with = "Vec<String>")]
    #[merge(strategy = vec::append)]
    pub allow: Vec<HostRule>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialConfig {
    /// The variable that holds the secret; commands get a placeholder in it
    pub env: String,
    /// The hosts that the proxy sends the real value to
    #[schemars(with = "Vec<String>")]
    pub hosts: Vec<HostRule>,
}

// Validated on load, since an ignored typo would leave a secret readable.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        globset::Glob::new(&text).map_err(|error| error.to_string())?;
        if text.starts_with("~/") || text.starts_with("../") || text.trim().is_empty() {
            return Err(format!("{text:?} is not a pattern inside the workspace"));
        }
        Ok(Self(text.strip_prefix("./").map_or(text.clone(), |rest| format!("/{rest}"))))
    }
}

pub fn masks(config: &Config, home: &Home, environment: &Environment) -> Masks {
    let masks = Masks::default();
    masks
        .learn(config.credentials.iter().filter_map(|c| Some((&*c.env, environment.get(&c.env)?))));
    let variables = config.key_variables();
    let saved = file::saved_keys(home).unwrap_or_default();
    let keys = variables.iter().filter_map(|name| Some((&**name, environment.get(name)?)));
    let keys = keys.chain(saved.values().map(|key| ("key", &**key)));
    // A local server's key is often a word, such as `anything`.
    masks.learn(
        keys.filter(|(_, key)| key.len() >= 16 || key.contains(|c: char| c.is_ascii_digit())),
    );
    super::chatgpt::signed_in(home).iter().for_each(|(_, tokens)| tokens.mask_in(&masks));
    let others = environment.iter().filter(|(name, _)| !config.sandbox.pass_env.contains(name));
    masks.learn(others.flat_map(|(name, value)| {
        secrets::secret_values(name, value.trim()).map(move |value| (&**name, value))
    }));
    let given = config.mcp.values().flat_map(|server| server.env.iter().chain(&server.headers));
    let given = given.chain(config.providers.values().flat_map(|provider| &provider.env));
    masks.learn(given.flat_map(|(name, value)| {
        // A header's value may have a scheme before it, as in `Bearer …`.
        let value = value.rsplit(' ').next().unwrap_or_default();
        let kind = if name.eq_ignore_ascii_case("authorization") { "AUTH" } else { name };
        secrets::secret_values(&kind.replace('-', "_"), value).map(move |value| (&**name, value))
    }));
    masks
}
