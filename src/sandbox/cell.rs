//! Works out all that one command is held to, from the workspace as it is when the command starts.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{self, RecvFlags};
use tokio::net::TcpListener;

use super::furnishing::Furnished;
use super::guard::Guard;
use super::order::{Cell, Entry, Reporting};
use super::saving::Saving;
use super::system::Warden;
use super::{Pass, Sandbox, environment, git, sockets, system};
use crate::policy::{Access, Layout};
use crate::workspace::{Alias, Bounds, TMP, Worktree, real};

/// Dropping it ends a supervisor that has got no command.
pub struct WarmUp(Arc<Sandbox>);

impl Drop for WarmUp {
    fn drop(&mut self) {
        self.0.early_supervisor.lock().take();
    }
}

/// All that is ready for one command.
pub struct Admission {
    pub supervisor: UnixStream,
    pub cell: Cell,
    /// For its proxy.
    pub listener: TcpListener,
    pub guard: Guard,
}

impl Sandbox {
    /// Starts the next command's supervisor, so that it is ready by the time that the command is.
    pub fn warm_up(self: &Arc<Self>) -> WarmUp {
        if let Some(mut warden) = self.warden.try_lock() {
            *self.early_supervisor.lock() = launch(&mut warden).ok();
        }
        WarmUp(self.clone())
    }

    /// `name` is the command as the agent gave it.
    pub(super) async fn admit(
        self: &Arc<Self>,
        name: String,
        read_only: bool,
    ) -> io::Result<Admission> {
        let sandbox = self.clone();
        tokio::task::spawn_blocking(move || sandbox.prepare(name, read_only)).await?
    }

    fn prepare(self: &Arc<Self>, name: String, read_only: bool) -> io::Result<Admission> {
        let Furnished { variables: mut environment, caches, stand_ins } = self.furnish()?;
        let early = self.early_supervisor.lock().take().filter(is_waiting);
        // The supervisor starts up while the rest is worked out.
        let supervisor = early.map_or_else(|| launch(&mut self.warden.lock()), Ok)?;
        let listener = self.listen_for_proxy()?;
        let proxy_port = listener.local_addr()?.port();
        let swaps_on_loopback = !self.means.namespaces && self.network.swaps_on_loopback();
        environment::point_at_proxy(&mut environment, proxy_port, !swaps_on_loopback);
        let ports = self.open_ports(proxy_port);

        self.workspace.boundary().begin_command();
        let mut bounds = self.workspace.bounds();
        git::keep_out_of_commits(&mut environment, &self.workspace, &bounds, &self.scratch.temp())?;
        if read_only {
            self.freeze(&mut bounds.layout, &name);
            environment::keep_caches_in_temp(&mut environment);
            git::keep_large_files_in_temp(&mut environment, &self.workspace);
        }
        let entries = self.entries(&mut bounds, caches, stand_ins);
        let mounted = self.workspace.worktree().filter(|tree| tree.is_mounted);
        let mut cell = Cell {
            environment,
            entries,
            borrowed: mounted.map(|tree| tree.borrowed.clone()).unwrap_or_default(),
            aliases: mounted.map(Worktree::aliases).unwrap_or_default(),
            links: bounds
                .links
                .drain(..)
                .map(|(link, target)| (link.into(), target.into()))
                .collect(),
            ports,
            scratch: self.scratch.path().into(),
            means: self.means,
            reporting: Reporting::default(),
            limits: self.limits,
        };
        let refusals = self.accounts.open(name, self.warden.lock().undelivered());
        let guard = Guard::new(&cell, &self.workspace, bounds, refusals);
        cell.reporting.reads = guard.hides_files;
        Ok(Admission { supervisor, cell, listener, guard })
    }

    /// Has the guard and the observer hear of the command's calls. Returns the supervisor's line for that.
    pub(super) fn listen_to(
        &self,
        cell: &mut Cell,
        guard: Guard,
        read_only: bool,
        pass: &Arc<Pass>,
    ) -> io::Result<Option<OwnedFd>> {
        // A worktree shares even its build folders, which plan mode leaves writable.
        let observer =
            self.observer.get().filter(|observer| !read_only || observer.copies_on_write());
        cell.reporting.attributes = observer.is_some_and(|observer| observer.copies_on_write());
        let saving = observer.map(|observer| Saving::new(observer.clone(), pass.clone()));
        self.warden.lock().listen(cell, guard, saving)
    }

    /// For plan mode, in which a test runner may still write what it can make again.
    fn freeze(&self, layout: &mut Layout, command: &str) {
        let mut built = self.workspace.build_folders(command);
        built.retain(|folder| layout.access(folder) == Access::Write);
        layout.freeze(&self.scratch.temp());
        built.into_iter().for_each(|folder| layout.set(folder, Access::Write));
    }

    /// Adds what only commands need to the workspace's layout.
    fn entries(
        &self,
        bounds: &mut Bounds,
        caches: Vec<PathBuf>,
        mut stand_ins: Vec<Alias>,
    ) -> Vec<Entry> {
        let layout = &mut bounds.layout;
        self.spared.lock().iter().for_each(|path| layout.protect(path));
        caches.into_iter().for_each(|folder| layout.set(folder, Access::Write));
        stand_ins.retain(|(_, place)| layout.access(place) == Access::Closed);
        stand_ins.iter().for_each(|(_, place)| layout.set(place, Access::Closed));
        if self.replaces_tmp(layout) {
            layout.set(self.scratch.temp(), Access::Secret);
            stand_ins.push((self.scratch.temp(), TMP.into()));
        }
        self.hide_sockets(layout);
        Entry::all(bounds, &stand_ins)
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
