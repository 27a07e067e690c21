//! One job's place in the folder that a node keeps for Reins, which all of the user's jobs there share.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::messages::NodeSettings;
use crate::config::{Config, Environment, Home};
use crate::engine::folder::{CommandOutput, Folder};
use crate::policy::Grant;
use crate::protocol::Enforcement;
use crate::runner::gpu_devices;
use crate::sandbox::{SandboxSettings, SandboxedWorkspace};
use crate::workspace::{CheckoutInfo, SecretSettings, Store, expand_home, real, remove_folder};

/// A node then starts afresh. So it keeps nothing for ever, and relies on no file that is old enough
/// for the system to clean it away.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3_600);
/// Where in its folder a job has put what was too old.
const DISCARDED: &str = "discarded";

pub struct Premises {
    pub home: Home,
    pub store: Store,
    pub environment: Environment,
    /// Starts the name of each of this job's worktrees.
    pub job: String,
    top: PathBuf,
    /// The locks on the job's folder, on all that the node keeps, and on the store.
    _locks: [File; 3],
}

impl Premises {
    /// Blocks.
    pub fn claim(top: &Path, environment: Environment) -> io::Result<Self> {
        let (top, job) = (top.canonicalize()?, format!("{:010x}", fastrand::u64(..1 << 40)));
        let home = Home::at(&top.join("data"));
        let (store, jobs) = (Store::new(&home), top.join("jobs"));
        Home::create_private(&jobs)?;
        // The folder gets its name once it is locked, or another job could take it for abandoned.
        let folder = tempfile::Builder::new().prefix(".").tempdir_in(&jobs)?.keep();
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        fs::rename(folder, jobs.join(&job))?;
        let _locks = [
            lock,
            renew_if_old(&top, &jobs.join(&job).join(DISCARDED))?,
            store.lock_against_pruning(&home)?,
        ];
        Ok(Self { home, store, environment, job, top, _locks })
    }

    /// The folder of the mirrors.
    pub fn projects(&self) -> PathBuf {
        self.top.join("projects")
    }

    /// A folder that goes with the job.
    pub fn own_folder(&self, name: &str) -> PathBuf {
        self.top.join("jobs").join(&self.job).join(name)
    }

    /// Removes what is too old, and what killed jobs have left. Blocks.
    pub fn sweep(&self) {
        let _ = remove_folder(&self.own_folder(DISCARDED));
        for job in self.top.join("jobs").read_dir().into_iter().flatten().flatten() {
            let lock = File::options().append(true).open(job.path().join("lock"));
            let name = job.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') && lock.is_ok_and(|lock| lock.try_lock().is_ok()) {
                self.remove_job(&name);
            }
        }
    }

    /// Removes a job's worktrees and output. Blocks.
    pub fn remove_job(&self, job: &str) {
        let trees = self.home.worktrees().read_dir().into_iter().flatten().flatten();
        for tree in trees.filter(|tree| tree.file_name().to_string_lossy().starts_with(job)) {
            let _ = remove_folder(&tree.path());
        }
        let _ = remove_folder(&self.top.join("jobs").join(job));
    }

    /// The sandbox's settings for the project at `root`. A grant for a path that the node lacks is dropped.
    pub fn sandbox_settings(&self, settings: NodeSettings, root: &Path) -> SandboxSettings {
        let NodeSettings {
            is_unconfined,
            grants,
            users,
            secrets,
            mut hidden,
            protected,
            imported,
            withheld,
            mask_names,
            limits,
            passed,
            network,
        } = settings;
        let gpus =
            gpu_devices(&self.environment).into_iter().map(|path| Grant { path, writable: true });
        let locate = |grant: Grant| {
            let path = root.join(expand_home(&grant.path.to_string_lossy())).canonicalize().ok()?;
            Some(Grant { path, ..grant })
        };
        let mut config = Config::default();
        config.sandbox.pass_env.clone_from(&passed);
        let masks = config.masks(&self.home, &self.environment);
        masks.learn_names(&mask_names);
        // A grant may cover the runner's folder, or a home folder that is the user's own too.
        let projects =
            self.projects().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        hidden.extend(
            projects.filter(|project| !root.starts_with(project)).chain([self.top.join("jobs")]),
        );
        let in_mirror =
            |path: PathBuf| path.strip_prefix(&users).map_or(path.clone(), |rest| root.join(rest));
        let mut protected = Vec::from_iter(
            protected.into_iter().map(in_mirror).chain(self.top.parent().map(PathBuf::from)),
        );
        if let Ok(accounts) = Home::locate(&self.environment) {
            hidden.extend(accounts.private_paths().map(|path| real(&path)));
            protected.extend(accounts.settings_paths().map(|path| real(&path)));
        }
        SandboxSettings {
            is_disabled: is_unconfined,
            grants: grants.into_iter().chain(gpus).filter_map(locate).collect(),
            secret_settings: SecretSettings {
                globs: secrets,
                folders: hidden,
                imported: imported.for_copy_of(&users, root),
                protected,
                scripts: Vec::new(),
                is_rest_open: is_unconfined,
                mirror_of: Some(users),
                environment: self.environment.clone(),
                masks,
            },
            limits,
            hosts: Vec::new(),
            credentials: Vec::new(),
            withheld,
            passed,
            relayed: Some(network),
        }
    }

    /// Opens `root` with a sandbox. Without one, it is refused unless the user has waived that. Blocks.
    pub fn open(
        &self,
        root: &Path,
        settings: &SandboxSettings,
        checkout: CheckoutInfo,
    ) -> Result<(Folder, Enforcement), String> {
        let opened = SandboxedWorkspace::open(root.to_owned(), &self.home, settings);
        if let Enforcement::Unavailable(why) = &opened.enforcement {
            return Err(format!(
                "there is no sandbox ({why}); --no-sandbox runs tasks without one"
            ));
        }
        let output = CommandOutput {
            folder: self.own_folder("output"),
            masks: settings.secret_settings.masks.clone(),
        };
        opened.workspace.boundary().show(output.folder.clone());
        let enforcement = opened.enforcement.clone();
        Ok((Folder::new(opened, self.store.clone(), output, Some(checkout)), enforcement))
    }
}

/// Moves what the node keeps to `discarded` if it is too old, and no other job runs. Returns this
/// job's lock on it.
fn renew_if_old(top: &Path, discarded: &Path) -> io::Result<File> {
    let (stamp, lock) = (
        top.join("since"),
        File::options().read(true).create(true).append(true).open(top.join("lock"))?,
    );
    let is_fresh =
        || Some(stamp.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default() < MAX_AGE);
    if is_fresh() != Some(true) && lock.try_lock().is_ok() {
        fs::create_dir(discarded)?;
        for name in ["projects", "data"].into_iter().filter(|name| top.join(name).exists()) {
            fs::rename(top.join(name), discarded.join(name))?;
        }
        fs::write(stamp, "\n")?;
    }
    lock.lock_shared().map(|()| lock)
}
