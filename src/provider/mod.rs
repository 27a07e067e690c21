//! Asks a model for one reply. Wire formats stay in this module: outside there is one message type.
//!
//! A reply comes back whole or not at all, so no caller can act on half of one.

mod anthropic;
mod assembly;
mod chat;
pub mod chatgpt;
mod error_kind;
mod fault;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gemini;
mod http;
mod key;
mod listing;
mod quirks;
mod quota_counter;
mod registry;
mod responses;
mod retry_after;
mod scripted;
mod search;
mod server;
mod sse;
mod stall;
mod trace;
mod vendor;
mod wire;
mod wire_choice;

use std::sync::Arc;

use jiff::Timestamp;

pub use fault::{Fault, FaultCause, Retry};
pub use http::{client, is_loopback};
pub use registry::ProviderRegistry;
pub use scripted::Script;
pub use search::{MAX_SEARCHES, SearchApi, SearchRequest, SearchResponse};
pub use server::{ModelServer, ProviderContext};
pub use trace::Trace;
pub use vendor::{
    DEFAULT_MODEL, OwnCall, OwnEffect, Permission, SessionClaim, VendorAgent, VendorHost,
    Workplace, end_programs, mcp_relay,
};
pub use wire::EncodedPrefixCache;

use crate::config::Model;
use crate::protocol::{Delta, Effort, Message, Problem, Reply, ToolSpec};

pub enum Provider {
    Http(Box<ModelServer>),
    /// The user's own agent from a vendor, which works with our tools.
    Vendor(Box<VendorAgent>),
    Scripted(Script),
    /// No model is set up, for this reason. Some sessions can begin without one.
    Absent(Problem),
    /// A subscription that could not be opened. It keeps its place, so that no key takes it unasked.
    Unopened {
        name: String,
        problem: Problem,
    },
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Message],
    /// The cache from this conversation's earlier requests, or a new one.
    pub prefix_cache: &'a EncodedPrefixCache,
    pub tools: &'a [ToolSpec],
    pub may_call: bool,
    /// Tells this conversation from others, so that its requests reach the same cache.
    pub conversation: &'a str,
    /// The session's or the router's effort, which the model may not have.
    pub effort: Option<&'a str>,
    /// The most output tokens that the cost budget allows.
    pub budget_max_output: Option<u64>,
    /// Estimates the size of the request, for a provider that may not report it.
    pub input_tokens: &'a (dyn Fn() -> usize + Sync),
    /// Set for a step of a vendor's agent that works with its own tools.
    pub workplace: Option<&'a dyn Workplace>,
}

pub type DeltaSink<'a> = &'a mut (dyn FnMut(Delta) + Send);

impl Provider {
    pub fn unopened(name: &str, problem: Problem) -> Self {
        let message = format!("{name} cannot be used: {}", problem.message);
        Self::Unopened { name: name.to_owned(), problem: Problem { message, ..problem } }
    }

    pub fn model(&self) -> Option<Arc<Model>> {
        match self {
            Self::Http(server) => Some(server.model()),
            Self::Vendor(agent) => Some(agent.model()),
            Self::Scripted(_) | Self::Absent(_) | Self::Unopened { .. } => None,
        }
    }

    pub fn model_name(&self) -> String {
        match self {
            Self::Http(server) => server.model().name.clone(),
            Self::Vendor(agent) => agent.model().name.clone(),
            Self::Scripted(_) => "scripted model".to_owned(),
            Self::Absent(_) => "no model".to_owned(),
            Self::Unopened { name, .. } => name.clone(),
        }
    }

    pub fn context_window(&self) -> Option<u64> {
        self.model()?.settings.context
    }

    pub fn max_output(&self) -> Option<u64> {
        self.model()?.max_output()
    }

    /// The levels that a request would not ask for if they were chosen.
    pub fn missing_efforts(&self) -> Vec<Effort> {
        let is_missing = |level: &Effort| {
            let name = level.to_string();
            self.effort(Some(&name)) != Some(name)
        };
        <Effort as clap::ValueEnum>::value_variants().iter().copied().filter(is_missing).collect()
    }

    /// The effort that a request asks for, where `chosen` is the session's or the router's.
    pub fn effort(&self, chosen: Option<&str>) -> Option<String> {
        match self {
            Self::Http(server) => server.effort(chosen),
            Self::Vendor(agent) => agent.effort(chosen),
            Self::Scripted(_) | Self::Absent(_) | Self::Unopened { .. } => None,
        }
    }

    pub fn vendor(&self) -> Option<&VendorAgent> {
        if let Self::Vendor(agent) = self { Some(agent) } else { None }
    }

    /// Whether this is a vendor's agent that works in the workspace with tools of its own.
    pub fn has_own_tools(&self) -> bool {
        let has =
            |model: Arc<Model>| model.endpoint.program.as_ref().is_some_and(|it| it.own_tools);
        self.model().is_some_and(has)
    }

    /// Whether a subscription pays for the requests, so that they cost nothing more.
    pub fn is_flat_rate(&self) -> bool {
        matches!(self, Self::Unopened { .. })
            || self.model().is_some_and(|model| model.endpoint.is_flat_rate)
    }

    /// Whether the requests go with a ChatGPT login. A provider's name does not tell that.
    pub fn is_on_chatgpt(&self) -> bool {
        self.model().is_some_and(|model| model.endpoint.account.is_some())
    }

    /// Whether a request adds to a bill. With no price known, a server that takes a key does.
    pub fn costs_money(&self) -> bool {
        let is_free = |model: Arc<Model>| match model.settings.prices {
            Some(prices) => prices.input == 0.0 && prices.output == 0.0,
            None => {
                let endpoint = &model.endpoint;
                endpoint.key.is_none()
                    && endpoint.key_command.is_none()
                    && endpoint.headers.is_empty()
            }
        };
        !self.is_flat_rate() && !matches!(self, Self::Http(server) if is_free(server.model()))
    }

    /// When the flat-rate plan allows the next request, if its quota is used up.
    pub fn quota_reset(&self) -> Option<Timestamp> {
        if let Self::Http(server) = self { server.quota_reset() } else { None }
    }

    /// Makes one attempt at the provider's own web search.
    pub async fn search(&self, request: SearchRequest<'_>) -> Result<SearchResponse, Problem> {
        match self {
            Self::Http(server) => server.search(request).await.map_err(|fault| fault.problem),
            Self::Vendor(_) | Self::Scripted(_) | Self::Absent(_) | Self::Unopened { .. } => {
                Err(Problem::config("this model cannot search", "Set `service` under [search]."))
            }
        }
    }

    /// Makes one attempt. A fault says whether a retry can help.
    pub async fn reply(
        &self,
        request: Request<'_>,
        on_delta: DeltaSink<'_>,
    ) -> Result<Reply, Fault> {
        match self {
            Self::Absent(problem) | Self::Unopened { problem, .. } => Err(problem.clone().into()),
            Self::Http(server) => server.reply(request, on_delta).await,
            Self::Vendor(agent) => agent.reply(request, on_delta).await,
            Self::Scripted(script) => Ok(Reply {
                model: self.model_name(),
                ..script.reply(request.messages, on_delta).await
            }),
        }
    }
}
