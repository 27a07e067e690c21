//! The report that ends a turn: what was done, what shows it, and what to read first. Only a task's
//! `words` are an agent's.

mod layout;
mod tally;

use std::time::Duration;

use serde::Serialize;

pub(super) use self::tally::Tally;
use crate::diagram::Ink;
use crate::plan::TaskState;
use crate::protocol::{
    AgentId, ChangedTest, CheckEvidence, Evidence, ProveReport, Status, TurnEnd,
};
use crate::text;

/// A brief report names no more untested functions.
const MAX_NAMED_IN_REMARK: usize = 3;

#[derive(Clone)]
pub struct Report {
    pub end: TurnEnd,
    /// Empty unless the verdict is on a plan's tasks.
    pub tasks: Vec<TaskRow>,
    /// The time without the waits for the user.
    pub elapsed: Duration,
    /// The cost in US dollars, if every price is known.
    pub cost: Option<f64>,
    /// What `prove` has found since the verdict.
    pub proved: ProveReport,
    /// False once other work has begun, or the user has gone to another point.
    pub is_open: bool,
    /// True once the work is in a pull request.
    pub is_published: bool,
}

/// Its JSON is one of the `tasks` in the result of `run --json`.
#[derive(Clone, Default, Serialize)]
pub struct TaskRow {
    pub id: String,
    pub agent: AgentId,
    pub title: String,
    pub state: TaskState,
    /// The first line of the agent's last words.
    pub words: String,
    /// Why the task ended as it did. For a blocked task, the agent's question.
    pub reason: String,
    pub files: Vec<String>,
    #[serde(skip)]
    passed_checks: usize,
    /// The tasks that this one needs, and that are not accepted.
    #[serde(skip)]
    needs: Vec<String>,
}

/// What the user can do about a report with one key or button.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NextStep {
    AcceptTests,
    ReadUntested,
    Answer(AgentId),
    AskForTests,
    PullRequest,
}

impl Report {
    pub fn new(end: TurnEnd) -> Self {
        let (tasks, elapsed, cost, proved) = Default::default();
        Self { end, tasks, elapsed, cost, proved, is_open: true, is_published: false }
    }

    /// True if a line or two say it all.
    pub fn is_brief(&self) -> bool {
        self.tasks.is_empty() && self.end.proof.changed_tests.is_empty()
    }

    /// False for a turn that only answered a question.
    pub fn is_about_work(&self) -> bool {
        !self.end.changed.is_empty() || !self.is_brief() || self.end.status == Status::Verified
    }

    pub fn blocked(&self) -> impl Iterator<Item = &TaskRow> {
        self.tasks.iter().filter(|task| task.state == TaskState::Blocked)
    }

    /// The steps that apply, each with its label.
    pub fn next_steps(&self) -> Vec<(NextStep, String)> {
        let (changed, untested) =
            (self.end.proof.changed_tests.len(), self.proved.untested().count());
        let accept = match changed {
            0 => None,
            1 => Some("accept the test".to_owned()),
            _ => Some(format!("accept {changed} tests")),
        };
        let answer = self.blocked().next().map(|task| {
            (NextStep::Answer(task.agent.clone()), format!("answer {}", text::fit(&task.id, 16)))
        });
        let is_ready =
            self.end.status.settles_work() && !self.end.changed.is_empty() && !self.is_published;
        let steps = [
            accept.map(|label| (NextStep::AcceptTests, label)),
            answer,
            is_ready.then(|| (NextStep::PullRequest, "pull request".to_owned())),
            (untested > 0).then(|| (NextStep::ReadUntested, format!("read {untested} untested"))),
            (untested > 0).then(|| (NextStep::AskForTests, "ask for tests".to_owned())),
        ];
        steps.into_iter().flatten().filter(|_| self.is_open).collect()
    }

    /// Such as `✓ verified`.
    pub fn status(&self) -> (String, Ink) {
        let status = self.end.status;
        let ink = match status {
            Status::Verified => Ink::Good,
            Status::Failed | Status::Error => Ink::Bad,
            // A turn that only answers a question needs no emphasis.
            Status::Unverified if self.end.changed.is_empty() && !self.end.is_unproven() => {
                Ink::Muted
            }
            Status::Unchanged => Ink::Muted,
            Status::Unverified | Status::Blocked | Status::Planned => Ink::Warning,
            Status::Limit | Status::Interrupted => Ink::Warning,
        };
        (format!("{} {}", status.glyph(), self.end.word()), ink)
    }

