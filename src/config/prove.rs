//! Settings for finding out which changed functions a check holds.

use std::time::Duration;

use conflate::{Merge, option};
use schemars::JsonSchema;
use serde::Deserialize;

use super::routing::Amount;

const DEFAULT_MAX_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct ProveConfig {
    /// Whether the workbench tries the changed functions after each verdict; true by default
    pub background: Option<bool>,
    /// How long all changed functions together are tried; 10 by default
    max_minutes: Option<Amount>,
}

impl ProveConfig {
    pub fn max_time(&self) -> Duration {
        self.max_minutes.map_or(DEFAULT_MAX_TIME, Amount::minutes)
    }
}
