//! Tasks that change nothing.

use super::*;

const TOLD: &str = "You have changed none of your files";

#[test]
fn a_task_that_changed_nothing_is_told_once_and_can_work_block_or_fail() {
    let project = Project::new();
    let could_not = || say("I could not do this.");
    project.model.play_for(&sign("idle"), [could_not(), could_not()]);
    project.model.play_for(&sign("undone"), [write("undone", ""), bash("rm undone")]);
    project.model.play_for(&sign("late"), [could_not(), write("late", "")]);
    project
        .model
        .play_for(&sign("honest"), [could_not(), call("blocked", json!({"reason": "No key."}))]);
    let mut tasks = Vec::from(
        ["idle", "undone", "late", "honest"].map(|id| task(id, &[id], json!({"checks": ["true"]}))),
    );
    tasks.push(task("unchecked", &["unchecked"], json!({})));
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("failed", 3);
    for end in
        ["idle failed", "undone failed", "unchecked failed", "late accepted", "honest blocked"]
    {
        assert_has(story(&run), end);
    }
    assert_eq!(report(&run, "idle")["reason"], "it changed none of its files");
    assert_eq!(project.model.requests_of(&sign("idle")).len(), 2);
    assert_has(last_told(&project, "idle"), TOLD);
}

#[test]
fn a_task_that_lists_no_files_is_accepted_without_credit_for_its_check() {
    let project = Project::new();
    let tasks = [task("look", &[], json!({})), task("run", &[], json!({"checks": ["true"]}))];
    let run = carry_out(&project, &[], &tasks, &[]);
    ["look accepted", "run accepted"].iter().for_each(|end| assert_has(story(&run), end));
    assert_eq!(report(&run, "run")["reason"], "it lists no files, and changed none");
    assert_has(last_told(&project, "run"), TOLD);
    assert_lacks(last_told(&project, "look"), TOLD);
}

#[test]
fn only_a_person_can_accept_that_an_earlier_task_did_the_work() {
    let project = Project::new();
    let tasks = [
        simple(&project, "first", json!({})),
        task("again", &["first"], json!({"checks": ["test -f first"]})),
        simple(&project, "last", json!({"after": ["again"]})),
    ];
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("blocked", 6);
    assert_has(run.result()["reason"].to_string(), "again: it changed none of its files, though");

    let terminal = project.open(&["-c"], []);
    terminal.expect("blocked");
    terminal.send("continue");
    terminal.expect("Accept it as done");
    terminal.expect("1-9 choose");
    terminal.press("2");
    terminal.expect("3 of 3");
    assert!(project.has("last"));
}
