//! Says what a failed request means, and whether trying again can help.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::assembly::StreamError;
use super::chatgpt::explain;
use super::error_kind::{self, ErrorKind};
use super::retry_after;
use crate::config::{Endpoint, NO_SUBSCRIPTIONS};
use crate::protocol::{Layer, Problem, ProblemKind};
use crate::text;

const MAX_MESSAGE_BYTES: usize = 600;
const REWORD: &str = "Asking again would not help. Reword the request, go back with /rewind, or choose another model.";
const CHECK_MODEL: &str =
    "Check the model's name, base_url and wire_api; `reins setup` lists the models.";
const TRY_LATER: &str = "Try again in a moment; the session can go on.";

#[derive(Debug)]
pub struct Fault {
    pub problem: Problem,
    pub retry: Option<Retry>,
    pub cause: Option<FaultCause>,
    /// The HTTP status, if the server answered.
    pub status: Option<u16>,
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { problem, retry: None, cause: None, status: None }
    }
}

impl Fault {
    /// `message` starts with one word for the provider, which [`Self::what_happened`] leaves out.
    pub fn quota_used_up(message: String, hint: &str, resets_at: Option<Timestamp>) -> Self {
        let problem = Problem::new(Layer::Quota, message, hint);
        Self { cause: Some(FaultCause::QuotaUsedUp(resets_at)), ..problem.into() }
    }

    /// The message without the server's address, which [`FaultBuilder::fault`] puts first.
    pub fn what_happened(&self) -> &str {
        let message = &self.problem.message;
        message.split_once(' ').map_or(message, |(_, rest)| rest)
    }

    fn of_kind(self, kind: ProblemKind) -> Self {
        Self { problem: self.problem.of_kind(kind), ..self }
    }

    /// Blames the images of the request, if they may be the cause. Servers refuse images in too
    /// many ways to list, so any bad request without another explanation counts.
    pub(super) fn suspecting_images(self) -> Self {
        let words = self.problem.message.to_lowercase();
        let is_named = words.contains("image") || words.contains("multimodal");
        match (self.status, self.cause) {
            (Some(413), _) => {}
            (Some(400 | 415 | 422), None) if self.problem.layer == Layer::Protocol => {}
            (Some(400 | 404 | 500), None | Some(FaultCause::SignedReasoning)) if is_named => {}
            _ => return self,
        }
        Self { cause: Some(FaultCause::Images), retry: None, ..self }
    }
}

/// What the server objects to, where the engine can do something about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultCause {
    /// Signed or encrypted reasoning.
    SignedReasoning,
    TooLong,
    Images,
    /// The call that the model was writing.
    MalformedCall,
    /// The request itself, on grounds of policy. No other model is asked in this one's place.
    Refusal,
    /// A subscription is used up. The time is that of its reset, if that is known.
    QuotaUsedUp(Option<Timestamp>),
    /// A vendor's agent can have no sandbox here, and the user has not yet let it run without.
    NoSandbox,
}

#[derive(Debug, Clone, Copy)]
pub struct Retry {
    /// How many retries this kind of fault is allowed.
    pub limit: u32,
    /// How long the server asked us to wait.
    pub after: Option<Duration>,
    /// True if the server may only have been busy with our other requests.
    pub may_be_busy: bool,
}

impl Retry {
    pub fn up_to(limit: u32) -> Self {
        Self { limit, after: None, may_be_busy: false }
    }
}

/// Builds the faults of one request.
pub struct FaultBuilder<'a> {
    pub endpoint: &'a Endpoint,
    pub url: &'a Url,
}

