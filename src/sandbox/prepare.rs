//! Builds one command's sandbox specification from the workspace as it is when the command starts.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{self, RecvFlags};
use tokio::net::TcpListener;

use super::command_env::PreparedEnv;
use super::guard::Guard;
use super::ipc::{Intercepts, KernelFeatures, LayoutEntry, SandboxSpec};
use super::system::SandboxInit;
use super::write_saver::WriteSaver;
use super::{ProxySession, Sandbox, environment, git, sockets, system};
use crate::policy::{Access, Grant, HostRule, Layout};
use crate::workspace::{
    Alias, Bounds, ProgramPaths, TMP, TempFolder, Worktree, build_folders, real,
};

/// Ends the early supervisor when dropped, if no command has taken it.
pub struct WarmUp(Arc<Sandbox>);

impl Drop for WarmUp {
    fn drop(&mut self) {
        self.0.early_supervisor.lock().take();
    }
}

/// What an agent's own program may reach beyond what a command may.
pub struct ProgramAccess {
    pub paths: ProgramPaths,
    pub hosts: Vec<HostRule>,
}

pub struct PreparedCommand {
    pub supervisor: UnixStream,
    pub spec: SandboxSpec,
    pub proxy_listener: TcpListener,
    pub guard: Guard,
}

impl Sandbox {
    /// Starts the next command's supervisor early, so that the command need not wait for it.
    pub fn warm_up(self: &Arc<Self>) -> WarmUp {
        if let Some(mut init) = self.init.try_lock() {
            *self.early_supervisor.lock() = launch(&mut init).ok();
        }
        WarmUp(self.clone())
    }

    /// `name` is the command as the agent gave it.
    pub(super) async fn prepare_command(
        self: &Arc<Self>,
        name: String,
        read_only: bool,
        program: Option<ProgramAccess>,
    ) -> io::Result<PreparedCommand> {
        let sandbox = self.clone();
        tokio::task::spawn_blocking(move || sandbox.prepare(name, read_only, program)).await?
    }

    fn prepare(
        &self,
        name: String,
        read_only: bool,
        program: Option<ProgramAccess>,
    ) -> io::Result<PreparedCommand> {
        let PreparedEnv { variables: mut environment, caches, stand_ins } =
            self.command_env.prepare(&self.init, || self.ports.reset_forwards())?;
        let early = self.early_supervisor.lock().take().filter(is_waiting);
        // The supervisor starts up while the rest is worked out.
        let supervisor = early.map_or_else(|| launch(&mut self.init.lock()), Ok)?;
        let listener = self.ports.listen_for_proxy()?;
        let proxy_port = listener.local_addr()?.port();
        let swaps_on_loopback = !self.features.namespaces && self.network.swaps_on_loopback();
        environment::point_at_proxy(&mut environment, proxy_port, !swaps_on_loopback);
        let own_hosts = program.as_ref().map_or(&[][..], |program| &program.hosts);
        let ports = self.ports.open_for_command(proxy_port, own_hosts);

        self.workspace.boundary().begin_command();
        let mut bounds = self.workspace.bounds();
        git::exclude_hidden(&mut environment, &self.workspace, &bounds, &self.scratch.temp())?;
        git::stop_collecting(&mut environment, &self.workspace);
        if read_only {
            // An agent's program is no build, whatever starts it.
            self.freeze(&mut bounds.layout, if program.is_some() { "" } else { &name });
            environment::keep_caches_in_temp(&mut environment);
            git::keep_large_files_in_temp(&mut environment, &self.workspace);
        }
        if let Some(program) = program {
            program.paths.add_to(&mut bounds, &self.home, &self.temp_folder());
        }
        let entries = self.entries(&mut bounds, caches, stand_ins);
        let mounted = self.workspace.worktree().filter(|tree| tree.is_mounted);
        let mut spec = SandboxSpec {
            terminal: None,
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
            features: self.features,
            intercepts: Intercepts::default(),
            limits: self.limits,
            keychain_home: None,
        };
        let refusals = self.diagnoser.track(name);
        let grants = self.workspace.boundary().grants().to_vec();
        let guard = Guard::new(&spec, self.workspace.project(), grants, bounds, refusals);
        spec.intercepts.reads = guard.hides_files;
        Ok(PreparedCommand { supervisor, spec, proxy_listener: listener, guard })
    }

