//! Puts one agent on a model of the user's list: when a task starts, when its work keeps failing, and
//! when its provider does. The router chooses; this gathers what the router goes by.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::clock;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::services::{AgentLog, ModelChoice, ModelPool};
use crate::plan::Task;
use crate::protocol::{Problem, Record, Route, Topic};
use crate::provider::Provider;
use crate::router::{self, Predictor, RouteChoice, RouteRequest};

/// How long providers keep a cached prefix that nobody sends.
const CACHE_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// After this many rejections, a stronger model takes over.
const MAX_STRIKES: u32 = 2;
const HANDOVER: &str = "You take this task over from another model, whose work kept failing. All that \
                        it read, tried and was told is above, and its changes are in the files. Don't take its approach \
                        to be right.";

/// What an agent is working on, as far as that bears on the choice of its model.
#[derive(Default)]
pub struct Workload {
    pub task: Task,
    pub checks: Vec<String>,
    /// The effort of the other open tasks, which share the budget that is left.
    pub others_effort: u32,
    /// True for a search, which the cheapest model can do.
    pub is_search: bool,
}

pub struct ModelSelector {
    pool: Arc<ModelPool>,
    log: AgentLog,
    workload: Box<dyn Fn() -> Workload + Send + Sync>,
    /// A sub-agent's own model. Without one, an agent uses the session's.
    own: Mutex<Option<ModelChoice>>,
    /// True if the user has named this agent's model, so the router leaves it alone.
    is_named: bool,
    is_route_due: bool,
    /// How often the present model's work has been rejected.
    strikes: u32,
}

impl ModelSelector {
    pub fn new(
        pool: Arc<ModelPool>,
        log: AgentLog,
        named: Option<Arc<Provider>>,
        workload: impl Fn() -> Workload + Send + Sync + 'static,
    ) -> Self {
        let (is_named, own) = (named.is_some(), Mutex::new(named.map(ModelChoice::new)));
        Self {
            pool,
            log,
            workload: Box::new(workload),
            own,
            is_named,
            is_route_due: true,
            strikes: 0,
        }
    }

    pub fn pool(&self) -> &ModelPool {
        &self.pool
    }

    pub fn log(&self) -> &AgentLog {
        &self.log
    }

    pub fn current(&self) -> ModelChoice {
        self.own.lock().clone().unwrap_or_else(|| self.pool.current().clone())
    }

    pub fn model_name(&self) -> String {
        self.current().provider.model_name()
    }

    pub fn set_served_window(&self, tokens: usize) {
        match &mut *self.own.lock() {
            Some(own) => own.served_window = Some(tokens),
            None => self.pool.current().served_window = Some(tokens),
        }
    }

    pub fn is_routed(&self) -> bool {
        !self.is_named && self.pool.dial().is_some()
    }

    /// Has the model chosen again before the next request, since that starts a new task.
    pub fn route_again(&mut self) {
        self.is_route_due = true;
    }

    pub async fn route_if_due(&mut self, interrupt: &Interrupt) -> Result<(), Halt> {
        if std::mem::take(&mut self.is_route_due) && self.is_routed() {
            interrupt.race(self.pool.load_past_jobs()).await?;
            if let Some(choice) = self.best_available() {
                self.switch_to(&choice, Route::from(&choice))?;
            }
        }
        Ok(())
    }

    /// Moves an agent off a model that is held back, as the list's first may be. With no model
    /// available it goes to a subscription, whose refusal then leads to the question.
    pub fn leave_paid_model(&self) -> Result<(), Problem> {
        let paid = self.pool.paid_fallback();
        if !self.is_routed() || !paid.holds_back(&self.current().provider) {
            return Ok(());
        }
        if let Some(choice) = self.best_available() {
            return self.switch_to(&choice, Route::from(&choice));
        }
        let Some((next, _)) = paid.next_subscription(self.pool.cooldowns()) else { return Ok(()) };
        let reason = "the others cost money".to_owned();
        let route = Route { model: next.model_name(), reason, ..Route::default() };
        self.take(ModelChoice::new(next.clone()), route)
    }

