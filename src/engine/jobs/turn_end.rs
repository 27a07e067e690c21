//! Closes the main agent's turn: with its verdict, the files that it changed and its drift from the plan.

use super::worktree;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{AgentLog, Executor, ModelPool, Running, UserDir};
use crate::engine::task::Verdict;
use crate::plan::{Drift, Plan};
use crate::protocol::{EndCause, EntryId, Problem, Record, Status, TurnEnd, WriteKind};
use crate::workspace::project;

pub async fn finish(
    exec: &Executor,
    models: &ModelPool,
    running: &Running,
    outcome: Result<Verdict, Halt>,
) -> Result<(), Problem> {
    let log = exec.log();
    let verdict = match outcome {
        Ok(verdict) => verdict,
        Err(Halt::Interrupted) => match models.budget().time_limit() {
            Some(reason) => {
                running.stop_jobs().await;
                Verdict::new(Status::Limit, reason)
            }
            None => Verdict::new(Status::Interrupted, ""),
        },
        Err(Halt::Limit(reason)) => Verdict::new(Status::Limit, reason),
        Err(Halt::Error(problem) | Halt::Held(problem)) => {
            log.record(Record::Error(problem))?;
            Verdict::new(Status::Error, "the turn stopped here")
        }
    };
    log.close_open_calls()?;
    if exec.users_folder().has_run_commands() {
        exec.dir().report_tampering(log).await?;
    }
    let is_recorded = exec.unreported().record_jobs_writes().await.is_ok()
        && exec.tracker().record_changes().await.is_ok();
    // Work that stopped short has left files untouched for that reason alone, so it has no drift yet.
    let (baseline, plan) = log
        .state(|it| (it.baseline, it.plan.open().filter(|_| verdict.status.is_verdict()).cloned()));
    let (user_dir, mut end) = (exec.tracker().user_dir().clone(), TurnEnd::from(verdict));
    let setup = exec.setup().clone();
    let end = blocking(move || {
        if let Some(baseline) = baseline {
            list_changes(&user_dir, baseline, &mut end);
            end.changes_unknown |= !is_recorded;
        }
        let drift = plan.and_then(|plan| drift(&user_dir, &plan, &setup.may_change));
        TurnEnd { drift: drift.unwrap_or_default(), ..end }
    })
    .await;
    worktree::note_verdict(exec, &end).await?;
    exec.approver().permissions().prompts().announce_end(&end)?;
    record(log, end)
}

/// Closes the turn that a crash left open. Nothing runs again.
pub fn after_crash(log: &AgentLog) -> Result<(), Problem> {
    log.close_open_calls()?;
    let verdict = Verdict::new(Status::Interrupted, TurnEnd::CRASH_REASON);
    record(log, verdict.caused_by(EndCause::Crash).into())
}

/// Messages that were queued to steer a turn which then broke off go back to the user.
fn record(log: &AgentLog, mut end: TurnEnd) -> Result<(), Problem> {
    if matches!(end.status, Status::Interrupted | Status::Error | Status::Limit) {
        end.unsent = log.state(|state| state.queued_texts());
    }
    end.open_todos = log.state(|state| state.pinned.todo.open_texts());
    tracing::debug!(agent = %log.id(), status = %end.status, reason = end.reason, "turn ended");
    log.record(Record::TurnEnd(end))
}

/// Fills in the files that have changed since `baseline`, and the existing tests among them. Blocks.
fn list_changes(user_dir: &UserDir, baseline: EntryId, end: &mut TurnEnd) {
    let net = user_dir.changes_after(baseline);
    end.changes_unknown = net.as_ref().map_or(true, |net| net.is_incomplete);
    for (change, file) in net.iter().flat_map(|net| net.changes()) {
        if file.kind != WriteKind::Ignored && project::alters_tests(&change, user_dir.store()) {
            end.tests_changed.push(change.path.clone());
        }
        let list =
            if file.kind == WriteKind::Doubtful { &mut end.doubtful } else { &mut end.changed };
        list.push(change.path);
    }
}

/// Blocks.
fn drift(user_dir: &UserDir, plan: &Plan, may_change: &[String]) -> Option<Drift> {
    let files = user_dir.changed_by_plan(may_change)?;
    let of = |is_wanted: fn(WriteKind) -> bool| {
        let wanted = files.iter().filter(|(_, kind)| is_wanted(*kind));
        Drift::of(plan, &Vec::from_iter(wanted.map(|(path, _)| path.clone())))
    };
    // Only what is surely the agent's work can stray from the plan.
    Some(Drift { unplanned: of(|kind| kind == WriteKind::Work).unplanned, ..of(|_| true) })
}
