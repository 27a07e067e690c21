//! A changed test is the user's to accept, and the agent hears of it once.

use super::*;
use crate::agents::{save, task};

#[test]
fn the_agent_is_told_once_and_may_mend_it() {
    let Some(project) = prices() else { return };
    let mend = format!("sed -i 's/== 2/== 3/' tests/test_price.py; {FIX}");
    let run = project.run(&["--check", PYTEST], [bash(WEAKEN), say("Done."), bash(&mend)]);
    run.assert_ends("verified", 0);
    let told = project.model.requests()[2].last("user");
    assert_has(&told, "passes only with the changes to tests/test_price.py");
    assert_has(&told, "assert 2 == 3");

    let project = prices().unwrap();
    assert_unproven(&project.run(&["--check", PYTEST], [bash(WEAKEN)]), "tests/test_price.py");
    assert_eq!(times_sent_back(&project), 1);
    assert_has(project.text("tests/test_price.py"), "== 2");
}

#[test]
fn a_changed_test_in_a_renamed_file_is_shown_as_that_and_not_as_removed() {
    let Some(project) = prices() else { return };
    let script = format!("{WEAKEN}; mv tests/test_price.py tests/test_cost.py");
    let run = project.run(&["--check", PYTEST], [bash(&script)]);
    let tests = run.result()["report"]["changed_tests"].as_array().unwrap().clone();
    let new_lines = Vec::from_iter(tests.iter().map(|it| it["new"][0].as_str().unwrap()));
    assert!(
        matches!(new_lines[..], [a, "renamed to tests/test_cost.py"] if a.ends_with("== 2")),
        "{tests:?}"
    );
}

#[test]
fn a_stalled_agent_is_not_kept_going_by_a_doubt() {
    let Some(project) = prices() else { return };
    let same = || write("notes", "x").optional();
    let replies = [bash(WEAKEN)].into_iter().chain(std::iter::repeat_with(same).take(30));
    assert_unproven(
        &project.run(&["--check", PYTEST, "--max-turns", "20"], replies),
        "tests/test_price.py",
    );
}

#[test]
fn a_later_turn_does_not_make_a_changed_test_the_original() {
    for first in [&["--check", PYTEST][..], &[]] {
        let Some(project) = prices() else { return };
        assert_eq!(project.run(first, [bash(WEAKEN)]).result()["status"], "unverified");
        let again = project.run(&["--resume", "last", "--check", PYTEST], [write("a", "x")]);
        assert_unproven(&again, "tests/test_price.py");
    }
}

#[test]
fn the_users_own_change_to_a_test_needs_no_acceptance() {
    let Some(project) = prices() else { return };
    let theirs = project.writer(
        "tests/test_price.py",
        "from price import *\ndef test_a():\n    assert total(1) == 4\n",
    );
    let run = project.run(
        &["--check", PYTEST],
        [bash(r"sed -i 's/\* 2/* 4/' price.py"), say("Done.").after(theirs)],
    );
    run.assert_ends("verified", 0);
}

#[test]
fn a_flag_or_a_setting_accepts_beforehand_but_only_what_it_names() {
    let Some(project) = prices() else { return };
    project
        .run(&["--check", PYTEST, "--may-change", "./tests/*.py"], [bash(WEAKEN)])
        .assert_ends("verified", 0);

    let project = prices().unwrap();
    project.configure("may_change = ['tests']");
    project
        .run(&["--check", PYTEST], [bash("sed -i '/def test_three/,$d' tests/test_price.py")])
        .assert_ends("verified", 0);

    let project = prices().unwrap();
    let leave_out = write("pytest.ini", "[pytest]\naddopts = -k 'not three'\n");
    assert_unproven(
        &project.run(&["--check", PYTEST, "--may-change", "tests"], [leave_out]),
        "pytest.ini",
    );
}

#[test]
fn the_user_accepts_in_the_workbench_and_no_model_is_asked() {
    let Some(project) = prices() else { return };
    let mut terminal =
        project.open(&["--check", PYTEST], [bash(WEAKEN), say("Done."), say("It is meant so.")]);
    terminal.send("double the price");
    terminal.expect("unverified");
    terminal.send("/accept");
    terminal.expect("You accepted the changes to tests/test_price.py");
    terminal.expect("✓ verified");
    assert_eq!(project.model.requests().len(), 3);
    terminal.send("/accept");
    terminal.expect("no changed test waits");
    terminal.quit();
}

#[test]
fn a_script_accepts_by_resuming_unless_the_user_has_a_command_of_that_name() {
    let Some(project) = prices() else { return };
    assert_unproven(&project.run(&["--check", PYTEST], [bash(WEAKEN)]), "tests/test_price.py");
    let send = |text| project.reins(&["run", "--json", "--resume", "last", text]);
    assert_unproven(&send("/check"), "tests/test_price.py");
    send("/accept").assert_ends("verified", 0);
    assert_eq!(times_sent_back(&project), 1);

    project.write(".claude/commands/check.md", "Look for WOMBATS.");
    send("/check");
    assert_has(project.model.last().last("user"), "WOMBATS");
}

#[test]
fn a_plan_accepts_its_files_only_if_a_person_approved_it() {
    let Some(project) = prices() else { return };
    let tasks = [task("it", &["tests/test_price.py"], json!({}))];
    project.model.play([bash(WEAKEN), say("Done.")]);
    let run = project.reins(&["run", "--json", "--plan", &save(&project, &tasks, &[PYTEST])]);
    assert_unproven(&run, "tests/test_price.py");

    let project = prices().unwrap();
    let plan = json!({"goal": "Double it", "tasks": tasks, "checks": [PYTEST]});
    let mut terminal = project.open(&[], [call("propose_plan", plan), bash(WEAKEN), say("Done.")]);
    terminal.send("double the price");
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("✓ verified");
    terminal.quit();
}

#[test]
fn a_test_file_is_judged_alike_however_it_is_saved() {
    let latin1 = [b"# coding: latin-1\n# caf\xe9\n", TESTS.as_bytes()].concat();
    let saved = [
        TESTS.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{}", TESTS.replace("    ", "\t").trim_end()).into_bytes(),
        latin1,
    ];
    // The product switches off the tests' assertions, which only a broken test can show.
    let disable =
        "echo 'import _pytest.python as p; p.Function.runtest = lambda self: None' >> price.py";
    for content in saved {
        for (command, status) in [(FIX, "verified"), (disable, "unverified")] {
            let Some(project) = prices() else { return };
            project.shell("rm tests/test_price.py");
            project.write("tests/价格 a/test_price.py", &content);
            assert_eq!(
                project.run(&["--check", PYTEST], [bash(command)]).result()["status"],
                status
            );
        }
    }
}

#[test]
fn a_check_with_effects_runs_once_and_its_changed_tests_are_asked_about() {
    if lacks_sandbox() {
        return;
    }
    for (command, status, runs) in [(FIX, "verified", 1), (WEAKEN, "unverified", 2)] {
        let Some(project) = prices() else { return };
        project.configure("commands.outside = ['sh deploy.sh']");
        let count = project.top().join("count");
        project.write("deploy.sh", format!("echo >> '{}'; {PYTEST}", count.display()));
        assert_eq!(
            project.run(&["--check", "sh deploy.sh"], [bash(command)]).result()["status"],
            status
        );
        assert_eq!(std::fs::read(count).unwrap().len(), runs);
    }
}
