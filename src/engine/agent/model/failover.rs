//! Gets a request past a provider that retries have not brought back: by the next model of the user's
//! list or, with nobody there, by waiting. The user is told of either.

use std::time::Duration;

use jiff::Timestamp;

use super::ask_to_pay::ask_to_take_over;
use super::selector::ModelSelector;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::services::{CooldownCause, Cooldowns, Prompts};
use crate::protocol::{
    Activity, Incident, IncidentKind, Layer, Problem, ProblemKind, Record, Route, provider_of,
    short_name,
};
use crate::provider::{Fault, FaultCause, Provider};
use crate::{clock, text};

/// After a whole night, the user would rather find an error than a wait.
const MAX_WAIT: Duration = Duration::from_secs(12 * 60 * 60);

/// The trouble that one request has met so far.
pub struct Failover<'a> {
    selector: &'a ModelSelector,
    prompts: &'a Prompts,
    interrupt: &'a Interrupt,
    waits_since: Option<Timestamp>,
    switches: usize,
    /// Each incident that the user has been told of, with Reins' response.
    reported: Vec<(IncidentKind, Option<String>)>,
}

impl<'a> Failover<'a> {
    pub fn new(
        selector: &'a ModelSelector,
        prompts: &'a Prompts,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self { selector, prompts, interrupt, waits_since: None, switches: 0, reported: Vec::new() }
    }

    /// Whether a model other than `model` can be asked now.
    pub fn has_alternative(&self, model: &str) -> bool {
        let pool = self.selector.pool();
        let mut others = pool.listed().iter().filter(|it| it.model_name() != model);
        self.selector.is_routed() && others.any(|it| pool.is_available(it))
    }

    /// Returns once the request is worth making again, on whichever model the agent then has.
    pub async fn recover(&mut self, fault: Fault) -> Result<(), Halt> {
        let (pool, is_routed) = (self.selector.pool(), self.selector.is_routed());
        let (is_used_up, may_wait) = match fault.cause {
            Some(FaultCause::QuotaUsedUp(reset)) => {
                (true, reset.is_some() || self.prompts.is_attended())
            }
            Some(_) => return Err(fault.problem.into()),
            None => (false, false),
        };
        let may_wait = may_wait || self.prompts.is_abandoned();
        if !fault.problem.layer.is_provider() || !may_wait && !is_routed {
            return Err(fault.problem.into());
        }
        let current = [self.selector.current().provider];
        self.start_cooldowns(&current[0], &fault);
        let models = if is_routed { pool.listed() } else { &current };
        self.switches += 1;
        if is_routed && (may_wait || self.switches < models.len()) {
            if self.switch(&fault)? {
                return Ok(());
            }
            self.interrupt.race(ask_to_take_over(self.selector, self.prompts)).await??;
            if self.resume(&fault)? {
                return Ok(());
            }
        }
        let cooldowns = models.iter().filter_map(|it| pool.cooldowns().of(it));
        let awaited = cooldowns.filter(|it| match it.cause {
            CooldownCause::QuotaUntilReset => true,
            CooldownCause::Quota | CooldownCause::Outage => may_wait,
            CooldownCause::Lasting => false,
        });
        let soonest = awaited.min_by_key(|it| it.until);
        let deadline = clock::after(*self.waits_since.get_or_insert_with(clock::now), MAX_WAIT);
        let Some(cooldown) = soonest.filter(|it| it.until <= deadline) else {
            return Err(give_up(fault, soonest.map(|it| it.until)).into());
        };
        let at = cooldown.until;
        let is_time_known = cooldown.cause == CooldownCause::QuotaUntilReset
            || Cooldowns::requested(fault.retry).is_some();
        let until = match (is_time_known, is_used_up) {
            (true, _) => format!("until {}", clock::time_of_day(at)),
            (false, true) => "for the reset, and tries again now and then".to_owned(),
            (false, false) => "for it to pass".to_owned(),
        };
        self.report(&fault, Some(format!("Reins waits {until}")))?;
        let reason = fault.problem.message.clone();
        self.selector.log().set_activity(Activity::Retrying { reason, at });
        self.interrupt.race(clock::sleep_until(at)).await?;
        self.resume(&fault)?;
        Ok(())
    }

