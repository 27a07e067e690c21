//! The boundary around commands, which the kernel enforces, and the proxy that is their only
//! way to the network. `docs/security.md` says what it promises.
//!
//! It decides nothing: paths come from the workspace's layout, and hosts from the user.

mod caches;
mod capture;
mod denials;
mod enclosure;
mod environment;
#[cfg(target_os = "linux")]
mod linux;
mod order;
mod ports;
mod process;
mod proxy;
mod scratch;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod shell;
mod sockets;
mod supervisor;
mod tree;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use capture::Capture;
pub use denials::Remedy;
pub use enclosure::{Enclosure, Settings};
pub use process::{Exit, Process};
#[cfg(any(test, fuzzing))]
pub use proxy::fuzz;
pub use proxy::{Credential, Download, Gate, Network, Pass, Permit};
pub use shell::{Reach, Shell, helper};

use self::caches::Caches;
use self::environment::Variables;
#[cfg(target_os = "linux")]
use self::linux as system;
use self::order::{Cell, Entry, Means, Program};
use self::process::State;
use self::scratch::Scratch;
#[cfg(not(target_os = "linux"))]
use self::seatbelt as system;
use self::system::Warden;
use crate::config::Home;
use crate::policy::{Access, Destination, Layout};
use crate::text;
use crate::workspace::{TMP, Workspace, Worktree, real};

/// Plays the helper role that `argument` names, if it names one.
pub fn play_role(argument: &OsStr) -> Option<ExitCode> {
    (argument == supervisor::ARGUMENT)
        .then(supervisor::main)
        .or_else(|| system::play_role(argument))
}

/// One agent's. Its commands share a loopback, a temporary folder and package caches.
pub struct Sandbox {
    pub network: Arc<Network>,
    warden: Mutex<Warden>,
    means: Means,
    workspace: Workspace,
    home: Home,
    variables: Variables,
    /// Set up for the first command, so that a session without one does not wait for it.
    furnishing: Mutex<Option<Furnishing>>,
    caches_stale: AtomicBool,
    /// The hidden files that the model has been told of.
    disclosed: Mutex<HashSet<PathBuf>>,
    forwarded: Mutex<HashSet<u16>>,
    /// Their listeners would keep its network alive after it.
    forwards: Mutex<JoinSet<()>>,
    published: Mutex<HashSet<u16>>,
    running: Mutex<Vec<Running>>,
    scratch: Scratch,
}

struct Furnishing {
    caches: Caches,
    variables: Variables,
}

struct Running {
    pass: Arc<Pass>,
    proxy_port: u16,
    state: watch::Receiver<State>,
}

