//! The table of sub-agents, with the state of each one's task.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::user_words::UserWords;
use crate::plan::{Estimate, Plan, Task, TaskState};
use crate::protocol::{
    AgentId, Entry, EntryId, GitState, MergeBase, Node, ObjectId, Placement, PlanAnswer, Record,
    Role, SubagentSpec, TaskReport, TreeChange, UsageTotal,
};

#[derive(Default)]
pub struct TaskTable {
    pub agents: HashMap<AgentId, TaskStatus>,
    /// The plan that was approved last.
    pub plan: Plan,
    plan_agents: Vec<AgentId>,
    /// The plan's checks and decisions. The main agent's own state drops them after a verified
    /// turn, which may come while some tasks are still open.
    pub checks: Vec<String>,
    pub withheld_checks: Vec<String>,
    pub decisions: Option<Vec<String>>,
    pub(super) user_words: Option<UserWords>,
    /// The files beyond the plan that the user has let its work change.
    pub allowed_by_user: Vec<String>,
    pub estimate: Option<Box<Estimate>>,
    /// True if the main agent's model has not replied since the plan's tasks last ran.
    pub is_latest: bool,
    /// True if `is_latest`, and the tasks' run has no verdict yet.
    pub is_running: bool,
    /// The entry with which one of the plan's tasks last started.
    started_at: EntryId,
    /// The states of git in which the plan's work may be merged.
    pub git_states: Vec<GitState>,
    /// What sub-agents have merged into each of the user's files, in order.
    pub merged: HashMap<String, Vec<TreeChange>>,
}

#[derive(Clone, Default)]
pub struct TaskStatus {
    pub spec: SubagentSpec,
    pub state: TaskState,
    pub since: Timestamp,
    pub report: Option<TaskReport>,
    /// This and the snapshot are `None` while the agent has no worktree.
    pub merge_base: Option<MergeBase>,
    pub latest_snapshot: Option<ObjectId>,
    /// Where the task is or last was, unless that is this machine.
    pub placement: Option<Placement>,
    /// True if the work was last done on a node, so that it goes on from the journal's copy.
    pub is_work_remote: bool,
    /// True if the user has been offered a worktree on this machine since then, and may have edited it.
    pub is_kept: bool,
    /// The journal's copy of the ignored files among the work.
    pub ignored: BTreeMap<String, Node>,
    /// The files that the agent asked for, and was allowed.
    pub allowed: Vec<String>,
    /// The files that the agent changed with a tool. `by_products` are those that its checks
    /// created.
    pub edited: BTreeSet<String>,
    pub by_products: BTreeSet<String>,
    pub checks: Vec<(String, bool)>,
    /// The output of the checks that have failed since the agent's last reply.
    pub failures: String,
    /// An attempt's work.
    pub offered: Vec<TreeChange>,
    pub usage_total: UsageTotal,
}

