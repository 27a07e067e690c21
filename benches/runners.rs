//! Tasks on other machines: the start on a node, the bytes that are sent, and the cost to the coordinator.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;

use crate::agents::{key_latency, repository};
use crate::support::*;
use crate::timing::{LONG_TIMEOUT, median, percentile};
use crate::usage::Usage;

const RUN: [&str; 6] = ["run", "--json", "--plan", "../plan.json", "--runner", "far"];
const WARM_RUNS: usize = 7;
const STEPS: usize = 10;
const IDLE_TIME: Duration = Duration::from_secs(20);

fn save_plan(project: &Project, ids: &[String]) {
    let task = |id: &String| json!({"id": id, "title": id, "files": [id], "checks": [format!("test -f {id}")]});
    project.write(
        "../plan.json",
        json!({"goal": "Files", "tasks": ids.iter().map(task).collect::<Value>()}).to_string(),
    );
}

/// Edits three files, as a user does between tasks, and runs a task that writes one. Returns when
/// its first request came.
fn run_task(project: &Project, number: usize) -> Timestamp {
    for folder in 0..3 {
        project.write(
            &format!("{folder}/{}.txt", folder * 100),
            format!("edit {number}\n").repeat(100),
        );
    }
    let (id, asked_at) = (format!("t{number}"), Arc::new(Mutex::new(None)));
    let noted = asked_at.clone();
    let first = write(&id, "x").after(move || *noted.lock().unwrap() = Some(Timestamp::now()));
    project.model.play_for(&format!("Your task is {id}:"), [first]);
    save_plan(project, &[id]);
    Run::with_timeout(project.spawn(&RUN), LONG_TIMEOUT).assert_ends("verified", 0);
    asked_at.lock().unwrap().unwrap()
}

/// From Slurm's grant to the task's first request to its model. Needs root and Slurm.
pub fn warm_start() {
    for files in [1_000, 50_000] {
        let mut project = repository(files);
        project.configure("runners.far.slurm = ['--nodelist=n1']");
        let mut cluster = Cluster::start(&mut project, false);
        let mut start = |number| {
            let (asked_at, log) =
                (run_task(&project, number), cluster.admin("grep NodeList=n1 $folder/head.log"));
            let grant = log.lines().last().unwrap();
            let granted_at: Timestamp = format!("{}Z", &grant[1..24]).parse().unwrap();
            asked_at.duration_since(granted_at).unsigned_abs()
        };
        let (cold, warm) = (start(0), Vec::from_iter((1..=WARM_RUNS).map(start)));
        let slowest = percentile(warm.clone(), 99);
        println!(
            "{files} files: {cold:.2?} on an empty node; warm, median {:.2?} and at most {slowest:.2?}",
            median(warm)
        );
    }
}

fn over_local_pipes(project: &Project, command: &str) {
    project.configure(&format!(
        "[runners.far]\ncommand = {command}\nfolder = '{}/node'",
        project.top().display()
    ));
}

pub fn measure() {
    bytes_sent();
    let project = repository(100);
    over_local_pipes(&project, "['env']");
    key_latency(&project, &["--runner", "far"]);
}

pub fn coordinator() {
    [256, 64, 1].into_iter().for_each(many_tasks);
}

fn bytes_sent() {
    let project = repository(50_000);
    over_local_pipes(
        &project,
        &format!("['sh', '-c', 'tee {0}/up | sh | tee {0}/down']", project.top().display()),
    );
    for number in 1..=3 {
        run_task(&project, number);
        let [up, down] =
            ["up", "down"].map(|name| project.top().join(name).metadata().unwrap().len() / 1_000);
        println!("50,000 files, task {number}: {up} KB to the node, {down} KB back");
    }
}

/// Each task writes a file and runs commands, and then waits for its model until all have done so.
fn many_tasks(count: usize) {
    let (project, gate, arrived) =
        (repository(100), Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    over_local_pipes(&project, "['env']");
    let ids: Vec<_> = (0..count).map(|number| format!("t{number}")).collect();
    for id in &ids {
        let steps = (1..STEPS).map(|step| bash(&format!("echo {step} >> {id}")));
        let (arrived, gate) = (arrived.clone(), gate.clone());
        let last = say("Done.").after(move || {
            arrived.fetch_add(1, Ordering::Relaxed);
            drop(gate.read())
        });
        project.model.play_for(
            &format!("Your task is {id}:"),
            [write(id, "0\n")].into_iter().chain(steps).chain([last]),
        );
    }
    save_plan(&project, &ids);
    let closed = gate.write();
    let mut reins = project.spawn(&[&RUN[..], &["--jobs", &count.to_string()]].concat());
    let (pid, output) = (reins.id(), reins.stdout.take().unwrap());
    let output = std::thread::spawn(|| std::io::read_to_string(output).unwrap());
    while arrived.load(Ordering::Relaxed) < count {
        assert!(is_alive(pid), "{}", output.join().unwrap());
        sleep(Duration::from_millis(200));
    }
    let busy = Usage::of_one(pid);
    sleep(IDLE_TIME);
    let (idle, all) = (Usage::of_one(pid), Usage::of(pid));
    let [files, threads] = ["fd", "task"]
        .map(|name| std::fs::read_dir(format!("/proc/{pid}/{name}")).unwrap().count());
    drop(closed);
    // A process that has ended keeps its times until it is waited for.
    while is_alive(pid) {
        sleep(Duration::from_millis(200));
    }
    let last = Usage::of_one(pid).cpu;
    let (output, each) = (output.join().unwrap(), count as u32);
    assert!(reins.wait().unwrap().success(), "{output}");
    println!(
        "{count} tasks of {STEPS} steps: {:.0} MB ({:.0} MB at their busiest), {files} descriptors, {threads} threads; \
         CPU for each: {:.1?} to start and work, {:.1?} to check and merge, {:.1?} an idle second; {} nodes lost; {:.0} MB with the nodes",
        idle.megabytes,
        busy.megabytes,
        busy.cpu / each,
        (last - idle.cpu) / each,
        (idle.cpu - busy.cpu) / each / IDLE_TIME.as_secs() as u32,
        output.matches("was lost").count(),
        all.megabytes,
    );
}
