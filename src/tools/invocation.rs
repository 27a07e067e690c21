//! A parsed tool call, and the arguments of the tools that the engine carries out itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::schema::unlisted;
use super::{
    Bash, Edit, Fetch, FileContext, FindTools, JobCall, Read, ServerCall, WebSearch, search,
};
use crate::plan::Plan;
use crate::protocol::{CallResult, TodoList};

const MAX_REASON_BYTES: usize = 4_000;

/// A call whose arguments fit its tool's schema, grouped by what it can affect.
pub enum Invocation {
    ReadOnly(ReadOnlyCall),
    Edit(Edit),
    Bash(Bash),
    Job(JobCall),
    AskUser(AskUser),
    ProposePlan(Box<Plan>),
    Note(Note),
    /// A line for the repository's memory.
    Remember(String),
    Todo(TodoList),
    Spawn(Spawn),
    RequestFiles(RequestFiles),
    /// Why the agent cannot finish.
    Blocked(String),
    /// A reviewer's findings. With none, it approves.
    Verdict(Vec<String>),
    Fetch(Fetch),
    WebSearch(WebSearch),
    Manual(ManualQuery),
    FindTools(FindTools),
    Server(ServerCall),
}

impl Invocation {
    /// The paths that this call works on. For a command, any of its words might be one.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::ReadOnly(look) => look.path().into_iter().collect(),
            Self::Edit(edit) => edit.paths(),
            Self::Bash(bash) => {
                let words =
                    bash.command.split(|c: char| c.is_whitespace() || ";&|<>()'\"=".contains(c));
                words.filter(|word| !word.is_empty()).take(32).collect()
            }
            Self::Job(_)
            | Self::AskUser(_)
            | Self::ProposePlan(_)
            | Self::Note(_)
            | Self::Remember(_)
            | Self::Todo(_)
            | Self::Blocked(_)
            | Self::Verdict(_)
            | Self::Spawn(_)
            | Self::Fetch(_)
            | Self::WebSearch(_)
            | Self::Manual(_)
            | Self::FindTools(_)
            | Self::Server(_)
            | Self::RequestFiles(_) => Vec::new(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewVerdict {
    /// Each with its file and line; an empty list approves
    findings: Vec<String>,
}

impl ReviewVerdict {
    pub fn into_invocation(mut self) -> Invocation {
        self.findings.retain(|finding| !finding.trim().is_empty());
        Invocation::Verdict(self.findings)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blocked {
    reason: String,
}

impl Blocked {
    /// The reason becomes part of a verdict, which is one line.
    pub fn into_invocation(self) -> Result<Invocation, String> {
        let words = self.reason.split_whitespace().collect::<Vec<_>>().join(" ");
        if words.is_empty() {
            return Err("the reason is empty".into());
        } else if words.len() > MAX_REASON_BYTES {
            return Err(format!("the reason is over {MAX_REASON_BYTES} bytes"));
        }
        Ok(Invocation::Blocked(words))
    }
}

#[derive(Serialize, Deserialize)]
pub enum ReadOnlyCall {
    Read(Read),
    Grep(search::Grep),
    Glob(search::Glob),
}

impl ReadOnlyCall {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Read(read) => Some(&read.path),
            Self::Grep(grep) => grep.path.as_deref(),
            Self::Glob(glob) => glob.path.as_deref(),
        }
    }

    /// Runs the call. Blocks, but a search gives up soon after `cancel`.
    pub fn run(&self, files: &FileContext, cancel: &CancellationToken) -> CallResult {
        let result = match self {
            Self::Read(read) => read.run(files),
            Self::Grep(grep) => grep.run(files, cancel),
            Self::Glob(glob) => glob.run(&files.workspace, cancel),
        };
        result.unwrap_or_else(CallResult::failed)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskUser {
    pub question: String,
    /// Leave out for an open question
    #[serde(default)]
    pub options: Vec<String>,
    /// Index into options, from 0; taken if the user is away
    pub recommended: Option<usize>,
    /// Further questions, which are asked in turn.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Value>", transform = unlisted)]
    pub more: Vec<AskUser>,
}

impl AskUser {
    pub fn choice(question: String, options: Vec<String>, recommended: usize) -> Self {
        Self { question, options, recommended: Some(recommended), more: Vec::new() }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub text: String,
    /// In place of all earlier notes
    pub replace: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    /// All that it needs to know
    pub brief: String,
    read_only: Option<bool>,
    /// One of the user's, if any are listed
    pub agent: Option<String>,
    /// A blocked worker, which gets `brief` as its answer
    pub resume: Option<String>,
}

impl Spawn {
    pub fn only_reads(&self) -> bool {
        self.read_only == Some(true)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestFiles {
    pub paths: Vec<String>,
    pub reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ManualQuery {
    /// Or words to search for
    pub topic: Option<String>,
}
