//! What is left of the user's subscriptions, as their replies have told it.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Reply, SessionInfo, provider_of};
use crate::text;

/// What is left of a subscription. Of several limits, this is the one with the least left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaLeft {
    pub percent: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
}

impl QuotaLeft {
    /// `used` is a share of the whole, from 0 to 1.
    pub fn after_using(used: f64, resets_at: Option<Timestamp>) -> Self {
        Self { percent: ((1.0 - used).clamp(0.0, 1.0) * 100.0).round() as u8, resets_at }
    }
}

/// The latest figure for each provider.
#[derive(Default)]
pub struct Quotas(HashMap<String, QuotaLeft>);

impl Quotas {
    pub fn add(&mut self, reply: &Reply) {
        self.0.extend(reply.quota.map(|left| (provider_of(&reply.model).to_owned(), left)));
    }

    /// What a header says of the subscription that pays for the session's model.
    pub fn words(&self, session: &SessionInfo, now: Timestamp) -> Option<String> {
        let provider = provider_of(&session.model);
        let left = self.0.get(provider).filter(|it| it.resets_at.is_none_or(|reset| reset > now));
        let words = match left {
            Some(left) => format!("{}% of quota left", left.percent),
            None if session.is_on_chatgpt => "Using ChatGPT plan".to_owned(),
            None => return None,
        };
        let account = provider.split_once(':').map(|(_, it)| format!(" ({})", text::fit(it, 12)));
        Some(words + &account.unwrap_or_default())
    }
}
