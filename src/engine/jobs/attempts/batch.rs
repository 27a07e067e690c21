//! Runs attempts side by side, each in a worktree, and ranks them by the checks and a figure.
//!
//! An attempt's work goes into the store, and never into the user's folder until it is adopted.

use std::sync::Arc;

use super::measure::Measurement;
use super::tampering;
use crate::engine::blocking::blocking;
use crate::engine::checks::{CheckRunner, may_change};
use crate::engine::files::compare;
use crate::engine::gates::CheckList;
use crate::engine::halt::Halt;
use crate::engine::jobs::scheduler::RunEnd;
use crate::engine::jobs::services::Services;
use crate::engine::jobs::{briefs, launcher, rewind, tasks};
use crate::engine::services::{Executor, MergeTarget, notes};
use crate::engine::state::TaskStatus;
use crate::engine::task::Verdict;

use crate::plan::{Pattern, Task, TaskState};
use crate::protocol::{
    Approach, AttemptResult, EntryId, Measure, ObjectId, Problem, Record, RestorePointKind, Role,
    Samples, Status, SubagentSpec,
};
use crate::text;

const MAX_QUOTED_BYTES: usize = 4_000;

/// What all attempts at one prompt share.
pub struct Attempts<'a> {
    pub services: &'a Arc<Services>,
    pub exec: &'a Executor,
    pub brief: String,
    pub checks: CheckList,
    pub measure: Option<Measure>,
    merge_target: MergeTarget,
}

/// What one batch of attempts starts from.
pub struct Start {
    tree: ObjectId,
    /// The user's edits until this entry are in `tree`.
    since: EntryId,
    /// The earlier attempt that `tree` is the work of.
    from: Option<EntryId>,
    notes: Vec<String>,
    /// The measurements of `tree`, if they are known already.
    pub samples: Option<Samples>,
}

impl<'a> Attempts<'a> {
    /// For the prompt of the turn that is under way.
    pub async fn new(services: &'a Arc<Services>, exec: &'a Executor) -> Result<Self, Halt> {
        let brief = exec.log().state(|state| {
            let told = state.last_words().map(|words| {
                format!(
                    "\n\n# What the user was last told\n{}",
                    text::clip(words, MAX_QUOTED_BYTES)
                )
            });
            state.pinned.open.join("\n\n") + &told.unwrap_or_default()
        });
        let measure = services.log.state(|state| state.measure.clone());
        let checks = CheckList::after_changes(exec).await?;
        Ok(Self {
            services,
            exec,
            brief,
            checks,
            measure,
            merge_target: MergeTarget::current(&services.user_dir),
        })
    }

    /// The work of the earlier attempt `from`, or else the user's folder.
    pub async fn start(&self, from: Option<EntryId>) -> Result<Start, Halt> {
        let (log, tracker) = (&self.services.log, self.exec.tracker());
        tracker.record_changes().await?;
        let tree = self.exec.interrupt().race(tracker.snapshot()).await??;
        let point = from.and_then(|id| Some(log.restore_points().get(id)?.shown.kind.clone()));
        if let Some(RestorePointKind::Attempt(earlier)) = point {
            return Ok(Start {
                tree: earlier.span.1,
                since: earlier.since,
                from,
                notes: earlier.notes,
                samples: None,
            });
        }
        let (tree, since) = tree.zip(log.head()).ok_or_else(|| {
            Problem::state(
                "attempts need a snapshot of the workspace",
                "Have git ignore its large folders.",
            )
        })?;
        Ok(Start { tree, since, from: None, notes: notes::of(self.exec.log()), samples: None })
    }

    /// Whether the user's folder passes the checks. The figure of code that fails them is not one to beat.
    pub async fn checks_pass_now(&self) -> Result<bool, Halt> {
        let mut runner = CheckRunner::new(self.exec, &self.services.trials);
        Ok(runner.run(&self.checks.commands).await?.has_passed())
    }

    /// The verdict if every attempt is blocked.
    pub fn blocked(&self, results: &[(EntryId, AttemptResult)]) -> Option<Verdict> {
        let blocker = |(_, it): &(_, AttemptResult)| {
            self.services.log.state(|state| state.tasks.agents.get(&it.attempt)?.blocker())
        };
        let reasons = results.iter().map(blocker).collect::<Option<Vec<_>>>()?;
        (!reasons.is_empty()).then(|| Verdict::new(Status::Blocked, reasons.join("; ")))
    }

    /// Writes the work of the attempt that is journaled as `id` to the user's folder.
    pub async fn adopt(&self, id: EntryId) -> Result<(), Halt> {
        self.merge_target.wait(self.exec).await?;
        let destination =
            self.services.log.restore_points().get(id).map(|point| point.target.clone());
        let destination =
            destination.ok_or_else(|| Problem::state("the attempt was pruned", "Try again."))?;
        Ok(rewind::adopt(self.exec, destination, false).await?)
    }

