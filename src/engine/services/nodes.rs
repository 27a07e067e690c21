//! Gets a node for a piece of work, with the user's folder mirrored there, and another if that is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::executor::Executor;
use super::user_dir::UserDir;
use super::workdir::Workdir;
use super::worktrees::{Worktrees, no_worktree};
use crate::clock;
use crate::engine::blocking::blocking;
use crate::engine::folder::HomePaths;
use crate::engine::halt::Halt;
use crate::engine::node::{NodeSettings, RemoteNode};
use crate::engine::setup::Setup;
use crate::protocol::{Activity, Incident, IncidentKind, ObjectId, Problem, Record};
use crate::runner::{Incoming, Job, Progress, Runner};
use crate::sandbox::Network;
use crate::workspace::{Shipment, ShipmentSources};

/// The work is given up once it has lost this many nodes in a row without getting on.
const MAX_LOSSES: u32 = 4;
/// The waits between tries to start again after a loss, whose cause may still last.
const RECONNECT_SECONDS: [u64; 6] = [1, 2, 4, 8, 15, 30];

pub struct Nodes {
    setup: Arc<Setup>,
    user_dir: Arc<UserDir>,
    worktrees: Arc<Worktrees>,
    network: Arc<Network>,
    /// The last shipment with its remark, and when its packing began. Tasks that start together share it.
    packed: tokio::sync::Mutex<Option<(Instant, Shipment, Option<String>)>>,
}

/// One piece of work's use of a runner, over as many nodes as it takes.
pub struct Tenancy {
    nodes: Arc<Nodes>,
    runner: Arc<Runner>,
    /// The executor on this machine that the work is for.
    home: Executor,
    node: Option<Arc<RemoteNode>>,
    losses: u32,
    has_lost_any: bool,
}

impl Nodes {
    pub fn new(
        setup: Arc<Setup>,
        user_dir: Arc<UserDir>,
        worktrees: Arc<Worktrees>,
        network: Arc<Network>,
    ) -> Self {
        Self { setup, user_dir, worktrees, network, packed: Default::default() }
    }

    pub fn tenancy(self: &Arc<Self>, runner: Arc<Runner>, home: &Executor) -> Tenancy {
        Tenancy {
            nodes: self.clone(),
            runner,
            home: home.clone(),
            node: None,
            losses: 0,
            has_lost_any: false,
        }
    }

    /// Does `work` on a node whose mirror holds `tree`. If the node is lost, it starts over on another.
    pub async fn run<T, F: Future<Output = Result<T, Halt>>>(
        self: &Arc<Self>,
        runner: Arc<Runner>,
        home: &Executor,
        tree: &ObjectId,
        work: impl Fn(Executor) -> F,
    ) -> Result<T, Halt> {
        let mut tenancy = self.tenancy(runner, home);
        loop {
            let outcome = async { work(tenancy.enter(tree, &drop).await?).await }.await;
            if outcome.is_ok() {
                tenancy.end().await;
                return outcome;
            } else if !tenancy.leave().await? {
                return outcome;
            }
        }
    }

    async fn shipment(&self, snapshot: &ObjectId) -> Result<(Shipment, Option<String>), Problem> {
        let (asked, mut packed) = (Instant::now(), self.packed.lock().await);
        // An ignored file can change without the snapshot, so only a later packing will do.
        if let Some((_, shipment, remark)) =
            packed.as_ref().filter(|it| it.0 >= asked && it.1.snapshot == *snapshot)
        {
            return Ok((shipment.clone(), remark.clone()));
        }
        let (began, setup, user_dir, snapshot) =
            (Instant::now(), self.setup.clone(), self.user_dir.clone(), snapshot.clone());
        let new = blocking(move || {
            let worktree = &setup.config().worktree;
            let sources = ShipmentSources {
                left_out: user_dir.folder().left_out()?,
                wanted: worktree.wanted(),
                secret_settings: &setup.boundary.secret_settings,
                setup: worktree.setup.as_deref(),
            };
            Shipment::pack(user_dir.workspace(), user_dir.store(), &setup.home, snapshot, sources)
        });
        let (shipment, remark) = new.await.map_err(|error| no_worktree(error.to_string()))?;
        *packed = Some((began, shipment.clone(), remark.clone()));
        Ok((shipment, remark))
    }
}

