//! Runners that are set up wrongly, or lead to a machine that is not like ours.

use super::*;
use crate::doctor::healthy;

/// Why the task of a run on the runner with these settings has failed.
fn failure(project: &Project, settings: &str) -> String {
    project.configure(&format!(
        "[runners.box]\nfolder = '{}/node'\n{settings}",
        project.top().display()
    ));
    let run = carry_out(project, &ON_BOX, &[task("a", &["a"], json!({}))], &[]);
    assert_eq!((run.code, project.model.requests().len()), (3, 0), "{}", run.stdout);
    run.events("error")[0].to_string()
}

#[test]
fn a_mistake_in_the_settings_is_named_before_any_work() {
    let project = Project::new();
    for (settings, complaint) in [
        ("", "Add it under [runners]"),
        ("runners.gpu.slurm = []", "Your settings have gpu"),
        ("runners.box.resources = ['gpu']", "leads nowhere"),
        ("runners.local.slurm = []", "means this machine"),
        ("runners.box.command = ['ssh box']", "its own string"),
        ("runners.box.slurm = ['--output=job.log']", "over its input and output"),
    ] {
        project.configure(settings);
        let run = project.reins(&["run", "--runner", "box", "go"]);
        assert_has(&run.stderr, complaint);
        assert_eq!(run.code, 2);
    }
}

#[test]
fn a_runner_that_cannot_start_fails_its_task_in_its_own_words() {
    let project = Project::new();
    for (settings, complaint) in [
        ("command = ['no-such-program']", "cannot run no-such-program"),
        (
            r#"command = ['sh', '-c', 'printf "\033[2JPermission denied\n" >&2']"#,
            "runner box: Permission denied",
        ),
        (
            "command = ['env']\ninit = 'echo no such module; false'",
            "no such module; the runner's init failed",
        ),
    ] {
        assert_has(failure(&project, settings), complaint);
    }
    project.configure("runners.box = { command = ['env'], folder = '~/$NO_SCRATCH/reins' }");
    let run = carry_out(&project, &ON_BOX, &[task("a", &["a"], json!({}))], &[]);
    assert_has(run.events("error")[0].to_string(), "NO_SCRATCH: unbound variable");
}

#[test]
fn a_node_of_another_system_gets_the_named_binary_or_the_user_is_told_how() {
    let project = Project::new();
    // As on a node without Reins, no file is the user's own binary.
    let far = "command = ['env', 'PATH=/usr/bin:/bin']\ninit = 'users_own=; uname() { echo Plan9 mips; }'";
    let complaint = failure(&project, far);
    ["another system (Plan9 mips)", "name a build for it with `binary`"]
        .iter()
        .for_each(|part| assert_has(&complaint, part));

    let binary = project.write("../for-node", "not a program\n");
    let named = format!("{far}\nbinary = '{}'", binary.display());
    assert_has(failure(&project, &named), "the binary that was sent does not run");

    project.write("../for-node", format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n"));
    project.write("../home/.profile", "echo Welcome; read -r stolen\n");
    carry_out(&project, &ON_BOX, &[simple(&project, "a", json!({}))], &[])
        .assert_ends("unverified", 0);
}

#[test]
fn the_doctor_tries_every_runner() {
    let project = with_box("[runners.away]\ncommand = ['sh', '-c', 'echo No route to host >&2']");
    project.model.play(healthy());
    let run = project.reins(&["doctor"]);
    assert_has(&run.stdout, "runner away: No route to host");
    assert_has(&run.stdout, &format!("box: {}", project.shell("hostname").trim()));
    assert_ne!(run.code, 0);
    expect_no_job(&project);
}
