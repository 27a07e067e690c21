//! What the user asked for, in a form that can be handed to the engine's process.

mod boundary;
mod setup;
mod trusted_path;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::args::{DEFAULT_JOBS, DEFAULT_MAX_ROUNDS, DEFAULT_MAX_TURNS, Flags};
use crate::config::{Config, Environment, Home, ServerConfig, SessionWorktree};
use crate::engine::{Engine, Setup};
use crate::journal;
use crate::plan::Dial;
use crate::policy::{Grant, HostRule, Masks};
use crate::protocol::{
    Approach, BestOfN, Effort, MAX_ATTEMPTS, Measure, Mode, Problem, SessionTarget, session_name,
};
use crate::provider::ProviderRegistry;
use crate::runner::Runners;
use crate::sandbox::SandboxSettings;
use crate::text;
use crate::tui::Themes;
use crate::workspace::{Workspace, in_real_folder};

/// Enough for a secret in the first words to be masked whole.
const MAX_SUBJECT_BYTES: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub home: Home,
    pub workspace: PathBuf,
    pub model: Option<String>,
    pub dial: Option<Dial>,
    effort: Option<Effort>,
    pub afk: bool,
    pub resume: Option<String>,
    pub name: Option<String>,
    /// True if a worktree is still to be made for the session.
    pub wants_worktree: bool,
    /// The start of the first prompt, which names that worktree's branch if nothing else does.
    subject: String,
    /// True if the session opens only to be renamed, merged or the like.
    is_managed: bool,
    /// What the user is to be told as the session opens.
    notes: Vec<String>,
    /// True to join the resumed session if it is running, even if another client has it open.
    pub joins: bool,
    /// True if a plan's run that a crash cut short waits for the user's word.
    pub holds_crashed_plan: bool,
    /// MCP servers in addition to the configured ones.
    pub servers: BTreeMap<String, ServerConfig>,
    pub demo: bool,
    /// True if the user gave `-C`.
    pub folder_named: bool,
    /// Extra settings files. Later ones win.
    pub configs: Vec<PathBuf>,
    /// Extra folders that no agent may read.
    pub hidden: Vec<PathBuf>,
    pub mode: Option<Mode>,
    pub checks: Vec<String>,
    may_change: Vec<String>,
    max_turns: u32,
    jobs: u16,
    runner: Option<String>,
    max_rounds: u32,
    #[serde(rename = "quest")]
    best_of_n: Option<BestOfN>,
    measure: Option<Measure>,
    max_cost: Option<f64>,
    max_time: Option<Duration>,
    pins: Vec<String>,
    trace: Option<PathBuf>,
    save_plan: Option<PathBuf>,
    /// True if the session starts from a saved plan, which can be reviewed without a model.
    pub has_plan: bool,
    unconfined: bool,
    grants: Vec<Grant>,
    hosts: Vec<HostRule>,
}

impl Launch {
    pub fn new(flags: Flags, environment: &Environment) -> Result<Self, Problem> {
        Self::with_home(flags, Home::locate(environment)?)
    }

    /// A launch in `folder`, with no flags.
    pub fn plain(home: Home, folder: PathBuf) -> Result<Self, Problem> {
        let flags = Flags { folder: Some(folder), ..Flags::default() };
        Ok(Self {
            folder_named: false,
            max_turns: DEFAULT_MAX_TURNS,
            jobs: DEFAULT_JOBS,
            max_rounds: DEFAULT_MAX_ROUNDS,
            ..Self::with_home(flags, home)?
        })
    }

