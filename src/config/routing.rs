//! Settings for choosing models, and for working while the user is away.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use conflate::{Merge, option};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::plan::Dial;
use crate::protocol::{CHATGPT, provider_of, vendor_of};

/// The router compares every sequence of three models, so its work is cubic in this.
const MAX_MODELS: usize = 32;
/// The subscriptions whose limits are for one person. OpenAI's terms forbid rotating accounts.
pub(super) const SUBSCRIPTIONS: [&str; 4] = [CHATGPT, "claude-cli", "codex-cli", "gemini-cli"];
const DEFAULT_QUESTION_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A year, in hours.
const MAX_AMOUNT: f64 = 8_784.0;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct RoutingConfig {
    /// The models that Reins chooses from, weakest first
    pub(super) models: Option<ModelList>,
    /// What to favour in choosing a model
    pub dial: Option<Dial>,
    /// The model that gives a second opinion
    pub reviewer: Option<String>,
    /// Whether a model that costs money may take over from a subscription; by default Reins asks
    pub paid_fallback: Option<bool>,
}

impl RoutingConfig {
    pub fn models(&self) -> &[String] {
        self.models.as_ref().map_or(&[], |list| &list.0)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub struct ModelList(Vec<String>);

impl TryFrom<Vec<String>> for ModelList {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        if names.len() > MAX_MODELS {
            return Err(format!("there are over {MAX_MODELS} models"));
        }
        let providers: BTreeSet<_> = names.iter().map(|name| provider_of(name)).collect();
        for vendor in SUBSCRIPTIONS {
            if providers.iter().filter(|provider| vendor_of(provider) == vendor).count() > 1 {
                return Err(format!(
                    "several accounts of {vendor} are listed, and Reins does not switch accounts to get around a limit; list one, and pick another with -m or /model"
                ));
            }
        }
        match (1..names.len()).find(|at| names[..*at].contains(&names[*at])) {
            Some(at) => Err(format!("{:?} is listed twice", names[at])),
            None => Ok(Self(names)),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    /// How many requests a flat-rate plan allows
    pub requests: NonZeroU32,
    /// The period that those requests are counted over, in hours
    hours: Amount,
}

impl Quota {
    pub fn window(self) -> Duration {
        Duration::from_secs_f64(self.hours.0 * 3_600.0)
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct AwayConfig {
    /// How long a question waits while you press no key; 30 by default, and 0 is for ever
    after_minutes: Option<Amount>,
    /// A command to run for "needs you" and "finished"
    pub notify: Option<String>,
    /// Whether the terminal is notified of "needs you" and "finished"
    pub terminal: Option<bool>,
}

impl AwayConfig {
    /// How long a question waits while the user presses no key. `None` is for ever.
    pub fn question_timeout(&self) -> Option<Duration> {
        let given = self.after_minutes.map(Amount::minutes);
        Some(given.unwrap_or(DEFAULT_QUESTION_TIMEOUT)).filter(|timeout| !timeout.is_zero())
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Amount(f64);

impl Amount {
    pub(super) fn minutes(self) -> Duration {
        Duration::from_secs_f64(self.0 * 60.0)
    }
}

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        let is_valid = (0.0..=MAX_AMOUNT).contains(&amount);
        is_valid.then_some(Self(amount)).ok_or(format!("expected a number from 0 to {MAX_AMOUNT}"))
    }
}
