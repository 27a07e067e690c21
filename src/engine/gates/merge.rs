//! The last gate merges the work into the user's folder: one task at a time, and all of it or none.
//!
//! A conflict is never written there. It goes into the task's worktree, for its agent to resolve.

use std::collections::HashSet;

use async_trait::async_trait;

use super::rebase::{self, unmerged};
use super::subject::is_cut_short;
use crate::engine::agent::Submission;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::{self, CheckoutError};
use crate::engine::files::{compare, merge};
use crate::engine::folder::jobs::StopJobs;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, MergeTarget, Tracker};
use crate::engine::task::RejectionKind::Conflict;
use crate::engine::task::{Evidence, Gate, Rejection, Ruling, Verdict};
use crate::protocol::{Answer, EndCause, Node, Problem, Question, Record, TreeChange};
use crate::text;
use crate::workspace::Store;

/// How often a merge is tried for a file that the user saves at that very moment.
const MAX_TRIES: usize = 5;
const RESOLVE: &str = "Your copy is now up to date with the workspace, where these files have changed \
                       in the same places. Resolve the conflict markers so that both changes stay. A file without \
                       markers is the workspace's version: make your change again if it is still needed";
const KEEP_USERS_LINES: &str = "Your resolution changes or drops lines that the user wrote meanwhile. Keep them as the user has them";

pub struct Merge {
    exec: Executor,
    target: MergeTarget,
}

#[async_trait]
impl Gate for Merge {
    async fn judge(&mut self, work: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        if is_cut_short(work, evidence) {
            return Ok(Ruling::Pass);
        }
        let (exec, log) = (&self.exec, self.exec.log());
        let base = log.session().state(|state| state.tasks.merge_base(log.id()));
        let (base, changes) = base
            .zip(evidence.changes.take())
            .ok_or_else(|| unmerged("its scope was not judged"))?;
        let ruling = self.protect_users_edits(base.contested.clone(), changes.clone()).await?;
        if ruling != Ruling::Pass {
            return Ok(ruling);
        }
        exec.approver().wait_for_working_mode().await?;
        log.set_waiting("merging");
        let _merging = exec.interrupt().race(exec.tracker().user_dir().lock_for_merge()).await?;
        self.target.wait(exec).await?;
        // A message from the user may be about this work, so it comes before the merge.
        if log.state(|state| !state.queue.is_empty()) {
            return Ok(Ruling::Resume);
        }
        exec.perform(StopJobs).await?;
        let tracker = exec.tracker().clone();
        if let Some(merged) = blocking(move || merge_all(&tracker, &changes)).await? {
            evidence.merged = merged;
            return Ok(Ruling::Pass);
        }
        let conflicts = rebase::onto_user_dir(exec.tracker(), base).await?;
        // If the rebase finds no conflict, the file is one that the snapshots do not cover.
        let is_ignored = || unmerged("a file of the task's is there already, and git ignores it");
        Ok(Ruling::Reject(
            Rejection::of_paths(Conflict, &conflicts, "conflict", RESOLVE)
                .ok_or_else(is_ignored)?,
        ))
    }
}

impl Merge {
    pub fn new(exec: &Executor, target: MergeTarget) -> Self {
        Self { exec: exec.clone(), target }
    }

    /// A resolution that undoes any of the user's own lines in a `contested` file needs their consent.
    async fn protect_users_edits(
        &self,
        contested: Vec<TreeChange>,
        mut changes: Vec<TreeChange>,
    ) -> Result<Ruling, Halt> {
        let store = self.exec.tracker().store().clone();
        let diffs: Vec<_> = blocking(move || {
            changes.retain(|it| {
                contested.iter().any(|edit| edit.path == it.path && undoes(&store, it, edit))
            });
            compare::diffs(&store, &changes).collect()
        })
        .await;
        let paths: Vec<_> = diffs.iter().map(|diff| diff.stat.path.clone()).collect();
        let Some(why) =
            Rejection::of_paths(Conflict, &paths, "conflict with your own edit", KEEP_USERS_LINES)
        else {
            return Ok(Ruling::Pass);
        };
        Ok(match self.exec.approver().ask(Question::Overrule { diffs }).await? {
            Answer::Yes => Ruling::Pass,
            Answer::Nobody => Ruling::Reject(why),
            Answer::No { reason } if !reason.trim().is_empty() => Ruling::Reject(Rejection {
                advice: format!("{} The user says: {reason}", why.advice),
                ..why
            }),
            _ => Ruling::Final(Verdict::failed(why.summary).caused_by(EndCause::Conflict)),
        })
    }
}

/// Returns the files that were written, or `None` if there is a conflict. Blocks.
fn merge_all(tracker: &Tracker, changes: &[TreeChange]) -> Result<Option<Vec<String>>, Problem> {
    let (user_dir, store, log) = (tracker.user_dir(), tracker.store(), tracker.log());
    // The main agent's jobs may have written these files, and the history has to keep the order.
    if !user_dir.recorder().is_idle() {
        user_dir.record_writes(|_| {})?;
    }
    let (workspace, mut stale) = (user_dir.workspace(), String::new());
    for _ in 0..MAX_TRIES {
        let (bounds, mut steps) = (workspace.bounds(), Vec::new());
        for change in changes {
            let old =
                store.put_path(&workspace.root().join(&change.path), &bounds).map_err(unmerged)?;
            let merge::Merge::Clean(new) = merge::onto(store, &old, change).map_err(unmerged)?
            else {
                return Ok(None);
            };
            if old != new {
                steps.push(TreeChange { path: change.path.clone(), old, new });
            }
        }
        // The entry comes first, so that an undo knows of the files even if Reins is killed now.
        log.record(Record::Merged { changes: steps.clone() })?;
        log.session().flusher()()?;
        let outcome = checkout::write(workspace, store, &steps);
        if outcome.is_err() {
            log.record(Record::Merged { changes: checkout::inverses(&steps) })?;
        }
        match outcome {
            Ok(remarks) => {
                for step in steps.iter().filter(|step| step.new.is_none()) {
                    workspace.remove_empty_folders(&step.path, None, |_| false);
                }
                remarks.into_iter().try_for_each(|remark| log.notify(remark))?;
                return Ok(Some(steps.into_iter().map(|step| step.path).collect()));
            }
            Err(CheckoutError::Stale(path)) => stale = path,
            Err(CheckoutError::Unfit(why)) => return Err(unmerged(why)),
        }
    }
    Err(unmerged(format!("{stale} keeps changing")))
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
