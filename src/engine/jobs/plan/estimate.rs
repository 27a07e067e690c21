//! How long a plan will take and what it will cost: before it runs, and as it does.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::blocking::blocking;
use crate::engine::gates::users_checks;
use crate::engine::services::{Log, ModelPool};
use crate::engine::setup::Setup;
use crate::plan::{Estimate, Plan, Schedule, Task, TaskState};
use crate::protocol::SubagentSpec;
use crate::{clock, router};

/// The time of a plan's final checks is estimated from this many earlier plans.
const FINAL_CHECK_SAMPLES: usize = 9;

pub async fn estimate(
    setup: &Setup,
    log: &Log,
    models: &Arc<ModelPool>,
    plan: &Plan,
) -> Box<Estimate> {
    models.load_past_jobs().await;
    let all_checks = [plan.all_checks(), users_checks(setup, log)].concat();
    let is_in_place = setup.is_for_main_agent(plan);
    let (models, mut tasks, max_parallel) = (models.clone(), plan.tasks.clone(), setup.jobs);
    blocking(move || {
        let mut experience = models.experience();
        // If every model is out, that will most likely be over by the time the plan runs.
        if experience.models.iter().all(|model| model.is_unavailable) {
            experience.models.iter_mut().for_each(|model| model.is_unavailable = false);
        }
        if tasks.is_empty() {
            tasks.push(Task::default());
        }
        let total_effort: u32 = tasks.iter().map(Task::effort).sum();
        let need = |task: &Task| {
            let checks = if is_in_place { &all_checks } else { &task.checks };
            models.need(task, checks, f64::from(task.effort()) / f64::from(total_effort))
        };
        let needs: Vec<_> = tasks.iter().map(need).collect();
        let earlier = models.pick_from_jobs(|job| job.final_check_seconds).into_iter().rev();
        let mut samples: Vec<_> = earlier.take(FINAL_CHECK_SAMPLES).collect();
        samples.sort_by(f64::total_cmp);
        let final_checks = samples.get(samples.len() / 2).filter(|_| !is_in_place).copied();
        router::estimate(&experience, &tasks, &needs, max_parallel, final_checks.unwrap_or(0.0))
            .into()
    })
    .await
}

/// Tells the clients when the plan's tasks, `specs`, are likely to be done.
pub fn update_eta(log: &Log, specs: &[SubagentSpec], schedule: &Schedule, max_parallel: usize) {
    let now = clock::now();
    let left = log.state(|state| {
        let estimate = state.tasks.estimate.as_ref()?;
        let seconds =
            |spec: &SubagentSpec| estimate.task(&spec.task.id).map_or(0.0, |it| it.seconds);
        let rest = |spec: &SubagentSpec| match state.tasks.agents.get(&spec.agent) {
            Some(it) if matches!(it.state, TaskState::Waiting | TaskState::Queued) => seconds(spec),
            // A task that is late is not about to end for that reason.
            Some(it) if it.state == TaskState::Running => (seconds(spec)
                - clock::between(it.since, now).as_secs_f64())
            .max(seconds(spec) / 5.0),
            Some(_) | None => 0.0,
        };
        let (rest, whole): (Vec<_>, Vec<_>) =
            specs.iter().map(|spec| (rest(spec), seconds(spec))).unzip();
        let share = schedule.total_seconds(&rest, max_parallel)
            / schedule.total_seconds(&whole, max_parallel);
        Duration::try_from_secs_f64(estimate.seconds.middle * share).ok()
    });
    log.bus().set_eta(left.filter(|left| !left.is_zero()).map(|left| clock::after(now, left)));
}
