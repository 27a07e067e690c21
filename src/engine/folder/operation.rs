//! One thing that is done in a folder, as data. It runs wherever the folder is.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::local::Folder;
use crate::policy::{Destination, HostRule};
use crate::protocol::{AgentId, Node};
use crate::sandbox::{Permit, SandboxApprover};
use crate::tools::Jobs;

/// A new operation needs a row in `node/server.rs` too.
pub trait Operation: Serialize + DeserializeOwned + Send + Sync + 'static {
    type Output: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The name by which a node knows it.
    const NAME: &'static str;

    fn run(self, folder: Arc<Folder>, caller: Caller) -> impl Future<Output = Self::Output> + Send;

    /// The command that it starts, for questions about hosts.
    fn command(&self) -> Option<&str> {
        None
    }

    /// What it reads from the store, which a node has to fetch first.
    fn inputs(&self) -> Vec<Node> {
        Vec::new()
    }

    /// What `output` refers to in the store, which has to be fetched from a node.
    fn outputs(_output: &Self::Output) -> Vec<Node> {
        Vec::new()
    }
}

/// What an operation needs of the agent that it is for.
pub struct Caller {
    pub agent: AgentId,
    pub jobs: Arc<Jobs>,
    pub cancel: CancellationToken,
    /// Takes the last lines of a running command.
    pub preview: Box<dyn Fn(String) + Send + Sync>,
    pub approver: Box<dyn SandboxApprover>,
}

/// For an operation that runs no command, and is never cut short.
impl Default for Caller {
    fn default() -> Self {
        let (jobs, cancel) = Default::default();
        Self {
            agent: AgentId::main(),
            jobs,
            cancel,
            preview: Box::new(drop),
            approver: Box::new(Nobody),
        }
    }
}

struct Nobody;

impl SandboxApprover for Nobody {
    fn ask<'a>(&'a self, _: &'a HostRule, _: Option<&'a Destination>) -> BoxFuture<'a, Permit> {
        Box::pin(async { Permit::Refused })
    }
}
