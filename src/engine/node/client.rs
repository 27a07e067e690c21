//! A node, as the user's machine sees it. Nothing that comes from there is taken on trust: objects are
//! checked against their ids, and a connection is judged here.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use super::messages::{
    FromNode, MIRROR, NodeSettings, Opened, Opening, Performance, Reply, ToNode,
};
use crate::engine::blocking::blocking;
use crate::engine::folder::{Caller, FolderInfo, HomePaths, Operation};
use crate::engine::halt::Interrupt;
use crate::protocol::{Enforcement, Layer, Node, ObjectId, Problem};
use crate::runner::objects::FileHead;
use crate::runner::{Channel, Incoming, Job, objects};
use crate::sandbox::{Network, ProxySession};
use crate::text;
use crate::workspace::{Download, Shipment, Store, Workspace, nofollow};

/// How long a node gets to remove its worktrees.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct RemoteNode {
    job: Job,
    /// Triggered before anything learns that the node is lost, so that no work goes on without it.
    on_loss: Interrupt,
    store: Store,
    network: Arc<Network>,
    /// The user's folder, and what was sent of it.
    source: OnceLock<(Workspace, ObjectId)>,
    mirror: OnceLock<FolderInfo>,
    /// Each command's session with the proxy, and the number of its folder.
    proxies: Mutex<HashMap<u64, (u64, Arc<ProxySession>)>>,
    /// The last tree that both sides have. The next is sent as its difference from that.
    last_tree: Mutex<Option<ObjectId>>,
    last_number: AtomicU64,
}

/// A folder on a node. Dropping it removes it there.
pub struct RemoteFolder {
    node: Arc<RemoteNode>,
    number: u64,
}

/// A worktree on a node, and remarks on what it lacks.
type NewWorktree = ((RemoteFolder, FolderInfo), Vec<String>);

impl RemoteNode {
    pub fn new(
        (job, incoming): (Job, Incoming),
        store: Store,
        network: Arc<Network>,
        on_loss: Interrupt,
    ) -> Arc<Self> {
        let (source, mirror, proxies, last_tree, last_number) = Default::default();
        let node = Arc::new(Self {
            job,
            on_loss,
            store,
            network,
            source,
            mirror,
            proxies,
            last_tree,
            last_number,
        });
        tokio::spawn(serve(Arc::downgrade(&node), incoming));
        node
    }

    pub fn host(&self) -> &str {
        &self.job.host
    }

    /// Sends what the node's mirror lacks of `users`, the user's folder.
    pub async fn open(
        self: &Arc<Self>,
        users: &Workspace,
        shipment: Shipment,
        settings: NodeSettings,
        home_paths: HomePaths,
    ) -> Result<Enforcement, Problem> {
        let _ = self.source.set((users.clone(), shipment.contents.clone()));
        let opening = Opening { settings, shipment, home_paths };
        let Opened { mirror, enforcement } = self.request(&ToNode::Open(opening.into())).await?;
        let _ = self.mirror.set(mirror);
        Ok(enforcement)
    }

    /// The node's mirror, in which only the set-up command runs.
    pub fn mirror(self: &Arc<Self>) -> Result<(RemoteFolder, FolderInfo), Problem> {
        let info = self.mirror.get().ok_or_else(|| self.problem("no project is open"))?;
        Ok((RemoteFolder { node: self.clone(), number: MIRROR }, info.clone()))
    }

    pub async fn finish_setup(&self, has_passed: bool) -> Result<(), Problem> {
        self.request(&ToNode::FinishSetup { has_passed }).await
    }

    /// Makes a worktree that holds `tree`. `None` if the set-up command has to run in the mirror first.
    pub async fn check_out(
        self: &Arc<Self>,
        tree: ObjectId,
    ) -> Result<Option<NewWorktree>, Problem> {
        let folder = RemoteFolder { node: self.clone(), number: self.next_number() };
        *self.last_tree.lock() = Some(tree.clone());
        let made: Option<_> =
            self.request(&ToNode::CheckOut { folder: folder.number, tree }).await?;
        Ok(made.map(|(info, remarks)| ((folder, info), remarks)))
    }

