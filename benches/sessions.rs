//! How long the view of all sessions takes to open.

use std::fs;

use crate::support::*;
use crate::timing::{median, timed};

const SESSIONS: usize = 2_000;
const RUNS: usize = 15;
const READS: usize = 20;

pub fn measure() {
    let project = Project::new();
    project.write("a.txt", "a line of the file\n".repeat(200));
    project.commit_all();
    let reads = (1..=READS).map(|line| call("read", json!({"path": "a.txt", "offset": line})));
    project.run(&[], reads.chain([write("b.txt", "new")])).succeeded();
    let journal = fs::read_to_string(project.journal()).unwrap();
    for number in 1..SESSIONS {
        let folder = project.home.join(format!("sessions/{number:010x}"));
        fs::create_dir(&folder).unwrap();
        let journal = journal.replace("do the task", &format!("do task {number}"));
        fs::write(folder.join("journal.jsonl"), journal).unwrap();
    }
    let terminal = project.open(&[], []);
    let open = |_| {
        let sign = format!("{SESSIONS} sessions");
        let time = timed(|| (terminal.press(key::ctrl('s')), terminal.expect(&sign)));
        terminal.press(key::ctrl('s'));
        terminal.expect("[Session]");
        time
    };
    println!(
        "{SESSIONS} sessions of {} KB, with no summary saved: {:.1?}",
        journal.len() / 1000,
        open(0)
    );
    println!("from then on, from key to screen: {:.1?}", median((0..RUNS).map(open).collect()));
}
