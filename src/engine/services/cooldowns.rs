//! Which models and providers to leave alone for now, after an outage, a rate limit or a
//! subscription's end of quota.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::clock;
use crate::protocol::provider_of;
use crate::provider::{Provider, Retry};

/// The cooldown after a first failure. Each further failure in a row doubles it.
const FIRST_COOLDOWN: Duration = Duration::from_secs(60);
const MAX_COOLDOWN: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Cooldowns {
    by_model: Mutex<HashMap<String, Cooldown>>,
    /// A subscription is used up for all of its provider's models.
    quotas: Mutex<HashMap<String, Cooldown>>,
    /// When each provider's rate limit ends. A limit that one agent meets holds for all.
    rate_limits: Mutex<HashMap<String, Timestamp>>,
}

#[derive(Clone, Copy, Default)]
pub struct Cooldown {
    pub until: Timestamp,
    pub cause: CooldownCause,
    failures: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CooldownCause {
    #[default]
    Outage,
    /// Waiting cannot help, as with a wrong key or an empty account.
    Lasting,
    /// A subscription is used up, and the cooldown ends with its reset.
    QuotaUntilReset,
    /// A subscription is used up, and only another try shows whether it has reset.
    Quota,
}

impl Cooldowns {
    /// `None` if the model can be asked now.
    pub fn of(&self, provider: &Provider) -> Option<Cooldown> {
        if let Provider::Unopened { .. } = provider {
            let (until, cause) = (Timestamp::MAX, CooldownCause::Lasting);
            return Some(Cooldown { until, cause, failures: 0 });
        }
        let model = provider.model_name();
        let quota = self.quotas.lock().get(provider_of(&model)).copied();
        let known = [quota, self.by_model.lock().get(&model).copied()];
        known.into_iter().flatten().find(|it| it.until > clock::now()).or_else(|| {
            let cause = CooldownCause::QuotaUntilReset;
            Some(Cooldown { until: provider.quota_reset()?, cause, failures: 0 })
        })
    }

    /// Notes that a vendor has called the subscription of `model` used up.
    pub fn start_quota(&self, model: &str, resets_at: Option<Timestamp>) {
        let now = clock::now();
        // A reset that has passed, or is about to, must not cause a burst of tries.
        let (until, cause) = match resets_at.filter(|reset| *reset > now) {
            Some(reset) => {
                (reset.max(clock::after(now, FIRST_COOLDOWN)), CooldownCause::QuotaUntilReset)
            }
            None => (clock::after(now, MAX_COOLDOWN), CooldownCause::Quota),
        };
        let cooldown = Cooldown { until, cause, failures: 0 };
        self.quotas.lock().insert(provider_of(model).to_owned(), cooldown);
    }

    /// `retry` is what the failure allows, if it allows another try.
    pub fn start(&self, model: String, retry: Option<Retry>) {
        let mut by_model = self.by_model.lock();
        let cooldown = by_model.entry(model).or_default();
        // Agents that meet one outage together have not met several.
        cooldown.failures += u32::from(cooldown.until <= clock::now());
        cooldown.cause = retry.map_or(CooldownCause::Lasting, |_| CooldownCause::Outage);
        let backoff =
            FIRST_COOLDOWN.saturating_mul(1 << cooldown.failures.saturating_sub(1).min(8));
        let length = if retry.is_some() { backoff.min(MAX_COOLDOWN) } else { MAX_COOLDOWN };
        cooldown.until = clock::after(clock::now(), Self::requested(retry).unwrap_or(length));
    }

    /// The delay that the server asked for, if that is longer than a first cooldown.
    pub fn requested(retry: Option<Retry>) -> Option<Duration> {
        retry?.after.filter(|after| *after > FIRST_COOLDOWN)
    }

    pub fn clear(&self, model: &str) {
        self.by_model.lock().remove(model);
        self.quotas.lock().remove(provider_of(model));
    }

    pub fn start_rate_limit(&self, provider: &str, end: Timestamp) {
        let mut limits = self.rate_limits.lock();
        let known = limits.entry(provider.to_owned()).or_insert(end);
        *known = end.max(*known);
    }

    pub fn end_of_rate_limit(&self, provider: &str) -> Option<Timestamp> {
        self.rate_limits.lock().get(provider).copied().filter(|end| *end > clock::now())
    }
}