impl FaultBuilder<'_> {
    /// The request never got an answer.
    pub fn unreachable(&self, error: &reqwest::Error) -> Fault {
        let cause = deepest_cause(error);
        if error.is_builder() {
            let hint = "Check the key for stray characters, and the system's certificate roots.";
            return self.fault(Layer::Config, &format!("cannot be asked: {cause}"), hint, None);
        }
        let what = format!("cannot be reached: {cause}");
        if what.contains("certificate") {
            let hint =
                "Add its authority to the system's roots, or name a bundle in SSL_CERT_FILE.";
            return self.fault(Layer::Network, &what, hint, None).of_kind(ProblemKind::Unreachable);
        }
        let hint = "Check that the server is running, and base_url, the network and any proxy.";
        let retry = Retry::up_to(self.endpoint.request_retries);
        self.fault(Layer::Network, &what, hint, Some(retry)).of_kind(ProblemKind::Unreachable)
    }

    /// The reply began, then broke off or stalled.
    pub fn cut(&self, how: &str) -> Fault {
        self.fault(Layer::Network, how, TRY_LATER, Some(Retry::up_to(self.endpoint.stream_retries)))
    }

    /// No part of the reply came in time, as when a server keeps requests in a queue of its own.
    pub fn unanswered(&self, how: &str) -> Fault {
        let fault = self.cut(how);
        Fault { retry: fault.retry.map(|retry| Retry { may_be_busy: true, ..retry }), ..fault }
    }

    fn refusal(&self, reason: &str) -> Fault {
        let fault =
            self.fault(Layer::Protocol, &format!("refused the request: {reason}"), REWORD, None);
        Fault { cause: Some(FaultCause::Refusal), ..fault }.of_kind(ProblemKind::Refusal)
    }

    pub fn broken(&self, broken: StreamError) -> Fault {
        match broken {
            StreamError::Cut => self.cut("broke off in the middle of a reply"),
            StreamError::Garbled(chunk) => self.cut(&format!("sent a broken event: {chunk}")),
            StreamError::Reported(error) => self.error_response(
                error_kind::status_of(&error),
                &HeaderMap::new(),
                &error.to_string(),
            ),
            StreamError::Refused(reason) => self.refusal(&reason),
            StreamError::MalformedCall(reason) => Fault {
                cause: Some(FaultCause::MalformedCall),
                ..self.broken(StreamError::Stopped(reason))
            },
            StreamError::Stopped(reason) => self.cut(&format!("gave up on the reply ({reason})")),
        }
    }

    pub fn nonsense(&self, what: &str) -> Fault {
        let hint = format!(
            "Check base_url, which usually ends in /v1, and that the server speaks wire_api = \"{}\".",
            self.endpoint.wire
        );
        self.fault(Layer::Protocol, what, &hint, None)
    }

    pub fn error_response(&self, status: u16, headers: &HeaderMap, body: &str) -> Fault {
        let id = request_id(headers).map(|id| format!(" (request {id})")).unwrap_or_default();
        let (kind, key_hint) = (ErrorKind::of(status, body), self.key_hint());
        let mut what = format!("answered {status}");
        let (layer, hint, cause) = match kind {
            ErrorKind::Refusal => return self.refusal(&(own_words(body) + &id)),
            ErrorKind::SpendLimit if self.endpoint.account.is_some() => {
                what = "says that a usage limit is reached".to_owned();
                (Layer::Quota, "Choose another model with /model or -m.", None)
            }
            ErrorKind::SpendLimit => {
                what = "says that the credit or a spend limit is used up".to_owned();
                let hint =
                    "Add credit or raise the limit, or choose another model with /model or -m.";
                (Layer::Quota, hint, None)
            }
            ErrorKind::Auth => (Layer::Auth, &*key_hint, None),
            ErrorKind::RateLimit => {
                (Layer::Quota, "Wait for the rate limit to reset; the session can go on.", None)
            }
            ErrorKind::MalformedCall => {
                (Layer::Protocol, TRY_LATER, Some(FaultCause::MalformedCall))
            }
            ErrorKind::TooLong => (
                Layer::Protocol,
                "The conversation is too long for this model. Start a new one with /new, or choose a larger model with /model.",
                Some(FaultCause::TooLong),
            ),
            ErrorKind::SignedReasoning => {
                (Layer::Protocol, CHECK_MODEL, Some(FaultCause::SignedReasoning))
            }
            ErrorKind::NotFound => (Layer::Config, CHECK_MODEL, None),
            ErrorKind::Redirect => (
                Layer::Config,
                "It points to another host. If that one may have your key, make it the base_url.",
                None,
            ),
            ErrorKind::Transient => (Layer::Network, TRY_LATER, None),
            ErrorKind::BadRequest => (
                Layer::Protocol,
                "Check that this model exists and can call tools; `reins setup` lists the models.",
                None,
            ),
        };
        let is_retried = match headers.get("x-should-retry") {
            Some(advice) if kind != ErrorKind::SpendLimit => advice == "true",
            _ => matches!(kind, ErrorKind::RateLimit | ErrorKind::Transient),
        };
        let retry = is_retried.then(|| Retry {
            limit: self.endpoint.request_retries,
            after: retry_after::find(headers, body),
            may_be_busy: matches!(status, 429 | 503),
        });
        let fault = self.fault(layer, &format!("{what}: {}{id}", own_words(body)), hint, retry);
        let fault = Fault { cause, status: Some(status), ..fault }.of_kind(match kind {
            ErrorKind::TooLong => ProblemKind::ContextOverflow,
            _ => ProblemKind::ErrorResponse,
        });
        match &self.endpoint.account {
            Some(account) => explain(fault, body, &account.provider),
            None => fault,
        }
    }

    fn key_hint(&self) -> String {
        match self.endpoint.key {
            Some(_) => format!(
                "Check the key in {}, or run `reins setup`. {NO_SUBSCRIPTIONS}",
                self.endpoint.key_source
            ),
            None => {
                "No key was sent. Set env_key for this provider, or run `reins setup`.".to_owned()
            }
        }
    }

    pub fn fault(&self, layer: Layer, what: &str, hint: &str, retry: Option<Retry>) -> Fault {
        // The message has neither the URL's password and query, nor a key that the server echoes.
        let mut message =
            format!("{}{} {what}", self.url.origin().ascii_serialization(), self.url.path());
        if let Some(key) = self.endpoint.key.as_deref().filter(|key| key.len() >= 8) {
            message = message.replace(key, "[key]");
        }
        Fault { retry, ..Problem::new(layer, text::clip(&message, MAX_MESSAGE_BYTES), hint).into() }
    }
}

pub(super) fn deepest_cause(error: &reqwest::Error) -> &dyn std::error::Error {
    let mut cause: &dyn std::error::Error = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause
}

/// The message in any of the shapes that servers wrap it in, with the field that it is about.
pub(super) fn own_words(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error/message", "/0/error/message", "/message", "/error", "/detail", ""];
    let words = places.iter().find_map(|place| json.pointer(place)?.as_str()).unwrap_or(body);
    let mut words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let error = json.get("error").unwrap_or(&json);
    if let Some(field) = error["param"].as_str().filter(|field| !words.contains(field)) {
        words = format!("{field}: {words}");
    }
    // OpenRouter's message says only that the model's host failed, and this is the host's error.
    match &error["metadata"]["raw"] {
        Value::Null => words,
        Value::String(raw) => format!("{words}: {}", own_words(raw)),
        raw => format!("{words}: {}", own_words(&raw.to_string())),
    }
}

fn request_id(headers: &HeaderMap) -> Option<&str> {
    ["x-request-id", "x-oai-request-id", "request-id"]
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok())
}
