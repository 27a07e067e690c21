//! Which files differ in a scope, and how much of each the user has kept.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use super::git::Repository;
use super::head_changes::HeadChanges;
use super::permissions::Permissions;
use super::remotes::Remotes;
use super::user_dir::UserDir;
use super::user_git::UserGit;
use crate::engine::blocking::blocking;
use crate::engine::files::compare::{self, leave_out_hidden, unreadable};
use crate::engine::files::kept::{self, Version};
use crate::engine::files::renames;
use crate::engine::state::Step;
use crate::plan::TaskState;
use crate::protocol::{AgentId, FileDiff, ObjectId, ProveBase, PullRequestName, Scope, TreeChange};

pub struct Item {
    /// The change from the start of the scope until now.
    pub change: TreeChange,
    /// The removal of the file that this one was renamed from.
    pub origin: Option<TreeChange>,
    /// The last version that the user kept.
    pub kept: Option<Version>,
}

impl Item {
    pub fn is_kept(&self) -> bool {
        self.kept.as_ref() == Some(&self.change.new)
    }

    /// The part of the change that the user has not kept, or all of it if they have kept
    /// everything.
    pub fn shown(&self) -> TreeChange {
        let base = || self.origin.as_ref().unwrap_or(&self.change).old.clone();
        let old = self.kept.clone().filter(|_| !self.is_kept()).unwrap_or_else(base);
        TreeChange { old, ..self.change.clone() }
    }
}

/// Where a scope's changes come from.
enum Source {
    Changes(Vec<TreeChange>),
    Snapshots(ObjectId, ObjectId),
    Steps(Vec<Step>),
}

impl Source {
    /// The changes, and the files among them that somebody else has edited too. Blocks.
    fn read(self, user_dir: &UserDir) -> io::Result<(Vec<TreeChange>, HashSet<String>)> {
        Ok(match self {
            Self::Changes(changes) => (changes, HashSet::new()),
            Self::Snapshots(old, new) => (user_dir.store().compare(&old, &new)?, HashSet::new()),
            Self::Steps(steps) => {
                let net = user_dir.listed_changes(&steps)?.until_now();
                let moved = net.changes().filter(|(change, file)| change.old != file.first);
                let edited_too = moved.map(|(change, _)| change.path).collect();
                (net.into_changes(), edited_too)
            }
        })
    }
}

pub struct ChangeList {
    user_dir: Arc<UserDir>,
    head: HeadChanges,
    /// The pull request that was last fetched, with its latest commit and its changes.
    fetched: Option<(PullRequestName, String, Vec<TreeChange>)>,
}

impl ChangeList {
    pub fn new(user_dir: &Arc<UserDir>, permissions: &Arc<Permissions>) -> Self {
        let head = HeadChanges::new(user_dir.clone(), Repository::new(user_dir, permissions));
        Self { user_dir: user_dir.clone(), head, fetched: None }
    }

    pub fn user_dir(&self) -> &Arc<UserDir> {
        &self.user_dir
    }

    /// All of the scope's changes, kept or not. A renamed file has the old version of its origin.
    pub async fn whole(&mut self, scope: &Scope) -> Result<Vec<TreeChange>, String> {
        Ok(whole(self.items(scope).await?))
    }

    /// All that differs from HEAD or, where git cannot say, from the session's start.
    pub async fn uncommitted(&mut self) -> Vec<TreeChange> {
        match self.whole(&Scope::Head).await {
            Ok(changes) => changes,
            Err(_) => self.whole(&Scope::Session).await.unwrap_or_default(),
        }
    }

    /// What differs from HEAD, or from where that left `base`, path by path.
    pub async fn since_commit(&mut self, base: Option<&str>) -> Result<Vec<TreeChange>, String> {
        self.head.list(base).await
    }

    /// The latest commit of the pull request that was last listed.
    pub fn fetched_commit(&self) -> Option<&str> {
        self.fetched.as_ref().map(|(_, commit, _)| commit.as_str())
    }

    /// Has a pull request fetched again when it is next listed.
    pub fn forget_fetched(&mut self) {
        self.fetched = None;
    }

    async fn of_pull_request(&mut self, name: &PullRequestName) -> Result<Vec<TreeChange>, String> {
        if let Some((.., changes)) = self.fetched.as_ref().filter(|it| it.0 == *name) {
            return Ok(changes.clone());
        }
        let fetch = async {
            Remotes::open(UserGit::open(&self.user_dir).await?)
                .await?
                .fetch_pull_request(name)
                .await
        };
        let [base, head] = fetch.await.map_err(|problem| problem.sentence())?;
        let changes = self.head.between(&base, &head).await?;
        self.fetched = Some((name.clone(), head, changes.clone()));
        Ok(changes)
    }

