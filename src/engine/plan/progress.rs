//! Follows the work on an approved plan, by the files that change.

use std::collections::BTreeSet;

use crate::engine::agent::Agent;
use crate::engine::blocking;
use crate::engine::session::Session;
use crate::plan::{Drift, Plan, Task};
use crate::protocol::{AgentId, ObjectId, PlanAnswer, Record, Status};

/// A fold over the journal, from the approval to the end of the work.
#[derive(Clone, Default)]
pub struct Undertaking {
    plan: Plan,
    /// The files at the approval, and since.
    span: Option<(ObjectId, ObjectId)>,
    /// Planned files that an edit tool changed, since snapshots miss those that git ignores.
    edited: BTreeSet<String>,
    is_open: bool,
}

impl Undertaking {
    pub fn began_at(&self) -> Option<ObjectId> {
        self.span.as_ref().map(|(first, _)| first.clone())
    }

    /// The plan's goal, if these files are just the ones that it names.
    pub fn goal_of(&self, changed: &[String]) -> Option<String> {
        let is_its_work =
            !self.plan.paths().is_empty() && Drift::of(&self.plan, changed).is_empty();
        is_its_work.then(|| self.plan.goal.clone())
    }

    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::PlanAnswered(PlanAnswer { approved: true, plan, tree, .. }) => {
                let (plan, span) =
                    (plan.as_deref().cloned().unwrap_or_default(), tree.clone().zip(tree.clone()));
                *self = Self { plan, span, edited: BTreeSet::new(), is_open: true };
            }
            _ if !self.is_open => {}
            Record::Rewind(rewind) => self.move_to(&rewind.span.1),
            Record::Snapshot { tree } | Record::Checkpoint { tree } => self.move_to(tree),
            Record::CallResult(result) if result.ok() => {
                let paths = result.diffs.iter().map(|diff| &diff.stat.path);
                self.edited.extend(
                    paths
                        .filter(|path| self.plan.files().any(|(_, file)| file.path == **path))
                        .cloned(),
                );
            }
            Record::TurnEnd(end) => self.is_open = !end.status.settles_work(),
            _ => {}
        }
    }

    fn move_to(&mut self, tree: &ObjectId) {
        if let Some((_, latest)) = &mut self.span {
            latest.clone_from(tree);
        }
    }
}

/// The files that have changed since the approval, if that can be told. Blocks.
pub fn changed(session: &Session, agent: &AgentId) -> Option<Vec<String>> {
    let (span, edited) = session.agent_state(agent, |state| {
        (state.undertaking.span.clone(), state.undertaking.edited.clone())
    });
    let changes = span.and_then(|(first, last)| session.store.compare(&first, &last).ok())?;
    let paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).chain(edited).collect();
    Some(paths.into_iter().collect())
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
        blocking(move || changed(&session, &id).map(|changed| Drift::of(&plan, &changed)))
            .await
            .unwrap_or_default()
    }
}
