//! The branch that the work is pushed to, the one that it is for, and the commits that go along.

use crate::engine::services::{Remotes, UserGit};
use crate::forge::Found;
use crate::protocol::{Layer, Problem, PullRequest};

/// Teams share branches of these names, whichever is the default.
const SHARED: [&str; 9] =
    ["main", "master", "trunk", "develop", "development", "dev", "staging", "production", "stable"];
const MAX_COMMITS: usize = 1_000;

pub struct Route {
    /// The branch that is checked out, and its commit.
    pub current: Option<String>,
    pub head: String,
    /// True if the work needs a branch of its own.
    pub is_new_branch: bool,
    pub base: String,
    /// The current branch's latest pull request.
    pub found: Option<Found>,
    /// The names that a new branch cannot have.
    pub taken: Vec<String>,
    /// The commits that the pull request gains besides the new ones, oldest first.
    pub earlier: Vec<Commit>,
    /// The remote's tip of the branch, if HEAD does not hold it.
    pub ahead: Option<String>,
}

pub struct Commit {
    pub id: String,
    pub subject: String,
    /// True if the remote has it on the branch already.
    pub is_pushed: bool,
    /// True if a shared branch has it here, and not on the remote.
    pub is_from_shared_branch: bool,
}

impl Route {
    pub async fn find(remotes: &Remotes, named_base: Option<&str>) -> Result<Self, Problem> {
        let Remotes { git, push, target, forge } = remotes;
        let head = git.head().await.ok_or_else(|| {
            Problem::config("this repository has no commit yet", "Make the first one, and push it.")
        })?;
        let (current, pushed) = (git.branch().await, remotes.branches(push).await?);
        let bases = if target.name == push.name {
            pushed.clone()
        } else {
            remotes.branches(target).await?
        };
        let is_shared = |name: &str| {
            [pushed.default.as_deref(), bases.default.as_deref(), named_base].contains(&Some(name))
                || SHARED.contains(&name)
                || name.starts_with("release/")
        };
        let shared = current.clone().filter(|name| is_shared(name));
        // Asking also for a shared branch shows an expired login before anything is committed.
        let found = match forge {
            Some(forge) => forge.find(current.as_deref().unwrap_or("HEAD")).await,
            None => Ok(None),
        };
        let found = match found {
            Err(problem) if problem.layer == Layer::Auth => return Err(problem),
            _ if current.is_none() || shared.is_some() => None,
            found => found?,
        };
        let open = found.as_ref().filter(|it| it.state.is_open());
        let is_new_branch =
            current.is_none() || shared.is_some() || found.is_some() && open.is_none();

        let base = open.map(|it| it.base.clone()).or(named_base.map(str::to_owned));
        let base = base.or(shared.clone().filter(|name| bases.tips.contains_key(name)));
        let base = base.or(bases.default.clone()).unwrap_or_default();
        let base_tip = bases.tips.get(&base).ok_or_else(|| target.lacks(&base))?;
        remotes.fetch(target, &format!("refs/heads/{base}"), base_tip).await?;
        let tip = current
            .as_ref()
            .filter(|_| !is_new_branch)
            .and_then(|it| pushed.tips.get_key_value(it));
        let mut ahead = None;
        if let Some((branch, tip)) = tip {
            remotes.fetch(push, &format!("refs/heads/{branch}"), tip).await?;
            ahead = (!git.is_ancestor(tip, &head).await).then(|| tip.clone());
        }
        let shared = format!("refs/heads/{}", shared.as_ref().unwrap_or(&base));
        let mut earlier =
            commits(git, &head, base_tip, tip.map(|it| it.1.as_str()), &shared).await?;
        earlier.retain(|commit| open.is_none() || !commit.is_pushed);

        let local =
            git.run(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).await?;
        let taken = local.lines().chain(SHARED).map(str::to_owned);
        let taken = taken.chain(pushed.tips.keys().chain(bases.tips.keys()).cloned()).collect();
        Ok(Self { current, head, is_new_branch, base, found, taken, earlier, ahead })
    }

    /// Whether commits that exist already are a reason to push, or to open a pull request.
    pub fn has_news(&self) -> bool {
        !self.earlier.is_empty()
            && self
                .found
                .as_ref()
                .is_none_or(|it| it.state.is_open() || it.head_commit != self.head)
    }

    pub fn unpushed(&self) -> impl Iterator<Item = &Commit> {
        self.earlier.iter().filter(|commit| !commit.is_pushed)
    }

    /// The branch's pull request as it stands.
    pub fn standing(&self) -> Option<PullRequest> {
        let Found { number, url, state, base, .. } = self.found.as_ref()?;
        let (number, url, branch) = (Some(*number), Some(url.clone()), self.current.clone()?);
        Some(PullRequest { state: *state, number, url, branch, base: base.clone(), ci: None })
    }

    pub fn check_up_to_date(&self, remotes: &Remotes) -> Result<(), Problem> {
        let (Some(branch), Some(_)) = (&self.current, &self.ahead) else { return Ok(()) };
        let remote = &remotes.push.name;
        Err(Problem::state(
            format!(
                "{remote}/{branch} has commits that are not here, and Reins never forces a push"
            ),
            format!(
                "Bring them in with `git pull --rebase --autostash {remote} {branch}`, and try again."
            ),
        ))
    }
}

/// The commits of `head` that `base` lacks. `pushed` is the remote's tip of their branch.
async fn commits(
    git: &UserGit,
    head: &str,
    base: &str,
    pushed: Option<&str>,
    shared: &str,
) -> Result<Vec<Commit>, Problem> {
    let ids_of =
        async |tip| git.answer(&["rev-list", tip, "--not", base]).await.unwrap_or_default();
    let (of_shared, on_remote) = (ids_of(shared).await, ids_of(pushed.unwrap_or(base)).await);
    let log = [
        "log",
        "--reverse",
        "--topo-order",
        "--no-show-signature",
        "--encoding=UTF-8",
        "--format=%H %s",
    ];
    let log = git.run(&[&log[..], &[head, "--not", base]].concat()).await?;
    if log.lines().count() > MAX_COMMITS {
        let message = format!("the pull request would have over {MAX_COMMITS} commits");
        return Err(Problem::config(
            message,
            "Name the branch that this one came from, with --base.",
        ));
    }
    let commit = |line: &str| {
        let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
        Commit {
            id: id.into(),
            subject: subject.into(),
            is_pushed: on_remote.contains(id),
            is_from_shared_branch: of_shared.contains(id),
        }
    };
    Ok(log.lines().map(commit).collect())
}
