//! The scheduler and the Agents view, against a scripted model of fixed latency.

use std::time::Duration;

use crate::support::*;
use crate::timing::{median, percentile, timed};

const LATENCY: Duration = Duration::from_secs(1);
const RUNS: usize = 3;

/// A task's id, its number of replies, and the tasks that it depends on.
type Task<'a> = (&'a str, usize, &'a [&'a str]);

pub fn measure() {
    let ids: Vec<_> = (0..64).map(|number| format!("t{number}")).collect();
    let independent =
        |count: usize| Vec::from_iter(ids[..count].iter().map(|id| (&**id, 3, &[][..])));
    let one = run_time(&independent(1), 10);
    for count in [10, 64] {
        let time = run_time(&independent(count), count);
        println!(
            "{count} independent tasks: {time:.2?}, {:.2} times one ({one:.2?})",
            time.div_duration_f64(one)
        );
    }
    // Waiting for whole batches would take 13 replies, and starting in the plan's order 11.
    let uneven: [Task<'_>; 8] = [
        ("a", 2, &[]),
        ("b", 2, &[]),
        ("c", 2, &[]),
        ("long", 6, &[]),
        ("first", 2, &[]),
        ("second", 4, &["first"]),
        ("third", 3, &["second"]),
        ("join", 2, &["a", "long"]),
    ];
    let (time, critical) = (run_time(&uneven, 3), LATENCY * 9);
    println!(
        "an uneven graph: {time:.2?}, {:.2} times its critical path",
        time.div_duration_f64(critical)
    );
    key_latency(&repository(100), &[]);
}

pub fn repository(files: usize) -> Project {
    let project = Project::new();
    for number in 0..files {
        project.write(
            &format!("{}/{number}.txt", number / 100),
            format!("file {number}\n").repeat(100),
        );
    }
    project.commit_all();
    project
}

/// Each task writes a file at every reply but its last, and has a check.
fn plan(project: &Project, graph: &[Task<'_>]) {
    let task = |(id, replies, after): &Task<'_>| {
        let steps = (1..*replies).map(|step| write(id, &step.to_string())).chain([say("Done.")]);
        // `key_latency` stops when the first agent has finished.
        let steps = steps.map(|reply| reply.after(|| std::thread::sleep(LATENCY)).optional());
        // The main agent does a plan of one task itself.
        project.model.play_for(
            &if graph.len() == 1 { "Carry out".into() } else { format!("Your task is {id}:") },
            steps,
        );
        json!({"id": id, "title": id, "after": after, "files": [id], "checks": [format!("test -f {id}")]})
    };
    let tasks: Vec<_> = graph.iter().map(task).collect();
    project.write("../plan.json", json!({"goal": "Many files", "tasks": tasks}).to_string());
}

fn run_time(graph: &[Task<'_>], jobs: usize) -> Duration {
    let once = |_| {
        let project = repository(100);
        plan(&project, graph);
        timed(|| {
            project
                .reins(&["run", "--json", "--plan", "../plan.json", "--jobs", &jobs.to_string()])
                .assert_ends("verified", 0)
        })
    };
    median((0..RUNS).map(once).collect())
}

/// Times each key until its frame is drawn, for as long as all the agents work.
pub fn key_latency(project: &Project, flags: &[&str]) {
    let ids: Vec<_> = (0..64).map(|number| format!("t{number}")).collect();
    plan(project, &Vec::from_iter(ids.iter().map(|id| (&**id, 12, &[][..]))));
    let terminal = project.open(&[&["--plan", "../plan.json", "--jobs", "64"], flags].concat(), []);
    terminal.expect("y approve");
    while !terminal.expect("").contains("[Agents") {
        terminal.press("y");
        std::thread::sleep(LATENCY / 2);
    }
    terminal.expect("[Agents 64]");
    let mut times = Vec::new();
    for sign in ["z all panes", "z zoom"].into_iter().cycle() {
        times.push(timed(|| (terminal.press("z"), terminal.expect(sign))));
        if !terminal.expect("").contains("[Agents 64]") {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let (count, slow) = (times.len(), percentile(times.clone(), 99));
    println!("64 agents, {count} keys: median {:.1?}, 99th percentile {slow:.1?}", median(times));
}
