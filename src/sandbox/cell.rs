//! Works out all that one command is held to, from the workspace as it is when the command starts.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{self, RecvFlags};
use tokio::net::TcpListener;

use super::order::{Cell, Entry, Program, Reporting};
use super::saving::Saving;
use super::system::Warden;
use super::{Pass, Sandbox, environment, sockets, system};
use crate::policy::{Access, Layout};
use crate::workspace::{TMP, Worktree, real};

/// Dropping it ends a supervisor that has got no command.
pub struct WarmUp(Arc<Sandbox>);

impl Drop for WarmUp {
    fn drop(&mut self) {
        self.0.early_supervisor.lock().take();
    }
}

impl Sandbox {
    /// Starts the next command's supervisor, so that it is ready by the time that the command is.
    pub fn warm_up(self: &Arc<Self>) -> WarmUp {
        if let Some(mut warden) = self.warden.try_lock() {
            *self.early_supervisor.lock() = launch(&mut warden).ok();
        }
        WarmUp(self.clone())
    }

    /// The socket of a new supervisor, and what that is to hold its command to.
    pub(super) async fn admit(
        self: &Arc<Self>,
        program: &Program,
        read_only: bool,
    ) -> io::Result<(UnixStream, Cell, TcpListener)> {
        let sandbox = self.clone();
        let program = program.clone();
        tokio::task::spawn_blocking(move || sandbox.prepare(&program, read_only)).await?
    }

    fn prepare(
        self: &Arc<Self>,
        program: &Program,
        read_only: bool,
    ) -> io::Result<(UnixStream, Cell, TcpListener)> {
        let (mut environment, caches) = self.furnish()?;
        let early = self.early_supervisor.lock().take().filter(is_waiting);
        // The supervisor starts up while the rest is worked out.
        let supervisor = early.map_or_else(|| launch(&mut self.warden.lock()), Ok)?;
        let listener = self.listen_for_proxy()?;
        let proxy_port = listener.local_addr()?.port();
        let swaps_on_loopback = !self.means.namespaces && self.network.swaps_on_loopback();
        environment::point_at_proxy(&mut environment, proxy_port, !swaps_on_loopback);
        let ports = self.open_ports(proxy_port);

        if let Some(temp) = self.workspace.temp() {
            temp.notice_mentions(&program.text());
        }
        self.workspace.boundary().begin_command();
        let entries = self.entries(read_only, caches);
        let mounted = self.workspace.worktree().filter(|tree| tree.is_mounted);
        let cell = Cell {
            environment,
            entries,
            borrowed: mounted.map(|tree| tree.borrowed.clone()).unwrap_or_default(),
            aliases: mounted.map(Worktree::aliases).unwrap_or_default(),
            ports,
            scratch: self.scratch.path().into(),
            means: self.means,
            reporting: Reporting::Nothing,
        };
        Ok((supervisor, cell, listener))
    }

    /// Has the observer hear of the command's writes. Returns the supervisor's line for that.
    pub(super) fn listen_to(
        &self,
        cell: &mut Cell,
        read_only: bool,
        pass: &Arc<Pass>,
    ) -> io::Result<Option<OwnedFd>> {
        let observer = self.observer.get().filter(|_| self.reports_writes() && !read_only);
        cell.reporting = match observer {
            Some(observer) if observer.copies_on_write() => Reporting::WritesAndAttributes,
            Some(_) => Reporting::Writes,
            None => Reporting::Nothing,
        };
        let saving = observer.map(|observer| Saving::new(observer.clone(), pass.clone()));
        self.warden.lock().listen(cell, saving)
    }

    /// The workspace's layout, with what only commands need.
    fn entries(&self, read_only: bool, caches: Vec<PathBuf>) -> Vec<Entry> {
        let bounds = self.workspace.bounds();
        let mut layout = bounds.layout.clone();
        if read_only {
            layout = layout.frozen(&self.scratch.temp());
        }
        self.spared.lock().iter().for_each(|path| layout.protect(path));
        for folder in caches {
            layout.set(folder, Access::Write);
        }
        if self.replaces_tmp(&layout) {
            layout.set(self.scratch.temp(), Access::Secret);
        }
        self.hide_sockets(&mut layout);
        Entry::all(&layout, &bounds)
    }

    /// Unless `/tmp` itself is the workspace, or was granted.
    pub(super) fn replaces_tmp(&self, layout: &Layout) -> bool {
        self.means.namespaces && layout.access(TMP.as_ref()) == Access::Closed
    }

    /// A read-only mount does not stop a connection. Landlock does from Linux 7.1, but not below
    /// `/tmp`, where the commands' own sockets are.
    fn hide_sockets(&self, layout: &mut Layout) {
        if !self.means.namespaces {
            return;
        }
        let granted: Vec<_> =
            self.workspace.boundary().grants().iter().map(|grant| grant.path.clone()).collect();
        for socket in sockets::named().iter().map(|socket| real(socket)) {
            let is_guarded = system::guards_sockets(self.means) && !socket.starts_with(TMP);
            if !is_guarded && !layout.access(&socket).is_hidden() && !granted.contains(&socket) {
                layout.set(socket, Access::Closed);
            }
        }
    }
}

fn launch(warden: &mut Warden) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    warden.launch(theirs.into())?;
    Ok(ours)
}

/// It says nothing before it has an order, so anything to read is its end.
fn is_waiting(supervisor: &UnixStream) -> bool {
    net::recv(supervisor, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT) == Err(Errno::AGAIN)
}
