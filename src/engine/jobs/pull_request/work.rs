//! What the session has written and HEAD lacks, without the user's own edits, cut into commits.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;

use crate::engine::blocking::blocking;
use crate::engine::files::compare::unreadable;
use crate::engine::files::kept::Version;
use crate::engine::files::merge::{self, Merge};
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::{ChangeList, Executor, UserDir};
use crate::engine::state::Step;
use crate::protocol::{AgentId, EntryId, GitFile, Node, Problem, Role, TreeChange, WriteKind};
use crate::text;
use crate::workspace::Workspace;

const MAX_NAMED: usize = 5;

#[derive(Default)]
pub struct Work {
    /// From HEAD to what is to be committed.
    pub changes: Vec<TreeChange>,
    /// The same in steps: one for each task of a plan, or else only one.
    pub parts: Vec<Part>,
    /// What a person has to weigh before this is published.
    pub warnings: Vec<String>,
    /// The files with changes that are not part of the work.
    pub others: HashSet<String>,
    /// Every path that the session has written, those in `.git` too.
    pub touched: HashSet<String>,
    /// Those that are the project's files.
    pub written: Vec<String>,
}

pub struct Part {
    /// The title of the task, for work that is one task's.
    pub task: Option<String>,
    pub changes: Vec<TreeChange>,
}

