//! How long a plan will take and what it will cost: before it runs, and as it does.

use std::sync::Arc;
use std::time::Duration;

use crate::clock;
use crate::engine::blocking;
use crate::engine::session::Session;
use crate::plan::{Estimate, Plan, Schedule, Task, TaskState};
use crate::protocol::{Member, Role};
use crate::router;

/// Of the checks on a whole plan, the latest that its estimate goes by.
const CLOSINGS: usize = 9;

impl Session {
    pub async fn estimate(self: &Arc<Self>, plan: &Plan) -> Box<Estimate> {
        self.recall().await;
        let (session, plan) = (self.clone(), plan.clone());
        blocking(move || session.work_out(plan).into()).await
    }

    fn work_out(&self, mut plan: Plan) -> Estimate {
        let mut experience = self.experience();
        // An outage will most likely be over by then.
        if experience.models.iter().all(|model| model.is_out) {
            experience.models.iter_mut().for_each(|model| model.is_out = false);
        }
        let is_in_place = plan.tasks.len() < 2;
        let all_checks = [plan.all_checks(), self.own_checks()].concat();
        if plan.tasks.is_empty() {
            plan.tasks.push(Task::default());
        }
        let whole: u32 = plan.tasks.iter().map(Task::effort).sum();
        let need = |task: &Task| {
            let checks = if is_in_place { &all_checks } else { &task.checks };
            self.need(task, checks, f64::from(task.effort()) / f64::from(whole))
        };
        let needs: Vec<_> = plan.tasks.iter().map(need).collect();
        let mut closings: Vec<_> =
            self.gather(|job| job.closing).into_iter().rev().take(CLOSINGS).collect();
        closings.sort_by(f64::total_cmp);
        let closing = closings.get(closings.len() / 2).filter(|_| !is_in_place).copied();
        router::estimate(&experience, &plan.tasks, &needs, self.setup.jobs, closing.unwrap_or(0.0))
    }

    /// Tells the watchers when `members` are likely to be done, if they are the plan's tasks.
    pub fn tell_outlook(&self, members: &[Member], schedule: &Schedule) {
        if members.iter().any(|member| member.role != Role::Task) {
            return;
        }
        let now = clock::now();
        let left = self.state(|state| {
            let estimate = state.roll.estimate.as_ref()?;
            let whole: Vec<_> = members
                .iter()
                .map(|it| estimate.task(&it.task.id).map_or(0.0, |it| it.seconds))
                .collect();
            let rest =
                |(member, whole): (&Member, &f64)| match state.roll.members.get(&member.agent) {
                    Some(it) if it.state == TaskState::Waiting => *whole,
                    // One that is late is not about to end for that reason.
                    Some(it) if it.state == TaskState::Running => {
                        (whole - clock::between(it.since, now).as_secs_f64()).max(whole / 5.0)
                    }
                    Some(_) | None => 0.0,
                };
            let rest: Vec<_> = members.iter().zip(&whole).map(rest).collect();
            let share =
                schedule.span(&rest, self.setup.jobs) / schedule.span(&whole, self.setup.jobs);
            Duration::try_from_secs_f64(estimate.seconds.middle * share).ok()
        });
        self.hub()
            .set_outlook(left.filter(|left| !left.is_zero()).map(|left| clock::after(now, left)));
    }
}
