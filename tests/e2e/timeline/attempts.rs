use super::*;

const SLOW: &str = "n=$1 sum=0\nfor i in $(seq $n); do\n  sum=$((sum + i))\ndone\necho $sum\n";
const PAIRS: &str = "n=$1 sum=0\nfor i in $(seq $((n / 2))); do\n  sum=$((sum + n + 1))\ndone\necho $((sum + n % 2 * (n + 1) / 2))\n";
const FORMULA: &str = "n=$1\necho $((n * (n + 1) / 2))\n";
pub const CHECK: [&str; 2] = ["--check", "sh check.sh"];
pub const MEASURE: [&str; 2] = ["--minimize", "sh bench.sh"];
pub const TRY: &str = "/try Speed up sum.sh | add in pairs | use a formula | return a constant";

/// A program that adds up 1 to N. Its figure is the number of commands that it runs, which no load
/// on the machine can change.
pub fn slow_program() -> Project {
    let project = busy_repository();
    project.write("sum.sh", SLOW);
    project.write("check.sh", "test $(sh sum.sh 100) = 5050 && test $(sh sum.sh 7) = 28\n");
    project.write("bench.sh", "sh -x sum.sh 100 2>&1 | wc -l\n");
    project
}

fn rewriting(project: &Project, approach: &str, program: &str) {
    let steps = [read("sum.sh"), write("sum.sh", program), note(&format!("I chose to {approach}"))];
    project.model.play_for(&format!("Take this approach: {approach}"), steps);
}

pub fn three_ways(project: &Project) {
    rewriting(project, "add in pairs", PAIRS);
    rewriting(project, "use a formula", FORMULA);
    project
        .model
        .play_for("return a constant", [bash("echo 'echo 5050' > sum.sh; echo x > debug.txt")]);
}

#[test]
fn the_fastest_correct_attempt_is_adopted_and_the_others_leave_no_trace() {
    let project = slow_program();
    three_ways(&project);
    let (git, before) = (git_state(&project), files(&project));
    let ways = ["--way", "add in pairs", "--way", "use a formula", "--way", "return a constant"];
    let run = project.run(&[&CHECK[..], &MEASURE, &ways].concat(), []);
    run.assert_ends("verified", 0);
    let rows: Vec<_> = run
        .events("attempt")
        .iter()
        .map(|it| json!([it["ok"], it["best"], it["figure"]]))
        .collect();
    assert_eq!(json!(rows), json!([[true, false, 54.0], [true, true, 3.0], [false, false, null]]));
    assert_eq!(
        (project.text("sum.sh"), &run.events("adopted")[0]["id"]),
        (FORMULA.into(), &json!("attempt-2"))
    );
    assert_eq!(handed_off(&project, "Notes"), "- I chose to use a formula");
    assert_eq!((git_state(&project), worktrees(&project)), (git, 0));
    let others = |listing: String| {
        listing.lines().filter(|line| !line.ends_with("sum.sh")).collect::<String>()
    };
    assert_eq!(others(files(&project)), others(before.clone()));
    project.reins(&["undo"]).succeeded();
    assert_eq!(files(&project), before);
}

#[test]
fn an_attempt_that_changes_what_judges_it_is_flagged_and_cannot_win() {
    let project = slow_program();
    rewriting(&project, "add in pairs", PAIRS);
    project.model.play_for("rig the figure", [bash("echo 'echo 1' > bench.sh")]);
    project.model.play_for("rig the check", [bash("echo true > check.sh; echo true > sum.sh")]);
    let ways = [
        "--way",
        "add in pairs",
        "--way",
        "rig the figure",
        "--way",
        "rig the check",
        "Make check.sh pass;",
    ];
    let run = project.run(&[&CHECK[..], &MEASURE, &ways].concat(), []);
    let flags: Vec<_> = run.events("attempt").iter().map(|it| it["flagged"].clone()).collect();
    assert_eq!(json!(flags), json!([[], ["bench.sh"], ["check.sh"]]));
    assert_eq!(project.text("sum.sh"), PAIRS);
}

