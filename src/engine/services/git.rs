//! Runs git in the sandbox: read-only in the user's repository, and to start a worktree's own.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use super::command_approver::CommandApprover;
use super::executor::Executor;
use super::permissions::Permissions;
use super::user_dir::UserDir;
use crate::engine::blocking::blocking;
use crate::policy::Location;
use crate::protocol::{Node, ObjectId};
use crate::sandbox::{Exit, Isolation};
use crate::text;
use crate::tools::CommandEnd;

/// Git with these flags takes no lock, and so leaves the user's index as it is.
const GIT: &str = "git --no-optional-locks -c core.fsmonitor=false";
const STATUS: &str =
    "status --porcelain=v2 -z --no-renames --untracked-files=all --ignore-submodules -- .";
const BASE: &str = "refs/reins/base";
const COMMIT_BASE: &str = "-c user.name=Reins -c user.email=reins@localhost \
                           commit-tree --no-gpg-sign -m 'Uncommitted work, before this task'";
const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: u64 = 50_000_000;

/// Commits a new worktree as it stands, in its own repository. Then `git diff` shows the agent its
/// own work, and no `git stash` or `git restore` can take the user's away.
pub async fn commit_base(exec: Executor) {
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
    // Nested repositories keep their uncommitted work, so the commit does not hold all of it.
    let has_no_nested = exec.dir().info().repositories == 1;
    let is_committed = run_in_worktree(&exec, &script).await == Some(Exit::Code(0));
    exec.dir().set_has_base_commit(is_committed && has_no_nested);
}

/// True if the agent has checked out another commit, which drops the user's uncommitted work.
pub async fn has_left_base_commit(exec: &Executor) -> bool {
    let script = format!(
        "! {GIT} rev-parse -q --verify {BASE} || {GIT} merge-base --is-ancestor {BASE} HEAD"
    );
    run_in_worktree(exec, &script).await == Some(Exit::Code(1))
}

/// `None` if the script did not run to its end, or if the project has no repository.
async fn run_in_worktree(exec: &Executor, script: &str) -> Option<Exit> {
    let info = exec.dir().info();
    if !info.has_sandbox && !exec.setup().boundary.is_disabled || info.repositories == 0 {
        return None;
    }
    let ran = exec.run_to_end(script, Location::Sandbox, COMMIT_TIMEOUT, false).await.ok()?;
    if let CommandEnd::Exited(exit) = ran.ending { Some(exit) } else { None }
}

/// Read-only queries of the user's repository. An error is text for the user.
pub struct Repository {
    user_dir: Arc<UserDir>,
    permissions: Arc<Permissions>,
}

/// A file that may differ from the last commit.
pub struct Uncommitted {
    /// The path, relative to the workspace.
    pub path: String,
    /// The committed version, whose id is in git's store and not in ours.
    pub committed: Option<Node>,
}

impl Repository {
    pub fn new(user_dir: &Arc<UserDir>, permissions: &Arc<Permissions>) -> Self {
        Self { user_dir: user_dir.clone(), permissions: permissions.clone() }
    }

    pub async fn uncommitted(&self) -> Result<Vec<Uncommitted>, String> {
        let parse = |line: &str| {
            // The fields with the mode, the id and the path. In a conflict, "ours" is the last commit.
            let (mode, id, path) = match line.chars().next()? {
                '1' => (3, 6, 8),
                'u' => (4, 8, 10),
                _ => (0, 0, 1),
            };
            let fields: Vec<_> = line.splitn(path + 1, ' ').collect();
            let path = fields.get(path).filter(|_| !line.starts_with('#'))?;
            self.listed(path, fields[mode], fields[id])
        };
        let status = self.query(STATUS).await?;
        Ok(String::from_utf8_lossy(&status).split('\0').filter_map(parse).collect())
    }

    /// Each as its short id and its subject, the latest first.
    pub async fn latest_commits(&self, count: usize) -> Result<Vec<String>, String> {
        let log = self
            .query(&format!("log -{count} --no-show-signature --encoding=UTF-8 --format='%h %s'"))
            .await?;
        Ok(String::from_utf8_lossy(&log).lines().map(str::to_owned).collect())
    }

    /// The files that commits have changed since HEAD left `base`, with their versions at that point.
    pub async fn committed_since(&self, base: &str) -> Result<Vec<Uncommitted>, String> {
        let fork = format!("merge-base --end-of-options {} HEAD", text::shell_word(base));
        let fork = String::from_utf8_lossy(&self.query(&fork).await?).trim().to_owned();
        Ok(self.between(&fork, "HEAD").await?.into_iter().map(|[old, _]| old).collect())
    }

