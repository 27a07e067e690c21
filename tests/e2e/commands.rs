//! The `bash` and `job` tools.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_command_starts_in_the_workspace_with_the_users_path_and_no_stdin_or_key() {
    let mut project = Project::new();
    let tool = project.write(".venv/bin/greet", "#!/bin/sh\necho from the venv");
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    project.set("PATH", &format!("{}:/usr/bin:/bin", tool.parent().unwrap().display()));
    project.set("VIRTUAL_ENV", "active");
    project.set("OPENAI_API_KEY", "secret");
    std::fs::write(project.home.join(".bash_profile"), "PATH=/bin").unwrap();
    let run = project.run(
        &[],
        [bash("cd /"), bash("pwd; greet; cat; echo $VIRTUAL_ENV$OPENAI_API_KEY >&2; exit 7")],
    );
    assert_eq!(
        run.output(1, false),
        format!("{}\nfrom the venv\nactive\n[exit 7]", project.root.display())
    );
}

#[test]
fn no_command_can_reach_the_terminal() {
    let project = Project::new();
    let probe = "echo $((6 * 7))x > /dev/tty && touch reached";
    let control = Terminal::start(&project, "sh", &["-c", probe]);
    control.expect("42x");
    eventually("the control reached it", || {
        std::fs::remove_file(project.root.join("reached")).is_ok()
    });

    let terminal = project.open(&["--check", &format!("! {{ {probe}; }}"), "go"], [bash(probe)]);
    terminal.expect("○ unchanged");
    terminal.send(&format!("!{probe}"));
    terminal.expect("✗ you");
    assert!(!project.has("reached"));
}

#[test]
fn editors_pagers_and_password_prompts_return_at_once() {
    let mut project = Project::new();
    for name in
        ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_ASKPASS"]
    {
        project.set(name, "touch opened; sleep 600 #");
    }
    project.commit_all();
    project.configure("commands.allow = ['git commit --amend', 'git rebase']");
    let script = "git commit --amend --allow-empty && git rebase -i --root && git -p log && \
                  ! printf 'protocol=https\\nhost=localhost\\n' | git credential fill";
    project.run(&[], [call("bash", json!({"command": script, "timeout": 30}))]).output(0, true);
    assert!(!project.has("opened"));
}

#[test]
fn a_timeout_ends_the_whole_tree_and_keeps_the_output() {
    let project = Project::new();
    // `set -m` gives the child a process group of its own, as a daemon has.
    let command = "(set -m; sleep 600 & echo $! > daemon); echo so far; sleep 600";
    let probe = bash("kill -0 $(cat daemon)");
    let run = project.run(&[], [call("bash", json!({"command": command, "timeout": 2})), probe]);
    assert_has(run.output(0, false), "so far\n[It timed out");
    assert_has(run.output(1, false), "No such process");
}

#[test]
fn a_quiet_command_outlives_the_runtimes_idle_threads() {
    let project = Project::new();
    assert_eq!(project.run(&[], [bash("sleep 15; echo awake")]).output(0, true), "awake");
}

#[test]
fn a_server_in_the_background_does_not_hang_the_turn_and_ends_with_the_session() {
    let project = Project::new();
    let chatty = "while :; do echo tick; sleep 0.01; done & echo $! > server";
    let run = project.run(&[], [bash(chatty), bash("ps -p $(cat server)")]);
    assert_has(run.output(0, true), "as job 1");
    run.output(1, true);
    assert_eq!(project.processes(), [0; 0]);
}

#[test]
fn a_job_gives_only_its_new_output_and_can_be_stopped() {
    let project = Project::new();
    let job = "echo first; touch began; until [ -f go ]; do sleep 0.01; done; echo second; echo $$ > pid; sleep 600";
    let wait_for = |file| bash(&format!("until [ -f {file} ]; do sleep 0.01; done"));
    let steps = [
        call("bash", json!({"command": job, "background": true})),
        wait_for("began"),
        call("job", json!({"id": 1})),
        write("go", ""),
        wait_for("pid"),
        call("job", json!({"id": "1", "stop": true})),
        bash("ps -p $(cat pid)"),
        call("job", json!({"id": 9})),
    ];
    let run = project.run(&[], steps);
    assert_has(run.output(0, true) + &run.output(2, true), "first");
    assert_eq!(run.output(5, true), "second\n[stopped]");
    run.output(6, false);
    assert_has(run.output(7, false), "no job 9");
}

#[test]
fn long_output_gives_its_head_and_tail_and_the_rest_in_a_file() {
    let project = Project::new();
    let output = project.run(&[], [bash("seq 200000")]).output(0, true);
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n200000") && output.len() < 17_000);
    let path = output.split("output is in ").nth(1).unwrap().split(" …]").next().unwrap();
    let middle = call("read", json!({"path": path, "offset": 100_000, "limit": 1}));
    let run =
        project.run(&["--resume", "last"], [middle.clone(), bash(&format!("tail -1 {path}"))]);
    assert!(run.output(0, true).starts_with("100000\t100000\n"));
    assert_eq!(run.output(1, true), "200000");
    assert_has(project.run(&[], [middle]).output(0, false), "hidden from you");
}

#[test]
fn a_gigabyte_of_output_costs_neither_context_nor_much_disk() {
    let project = Project::new();
    let run = project.run(
        &[],
        [bash("yes 0123456789 | head -c 1000000000"), bash("head -c 99999 /dev/urandom")],
    );
    assert!(run.output(0, true).len() < 17_000);
    assert!(run.output(1, true).starts_with("[99 KB of binary output"));
    let kilobytes: u64 = project.shell("du -sk \"$HOME\" | cut -f1").trim().parse().unwrap();
    assert!(kilobytes < 110_000, "{kilobytes}");
}

#[test]
fn a_command_that_cannot_start_is_a_result() {
    let project = Project::new();
    assert_has(project.run(&[], [bash("echo \0")]).output(0, false), "cannot start the command");
}

#[test]
fn ctrl_c_ends_run_with_a_result_and_no_process() {
    let project = Project::new();
    project.model.play([bash("echo $$ > pid; sleep 600")]);
    let child = project.spawn(&["run", "--json", "go"]);
    let shell = project.pid("pid");
    signal(child.id(), Signal::INT);
    Run::of(child).assert_ends("interrupted", 130);
    assert!(!is_alive(shell));
}
