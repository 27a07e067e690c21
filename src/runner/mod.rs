//! Runners: the user's ways to other machines. A runner starts Reins on a *node* and gives a
//! connection to it. Queueing and placing are Slurm's work, or that of the user's own command.

mod bootstrap;
mod channel;
mod connection;
mod gpus;
mod job;
pub mod objects;
mod pipe;
mod slurm;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use bootstrap::{NODE_ARGUMENT, announce_ready, version};
pub use channel::Channel;
pub use connection::{Connection, Incoming};
pub use gpus::gpu_devices;
pub use job::{Job, Progress, Runner};

use crate::config::{Environment, RunnerConfig};
use crate::plan::Task;
use crate::protocol::Problem;
use crate::text;

/// The name by which `--runner` means the user's own machine.
const LOCAL: &str = "local";

/// A session's runners, and which task goes to which.
#[derive(Default)]
pub struct Runners {
    all: Vec<Arc<Runner>>,
    /// The name after `--runner`.
    chosen: Option<String>,
}

impl Runners {
    /// The runners' commands get exactly `environment`.
    pub fn new(
        configs: &BTreeMap<String, RunnerConfig>,
        chosen: Option<String>,
        environment: &Environment,
    ) -> Result<Self, Problem> {
        let mut all = Vec::new();
        for (name, config) in configs {
            check(name, config)?;
            all.push(Arc::new(Runner::new(name.clone(), config.clone(), environment.clone())));
        }
        if let Some(name) = chosen.as_ref().filter(|it| *it != LOCAL && !configs.contains_key(*it))
        {
            let names: Vec<_> = configs.keys().cloned().collect();
            let hint = match &names[..] {
                [] => "Add it under [runners] in your settings: `reins manual runners` shows how."
                    .into(),
                names => format!("Your settings have {}.", text::some_of(names, 20)),
            };
            return Err(Problem::config(format!("there is no runner {name:?}"), hint));
        }
        Ok(Self { all, chosen })
    }

    pub fn all(&self) -> &[Arc<Runner>] {
        &self.all
    }

    /// Where `task` runs, if not here. Without `--runner` it goes back to the runner that it `last` had.
    pub fn choose(&self, task: &Task, last: Option<&str>) -> Option<Arc<Runner>> {
        let name = self.chosen.as_deref().or(last);
        self.for_resources(task)
            .or_else(|| self.all.iter().find(|it| Some(it.name()) == name).cloned())
    }

    /// The runner that has the most of the task's resources. Of equals, the one with the fewest others.
    pub fn for_resources(&self, task: &Task) -> Option<Arc<Runner>> {
        let wanted = task.resource_names();
        let fit = |runner: &&Arc<Runner>| {
            let offered = runner.resources();
            (wanted.difference(&offered).count(), offered.len())
        };
        let fitting = self.all.iter().filter(|it| !it.resources().is_disjoint(&wanted));
        fitting.min_by_key(fit).cloned()
    }

    /// The resources by which a task can ask for a runner.
    pub fn resources(&self) -> BTreeSet<String> {
        self.all.iter().flat_map(|runner| runner.resources()).collect()
    }
}

/// Names the mistakes that would otherwise hang a job, or fail it in misleading words.
fn check(name: &str, config: &RunnerConfig) -> Result<(), Problem> {
    let refuse =
        |what: String, hint: &str| Err(Problem::config(format!("the runner {name} {what}"), hint));
    let arguments = config.slurm.as_deref().unwrap_or_default();
    let joined = arguments
        .iter()
        .chain(config.command.first())
        .find(|it| it.contains(" -") || it.starts_with("ssh "));
    if name == LOCAL {
        refuse("has the name that means this machine".into(), "Rename it.")
    } else if config.slurm.is_none() && config.command.is_empty() {
        refuse("leads nowhere".into(), r#"Give it `slurm = []` or `command = ["ssh", "HOST"]`."#)
    } else if let Some(words) = joined {
        refuse(
            format!("has {words:?} as one word"),
            r#"Give each word its own string, as in ["ssh", "HOST"]."#,
        )
    } else if let Some(argument) = arguments.iter().find(|it| slurm::redirects(it)) {
        refuse(
            format!("has {argument}"),
            "Remove that, since Reins talks to the job over its input and output.",
        )
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_outrank_the_flag_and_the_flag_outranks_the_last_runner() {
        let configs = toml::from_str(
            "both = { slurm = [], resources = ['GPU', 'db'] }\n\
             gpu = { slurm = [], resources = ['gpu'] }\nplain = { command = ['ssh', 'box'] }",
        )
        .unwrap();
        for (resources, flag, last, expected) in [
            (&["gpu"][..], Some("plain"), None, Some("gpu")),
            (&[" DB", "gpu"], None, None, Some("both")),
            (&["board"], Some("plain"), Some("gpu"), Some("plain")),
            (&[], None, Some("plain"), Some("plain")),
            (&[], Some("local"), Some("plain"), None),
            (&[], None, Some("removed"), None),
        ] {
            let runners =
                Runners::new(&configs, flag.map(Into::into), &Environment::default()).unwrap();
            let task = Task {
                resources: resources.iter().map(|it| (*it).into()).collect(),
                ..Task::default()
            };
            assert_eq!(
                runners.choose(&task, last).as_deref().map(Runner::name),
                expected,
                "{resources:?}"
            );
        }
    }
}