    /// Returns whether there is a model to ask, now that time has passed. A model that is back
    /// keeps its agent, whom the router might otherwise move from a subscription to a paid one.
    fn resume(&mut self, fault: &Fault) -> Result<bool, Problem> {
        let current = self.selector.current().provider;
        Ok(self.selector.pool().is_available(&current) || self.switch(fault)?)
    }

    /// A server that gives no answer at all is down for each of its models.
    fn start_cooldowns(&self, failed: &Provider, fault: &Fault) {
        let (pool, name) = (self.selector.pool(), failed.model_name());
        if let Some(FaultCause::QuotaUsedUp(reset)) = fault.cause {
            // A quota that Reins counts itself needs no cooldown to remember it by.
            if failed.quota_reset().is_none() {
                pool.cooldowns().start_quota(&name, reset);
            }
            return;
        }
        let address = |provider: &Provider| provider.model().map(|it| it.endpoint.base_url.clone());
        let is_server_down = fault.problem.kind == Some(ProblemKind::Unreachable);
        let siblings =
            pool.listed().iter().filter(|it| is_server_down && address(it) == address(failed));
        for model in
            siblings.map(|it| it.model_name()).filter(|it| *it != name).chain([name.clone()])
        {
            pool.cooldowns().start(model, fault.retry);
        }
    }

    /// Returns whether another model has taken over.
    fn switch(&mut self, fault: &Fault) -> Result<bool, Problem> {
        let from = self.selector.model_name();
        let best = self.selector.is_routed().then(|| self.selector.best_available()).flatten();
        let Some(choice) = best.filter(|choice| choice.model != from) else { return Ok(false) };
        let state =
            if kind_of(fault) == IncidentKind::Outage { "is failing" } else { "is out of quota" };
        self.report(fault, Some(format!("Reins goes on with {}", choice.model)))?;
        let is_used_up = matches!(fault.cause, Some(FaultCause::QuotaUsedUp(_)));
        let name = if is_used_up { provider_of(&from) } else { short_name(&from) };
        let reason = format!("{name} {state}");
        self.selector
            .switch_to(&choice, Route { reason, from: Some(from), ..Route::from(&choice) })?;
        Ok(true)
    }

    /// Tells the user, once for each kind of fault and response.
    pub fn report(&mut self, fault: &Fault, response: Option<String>) -> Result<(), Problem> {
        let (kind, log) = (kind_of(fault), self.selector.log());
        if self.reported.contains(&(kind, response.clone())) {
            return Ok(());
        }
        self.reported.push((kind, response.clone()));
        let what =
            format!("{} {}", self.selector.model_name(), text::fit(fault.what_happened(), 160));
        let lacks_access = fault.problem.layer == Layer::Auth;
        log.record(Record::Incident(Incident { kind, what, response, lacks_access }))?;
        // This trouble may not pass by itself, so the user has something to look into.
        let has_no_reset = fault.cause == Some(FaultCause::QuotaUsedUp(None));
        if has_no_reset || fault.retry.is_none() && kind == IncidentKind::Outage {
            log.notify(&*fault.problem.hint)?;
        }
        Ok(())
    }
}

fn kind_of(fault: &Fault) -> IncidentKind {
    match (fault.problem.layer, fault.retry) {
        (Layer::Quota, Some(_)) => IncidentKind::RateLimit,
        (Layer::Quota, None) => IncidentKind::Quota,
        _ => IncidentKind::Outage,
    }
}

/// `next_try` is a time that was too far off to wait for.
fn give_up(Fault { mut problem, .. }: Fault, next_try: Option<Timestamp>) -> Problem {
    if let Some(at) = next_try {
        let left = text::roughly(clock::between(clock::now(), at).as_secs_f64());
        problem.hint += &format!(
            " The next try would be in {left}, which is past the 12 hours that Reins waits in all."
        );
    }
    problem
}