    fn with_home(flags: Flags, home: Home) -> Result<Self, Problem> {
        let lowest = flags.minimize.map(|command| Measure { command, maximize: false });
        let measure = lowest.or(flags.maximize.map(|command| Measure { command, maximize: true }));
        let ways = Approach::spread(flags.ways, flags.attempts.map(usize::from));
        if ways.len() > MAX_ATTEMPTS {
            let message = format!("there are over {MAX_ATTEMPTS} approaches");
            return Err(Problem::config(message, "Give fewer."));
        } else if flags.in_rounds && ways.len() > 1 && measure.is_none() {
            let message = "a loop of several attempts needs a score to rank them by";
            return Err(Problem::config(message, "Add --minimize or --maximize."));
        }
        let best_of_n = (flags.in_rounds || !ways.is_empty()).then_some(BestOfN {
            approaches: ways,
            from: None,
            in_rounds: flags.in_rounds,
        });
        let grants = flags.grants.iter().map(|grant| boundary::locate(grant, Path::new(".")));
        Ok(Self {
            folder_named: flags.folder.is_some(),
            model: flags.model,
            dial: flags.dial,
            effort: flags.effort,
            afk: flags.afk,
            configs: Vec::from_iter(flags.config),
            mode: flags.mode,
            checks: flags.checks,
            may_change: flags.may_change,
            max_turns: flags.max_turns,
            jobs: flags.jobs,
            runner: flags.runner,
            max_rounds: flags.max_rounds,
            best_of_n,
            measure,
            max_cost: flags.max_cost,
            max_time: flags.max_time,
            pins: flags.pins,
            trace: flags.trace,
            save_plan: flags.save_plan.as_deref().map(in_real_folder),
            has_plan: flags.plan.is_some(),
            unconfined: flags.no_sandbox,
            grants: grants.collect::<Result<_, _>>()?,
            hosts: flags.hosts,
            workspace: workspace(flags.folder.as_deref().unwrap_or(Path::new(".")))?,
            home,
            resume: None,
            name: flags.session_name.as_deref().map(session_name).transpose()?,
            wants_worktree: flags.worktree,
            subject: String::new(),
            is_managed: false,
            notes: Vec::new(),
            joins: false,
            holds_crashed_plan: false,
            servers: BTreeMap::new(),
            demo: false,
            hidden: Vec::new(),
        })
    }

    /// Selects a session to resume. It continues in its own folder, unless that is gone.
    pub fn resume(&mut self, name: Option<&str>) -> Result<(), Problem> {
        let Some(name) = name else { return Ok(()) };
        let session = journal::find(&self.home, &self.workspace, name)?;
        if std::mem::take(&mut self.wants_worktree) && session.origin.is_none() {
            let message =
                format!("session {} works in its folder, so it cannot get a worktree", session.id);
            return Err(Problem::config(message, "Leave out --worktree, or start a new session."));
        }
        // A worktree that the user has only deleted is made again.
        let is_there = session.workspace.is_dir()
            || SessionWorktree::around(&self.home, &session.workspace).is_some();
        if is_there || session.folder().is_dir() {
            if self.folder_named && !session.belongs_to(&self.workspace) {
                let message =
                    format!("session {} belongs to {}", session.id, session.folder().display());
                return Err(Problem::config(message, "Leave out -C to go on with it there."));
            }
            self.workspace =
                if is_there { &session.workspace } else { session.folder() }.to_owned();
            if !is_there {
                let folder = self.workspace.display();
                self.notes.push(format!(
                    "This session's worktree was removed, so it goes on in {folder}."
                ));
            }
        }
        self.resume = Some(session.id);
        Ok(())
    }

    /// This launch's flags, applied to another session.
    pub fn for_target(&self, target: SessionTarget) -> Result<Self, Problem> {
        let other = Self {
            afk: false,
            best_of_n: None,
            name: None,
            wants_worktree: false,
            notes: Vec::new(),
            ..self.clone()
        };
        let (mut launch, id) = match target {
            SessionTarget::AsLaunched => return Ok(self.clone()),
            SessionTarget::New { workspace, mode, in_worktree, name, prompt } => {
                let (name, mode) = (name.as_deref().map(session_name).transpose()?, Some(mode));
                let mut launch = Self {
                    workspace,
                    mode,
                    name,
                    wants_worktree: in_worktree,
                    resume: None,
                    ..other
                };
                launch.set_subject(prompt.as_deref());
                return Ok(launch);
            }
            SessionTarget::Earlier(id) => (other, id),
            // The flags for work would be journaled as the session's own.
            SessionTarget::Managed(id) => {
                let Self { home, workspace, configs, hidden, unconfined, .. } = other;
                let plain = Self::plain(home, "/".into())?;
                (Self { workspace, configs, hidden, unconfined, is_managed: true, ..plain }, id)
            }
        };
        (launch.joins, launch.folder_named) = (true, false);
        launch.resume(Some(&id))?;
        Ok(launch)
    }

    pub fn set_subject(&mut self, prompt: Option<&str>) {
        self.subject = text::head(prompt.unwrap_or_default(), MAX_SUBJECT_BYTES).to_owned();
    }

