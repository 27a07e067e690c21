//! Sub-agents: a plan's tasks, and those that the main agent spawns.
//!
//! Code runs them from start to end. It starts each as the graph allows, accepts its work only
//! by the acceptors, merges that, and gives the verdict on the whole. The main agent's model is
//! not asked in between, and hears nothing but reports.

mod acceptors;
mod briefs;
mod explore;
mod landing;
mod lint;
mod member;
mod opinion;
mod requests;
pub mod roll;
mod scheduler;
mod spawn;
mod work;

use std::collections::HashSet;
use std::sync::atomic::Ordering;

pub use acceptors::Rounds;

use super::agent::{Agent, Halt};
use super::session::Session;
use super::verify::{self, Finding};
use crate::plan::{Task, TaskState};
use crate::protocol::{
    AgentId, CommandRun, Layer, Member, Mode, Problem, Record, Role, Status, Topic,
};
use crate::text;

const GO_ON: [&str; 6] = ["continue", "go on", "carry on", "keep going", "resume", "proceed"];

/// The order to run the approved plan's tasks, with what the user said as they gave it.
#[derive(Clone, Default)]
pub struct Mandate(pub Option<String>);

/// A provider's failure, and the member that it has ended.
type Fault = (AgentId, Problem);

impl Agent {
    /// Records them as agents that are to work for this one.
    pub fn enlist(
        &self,
        members: impl IntoIterator<Item = Member>,
    ) -> Result<Vec<Member>, Problem> {
        let mut taken: HashSet<_> =
            self.session.state(|state| state.roles.keys().cloned().collect());
        let named = |mut member: Member| {
            member.agent = AgentId::new(&member.task.id, |id| taken.contains(id));
            taken.insert(member.agent.clone());
            if member.role != Role::Task {
                member.task.id = member.agent.to_string();
            }
            member
        };
        let members: Vec<_> = members.into_iter().map(named).collect();
        self.record(Record::Crew { members: members.clone() }).map(|()| members)
    }

    /// Runs what is left of the plan's tasks, and then the checks on all of their work together.
    pub async fn conduct(&mut self, mandate: Mandate) -> Result<(Status, String), Halt> {
        let members = self.session.state(|state| state.roll.graph());
        self.session.take_up_paused()?;
        (self.verifier.acted, self.verifier.plan_approved) = (true, true);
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
        let faults: Vec<_> =
            faults.iter().filter(|(agent, _)| failed.iter().any(|it| it.agent == *agent)).collect();
        let is_sole_cause = accepted.is_empty() && faults.len() >= failed.len();
        if let Some((_, problem)) = faults
            .iter()
            .rfind(|(_, it)| is_sole_cause || matches!(it.layer, Layer::Auth | Layer::Quota))
        {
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
        self.snapshot().await?;
        Ok(!self.session.those(&members, TaskState::Accepted).is_empty())
    }
}

impl Session {
    fn those<'a>(&self, members: &'a [Member], wanted: TaskState) -> Vec<&'a Member> {
        self.state(|state| {
            members.iter().filter(|it| state.roll.state(&it.agent) == wanted).collect()
        })
    }

    fn set_task(&self, member: &Member, state: TaskState) -> Result<(), Problem> {
        self.record(
            &member.agent,
            Record::Task { task: member.task.id.clone(), state, report: None },
        )
    }

    /// Those that a halt has kept from starting, and that nothing will take up.
    fn give_up_on(&self, members: &[Member]) -> Result<(), Problem> {
        self.those(members, TaskState::Waiting)
            .into_iter()
            .try_for_each(|it| self.set_task(it, TaskState::Skipped))
    }

    fn take_up_paused(&self) -> Result<(), Problem> {
        let members = self.state(|state| state.roll.graph());
        self.those(&members, TaskState::Paused)
            .into_iter()
            .try_for_each(|it| self.set_task(it, TaskState::Waiting))
    }

    /// After a crash. Only a plan's tasks can go on, since the others' callers have.
    pub fn pause_members(&self) -> Result<(), Problem> {
        let members: Vec<_> =
            self.state(|state| state.roll.members.values().map(|it| it.member.clone()).collect());
        self.those(&members, TaskState::Running).into_iter().try_for_each(|member| {
            self.set_task(
                member,
                if member.role == Role::Task { TaskState::Paused } else { TaskState::Failed },
            )
        })
    }

    /// Whether the user says just that, straight after a run that has left tasks open. Then those
    /// that have failed are put back in line.
    pub fn is_told_to_go_on(&self, words: &str) -> bool {
        let words = words.trim().trim_end_matches(['.', '!']).to_lowercase();
        let (graph, is_latest) = self.state(|state| (state.roll.graph(), state.roll.is_latest));
        let goes_on = is_latest
            && GO_ON.contains(&&*words)
            && self.policy(|policy| policy.mode()) != Mode::Plan
            && self.those(&graph, TaskState::Accepted).len() < graph.len();
        let mut failed = self.those(&graph, TaskState::Failed).into_iter();
        goes_on && failed.all(|member| self.set_task(member, TaskState::Waiting).is_ok())
    }

    /// Puts one of the plan's tasks back in line, with any `words` of the user's.
    pub fn retry(
        &self,
        agent: &AgentId,
        words: Option<String>,
        afresh: bool,
    ) -> Result<(), Problem> {
        let (graph, state) = self.state(|state| (state.roll.graph(), state.roll.state(agent)));
        let refuse = |why: &str| {
            Err(Problem::new(
                Layer::Command,
                format!("{agent} {why}"),
                "Tell the main agent what you want.",
            ))
        };
        let Some(member) = graph.iter().find(|member| member.agent == *agent) else {
            return refuse("is no task of the present plan");
        };
        match (state, words) {
            (TaskState::Accepted, _) => return refuse("is accepted already"),
            (_, Some(text)) => self.record(agent, Record::Queued { text })?,
            (TaskState::Failed | TaskState::Paused, None) if afresh => {
                self.record(agent, Record::Afresh)?
            }
            (_, None) => {}
        }
        if matches!(state, TaskState::Failed | TaskState::Paused) {
            self.set_task(member, TaskState::Waiting)?;
        }
        self.stir.notify_waiters();
        Ok(())
    }
}
