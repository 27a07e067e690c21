//! What a sub-agent is told at its start, and what the main agent is told at the end.

use serde_json::json;

use crate::engine::state::{TaskStatus, TaskTable};
use crate::plan::{Plan, Task, TaskState};
use crate::protocol::{Approach, Measure, Role};

const IN_A_WORKTREE: &str = "You work in a private copy of the project, while other agents do other \
    tasks. Use relative paths. Leave your changes in the files: Reins merges them once they are \
    accepted. End with a short report for those who build on your work.";
const ONLY_READING: &str = "You can only read. End with your findings: they are all that your caller \
    will see, so make them complete and short, with paths and lines.";

pub fn plain(_: &TaskTable, task: &Task) -> String {
    task.brief.clone()
}

pub fn explorer(_: &TaskTable, task: &Task) -> String {
    join([task.brief.clone(), ONLY_READING.into()])
}

pub fn worker(_: &TaskTable, task: &Task) -> String {
    join([task.brief.clone(), IN_A_WORKTREE.into()])
}

pub fn with_checks(_: &TaskTable, task: &Task) -> String {
    join([task.brief.clone(), checks(task)])
}

pub fn plan_task(table: &TaskTable, task: &Task) -> String {
    let is_needed = |other: &&TaskStatus| {
        other.spec.role == Role::Task && task.after.contains(&other.spec.task.id)
    };
    join([within_plan(table, task, table.of_plan().filter(is_needed)), IN_A_WORKTREE.into()])
}

pub fn repair_task(table: &TaskTable, task: &Task) -> String {
    within_plan(table, task, table.of_plan().filter(|other| other.state == TaskState::Accepted))
}

/// `done` are the tasks whose work this one builds on.
fn within_plan<'a>(
    table: &TaskTable,
    task: &Task,
    done: impl Iterator<Item = &'a TaskStatus>,
) -> String {
    join([
        format!("Your task is {}: {}", task.id, task.title),
        task.brief.clone(),
        files(task),
        checks(task),
        format!("# The goal of the whole plan\n{}", table.plan.goal),
        design(&table.plan),
        list("Decisions, which are binding", table.decisions.iter().flatten().cloned()),
        section("Work that is done, and in your files", done.map(TaskStatus::report_text), "\n\n"),
    ])
}

fn join(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn checks(task: &Task) -> String {
    list(
        "Checks, which Reins runs when you stop",
        task.checks.iter().map(|check| format!("`{check}`")),
    )
}

fn files(task: &Task) -> String {
    let files = task.files.iter().map(|file| match &*file.why {
        "" => file.path.clone(),
        why => format!("{}: {why}", file.path),
    });
    list(
        "Your files. A change to any other is refused, unless you get it with request_files",
        files,
    )
}

/// The layers that the user approved, without the tasks.
fn design(plan: &Plan) -> String {
    let layers =
        Plan { tasks: Vec::new(), checks: Vec::new(), decisions: Vec::new(), ..plan.clone() };
    let layers = layers.to_compact_json();
    let names = ["data_model", "ui", "flow"].into_iter();
    let layers = names.filter_map(|name| Some(json!({name: layers.get(name)?}).to_string()));
    section("The design that the user approved", layers, "\n")
}

fn list(title: &str, items: impl Iterator<Item = String>) -> String {
    section(title, items.map(|item| format!("- {item}")), "\n")
}

/// A section under a heading, or nothing if there are no parts.
fn section(title: &str, parts: impl Iterator<Item = String>, gap: &str) -> String {
    let body = parts.collect::<Vec<_>>().join(gap);
    if body.is_empty() { body } else { format!("# {title}\n{body}") }
}

pub fn repair(failures: &str) -> String {
    format!(
        "Each task's work passed on its own, but together these checks fail:\n{failures}\nYou are \
         in the user's folder, which has all of that work. Fix the cause with the smallest change \
         that keeps what each task did. Do not weaken the checks or the tests."
    )
}

/// The brief of attempt `number` of `count`.
pub fn attempt(
    brief: &str,
    number: usize,
    count: usize,
    way: &Approach,
    measure: Option<&Measure>,
) -> String {
    let others = (count > 1).then(|| {
        format!("You are attempt {number} of {count} at this, and only the best is kept.")
    });
    let approach =
        (!way.approach.is_empty()).then(|| format!("Take this approach: {}", way.approach));
    let figure = measure.map(|Measure { command, maximize }| {
        let better = if *maximize { "higher" } else { "lower" };
        format!("Reins then runs `{command}`, and a {better} last number is better.")
    });
    let rules = "You work in a private copy of the project. Use relative paths. Changing the checks or the measuring \
                 command's files counts against you. End with a sentence on what you did.";
    join(
        [Some(brief.to_owned()), others, approach, figure, Some(rules.to_owned())]
            .into_iter()
            .flatten(),
    )
}

pub fn round(brief: &str, number: u32, failures: &str) -> String {
    let failures = (!failures.is_empty())
        .then(|| format!("\n\nAfter the last round, these checks failed:\n{failures}"));
    format!(
        "{brief}\n\nThis is round {number} of a loop, in a fresh context. The next round knows only the files and \
         what you record with note.{}",
        failures.unwrap_or_default()
    )
}

pub fn reports(table: &TaskTable) -> String {
    let reports: Vec<_> = table.of_plan().map(TaskStatus::report_text).collect();
    format!(
        "Sub-agents worked on the plan. Only accepted work is in the workspace.\n\n{}",
        reports.join("\n\n")
    )
}

/// For a repair of combined work whose checks pass, but do not establish it.
pub fn short_cut(advice: &str) -> String {
    format!("Other agents have carried out a plan, and their work is in your files.\n\n{advice}")
}
