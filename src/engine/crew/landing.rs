//! Merges accepted work into the user's folder, one task at a time and all of it or none.
//!
//! A conflict is never written there. It goes into the task's worktree, for its agent to resolve.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use super::acceptors::{Objection, objection};
use crate::engine::agent::{Agent, Halt};
use crate::engine::blocking;
use crate::engine::merge::{self, Merge};
use crate::engine::review;
use crate::engine::session::Session;
use crate::engine::site::Site;
use crate::engine::transfer::{self, Obstacle};
use crate::protocol::{
    Activity, AgentId, Answer, Footing, Node, ObjectId, Problem, Question, Record, TreeChange,
};
use crate::text;
use crate::workspace::Store;

/// How often a merge is done again for a file that the user saves at that very moment.
const MOST_TRIES: usize = 5;
const RESOLVE: &str = "Your copy is now up to date with the workspace, where these files have changed \
    in the same places. Resolve the conflict markers so that both changes stay. A file without \
    markers is the workspace's version: make your change again if it is still needed";

pub enum Landing {
    Done,
    /// The user has sent the member a message, which comes first.
    Steered,
    Refused(Objection),
    /// The user's edit stands, and the task fails for this reason.
    Declined(String),
}

enum Outcome {
    /// With remarks.
    Written(Vec<TreeChange>, Vec<String>),
    Conflict,
}

impl Agent {
    pub(super) async fn land(
        &mut self,
        footing: &Footing,
        changes: Vec<TreeChange>,
    ) -> Result<Landing, Halt> {
        if let Some(landing) = self.guard_users_edits(footing, &changes).await? {
            return Ok(landing);
        }
        self.wait_for_working_mode().await?;
        self.set_activity(Activity::Waiting("merging".into()));
        let session = self.session.clone();
        let _turn = self.unless_interrupted(session.landing.lock()).await?;
        self.wait_for_git(&self.rounds.merge_target).await?;
        if self.state(|state| !state.queue.is_empty()) {
            return Ok(Landing::Steered);
        }
        self.jobs.stop_all().await;
        let (merger, agent) = (session.clone(), self.id.clone());
        let (written, remarks) =
            match blocking(move || merge_all(&merger, &agent, &changes)).await? {
                Outcome::Written(written, remarks) => (written, remarks),
                Outcome::Conflict => return self.catch_up(footing).await,
            };
        self.rounds.landed = written.iter().map(|change| change.path.clone()).collect();
        remarks.into_iter().try_for_each(|remark| self.notify(remark))?;
        Ok(Landing::Done)
    }

    /// Brings all that has changed in the user's folder into the worktree, conflicts included.
    async fn catch_up(&self, footing: &Footing) -> Result<Landing, Halt> {
        let (session, site, footing) = (self.session.clone(), self.site.clone(), footing.clone());
        let origin = session.scan(&session.site, &self.id).await?;
        let origin = origin.ok_or_else(|| unmerged("the workspace has no snapshot"))?;
        let (footing, conflicts) =
            blocking(move || catch_up(&session, &site, footing, origin)).await?;
        self.site.has_base_commit.store(false, Ordering::Relaxed);
        self.record(Record::Worktree(footing))?;
        self.snapshot().await?;
        // Without any, the file is one that the snapshots do not cover.
        let beyond_reach = || unmerged("a file of the task's is there already, and git ignores it");
        Ok(Landing::Refused(objection(&conflicts, "conflict", RESOLVE).ok_or_else(beyond_reach)?))
    }

    /// A resolution that undoes any of the user's own lines needs their word. `None` lets it land.
    async fn guard_users_edits(
        &self,
        footing: &Footing,
        changes: &[TreeChange],
    ) -> Result<Option<Landing>, Halt> {
        let (store, contested, mut changes) =
            (self.session.store.clone(), footing.contested.clone(), changes.to_vec());
        let diffs: Vec<_> = blocking(move || {
            changes.retain(|change| {
                contested
                    .iter()
                    .any(|edit| edit.path == change.path && undoes(&store, change, edit))
            });
            review::diffs(&store, &changes).collect()
        })
        .await;
        let paths: Vec<_> = diffs.iter().map(|diff| diff.stat.path.clone()).collect();
        let advice = "Your resolution changes or drops lines that the user wrote meanwhile. Keep them as the user has them";
        let Some(objection) = objection(&paths, "conflict with your own edit", advice) else {
            return Ok(None);
        };
        Ok(match self.ask(Question::Overrule { diffs }).await? {
            Answer::Yes => None,
            Answer::Nobody => Some(Landing::Refused(objection)),
            Answer::No { reason } if !reason.trim().is_empty() => {
                let advice = format!("{} The user says: {reason}", objection.advice);
                Some(Landing::Refused(Objection { advice, ..objection }))
            }
            _ => Some(Landing::Declined(objection.gist)),
        })
    }
}

