//! Runs a plan's tasks to their end, and gives the verdict on all of their work together.

use std::sync::atomic::Ordering;

use super::{Fault, Mandate, briefs};
use crate::engine::agent::{Agent, Halt};
use crate::engine::verify::{self, Finding};
use crate::plan::{Task, TaskState};
use crate::protocol::{CommandRun, Layer, Member, Problem, Role, Status, Topic};
use crate::text;

impl Agent {
    /// Runs what is left of the plan's tasks, and then the checks on all of their work together.
    pub async fn conduct(&mut self, mandate: Mandate) -> Result<(Status, String), Halt> {
        let members = self.session.state(|state| state.roll.graph());
        self.session.take_up_paused()?;
        self.verifier.acted = true;
        self.verifier.plan_approved = true;
        let mut faults = Vec::new();
        let outcome = loop {
            let outcome = match self.drive(&members, &mandate, &mut faults).await {
                Ok(()) => self.judge_together(&members, &faults).await,
                Err(halt) => Err(halt),
            };
            // The user may have retried a task while the checks ran.
            if outcome.is_err() || self.session.those(&members, TaskState::Waiting).is_empty() {
                break outcome;
            }
        };
        self.session.is_retry_due.store(false, Ordering::Relaxed);
        self.brief(Topic::Reports, self.session.state(|state| briefs::reports(&state.roll)))?;
        // A provider's fault says nothing against a task's work, so that can go on later.
        for member in self.session.those(&members, TaskState::Failed) {
            if faults.iter().any(|(agent, _)| *agent == member.agent) {
                self.session.set_task(member, TaskState::Paused)?;
            }
        }
        if !self.session.those(&members, TaskState::Paused).is_empty() {
            let way = if self.session.setup.attended {
                "\"continue\", or r in the Agents view,"
            } else {
                "`reins run --resume last`"
            };
            self.notify(format!("{way} goes on with the tasks that are left."))?;
        }
        outcome
    }

    async fn judge_together(
        &mut self,
        members: &[Member],
        faults: &[Fault],
    ) -> Result<(Status, String), Halt> {
        let [accepted, failed] =
            [TaskState::Accepted, TaskState::Failed].map(|it| self.session.those(members, it));
        let ids: Vec<_> = failed.iter().map(|member| member.task.id.clone()).collect();
        let tally =
            format!("{} of {} accepted", accepted.len(), text::count(members.len(), "task"));
        let shortfall =
            (!ids.is_empty()).then(|| format!("{tally}; {} failed", text::some_of(&ids, 3)));
        if let Some(problem) = decisive(faults, &accepted, &failed) {
            return Err(problem.clone().into());
        } else if accepted.is_empty() {
            return Ok((Status::Failed, shortfall.unwrap_or(tally)));
        }
        let resources: Vec<_> =
            accepted.iter().flat_map(|member| member.task.resources.clone()).collect();
        let lease = self.lease(&Task { resources: resources.clone(), ..Task::default() }).await?;
        let is_accepteds =
            |check: &String| accepted.iter().any(|member| member.task.checks.contains(check));
        let is_anothers = |check: &String| {
            !is_accepteds(check) && members.iter().any(|it| it.task.checks.contains(check))
        };
        let (mut checks, withheld) = self.checks_due(true).await?;
        checks.retain(|check| !is_anothers(check));
        let mut finding = self.examine(&checks).await?;
        drop(lease);

        if let Finding::Failed(failures) = &finding {
            // With a task missing, the other checks fail for want of it, and a repair would do its work.
            let owed: Vec<_> = checks
                .iter()
                .filter(|check| shortfall.is_none() || is_accepteds(check))
                .cloned()
                .collect();
            let broken: Vec<_> =
                failures.iter().filter(|run| owed.contains(&run.command)).cloned().collect();
            if !broken.is_empty() && self.repair(&broken, owed, resources).await? {
                finding = Finding::Passed;
            }
        }
        Ok(match shortfall {
            Some(reason) => (Status::Failed, reason),
            None => {
                let (status, reason) = finding.verdict(&checks, withheld, true);
                (status, format!("{tally}; {reason}"))
            }
        })
    }

    /// In the user's folder, since what fails may be a part of it that no worktree has, such as its
    /// installed packages. Returns whether `checks` pass now.
    async fn repair(
        &self,
        broken: &[CommandRun],
        checks: Vec<String>,
        resources: Vec<String>,
    ) -> Result<bool, Halt> {
        let task = Task {
            id: "repair".into(),
            title: "Make the checks pass on the combined work".into(),
            brief: briefs::repair(&verify::account(broken)),
            checks,
            resources,
            ..Task::default()
        };
        let members = self.enlist([Member::new(Role::Repair, task)])?;
        self.drive(&members, &Mandate::default(), &mut Vec::new()).await?;
        Ok(!self.session.those(&members, TaskState::Accepted).is_empty())
    }
}

/// The provider's fault that is the whole run's: one that no retry would get past, or the only
/// reason why nothing was accepted.
fn decisive<'a>(
    faults: &'a [Fault],
    accepted: &[&Member],
    failed: &[&Member],
) -> Option<&'a Problem> {
    let of_failed = faults.iter().filter(|(agent, _)| failed.iter().any(|it| it.agent == *agent));
    let problems: Vec<_> = of_failed.map(|(_, problem)| problem).collect();
    let is_sole_cause = accepted.is_empty() && problems.len() >= failed.len();
    problems.into_iter().rfind(|it| is_sole_cause || matches!(it.layer, Layer::Auth | Layer::Quota))
}
