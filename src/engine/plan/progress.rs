//! Follows the work on an approved plan, by the files that change.

use crate::engine::agent::Agent;
use crate::engine::blocking;
use crate::engine::changes::Mark;
use crate::engine::history::{NetChanges, OthersEdits};
use crate::engine::session::Session;
use crate::plan::{Drift, Plan, Task};
use crate::protocol::{AgentId, EntryId, PlanAnswer, Record, Status, WriteKind};

/// A fold over the journal, from the approval to the end of the work.
#[derive(Clone, Default)]
pub struct Undertaking {
    plan: Plan,
    approved: Option<EntryId>,
    ended: Option<EntryId>,
    is_open: bool,
}

impl Undertaking {
    pub fn began_at(&self) -> Option<Mark> {
        self.approved.map(Mark::After)
    }

    /// The plan's goal, if these files are just the ones that it names.
    pub fn goal_of(&self, changed: &[String]) -> Option<String> {
        let is_its_work =
            !self.plan.paths().is_empty() && Drift::of(&self.plan, changed).is_empty();
        is_its_work.then(|| self.plan.goal.clone())
    }

    pub fn apply(&mut self, id: EntryId, record: &Record) {
        match record {
            Record::PlanAnswered(PlanAnswer { approved: true, plan, .. }) => {
                let plan = plan.as_deref().cloned().unwrap_or_default();
                *self = Self { plan, approved: Some(id), ended: None, is_open: true };
            }
            Record::TurnEnd(end) if self.is_open && end.status.settles_work() => {
                (self.is_open, self.ended) = (false, Some(id))
            }
            _ => {}
        }
    }
}

/// The files that have changed since the approval, if that can be told. Blocks.
pub fn changed(session: &Session, agent: &AgentId) -> Option<Vec<String>> {
    Some(kinds(session, agent)?.into_iter().map(|(path, _)| path).collect())
}

fn kinds(session: &Session, agent: &AgentId) -> Option<Vec<(String, WriteKind)>> {
    let (approved, ended) =
        session.agent_state(agent, |state| (state.undertaking.approved, state.undertaking.ended));
    let last = ended.unwrap_or(EntryId(u64::MAX));
    let steps = session.state(|state| Some(state.history.between(approved?, last)))?;
    let net = NetChanges::of(session.versions(), OthersEdits::Shown, &steps).ok()?.listed();
    Some(net.changes().map(|(change, file)| (change.path, file.kind)).collect())
}

impl Agent {
    /// The lone task of an approved plan whose work is not over.
    pub fn task_in_place(&self) -> Option<Task> {
        self.state(|state| match &state.undertaking.plan.tasks[..] {
            [task] if state.undertaking.is_open => Some(task.clone()),
            _ => None,
        })
    }

    /// Work that stopped short has left files untouched for that reason alone, so it has none yet.
    pub async fn drift(&self, status: Status) -> Drift {
        let is_due = status.is_verdict();
        let plan = self.state(|state| {
            (is_due && state.undertaking.is_open).then(|| state.undertaking.plan.clone())
        });
        let Some(plan) = plan else { return Drift::default() };
        let (session, id) = (self.session.clone(), self.id.clone());
        let files = blocking(move || kinds(&session, &id)).await;
        let Some(files) = files else { return Drift::default() };
        let of = |is_wanted: fn(WriteKind) -> bool| {
            let wanted = files.iter().filter(|(_, kind)| is_wanted(*kind));
            Drift::of(&plan, &Vec::from_iter(wanted.map(|(path, _)| path.clone())))
        };
        // Only what is surely the agent's work can stray from the plan.
        Drift { unplanned: of(|kind| kind == WriteKind::Work).unplanned, ..of(|_| true) }
    }
}
