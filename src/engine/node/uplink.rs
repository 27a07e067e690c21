//! What a node asks of the user's machine: objects, large files, and its commands' connections.

use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::messages::FromNode;
use crate::engine::blocking::blocking;
use crate::policy::{Destination, HostRule};
use crate::protocol::{Node, ObjectId};
use crate::runner::objects::FileHead;
use crate::runner::{Channel, Connection, objects};
use crate::sandbox::{Permit, SandboxApprover};
use crate::workspace::{Download, Mirror, Store};

/// Further connections wait, so that channels are left for everything else.
const MAX_TUNNELS: usize = 1_024;

#[derive(Clone)]
pub struct Uplink {
    connection: Connection,
    store: Store,
    tunnels: Arc<Semaphore>,
}

/// Carries one command's connections to its session with the proxy.
struct Carrier {
    uplink: Uplink,
    proxy: u64,
}

impl Uplink {
    pub fn new(connection: Connection, store: Store) -> Self {
        Self { connection, store, tunnels: Semaphore::new(MAX_TUNNELS).into() }
    }

    async fn channel(&self, request: &FromNode) -> io::Result<Channel> {
        let mut channel = self.connection.open().await?;
        channel.writer.send(request).await.map(|()| channel)
    }

    /// Brings `roots` into the node's store. `like` is a tree there that they may resemble.
    pub async fn fetch(&self, roots: Vec<Node>, like: Option<ObjectId>) -> io::Result<()> {
        if roots.is_empty() {
            return Ok(());
        }
        let store = self.store.clone();
        let download = blocking(move || Download::new(store, roots, like)).await;
        if download.wants().is_empty() {
            return Ok(());
        }
        objects::fetch(self.channel(&FromNode::Objects).await?, download).await?
    }

    /// A file that cannot be read at home is left out, as it is from a worktree there.
    pub async fn fetch_large_file(&self, path: &str, mirror: &Mirror) -> io::Result<()> {
        let mut channel = self.channel(&FromNode::LargeFile { path: path.to_owned() }).await?;
        match channel.reader.receive().await? {
            Some(FileHead { mode, size }) => {
                objects::receive_file(channel, mirror.create(path, mode)?, size).await
            }
            None => Ok(()),
        }
    }

    pub fn approver(&self, proxy: u64) -> Box<dyn SandboxApprover> {
        Box::new(Carrier { uplink: self.clone(), proxy })
    }
}

impl SandboxApprover for Carrier {
    /// Only the proxy at home can allow a host.
    fn ask<'a>(&'a self, _: &'a HostRule, _: Option<&'a Destination>) -> BoxFuture<'a, Permit> {
        Box::pin(async { Permit::Refused })
    }

    fn carry(&self, mut client: TcpStream, port: Option<u16>) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let _slot = self.uplink.tunnels.acquire().await;
            if let Ok(channel) =
                self.uplink.channel(&FromNode::Connect { proxy: self.proxy, port }).await
            {
                let _ =
                    tokio::io::copy_bidirectional(&mut client, &mut channel.into_stream()).await;
            }
        })
    }
}
