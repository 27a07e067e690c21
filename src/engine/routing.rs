//! Puts each agent on a model of the user's list: at the start of a task, when its work keeps
//! failing, and when its provider does. The choice is the router's; this gathers what that goes by.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::agent::{Agent, Halt};
use super::blocking;
use super::models::Seat;
use super::outages::Bench;
use super::session::Session;
use crate::clock;
use crate::plan::{Dial, Task, TaskState};
use crate::policy::Verdict;
use crate::protocol::{AgentId, Event, Mode, Problem, Record, Role, Route, Topic};
use crate::provider::Provider;
use crate::router::{self, Candidate, Choice, Experience, Need};
use crate::stats::{self, Job};

/// How long providers keep a prefix that nobody sends.
const CACHE_LIFE: Duration = Duration::from_secs(5 * 60);
const STRIKES: u32 = 2;
const HANDOVER: &str = "You take this task over from another model, whose work kept failing. All that \
    it read, tried and was told is above, and its changes are in the files. Don't take its approach \
    to be right.";

#[derive(Default)]
pub struct Routing {
    /// `None` while the model is fixed.
    dial: Mutex<Option<Dial>>,
    /// By model.
    pub benches: Mutex<HashMap<String, Bench>>,
    /// The jobs of earlier sessions.
    past: OnceCell<Vec<Job>>,
}

impl Routing {
    pub fn new(dial: Option<Dial>) -> Self {
        Self { dial: dial.into(), ..Self::default() }
    }

    pub fn dial(&self) -> Option<Dial> {
        *self.dial.lock()
    }

    pub fn stop(&self) {
        *self.dial.lock() = None;
    }
}

impl Session {
    pub fn set_dial(&self, dial: Dial) -> Result<(), Problem> {
        if self.setup.listed.is_empty() {
            let hint =
                "List them under `models` in [routing], weakest first, and start without -m.";
            return Err(Problem::config("there are no models to choose from", hint));
        }
        self.record(&AgentId::main(), Record::Dial { dial })?;
        *self.routing.dial.lock() = Some(dial);
        Ok(())
    }

    /// Reads the user's history, once.
    pub async fn recall(&self) {
        let home = self.setup.home.clone();
        let own = self.id();
        let is_blank = self.setup.evaluation.is_some();
        let read = move || if is_blank { Vec::new() } else { stats::recent(&home, &own) };
        self.routing.past.get_or_init(|| blocking(read)).await;
    }

    /// Of earlier sessions, as far as they have been recalled, and then of this one.
    pub fn gather<T>(&self, pick: impl Fn(&Job) -> Option<T>) -> Vec<T> {
        let mut all: Vec<_> =
            self.routing.past.get().into_iter().flatten().filter_map(&pick).collect();
        self.state(|state| all.extend(state.logbook.jobs.iter().filter_map(&pick)));
        all
    }

    /// Of the user's list, or else of the one model in use.
    pub fn experience(&self) -> Experience {
        let fixed = [self.provider()];
        let providers = if self.routing.dial().is_some() { &self.setup.listed[..] } else { &fixed };
        let mut experience =
            Experience::new(providers.iter().map(|it| self.candidate(it)).collect());
        self.gather(Job::lesson).iter().for_each(|lesson| experience.learn(lesson));
        experience
    }

    fn candidate(&self, provider: &Provider) -> Candidate {
        let name = provider.model_name();
        let Some(model) = provider.model() else {
            return Candidate { name, ..Candidate::default() };
        };
        let settings = &model.settings;
        let is_open = self.routing.dial().is_some() && settings.reasoning_effort.is_none();
        // One reply of unknown cost would end the work.
        let is_unaccountable = self.setup.max_cost.is_some()
            && self.routing.dial().is_some()
            && settings.prices.is_none()
            && model.endpoint.quota.is_none();
        Candidate {
            name,
            prices: settings.prices,
            is_flat_rate: model.endpoint.quota.is_some(),
            efforts: settings.efforts.clone().filter(|_| is_open).unwrap_or_default(),
            window: settings.context,
            is_out: self.comeback(provider).is_some()
                || is_unaccountable && self.setup.listed.iter().any(|it| is_priced(it)),
        }
    }

    /// For a task that has not begun, and that may take `share` of what is left of the budget.
    pub fn need(&self, task: &Task, checks: &[String], share: f64) -> Need {
        let spent = self.state(|state| state.tally.cost()).unwrap_or(0.0);
        Need {
            difficulty: task.rating(),
            dial: task.dial.or(self.routing.dial()).unwrap_or_default(),
            catch: router::chance_to_catch(checks),
            allowance: self.setup.max_cost.map(|most| (most - spent).max(0.0) * share),
            ..Need::default()
        }
    }

    fn seat_for(&self, choice: &Choice) -> Option<Seat> {
        let provider = self.setup.listed.iter().find(|it| it.model_name() == choice.model);
        provider.map(|provider| Seat::new(Arc::clone(provider)).at(choice.effort.clone()))
    }
}

