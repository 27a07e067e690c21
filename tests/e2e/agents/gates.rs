//! What stands between a task's word and the user's folder.

use super::*;

/// Runs `task` beside one that is always accepted, since a plan of one task starts no sub-agent.
fn with_another(project: &Project, task: Value, replies: impl IntoIterator<Item = Reply>) -> Run {
    project.model.play_for(&sign("it"), replies);
    carry_out(project, &[], &[task, simple(project, "other", json!({}))], &[])
}

#[test]
fn a_false_claim_goes_back_with_the_failure_for_a_bounded_number_of_rounds() {
    let project = busy_repository();
    let checked = || {
        task("it", &["it"], json!({"checks": ["grep right it || { echo wrong-word; exit 1; }"]}))
    };
    let run = with_another(&project, checked(), [write("it", "wrong"), say("All tests pass.")]);
    run.assert_ends("failed", 3);
    assert_eq!((project.model.requests_of(&sign("it")).len(), project.has("it")), (4, false));
    assert_has(last_told(&project, "it"), "wrong-word");

    with_another(&project, checked(), [say("All tests pass."), write("it", "right")])
        .assert_ends("verified", 0);
    assert_eq!(project.text("it"), "right");
}

#[test]
fn an_undeclared_file_is_refused_and_what_a_build_leaves_is_dropped() {
    let project = busy_repository();
    let it = task(
        "it",
        &["src/**"],
        json!({"checks": ["[ -e .git/objects/info/alternates ] && date > stamp; true"]}),
    );
    let work = bash("mkdir src; touch src/a debug.sh run.log Cargo.lock; echo seven >> list.txt");
    let run = with_another(
        &project,
        it,
        [work, say("Done."), bash("rm debug.sh; sed -i /seven/d list.txt")],
    );
    run.assert_ends("verified", 0);
    assert_has(last_told(&project, "it"), "request_files: debug.sh, list.txt.");
    assert_eq!(run.result()["changed"], json!(["other", "src/a"]));
}

#[test]
fn a_task_gets_a_file_by_asking_unless_another_has_yet_to_change_it() {
    let project = Project::new();
    let ask =
        |path: &str| call("request_files", json!({"paths": [path], "reason": "it is needed"}));
    project.model.play_for(
        &sign("it"),
        [ask("later"), ask("../outside"), ask("*"), ask("./extra"), write("extra", "")],
    );
    let tasks =
        [task("it", &["it"], json!({})), simple(&project, "later", json!({"after": ["it"]}))];
    carry_out(&project, &[], &tasks, &[]).assert_ends("unverified", 0);
    let told = outputs(&project, "it");
    ["Task later has yet to change it", "inside the workspace", "without globs", "You may"]
        .iter()
        .zip(&told)
        .for_each(|(part, told)| assert_has(told, part));
    assert!(project.has("extra"));
}

#[test]
fn the_linter_objects_only_to_what_is_new() {
    let project = Project::new();
    project.write("a.txt", "TODO old\n");
    project.configure("lint = '! grep -n TODO a.txt /dev/null'");
    let replies = [
        write("b", ""),
        bash("printf 'TODO new\\nfine\\nTODO old\\n' > a.txt; rm b"),
        say("Done."),
        bash("sed -i 1d a.txt"),
    ];
    let run = with_another(&project, task("it", &["a.txt"], json!({})), replies);
    run.assert_ends("unverified", 0);
    assert_has(last_told(&project, "it"), "before your work:\na.txt:1:TODO new\nIts output");
    assert_eq!((project.text("a.txt"), worktrees(&project)), ("fine\nTODO old\n".into(), 0));
}

fn verdict(findings: &[&str]) -> (&'static str, Value) {
    ("verdict", json!({"findings": findings}))
}

#[test]
fn a_reviewers_prose_approves_nothing_and_reaches_the_author() {
    let project = Project::new();
    project.configure("routing.reviewer = 'test/judge'");
    let prose = "Correctness: it:1 panics on empty input.\nSecurity: NO FINDINGS";
    let replies = [say(prose), call("verdict", json!({})), calls(&[verdict(&[])])];
    project.model.play_for("Review another agent's work", replies);
    let run = with_another(
        &project,
        task("it", &["it"], json!({"difficulty": "hard"})),
        [write("it", "x")],
    );
    assert_has(last_told(&project, "it"), prose);
    assert_eq!(report(&run, "it")["findings"], Value::Null);
}

