//! How hard a model is asked to think. The names are a stored format.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub fn named(name: &str) -> Option<Self> {
        Self::from_str(name, true).ok()
    }

    /// The closest of `levels`, and of two such the one nearer to `high`. Thinking is turned off
    /// only if that was asked for.
    pub fn nearest(self, levels: &[Self]) -> Option<Self> {
        let distance = |a: Self, b: Self| (a as u8).abs_diff(b as u8);
        let allowed = levels.iter().filter(|level| **level != Self::None || self == Self::None);
        allowed.copied().min_by_key(|level| (distance(*level, self), distance(*level, Self::High)))
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Effort::*;

    #[test]
    fn a_missing_level_becomes_the_nearest_that_still_thinks() {
        assert_eq!(Medium.nearest(&[Low, High, Max]), Some(High));
        assert_eq!(Xhigh.nearest(&[Low, High, Max]), Some(High));
        assert_eq!(None.nearest(&[Low, High, Max]), Some(Low));
        assert_eq!(Minimal.nearest(&[None, High]), Some(High));
        assert_eq!(None.nearest(&[None, High]), Some(None));
    }
}
