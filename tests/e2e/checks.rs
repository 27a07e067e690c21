//! Done is a state.

use crate::support::*;

fn outcomes(run: &Run) -> Vec<bool> {
    run.events("check").iter().map(|check| check["ok"] == true).collect()
}

#[test]
fn a_failure_goes_back_until_the_check_passes() {
    let project = Project::new();
    let run =
        project.run(&["--check", "cat answer"], [say("Done, honestly."), write("answer", "42")]);
    run.assert_ends("verified", 0);
    assert_eq!(outcomes(&run), [false, true]);
    assert_has(project.model.requests()[1].last("user"), "No such file");
}

#[test]
fn the_rounds_are_bounded_and_every_check_runs() {
    let project = Project::new();
    let run = project.run(&["--check", "false", "--check", "true"], []);
    run.assert_ends("failed", 3);
    assert_eq!(outcomes(&run), [false, true].repeat(3));
}

#[test]
fn configured_checks_run_only_if_files_changed_by_whatever_means() {
    let project = Project::new();
    project.configure("checks = [\"true\"]");
    project.write(".gitignore", "ignored\n");
    for (step, status) in [
        (read(".gitignore"), "unverified"),
        (bash("ls"), "unverified"),
        (write("a", "x"), "verified"),
        (bash("echo y > a"), "verified"),
        (bash("chmod +x a"), "verified"),
        (bash("rm a"), "verified"),
        (write("ignored", "x"), "verified"),
    ] {
        project.run(&[], [step]).assert_ends(status, 0);
    }
}

#[test]
fn the_model_gets_the_failure_from_the_middle_of_a_long_log() {
    let project = Project::new();
    project.run(
        &[
            "--check",
            "seq 50000; echo \"error: $((6 * 7)) is wrong\"; seq 50000; echo 1 failed; false",
        ],
        [],
    );
    let told = project.model.requests()[1].last("user");
    assert_has(&told, "error: 42 is wrong");
    assert_has(&told, "50000\n1 failed");
    assert!(told.len() < 5_000, "{}", told.len());
}

#[test]
fn a_pass_does_not_count_for_files_that_changed_after_it() {
    let project = Project::new();
    let spoils = "grep -q good code && echo bad > code";
    let run = project.run(&["--check", spoils], [write("code", "good")]);
    run.assert_ends("failed", 3);
    assert_eq!(outcomes(&run)[..2], [true, false]);

    project
        .run(&["--check", "echo more >> restless"], [write("restless", "x")])
        .assert_ends("unverified", 6);
}

#[test]
fn a_checks_own_reports_do_not_stand_in_the_way() {
    let project = Project::new();
    let check = ["--check", "echo ran >> report"];
    let first = project.run(&check, [write("a", "x")]);
    first.assert_ends("verified", 0);
    assert_eq!(outcomes(&first), [true]);

    let rounds = project.run(
        &["--check", "echo ran | tee -a new >> old.log; test -f b"],
        [say("Early."), write("b", "x")],
    );
    rounds.assert_ends("verified", 0);
    assert_eq!(outcomes(&rounds), [false, true]);
}

#[test]
fn a_plans_checks_are_commands_and_need_permission_too() {
    if lacks_linux() {
        return;
    }
    let mut project = Project::new();
    project.kernel = Kernel::Bare;
    let run = project.run(&[], [plan("touch ran"), write("greeting.txt", "Hello")]);
    run.assert_ends("unverified", 6);
    assert_has(run.events("plan")[0]["warnings"].to_string(), "--no-sandbox");
    assert!(!project.has("ran"));

    project.kernel = Kernel::AsItIs;
    let run = project.run(&[], [plan("touch ran")]);
    run.assert_ends("verified", 0);
    assert_eq!(run.events("decision")[0]["by"], "default");
}

