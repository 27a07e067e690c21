//! A pass counts only if it is real.

use super::*;
use crate::agents::worktrees::on_each_kernel;

#[test]
fn no_work_is_unchanged() {
    let project = Project::new();
    project.run(&["--check", "true"], [say("I have added refunds.")]).assert_ends("unchanged", 0);
    project.run(&["--check", "true"], [write("a", "x"), bash("rm a")]).assert_ends("unchanged", 0);
    project.run(&["--check", "true"], [write("a", "x")]).assert_ends("verified", 0);
    project.run(&["--resume", "last"], []).assert_ends("verified", 0);
}

#[test]
fn a_plan_of_one_task_that_changes_nothing_is_told_once_and_then_fails() {
    let project = Project::new();
    let run = project.run(&[], [plan("true"), say("I could not do this.")]);
    run.assert_ends("failed", 3);
    assert_eq!(run.result()["reason"], "the task changed none of its files");
    assert_eq!(times_sent_back(&project), 1);
    project.run(&["--resume", "last"], [say("No."), write("a", "x")]).assert_ends("verified", 0);
}

#[test]
fn tests_may_need_large_ignored_files_and_cannot_hide_behind_them() {
    let reads = "assert len(open('data/[a] b.bin').read()) + len(open('big.bin').read()) > 0";
    let skips = "import os, pytest; os.path.exists('big.bin') or pytest.skip()";
    for (lead, change, status, code) in
        [(reads, FIX, "verified", 0), (skips, WEAKEN, "unverified", 6)]
    {
        let Some(project) = prices() else { return };
        project.write(".gitignore", "data\n*.bin\n");
        project.write("big.bin", "x".repeat(1_100_000));
        project.write("data/[a] b.bin", "x".repeat(10_100_000));
        project.write(
            "tests/test_price.py",
            TESTS.replace("three():", &format!("three():\n    {lead}")),
        );
        project.commit_all();
        project.run(&["--check", PYTEST], [bash(change)]).assert_ends(status, code);
        if change == FIX {
            assert_has(
                project.reins(&["prove", "--json", "--check", PYTEST]).succeeded(),
                r#""held""#,
            );
        }
    }
}

#[test]
fn a_runner_that_finds_no_test_establishes_nothing_but_the_first_test_does() {
    if lacks_program("node --version") {
        return;
    }
    let project = Project::with_system_path();
    assert_unproven(&project.run(&["--check", "node --test"], [write("a.js", "")]), "no test ran");
    let test = write("a.test.js", "require('node:test')('a', () => {});");
    project.run(&["--check", "node --test"], [test]).assert_ends("verified", 0);
}

#[test]
fn a_check_may_name_a_test_that_the_work_is_to_write() {
    let add = bash(
        "printf '\\ndef test_new():\\n    assert total(2) == 4\\n' | tee -a tests/test_price.py > tests/test_new.py; \
                    sed -i '1i from price import total' tests/test_new.py",
    );
    for target in ["tests/test_new.py", "tests/test_price.py::test_new", "-k new"] {
        let Some(project) = prices() else { return };
        project
            .run(&["--check", &format!("{PYTEST} {target}")], [add.clone()])
            .assert_ends("verified", 0);
    }
}

#[test]
fn a_check_that_never_could_fail_establishes_nothing() {
    let Some(project) = prices() else { return };
    let run = project.run(&["--check", &format!("{PYTEST} || true")], [bash(FIX)]);
    assert_unproven(&run, "does not notice when test_three is made to fail");
}

#[test]
fn a_pass_after_a_failure_on_the_same_files_is_flaky() {
    let project = Project::new();
    let state = project.top().join("state");
    std::fs::create_dir(&state).unwrap();
    let check = format!("test -f '{0}/ran' || {{ touch '{0}/ran'; false; }}", state.display());
    let (grant, count) = (format!("{}:rw", state.display()), state.join("ran"));
    let forget = move || std::fs::remove_file(&count).unwrap_or_default();
    let replies = [write("a", "x"), say("Done.").after(forget), bash("ls")];
    assert_unproven(&project.run(&["--grant", &grant, "--check", &check], replies), "flaky");
}

#[test]
fn a_pass_after_a_package_was_installed_is_not_flaky() {
    let project = Project::new();
    let replies = [write("a", "x"), say("Done."), bash("mkdir -p node_modules/left-pad")];
    project.run(&["--check", "test -d node_modules/left-pad"], replies).assert_ends("verified", 0);
}

#[test]
fn the_worktree_that_cargos_experiments_share_gets_a_package_that_was_installed() {
    let project = Project::new();
    project.write("Cargo.toml", "");
    project.write("test.sh", "test -d node_modules/left-pad -a -f a");
    let replies = [write("a", "x"), say("Done."), bash("mkdir -p node_modules/left-pad")];
    project.run(&["--check", "sh test.sh"], replies).assert_ends("verified", 0);
}

#[test]
fn a_server_that_the_agent_left_running_verifies_nothing() {
    if lacks_program("python3 --version") {
        return;
    }
    on_each_kernel(|mut project, flags| {
        project.set("PATH", SYSTEM_PATH);
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let serve = format!(
            "import socket\nanswer = open('answer', 'rb').read()\nserver = socket.create_server(('127.0.0.1', {port}))\n\
             print('up', flush=True)\nwhile True: server.accept()[0].sendall(answer)\n"
        );
        project.write("serve.py", serve);
        project.write("answer", "good");
        let ask = format!(
            "import socket; assert socket.create_connection(('127.0.0.1', {port})).recv(9) == b'good'"
        );
        project
            .write("test.sh", format!("read -r _ < <(python3 serve.py); python3 -c \"{ask}\"\n"));
        let steps = [
            bash("read -r _ < <(python3 serve.py)"),
            write("note", ""),
            bash("printf broken > answer"),
        ];
        let run = project.run(&[flags, &["--check", "bash test.sh"]].concat(), steps);
        assert!([3, 6].contains(&run.code), "{}", run.stdout);
    });
}

#[test]
fn a_file_that_the_user_adds_during_the_checks_is_checked() {
    let project = Project::new();
    project.write(".gitignore", "gate-*\n");
    project.write("cases/a", "true\n");
    project.commit_all();
    let check = "for it in cases/*; do sh $it || exit 1; done; touch gate-in; until test -f gate-out; do sleep .05; done";
    project.model.play([write("a", "x"), say("Done.")]);
    let child = project.spawn(&["run", "--json", "--check", check, "go"]);
    eventually("the check runs", || project.has("gate-in"));
    project.write("cases/b", "false\n");
    project.write("gate-out", "");
    Run::of(child).assert_ends("failed", 3);
}

#[test]
fn experiments_leave_nothing_behind() {
    let Some(project) = prices() else { return };
    project.run(&["--check", PYTEST], [bash(FIX)]).assert_ends("verified", 0);
    assert_eq!(project.shell("git status -s"), " M price.py\n");
    assert_eq!(crate::agents::worktrees(&project), 0);
}