impl Work {
    /// With a `base`, the work starts from that commit in place of HEAD.
    pub async fn find(
        services: &Services,
        exec: &Executor,
        base: Option<&str>,
    ) -> Result<Self, Halt> {
        exec.tracker().record_changes().await?;
        let failed = |why| {
            Problem::state(format!("cannot list the changes: {why}"), "Nothing was committed.")
        };
        let mut list = ChangeList::new(&services.user_dir, &services.permissions);
        let uncommitted = exec.interrupt().race(list.since_commit(base)).await?.map_err(failed)?;
        let user_dir = services.user_dir.clone();
        Ok(blocking(move || Self::among(&user_dir, uncommitted))
            .await
            .map_err(unreadable)
            .map_err(failed)?)
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn squash(&mut self) {
        self.parts.truncate(1);
        self.parts
            .iter_mut()
            .for_each(|part| *part = Part { task: None, changes: self.changes.clone() });
    }

    /// The changed files that hold nothing but the work, as git names them.
    pub fn own_paths(&self, workspace: &Workspace) -> BTreeSet<String> {
        let own = self.changes.iter().filter(|it| !self.others.contains(&it.path));
        own.map(|it| workspace.path_in_project(&it.path)).collect()
    }

    /// Whether the agent has used git in a way that can make a commit.
    pub fn has_moved_refs(&self) -> bool {
        let mut local = self.touched.iter().filter(|path| !path.contains("/refs/remotes/"));
        local.any(|path| matches!(GitFile::at(path), Some(GitFile::Ref | GitFile::Reflog)))
    }

    /// Blocks.
    fn among(user_dir: &UserDir, uncommitted: Vec<TreeChange>) -> io::Result<Self> {
        let all = user_dir.log().state(|state| state.history.of(&AgentId::main()));
        let steps = since_last_commit(user_dir, &all, &uncommitted);
        let net = user_dir.listed_changes(&steps)?.until_now();
        let mut work = Self::default();
        let [mut mixed, mut doubtful, mut left_out, mut unstored] = [const { Vec::new() }; 4];
        for TreeChange { path, old: committed, new: on_disk } in uncommitted {
            let Some(file) = net.files.get(&path).filter(|it| it.without.version != it.latest)
            else {
                work.others.insert(path);
                continue;
            };
            let own =
                TreeChange { path: path.clone(), old: file.without.version.clone(), new: on_disk };
            let new = if is_same(&own.old, &committed) {
                own.new
            } else if let Merge::Clean(merged) = merge::onto(user_dir.store(), &committed, &own)? {
                work.others.extend((!is_same(&merged, &own.new)).then(|| path.clone()));
                merged
            } else {
                work.others.insert(path.clone());
                left_out.push(path);
                continue;
            };
            if new.as_ref().is_some_and(Node::is_opaque) {
                unstored.push(path);
            } else if !is_same(&new, &committed) {
                mixed.extend(file.without.has_conflict.then(|| path.clone()));
                doubtful.extend((file.kind == WriteKind::Doubtful).then(|| path.clone()));
                work.changes.push(TreeChange { path, old: committed, new });
            }
        }
        let lists = [
            ("Left out, since uncommitted work of yours is in the same lines", left_out),
            ("Left out, as too large to store", unstored),
            ("With edits of yours that are in the same lines as the agent's", mixed),
            ("Changed by a command or by you", doubtful),
        ];
        work.warnings = about_files(&lists);
        work.warnings.extend(
            net.is_incomplete
                .then(|| "Not every change was recorded, so some may be left out.".into()),
        );
        work.parts = by_task(user_dir, &steps, &work.changes);
        work.touched = all.iter().flat_map(Step::changes).map(|it| it.path.clone()).collect();
        work.written = user_dir.listed_changes(&all)?.files.into_keys().collect();
        Ok(work)
    }
}

/// The steps without the writes that HEAD has already, which would count as a conflict with later ones.
fn since_last_commit(user_dir: &UserDir, steps: &[Step], uncommitted: &[TreeChange]) -> Vec<Step> {
    let in_head: HashMap<_, _> = uncommitted.iter().map(|it| (&it.path, &it.old)).collect();
    let is_in_head =
        |path: &String, version: &Version| in_head.get(path).is_some_and(|it| is_same(it, version));
    let mut starts: HashMap<String, EntryId> = user_dir.log().state(|state| {
        let standing =
            state.published.committed.iter().filter(|(path, it)| is_in_head(path, &it.1));
        standing.map(|(path, (entry, _))| (path.clone(), *entry)).collect()
    });
    for step in steps {
        for change in step.changes().filter(|it| is_in_head(&it.path, &it.old)) {
            let start = starts.entry(change.path.clone()).or_default();
            *start = step.entry().max(*start);
        }
    }
    let is_open =
        |step: &Step, path: &str| starts.get(path).is_none_or(|start| step.entry() >= *start);
    steps.iter().map(|step| step.only(|path| is_open(step, path))).collect()
}

/// A part for each task that was merged, and for what was written before, between and after those.
fn by_task(user_dir: &UserDir, steps: &[Step], changes: &[TreeChange]) -> Vec<Part> {
    let task_of = |step: &Step| {
        user_dir.log().state(|state| {
            let spec = &state.tasks.agents.get(step.by.as_ref()?)?.spec;
            (spec.role == Role::Task).then(|| spec.task.title.clone())
        })
    };
    let (mut parts, mut writes) = (Vec::<Part>::new(), BTreeMap::<_, Vec<_>>::new());
    for step in steps {
        let task = task_of(step);
        if parts.last().is_none_or(|last| last.task != task) {
            parts.push(Part { task, changes: Vec::new() });
        }
        for change in step.changes() {
            writes.entry(&change.path).or_default().push((
                parts.len() - 1,
                step.by.is_some(),
                change,
            ));
        }
    }
    for TreeChange { path, old, new } in changes {
        let writes = writes.remove(path).unwrap_or_default();
        // A version on the way is published only if nobody has taken anything back, or written beside it.
        let olds = writes.iter().map(|(.., write)| &write.old).chain([new]);
        let news = [old].into_iter().chain(writes.iter().map(|(.., write)| &write.new));
        let is_unbroken = olds.zip(news).all(|(a, b)| is_same(a, b))
            && writes.iter().all(|(_, is_agents, it)| {
                *is_agents && !it.new.as_ref().is_some_and(Node::is_opaque)
            });
        let mut versions: BTreeMap<_, _> = writes
            .iter()
            .filter(|_| is_unbroken)
            .map(|(part, _, write)| (*part, &write.new))
            .collect();
        versions.insert(writes.last().map_or(parts.len().saturating_sub(1), |it| it.0), new);
        let mut before = old;
        for (index, version) in versions {
            if let Some(part) = parts.get_mut(index).filter(|_| !is_same(before, version)) {
                part.changes.push(TreeChange {
                    path: path.clone(),
                    old: before.clone(),
                    new: version.clone(),
                });
            }
            before = version;
        }
    }
    parts.retain(|part| !part.changes.is_empty());
    if parts.iter().filter(|part| part.task.is_some()).count() > 1 || changes.is_empty() {
        return parts;
    }
    vec![Part { task: None, changes: changes.to_vec() }]
}

/// Whether git would store the two alike. Of a file's mode, it keeps only whether that is executable.
fn is_same(a: &Version, b: &Version) -> bool {
    let stored = |it: &Version| it.as_ref().map(|node| (node.id.clone(), node.mode & 0o170_100));
    stored(a) == stored(b)
}

/// A sentence for each list that has any paths.
pub fn about_files(lists: &[(&str, Vec<String>)]) -> Vec<String> {
    let lists = lists.iter().filter(|(_, paths)| !paths.is_empty());
    lists.map(|(why, paths)| format!("{why}: {}.", text::some_of(paths, MAX_NAMED))).collect()
}
