//! The terms of a request to a model: its effort, its room for a reply, and its prices. The user's
//! settings come first, then what is known of the model.

use super::{Dialect, Model, Prices, Thinking, Wire};
use crate::protocol::Effort;

/// An output limit that every current model accepts.
pub const DEFAULT_MAX_OUTPUT: u64 = 32_000;
/// Room for the longest thinking. Some models' own limit is their whole window.
const LONG_MAX_OUTPUT: u64 = 128_000;

impl Model {
    /// The effort to send: the nearest level to the `chosen` one, else the configured one, else the
    /// model's default.
    pub fn effort(&self, chosen: Option<&str>) -> Option<String> {
        let chosen = chosen.filter(|_| self.takes_effort()).map(|it| self.nearest_effort(it));
        let default = || self.facts.default_effort.map(|effort| effort.to_string());
        chosen.or_else(|| self.configured_effort()).or_else(default)
    }

    /// The `reasoning_effort`, as it is unless the model is known to refuse it. The user may know
    /// of a level that the catalog does not.
    pub fn configured_effort(&self) -> Option<String> {
        let wanted = self.settings.reasoning_effort.as_deref()?;
        let is_missing =
            Effort::named(wanted).is_some_and(|it| self.facts.missing_efforts.contains(&it));
        Some(if is_missing { self.nearest_effort(wanted) } else { wanted.to_owned() })
    }

    /// A word that Reins does not know stays as it is.
    fn nearest_effort(&self, wanted: &str) -> String {
        let level = Effort::named(wanted).and_then(|effort| effort.nearest(&self.efforts()));
        level.map_or_else(|| wanted.to_owned(), |level| level.to_string())
    }

    fn takes_effort(&self) -> bool {
        self.facts.thinking != Some(Thinking::Never) || self.settings.efforts.is_some()
    }

    /// The known levels, and any that the user lists.
    pub fn efforts(&self) -> Vec<Effort> {
        let listed = self.settings.efforts.iter().flatten().filter_map(|name| Effort::named(name));
        listed.chain(self.facts.efforts.iter().copied()).collect()
    }

    /// The efforts that the router chooses from, lowest first.
    pub fn routed_efforts(&self) -> Vec<String> {
        let usual =
            self.facts.efforts.iter().filter(|it| (Effort::Low..=Effort::High).contains(it));
        self.settings.efforts.clone().unwrap_or_else(|| usual.map(Effort::to_string).collect())
    }

    /// The most tokens of a reply, if that is known. Unasked, a reply gets a quarter of the window.
    pub fn max_output(&self) -> Option<u64> {
        let quarter = self.settings.context.map_or(u64::MAX, |window| window / 4);
        let known = self.facts.max_output.map(|most| most.min(quarter).min(LONG_MAX_OUTPUT));
        self.settings.max_output.or(known)
    }

    /// Whether a request must give an output limit: the server demands one, or its own leaves too
    /// little room to think.
    pub fn needs_output_limit(&self) -> bool {
        use Dialect::{DeepSeek, Moonshot, Qwen, Zai};
        let has_low_default = matches!(self.endpoint.dialect, DeepSeek | Moonshot | Qwen | Zai);
        [Some(self.endpoint.wire), self.facts.wire].contains(&Some(Wire::Anthropic))
            || has_low_default && self.facts.thinks()
    }

    /// The prices of a request with this many tokens of input.
    pub fn prices_at(&self, input_tokens: u64) -> Option<Prices> {
        let known = self.overrides.prices.is_none().then_some(&self.facts.price_tiers);
        let tiers = self.settings.price_tiers.as_ref().or(known).into_iter().flatten();
        let tier = tiers.filter(|tier| input_tokens > tier.above).max_by_key(|tier| tier.above);
        tier.map(|tier| tier.prices).or(self.settings.prices)
    }
}
