//! `reins __node`: takes requests on its standard streams, for as long as those are open and not silent.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::messages::{MIRROR, Machine, NodeSettings, Performance, Reply, ToNode};
use super::premises::Premises;
use super::project::Project;
use super::uplink::Uplink;
use crate::config::{Environment, Home};
use crate::engine::blocking::blocking;
use crate::engine::folder::{
    Caller, Folder, FolderInfo, NewCheckout, Operation, Rights, commands, files, jobs,
};
use crate::policy::Location;
use crate::protocol::{AgentId, ObjectId};
use crate::runner::{self, Channel, Connection, objects};
use crate::tools::Jobs;
use crate::workspace::CheckoutInfo;

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

struct Server {
    premises: Arc<Premises>,
    uplink: Uplink,
    project: OnceLock<Arc<Project>>,
    worktrees: Mutex<HashMap<u64, Arc<Folder>>>,
    jobs: Mutex<HashMap<AgentId, Arc<Jobs>>>,
    closed: CancellationToken,
}

/// Without `arguments`, this only prints the version that it speaks.
pub async fn main(arguments: &[String], environment: &Environment) -> io::Result<()> {
    let [folder, timeout] = arguments else {
        return io::Write::write_all(
            &mut io::stdout(),
            format!("{}\n", runner::version()).as_bytes(),
        );
    };
    let timeout = Duration::from_secs(
        timeout.parse::<std::num::NonZeroU64>().map_err(io::Error::other)?.get(),
    );
    let premises = Arc::new(Premises::claim(Path::new(folder), environment.clone())?);
    runner::announce_ready()?;
    let (connection, mut incoming) = Connection::on_standard_streams(timeout)?;
    let sweeper = premises.clone();
    tokio::task::spawn_blocking(move || sweeper.sweep());

    let (project, worktrees, jobs, closed) = Default::default();
    let uplink = Uplink::new(connection, premises.store.clone());
    let server = Arc::new(Server { premises, uplink, project, worktrees, jobs, closed });
    let mut answers = JoinSet::new();
    while let Some(Some(channel)) = server.closed.run_until_cancelled(incoming.recv()).await {
        answers.spawn(server.clone().answer(channel));
        while answers.try_join_next().is_some() {}
    }
    answers.shutdown().await;
    server.clean_up().await;
    Ok(())
}

/// Calls `Server::perform` for the operation among these that the performance names.
macro_rules! perform_named {
    ($server:ident, $performance:ident, $channel:ident, [$($operation:ty),+ $(,)?]) => {
        match &*$performance.operation {
            $(<$operation>::NAME => $server.perform::<$operation>($performance, $channel).await,)+
            name => reply::<()>($channel, Err(io::Error::other(format!("{name:?} is no operation")))).await,
        }
    };
}

impl Server {
    async fn answer(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        match channel.reader.receive().await? {
            ToNode::Probe(settings) => reply(channel, self.probe(*settings).await).await,
            ToNode::Open(opening) => {
                let opened = Project::open(self.premises.clone(), &self.uplink, *opening).await;
                let keep =
                    |(project, opened): (Project, _)| (self.project.set(project.into()), opened).1;
                reply(channel, opened.map(keep)).await
            }
            ToNode::FinishSetup { has_passed } => {
                reply(channel, async { self.project()?.finish_setup(has_passed).await }.await).await
            }
            ToNode::CheckOut { folder, tree } => {
                reply(channel, self.check_out(folder, tree).await).await
            }
            ToNode::Release { folder } => {
                let released = self.worktrees.lock().remove(&folder);
                self.release(Vec::from_iter(released)).await;
                Ok(())
            }
            ToNode::Perform(performance) => perform_named!(
                self,
                performance,
                channel,
                [
                    files::Look,
                    files::Propose,
                    files::Save,
                    files::TakeSnapshot,
                    files::StopSharing,
                    files::Locate,
                    files::Stat,
                    files::StoreUncovered,
                    files::StoreWritable,
                    files::WriteFiles,
                    files::Surroundings,
                    commands::RunBash,
                    commands::RunToEnd,
                    commands::RunWithInput,
                    commands::Diagnose,
                    commands::Warnings,
                    commands::Exposure,
                    jobs::UseJob,
                    jobs::CheckInput,
                    jobs::JobNews,
                    jobs::AnyJobRuns,
                    jobs::ListJobs,
                    jobs::StopJob,
                    jobs::StopJobs,
                ]
            ),
            ToNode::Objects => objects::serve(channel, self.premises.store.clone()).await,
            ToNode::File { folder, path } => {
                let folder = self.worktrees.lock().get(&folder).cloned();
                objects::send_file(
                    channel,
                    blocking(move || objects::open_file(folder?.workspace(), &path)).await,
                )
                .await
            }
            ToNode::Close => {
                self.closed.cancel();
                Ok(())
            }
        }
    }

    fn project(&self) -> io::Result<Arc<Project>> {
        self.project.get().cloned().ok_or_else(|| io::Error::other("no project is open"))
    }

