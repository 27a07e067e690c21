//! Holds work back while git is in a state that would lose it, or give it to another branch.
//!
//! An abort of a rebase, for one, erases all that was merged into the folder meanwhile.

use std::time::Duration;

use crate::engine::agent::{Agent, Halt};
use crate::protocol::{Activity, AgentId, GitState, Member, Problem, Record, Role};

/// Git does not say when it is done.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The states of git that a run's work may be merged in. The first is the one that it began in.
#[derive(Clone, Default)]
pub struct MergeTarget {
    states: Vec<GitState>,
    /// The run is a plan's, and so can go on later.
    can_resume: bool,
}

impl Agent {
    /// A plan keeps its target when its run goes on.
    pub fn merge_target(&self, members: &[Member]) -> Result<MergeTarget, Problem> {
        let now = self.session.site.workspace.git_state();
        if !members.iter().any(|member| member.role == Role::Task) {
            return Ok(MergeTarget { states: vec![now], can_resume: false });
        } else if self.session.state(|state| state.roll.git_states.is_empty()) {
            self.session.record(&AgentId::main(), Record::MergeTarget(now))?;
        }
        let states = self.session.state(|state| state.roll.git_states.clone());
        Ok(MergeTarget { states, can_resume: true })
    }

    /// Returns once git is in a state of `target`. A script is not kept waiting: its run stops.
    pub async fn wait_for_git(&self, target: &MergeTarget) -> Result<(), Halt> {
        let mut told = None;
        loop {
            self.check_workspace()?;
            let now = self.session.site.workspace.git_state();
            let Some((cause, remedy)) = target.obstacle(&now) else { return Ok(()) };
            if told.replace(cause.clone()).as_ref() != Some(&cause) {
                let problem = self.explain_hold(target, &now, &cause, &remedy)?;
                if !self.session.setup.attended {
                    return Err(Halt::Held(problem));
                }
                self.notify(format!("Work waits: {cause}. {}", problem.hint))?;
            }
            self.set_activity(Activity::Waiting(format!("held: {cause}")));
            self.unless_interrupted(tokio::time::sleep(POLL_INTERVAL)).await?;
        }
    }

    fn explain_hold(
        &self,
        target: &MergeTarget,
        now: &GitState,
        cause: &str,
        remedy: &str,
    ) -> Result<Problem, Problem> {
        let is_switch = now.operation.is_none();
        // Once they have been told, going on is the user's word for the new branch.
        if is_switch && target.can_resume {
            self.session.record(&AgentId::main(), Record::MergeTarget(now.clone()))?;
        }
        let hint = match (self.session.setup.attended, target.can_resume, is_switch) {
            (true, true, true) => format!(
                "{remedy}, and it is merged. To merge it here, interrupt the run and say \"continue\"."
            ),
            (true, ..) => format!("{remedy}, and it is merged."),
            (false, true, true) => {
                "`reins run --resume last` merges it into the branch that you are on then.".into()
            }
            (false, true, false) => format!("{remedy}. Then `reins run --resume last` merges it."),
            (false, false, _) => format!("{remedy}. The work is kept, and `reins log` says where."),
        };
        Ok(Problem::state(format!("work waits, unmerged: {cause}"), hint))
    }
}

impl MergeTarget {
    /// What is in the way, and what removes it.
    fn obstacle(&self, now: &GitState) -> Option<(String, String)> {
        let first = self.states.first()?;
        if let Some(operation) = now.operation.as_ref().filter(|_| now.operation != first.operation)
        {
            return Some((format!("git is in a {operation}"), "Finish or abort that".to_owned()));
        }
        let name = |state: &GitState| state.branch.clone().unwrap_or_else(|| "no branch".into());
        let (from, to) = (name(first), name(now));
        let is_known = self.states.iter().any(|state| state.branch == now.branch);
        (!is_known && first.branch.is_some()).then(|| {
            (format!("git has switched from {from} to {to}"), format!("Switch back to {from}"))
        })
    }
}
