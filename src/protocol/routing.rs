//! Which model was chosen, and the incidents that an agent met. Their JSON is a stored format.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    pub reason: String,
    /// The model that this one takes over from, in the middle of a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// True if the earlier model's work kept failing, and false if it was unavailable.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_escalation: bool,
}

impl Route {
    /// The route in words, such as `small → large (high effort) · its checks failed twice`.
    pub fn words(&self) -> String {
        let effort = self.effort.as_ref().map(|effort| format!(" ({effort} effort)"));
        format!("{}{} · {}", self.models(), effort.unwrap_or_default(), self.reason)
    }

    pub fn models(&self) -> String {
        match self.from.as_deref().map(|from| (from, short_name(from))) {
            None => short_name(&self.model).to_owned(),
            // A subscription and a key may serve the same model.
            Some((from, short)) if short == short_name(&self.model) => {
                format!("{from} → {}", self.model)
            }
            Some((_, short)) => format!("{short} → {}", short_name(&self.model)),
        }
    }
}

/// A model's name without its provider's. A vendor's `default` model goes by the provider's name.
pub fn short_name(model: &str) -> &str {
    let name = model.strip_suffix("/default").unwrap_or(model);
    name.rsplit('/').next().unwrap_or_default()
}

pub fn provider_of(model: &str) -> &str {
    model.split('/').next().unwrap_or_default()
}

/// The provider that runs on a ChatGPT plan.
pub const CHATGPT: &str = "chatgpt";

/// A provider's name without its account's: `chatgpt` for `chatgpt:work`.
pub fn vendor_of(provider: &str) -> &str {
    provider.split(':').next().unwrap_or_default()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    /// An action needed an approval, and nobody was there.
    Refused,
    RateLimit,
    Quota,
    Outage,
}

impl IncidentKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refused => "Refused",
            Self::RateLimit => "Rate limit",
            Self::Quota => "Out of quota",
            Self::Outage => "Outage",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub kind: IncidentKind,
    pub what: String,
    /// What Reins does about the incident, if that is more than a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    /// True if the provider is up, but accepts no key that we have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_access: bool,
}

impl Incident {
    pub fn refused(what: String) -> Self {
        Self { kind: IncidentKind::Refused, what, response: None, lacks_access: false }
    }

    pub fn words(&self) -> String {
        let response = self.response.as_ref().map(|response| format!(". {response}"));
        let what = self.what.trim_end_matches('.');
        let name = if self.lacks_access { "No access" } else { self.kind.name() };
        format!("{name}: {what}{}.", response.unwrap_or_default())
    }

    /// Whether the transcript gets a line. A mere retry shows only while it lasts.
    pub fn is_news(&self) -> bool {
        self.kind == IncidentKind::Refused || self.response.is_some()
    }
}