/// Blocks.
fn merge_all(
    session: &Session,
    agent: &AgentId,
    changes: &[TreeChange],
) -> Result<Outcome, Problem> {
    let (workspace, store) = (&session.site.workspace, &session.store);
    // The main agent's jobs may have written these files, and the history has to keep the order.
    if !session.recorder.is_idle() {
        session.record_writes(|_| {})?;
    }
    let mut stale = String::new();
    for _ in 0..MOST_TRIES {
        let bounds = workspace.bounds();
        let mut steps = Vec::new();
        for change in changes {
            let old =
                store.take_in(&workspace.root().join(&change.path), &bounds).map_err(unmerged)?;
            let Merge::Clean(new) = merge::onto(store, &old, change).map_err(unmerged)? else {
                return Ok(Outcome::Conflict);
            };
            if old != new {
                steps.push(TreeChange { path: change.path.clone(), old, new });
            }
        }
        // The entry comes first, so that an undo knows of the files even if Reins is killed now.
        session.record(agent, Record::Landed { changes: steps.clone() })?;
        session.flusher()()?;
        let outcome = transfer::write(workspace, store, &steps);
        if outcome.is_err() {
            session.record(agent, Record::Landed { changes: transfer::inverses(&steps) })?;
        }
        match outcome {
            Ok(remarks) => {
                for step in steps.iter().filter(|step| step.new.is_none()) {
                    workspace.remove_empty_folders(&step.path, None, |_| false);
                }
                return Ok(Outcome::Written(steps, remarks));
            }
            Err(Obstacle::Stale(path)) => stale = path,
            Err(Obstacle::Unfit(why)) => return Err(unmerged(why)),
        }
    }
    Err(unmerged(format!("{stale} keeps changing")))
}

/// Returns the new footing, and the files with a conflict. Blocks.
fn catch_up(
    session: &Session,
    site: &Site,
    footing: Footing,
    origin: ObjectId,
) -> Result<(Footing, Vec<String>), Problem> {
    let (store, workspace, bounds) = (&session.store, &site.workspace, site.workspace.bounds());
    let mut news = store.compare(&footing.origin, &origin).map_err(unmerged)?;
    news.retain(|it| {
        !transfer::is_unstored(it)
            && workspace.resolve_removable(&format!("./{}", it.path), &bounds).is_ok()
    });
    let (mut steps, mut conflicts, mut contested) = (Vec::new(), Vec::new(), footing.contested);
    for TreeChange { path, old: before, new: present } in &news {
        let own = TreeChange {
            path: path.clone(),
            old: store.find(&footing.base, path).map_err(unmerged)?,
            new: store.take_in(&workspace.root().join(path), &bounds).map_err(unmerged)?,
        };
        let merged = if own.old == own.new {
            Merge::Clean(present.clone())
        } else {
            merge::onto(store, present, &own).map_err(unmerged)?
        };
        let new = match merged {
            Merge::Clean(new) => new,
            Merge::Conflict(new) => {
                let old = by_agents_alone(session, path, before.clone());
                contested.push(TreeChange { path: path.clone(), old, new: present.clone() });
                conflicts.push(path.clone());
                new
            }
        };
        if own.new != new {
            steps.push(TreeChange { path: path.clone(), old: own.new, new });
        }
    }
    let base = store.amend(&footing.base, &news).map_err(unmerged)?;
    transfer::write(workspace, store, &steps)
        .map_err(|(Obstacle::Stale(why) | Obstacle::Unfit(why))| unmerged(why))?;
    Ok((Footing { origin, base, contested }, conflicts))
}

/// The file with only what tasks have landed in it, so that the rest of its changes are the user's.
fn by_agents_alone(session: &Session, path: &str, mut file: Option<Node>) -> Option<Node> {
    let landed = session.state(|state| state.roll.landed.get(path).cloned());
    for step in landed.unwrap_or_default() {
        if let Ok(Merge::Clean(merged)) = merge::onto(&session.store, &file, &step) {
            file = merged;
        }
    }
    file
}

/// Whether `change` drops a line that the user's `edit` added, or brings back one that it removed.
fn undoes(store: &Store, change: &TreeChange, edit: &TreeChange) -> bool {
    let text = |node: &Option<Node>| match node {
        Some(node) => text::decode(&store.content(node).ok()??).map(|(text, _)| text),
        None => Some(String::new()),
    };
    let texts = [&edit.old, &edit.new, &change.old, &change.new].map(text);
    let [Some(before), Some(edited), Some(present), Some(resolved)] = &texts else {
        return edit.old != edit.new;
    };
    let [before, edited, present, resolved] =
        [before, edited, present, resolved].map(|text| -> HashSet<_> {
            text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
        });
    edited.difference(&before).any(|line| present.contains(line) && !resolved.contains(line))
        || before.difference(&edited).any(|line| !present.contains(line) && resolved.contains(line))
}

fn unmerged(why: impl std::fmt::Display) -> Problem {
    Problem::state(
        format!("the work cannot be merged: {why}"),
        "Your files are as they were. Mend that, and retry the task.",
    )
}