impl Sandbox {
    fn new(
        warden: Warden,
        scratch: Scratch,
        workspace: Workspace,
        home: Home,
        settings: &Settings,
        network: Arc<Network>,
    ) -> Self {
        let means = warden.means;
        let mut variables = environment::without_secrets(settings);
        variables.extend(environment::UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        variables.insert("PWD".into(), workspace.seen_root().display().to_string());
        variables.extend(network.stand_ins());
        Self {
            network,
            warden: Mutex::new(warden),
            means,
            workspace,
            home,
            variables,
            furnishing: Mutex::default(),
            caches_stale: AtomicBool::new(false),
            disclosed: Mutex::default(),
            forwarded: Mutex::default(),
            forwards: Mutex::default(),
            published: Mutex::default(),
            running: Mutex::default(),
            scratch,
        }
    }

    /// Whether a worktree can be shown at the original's path.
    pub fn can_mount(&self) -> bool {
        self.means.namespaces
    }

    /// Keeps `file` open until after the engine has ended, so that nobody waits for it to close.
    pub fn hold(&self, file: BorrowedFd<'_>) {
        self.warden.lock().hold(file);
    }

    pub fn has_been_used(&self) -> bool {
        self.furnishing.try_lock().is_none_or(|furnishing| furnishing.is_some())
    }

    pub fn temp(&self) -> PathBuf {
        self.scratch.temp()
    }

    /// What the user has to hear about hooks and settings that changed while commands ran. Blocks.
    pub fn review(&self) -> Option<String> {
        let is_running = self.running.lock().iter().any(|running| !running.state.borrow().gone);
        let changed = self.workspace.boundary().review(is_running);
        let names: Vec<_> = changed.iter().map(|path| self.workspace.name(path)).collect();
        (!names.is_empty()).then(|| {
            format!(
                "A command created or changed {}, which can run code outside the sandbox. Read it before you use it. It stays untrusted until `reins trust`.",
                text::some_of(&names, 5)
            )
        })
    }

    /// The user's caches may have changed: they, or a command outside, may have installed things.
    pub fn refresh_caches(&self) {
        self.caches_stale.store(true, Ordering::Relaxed);
    }

    /// The user's `PATH` for a command outside, without the folders where one inside could have
    /// put a program of the same name.
    pub fn trusted_path(&self) -> Option<OsString> {
        let layout = self.workspace.bounds().layout;
        let is_trusted = |folder: &PathBuf| {
            folder.is_absolute()
                && [folder.clone(), real(folder)]
                    .iter()
                    .all(|path| !matches!(layout.access(path), Access::Write | Access::Secret))
        };
        std::env::join_paths(std::env::split_paths(self.variables.get("PATH")?).filter(is_trusted))
            .ok()
    }

    /// Starts a supervisor on `socket`, and works out what it is to hold its command to.
    async fn admit(
        self: &Arc<Self>,
        program: &Program,
        read_only: bool,
        socket: OwnedFd,
    ) -> io::Result<(Cell, TcpListener)> {
        let (sandbox, program) = (self.clone(), program.clone());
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
        let mut ports = self.allowed_ports();
        if self.means.namespaces {
            self.forward_in(&ports);
        }
        ports.push(proxy_port);
        for Running { proxy_port, state, .. } in self.running.lock().iter() {
            ports.extend(
                state.borrow().ports.iter().filter(|_| !self.means.broker).chain([proxy_port]),
            );
        }

        let mentions = match program {
            Program::Script(script) => script.clone(),
            Program::Words(words) => words.join(" ".as_ref()).to_string_lossy().into_owned(),
        };
        self.workspace.temp().inspect(|temp| temp.notice_mentions(&mentions));
        self.workspace.boundary().begin_command();
        let bounds = self.workspace.bounds();
        let mut layout = bounds.layout.clone();
        if read_only {
            layout = layout.frozen(&self.scratch.temp());
        }
        caches.into_iter().for_each(|folder| layout.set(folder, Access::Write));
        if self.replaces_tmp(&layout) {
            layout.set(self.scratch.temp(), Access::Secret);
        }
        self.hide_sockets(&mut layout);
        let entries = Entry::all(&layout, &bounds);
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

    /// Unless `/tmp` itself is the workspace, or was granted.
    fn replaces_tmp(&self, layout: &Layout) -> bool {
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

    /// A command's variables, and the cache folders that it may write to.
    fn furnish(&self) -> io::Result<(Variables, Vec<PathBuf>)> {
        let mut slot = self.furnishing.lock();
        if self.warden.lock().revive()? {
            *slot = None;
            self.forwarded.lock().clear();
        }
        let is_stale = self.caches_stale.swap(false, Ordering::Relaxed) || slot.is_none();
        let Furnishing { caches, variables } = match &mut *slot {
            Some(furnishing) => furnishing,
            empty => empty.insert(self.first_furnishing()?),
        };
        if is_stale {
            caches.all.iter().for_each(|cache| cache.seed(self.workspace.project()));
            self.warden.lock().refresh_layers()?;
        }
        Ok((variables.clone(), caches.all.iter().map(caches::Cache::writable).collect()))
    }

    fn first_furnishing(&self) -> io::Result<Furnishing> {
        let mut variables = self.variables.clone();
        self.workspace
            .temp()
            .inspect(|temp| variables.values().for_each(|value| temp.notice_mentions(value)));
        let mut caches = Caches::claim(&self.home, &self.workspace, &variables)?;
        let layout = self.workspace.bounds().layout;
        // What the user has made writable, they mean to be written.
        caches.all.retain(|cache| layout.access(&cache.users) != Access::Write);
        for cache in &mut caches.all {
            let holds_work = layout
                .entries()
                .any(|(path, access)| access == Access::Write && path.starts_with(&cache.users));
            let fits =
                cache.users.is_dir() && layout.access(&cache.users) == Access::Read && !holds_work;
            cache.layered = fits && self.warden.lock().layer(&cache.users, &cache.private)?;
            fs::create_dir_all(cache.writable())?;
            cache.redirect(&mut variables, self.workspace.project());
        }

        let temp = if self.replaces_tmp(&layout) { TMP.into() } else { self.scratch.temp() };
        ["TMPDIR", "TMP", "TEMP"]
            .into_iter()
            .for_each(|name| environment::set(&mut variables, name, &temp));
        environment::add_java_option(
            &mut variables,
            &format!("\"-Djava.io.tmpdir={}\"", temp.display()),
        );
        let mut hand_over = |name: &str, content: String, named_by: &[&str]| -> io::Result<()> {
            write_new(&self.scratch.temp().join(name), &content)?;
            named_by
                .iter()
                .for_each(|variable| environment::set(&mut variables, variable, &temp.join(name)));
            Ok(())
        };
        if let Some(settings) = environment::npm_settings() {
            hand_over(".reins-npmrc", settings, &["npm_config_userconfig"])?;
        }
        if let Some(roots) = self.network.roots()? {
            hand_over(".reins-roots.pem", roots, &environment::ROOTS)?;
        }
        Ok(Furnishing { caches, variables })
    }

    /// Serves the command's proxy port and publishes its servers, for as long as it lives.
    fn accompany(
        self: &Arc<Self>,
        listener: TcpListener,
        pass: Arc<Pass>,
        state: watch::Receiver<State>,
    ) {
        let proxy_port = listener.local_addr().map_or(0, |address| address.port());
        // Where loopback has to go through the proxy, the agent's own servers are behind it too.
        if !self.means.namespaces {
            let running = self.running.lock();
            let others: Vec<_> =
                running.iter().flat_map(|other| other.state.borrow().ports.clone()).collect();
            drop(running);
            for port in others {
                pass.allow(Destination::at(ports::LOOPBACK[0], port).rule());
            }
        }
        self.running.lock().push(Running { pass: pass.clone(), proxy_port, state: state.clone() });
        let sandbox = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = pass.clone().serve(listener) => {}
                () = sandbox.clone().publish(state, pass.clone()) => {}
            }
            pass.ended.cancel();
            sandbox.running.lock().retain(|running| !Arc::ptr_eq(&running.pass, &pass));
        });
    }
}

/// A command may have left a link of this name.
fn write_new(path: &Path, content: &str) -> io::Result<()> {
    let _ = fs::remove_file(path);
    io::Write::write_all(&mut fs::File::create_new(path)?, content.as_bytes())
}
