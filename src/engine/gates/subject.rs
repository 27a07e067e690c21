//! What is being judged: whether files have changed, for which task, and since when.

use crate::engine::agent::Submission;
use crate::engine::services::{Executor, Mark, Tracker};
use crate::engine::task::Evidence;
use crate::plan::Task;
use crate::protocol::{EntryId, Problem, Status};

/// Whether the main agent's unsettled work has changed any file. True if that is unknown.
pub async fn has_changed_files(tracker: &Tracker, work: &Submission) -> Result<bool, Problem> {
    let Some(baseline) = tracker.log().state(|state| state.baseline) else { return Ok(false) };
    let changes = tracker.changes_since(Some(Mark::After(baseline))).await?;
    Ok(changes.is_none_or(|changes| !changes.is_empty()) || work.may_have_unlisted_changes)
}

/// The task that the work is for, and the user's folder before it. The main agent has a task only
/// while it carries out a plan of one task, and has changed files.
pub async fn task_and_origin(
    tracker: &Tracker,
    work: &Submission,
) -> Result<Option<(Task, Mark)>, Problem> {
    let log = tracker.log();
    if !log.id().is_main() {
        let (task, base) =
            log.session().state(|it| (it.tasks.task(log.id()), it.tasks.merge_base(log.id())));
        return Ok(base.map(|base| (task, Mark::Snapshot(base.origin))));
    }
    let planned =
        log.state(|state| state.plan.lone_task().zip(state.plan.approved_at().map(Mark::After)));
    Ok(if planned.is_some() && has_changed_files(tracker, work).await? { planned } else { None })
}

/// Whether the worker was stopped for looping, and no check shows that its work is done anyway.
pub fn is_cut_short(work: &Submission, evidence: &Evidence) -> bool {
    work.is_looping && evidence.verdict.as_ref().is_none_or(|it| it.status != Status::Verified)
}

/// False if the user has only asked a question about unfinished work, in the turn after `began_after`.
pub(super) fn is_asked_to_work(exec: &Executor, work: &Submission, began_after: EntryId) -> bool {
    let has_new_plan = exec.log().state(|state| state.plan.approved_at() > Some(began_after));
    !exec.setup().attended || work.has_acted || has_new_plan
}