    /// All that differs from `base`, as [`Self::whole`] gives it.
    pub async fn since(&mut self, base: &ProveBase) -> Result<Vec<TreeChange>, String> {
        let items = match base {
            ProveBase::Session => self.items(&Scope::Session).await?,
            ProveBase::Git(base) => {
                let changes = self.head.list(base.as_deref()).await?;
                self.items_of(Source::Changes(changes)).await?
            }
        };
        Ok(whole(items))
    }

    /// The error is text for the user.
    pub async fn items(&mut self, scope: &Scope) -> Result<Vec<Item>, String> {
        let log = self.user_dir.log().clone();
        let source = match scope {
            Scope::Head => Source::Changes(self.head.list(None).await?),
            Scope::Base(Some(base)) => Source::Changes(self.head.list(Some(base)).await?),
            Scope::Base(None) => {
                let base = self.head.base_branch().await?;
                Source::Changes(self.head.list(Some(&base)).await?)
            }
            Scope::PullRequest(name) => {
                let source = Source::Changes(self.of_pull_request(name).await?);
                let items = self.items_of(source).await?.into_iter();
                return Ok(items.map(|item| Item { kept: None, ..item }).collect());
            }
            Scope::Agent(_) if let Some((base, latest)) = self.unmerged(scope) => {
                Source::Snapshots(base, latest)
            }
            Scope::Agent(agent) if !agent.is_main() => {
                Source::Steps(log.state(|it| it.history.of(agent)))
            }
            Scope::Session | Scope::Agent(_) => {
                self.with_pending_writes(log.state(|it| it.history.of(&AgentId::main()))).await
            }
            Scope::Turn => {
                self.with_pending_writes(log.state(|it| it.history.after(it.decisions.turn_start)))
                    .await
            }
        };
        self.items_of(source).await
    }

    async fn items_of(&self, source: Source) -> Result<Vec<Item>, String> {
        let (user_dir, log) = (self.user_dir.clone(), self.user_dir.log().clone());
        blocking(move || {
            let (mut changes, edited_too) = source.read(&user_dir).map_err(unreadable)?;
            leave_out_hidden(user_dir.workspace(), &mut changes);
            let decided = log.state(|state| state.decisions.by_path());
            let kept = |change: &TreeChange| match decided.get(&change.path)? {
                decided if edited_too.contains(&change.path) => {
                    kept::despite_edits(user_dir.store(), &change.old, decided)
                }
                decided => kept::since(&change.old, decided),
            };
            // Keeping a copy is not keeping the removal of the original.
            let pairs = renames::among(user_dir.store(), &changes)
                .into_iter()
                .filter(|(old, new)| kept(old).is_some() == kept(new).is_some());
            let mut origins: HashMap<_, _> =
                pairs.map(|(old, new)| (new.path.clone(), old.clone())).collect();
            let renamed: HashSet<_> = origins.values().map(|origin| origin.path.clone()).collect();
            let item = |change: TreeChange| Item {
                origin: origins.remove(&change.path),
                kept: kept(&change),
                change,
            };
            Ok(changes.into_iter().filter(|it| !renamed.contains(&it.path)).map(item).collect())
        })
        .await
    }

    pub async fn diff(&self, change: &TreeChange, context: usize) -> Result<FileDiff, String> {
        let (user_dir, change) = (self.user_dir.clone(), change.clone());
        blocking(move || {
            let declared = user_dir.workspace().charset_of(&change.path);
            compare::diff(user_dir.store(), &change, context, declared)
        })
        .await
    }

    /// Adds the writes that are not in the journal yet.
    async fn with_pending_writes(&self, mut steps: Vec<Step>) -> Source {
        let recorder = self.user_dir.recorder().clone();
        steps.push(Step::under_way(blocking(move || recorder.peek()).await));
        Source::Steps(steps)
    }

    /// The snapshots before and after a task's work, while that is only in its worktree.
    pub fn unmerged(&self, scope: &Scope) -> Option<(ObjectId, ObjectId)> {
        let Scope::Agent(agent) = scope else { return None };
        self.user_dir.log().state(|state| {
            let status =
                state.tasks.agents.get(agent).filter(|it| it.state != TaskState::Accepted)?;
            Some((status.merge_base.as_ref()?.base.clone(), status.latest_snapshot.clone()?))
        })
    }
}

fn whole(items: Vec<Item>) -> Vec<TreeChange> {
    items.into_iter().map(|item| Item { kept: None, ..item }.shown()).collect()
}
