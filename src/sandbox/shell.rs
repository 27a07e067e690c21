//! Starts commands so that they cannot hang a turn, reach the terminal or outlive Reins, in the
//! sandbox or out of it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::unix::pipe;
use tracing::debug;

use super::environment::UNATTENDED;
use super::ipc::{Program, SpawnRequest};
use super::prepare::{PreparedCommand, ProgramAccess};
use super::{Capture, Process, ProxySession, Sandbox, SandboxApprover, helper, supervisor};
use crate::policy::Masks;
use crate::workspace::{PathRemap, TempFolder};

static NO_VARIABLES: BTreeMap<String, String> = BTreeMap::new();

/// A process whose standard error is captured, with pipes to its input and from its output.
pub type Piped = (Process, pipe::Sender, pipe::Receiver);

/// A process's standard `streams`, and the other end of each.
pub struct Pipes {
    pub streams: [OwnedFd; 3],
    pub input: pipe::Sender,
    pub output: pipe::Receiver,
    pub errors: io::PipeReader,
}

impl Pipes {
    pub fn open() -> io::Result<Self> {
        let (input, to_input) = io::pipe()?;
        let (from_output, output) = io::pipe()?;
        let (from_errors, errors) = io::pipe()?;
        Ok(Self {
            streams: [input.into(), output.into(), errors.into()],
            input: pipe::Sender::from_owned_fd(to_input.into())?,
            output: pipe::Receiver::from_owned_fd(from_output.into())?,
            errors: from_errors,
        })
    }
}

/// Where and how commands start.
pub struct Shell {
    pub folder: PathBuf,
    pub output_folder: PathBuf,
    pub masks: Masks,
    pub isolation: Isolation,
    /// Set for commands in a worktree.
    pub path_remap: Option<PathRemap>,
}

pub enum Isolation {
    Confined {
        sandbox: Arc<Sandbox>,
        /// True in plan mode, where the workspace is read-only too.
        read_only: bool,
        proxy: Arc<ProxySession>,
    },
    /// No sandbox: the command has the user's rights and environment.
    Unconfined {
        withheld: Vec<String>,
        /// Replaces the user's `PATH`.
        path: Option<OsString>,
    },
}

impl Isolation {
    /// Confines one command, whose requests for hosts go to `approver`.
    pub fn confined(
        sandbox: Arc<Sandbox>,
        read_only: bool,
        approver: impl SandboxApprover + 'static,
    ) -> Self {
        Self::Confined {
            proxy: ProxySession::new(sandbox.network.clone(), approver),
            sandbox,
            read_only,
        }
    }

    /// Whether the command sees a worktree at the original's path.
    fn mounts_worktree(&self) -> bool {
        match self {
            Self::Confined { sandbox, .. } => {
                sandbox.workspace.worktree().is_some_and(|tree| tree.is_mounted)
            }
            Self::Unconfined { .. } => false,
        }
    }
}

impl Shell {
    /// Runs `script` with no input, and captures its output.
    pub async fn spawn(&self, script: &str) -> io::Result<Process> {
        self.spawn_reading(script, File::open("/dev/null")?.into(), false).await
    }

    /// Like [`Self::spawn`], with a pipe to the script's input or to its terminal.
    pub async fn spawn_with_input(
        &self,
        script: &str,
        has_terminal: bool,
    ) -> io::Result<(Process, pipe::Sender)> {
        let (input, to_input) = io::pipe()?;
        let process = self.spawn_reading(script, input.into(), has_terminal).await?;
        Ok((process, pipe::Sender::from_owned_fd(to_input.into())?))
    }

    async fn spawn_reading(
        &self,
        script: &str,
        input: OwnedFd,
        has_terminal: bool,
    ) -> io::Result<Process> {
        let (reader, writer) = io::pipe()?;
        let streams = [input, writer.try_clone()?.into(), writer.into()];
        let request = SpawnRequest { has_terminal, ..self.request(Program::Script(script.into())) };
        let process = self.start(request, streams, reader, &NO_VARIABLES, None).await?;
        // Only these scripts are logged. That of a key command or a hook can hold a secret that has
        // no mask yet.
        debug!(id = process.id, script, "command text");
        Ok(process)
    }

    /// Like [`Self::spawn`], but captures only standard error. The output goes to the caller alone.
    pub async fn spawn_with_private_output(
        &self,
        script: &str,
    ) -> io::Result<(Process, io::PipeReader)> {
        let (answer, output) = io::pipe()?;
        let (reader, errors) = io::pipe()?;
        let streams = [File::open("/dev/null")?.into(), output.into(), errors.into()];
        let request = self.request(Program::Script(script.to_owned()));
        Ok((self.start(request, streams, reader, &NO_VARIABLES, None).await?, answer))
    }

    /// Runs `script` with pipes for its input and output.
    pub async fn spawn_piped(&self, script: &str) -> io::Result<Piped> {
        self.pipe(Program::Script(script.to_owned()), &NO_VARIABLES, None).await
    }

    /// Runs a program with pipes for its input and output, and with extra `variables`.
    pub async fn spawn_program(
        &self,
        words: &[String],
        variables: &BTreeMap<String, String>,
    ) -> io::Result<Piped> {
        self.pipe(Program::Words(words.iter().map(OsString::from).collect()), variables, None).await
    }

