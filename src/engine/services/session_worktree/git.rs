//! Runs git to make and remove a session's worktree. The sandbox has no place for that, so no hook
//! runs, and nothing at all while a command's change to git's settings is untrusted.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::engine::setup::Origin;
use crate::protocol::{Layer, Problem};
use crate::text;
use crate::workspace::{Repository, Workspace};

const SETTINGS: [&str; 3] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"];
/// Inside a hook or an alias, these would point git at another tree.
const LOCATING: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub struct Git {
    path: Option<OsString>,
}

impl Git {
    /// `folder` is the origin's workspace.
    pub fn new(origin: &Origin, folder: &Workspace) -> Result<Self, Problem> {
        // The scan finishes the review of a session that was killed.
        folder.bounds();
        let repository = Repository::at(folder.project());
        let (controls, planted) = (repository.controls(), folder.boundary().planted().clone());
        let is_gits = |path: &&std::path::PathBuf| {
            path.starts_with(repository.top.join(".git"))
                || controls.iter().any(|control| path.starts_with(control))
        };
        match planted.iter().find(is_gits) {
            None => Ok(Self { path: origin.path.clone() }),
            Some(path) => Err(Problem::new(
                Layer::Sandbox,
                format!("a command wrote {}, which git would run", folder.name(path)),
                "Read it, then run `reins trust`.",
            )),
        }
    }

    /// Returns git's output without its last line break. Blocks.
    pub fn run(&self, folder: &Path, arguments: &[&str]) -> Result<String, Problem> {
        self.run_with(&[], folder, arguments)
    }

    /// For files that an agent may have written: a filter can run any of them.
    pub fn run_unfiltered(&self, top: &Path, arguments: &[&str]) -> Result<String, Problem> {
        let mut settings = Vec::new();
        for name in Repository::at(top).config().filters() {
            let off = ["clean=", "smudge=", "process=", "required=false"];
            settings.extend(off.map(|it| format!("filter.{name}.{it}")));
        }
        self.run_with(&settings, top, arguments)
    }

    fn run_with(
        &self,
        settings: &[String],
        folder: &Path,
        arguments: &[&str],
    ) -> Result<String, Problem> {
        let mut command = Command::new("git");
        let settings = SETTINGS.into_iter().chain(settings.iter().map(String::as_str));
        command.current_dir(folder).args(settings.flat_map(|it| ["-c", it])).args(arguments);
        command.stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        LOCATING.iter().for_each(|name| _ = command.env_remove(name));
        let failed = |why: &str, hint| {
            let verb = arguments.first().unwrap_or(&"");
            Problem::new(Layer::Command, format!("git {verb} failed: {why}"), hint)
        };
        let output = command
            .output()
            .map_err(|error| failed(&error.to_string(), "Check that git is installed."))?;
        if !output.status.success() {
            let why = text::fit_whole(&String::from_utf8_lossy(&output.stderr), 300);
            return Err(failed(&why, "Fix what git names, and try again."));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }
}