impl Tenancy {
    /// Waits for a node, and brings its mirror to `tree`. Returns an executor in that mirror, which is
    /// interrupted if the node is lost. Call [`Self::leave`] afterwards, also if this fails.
    pub async fn enter(
        &mut self,
        tree: &ObjectId,
        on_progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Executor, Halt> {
        let (nodes, log) = (self.nodes.clone(), self.home.log().clone());
        let (shipment, remark) = self.home.interrupt().race(nodes.shipment(tree)).await??;
        let users = nodes.user_dir.workspace();
        let settings = NodeSettings::new(
            &nodes.setup.boundary,
            self.runner.config(),
            users.root(),
            &nodes.network,
        );
        let settings = settings.map_err(|error| self.runner.problem(error))?;
        let home_paths = HomePaths {
            users: users.root().to_owned(),
            worktree: nodes.worktrees.locate(&log.id().to_string()).root,
        };

        let (job, exec) = (
            self.start(on_progress).await?,
            self.home.with_interrupt(self.home.interrupt().child()),
        );
        let node = RemoteNode::new(
            job,
            nodes.user_dir.store().clone(),
            nodes.network.clone(),
            exec.interrupt().clone(),
        );
        self.node = Some(node.clone());
        log.set_waiting(format!("sending the project to {}", node.host()));
        let enforcement =
            exec.interrupt().race(node.open(users, shipment, settings, home_paths)).await??;
        let warning = enforcement.warning().map(|warning| format!("On {}: {warning}", node.host()));
        remark.into_iter().chain(warning).try_for_each(|text| log.notify(text))?;
        log.set_activity(Activity::Working);
        Ok(exec.in_dir(Workdir::on_node(node.mirror()?)))
    }

    async fn start(
        &self,
        on_progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Job, Incoming), Halt> {
        let (log, interrupt, name) = (self.home.log(), self.home.interrupt(), self.runner.name());
        let report = |progress: Progress| {
            log.set_waiting(match &progress {
                Progress::Queued { place, reason } => {
                    format!("queued for {name}, place {place}: {reason}")
                }
                Progress::Granted { host } => format!("starting on {host}"),
                Progress::SendingBinary => "sending Reins to the node".to_owned(),
            });
            on_progress(progress)
        };
        let mut delays = RECONNECT_SECONDS.iter().filter(|_| self.has_lost_any);
        loop {
            log.set_waiting(format!("waiting for {name}"));
            let started =
                self.runner.start(&log.id().to_string(), interrupt.token(), &report).await;
            match (started, delays.next()) {
                (Err(problem), Some(seconds)) => {
                    let delay = Duration::from_secs(*seconds);
                    let at = clock::after(clock::now(), delay);
                    log.set_activity(Activity::Retrying { reason: problem.message, at });
                    interrupt.race(clock::sleep_until(at)).await?;
                }
                (started, _) => return started?.ok_or(Halt::Interrupted),
            }
        }
    }

    /// Notes that the work has got on since the last loss.
    pub fn note_progress(&mut self) {
        self.losses = 0;
    }

    /// Ends the job. Returns true if its node was lost, and the work is to go on elsewhere.
    pub async fn leave(&mut self) -> Result<bool, Halt> {
        let Some(node) = self.node.take() else { return Ok(false) };
        let Some(why) = node.close().await else { return Ok(false) };
        self.home.interrupt().check()?;
        (self.losses, self.has_lost_any) = (self.losses + 1, true);
        let what = format!("the job on {} was lost: {why}", node.host());
        if self.losses == MAX_LOSSES {
            return Err(self
                .runner
                .problem(format!("{MAX_LOSSES} jobs in a row ended early, and {what}"))
                .into());
        }
        let response = Some("Reins goes on in a new job".to_owned());
        let incident = Incident { kind: IncidentKind::Outage, what, response, lacks_access: false };
        Ok(self.home.log().record(Record::Incident(incident)).map(|()| true)?)
    }

    /// Ends the job, for work that is done whatever has become of the node.
    pub async fn end(&mut self) {
        if let Some(node) = self.node.take() {
            node.close().await;
        }
    }
}
