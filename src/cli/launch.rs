//! What the user asked for, in a form that can be handed to the engine's process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::args::{DEFAULT_MAX_TURNS, Flags};
use super::demo;
use crate::config::{Config, Environment, Home};
use crate::engine::Setup;
use crate::journal;
use crate::protocol::{Mode, Problem};
use crate::provider::Provider;
use crate::tui::Target;

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub home: Home,
    pub workspace: PathBuf,
    pub model: Option<String>,
    resume: Option<String>,
    pub demo: bool,
    /// The user gave `-C`.
    folder_named: bool,
    config: Option<PathBuf>,
    mode: Option<Mode>,
    checks: Vec<String>,
    max_turns: u32,
    unconfined: bool,
}

impl Launch {
    pub fn new(flags: Flags, environment: &Environment) -> Result<Self, Problem> {
        Ok(Self {
            folder_named: flags.folder.is_some(),
            model: flags.model,
            config: flags.config,
            mode: flags.mode,
            checks: flags.checks,
            max_turns: flags.max_turns,
            unconfined: flags.no_sandbox,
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
            demo: false,
            folder_named: false,
            config: None,
            mode: None,
            checks: Vec::new(),
            max_turns: DEFAULT_MAX_TURNS,
            unconfined: false,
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
        let mut launch = self.clone();
        match target {
            Target::AsLaunched => {}
            Target::New { workspace, mode } => {
                launch = Self { workspace, mode: Some(mode), resume: None, ..launch }
            }
            Target::Earlier(id) => launch.resume(Some(&id))?,
        }
        Ok(launch)
    }

    pub fn config(&self) -> Result<Config, Problem> {
        Config::load(&self.home, &self.workspace, self.config.as_deref())
    }

    pub fn setup(&self, environment: &Environment, attended: bool) -> Result<Setup, Problem> {
        let config = self.config()?;
        let mut warnings = config.warnings.clone();
        let provider = if self.demo {
            warnings.push(demo::notice(attended));
            demo::provider(attended)
        } else {
            Provider::http(config.resolve_model(self.model.as_deref(), &self.home, environment)?)
        };
        Ok(Setup {
            home: self.home.clone(),
            workspace: self.workspace.clone(),
            provider,
            resume: self.resume.clone(),
            mode: self.mode,
            // The demo's commands are our own, and without a terminal nobody could approve them.
            unconfined: self.unconfined || self.demo && !attended,
            attended,
            required_checks: self.checks.clone(),
            configured_checks: config.checks(),
            max_turns: self.max_turns,
            key_variables: config.key_variables(),
            warnings,
        })
    }
}