    /// Ends the job. Returns why the node was lost, if it was lost before.
    pub async fn close(&self) -> Option<String> {
        if self.job.connection.cause().is_some() {
            return Some(self.job.end_lost().await);
        }
        // A node that exits by itself leaves a job that has completed, and not one that was cancelled.
        let closing =
            async { (self.channel(&ToNode::Close).await, self.job.connection.ended().await) };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, closing).await;
        self.job.end().await;
        None
    }

    fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) async fn request<T: DeserializeOwned>(
        &self,
        request: &ToNode,
    ) -> Result<T, Problem> {
        self.exchange(request, &(), &Caller::default()).await
    }

    /// Sends `request` and its `body`, and waits for the answer.
    async fn exchange<T: DeserializeOwned>(
        &self,
        request: &ToNode,
        body: &(impl Serialize + Sync),
        caller: &Caller,
    ) -> Result<T, Problem> {
        let exchange = async {
            let Channel { mut reader, mut writer } = self.channel(request).await?;
            writer.send(body).await?;
            let interrupting = async {
                caller.cancel.cancelled().await;
                writer.end().await;
                std::future::pending().await
            };
            let listening = async {
                loop {
                    match reader.receive().await? {
                        Reply::Preview(output) => (caller.preview)(output),
                        Reply::Done(outcome) => return Ok(outcome),
                    }
                }
            };
            tokio::select! {
                outcome = listening => outcome,
                never = interrupting => never,
            }
        };
        exchange.await.map_err(|error| self.lose(&error))?.map_err(|why| self.problem(&why))
    }

    async fn channel(&self, request: &ToNode) -> io::Result<Channel> {
        let mut channel = self.job.connection.open().await?;
        channel.writer.send(request).await.map(|()| channel)
    }

    /// Brings `roots` into the store, with all that is in them.
    async fn fetch(&self, roots: Vec<Node>) -> Result<(), Problem> {
        if roots.is_empty() {
            return Ok(());
        }
        let tree = roots.iter().find(|root| root.is_folder()).map(|root| root.id.clone());
        let (store, like) = (self.store.clone(), self.last_tree.lock().clone());
        let download = blocking(move || Download::new(store, roots, like)).await;
        if !download.wants().is_empty() {
            let fetched =
                async { objects::fetch(self.channel(&ToNode::Objects).await?, download).await };
            let stored = fetched.await.map_err(|error| self.lose(&error))?;
            stored.map_err(|error| {
                self.problem(&format!("its files cannot be stored here: {error}"))
            })?;
        }
        if tree.is_some() {
            *self.last_tree.lock() = tree;
        }
        Ok(())
    }

    /// A channel that fails leaves it unknown what the node has done, so the node is given up.
    fn lose(&self, error: &io::Error) -> Problem {
        self.job.connection.end(match error.kind() {
            io::ErrorKind::InvalidData => format!("it sent what cannot be read: {error}"),
            _ => "the connection ended".to_owned(),
        });
        self.on_loss.trigger();
        self.problem("the connection is lost")
    }

    fn problem(&self, why: &str) -> Problem {
        let message = format!("on {}: {}", self.host(), text::fit_whole(why, 500));
        Problem::new(Layer::Command, message, "Fix that on the node, and retry the task.")
    }

    async fn answer(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        match channel.reader.receive().await? {
            FromNode::Objects => objects::serve(channel, self.store.clone()).await,
            FromNode::LargeFile { path } => {
                objects::send_file(channel, blocking(move || self.large_file(&path)).await).await
            }
            FromNode::Connect { proxy, port } => {
                let (_, proxy) =
                    self.proxies.lock().get(&proxy).cloned().ok_or(io::ErrorKind::NotFound)?;
                proxy.serve_carried(channel.into_stream(), port).await;
                Ok(())
            }
        }
    }

    /// Opens a file only if the shipment lists it, and it is no secret. Blocks.
    fn large_file(&self, path: &str) -> Option<std::fs::File> {
        let (users, contents) = self.source.get()?;
        self.store.find(contents, path).ok()?.filter(Node::is_opaque)?;
        objects::open_file(users, path)
    }
}