#[test]
fn run_in_plan_mode_prints_the_plan_and_stops() {
    let project = Project::new();
    project.run(&["--mode", "plan", "--check", "false"], [plan("false")]).assert_ends("planned", 0);
    assert_eq!(project.model.requests().len(), 1);

    project.model.play([plan("make test")]);
    let run = project.reins(&["run", "--mode", "plan", "greet"]);
    insta::assert_snapshot!(run.stdout, @r#"
    Plan: Greet the whole world
    Estimate: guessing 16 s–5 min
    ! does not exist: greeting.txt
    1 Data
      ┌ ~ Greeting ──────┐
      │ + audience  Text │
      └──────────────────┘
    2 UI  no change
    3 Flow
      · say hello
    4 Files
      words  Change the words
        ~ greeting.txt  the words
          docs/**
     Decide  ╶ Tone  ( ) formal  (•) warm
     Runs    ╶ $ make test
    "#);
}

#[test]
fn changed_and_deleted_tests_are_reported_and_new_ones_are_not() {
    let project = Project::new();
    project.write("tests/a.py", "assert x\n");
    project.write("b_test.go", "check()\n");
    project.write("lib.rs", "fn a() {}\n#[cfg(test)]\nmod tests { check(1) }\n");
    project.write("other.rs", "fn a() {}\n#[cfg(test)]\nmod tests { check(1) }\n");
    let steps = [
        edit("tests/a.py", "x", "True"),
        bash("rm b_test.go"),
        edit("lib.rs", "check(1)", ""),
        edit("other.rs", "fn a", "fn b"),
        write("tests/new.py", "assert y\n"),
    ];
    let run = project.run(&["--check", "true"], steps);
    assert_eq!(run.result()["tests_changed"], json!(["b_test.go", "lib.rs", "tests/a.py"]));
    assert_has(project.reins(&["log"]).stdout, "Existing tests were changed or deleted: b_test.go");
}

#[test]
fn the_usual_check_is_offered_and_can_be_kept() {
    let project = Project::new();
    project.write("Makefile", "test:\n\ttouch ran\n");
    let run = project.run(&[], [write("a", "x")]);
    run.assert_ends("unverified", 0);
    assert_has(run.notices(), "--check 'make test'");
    assert!(!project.has("ran"));

    let terminal = project.open(&["go"], [write("b", "x")]);
    assert_has(terminal.expect("a always"), "make test");
    terminal.press("a");
    terminal.expect("✓ verified");
    project.run(&[], [write("c", "x")]).assert_ends("verified", 0);
}

#[test]
fn work_that_a_limit_cut_short_is_still_checked_after_a_resume() {
    let project = Project::new();
    project.configure("checks = [\"test ! -f a\"]");
    project.run(&["--max-turns", "1"], [write("a", "x")]).assert_ends("limit", 5);
    project.run(&["--resume", "last"], []).assert_ends("failed", 3);
}

#[test]
fn a_file_that_may_be_somebodys_work_is_never_taken_for_a_report() {
    let mut project = Project::new();
    project.write("users", "");
    project
        .run(&["--check", "echo saved >> users"], [write("a", "x")])
        .assert_ends("unverified", 6);

    let overwrites = "grep -q good made; found=$?; echo bad > made; exit $found";
    let run =
        project.run(&["--check", overwrites], [say("Early."), read("made"), write("made", "good")]);
    run.assert_ends("failed", 3);

    project.set("TMPDIR", &project.home.display().to_string());
    let job = bash("(until [ -f $TMPDIR/began ]; do sleep 0.01; done; touch broken) &");
    let races =
        "! [ -f broken ] && touch $TMPDIR/began && until [ -f broken ]; do sleep 0.01; done";
    project.run(&["--check", races], [job]).assert_ends("failed", 3);
}

#[test]
fn the_model_cannot_replace_or_muffle_its_own_failing_check() {
    let project = Project::new();
    let run =
        project.run(&[], [plan("false | tail -5"), plan("false"), say("Early."), plan("true")]);
    assert_has(run.output(0, false), "hides its exit code");
    run.assert_ends("failed", 3);
}

#[test]
fn a_resume_forgets_no_check_and_no_failure() {
    const RESUME: &[&str] = &["--resume", "last"];
    let project = Project::new();
    project.configure("checks = [\"true\"]");
    project
        .run(&["--check", "false", "--max-turns", "1"], [write("a", "x")])
        .assert_ends("limit", 5);
    project.run(RESUME, []).assert_ends("failed", 3);

    project.configure("checks = [\"true\"]\ncommands.ask = [\"touch\"]");
    project
        .run(&["--max-turns", "2"], [plan("touch ran"), write("b", "x")])
        .assert_ends("limit", 5);
    project.run(RESUME, []).assert_ends("unverified", 6);
    project.configure("checks = [\"true\"]");
    project.run(RESUME, [write("c", "x")]).assert_ends("verified", 0);
    assert!(project.has("ran"));

    project.configure("checks = [\"test ! -f d\"]");
    project.run(&[], [write("d", "x")]).assert_ends("failed", 3);
    project.run(&["--resume", "last", "--mode", "plan"], []).assert_ends("unverified", 0);
    project.run(RESUME, []).assert_ends("failed", 3);
}

#[test]
fn without_snapshots_the_checks_still_run_and_the_changes_are_unknown() {
    let project = Project::new();
    project.configure("checks = [\"true\"]");
    std::fs::write(project.home.join("snapshots"), "in the way").unwrap();
    let run = project.run(&["--no-sandbox"], [bash("touch a")]);
    run.assert_ends("unverified", 6);
    assert_eq!(
        (run.notices().matches("No snapshot").count(), &run.result()["changed"]),
        (1, &Value::Null)
    );
}
