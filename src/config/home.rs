//! Where Reins keeps its own files.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Environment;
use super::other_agents::UserFolders;
use crate::protocol::Problem;

const RESERVE_BYTES: u64 = 2_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    #[serde(default)]
    other_agents: UserFolders,
}

impl Home {
    /// Names in a session's folder: its commands' long output, and the log of their writes.
    pub const OUTPUT: &str = "output";
    pub const WRITE_LOG: &str = "writes.jsonl";

    /// Uses `REINS_HOME` for everything if it is set, else the platform's standard folders.
    pub fn locate(environment: &Environment) -> Result<Self, Problem> {
        let other_agents = UserFolders::locate(environment);
        if let Some(root) = environment.get("REINS_HOME") {
            let root = std::path::absolute(root).unwrap_or_else(|_| root.into());
            return Ok(Self { other_agents, ..Self::at(&root) });
        }
        let folders = directories::ProjectDirs::from("", "", "reins").ok_or_else(|| {
            Problem::config("cannot find your home folder", "Set HOME, or REINS_HOME.")
        })?;
        Ok(Self {
            config: folders.config_dir().into(),
            data: folders.data_dir().into(),
            other_agents,
        })
    }

    pub fn at(root: &Path) -> Self {
        Self { config: root.into(), data: root.into(), other_agents: UserFolders::default() }
    }

    pub fn other_agents(&self) -> &UserFolders {
        &self.other_agents
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// The folder of the user's own `AGENTS.md`, skills, commands and agents.
    pub fn instructions(&self) -> &Path {
        &self.config
    }

    /// Keys are kept in the data folder, because people publish their configuration folders.
    pub fn keys_file(&self) -> PathBuf {
        self.data.join("keys.toml")
    }

    pub fn trust_file(&self) -> PathBuf {
        self.data.join("trusted.json")
    }

    pub fn history_file(&self) -> PathBuf {
        self.data.join("history.jsonl")
    }

    pub fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    /// Reserves disk space, so that the journal can go on after a command fills the disk.
    pub fn reserve_disk_space(&self) {
        let (path, disk) = (self.reserve_file(), rustix::fs::statvfs(&self.data));
        let free = disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        if !path.exists() && free > RESERVE_BYTES {
            // Random bytes, since a file system may compress zeros to nothing.
            let mut bytes = vec![0; RESERVE_BYTES.min(free / 16) as usize];
            fastrand::fill(&mut bytes);
            let _ = write_atomically(&path, &bytes);
        }
    }

    /// Frees the reserved disk space. Returns whether there was any.
    pub fn release_disk_space(&self) -> bool {
        fs::remove_file(self.reserve_file()).is_ok()
    }

    fn reserve_file(&self) -> PathBuf {
        self.snapshots().join("reserve")
    }

    /// The sandbox's saved state for each workspace.
    pub fn sandbox_state(&self) -> PathBuf {
        self.data.join("workspaces")
    }

    /// What commands have added to package caches.
    pub fn caches(&self) -> PathBuf {
        self.data.join("caches")
    }

    /// What is remembered of each repository.
    pub fn memory(&self) -> PathBuf {
        self.data.join("memory")
    }

    /// Has a folder for each workspace, in which the user's own MCP servers start.
    pub fn servers_folder(&self) -> PathBuf {
        self.data.join("servers")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.data.join("worktrees")
    }

    /// The git worktrees of sessions. Each is a workspace, so the folder is not private.
    pub fn session_worktrees(&self) -> PathBuf {
        self.data.join("trees")
    }

    pub fn leases(&self) -> PathBuf {
        self.data.join("leases")
    }

    /// The recent requests of flat-rate plans.
    pub fn quotas(&self) -> PathBuf {
        self.data.join("quotas")
    }

    /// The table that `reins models --update` saves.
    pub fn models_file(&self) -> PathBuf {
        self.data.join("models.json")
    }

    pub fn themes(&self) -> PathBuf {
        self.config.join("themes")
    }

    /// The tokens for ChatGPT and for MCP servers, and that of `reins serve`.
    pub fn logins(&self) -> PathBuf {
        self.data.join("logins")
    }

    /// What `reins serve` keeps besides its token: receipts, and the devices that it notifies.
    pub fn server_state(&self) -> PathBuf {
        self.logins().join("serve")
    }

    /// The control sockets of the running sessions.
    pub fn control_sockets(&self) -> PathBuf {
        self.data.join("live")
    }

    /// The folder of the diagnostic log.
    pub fn logs(&self) -> PathBuf {
        self.data.join("logs")
    }

    /// The paths that no agent may read.
    pub fn private_paths(&self) -> [PathBuf; 15] {
        [
            self.keys_file(),
            self.trust_file(),
            self.history_file(),
            self.sessions(),
            self.snapshots(),
            self.sandbox_state(),
            self.caches(),
            self.worktrees(),
            self.leases(),
            self.quotas(),
            self.logins(),
            self.control_sockets(),
            self.logs(),
            self.memory(),
            self.servers_folder(),
        ]
    }

    /// The paths that no agent may change.
    pub fn settings_paths(&self) -> [PathBuf; 3] {
        [self.config.clone(), self.data.clone(), self.config_file()]
    }

    /// Creates a folder and its parents, accessible only to the user.
    pub fn create_private(folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }
}

/// Atomically replaces one of Reins' own files, readable only by the user. Writes through a
/// symlink, since dotfile managers make those.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    Home::create_private(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

/// An exclusive lock across processes, which ends when it is dropped or its process ends.
pub struct FileLock(File);

impl FileLock {
    pub fn on(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }

    /// Locks on behalf of `path`, which cannot hold a lock itself if it is replaced atomically.
    pub async fn beside(path: &Path) -> io::Result<Self> {
        let path = path.with_extension("lock");
        path.parent().map_or(Ok(()), Home::create_private)?;
        tokio::task::spawn_blocking(|| Self::on(File::create(path)?)).await?
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

/// Unlocks explicitly: closing does not, while a child being spawned has a copy of the file.
impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Opens a file of bounded size. Refuses a pipe or a device, whose read might never end.
pub fn open_regular(path: &Path, max_bytes: u64) -> io::Result<File> {
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not a regular file"));
    } else if found.len() > max_bytes {
        let why = format!("it is over {}", crate::text::size(max_bytes));
        return Err(io::Error::new(io::ErrorKind::InvalidData, why));
    }
    File::open(path)
}

pub fn read_regular(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path, max_bytes)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}
