//! Finds the tasks whose checks cannot tell whether they were done. It only reads the commands, since
//! none may run before the plan is approved.

use std::path::Path;

use crate::plan::{Plan, Task};
use crate::policy::ShellLine;
use crate::workspace::{Workspace, project};

/// Programs that succeed whatever the files hold.
const ALWAYS_PASS: [&str; 7] = ["true", ":", "echo", "printf", "sleep", "pwd", "cd"];

/// The ids of the tasks that have checks, but none that tells. Blocks.
pub fn tasks(plan: &Plan, own_checks: &[String], workspace: &Workspace) -> Vec<String> {
    let is_blind = |task: &&Task| {
        let mut checks = task.checks.clone();
        // The plan's and the user's checks count as a lone task's own.
        if plan.tasks.len() == 1 {
            checks.extend([&plan.checks[..], own_checks].concat());
        }
        checks.retain(|check| !check.trim().is_empty());
        let cannot_tell = |check: &String| {
            passes_already(check, workspace) || is_general(check, task, plan, own_checks)
        };
        !checks.is_empty() && checks.iter().all(cannot_tell)
    };
    plan.tasks.iter().filter(is_blind).map(|task| task.id.clone()).collect()
}

/// Whether the check also judges other work, and the task neither brings it a test nor is named in it.
fn is_general(check: &String, task: &Task, plan: &Plan, own_checks: &[String]) -> bool {
    let others = plan.tasks.iter().filter(|other| other.id != task.id).flat_map(|it| &it.checks);
    let is_shared = others.chain(&plan.checks).chain(own_checks).any(|other| other == check);
    let words = || check.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let mut stems = task.files.iter().filter_map(|file| Path::new(&file.path).file_stem());
    let has_test = task.files.iter().any(|file| project::is_test_path(&file.path));
    plan.tasks.len() > 1
        && is_shared
        && !has_test
        && !stems.any(|stem| words().any(|word| stem == word))
}

/// Whether the check cannot fail, or only looks for files that are there.
fn passes_already(check: &str, workspace: &Workspace) -> bool {
    let line = ShellLine::parse(check);
    let size = |path: &str| {
        Some(
            workspace
                .resolve(path, &workspace.bounds())
                .ok()
                .and(workspace.locate(path).ok())?
                .metadata()
                .ok()?
                .len(),
        )
    };
    let passes = |part: &Vec<Option<String>>| {
        let words: Option<Vec<_>> = part.iter().map(Option::as_deref).collect();
        match words.unwrap_or_default()[..] {
            ["exit", "0"] => true,
            ["test", "-e" | "-f" | "-d", path] | ["ls" | "cat", path] => size(path).is_some(),
            ["test", "-s", path] => size(path) > Some(0),
            [program, ..] => ALWAYS_PASS.contains(&program),
            [] => false,
        }
    };
    line.plain && !line.parts.is_empty() && line.parts.iter().all(passes)
}