    async fn check_out(
        &self,
        number: u64,
        tree: ObjectId,
    ) -> io::Result<Option<(FolderInfo, Vec<String>)>> {
        let new = self.project()?.check_out(&self.uplink, number, tree).await?;
        Ok(new.map(|NewCheckout { folder, remarks, .. }| {
            let info = folder.info();
            self.worktrees.lock().insert(number, folder.into());
            (info, remarks)
        }))
    }

    async fn perform<O: Operation>(
        &self,
        performance: Performance,
        mut channel: Channel,
    ) -> io::Result<()> {
        let operation: O = channel.reader.receive().await?;
        let (folder, mut caller) = match self.prepare(performance).await {
            Ok(prepared) => prepared,
            Err(error) => return reply::<()>(channel, Err(error)).await,
        };
        let (preview, mut previews) = watch::channel(String::new());
        caller.preview = Box::new(move |output| drop(preview.send(output)));
        let (cancel, Channel { reader, writer }) = (caller.cancel.clone(), &mut channel);
        let interrupting = async {
            reader.ended().await;
            cancel.cancel();
            std::future::pending().await
        };
        // This ends once the operation has dropped its caller. Only the latest preview is ever sent.
        let previewing = async {
            while previews.changed().await.is_ok() {
                let preview = Reply::<()>::Preview(previews.borrow_and_update().clone());
                let _ = writer.send(&preview).await;
            }
        };
        let (output, ()) = tokio::select! {
            done = async { tokio::join!(operation.run(folder, caller), previewing) } => done,
            never = interrupting => never,
        };
        reply(channel, Ok(output)).await
    }

    async fn prepare(&self, performance: Performance) -> io::Result<(Arc<Folder>, Caller)> {
        let Performance { folder, agent, inputs, proxy, ports, .. } = performance;
        let folder = match folder {
            MIRROR => self.project()?.folder().clone(),
            number => self.worktrees.lock().get(&number).cloned().ok_or(io::ErrorKind::NotFound)?,
        };
        self.uplink.fetch(inputs, None).await?;
        // Without a network of its own, a command would reach the node's port of that number.
        if let Some(sandbox) = folder.sandbox().filter(|sandbox| sandbox.can_mount()) {
            let known = sandbox.network.rules();
            ports
                .into_iter()
                .filter(|port| !known.contains(port))
                .for_each(|port| sandbox.network.approve(port));
        }
        let jobs = self.jobs.lock().entry(agent.clone()).or_default().clone();
        Ok((
            folder,
            Caller { agent, jobs, approver: self.uplink.approver(proxy), ..Caller::default() },
        ))
    }

    async fn probe(&self, settings: NodeSettings) -> io::Result<Machine> {
        let (premises, root) = (self.premises.clone(), self.premises.own_folder("probe"));
        let opened = blocking(move || {
            Home::create_private(&root).map_err(|error| error.to_string())?;
            premises.open(
                &root,
                &premises.sandbox_settings(settings, &root),
                CheckoutInfo::default(),
            )
        });
        let (folder, enforcement) = opened.await.map_err(io::Error::other)?;
        let rights = Rights { place: Location::Sandbox, is_read_only: false, withheld: Vec::new() };
        let run = commands::RunToEnd {
            command: "true".into(),
            rights,
            timeout: PROBE_TIMEOUT,
            is_shown: false,
        };
        match run.run(folder.into(), Caller::default()).await.map_err(io::Error::other)? {
            ran if ran.ok() => {
                Ok(Machine { enforcement, gpus: runner::gpu_devices(&self.premises.environment) })
            }
            ran => {
                Err(io::Error::other(format!("a command failed ({}): {}", ran.summary, ran.output)))
            }
        }
    }

    /// Keeps each worktree for the next job if that can be done, and else removes it.
    async fn release(&self, folders: Vec<Arc<Folder>>) {
        let home = self.premises.home.clone();
        blocking(move || {
            for tree in folders.iter().filter_map(|folder| folder.workspace().worktree()) {
                tree.recycle().unwrap_or_else(|| tree.remove(&home));
            }
        })
        .await;
    }

    async fn clean_up(&self) {
        let jobs: Vec<_> = self.jobs.lock().values().cloned().collect();
        join_all(jobs.iter().map(|jobs| jobs.stop_all())).await;
        // After a lost connection a command may still be writing, so its worktree is not reused.
        if self.closed.is_cancelled() {
            let folders = self.worktrees.lock().drain().map(|(_, folder)| folder).collect();
            self.release(folders).await;
        }
        let premises = self.premises.clone();
        blocking(move || premises.remove_job(&premises.job)).await;
    }
}

async fn reply<T: Serialize + Sync>(
    mut channel: Channel,
    outcome: io::Result<T>,
) -> io::Result<()> {
    channel.writer.send(&Reply::Done(outcome.map_err(|error| error.to_string()))).await?;
    channel.writer.end().await;
    Ok(())
}
