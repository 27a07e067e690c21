//! Tasks on other machines. The node is a process at the end of a local pipe here, and `outside` has
//! the same on a real Slurm and a real sshd.

mod boundary;
pub mod faults;
mod settings;
mod view;
mod work;

use crate::agents::{carry_out, outputs, report, save, sign, simple, story, task};
use crate::support::*;

pub const ON_BOX: [&str; 2] = ["--runner", "box"];

/// Gives the project the runner `box`, with `more` after its settings. Each job notes its process id.
pub fn add_box(project: &Project, more: &str) {
    let top = project.top().display();
    project.configure(&format!(
        "[runners.box]\ncommand = ['env', '-u', 'REINS_HOME', 'NODE=yes']\nfolder = '{top}/node'\n\
         init = 'echo $$ >> {top}/jobs'\n{more}"
    ));
}

fn with_box(more: &str) -> Project {
    let project = crate::agents::busy_repository();
    add_box(&project, more);
    project
}

/// The process of each job so far.
fn jobs(project: &Project) -> Vec<u32> {
    let noted = std::fs::read_to_string(project.top().join("jobs")).unwrap_or_default();
    noted.lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn expect_no_job(project: &Project) {
    eventually("the jobs ended", || !jobs(project).into_iter().any(is_alive));
}

/// The host of each start of a task on a node.
pub fn hosts(run: &Run) -> Vec<String> {
    let starts = run.events("task").into_iter().filter(|event| event["state"] == "running");
    starts.filter_map(|event| Some(event["host"].as_str()?.to_owned())).collect()
}
