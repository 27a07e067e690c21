//! What an agent does about a provider that retries have not brought back: it goes on with the next
//! model of the user's list or, with nobody there, waits. Either is said.

use std::time::Duration;

use jiff::Timestamp;

use super::agent::{Agent, Halt};
use super::session::Session;
use crate::protocol::{Activity, Hindrance, Incident, Layer, Problem, Record, Route, short_name};
use crate::provider::{Blame, Fault, Provider};
use crate::{clock, text};

/// How long a model is left alone after a failure. It doubles with each one in a row.
const FIRST_REST: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(10 * 60);
/// A night. Past it, the user would rather find an error than a wait.
const LONGEST_WAIT: Duration = Duration::from_secs(12 * 60 * 60);

#[derive(Default)]
pub struct Bench {
    until: Timestamp,
    failures: u32,
    /// Time can mend it, as it cannot a wrong key or an empty account.
    will_pass: bool,
}

/// When a model that is out can be asked again.
pub struct Comeback {
    at: Timestamp,
    is_worth_waiting_for: bool,
}

/// The trouble that one request has met so far.
#[derive(Default)]
pub struct Spell {
    began: Option<Timestamp>,
    switches: usize,
    told: Vec<(Hindrance, Option<String>)>,
}

impl Session {
    /// `None` if it can be asked now.
    pub fn comeback(&self, provider: &Provider) -> Option<Comeback> {
        let benches = self.routing.benches.lock();
        match benches.get(&provider.model_name()).filter(|it| it.until > clock::now()) {
            Some(bench) => {
                Some(Comeback { at: bench.until, is_worth_waiting_for: bench.will_pass })
            }
            None => provider.quota_reset().map(|at| Comeback { at, is_worth_waiting_for: true }),
        }
    }

    /// A server that gives no answer at all is down for each of its models.
    fn bench(&self, provider: &Provider, fault: &Fault) {
        let address = |provider: &Provider| provider.model().map(|it| it.endpoint.base_url.clone());
        let is_unreachable =
            fault.status.is_none() && fault.problem.message.contains("cannot be reached");
        let others = self
            .setup
            .listed
            .iter()
            .filter(|it| is_unreachable && address(it) == address(provider));
        let mut names: Vec<_> =
            others.map(|it| it.model_name()).filter(|it| *it != provider.model_name()).collect();
        names.push(provider.model_name());
        let mut benches = self.routing.benches.lock();
        for name in names {
            let bench = benches.entry(name).or_default();
            // Agents that meet one outage together have not met several.
            bench.failures += u32::from(bench.until <= clock::now());
            let rest = FIRST_REST.saturating_mul(1 << bench.failures.saturating_sub(1).min(8));
            let told =
                fault.retry.and_then(|retry| retry.after).filter(|after| *after > FIRST_REST);
            bench.will_pass = fault.retry.is_some();
            let rest = if bench.will_pass { rest.min(LONGEST_REST) } else { LONGEST_REST };
            bench.until = clock::after(clock::now(), told.unwrap_or(rest));
        }
    }
}

impl Agent {
    /// Whether a model other than this one can be asked now.
    pub fn has_stand_in(&self, model: &str) -> bool {
        let mut others = self.session.setup.listed.iter().filter(|it| it.model_name() != model);
        self.is_routed() && others.any(|it| self.session.comeback(it).is_none())
    }

