//! Asks a model for one reply. Wire formats stay in here: outside there is one message type.
//!
//! A reply comes back whole or not at all, so no caller can act on half of one.

mod anthropic;
mod assembly;
mod chat;
mod fault;
mod gemini;
mod http;
mod quirks;
mod responses;
mod scripted;
mod sse;
mod wire;

pub use fault::{Blame, Fault, Retry};
pub use http::list_models;
pub use scripted::Script;

use crate::config::{Model, Prices};
use crate::protocol::{Delta, Message, Reply, ToolSpec, Usage};

pub enum Provider {
    Http(Box<http::Server>),
    Scripted(Script),
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    pub may_call: bool,
}

/// Receives a reply's pieces as they arrive.
pub type Progress<'a> = &'a mut (dyn FnMut(Delta) + Send);

impl Provider {
    pub fn http(model: Model) -> Self {
        Self::Http(Box::new(http::Server::new(model)))
    }

    pub fn model_name(&self) -> &str {
        match self {
            Self::Http(server) => &server.model.name,
            Self::Scripted(_) => "scripted model",
        }
    }

    pub fn context_window(&self) -> Option<u64> {
        match self {
            Self::Http(server) => server.model.settings.context,
            Self::Scripted(_) => None,
        }
    }

    pub fn max_output(&self) -> Option<u64> {
        match self {
            Self::Http(server) => server.model.settings.max_output,
            Self::Scripted(_) => None,
        }
    }

    /// One attempt. The fault says whether another is worth making.
    pub async fn reply(
        &self,
        request: Request<'_>,
        progress: Progress<'_>,
    ) -> Result<Reply, Fault> {
        let mut reply = match self {
            Self::Http(server) => {
                let mut reply = server.reply(request, progress).await?;
                let priced = server.model.settings.prices.zip(reply.usage);
                reply.cost = priced
                    .map(|(prices, usage)| cost(prices, usage, reply.cache_writes))
                    .or(reply.cost);
                reply
            }
            Self::Scripted(script) => script.reply(request.messages, progress).await,
        };
        self.model_name().clone_into(&mut reply.model);
        Ok(reply)
    }
}

/// What Anthropic and OpenAI charge for writing to their caches, beside plain input.
const CACHE_WRITE_SURCHARGE: f64 = 1.25;

fn cost(prices: Prices, usage: Usage, cache_writes: u64) -> f64 {
    let fresh =
        usage.input.saturating_sub(usage.cached).saturating_sub(cache_writes) as f64 * prices.input;
    let cached = usage.cached as f64 * prices.cached.unwrap_or(prices.input);
    let written =
        cache_writes as f64 * prices.cache_write.unwrap_or(prices.input * CACHE_WRITE_SURCHARGE);
    (fresh + cached + written + usage.output as f64 * prices.output) / 1e6
}
