//! Where an agent stands: the date, the state of git, and what changed while it was idle.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use jiff::Timestamp;
use tokio::time::timeout;

use crate::engine::blocking::blocking;
use crate::engine::services::{Approver, Tracker, git};
use crate::protocol::{GitState, Mode, ObjectId};
use crate::workspace::{Repository, Store, Workspace};
use crate::{clock, text};

/// The request waits no longer than this for git, and then for a walk of the workspace.
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_COMMITS: usize = 5;
const MAX_PATHS: usize = 20;
const MAX_COLUMNS: usize = 100;

#[derive(Default)]
pub struct Situation {
    date: String,
    /// `None` outside a repository, and in a worktree, whose repository is not the user's.
    git: Option<GitState>,
    commits: Vec<String>,
    /// `None` if git could not tell.
    uncommitted: Option<Vec<String>>,
    /// The files that have changed since the agent's last turn.
    changed: Vec<String>,
}

impl Situation {
    pub async fn now(approver: &Approver, tracker: &Tracker) -> Self {
        let date = clock::date(clock::now());
        if !tracker.dir().is_users() {
            return Self { date, ..Self::default() };
        }
        let repository = git::Repository::new(tracker.user_dir(), approver.permissions());
        // Git may run a repository's filters to compare files, which the user has to have allowed.
        let may_list = tracker.dir().info().has_sandbox || approver.mode() == Mode::Auto;
        let (commits, uncommitted) = tokio::join!(
            timeout(TIMEOUT, repository.latest_commits(MAX_COMMITS)),
            OptionFuture::from(may_list.then(|| timeout(TIMEOUT, repository.uncommitted())))
        );
        let commits = commits.ok().and_then(Result::ok).unwrap_or_default();
        let (seen, idle_since) =
            tracker.log().state(|state| (state.seen.clone(), state.idle_since));
        let dir = tracker.user_dir().clone();
        blocking(move || {
            let (workspace, bounds) = (dir.workspace(), dir.workspace().bounds());
            // To git in the sandbox, a secret looks emptied.
            let is_shown = |path: &PathBuf| !bounds.layout.access(path).is_hidden();
            let uncommitted = uncommitted.and_then(|it| it.ok()?.ok()).map(|files| {
                BTreeSet::from_iter(
                    files.iter().map(|it| workspace.root().join(&it.path)).filter(is_shown),
                )
            });
            let seen = BTreeSet::from_iter(seen.paths().map(PathBuf::from));
            let listed = uncommitted.iter().flatten().cloned();
            let changed = idle_since.map(|since| changed_files(workspace, &seen, listed, since));
            Self {
                date,
                git: Repository::around(workspace.root()).map(|it| it.state()),
                commits,
                uncommitted: uncommitted.map(|paths| names(workspace, &paths)),
                changed: names(workspace, changed.iter().flatten()),
            }
        })
        .await
    }

    /// Differs for another day, branch or commit. The agent knows of the files that it has changed itself.
    pub fn stamp(&self) -> ObjectId {
        Store::id_of(format!("{} {:?} {:?}", self.date, self.git, self.commits.first()).as_bytes())
    }

    pub fn has_changed_files(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Reads as a list below a heading.
    pub fn describe(&self) -> String {
        let mut lines = vec![format!("Date: {}", self.date)];
        if let Some(GitState { branch, operation }) = &self.git {
            let operation = operation.as_ref().map(|it| format!(", in the middle of a {it}"));
            let branch = text::fit(branch.as_deref().unwrap_or("unknown"), MAX_COLUMNS);
            lines.push(format!("Git's HEAD: {branch}{}", operation.unwrap_or_default()));
        }
        lines.extend(self.uncommitted.iter().map(|paths| match &paths[..] {
            [] => "Uncommitted: nothing".to_owned(),
            paths => format!("Uncommitted: {}", text::some_of(paths, MAX_PATHS)),
        }));
        if !self.commits.is_empty() {
            let commits =
                self.commits.iter().map(|it| format!("\n  {}", text::fit(it, MAX_COLUMNS)));
            lines.push(format!("Latest commits:{}", String::from_iter(commits)));
        }
        if self.has_changed_files() {
            let paths = text::some_of(&self.changed, MAX_PATHS);
            lines.push(format!(
                "Changed since your last turn, so read them before you rely on them: {paths}"
            ));
        }
        lines.iter().map(|line| format!("\n- {line}")).collect()
    }
}

/// Those that the agent has `seen` come first. Only `seen` and `uncommitted` can name a deleted file. Blocks.
fn changed_files(
    workspace: &Workspace,
    seen: &BTreeSet<PathBuf>,
    uncommitted: impl Iterator<Item = PathBuf>,
    since: Timestamp,
) -> Vec<PathBuf> {
    let began = Instant::now();
    let present = workspace.walk(workspace.root(), &workspace.bounds()).map(|it| it.into_path());
    let present = present.take_while(|_| began.elapsed() < TIMEOUT);
    let all = seen.iter().cloned().chain(uncommitted).chain(present);
    let mut changed =
        Vec::from_iter(BTreeSet::from_iter(all.filter(|path| has_changed(path, since))));
    changed.sort_by_key(|path| !seen.contains(path));
    changed
}

fn names<'a>(workspace: &Workspace, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| text::fit(&workspace.name(path), MAX_COLUMNS)).collect()
}

/// A file that is gone counts if its folder has changed. A rename keeps the time of modification, but
/// not that of the status.
fn has_changed(path: &Path, since: Timestamp) -> bool {
    let found = path.ancestors().find_map(|it| it.symlink_metadata().ok());
    found.is_some_and(|it| {
        Timestamp::new(it.ctime(), it.ctime_nsec() as i32).is_ok_and(|at| at > since)
    })
}
