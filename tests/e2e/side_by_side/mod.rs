//! Several sessions at once: their worktrees, merging, and the view of all.

mod merge;
mod view;
mod worktree;

use std::path::PathBuf;

use crate::support::*;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\n";

fn repository() -> Project {
    let project = Project::new();
    project.write("a.txt", LINES);
    project.write(".gitignore", "node_modules\n.env\n");
    project.commit_all();
    project
}

/// The row of `reins sessions --json` for the session of this name.
fn listed(project: &Project, name: &str) -> Value {
    let all = project.reins(&["sessions", "--json"]).lines();
    all.into_iter().find(|it| it["name"] == name).unwrap_or_default()
}

fn tree_of(project: &Project, name: &str) -> PathBuf {
    listed(project, name)["workspace"].as_str().unwrap().into()
}

/// Runs `script` as the work of a new session in a worktree.
fn work(project: &Project, name: &str, flags: &[&str], script: &str) -> Run {
    project.run(&[&["--worktree", "--name", name], flags].concat(), [bash(script)])
}
