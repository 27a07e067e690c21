//! Starts each member the moment that the schedule and its leases allow, and waits for them all.

use std::collections::HashSet;
use std::time::Duration;

use tokio::task::JoinSet;

use super::hold::MergeTarget;
use super::member::{self, Assignment};
use super::roll::Standing;
use super::{Fault, Mandate};
use crate::engine::agent::{Agent, Halt};
use crate::engine::blocking;
use crate::plan::{Schedule, Task, TaskState};
use crate::protocol::{Activity, AgentId, Member, ObjectId, Problem, Role};
use crate::workspace::{Lease, Worktree};

/// Another process does not say when it releases a lease.
const LEASE_GLANCE: Duration = Duration::from_millis(50);

/// One run of some members, until each has ended or the run has to stop.
struct Shift<'a> {
    lead: &'a Agent,
    members: &'a [Member],
    mandate: &'a Mandate,
    merge_target: MergeTarget,
    schedule: Schedule,
    running: JoinSet<(AgentId, Result<(), Halt>)>,
    /// Removing a build folder takes seconds, for which no task has to wait.
    clean_ups: JoinSet<()>,
    cleaned: HashSet<AgentId>,
    /// Those in `running`. One that is accepted may still be handing its worktree on.
    at_work: HashSet<AgentId>,
}

impl Agent {
    pub(super) async fn drive(
        &self,
        members: &[Member],
        mandate: &Mandate,
        faults: &mut Vec<Fault>,
    ) -> Result<(), Halt> {
        let merge_target = self.merge_target(members)?;
        // After a power cut, no worktree is to be left that the journal knows nothing of.
        self.session.flush().await?;
        let tasks: Vec<_> = members.iter().map(|member| member.task.clone()).collect();
        let mut shift = Shift {
            lead: self,
            members,
            mandate,
            merge_target,
            schedule: blocking(move || Schedule::new(&tasks)).await,
            running: JoinSet::new(),
            clean_ups: JoinSet::new(),
            cleaned: HashSet::new(),
            at_work: HashSet::new(),
        };
        let home = self.session.setup.home.clone();
        shift.clean_ups.spawn_blocking(move || Worktree::prune(&home));
        let outcome = shift.run(faults).await;
        while shift.clean_ups.join_next().await.is_some() {}
        self.set_activity(Activity::Working);
        outcome
    }

    /// Waits for the resources of work that runs in place.
    pub async fn lease(&self, task: &Task) -> Result<Lease, Halt> {
        loop {
            match Lease::try_take(&self.session.setup.home, &task.leases())? {
                Ok(lease) => return Ok(lease),
                Err(name) => self.set_activity(waiting_for(&name)),
            }
            self.unless_interrupted(tokio::time::sleep(LEASE_GLANCE)).await?;
        }
    }
}

