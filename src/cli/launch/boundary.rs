//! Builds the sandbox's settings from a launch's flags and the configuration.

use std::path::{Path, PathBuf};

use super::Launch;
use crate::config::{Config, Environment, Program, SessionWorktree, other_agents};
use crate::policy::{Grant, ImportedRules, Masks};
use crate::protocol::Problem;
use crate::sandbox::{Credential, Limits, ProgramSettings, SandboxSettings};
use crate::workspace::{SecretSettings, expand_home, real, stores_moved_by};

pub fn settings(
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> (SandboxSettings, Vec<String>) {
    let mut warnings = config.warnings.clone();
    let mut grants = launch.grants.clone();
    let tree = SessionWorktree::around(&launch.home, &launch.workspace);
    let origin =
        tree.as_ref().map_or(launch.workspace.clone(), |it| it.in_origin(&launch.workspace));
    // Only warn: shared settings may name a folder that this machine lacks.
    for grant in &config.sandbox.grants {
        match locate(grant, &origin) {
            Ok(grant) => grants.push(grant),
            Err(problem) => warnings.push(problem.message),
        }
    }
    // In a session's worktree, a grant for a file of the project opens the worktree's copy.
    if let Some(tree) = &tree {
        for grant in &mut grants {
            let copy = tree.in_tree(&grant.path);
            if copy.exists()
                && real(&copy) == copy
                && !grant.path.starts_with(tree.origin_top.join(".git"))
            {
                grant.path = copy;
            }
        }
    }
    grants.extend(gpu_devices(&grants));
    let mut credentials = Vec::new();
    for entry in &config.credentials {
        let (variable, hosts) = (entry.env.clone(), entry.hosts.clone());
        match environment.get(&variable) {
            Some(value) => {
                credentials.push(Credential { variable, value: value.to_owned(), hosts })
            }
            None => warnings
                .push(format!("{variable} is not set, so commands get no placeholder for it.")),
        }
    }
    let mut imported = ImportedRules::default();
    if config.sandbox.import_rules != Some(false) {
        let errors;
        (imported, errors) = other_agents::import(&origin, environment);
        if let Some(tree) = &tree {
            imported = imported.for_copy_of(&tree.origin_top, &tree.top);
        }
        warnings.extend(errors);
    }
    let settings = SandboxSettings {
        limits: limits(config),
        is_disabled: launch.unconfined,
        grants,
        secret_settings: SecretSettings {
            globs: config.sandbox.secrets.iter().map(|glob| glob.0.clone()).collect(),
            folders: config.programs().flat_map(logins).chain(launch.hidden.clone()).collect(),
            imported,
            protected: config.imported.protected.iter().map(|path| real(path)).collect(),
            scripts: config.imported.scripts.iter().map(|path| real(path)).collect(),
            is_rest_open: launch.unconfined,
            mirror_of: None,
            environment: environment.clone(),
            masks: config.masks(&launch.home, environment),
        },
        hosts: [&config.network.allow[..], &launch.hosts].concat(),
        credentials,
        withheld: config.withheld_variables(launch.model.as_deref(), environment),
        passed: config.sandbox.pass_env.clone(),
        relayed: None,
    };
    (settings, warnings)
}

/// The settings for the sandboxes of vendors' agents.
pub fn for_programs(
    launch: &Launch,
    config: &Config,
    masks: Masks,
    environment: &Environment,
) -> ProgramSettings {
    ProgramSettings {
        is_disabled: launch.unconfined,
        home: launch.home.clone(),
        workspace: launch.workspace.clone(),
        hidden: launch.hidden.clone(),
        hosts: [&config.network.allow[..], &launch.hosts].concat(),
        limits: limits(config),
        environment: environment.clone(),
        masks,
    }
}

fn limits(config: &Config) -> Limits {
    let bytes = |megabytes: u64| megabytes.saturating_mul(1_000_000);
    Limits {
        memory: config.sandbox.max_memory_mb.map(bytes),
        processes: config.sandbox.max_processes,
        free_disk: config.sandbox.min_free_disk_mb.map(bytes),
    }
}

/// Where a provider's settings put the login of its program.
fn logins(program: Program) -> Vec<PathBuf> {
    let named = program.login.iter().map(|path| real(&expand_home(path)));
    named.chain(stores_moved_by(&Environment::default().with(program.env.into_iter()))).collect()
}

/// Makes a grant's path absolute, with its symlinks resolved.
pub(super) fn locate(grant: &Grant, base: &Path) -> Result<Grant, Problem> {
    let path =
        base.join(expand_home(&grant.path.to_string_lossy())).canonicalize().map_err(|error| {
            let message = format!("cannot grant {}: {error}", grant.path.display());
            let hint = "Name a folder, file or device that exists, as PATH or PATH:rw.";
            Problem::config(message, hint)
        });
    Ok(Grant { path: path?, writable: grant.writable })
}

fn gpu_devices(grants: &[Grant]) -> Vec<Grant> {
    let is_granted =
        |prefix: &str| grants.iter().any(|grant| grant.path.to_string_lossy().starts_with(prefix));
    let nvidia = ["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"]
        .map(|path| (path, "/dev/nvidia"));
    let needed =
        nvidia.into_iter().chain([("/dev/dri", "/dev/kfd")]).filter(|(_, by)| is_granted(by));
    needed.map(|(path, _)| Grant { path: path.into(), writable: true }).collect()
}
