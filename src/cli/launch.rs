//! What the user asked for, in a form that can be handed to the engine's process.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::args::{DEFAULT_JOBS, DEFAULT_MAX_ROUNDS, DEFAULT_MAX_TURNS, Flags};
use super::demo;
use super::manual::MANUAL;
use crate::config::{Config, Environment, Home, ServerConfig};
use crate::engine::Setup;
use crate::journal;
use crate::plan::Dial;
use crate::policy::{Grant, HostRule, Masks};
use crate::protocol::{MOST_ATTEMPTS, Measure, Mode, Problem, Quest, Target, Way};
use crate::provider::{Provider, Roster, Surroundings, Trace};
use crate::sandbox::{Credential, Settings};
use crate::tui::Themes;
use crate::workspace::{Secrecy, expand_home, in_real_folder, real};

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub home: Home,
    pub workspace: PathBuf,
    pub model: Option<String>,
    pub dial: Option<Dial>,
    afk: bool,
    pub resume: Option<String>,
    /// If that session is running, it is joined, whoever else has it open.
    pub joins: bool,
    /// Beside those of the settings.
    pub servers: BTreeMap<String, ServerConfig>,
    pub demo: bool,
    /// The user gave `-C`.
    pub folder_named: bool,
    /// Later ones win.
    pub configs: Vec<PathBuf>,
    /// What no agent may read, beside the usual.
    pub hidden: Vec<PathBuf>,
    pub mode: Option<Mode>,
    pub checks: Vec<String>,
    max_turns: u32,
    jobs: u8,
    max_rounds: u32,
    quest: Option<Quest>,
    measure: Option<Measure>,
    max_cost: Option<f64>,
    pins: Vec<String>,
    trace: Option<PathBuf>,
    save_plan: Option<PathBuf>,
    /// The session starts from a saved plan, which can be read without a model.
    pub has_plan: bool,
    unconfined: bool,
    grants: Vec<Grant>,
    hosts: Vec<HostRule>,
}

impl Launch {
    pub fn new(flags: Flags, environment: &Environment) -> Result<Self, Problem> {
        let lowest = flags.minimize.map(|command| Measure { command, maximize: false });
        let measure = lowest.or(flags.maximize.map(|command| Measure { command, maximize: true }));
        let ways = Way::spread(flags.ways, flags.attempts.map(usize::from));
        if ways.len() > MOST_ATTEMPTS {
            return Err(Problem::config(
                format!("there are over {MOST_ATTEMPTS} ways"),
                "Give fewer.",
            ));
        } else if flags.in_rounds && ways.len() > 1 && measure.is_none() {
            return Err(Problem::config(
                "a loop of several attempts needs a figure",
                "Add --minimize or --maximize.",
            ));
        }
        let quest = (flags.in_rounds || !ways.is_empty()).then_some(Quest {
            ways,
            from: None,
            in_rounds: flags.in_rounds,
        });
        Ok(Self {
            folder_named: flags.folder.is_some(),
            model: flags.model,
            dial: flags.dial,
            afk: flags.afk,
            configs: Vec::from_iter(flags.config),
            mode: flags.mode,
            checks: flags.checks,
            max_turns: flags.max_turns,
            jobs: flags.jobs,
            max_rounds: flags.max_rounds,
            quest,
            measure,
            max_cost: flags.max_cost,
            pins: flags.pins,
            trace: flags.trace,
            save_plan: flags.save_plan.as_deref().map(in_real_folder),
            has_plan: flags.plan.is_some(),
            unconfined: flags.no_sandbox,
            grants: flags
                .grants
                .iter()
                .map(|grant| locate(grant, Path::new(".")))
                .collect::<Result<_, _>>()?,
            hosts: flags.hosts,
            ..Self::plain(Home::locate(environment)?, flags.folder.unwrap_or_else(|| ".".into()))?
        })
    }

    pub fn plain(home: Home, folder: PathBuf) -> Result<Self, Problem> {
        let unusable = |why: &dyn std::fmt::Display| {
            let message = format!("cannot work in {}: {why}", folder.display());
            Problem::config(message, "Name a project's folder with -C.")
        };
        let workspace = match folder.canonicalize() {
            Err(error) => Err(unusable(&error)),
            Ok(path) if !path.is_dir() => Err(unusable(&"it is not a folder")),
            Ok(path) if path.to_str().is_none() => Err(unusable(&"its path is not UTF-8")),
            Ok(path) => Ok(path),
        };
        Ok(Self {
            home,
            workspace: workspace?,
            model: None,
            resume: None,
            joins: false,
            servers: BTreeMap::new(),
            demo: false,
            folder_named: false,
            dial: None,
            afk: false,
            configs: Vec::new(),
            hidden: Vec::new(),
            mode: None,
            checks: Vec::new(),
            max_turns: DEFAULT_MAX_TURNS,
            jobs: DEFAULT_JOBS,
            max_rounds: DEFAULT_MAX_ROUNDS,
            quest: None,
            measure: None,
            max_cost: None,
            pins: Vec::new(),
            trace: None,
            save_plan: None,
            has_plan: false,
            unconfined: false,
            grants: Vec::new(),
            hosts: Vec::new(),
        })
    }

