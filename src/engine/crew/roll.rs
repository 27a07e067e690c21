//! Who works for the main agent, and how each stands. It is a fold over the journal.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::engine::verify;
use crate::plan::{Estimate, Plan, Task, TaskState};
use crate::protocol::{
    AgentId, Entry, Footing, GitState, Member, ObjectId, PlanAnswer, Record, Report, Role, Tally,
    TreeChange,
};

#[derive(Default)]
pub struct Roll {
    pub members: HashMap<AgentId, Standing>,
    /// The latest that was approved, with its tasks' agents and those that repaired their work.
    pub plan: Plan,
    crew: Vec<AgentId>,
    /// That plan's terms. The main agent's own state drops them at a verified turn, which may come
    /// while some tasks are still open.
    pub checks: Vec<String>,
    pub withheld_checks: Vec<String>,
    pub decisions: Option<Vec<String>>,
    pub estimate: Option<Box<Estimate>>,
    /// The main agent's model has not spoken since the plan's tasks last ran.
    pub is_latest: bool,
    /// The same, and their run has no verdict.
    pub is_under_way: bool,
    /// The states of git in which its work may be merged.
    pub git_states: Vec<GitState>,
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
                self.checks.clone_from(checks);
                self.withheld_checks.clone_from(withheld);
                self.decisions = None;
                self.crew.clear();
                self.landed.clear();
                self.git_states.clear();
                self.is_under_way = false;
            }
            Record::Crew { members } => members.iter().for_each(|member| self.enlist(member)),
            Record::MergeTarget(state) => self.git_states.push(state.clone()),
            Record::Landed { changes } => {
                for change in changes {
                    self.landed.entry(change.path.clone()).or_default().push(change.clone());
                }
            }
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
        if let Some(standing) = self.members.get_mut(agent) {
            standing.apply(record, *at);
        }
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
                self.state = *state;
                self.since = at;
                self.report = report.as_deref().cloned();
            }
            Record::Afresh => {
                self.footing = None;
                self.checks.clear();
                self.edited.clear();
                self.by_products.clear();
            }
            Record::Worktree(footing) => {
                self.footing = Some((footing.clone(), footing.base.clone()))
            }
            Record::Snapshot { tree } if let Some((_, latest)) = &mut self.footing => {
                latest.clone_from(tree)
            }
            Record::ByProducts { paths } => self.by_products.extend(paths.iter().cloned()),
            Record::CallResult(result) => self.edited.extend(result.edited()),
            Record::FilesAllowed { paths } => self.allowed.extend_from_slice(paths),
            Record::Check(run) => {
                if !run.ok {
                    self.failures += &verify::account(std::slice::from_ref(run));
                }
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
        let Task { id, title, after, .. } = &self.member.task;
        match &self.report {
            Some(report) => report.to_text(&self.member.task, self.state),
            None if self.state == TaskState::Skipped && !after.is_empty() => {
                format!("## {id}: {title}\nOutcome: skipped; it needs {}", after.join(", "))
            }
            None => format!("## {id}: {title}\nOutcome: {}", self.state),
        }
    }
}
