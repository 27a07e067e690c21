//! Runs git as the user, outside the sandbox: with their identity, their keys and their hooks.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::executor::cannot_start;
use super::user_dir::UserDir;
use crate::engine::blocking::blocking;
use crate::forge::Runner;
use crate::protocol::{CommandRun, Layer, Problem};
use crate::sandbox::Isolation;
use crate::text;
use crate::tools::{self, Jobs};

/// The timeout is long, since git's hooks can run a test suite.
const HOOKED_TIMEOUT: Duration = Duration::from_secs(600);
/// A command could have added replacements, behind which a commit looks harmless.
const GIT: [&str; 8] = [
    "env",
    "GIT_TERMINAL_PROMPT=0",
    "git",
    "--no-replace-objects",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "maintenance.auto=false",
];
const WITHOUT_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];

#[derive(Clone)]
pub struct UserGit {
    runner: Runner,
}

impl UserGit {
    /// Refuses while git would run something that a command has written.
    pub async fn open(user_dir: &Arc<UserDir>) -> Result<Self, Problem> {
        if !user_dir.workspace().project().join(".git").exists() {
            let hint = "Start Reins in a clone, or run `git init` here.";
            return Err(Problem::config("this folder is in no git repository", hint));
        }
        user_dir.dir().report_tampering(&user_dir.log().main()).await?;
        let shared = user_dir.clone();
        let path = blocking(move || match shared.workspace().untrusted_controls().first() {
            Some(planted) => Err(Problem::new(
                Layer::Sandbox,
                format!("a command wrote {planted}, which git would run"),
                "Read it with /trust.",
            )),
            None => Ok(shared.folder().sandbox().and_then(|sandbox| sandbox.trusted_path())),
        })
        .await?;
        let shell = user_dir.folder().shell(Isolation::Unconfined { withheld: Vec::new(), path });
        Ok(Self { runner: Runner::new(shell) })
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    pub fn words<'a>(arguments: &[&'a str], with_hooks: bool) -> Vec<&'a str> {
        [&GIT[..], if with_hooks { &[] } else { &WITHOUT_HOOKS }, arguments].concat()
    }

    /// Runs git without hooks, and returns what it prints.
    pub async fn run(&self, arguments: &[&str]) -> Result<String, Problem> {
        let output = self.runner.run(&Self::words(arguments, false), "").await?;
        if output.is_ok() {
            return Ok(output.text());
        }
        let message = format!("git {} failed: {}", arguments.first().unwrap_or(&""), output.error);
        Err(Problem::new(Layer::Command, message, "Mend that, and try again."))
    }

    /// `None` if git fails, or prints nothing.
    pub async fn answer(&self, arguments: &[&str]) -> Option<String> {
        self.run(arguments).await.ok().filter(|text| !text.is_empty())
    }

    pub async fn holds(&self, arguments: &[&str]) -> bool {
        self.run(arguments).await.is_ok()
    }

    /// `None` before the first commit.
    pub async fn head(&self) -> Option<String> {
        self.answer(&["rev-parse", "-q", "--verify", "HEAD"]).await
    }

    /// `None` if HEAD is detached.
    pub async fn branch(&self) -> Option<String> {
        let reference = self.answer(&["symbolic-ref", "-q", "HEAD"]).await?;
        reference.strip_prefix("refs/heads/").map(str::to_owned)
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.holds(&["merge-base", "--is-ancestor", "--", commit, of]).await
    }

    /// Runs a command in which hooks may run, for the user to see as `name`.
    pub async fn run_shown(
        &self,
        name: &str,
        words: &[&str],
        jobs: &Jobs,
        cancel: &CancellationToken,
    ) -> Result<CommandRun, Problem> {
        let (shell, script) = (self.runner.shell(), text::shell_words(words));
        let finished = tools::run_command(shell, &script, Some(HOOKED_TIMEOUT), cancel, drop).await;
        let result = finished.map_err(|error| cannot_start(name, &error))?.conclude(jobs).await;
        Ok(CommandRun::of(name.to_owned(), result))
    }
}
