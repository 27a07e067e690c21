//! The settings that widen or narrow the boundary. Their lists add up from file to file.

use serde::Deserialize;

use super::{Config, Environment, Home, file};
use crate::policy::{Grant, HostRule, Masks, secrets};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub grants: Vec<Grant>,
    /// In the form of a `.gitignore`.
    pub secrets: Vec<Glob>,
    pub pass_env: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    pub allow: Vec<HostRule>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialConfig {
    pub env: String,
    pub hosts: Vec<HostRule>,
}

/// Checked as it is read: a mistake that was passed over would leave a secret in the open.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        globset::Glob::new(&text).map_err(|error| error.to_string())?;
        let relative = text.strip_prefix("./").map_or(text.clone(), |rest| format!("/{rest}"));
        match text.starts_with("~/") || text.starts_with("../") || text.trim().is_empty() {
            true => Err(format!("{text:?} is not a pattern inside the workspace")),
            false => Ok(Self(relative)),
        }
    }
}

impl Config {
    pub(super) fn extend_boundary(&mut self, later: &mut Self) {
        self.sandbox.grants.append(&mut later.sandbox.grants);
        self.sandbox.secrets.append(&mut later.sandbox.secrets);
        self.sandbox.pass_env.append(&mut later.sandbox.pass_env);
        self.network.allow.append(&mut later.network.allow);
        self.commands.extend(std::mem::take(&mut later.commands));
        self.credentials.append(&mut later.credentials);
    }

    /// The secret values that are known at the start: credentials, keys, and what looks like one.
    pub fn masks(&self, home: &Home, environment: &Environment) -> Masks {
        let masks = Masks::default();
        masks.learn(
            self.credentials.iter().filter_map(|c| Some((&*c.env, environment.get(&c.env)?))),
        );
        let (variables, saved) = (self.key_variables(), file::saved_keys(home).unwrap_or_default());
        let keys = variables.iter().filter_map(|name| Some((&**name, environment.get(name)?)));
        let keys = keys.chain(saved.values().map(|key| ("key", &**key)));
        // A local server's key is often a word, such as `anything`.
        masks.learn(
            keys.filter(|(_, key)| key.len() >= 16 || key.contains(|c: char| c.is_ascii_digit())),
        );
        let others = environment.iter().filter(|(name, _)| !self.sandbox.pass_env.contains(name));
        masks.learn(others.flat_map(|(name, value)| {
            secrets::secret_values(name, value.trim()).map(move |value| (&**name, value))
        }));
        masks
    }
}
