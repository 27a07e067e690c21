//! Runs git in the sandbox: to ask about the user's repository, where it can write nothing, and to
//! start a worktree's own.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::agent::Agent;
use super::blocking;
use super::gate::Doorkeeper;
use super::session::Session;
use crate::policy::Place;
use crate::protocol::{AgentId, Node, ObjectId};
use crate::sandbox::{Exit, Reach};
use crate::text;
use crate::tools::{self, Ending};

/// It takes no lock, and so leaves the user's index as it is.
const GIT: &str = "git --no-optional-locks -c core.fsmonitor=false";
const STATUS: &str =
    "status --porcelain=v2 -z --no-renames --untracked-files=all --ignore-submodules -- .";
const BASE: &str = "refs/reins/base";
const COMMIT_BASE: &str = "-c user.name=Reins -c user.email=reins@localhost \
    commit-tree --no-gpg-sign -m 'Uncommitted work, before this task'";
const COMMIT_PATIENCE: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 50_000_000;

/// A file that may differ from the last commit.
pub struct Uncommitted {
    /// Relative to the workspace.
    pub path: String,
    /// In git's store, not in ours.
    pub committed: Option<Node>,
}

impl Agent {
    /// Commits a new worktree as it stands, in its own repository. Then `git diff` shows the agent
    /// its own work, and no `git stash` or `git restore` can take the user's away.
    pub async fn commit_base(&self) {
        // `git add` would store each file again whose times differ, and `git commit` look at all once more.
        let script = format!(
            "set -eo pipefail; git() {{ command {GIT} -c core.hooksPath=/dev/null \"$@\"; }}
             git ls-files -z --modified --others --exclude-standard \
                 | git update-index --add --remove --replace -z --stdin
             tree=$(git write-tree); head=$(git rev-parse -q --verify HEAD || true)
             test $tree = $(git rev-parse -q --verify 'HEAD^{{tree}}' || git mktree </dev/null) && exit
             base=$(git {COMMIT_BASE} ${{head:+-p $head}} $tree)
             git update-ref HEAD $base; git update-ref {BASE} $base"
        );
        // The repositories inside it keep their uncommitted work.
        let is_alone = self.site.workspace.worktree().is_some_and(|tree| tree.repositories() == 1);
        let is_whole = self.git_in_worktree(&script).await == Some(Exit::Code(0)) && is_alone;
        self.site.has_base_commit.store(is_whole, Ordering::Relaxed);
    }

    /// A checkout of another commit takes the user's uncommitted work out of the worktree's files.
    pub async fn has_left_base_commit(&self) -> bool {
        let script = format!(
            "! {GIT} rev-parse -q --verify {BASE} || {GIT} merge-base --is-ancestor {BASE} HEAD"
        );
        self.git_in_worktree(&script).await == Some(Exit::Code(1))
    }

    /// `None` if it did not run to its end, or if the original has no repository.
    async fn git_in_worktree(&self, script: &str) -> Option<Exit> {
        let may_run = self.site.sandbox.is_some() || self.session.setup.boundary.waived;
        if !may_run || self.site.workspace.worktree()?.repositories() == 0 {
            return None;
        }
        let shell = self.shell(script, Place::Sandbox).await;
        let run = tools::run_command(&shell, script, Some(COMMIT_PATIENCE), &self.cancel, |_| {});
        if let Ending::Exited(exit) = run.await.ok()?.ending { Some(exit) } else { None }
    }
}

impl Session {
    /// The error is for the user.
    pub async fn uncommitted(self: &Arc<Self>) -> Result<Vec<Uncommitted>, String> {
        let (root, top) = (self.site.workspace.root(), self.site.workspace.project());
        let entry = |line: &str| {
            // Where the mode, the id and the path are. In a conflict, "ours" is the last commit.
            let (mode, id, path) = match line.chars().next()? {
                '1' => (3, 6, 8),
                'u' => (4, 8, 10),
                _ => (0, 0, 1),
            };
            let fields: Vec<_> = line.splitn(path + 1, ' ').collect();
            let path = top.join(fields.get(path)?).strip_prefix(root).ok()?.to_str()?.to_owned();
            let mode = u32::from_str_radix(fields[mode], 8).ok().filter(|mode| *mode != 0);
            let committed = mode.map(|mode| Node { mode, id: ObjectId(fields[id].to_owned()) });
            (!line.starts_with('#')).then_some(Uncommitted { path, committed })
        };
        let status = self.ask_git(STATUS).await?;
        Ok(String::from_utf8_lossy(&status).split('\0').filter_map(entry).collect())
    }

    /// As git would check it out, with its line endings and its filters.
    pub async fn committed(self: &Arc<Self>, path: &str, id: &ObjectId) -> Result<Vec<u8>, String> {
        let from_top = self.site.workspace.root().join(path);
        let from_top = from_top.strip_prefix(self.site.workspace.project()).unwrap_or(&from_top);
        let top = text::shell_word(&self.site.workspace.project().to_string_lossy());
        let path = text::shell_word(&from_top.to_string_lossy());
        let id = text::shell_word(&id.0);
        self.ask_git(&format!("-C {top} cat-file --filters --path={path} {id}")).await
    }

    async fn ask_git(self: &Arc<Self>, arguments: &str) -> Result<Vec<u8>, String> {
        if !self.site.workspace.project().join(".git").exists() {
            return Err("This folder is in no git repository.".into());
        }
        let command = format!("{GIT} {arguments}");
        let shell = self.shell(&self.site, self.reach_of_git(&command)?);
        let answer = async {
            let (mut process, output) =
                shell.consult(&command).await.map_err(|error| error.to_string())?;
            let read = blocking(move || {
                let mut bytes = Vec::new();
                output.take(LONGEST_ANSWER).read_to_end(&mut bytes).map(|_| bytes)
            });
            let bytes = read.await.map_err(|error| error.to_string())?;
            match process.exited().await {
                Exit::Code(0) => Ok(bytes),
                _ => Err(text::fit(process.output.lock().take().trim(), 200)),
            }
        };
        let late = || format!("it gave no answer in {} s", PATIENCE.as_secs());
        let answer = tokio::time::timeout(PATIENCE, answer).await.unwrap_or_else(|_| Err(late()));
        answer.map_err(|why| format!("git failed: {why}"))
    }

    /// Git runs what a repository configures, so without a sandbox it needs the user's waiver.
    fn reach_of_git(self: &Arc<Self>, command: &str) -> Result<Reach, String> {
        let gate = Doorkeeper {
            session: self.clone(),
            agent: AgentId::main(),
            command: command.to_owned(),
        };
        match self.site.sandbox.clone() {
            Some(sandbox) => Ok(Reach::confined(sandbox, true, gate)),
            None if self.setup.boundary.waived => Ok(Reach::Free {
                withheld: self.withheld_variables(),
                path: self.setup.roster.surroundings.path.clone(),
            }),
            None => Err("There is no sandbox here to run git in; --no-sandbox allows it.".into()),
        }
    }
}
