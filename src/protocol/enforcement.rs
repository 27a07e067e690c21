//! How much of the boundary the kernel holds commands to.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    Full,
    /// With what is missing.
    Partial(String),
    /// With the reason.
    Unavailable(String),
    /// `--no-sandbox`.
    #[default]
    Waived,
}

impl Enforcement {
    pub fn level(&self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Partial(_) => "partial",
            Self::Unavailable(_) | Self::Waived => "none",
        }
    }

    /// What the user has to know, unless they chose it.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Full | Self::Waived => None,
            Self::Partial(missing) => Some(format!("The sandbox is partial. {missing}")),
            Self::Unavailable(why) => Some(format!(
                "There is no sandbox: {why}. Each command needs an approval, or --no-sandbox."
            )),
        }
    }
}
