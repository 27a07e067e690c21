//! The benchmarks that Reins has targets for, with the sandbox, the journal and checkpoints on.

use std::thread::sleep;
use std::time::Duration;

use crate::support::*;
use crate::timing::{LONG_TIMEOUT, median, percentile, timed};
use crate::timing_server::{Answer, TimingServer, Turn};
use crate::usage::Usage;

const RUNS: usize = 15;
const LONG_RUN: [&str; 4] = ["run", "--max-turns", "10000", "go"];
const ENTRIES: usize = 10_000;
/// Each turn reads a file, which makes two entries: a reply and a result.
const TURNS: usize = ENTRIES / 2;

/// A repository of files of 100 lines, in folders of 100.
pub fn repository(files: usize) -> Project {
    let project = Project::new();
    for number in 0..files {
        project.write(&file(number), format!("a line of file {number}\n").repeat(100));
    }
    project.shell("git init -q");
    project
}

fn file(number: usize) -> String {
    format!("{}/{number}.txt", number / 100)
}

pub fn start() {
    let project = repository(50);
    let server = TimingServer::serve(&project, "chat", |_, _| Answer::AtOnce(say("Done.")));
    let launch = |_| {
        let mut terminal = None;
        timed(|| {
            let terminal = terminal.insert(project.open(&[], []));
            terminal.press("x");
            terminal.expect("› x");
        })
    };
    println!(
        "launch until the session is drawn, and a key after it: {:.1?}",
        median((0..RUNS).map(launch).collect())
    );
    let run = |_| timed(|| project.reins(&["run", "go"]).succeeded());
    println!("a run of one reply: {:.1?}", median((0..RUNS).map(run).collect()));
    println!("its request: {} bytes", server.turns()[0].bytes);
}

/// Measures an idle session after a sandboxed command, once the thread pool has shut down.
pub fn idle() {
    let project = repository(50);
    let terminal = project.open(&["go"], [bash("echo >> 0/0.txt")]);
    terminal.expect("unverified");
    sleep(Duration::from_secs(12));
    let (before, drawn) = (Usage::of(terminal.pid()), terminal.raw().len());
    sleep(Duration::from_secs(10));
    let after = Usage::of(terminal.pid());
    println!(
        "10 idle seconds: {} wakeups, {} bytes drawn, {:.1} MB",
        after.wakeups.abs_diff(before.wakeups),
        terminal.raw().len() - drawn,
        after.megabytes
    );
}

fn markdown_of_size(bytes: usize) -> String {
    let section = |number| {
        format!(
            "## Step {number}\n\nThe **scanner** in `scan_{number}.rs` takes *one* token at a time, \
             and stops at the first that it does not know.\n\n- a point\n- and another\n\n\
             ```rust\nfn step_{number}(text: &str) -> usize {{\n    text.len() + {number}\n}}\n```\n\n\
             | step | cost |\n|---|---|\n| {number} | low |\n\n"
        )
    };
    (0..bytes / section(0).len()).map(section).collect()
}

pub fn markdown() {
    for (kilobytes, pause) in [(200, Duration::from_millis(2)), (2_000, Duration::from_micros(200))]
    {
        let project = repository(50);
        TimingServer::serve(&project, "chat", move |_, _| {
            Answer::Streamed(markdown_of_size(kilobytes * 1000) + "THE END", pause)
        });
        let terminal = project.open(&[], []);
        let before = Usage::of(terminal.pid());
        terminal.send("go");
        terminal.expect("answered");
        let after = Usage::of(terminal.pid());
        let cpu = after.cpu - before.cpu;
        println!(
            "streaming {kilobytes} KB of Markdown: {cpu:.2?} of CPU, {:.0} MB",
            after.megabytes
        );
    }
}

