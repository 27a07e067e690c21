//! What the two sides say to each other. Each channel starts with one request. A change here, or to an
//! operation, needs a new `WIRE` in `runner/bootstrap.rs`.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::RunnerConfig;
use crate::engine::folder::{FolderInfo, HomePaths};
use crate::policy::{Grant, HostRule, ImportedRules};
use crate::protocol::{AgentId, Enforcement, Node, ObjectId};
use crate::sandbox::{Limits, Network, RelayedNetwork, SandboxSettings};
use crate::workspace::{SecretSettings, Shipment, real};

/// The number of the node's mirror among its folders.
pub const MIRROR: u64 = 0;

#[derive(Serialize, Deserialize)]
pub enum ToNode {
    /// Answered by [`Machine`].
    Probe(Box<NodeSettings>),
    /// Brings the mirror up to date. Answered by [`Opened`].
    Open(Box<Opening>),
    /// The set-up command has ended in the mirror.
    FinishSetup {
        has_passed: bool,
    },
    /// Makes a worktree with this number. Answered by its `FolderInfo` and remarks on what it lacks, or
    /// by nothing if the set-up command has to run first. Other jobs then wait for the mirror.
    CheckOut {
        folder: u64,
        tree: ObjectId,
    },
    Release {
        folder: u64,
    },
    /// The operation follows in the next frame. To end the channel is to interrupt it.
    Perform(Performance),
    Objects,
    /// A worktree's file, of any size. Answered as `send_file` does.
    File {
        folder: u64,
        path: String,
    },
    /// The node cleans up and exits.
    Close,
}

#[derive(Serialize, Deserialize)]
pub enum FromNode {
    Objects,
    /// A file of the shipment that is too large for the store. Answered as `send_file` does.
    LargeFile {
        path: String,
    },
    /// A command's connection, to the proxy or else to a forwarded `port`. Its bytes follow.
    Connect {
        proxy: u64,
        port: Option<u16>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply<T> {
    Preview(String),
    Done(Result<T, String>),
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub settings: NodeSettings,
    pub shipment: Shipment,
    pub home_paths: HomePaths,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub mirror: FolderInfo,
    pub enforcement: Enforcement,
}

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub enforcement: Enforcement,
    pub gpus: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Performance {
    pub operation: String,
    pub folder: u64,
    pub agent: AgentId,
    pub inputs: Vec<Node>,
    /// The number of the command's session with the proxy.
    pub proxy: u64,
    /// The ports of the user's machine that commands may reach.
    pub ports: Vec<HostRule>,
}

/// The part of the sandbox's settings that a node needs. No secret is among them.
#[derive(Clone, Serialize, Deserialize)]
pub struct NodeSettings {
    pub is_unconfined: bool,
    /// A relative path lies in the project.
    pub grants: Vec<Grant>,
    /// The user's folder.
    pub users: PathBuf,
    pub secrets: Vec<String>,
    pub hidden: Vec<PathBuf>,
    /// The files that set other agents' rules and hooks, by their paths on the user's machine.
    pub protected: Vec<PathBuf>,
    pub imported: ImportedRules,
    pub withheld: Vec<String>,
    pub mask_names: Vec<String>,
    pub limits: Limits,
    pub passed: Vec<String>,
    pub network: RelayedNetwork,
}

impl NodeSettings {
    /// `root` is the user's folder.
    pub fn new(
        own: &SandboxSettings,
        runner: &RunnerConfig,
        root: &Path,
        network: &Network,
    ) -> io::Result<Self> {
        let portable = |grant: &Grant| match grant.path.strip_prefix(root) {
            Ok(inside) => Grant { path: Path::new(".").join(inside), ..grant.clone() },
            Err(_) => grant.clone(),
        };
        let SecretSettings { imported, protected, .. } = &own.secret_settings;
        // Which of a node's devices a job may use is not for this machine's settings to say.
        let grants = own.grants.iter().filter(|grant| !grant.path.starts_with("/dev"));
        Ok(Self {
            is_unconfined: own.is_disabled,
            grants: grants.map(portable).chain(runner.grants.clone()).collect(),
            users: root.to_owned(),
            secrets: own.secret_settings.globs.clone(),
            hidden: own.secret_settings.folders.clone(),
            protected: imported
                .files()
                .iter()
                .map(|file| real(&file.path))
                .chain(protected.clone())
                .collect(),
            imported: imported.clone(),
            withheld: own.withheld.clone(),
            mask_names: own.secret_settings.masks.names(),
            limits: own.limits,
            passed: own.passed.clone(),
            network: network.for_node()?,
        })
    }
}
