//! Sub-agents: a plan's tasks, and those that are spawned.

mod blocked;
mod builds;
mod gates;
mod holding;
mod merging;
mod no_work;
mod scheduling;
mod sharing;
mod spawning;
pub mod view;
pub mod worktrees;

use crate::support::*;

/// The words in a task's brief that select its script, for `play_for`.
pub fn sign(id: &str) -> String {
    format!("Your task is {id}:")
}

pub fn task(id: &str, files: &[&str], more: Value) -> Value {
    let mut task = json!({"id": id, "title": format!("Do {id}"), "brief": format!("The brief of {id}."), "files": files});
    task.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    task
}

/// A task that writes a file of its own name.
pub fn simple(project: &Project, id: &str, more: Value) -> Value {
    // A task that finds its file as it should be has no work to be accepted for.
    let _ = std::fs::remove_file(project.root.join(id));
    project.model.play_for(&sign(id), [write(id, id)]);
    task(id, &[id], more)
}

/// Outside the workspace, and named for `--plan`.
pub fn save(project: &Project, tasks: &[Value], checks: &[&str]) -> String {
    let path = project.home.with_file_name("plan.json");
    std::fs::write(
        &path,
        json!({"goal": "The whole goal", "tasks": tasks, "checks": checks}).to_string(),
    )
    .unwrap();
    path.display().to_string()
}

/// Whatever happens, the user's index, branches and stash stay as they are.
pub fn carry_out(project: &Project, flags: &[&str], tasks: &[Value], checks: &[&str]) -> Run {
    let (before, plan) = (git_state(project), save(project, tasks, checks));
    let run = project.reins(&[&["run", "--json", "--plan", &plan], flags].concat());
    assert_eq!(git_state(project), before);
    run
}

/// A repository with a second branch, a stash, a partly staged file and an untracked one.
pub fn busy_repository() -> Project {
    let project = Project::new();
    project.write("list.txt", "one\ntwo\nthree\nfour\nfive\nsix\n");
    project.write("staged.txt", "committed\n");
    project.commit_all();
    project.shell(
        "git branch side; echo stashed > staged.txt; git stash -q; echo staged > staged.txt; \
         git add staged.txt; echo unstaged >> staged.txt; echo untracked > untracked.txt",
    );
    project
}

pub fn git_state(project: &Project) -> String {
    project.shell("{ cat $(git rev-parse --git-dir)/index | cksum; git for-each-ref; git stash list; git worktree list; } 2>&1 || true")
}

/// Such as `a running, a accepted`.
pub fn story(run: &Run) -> String {
    let step = |event: Value| {
        format!("{} {}", event["id"].as_str().unwrap(), event["state"].as_str().unwrap())
    };
    run.events("task").into_iter().map(step).collect::<Vec<_>>().join(", ")
}

#[track_caller]
pub fn report(run: &Run, id: &str) -> Value {
    let last = run.events("task").into_iter().rfind(|event| event["id"] == id);
    last.unwrap_or_else(|| panic!("no task {id}: {}", run.stdout))["report"].clone()
}

pub fn worktrees(project: &Project) -> usize {
    project.home.join("worktrees").read_dir().map_or(0, Iterator::count)
}

/// What this task was last told by the user, or by Reins.
pub fn last_told(project: &Project, id: &str) -> String {
    project.model.requests_of(&sign(id)).last().unwrap().last("user")
}

/// The output of each of its calls.
pub fn outputs(project: &Project, id: &str) -> Vec<String> {
    project.model.requests_of(&sign(id)).last().unwrap().texts("tool")
}

pub fn opening(latch: &Latch) -> impl Fn() + Send + Sync + use<> {
    let latch = latch.clone();
    move || latch.open()
}
