//! Which model answers, and changing it in mid-session.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::agent::Agent;
use super::hub::WatcherId;
use super::session::Session;
use crate::protocol::{AgentId, Event, Problem, Record};
use crate::provider::Provider;

/// Below this, most of a turn goes into making room.
const CRAMPED: u64 = 16_000;

#[derive(Clone)]
pub struct Seat {
    pub provider: Arc<Provider>,
    /// The router's choice, in place of the model's configured one.
    pub effort: Option<String>,
    /// Learned from a server that called a request too long.
    pub served_window: Option<usize>,
    /// The window that the watchers have been told.
    told: Option<u64>,
}

impl Seat {
    pub fn new(provider: Arc<Provider>) -> Self {
        Self { told: provider.context_window(), provider, effort: None, served_window: None }
    }

    pub fn at(self, effort: Option<String>) -> Self {
        Self { effort, ..self }
    }

    /// The configured one, unless the server has shown that it serves less.
    pub fn window(&self) -> Option<usize> {
        let configured = self.provider.context_window().map(|tokens| tokens as usize);
        configured.into_iter().chain(self.served_window).min()
    }
}

impl Agent {
    pub fn seat(&self) -> MutexGuard<'_, Seat> {
        self.own_seat.as_ref().unwrap_or(&self.session.seat).lock()
    }

    pub fn provider(&self) -> Arc<Provider> {
        self.seat().provider.clone()
    }
}

impl Session {
    pub fn provider(&self) -> Arc<Provider> {
        self.seat.lock().provider.clone()
    }

    /// A request that is under way finishes on the model that it went to.
    pub fn set_model(&self, name: &str) -> Result<(), Problem> {
        let provider = self.setup.roster.open(Some(name))?;
        let (name, context) = (provider.model_name(), provider.context_window());
        self.record(&AgentId::main(), Record::Model { name: name.clone() })?;
        self.routing.stop();
        *self.seat.lock() = Seat::new(provider.into());
        self.hub().broadcast(&Event::Model { name, context });
        Ok(())
    }

    /// Passes on what the server has told of its window since the last call.
    pub fn announce_window(&self, agent: &AgentId) -> Result<(), Problem> {
        let Some(model) = self.provider().model() else { return Ok(()) };
        let context = model.settings.context;
        if std::mem::replace(&mut self.seat.lock().told, context) == context {
            return Ok(());
        }
        self.hub().broadcast(&Event::Model { name: model.name.clone(), context });
        match context.zip(model.endpoint.loader) {
            Some((window @ ..CRAMPED, loader)) => {
                let text = format!(
                    "{} is served with only {window} tokens. {}",
                    model.name, loader.advice
                );
                self.record(agent, Record::Notice { text })
            }
            Some(_) | None => Ok(()),
        }
    }

    /// The variables that even a command outside the sandbox does not get.
    pub fn withheld_variables(&self) -> Vec<String> {
        let in_use = self.provider().model().map(|model| model.endpoint.key_source.clone());
        let in_use = in_use.filter(|source| self.setup.roster.environment.has(source));
        self.setup.boundary.withheld.iter().cloned().chain(in_use).collect()
    }

    /// A slow provider holds up no other.
    pub fn list_models(self: Arc<Self>, watcher: WatcherId) {
        let providers = self.setup.roster.providers(&self.provider().model_name());
        if providers.is_empty() {
            self.hub().send(watcher, Event::Models { offers: Vec::new(), problem: None });
        }
        for provider in providers {
            let session = self.clone();
            tokio::spawn(async move {
                let (offers, problem) = session.setup.roster.offers(&provider).await;
                session.hub().send(watcher, Event::Models { offers, problem });
            });
        }
    }
}