    /// Sends the command's calls to the guard and the observer. Returns the supervisor's socket to
    /// their handler.
    pub(super) fn intercept_calls(
        &self,
        spec: &mut SandboxSpec,
        guard: Guard,
        read_only: bool,
        proxy: &Arc<ProxySession>,
    ) -> io::Result<Option<OwnedFd>> {
        // A worktree shares even its build folders, which plan mode leaves writable.
        let observer =
            self.observer.get().filter(|observer| !read_only || observer.copies_on_write());
        spec.intercepts.attributes = observer.is_some_and(|observer| observer.copies_on_write());
        let saver = observer.map(|observer| WriteSaver::new(observer.clone(), proxy.clone()));
        self.init.lock().listen(spec, guard, saver)
    }

    /// The temporary folder, apart from the workspace's record of what file tools see there.
    pub(super) fn temp_folder(&self) -> TempFolder {
        let all_sessions = self.scratch.all_sessions.clone();
        TempFolder::new(self.scratch.temp(), all_sessions, self.features.namespaces)
    }

    /// Makes the layout read-only for plan mode, except the build folders that `command` needs.
    fn freeze(&self, layout: &mut Layout, command: &str) {
        let mut built = build_folders(&self.workspace, command);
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
    ) -> Vec<LayoutEntry> {
        let layout = &mut bounds.layout;
        self.unsavable.lock().iter().for_each(|path| layout.protect(path));
        caches.into_iter().for_each(|folder| layout.set(folder, Access::Write));
        stand_ins.retain(|(_, place)| layout.access(place) == Access::Closed);
        stand_ins.iter().for_each(|(_, place)| layout.set(place, Access::Closed));
        if self.command_env.replaces_tmp(layout) {
            layout.set(self.scratch.temp(), Access::Secret);
            stand_ins.push((self.scratch.temp(), TMP.into()));
        }
        let mut logins = self.workspace.boundary().renewed_logins();
        logins.retain(|login| self.features.namespaces && layout.access(login).is_hidden());
        let folders = logins.iter().filter_map(|login| login.parent());
        folders.filter(|it| *it != self.workspace.root()).for_each(|it| fix_listing(layout, it));
        let grants = self.workspace.boundary().grants().to_vec();
        hide_sockets(layout, self.features, &grants);
        LayoutEntry::all(bounds, &stand_ins)
    }
}

/// Shows only what is in `folder` now. A file that replaces a hidden one there takes its mount away,
/// and a running command would see it.
fn fix_listing(layout: &mut Layout, folder: &Path) {
    if layout.access(folder).is_hidden() {
        return;
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    for path in entries.filter(|path| !path.is_symlink()) {
        layout.set(&path, layout.access(&path));
    }
    layout.set(folder, Access::Closed);
}

/// Hides the machine's Unix sockets, since a read-only mount does not stop a connection.
/// Landlock does from Linux 7.1, except below `/tmp`, where the commands' own sockets are.
pub fn hide_sockets(layout: &mut Layout, features: KernelFeatures, grants: &[Grant]) {
    if !features.namespaces {
        return;
    }
    for socket in sockets::named().iter().map(|socket| real(socket)) {
        let is_guarded = system::guards_sockets(features) && !socket.starts_with(TMP);
        let is_granted = grants.iter().any(|grant| grant.path == socket);
        if !is_guarded && !layout.access(&socket).is_hidden() && !is_granted {
            layout.set(socket, Access::Closed);
        }
    }
}

pub fn launch(init: &mut SandboxInit) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    init.launch(theirs.into())?;
    Ok(ours)
}

/// Whether an early supervisor is alive. It sends nothing before its request, so readable means closed.
fn is_waiting(supervisor: &UnixStream) -> bool {
    net::recv(supervisor, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT) == Err(Errno::AGAIN)
}