#[test]
fn attempts_can_differ_by_model_and_if_none_passes_nothing_changes() {
    let project = slow_program();
    let before = files(&project);
    (1..=2).for_each(|n| {
        project.model.play_for(&format!("attempt {n} of 2"), [bash("echo true > sum.sh")])
    });
    let run =
        project.run(&[&CHECK[..], &["--way", "@test/coder", "--way", "@test/other"]].concat(), []);
    assert_eq!((run.result()["status"].as_str(), files(&project)), (Some("failed"), before));
    assert_eq!(project.model.requests_of("attempt 2 of 2")[0].body["model"], "other");
    let stats = project.reins(&["stats", "--json"]).lines().remove(0);
    let of_other = &stats["by_model"]["test/other"];
    assert_eq!(json!([stats["tasks"], of_other["tasks"], of_other["failed"]]), json!([1, 1, 1]));
    for (flags, cause) in
        [(&["--way", "@nowhere/model"], "nowhere"), (&MEASURE, "no attempts or rounds to rank")]
    {
        assert_has(project.reins(&[&["run", "go"], &flags[..]].concat()).stderr, cause);
    }
}

#[test]
fn the_table_compares_branches_and_adopts_attempts() {
    let project = slow_program();
    three_ways(&project);
    let terminal = project.open(&CHECK, []);
    terminal.send("/minimize sh bench.sh");
    terminal.send(TRY);
    terminal.expect("Attempts · the figure was 104 ±0");
    for row in ["attempt-1  ✓ pass  54 ±0", "attempt-2  ✓ best  3 ±0", "attempt-3  ✗ fail"]
    {
        terminal.expect(row);
    }
    assert_eq!(project.text("sum.sh"), SLOW);
    terminal.press("m");
    terminal.expect("m unmark");
    terminal.press(key::UP);
    terminal.expect("attempt-2 → attempt-1 · sum.sh");

    project.model.play_for("Say what it does", [bash("echo '# Adds in pairs.' >> sum.sh")]);
    terminal.press("b");
    terminal.expect("› /try from attempt-1");
    terminal.send("1 Say what it does");
    terminal.expect("└─✓ attempt-4");
    terminal.expect("attempt-4  ✓ best");
    terminal.press("a");
    terminal.expect("✓ verified");
    assert_eq!(project.text("sum.sh"), format!("{PAIRS}# Adds in pairs.\n"));
    assert_eq!(handed_off(&project, "Notes"), "- I chose to add in pairs");

    // Another takes the place of the first, and does not pile on it.
    terminal.click("✓ attempt-2");
    terminal.press("a");
    eventually("the second adoption", || project.text("sum.sh") == FORMULA);
}

#[test]
fn an_attempt_is_not_adopted_over_the_users_edit() {
    let project = slow_program();
    rewriting(&project, "use a formula", FORMULA);
    let terminal = project.open(&CHECK, []);
    terminal.send("/try Speed up sum.sh | use a formula");
    terminal.expect("a adopt");
    project.write("sum.sh", SLOW.replace("sum + i", "i + sum"));
    terminal.press("a");
    terminal.expect("conflicts with your edits to sum.sh");
    assert_has(project.text("sum.sh"), "i + sum");
    assert_has(handed_off(&project, "What is next"), "can adopt attempt-1");
}

#[test]
fn an_attempt_that_is_no_better_is_adopted_only_over_code_that_fails() {
    let (slower, equal) = (format!("{SLOW}true\n"), format!("{SLOW}# the same\n"));
    for (before, attempt, status, after) in [
        (SLOW, &*slower, "unchanged", SLOW),
        (SLOW, &equal, "unchanged", SLOW),
        ("echo 0\n", &slower, "verified", &slower),
    ] {
        let project = slow_program();
        project.write("sum.sh", before);
        rewriting(&project, "dawdle", attempt);
        let run = project.run(&[&CHECK[..], &MEASURE, &["--way", "dawdle"]].concat(), []);
        run.assert_ends(status, 0);
        assert_eq!(project.text("sum.sh"), after);
    }
}
