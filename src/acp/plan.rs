//! The latest plan's tasks and the main agent's to-do list, as the protocol's one list of steps.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    self, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate,
};

use crate::plan::{Task, TaskState};
use crate::protocol::{Entry, PlanAnswer, Record, TodoItem, TodoList, TodoStatus};

#[derive(Default)]
pub struct PlanProgress {
    tasks: Vec<Task>,
    states: HashMap<String, TaskState>,
    todo: TodoList,
}

impl PlanProgress {
    /// Returns the whole list, if the entry changes it.
    pub fn record(&mut self, Entry { agent, record, .. }: &Entry) -> Option<SessionUpdate> {
        if agent.is_main() {
            self.todo.apply(record);
        }
        match record {
            Record::Task { task, state, .. } if self.tasks.iter().any(|it| it.id == *task) => {
                self.states.insert(task.clone(), *state);
            }
            _ if !agent.is_main() => return None,
            Record::Plan { plan, .. } => {
                (self.tasks, self.states) = (plan.tasks.clone(), HashMap::new())
            }
            // A finished plan makes way for the list.
            Record::Todo(_) => {
                if self.tasks.iter().all(|it| self.states.get(&it.id) == Some(&TaskState::Accepted))
                {
                    self.tasks.clear();
                }
            }
            Record::PlanAnswered(PlanAnswer { approved, plan, .. }) => {
                match plan {
                    Some(amended) => self.tasks.clone_from(&amended.tasks),
                    None if *approved => {}
                    None => self.tasks.clear(),
                }
                // The main agent does a plan's only task itself, so no `Task` record will follow.
                if let [task] = &self.tasks[..] {
                    self.states.insert(task.id.clone(), TaskState::Running);
                }
            }
            Record::TurnEnd(end) if end.status.settles_work() && self.tasks.len() == 1 => {
                *self.states.values_mut().find(|it| **it == TaskState::Running)? =
                    TaskState::Accepted
            }
            _ => return None,
        }
        let tasks = self.tasks.iter().map(|task| self.step(task));
        let steps = tasks.chain(self.todo.items.iter().map(todo_step)).collect();
        Some(SessionUpdate::Plan(schema::Plan::new(steps)))
    }

    fn step(&self, task: &Task) -> PlanEntry {
        let (status, suffix) = match self.states.get(&task.id).copied().unwrap_or_default() {
            TaskState::Running => (PlanEntryStatus::InProgress, String::new()),
            TaskState::Accepted => (PlanEntryStatus::Completed, String::new()),
            TaskState::Waiting | TaskState::Queued => (PlanEntryStatus::Pending, String::new()),
            state @ (TaskState::Failed
            | TaskState::Skipped
            | TaskState::Paused
            | TaskState::Blocked) => (PlanEntryStatus::Pending, format!(" ({state})")),
        };
        PlanEntry::new(format!("{}{suffix}", task.title), PlanEntryPriority::Medium, status)
    }
}

fn todo_step(TodoItem { text, status }: &TodoItem) -> PlanEntry {
    let (status, suffix) = match status {
        TodoStatus::Pending => (PlanEntryStatus::Pending, ""),
        TodoStatus::InProgress => (PlanEntryStatus::InProgress, ""),
        TodoStatus::Completed => (PlanEntryStatus::Completed, ""),
        TodoStatus::Cancelled => (PlanEntryStatus::Completed, " (cancelled)"),
    };
    PlanEntry::new(format!("{text}{suffix}"), PlanEntryPriority::Medium, status)
}