    /// Counts a rejection. Returns whether it is time for a stronger model.
    pub fn strike(&mut self) -> bool {
        self.strikes += 1;
        self.strikes >= MAX_STRIKES
    }

    /// Returns whether a stronger model has taken over. `why` says how the present one failed.
    pub fn escalate(&mut self, why: &str) -> Result<bool, Problem> {
        if !self.is_routed() {
            return Ok(false);
        }
        let Some(choice) = self.stronger(&self.pool.experience()) else { return Ok(false) };
        let (reason, from) = (why.to_owned(), Some(self.model_name()));
        self.switch_to(
            &choice,
            Route { reason, from, is_escalation: true, ..Route::from(&choice) },
        )?;
        self.log.brief(Topic::Handover, HANDOVER)?;
        self.strikes = 0;
        Ok(true)
    }

    fn stronger(&self, experience: &Predictor) -> Option<RouteChoice> {
        let mut need = self.need(&(self.workload)());
        need.failed.push(self.model_name());
        router::choose(experience, &need)
    }

    /// The model that an escalation would go to if the user agreed to pay, where it has no other.
    pub fn stronger_if_paid(&self) -> Option<String> {
        let is_stuck = self.is_routed() && self.stronger(&self.pool.experience()).is_none();
        let choice = is_stuck.then(|| self.stronger(&self.pool.experience_if_paid()))??;
        let provider = self.pool.resolve(&choice)?.provider;
        self.pool.paid_fallback().holds_back(&provider).then_some(choice.model)
    }

    /// The router's choice: a model stronger than those that have failed, if one can be had.
    pub fn best_available(&self) -> Option<RouteChoice> {
        let (experience, workload) = (self.pool.experience(), (self.workload)());
        let mut need = self.need(&workload);
        if workload.is_search {
            return router::cheapest(&experience, &need, "a search needs only the cheapest");
        }
        loop {
            match router::choose(&experience, &need) {
                None if need.failed.pop().is_some() => {}
                choice => return choice,
            }
        }
    }

    /// The cheapest model that takes a request of this size, unless that is the present one.
    pub fn cheaper_for(&self, tokens: usize) -> Option<ModelChoice> {
        if !self.is_routed() {
            return None;
        }
        let need = RouteRequest { context: tokens as u64, ..RouteRequest::default() };
        let choice = router::cheapest(&self.pool.experience(), &need, "")?;
        self.pool.resolve(&choice).filter(|_| choice.model != self.model_name())
    }

    pub fn switch_to(&self, choice: &RouteChoice, mut route: Route) -> Result<(), Problem> {
        let Some(mut next) = self.pool.resolve(choice) else { return Ok(()) };
        // A change of effort alone would lose the cached prefix too.
        if self.cached_by().as_ref() == Some(&choice.model) && self.model_name() == choice.model {
            next = self.current();
            route.effort.clone_from(&next.effort);
        }
        self.take(next, route)
    }

    /// Only the main agent's switch changes the session's model.
    fn take(&self, next: ModelChoice, route: Route) -> Result<(), Problem> {
        self.log.record(Record::Route(route))?;
        if self.log.id().is_main() {
            self.pool.switch_to(next);
        } else {
            *self.own.lock() = Some(next);
        }
        Ok(())
    }

    /// The model whose provider still has this agent's context in its cache.
    fn cached_by(&self) -> Option<String> {
        let (model, at) = self.log.state(|state| state.cached_by.clone())?;
        (clock::between(at, clock::now()) < CACHE_LIFETIME).then_some(model)
    }

    fn need(&self, Workload { task, checks, others_effort, .. }: &Workload) -> RouteRequest {
        let share = f64::from(task.effort()) / f64::from(task.effort() + others_effort);
        let (failed, tokens) = self
            .log
            .state(|state| (state.failed_models.clone(), state.counted.max(state.estimated)));
        RouteRequest {
            failed,
            context: tokens as u64,
            cached_model: self.cached_by(),
            ..self.pool.need(task, checks, share)
        }
    }
}
