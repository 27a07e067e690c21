//! Who works for the main agent, and how each stands. It is a fold over the journal.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::engine::verify;
use crate::plan::{Estimate, Plan, Task, TaskState};
use crate::protocol::{
    AgentId, Entry, Footing, Member, ObjectId, PlanAnswer, Record, Report, Role, Tally, TreeChange,
};

#[derive(Default)]
pub struct Roll {
    pub members: HashMap<AgentId, Standing>,
    /// The latest that was approved, with its tasks' agents and those that repaired their work.
    pub plan: Plan,
    crew: Vec<AgentId>,
    /// Its terms. The main agent forgets them at a verified turn, which may come before its end.
    pub checks: Vec<String>,
    pub withheld_checks: Vec<String>,
    pub decisions: Option<Vec<String>>,
    pub estimate: Option<Box<Estimate>>,
    /// The main agent's model has not spoken since the plan's tasks last ran.
    pub is_latest: bool,
    /// The same, and their run has no verdict.
    pub is_under_way: bool,
    /// What members wrote to each file of the user's, in order.
    pub landed: HashMap<String, Vec<TreeChange>>,
}

#[derive(Clone, Default)]
pub struct Standing {
    pub member: Member,
    pub state: TaskState,
    pub since: Timestamp,
    pub report: Option<Report>,
    /// With the worktree's latest snapshot.
    pub footing: Option<(Footing, ObjectId)>,
    /// Files that it asked for.
    pub allowed: Vec<String>,
    /// Files that it changed with a tool, and those that its checks created.
    pub edited: BTreeSet<String>,
    pub by_products: BTreeSet<String>,
    pub checks: Vec<(String, bool)>,
    /// The output of those that failed since its last reply.
    pub failures: String,
    /// An attempt's work.
    pub offered: Vec<TreeChange>,
    pub tally: Tally,
}

impl Roll {
    pub fn apply(&mut self, Entry { agent, record, at, .. }: &Entry) {
        match record {
            Record::PlanAnswered(PlanAnswer {
                approved: true,
                plan,
                checks,
                withheld,
                estimate,
                ..
            }) => {
                self.estimate.clone_from(estimate);
                self.plan = plan.as_deref().cloned().unwrap_or_default();
                (self.checks, self.withheld_checks) = (checks.clone(), withheld.clone());
                (self.crew, self.landed, self.is_under_way, self.decisions) = Default::default();
            }
            Record::Crew { members } => members.iter().for_each(|member| self.enlist(member)),
            Record::Landed { changes } => changes
                .iter()
                .for_each(|it| self.landed.entry(it.path.clone()).or_default().push(it.clone())),
            Record::Task { state: TaskState::Running, .. } => {
                self.is_under_way |= self.crew.contains(agent)
            }
            Record::Reply(_) if agent.is_main() => {
                (self.is_latest, self.is_under_way) = (false, false)
            }
            Record::TurnEnd(end) if agent.is_main() => {
                self.is_under_way &=
                    !end.status.is_verdict() || self.crew().any(|it| it.state == TaskState::Paused)
            }
            _ => {}
        }
        self.is_latest |= self.is_under_way;
        self.members.get_mut(agent).into_iter().for_each(|standing| standing.apply(record, *at));
    }

    fn enlist(&mut self, member: &Member) {
        if matches!(member.role, Role::Task | Role::Repair) {
            self.crew.push(member.agent.clone());
            self.is_under_way = true;
        }
        let standing = Standing { member: member.clone(), ..Standing::default() };
        self.members.insert(member.agent.clone(), standing);
    }

    pub fn crew(&self) -> impl Iterator<Item = &Standing> {
        self.crew.iter().filter_map(|agent| self.members.get(agent))
    }

    pub fn has_running_crew(&self) -> bool {
        self.crew().any(|standing| standing.state == TaskState::Running)
    }

    /// The plan's own tasks.
    pub fn graph(&self) -> Vec<Member> {
        self.crew()
            .map(|it| &it.member)
            .filter(|member| member.role == Role::Task)
            .cloned()
            .collect()
    }

    pub fn state(&self, agent: &AgentId) -> TaskState {
        self.members.get(agent).map(|standing| standing.state).unwrap_or_default()
    }

    pub fn footing(&self, agent: &AgentId) -> Option<(Footing, ObjectId)> {
        self.members.get(agent)?.footing.clone()
    }
}

impl Standing {
    fn apply(&mut self, record: &Record, at: Timestamp) {
        match record {
            Record::Task { state, report, .. } => {
                (self.state, self.since, self.report) = (*state, at, report.as_deref().cloned())
            }
            Record::Afresh => {
                (self.footing, self.checks, self.edited, self.by_products) = Default::default()
            }
            Record::Worktree(footing) => {
                self.footing = Some((footing.clone(), footing.base.clone()))
            }
            Record::Snapshot { tree } => {
                self.footing.iter_mut().for_each(|(_, latest)| latest.clone_from(tree))
            }
            Record::ByProducts { paths } => self.by_products.extend(paths.iter().cloned()),
            Record::CallResult(result) => self.edited.extend(result.edited()),
            Record::FilesAllowed { paths } => self.allowed.extend_from_slice(paths),
            Record::Check(run) => {
                self.failures.extend((!run.ok).then(|| verify::account(std::slice::from_ref(run))));
                self.checks.retain(|(command, _)| *command != run.command);
                self.checks.push((run.command.clone(), run.ok));
            }
            Record::Offered { changes } => self.offered.clone_from(changes),
            Record::Reply(reply) | Record::Summary(reply) => {
                self.failures.clear();
                self.tally.add(reply);
            }
            _ => {}
        }
    }

    pub fn report_text(&self) -> String {
        match &self.report {
            Some(report) => report.to_text(&self.member.task, self.state),
            None if self.state == TaskState::Skipped && !self.member.task.after.is_empty() => {
                let Task { id, title, after, .. } = &self.member.task;
                format!("## {id}: {title}\nOutcome: skipped; it needs {}", after.join(", "))
            }
            None => format!(
                "## {}: {}\nOutcome: {}",
                self.member.task.id, self.member.task.title, self.state
            ),
        }
    }
}