impl Shift<'_> {
    async fn run(&mut self, faults: &mut Vec<Fault>) -> Result<(), Halt> {
        let lead = self.lead;
        let mut halt = None;
        loop {
            let stirred = lead.session.stir.notified();
            let mut is_held_up = false;
            if halt.is_none() {
                match self.start_all().await {
                    Ok(waits) => is_held_up = waits,
                    Err(why) => halt = Some(why),
                }
            }
            lead.session.tell_outlook(self.members, &self.schedule);
            if self.running.is_empty() && !is_held_up {
                self.clean_up();
                lead.track().await?;
                return halt.map_or(Ok(()), Err);
            }
            tokio::select! {
                Some(ended) = self.running.join_next() => {
                    let (agent, outcome) = ended.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()));
                    self.at_work.remove(&agent);
                    match outcome {
                        Ok(()) => {}
                        Err(Halt::Error(it)) if it.layer.is_providers() => faults.push((agent, it)),
                        Err(why) => halt = halt.or(Some(why)),
                    }
                }
                () = stirred => {}
                () = tokio::time::sleep(LEASE_GLANCE), if is_held_up => {}
            }
            self.clean_up();
        }
    }

    /// Returns whether a task waits for a lease that another process holds.
    async fn start_all(&mut self) -> Result<bool, Halt> {
        self.lead.check_interrupt()?;
        let (session, members) = (&self.lead.session, self.members);
        let (mut origin, mut held_up) = (None, Vec::new());
        loop {
            let mut states: Vec<_> = session
                .state(|state| members.iter().map(|it| state.roll.state(&it.agent)).collect());
            for task in self.schedule.settle(&mut states) {
                session.set_task(&members[task], states[task])?;
            }
            let ready = self.schedule.ready(&states, session.setup.jobs);
            let Some(next) = ready.into_iter().find(|task| !held_up.contains(task)) else {
                let count = states.iter().filter(|state| **state == TaskState::Running).count();
                if count > 0 {
                    self.lead.set_activity(Activity::Waiting(format!(
                        "{} at work",
                        crate::text::count(count, "agent")
                    )));
                }
                return Ok(!held_up.is_empty());
            };
            let member = &members[next];
            match Lease::try_take(&session.setup.home, &member.task.leases())? {
                Err(name) => {
                    session.hub().set_activity(&member.agent, waiting_for(&name));
                    if self.running.is_empty() {
                        self.lead.set_activity(waiting_for(&name));
                    }
                    held_up.push(next);
                }
                // The tasks that start together share a snapshot, unless one has landed meanwhile.
                Ok(_)
                    if member.role.has_worktree()
                        && origin.as_ref().is_none_or(|(seen, _)| *seen != accepted(&states)) =>
                {
                    self.lead.wait_for_git(&self.merge_target).await?;
                    let between_landings = async {
                        let _turn = session.landing.lock().await;
                        self.lead.track().await?;
                        self.lead.snapshot().await
                    };
                    origin = Some((
                        accepted(&states),
                        self.lead.unless_interrupted(between_landings).await??,
                    ));
                }
                Ok(lease) => {
                    self.start(member, origin.clone().and_then(|(_, tree)| tree), lease)?
                }
            }
        }
    }

    fn start(
        &mut self,
        member: &Member,
        origin: Option<ObjectId>,
        lease: Lease,
    ) -> Result<(), Problem> {
        self.lead.session.set_task(member, TaskState::Running)?;
        let (mandate, merge_target) = (self.mandate.clone(), self.merge_target.clone());
        let assignment = Assignment { member: member.clone(), origin, mandate, merge_target };
        let (agent, work) = (member.agent.clone(), member::run(self.lead, assignment));
        self.at_work.insert(agent.clone());
        self.running.spawn(async move {
            let outcome = work.await;
            drop(lease);
            (agent, outcome)
        });
        Ok(())
    }

    fn clean_up(&mut self) {
        let session = &self.lead.session;
        let is_spent = |standing: &Standing| {
            standing.state == TaskState::Accepted
                && standing.report.as_ref().is_some_and(|report| report.kept.is_none())
        };
        for Member { agent, role, .. } in self.members {
            if matches!(role, Role::Task | Role::Worker)
                && session.state(|state| state.roll.members.get(agent).is_some_and(is_spent))
                && !self.at_work.contains(agent)
                && self.cleaned.insert(agent.clone())
            {
                let (tree, home) =
                    (session.worktree(&agent.to_string()), session.setup.home.clone());
                // If a power cut took the acceptance and not the removal, the task would start over.
                let flush = session.flusher();
                self.clean_ups.spawn_blocking(move || {
                    if flush().is_ok() {
                        tree.remove(&home);
                    }
                });
            }
        }
    }
}

fn accepted(states: &[TaskState]) -> usize {
    states.iter().filter(|state| **state == TaskState::Accepted).count()
}

fn waiting_for(resource: &str) -> Activity {
    Activity::Waiting(format!("waiting for {resource}, which another session holds"))
}
