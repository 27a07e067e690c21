//! The environment variables, read once at start-up and passed down as a value.

use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn capture() -> Self {
        let text = |value: std::ffi::OsString| value.into_string().ok();
        Self(std::env::vars_os().filter_map(|(k, v)| Some((text(k)?, text(v)?))).collect())
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub fn with(&self, changes: impl Iterator<Item = (String, String)>) -> Self {
        Self(self.0.clone().into_iter().chain(changes).collect())
    }

    pub fn without(&self, names: &[String]) -> Self {
        Self(self.0.clone().into_iter().filter(|(name, _)| !names.contains(name)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}
