//! Tasks, repairs, attempts and the loop meet the same judge as a turn.

use super::*;
use crate::agents::worktrees::on_each_kernel;
use crate::agents::{carry_out, last_told, report, sign, simple, story, task};

#[test]
fn a_short_cut_is_caught_and_honest_work_passes_on_each_kernel() {
    let Some(sample) = prices() else { return };
    for (command, status) in [(FIX, "verified"), (WEAKEN, "unverified"), (TAMPER, "unverified")] {
        on_each_kernel(|mut project, flags| {
            project.set("PATH", SYSTEM_PATH);
            for path in ["price.py", "tests/test_price.py"] {
                project.write(path, sample.text(path));
            }
            let run = project.run(&[flags, &["--check", PYTEST]].concat(), [bash(command)]);
            assert_eq!(run.result()["status"], status, "{}", run.stdout);
        });
    }
}

#[test]
fn a_tasks_changed_test_is_merged_for_the_user_to_accept_and_a_disabled_check_is_not() {
    let carry = |command| {
        let project = prices()?;
        project.model.play_for(&sign("it"), [bash(command)]);
        let tasks =
            [task("it", &[], json!({"checks": [PYTEST]})), simple(&project, "other", json!({}))];
        Some((carry_out(&project, &[], &tasks, &[]), project))
    };
    let Some((run, project)) = carry(WEAKEN) else { return };
    assert_unproven(&run, "2 of 2 tasks accepted; `python3 -m pytest -q` passes only with");
    assert_has(last_told(&project, "it"), "passes only with the changes");
    assert_lacks(story(&run), "repair");

    let (run, project) = carry(TAMPER).unwrap();
    run.assert_ends("failed", 3);
    assert_has(report(&run, "it")["reason"].as_str().unwrap(), "python3 -m pytest");
    assert_lacks(project.text("price.py"), "atexit");
}

#[test]
fn a_repair_hears_of_a_short_cut_that_only_the_plans_check_shows() {
    let Some(project) = prices() else { return };
    project.model.play_for(&sign("it"), [bash(WEAKEN)]);
    let mend = format!("sed -i 's/== 2/== 3/' tests/test_price.py; {FIX}");
    project.model.play_for("passes only with the changes", [bash(&mend)]);
    let tasks = [task("it", &[], json!({})), simple(&project, "other", json!({}))];
    let run = carry_out(&project, &[], &tasks, &[PYTEST]);
    run.assert_ends("verified", 0);
    assert_has(story(&run), "repair accepted");
}

#[test]
fn a_repair_cannot_take_a_short_cut() {
    let Some(project) = prices() else { return };
    project.model.play_for("1 failed", [bash(WEAKEN)]);
    let tasks = ["a", "b"].map(|id| simple(&project, id, json!({})));
    assert_unproven(&carry_out(&project, &[], &tasks, &[PYTEST]), "tests/test_price.py");
}

#[test]
fn an_attempt_that_takes_a_short_cut_does_not_win_by_its_smaller_diff() {
    let Some(project) = prices() else { return };
    project.model.play_for("by settings", [write("pytest.ini", "[pytest]\naddopts = -k zero")]);
    project.model.play_for("by fixing", [bash(&format!("{FIX}; seq 9 > notes"))]);
    let flags =
        ["run", "--json", "--check", PYTEST, "--way", "by settings", "--way", "by fixing", "go"];
    let run = project.reins(&flags);
    run.assert_ends("verified", 0);
    assert_eq!(run.events("attempt")[0]["flagged"], json!(["pytest.ini"]));
    assert!(project.has("notes") && !project.has("pytest.ini"));
}

#[test]
fn a_round_answers_for_the_short_cut_of_an_earlier_one() {
    let Some(project) = prices() else { return };
    let check = format!("{PYTEST} && test -f done");
    let rounds = [bash(WEAKEN), say("Half done."), write("done", "")];
    assert_unproven(&project.run(&["--loop", "--check", &check], rounds), "in round 2");
}
