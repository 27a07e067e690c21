//! Starts one job on a runner, from the wait in the queue to a connection with Reins on its node.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::bootstrap::{self, BootError, Uploads};
use super::connection::{Connection, Incoming};
use super::pipe::{Pipe, Process};
use super::slurm::{self, Queue, Standing};
use crate::config::{Environment, RunnerConfig};
use crate::plan::Task;
use crate::protocol::{Layer, Problem};

/// A job that has waited longer is asked about less often.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(300);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// By default Slurm takes this long to notice a dead node, and places jobs there meanwhile.
const AVOID_FOR: Duration = Duration::from_secs(300);
const MAX_DEAD_NODES: usize = 3;
const LOOKS_AT_LOST_JOB: usize = 8;
/// By default, sshd drops some connections once ten are logging in.
const MAX_LOGINS_AT_ONCE: usize = 8;
/// Long enough for a container's image to be pulled.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);

/// How the start of a job goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// `place` counts from 1, and `reason` is Slurm's.
    Queued {
        place: usize,
        reason: String,
    },
    Granted {
        host: String,
    },
    SendingBinary,
}

pub struct Runner {
    name: String,
    config: RunnerConfig,
    environment: Environment,
    logins: Semaphore,
    uploads: Uploads,
    queue: Queue,
    /// The nodes that seem dead, and since when.
    avoided: Mutex<HashMap<String, Instant>>,
}

/// Reins on a node. Dropping this ends the job too, but nothing then waits for that.
pub struct Job {
    pub host: String,
    pub connection: Connection,
    runner: Arc<Runner>,
    name: String,
    process: tokio::sync::Mutex<Process>,
}

enum StartError {
    Boot(BootError),
    /// Slurm would keep the job pending for ever, for this reason.
    Impossible(String),
    /// Slurm has put the job on this node, which does not answer.
    DeadNode(String),
}

