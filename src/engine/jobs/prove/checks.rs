//! The checks that judge the session's work, and which of them may be run on a guess.

use crate::engine::gates::users_checks;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::protocol::{Entry, PlanAnswer, Record, live_branch};
use crate::text;

#[derive(Clone, Default, PartialEq)]
pub struct Checks {
    pub safe: Vec<String>,
    /// The checks that need a resource, or that run outside the sandbox.
    with_effects: Vec<String>,
}

impl Checks {
    pub async fn find(exec: &Executor) -> Result<Self, Halt> {
        let log = exec.log().session();
        let (planned, leased) = log.bus().history(of_plans);
        let mut checks = Self::default();
        for command in [users_checks(exec.setup(), log), planned].concat() {
            let is_known = checks.safe.contains(&command) || checks.with_effects.contains(&command);
            if is_known || command.trim().is_empty() {
                continue;
            } else if leased.contains(&command) || exec.has_effects(&command).await? {
                checks.with_effects.push(command);
            } else {
                checks.safe.push(command);
            }
        }
        Ok(checks)
    }

    pub fn is_empty(&self) -> bool {
        self.safe.is_empty() && self.with_effects.is_empty()
    }

    /// Why a function that no safe check holds may be held all the same.
    pub fn doubt(&self) -> Option<String> {
        let command = text::fit(self.with_effects.first()?, 60);
        Some(format!("`{command}` has effects outside a worktree, so it was not run"))
    }
}

/// The last approved plan's checks, and the checks of any plan that need a resource. A plan's own
/// checks cover all of its tasks, and so need the resources of each.
fn of_plans(entries: &[Entry]) -> (Vec<String>, Vec<String>) {
    let (mut planned, mut leased) = (Vec::new(), Vec::new());
    for entry in live_branch(entries).filter(|entry| entry.agent.is_main()) {
        if let Record::PlanAnswered(PlanAnswer { approved: true, checks, plan, .. }) = &entry.record
        {
            planned.clone_from(checks);
            let Some(plan) = plan else { continue };
            for task in plan.tasks.iter().filter(|task| !task.resource_names().is_empty()) {
                leased.extend(task.checks.iter().chain(&plan.checks).cloned());
            }
        }
    }
    (planned, leased)
}