impl TaskTable {
    pub fn apply(&mut self, Entry { id, agent, record, at, .. }: &Entry) {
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
                (self.decisions, self.user_words) = (None, None);
                self.allowed_by_user.clear();
                self.plan_agents.clear();
                self.merged.clear();
                self.git_states.clear();
                self.is_running = false;
            }
            Record::Subagents { members } => members.iter().for_each(|spec| self.add(spec)),
            Record::FilesAllowed { paths, is_by_user: true } | Record::TestsAccepted { paths } => {
                self.allowed_by_user.extend_from_slice(paths)
            }
            Record::MergeTarget(state) => self.git_states.push(state.clone()),
            Record::Merged { changes } => {
                for change in changes {
                    self.merged.entry(change.path.clone()).or_default().push(change.clone());
                }
            }
            Record::Task { state, .. } if state.is_active() && self.plan_agents.contains(agent) => {
                (self.is_running, self.started_at) = (true, *id)
            }
            Record::Reply(_) if agent.is_main() => {
                (self.is_latest, self.is_running) = (false, false)
            }
            Record::TurnEnd(end) if agent.is_main() => {
                self.is_running &= !end.status.is_verdict()
                    || self.of_plan().any(|it| it.state == TaskState::Paused)
            }
            _ => {}
        }
        self.is_latest |= self.is_running;
        if let Some(status) = self.agents.get_mut(agent) {
            status.apply(record, *at);
        }
    }

    fn add(&mut self, spec: &SubagentSpec) {
        if matches!(spec.role, Role::Task | Role::Repair) {
            self.plan_agents.push(spec.agent.clone());
            self.is_running = true;
        }
        let status = TaskStatus { spec: spec.clone(), ..TaskStatus::default() };
        self.agents.insert(spec.agent.clone(), status);
    }

    /// The agents of the plan's tasks, and those that repaired their combined work.
    pub fn of_plan(&self) -> impl Iterator<Item = &TaskStatus> {
        self.plan_agents.iter().filter_map(|agent| self.agents.get(agent))
    }

    pub fn has_running_task(&self) -> bool {
        self.of_plan().any(|status| status.state.is_active())
    }

    /// The plan's tasks and repairs that wait for the user's answer.
    pub fn blocked(&self) -> impl Iterator<Item = &TaskStatus> {
        self.of_plan().filter(|status| status.state == TaskState::Blocked)
    }

    /// The spawned workers that are blocked, or have their answer and have not run since. In the order
    /// of their names.
    pub fn resumable_workers(&self) -> Vec<SubagentSpec> {
        let is_resumable = |it: &&TaskStatus| {
            let is_answered = it.state == TaskState::Waiting && it.merge_base.is_some();
            it.spec.role == Role::Worker && (it.state == TaskState::Blocked || is_answered)
        };
        let mut specs: Vec<_> =
            self.agents.values().filter(is_resumable).map(|it| it.spec.clone()).collect();
        specs.sort_by(|a, b| a.task.id.cmp(&b.task.id));
        specs
    }

    /// True if a task is left to run, and none has started since `entry`.
    pub fn is_idle_since(&self, entry: EntryId) -> bool {
        let is_open = |it: &TaskStatus| matches!(it.state, TaskState::Waiting | TaskState::Paused);
        self.started_at <= entry && self.of_plan().any(is_open)
    }

    /// The plan's own tasks.
    pub fn plan_tasks(&self) -> Vec<SubagentSpec> {
        self.of_plan().map(|it| &it.spec).filter(|spec| spec.role == Role::Task).cloned().collect()
    }

    pub fn state(&self, agent: &AgentId) -> TaskState {
        self.agents.get(agent).map(|status| status.state).unwrap_or_default()
    }

    pub fn merge_base(&self, agent: &AgentId) -> Option<MergeBase> {
        self.agents.get(agent)?.merge_base.clone()
    }

    pub fn latest_snapshot(&self, agent: &AgentId) -> Option<ObjectId> {
        self.agents.get(agent)?.latest_snapshot.clone()
    }

    pub fn status(&self, agent: &AgentId) -> TaskStatus {
        self.agents.get(agent).cloned().unwrap_or_default()
    }

    /// The agent's task, or an empty one for the main agent.
    pub fn task(&self, agent: &AgentId) -> Task {
        self.agents.get(agent).map(|status| status.spec.task.clone()).unwrap_or_default()
    }
}

impl TaskStatus {
    fn apply(&mut self, record: &Record, at: Timestamp) {
        match record {
            Record::Task { state, report, placement, .. } => {
                if state.is_active() {
                    self.placement = placement.as_deref().cloned();
                }
                self.is_kept |= report.as_ref().is_some_and(|it| it.kept.is_some());
                self.state = *state;
                self.since = at;
                self.report = report.as_deref().cloned();
            }
            Record::Restarted => {
                (self.merge_base, self.latest_snapshot) = (None, None);
                (self.is_work_remote, self.is_kept, self.ignored) = Default::default();
                self.checks.clear();
                self.edited.clear();
                self.by_products.clear();
            }
            Record::Worktree(merge_base) => {
                (self.is_work_remote, self.is_kept) = (self.placement.is_some(), false);
                self.latest_snapshot =
                    Some(merge_base.work.as_ref().unwrap_or(&merge_base.base).clone());
                self.merge_base = Some(merge_base.clone());
            }
            Record::Snapshot { tree } if self.merge_base.is_some() => {
                self.latest_snapshot = Some(tree.clone())
            }
            Record::ByProducts { paths } => self.by_products.extend(paths.iter().cloned()),
            Record::CallResult(result) => self.edited.extend(result.edited()),
            Record::IgnoredFiles { files } => self.ignored.clone_from(files),
            Record::FilesAllowed { paths, .. } => self.allowed.extend_from_slice(paths),
            Record::Check(run) => {
                if !run.ok {
                    self.failures += &run.for_model();
                }
                self.checks.retain(|(command, _)| *command != run.command);
                self.checks.push((run.command.clone(), run.ok));
            }
            Record::AttemptChanges { changes } => self.offered.clone_from(changes),
            Record::Reply(reply) | Record::Summary(reply) => {
                self.failures.clear();
                self.usage_total.add(reply);
            }
            _ => {}
        }
    }

    /// The paths and patterns that the task may change.
    pub fn declared(&self) -> impl Iterator<Item = &String> {
        self.spec.task.files.iter().map(|file| &file.path).chain(&self.allowed)
    }

    /// The agent's name with its reason or question, if it is blocked.
    pub fn blocker(&self) -> Option<String> {
        let report = self.report.as_ref().filter(|_| self.state == TaskState::Blocked)?;
        Some(format!("{}: {}", self.spec.task.id, report.reason))
    }

    pub fn report_text(&self) -> String {
        let Task { id, title, after, .. } = &self.spec.task;
        match &self.report {
            Some(report) => report.to_text(&self.spec.task, self.state),
            None if self.state == TaskState::Skipped && !after.is_empty() => {
                format!("## {id}: {title}\nOutcome: skipped; it needs {}", after.join(", "))
            }
            None => format!("## {id}: {title}\nOutcome: {}", self.state),
        }
    }
}