/// Runs `count` turns of `step`, and returns the timing of each request.
pub fn take_turns(
    project: &Project,
    wire: &str,
    count: usize,
    step: fn(usize) -> Reply,
) -> Vec<Turn> {
    let server = TimingServer::serve(project, wire, move |number, body| {
        let head = String::from_utf8_lossy(&body[..body.len().min(20_000)]).to_lowercase();
        let wants_summary =
            [r#""tool_choice""#, r#""mode":"none""#].iter().any(|it| head.contains(it));
        Answer::AtOnce(if wants_summary || number >= count { say("Done.") } else { step(number) })
    });
    Run::with_timeout(project.spawn(&LONG_RUN), LONG_TIMEOUT).succeeded();
    server.turns()
}

pub fn reading(number: usize) -> Reply {
    read(&file(number % 50))
}

fn median_overhead(turns: &[Turn]) -> Duration {
    median(turns.iter().map(|turn| turn.overhead).collect())
}

pub fn turns() {
    let running = |number| bash(&format!("true {number}"));
    for (name, step) in [("reads a file", reading as fn(_) -> _), ("runs a command", running)] {
        for wire in WIRES {
            let turns = take_turns(&repository(50), wire, TURNS, step);
            // The context fills and is cleared again and again, so the late figure spans 1,000 turns.
            let (early, late) = (&turns[25..75], &turns[TURNS - 1_000..TURNS]);
            let size =
                |turns: &[Turn]| turns.iter().map(|it| it.bytes).sum::<usize>() / turns.len();
            println!(
                "a turn that {name}, {wire}: {:.2?} at turn 50 ({} KB), {:.2?} at 5,000 ({} KB): {:.2} times",
                median_overhead(early),
                size(early) / 1000,
                median_overhead(late),
                size(late) / 1000,
                median_overhead(late).div_duration_f64(median_overhead(early)),
            );
            // A command's cost does not depend on the wire.
            if name == "runs a command" {
                break;
            }
        }
    }
}

pub fn many_files() {
    for files in [1_000, 100_000] {
        let project = repository(files);
        // Files that are only seconds old are read again at every snapshot.
        sleep(Duration::from_secs(3));
        let writing = |number| bash(&format!("echo {number} >> 0/0.txt"));
        let [writes, reads] =
            [writing, reading].map(|step| take_turns(&project, "chat", 200, step));
        println!(
            "{files} files: a turn that reads {:.2?}, one whose command changes a file {:.2?}",
            median_overhead(&reads[1..]),
            median_overhead(&writes[1..])
        );
    }
}

pub fn long_history() {
    let project = repository(50);
    take_turns(&project, "chat", TURNS, reading);
    let entries = project.reins(&["log", "--json"]).stdout.lines().count();
    let resume = |_| {
        let mut terminal = None;
        let time = timed(|| terminal.insert(project.open(&["-c"], [])).expect("○ answered"));
        terminal.unwrap().quit();
        time
    };
    let megabytes = project.journal().metadata().unwrap().len() / 1_000_000;
    let time = median((0..RUNS).map(resume).collect());
    println!("resuming {entries} entries ({megabytes} MB): {time:.1?}");
    key_latency(&project);
}

/// Times each key until its frame is drawn, while 16 agents each stream 2,000 bytes a second.
fn key_latency(project: &Project) {
    TimingServer::serve(project, "chat", |_, _| {
        Answer::Streamed(markdown_of_size(200_000), Duration::from_millis(20))
    });
    let task = |id| json!({"id": format!("t{id}"), "title": "Talk", "files": [format!("t{id}")]});
    let plan = json!({"goal": "Talk at once", "tasks": (0..16).map(task).collect::<Value>()});
    project.write("../plan.json", plan.to_string());
    let terminal = project.open(&["-c", "--plan", "../plan.json", "--jobs", "16"], []);
    terminal.resize(160, 48);
    terminal.expect("y approve");
    while !terminal.expect("").contains("[Agents") {
        terminal.press("y");
        sleep(Duration::from_millis(500));
    }
    terminal.expect("[Agents 16]");
    terminal.expect("Step 3");
    let report = |view: &str, keys: [(&str, &str); 2]| {
        let press = |(key, sign): (&str, &str)| {
            sleep(Duration::from_micros(fastrand::u64(10_000..40_000)));
            timed(|| (terminal.press(key), terminal.expect(sign)))
        };
        let times: Vec<_> = keys.into_iter().cycle().take(600).map(press).collect();
        let slow = percentile(times.clone(), 99);
        println!("key to screen, {view}: median {:.1?}, 99th percentile {slow:.1?}", median(times));
    };
    report("16 panes", [("z", "z all panes"), ("z", "z zoom")]);
    terminal.click("Session");
    terminal.press("ac");
    report("typing", [("\x7fb", "› ab"), ("\x7fc", "› ac")]);
}
