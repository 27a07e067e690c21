//! The settings of runners: the ways to other machines, on which tasks can run.

use std::num::NonZeroU16;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::Grant;

const DEFAULT_TIMEOUT_SECONDS: u16 = 30;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunnerConfig {
    /// Arguments for srun
    pub slurm: Option<Vec<String>>,
    /// A command that runs a program on another machine, such as ["ssh", "box"]; with `slurm`, the way to where srun is
    pub command: Vec<String>,
    /// Tasks that name one of these resources go to this runner
    pub resources: Vec<String>,
    /// Shell commands that run on the node before Reins does, such as "module load cuda"
    pub init: Option<String>,
    /// Folders, files and devices on the node that commands may use, each as PATH or PATH:rw
    #[schemars(with = "Vec<String>")]
    pub grants: Vec<Grant>,
    /// Where the node keeps what it was sent; by default a folder in /var/tmp
    pub folder: Option<String>,
    /// A build of this version of Reins for nodes of another system, as a path on your machine
    pub binary: Option<String>,
    /// Seconds of silence after which a node counts as lost; 30 by default
    pub timeout: Option<NonZeroU16>,
}

impl RunnerConfig {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU16::get).into())
    }
}
