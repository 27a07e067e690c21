//! `reins serve`, as its page speaks to it. `outside::phone` has the page itself.

mod acts;
mod client;
mod guard;
mod states;
mod work;

pub use client::{Page, request};

use crate::support::*;

pub fn serve(project: &Project, flags: &[&str]) -> (Dialogue, String) {
    let waiver = (level() == "none").then_some("--no-sandbox");
    let port = (!flags.contains(&"--listen")).then_some(["--listen", "0"]);
    let mut server = Dialogue::start(
        project
            .command(BINARY)
            .arg("serve")
            .args(port.into_iter().flatten())
            .args(flags)
            .args(waiver),
    );
    let link = server.line_with("://");
    (server, link)
}

pub fn id_of(run: &Run) -> String {
    run.events("session")[0]["id"].as_str().unwrap().to_owned()
}

/// The session's entries of one type.
pub fn entries(project: &Project, id: &str, kind: &str) -> Vec<Value> {
    let journal =
        std::fs::read_to_string(project.home.join(format!("sessions/{id}/journal.jsonl"))).unwrap();
    journal
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|it| it["type"] == kind)
        .collect()
}

pub fn prompts(project: &Project, id: &str) -> Vec<String> {
    entries(project, id, "prompt")
        .iter()
        .map(|it| it["text"].as_str().unwrap().to_owned())
        .collect()
}

/// Ends the engines that a page has started, however the test ends.
pub struct Engines<'a>(pub &'a Project);

impl Drop for Engines<'_> {
    fn drop(&mut self) {
        super::end_engines(self.0);
    }
}
