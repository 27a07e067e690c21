//! A real Slurm of a test's own, with two nodes that see neither each other's files nor the project's.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{BINARY, Dialogue, Project, SYSTEM_PATH, eventually};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/cluster.sh");

pub struct Cluster {
    controller: Dialogue,
    _folder: tempfile::TempDir,
}

impl Cluster {
    /// Puts Slurm's programs on the project's `PATH`. The nodes have Reins if it `is_installed`.
    pub fn start(project: &mut Project, is_installed: bool) -> Self {
        // The nodes have a /tmp of their own, and the jobs' user has to read Slurm's settings.
        let folder = tempfile::tempdir_in("/run").unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new("bash");
        command.arg(SCRIPT).arg(folder.path()).args(is_installed.then_some(BINARY));
        command
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("HIDDEN", Path::new(BINARY).parent().unwrap());
        let mut controller = Dialogue::start(&mut command);
        controller.line_with("up");
        project.set("PATH", &format!("{}/bin:{SYSTEM_PATH}", folder.path().display()));
        Self { controller, _folder: folder }
    }

    /// Runs a shell command as the cluster's administrator, and returns its output.
    #[track_caller]
    pub fn admin(&mut self, command: &str) -> String {
        self.controller.heard.clear();
        self.controller.say(command);
        self.controller.line_with("done");
        self.controller.heard.trim_end().trim_end_matches("done").trim().to_owned()
    }

    /// Waits until no job of Reins' is pending or running.
    #[track_caller]
    pub fn expect_no_job(&mut self) {
        eventually("the jobs ended", || !self.admin("squeue -h -t PD,R -o %j").contains("reins"));
    }
}