    /// What follows the status. The reason would repeat the questions of blocked tasks in full.
    pub fn details(&self) -> String {
        let questions = self.blocked().count();
        if questions == 0 || !matches!(self.end.status, Status::Blocked | Status::Failed) {
            return self.end.details();
        }
        let accepted = self.tasks.iter().filter(|task| task.state == TaskState::Accepted).count();
        let (tasks, questions) =
            (text::count(self.tasks.len(), "task"), text::count(questions, "question"));
        let reason = format!("{accepted} of {tasks} accepted · {questions} for you");
        TurnEnd { reason, ..self.end.clone() }.details()
    }

    /// Such as `6 min · $0.84`.
    pub fn spent(&self) -> String {
        let cost = self.cost.map(|cost| format!(" · {}", text::dollars(cost)));
        text::roughly(self.elapsed.as_secs_f64()) + &cost.unwrap_or_default()
    }

    /// What a brief report has to say besides its verdict.
    pub fn remarks(&self) -> Vec<(String, Ink)> {
        let checks = &self.end.proof.checks;
        let telling = checks.iter().filter(|it| it.passed.is_some() || it.failed_before);
        let check = |check: &CheckEvidence| {
            let name = (checks.len() > 1).then(|| format!("{}: ", text::fit(&check.command, 30)));
            (name.unwrap_or_default() + &check_result(check), Ink::Muted)
        };
        let names: Vec<_> = self.proved.untested().map(|it| it.symbol.clone()).collect();
        let functions = self.proved.summary().map(|summary| match names.is_empty() {
            true => (summary, Ink::Muted),
            false => (
                format!("{summary} ({})", text::some_of(&names, MAX_NAMED_IN_REMARK)),
                Ink::Warning,
            ),
        });
        telling.map(check).chain(functions).collect()
    }

    /// The names of the untested functions, by file.
    pub fn untested(&self) -> Vec<(&str, Vec<String>)> {
        let mut files: Vec<(&str, Vec<String>)> = Vec::new();
        for function in self.proved.untested() {
            match files.last_mut().filter(|(path, _)| *path == function.path) {
                Some((_, names)) => names.push(function.symbol.clone()),
                None => files.push((&function.path, vec![function.symbol.clone()])),
            }
        }
        files
    }

    /// What shows that an accepted task was done.
    pub fn evidence(&self, task: &TaskRow) -> String {
        // In a file that several tasks changed, a function may be another task's.
        let is_own = |path: &String| {
            task.files.contains(path)
                && self.tasks.iter().filter(|it| it.files.contains(path)).count() == 1
        };
        let own = self.proved.functions.iter().filter(|it| is_own(&it.path));
        let held = own.clone().filter(|it| matches!(it.evidence, Evidence::Held { .. })).count();
        let is_tried = held > 0 || own.clone().any(|it| it.evidence == Evidence::Untested);
        match task.passed_checks {
            _ if task.state != TaskState::Accepted => String::new(),
            _ if is_tried => format!("{held} of {} held", text::count(own.count(), "function")),
            0 => "no check of its own".into(),
            checks => format!("{} passed", text::count(checks, "check")),
        }
    }
}

impl TaskRow {
    /// What stands beside the task's name.
    pub fn account(&self) -> String {
        let needs = text::some_of(&self.needs, 3);
        match self.state {
            // "Done." says less than the title.
            TaskState::Accepted if text::width(&self.words) < 12 => self.title.clone(),
            TaskState::Accepted => self.words.clone(),
            TaskState::Waiting if !needs.is_empty() => format!("waits for {needs}"),
            TaskState::Skipped if !needs.is_empty() => format!("skipped: it needs {needs}"),
            state if self.reason.is_empty() => state.to_string(),
            state => format!("{state}: {}", self.reason),
        }
    }

    pub fn ink(&self) -> Ink {
        match self.state {
            TaskState::Accepted => Ink::Good,
            TaskState::Failed => Ink::Bad,
            TaskState::Blocked | TaskState::Paused => Ink::Warning,
            TaskState::Waiting | TaskState::Queued | TaskState::Running | TaskState::Skipped => {
                Ink::Muted
            }
        }
    }
}

/// Such as `914 passed, 908 before`.
pub fn check_result(check: &CheckEvidence) -> String {
    let before = check.passed_before.map(|count| format!(", {count} before")).unwrap_or_default();
    let counts = check.passed.map(|count| format!("{count} passed{before}"));
    let outcome = match (check.ok, check.failed_before) {
        (true, false) => return counts.unwrap_or_else(|| "passes".into()),
        (true, true) => "failed before the work",
        (false, true) => "fails, and failed before the work",
        (false, false) => "fails",
    };
    match counts {
        Some(counts) => format!("{counts}; {outcome}"),
        None if check.ok => format!("passes; {outcome}"),
        None => outcome.into(),
    }
}

/// Such as `test_total in tests/test_price.py`.
pub fn test_title(ChangedTest { path, name, .. }: &ChangedTest) -> String {
    name.as_ref().map_or(path.clone(), |name| format!("{name} in {path}"))
}
