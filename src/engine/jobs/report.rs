//! Ends a sub-agent's run: stops its processes, journals its report, and keeps or recycles its worktree.

use std::time::Duration;

use super::roles::{self, Output};
use crate::engine::blocking::blocking;
use crate::engine::folder::jobs::StopJobs;
use crate::engine::gates::{changed_in_worktree, classify_changes};
use crate::engine::services::{Executor, Mark};
use crate::engine::state::TaskStatus;
use crate::engine::task::{Evidence, Verdict};
use crate::plan::TaskState;
use crate::protocol::{Problem, Record, SubagentSpec, TaskReport, TreeChange, TurnEnd};
use crate::text;

const MAX_SUMMARY_BYTES: usize = 8_000;

pub struct Ending {
    pub state: TaskState,
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// For work in the user's folder: the moment before it.
    pub start: Option<Mark>,
    /// For work on a node: what it had changed when it left there, if the node could still tell.
    pub remote_changes: Option<Vec<TreeChange>>,
    pub elapsed: Duration,
}

pub async fn finish(exec: &Executor, spec: &SubagentSpec, ending: Ending) -> Result<(), Problem> {
    let Ending { state, verdict, evidence, start, remote_changes, elapsed } = ending;
    let (log, tracker, output) = (exec.log(), exec.tracker(), roles::of(spec.role).output);
    // A reviewer's jobs on a node that is lost have gone with it.
    let _ = exec.perform(StopJobs).await;
    log.close_open_calls()?;
    let status = log.task_status();
    let worktree = exec.dir().local_worktree();
    let has_work = status.merge_base.is_some() && (worktree.is_some() || status.is_work_remote);
    let changes = async || match remote_changes {
        Some(changes) => Ok(changes),
        None if worktree.is_some() => worktree_changes(exec, output).await,
        None => Ok(journaled_changes(exec, &status).await),
    };
    let files = match output {
        Output::InPlace => paths(tracker.changes_since(start).await?.unwrap_or_default()),
        Output::Stored if has_work => {
            let changes = changes().await?;
            log.record(Record::AttemptChanges { changes: changes.clone() })?;
            paths(changes)
        }
        Output::Merged if has_work && state != TaskState::Accepted => paths(changes().await?),
        Output::Findings | Output::Stored | Output::Merged => evidence.merged,
    };

    let own_tree = worktree.filter(|_| output == Output::Merged).cloned();
    let has_unmerged_work = state != TaskState::Accepted || !evidence.left_out.is_empty();
    // A paused task's tree goes on sharing files, so the user is not invited to edit it.
    let kept = own_tree.clone().filter(|it| {
        has_unmerged_work && (state != TaskState::Paused || it.copy_on_write.is_none())
    });
    if let Some(tree) = kept.clone() {
        // Even with a full disk the work has to be reported, and the pool notices an edit by itself.
        let _ = blocking(move || tree.stop_sharing()).await;
    }
    let report = TaskReport {
        reason: verdict.reason.clone(),
        summary: log.state(|it| text::clip(it.last_words().unwrap_or_default(), MAX_SUMMARY_BYTES)),
        files: files.clone(),
        left_out: evidence.left_out,
        checks: status.checks,
        cost: status.usage_total.cost(),
        milliseconds: elapsed.as_millis() as u64,
        findings: evidence.open_findings,
        review: evidence.review,
        kept: kept.map(|tree| tree.root.display().to_string()),
    };
    // A task that can be resumed still gets the messages that were queued for it.
    let can_resume =
        state == TaskState::Paused || state == TaskState::Blocked && output == Output::Merged;
    let unsent = if can_resume { Vec::new() } else { log.state(|it| it.queued_texts()) };
    tracing::debug!(agent = %log.id(), %state, reason = verdict.reason, "task ended");
    let open_todos = log.state(|it| it.pinned.todo.open_texts());
    log.record(Record::TurnEnd(TurnEnd { changed: files, unsent, open_todos, ..verdict.into() }))?;
    let (task, placement) =
        (spec.task.id.clone(), status.placement.filter(|it| it.host.is_some()).map(Box::new));
    log.record(Record::Task { task, state, report: Some(report.into()), placement })?;

    if let Some(tree) = own_tree.filter(|_| !has_unmerged_work) {
        // If a power cut lost the acceptance but not the recycling, the task would start over.
        log.session().flush().await?;
        blocking(move || tree.recycle()).await;
    }
    Ok(())
}

/// The work in the worktree of `exec`.
pub async fn worktree_changes(exec: &Executor, output: Output) -> Result<Vec<TreeChange>, Problem> {
    Ok(match output {
        Output::Stored => classify_changes(exec.tracker()).await?.changes,
        _ => changed_in_worktree(exec.tracker()).await?.unwrap_or_default(),
    })
}

/// The work as of its last snapshot, for a worktree that is out of reach.
async fn journaled_changes(exec: &Executor, status: &TaskStatus) -> Vec<TreeChange> {
    let (store, span) = (
        exec.tracker().store().clone(),
        status.merge_base.clone().zip(status.latest_snapshot.clone()),
    );
    let changes =
        blocking(move || span.and_then(|(base, latest)| store.compare(&base.base, &latest).ok()))
            .await;
    changes
        .into_iter()
        .flatten()
        .filter(|change| !status.by_products.contains(&change.path))
        .collect()
}

fn paths(changes: Vec<TreeChange>) -> Vec<String> {
    changes.into_iter().map(|change| change.path).collect()
}
