//! What the whole journal adds up to.

use std::collections::HashMap;

use super::agent::AgentState;
use super::decisions::Decisions;
use super::history::History;
use super::published::Published;
use super::tasks::TaskTable;
use super::user_words::UserWords;
use crate::plan::{Dial, TaskState};
use crate::protocol::{
    AgentId, Effort, Entry, EntryId, Measure, Mode, Record, Role, UsageTotal, on_live_branch,
};
use crate::stats::UsageLog;

#[derive(Default)]
pub struct State {
    pub agents: HashMap<AgentId, AgentState>,
    pub mode: Option<Mode>,
    /// The model that the user last chose in this session.
    pub model: Option<String>,
    pub dial: Option<Dial>,
    pub effort: Option<Effort>,
    pub is_away: bool,
    pub name: Option<String>,
    /// The branch that the last turn ended on.
    pub branch: Option<String>,
    /// True if the session's worktree was merged, and no prompt or rewind has followed.
    pub is_just_merged: bool,
    pub logbook: UsageLog,
    /// The last entry of any agent.
    pub last: EntryId,
    pub required_checks: Vec<String>,
    /// The check from `/check`, which takes the place of all the user's others.
    pub set_check: Option<String>,
    pub check_offered: bool,
    pub accepted_check: Option<String>,
    pub pins: Vec<String>,
    pub measure: Option<Measure>,
    /// The role of every sub-agent that there has been, on any branch.
    pub roles: HashMap<AgentId, Role>,
    pub tasks: TaskTable,
    pub decisions: Decisions,
    user_words: UserWords,
    /// What the user has said straight to each sub-agent.
    words_to_tasks: HashMap<AgentId, UserWords>,
    pub history: History,
    pub published: Published,
    /// The tokens and cost of all agents.
    pub usage_total: UsageTotal,
}

impl State {
    pub fn of(entries: &[Entry]) -> Self {
        let mut state = Self::default();
        for (entry, is_live) in entries.iter().zip(on_live_branch(entries)) {
            state.apply_to_session(entry);
            if is_live {
                state.apply_to_branch(entry);
            }
        }
        state
    }

    /// Folds in an entry that follows on from the last one.
    pub fn apply(&mut self, entry: &Entry) {
        self.apply_to_session(entry);
        self.apply_to_branch(entry);
    }

    /// The agents that were at work when the last process ended.
    pub fn unfinished_agents(&self) -> Vec<AgentId> {
        let agents = self.agents.iter();
        let unfinished =
            agents.filter(|(id, it)| it.in_turn || id.is_main() && !it.queue.is_empty());
        unfinished.map(|(id, _)| id.clone()).collect()
    }

    /// The user's words for a sub-agent that `caller` has started. A plan's tasks, and their reviewers,
    /// keep to those on the plan, whatever the user has asked for since. A reviewer also gets what the
    /// user has said to its caller.
    pub fn user_words_for(&self, agent: &AgentId, caller: &AgentId) -> UserWords {
        let is_of_plan = |it: &AgentId| matches!(self.role(it), Role::Task | Role::Repair);
        let on_plan = self.tasks.user_words.as_ref();
        let words = on_plan.filter(|_| is_of_plan(agent) || is_of_plan(caller));
        words.unwrap_or(&self.user_words).clone().followed_by(self.words_to_tasks.get(caller))
    }

    fn role(&self, agent: &AgentId) -> Role {
        self.roles.get(agent).copied().unwrap_or_default()
    }

    fn apply_to_branch(&mut self, entry: &Entry) {
        self.tasks.apply(entry);
        if entry.agent.is_main() {
            self.user_words.apply(&entry.record);
        } else {
            let next = self.agents.get(&entry.agent).and_then(|it| it.queue.front());
            let words = self.words_to_tasks.entry(entry.agent.clone()).or_default();
            words.apply_to_task(
                &entry.record,
                next.filter(|it| !it.is_from_agent).map(|it| &*it.text),
            );
        }
        if let (Record::Task { state: TaskState::Queued | TaskState::Running, .. }, Role::Task) =
            (&entry.record, self.role(&entry.agent))
        {
            let main = self.agents.entry(AgentId::main()).or_default();
            let tasks = &mut self.tasks;
            main.plan_checks.clone_from(&tasks.checks);
            main.withheld_checks.clone_from(&tasks.withheld_checks);
            tasks.decisions.get_or_insert_with(|| main.pinned.decisions.clone());
            tasks.user_words.get_or_insert_with(|| self.user_words.clone());
        }
        self.agents.entry(entry.agent.clone()).or_default().apply(entry);
    }

    /// Folds what no rewind takes back: money spent, the user's settings, the folder's history.
    fn apply_to_session(&mut self, entry: &Entry) {
        self.last = entry.id;
        if entry.agent.is_main() {
            self.decisions.apply(entry);
        }
        self.logbook.apply(entry);
        self.published.apply(entry);
        self.history.apply(entry, self.role(&entry.agent).works_in_place());
        match &entry.record {
            Record::Subagents { members } => {
                self.roles.extend(members.iter().map(|it| (it.agent.clone(), it.role)))
            }
            Record::Measure { measure } => self.measure.clone_from(measure),
            Record::Pin { text } => self.pins.push(text.clone()),
            Record::Reply(reply) | Record::Summary(reply) => self.usage_total.add(reply),
            Record::Mode { mode } => self.mode = Some(*mode),
            Record::Model { name } => self.model = Some(name.clone()),
            Record::Effort { effort } => self.effort = *effort,
            Record::Dial { dial } => {
                self.dial = Some(*dial);
                self.model = None;
            }
            Record::Away { on, .. } => self.is_away = *on,
            Record::Named { name } => self.name = Some(name.clone()),
            Record::Branch { name } => self.branch = Some(name.clone()),
            Record::SessionWorktree { state, .. } => self.is_just_merged = state.follows_merge(),
            Record::Prompt { .. } | Record::Rewind(_) => self.is_just_merged = false,
            Record::RequiredChecks { commands } => {
                (self.required_checks, self.set_check) = (commands.clone(), None)
            }
            Record::CheckSet { command } => {
                (self.required_checks, self.set_check) = (Vec::new(), Some(command.clone()))
            }
            Record::CheckOffered { command, accepted } => {
                self.check_offered = true;
                self.accepted_check = accepted.then(|| command.clone());
            }
            _ => {}
        }
    }
}