impl Agent {
    pub fn is_routed(&self) -> bool {
        !self.has_named_model && self.session.routing.dial().is_some()
    }

    /// At the start of a task or a turn.
    pub async fn route(&self) -> Result<(), Halt> {
        if self.is_routed() {
            self.unless_interrupted(self.session.recall()).await?;
            if let Some(choice) = self.best_at_hand() {
                self.take_seat(&choice, Route::from(&choice))?;
            }
        }
        Ok(())
    }

    /// For work that is sent back. The second time, a stronger model takes over, if there is one.
    pub fn strike(&mut self, why: &str) -> Result<bool, Problem> {
        // No model does better at work that it is not allowed to begin.
        let verdict = self.session.policy(|policy| policy.judge_edit());
        self.strikes += u32::from(!matches!(verdict, Verdict::Deny(_)));
        Ok(self.strikes >= STRIKES && self.escalate(why)?)
    }

    /// Returns whether a stronger model has taken over. `why` is about the one before it.
    pub fn escalate(&mut self, why: &str) -> Result<bool, Problem> {
        if !self.is_routed() {
            return Ok(false);
        }
        let from = self.provider().model_name();
        let mut need = self.need();
        need.failed.push(from.clone());
        let Some(choice) = router::choose(&self.session.experience(), &need) else {
            return Ok(false);
        };
        let reason = why.to_owned();
        self.take_seat(
            &choice,
            Route { reason, from: Some(from), is_escalation: true, ..Route::from(&choice) },
        )?;
        self.brief(Topic::Handover, HANDOVER)?;
        self.repeats = Default::default();
        self.strikes = 0;
        Ok(true)
    }

    /// Stronger than those that have failed, as far as one can be had.
    pub fn best_at_hand(&self) -> Option<Choice> {
        let experience = self.session.experience();
        let mut need = self.need();
        if self.role == Role::Explorer {
            return router::cheapest(&experience, &need, "a search needs only the cheapest");
        }
        loop {
            match router::choose(&experience, &need) {
                None if need.failed.pop().is_some() => {}
                choice => return choice,
            }
        }
    }

    /// The cheapest that can take a request of this size, if that is not its own.
    pub fn seat_for_summary(&self, tokens: usize) -> Option<Seat> {
        if !self.is_routed() {
            return None;
        }
        let need = Need { context: tokens as u64, ..Need::default() };
        let choice = router::cheapest(&self.session.experience(), &need, "")?;
        self.session.seat_for(&choice).filter(|_| choice.model != self.provider().model_name())
    }

    pub fn take_seat(&self, choice: &Choice, mut route: Route) -> Result<(), Problem> {
        let Some(seat) = self.session.seat_for(choice) else { return Ok(()) };
        let (name, context) = (choice.model.clone(), seat.provider.context_window());
        // Another effort would cost the cache too.
        if self.warm_model().as_ref() == Some(&name) && self.provider().model_name() == name {
            route.effort = self.seat().effort.clone();
        } else {
            *self.seat() = seat;
        }
        self.record(Record::Route(route))?;
        if self.id.is_main() {
            self.session.hub().broadcast(&Event::Model { name, context });
        }
        Ok(())
    }

    /// Of the other sub-agents whose tasks are still open.
    fn effort_of_others(&self) -> u32 {
        let is_open = |state: TaskState| matches!(state, TaskState::Waiting | TaskState::Running);
        self.session.state(|state| {
            let others = state.roll.members.values().filter(|it| it.member.agent != self.id);
            others.filter(|it| is_open(it.state)).map(|it| it.member.task.effort()).sum()
        })
    }

    fn warm_model(&self) -> Option<String> {
        let (model, at) = self.state(|state| state.cached_by.clone())?;
        (clock::between(at, clock::now()) < CACHE_LIFE).then_some(model)
    }

    fn need(&self) -> Need {
        let (task, checks, share) = match self.role {
            // No check judges a plan.
            Role::Main if self.mode() == Mode::Plan => (Task::default(), Vec::new(), 1.0),
            Role::Main => {
                let checks =
                    [self.session.own_checks(), self.state(|state| state.plan_checks.clone())];
                (self.task_in_place().unwrap_or_default(), checks.concat(), 1.0)
            }
            _ => {
                let task = self.task();
                let share =
                    f64::from(task.effort()) / f64::from(task.effort() + self.effort_of_others());
                (task.clone(), task.checks, share)
            }
        };
        let (failed, context) =
            self.state(|state| (state.failed_models.clone(), state.counted.max(state.estimated)));
        Need {
            failed,
            context: context as u64,
            warm: self.warm_model(),
            ..self.session.need(&task, &checks, share)
        }
    }
}

fn is_priced(provider: &Provider) -> bool {
    provider.model().is_some_and(|model| model.settings.prices.is_some())
}
