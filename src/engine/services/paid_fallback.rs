//! Keeps money from being spent in a subscription's place until the user has agreed to that.

use std::sync::Arc;

use parking_lot::Mutex;

use super::cooldowns::{Cooldown, Cooldowns};
use crate::config;
use crate::engine::setup::Setup;
use crate::protocol::Problem;
use crate::provider::Provider;

pub struct PaidFallback {
    setup: Arc<Setup>,
    /// `None` until the settings or the user have said.
    is_allowed: Mutex<Option<bool>>,
    /// Agents that run out together share one question.
    turn: tokio::sync::Mutex<TurnToAsk>,
}

#[derive(Default)]
pub struct TurnToAsk {
    /// True once an absent user has been left word of the setting.
    pub is_explained: bool,
}

impl PaidFallback {
    pub fn new(setup: Arc<Setup>) -> Self {
        let is_allowed = Mutex::new(setup.config().routing.paid_fallback);
        Self { setup, is_allowed, turn: Default::default() }
    }

    /// Whether `provider` may not stand in for a subscription.
    pub fn lacks_consent(&self, provider: &Provider) -> bool {
        provider.costs_money() && *self.is_allowed.lock() != Some(true)
    }

    /// Whether `provider` is kept from the router, since it would stand in for a subscription now.
    pub fn holds_back(&self, provider: &Provider, cooldowns: &Cooldowns) -> bool {
        self.lacks_consent(provider) && self.subscription_that_is_out(cooldowns).is_some()
    }

    /// Of the listed subscriptions that cannot be asked, the first to be back.
    pub fn subscription_that_is_out(
        &self,
        cooldowns: &Cooldowns,
    ) -> Option<(&Arc<Provider>, Cooldown)> {
        let subscriptions = self.setup.listed.iter().filter(|it| it.is_flat_rate());
        let out = subscriptions.filter_map(|it| Some((it, cooldowns.of(it)?)));
        out.min_by_key(|(_, cooldown)| cooldown.until)
    }

    /// Waits for another agent's question to end. `None` if there is an answer by then.
    pub async fn turn_to_ask(&self) -> Option<tokio::sync::MutexGuard<'_, TurnToAsk>> {
        Some(self.turn.lock().await).filter(|_| self.is_allowed.lock().is_none())
    }

    pub fn set_allowed(&self, is_allowed: bool) {
        *self.is_allowed.lock() = Some(is_allowed);
    }

    pub fn allow_for_good(&self) -> Result<(), Problem> {
        self.set_allowed(true);
        config::save_paid_fallback(&self.setup.home)
    }
}