    /// Whether the first prompt starts attempts or rounds, and no ordinary turn.
    pub fn has_attempts(&self) -> bool {
        self.best_of_n.is_some()
    }

    /// Whether the session's folder is a worktree that is not on disk yet.
    pub fn lacks_worktree(&self) -> bool {
        self.wants_worktree || !self.workspace.is_dir()
    }

    /// Opens the session's engine, after making its worktree if it needs one. Blocks.
    pub fn open_engine(self, environment: &Environment, attended: bool) -> Result<Engine, Problem> {
        worktree::open_in(self, environment, |launch| match launch.is_managed {
            true => {
                let mut setup = launch.without_model(environment)?;
                setup.registry.config.mcp.clear();
                Engine::open(setup)
            }
            false => Engine::open(launch.setup(environment, attended)?),
        })
    }

    /// Removes a worktree without its session. Returns what to tell the user. Blocks.
    pub fn remove_worktree(
        self,
        tree: &SessionWorktree,
        environment: &Environment,
    ) -> Result<String, Problem> {
        worktree::remove(&Self { workspace: tree.origin_top.clone(), ..self }, tree, environment)
    }

    /// This launch for a command that needs neither a model nor the MCP servers.
    pub fn managed(self) -> Self {
        Self { is_managed: true, ..self }
    }

    pub fn config(&self) -> Result<Config, Problem> {
        let mut config = Config::load(&self.home, &self.workspace, &self.configs)?;
        config.mcp.extend(self.servers.clone());
        Ok(config)
    }

    /// Returns the sandbox's settings, and warnings about those that do not take effect.
    pub fn boundary(
        &self,
        config: &Config,
        environment: &Environment,
    ) -> (SandboxSettings, Vec<String>) {
        boundary::settings(self, config, environment)
    }

    /// A runner's command gets no model's key, and none of the credentials that the proxy stands in for.
    pub fn runners(&self, config: &Config, environment: &Environment) -> Result<Runners, Problem> {
        let credentials = config.credentials.iter().map(|it| it.env.clone());
        let withheld = Vec::from_iter(config.key_variables().into_iter().chain(credentials));
        let has_runners = !config.runners.is_empty();
        let path = has_runners
            .then(|| trusted_path::trusted_path(&self.home, &self.workspace, environment))
            .flatten();
        let path = path.map(|path| ("PATH".to_owned(), path.to_string_lossy().into_owned()));
        Runners::new(
            &config.runners,
            self.runner.clone(),
            &environment.without(&withheld).with(path.into_iter()),
        )
    }

    /// The workspace with its secrets hidden, for a command that needs no sandbox.
    pub fn open_workspace(&self, config: &Config, environment: &Environment) -> (Workspace, Masks) {
        let secrets = self.boundary(config, environment).0.secret_settings;
        (Workspace::new(self.workspace.clone(), &self.home, None, &secrets), secrets.masks)
    }

    pub fn registry(
        &self,
        config: Config,
        masks: Masks,
        environment: &Environment,
    ) -> Result<ProviderRegistry, Problem> {
        setup::provider_registry(self, config, masks, environment)
    }

    pub fn setup(&self, environment: &Environment, attended: bool) -> Result<Setup, Problem> {
        setup::checked(self, environment, attended)
    }

    /// Whether a flag limits the session's turns, cost or time.
    pub fn has_limits(&self) -> bool {
        (self.max_turns, self.max_rounds, self.max_cost, self.max_time)
            != (DEFAULT_MAX_TURNS, DEFAULT_MAX_ROUNDS, None, None)
    }

    pub fn without_model(&self, environment: &Environment) -> Result<Setup, Problem> {
        setup::build(self, environment, false, false)
    }

    /// Ignores unreadable settings, which are no reason for a diff to fail.
    pub fn themes(&self, environment: &Environment) -> Themes {
        let name = self.config().ok().and_then(|config| config.theme);
        Themes::new(name.as_deref(), Some(&self.home), environment)
    }
}

fn workspace(folder: &Path) -> Result<PathBuf, Problem> {
    let why = match folder.canonicalize() {
        Err(error) => error.to_string(),
        Ok(path) if !path.is_dir() => "it is not a folder".into(),
        Ok(path) if path.to_str().is_none() => "its path is not UTF-8".into(),
        Ok(path) => return Ok(path),
    };
    let message = format!("cannot work in {}: {why}", folder.display());
    Err(Problem::config(message, "Name a project's folder with -C."))
}
