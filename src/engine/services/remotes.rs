//! Where the user's branches are pushed, and where their pull requests go. For a fork, these differ.

use std::collections::BTreeMap;

use super::user_git::UserGit;
use crate::forge::{self, Forge, Project};
use crate::protocol::{Problem, PullRequestName};

pub struct Remotes {
    pub git: UserGit,
    pub push: Remote,
    pub target: Remote,
    /// `None` without `gh` or `glab`, or on another forge.
    pub forge: Option<Box<dyn Forge>>,
}

#[derive(Clone)]
pub struct Remote {
    pub name: String,
    project: Option<Project>,
}

/// A remote's branches as they are now. The local copies may be old, and a command can write them.
#[derive(Clone, Default)]
pub struct Branches {
    pub default: Option<String>,
    pub tips: BTreeMap<String, String>,
}

impl Remotes {
    pub async fn open(git: UserGit) -> Result<Self, Problem> {
        let all = git.run(&["remote"]).await?;
        let all: Vec<_> = all.lines().collect();
        let known = |name: &str| all.contains(&name).then(|| name.to_owned());
        let branch = git.branch().await.unwrap_or_default();
        let mut push = None;
        for key in [&format!("branch.{branch}.pushRemote"), "remote.pushDefault"] {
            push = push.or(git.answer(&["config", key]).await.as_deref().and_then(known));
        }
        // A branch that follows `upstream` is still pushed to the user's own fork.
        let follows = git.answer(&["config", &format!("branch.{branch}.remote")]).await;
        let follows = follows.filter(|name| name != "upstream").as_deref().and_then(known);
        let only = all.first().filter(|_| all.len() == 1).map(|name| (*name).to_owned());
        let push =
            push.or(follows).or(known("origin")).or(only).ok_or_else(|| match all.len() {
                0 => Problem::config(
                    "this repository has no remote",
                    "Add one: git remote add origin URL",
                ),
                _ => Problem::config(
                    "there are several remotes, and none is `origin`",
                    "Choose one: git config remote.pushDefault NAME",
                ),
            })?;
        // `gh repo set-default` leaves this mark.
        let marked =
            git.answer(&["config", "--get-regexp", r"^remote\..*\.g(h|lab)-resolved$"]).await;
        let marked = marked.and_then(|it| known(it.strip_prefix("remote.")?.rsplit_once('.')?.0));
        let push = Remote::named(&git, push).await;
        let target = match marked.or(known("upstream")).filter(|name| *name != push.name) {
            Some(name) => Some(Remote::named(&git, name).await),
            None => None,
        };
        let target = target.filter(|it| it.is_beside(&push)).unwrap_or_else(|| push.clone());
        let forge = match (&target.project, &push.project) {
            (Some(project), Some(source)) => forge::connect(git.runner(), project, source).await,
            _ => None,
        };
        Ok(Self { git, push, target, forge })
    }

    pub async fn branches(&self, remote: &Remote) -> Result<Branches, Problem> {
        let listed = self
            .git
            .run(&["ls-remote", "--symref", "--", &remote.name, "HEAD", "refs/heads/*"])
            .await?;
        let mut branches = Branches::default();
        for (value, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
            match (value.strip_prefix("ref: refs/heads/"), name.strip_prefix("refs/heads/")) {
                (Some(default), _) if name == "HEAD" => branches.default = Some(default.to_owned()),
                (None, Some(branch)) => {
                    _ = branches.tips.insert(branch.to_owned(), value.to_owned())
                }
                _ => {}
            }
        }
        Ok(branches)
    }

    /// Makes sure that `commit`, which the remote has under `reference`, is here. No branch moves.
    pub async fn fetch(
        &self,
        remote: &Remote,
        reference: &str,
        commit: &str,
    ) -> Result<(), Problem> {
        if self.git.holds(&["cat-file", "-e", "--", &format!("{commit}^{{commit}}")]).await {
            return Ok(());
        }
        let flags =
            ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        self.git.run(&[&flags[..], &["--", &remote.name, reference]].concat()).await.map(drop)
    }

    /// Fetches somebody's pull request. Returns the commit that it starts from, and its last one.
    pub async fn fetch_pull_request(&self, name: &PullRequestName) -> Result<[String; 2], Problem> {
        let (target, number) = (&self.target, name.number);
        let ours = target.project.as_ref().map(|project| &project.path);
        if let Some((named, ours)) = name.project.as_ref().zip(ours)
            && !named.eq_ignore_ascii_case(ours)
        {
            let message = format!("that pull request is in {named}, and this is a clone of {ours}");
            return Err(Problem::config(message, "Start Reins in a clone of that repository."));
        }
        let [github, gitlab] =
            ["pull", "merge-requests"].map(|it| format!("refs/{it}/{number}/head"));
        let listed = self.git.run(&["ls-remote", "--", &target.name, &github, &gitlab]).await?;
        let (head, reference) =
            listed.lines().find_map(|line| line.split_once('\t')).ok_or_else(|| {
                Problem::config(
                    format!("{} has no pull request {number}", target.name),
                    "Check its number.",
                )
            })?;
        self.fetch(target, reference, head).await?;
        let found = match &self.forge {
            Some(forge) => Some(forge.get(number).await?),
            None => None,
        };
        let Branches { default, tips } = self.branches(target).await?;
        let base = found.as_ref().map(|it| it.base.clone()).or(default).unwrap_or_default();
        // Once it is merged, the base's tip holds the pull request itself.
        let before_merge = found.filter(|it| !it.state.is_open()).and_then(|it| it.base_commit);
        let tip = before_merge.or(tips.get(&base).cloned()).ok_or_else(|| target.lacks(&base))?;
        self.fetch(target, &format!("refs/heads/{base}"), &tip).await?;
        Ok([self.git.run(&["merge-base", "--", &tip, head]).await?, head.to_owned()])
    }

    /// The page on which the user can open a pull request.
    pub fn link(&self, branch: &str, base: &str) -> Option<String> {
        Some(self.target.project.as_ref()?.link(self.push.project.as_ref()?, branch, base))
    }
}

impl Remote {
    async fn named(git: &UserGit, name: String) -> Self {
        // `insteadOf` may turn a forge's address into a mirror's, or a short name into the address.
        let written = git.answer(&["config", &format!("remote.{name}.url")]).await;
        let rewritten = git.answer(&["remote", "get-url", "--", &name]).await;
        let urls = Vec::from_iter(written.into_iter().chain(rewritten));
        Self { project: Project::of(git.runner(), &urls).await, name }
    }

    /// A pull request cannot go from one host to another.
    fn is_beside(&self, other: &Self) -> bool {
        self.project.as_ref().zip(other.project.as_ref()).is_some_and(|(a, b)| a.host == b.host)
    }

    pub fn lacks(&self, base: &str) -> Problem {
        let message = match base {
            "" => format!("{} has no default branch", self.name),
            base => format!("{} has no branch {base}", self.name),
        };
        Problem::config(message, "Push the base branch yourself, or name another with --base.")
    }
}