/// Answers the node's requests until the connection ends.
async fn serve(node: Weak<RemoteNode>, mut incoming: Incoming) {
    let mut answers = JoinSet::new();
    while let Some((channel, node)) = incoming.recv().await.zip(node.upgrade()) {
        answers.spawn(node.answer(channel));
        while answers.try_join_next().is_some() {}
    }
    node.upgrade().inspect(|node| node.on_loss.trigger());
}

impl RemoteFolder {
    pub fn node(&self) -> &Arc<RemoteNode> {
        &self.node
    }

    /// Once this returns, the store here has all that the output refers to.
    pub async fn perform<O: Operation>(
        &self,
        operation: O,
        mut caller: Caller,
    ) -> Result<O::Output, Problem> {
        let (node, proxy) = (&self.node, self.node.next_number());
        let mut ports = Vec::new();
        if operation.command().is_some() {
            let approver = std::mem::replace(&mut caller.approver, Caller::default().approver);
            node.proxies.lock().insert(
                proxy,
                (self.number, ProxySession::with_boxed(node.network.clone(), approver)),
            );
            ports.extend(
                node.network
                    .rules()
                    .into_iter()
                    .filter(|rule| rule.is_loopback() && rule.port.is_some()),
            );
        }
        let (agent, inputs) = (caller.agent.clone(), operation.inputs());
        let performance = Performance {
            operation: O::NAME.into(),
            folder: self.number,
            agent,
            inputs,
            proxy,
            ports,
        };
        let output = node.exchange(&ToNode::Perform(performance), &operation, &caller).await?;
        node.fetch(O::outputs(&output)).await.map(|()| output)
    }

    /// Copies a file to the same path in `target`. False if it may not be read there or written here, or
    /// would take a quarter of the free disk space.
    pub async fn fetch_file(&self, path: &str, target: &Workspace) -> Result<bool, Problem> {
        let (node, target, path) = (&self.node, target.clone(), path.to_owned());
        let request = ToNode::File { folder: self.number, path: path.clone() };
        let mut channel = node.channel(&request).await.map_err(|error| node.lose(&error))?;
        let Some(head) = channel
            .reader
            .receive::<Option<FileHead>>()
            .await
            .map_err(|error| node.lose(&error))?
        else {
            return Ok(false);
        };
        let create = move || {
            let disk = rustix::fs::statvfs(target.root()).ok()?;
            (head.size < disk.f_bavail.saturating_mul(disk.f_frsize) / 4).then_some(())?;
            let writable = target.resolve_removable(&format!("./{path}"), &target.bounds()).ok()?;
            writable.as_path().starts_with(target.root()).then_some(())?;
            nofollow::replace(writable.as_path(), head.mode).ok()
        };
        let Some(file) = blocking(create).await else { return Ok(false) };
        objects::receive_file(channel, file, head.size)
            .await
            .map_err(|error| node.problem(&error.to_string()))?;
        Ok(true)
    }

    /// What the proxy has refused to this folder's commands, or failed to reach, since the last call.
    pub fn take_proxy_notes(&self) -> Vec<String> {
        let proxies = self.node.proxies.lock();
        let own = proxies.values().filter(|(folder, _)| *folder == self.number);
        own.flat_map(|(_, proxy)| proxy.take_notes()).collect()
    }
}

impl Drop for RemoteFolder {
    fn drop(&mut self) {
        let (node, folder) = (self.node.clone(), self.number);
        node.proxies.lock().retain(|_, (owner, _)| *owner != folder);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { node.channel(&ToNode::Release { folder }).await.map(drop) });
        }
    }
}