    /// A session goes on in its own folder, unless that has moved.
    pub fn resume(&mut self, name: Option<&str>) -> Result<(), Problem> {
        let Some(name) = name else { return Ok(()) };
        let session = journal::find(&self.home, &self.workspace, name)?;
        if session.workspace.is_dir() {
            if self.folder_named && session.workspace != self.workspace {
                let message =
                    format!("session {} belongs to {}", session.id, session.workspace.display());
                return Err(Problem::config(message, "Leave out -C to go on with it there."));
            }
            self.workspace = session.workspace;
        }
        self.resume = Some(session.id);
        Ok(())
    }

    /// The same flags, for another session.
    pub fn aimed_at(&self, target: Target) -> Result<Self, Problem> {
        let mut launch = Self { afk: self.afk && target == Target::AsLaunched, ..self.clone() };
        match target {
            Target::AsLaunched => {}
            Target::New { workspace, mode } => {
                launch = Self { workspace, mode: Some(mode), resume: None, quest: None, ..launch }
            }
            Target::Earlier(id) => {
                (launch.quest, launch.joins, launch.folder_named) = (None, true, false);
                launch.resume(Some(&id))?
            }
        }
        Ok(launch)
    }

    pub fn config(&self) -> Result<Config, Problem> {
        let mut config = Config::load(&self.home, &self.workspace, &self.configs)?;
        config.mcp.extend(self.servers.clone());
        Ok(config)
    }

    /// Settings that cannot be read are no reason for a diff to fail.
    pub fn themes(&self, environment: &Environment) -> Themes {
        let name = self.config().ok().and_then(|config| config.theme);
        Themes::new(name.as_deref(), Some(&self.home), environment)
    }

    /// With the warnings about settings that do not take effect.
    pub fn boundary(&self, config: &Config, environment: &Environment) -> (Settings, Vec<String>) {
        let mut warnings = config.warnings.clone();
        let mut grants = self.grants.clone();
        // A shared file may well name a folder that this machine lacks.
        for grant in &config.sandbox.grants {
            locate(grant, &self.workspace)
                .map_or_else(|problem| warnings.push(problem.message), |grant| grants.push(grant));
        }
        grants.extend(companions(&grants));
        let mut credentials = Vec::new();
        for entry in &config.credentials {
            let (variable, hosts) = (entry.env.clone(), entry.hosts.clone());
            match environment.get(&variable) {
                Some(value) => {
                    credentials.push(Credential { variable, value: value.to_owned(), hosts })
                }
                None => warnings
                    .push(format!("{variable} is not set, so commands get no stand-in for it.")),
            }
        }
        let settings = Settings {
            waived: self.unconfined,
            grants,
            secrecy: Secrecy {
                globs: config.sandbox.secrets.iter().map(|glob| glob.0.clone()).collect(),
                folders: self.hidden.clone(),
                environment: environment.clone(),
                masks: config.masks(&self.home, environment),
            },
            hosts: [&config.network.allow[..], &self.hosts].concat(),
            credentials,
            withheld: config.withheld_variables(self.model.as_deref(), environment),
            passed: config.sandbox.pass_env.clone(),
        };
        (settings, warnings)
    }

    pub fn roster(
        &self,
        config: Config,
        masks: Masks,
        environment: &Environment,
    ) -> Result<Roster, Problem> {
        let trace = self.trace.as_ref().map(|path| Trace::open(path, masks.clone()).map(Arc::new));
        // An active virtual environment puts a folder of the workspace first.
        let is_trusted =
            |folder: &PathBuf| folder.is_absolute() && !real(folder).starts_with(&self.workspace);
        let path = environment.get("PATH").map(|path| env::split_paths(path).filter(is_trusted));
        let path = path.and_then(|folders| env::join_paths(folders).ok());
        let surroundings = Surroundings {
            masks,
            trace: trace.transpose()?,
            path,
            quotas: Some(self.home.quotas()),
            ..Surroundings::default()
        };
        Ok(Roster {
            config,
            home: self.home.clone(),
            environment: environment.clone(),
            surroundings,
        })
    }

