//! What is known of one model. The JSON of these types is a stored format.

use serde::{Deserialize, Serialize};

use crate::config::{PriceTier, Prices, Wire};
use crate::protocol::Effort;

/// A smaller window or output limit is a placeholder.
pub const MIN_WINDOW: u64 = 512;
const MAX_WINDOW: u64 = 100_000_000;
/// US dollars per million tokens. A higher price must be in some other unit.
pub const MAX_PRICE: f64 = 2_000.0;

/// No field holds an address, a header or the name of a key, so a catalog cannot redirect a key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    #[serde(skip_serializing_if = "is_default")]
    pub context: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_output: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub prices: Option<Prices>,
    #[serde(skip_serializing_if = "is_default")]
    pub price_tiers: Vec<PriceTier>,
    /// The wire on which the model does better than on Chat Completions.
    #[serde(skip_serializing_if = "is_default")]
    pub wire: Option<Wire>,
    #[serde(skip_serializing_if = "is_default")]
    pub thinking: Option<Thinking>,
    /// Lowest first. Empty if the levels are not known.
    #[serde(skip_serializing_if = "is_default")]
    pub efforts: Vec<Effort>,
    /// The levels that the model is known to refuse. Of a level in neither list, nothing is known.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_efforts: Vec<Effort>,
    /// The effort to ask for if nobody has chosen one. `None` leaves that to the server.
    #[serde(skip_serializing_if = "is_default")]
    pub default_effort: Option<Effort>,
    #[serde(skip_serializing_if = "is_default")]
    pub features: Vec<Feature>,
    #[serde(skip_serializing_if = "is_default")]
    pub retired: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Never,
    /// The model takes a number of tokens to think in.
    Budget,
    /// The model takes an effort.
    Effort,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// Nothing is cached unless the request marks it.
    CacheMarkers,
    /// The model was trained to write a patch as plain text, not inside JSON.
    FreeFormPatch,
    /// The model takes a verbosity for its answers.
    Verbosity,
    /// The model can be shown its reasoning of earlier turns.
    AllTurns,
}

impl Facts {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the model is known to think.
    pub fn thinks(&self) -> bool {
        matches!(self.thinking, Some(Thinking::Budget | Thinking::Effort))
    }

    pub fn without_prices(self) -> Self {
        Self { prices: None, price_tiers: Vec::new(), ..self }
    }

    pub(super) fn is_plausible(&self) -> bool {
        let mut sizes = self.context.iter().chain(&self.max_output);
        let all = self.prices.iter().chain(self.price_tiers.iter().map(|tier| &tier.prices));
        let figures =
            all.flat_map(|it| [Some(it.input), it.cached, it.cache_write, Some(it.output)]);
        sizes.all(|tokens| (MIN_WINDOW..=MAX_WINDOW).contains(tokens))
            && figures.flatten().all(|price| (0.0..MAX_PRICE).contains(&price))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