    /// Each file that differs between two commits, as each of them has it.
    pub async fn between(&self, old: &str, new: &str) -> Result<Vec<[Uncommitted; 2]>, String> {
        let commits = text::shell_words(&[old, new]);
        let raw = self.query(&format!("diff-tree -r -z --no-renames {commits} -- .")).await?;
        let raw = String::from_utf8_lossy(&raw);
        // Each file is `:mode mode id id status`, and then its path.
        let parse = |[facts, path]: &[&str; 2]| {
            let facts: Vec<_> = facts.trim_start_matches(':').split(' ').collect();
            let side = |side: usize| self.listed(path, facts.get(side)?, facts.get(side + 2)?);
            Some([side(0)?, side(1)?])
        };
        Ok(raw.split('\0').collect::<Vec<_>>().as_chunks().0.iter().filter_map(parse).collect())
    }

    /// The branch that a pull request would be for, as far as this clone knows.
    pub async fn base_branch(&self) -> Result<String, String> {
        let chosen = self.user_dir.log().state(|state| state.published.base.clone());
        let names = chosen.as_deref().into_iter().chain(["HEAD", "main", "master"]);
        let places = ["refs/remotes/upstream", "refs/remotes/origin", "refs/heads"];
        let wanted = Vec::from_iter(names.flat_map(|name| places.map(|it| format!("{it}/{name}"))));
        let patterns = text::shell_words(&Vec::from_iter(wanted.iter().map(String::as_str)));
        let found = self.query(&format!("for-each-ref --format='%(refname)' {patterns}")).await?;
        let found = String::from_utf8_lossy(&found);
        let base = wanted.into_iter().find(|name| found.lines().any(|it| it == name));
        base.ok_or_else(|| "No base branch was found. Name one, as in /changes develop.".into())
    }

    /// A file as git lists it, from the repository's top. `None` if it is outside the workspace.
    fn listed(&self, path: &str, mode: &str, id: &str) -> Option<Uncommitted> {
        let workspace = self.user_dir.workspace();
        let path = workspace.project().join(path);
        let path = path.strip_prefix(workspace.root()).ok()?.to_str()?.to_owned();
        let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0);
        Some(Uncommitted {
            path,
            committed: mode.map(|mode| Node { mode, id: ObjectId(id.to_owned()) }),
        })
    }

    /// A committed file as git would check it out, with its line endings and its filters.
    pub async fn content(&self, path: &str, id: &ObjectId) -> Result<Vec<u8>, String> {
        let workspace = self.user_dir.workspace();
        let path = workspace.root().join(path);
        let path = path.strip_prefix(workspace.project()).unwrap_or(&path);
        let [top, path] =
            [workspace.project(), path].map(|it| text::shell_word(&it.to_string_lossy()));
        let id = text::shell_word(&id.0);
        self.query(&format!("-C {top} cat-file --filters --path={path} {id}")).await
    }

    async fn query(&self, arguments: &str) -> Result<Vec<u8>, String> {
        if !self.user_dir.workspace().project().join(".git").exists() {
            return Err("This folder is in no git repository.".into());
        }
        let command = format!("{GIT} {arguments}");
        let shell = self.user_dir.folder().shell(self.isolation(&command)?);
        let answer = async {
            let (process, output) = shell
                .spawn_with_private_output(&command)
                .await
                .map_err(|error| error.to_string())?;
            let read = blocking(move || {
                let mut bytes = Vec::new();
                output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).map(|_| bytes)
            });
            let bytes = read.await.map_err(|error| error.to_string())?;
            match process.exited().await {
                Exit::Code(0) => Ok(bytes),
                _ => Err(text::fit(process.output.lock().take().trim(), 200)),
            }
        };
        let late = |_| Err(format!("it gave no answer in {} s", QUERY_TIMEOUT.as_secs()));
        let answer = tokio::time::timeout(QUERY_TIMEOUT, answer).await.unwrap_or_else(late);
        answer.map_err(|why| format!("git failed: {why}"))
    }

    /// Git runs what a repository configures, so without a sandbox it needs `--no-sandbox`.
    fn isolation(&self, command: &str) -> Result<Isolation, String> {
        let setup = self.permissions.setup();
        match self.user_dir.folder().sandbox().cloned() {
            Some(sandbox) => {
                let approver =
                    CommandApprover::new(&self.permissions, &self.user_dir.log().main(), command);
                Ok(Isolation::confined(sandbox, true, approver))
            }
            None if setup.boundary.is_disabled => Ok(Isolation::Unconfined {
                withheld: self.permissions.withheld_variables(),
                path: setup.registry.context.path.clone(),
            }),
            None => Err("There is no sandbox here to run git in; --no-sandbox allows it.".into()),
        }
    }
}
