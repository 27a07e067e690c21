//! `reins sandbox`, and what each kind of kernel gives.

use rustix::process::Signal;

use super::SANDBOXED;
use crate::support::*;

#[test]
fn reins_sandbox_passes_on_streams_arguments_and_the_exit_code() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    let run = project.confined(&[], "echo out; echo err >&2; exit 7");
    assert_eq!((run.code, &*run.stdout), (7, "out\n"));
    assert!(run.stderr.ends_with("err\n"));
    project.shell(&format!("echo in | '{BINARY}' sandbox -- sh -c 'cat; echo \"$1\" > /dev/stdout' - '$(two  words)' >> ../log"));
    assert_has(project.text("../log"), "$(two  words)");
    assert_eq!(project.confined(&[], "kill -TERM $$").code, 143);
    assert_eq!(project.reins(&["sandbox", "--", "no-such-program"]).code, 127);
    let missing = project.confined(&["--grant", "absent"], "true");
    assert_eq!(missing.code, 2);
    assert_has(missing.stderr, "cannot grant absent");
}

#[test]
fn each_kernel_shows_its_level_and_what_is_missing() {
    if lacks_full_sandbox() {
        return;
    }
    for (kernel, level, header, warning) in [
        (Kernel::AsItIs, "full", "· sandboxed", ""),
        (Kernel::NoNamespaces, "partial", "· partial sandbox", "can list other processes"),
        (Kernel::Container, "partial", "· partial sandbox", "by port number only"),
        (Kernel::NoLandlock, "partial", "· partial sandbox", "named pipes"),
        (Kernel::Bare, "none", "· no sandbox", "--no-sandbox"),
    ] {
        let mut project = Project::new();
        project.kernel = kernel;
        let run = project.run(&[], []);
        assert_eq!(run.events("session")[0]["sandbox"], level);
        assert_eq!(run.notices().is_empty(), warning.is_empty());
        assert_has(run.notices(), warning);
        project.open(&[], []).expect(header);
    }
}

#[test]
fn without_a_sandbox_auto_asks_and_run_refuses_but_the_demo_runs() {
    if lacks_linux() {
        return;
    }
    let mut project = Project::new();
    project.kernel = Kernel::Bare;
    assert_has(project.run(&[], [bash("touch ran")]).output(0, false), "--no-sandbox");
    assert_has(project.confined(&[], "touch ran").stderr, "--no-sandbox");
    assert!(!project.has("ran"));
    assert_has(project.reins(&["demo"]).succeeded(), "✓ verified");

    let terminal = project.open(&["go"], [bash("touch ran")]);
    assert_has(terminal.expect("y run"), "It is not sandboxed");
    terminal.press("y");
    terminal.expect("Done.");
    assert!(project.has("ran"));
}

#[test]
fn even_a_daemon_dies_with_reins_and_the_temporary_folder_goes_too() {
    if lacks_full_sandbox() {
        return;
    }
    for kernel in SANDBOXED {
        let mut project = Project::new();
        project.kernel = kernel;
        let daemon = "trap '' TERM; touch $TMPDIR/$MARK; setsid -f sh -c 'echo $$ > pid; sleep 600'; sleep 600";
        let mark = format!("mark{}", project.top().file_name().unwrap().display());
        project.set("MARK", &mark);
        project.model.play([bash(daemon)]);
        let child = project.spawn(&["run", "go"]);
        project.pid("pid");
        let is_kept = || {
            !project.shell(&format!("ls /tmp/reins-*/*/t/{mark} 2>/dev/null || true")).is_empty()
        };
        assert!(is_kept());
        signal(child.id(), Signal::KILL);
        Run::of(child);
        eventually("everything was gone", || project.processes().is_empty() && !is_kept());
    }
}

#[test]
fn a_command_that_kills_its_supervisor_goes_with_it() {
    if lacks_full_sandbox() {
        return;
    }
    let project = Project::new();
    let steps = [
        bash("echo $$ > pid; kill -9 $PPID; sleep 600"),
        bash("while ps -p $(cat pid); do sleep 0.01; done"),
    ];
    let run = project.run(&[], steps);
    assert_has(run.output(0, false), "killed");
    run.output(1, true);
}

#[test]
fn in_plan_mode_commands_run_but_write_nothing() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    project.write("a", "kept");
    let run = project
        .run(&["--mode", "plan"], [bash("cp a $TMPDIR && cat $TMPDIR/a"), bash("echo x > a")]);
    assert_eq!(run.output(0, true), "kept");
    assert_has(run.output(1, false), "In plan mode");
    assert_eq!(project.text("a"), "kept");
}

#[test]
fn a_file_that_the_users_shell_left_open_does_not_reach_a_command() {
    if lacks_sandbox() || lacks_linux() {
        return;
    }
    let project = Project::new();
    let attempt = |flag| {
        project.shell(&format!(
            "'{BINARY}' sandbox {flag} -- sh -c 'echo x >&7' 7> ../log || true; cat ../log"
        ))
    };
    assert_eq!([attempt("--no-sandbox"), attempt("")], ["x\n", ""]);
}

#[test]
fn what_a_command_leaves_running_after_plan_mode_has_begun_is_stopped() {
    let project = Project::new();
    let terminal = project
        .open(&["go"], [bash("sleep 600 & echo $! > pid; until [ -f go ]; do sleep 0.01; done")]);
    let job = project.pid("pid");
    terminal.press(key::SHIFT_TAB);
    terminal.expect("· plan ·");
    project.write("go", "");
    terminal.expect("Done.");
    assert!(!is_alive(job));
}

#[test]
fn a_jobs_denial_is_explained_too() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    let job = bash("(until [ -f go ]; do sleep 0.01; done; touch ../out; touch tried) &");
    let steps = [
        job,
        bash("touch go; until [ -f tried ]; do sleep 0.01; done"),
        call("job", json!({"id": 1})),
    ];
    assert_has(project.run(&[], steps).output(2, true), "outside the workspace");
}
