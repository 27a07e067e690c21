//! Failures as the user sees them: where it broke, what happened and what to do next.

use std::fmt;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Config,
    Auth,
    Protocol,
    Network,
    Quota,
    Tool,
    Command,
    Sandbox,
    Verification,
    State,
}

impl Layer {
    /// Whether a failure in this layer lies between Reins and a model.
    pub fn is_provider(self) -> bool {
        matches!(self, Self::Config | Self::Auth | Self::Protocol | Self::Network | Self::Quota)
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub layer: Layer,
    pub message: String,
    /// The next step. It is required, so that no error goes without one.
    pub hint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ProblemKind>,
}

/// The problems that code reacts to. Nothing decides by a problem's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// The request does not fit the model's window.
    ContextOverflow,
    /// No model is set up, or its key is missing.
    NoLogin,
    /// The server gave no answer at all.
    Unreachable,
    /// The server answered with an error.
    ErrorResponse,
    /// The provider will not answer the request, on grounds of its policy.
    Refusal,
}

impl Problem {
    pub fn new(layer: Layer, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { layer, message: message.into(), hint: hint.into(), kind: None }
    }

    /// What goes before the message, such as `network error`.
    pub fn label(&self) -> String {
        match self.kind {
            Some(ProblemKind::Refusal) => "refusal".to_owned(),
            _ => format!("{} error", self.layer),
        }
    }

    /// The message and the next step, for a place that has only one line.
    pub fn sentence(&self) -> String {
        format!("{}. {}", crate::text::capitalized(&self.message), self.hint)
    }

    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub fn config(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Layer::Config, message, hint)
    }

    pub fn state(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Layer::State, message, hint)
    }

    /// The system would not give Reins a thread, a process or a socket.
    pub fn resources(verb: &str, error: &io::Error) -> Self {
        Self::state(format!("cannot {verb}: {error}"), "Check `ulimit -a` and free memory.")
    }

    pub fn long_prompt() -> Self {
        let hint = "Save it to a file, and mention that instead.";
        Self::config("the message is over the limit of 4 MB", hint)
    }

    pub fn question_gone() -> Self {
        Self::state("that question is no longer open", "The transcript shows what came of it.")
    }

    pub fn engine_lost() -> Self {
        Self::state(
            "the engine stopped unexpectedly",
            "Nothing is lost: `reins -c` goes on from here.",
        )
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}\n  {}", self.label(), self.message, self.hint)
    }
}

/// Turns a failure on one of Reins' own files into a [`Problem`].
pub trait IoContext<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, Problem>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, Problem> {
        self.map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "Free some disk space, then try again."
                }
                io::ErrorKind::InvalidData => "Repair that file, or move it away.",
                _ => "Check that path and its permissions, or set REINS_HOME to a writable folder.",
            };
            Problem::state(format!("cannot {verb} {}: {error}", path.display()), hint)
        })
    }
}
