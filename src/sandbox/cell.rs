//! Works out all that one command is held to, from the workspace as it is when the command starts.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::TcpListener;

use super::order::{Cell, Entry, Program};
use super::{Sandbox, environment, sockets, system};
use crate::policy::{Access, Layout};
use crate::workspace::{TMP, Worktree, real};

impl Sandbox {
    /// Starts a supervisor on `socket`, and works out what it is to hold its command to.
    pub(super) async fn admit(
        self: &Arc<Self>,
        program: &Program,
        read_only: bool,
        socket: OwnedFd,
    ) -> io::Result<(Cell, TcpListener)> {
        let sandbox = self.clone();
        let program = program.clone();
        tokio::task::spawn_blocking(move || sandbox.prepare(&program, read_only, socket)).await?
    }

    fn prepare(
        self: &Arc<Self>,
        program: &Program,
        read_only: bool,
        socket: OwnedFd,
    ) -> io::Result<(Cell, TcpListener)> {
        let (mut environment, caches) = self.furnish()?;
        // The supervisor starts up while the rest is worked out.
        self.warden.lock().launch(socket)?;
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
        };
        self.warden.lock().announce(&cell)?;
        Ok((cell, listener))
    }

    /// The workspace's layout, with what only commands need.
    fn entries(&self, read_only: bool, caches: Vec<PathBuf>) -> Vec<Entry> {
        let bounds = self.workspace.bounds();
        let mut layout = bounds.layout.clone();
        if read_only {
            layout = layout.frozen(&self.scratch.temp());
        }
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