    /// For work that asks no model.
    pub fn without_model(&self, environment: &Environment) -> Result<Setup, Problem> {
        self.assemble(environment, false, false)
    }

    pub fn setup(&self, environment: &Environment, attended: bool) -> Result<Setup, Problem> {
        if self.measure.is_some() && self.quest.is_none() && !attended {
            return Err(Problem::config(
                "there is nothing to rank by that figure",
                "Add --attempts or --loop.",
            ));
        }
        let is_only_read = self.has_plan && (attended || self.mode == Some(Mode::Plan));
        let setup = self.assemble(environment, attended, !is_only_read)?;
        if self.dial.is_some() && setup.listed.is_empty() {
            let hint = "List them under `models` in [routing], weakest first.";
            return Err(Problem::config("--dial has no models to choose from", hint));
        }
        let models =
            self.quest.iter().flat_map(|quest| &quest.ways).filter_map(|way| way.model.as_deref());
        models.into_iter().try_for_each(|model| setup.roster.resolve(Some(model)).map(drop))?;
        Ok(setup)
    }

    fn assemble(
        &self,
        environment: &Environment,
        attended: bool,
        needs_model: bool,
    ) -> Result<Setup, Problem> {
        let config = self.config()?;
        let (boundary, mut warnings) = self.boundary(&config, environment);
        let (rules, configured_checks) = (config.commands.clone(), config.checks());
        let roster = self.roster(config, boundary.secrecy.masks.clone(), environment)?;
        if self.trace.as_ref().is_some_and(|trace| real(trace).starts_with(&self.workspace)) {
            warnings.push(
                "The trace is in the workspace, so it counts as a change unless git ignores it."
                    .into(),
            );
        }
        let listed = if self.model.is_some() { Vec::new() } else { listed(&roster, &mut warnings) };
        let provider = if self.demo {
            warnings.push(demo::notice(attended));
            demo::provider(attended).into()
        } else if let Some(weakest) = listed.first() {
            weakest.clone()
        } else {
            match roster.open(self.model.as_deref()) {
                Err(mut problem) if !needs_model => {
                    problem.hint += " The plan is kept: after that, `reins -c` goes on with it.";
                    Provider::Absent(problem).into()
                }
                opened => opened?.into(),
            }
        };
        Ok(Setup {
            home: self.home.clone(),
            workspace: self.workspace.clone(),
            provider,
            listed,
            dial: self.dial,
            model_named: self.model.is_some(),
            roster,
            resume: self.resume.clone(),
            mode: self.mode,
            boundary,
            rules,
            manual: MANUAL,
            vouched_for: self.demo && !attended,
            attended,
            afk: self.afk,
            evaluation: None,
            required_checks: self.checks.clone(),
            configured_checks,
            max_turns: self.max_turns,
            jobs: self.jobs.into(),
            keeps_mode: attended || !needs_model,
            max_rounds: self.max_rounds,
            quest: self.quest.clone(),
            measure: self.measure.clone(),
            max_cost: self.max_cost,
            pins: self.pins.clone(),
            save_plan: self.save_plan.clone(),
            warnings,
        })
    }
}

/// Those of the router's list that are set up. One without its key is no reason to stop.
fn listed(roster: &Roster, warnings: &mut Vec<String>) -> Vec<Arc<Provider>> {
    let open = |name: &String| {
        let left_out =
            |problem: &Problem| warnings.push(format!("{name} is left out: {}.", problem.message));
        roster.open(Some(name)).inspect_err(left_out).ok().map(Arc::new)
    };
    roster.config.routing.models().iter().filter_map(open).collect()
}

fn locate(grant: &Grant, base: &Path) -> Result<Grant, Problem> {
    let path =
        base.join(expand_home(&grant.path.to_string_lossy())).canonicalize().map_err(|error| {
            let message = format!("cannot grant {}: {error}", grant.path.display());
            Problem::config(
                message,
                "Name a folder, file or device that exists, as PATH or PATH:rw.",
            )
        });
    Ok(Grant { path: path?, writable: grant.writable })
}

/// A GPU is of no use without its driver's other devices.
fn companions(grants: &[Grant]) -> Vec<Grant> {
    let is_granted =
        |prefix: &str| grants.iter().any(|grant| grant.path.to_string_lossy().starts_with(prefix));
    let nvidia = ["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"]
        .map(|path| (path, "/dev/nvidia"));
    let needed =
        nvidia.into_iter().chain([("/dev/dri", "/dev/kfd")]).filter(|(_, by)| is_granted(by));
    needed.map(|(path, _)| Grant { path: path.into(), writable: true }).collect()
}