    /// Returns once the request is worth making again, on whichever model the agent then has.
    pub async fn get_around(&self, fault: Fault, spell: &mut Spell) -> Result<(), Halt> {
        let session = &self.session;
        let provider = self.provider();
        let is_counted = matches!(fault.blame, Some(Blame::Allowance(_)));
        let may_wait = is_counted || session.has_been_left();
        let is_providers =
            fault.problem.layer.is_providers() && (fault.blame.is_none() || is_counted);
        if !is_providers || !may_wait && !self.is_routed() {
            return Err(fault.problem.into());
        }
        // A plan that is used up keeps its own time of return.
        if !is_counted {
            session.bench(&provider, &fault);
        }
        let fixed = [provider.clone()];
        let models = if self.is_routed() { &session.setup.listed[..] } else { &fixed };
        spell.switches += 1;
        if (may_wait || spell.switches < models.len()) && self.stand_in(&fault, spell)? {
            return Ok(());
        }
        let is_worth_it = |it: &Provider| may_wait || it.quota_reset().is_some();
        let returns =
            models.iter().filter(|it| is_worth_it(it)).filter_map(|it| session.comeback(it));
        let soonest = returns.filter(|it| it.is_worth_waiting_for).map(|it| it.at).min();
        let last = clock::after(*spell.began.get_or_insert_with(clock::now), LONGEST_WAIT);
        let Some(at) = soonest.filter(|at| *at <= last) else {
            return Err(given_up(fault, soonest).into());
        };
        let is_set = is_counted || fault.retry.is_some_and(|retry| retry.after > Some(FIRST_REST));
        let until = if is_set {
            format!("until {}", clock::time_of_day(at))
        } else {
            "for it to pass".to_owned()
        };
        self.tell_of(&fault, Some(format!("Reins waits {until}")), spell)?;
        self.set_activity(Activity::Retrying { reason: fault.problem.message.clone(), at });
        self.unless_interrupted(clock::sleep_until(at)).await?;
        self.stand_in(&fault, spell)?;
        Ok(())
    }

    /// Returns whether another model has taken over.
    fn stand_in(&self, fault: &Fault, spell: &mut Spell) -> Result<bool, Problem> {
        let from = self.provider().model_name();
        if !self.is_routed() {
            return Ok(false);
        }
        let Some(choice) = self.best_at_hand().filter(|choice| choice.model != from) else {
            return Ok(false);
        };
        let state =
            if kind_of(fault) == Hindrance::Outage { "is failing" } else { "is out of quota" };
        self.tell_of(fault, Some(format!("Reins goes on with {}", choice.model)), spell)?;
        let reason = format!("{} {state}", short_name(&from));
        self.take_seat(&choice, Route { reason, from: Some(from), ..Route::from(&choice) })?;
        Ok(true)
    }

    /// Once for each kind of fault and response, however long the spell.
    pub fn tell_of(
        &self,
        fault: &Fault,
        response: Option<String>,
        spell: &mut Spell,
    ) -> Result<(), Problem> {
        let kind = kind_of(fault);
        let message = &fault.problem.message;
        if spell.told.contains(&(kind, response.clone())) {
            return Ok(());
        }
        spell.told.push((kind, response.clone()));
        // The message starts with the URL, and the model's name says more.
        let rest = message.split_once(' ').map_or(&**message, |(_, rest)| rest);
        let what = format!("{} {}", self.provider().model_name(), text::fit(rest, 160));
        let lacks_access = fault.problem.layer == Layer::Auth;
        self.record(Record::Incident(Incident { kind, what, response, lacks_access }))?;
        // It will not pass by itself, so the user has something to mend.
        if fault.retry.is_none() && kind == Hindrance::Outage {
            self.notify(&*fault.problem.hint)?;
        }
        Ok(())
    }
}

fn kind_of(fault: &Fault) -> Hindrance {
    match (fault.problem.layer, fault.retry) {
        (Layer::Quota, Some(_)) => Hindrance::RateLimit,
        (Layer::Quota, None) => Hindrance::Quota,
        _ => Hindrance::Outage,
    }
}

/// `back` is a time that was too far off to wait for.
fn given_up(Fault { mut problem, .. }: Fault, back: Option<Timestamp>) -> Problem {
    if let Some(back) = back {
        let left = text::roughly(clock::between(clock::now(), back).as_secs_f64());
        problem.hint += &format!(
            " The next try would be in {left}, which is past the 12 hours that Reins waits in all."
        );
    }
    problem
}