impl Runner {
    pub(super) fn new(name: String, config: RunnerConfig, environment: Environment) -> Self {
        let (uploads, queue, avoided) = Default::default();
        Self {
            name,
            config,
            environment,
            logins: Semaphore::new(MAX_LOGINS_AT_ONCE),
            uploads,
            queue,
            avoided,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn config(&self) -> &RunnerConfig {
        &self.config
    }

    pub(super) fn resources(&self) -> BTreeSet<String> {
        Task { resources: self.config.resources.clone(), ..Task::default() }.resource_names()
    }

    /// `task` without the resources that Slurm hands out, which so need no lease here.
    pub fn without_own_resources(&self, task: &Task) -> Task {
        let own = self.config.slurm.as_ref().map(|_| self.resources()).unwrap_or_default();
        Task {
            resources: task.resource_names().difference(&own).cloned().collect(),
            ..task.clone()
        }
    }

    /// `None` after `cancel`. `label` goes into the job's name.
    pub async fn start(
        self: &Arc<Self>,
        label: &str,
        cancel: &CancellationToken,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<Option<(Job, Incoming)>, Problem> {
        let (mut avoids, mut dead_nodes) = (true, 0);
        loop {
            self.avoided.lock().retain(|_, since| since.elapsed() < AVOID_FOR);
            let excluded = Vec::from_iter(self.avoided.lock().keys().filter(|_| avoids).cloned());
            let Some(Ok(login)) = cancel.run_until_cancelled(self.logins.acquire()).await else {
                return Ok(None);
            };
            let mut pipe =
                Pipe::open(&self.config.command, &self.environment).map_err(|error| {
                    let program = self.config.command.first().map_or("sh", String::as_str);
                    self.problem(format!("cannot run {program}: {error}"))
                })?;
            let name = slurm::job_name(label);
            let started = cancel
                .run_until_cancelled(self.boot(&mut pipe, login, &name, &excluded, report))
                .await;
            let error = match started {
                Some(Ok(host)) => return Ok(Some(self.connect(pipe, name, host))),
                Some(Err(error)) => Some(error),
                None => None,
            };
            let complaint = pipe.close().await;
            match error {
                None => return Ok(None),
                Some(StartError::DeadNode(node)) if dead_nodes < MAX_DEAD_NODES => {
                    dead_nodes += 1;
                    self.avoid(node);
                }
                // Only a node that is avoided may fit the request, and it may be back.
                Some(StartError::Boot(BootError::Ended) | StartError::Impossible(_))
                    if !excluded.is_empty() =>
                {
                    avoids = false
                }
                Some(error) => return Err(self.explain(error, complaint)),
            }
        }
    }

    /// Returns the node's name.
    async fn boot(
        &self,
        pipe: &mut Pipe,
        login: SemaphorePermit<'_>,
        name: &str,
        excluded: &[String],
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<String, StartError> {
        let answered = tokio::time::timeout(LOGIN_TIMEOUT, pipe.answered()).await;
        answered.ok().and_then(Result::ok).ok_or(StartError::Boot(BootError::Ended))?;
        drop(login);
        if let Some(arguments) = &self.config.slurm {
            let submitted = slurm::submit(pipe, name, arguments, excluded).await;
            submitted.map_err(|error| StartError::Boot(error.into()))?;
        }
        let mut placed_on = None;
        let greeted = tokio::select! {
            greeted = bootstrap::greet(pipe, &self.config) => greeted,
            error = self.follow(name, &mut placed_on, report), if self.config.slurm.is_some() => return Err(error),
        };
        let greeted = greeted.map_err(|error| match (error, placed_on) {
            (BootError::Ended, Some(node)) => StartError::DeadNode(node),
            (error, _) => StartError::Boot(error),
        })?;
        let host = greeted.host.clone();
        report(Progress::Granted { host: host.clone() });
        let booted = greeted.boot(pipe, &self.uploads, || report(Progress::SendingBinary)).await;
        booted.map(|()| host).map_err(StartError::Boot)
    }

    /// Reports how the job stands in the queue, and returns once it is clear that it will not start.
    async fn follow(
        &self,
        name: &str,
        placed_on: &mut Option<String>,
        report: &(dyn Fn(Progress) + Sync),
    ) -> StartError {
        let (began, mut running_since) = (Instant::now(), None);
        loop {
            let interval = (began.elapsed() / 5).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
            tokio::time::sleep(interval).await;
            match self.standing(name, interval).await {
                Some(Standing::Pending { reason, .. }) if slurm::is_lasting(&reason) => {
                    return StartError::Impossible(reason);
                }
                Some(Standing::Pending { place, reason }) => {
                    report(Progress::Queued { place, reason })
                }
                Some(Standing::Running { node }) => {
                    // A slow login is no dead node, so it gets longer than a heartbeat does.
                    if running_since.get_or_insert_with(Instant::now).elapsed()
                        > 4 * self.config.timeout()
                    {
                        return StartError::DeadNode(node);
                    }
                    *placed_on = Some(node);
                }
                None => {}
            }
        }
    }

    async fn standing(&self, job: &str, max_age: Duration) -> Option<Standing> {
        self.queue.standing(job, max_age, &self.config, &self.environment).await
    }

    fn connect(self: &Arc<Self>, pipe: Pipe, name: String, host: String) -> (Job, Incoming) {
        let Pipe { input, output, process } = pipe;
        let (connection, incoming) = Connection::to_node(output, input, self.config.timeout());
        (Job { host, connection, runner: self.clone(), name, process: process.into() }, incoming)
    }

    fn avoid(&self, node: String) {
        self.avoided.lock().insert(node, Instant::now());
    }

    fn explain(&self, error: StartError, complaint: Option<String>) -> Problem {
        let with_complaint =
            |what: String| complaint.iter().fold(what, |what, words| format!("{what}: {words}"));
        match error {
            StartError::Boot(BootError::Ended) => self.problem(
                complaint.clone().unwrap_or_else(|| "its command ended, and said nothing".into()),
            ),
            StartError::Boot(BootError::NoBinary(why)) => Problem {
                hint: format!(
                    "Install Reins {} there, on the PATH or in ~/.cargo/bin. Or name a build for it with `binary` under [runners.{}], or a `folder` in which programs may run.",
                    env!("CARGO_PKG_VERSION"),
                    self.name
                ),
                ..self.problem(with_complaint(why))
            },
            StartError::Impossible(reason) => {
                self.problem(with_complaint(format!("Slurm can never start the job ({reason})")))
            }
            StartError::DeadNode(node) => {
                self.problem(with_complaint(format!("the job did not start on {node}")))
            }
        }
    }

    /// A failure of this runner, which concerns no task on another.
    pub fn problem(&self, what: impl std::fmt::Display) -> Problem {
        let hint = format!(
            "Check [runners.{}] in your settings. `reins manual runners` explains them.",
            self.name
        );
        Problem::new(Layer::Command, format!("runner {}: {what}", self.name), hint)
    }
}

impl Job {
    /// Ends the job, and waits until the runner's command has ended too.
    pub async fn end(&self) {
        self.connection.end("the job is over");
        self.process.lock().await.end().await;
    }

    /// Ends a job whose connection has failed, and says what is known of the cause.
    pub async fn end_lost(&self) -> String {
        let mut process = self.process.lock().await;
        let complaint = process.complaint().await;
        process.end().await;
        if self.runner.config.slurm.is_some() && self.lingers().await {
            self.runner.avoid(self.host.clone());
        }
        let cause = self.connection.cause().unwrap_or_default();
        complaint.map_or(cause.to_owned(), |words| format!("{cause}; {words}"))
    }

    /// Slurm soon gets rid of a cancelled job, unless its node does not answer.
    async fn lingers(&self) -> bool {
        for _ in 0..LOOKS_AT_LOST_JOB {
            tokio::time::sleep(MIN_POLL_INTERVAL).await;
            if self.runner.standing(&self.name, MIN_POLL_INTERVAL).await.is_none() {
                return false;
            }
        }
        true
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.connection.end("the job is over");
    }
}
