//! The one rule on money: once the routing list has a subscription, Reins picks no model that costs
//! money until the user has agreed to that. A model that the user names is not Reins' pick.

use std::sync::Arc;

use parking_lot::Mutex;

use super::cooldowns::{Cooldown, Cooldowns};
use crate::config;
use crate::engine::setup::Setup;
use crate::protocol::Problem;
use crate::provider::Provider;

pub struct PaidFallback {
    setup: Arc<Setup>,
    has_subscription: bool,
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
        let mut listed = setup.config().routing.models().iter();
        let has_subscription = listed.any(|name| setup.registry.is_subscription(name));
        Self { setup, has_subscription, is_allowed, turn: Default::default() }
    }

    /// Whether Reins may not pick `provider`, for an agent, a summary or a search.
    pub fn holds_back(&self, provider: &Provider) -> bool {
        self.has_subscription && provider.costs_money() && *self.is_allowed.lock() != Some(true)
    }

    pub fn is_refused(&self) -> bool {
        *self.is_allowed.lock() == Some(false)
    }

    /// The listed subscription that can be asked soonest, with what keeps it from being asked now.
    pub fn next_subscription(
        &self,
        cooldowns: &Cooldowns,
    ) -> Option<(&Arc<Provider>, Option<Cooldown>)> {
        let subscriptions = self.setup.listed.iter().filter(|it| it.is_flat_rate());
        subscriptions
            .map(|it| (it, cooldowns.of(it)))
            .min_by_key(|(_, cooldown)| cooldown.map(|it| it.until))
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