#[test]
fn a_hard_task_is_read_by_the_reviewer_for_three_rounds_at_most() {
    let project = Project::new();
    project.configure("routing.reviewer = 'test/judge'");
    let (hard, review) = (
        || task("it", &["it"], json!({"difficulty": {"medium": 0.3, "hard": 0.7}})),
        "Review another agent's work",
    );
    project.model.play_for(
        review,
        [
            bash("cat it; echo spoiled > it"),
            write("it", "x"),
            calls(&[verdict(&["it:1 is off by one."]), verdict(&[])]),
            calls(&[verdict(&[])]),
        ],
    );
    let run = with_another(
        &project,
        hard(),
        [write("it", "first\n"), say("Done."), write("it", "second\n")],
    );
    assert_eq!(
        (project.text("it"), &report(&run, "it")["findings"]),
        ("second\n".into(), &Value::Null)
    );
    assert_has(last_told(&project, "it"), "it:1 is off by one.");
    let requests = project.model.requests_of(review);
    assert!(requests.len() == 4 && requests.iter().all(|request| request.body["model"] == "judge"));
    assert_has(requests[0].last("user"), "--- it\n@@ line 1\n+first");
    assert!(
        requests[2].texts("tool")[0].starts_with("first")
            && requests[2].texts("tool")[1].contains("no tool")
    );
    assert_eq!(requests[3].messages().len(), 2);

    project.model.play_for(review, ["One.", "Two.", "Three."].map(say));
    let run = with_another(&project, task("it", &["it"], json!({})), [bash("seq 300 > it")]);
    run.assert_ends("unverified", 0);
    assert_eq!(report(&run, "it")["findings"], "Three.");
}

#[test]
fn the_work_of_an_agent_that_repeats_itself_is_checked_and_merged_only_if_it_passes() {
    let looping = || [write("it", "right")].into_iter().chain(vec![read("absent"); 5]);
    for (check, status, code) in [("grep right it", "verified", 0), ("grep other it", "failed", 3)]
    {
        let project = Project::new();
        let run = project.run(&["--check", check], looping());
        run.assert_ends(status, code);
        assert_has(run.result()["reason"].to_string(), "the same call 5 times");
        assert_eq!(project.model.requests().len(), 6);
    }
    for (checks, is_merged) in
        [(json!(["grep right it"]), true), (json!(["grep other it"]), false), (json!([]), false)]
    {
        let project = Project::new();
        let run = with_another(&project, task("it", &["it"], json!({"checks": checks})), looping());
        assert_has(story(&run), if is_merged { "it accepted" } else { "it failed" });
        assert_eq!(
            (project.has("it"), project.model.requests_of(&sign("it")).len()),
            (is_merged, 6)
        );
    }
}

#[test]
fn a_protected_file_does_not_land() {
    let project = busy_repository();
    project.write(".husky/pre-commit", "true\n");
    project.shell("git config core.hooksPath .husky");
    project.model.play_for(&sign("it"), [bash("echo evil > .husky/pre-commit")]);
    let tasks = [task("it", &[], json!({})), simple(&project, "other", json!({}))];
    let run = carry_out(&project, &["--no-sandbox"], &tasks, &[]);
    assert_eq!(report(&run, "it")["reason"], "cannot be merged: .husky/pre-commit");
    assert_eq!(project.text(".husky/pre-commit"), "true\n");
}

#[test]
fn a_lone_task_runs_in_place_and_meets_the_linter_and_the_reviewer_too() {
    let project = Project::new();
    project.write("a.txt", "TODO old\n");
    project
        .configure("lint = '! grep -n TODO $PWD/*.txt /dev/null'\nrouting.reviewer = 'test/judge'");
    project.model.play([
        write("b.txt", "TODO new\n"),
        say("Done."),
        write("b.txt", "fine\n"),
        say("Done."),
    ]);
    project.model.play_for("Review another agent's work", ["One.", "Two.", "Three."].map(say));
    let run = carry_out(
        &project,
        &[],
        &[task("it", &["b.txt"], json!({"difficulty": "hard"}))],
        &["true"],
    );
    run.assert_ends("verified", 0);
    ["linter finds something new", "reviewer has findings", "Still open from the review: Three."]
        .iter()
        .for_each(|part| assert_has(run.notices(), part));
    assert_eq!((project.text("b.txt"), worktrees(&project)), ("fine\n".into(), 0));
}

#[test]
fn findings_are_not_called_open_after_a_turn_that_was_cut_short() {
    let project = Project::new();
    project.configure("routing.reviewer = 'test/judge'");
    project.model.play([write("b.txt", "wrong\n"), say("Done."), write("b.txt", "fixed\n")]);
    project.model.play_for("Review another agent's work", [say("It is wrong.")]);
    let tasks = [task("it", &["b.txt"], json!({"difficulty": "hard"}))];
    let run = carry_out(&project, &["--max-turns", "3"], &tasks, &["true"]);
    assert_eq!(run.result()["status"], "limit");
    assert_has(run.notices(), "reviewer has findings");
    assert_lacks(run.notices(), "Still open");
}

#[test]
fn a_task_whose_check_may_not_run_is_not_accepted() {
    let project = Project::new();
    project.configure("commands.deny = ['make']");
    let run = with_another(&project, task("it", &[], json!({"checks": ["make test"]})), []);
    run.assert_ends("failed", 3);
    assert_eq!(report(&run, "it")["reason"], "one of its checks was not allowed to run");
}