    /// Makes one attempt for each approach, and journals what came of each.
    pub async fn run_batch(
        &self,
        brief: &str,
        approaches: Vec<Approach>,
        start: Start,
    ) -> Result<Vec<(EntryId, AttemptResult)>, Halt> {
        let log = &self.services.log;
        let earlier =
            log.state(|state| state.roles.values().filter(|role| **role == Role::Attempt).count());
        let spec = |(index, way): (usize, &Approach)| {
            let task = Task {
                id: format!("attempt-{}", earlier + index + 1),
                title: text::fit(if way.approach.is_empty() { brief } else { &way.approach }, 60),
                brief: briefs::attempt(
                    brief,
                    index + 1,
                    approaches.len(),
                    way,
                    self.measure.as_ref(),
                ),
                checks: self.checks.commands.clone(),
                ..Task::default()
            };
            let (model, origin) = (way.model.clone(), Some(start.tree.clone()));
            SubagentSpec { model, origin, ..SubagentSpec::new(Role::Attempt, task) }
        };
        let specs = tasks::register(self.exec.log(), approaches.iter().enumerate().map(spec))?;
        specs
            .iter()
            .try_for_each(|spec| notes::set(&log.of(spec.agent.clone()), start.notes.clone()))?;
        let outcome = self.run_and_rank(&specs, approaches, start).await;
        let worktrees = self.services.worktrees.clone();
        blocking(move || specs.iter().for_each(|spec| worktrees.remove(&spec.agent.to_string())))
            .await;
        outcome
    }

    async fn run_and_rank(
        &self,
        specs: &[SubagentSpec],
        approaches: Vec<Approach>,
        start: Start,
    ) -> Result<Vec<(EntryId, AttemptResult)>, Halt> {
        let RunEnd { mut faults, mut halt } =
            launcher::run_once(self.services, self.exec, specs).await?;
        // What was done before an interrupt is still journaled, so that it can be looked at and adopted.
        let mut results = Vec::new();
        for (spec, approach) in specs.iter().zip(approaches) {
            results.extend(self.result_of(spec, approach, &start).await?);
        }
        if let (None, Some(Measure { command, .. })) = (&halt, &self.measure) {
            let (services, exec, checks) = (self.services, self.exec, &self.checks.commands);
            let measurement = Measurement {
                services,
                exec,
                command,
                checks,
                tree: start.tree,
                known: start.samples,
            };
            halt = measurement.take(&mut results).await.err();
        }
        tampering::excuse_common(&mut results);
        let (best, mut recorded) =
            (best(&results, self.measure.as_ref()).filter(|_| halt.is_none()), Vec::new());
        for (index, result) in results.into_iter().enumerate() {
            let result = AttemptResult { is_best: best == Some(index), ..result };
            self.exec.log().record(Record::Attempt(result.clone().into()))?;
            recorded.extend(self.services.log.head().map(|id| (id, result)));
        }
        match faults.pop() {
            Some((_, problem)) if faults.len() + 1 == specs.len() => Err(problem.into()),
            _ => halt.map_or(Ok(recorded), Err),
        }
    }

    /// `None` for an attempt that never began.
    async fn result_of(
        &self,
        spec: &SubagentSpec,
        way: Approach,
        start: &Start,
    ) -> Result<Option<AttemptResult>, Problem> {
        let log = self.services.log.of(spec.agent.clone());
        let TaskStatus { state, report: Some(report), offered: changes, .. } = log.task_status()
        else {
            return Ok(None);
        };
        let (store, from, brief) =
            (self.services.user_dir.store().clone(), start.tree.clone(), self.brief.clone());
        let mut commands = self.checks.commands.clone();
        commands.extend(self.measure.as_ref().map(|it| it.command.clone()));
        let (tree, lines, mut flagged) = blocking(move || {
            let lines = compare::diffs(&store, &changes)
                .fold((0, 0), |sum, it| (sum.0 + it.stat.added, sum.1 + it.stat.removed));
            (
                store.amend(&from, &changes),
                lines,
                tampering::of(&store, &changes, &commands, &brief),
            )
        })
        .await;
        let allowed: Vec<_> = may_change(self.exec).iter().map(|glob| Pattern::new(glob)).collect();
        let unaccepted = log.state(|state| state.unaccepted_tests());
        flagged
            .retain(|path| !unaccepted.contains(path) && !allowed.iter().any(|it| it.covers(path)));
        flagged.extend(unaccepted);
        let tree = tree.map_err(|error| {
            Problem::state(format!("an attempt cannot be stored: {error}"), "Free some disk space.")
        })?;
        let fault = match state {
            TaskState::Accepted if tree == start.tree => Some("it changed nothing".to_owned()),
            TaskState::Accepted => None,
            TaskState::Blocked => Some(format!("it is blocked: {}", report.reason)),
            _ if report.reason.is_empty() => Some("it was interrupted".to_owned()),
            _ => Some(report.reason),
        };
        Ok(Some(AttemptResult {
            attempt: spec.agent.clone(),
            way,
            fault,
            flagged,
            samples: Samples::default(),
            samples_before: Samples::default(),
            is_best: false,
            lines,
            cost: report.cost,
            milliseconds: report.milliseconds,
            span: (start.tree.clone(), tree),
            since: start.since,
            from: start.from,
            notes: notes::of(&log),
        }))
    }
}

/// The index of the attempt with the best figure, and among equals the smallest diff.
fn best(results: &[AttemptResult], measure: Option<&Measure>) -> Option<usize> {
    let sign = if measure.is_some_and(|it| it.maximize) { -1.0 } else { 1.0 };
    let figure = |result: &AttemptResult| sign * result.samples.median().unwrap_or(0.0);
    let size = |result: &AttemptResult| result.lines.0 + result.lines.1;
    let eligible = results.iter().enumerate().filter(|(_, result)| result.objection().is_none());
    eligible
        .min_by(|(_, a), (_, b)| figure(a).total_cmp(&figure(b)).then(size(a).cmp(&size(b))))
        .map(|(index, _)| index)
}
