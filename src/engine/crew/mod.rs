//! Sub-agents: a plan's tasks, and those that the main agent spawns.
//!
//! Code runs them from start to end. It starts each as the graph allows, accepts its work only
//! by the acceptors, merges that, and gives the verdict on the whole. The main agent's model is
//! not asked in between, and hears nothing but reports.

mod acceptors;
mod briefs;
mod conduct;
mod explore;
mod hold;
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

pub use acceptors::Rounds;

use self::roll::Standing;
use super::agent::Agent;
use super::session::Session;
use crate::plan::TaskState;
use crate::protocol::{AgentId, Layer, Member, Mode, Problem, Record, Role};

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
}

impl Session {
    fn standing_of(&self, agent: &AgentId) -> Option<Standing> {
        self.state(|state| state.roll.members.get(agent).cloned())
    }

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
        let failed = self.those(&graph, TaskState::Failed);
        goes_on && failed.iter().try_for_each(|it| self.set_task(it, TaskState::Waiting)).is_ok()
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