    /// Like [`Self::spawn_program`], for an agent that needs its login and its hosts too.
    pub async fn spawn_agent(
        &self,
        words: &[String],
        variables: &BTreeMap<String, String>,
        access: ProgramAccess,
    ) -> io::Result<Piped> {
        let program = Program::Words(words.iter().map(OsString::from).collect());
        self.pipe(program, variables, Some(access)).await
    }

    /// The folder in which commands start, as they see it.
    pub fn seen_folder(&self) -> &Path {
        match (&self.isolation, &self.path_remap) {
            (Isolation::Confined { sandbox, .. }, Some(_)) => sandbox.workspace.sandbox_root(),
            _ => &self.folder,
        }
    }

    /// The temporary folder of sandboxed commands.
    pub fn temp(&self) -> Option<TempFolder> {
        match &self.isolation {
            Isolation::Confined { sandbox, .. } => Some(sandbox.temp_folder()),
            Isolation::Unconfined { .. } => None,
        }
    }

    async fn pipe(
        &self,
        program: Program,
        variables: &BTreeMap<String, String>,
        access: Option<ProgramAccess>,
    ) -> io::Result<Piped> {
        let Pipes { streams, input, output, errors } = Pipes::open()?;
        Ok((
            self.start(self.request(program), streams, errors, variables, access).await?,
            input,
            output,
        ))
    }

    /// A new output buffer, with the limits and masks of a command's.
    pub fn capture(&self) -> Capture {
        let spool = self.output_folder.join(format!("{:08x}.log", fastrand::u32(..)));
        Capture::new(spool, self.masks.current())
    }

    /// Runs a program on this process's own standard streams.
    pub async fn attach(&self, words: Vec<OsString>) -> io::Result<Process> {
        let [input, output, errors] =
            [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]
                .map(|stream| stream.try_clone_to_owned());
        self.start(
            self.request(Program::Words(words)),
            [input?, output?, errors?],
            io::pipe()?.0,
            &NO_VARIABLES,
            None,
        )
        .await
    }

    fn request(&self, program: Program) -> SpawnRequest {
        SpawnRequest { program, folder: self.folder.clone(), spec: None, has_terminal: false }
    }

    async fn start(
        &self,
        mut request: SpawnRequest,
        streams: [OwnedFd; 3],
        pipe: io::PipeReader,
        variables: &BTreeMap<String, String>,
        access: Option<ProgramAccess>,
    ) -> io::Result<Process> {
        let (name, is_mounted) = (request.program.text(), self.isolation.mounts_worktree());
        if let (Program::Script(script), Some(remap)) = (&mut request.program, &self.path_remap)
            && !is_mounted
            && !remap.is_for_session
        {
            *script = remap.apply(script);
        }

        match &self.isolation {
            Isolation::Confined { sandbox, read_only, proxy } => {
                access.iter().for_each(|access| proxy.set_own_hosts(access.hosts.clone()));
                let PreparedCommand { supervisor, mut spec, proxy_listener, guard } =
                    sandbox.prepare_command(name, *read_only, access).await?;
                if let Some(remap) = &self.path_remap {
                    let changes = remap.changes(spec.environment.clone(), is_mounted);
                    spec.environment.extend(changes);
                }
                request.folder = self.seen_folder().to_owned();
                spec.environment.extend(variables.clone());
                let handler_socket =
                    sandbox.intercept_calls(&mut spec, guard, *read_only, proxy)?;
                let files = streams.into_iter().chain(handler_socket).collect();
                request.spec = Some(spec);
                let mut process =
                    Process::start(supervisor, &request, files, pipe, self.capture()).await?;
                let (state, sandbox) = (process.state.subscribe(), sandbox.clone());
                let served = sandbox.ports.serve_command(proxy_listener, proxy.clone(), state);
                // The task keeps the sandbox alive until the command has ended.
                tokio::spawn(async move {
                    served.await;
                    drop(sandbox);
                });
                process.proxy = Some(proxy.clone());
                Ok(process)
            }
            Isolation::Unconfined { withheld, path } => {
                let (ours, theirs) = UnixStream::pair()?;
                self.launch_free(theirs.into(), withheld, path.as_deref(), variables)?;
                Process::start(ours, &request, streams.into(), pipe, self.capture()).await
            }
        }
    }

    /// Starts a supervisor on `socket`, with the environment that its command is to inherit.
    fn launch_free(
        &self,
        socket: OwnedFd,
        withheld: &[String],
        path: Option<&OsStr>,
        variables: &BTreeMap<String, String>,
    ) -> io::Result<()> {
        let mut command = helper(supervisor::ARGUMENT, socket)?;
        if let Some(remap) = &self.path_remap {
            let present = std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
            command.envs(remap.changes(present, false));
        }
        for name in withheld {
            command.env_remove(name);
        }
        if let Some(path) = path {
            command.env("PATH", path);
        }
        command.env("PWD", &self.folder).envs(UNATTENDED).envs(variables).current_dir(&self.folder);
        tokio::process::Command::from(command).spawn()?;
        Ok(())
    }
}
