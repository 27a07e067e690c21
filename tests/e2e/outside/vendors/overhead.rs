//! What Reins adds to a vendor's turn: the same script with Claude Code alone, and through Reins.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::programs::{Vendor, signed_in};
use crate::outside::outside;
use crate::support::*;

const RUNS: usize = 9;
const CALLS: usize = 20;

/// The time to the first request, and then the times from one request to the next.
fn measure(project: &Project, step: impl Fn(usize) -> Reply, run: impl Fn()) -> Vec<Duration> {
    let arrivals = Arc::new(Mutex::new(vec![Instant::now()]));
    project.model.play((0..CALLS).map(step).chain([say("Done.")]).map(|reply| {
        let arrivals = arrivals.clone();
        reply.after(move || arrivals.lock().unwrap().push(Instant::now()))
    }));
    run();
    arrivals.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
#[ignore = "a measurement, to be run with --nocapture"]
fn of_a_turn_of_claude_code() {
    let Some(project) = signed_in(&[Vendor::Claude]) else { return };
    (0..CALLS).for_each(|number| drop(project.write(&number.to_string(), "a line\n")));
    let alone = |servers: Value| {
        let mut claude = project.command(Vendor::Claude.executable());
        claude.args([
            "go",
            "--print",
            "--tools=",
            "--setting-sources=",
            "--no-session-persistence",
        ]);
        claude.args(["--permission-mode=dontAsk", "--allowedTools=mcp__reins"]);
        claude.arg(format!("--mcp-config={}", json!({"mcpServers": servers})));
        claude.env("ANTHROPIC_BASE_URL", project.model.url.replace("/v1", wires::vendors::PATH));
        Run::command(claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")).succeeded();
    };
    let echo = |number: usize| call("echo", json!({"message": number.to_string()}));
    let server =
        json!({"command": outside("node_modules/.bin/mcp-server-everything"), "alwaysLoad": true});
    let through_reins = || drop(project.reins(&["run", "go"]).succeeded());
    let mut times = [const { Vec::new() }; 4];
    // The two take turns, so that other load on the machine slows both.
    for _ in 0..RUNS {
        // That server's own start is not the program's, so the start is timed without it.
        times[0].push(measure(&project, echo, || alone(json!({})))[0]);
        times[1].extend(measure(&project, echo, || alone(json!({"reins": server}))).drain(1..));
        assert_has(project.model.last().last("tool"), "Echo");
        let mut gaps = measure(&project, |number| read(&number.to_string()), through_reins);
        assert_has(project.model.last().last("tool"), "a line");
        times[2].push(gaps.remove(0));
        times[3].extend(gaps);
    }
    let [bare_start, bare_step, start, step] = times.map(|mut times| {
        times.sort();
        times[times.len() / 2]
    });
    println!("to the first request: {bare_start:.1?} alone, {start:.1?} through Reins");
    println!("from one request to the next: {bare_step:.1?} alone, {step:.1?} through Reins");
}
