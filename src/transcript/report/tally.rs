//! Adds up, from every agent's entries, what a report says besides the verdict.

use std::mem::take;
use std::time::Duration;

use jiff::Timestamp;

use super::{Report, TaskRow};
use crate::plan::TaskState;
use crate::protocol::{Entry, Record, Role, SubagentSpec, TaskReport, TurnEnd, UsageTotal};
use crate::{clock, text};

const MAX_WORDS_COLUMNS: usize = 200;

#[derive(Default)]
pub struct Tally {
    /// The latest plan's tasks, and the repairs of their combined work.
    tasks: Vec<TaskRow>,
    /// True until the conversation moves on from those tasks.
    are_tasks_latest: bool,
    /// The times of this turn's first and latest entries.
    span: Option<(Timestamp, Timestamp)>,
    waited: Duration,
    spent: UsageTotal,
}

impl Tally {
    pub fn apply(&mut self, Entry { agent, at, record, .. }: &Entry) {
        let is_work = matches!(
            record,
            Record::Prompt { .. } | Record::Plan { .. } | Record::Task { .. } | Record::Check(_)
        );
        let began = self.span.map(|(began, _)| began).or(is_work.then_some(*at));
        self.span = began.map(|began| (began, *at));
        if let Some(reply) = record.reply().filter(|_| began.is_some()) {
            self.spent.add(reply);
        }
        match record {
            Record::Subagents { members } => self.add(members),
            Record::Task { state, report, .. } => {
                if let Some(task) = self.tasks.iter_mut().find(|task| task.agent == *agent) {
                    update(task, *state, report.as_deref());
                    self.are_tasks_latest = true;
                }
            }
            _ if !agent.is_main() => {}
            Record::Prompt { .. } | Record::Rewind(_) => self.are_tasks_latest = false,
            Record::Waited { milliseconds, .. } if began.is_some() => {
                self.waited = self.waited.saturating_add(Duration::from_millis(*milliseconds))
            }
            _ => {}
        }
    }

    /// Ends the main agent's turn.
    pub fn finish(&mut self, end: TurnEnd) -> Report {
        let length = self.span.take().map(|(began, last)| clock::between(began, last));
        let is_accepted = |id: &String| {
            self.tasks.iter().any(|task| task.id == *id && task.state == TaskState::Accepted)
        };
        let mut tasks = if self.are_tasks_latest { self.tasks.clone() } else { Vec::new() };
        tasks.iter_mut().for_each(|task| task.needs.retain(|id| !is_accepted(id)));
        let elapsed = length.unwrap_or_default().saturating_sub(take(&mut self.waited));
        Report { tasks, elapsed, cost: take(&mut self.spent).cost(), ..Report::new(end) }
    }

    fn add(&mut self, members: &[SubagentSpec]) {
        if members.iter().any(|spec| spec.role == Role::Task) {
            self.tasks.clear();
        }
        for SubagentSpec { agent, role, task, .. } in members {
            if matches!(role, Role::Task | Role::Repair) {
                let (id, title, needs) = (task.id.clone(), task.title.clone(), task.after.clone());
                self.tasks.push(TaskRow {
                    id,
                    title,
                    needs,
                    agent: agent.clone(),
                    ..TaskRow::default()
                });
                self.are_tasks_latest = true;
            }
        }
    }
}

fn update(task: &mut TaskRow, state: TaskState, report: Option<&TaskReport>) {
    let none = TaskReport::default();
    let TaskReport { summary, reason, files, checks, .. } = report.unwrap_or(&none);
    // A heading such as "## Summary" says nothing of the work.
    let line = summary.lines().map(str::trim).find(|it| !it.is_empty() && !it.starts_with('#'));
    let line = line.unwrap_or_default().replace("**", "");
    task.words = text::fit(line.strip_prefix("- ").unwrap_or(&line), MAX_WORDS_COLUMNS);
    task.passed_checks = checks.iter().filter(|(_, ok)| *ok).count();
    (task.state, task.reason, task.files) = (state, reason.clone(), files.clone());
}
