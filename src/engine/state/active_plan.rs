//! The plan that was approved last, from its approval to the end of its work.

use crate::plan::{Drift, Plan, Task};
use crate::protocol::{EntryId, PlanAnswer, Record, Role};

#[derive(Clone, Default)]
pub struct ActivePlan {
    plan: Plan,
    approved_at: Option<EntryId>,
    ended_at: Option<EntryId>,
    /// True if sub-agents do the tasks.
    is_delegated: bool,
}

impl ActivePlan {
    pub fn apply(&mut self, id: EntryId, record: &Record) {
        match record {
            Record::PlanAnswered(PlanAnswer { approved: true, plan, .. }) => {
                let plan = plan.as_deref().cloned().unwrap_or_default();
                *self = Self { plan, approved_at: Some(id), ..Self::default() };
            }
            Record::Subagents { members } => {
                self.is_delegated |= members.iter().any(|it| it.role == Role::Task)
            }
            Record::TurnEnd(end) if self.open().is_some() && end.status.settles_work() => {
                self.ended_at = Some(id)
            }
            _ => {}
        }
    }

    pub fn approved_at(&self) -> Option<EntryId> {
        self.approved_at
    }

    /// The plan, if it was approved after `entry`.
    pub fn approved_after(&self, entry: EntryId) -> Option<&Plan> {
        (self.approved_at > Some(entry)).then_some(&self.plan)
    }

    pub fn ended_at(&self) -> Option<EntryId> {
        self.ended_at
    }

    /// The plan, while its work is not settled.
    pub fn open(&self) -> Option<&Plan> {
        (self.approved_at.is_some() && self.ended_at.is_none()).then_some(&self.plan)
    }

    /// The task of an open plan that has only one, which the main agent does itself unless it is for a runner.
    pub fn lone_task(&self) -> Option<Task> {
        if let [task] = &self.open().filter(|_| !self.is_delegated)?.tasks[..] {
            Some(task.clone())
        } else {
            None
        }
    }

    /// The plan's goal, if `changed` are exactly the files that the plan names.
    pub fn goal_of(&self, changed: &[String]) -> Option<String> {
        let is_its_work =
            !self.plan.paths().is_empty() && Drift::of(&self.plan, changed).is_empty();
        is_its_work.then(|| self.plan.goal.clone())
    }
}
